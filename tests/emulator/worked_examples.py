"""Modifiers, lane moves, modes, branches and the ALU instructions that fit no model, with values from AMD's manuals.

`Example` in harness.py explains the form. memory_examples.py has those that reach memory.
"""

from tests.emulator.alu_models import LOGIC
from tests.emulator.harness import Example, mnemonics
from tests.emulator.register_values import f16, f32, joined

F16_PAIR = f"v_mov_b32 v5, {joined([f16(2), f16(3)], 16)}"
ROW = 16  # lanes


def row_start(lane):
    return lane - lane % ROW


def dpp(control, source_of, target="gfx906", wave_size=64):
    """`source_of` gives the lane that a lane reads, or None if it is not written."""
    old = 77

    def result(lane):
        return old if source_of(lane) is None else source_of(lane)

    return Example(f"v_mov_b32 v4, {old}; v_mov_b32_dpp v4, v0 {control}", result, target, wave_size)


DPP = [
    dpp("quad_perm:[1,0,3,2]", lambda lane: lane ^ 1),
    dpp("row_shl:3", lambda lane: lane + 3 if lane % ROW < 13 else None),
    dpp("row_shr:3", lambda lane: lane - 3 if lane % ROW > 2 else None),
    dpp("row_shr:3 bound_ctrl:1", lambda lane: lane - 3 if lane % ROW > 2 else 0),
    dpp("row_ror:3", lambda lane: row_start(lane) + (lane - 3) % ROW),
    dpp("wave_shl:1", lambda lane: lane + 1 if lane < 63 else None),
    dpp("wave_rol:1", lambda lane: (lane + 1) % 64),
    dpp("wave_shr:1", lambda lane: lane - 1 if lane else None),
    dpp("wave_ror:1", lambda lane: (lane - 1) % 64),
    dpp("row_mirror", lambda lane: lane ^ 15),
    dpp("row_half_mirror bank_mask:5", lambda lane: None if lane & 4 else lane ^ 7),
    dpp("row_bcast:15 row_mask:10", lambda lane: row_start(lane) - 1 if lane & ROW else None),
    dpp("row_bcast:31 row_mask:12", lambda lane: 31 if lane > 31 else None),
    dpp("row_newbcast:5", lambda lane: row_start(lane) + 5, "gfx90a"),
]

MODIFIERS = [
    Example("v_mov_b32 v5, 0x12803456; v_mov_b32_sdwa v4, sext(v5) src0_sel:BYTE_2", -128, "gfx803"),
    Example(
        "v_mov_b32 v4, -1; v_mov_b32_sdwa v4, v0 dst_sel:BYTE_1 dst_unused:UNUSED_PRESERVE",
        lambda lane: 0xFFFF00FF | (lane << 8),
    ),
    Example("v_mov_b32 v5, 0x80; v_mov_b32_sdwa v4, v5 dst_sel:BYTE_1 dst_unused:UNUSED_SEXT", 0xFFFF8000),
    Example("v_mov_b32 v5, -2.0; v_add_f32_e64 v4, -abs(v5), 0.5", f32(-1.5)),
    Example("v_add_f32_e64 v4, 1.0, 0.5 clamp", f32(1)),
    Example("v_add_u32_e64 v4, -2, v0 clamp", lambda lane: -2 if lane == 0 else -1),
    Example(
        f"{F16_PAIR}; v_pk_mul_f16 v4, v5, v5 op_sel:[1,0] op_sel_hi:[0,0] neg_hi:[1,0]", joined([f16(6), f16(-4)], 16)
    ),
]


def mixed(name, target):
    """v_mad_mix or v_fma_mix, with each place for the result."""
    before = f"{F16_PAIR}; v_mov_b32 v4, -1"
    return [
        Example(f"{before}; *{name}_f32 v4, v5, v5, 1.0 op_sel:[1,0,0] op_sel_hi:[1,1,0]", f32(7), target),
        Example(f"{before}; *{name}lo_f16 v4, v5, 2.0, 1.0 op_sel_hi:[1,0,0]", joined([f16(5), -1], 16), target),
        Example(f"{before}; *{name}hi_f16 v4, v5, 2.0, 1.0 op_sel_hi:[1,0,0]", joined([-1, f16(5)], 16), target),
    ]


def under_mode(code, *, first_bit, during, after):
    """Some code, with a two-bit field of MODE changed around it."""
    field = f"hwreg(HW_REG_MODE, {first_bit}, 2)"
    return f"*s_setreg_imm32_b32 {field}, {during}; {code}; s_setreg_imm32_b32 {field}, {after}"


JUST_ABOVE_1 = f"v_mov_b32 v5, {f32(2**-25)}; v_add_f32 v4, 1.0, v5"
TWICE_A_DENORMAL = "v_mov_b32 v5, 5; v_mul_f32 v4, 2.0, v5"
MODES = [
    Example(JUST_ABOVE_1, f32(1)),
    Example(under_mode(JUST_ABOVE_1, first_bit=0, during=1, after=0), f32(1) + 1),
    Example(TWICE_A_DENORMAL, 10),
    Example(under_mode(TWICE_A_DENORMAL, first_bit=4, during=0, after=3), 0),
    Example(
        """s_mov_b32 s10, 2; *s_setreg_b32 hwreg(HW_REG_MODE, 0, 2), s10; *s_getreg_b32 s10, hwreg(HW_REG_MODE, 1, 5);
        s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 2), 0; v_mov_b32 v4, s10""",
        0b11001,
    ),
    Example("v_mov_b32 v4, 3; *s_setvskip 1, 0; v_mov_b32 v4, 4; s_setvskip 0, 0", 3),
]


def lane_swap(name, distance):
    """The first operand's upper lanes, which hold their own numbers, change places with the second's lower ones."""
    code = f"v_mov_b32 v5, v0; v_add_u32 v6, 100, v0; *{name} v5, v6"
    return [
        Example(f"{code}; v_mov_b32 v4, v5", lambda lane: 100 + lane - distance if lane & distance else lane, "gfx950"),
        Example(f"{code}; v_mov_b32 v4, v6", lambda lane: 100 + lane if lane & distance else lane + distance, "gfx950"),
    ]


LANE_MOVES = [
    Example(
        "*v_readlane_b32 s10, v0, 37; v_mov_b32 v4, s10; *v_writelane_b32 v4, 5, 9", lambda lane: 5 if lane == 9 else 37
    ),
    Example("s_mov_b64 exec, 48; *v_readfirstlane_b32 s10, v0; s_mov_b64 exec, -1; v_mov_b32 v4, s10", 4),
    Example("v_lshlrev_b32 v5, 2, v0; *ds_bpermute_b32 v4, v5, v0 offset:8", lambda lane: (lane + 2) % 64),
    Example("v_lshlrev_b32 v5, 2, v0; *ds_permute_b32 v4, v5, v0 offset:8", lambda lane: (lane - 2) % 64),
    *lane_swap("v_permlane16_swap_b32", 16),
    *lane_swap("v_permlane32_swap_b32", 32),
    Example("*ds_swizzle_b32 v4, v0 offset:swizzle(SWAP,4)", lambda lane: lane ^ 4),
    Example("*ds_swizzle_b32 v4, v0 offset:swizzle(QUAD_PERM,3,2,1,0)", lambda lane: lane ^ 3),
]

REGISTER_MOVES = [
    Example("v_mov_b32 v4, 1; v_mov_b32 v5, v0; *v_swap_b32 v4, v5; v_sub_u32 v4, v4, v5", lambda lane: lane - 1),
    Example("v_mov_b32 v7, v0; *v_pk_mov_b32 v[4:5], v[6:7], v[6:7] op_sel:[1,0]", lambda lane: lane, "gfx90a"),
    Example(
        "*v_accvgpr_write_b32 a1, v0; *v_accvgpr_mov_b32 a2, a1; *v_accvgpr_read_b32 v4, a2",
        lambda lane: lane,
        "gfx90a",
    ),
    Example(
        "s_mov_b32 m0, 2; v_mov_b32 v8, v0; *v_movrels_b32 v5, v6; *v_movreld_b32 v7, v5; *v_movrelsd_b32 v2, v7",
        lambda lane: lane,
        "gfx803",
    ),
    Example(
        """s_mov_b32 m0, 2; s_mov_b64 s[12:13], 9; *s_movrels_b32 s14, s10; *s_movreld_b32 s14, s14;
        *s_movrels_b64 s[18:19], s[14:15]; *s_movreld_b64 s[18:19], s[18:19]; v_mov_b32 v4, s20""",
        9,
    ),
    Example(
        """v_mov_b32 v8, v0; *s_set_gpr_idx_on 1, gpr_idx(SRC0); v_mov_b32 v5, v7; *s_set_gpr_idx_idx 2;
        *s_set_gpr_idx_mode gpr_idx(DST); v_mov_b32 v2, v5; *s_set_gpr_idx_off; v_add_u32 v4, 1, v4""",
        lambda lane: lane + 1,
    ),
]


def exec_logic(name):
    """v4 gets the low four bits of the new EXEC, and above them those of the destination."""
    source = 0b1010
    old_exec = 0b1100
    new_exec = LOGIC[name.split("_")[1]](source, old_exec) & 15
    destination = new_exec if "wrexec" in name else old_exec
    code = f"""s_mov_b64 exec, {old_exec}; *{name} s[10:11], {source}; s_and_b32 s12, exec_lo, 15; s_mov_b64 exec, -1;
        s_and_b32 s10, s10, 15; s_lshl4_add_u32 s10, s10, s12; v_mov_b32 v4, s10"""
    return Example(code, (destination << 4) | new_exec)


def branch(name, before, *, is_taken):
    code = f"{before}; s_mov_b32 s10, 1; *{name} 1; s_mov_b32 s10, 0; s_mov_b64 exec, -1; v_mov_b32 v4, s10"
    return Example(code, int(is_taken))


def branches_on(if_zero, if_not_zero, *, zero, not_zero):
    """Two opposite branches, each after code that makes its register zero, and after code that does not."""
    return [
        branch(if_zero, zero, is_taken=True),
        branch(if_zero, not_zero, is_taken=False),
        branch(if_not_zero, zero, is_taken=False),
        branch(if_not_zero, not_zero, is_taken=True),
    ]


def fork(instructions):
    """The first three lanes take the branch. The stack is in the first SGPRs, of which s[2:3] must be kept."""
    code = f"""s_mov_b32 s16, 0; s_mov_b64 s[14:15], s[2:3]; s_mov_b64 s[10:11], 7; {instructions};
        v_mov_b32 v4, 1; s_branch 1; v_mov_b32 v4, 2; *s_cbranch_join s16; s_mov_b64 s[2:3], s[14:15]"""
    return Example(code, lambda lane: 2 if lane < 3 else 1)


CONTROL = [
    *(exec_logic(name) for name in mnemonics("gfx906") if name.endswith("exec_b64")),
    branch("s_branch", "s_nop 0", is_taken=True),
    *branches_on("s_cbranch_scc0", "s_cbranch_scc1", zero="s_cmp_eq_u32 0, 1", not_zero="s_cmp_eq_u32 0, 0"),
    *branches_on("s_cbranch_vccz", "s_cbranch_vccnz", zero="s_mov_b64 vcc, 0", not_zero="s_lshl_b64 vcc, 1, 40"),
    *branches_on("s_cbranch_execz", "s_cbranch_execnz", zero="s_mov_b64 exec, 0", not_zero="s_lshl_b64 exec, 1, 40"),
    *(branch(name, "s_nop 0", is_taken=False) for name in mnemonics("gfx906") if "cdbg" in name),
    Example("*s_call_b64 s[10:11], 2; v_add_u32 v4, 1, v4; s_branch 2; v_mov_b32 v4, 5; *s_setpc_b64 s[10:11]", 6),
    # The jump passes over one instruction, whose address it leaves behind.
    Example(
        """*s_getpc_b64 s[10:11]; s_add_u32 s10, s10, 12; *s_swappc_b64 s[12:13], s[10:11]; s_mov_b32 s12, 0;
        s_sub_u32 s10, s10, s12; v_mov_b32 v4, s10""",
        4,
    ),
    fork("*s_cbranch_i_fork s[10:11], 2"),
    fork("s_getpc_b64 s[12:13]; s_add_u32 s12, s12, 16; *s_cbranch_g_fork s[10:11], s[12:13]"),
]


def clock(name):
    """A later reading is the larger."""
    code = f"""s_mov_b64 s[10:11], -1; s_mov_b64 s[12:13], 0; *{name} s[10:11]; s_sleep 1; *{name} s[12:13];
        v_mov_b32 v6, s10; v_mov_b32 v7, s11; v_cmp_gt_u64 vcc, s[12:13], v[6:7]; v_cndmask_b32_e64 v4, 0, 1, vcc"""
    return Example(code, 1)


def class_of_constant(width):
    """An inline constant has the width of its operand. Bit 3 of the mask is for negative normal numbers."""
    return Example(f"v_cmp_class_f{width}_e64 vcc, -2.0, 8; v_cndmask_b32_e64 v4, 0, 1, vcc", 1)


def byte_float(kind, three):
    """The conversions of fp8 or bf8, in both of which 1.0 is 0x40. `three` is the code of 3.0."""
    codes = [
        (f"v_mov_b32 v5, {three}; *v_cvt_f32_{kind} v4, v5", f32(3)),
        (f"v_mov_b32 v5, {three << 8}; *v_cvt_pk_f32_{kind} v[6:7], v5; v_mov_b32 v4, v7", f32(3)),
        (f"v_mov_b32 v5, 3.0; *v_cvt_pk_{kind}_f32 v4, v5, 1.0", joined([three, 0x40], 8)),
        (f"v_mov_b32 v5, 3.0; *v_cvt_sr_{kind}_f32 v4, v5, v0", three),
    ]
    return [Example(code, result, "gfx942") for code, result in codes]


def truth_table(name, table, result):
    """The bits of these three sources count from 0 to 7, so that each byte of the result is the table itself."""
    sources = "v_mov_b32 v5, 0xf0f0f0f0; v_mov_b32 v6, 0xcccccccc; v_mov_b32 v7, 0xaaaaaaaa"
    return Example(f"{sources}; *{name} v4, v5, v6, v7 bitop3:{table}", result, "gfx950")


BF16_PAIR = joined([f32(2) >> 16, f32(3) >> 16], 16)
TWO_OVER_PI = 0xA2F9836E4E441529  # its first 64 bits after the point
ARITHMETIC = [
    *mixed("v_mad_mix", "gfx900"),
    *mixed("v_fma_mix", "gfx906"),
    *map(class_of_constant, (16, 32, 64)),
    *byte_float("fp8", 0x4C),
    *byte_float("bf8", 0x46),
    truth_table("v_bitop3_b32", 0x96, 0x96969696),
    truth_table("v_bitop3_b32", 0x1B, 0x1B1B1B1B),
    truth_table("v_bitop3_b16", 0xE8, 0xE8E8),
    Example(f"v_mov_b32 v5, {BF16_PAIR}; *v_cvt_f32_bf16 v4, v5", f32(2), "gfx950"),
    Example(f"v_mov_b32 v5, {BF16_PAIR}; v_mov_b32 v4, 1.0; *v_dot2c_f32_bf16 v4, v5, v5", f32(14), "gfx950"),
    Example("v_mov_b32 v5, 0x11223344; *v_cvt_pk_u8_f32 v4, 4.0, 1, v5", 0x11220444),
    Example("v_mov_b32 v4, 0x11223344; *v_cvt_pkaccum_u8_f32 v4, 4.0, 2", 0x11043344),
    Example("*v_trig_preop_f64 v[4:5], 1.0, 0", TWO_OVER_PI >> 11),  # the low dword of the first 53 bits
    Example("v_mov_b32 v6, v0; *v_lshl_add_u64 v[4:5], v[6:7], 3, v[6:7]", lambda lane: 9 * lane, "gfx942"),
]

EXAMPLES = [
    *DPP,
    *MODIFIERS,
    *MODES,
    *LANE_MOVES,
    *REGISTER_MOVES,
    *CONTROL,
    *ARITHMETIC,
    clock("s_memtime"),
    clock("s_memrealtime"),
]
