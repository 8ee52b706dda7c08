"""Runs many short pieces of code in one kernel, each on rows of its own."""

from functools import cache

import numpy as np

from gcnasm.isa import parse_target
from gcnasm.isa.tables import table_of
from tests.support import load_kernel

DWORDS = 20  # a row is v4 to v23, before and after


@cache
def mnemonics(target):
    return sorted(table_of(parse_target(target)).mnemonics)


def forms(target, mnemonic):
    return table_of(parse_target(target)).forms(mnemonic)


def run_pieces(target, pieces, rows, *, one_lane=False, memory=None):
    """`rows` has 64 for each piece: one to a lane, or with `one_lane` one to a wave. s[6:7] points at `memory`."""
    carry = "v_addc_u32" if target == "gfx803" else "v_addc_co_u32"
    quads = [
        (f"v[{first}:{first + 3}]", f"v_mad_u64_u32 v[24:25], vcc, {first - 4}, 4, v[2:3]") for first in range(4, 24, 4)
    ]
    load = "".join(f"{point}\nflat_load_dwordx4 {quad}, v[24:25]\n" for quad, point in quads) + "s_waitcnt 0\n"
    store = "".join(f"{point}\nflat_store_dwordx4 v[24:25], {quad}\n" for quad, point in quads)
    step = "v_mad_u64_u32 v[2:3], vcc, s3, 64, v[2:3]\n"
    body = f"""
        s_load_dwordx4 s[4:7], s[0:1], 0
        s_mov_b32 s3, {4 * DWORDS}
        s_mov_b64 s[22:23], exec
        s_mov_b64 vcc, 0
        v_mov_b32 v1, s2
        {carry} v1, vcc, v1, v0, vcc
        v_mul_u32_u24 v1, s3, v1
        s_waitcnt 0
        v_mad_u64_u32 v[2:3], vcc, v1, 1, s[4:5]
    """
    for piece in pieces:
        body += f"s_mov_b32 m0, -1\n{load}{piece}\ns_waitcnt 0\ns_mov_b64 exec, s[22:23]\n{store}{step}"
    modes = ".amdhsa_float_denorm_mode_32 3\n.amdhsa_private_segment_fixed_size 256"
    result = np.array(rows, np.uint32)
    kernel = load_kernel(body + "s_endpgm", ["int*", "int*"], target=target, lds=32768, descriptor=modes)
    kernel(*((64, 1) if one_lane else (1, 64)), (result, memory))
    return result
