"""The emulator's Memory, and dispatches on raw kernarg bytes. hip_scenarios.py has them on HIP."""

import struct

import numpy as np
import pytest

import gcnasm
from gcnasm.runtime.memory import HostBuffer
from tests.runtime import memory_contract
from tests.support import load_kernel
from tools.opencl import compile_kernel

ONE = (1, 1, 1)
# Stores its second argument where its first points.
STORE = """
    s_load_dwordx2 s[4:5], s[0:1], 0
    s_load_dword s6, s[0:1], 8
    s_waitcnt lgkmcnt(0)
    v_mov_b32 v1, s6
    global_store_dword v0, v1, s[4:5]
    s_endpgm
"""


@pytest.fixture(scope="module")
def device():
    return gcnasm.open_device("emu")


@pytest.fixture(scope="module")
def store(device):
    return load_kernel(STORE, ["int*", "int"], device=device)


@pytest.mark.parametrize("check", memory_contract.CHECKS)
def test_the_memory_of_every_device(device, check):
    check(device)


def test_a_buffer_of_more_than_4_gb_is_found_from_its_far_end(device):
    size = (1 << 32) + 16
    address = device.memory.allocate(size, "large")
    device.memory.write(address + size - 18, np.arange(4, dtype=np.uint8))
    assert memory_contract.read(device.memory, address + size - 16, 2) == [2, 3]
    assert device.memory.find(address + size) is None
    device.memory.free(address)


def test_read_only_host_memory_is_not_written(device, store):
    frozen = np.frombuffer(bytes(4), np.uint8)
    registration = device.memory.register_host([HostBuffer("frozen", frozen)])
    (address,) = registration.addresses
    with pytest.raises(gcnasm.LaunchError, match="frozen is read-only"):
        device.memory.write(address, np.ones(4, np.uint8))
    with pytest.raises(gcnasm.KernelFault, match=r"frozen \(4 bytes\), which is read-only"):
        device.dispatch(store, ONE, ONE, struct.pack("<Qi", address, 7))
    device.memory.unregister_host(registration)


def test_registered_memory_keeps_its_address_until_it_is_unregistered(device, store):
    host = np.zeros(3, np.int32)
    registration = device.memory.register_host([HostBuffer("host", host.view(np.uint8))])
    (address,) = registration.addresses
    device.dispatch(store, ONE, ONE, struct.pack("<Qi", address, 7))
    device.dispatch(store, ONE, ONE, struct.pack("<Qi", address + 8, -9))
    device.memory.unregister_host(registration)
    with pytest.raises(gcnasm.KernelFault, match="writes 4 bytes"):
        device.dispatch(store, ONE, ONE, struct.pack("<Qi", address + 4, 1))
    assert host.tolist() == [7, 0, -9]


def test_a_pointer_to_freed_memory_faults_though_more_is_allocated(device, store):
    stale = device.memory.allocate(4, "old")
    device.memory.free(stale)
    fresh = device.memory.allocate(4, "new")
    with pytest.raises(gcnasm.KernelFault, match="writes 4 bytes"):
        device.dispatch(store, ONE, ONE, struct.pack("<Qi", stale, 7))
    device.memory.free(fresh)


def test_a_fault_names_a_device_array_after_its_argument(device, store):
    with pytest.raises(gcnasm.KernelFault, match=r"the nearest buffer, p0 \(2 bytes\)"):
        store(1, 1, (device.empty(2, "V1"), 7))


def test_a_dispatch_fills_hidden_arguments_past_the_callers_bytes(device):
    source = """__kernel void k(__global int *out) {
        out[0] = ((__constant unsigned *)__builtin_amdgcn_implicitarg_ptr())[1];
        out[1] = __builtin_amdgcn_workgroup_size_z();
    }"""
    kernel = device.load(compile_kernel(source, "gfx906"))["k"]
    out = device.empty(2, np.int32)
    kernarg = bytearray(struct.pack("<Q", out.address))
    device.dispatch(kernel, (1, 5, 1), (1, 2, 3), kernarg)
    assert out.to_host().tolist() == [5, 3]
    assert len(kernarg) == 8


@pytest.mark.parametrize(
    ("grid", "block", "size", "dynamic_lds", "words"),
    [
        (ONE, ONE, 11, 0, "has 12 bytes of arguments, and was given 11"),
        ((1, 0, 1), ONE, 12, 0, "the grid is 1 x 0 x 1"),
        (ONE, (2048, 1, 1), 12, 0, "limit is 1,024"),
        (ONE, ONE, 12, -4, "cannot be -4"),
    ],
)
def test_a_bad_dispatch_is_refused(device, store, grid, block, size, dynamic_lds, words):
    with pytest.raises(gcnasm.LaunchError, match=words):
        device.dispatch(store, grid, block, bytes(size), dynamic_lds=dynamic_lds)


def test_a_kernel_of_another_device_is_refused(store):
    with pytest.raises(gcnasm.LaunchError, match="loaded on another device"):
        gcnasm.open_device("emu").dispatch(store, ONE, ONE, bytes(12))


@pytest.mark.parametrize(
    ("size", "options", "error"),
    [
        (0, {}, gcnasm.KernelFault),
        (1, {"shared_mem": 1 << 20}, gcnasm.LaunchError),
        (1, {"trace": print, "trace_wave": (5, 0)}, gcnasm.LaunchError),
    ],
)
def test_a_launch_that_fails_leaves_nothing_mapped(device, store, size, options, error):
    before = {region.address for region in device.space.regions()}
    with pytest.raises(error):
        store(1, 1, (np.zeros(size, np.int32), 7), **options)
    assert {region.address for region in device.space.regions()} <= before
