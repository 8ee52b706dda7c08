"""From a source and its options to a flat program."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from numbers import Integral

from gcnasm.diagnostics import UsageError, fold
from gcnasm.files import StrPath
from gcnasm.frontend.expander import Expander
from gcnasm.frontend.expressions import NAME, try_evaluate
from gcnasm.frontend.source import Line, Source
from gcnasm.frontend.statements import Kind, Program
from gcnasm.isa import Target, parse_target

Defines = Mapping[str, int | str | None]

_TARGET_ID = r"(gfx[\w-]+(?::\w+[-+])*)"
_DECLARED_TARGET = re.compile(rf"\s*(?:\.amdgcn_target|amdhsa\.target:)\s.*?{_TARGET_ID}")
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


def expand(source: Source, target: Target | None, options: Options) -> Program:
    """Faults in the source are in the program's findings. Raises NoTarget if there is no target to be had."""
    lines = options.prelude() + source.lines()
    target = target or _named_target(source, lines, options)
    expander = Expander(target, options.include_dirs)
    expander.run(lines)
    findings = fold(replace(found, target=str(target)) for found in expander.findings)
    complete = not any(found.severity == "error" for found in findings)
    return Program(
        source, target, expander.statements, findings, expander.symbols.names(), complete, [source, *expander.included]
    )


def _named_target(source: Source, lines: list[Line], options: Options) -> Target:
    written = {match[1] for line in lines if "gfx" in line.text and (match := _DECLARED_TARGET.match(line.text))}
    if len(written) == 1 and not any("\\" in line.text for line in lines if ".amdgcn_target" in line.text):
        return parse_target(written.pop())
    if comment := _COMMENTED_TARGET.search(source.text):
        return parse_target(comment[1])
    expander = Expander(None, options.include_dirs)  # the name may be in an include, a macro or a condition
    expander.run(lines)
    for statement in expander.statements:
        if statement.kind is not Kind.INSTRUCTION and (match := _DECLARED_TARGET.match(statement.text)):
            return parse_target(match[1])
    raise NoTarget(f"{source.name} does not name its target: give one, as in --target gfx906")
