"""Asks LLVM 22 about instructions: its MC layer through dump_forms.cpp, its assembler through llvm-mc."""

import json
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

Dump = dict[str, Any]


def _output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def build_dumper(folder: Path) -> Path:
    program = folder / "dump_forms"
    compile_flags = _output("llvm-config-22", "--cxxflags").split()
    link_flags = _output("llvm-config-22", "--ldflags", "--libs").split()
    _output("clang++-22", "-O1", *compile_flags, Path(__file__).with_name("dump_forms.cpp"), *link_flags, "-o", program)
    return program


def dump(program: Path, processor: str) -> list[Dump]:
    return [json.loads(line) for line in _output(program, processor).splitlines()]


def parser_words() -> set[str]:
    """Every word in the assembler's own library that looks like a mnemonic."""
    data = (Path(_output("llvm-config-22", "--libdir").strip()) / "libLLVMAMDGPUAsmParser.a").read_bytes()
    words = set()
    for match in re.finditer(rb"(?:[sv]|ds|lds|t?buffer|flat|global|scratch|image)_[a-z0-9_]+", data):
        length = data[match.start() - 1]  # the mnemonic table prefixes each name with its length
        words.add(match[0][: length or None].decode())
    return words


def assemble(processor: str, lines: Sequence[str]) -> list[tuple[bool, str]]:
    """For each line, True and the instruction as LLVM prints it, or False and its error."""
    result = subprocess.run(
        ["llvm-mc-22", "-triple=amdgcn-amd-amdhsa", f"-mcpu={processor}"],
        input="".join(f"{line}\nmark{number}:\n" for number, line in enumerate(lines)),
        capture_output=True,
        text=True,
    )
    if result.returncode not in (0, 1):  # the assembler crashes on a few malformed lines
        if len(lines) == 1:
            return [(False, "crash")]
        return assemble(processor, lines[: len(lines) // 2]) + assemble(processor, lines[len(lines) // 2 :])
    errors = {int(at) // 2: text for at, text in re.findall(r"^<stdin>:(\d+):\d+: error: (.*)", result.stderr, re.M)}
    printed = re.split(r"mark\d+:", re.sub(r"\.amdgcn_target.*", "", result.stdout))
    return [(False, errors[at]) if at in errors else (True, printed[at].strip()) for at in range(len(lines))]
