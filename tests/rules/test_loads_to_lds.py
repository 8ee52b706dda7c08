"""Reads of LDS while loads to it are in flight. In a body `|` parts lines, and two waves each fill half of a tile."""

import pytest

import gcnasm
from tests.support import write

START = """\
.kernel k, {block}
.args u32* x, u32 place
.lds u32 tiles[256]
s_load_dwordx2 s[4:5], s[s_kernarg:s_kernarg+1], arg_x
s_load_dword s9, s[s_kernarg:s_kernarg+1], arg_place
s_mov_b32 s6, 1024
s_mov_b32 s7, 0x20000
v_lshlrev_b32 v1, 2, v0
v_xor_b32 v2, 256, v1
v_readfirstlane_b32 s8, v1
s_waitcnt lgkmcnt(0)
v_add_u32 v3, s9, v1
"""


def load(tile, base="s8"):
    return f"s_add_u32 m0, {base}, {512 * tile} | s_nop 0 | buffer_load_dword v1, s[4:7], 0 offen lds"


def read(tile, address="v1"):
    """v1 is in the wave's own half, v2 in the other wave's, and v3 is unknown."""
    return f"ds_read_b32 v4, {address} offset:{512 * tile} | s_waitcnt lgkmcnt(0)"


BOTH = f"{load(0)} | {load(1)} | s_waitcnt vmcnt(1)"
LOOP = (
    f"{load(0)} | top: {load(1)} | s_waitcnt vmcnt(1) | s_barrier | {read(0, 'v2')} | s_barrier | "
    f"{load(0)} | s_waitcnt vmcnt(N) | s_barrier | {read(1, 'v2')} | s_barrier | s_cbranch_execz top"
)
CASES = [
    (f"{load(0)} | {read(0)}", "missing-wait", "vmcnt(0)"),
    (f"{load(0)} | s_barrier | {read(0, 'v2')}", "barrier-wait", "vmcnt(0)"),
    (f"{load(0)} | s_barrier | s_waitcnt vmcnt(0) | {read(0, 'v2')}", "barrier-wait", "vmcnt(0)"),
    (f"{load(0)} | s_barrier | s_waitcnt vmcnt(0) | {read(0)}", None, None),
    (f"{load(0)} | s_barrier | s_waitcnt vmcnt(0) | s_barrier | {read(0, 'v2')}", None, None),
    (f"{load(0)} | {load(1)} | {read(0)}", "missing-wait", "vmcnt(1)"),
    (f"{BOTH} | {read(1)}", "missing-wait", "vmcnt(0)"),
    (f"{BOTH} | s_barrier | {read(0, 'v2')}", None, None),
    (f"{BOTH} | s_barrier | {read(0, 'v3')}", None, None),
    (f"{load(0, 's9')} | {read(0, 'v3')}", "missing-wait", "vmcnt(0)"),
    (f"{load(0, 's9')} | s_barrier | {read(0, 'v3')}", "barrier-wait", "vmcnt(0)"),
    (f"ds_write_b32 v3, v0 | {load(1, 's9')} | {read(0, 'v3')}", None, None),
    (
        f"s_mov_b32 m0, s8 | s_nop 0 | global_load_lds_dword v1, s[4:5] offset:512 | {read(1)}",
        "missing-wait",
        "vmcnt(0)",
    ),
    (LOOP.replace("N", "1"), None, None),
    (LOOP.replace("N", "2"), "barrier-wait", "vmcnt(1)"),
]


def findings(tmp_path, body, block):
    text = START.format(block=block) + body.replace("|", "\n") + "\ns_endpgm\n.end_kernel\n"
    return [(found.rule, found.fix.before) for found in gcnasm.lint(write(tmp_path, text), target="gfx942").findings]


@pytest.mark.parametrize(("body", "rule", "wait"), CASES)
def test_a_read_needs_only_the_loads_that_it_is_sure_to(tmp_path, body, rule, wait):
    assert findings(tmp_path, body, "block=128") == ([(rule, (f"s_waitcnt {wait}",))] if rule else [])


def test_with_no_required_block_the_first_wave_is_still_known(tmp_path):
    assert findings(tmp_path, f"{BOTH} | {read(1)}", "max_block=1024") == [("missing-wait", ("s_waitcnt vmcnt(0)",))]
    assert findings(tmp_path, f"{BOTH} | s_barrier | {read(0, 'v2')}", "max_block=1024") == []
