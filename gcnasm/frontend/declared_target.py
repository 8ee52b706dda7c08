"""The target that a source names: how it is found, and how it settles the modes that `--target` leaves open."""

import os
import re
from dataclasses import replace

from gcnasm.diagnostics import AssemblyError, UsageError
from gcnasm.frontend.errors import LineError
from gcnasm.frontend.expressions import try_evaluate
from gcnasm.frontend.macros import expand_lines
from gcnasm.frontend.macros.include_files import IncludeFiles
from gcnasm.frontend.options import Options
from gcnasm.frontend.source import Body, Source
from gcnasm.frontend.statements import FlatProgram, Kind, Statement
from gcnasm.isa import TRIPLE, Target, parse_target

_TARGET_ID = r"(gfx[\w-]+(?::\w+[-+]|\+[a-z-]+)*)"
_DECLARATION = re.compile(rf"\s*(?:\.amdgcn_target|amdhsa\.target:)\s.*?{_TARGET_ID}")
_V2_DECLARATION = re.compile(r"\s*\.hsa_code_object_isa\s+(\d{1,2})\s*,\s*(\d)\s*,\s*(\d{1,2})\b")
_WORDS_OF_A_DECLARATION = re.compile("amdgcn_target|amdhsa.target|code_object_isa")
_INCLUDE = re.compile(r"\.include\b\s*(.*)", re.I)
TARGET_COMMENT = re.compile(rf"^[ \t]*(?://|;|#)[ \t]*target:[ \t]*{_TARGET_ID}", re.M)


class NoTarget(UsageError):
    """A source names no target, and none was given."""


def find_target(source: Source, lines: Body, options: Options) -> Target:
    """The target that a source names, in a directive, in its metadata or in a comment. Raises NoTarget."""
    if name := _only_plain_declaration(lines):
        return _parse_declared(name)
    if comment := TARGET_COMMENT.search(source.text):
        return parse_target(comment[1])
    if _may_declare(lines, options):  # in an include, a macro or a condition
        expansion = expand_lines(lines, None, options.include_dirs, reader=options.reader)
        for statement in expansion.statements:
            if statement.kind is not Kind.INSTRUCTION and (name := _declared_in(statement.text)):
                return _parse_declared(name)
    raise NoTarget(f"{source.name} does not name its target: give one, as in --target gfx906")


def _may_declare(lines: Body, options: Options) -> bool:
    """Whether any line of a source or of its includes could. If none does, the source need not be expanded to see."""
    files = IncludeFiles(options.include_dirs, options.reader)
    unread = [lines]
    seen = set()
    while unread:
        for text, line in unread.pop():
            if _WORDS_OF_A_DECLARATION.search(text):
                return True
            if include := _INCLUDE.search(text):
                try:
                    path = files.find(Statement(Kind.DIRECTIVE, text, line), include[1]).path
                    if os.path.realpath(path) not in seen:
                        seen.add(os.path.realpath(path))
                        unread.append(files.read(path, line))
                except (LineError, AssemblyError):  # a macro may make the file's name
                    return True
    return False


def _only_plain_declaration(lines: Body) -> str | None:
    """The target's id, if the lines name just one, and no macro's argument could make another."""
    names = set()
    for text, _ in lines:
        if "\\" in text and ".amdgcn_target" in text:
            return None
        if ("gfx" in text or "_isa" in text) and (name := _declared_in(text)):
            names.add(name)
    return names.pop() if len(names) == 1 else None


def _declared_in(text: str) -> str | None:
    """The target's id, if a line declares one."""
    if version := _V2_DECLARATION.match(text):
        major, minor, stepping = version.groups()
        return f"gfx{major}{minor}{int(stepping):x}"
    declaration = _DECLARATION.match(text)
    return declaration[1] if declaration else None


def _parse_declared(text: str) -> Target:
    """Reads a target's id, in today's form or in code object v3's `gfx906+xnack+sram-ecc`. Raises UsageError."""
    target_id = text[text.find("gfx") :].strip("\"' ")
    name, *v3_modes = re.split(r"\+(?=[a-z])", target_id)
    return parse_target(name + "".join(f":{mode.replace('-', '')}+" for mode in v3_modes))


def settle_target(program: FlatProgram) -> None:
    """Gives the program's target the modes that the source asks for, and has each `.amdgcn_target` name the result."""
    statements = program.statements
    declarations = [
        position
        for position, statement in enumerate(statements)
        if statement.text.startswith(".amdgcn_target") and statement.kind not in (Kind.INSTRUCTION, Kind.RAW)
    ]
    for position in declarations:
        _adopt_declared_modes(program, statements[position])
    _adopt_implied_xnack(program)
    for position in declarations:
        statements[position] = statements[position]._replace(text=f'.amdgcn_target "{TRIPLE}--{program.target}"')


def _adopt_declared_modes(program: FlatProgram, declaration: Statement) -> None:
    target = program.target
    try:
        declared = _parse_declared(declaration.rest)
    except UsageError as error:
        program.findings.append(declaration.finding("target-mismatch", str(error)))
        return
    if declared.name != target.name or not declared.runs(target):
        message = f"the source is for {declared}, and it is being built for {target}"
        hint = f"build with --target {declared}, or delete this line"
        program.findings.append(declaration.finding("target-mismatch", message, hint))
        return
    program.target = replace(
        target,
        xnack=declared.xnack if target.xnack is None else target.xnack,
        sramecc=declared.sramecc if target.sramecc is None else target.sramecc,
    )


def _adopt_implied_xnack(program: FlatProgram) -> None:
    """Turns XNACK off, with a warning, if that is left open and a descriptor does not reserve its mask."""
    if program.target.xnack is not None or "xnack" not in program.target.modes:
        return
    for statement in program.statements:
        if not statement.text.startswith(".amdhsa_reserve_xnack_mask"):
            continue
        if try_evaluate(statement.rest, statement.values) == 0:
            target = replace(program.target, xnack=False)
            message = f"this is only right with XNACK off, which the target left open, so it is built for {target}"
            hint = f"say --target {target}, or delete this line to run with XNACK on too"
            program.findings.append(statement.finding("implied-xnack", message, hint, severity="warning"))
            program.target = target
            return
