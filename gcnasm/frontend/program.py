"""From a source and its options to a flat program."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

from gcnasm.diagnostics import AssemblyError, UsageError, fold
from gcnasm.files import StrPath
from gcnasm.frontend.declarations import raw_blocks
from gcnasm.frontend.dialects import foreign_dialect, mend, parse_declared_target
from gcnasm.frontend.expander import Expander
from gcnasm.frontend.expressions import NAME, try_evaluate
from gcnasm.frontend.macros import Body
from gcnasm.frontend.old_kernels import translate
from gcnasm.frontend.sizes import check_sizes
from gcnasm.frontend.source import Line, Source
from gcnasm.frontend.statements import FlatProgram, Kind, generated
from gcnasm.frontend.yaml_writer import metadata_block
from gcnasm.isa import Target, parse_target

Defines = Mapping[str, int | str | None]

_TARGET_ID = r"(gfx[\w-]+(?::\w+[-+]|\+[a-z-]+)*)"
_DECLARED_TARGET = re.compile(rf"\s*(?:\.amdgcn_target|amdhsa\.target:)\s.*?{_TARGET_ID}")
_OLD_TARGET = re.compile(r"\s*\.hsa_code_object_isa\s+(\d{1,2})\s*,\s*(\d)\s*,\s*(\d{1,2})\b")
_COMMENTED_TARGET = re.compile(rf"^[ \t]*(?://|;|#)[ \t]*target:[ \t]*{_TARGET_ID}", re.M)


class NoTarget(UsageError):
    """A source names no target, and none was given."""


@dataclass(frozen=True)
class Options:
    """What -D and -I give."""

    defines: tuple[tuple[str, int], ...] = ()
    include_dirs: tuple[str, ...] = ()

    @classmethod
    def of(cls, defines: Defines | None, include_dirs: Iterable[StrPath] | None) -> "Options":
        if isinstance(include_dirs, str | os.PathLike):
            include_dirs = [include_dirs]
        values: dict[str, int] = {}
        for name, given in (defines or {}).items():
            if not isinstance(name, str) or not re.fullmatch(NAME, name, re.A):
                raise UsageError(f"cannot define {name!r}: it is not the name of a symbol")
            text = "1" if given is None else str(int(given)) if isinstance(given, Integral) else given
            value = try_evaluate(text, values) if isinstance(text, str) else None
            if value is None:
                raise UsageError(f"cannot define {name} as {given!r}: the value must be a 64-bit integer")
            values[name] = value
        return cls(tuple(values.items()), tuple(os.fspath(folder) for folder in include_dirs or ()))

    def prelude(self) -> list[Line]:
        return Source("<command line>", "".join(f".set {name}, {value}\n" for name, value in self.defines)).lines()


def expand(source: Source, target: Target | None, options: Options, preprocessed: Body | None = None) -> FlatProgram:
    """Faults in the source are in the program's findings. Raises NoTarget if there is no target to be had."""
    lines = _lines(source, options, preprocessed)
    target = target or _named_target(source, lines, options)
    expander = Expander(target, options.include_dirs)
    expander.run(lines)
    program = FlatProgram(source, target, expander.statements, expander.findings, expander.symbols.names())
    program.complete = not any(found.severity == "error" for found in program.findings)
    program.sources = [source, *expander.included]
    check_sizes(program)
    mend(program)
    _add_metadata(program, translate(program) + [metadata for metadata, _ in expander.kernels])
    program.findings = fold(replace(found, target=str(program.target)) for found in program.findings)
    return program


def named_target(source: Source, options: Options, preprocessed: Body | None = None) -> Target:
    """The target that a source names. Raises NoTarget if it names none."""
    return _named_target(source, _lines(source, options, preprocessed), options)


def _lines(source: Source, options: Options, preprocessed: Body | None) -> Body:
    """What the expander reads: the definitions of -D, then the source."""
    own = source.lines() if preprocessed is None else [line._replace(text=text) for text, line in preprocessed]
    if foreign := foreign_dialect(own):
        raise AssemblyError([foreign])
    return [(line.text, line) for line in options.prelude()] + (preprocessed or [(line.text, line) for line in own])


def _add_metadata(program: FlatProgram, kernels: list[dict[str, Any]]) -> None:
    """That of signatures and of old kernels. A code object has one block for all."""
    if not kernels:
        return
    for start, _ in raw_blocks(program.statements, ".amdgpu_metadata"):
        message = "this source has metadata of its own, and also kernels whose metadata gcnasm writes"
        program.reject(program.statements[start].finding("syntax", message, "put them in separate files"))
    first = next(one for one in program.statements if one.text.startswith(".amdhsa_kernel"))
    program.statements += generated(metadata_block({"amdhsa.version": [1, 2], "amdhsa.kernels": kernels}), first)


def _declared(text: str) -> str | None:
    if old := _OLD_TARGET.match(text):
        return f"gfx{old[1]}{old[2]}{int(old[3]):x}"
    return match[1] if (match := _DECLARED_TARGET.match(text)) else None


def _named_target(source: Source, lines: Body, options: Options) -> Target:
    written = {name for text, _ in lines if ("gfx" in text or "_isa" in text) and (name := _declared(text))}
    if len(written) == 1 and not any("\\" in text for text, _ in lines if ".amdgcn_target" in text):
        return parse_declared_target(written.pop())
    if comment := _COMMENTED_TARGET.search(source.text):
        return parse_target(comment[1])
    expander = Expander(None, options.include_dirs)  # the name may be in an include, a macro or a condition
    expander.run(lines)
    for statement in expander.statements:
        if statement.kind is not Kind.INSTRUCTION and (name := _declared(statement.text)):
            return parse_declared_target(name)
    raise NoTarget(f"{source.name} does not name its target: give one, as in --target gfx906")
