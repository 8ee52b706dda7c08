"""Random loops whose addresses are regular for a while, and then wrap, carry, leave their buffers and lose lanes."""

import random

import numpy as np

from tests.support import kernel_source

ROUNDS = 72
CALM_ROUNDS = 24  # the first, in which addresses are regular and all lanes are on
ACCESSES = 5  # in each round

# Steps of address arithmetic. They work on v4 to v9.
_STEPS = (
    "v_add_u32 {d}, {s}, {a}",
    "v_add_u32 {d}, {n}, {a}",
    "v_add_u32 {d}, {a}, {b}",
    "v_sub_u32 {d}, 0x900, {a}",
    "v_lshlrev_b32 {d}, {shift}, {a}",
    "v_lshrrev_b32 {d}, {shift}, {a}",
    "v_ashrrev_i32 {d}, {shift}, {a}",
    "v_and_b32 {d}, {mask}, {a}",
    "v_or_b32 {d}, {high}, {a}",
    "v_or_b32 {d}, {s}, {a}",
    "v_mul_u32_u24 {d}, {n}, {a}",
    "v_mad_i32_i24 {d}, {a}, {shift}, {s}",
    "v_lshl_add_u32 {d}, {a}, {shift}, {s}",
    "v_bfe_u32 {d}, {a}, {shift}, 4",
    "v_min_u32 {d}, 0x2000, {a}",
    "v_max_i32 {d}, 0, {a}",
    "v_cmp_gt_u32 vcc, 0x1800, {a}\nv_cndmask_b32 {d}, -1, {a}, vcc",
    "v_add_co_u32 {d}, vcc, {s}, {a}\nv_addc_co_u32 {d}, vcc, 0, {d}, vcc",
    "v_mad_u64_u32 v[14:15], vcc, {a}, 3, s[12:13]\nv_add_u32 {d}, v14, v15",
)
_SUFFIXES = {1: "dword", 2: "dwordx2", 4: "dwordx4"}  # by the number of dwords

# The data are in v20 to v23. These mix them after each access, so that all that was loaded shows in the results.
_MIX = (
    "v_mad_u32_u24 v20, v20, 31, v23",
    "v_xor_b32 v23, v20, v21",
    "v_add3_u32 v21, v21, v22, v0",
    "v_add_u32 v22, v22, v23",
)

# Values for the rounds after the calm ones.
_AWKWARD_NUMBERS = [-70, -33, -9, -1, 0, 1, 7, 57, 2**24 - 20, 2**30 - 40, 2**31 - 9, 1000, 2010, 4060]
_AWKWARD_EXEC_LOW = [0xFFFF, 0x5A5A00F1, 0]
_AWKWARD_EXEC_HIGH = [0x7FFFFFFF, 0]


def _access(rng):
    """A load or a store, at an offset that is one of v4 to v9, scaled."""
    dwords = rng.choice(list(_SUFFIXES))
    suffix = _SUFFIXES[dwords]
    offset = rng.choice([0, 4, 16, 260])
    data = "v20" if dwords == 1 else f"v[20:{19 + dwords}]"
    scale = f"v_lshlrev_b32 v16, {rng.choice([2, 2, 2, 3, 4])}, v{rng.randint(4, 9)}\n"
    keep_inside = "v_and_b32 v16, 0x3fff, v16\n"
    add_base = "v_add_co_u32 v16, vcc, s4, v16\nv_mov_b32 v17, s5\nv_addc_co_u32 v17, vcc, 0, v17, vcc\n"
    return scale + rng.choice(
        [
            f"ds_read_b{32 * dwords} {data}, v16 offset:{offset}",
            f"ds_read2_b32 v[20:21], v16 offset0:1 offset1:{rng.choice([2, 9])}",
            f"ds_read_u16 v20, v16 offset:{offset}",
            f"ds_write_b{32 * dwords} v16, {data} offset:{offset}",
            f"buffer_load_{suffix} {data}, v16, s[20:23], 0 offen offset:{offset}",
            f"buffer_store_{suffix} {data}, v16, s[20:23], 0 offen offset:{offset}",
            f"{keep_inside}global_load_{suffix} {data}, v16, s[4:5] offset:{offset}",
            f"{keep_inside}{add_base}global_store_{suffix} v[16:17], {data}, off offset:{offset}",
            f"{keep_inside}{add_base}global_load_ubyte v20, v[16:17], off",
        ]
    )


def _step(rng):
    return rng.choice(_STEPS).format(
        d=f"v{rng.randint(5, 9)}",
        a=f"v{rng.randint(4, 9)}",
        b=f"v{rng.randint(4, 9)}",
        s=rng.choice(["s12", "s13"]),
        n=rng.choice([1, 3, 4, 17]),
        shift=rng.randint(0, 4),
        mask=rng.choice([3, 15, 0x33, 0xF0, 0x3FF, 0xFFFFFFFC]),
        high=rng.choice([1, 0x40, 0x400]),
    )


def source(seed):
    """A kernel that takes what `arguments` gives."""
    rng = random.Random(seed)
    lines = []
    for _ in range(ACCESSES):
        lines += [_step(rng) for _ in range(rng.randint(0, 3))]
        lines += [_access(rng), *_MIX]
    body = "\n".join(lines)
    start = "\n".join(f"v_mov_b32 v{number}, v0" for number in (*range(4, 10), *range(20, 24)))
    return kernel_source(
        f"""
        s_load_dwordx4 s[4:7], s[0:1], 0
        s_load_dwordx2 s[8:9], s[0:1], 16
        {start}
        s_mov_b64 s[20:21], s[4:5]
        s_mov_b32 s22, 0x4000
        s_mov_b32 s23, 0x20000
        s_mov_b32 s10, 0
    round:
        s_load_dwordx4 s[12:15], s[6:7], s10
        s_mov_b64 exec, -1
        v_add_u32 v4, s12, v0
        v_lshrrev_b32 v5, 4, v0
        v_and_b32 v6, 15, v0
        v_lshl_add_u32 v7, v6, 3, v5
        v_mov_b32 v8, v4
        v_mad_u32_u24 v9, v5, s13, v6
        s_mov_b64 exec, s[14:15]
        {body}
        s_add_u32 s10, s10, 16
        s_cmp_lt_u32 s10, {16 * ROUNDS}
        s_cbranch_scc1 round
        s_mov_b64 exec, -1
        v_lshlrev_b32 v0, 4, v0
        global_store_dwordx4 v0, v[20:23], s[8:9]
        s_endpgm
        """,
        ["int*"] * 3,
        lds=8192,
    )


def arguments(seed):
    """A buffer of 32 KiB; for each round, two numbers for the address arithmetic and then EXEC; and room for results."""
    rng = np.random.default_rng(seed)
    rounds = np.full((ROUNDS, 4), -1)
    rounds[:, :2] = 64 * rng.integers(0, 3, (ROUNDS, 2))
    first_numbers, second_numbers, exec_low, exec_high = rounds.T
    for column, chance, choices in (
        (first_numbers, 0.5, _AWKWARD_NUMBERS),
        (second_numbers, 0.5, _AWKWARD_NUMBERS),
        (exec_low, 0.1, _AWKWARD_EXEC_LOW),
        (exec_high, 0.1, _AWKWARD_EXEC_HIGH),
    ):
        is_awkward = (rng.random(ROUNDS) < chance) & (np.arange(ROUNDS) >= CALM_ROUNDS)
        column[is_awkward] = rng.choice(choices, is_awkward.sum())
    buffer = rng.integers(0, 2**32, 8192, np.uint32)
    return buffer, rounds.astype(np.uint32), np.zeros((64, 4), np.uint32)
