"""Runs many cases of a few instructions in one kernel, to compare them with what stands for them on another target.

Each starts from the same registers and memory, and then stores what it may have changed. v1 to v4, s8 and s9 hold data.
v[6:7] points at the lane's own memory, as does s[6:7] plus v5. There are 4,096 bytes of LDS.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

import gcnasm

LANES = 64
RESULTS = ["v1", "v2", "v3", "v4", "v5", "s8", "s9", "vcc_lo", "vcc_hi"]
OWN_BYTES = 16  # of memory, for each lane
CASE_BYTES = 8192  # of memory; the lanes' own is in the middle


class Case(NamedTuple):
    had_by: str
    lacked_by: str
    text: str
    meaning: str


def cases_by_route(table):
    """A line with two targets heads the cases for those. `=` gives the meaning, where it is not the text's own."""
    cases = defaultdict(list)
    for line in table.strip().splitlines():
        if line.startswith("gfx"):
            targets = tuple(line.split())
        else:
            text, _, meaning = line.strip().partition(" = ")
            cases[targets].append(Case(*targets, text.replace(" | ", "\n"), (meaning or text).replace(" | ", "\n")))
    return cases


def kernel(bodies, results):
    """It runs each body in turn. Only v0, v10, v11 and s0 to s3 last from one to the next, and no add is needed."""
    lines = [
        ".kernel k, block=64, wave=64",
        ".args u64* addresses",
        ".lds u32 shared[1024]",
        "s_load_dwordx2 s[2:3], s[0:1], 0",
        "s_waitcnt lgkmcnt(0)",
    ]
    lines += ["s_load_dwordx2 s[0:1], s[2:3], 0", "s_load_dwordx2 s[2:3], s[2:3], 8", "s_waitcnt lgkmcnt(0)"]
    for body in bodies:
        lines += ["s_load_dwordx2 s[8:9], s[0:1], 0", "s_add_u32 s6, s0, 4096", "s_addc_u32 s7, s1, 0"]
        lines += [f"v_mad_u64_u32 v[6:7], vcc, v0, {OWN_BYTES}, s[6:7]", f"v_mul_u32_u24 v5, {OWN_BYTES}, v0"]
        lines += ["flat_load_dwordx4 v[12:15], v[6:7]", "s_waitcnt vmcnt(0) lgkmcnt(0)"]
        lines += [f"v_mov_b32 v{number + 1}, v{number + 12}" for number in range(4)]
        lines += ["v_cmp_lt_u32 vcc, v1, v2", "s_nop 4", body, "s_waitcnt vmcnt(0) lgkmcnt(0)", "s_nop 4"]
        for register in results:
            lines += [f"v_mov_b32 v12, {register}", "v_mad_u64_u32 v[10:11], s[10:11], v0, 4, s[2:3]"]
            lines += ["flat_store_dword v[10:11], v12", f"s_add_u32 s2, s2, {4 * LANES}", "s_addc_u32 s3, s3, 0"]
        lines += [f"s_add_u32 s0, s0, {CASE_BYTES}", "s_addc_u32 s1, s1, 0"]
    return "\n".join([*lines, "s_endpgm", ".end_kernel"])


def outcome(code, results, data):
    """For each body, its registers and its memory afterwards."""
    device = gcnasm.open_device("emu")
    memory = device.to_device(data)
    registers = device.to_device(np.zeros((len(data), len(results) * LANES), np.uint32))
    addresses = np.array([memory.address, registers.address], np.uint64)
    device.load(code)["k"](1, LANES, [addresses])
    return np.hstack([registers.to_host(), memory.to_host()])


def data_for(are_exact):
    """Random bits; but where a case may round otherwise, numbers so short that nothing rounds, as f32 or as two f16."""
    rng = np.random.default_rng(0)
    shape = (len(are_exact), CASE_BYTES // 4)
    short = rng.choice(np.array([1, 2, 3, -2, 4, -1.5], np.float32), shape).view(np.uint32)
    is_exact = np.array(are_exact)[:, None]
    finite = rng.integers(0, 1 << 32, shape, np.uint32) & 0xBFFFBFFF
    return np.where(is_exact, finite, short)
