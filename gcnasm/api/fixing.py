"""Applies the fixes that findings carry, to the file that was named and no other."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from gcnasm.api.linting import LintedBuild, check_source, merged
from gcnasm.api.settings import Settings
from gcnasm.diagnostics import Diagnostic, Fix, Origin, Report
from gcnasm.frontend import FlatProgram, Kind, Source

_MOST_ROUNDS = 20
_RULES_FIXED_LAST = ("wait-states", "xnack-clause")  # a wait that is put in counts as a wait state too
_LINE_END = re.compile(r"\r\n|\r|\n")


class Fixed(NamedTuple):
    """A source with its fixes applied, and what is left to report in it."""

    source: Source
    report: Report


class _Edit(NamedTuple):
    """A fix that can safely be applied, with the rule that asks for it and its place."""

    rule: str
    origin: Origin
    fix: Fix


def fix(source: Source, settings: Settings) -> Fixed:
    """Fixes and checks again, until nothing is left to fix. Edits that stop any target from building are dropped."""
    checks = check_source(source, settings)
    for _ in range(_MOST_ROUNDS):
        edits = [edit for check in checks for edit in _safe_edits(check, is_only_target=len(checks) == 1)]
        if not edits:
            break
        first_edits = [edit for edit in edits if edit.rule not in _RULES_FIXED_LAST]
        edited = replace(source, text=_apply(first_edits or edits, source.text))
        new_checks = check_source(edited, settings)
        if any(old.built.code and not new.built.code for old, new in zip(checks, new_checks, strict=True)):
            break
        source = edited
        checks = new_checks
    return Fixed(source, merged(check.report for check in checks))


def _safe_edits(check: LintedBuild, *, is_only_target: bool) -> list[_Edit]:
    program = check.built.program
    if program is None:
        return []
    shared_lines = _lines_of_shared_macros(program)
    edits = []
    for finding in _with_further_fixes(check.report.findings):
        origin = finding.origin
        if not (finding.fix and origin and origin.file == program.source.name):
            continue
        # A new spelling suits one target only. An instruction put into a shared macro would slow all its callers.
        is_safe = is_only_target if finding.fix.replacement else origin.line not in shared_lines
        if is_safe:
            edits.append(_Edit(finding.rule, origin, finding.fix))
    return edits


def _with_further_fixes(findings: Iterable[Diagnostic]) -> Iterator[Diagnostic]:
    """Those with an edit of their own, among some findings and the ones that their fixes hold."""
    for finding in findings:
        if finding.fix:
            if finding.fix.before or finding.fix.replacement:
                yield finding
            yield from _with_further_fixes(finding.fix.further)


def _lines_of_shared_macros(program: FlatProgram) -> set[int]:
    """The numbers of the lines in the named file that more than one macro call reaches."""
    calls_by_line: dict[int, set[int]] = defaultdict(set)  # each call by its id
    for statement in program.statements:
        if statement.call and statement.line.source is program.source and statement.kind is not Kind.LABEL:
            innermost_macro = next((call for call in statement.call.chain() if call.is_macro), None)
            calls_by_line[statement.line.number].add(id(innermost_macro))
    return {line for line, calls in calls_by_line.items() if len(calls) > 1}


def _apply(edits: list[_Edit], text: str) -> str:
    """The text with the first edit of each line applied. Every line keeps its own line end."""
    lines = _LINE_END.split(text)
    line_ends = _LINE_END.findall(text)
    usual_line_end = line_ends[0] if line_ends else "\n"
    line_ends.append("")  # after the last line

    edited_lines = set()
    for edit in edits:
        index = edit.origin.line - 1
        if index in edited_lines:
            continue
        edited_lines.add(index)
        if edit.fix.replacement:
            lines[index] = _respelled(lines[index], edit.origin, edit.fix.replacement)
        lines[index] = _inserted(lines[index], edit.origin, edit.fix.before, line_ends[index] or usual_line_end)
    return "".join(line + line_end for line, line_end in zip(lines, line_ends, strict=True))


def _respelled(line: str, origin: Origin, replacement: str) -> str:
    """A line with another word at the origin, in capitals if the old word was."""
    start = origin.column - 1
    end = start + origin.length
    if line[start:end].isupper():
        replacement = replacement.upper()
    return line[:start] + replacement + line[end:]


def _inserted(line: str, origin: Origin, statements: tuple[str, ...], line_end: str) -> str:
    """A line with statements before the one at the origin, each on a line of its own and in the same column."""
    start = origin.column - 1
    indent = re.sub(r"[^\t]", " ", line[:start])
    return line[:start] + "".join(f"{statement}{line_end}{indent}" for statement in statements) + line[start:]
