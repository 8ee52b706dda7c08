"""A code object in device memory."""

import weakref
from dataclasses import replace

import numpy as np

from gcnasm.codeobject import CodeObject
from gcnasm.codeobject.elf import Binding, Relocation, Section
from gcnasm.codeobject.relocations import ABSOLUTE_TYPES, stored_bytes
from gcnasm.diagnostics import LaunchError
from gcnasm.emulator.backends.address_space import AddressSpace
from gcnasm.isa import Target

# The types of section that only a loader reads. They are not copied.
_FOR_THE_LOADER = ("SHT_NOTE", "SHT_DYNSYM", "SHT_STRTAB", "SHT_HASH", "SHT_GNU_HASH", "SHT_RELA")
# The sections that are marked writable only so that the loader can relocate them.
_READ_ONLY_ONCE_LOADED = (".data.rel.ro", ".dynamic", ".got", ".relro_padding")


class Image:
    """A loaded code object. Kernels can write to its variables, which keep their values from one launch to the next.

    Instructions are decoded from the file, so the code is copied here only when something could read it as data.
    """

    def __init__(self, code: CodeObject, device_target: Target | None, space: AddressSpace) -> None:
        self.code = code
        self.target = _running_target(code.target, device_target)  # the processor that runs it
        sections = [section for section in code.sections if section.is_loaded]
        self._memory = space.new_memory(code.image_size())
        self.address = space.map("the code object", self._memory, writable=_writable_offsets(sections))
        finalizer = weakref.finalize(self, space.unmap, self.address)
        finalizer.atexit = False

        self._uncopied_code = [section for section in sections if section.is_code and section.data]
        for section in sections:
            if not section.is_code and section.type not in _FOR_THE_LOADER:
                self._store(section.address, section.data)
        if code.relocations:  # they may point to the code, or change it
            self.copy_code()
        for relocation in code.relocations:
            self._relocate(relocation)

    def copy_code(self) -> None:
        """Makes the code readable as data, if it is not yet."""
        while self._uncopied_code:
            section = self._uncopied_code.pop()
            self._store(section.address, section.data)

    def _store(self, offset: int, data: bytes | memoryview) -> None:
        self._memory[offset : offset + len(data)] = np.frombuffer(data, np.uint8)

    def _relocate(self, relocation: Relocation) -> None:
        if relocation.type in ABSOLUTE_TYPES:
            place = self.address + relocation.offset
            data = stored_bytes(relocation.type, target=self._target_of(relocation), place=place)
            if relocation.offset + len(data) <= self._memory.size:
                self._store(relocation.offset, data)
                return
        raise LaunchError(
            f"{self.code.name} has a relocation (type {relocation.type} at {relocation.offset:#x}) "
            "that cannot be applied"
        )

    def _target_of(self, relocation: Relocation) -> int:
        """The device address that a relocation refers to. That of a weak symbol that nothing defines is null."""
        symbol = relocation.symbol
        if symbol.is_defined or not symbol.name:
            return self.address + symbol.address + relocation.addend
        if symbol.binding == Binding.WEAK:
            return 0
        raise LaunchError(f"{self.code.name} refers to {symbol.name}, and nothing defines it")


def _running_target(built_for: Target, device_target: Target | None) -> Target:
    """The device's processor and modes. What the device leaves open is as the code was built for."""
    if device_target is None:
        return built_for
    if device_target.sramecc is None:
        return replace(device_target, sramecc=built_for.sramecc)
    return device_target


def _writable_offsets(sections: list[Section]) -> range:
    """The part of the image that kernels can write. The linker puts all of it together."""
    variables = [
        section
        for section in sections
        if section.is_writable and section.size and not section.name.startswith(_READ_ONLY_ONCE_LOADED)
    ]
    start = min((section.address for section in variables), default=0)
    end = max((section.address + section.size for section in variables), default=0)
    return range(start, end)
