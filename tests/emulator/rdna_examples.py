"""What RDNA adds or changes, where it fits no model, with values from the chapter on instructions of each RDNA manual.

`Example` in harness.py explains the form. In wave32 there are two waves, and v0 counts through both.
"""

from tests.emulator.alu_models import LOGIC
from tests.emulator.harness import Example, operations, register_range
from tests.emulator.memory_examples import OWN_DWORD
from tests.emulator.register_values import f16, f32, joined
from tests.emulator.worked_examples import BF16_PAIR, F16_PAIR, JUST_ABOVE_1, ROW, TWICE_A_DENORMAL, dpp, row_start

GFX10, GFX11, GFX12 = FAMILIES = ("gfx1030", "gfx1100", "gfx1201")


def on(targets, code, result, wave_sizes=(32, 64)):
    return [Example(code, result, target, wave_size) for target in targets for wave_size in wave_sizes]


def even_lanes_only(code):
    """Runs some code with the odd lanes off, and 77 in v4."""
    even = "s_mov_b32 exec_lo, 0x55555555; s_mov_b32 exec_hi, 0x55555555"
    return f"v_mov_b32 v4, 77; {even}; {code}; s_mov_b64 exec, -1"


def odd_neighbour(lane):
    return 77 if lane % 2 else lane + 1


ROTATION = "s_mov_b32 s10, 0x87654321; s_mov_b32 s11, 0x0fedcba9"  # each lane of a row selects the next
DPP = [
    *(dpp("row_share:5", lambda lane: row_start(lane) + 5, target, 32) for target in FAMILIES),
    *(dpp("row_xmask:9", lambda lane: lane ^ 9, target) for target in FAMILIES),
    *(dpp("row_shr:3", lambda lane: lane - 3 if lane % ROW > 2 else None, target, 32) for target in FAMILIES),
    *(dpp("dpp8:[7,6,5,4,3,2,1,0]", lambda lane: lane ^ 7, target, 32) for target in FAMILIES),
    # A lane that is off is read only with fi.
    *on(FAMILIES, even_lanes_only("v_mov_b32_dpp v4, v0 quad_perm:[1,0,3,2]"), 77),
    *on(FAMILIES, even_lanes_only("v_mov_b32_dpp v4, v0 quad_perm:[1,0,3,2] fi:1"), odd_neighbour),
    *on(FAMILIES, even_lanes_only("v_mov_b32_dpp v4, v0 dpp8:[1,0,3,2,5,4,7,6]"), lambda lane: 77 * (lane % 2)),
    *on(FAMILIES, even_lanes_only("v_mov_b32_dpp v4, v0 dpp8:[1,0,3,2,5,4,7,6] fi:1"), odd_neighbour),
    *on([GFX11, GFX12], "v_add3_u32_e64_dpp v4, v0, v0, v0 row_xmask:1", lambda lane: (lane ^ 1) + 2 * lane),
]

LANE_MOVES = [
    *on(FAMILIES, f"{ROTATION}; *v_permlane16_b32 v4, v0, s10, s11", lambda lane: row_start(lane) + (lane + 1) % ROW),
    *on(
        FAMILIES,
        f"{ROTATION}; *v_permlanex16_b32 v4, v0, s10, s11",
        lambda lane: row_start(lane ^ ROW) + (lane + 1) % ROW,
    ),
    *on([GFX11], even_lanes_only(f"{ROTATION}; v_permlane16_b32 v4, v0, s10, s11"), 77),
    *on([GFX11], even_lanes_only(f"{ROTATION}; v_permlane16_b32 v4, v0, s10, s11 op_sel:[1,0]"), odd_neighbour),
    *on(
        [GFX11],
        even_lanes_only(f"{ROTATION}; v_permlane16_b32 v4, v0, s10, s11 op_sel:[0,1]"),
        lambda lane: 77 * (lane % 2),
    ),
    *on([GFX12], "v_not_b32 v5, v0; *v_permlane16_var_b32 v4, v0, v5", lambda lane: lane ^ 15),
    *on([GFX12], "v_not_b32 v5, v0; *v_permlanex16_var_b32 v4, v0, v5", lambda lane: lane ^ 31),
    *on([GFX11, GFX12], "*v_permlane64_b32 v4, v0", lambda lane: lane ^ 32, [64]),
    *on([GFX11, GFX12], "v_permlane64_b32 v4, v0", 0, [32]),
    # Before gfx12, a permute stays within each 32 lanes.
    *on([GFX10, GFX11], f"{OWN_DWORD}; ds_bpermute_b32 v4, v5, v0 offset:8", lambda lane: lane & 32 | (lane + 2) % 32),
    *on([GFX12], f"{OWN_DWORD}; ds_bpermute_b32 v4, v5, v0 offset:8", lambda lane: (lane + 2) % 64, [64]),
    *on([GFX12], f"{OWN_DWORD}; {even_lanes_only('*ds_bpermute_fi_b32 v4, v5, v0 offset:4')}", odd_neighbour),
    *on(FAMILIES, "v_readlane_b32 s10, v0, 37; v_mov_b32 v4, s10", lambda lane: lane & 32 | 5, [32]),
]

TWO_INDICES = "s_mov_b32 m0, (3 << 16) | 2"  # for the result, and for the source
REGISTER_MOVES = [
    *on(FAMILIES, f"{TWO_INDICES}; s_mov_b32 s12, 9; *s_movrelsd_2_b32 s11, s10; v_mov_b32 v4, s14", 9),
    *on(FAMILIES, f"{TWO_INDICES}; v_mov_b32 v8, v0; *v_movrelsd_2_b32 v1, v6", lambda lane: lane),
    *on(
        FAMILIES,
        f"{TWO_INDICES}; v_mov_b32 v4, 1; v_mov_b32 v8, v0; *v_swaprel_b32 v1, v6; v_sub_nc_u32 v4, v4, v8",
        lambda lane: lane - 1,
    ),
    *on([GFX11, GFX12], "v_mov_b32 v4, 0x11112222; *v_swap_b16 v4.l, v4.h", 0x22221111),
    *on([GFX11, GFX12], "v_mov_b32 v4, 0x11112222; v_add_nc_u16 v4.h, v4.l, v4.h", 0x33332222),
    *on([GFX10], f"{F16_PAIR}; v_mov_b32 v4, -1; v_add_f16 v4, v5, v5", joined([f16(4), -1], 16)),
]


def dual(second, result, *, of="v4"):
    """VOPD. v4 is 2.0, v5 is 3.0 and v6 is 0.5 before it, and the first operation overwrites v4."""
    before = "v_mov_b32 v4, 2.0; v_mov_b32 v5, 0x40400000; v_mov_b32 v6, 0.5; s_mov_b32 vcc_lo, 0xffff"
    return on([GFX11, GFX12], f"{before}; v_dual_sub_f32 v4, v5, v6 :: {second}; v_mov_b32 v4, {of}", result, [32])


DUALS = [
    *dual("v_dual_mov_b32 v7, v4", f32(2.5)),
    *dual("v_dual_mov_b32 v7, v4", f32(2), of="v7"),  # both read before either writes
    *dual("v_dual_fmac_f32 v5, v6, v4", f32(4), of="v5"),
    *dual("v_dual_fmaak_f32 v7, v4, v5, 0x41200000", f32(16), of="v7"),
    *dual("v_dual_fmamk_f32 v7, v4, 0x41200000, v5", f32(23), of="v7"),
    *dual("v_dual_cndmask_b32 v7, v4, v5", lambda lane: f32(3 if lane % 32 < 16 else 2), of="v7"),
    *dual("v_dual_lshlrev_b32 v7, 3, v0", lambda lane: 8 * lane, of="v7"),
    *dual("v_dual_add_nc_u32 v7, 100, v0", lambda lane: 100 + lane, of="v7"),
    *dual("v_dual_and_b32 v7, 5, v0", lambda lane: 5 & lane, of="v7"),
]

ARITHMETIC = [
    *on(FAMILIES, "v_add3_u32 v4, 0x12345, v0, 0x12345", lambda lane: 2 * 0x12345 + lane),  # VOP3 may have a literal
    *on(FAMILIES, "s_mov_b32 null, 5; v_add_co_u32 v4, null, v0, null", lambda lane: lane),
    *on(FAMILIES, f"*s_round_mode 1; {JUST_ABOVE_1}; s_round_mode 0", f32(1) + 1),
    *on(FAMILIES, f"*s_denorm_mode 12; {TWICE_A_DENORMAL}; s_denorm_mode 15", 0),
    *on([GFX11, GFX12], "v_mov_b32 v5, 0xff02; v_dot4_i32_iu8 v4, v5, v5, 0 neg_lo:[1,0,0]", 2 * 2 - 255),
    *on([GFX11, GFX12], "v_mov_b32 v5, 0xf2; v_dot8_i32_iu4 v4, v5, v5, 0", 2 * 2 + 15 * 15),
    *on([GFX11, GFX12], f"v_mov_b32 v5, {BF16_PAIR}; *v_dot2_bf16_bf16 v4.l, v5, v5, v5.h", f32(16) >> 16),
]


def exec_logic(mnemonic, name):
    """v4 gets the low four bits of the new EXEC, and above them those of the destination."""
    source = 0b1010
    old_exec = 0b1100
    new_exec = LOGIC[name.split("_")[1]](source, old_exec) & 15
    destination = new_exec if "wrexec" in name else old_exec
    code = f"""s_mov_b32 exec_lo, {old_exec}; *{mnemonic} s10, {source}; s_and_b32 s12, exec_lo, 15; s_mov_b32 exec_lo, -1;
        s_and_b32 s10, s10, 15; s_lshl4_add_u32 s10, s10, s12; v_mov_b32 v4, s10"""
    return Example(code, (destination << 4) | new_exec, GFX11, 32)


def is_taken(branch, before):
    return f"{before}; s_mov_b32 s10, 1; {branch} 1; s_mov_b32 s10, 0; s_mov_b64 exec, -1; v_mov_b32 v4, s10"


CONTROL = [
    *(exec_logic(mnemonic, name) for mnemonic, name in operations(GFX11).items() if name.endswith("exec_b32")),
    # In wave32 the high halves of EXEC and VCC do not count.
    *on(FAMILIES, is_taken("s_cbranch_execz", "s_mov_b32 exec_lo, 0; s_mov_b32 exec_hi, 1"), 1, [32]),
    *on(FAMILIES, is_taken("s_cbranch_vccz", "s_mov_b32 vcc_lo, 0; s_mov_b32 vcc_hi, 1"), 1, [32]),
    *on(FAMILIES, "s_mov_b32 vcc_hi, 7; v_cmp_eq_u32 vcc, v0, v0; v_mov_b32 v4, vcc_hi", 7, [32]),
    *on(FAMILIES, "s_mov_b32 vcc_lo, 7; v_cmpx_eq_u32 v0, v0; v_mov_b32 v4, vcc_lo", 7),
    # The loop's body runs for the lower 32 lanes, and then for the upper.
    Example(
        """s_mov_b32 s11, 0; *s_subvector_loop_begin s10, 3; s_add_u32 s11, s11, 1; v_mov_b32 v4, s11;
        *s_subvector_loop_end s10, -3""",
        lambda lane: 1 + lane // 32,
        "gfx1010",
    ),
    Example("*s_get_waveid_in_workgroup s10; s_waitcnt 0; v_mov_b32 v4, s10", lambda lane: lane // 32, "gfx1010", 32),
    *on(
        [GFX11, GFX12],
        """*s_sendmsg_rtn_b32 s10, sendmsg(MSG_RTN_GET_REALTIME); s_sleep 1;
        *s_sendmsg_rtn_b64 s[12:13], sendmsg(MSG_RTN_GET_REALTIME); s_waitcnt 0; s_cmp_gt_u32 s12, s10;
        s_cselect_b32 s10, 1, 0; v_mov_b32 v4, s10""",
        1,
    ),
    # One of the two waves is the first to signal. Each adds its answer in LDS.
    Example(
        """ds_store_b32 v4, v4; s_barrier_signal -1; s_barrier_wait -1;
        *s_barrier_signal_isfirst -1; s_waitcnt 0; s_cselect_b32 s10, 1, 0; *s_barrier_wait -1;
        v_mov_b32 v5, s10; ds_add_u32 v4, v5; *s_barrier_signal -1; s_barrier_wait -1; ds_load_b32 v4, v4;
        s_barrier_signal -1; s_barrier_wait -1""",
        32,
        GFX12,
        32,
    ),
    Example(
        "*s_get_barrier_state s10, -1; s_waitcnt 0; v_and_b32 v4, 0x7ff, s10; s_barrier_signal -1; s_barrier_wait -1",
        (2 << 4) | 1,  # it has two members, and is valid
        GFX12,
        32,
    ),
]

# Dword n of the test's memory becomes 100 + n, for n up to 255.
NUMBERED = "; ".join(
    [
        "v_and_b32 v6, 31, v0; v_lshlrev_b32 v5, 2, v6",
        *(
            f"v_add_nc_u32 v7, {100 + first}, v6; global_store_dword v5, v7, s[6:7] offset:{4 * first}"
            for first in range(0, 256, 32)
        ),
        OWN_DWORD,
    ]
)


def buffer(target, *, bounds, records, stride=0, word1=0, word3=0):
    """Makes s[8:11] a resource for NUMBERED. Its format is 32_UINT, and `bounds` is OOB_SELECT: RDNA3 manual 9.4.1, 9.6."""
    word3 |= bounds << 28 | 20 << 12 | (target == GFX10) << 24
    return f"""{NUMBERED}; s_mov_b32 s8, s6; s_or_b32 s9, s7, {word1 | stride << 16}; s_mov_b32 s10, {records};
        s_mov_b32 s11, {word3}; s_mov_b32 s12, 0"""


def buffer_examples(target):
    raw = "buffer_load_dword v4, v5, s[8:11], s12 offen"
    indexed = "buffer_load_dword v4, v0, s[8:11], s12 idxen"
    swizzles_dwords = 1 << (31 if target == GFX10 else 30)
    codes = [
        (
            f"{buffer(target, bounds=0, records=5, stride=8)}; {indexed} offset:4",
            lambda lane: (101 + 2 * lane) * (lane < 5),
        ),
        (f"{buffer(target, bounds=0, records=5, stride=8)}; {indexed} offset:8", 0),
        (
            f"{buffer(target, bounds=1, records=5, stride=8)}; {indexed} offset:8",
            lambda lane: (102 + 2 * lane) * (lane < 5),
        ),
        (f"{buffer(target, bounds=2, records=1)}; {raw}", lambda lane: 100 + lane),
        (f"{buffer(target, bounds=2, records=0)}; {raw}", 0),
        (f"{buffer(target, bounds=3, records=40)}; {raw}", lambda lane: (100 + lane) * (lane < 10)),
        (f"{buffer(target, bounds=3, records=40)}; s_mov_b32 s12, 8; {raw}", lambda lane: (102 + lane) * (lane < 8)),
        (
            f"{buffer(target, bounds=3, records=40)}; buffer_load_dwordx2 v[8:9], v5, s[8:11], s12 offen; v_mov_b32 v4, v9",
            lambda lane: (101 + lane) * (lane < 9),
        ),
        # Swizzled, the second dwords of each 8 records lie together, after their first dwords.
        (
            f"{buffer(target, bounds=1, records=64, stride=8, word1=swizzles_dwords)}; {indexed} offset:4",
            lambda lane: 100 + 16 * (lane // 8) + 8 + lane % 8,
        ),
        (  # ADD_TID
            f"{buffer(target, bounds=2, records=1, stride=8, word3=1 << 23)}; buffer_load_dword v4, off, s[8:11], s12",
            lambda lane: 100 + 2 * (lane % 32),
        ),
    ]
    return [Example(code, result, target, 32) for code, result in codes]


def block_accesses(space, address, base):
    """m0 has a bit for each register. The one that the store skips keeps its 1, and the one that the load skips its 2."""
    code = f"""{address}; v_mov_b32 v6, 1; {space}_store_b32 v5, v6, {base} offset:4;
        v_mov_b32 v32, v0; v_mov_b32 v33, 0x100; v_mov_b32 v34, 0x1000; v_mov_b32 v35, 0x10000;
        s_mov_b32 m0, 0b1101; *{space}_store_block v5, v[32:63], {base};
        v_mov_b32 v32, 2; v_mov_b32 v34, 2; v_mov_b32 v35, 2; s_mov_b32 m0, 0b0111; *{space}_load_block v[32:63], v5, {base};
        v_add3_u32 v4, v32, v33, v34; v_add_nc_u32 v4, v4, v35"""
    return on([GFX12], code, lambda lane: lane + 1 + 0x1000 + 2)


def transposing_load(name, bits, wave_size):
    """Each 8 lanes read the rows of a square, and get its columns. Element n of memory is n, and v4 is a lane's first dword.

    In wave64 the upper 32 lanes get the later four rows. See RDNA4 manual 11.6.2.
    """
    per_dword = 32 // bits
    first_dword = joined(range(per_dword), bits)
    step = joined([per_dword] * per_dword, bits)
    fill = "; ".join(
        f"""v_add_nc_u32 v7, {first}, v6; v_mul_lo_u32 v7, {step}, v7; v_add_nc_u32 v7, {first_dword}, v7;
        global_store_b32 v5, v7, s[6:7] offset:{4 * first}"""
        for first in range(0, 256 // per_dword, 32)
    )
    code = f"""v_and_b32 v6, 31, v0; v_lshlrev_b32 v5, 2, v6; {fill}; v_mul_lo_u32 v5, {bits}, v6;
        *{name} {register_range("v", 4, 8 * bits // wave_size)}, v5, s[6:7]"""

    def result(lane):
        first_row = lane % 32 // 8 * 8 + (4 if lane >= 32 and wave_size == 64 else 0)
        return joined([8 * (first_row + row) + lane % 8 for row in range(per_dword)], bits)

    return Example(code, result, GFX12, wave_size)


MEMORY = [
    *(example for target in FAMILIES for example in buffer_examples(target)),
    Example(  # gfx12 can scale the stride, here by 4
        f"{buffer(GFX12, bounds=1, records=64, stride=4, word3=1 << 18)}; buffer_load_b32 v4, v0, s[8:11], s12 idxen",
        lambda lane: 100 + 4 * lane,
        GFX12,
    ),
    *on(FAMILIES, f"{NUMBERED}; *global_load_dword_addtid v4, s[6:7] offset:8", lambda lane: 102 + lane, [64]),
    *on(
        FAMILIES,
        f"{OWN_DWORD}; *global_store_dword_addtid v0, s[6:7]; global_load_dword v4, v5, s[6:7]",
        lambda lane: lane,
        [64],
    ),
    *on(
        FAMILIES,
        f"{NUMBERED}; v_add_nc_u32 v5, 8, v5; global_load_dword v4, v5, s[6:7] offset:-4",
        lambda lane: 101 + lane,
    ),
    *block_accesses("global", "v_lshlrev_b32 v5, 4, v0", "s[6:7]"),
    *block_accesses("scratch", "v_mov_b32 v5, 0", "off"),
    *(transposing_load("global_load_tr_b128", 16, wave_size) for wave_size in (32, 64)),
    *(transposing_load("global_load_tr_b64", 8, wave_size) for wave_size in (32, 64)),
    # m0 has the type above the address, and 2 is a dword.
    *on(
        [GFX11, GFX12], f"{OWN_DWORD}; ds_store_b32 v5, v0; s_mov_b32 m0, (2 << 16) | 36; *lds_direct_load v4", 9, [64]
    ),
    *on(
        [GFX11, GFX12],
        "s_mov_b32 s10, 8; scratch_store_b32 off, v0, s10 offset:4; v_mov_b32 v5, 4; scratch_load_b32 v4, v5, s10",
        lambda lane: lane,
    ),
]

EXAMPLES = [*DPP, *LANE_MOVES, *REGISTER_MOVES, *DUALS, *ARITHMETIC, *CONTROL, *MEMORY]
