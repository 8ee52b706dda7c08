"""The C preprocessor, for .S files. Its line markers lead back to the files as they were written."""

import os
import re
import tempfile
from pathlib import Path

from gcnasm import limits
from gcnasm.assembler.messages import first_error
from gcnasm.assembler.processes import PastLimit, Process
from gcnasm.assembler.toolchain import find_toolchain, too_old
from gcnasm.diagnostics import AssemblyError, Diagnostic
from gcnasm.files import StrPath
from gcnasm.frontend import Options, Source
from gcnasm.frontend.macros import Body
from gcnasm.frontend.source import Line
from gcnasm.isa import TRIPLE, Target, parse_target

_MARKER = re.compile(r'# (\d+) "(.*)"[ \d]*')
_ERROR = re.compile(r"^(.*?):(\d+):(\d+): (?:fatal )?error: (.*)", re.M)


def preprocess(source: Source, target: Target | None, options: Options, clang: StrPath | None) -> Body:
    """The lines after preprocessing, each with the line that it came from."""
    flags = ["-E", "-x", "assembler-with-cpp", "-target", TRIPLE, "-nogpulib", "-nostdinc", "-fno-color-diagnostics"]
    flags += [f"-mcpu={target}"] * bool(target) + [
        f"-D{name}={value}" for name, value in options.defines if name[0] != "."
    ]
    flags += [f"-I{folder}" for folder in (os.path.dirname(source.path or "") or ".", *options.include_dirs)]
    needed_for = target or parse_target("gfx906")
    toolchain = find_toolchain(needed_for, clang)
    status, messages, flat = _run([*toolchain.clang, *flags, "-"], source)
    sources = {"<stdin>": source}

    def line_of(name: str, number: int) -> Line:
        if name not in sources:
            sources[name] = Source.read(name) if os.path.isfile(name) else source
        number = min(max(number, 1), len(sources[name].rows))
        return Line(sources[name].rows[number - 1], sources[name], number)

    if status:
        errors = [
            (line_of(name, int(number)), int(column), message)
            for name, number, column, message in _ERROR.findall(messages)
        ]
        found = [
            Diagnostic("preprocessor", message, line.source.origin(line.number, column - 1))
            for line, column, message in errors
        ]
        if not found and toolchain.version < needed_for.clang:
            found = [too_old(toolchain, needed_for, source.name, first_error(messages))]
        raise AssemblyError(
            found or [Diagnostic("preprocessor", f"clang failed with status {status}", path=source.name)]
        )
    output = Source.decode(source.name, flat)
    places, name, number = [], "<stdin>", 1
    for row in output.rows:
        places.append((name, number))
        marker = _MARKER.fullmatch(row)
        name, number = (_unescaped(marker[2]), int(marker[1])) if marker else (name, number + 1)
    return [(line.text, line_of(*places[line.number - 1])) for line in output.lines()]


def _run(command: list[str], source: Source) -> tuple[int, str, bytes]:
    with tempfile.TemporaryDirectory(prefix="gcnasm-") as name:
        given, made = Path(name, "given"), Path(name, "made")
        given.write_bytes("\n".join(source.rows).encode(errors="surrogateescape"))
        try:
            with (
                given.open("rb") as stdin,
                Process([*command, "-o", str(made)], Path(name), limits.SOURCE_BYTES, stdin) as clang,
            ):
                status, messages = clang.finish()
        except PastLimit as error:
            raise AssemblyError([Diagnostic("limit", f"the C preprocessor {error}", path=source.name)]) from None
        return status, messages, b"" if status else made.read_bytes()


def _unescaped(text: str) -> str:
    return os.fsdecode(os.fsencode(text).decode("unicode_escape").encode("latin-1"))
