"""What the command line adds to a source: the definitions of -D, the folders of -I, and a wave size."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral

from gcnasm.diagnostics import UsageError
from gcnasm.files import StrPath
from gcnasm.frontend.expressions import NAME, try_evaluate
from gcnasm.frontend.source import SAVED_FILES, Line, Reader, Source
from gcnasm.isa import Target

WAVE_SIZES = (32, 64)
Defines = Mapping[str, int | str | None]  # a text is an expression, which may use earlier names, and None is 1


@dataclass(frozen=True)
class Options:
    """The symbols that are set before a source's first line, and the folders in which its includes are looked for."""

    defines: tuple[tuple[str, int], ...] = ()  # names with their values
    include_dirs: tuple[str, ...] = ()
    wave_size: int | None = None  # None leaves it to the source
    source_may_override: bool = False  # a kernel may declare another wave size, as under clang's -mwavefrontsize64
    as_if_for: Target | None = None  # the target whose version the source's conditions see, if not the one being built
    reader: Reader = SAVED_FILES

    @classmethod
    def of(
        cls, defines: Defines | None, include_dirs: Iterable[StrPath] | None, wave_size: int | None = None
    ) -> "Options":
        """Options from a user's own values. Raises UsageError."""
        if wave_size is not None and not (isinstance(wave_size, Integral) and wave_size in WAVE_SIZES):
            raise UsageError(f"a wave has 32 or 64 lanes, not {wave_size!r}")
        if isinstance(include_dirs, str | os.PathLike):
            include_dirs = [include_dirs]
        values: dict[str, int] = {}
        for name, given in (defines or {}).items():
            if not isinstance(name, str) or not re.fullmatch(NAME, name, re.A):
                raise UsageError(f"cannot define {name!r}: it is not the name of a symbol")
            value = _value_of(given, values)
            if value is None:
                raise UsageError(f"cannot define {name} as {given!r}: the value must be a 64-bit integer")
            values[name] = value
        folders = tuple(os.fspath(folder) for folder in include_dirs or ())
        return cls(tuple(values.items()), folders, wave_size and int(wave_size))

    def prelude(self) -> list[Line]:
        """The definitions, as lines to read before the source."""
        return Source("<command line>", "".join(f".set {name}, {value}\n" for name, value in self.defines)).lines()


def _value_of(given: object, earlier: Mapping[str, int]) -> int | None:
    """The value of one definition, or None if it is not a 64-bit integer."""
    if given is None:
        return 1
    if isinstance(given, Integral):
        given = str(int(given))  # so that it is held to 64 bits as a number in a source is
    return try_evaluate(given, earlier) if isinstance(given, str) else None
