"""Launches whose grid is given in work-items, so that the last workgroup along an axis can be partial."""

import itertools
import math
import struct

import numpy as np
import pytest

import gcnasm
from gcnasm.runtime.launch import LaunchRefused, Refusal
from tools.opencl import compile_kernel

# Each work-item writes a row: its lane, how many lanes its wave has, how many work-items its workgroup has, and what the
# runtime says of the grid in x.
SOURCE = """typedef unsigned uint;
typedef unsigned short ushort;
__kernel __attribute__((amdgpu_flat_work_group_size(1, 256))) void k(__global uint *out, uint width, uint height) {
    __local uint members;
    __constant uint *hidden = (__constant uint *)__builtin_amdgcn_implicitarg_ptr();
    __constant ushort *sizes = (__constant ushort *)hidden + 6;
    uint x = __builtin_amdgcn_workgroup_id_x() * sizes[0] + __builtin_amdgcn_workitem_id_x();
    uint y = __builtin_amdgcn_workgroup_id_y() * sizes[1] + __builtin_amdgcn_workitem_id_y();
    uint z = __builtin_amdgcn_workgroup_id_z() * sizes[2] + __builtin_amdgcn_workitem_id_z();
    __global uint *row = out + 7 * ((z * height + y) * width + x);
    row[0] = __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0));
    row[1] = __builtin_popcountl(__builtin_amdgcn_read_exec());
    members = 0;
    SYNC;
    __atomic_fetch_add(&members, 1, __ATOMIC_RELAXED);
    SYNC;
    row[2] = members;
    row[3] = hidden[0];
    row[4] = sizes[0];
    row[5] = sizes[3];
    row[6] = ((__constant uint *)__builtin_amdgcn_dispatch_ptr())[3];
}"""
SYNC = '-DSYNC=__builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup"); __builtin_amdgcn_s_barrier()'


def launch(device, code, work_items, block):
    grid = tuple(math.ceil(items / size) for items, size in zip(work_items, block, strict=True))
    out = device.empty((*reversed(work_items), 7), np.uint32)
    kernarg = struct.pack("<QII", out.address, *work_items[:2])
    device.dispatch(device.load(code)["k"], grid, block, kernarg, work_items=work_items)
    return out.to_host()


def expected_rows(work_items, block):
    rows = np.zeros((*reversed(work_items), 7), np.uint32)
    width = min(block[0], work_items[0])
    rows[..., 3:] = work_items[0] // width, width, work_items[0] % width, work_items[0]
    starts = [range(0, items, size) for items, size in zip(work_items, block, strict=True)]
    for x, y, z in itertools.product(*starts):
        group = rows[z : z + block[2], y : y + block[1], x : x + block[0]]
        members = math.prod(group.shape[:3])
        numbers = np.arange(members).reshape(group.shape[:3])
        group[..., 0] = numbers % 64
        group[..., 1] = np.minimum(members - numbers // 64 * 64, 64)
        group[..., 2] = members
    return rows


@pytest.mark.parametrize(("target", "options"), [("gfx906", {"threads": 3}), ("gfx90a", {"check": True})])
@pytest.mark.parametrize(
    ("work_items", "block"),
    [
        ((600, 1, 1), (256, 1, 1)),
        ((512, 1, 1), (256, 1, 1)),
        ((100, 1, 1), (256, 1, 1)),
        ((21, 13, 7), (8, 8, 4)),
        ((150, 700, 1), (128, 2, 1)),
    ],
)
def test_the_last_workgroup_is_partial(target, options, work_items, block):
    code = compile_kernel(SOURCE, target, SYNC)
    rows = launch(gcnasm.open_device("emu", **options), code, work_items, block)
    np.testing.assert_array_equal(rows, expected_rows(work_items, block))


def test_a_kernel_for_whole_workgroups_takes_no_partial_one():
    code = compile_kernel(SOURCE, "gfx906", SYNC, "-cl-uniform-work-group-size")
    device = gcnasm.open_device("emu")
    with pytest.raises(LaunchRefused, match=r"100 x 1 x 1 work-items.*uniform_work_group_size") as refused:
        launch(device, code, (100, 1, 1), (64, 1, 1))
    assert refused.value.reason is Refusal.NOT_UNIFORM
    assert launch(device, code, (50, 1, 1), (64, 1, 1))[0, 0, 49, 2] == 50
