"""What the Memory of every device does. test_memory.py checks the emulator's, and hip_scenarios.py that of HIP."""

import numpy as np
import pytest

import gcnasm
from gcnasm.runtime.memory import Buffer, HostBuffer
from tests.support import assemble_text, kernel_source

VARIABLES = """
.data
.globl counter
.type counter, @object
counter: .long 7
.size counter, 4
.long -1
first_label: .byte 1, 2, 3
last_label: .byte 4, 5
.rodata
table: .byte 10, 20, 30, 40
.size table, 4
.bss
zeros: .zero 12
"""


def read(memory, address, size):
    data = np.empty(size, np.uint8)
    memory.read(address, data)
    return data.tolist()


def bytes_are_written_and_read_at_any_address_in_a_buffer(device):
    memory = device.memory
    address = memory.allocate(8, "table")
    memory.write(address, np.arange(8, dtype=np.uint8))
    memory.write(address + 5, np.array([50, 60], np.uint8))
    assert read(memory, address + 3, 5) == [3, 4, 50, 60, 7]
    memory.free(address)


def a_buffer_is_found_from_its_own_addresses_until_it_is_freed(device):
    memory = device.memory
    address = memory.allocate(100, "table")
    empty = memory.allocate(0, "nothing")
    assert memory.find(address) == memory.find(address + 99) == Buffer("table", address, 100)
    assert memory.find(empty) == Buffer("nothing", empty, 0)
    assert [memory.find(outside) for outside in (0, address - 1, address + 100, -1, 1 << 70)] == [None] * 5
    memory.rename(address, "weights")
    assert memory.find(address + 1).name == "weights"
    memory.free(address)
    memory.free(empty)
    assert memory.find(address) is None


def a_copy_must_lie_in_one_buffer(device):
    memory = device.memory
    address = memory.allocate(8, "table")
    memory.write(address, np.zeros(8, np.uint8))
    with pytest.raises(gcnasm.LaunchError, match=r"4 bytes at offset 5 goes past the end of table \(8 bytes\)"):
        memory.write(address + 5, np.ones(4, np.uint8))
    assert read(memory, address, 8) == [0] * 8
    memory.free(address)
    with pytest.raises(gcnasm.LaunchError, match=f"no buffer at {address:#x}"):
        read(memory, address, 1)


def only_an_allocation_is_freed_and_only_once(device):
    memory = device.memory
    address = memory.allocate(8, "table")
    with pytest.raises(gcnasm.LaunchError, match="no allocation starts at"):
        memory.free(address + 4)
    memory.free(address)
    with pytest.raises(gcnasm.LaunchError, match="freed already"):
        memory.free(address)


def registered_host_buffers_overlap_and_get_what_was_written(device):
    memory = device.memory
    host = np.arange(8, dtype=np.uint8)
    registration = memory.register_host([HostBuffer("tail", host[4:]), HostBuffer("whole", host)])
    tail, whole = registration.addresses
    assert tail - whole == 4
    memory.write(tail + 1, np.array([99], np.uint8))
    assert read(memory, whole, 8) == [0, 1, 2, 3, 4, 99, 6, 7]
    memory.unregister_host(registration)
    assert host.tolist() == [0, 1, 2, 3, 4, 99, 6, 7]
    assert memory.find(whole) is None and memory.find(tail) is None


def a_device_array_is_freed_with_its_last_slice(device):
    array = device.to_device(np.arange(8, dtype=np.uint8))
    address = array.address
    tail = array[6:]
    del array
    assert read(device.memory, tail.address, 2) == [6, 7]
    del tail
    assert device.memory.find(address) is None


def variables_are_found_in_every_section_and_the_host_may_write_them(device):
    module = device.load(assemble_text(kernel_source("s_endpgm") + VARIABLES))
    contents = {
        "table": [10, 20, 30, 40],
        "counter": [7, 0, 0, 0],
        "first_label": [1, 2, 3],
        "last_label": [4, 5],
        "zeros": [0] * 12,
    }
    for name, expected in contents.items():
        _, address, size = module.find_variable(name)
        assert read(device.memory, address, size) == expected
        device.memory.write(address + 1, np.array([99], np.uint8))
        assert read(device.memory, address, 2) == [expected[0], 99]
    assert [module.find_variable(name) for name in ("k", "k.kd", "_DYNAMIC", "absent")] == [None] * 4
    with pytest.raises(gcnasm.LaunchError, match="no allocation starts at"):
        device.memory.free(device.memory.find(address).address)


CHECKS = [
    variables_are_found_in_every_section_and_the_host_may_write_them,
    bytes_are_written_and_read_at_any_address_in_a_buffer,
    a_buffer_is_found_from_its_own_addresses_until_it_is_freed,
    a_copy_must_lie_in_one_buffer,
    only_an_allocation_is_freed_and_only_once,
    registered_host_buffers_overlap_and_get_what_was_written,
    a_device_array_is_freed_with_its_last_slice,
]
