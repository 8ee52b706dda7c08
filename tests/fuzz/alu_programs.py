"""Short random programs of scalar, vector and matrix instructions, in kernels that run each on many inputs.

Any instruction that the emulator has can come up (see random_instructions.py), among snippets, branches and loops.
"""

import random
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gcnasm.isa import format_instruction, parse_target
from tests.fuzz.random_instructions import POOLS, SCALARS, edge_dword, random_instruction
from tests.support import TARGETS, kernel_source

PROGRAMS = 25  # in a kernel
ROUNDS = 14  # of all the programs, each on other inputs
_LANES = 64
RESULTS = 32  # dwords for each lane: v4 to v23, the scalars, VCC and EXEC
_SCALAR_INPUTS = 16  # dwords that are loaded before each program
_EXEC_INPUTS = slice(12, 14)  # among those

# The first bit and the width of some fields of MODE.
_MODE_FIELDS = ("0, 2", "2, 2", "4, 2", "6, 2", "0, 8", "8, 2", "23, 1")
# How many values each of the descriptor's modes has.
_DESCRIPTOR_MODES = {
    "float_round_mode_32": 4,
    "float_round_mode_16_64": 4,
    "float_denorm_mode_32": 4,
    "float_denorm_mode_16_64": 4,
    "dx10_clamp": 2,
    "ieee_mode": 2,
}
# What random instructions do not cover. v1 is the lane's address in LDS, and v3 that of a lane in the next wave.
_SNIPPETS = (
    "s_mov_b64 exec, -1",
    "s_mov_b64 exec, -1\nv_mov_b32 {v}, {number}",
    "s_mov_b64 exec, {pair}",
    "s_mov_b32 exec_lo, {number}",
    "v_mov_b32 {v}, {number}",
    "v_mov_b32 {v}, {number}\nv_mov_b32 {w}, {number}",
    "v_writelane_b32 {v}, exec_lo, 0\ns_mov_b32 exec_lo, 1\nv_mov_b32 {w}, 7\nv_readlane_b32 exec_lo, {v}, 0",
    "v_readfirstlane_b32 exec_hi, {v}",
    "s_load_dwordx2 vcc, s[6:7], {offset}\ns_mov_b64 exec, vcc",
    "s_getreg_b32 {s}, hwreg(HW_REG_MODE)",
    "s_getreg_b32 exec_lo, hwreg(HW_REG_STATUS)",
    "s_and_b32 m0, {s}, 3\ns_movrels_b32 exec_hi, s24",
    "s_and_b32 m0, {s}, 3\ns_movreld_b32 s24, {s}",
    "s_and_b32 m0, {s}, 1\ns_movreld_b32 exec_lo, {s}",
    "s_and_b32 s32, {s}, 3\ns_set_gpr_idx_on s32, {indexing}\nv_xor_b32 v5, v4, v6\nv_writelane_b32 v7, 9, 3\n"
    "v_readlane_b32 {s}, v6, 5\ns_set_gpr_idx_off",
    "ds_bpermute_b32 {v}, {w}, {v}",
    "ds_swizzle_b32 {v}, {w} offset:0x41f",
    "s_mov_b32 m0, -1\nds_add_rtn_u32 {v}, v1, {w}",
)
_EXCHANGE = "s_mov_b32 m0, -1\nds_write_b32 v1, {v}\ns_barrier\nds_read_b32 {w}, v3\ns_barrier"
_MODE_CHANGES = (
    "s_setreg_b32 hwreg(HW_REG_MODE, {field}), {s}",
    "s_setreg_imm32_b32 hwreg(HW_REG_MODE, {field}), {number}",
)
_MATRIX_PRODUCTS = (
    "v_mfma_f32_4x4x1f32 v[16:19], {v}, {w}, v[14:17]",
    "v_mfma_f32_4x4x4f16 v[14:17], v[4:5], v[12:13], 1.0 cbsz:1 blgp:3",
    "v_mfma_i32_4x4x4i8 v[8:11], {v}, {w}, v[4:7]",
    "v_mfma_f64_4x4x4f64 v[20:21], v[6:7], v[22:23], v[20:21]",
    "v_accvgpr_write_b32 a1, {v}\nv_accvgpr_read_b32 {w}, a0\nv_accvgpr_mov_b32 a0, a1",
)
_AGPR_PRODUCTS = (
    "v_accvgpr_write_b32 a1, {v}\nv_mfma_i32_4x4x4i8 a[0:3], {v}, {w}, a[0:3]\nv_accvgpr_read_b32 {w}, a1",
)
_MATRIX_SNIPPETS = {"gfx908": _AGPR_PRODUCTS, "gfx90a": _MATRIX_PRODUCTS, "gfx942": _MATRIX_PRODUCTS}
_BRANCHES = ("scc0", "scc1", "vccz", "vccnz", "execz", "execnz")


class _Writer:
    """Writes the programs of one kernel."""

    def __init__(self, rng: random.Random, target: str, changes_mode: bool) -> None:
        self.rng = rng
        self.target = parse_target(target)
        self.snippets = _SNIPPETS + _MATRIX_SNIPPETS.get(target, ())
        if changes_mode:
            self.snippets += 3 * _MODE_CHANGES
        self.labels = 0

    def program(self) -> str:
        """A few steps, of which some may be skipped or repeated, or be an exchange with another wave."""
        rng = self.rng
        steps = [self.step() for _ in range(rng.randint(3, 10))]
        first, last = sorted(rng.sample(range(len(steps) + 1), 2))
        shape = rng.choice(["straight", "straight", "branch", "loop", "exchange"])
        self.labels += 1
        label = f"inner{self.labels}"
        if shape == "branch":
            steps[first:last] = [f"s_cbranch_{rng.choice(_BRANCHES)} {label}", *steps[first:last], f"{label}:"]
        elif shape == "loop":
            count = f"s_mov_b32 s33, {rng.randint(2, 6)}\n{label}:"
            repeat = f"s_sub_u32 s33, s33, 1\ns_cmp_lg_u32 s33, 0\ns_cbranch_scc1 {label}"
            steps[first:last] = [count, *steps[first:last], repeat]
        elif shape == "exchange":
            steps.insert(first, self.filled(_EXCHANGE))
        return "\n".join(steps)

    def step(self) -> str:
        """A snippet, or one instruction as its words."""
        if self.rng.random() < 0.25:
            return self.filled(self.rng.choice(self.snippets))
        inst = random_instruction(self.rng, self.target)
        words = ", ".join(hex((inst.bits >> shift) & 0xFFFFFFFF) for shift in range(0, 8 * inst.size, 32))
        return f".long {words}  // {format_instruction(inst, self.target)}"

    def filled(self, snippet: str) -> str:
        """A snippet with random operands."""
        rng = self.rng
        first = rng.choice(SCALARS[::2])
        return snippet.format(
            v=f"v{rng.choice(POOLS['bits'])}",
            w=f"v{rng.choice(POOLS['bits'])}",
            s=f"s{rng.choice(SCALARS)}",
            pair=f"s[{first}:{first + 1}]",
            number=hex(edge_dword(rng)),
            offset=8 * rng.randrange(8),
            indexing=rng.randrange(16),
            field=rng.choice(_MODE_FIELDS),
        )


class Kernel(NamedTuple):
    source: str
    target: str
    waves: int  # in its one workgroup


def kernel(seed: int) -> Kernel:
    """A seed's kernel. It takes the arrays of `arguments`, and has labels p0, p1 and so on."""
    rng = random.Random(seed)
    target = TARGETS[seed % len(TARGETS)]
    waves = rng.choice([1, 2, 3])
    lanes = _LANES * waves
    writer = _Writer(rng, target, changes_mode=rng.random() < 0.5)
    modes = _DESCRIPTOR_MODES | ({} if target == "gfx803" else {"fp16_overflow": 2})
    descriptor = "\n".join(f".amdhsa_{name} {rng.randrange(count)}" for name, count in modes.items())
    add = "v_add_u32 v3, vcc," if target == "gfx803" else "v_add_u32 v3,"
    scalars = ["s24", "s25", "s26", "s27", "s28", "s29", "s30", "s31", "vcc_lo", "vcc_hi", "s34", "s35"]
    copies = "\n".join(f"s_mov_b64 s[{first}:{first + 1}], s[{first + 16}:{first + 17}]" for first in SCALARS[::2])
    choices = "\n".join(f"s_cmp_eq_u32 s21, {number}\ns_cbranch_scc1 p{number}" for number in range(PROGRAMS))
    programs = "\n".join(f"p{number}:\n{writer.program()}\ns_branch store" for number in range(PROGRAMS))
    moves = "\n".join(f"v_mov_b32 v{24 + index}, {name}" for index, name in enumerate(scalars))
    stores = "\n".join(
        f"buffer_store_dwordx4 v[{4 + first}:{7 + first}], v2, s[16:19], s22 offen offset:{4 * first}"
        for first in range(0, RESULTS, 4)
    )
    body = f"""
        s_load_dwordx4 s[4:7], s[0:1], 0
        s_load_dwordx2 s[8:9], s[0:1], 16
        v_lshlrev_b32 v1, 2, v0
        {add} 256, v1
        v_cmp_gt_u32 vcc, {4 * lanes}, v3
        v_cndmask_b32 v3, 0, v3, vcc
        v_lshlrev_b32 v2, 7, v0
        s_mov_b64 s[12:13], s[4:5]
        s_mov_b64 s[16:17], s[8:9]
        s_mov_b32 s14, -1
        s_mov_b32 s15, 0x20000
        s_mov_b64 s[18:19], s[14:15]
        s_mov_b32 s20, 0  // the round
        s_mov_b32 s22, 0  // the place of this program's results
    round:
        s_mov_b32 s21, 0  // the program
    load:
        s_mul_i32 s23, s20, {4 * RESULTS * lanes}
        buffer_load_dwordx4 v[4:7], v2, s[12:15], s23 offen
        buffer_load_dwordx4 v[8:11], v2, s[12:15], s23 offen offset:16
        s_add_u32 s23, s20, s21
        s_lshl_b32 s23, s23, 6
        s_load_dwordx16 s[40:55], s[6:7], s23
        {copies}
        s_mov_b64 vcc, s[48:49]
        s_mov_b32 m0, s50
        s_mov_b64 exec, s[52:53]
        {choices}
        {programs}
    store:
        s_mov_b64 s[34:35], exec
        s_cselect_b32 s32, 1, 0
        s_mov_b64 exec, -1
        {moves}
        v_xor_b32 v35, s32, v35
        {stores}
        s_add_u32 s22, s22, {4 * RESULTS * lanes}
        s_add_u32 s21, s21, 1
        s_cmp_lt_u32 s21, {PROGRAMS}
        s_cbranch_scc1 load
        s_add_u32 s20, s20, 1
        s_cmp_lt_u32 s20, {ROUNDS}
        s_cbranch_scc1 round
        s_endpgm
    """
    return Kernel(kernel_source(body, ["int*"] * 3, target=target, lds=1024, descriptor=descriptor), target, waves)


def arguments(seed: int, waves: int) -> tuple[NDArray[np.uint32], ...]:
    """Each round's VGPRs, the scalars, and an array for the results by round, program, lane and register."""
    rng = random.Random(seed)
    generator = np.random.default_rng(seed)
    edges = np.array([edge_dword(rng) for _ in range(400)], np.uint32)
    scalars = generator.choice(edges, (ROUNDS + PROGRAMS, _SCALAR_INPUTS))
    has_all_lanes = generator.random(len(scalars)) < 0.6
    scalars[has_all_lanes, _EXEC_INPUTS] = 0xFFFFFFFF
    vectors = generator.choice(edges, (ROUNDS, _LANES * waves, RESULTS))
    return vectors, scalars, np.zeros((ROUNDS, PROGRAMS, _LANES * waves, RESULTS), np.uint32)
