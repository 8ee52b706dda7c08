"""Source to code object."""

import logging
from collections.abc import Iterable
from typing import NamedTuple

from gcnasm import rules
from gcnasm.assembler import InvalidMetadata, build, preprocess
from gcnasm.codeobject import CodeObject
from gcnasm.diagnostics import AssemblyError, CodeObjectError, Diagnostic
from gcnasm.files import StrPath
from gcnasm.frontend import Defines, FlatProgram, Options, Source, expand, named_target
from gcnasm.isa import Target, parse_target


class SourceBuild(NamedTuple):
    """`code` is None if there is an error among the findings. `program` is None if the source could not be read."""

    findings: list[Diagnostic]
    code: CodeObject | None = None
    program: FlatProgram | None = None


def expand_source(
    source: Source, target: Target | None, options: Options, *, clang: StrPath | None = None, with_cpp: bool = False
) -> FlatProgram:
    """A .S file goes through the C preprocessor first."""
    if not (with_cpp or source.name.endswith(".S")):
        return expand(source, target, options)
    target = target or named_target(source, options, preprocess(source, None, options, clang))
    return expand(source, target, options, preprocess(source, target, options, clang))


def build_source(
    source: Source, target: Target | None, options: Options, *, clang: StrPath | None = None, debug: bool = False
) -> SourceBuild:
    try:
        program = expand_source(source, target, options, clang=clang)
    except AssemblyError as error:
        return SourceBuild(error.diagnostics)
    result = build(program, clang=clang, debug=debug)
    if result.data is None:
        return SourceBuild(result.findings, None, program)
    try:
        return SourceBuild(result.findings, CodeObject(result.data, source.name, result.source_map), program)
    except CodeObjectError as error:
        unreadable = Diagnostic("code-object", str(error), target=str(program.target), path=source.name)
        return SourceBuild([*result.findings, unreadable], None, program)


def explained(built: SourceBuild) -> list[Diagnostic]:
    """The build's findings, with what is wrong in the metadata in place of clang's few words about it."""
    if built.program is None or not any(isinstance(one.message, InvalidMetadata) for one in built.findings):
        return built.findings
    subject = rules.LintContext(built.program.source.name, built.program.target, None, built.program)
    faults = [one for one in rules.check(subject, "metadata-field".__eq__).findings if one.severity == "error"]
    return [one for one in built.findings if not (faults and isinstance(one.message, InvalidMetadata))] + faults


def emptiness(code: CodeObject) -> str | None:
    """A warning, if a build made nothing. It is not a finding, since a file of macros alone is right to be empty."""
    for section in code.sections:
        if section.is_loaded and section.size and (section.type == "SHT_PROGBITS" or section.name.startswith(".bss")):
            return None
    return f"{code.name} gives no code and no data for {code.target}, so the code object is empty"


def assemble(
    path: StrPath,
    *,
    target: str | Target | None = None,
    defines: Defines | None = None,
    include_dirs: Iterable[StrPath] | None = None,
    debug: bool = False,
    clang: StrPath | None = None,
) -> CodeObject:
    """Builds a source file, or raises AssemblyError with every error in it.

    `target` may be left out if the file names its own. `debug` keeps the source lines in the file, as DWARF.
    """
    chosen = None if target is None else parse_target(target)
    built = build_source(Source.read(path), chosen, Options.of(defines, include_dirs), clang=clang, debug=debug)
    if built.code is None:
        raise AssemblyError(explained(built))
    if warning := emptiness(built.code):
        logging.getLogger("gcnasm").warning("%s", warning)
    return built.code
