"""Run under `gcnasm exec`: calls every function with seeded nonsense, and then breaks the protocol itself."""

import ctypes
import os
import random
import socket
import struct
import sys

from gcnasm.hipserver.library import function_names

CALLS_OF_EACH = int(sys.argv[1])
# These would run the nonsense as code, or read it, in this process.
CALLED_HERE = ("hipLaunchByPtr", "hipLaunchHostFunc", "hipStreamAddCallback")

hip = ctypes.CDLL("libamdhip64.so")
generator = random.Random(1)
scratch = ctypes.create_string_buffer(1 << 21)


def made_by(function, *arguments):
    handle = ctypes.c_uint64()
    assert function(ctypes.byref(handle), *arguments) == 0
    return handle.value


def usable_values():
    module = made_by(hip.hipModuleLoad, b"kernel.co")
    kernel = made_by(hip.hipModuleGetFunction, ctypes.c_uint64(module), b"fill")
    memories = [made_by(hip.hipMalloc, 4096), made_by(hip.hipHostMalloc, 4096, 0)]
    return [module, kernel, *memories, made_by(hip.hipStreamCreate), made_by(hip.hipEventCreate)]


for name in function_names():
    if name in CALLED_HERE or "Graph" in name or "Tex" in name:
        continue
    values = [0, 0, 1, 1, 2, 3, 64, 4097, (1 << 31) + 1, 1 << 40, 1 << 63, (1 << 64) - 1, *usable_values()]
    values += [ctypes.addressof(scratch)] * 4
    for _ in range(CALLS_OF_EACH):
        struct.pack_into("<32Q", scratch, 0, *generator.choices(values, k=32))
        hip[name](*map(ctypes.c_uint64, generator.choices(values, k=14)))
    hip.hipDeviceReset()

folder = os.open(os.environ["GCNASM_HIP_SERVER"], os.O_PATH)
memory = os.open("/proc/self/mem", os.O_RDWR)
for greeting, descriptors, request in (
    (b"hello", [], b""),
    (struct.pack("<Q", 99), [memory], b""),
    (struct.pack("<Q", 6), [memory], b"short"),
    (struct.pack("<Q", 6), [memory], b"\xff" * 176),
):
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as connection:
        connection.connect(f"/proc/self/fd/{folder}/socket")
        socket.send_fds(connection, [greeting], descriptors)
        if request:
            connection.send(request)
        assert connection.recv(64) == b""
