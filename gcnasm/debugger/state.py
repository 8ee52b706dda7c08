"""A wave as a user of the debugger sees it. It is a copy, and so can still be read after the launch has gone on."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gcnasm.codeobject.source_map import Frame
from gcnasm.debugger.names import Extent, Registers, Symbols, registers_named, widened
from gcnasm.debugger.points import Point
from gcnasm.debugger.shadows import PendingLoad, Shadow
from gcnasm.diagnostics import Diagnostic, UsageError
from gcnasm.emulator.backends.cpu.wave_view import Dwords, WaveView
from gcnasm.emulator.ir import slots
from gcnasm.emulator.lowering import LoweredKernel
from gcnasm.isa import Isa
from gcnasm.isa import registers as reg
from gcnasm.runtime.arrays import element_type
from gcnasm.runtime.host_memory import Bytes

Reason = Literal["breakpoint", "watchpoint", "step", "trap", "finding", "fault", "interrupt", "timeout"]


class WatchedAccess(NamedTuple):
    """What the first lane that hit a watchpoint did to the watched bytes."""

    extent: Extent
    before: bytes
    after: bytes


class Contents(NamedTuple):
    """Copies of all that a wave holds."""

    scalars: Dwords  # by their numbers in isa/registers.py, with MODE
    vectors: Dwords  # a row for each
    lds: Bytes
    shadow: Shadow

    @classmethod
    def of(cls, wave: WaveView, shadow: Shadow) -> "Contents":
        scalars = np.zeros(max(reg.V0, slots.MODE + 1), np.uint32)
        scalars[: wave.sgprs.size] = wave.sgprs
        scalars[slots.MODE] = wave.mode
        return cls(scalars, wave.vgprs.copy(), wave.lds[: shadow.lds_is_defined.size].copy(), shadow)


@dataclass(frozen=True, eq=False, kw_only=True)
class WaveState:
    """One wave, before the instruction at `address` in the code object."""

    group: int  # its workgroup's number, counting in x first
    group_id: tuple[int, ...]  # and that one's x, y and z
    wave: int  # within the workgroup
    address: int
    is_at_barrier: bool
    depth: int = field(repr=False)  # which of its frames `file` and `line` are those of
    contents: Contents = field(repr=False)
    lowered: LoweredKernel = field(repr=False)

    @property
    def isa(self) -> Isa:
        return self.lowered.isa

    @cached_property
    def frames(self) -> list[Frame]:
        """The instruction's own line, and then that of each macro call or inlined call that led to it."""
        source_map = self.lowered.code.source_map
        inlined = source_map.inlined_calls(self.address)
        frames = source_map.frames(self.address) + [Frame(call.origin.file, call.origin.line) for call in inlined]
        for depth, call in enumerate(inlined):
            frames[depth] = replace(frames[depth], macro=call.function)
        return frames

    @cached_property
    def frame(self) -> Frame | None:
        own_frames = self.lowered.code.source_map.frames(self.address)
        return own_frames[self.depth] if own_frames else None

    @property
    def file(self) -> str | None:
        return self.frame.file if self.frame else None

    @property
    def line(self) -> int | None:
        return self.frame.line if self.frame else None

    @property
    def instruction(self) -> str:
        inst = self.lowered.instruction(self.address)
        return self.isa.format(inst) if inst else "no instruction"

    @cached_property
    def symbols(self) -> Symbols:
        return self.lowered.code.source_map.symbols(self.address)

    @property
    def exec(self) -> int:
        return int.from_bytes(self.contents.scalars[reg.EXEC :][: self.isa.mask_dwords].tobytes(), "little")

    @property
    def active(self) -> NDArray[np.bool_]:
        """Whether each lane is on."""
        return self._by_lane(np.array(self.exec, np.uint64))

    @property
    def loads(self) -> list[PendingLoad]:
        return self.contents.shadow.loads

    def registers(self, name: str) -> Registers:
        if not isinstance(name, str):
            raise UsageError(f'a register is named by a str, as in "v3", and not by a {type(name).__name__}')
        return registers_named(name, self.symbols, self.isa)

    def read(self, name: str, dtype: DTypeLike = np.uint32) -> NDArray[Any]:
        """A vector register gives a value for each lane, or a row of them if it holds several. A scalar one gives its own.

        A type that is wider than what is named takes in the registers that follow.
        """
        element = element_type(dtype)
        registers = self.registers(name)
        if registers.half is None and registers.size == 1 and element.itemsize > 4:
            registers = widened(registers, element.itemsize // 4, self.isa)
        data = np.ascontiguousarray(self.dwords(registers).T).view(np.uint8)
        if registers.half is not None:
            data = np.ascontiguousarray(data[:, 2 * registers.half :][:, :2])
        if not element.itemsize or data.shape[1] % element.itemsize:
            raise UsageError(f"{name} holds {data.shape[1]} bytes, which is no whole number of {element}")
        values = data.view(element)
        if not registers.is_vector:
            return values.reshape(-1).copy()
        return values[:, 0].copy() if values.shape[1] == 1 else values.copy()

    def undefined(self, name: str) -> NDArray[np.bool_]:
        """For each lane, whether any part of a register has never been given a value. A scalar one has one answer."""
        return self.undefined_lanes(self.registers(name))

    def undefined_lanes(self, registers: Registers, *, wholly: bool = False) -> NDArray[np.bool_]:
        halves = self._undefined_halves(registers)
        return np.asarray(halves.all(axis=(0, 1)) if wholly else halves.any(axis=(0, 1)))

    def lds(self, dtype: DTypeLike = np.uint8) -> NDArray[Any]:
        """All of its workgroup's."""
        element = element_type(dtype)
        data = self.contents.lds
        return data[: data.size - data.size % max(element.itemsize, 1)].view(element).copy()

    def dwords(self, registers: Registers) -> Dwords:
        """A row for each register, with a column for each lane, or just one."""
        if registers.is_vector:
            return self.contents.vectors[registers.first - reg.V0 :][: registers.size]
        return self.contents.scalars[registers.first :][: registers.size, np.newaxis]

    def _undefined_halves(self, registers: Registers) -> NDArray[np.bool_]:
        """By register, then by half, and then by lane as in `dwords`."""
        by_byte = self.contents.shadow.undefined[registers.first :][: registers.size]
        by_half = by_byte[:, 0::2] | by_byte[:, 1::2]
        if registers.half is not None:
            by_half = by_half[:, registers.half, np.newaxis]
        return self._by_lane(by_half) if registers.is_vector else (by_half != 0)[..., np.newaxis]

    def _by_lane(self, masks: NDArray[np.uint64]) -> NDArray[np.bool_]:
        lanes = np.arange(self.isa.wave_size, dtype=np.uint64)
        return ((masks[..., np.newaxis] >> lanes) & np.uint64(1)).astype(np.bool_)


@dataclass(frozen=True, eq=False, kw_only=True)
class Stop(WaveState):
    """The wave that has stopped a launch, and why. Only at a watchpoint has its instruction already run."""

    reason: Reason
    point: Point | None = None  # that it has hit
    lanes: tuple[int, ...] = ()  # those in which that one's condition holds, or which touch what it watches
    access: WatchedAccess | None = None
    findings: tuple[Diagnostic, ...] = ()
