"""Damaged and random inputs, to find anything that ends in other than a result or a gcnasm.Error.

python -m tests.fuzz.damaged_inputs source|port|instruction|binary|kernel FIRST_SEED COUNT

A find is printed with its seed, which makes it again. Run `kernel` with `python -X faulthandler`.
"""

import copy
import io
import random
import re
import struct
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout, suppress
from functools import cache
from pathlib import Path
from typing import Any

import msgpack
import numpy as np

import gcnasm
from gcnasm.cli import main as command_line
from gcnasm.codeobject.files import pack
from gcnasm.emulator.lowering import Unsupported, lower
from gcnasm.files import ASM
from gcnasm.isa import decoder_for, format_instruction, isa_of, parse_target
from gcnasm.isa.flow import transfers_control
from tests.support import CASES, TARGETS, assemble_text, kernel_source
from tools.generate.coverage import BareContext

SLOW = 10  # seconds
_WORDS = r"""\ \() \@ \+ " ' ( ) [ ] { } : , ; = % < > & | . - 0 -1 0x 1e999 99999999999999999999 1<<63 v[ v[3:1] s[0:999] a0
    .macro .endm .rept .endr .irp .irpc .if .else .elseif .endif .ifc .ifdef .exitm .altmacro .set .include .incbin .purgem
    .kernel .end_kernel .args .lds .vgprs .sgprs .amdhsa_kernel .end_amdhsa_kernel .amdgpu_metadata .end_amdgpu_metadata
    .amd_kernel_code_t .end_amd_kernel_code_t .amdgpu_hsa_kernel .hsa_code_object_isa .amdgcn_target .section .fill .org
    /* */ // # é ² ٣ offset: dpp row_shr: op_sel:[ vmcnt( hwreg( sext( !str * ~ ? \x1b""".split()
_ODD_VALUES = (
    None,
    -1,
    0,
    2**31,
    2**64 - 1,
    1.5,
    True,
    "",
    "\x1b[2J\n*/ x",
    b"\xff",
    [],
    [0, 0, 0],
    [[]],
    {},
    {1: 2},
    "x" * 5000,
)


def _run(*arguments: object) -> None:
    """A command, which must not print an escape character."""
    with redirect_stdout(out := io.StringIO()), redirect_stderr(out), suppress(SystemExit):
        command_line(list(map(str, arguments)))
    assert "\x1b" not in out.getvalue(), "an escape character was printed"


@cache
def _sources() -> list[Path]:
    return sorted([*CASES.rglob("*.s"), *ASM.glob("*.s"), *(CASES / "sources").glob("*.s")])


def _damaged_source(rng: random.Random, folder: Path) -> tuple[Path, Path]:
    """It, and its original."""
    group = rng.choice(sorted({path.parent for path in _sources()}))
    original = rng.choice([path for path in _sources() if path.parent == group])
    tokens = re.findall(r"[\w.]+|\n|[ \t]+|.", original.read_text(errors="replace"))
    for _ in range(rng.choice([1, 1, 2, 4, 12])):
        at, other = rng.randrange(len(tokens)), rng.randrange(len(tokens))
        new = rng.choice(
            [[], [rng.choice(_WORDS)], ["\n", rng.choice(_WORDS), " "], tokens[other : other + rng.choice([1, 9])]]
        )
        tokens[at : at + rng.choice([0, 1, 1, 5])] = new
    (path := folder / "k.s").write_text("".join(tokens))
    return path, original


def port(rng: random.Random, folder: Path) -> None:
    """Half the sources are whole, since a port needs one that builds."""
    damaged, original = _damaged_source(rng, folder)
    old = [] if "// target:" in original.read_text(errors="replace") else ["--from", rng.choice(TARGETS)]
    options = [
        "--to",
        rng.choice(TARGETS),
        *rng.choice([[], [], ["--expand"]]),
        "-I",
        original.parent,
        "-I",
        ASM / "include",
    ]
    _run("port", rng.choice([damaged, original]), "-o", folder / "ported.s", *old, *options)


def source(rng: random.Random, folder: Path) -> None:
    path, original = _damaged_source(rng, folder)
    options = rng.choice([[], [], ["--fix"], ["--format", "sarif"]])
    _run(
        "lint",
        path,
        "--target",
        rng.choice([*TARGETS, "gfx1030"]),
        "-I",
        original.parent,
        "-I",
        ASM / "include",
        *options,
    )


def _words(rng: random.Random, target: str, count: int, *, valid: bool) -> bytes:
    """With `valid`, instructions that decode. Few of their bits are set, or most would name registers that are not there."""
    decoder, made = decoder_for(parse_target(target)), b""
    while len(made) < 4 * count:
        bits = rng.getrandbits(64) & (rng.getrandbits(64) | 0xFFFC0000 if rng.random() < 0.7 else -1)
        inst = decoder.decode(data := struct.pack("<Q", bits))
        if not valid or (inst and inst.encoding.name not in ("MIMG", "EXP", "VINTRP") and not transfers_control(inst)):
            made += data[: inst.size if inst else 4]
    return made


def _of_words(data: bytes, target: str, start: str = "", end: str = "") -> gcnasm.CodeObject:
    words = "\n".join(f".long {word}" for (word,) in struct.iter_unpack("<I", data))
    body = f"{start}\n{words}\n{end}\ns_endpgm"
    scratch = ".amdhsa_private_segment_fixed_size 64"
    return assemble_text(kernel_source(body, ["int*"], target=target, lds=1024, descriptor=scratch), target)


def instruction(rng: random.Random, folder: Path) -> None:
    target = rng.choice(TARGETS)
    data, decoder = _words(rng, target, 2000, valid=False), decoder_for(parse_target(target))
    setting = BareContext(isa_of(parse_target(target)))
    for at in range(0, len(data), 4):
        if inst := decoder.decode(data, at):
            format_instruction(inst, parse_target(target))
            with suppress(Unsupported):
                lower(setting, inst, at)
    _of_words(_words(rng, target, 60, valid=rng.random() < 0.7), target).save(path := folder / "k.co")
    _run("lint", path)
    _run("disasm", path, "--live")


@cache
def _binaries() -> list[bytes]:
    codes = [gcnasm.assemble(ASM / "saxpy.s", target=target, debug=True) for target in ("gfx803", "gfx90a")]
    return [
        *(code.data for code in codes),
        pack(codes),
        pack(codes, compress=True),
        *(p.read_bytes() for p in CASES.rglob("*.co")),
    ]


def _with_odd_metadata(rng: random.Random, data: bytes) -> bytes:
    """The note keeps its size: the other arguments make room, and a last field fills it."""
    metadata = gcnasm.CodeObject(data).metadata
    old, changed = msgpack.packb(metadata), copy.deepcopy(metadata)
    entry: Any = changed["amdhsa.kernels"][0]
    del entry[".args"][2:]
    holder = rng.choice([changed, entry, entry, entry[".args"][0], entry[".args"][1]])
    holder[rng.choice([*holder, ".reqd_workgroup_size", ".pointee_align", 7])] = rng.choice(_ODD_VALUES[:-1])
    fits = (new for size in range(400) if len(new := msgpack.packb(changed | {"z": "z" * size})) == len(old))
    return data.replace(old, next(fits, old))


def binary(rng: random.Random, folder: Path) -> None:
    data = bytearray(rng.choice(_binaries()))
    if rng.random() < 0.4:
        data = bytearray(_with_odd_metadata(rng, rng.choice(_binaries()[:2])))
    else:
        filled = [at for at, byte in enumerate(data) if byte]
        for _ in range(rng.choice([1, 2, 4, 16])):
            at = rng.choice(filled) + rng.randint(0, 3)
            data[at : at + 1] = bytes([rng.choice([0, 1, 0x1B, 0x7F, 0x80, 0xFF, rng.getrandbits(8)])])
    (path := folder / "k.co").write_bytes(data[: rng.randrange(len(data))] if rng.random() < 0.05 else data)
    for command in ("inspect", "inspect --c-struct", "inspect --format json", "lint", "lint --format json", "disasm"):
        _run(*command.split(), path)
    _run("extract", path, "-o", folder)
    _run(
        "run",
        path,
        "--block",
        64,
        "--timeout",
        0.2,
        "--device",
        "emu",
        *["ones:f32:64"] * 2,
        *["1:f32", "64:u32"] * rng.getrandbits(1),
    )


def kernel(rng: random.Random, folder: Path) -> None:
    """Half of them loop, with every register pointing into a buffer, so that some get as far as the translator."""
    target, loops = rng.choice(TARGETS), rng.random() < 0.5
    start = "s_load_dwordx2 s[0:1], s[0:1], 0\n" + "".join(
        f"s_mov_b64 s[{n}:{n + 1}], s[0:1]\n" for n in range(2, 100, 2)
    )
    start += "".join(f"v_mov_b32 v{n}, s{n % 2}\n" for n in range(1, 64)) + "again:"
    words = _words(rng, target, rng.choice([4, 12, 40]), valid=rng.random() < 0.9)
    code = _of_words(words, target, *((start, "s_branch again") if loops else ()))
    device = gcnasm.open_device("emu", check=rng.random() < 0.25)
    device.load(code)["k"](3, rng.choice([1, 64, 200]), (np.zeros(1 << 16, np.int32),), timeout=0.3)


FUZZERS: dict[str, Callable[[random.Random, Path], None]] = {
    one.__name__: one for one in (source, port, instruction, binary, kernel)
}


def attempt(name: str, seed: int) -> None:
    with tempfile.TemporaryDirectory() as folder, suppress(gcnasm.Error):
        FUZZERS[name](random.Random(seed), Path(folder))


def main(name: str, first: int, count: int) -> int:
    places: set[str] = set()
    for seed in range(first, first + count):
        start = time.perf_counter()
        try:
            attempt(name, seed)
        except Exception as error:
            last = traceback.extract_tb(error.__traceback__)[-3:]
            place = " > ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in last)
            if place not in places:
                print(f"seed {seed}: {type(error).__name__}: {str(error)[:120]!r} at {place}", flush=True)
            places.add(place)
        if time.perf_counter() - start > SLOW:
            print(f"seed {seed}: took {time.perf_counter() - start:.0f} seconds", flush=True)
    print(f"{name}: {len(places)} different faults in {count:,} inputs")
    return bool(places)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3])))
