"""Runs many short pieces of code in one kernel, each on registers that are loaded before it and stored after it."""

import re
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from gcnasm.isa import parse_target
from gcnasm.isa.tables import table_of
from tests.support import WAVE64, load_kernel

LANES = 64  # of a test, which are two waves in wave32
FIRST_VGPR = 4
MOST_PIECES = 10_000  # in one kernel
DWORDS = 20  # in a row, which is one lane's v4 to v23
KEEP_DENORMALS = ".amdhsa_float_denorm_mode_32 3"
_MEMORY_INSTRUCTION = re.compile(r"(ds|t?buffer|global|scratch|flat)_|s_(buffer_)?load|s_mem")


@cache
def mnemonics(target):
    return sorted(table_of(parse_target(target)).mnemonics)


def forms(target, mnemonic, wave_size=LANES):
    return table_of(parse_target(target), wave_size).forms(mnemonic)


@cache
def operations(target):
    """Each instruction of a target, without its aliases: from its mnemonic to the oldest name of what it does."""
    firsts = (forms(target, mnemonic) or forms(target, mnemonic, 32) for mnemonic in mnemonics(target))
    return {form.mnemonic: form.operation.name for form, *_ in firsts if not form.is_dual}


def register_range(file, first, count):
    return f"{file}[{first}:{first + count - 1}]"


class Example(NamedTuple):
    """Some instructions, apart by semicolons, and what they leave in v4. v0 is the lane's number.

    A star marks each instruction that the example is a test of. The others only prepare it, or fetch its result.
    """

    code: str
    result: int | Callable[[int], int]  # for every lane, or from the lane's number
    target: str = "gfx906"
    wave_size: int = LANES

    @property
    def tested(self):
        """The mnemonics that are marked."""
        return re.findall(r"\*([a-z]\w+)", self.code)

    def text(self):
        """As assembly, with a wait after each memory instruction."""
        lines = []
        for statement in self.code.split(";"):
            instruction = statement.strip().removeprefix("*")
            lines.append(instruction)
            if _MEMORY_INSTRUCTION.match(instruction):
                lines.append("s_waitcnt 0")
        return "\n".join(lines)

    def expected(self):
        """Each lane's v4."""
        results = map(self.result, range(LANES)) if callable(self.result) else [self.result] * LANES
        return [result % 2**32 for result in results]


def _for_each_quad(instruction):
    """An instruction for each four registers of the row at v[2:3]. Their address is in v[24:25]."""
    lines = []
    for dword in range(0, DWORDS, 4):
        lines.append(f"v_mad_u64_u32 v[24:25], vcc, {dword}, 4, v[2:3]")
        lines.append(instruction.format(quad=register_range("v", FIRST_VGPR + dword, 4)))
    return "\n".join(lines)


def run_pieces(target, pieces, rows, *, wave_size=LANES, one_lane=False, memory=None, modes=KEEP_DENORMALS):
    """The rows as the pieces leave them. Each piece has 64: one to a lane, or with `one_lane` one to a wave.

    s2 is the workgroup's number, s[6:7] points at `memory`, and `modes` is more lines for the descriptor. In wave32,
    `vcc` stands for vcc_lo.
    """
    if len(pieces) > MOST_PIECES:
        run = partial(run_pieces, target, wave_size=wave_size, one_lane=one_lane, memory=memory, modes=modes)
        parts = (slice(first, first + MOST_PIECES) for first in range(0, len(pieces), MOST_PIECES))
        return np.concatenate([run(pieces[part], rows[part]) for part in parts])
    load = _for_each_quad("flat_load_dwordx4 {quad}, v[24:25]")
    store = _for_each_quad("flat_store_dwordx4 v[24:25], {quad}")
    body = f"""
        {"s_mov_b32 s2, ttmp9" if target.startswith("gfx12") else ""}
        s_load_dwordx4 s[4:7], s[0:1], 0
        s_mov_b32 s3, {4 * DWORDS}  // the bytes of a row
        s_mov_b64 s[22:23], exec
        v_mad_u32_u24 v1, s2, 1, v0  // the workgroup's number or the lane's: the other is 0
        v_mul_u32_u24 v1, s3, v1
        s_waitcnt 0
        v_mad_u64_u32 v[2:3], vcc, v1, 1, s[4:5]
    """
    for piece in pieces:
        body += f"""
            s_mov_b32 m0, -1
            {load}
            s_waitcnt 0
            {piece}
            s_waitcnt 0
            s_mov_b64 exec, s[22:23]
            {store}
            v_mad_u64_u32 v[2:3], vcc, s3, {LANES}, v[2:3]
        """
    descriptor = f"{modes}\n.amdhsa_private_segment_fixed_size 256"
    if wave_size == 32:
        body = re.sub(r"\bvcc\b", "vcc_lo", body)
    elif target.startswith("gfx1"):
        descriptor += f"\n{WAVE64}"
    kernel = load_kernel(body + "s_endpgm", ["int*", "int*"], target=target, lds=32768, descriptor=descriptor)
    result = np.array(rows, np.uint32)
    grid, block = (LANES, 1) if one_lane else (1, LANES)
    kernel(grid, block, (result, memory))
    return result


def run_on_vgprs(target, code, *operands, descriptor=""):
    """Runs some code in one wave, and gives each operand as the code leaves it.

    An operand has a row of dwords for each lane, and so they give the wave's size. In `code`, {0} stands for the
    registers of the first one, and so on.
    """
    firsts = [FIRST_VGPR]
    for operand in operands:
        firsts.append(firsts[-1] + operand.shape[1] + -operand.shape[1] % 4)
    lanes = len(operands[0])
    rows = np.zeros((lanes, firsts[-1]), np.uint32)
    for first, operand in zip(firsts, operands, strict=False):
        rows[:, first : first + operand.shape[1]] = operand
    names = [register_range("v", first, operand.shape[1]) for first, operand in zip(firsts, operands, strict=False)]

    quads = range(FIRST_VGPR, firsts[-1], 4)
    body = ["s_load_dwordx2 s[4:5], s[0:1], 0", f"v_mul_u32_u24 v1, {rows[0].nbytes}, v0", "s_waitcnt 0"]
    body += [f"global_load_dwordx4 {register_range('v', quad, 4)}, v1, s[4:5] offset:{4 * quad}" for quad in quads]
    body += ["s_waitcnt 0", code.format(*names), "s_waitcnt 0"]
    body += [f"global_store_dwordx4 v1, {register_range('v', quad, 4)}, s[4:5] offset:{4 * quad}" for quad in quads]
    if target.startswith("gfx1") and lanes == 64:
        descriptor += f"\n{WAVE64}"
    kernel = load_kernel(
        "\n".join([*body, "s_endpgm"]), ["int*"], target=target, descriptor=descriptor, vgprs=96, lds=4096
    )
    kernel(1, lanes, (rows,))
    return [rows[:, first : first + operand.shape[1]] for first, operand in zip(firsts, operands, strict=False)]
