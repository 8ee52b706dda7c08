"""The fat binaries, kernels and variables that a program's start-up code has registered.

native/hip.c only logs them, since a library may register 50,000 kernels and launch three.
"""

import struct
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from gcnasm import limits
from gcnasm.hipserver.call_sites import Call
from gcnasm.hipserver.client import LOG, Client
from gcnasm.hipserver.images import Image
from gcnasm.hipserver.status import invalid_value
from gcnasm.runtime import Kernel, Module

_ENTRY = struct.Struct("<I4x QQQ")  # its kind, its fat binary's wrapper, its host address, and the address of its name


class _Kind(IntEnum):
    FAT_BINARY = 0
    KERNEL = 1
    VARIABLE = 2
    UNREGISTERED = 3


@dataclass(eq=False)
class FatBinary:
    """The device code of one source file, which is loaded when it is first needed."""

    wrapper: int  # its address
    is_registered: bool = True
    image: Image | None = None
    module: Module | None = None
    kernels: dict[int, Kernel] = field(default_factory=dict)  # those that have been used, by host address
    managed: dict[str, int] = field(default_factory=dict)  # the address of each __managed__ variable, by its name


class Symbol(NamedTuple):
    """A kernel or a variable."""

    fat_binary: FatBinary
    name_address: int


class Registrations:
    """What one process has registered. Each method first catches up with the log, as of a call."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._length = 0  # of the log, as far as it has been read
        self._fat_binaries: dict[int, FatBinary] = {}  # by wrapper
        self._kernels: dict[int, Symbol] = {}  # by host address
        self._variables: dict[int, Symbol] = {}

    def fat_binaries(self, call: Call) -> dict[int, FatBinary]:
        self._catch_up(call)
        return self._fat_binaries

    def kernel(self, host_address: int, call: Call) -> Symbol | None:
        self._catch_up(call)
        return _registered(self._kernels, host_address)

    def variable(self, host_address: int, call: Call) -> Symbol | None:
        self._catch_up(call)
        return _registered(self._variables, host_address)

    def _catch_up(self, call: Call) -> None:
        address, length = LOG.unpack_from(call.request)
        if length <= self._length:
            return
        if length > limits.HIP_REGISTRATIONS:
            raise invalid_value(f"finds {length:,} kernels and variables; the limit is {limits.HIP_REGISTRATIONS:,}")
        log = self._client.read(address + self._length * _ENTRY.size, (length - self._length) * _ENTRY.size)
        self._length = length
        for kind, wrapper, host_address, name_address in _ENTRY.iter_unpack(log):
            fat_binary = self._fat_binaries.get(wrapper)
            if fat_binary is None:
                if kind == _Kind.FAT_BINARY:
                    self._fat_binaries[wrapper] = FatBinary(wrapper)
            elif kind == _Kind.UNREGISTERED:
                self._fat_binaries.pop(wrapper).is_registered = False
            elif kind in (_Kind.KERNEL, _Kind.VARIABLE):
                symbols = self._kernels if kind == _Kind.KERNEL else self._variables
                if not _registered(
                    symbols, host_address
                ):  # each file that uses a template registers it; the first counts
                    symbols[host_address] = Symbol(fat_binary, name_address)


def _registered(symbols: dict[int, Symbol], host_address: int) -> Symbol | None:
    symbol = symbols.get(host_address)
    return symbol if symbol and symbol.fat_binary.is_registered else None
