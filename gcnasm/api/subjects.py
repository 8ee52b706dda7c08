"""The builds that a port analyses."""

import re
from dataclasses import replace

from gcnasm.api.building import SourceBuild, build_program, expand_source
from gcnasm.api.settings import Settings
from gcnasm.codeobject import CodeObject
from gcnasm.diagnostics import PortError
from gcnasm.frontend import FlatProgram, Kind, Statement
from gcnasm.frontend.checker.matching import mismatch
from gcnasm.frontend.checker.suggestions import suggest_replacement
from gcnasm.frontend.checker.surroundings import Surroundings
from gcnasm.frontend.operands import arguments
from gcnasm.isa import Target, isa_of
from gcnasm.porting.subject import Subject
from gcnasm.rules.context import LintContext

_TARGET_ID = re.compile(r"(?<=--)gfx[\w:+-]+")


def subject_of(original: SourceBuild, target: Target, settings: Settings) -> Subject:
    """For a source that builds. Raises PortError if its own conditions refuse the new target."""
    program = original.program
    assert program and original.code
    context = LintContext(program.source.name, program.target, original.code, program)
    as_if = expanded_as_if(program, target, settings)
    if [each.text for each in as_if.statements] == [each.text for each in program.statements]:
        return Subject(program, original.code, context, isa_of(target))
    if not as_if.complete:  # its branch for the new target declares what the old one lacks, such as AGPRs
        as_if = expand_source(program.source, target, settings.options, clang=settings.clang)
    if not as_if.complete:
        raise PortError(finding for finding in as_if.findings if finding.severity == "error")
    return Subject(replace(as_if, target=program.target), code_to_analyse(as_if, settings), context, isa_of(target))


def expanded_as_if(program: FlatProgram, target: Target, settings: Settings) -> FlatProgram:
    """The same source for the same target, but with its conditions seeing another."""
    options = replace(settings.options, as_if_for=target)
    return expand_source(program.source, program.target, options, clang=settings.clang)


def code_to_analyse(program: FlatProgram, settings: Settings) -> CodeObject | None:
    """A build of a program that may have some lines for another target, if those differ only in their spelling."""
    around = Surroundings(program, isa_of(program.target))
    statements = [_respelled(statement, around) for statement in program.statements]
    return build_program(replace(program, statements=statements, findings=[]), clang=settings.clang).code


def _respelled(statement: Statement, around: Surroundings) -> Statement:
    if statement.kind is not Kind.INSTRUCTION:
        return statement._replace(text=_TARGET_ID.sub(str(around.isa.target), statement.text))
    if not mismatch(statement.head, arguments(statement), around.isa):
        return statement
    suggestion = suggest_replacement(statement, around)
    return statement._replace(text=suggestion.lines[0]) if suggestion and suggestion.respelling else statement
