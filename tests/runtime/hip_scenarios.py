"""Run by test_hip.py, each in a process that has the stand-in for its HIP library."""

import ctypes
import gc
import struct
import sys

import numpy as np
import pytest

import gcnasm
from tests.support import assemble_text, kernel_source, load_kernel

LIBRARY = ctypes.CDLL("libamdhip64.so")
TYPES = ["uchar*", "char", "short", "float", "long", "pair", "uchar*", "uchar"]


def variable(name):
    return ctypes.c_int.in_dll(LIBRARY, name)


def kernarg():
    return bytes((ctypes.c_ubyte * variable("kernarg_size").value).in_dll(LIBRARY, "kernarg"))


def arguments():
    device = gcnasm.open_device()
    assert (device.name, str(device.target), device.compute_units) == ("hip", "gfx906:sramecc+:xnack-", 56)
    data = np.zeros(16, np.uint8)
    result = load_kernel("s_endpgm", TYPES, device=device)(
        (3, 2), 64, (data, -1, 300, 2, 1 << 40, b"abcdefgh", data[4:], 9), shared_mem=32
    )
    (address,) = struct.unpack_from("<Q", kernarg())
    assert kernarg()[:41] == struct.pack("<Qbxhfq8sQB", address, -1, 300, 2.0, 1 << 40, b"abcdefgh", address + 4, 9)
    assert list((ctypes.c_uint * 7).in_dll(LIBRARY, "launch_shape")) == [3, 2, 1, 64, 1, 1, 32]
    assert (data[0], data.sum(), result.seconds) == (1, 1, 0.25)
    assert device.load(assemble_text(kernel_source("s_endpgm"), "gfx803")).device.name == "emu"


def arrays_on_the_gpu():
    device = gcnasm.open_device("hip")
    array, host = device.to_device(np.zeros(8, np.uint8)), np.zeros(8, np.uint8)
    interface = {"data": (array.address + 1, False), "shape": (7,), "typestr": "|u1", "version": 3}
    by_interface = type("Array", (), {"__cuda_array_interface__": interface})()
    by_dlpack = type(
        "Tensor", (), {"__dlpack_device__": lambda _: (10, 0), "__dlpack__": lambda _: host[2:].__dlpack__()}
    )()
    kernel = load_kernel("s_endpgm", ["uchar*"], device=device)
    for value in (array[3:], by_interface, by_dlpack):
        kernel(1, 64, (value,))
    assert (array.to_host().tolist(), host.tolist()) == ([0, 1, 0, 1, 0, 0, 0, 0], [0, 0, 1, 0, 0, 0, 0, 0])


def nothing_leaks():
    device, code = gcnasm.open_device("hip"), assemble_text(kernel_source("s_endpgm", ["uchar*", "uchar*"]))
    for calls in range(15):
        variable("calls_until_failure").value = calls
        with pytest.raises(gcnasm.LaunchError, match="memory is full"):
            device.load(code)["k"](1, 64, (np.zeros(4, np.uint8), np.zeros(4, np.uint8)))
        gc.collect()
        assert variable("live").value == 0


def no_gpu():
    variable("gpus").value = 0
    with pytest.raises(gcnasm.LaunchError, match="no AMD GPU"):
        gcnasm.open_device("hip")
    assert gcnasm.open_device().name == "emu"


if __name__ == "__main__":
    globals()[sys.argv[1]]()
