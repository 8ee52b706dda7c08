"""More buffers than there are address slots, and host arrays that overlap."""

import gc
import struct

import numpy as np
import pytest

import gcnasm
from gcnasm.emulator.backends.cpu.address_space import HostAddressSpace
from tests.emulator.checking import rules_of
from tests.support import load_kernel, tiers
from tools.opencl import compile_kernel

COUNT = 200_000
SOURCE = """
#define ID __builtin_amdgcn_workitem_id_x()
kernel void gather(global int *out, global int *global *rows) { out[ID] = rows[ID][1]; }
kernel void bump(global int *x, int offset) { __atomic_fetch_add(x + offset, 1, __ATOMIC_RELAXED); }
kernel void race(global int *x) { x[3] = __builtin_amdgcn_workgroup_id_x() + 1; }
kernel void shifted(global int *out, global int *in, int last_shift) {
  int group = __builtin_amdgcn_workgroup_id_x();
  out[group * 64 + ID] = in[(int)ID + (group == 199 ? last_shift : 0)];
}
kernel void pointers(global long *out, global char *a, global char *b) { out[0] = (long)a; out[1] = (long)b; }
kernel void alias(global int *a, global int *b) { if (__builtin_amdgcn_workgroup_id_x()) b[0] = 1; else a[2] = 2; }
"""
THROUGH_A_RESOURCE = """
    s_load_dwordx2 s[4:5], s[0:1], 0
    s_mov_b32 s6, 256
    s_mov_b32 s7, 0x20000
    v_lshlrev_b32 v1, 2, v0
    s_waitcnt lgkmcnt(0)
    buffer_store_dword v0, v1, s[4:7], 0 offen
    s_endpgm
"""


@pytest.fixture(scope="module")
def code():
    return compile_kernel(SOURCE, "gfx906")


@pytest.fixture(scope="module", params=[False, True], ids=["plain", "checked"])
def crowded(request):
    """A device, and the addresses of its many buffers."""
    device = gcnasm.open_device("emu", check=request.param)
    return device, [device.memory.allocate(8, f"buffer {number}") for number in range(COUNT)]


def test_addresses_fit_a_resource_and_are_never_the_hosts(crowded):
    _, addresses = crowded
    addresses = np.array(addresses)
    assert len(set(addresses)) == COUNT
    assert addresses.max() < 1 << 48 and not (addresses % 256).any()
    assert not ((addresses >= 0x5500_0000_0000) & (addresses < 0x5800_0000_0000)).any()
    assert not ((addresses >= 0x7000_0000_0000) & (addresses < 0x8000_0000_0000)).any()


def test_each_lane_reads_a_buffer_of_its_own(crowded, code):
    device, addresses = crowded
    rows = addresses[-32:] + addresses[:: COUNT // 32]
    for number, address in enumerate(rows):
        device.memory.write(address, np.array([-1, number], np.int32).view(np.uint8))
    out = np.zeros(64, np.int32)
    device.load(code)["gather"](1, 64, (out, np.array(rows, np.uint64)))
    assert out.tolist() == list(range(64))


def test_a_late_buffer_is_reached_through_a_resource(crowded):
    device, _ = crowded
    array = device.empty(64, np.int32)
    load_kernel(THROUGH_A_RESOURCE, ["int*"], device=device)(1, 64, (array,))
    assert array.to_host().tolist() == list(range(64))


@pytest.mark.parametrize(
    ("offset", "words"),
    [(2, "offset 8 in the nearest buffer, buffer 150000 "), (-1, "4 bytes before"), (1 << 30, "writes 4 bytes")],
)
def test_a_late_buffer_has_its_own_bounds(crowded, code, offset, words):
    device, addresses = crowded
    bump = device.load(code)["bump"]
    device.dispatch(bump, (1, 1, 1), (1, 1, 1), struct.pack("<Qi", addresses[150_000], 1))
    with pytest.raises(gcnasm.KernelFault, match=words):
        device.dispatch(bump, (1, 1, 1), (1, 1, 1), struct.pack("<Qi", addresses[150_000], offset))


@pytest.mark.parametrize("shift", [-1, 1])
def test_translated_code_keeps_to_the_bounds_of_a_late_buffer(crowded, code, shift):
    device, _ = crowded
    out = np.zeros((200, 64), np.int32)
    values = np.arange(64, dtype=np.int32)
    with tiers.translated() as jobs:
        shifted = device.load(code)["shifted"]
        shifted(200, 64, (out, values, 0))
        assert (out == values).all()
        assert jobs or device.check
        with pytest.raises(gcnasm.KernelFault, match="reads 4 bytes"):
            shifted(200, 64, (out, values, shift))


def test_races_are_found_in_a_late_buffer_and_a_large_one_still_straddles(crowded, code):
    device, _ = crowded
    large = device.empty(16 << 20, np.uint8)
    assert (large.address >> 32 != (large.address + 256) >> 32) == device.check
    if device.check:
        with pytest.raises(gcnasm.KernelFault, match="at offset 12 in") as fault:
            device.load(code)["race"](2, 1, (device.empty(4, np.int32),))
        assert rules_of(fault.value.diagnostics) == {"global-race"}


def test_a_full_space_says_so_and_has_room_again_after_a_free():
    space = HostAddressSpace()
    huge = np.broadcast_to(np.uint8(0), 1 << 44)  # nothing reads it
    addresses = []
    with pytest.raises(gcnasm.LaunchError, match="fill its address space"):
        for _ in range(16):
            addresses.append(space.map("large", huge))
    last = addresses[-1]
    assert space.owner_of_slot(last + (1 << 39)).address == last
    space.unmap(last)
    assert space.owner_of_slot(last + (1 << 39)) is None
    assert space.map("large", huge) == last


@pytest.mark.parametrize("check", [False, True])
def test_overlapping_arrays_keep_their_distance_and_their_alignment(code, check):
    pointers = gcnasm.open_device("emu", check=check).load(code)["pointers"]
    out = np.zeros(2, np.int64)
    host = np.zeros(8, np.int64).view(np.int8)
    pointers(1, 1, (out, host[8:], host[3:20]))
    assert (out[0] - out[1], out[0] % 8) == (5, 0)


def test_arrays_that_only_touch_keep_their_own_bounds(code):
    host = np.zeros(8, np.int32)
    with pytest.raises(gcnasm.KernelFault, match=r"\(8 bytes\), which is past its end"):
        gcnasm.open_device("emu").load(code)["alias"](2, 1, (host[:2], host[2:]))


def test_a_race_between_overlapping_arrays_is_found(code):
    alias = gcnasm.open_device("emu", check=True).load(code)["alias"]
    host = np.zeros(8, np.int32)
    alias(2, 1, (host[:4], host[3:]))
    assert host.tolist() == [0, 0, 2, 1, 0, 0, 0, 0]
    with pytest.raises(gcnasm.KernelFault, match="races with"):
        alias(2, 1, (host[:4], host[2:]))


def test_the_read_only_part_of_overlapping_arrays_stays_so(code):
    host = np.zeros(8, np.int32)
    frozen = host[:5]
    frozen.flags.writeable = False
    with pytest.raises(gcnasm.KernelFault, match="read-only"):
        gcnasm.open_device("emu").load(code)["alias"](2, 1, (frozen, host[4:]))


def test_a_checked_launch_leaves_nothing_for_the_garbage_collector(code):
    """Its shadows are four times the size of its buffers, and the collector does not know that."""
    race = gcnasm.open_device("emu", check=True).load(code)["race"]
    x = np.zeros(4, np.int32)
    race(1, 1, (x,))
    gc.collect()
    gc.disable()
    try:
        race(1, 1, (x,), progress=print)
        assert gc.collect() == 0
    finally:
        gc.enable()
