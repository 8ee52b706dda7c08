"""Runs many short pieces of code in one kernel, each on registers that are loaded before it and stored after it."""

import re
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from gcnasm.isa import parse_target
from gcnasm.isa.tables import table_of
from tests.support import TARGETS, load_kernel

EMULATED_TARGETS = (*TARGETS, "gfx950")  # the emulator lacks some of the last one's instructions
LANES = 64
FIRST_VGPR = 4
DWORDS = 20  # in a row, which is one lane's v4 to v23
KEEP_DENORMALS = ".amdhsa_float_denorm_mode_32 3"
_MEMORY_INSTRUCTION = re.compile(r"(ds|t?buffer|global|scratch|flat)_|s_(buffer_)?load|s_mem")


@cache
def mnemonics(target):
    return sorted(table_of(parse_target(target)).mnemonics)


def forms(target, mnemonic):
    return table_of(parse_target(target)).forms(mnemonic)


def register_range(file, first, count):
    return f"{file}[{first}:{first + count - 1}]"


class Example(NamedTuple):
    """Some instructions, apart by semicolons, and what they leave in v4. v0 is the lane's number.

    A star marks each instruction that the example is a test of. The others only prepare it, or fetch its result.
    """

    code: str
    result: int | Callable[[int], int]  # for every lane, or from the lane's number
    target: str = "gfx906"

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


def run_pieces(target, pieces, rows, *, one_lane=False, memory=None, modes=KEEP_DENORMALS):
    """The rows as the pieces leave them. Each piece has 64: one to a lane, or with `one_lane` one to a wave.

    s[6:7] points at `memory`, and `modes` is more lines for the descriptor.
    """
    add_with_carry = "v_addc_u32" if target == "gfx803" else "v_addc_co_u32"
    load = _for_each_quad("flat_load_dwordx4 {quad}, v[24:25]")
    store = _for_each_quad("flat_store_dwordx4 v[24:25], {quad}")
    body = f"""
        s_load_dwordx4 s[4:7], s[0:1], 0
        s_mov_b32 s3, {4 * DWORDS}  // the bytes of a row
        s_mov_b64 s[22:23], exec
        s_mov_b64 vcc, 0
        v_mov_b32 v1, s2
        {add_with_carry} v1, vcc, v1, v0, vcc  // the workgroup's number or the lane's: the other is 0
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
    kernel = load_kernel(body + "s_endpgm", ["int*", "int*"], target=target, lds=32768, descriptor=descriptor)
    result = np.array(rows, np.uint32)
    grid, block = (LANES, 1) if one_lane else (1, LANES)
    kernel(grid, block, (result, memory))
    return result
