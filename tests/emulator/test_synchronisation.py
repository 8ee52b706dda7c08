"""The checks on flags, locks, compare-and-swap loops, and loads to LDS."""

import numpy as np
import pytest

import gcnasm
from tests.emulator.checking import checked, rules_of
from tests.emulator.short_kernels import STORE, WAIT_LGKM, WAIT_VM, line_of
from tools.opencl import compile_kernel

WAIT = "s_waitcnt vmcnt(0) lgkmcnt(0)"
# Two waves share LDS, and two workgroups a buffer. s8 says which of the two is running, and v4 is 0.
SPACES = {
    "lds": {
        "start": f"v_mov_b32 v4, 0|ds_write_b64 v4, v[4:5]|{WAIT}|s_barrier|v_readfirstlane_b32 s8, v0|s_lshr_b32 s8, s8, 6",
        "publish": "ds_write_b32 v4, v6 offset:4",
        "read": "ds_read_b32 v3, v4 offset:4",
        "set flag": "ds_write_b32 v4, v6",
        "add to flag": "ds_add_u32 v4, v6",
        "load flag": "ds_read_b32 v2, v4",
        "swap": "ds_cmpst_rtn_b32 v7, v4, v9, v8",
        "clear flag": "ds_write_b32 v4, v4",
    },
    "global": {
        "start": "v_mov_b32 v4, 0|s_mov_b32 s8, s2",
        "publish": "global_store_dword v4, v6, s[4:5] offset:4",
        "read": "global_load_dword v3, v4, s[4:5] offset:4 glc",
        "set flag": "global_store_dword v4, v6, s[4:5]",
        "add to flag": "global_atomic_add v4, v6, s[4:5]",
        "load flag": "global_load_dword v2, v4, s[4:5] glc",
        "swap": "global_atomic_cmpswap v7, v4, v[8:9], s[4:5] glc",
        "clear flag": "global_store_dword v4, v4, s[4:5]",
    },
}
POLL = f"spin:|{{load flag}}|{WAIT}|v_cmp_eq_u32 vcc, 0, v2|s_cbranch_vccnz spin"
PEELED_POLL = f"{{load flag}}|{WAIT}|v_cmp_eq_u32 vcc, 0, v2|s_cbranch_vccz ready|{POLL}|ready:"


def races(space, body):
    start = "v_mov_b32 v5, 0|v_mov_b32 v6, 1|{start}|s_mov_b64 exec, 1|v_add_u32 v6, s8, v6"
    found = checked(f"{start}|{body}".format_map(SPACES[space]), *((1, 128) if space == "lds" else (2, 64)))
    assert rules_of(found) <= {f"{space}-race"}
    return bool(found)


def hand_over(producer, producing, consuming):
    return f"s_cmp_eq_u32 s8, {producer}|s_cbranch_scc0 consumer|{producing}|s_endpgm|consumer:|{consuming}"


@pytest.mark.parametrize("producer", [0, 1])
@pytest.mark.parametrize("signal", ["{set flag}", "{add to flag}"])
@pytest.mark.parametrize("space", SPACES)
def test_a_flag_orders_just_what_is_written_before_it_and_read_after_it(space, signal, producer):
    in_order = f"{{publish}}|{WAIT}|{signal}"
    assert not races(space, hand_over(producer, in_order, f"{POLL}|{{read}}"))
    assert not races(space, hand_over(producer, in_order, f"{PEELED_POLL}|{{read}}"))
    assert races(space, hand_over(producer, in_order, f"{{read}}|{POLL}"))
    assert races(space, hand_over(producer, in_order, "{read}"))
    assert races(space, hand_over(producer, f"{signal}|{{publish}}", f"{POLL}|{{read}}"))


@pytest.mark.parametrize("space", SPACES)
def test_a_lock_orders_what_is_done_while_it_is_held(space):
    take = f"v_mov_b32 v8, 1|v_mov_b32 v9, 0|spin:|{{swap}}|{WAIT}|v_cmp_ne_u32 vcc, 0, v7|s_cbranch_vccnz spin"
    update = f"{{read}}|{WAIT}|{{publish}}|{WAIT}"
    assert not races(space, f"{take}|{update}|{{clear flag}}")
    assert races(space, f"{take}|{{clear flag}}|{update}")


@pytest.mark.parametrize(
    ("space", "load"), [("lds", "ds_read_b32 v2, v4"), ("global", "global_load_dword v2, v4, s[4:5]")]
)
def test_a_plain_load_may_begin_a_compare_and_swap_loop_and_nothing_else(space, load):
    loop = f"again:|v_mov_b32 v9, v2|v_add_u32 v8, 1, v9|{{swap}}|{WAIT}"
    loop += "|v_cmp_ne_u32 vcc, v7, v9|v_mov_b32 v2, v7|s_cbranch_vccnz again"
    assert not races(space, f"{load}|{WAIT}|{loop}")
    assert not races(space, f"{load}|{WAIT}|{loop}|{load}|{WAIT}|v_mov_b32 v2, 0")
    assert races(space, f"{load}|{WAIT}|{loop}|{load}")
    assert races(space, f"{{set flag}}|{load}|{WAIT}|{loop}")


COMPILED = """
#define ACQUIRE(p) __scoped_atomic_load_n(p, __ATOMIC_ACQUIRE, __MEMORY_SCOPE_DEVICE)
kernel void k(global int *out, global float *sum) {
  local int flag, data;
  local float most;
  int id = __builtin_amdgcn_workitem_id_x();
  if (id == 0) { flag = 0; most = 0; }
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
  __scoped_atomic_fetch_add(sum, 1.0f, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
  __scoped_atomic_fetch_sub(&most, 1.0f, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
  if (id == 0) { data = out[7] + 5; __scoped_atomic_store_n(&flag, 1, __ATOMIC_RELEASE, __MEMORY_SCOPE_DEVICE); }
  if (id == 64) { while (!ACQUIRE(&flag)) {} out[__builtin_amdgcn_workgroup_id_x()] = data; }
}
"""


@pytest.mark.parametrize("target", ["gfx803", "gfx906", "gfx942", "gfx1030", "gfx1100", "gfx1201"])
def test_compiled_loops_are_recognised(target):
    out = np.zeros(8, np.int32)
    total = np.zeros(1, np.float32)
    gcnasm.open_device("emu", check=True).load(compile_kernel(COMPILED, target))["k"](2, 128, (out, total))
    assert (out[:2].tolist(), total[0]) == ([5, 5], 256)


LOADS_TO_LDS = {
    "gfx906": "buffer_load_dword v1, s[12:15], 0 offen lds",
    "gfx942": "global_load_lds_dword v1, s[4:5]",
}


def two_tiles(target, rest):
    """Each wave loads its part of two tiles of 512 bytes. v3 is an offset in the other wave's part."""
    load = LOADS_TO_LDS[target]
    resource = "s_mov_b64 s[12:13], s[4:5]|s_mov_b32 s14, 4096|s_mov_b32 s15, 0x20000"
    loads = f"s_mov_b32 m0, s8|{load} ; first|s_add_u32 m0, s8, 512|{load} ; second"
    return f"{resource}|v_readfirstlane_b32 s8, v1|v_xor_b32 v3, 256, v1|{loads}|{rest}"


@pytest.mark.parametrize("target", LOADS_TO_LDS)
@pytest.mark.parametrize(
    ("rest", "load", "wait", "place"),
    [
        ("{}|ds_read_b32 v2, v1 ; here|ds_read_u8 v5, v1 offset:1", "first", "vmcnt(1)", "it"),
        ("s_waitcnt vmcnt(1)|{}|ds_read_b32 v2, v1 offset:512 ; here", "second", "vmcnt(0)", "it"),
        (f"{{}}|s_barrier|{WAIT_VM}|ds_read_b32 v2, v3 ; here", "first", "vmcnt(1)", "the barrier"),
        ("s_waitcnt vmcnt(1)|{}|s_barrier|ds_read_b32 v2, v3 offset:512 ; here", "second", "vmcnt(0)", "the barrier"),
    ],
)
def test_lds_is_read_before_its_load_and_the_wait_that_is_named_is_enough(target, rest, load, wait, place):
    faulty = two_tiles(target, rest.format(""))
    (found,) = checked(faulty, 2, target=target)
    assert (found.rule, found.line) == ("missing-wait", line_of(faulty, "here"))
    assert (found.related[0].line, found.help) == (line_of(faulty, load), f"put `s_waitcnt {wait}` before {place}")
    assert checked(two_tiles(target, rest.format(f"s_waitcnt {wait}")), 2, target=target) == []


@pytest.mark.parametrize("target", LOADS_TO_LDS)
def test_one_tile_may_be_read_while_the_next_is_loading(target):
    rounds = f"s_waitcnt vmcnt(1)|s_barrier|ds_read_b32 v2, v3|{WAIT_VM}|s_barrier|ds_read_b32 v2, v3 offset:512"
    assert checked(two_tiles(target, f"{rounds}|{WAIT_LGKM}|{STORE} offset:2048"), target=target) == []


@pytest.mark.parametrize(("mask", "is_race"), [("vcc", False), ("exec", True)])
def test_a_plain_load_may_decide_which_lanes_try_to_swap(mask, is_race):
    """A hash table looks at a slot, and takes it if it is empty."""
    look = f"{{load flag}}|{WAIT}|v_cmp_eq_u32 vcc, 0, v2"
    take = f"v_mov_b32 v9, 0|v_mov_b32 v8, v6|s_and_saveexec_b64 s[10:11], {mask}|{{swap}}"
    assert races("lds", f"{look}|{take}|{WAIT}") == is_race


def test_the_first_load_of_an_unoptimised_compare_and_swap_loop_is_no_race():
    source = "__kernel void k(__global int *bits) { __atomic_fetch_nand(bits, 1 << GROUP, __ATOMIC_RELAXED); }"
    kernel = gcnasm.open_device("emu", check=True).load(compile_kernel(source, "gfx906", "-O0"))["k"]
    bits = np.array([1], np.int32)
    kernel(2, 1, (bits,))
    assert bits[0] == ~(~1 & 2)
