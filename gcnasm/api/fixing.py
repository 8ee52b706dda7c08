"""Applies the fixes that findings carry, to the file that was named and no other."""

import re
from collections import defaultdict
from dataclasses import replace

from gcnasm.api.linting import LintedBuild, check_source, merged
from gcnasm.api.settings import Settings
from gcnasm.diagnostics import Diagnostic, Report
from gcnasm.frontend import FlatProgram, Kind, Source

_ROUNDS = 20
_LAST = ("wait-states", "xnack-clause")  # a wait that is put in is a wait state too, so these come after


def fix(source: Source, settings: Settings) -> tuple[Source, Report]:
    """The mended source, and what is left to report. An edit that makes anything worse, on any target, is dropped."""
    checked = check_source(source, settings)
    for _ in range(_ROUNDS):
        fixable = [
            found for one in checked if one.built.program for found in _fixable(one, one.built.program, len(checked))
        ]
        fixable = [found for found in fixable if found.rule not in _LAST] or fixable
        if not fixable:
            break
        mended = replace(source, text=_edited(source.text, fixable))
        again = check_source(mended, settings)
        if any(old.built.code and not new.built.code for old, new in zip(checked, again, strict=True)):
            break
        source, checked = mended, again
    return source, merged(one.report for one in checked)


def _fixable(checked: LintedBuild, program: FlatProgram, targets: int) -> list[Diagnostic]:
    calls: dict[int, set[int]] = defaultdict(set)  # for each line, the macro calls that reach it
    for statement in program.statements:
        if statement.call and statement.line.source is program.source and statement.kind is not Kind.LABEL:
            calls[statement.line.number].add(id(next((call for call in statement.call.chain() if call.is_macro), None)))
    return [
        found
        for found in checked.report.findings
        if found.fix
        and found.origin
        and found.origin.file == program.source.name
        # A new spelling suits one target only; an instruction put into a shared macro would slow all its callers.
        and (targets == 1 if found.fix.replacement else len(calls[found.origin.line]) <= 1)
    ]


def _edited(text: str, findings: list[Diagnostic]) -> str:
    pieces = re.split(r"(\r\n|\r|\n)", text)  # lines at the even places, and their ends at the odd
    done = set()
    for found in findings:
        assert found.origin and found.fix
        at, start = 2 * (found.origin.line - 1), found.origin.column - 1
        if at in done:
            continue
        done.add(at)
        line = pieces[at]
        if found.fix.replacement:
            old = line[start:][: found.origin.length]
            pieces[at] = (
                line[:start]
                + (found.fix.replacement.upper() if old.isupper() else found.fix.replacement)
                + line[start + len(old) :]
            )
        else:
            end = (pieces[at + 1 : at + 2] or pieces[1:2] or ["\n"])[0]
            indent = re.sub(r"[^\t]", " ", line[:start])
            pieces[at] = line[:start] + "".join(f"{one}{end}{indent}" for one in found.fix.before) + line[start:]
    return "".join(pieces)
