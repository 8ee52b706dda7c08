"""A code object in device memory."""

import weakref
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gcnasm.codeobject import CodeObject
from gcnasm.codeobject.elf import Relocation, Section
from gcnasm.diagnostics import LaunchError
from gcnasm.emulator.backends.cpu.address_space import AddressSpace
from gcnasm.emulator.backends.cpu.host_memory import fresh_memory
from gcnasm.isa import Target

_WEAK = 2  # a symbol's binding
_FOR_THE_LOADER = ("SHT_NOTE", "SHT_DYNSYM", "SHT_STRTAB", "SHT_HASH", "SHT_GNU_HASH", "SHT_RELA")
_READ_ONLY_ONCE_LOADED = (".data.rel.ro", ".dynamic", ".got", ".relro_padding")


class _Absolute(NamedTuple):
    """What a relocation stores: some bytes of an address, shifted right."""

    shift: int
    size: int


# See "Relocation Records" in LLVM's AMDGPU user guide.
_RELOCATIONS = {1: _Absolute(0, 4), 2: _Absolute(32, 4), 3: _Absolute(0, 8), 6: _Absolute(0, 4), 13: _Absolute(0, 8)}


class Image:
    """A loaded code object. Kernels can write to its variables, which keep their values from one launch to the next.

    `target` is the processor that runs it. Instructions are decoded from the file, so the code is copied here only when
    something could read it as data.
    """

    def __init__(self, code: CodeObject, device: Target | None, space: AddressSpace) -> None:
        self.code = code
        self.target = _running_target(code.target, device)
        loaded = [section for section in code.sections if section.is_loaded]
        self._memory = fresh_memory(code.image_size())
        self.address = space.map("the code object", self._memory, writable=_variables(loaded))
        weakref.finalize(self, space.unmap, self.address).atexit = False

        self._code_left = [section for section in loaded if section.is_code and section.data]
        for section in loaded:
            if not section.is_code and section.type not in _FOR_THE_LOADER:
                self._copy(section)
        if code.relocations:  # which may point to the code, or change it
            self.copy_code()
        for relocation in code.relocations:
            self._relocate(relocation)

    def copy_code(self) -> None:
        while self._code_left:
            self._copy(self._code_left.pop())

    def _copy(self, section: Section) -> None:
        data = np.frombuffer(section.data, np.uint8)
        self._memory[section.address : section.address + data.size] = data

    def _relocate(self, relocation: Relocation) -> None:
        offset, kind, symbol, addend = relocation
        how = _RELOCATIONS.get(kind)
        if how is None or offset + how.size > self._memory.size:
            raise LaunchError(f"{self.code.name} has a relocation (type {kind} at {offset:#x}) that cannot be applied")
        is_missing = symbol.name and not symbol.section
        if is_missing and symbol.binding != _WEAK:
            raise LaunchError(f"{self.code.name} refers to {symbol.name}, and nothing defines it")
        value = 0 if is_missing else self.address + symbol.address + addend
        self._memory[offset : offset + how.size] = list(
            ((value >> how.shift) % 256**how.size).to_bytes(how.size, "little")
        )


def _running_target(built_for: Target, device: Target | None) -> Target:
    """The device's processor, in the device's modes, or where it has none, in those that the code was built for."""
    if device is None:
        return built_for
    return replace(device, sramecc=built_for.sramecc if device.sramecc is None else device.sramecc)


def _variables(loaded: list[Section]) -> range:
    """The part of the image that kernels can write. The linker puts all of it together."""
    sections = [
        section
        for section in loaded
        if section.is_writable and section.size and not section.name.startswith(_READ_ONLY_ONCE_LOADED)
    ]
    if not sections:
        return range(0)
    return range(
        min(section.address for section in sections), max(section.address + section.size for section in sections)
    )
