"""Run by test_hip.py, each in a process that has the stand-in for its HIP library."""

import ctypes
import gc
import io
import struct
import sys
import tempfile
from pathlib import Path

import msgpack
import numpy as np
import pytest
from elftools.elf.elffile import ELFFile

import gcnasm
from gcnasm.runtime.memory import HostBuffer
from tests.runtime import memory_contract
from tests.runtime.producers import Interfaced, OldTensor, Retyped, Tensor
from tests.support import assemble_text, clang_object, kernel_source, load_kernel, write
from tools.opencl import compile_kernel

LIBRARY = ctypes.CDLL("libamdhip64.so")
TYPES = ["uchar*", "char", "short", "float", "long", "pair", "uchar*", "uchar"]
NOT_READY = 600  # hipErrorNotReady
ILLEGAL_ADDRESS = 700  # hipErrorIllegalAddress
# A launch on one host array allocates, copies, finds the function, makes and records two events, and starts the kernel.
CALLS_BEFORE_THE_WAIT = 8


def variable(name):
    return ctypes.c_int.in_dll(LIBRARY, name)


def kernarg():
    return bytes((ctypes.c_ubyte * variable("kernarg_size").value).in_dll(LIBRARY, "kernarg"))


def loaded_image():
    size = ctypes.c_size_t.in_dll(LIBRARY, "image_size").value
    return ctypes.string_at(ctypes.c_void_p.in_dll(LIBRARY, "image"), size)


def received():
    """The kernarg bytes that a kernel would get from ROCm's runtime, which goes by the metadata that it was given.

    It copies only declared arguments. It takes each __local one to need as many bytes as the pointer has.
    """
    (segment,) = ELFFile(io.BytesIO(loaded_image())).iter_segments("PT_NOTE")
    (note,) = segment.iter_notes()
    (kernel,) = msgpack.unpackb(note["n_descdata"])["amdhsa.kernels"]
    result, lds = bytearray(kernel[".kernarg_segment_size"]), kernel[".group_segment_fixed_size"]
    for argument in kernel.get(".args", ()):
        place = slice(argument[".offset"], argument[".offset"] + argument[".size"])
        if argument.get(".address_space") == "local":
            result[place] = lds.to_bytes(argument[".size"], "little")
            lds += argument[".size"]
        elif not argument[".value_kind"].startswith("hidden_"):
            assert place.stop <= len(kernarg())
            result[place] = kernarg()[place]
    return result


def loaded_segments(data):
    """All but the headers, with which the first begins."""
    elf = ELFFile(io.BytesIO(data))
    headers_end = elf["e_phoff"] + elf["e_phnum"] * elf["e_phentsize"]
    return [
        (dict(segment.header), data[max(segment["p_offset"], headers_end) : segment["p_offset"] + segment["p_filesz"]])
        for segment in elf.iter_segments("PT_LOAD")
    ]


def undeclared_arguments():
    source = kernel_source("s_endpgm").replace("kernarg_size 0", "kernarg_size 24")
    source = source.replace("kernarg_segment_size: 0", "kernarg_segment_size: 24")
    for text in (source, source.replace(".args: []", "")):
        code, data = assemble_text(text), np.zeros(4, np.uint8)
        kernel = gcnasm.open_device("hip").load(code)["k"]
        kernel(1, 64, (data, np.int16(3), np.float64(0.5)))
        assert (data[0], received()[8:]) == (1, struct.pack("<h6xd", 3, 0.5))
        assert loaded_segments(loaded_image()) == loaded_segments(code.data)


def local_arguments():
    source = """__kernel void k(__global int *out, __local int *first, __local int *second) {
        __local int fixed[4];
        fixed[out[1]] = 1; first[out[2]] = 2; second[out[3]] = 3;
        out[0] = fixed[out[4]] + first[out[5]] + second[out[6]];
    }"""
    kernel = gcnasm.open_device("hip").load(compile_kernel(source, "gfx906"))["k"]
    kernel(1, 64, (np.zeros(8, np.int32), 256, 64))
    assert struct.unpack_from("<II", received(), 8) == (16, 16 + 256)
    assert (ctypes.c_uint * 7).in_dll(LIBRARY, "launch_shape")[6] == 256 + 64


def a_plain_code_object_is_not_changed():
    code = assemble_text(kernel_source("s_endpgm", ["int*"]))
    module = gcnasm.open_device("hip").load(code)
    assert loaded_image() == code.data and list(module) == ["k"]


def undeclared_arguments_of_version_2():
    text = """
        .hsa_code_object_version 2,1
        .hsa_code_object_isa 9,0,6,"AMD","AMDGPU"
        .p2align 8
        .globl k
        .amdgpu_hsa_kernel k
        k:
        .amd_kernel_code_t
          kernarg_segment_byte_size = 8
        .end_amd_kernel_code_t
        s_endpgm
        .amd_amdgpu_hsa_metadata
        { Version: [ 1, 0 ], Kernels: [ { Name: k, SymbolName: 'k@kd' } ] }
        .end_amd_amdgpu_hsa_metadata
    """
    with tempfile.TemporaryDirectory() as folder:
        data = clang_object(write(Path(folder), text), "gfx906:xnack-", "-mcode-object-version=2", clang="clang-14")
    with pytest.raises(gcnasm.LaunchError, match=r"would not pass on the arguments.*gcnasm disasm"):
        gcnasm.open_device("hip").load(gcnasm.CodeObject(data))["k"](1, 64, (np.zeros(4, np.uint8),))


def cpu_tensors():
    kernel, data = load_kernel("s_endpgm", ["uchar*"], device=gcnasm.open_device("hip")), np.zeros(4, np.uint8)
    kernel(1, 64, (OldTensor(data),))
    kernel(1, 64, (Tensor(data),))
    data.flags.writeable = False
    kernel(1, 64, (Tensor(data),))
    assert data[0] == 2


def arrays_on_other_devices():
    variable("gpus").value = 2
    first, second = gcnasm.open_device("hip:0"), gcnasm.open_device("hip:1")
    kernel, host = load_kernel("s_endpgm", ["uchar*"], device=second), np.zeros(4, np.uint8)
    here, there = second.to_device(host), first.to_device(host)
    refused = [
        (Tensor(host, device=(2, 1)), "CUDA GPU 1"),
        (Tensor(host, device=(10, 0)), "AMD GPU 0"),
        (Tensor(host, device=(8, 1)), "type 8"),
        (Interfaced(there.address), "another device"),
        (Interfaced(host.ctypes.data), "another device"),
    ]
    for value, words in refused:
        with pytest.raises(gcnasm.LaunchError, match=words):
            kernel(1, 64, (value,))
    kernel(1, 64, (Tensor(host, device=(10, 1)),))
    kernel(1, 64, (Interfaced(here.address),))
    assert (host[0], here.to_host()[0], there.to_host()[0]) == (1, 1, 0)


def the_thread_keeps_its_device():
    variable("gpus").value = 3
    variable("current_gpu").value = 2
    device = gcnasm.open_device("hip:1")
    kernel, array = load_kernel("s_endpgm", ["uchar*"], device=device), device.to_device(np.zeros(4, np.uint8))
    kernel(1, 64, (array,))
    assert (array.to_host()[0], variable("launch_gpu").value, variable("current_gpu").value) == (1, 1, 2)
    variable("calls_until_failure").value = 3
    with pytest.raises(gcnasm.LaunchError, match="memory is full"):
        kernel(1, 64, (array,))
    assert variable("current_gpu").value == 2


def operations_on_an_rdna_gpu():
    """The stand-in computes nothing, so this looks only at the launch."""
    from gcnasm import ops

    x = np.ones((2, 2), np.float32)
    device = gcnasm.open_device()
    ops.sgemm(x, x, device=device)
    (module,) = device.module_cache.values()
    assert (module.device.name, module["sgemm"].info.descriptor.wave_size) == ("hip", 32)
    assert list((ctypes.c_uint * 7).in_dll(LIBRARY, "launch_shape")) == [1, 1, 1, 256, 1, 1, 0]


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


def memory_by_address():
    device = gcnasm.open_device("hip")
    for check in memory_contract.CHECKS:
        check(device)
    gc.collect()
    assert variable("live").value == 0


def registered_memory_is_a_copy():
    memory = gcnasm.open_device("hip").memory
    host = np.zeros(16, np.uint8)
    registration = memory.register_host([HostBuffer("x", host[3:]), HostBuffer("y", host[8:])])
    first, second = registration.addresses
    assert second - first == 5
    assert first % 256 == (host.ctypes.data + 3) % 256
    memory.write(first, np.ones(13, np.uint8))
    memory.unregister_host(registration, copy_back=False)
    assert not host.any()
    assert variable("live").value == 0


def a_raw_dispatch():
    device = gcnasm.open_device("hip")
    kernel = load_kernel("s_endpgm", ["uchar*", "int"], device=device)
    address = device.memory.allocate(4, "bytes")
    device.memory.write(address, np.full(4, 6, np.uint8))
    packed = struct.pack("<Qi", address + 2, -5)
    device.dispatch(kernel, (3, 2, 1), (64, 1, 1), packed, dynamic_lds=32)
    assert kernarg() == packed
    assert list((ctypes.c_uint * 7).in_dll(LIBRARY, "launch_shape")) == [3, 2, 1, 64, 1, 1, 32]
    assert memory_contract.read(device.memory, address, 4) == [6, 6, 7, 6]
    with pytest.raises(gcnasm.LaunchError, match="only the emulator can profile"):
        device.dispatch(kernel, (1, 1, 1), (64, 1, 1), packed, profile=True)
    for option in ({"work_items": (50, 1, 1)}, {"is_cooperative": True}, {"output": print}):
        with pytest.raises(gcnasm.LaunchError, match="only the emulator takes"):
            device.dispatch(kernel, (1, 1, 1), (64, 1, 1), packed, **option)


def variables():
    device = gcnasm.open_device("hip")
    source = kernel_source("s_endpgm", ["uchar*"])
    module = device.load(assemble_text(source + memory_contract.VARIABLES).data)
    table = module.variable("table", np.uint8, (2, 2))
    table[1] = [5, 6]
    module["k"](1, 64, (table[1],))
    del module
    gc.collect()
    assert (table.to_host().tolist(), variable("live").value) == ([[10, 20], [6, 6]], 1)
    address = table.address
    del table
    gc.collect()
    assert (device.memory.find(address), variable("live").value) == (None, 0)
    with pytest.raises(gcnasm.LaunchError, match=r"exports no variable: add `\.globl alone`"):
        device.load(assemble_text(source + ".data\nalone: .long 1")).variable("alone", np.int32)


def packed_arguments_and_structures():
    class Pair(ctypes.Structure):
        _fields_ = (("count", ctypes.c_int), ("scale", ctypes.c_float))

    device = gcnasm.open_device("hip")
    kernel = load_kernel("s_endpgm", ["uchar*", "pair", "char", "float"], device=device)
    array = device.to_device(np.zeros(4, np.uint8))
    expected = struct.pack("<Qif?3xi", array.address, 3, 0.5, True, 9)
    with pytest.warns(gcnasm.ArgumentTypeWarning, match="p3"):
        kernel(1, 64, (array, Pair(3, 0.5), True, np.int32(9)))
    assert kernarg() == expected
    kernel(1, 64, kernarg=expected)
    assert (kernarg(), array.to_host()[0]) == (expected, 2)


def bf16_tensors_on_the_gpu():
    """PyTorch's __cuda_array_interface__ cannot name bf16 or fp8, and its DLPack can."""

    class Unnamed(Retyped):
        @property
        def __cuda_array_interface__(self):
            raise KeyError("no such type")

    class Untyped(Retyped):
        @property
        def __cuda_array_interface__(self):
            return {"data": (self._array.ctypes.data, False), "shape": (2,), "typestr": "<V2", "version": 2}

    kernel = load_kernel("s_endpgm", ["half*"], device=gcnasm.open_device("hip"))
    data = np.zeros(2, np.uint16)
    for kind in (Unnamed, Untyped):
        with pytest.warns(gcnasm.ArgumentTypeWarning, match="points to float16, and was given an array of bfloat16"):
            kernel(1, 64, (kind(data, code=4, device=(10, 0)),))
    assert data[0] == 2


def many_buffers():
    device = gcnasm.open_device("hip")
    arrays = [device.empty(2, np.int32) for _ in range(25_000)]
    for number, array in enumerate(arrays[::100]):
        array[1] = number
    assert [array[1:].to_host()[0] for array in arrays[::100]] == list(range(250))
    assert variable("live").value == 25_000


def launch_whose_wait_gives(status, **options):
    """It gives the finding, and the host array that the kernel has added to on the GPU."""
    kernel = load_kernel("s_endpgm", ["uchar*"], device=gcnasm.open_device("hip"))
    data = np.zeros(4, np.uint8)
    variable("failure").value = status
    variable("calls_until_failure").value = CALLS_BEFORE_THE_WAIT
    with pytest.raises(gcnasm.KernelFault) as caught:
        kernel(1, 64, (data,), **options)
    assert variable("kernarg_size").value == 8  # so the kernel has run
    (found,) = caught.value.diagnostics
    return found, data


def a_fault_copies_nothing_back():
    found, data = launch_whose_wait_gives(ILLEGAL_ADDRESS)
    gc.collect()
    assert (found.rule, data[0], variable("live").value) == ("gpu-fault", 0, 0)


def a_timeout_frees_nothing():
    found, data = launch_whose_wait_gives(NOT_READY, timeout=1e-9)
    gc.collect()
    assert (found.rule, data[0]) == ("timeout", 0)
    assert variable("live").value == 4  # the module, the copy and both events


if __name__ == "__main__":
    globals()[sys.argv[1]]()
