"""Asks LLVM 22 about instructions: its MC layer through dump_forms.cpp, its assembler through llvm-mc."""

import json
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from gcnasm.isa.features import features_of
from gcnasm.isa.targets import Target

Dump = dict[str, Any]  # one line of dump_forms.cpp's output: an instruction, or within that an operand


class Answer(NamedTuple):
    """What the assembler makes of one line."""

    is_accepted: bool
    text: str  # the instruction as LLVM prints it, or else the error


def bits_of(dump: Dump) -> int:
    """The instruction's bytes, as a little-endian integer."""
    return int.from_bytes(bytes.fromhex(dump["bytes"]), "little")


def has_flag(dump: Dump, bit: int) -> bool:
    """Whether a bit of the instruction's MCInstrDesc::TSFlags is set."""
    return bool(dump["flags"] & (1 << bit))


def _output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def build_dumper(folder: Path) -> Path:
    """Compiles dump_forms.cpp into a folder, and gives the program's path."""
    program = folder / "dump_forms"
    compile_flags = _output("llvm-config-22", "--cxxflags").split()
    link_flags = _output("llvm-config-22", "--ldflags", "--libs").split()
    _output("clang++-22", "-O1", *compile_flags, Path(__file__).with_name("dump_forms.cpp"), *link_flags, "-o", program)
    return program


def _features(target: Target, wave_size: int) -> str:
    """LLVM's features for a wave size, and for the syntax v1.h where there is such a thing."""
    return f"+wavefrontsize{wave_size}" + (",+real-true16" if features_of(target).has_true16 else "")


def dump(program: Path, target: Target) -> list[Dump]:
    """Every instruction of a processor. One that only one of its wave sizes has gets that as its `wave`."""
    sizes = (32, 64) if features_of(target).has_wave32 else (64,)
    by_size = {}
    for size in sizes:
        lines = _output(program, target.name, _features(target, size)).splitlines()
        by_size[size] = {entry["name"]: entry for entry in map(json.loads, lines)}
    found: dict[str, Dump] = {}
    for size, entries in by_size.items():
        for name, entry in entries.items():
            is_in_all = all(name in others for others in by_size.values())
            found.setdefault(name, entry | {"wave": None if is_in_all else size})
    return list(found.values())


def parser_words() -> set[str]:
    """Every word in the assembler's own library that looks like a mnemonic."""
    data = (Path(_output("llvm-config-22", "--libdir").strip()) / "libLLVMAMDGPUAsmParser.a").read_bytes()
    words = set()
    for match in re.finditer(rb"(?:[sv]|ds|lds|t?buffer|flat|global|scratch|image)_[a-z0-9_]+", data):
        length = data[match.start() - 1]  # the mnemonic table prefixes each name with its length
        words.add(match[0][: length or None].decode())
    return words


def assemble(target: Target, wave_size: int, lines: Sequence[str]) -> list[Answer]:
    """Assembles each line by itself, all in one run. A label after each shows where its output ends."""
    result = subprocess.run(
        ["llvm-mc-22", "-triple=amdgcn-amd-amdhsa", f"-mcpu={target.name}", f"-mattr={_features(target, wave_size)}"],
        input="".join(f"{line}\nmark{index}:\n" for index, line in enumerate(lines)),
        capture_output=True,
        text=True,
    )
    if result.returncode not in (0, 1):  # the assembler crashes on a few malformed lines
        if len(lines) == 1:
            return [Answer(False, "crash")]
        middle = len(lines) // 2
        return assemble(target, wave_size, lines[:middle]) + assemble(target, wave_size, lines[middle:])

    reported = re.findall(r"^<stdin>:(\d+):\d+: error: (.*)", result.stderr, re.M)
    errors = {int(line_number) // 2: text for line_number, text in reported}  # with its label, each takes two lines
    printed = re.split(r"mark\d+:", re.sub(r"\.amdgcn_target.*", "", result.stdout))
    return [
        Answer(False, errors[index]) if index in errors else Answer(True, printed[index].strip())
        for index in range(len(lines))
    ]
