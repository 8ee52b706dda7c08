"""gcnasm-clang: takes clang's own assembler command line, for build scripts that cannot be changed."""

import sys
from dataclasses import dataclass, field, replace

from gcnasm.api.building import SourceBuild, expand_source, explained
from gcnasm.api.inputs import STDIN, open_source
from gcnasm.assembler import build
from gcnasm.cli.output import FAILED, say
from gcnasm.diagnostics import AssemblyError, Diagnostic, Error, UsageError
from gcnasm.files import write_atomically
from gcnasm.frontend import Options
from gcnasm.isa import Target, parse_target
from gcnasm.version import __version__

_USAGE = """\
Usage: gcnasm-clang [-x assembler] [-target amdgcn--amdhsa] -mcpu=gfxNNN [-m[no-]xnack] [-mcode-object-version=N]
                    [-Wa,-defsym,NAME=VALUE] [-I DIR] [-g] [-c] FILE -o OUT

FILE may be - for standard input. Versions 2 and 3 give code object v5.

Example:
  gcnasm-clang -x assembler -target amdgcn--amdhsa -mcpu=gfx803 kernel.s -o kernel.co"""
# Scripts look for the word clang, and its version.
_VERSION = f"gcnasm-clang {__version__}, for clang version 22.0.0\nTarget: amdgcn-amd-amdhsa"
_WITH_VALUE = ("-x", "-target", "-o", "-I", "-D", "-defsym", "--defsym")
_WITHOUT_EFFECT = (
    "-mno-code-object-v3",
    "-mcode-object-v3",
    "-nogpulib",
    "-nostdlib",
    "-shared",
    "-w",
    "-mwavefrontsize64",
)
_MODES = {
    "-mxnack": ("xnack", True),
    "-mno-xnack": ("xnack", False),
    "-msram-ecc": ("sramecc", True),
    "-mno-sram-ecc": ("sramecc", False),
}


@dataclass
class _Request:
    inputs: list[str] = field(default_factory=list)
    output: str | None = None
    target: Target | None = None
    defines: dict[str, str | None] = field(default_factory=dict)
    folders: list[str] = field(default_factory=list)
    modes: dict[str, bool] = field(default_factory=dict)
    flags: set[str] = field(default_factory=set)
    version: int = 5


def _parse(given: list[str]) -> _Request:
    request = _Request()
    words = iter(part for word in given for part in (word.split(",")[1:] if word.startswith("-Wa,") else [word]))
    for word in words:
        flag, _, value = word.partition("=")
        if word in _WITH_VALUE and (value := next(words, "")) == "":
            raise UsageError(f"{word} needs a value")
        if word[:2] in ("-I", "-D", "-o", "-x") and word not in _WITH_VALUE:
            flag, value = word[:2], word[2:]
        if word == STDIN or not word.startswith("-"):
            request.inputs.append(word)
        elif flag in ("-D", "-defsym", "--defsym"):
            name, sign, number = value.partition("=")
            request.defines[name] = number if sign else None
        elif flag == "-I":
            request.folders.append(value)
        elif flag == "-o":
            request.output = value
        elif flag == "-mcpu":
            request.target = parse_target(value)
        elif flag == "-mcode-object-version" and value in tuple("23456"):
            request.version = int(value) if value in "46" else 5
        elif word in _MODES:
            request.modes.update([_MODES[word]])
        elif word in ("-c", "-g") or (flag == "-x" and value.startswith("assembler")):
            request.flags.add(value or word)
        elif not (
            word in _WITHOUT_EFFECT or word.startswith("-O") or (flag in ("-target", "--target") and "amdgcn" in value)
        ):
            raise UsageError(f"gcnasm-clang does not take {word} {value if word in _WITH_VALUE else ''}: see --help")
    if len(request.inputs) != 1:
        raise UsageError("give one source file, or - for standard input")
    return request


def _show(found: Diagnostic) -> None:
    place = f"{found.file}:{found.line or 1}:{found.column or 1}"
    say(f"{place}: {found.severity}: {found.message} [{found.rule}]", err=True)
    for note in found.notes:
        say(f"{note.file}:{note.line}:1: note: {note.message}", err=True)
    if found.help:
        say(f"{place}: note: help: {'; '.join(found.help.splitlines())}", err=True)


def _run(request: _Request) -> int:
    target = request.target
    if target:
        target = replace(target, **{mode: on for mode, on in request.modes.items() if mode in target.modes})  # type: ignore[arg-type]
    source, options = open_source(request.inputs[0]), Options.of(request.defines, request.folders)
    program = expand_source(
        source, target, options, with_cpp=source.name.endswith(".S") or "assembler-with-cpp" in request.flags
    )
    result = build(program, debug="-g" in request.flags, link="-c" not in request.flags, version=request.version)
    for found in explained(SourceBuild(result.findings, None, program)):
        _show(found)
    if result.data is None:
        return FAILED
    output = request.output or (
        source.name.rpartition("/")[2].rpartition(".")[0] + ".o" if "-c" in request.flags else "a.out"
    )
    if output == STDIN:
        sys.stdout.buffer.write(result.data)
    else:
        write_atomically(output, result.data)
    return 0


def main() -> int:
    given = sys.argv[1:]
    if {"--version", "--help", "-h"}.intersection(given):
        say(_VERSION if "--version" in given else _USAGE)
        return 0
    try:
        return _run(_parse(given))
    except AssemblyError as error:
        for found in error.diagnostics:
            _show(found)
    except (Error, OSError) as error:
        say(f"gcnasm-clang: error: {error}", err=True)
    except KeyboardInterrupt:
        return 130
    return FAILED


if __name__ == "__main__":
    sys.exit(main())
