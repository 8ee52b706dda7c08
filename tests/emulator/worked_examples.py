"""Modifiers, lane moves, modes and the instructions that fit no model, with values worked out from AMD's manuals."""

import struct

import numpy as np

from tests.emulator.alu_models import LOGIC, half, joined
from tests.emulator.harness import mnemonics


def f32(value):
    return struct.unpack("<I", struct.pack("<f", value))[0]


def dpp(control, source, target="gfx906"):
    """A lane with no source keeps its 77."""
    return target, f"v_mov_b32 v4, 77|v_mov_b32_dpp v4, v0 {control}", lambda n: 77 if source(n) is None else source(n)


def exec_logic(name):
    """The old EXEC is 0b1100 and the source 0b1010. v4 is then the new EXEC's low four bits, and the result's."""
    after = LOGIC[name.split("_")[1]](0b1010, 0b1100) & 15
    code = (
        f"s_mov_b64 exec, 12|{name} s[10:11], 10|s_and_b32 s12, exec_lo, 15|s_mov_b64 exec, -1|s_and_b32 s10, s10, 15"
    )
    return (
        "gfx906",
        f"{code}|s_lshl4_add_u32 s10, s10, s12|v_mov_b32 v4, s10",
        (after if "wrexec" in name else 12) << 4 | after,
    )


def branch(name, setup, taken):
    return "gfx906", f"v_mov_b32 v4, 1|{setup}|{name} 1|v_mov_b32 v4, 0", int(taken)


ADDRESS = "v_lshlrev_b32 v5, 2, v0"
BUFFER = "s_mov_b64 s[8:9], s[6:7]|s_mov_b32 s10, 1024|s_mov_b32 s11, {}|" + ADDRESS
RAW = BUFFER.format(0x27FAC)
FILL = f"{RAW}|buffer_store_dword v0, v5, s[8:11], 0 offen"
MODE = "s_setreg_imm32_b32 hwreg(HW_REG_MODE, {0}, 2), {1}|{3}|s_setreg_imm32_b32 hwreg(HW_REG_MODE, {0}, 2), {2}"
SUM = "v_mov_b32 v5, 0x33000000|v_add_f32 v4, 1.0, v5"  # 1 + 2^-25
PAIR = f"v_mov_b32 v5, {joined([half(2), half(3)], 16)}"

# A target, some lines, and what they leave in v4: one value, or one for each lane. v0 is the lane's number.
EXAMPLES = [
    dpp("quad_perm:[1,0,3,2]", lambda n: n ^ 1),
    dpp("row_shl:3", lambda n: n + 3 if n % 16 < 13 else None),
    dpp("row_shr:3", lambda n: n - 3 if n % 16 > 2 else None),
    dpp("row_shr:3 bound_ctrl:1", lambda n: n - 3 if n % 16 > 2 else 0),
    dpp("row_ror:3", lambda n: n & 48 | n - 3 & 15),
    dpp("wave_shl:1", lambda n: n + 1 if n < 63 else None),
    dpp("wave_rol:1", lambda n: n + 1 & 63),
    dpp("wave_shr:1", lambda n: n - 1 if n else None),
    dpp("wave_ror:1", lambda n: n - 1 & 63),
    dpp("row_mirror", lambda n: n ^ 15),
    dpp("row_half_mirror bank_mask:5", lambda n: None if n & 4 else n ^ 7),
    dpp("row_bcast:15 row_mask:10", lambda n: (n & 48) - 1 if n & 16 else None),
    dpp("row_bcast:31 row_mask:12", lambda n: 31 if n > 31 else None),
    dpp("row_newbcast:5", lambda n: n & 48 | 5, "gfx90a"),
    ("gfx803", "v_mov_b32 v5, 0x12803456|v_mov_b32_sdwa v4, sext(v5) src0_sel:BYTE_2", -128),
    (
        "gfx906",
        "v_mov_b32 v4, -1|v_mov_b32_sdwa v4, v0 dst_sel:BYTE_1 dst_unused:UNUSED_PRESERVE",
        lambda n: 0xFFFF00FF | n << 8,
    ),
    ("gfx906", "v_mov_b32 v5, 0x80|v_mov_b32_sdwa v4, v5 dst_sel:BYTE_1 dst_unused:UNUSED_SEXT", 0xFFFF8000),
    ("gfx906", "v_mov_b32 v5, -2.0|v_add_f32_e64 v4, -abs(v5), 0.5", f32(-1.5)),
    ("gfx906", "v_add_f32_e64 v4, 1.0, 0.5 clamp", f32(1)),
    ("gfx906", "v_add_u32_e64 v4, -2, v0 clamp", lambda n: -2 if n == 0 else -1),
    (
        "gfx906",
        f"{PAIR}|v_pk_mul_f16 v4, v5, v5 op_sel:[1,0] op_sel_hi:[0,0] neg_hi:[1,0]",
        joined([half(6), half(-4)], 16),
    ),
    *(
        (t, f"{PAIR}|v_{op}_mix_f32 v4, v5, v5, 1.0 op_sel:[1,0,0] op_sel_hi:[1,1,0]", f32(7))
        for t, op in (("gfx900", "mad"), ("gfx906", "fma"))
    ),
    *(
        (
            t,
            f"{PAIR}|v_mov_b32 v4, -1|v_{op}_mix{part}_f16 v4, v5, 2.0, 1.0 op_sel_hi:[1,0,0]",
            joined([half(5), -1][::order], 16),
        )
        for t, op in (("gfx900", "mad"), ("gfx906", "fma"))
        for part, order in (("lo", 1), ("hi", -1))
    ),
    ("gfx906", MODE.format(0, 1, 0, SUM), f32(1) + 1),
    ("gfx906", SUM, f32(1)),
    ("gfx906", MODE.format(4, 0, 3, "v_mov_b32 v5, 5|v_mul_f32 v4, 2.0, v5"), 0),
    ("gfx906", "v_mov_b32 v5, 5|v_mul_f32 v4, 2.0, v5", 10),
    (
        "gfx906",
        "s_mov_b32 s10, 0|s_setreg_b32 hwreg(HW_REG_MODE, 0, 2), s10|s_getreg_b32 s10, hwreg(HW_REG_MODE, 4, 2)"
        "|v_mov_b32 v4, s10",
        3,
    ),
    ("gfx906", "v_mov_b32 v5, 0x7f800000|v_mul_legacy_f32 v4, 0, v5", 0),
    ("gfx906", "v_readlane_b32 s10, v0, 37|v_mov_b32 v4, s10|v_writelane_b32 v4, 5, 9", lambda n: 5 if n == 9 else 37),
    ("gfx906", "s_mov_b64 exec, 48|v_readfirstlane_b32 s10, v0|s_mov_b64 exec, -1|v_mov_b32 v4, s10", 4),
    ("gfx906", "v_mov_b32 v4, 1|v_mov_b32 v5, v0|v_swap_b32 v4, v5|v_add_u32 v4, v4, v5", lambda n: n + 1),
    ("gfx906", f"{ADDRESS}|ds_bpermute_b32 v4, v5, v0 offset:8", lambda n: n + 2 & 63),
    ("gfx906", f"{ADDRESS}|ds_permute_b32 v4, v5, v0 offset:8", lambda n: n - 2 & 63),
    ("gfx906", "ds_swizzle_b32 v4, v0 offset:swizzle(SWAP,4)", lambda n: n ^ 4),
    ("gfx906", "ds_swizzle_b32 v4, v0 offset:swizzle(QUAD_PERM,3,2,1,0)", lambda n: n ^ 3),
    (
        "gfx906",
        "s_mov_b32 m0, 0|v_mov_b32 v5, 0|ds_write_b32 v5, v5|ds_append v4|ds_append v4|ds_consume v4|ds_append v4",
        64,
    ),
    (
        "gfx906",
        f"s_mov_b32 m0, 8|ds_write_addtid_b32 v0|{ADDRESS}|ds_read_b32 v4, v5 offset:8|ds_read_addtid_b32 v5"
        "|v_add_u32 v4, v4, v5",
        lambda n: 2 * n,
    ),
    ("gfx906", f"{ADDRESS}|ds_write_b32 v5, v0|s_mov_b32 m0, 2 << 16 ^ 36|v_mov_b32 v4, lds_direct", 9),
    *(
        (
            "gfx906",
            "v_lshlrev_b32 v5, 3, v0|v_mov_b32 v6, 1|v_mov_b32 v8, v0"
            f"|ds_write2{wide}_b{bits} v5, v[6:{5 + bits // 32}], v[8:{7 + bits // 32}] offset1:{far}"
            ""
            f"|ds_wrxchg2{wide}_rtn_b{bits} v[12:{11 + bits // 16}], v5, v[8:{7 + bits // 32}], v[6:{5 + bits // 32}] offset1:{far}"
            f"|ds_read2{wide}_b{bits} v[16:{15 + bits // 16}], v5 offset1:{far}"
            f"|ds_read_b32 v6, v5 offset:{far * bits // 8 * (64 if wide else 1)}"
            f"|v_add3_u32 v4, v{12 + bits // 32}, v16, v6",
            lambda n: 2 * n + 1,
        )
        for wide, far in (("", 128), ("st64", 2))
        for bits in (32, 64)
    ),
    (
        "gfx906",
        "v_lshlrev_b32 v5, 3, v0|v_mov_b32 v6, 0x80000005|v_mov_b32 v7, 6|ds_write2_b32 v5, v0, v0 offset1:1"
        "|ds_condxchg32_rtn_b64 v[8:9], v5, v[6:7]|ds_read_b64 v[6:7], v5|v_add3_u32 v4, v6, v7, v8",
        lambda n: 2 * n + 5,
    ),
    (
        "gfx803",
        "s_mov_b32 m0, 2|v_mov_b32 v8, v0|v_movrels_b32 v5, v6|v_movreld_b32 v7, v5|v_movrelsd_b32 v2, v7",
        lambda n: n,
    ),
    (
        "gfx906",
        "s_mov_b32 m0, 2|s_mov_b64 s[12:13], 9|s_movrels_b32 s14, s10|s_movreld_b32 s14, s14"
        "|s_movrels_b64 s[18:19], s[14:15]|s_movreld_b64 s[18:19], s[18:19]|v_mov_b32 v4, s20",
        9,
    ),
    (
        "gfx906",
        "v_mov_b32 v8, v0|s_set_gpr_idx_on 1, gpr_idx(SRC0)|v_mov_b32 v5, v7|s_set_gpr_idx_idx 2"
        "|s_set_gpr_idx_mode gpr_idx(DST)|v_mov_b32 v2, v5|s_set_gpr_idx_off",
        lambda n: n,
    ),
    ("gfx906", "v_mov_b32 v4, 3|s_setvskip 1, 0|v_mov_b32 v4, 4|s_setvskip 0, 0", 3),
    *(exec_logic(name) for name in mnemonics("gfx906") if name.endswith("exec_b64")),
    branch("s_branch", "", True),
    *(branch(f"s_cbranch_scc{bit}", "s_cmp_eq_u32 0, 0", bit) for bit in (0, 1)),
    *(
        branch(f"s_cbranch_{mask}{test}", "s_mov_b64 vcc, 4", test == "nz")
        for mask in ("vcc", "exec")
        for test in ("z", "nz")
    ),
    *(branch(name, "", False) for name in mnemonics("gfx906") if "cdbg" in name),
    ("gfx906", "s_call_b64 s[10:11], 2|v_add_u32 v4, 1, v4|s_branch 2|v_mov_b32 v4, 5|s_setpc_b64 s[10:11]", 6),
    (
        "gfx906",
        "v_mov_b32 v4, 1|s_getpc_b64 s[10:11]|s_add_u32 s10, s10, 12|s_swappc_b64 s[12:13], s[10:11]|v_mov_b32 v4, 2",
        1,
    ),
    *(
        (
            "gfx906",
            f"s_mov_b32 s16, 0|s_mov_b64 s[14:15], s[2:3]|s_mov_b64 s[10:11], 7|{fork}|v_mov_b32 v4, 1|s_branch 1"
            "|v_mov_b32 v4, 2|s_cbranch_join s16|s_mov_b64 s[2:3], s[14:15]",
            lambda n: 1 + (n < 3),
        )
        for fork in (
            "s_cbranch_i_fork s[10:11], 2",
            "s_getpc_b64 s[12:13]|s_add_u32 s12, s12, 16|s_cbranch_g_fork s[10:11], s[12:13]",
        )
    ),
    (
        "gfx906",
        "s_memtime s[10:11]|s_memrealtime s[10:11]|s_sleep 1|s_barrier|s_memrealtime s[12:13]"
        "|s_cmp_ge_u32 s12, s10|v_mov_b32 v4, scc",
        1,
    ),
    ("gfx906", f"{FILL}|s_mov_b32 s10, 40|buffer_load_dword v4, v5, s[8:11], 0 offen", lambda n: n * (n < 10)),
    (
        "gfx906",
        f"{FILL}|s_or_b32 s9, s9, 8 << 16|s_mov_b32 s10, 5|buffer_load_dword v4, v0, s[8:11], 0 idxen offset:4",
        lambda n: (2 * n + 1) * (n < 5),
    ),
    (
        "gfx906",
        f"{FILL}|s_mov_b32 m0, 16|buffer_load_dword v5, s[8:11], 0 offen lds|ds_read_b32 v4, v5 offset:16",
        lambda n: n,
    ),
    (
        "gfx906",
        f"{FILL}|v_mov_b32 v6, 3|buffer_atomic_add v6, v5, s[8:11], 0 offen glc"
        "|global_atomic_add v4, v5, v0, s[6:7] glc|v_add_u32 v4, v4, v6",
        lambda n: 2 * n + 3,
    ),
    (
        "gfx906",
        f"{ADDRESS}|ds_write_b32 v5, v0|s_mov_b64 s[10:11], src_shared_base|v_mov_b32 v6, s11"
        "|flat_load_dword v4, v[5:6]",
        lambda n: n,
    ),
    *(
        (
            "gfx942",
            f"{ADDRESS}|v_mov_b32 v6, 0x8281|{space}_store_dword v5, v6, {base}|s_mov_b32 m0, 0"
            f"|{space}_load_lds_{kind} v5, {base}|ds_read_b32 v4, v5",
            value,
        )
        for space, base in (("global", "s[6:7]"), ("scratch", "off"))
        for kind, value in (
            ("dword", 0x8281),
            ("ubyte", 0x81),
            ("sbyte", -127),
            ("ushort", 0x8281),
            ("sshort", 0xFFFF8281),
        )
    ),
    (
        "gfx906",
        f"{RAW}|ds_write_b32 v5, v0|s_mov_b32 m0, 0|s_mov_b64 exec, 32|buffer_store_lds_dword s[8:11], 0 lds"
        "|s_mov_b64 exec, -1|buffer_load_dword v4, off, s[8:11], 0",
        5,
    ),
    *(  # four unsigned normalised bytes, each stored as 1.0; the sum of what comes back and of the raw bytes
        (
            "gfx906",
            BUFFER.format(0x50FAC)
            + "|v_mov_b32 v6, 0|buffer_store_dword v6, v5, s[8:11], 0 offen"
            + "".join(f"|v_mov_b32 v{n}, {0x3C003C00 if d16 else f32(1)}|v_mov_b32 v{n + 4}, 0" for n in range(8, 12))
            + "".join(
                f"|{typed}buffer_{action}_format_{d16}{channels}"
                f" v[{first}:{first + (len(channels) - 1) // (1 + bool(d16))}], v5, s[8:11], 0"
                f" {'format:[BUF_DATA_FORMAT_8_8_8_8]' * bool(typed)} offen"
                for action, first in (("store", 8), ("load", 12))
            )
            + "|buffer_load_dword v6, v5, s[8:11], 0 offen|v_add_u32 v4, v6, v12",
            (1 << 8 * len(channels))
            - 1
            + (f32(1) if not d16 else 0x3C000000 if "hi" in d16 else 0x3C003C00 if channels[1:] else 0x3C00),
        )
        for typed in ("", "t")
        for d16 in ("", "d16_", "d16_hi_")
        for channels in ("x", "xy", "xyz", "xyzw")
        if "hi" not in d16 or (channels == "x" and not typed)
    ),
    *(
        (
            "gfx906",
            f"v_mov_b32 v5, {bits}|v_cmp{x}_class_f{width} vcc, -2.0, v5|s_mov_b64 exec, -1"
            "|v_cndmask_b32_e64 v4, 0, 1, vcc",
            result,
        )
        for x in ("", "x")
        for width in (16, 32, 64)
        for bits, result in ((8, 1), (0x3F7, 0))
    ),
    ("gfx906", "v_mov_b32 v5, 0x11223344|v_cvt_pk_u8_f32 v4, 4.0, 1, v5", 0x11220444),
    ("gfx906", "v_mov_b32 v4, 0x11223344|v_cvt_pkaccum_u8_f32 v4, 4.0, 2", 0x11043344),
    *(("gfx906", f"v_mov_b32 v4, 0|v_div_fixup{old}_f16 v4, 2.0, 0, -1.0", half(-np.inf)) for old in ("", "_legacy")),
    # 2/pi is 0x0.A2F9836E4E441529..., and the first 53 bits are cut from that.
    ("gfx906", "v_trig_preop_f64 v[4:5], 1.0, 0", 0xA2F9836E4E441529 >> 11 & 0xFFFFFFFF),
    ("gfx942", "v_mov_b32 v6, v0|v_mov_b32 v7, 0|v_lshl_add_u64 v[4:5], v[6:7], 3, v[6:7]", lambda n: 9 * n),
    ("gfx90a", "v_mov_b32 v7, v0|v_pk_mov_b32 v[4:5], v[6:7], v[6:7] op_sel:[1,0]", lambda n: n),
    ("gfx90a", "v_accvgpr_write_b32 a1, v0|v_accvgpr_mov_b32 a2, a1|v_accvgpr_read_b32 v4, a2", lambda n: n),
    *(
        example
        for kind, three in (("fp8", 0x4C), ("bf8", 0x46))
        for example in (
            ("gfx942", f"v_mov_b32 v5, {three}|v_cvt_f32_{kind} v4, v5", f32(3)),
            ("gfx942", f"v_mov_b32 v5, {three << 8}|v_cvt_pk_f32_{kind} v[6:7], v5|v_mov_b32 v4, v7", f32(3)),
            ("gfx942", f"v_mov_b32 v4, 0|v_mov_b32 v5, 3.0|v_cvt_pk_{kind}_f32 v4, v5, 1.0", 0x4000 | three),
            ("gfx942", f"v_mov_b32 v4, 0|v_mov_b32 v5, 3.0|v_cvt_sr_{kind}_f32 v4, v5, v0", three),
        )
    ),
]
