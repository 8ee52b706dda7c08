"""From the errors that one mistake sets off to that mistake, so that it is reported once, and where it was made.

A finding about a name that is not defined has that name as its `variety`.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

from gcnasm.diagnostics import Diagnostic, Here, plural
from gcnasm.frontend.names.brackets import symbols_in
from gcnasm.frontend.names.uses import split_assignment
from gcnasm.frontend.source import STRING
from gcnasm.frontend.statements import FlatProgram, Kind, Statement, StatementFinding
from gcnasm.isa import syntax

_PARAMETER = re.compile(rf"{STRING}|'\\.'|(\\[A-Za-z_][\w.$]*)")
_DEFINITION = re.compile(r"^[^\S\n]*(?:\.(?!if|elseif|rep)\w+[^\S\n]+([\w.$]+)|([\w.$]+)\s*=)", re.M)
_HOLE = re.compile(r"^\S+\s+,|,\s*(?:,|$)|\[\s*[]:+]|:\s*$")  # where an argument was left out


def undefined(statement: Statement, name: str, hint: str | None) -> Diagnostic:
    finding = statement.finding("undefined-symbol", f"{name} is not defined", hint, at=name)
    return replace(finding, variety=name)


def unknown_parameter(statement: Statement) -> Diagnostic | None:
    """The finding for a name that still has its backslash after expansion, if a statement has one."""
    name = next(filter(None, _PARAMETER.findall(statement.text)), None) if "\\" in statement.text else None
    if name is None:
        return None
    macro = next((call.name for call in statement.macro_calls), None)
    owner = f"the macro {macro}, or of a loop in it" if macro else "any macro or loop around this line"
    finding = statement.finding("undefined-symbol", f"{name} is not a parameter of {owner}", at=name)
    return replace(finding, variety=f"{name} in {macro}" if macro else name)


class Causes:
    """Finds the causes of errors in one program. It does no work until there is one."""

    def __init__(self, program: FlatProgram) -> None:
        self.program = program

    def may_be_lost(self, name: str) -> bool:
        """Whether a symbol or macro may lack its definition only because of an error that is already reported."""
        program = self.program
        return not program.complete and (program.has_lost_text or name in self._defined_in_text)

    def missing_symbol(self, statement: Statement, text: str) -> tuple[Statement, str] | None:
        """A symbol with no definition on which some text of a statement depends, and the statement that names it."""
        pending = [(statement, text)]
        seen = set()
        while pending:
            user, expression = pending.pop()
            for name in symbols_in(re.sub(r"@[\w@]+", "", expression)):
                if name in seen or name == "." or f"{name}(" in expression:
                    continue
                seen.add(name)
                if name not in self.program.defined or self._is_only_counted(name):
                    return user, name
                pending += [(each, split_assignment(each.text)[1]) for each in self.assignments.get(name, ())]
        return None

    def at_its_source(self, finding: Diagnostic) -> Diagnostic:
        """An error about a symbol that its line reaches only through others, moved to the assignment that names it."""
        if finding.rule != "undefined-symbol" or not finding.origin or finding.variety in finding.origin.text:
            return finding
        for statement in (each for assignments in self.assignments.values() for each in assignments):
            if finding.variety in symbols_in(split_assignment(statement.text)[1]):
                return replace(finding, origin=statement.origin_of(finding.variety))
        return finding

    def _is_only_counted(self, name: str) -> bool:
        """Whether a symbol's first assignment is in terms of itself, as `.set i, i + 1` is."""
        assignments = self.assignments.get(name)
        return bool(assignments and name in symbols_in(split_assignment(assignments[0].text)[1]))

    @cached_property
    def assignments(self) -> dict[str, list[Statement]]:
        """The distinct ones of each symbol, in order."""
        distinct: dict[str, Statement] = {}
        for statement in self.program.statements:
            if statement.kind is Kind.ASSIGNMENT:
                distinct.setdefault(statement.text, statement)
        by_symbol = defaultdict(list)
        for text, statement in distinct.items():
            by_symbol[split_assignment(text)[0]].append(statement)
        return dict(by_symbol)

    @cached_property
    def _defined_in_text(self) -> set[str]:
        """The names that some line would define, if it were carried out."""
        matches = (_DEFINITION.findall("\n".join(source.rows)) for source in self.program.sources)
        return {after_directive or assigned for found in matches for after_directive, assigned in found}


def once_for_each_name(findings: Iterable[Diagnostic]) -> list[Diagnostic]:
    """Keeps the first error about each symbol or macro that is not defined, with a note that counts the others."""
    kept: list[Diagnostic] = []
    first_index: dict[tuple[str, str], int] = {}
    others = defaultdict(list)
    for finding in findings:
        is_macro = finding.rule == "unknown-instruction" and not syntax.LIKE_A_MNEMONIC.match(finding.variety)
        if finding.variety and (finding.rule == "undefined-symbol" or is_macro):
            index = first_index.setdefault((finding.rule, finding.variety), len(kept))
            if index < len(kept):
                if finding.origin and (finding.file, finding.line) != (kept[index].file, kept[index].line):
                    others[index].append(finding.origin)
                continue
        kept.append(finding)
    for index, origins in others.items():
        lines = len({(origin.file, origin.line) for origin in origins})
        note = origins[0].note(Here(f"it is used on {plural(lines, 'more line')}, starting here"))
        kept[index] = replace(kept[index], related=(*kept[index].related, note))
    return kept


def once_for_each_argument(found: Iterable[StatementFinding], program: FlatProgram) -> list[StatementFinding]:
    """Keeps the first of the errors that one wrong or missing argument sets off in the body of a macro."""
    kept = []
    blamed: set[tuple[int, str]] = set()  # each call by its id, with a parameter
    for position, finding in found:
        statement = program.statements[position] if position < len(program.statements) else None
        if statement and statement.call:
            call = next(iter(statement.macro_calls), None)
            suspects = {(id(call), name) for name in _suspect_parameters(statement, finding)}
            if call and not blamed.isdisjoint(suspects):
                continue
            blamed |= suspects
        kept.append(StatementFinding(position, finding))
    return kept


def _suspect_parameters(statement: Statement, finding: Diagnostic) -> list[str]:
    """The parameters whose arguments may be all that is wrong with a statement."""
    marked = finding.origin.marked_text if finding.origin else ""
    if finding.severity != "error":
        return []
    if _HOLE.search(statement.text):
        marked = statement.line.text
    elif finding.rule not in ("register-range", "register-alignment"):
        is_whole_operand = finding.rule == "unsupported-operand" and _PARAMETER.fullmatch(marked)
        marked = marked if is_whole_operand else ""
    return [name for name in _PARAMETER.findall(marked) if name]
