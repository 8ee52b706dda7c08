"""The memory of a launch, by the names that a user has for it: arguments, variables, LDS arrays and addresses."""

import re
from typing import Any

import numpy as np

from gcnasm.codeobject.metadata import number_type_named
from gcnasm.debugger.names import LDS, LDS_START, Extent, Symbols, evaluate, register_symbols
from gcnasm.debugger.state import WaveState
from gcnasm.diagnostics import UsageError, did_you_mean, join
from gcnasm.runtime import Device, Kernel, Launch
from gcnasm.runtime.arguments import PackedArguments
from gcnasm.runtime.host_memory import Bytes
from gcnasm.runtime.number_types import dtype_name_of, dtype_named

_PLACE = re.compile(r"[*&$]?\s*(?P<base>[sv]\[[^\]]*\]|[\w.$]+)\s*(?:\[(?P<index>[^\]]+)\]|(?P<offset>[+-].+))?")
_NUMBERED_PAIR = re.compile(r"s\[.*\]|s[0-9]+")


class NamedMemory:
    """`buffers` has the arguments and the module's variables."""

    def __init__(self, device: Device, kernel: Kernel, launch: Launch, arguments: PackedArguments) -> None:
        self._device = device
        code = kernel.loaded.code
        self.symbols_at_entry = code.source_map.symbols(kernel.info.first_address)
        self.buffers = {LDS: Extent(LDS, LDS_START, 0, kernel.info.lds_bytes + launch.dynamic_lds)}
        self._shapes: dict[str, tuple[int, ...]] = {}
        self._target = kernel.info.descriptor.target
        for name, variable in code.variables.items():
            self.buffers[name] = Extent(name, kernel.loaded.address_of(variable), 0, variable.size)
        numbers = {argument.offset: number for number, argument in enumerate(kernel.info.arguments, start=1)}
        for position, (argument, _, array) in enumerate(arguments.arrays, start=1):
            name = argument.name or f"arg{numbers.get(argument.offset, position)}"
            address = int.from_bytes(arguments.kernarg[argument.offset :][: argument.size], "little")
            self.buffers[name] = Extent(name, address, 0, array.nbytes, array.dtype)
            self._shapes[name] = array.shape

    def find(self, place: str, wave: WaveState | None) -> Extent:
        """Takes `NAME`, `NAME[INDEX]` or `NAME+BYTES`. A name may also be an address, or a pair of SGPRs with one."""
        match = _PLACE.fullmatch(place.strip())
        if not match:
            raise UsageError(f"memory is named as in y, y[12], y+48, lds+64 or 0x10000000000, and cannot be {place!r}")
        symbols = wave.symbols if wave else self.symbols_at_entry
        base = self._base(match["base"], symbols, wave)
        size = base.element_size
        if match["index"]:
            indices = [evaluate(index, symbols) for index in match["index"].split(",")]
            return base.part(self._flat_index(match["base"], indices) * size, size)
        if not match["offset"] and self.is_named_by(place, wave):
            return base.part(0, None)
        offset = evaluate(f"0{match['offset'] or ''}", symbols)
        return base.part(offset, max(min(size, base.size - offset), 1))

    def is_named_by(self, place: str, wave: WaveState | None) -> bool:
        """Whether a text begins with the name of a buffer or of an LDS array."""
        match = _PLACE.fullmatch(place.strip())
        return bool(match and (match["base"] in self.buffers or match["base"] in self.lds_arrays(wave)))

    def lds_arrays(self, wave: WaveState | None) -> dict[str, Extent]:
        """Those that the kernel's signature declares, and that have any bytes in this launch."""
        lds = self.buffers[LDS]
        symbols = wave.symbols if wave else self.symbols_at_entry
        arrays = {name: symbol for name, symbol in symbols.items() if symbol.space == "lds" and symbol.size != 0}
        return {
            name: lds.part(array.value, array.size)._replace(dtype=self._dtype_called(array.type_name))
            for name, array in arrays.items()
            if array.value < lds.size
        }

    def _dtype_called(self, type_name: str | None) -> np.dtype[Any] | None:
        number_type = number_type_named(type_name) if type_name else None
        return dtype_named(dtype_name_of(number_type, self._target)) if number_type else None

    def _flat_index(self, name: str, indices: list[int]) -> int:
        """One index counts through a whole array."""
        if len(indices) == 1:
            return indices[0]
        shape = self._shapes.get(name)
        if shape is None:
            raise UsageError(f"{name} has no shape, so it takes one index")
        if len(indices) != len(shape) or not all(0 <= index < size for index, size in zip(indices, shape, strict=True)):
            raise UsageError(f"{name} has the shape {shape}, and so no element {indices}")
        return int(np.ravel_multi_index(indices, shape))

    def rest_from(self, extent: Extent) -> Extent:
        """All of its buffer, from its start on."""
        whole = self.buffers.get(extent.name) or self._holding(extent.address)
        return whole.part(extent.offset, None)._replace(dtype=extent.dtype)

    def moved_from(self, earlier: Extent) -> Extent:
        """The same bytes as in another run of the launch, whose arguments had other addresses."""
        return earlier._replace(start=self.buffers[earlier.name].start) if earlier.name in self.buffers else earlier

    def read(self, extent: Extent, lds: Bytes | None) -> Bytes:
        """A copy. `lds` is that of the present workgroup, if there is one."""
        if not extent.is_lds:
            data = np.empty(extent.size, np.uint8)
            self._device.memory.read(extent.address, data)
            return data
        if lds is None:
            raise UsageError("LDS belongs to a workgroup, and none is running")
        return lds[extent.offset : extent.offset + extent.size].copy()

    def describe(self, address: int) -> str | None:
        """As in `y+0x40`, if an address lies in a buffer."""
        found = self._named_at(address)
        return str(found) if found else None

    def _base(self, name: str, symbols: Symbols, wave: WaveState | None) -> Extent:
        known = self.buffers | self.lds_arrays(wave)
        if name in known:
            return known[name]
        if name[0].isdigit():
            return self._holding(evaluate(name, symbols) % (1 << 64))
        if wave and (_NUMBERED_PAIR.fullmatch(name) or name in register_symbols(symbols)):
            if wave.registers(name).is_vector:
                raise UsageError(f"{name} has an address for each lane: print it, and give one of those")
            return self._holding(int(wave.read(name, np.uint64)[0]))
        raise UsageError(
            f"there is no buffer {name}: {did_you_mean(name, known) or f'there are {join(list(known)[:20])}'}"
        )

    def _named_at(self, address: int) -> Extent | None:
        for buffer in self.buffers.values():
            if 0 <= address - buffer.start < buffer.size:
                return buffer.part(address - buffer.start, None)
        return None

    def _holding(self, address: int) -> Extent:
        """From an address to the end of its buffer."""
        if named := self._named_at(address):
            return named
        buffer = self._device.memory.find(address)
        if buffer is None:
            raise UsageError(f"no buffer lies at {address:#x}; an address in LDS is written as in lds+64")
        return Extent(buffer.name, buffer.address, 0, buffer.size).part(address - buffer.address, None)
