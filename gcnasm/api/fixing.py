"""Applies the fixes that findings carry, and the exact rewrites of `port`, to the file that was named and no other."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from gcnasm.api.building import expand_source
from gcnasm.api.linting import LintedBuild, check_source, merged
from gcnasm.api.settings import Settings
from gcnasm.api.subjects import code_to_analyse
from gcnasm.diagnostics import Diagnostic, Report
from gcnasm.diagnostics.model import with_further_fixes
from gcnasm.frontend import FlatProgram, Kind, Source, check
from gcnasm.isa import Target, all_targets, features_of, isa_of
from gcnasm.porting.document import Document, Edit
from gcnasm.porting.planner import plan_fixes
from gcnasm.porting.subject import Subject
from gcnasm.rules.context import LintContext

MOST_ROUNDS = 20
_RULES_FIXED_LAST = ("wait-states", "xnack-clause")  # a wait that is put in counts as a wait state too
_OLD_TARGETS = ("gfx906", "gfx900", "gfx803", "gfx908", "gfx90a", "gfx942", "gfx950")  # tried in this order


class Fixed(NamedTuple):
    """A source with its fixes applied, and what is left to report in it."""

    source: Source
    report: Report


def fix(source: Source, settings: Settings) -> Fixed:
    """Fixes and checks again, until nothing is left to fix. Edits that stop any target from building are dropped."""
    checks = check_source(source, settings)
    if len(checks) == 1 and (rewritten := _rewritten(checks[0], settings)):
        source = rewritten
        checks = check_source(source, settings)
    for _ in range(MOST_ROUNDS):
        findings = [finding for check in checks for finding in _safe_to_fix(check, is_only_target=len(checks) == 1)]
        first_of_each_line = {finding.line: finding for finding in reversed(findings_to_fix(findings))}
        if not first_of_each_line:
            break
        edited = Document(source).edited((_edit(finding, source) for finding in first_of_each_line.values()), {}).source
        new_checks = check_source(edited, settings)
        if any(old.built.code and not new.built.code for old, new in zip(checks, new_checks, strict=True)):
            break
        source = edited
        checks = new_checks
    return Fixed(source, merged(check.report for check in checks))


def findings_to_fix(findings: Iterable[Diagnostic]) -> list[Diagnostic]:
    """Those whose edits are to be made next."""
    with_edits = list(with_further_fixes(findings))
    return [finding for finding in with_edits if finding.rule not in _RULES_FIXED_LAST] or with_edits


def _rewritten(linted: LintedBuild, settings: Settings) -> Source | None:
    """The source with its instructions of other targets rewritten. Liveness comes from a target on which it builds."""
    program = linted.built.program
    if program is None or linted.built.code or not program.complete or features_of(program.target).has_wave32:
        return None
    if not any(settings.wants(found.finding.rule) for found in check(program)):
        return None
    for name in _OLD_TARGETS:
        if subject := _as_written_for(all_targets()[name], program, settings):
            plan = plan_fixes(subject)
            return Document(program.source).edited(plan.edits, {}).source if plan and plan.edits else None
    return None


def _as_written_for(old: Target, program: FlatProgram, settings: Settings) -> Subject | None:
    options = replace(settings.options, as_if_for=program.target)
    expanded = expand_source(program.source, old, options, clang=settings.clang)
    code = code_to_analyse(expanded, settings) if old.name != program.target.name and expanded.complete else None
    if code is None:
        return None
    return Subject(expanded, code, LintContext(program.source.name, old, code, expanded), isa_of(program.target))


def _safe_to_fix(check: LintedBuild, *, is_only_target: bool) -> Iterator[Diagnostic]:
    program = check.built.program
    if program is None:
        return
    shared_lines = _lines_of_shared_macros(program)
    for finding in with_further_fixes(check.report.findings):
        origin = finding.origin
        if not (finding.fix and origin and origin.file == program.source.name):
            continue
        # A new spelling suits one target only. An instruction put into a shared macro would slow all its callers.
        if is_only_target if finding.fix.replacement else origin.line not in shared_lines:
            yield replace(finding, fix=replace(finding.fix, further=()))


def _lines_of_shared_macros(program: FlatProgram) -> set[int]:
    """The numbers of the lines in the named file that more than one macro call reaches."""
    calls_by_line: dict[int, set[int]] = defaultdict(set)  # each call by its id
    for statement in program.statements:
        if statement.call and statement.line.source is program.source and statement.kind is not Kind.LABEL:
            innermost_macro = next(iter(statement.macro_calls), None)
            calls_by_line[statement.line.number].add(id(innermost_macro))
    return {line for line, calls in calls_by_line.items() if len(calls) > 1}


def _edit(finding: Diagnostic, source: Source) -> Edit:
    assert finding.origin and finding.fix
    start = finding.origin.column - 1
    end = start + finding.origin.length
    old = source.rows[finding.origin.line - 1][start:end]
    return Edit(source, finding.origin.line, start, end, finding.fix.statements_for(old))
