"""From a device address to the GPU's memory, with the check of its bounds."""

from enum import Enum
from typing import NamedTuple

from gcnasm.emulator.backends.address_space import FIRST_DIVIDED_SLOT, SLOT_BYTES, entry_number
from gcnasm.emulator.backends.cuda import threads
from gcnasm.emulator.backends.cuda.function import PtxFunction
from gcnasm.emulator.backends.cuda.records import (
    BOUNDS,
    LAUNCH,
    LDS_MARGIN,
    SCRATCH_ADDRESS,
    WINDOW,
    WINDOW_LINES,
    Shape,
    offset_in,
)
from gcnasm.emulator.backends.port_values import join_dwords
from gcnasm.emulator.ir import U32, U64, Bool, Int, slots


class Reach(Enum):
    """What an address can lead to."""

    GLOBAL = "global"
    FLAT = "flat"  # or by the apertures, to LDS and scratch
    LDS = "lds"  # it is an offset there, and has been put in range


class Span(NamedTuple):
    """Some bytes at a device address."""

    pointer: Int
    in_bounds: Bool  # whether they all are. If not, the pointer must not be used


class Window(NamedTuple):
    """A WINDOW record. An aligned access lies in it if its first byte does."""

    pointer: U64
    start: U32
    size: U32

    def at(self, offset: U32) -> Span:
        """For an offset in its slot."""
        within = offset - self.start
        return Span(self.pointer + within.to(U64), within < self.size)

    def shortened(self, count: int) -> "Window":
        """For an access whose last piece begins so many bytes after its first."""
        return self._replace(size=self.size.call("usub.sat", count))

    def from_base(self, offset: U32) -> "Window":
        """The part from an offset in its slot on, in which offsets count from there. It is empty if that is outside."""
        pointer, is_inside = self.at(offset)
        return Window(pointer.view(U64), offset.like(0), is_inside.select(self.size - (offset - self.start), 0))


class Memory(NamedTuple):
    """Writes the code that finds addresses, for a kernel with waves of so many lanes."""

    fn: PtxFunction
    shape: Shape
    lanes: int

    def _own(self, pointer: U64, slot: U32) -> U64:
        """A table's pointer, moved to the warp's own part if it is to scratch."""
        if not self.shape.scratch_bytes:
            return pointer
        return pointer + (slot == SCRATCH_ADDRESS // SLOT_BYTES).select(self._scratch_offset(), 0)

    def _scratch_offset(self) -> U64:
        return threads.warp_of_grid(self.fn).to(U64) * (self.shape.scratch_bytes * self.lanes)

    def window(self, slot: U32, *, writes: bool) -> Window:
        fn = self.fn
        entry = fn.of_launch(U64, "window_table") + slot.min(FIRST_DIVIDED_SLOT).to(U64) * (2 * WINDOW.itemsize)
        text = f"ld.global.nc.v4.u32 {{$0, $1, $2, $3}}, [$4+{WINDOW.itemsize * writes}];"
        low, high, start, size = fn.ptx_across_threads(U32, 4, text, entry)
        return Window(self._own(join_dwords([low, high]).view(U64), slot), start, size)

    def cached_window(self, slot: U32, *, writes: bool) -> Window:
        """It is empty if the cache does not have it."""
        fn = self.fn
        line = slot % WINDOW_LINES
        record = fn.ptx(U32, "mov.u32 $0, launch;")
        cached_slot = fn.ptx(U32, f"ld.const.u32 $0, [$1+{offset_in(LAUNCH, 'cached_slots')}];", record + line * 4)
        offset = offset_in(LAUNCH, "cached_windows") + WINDOW.itemsize * writes
        entry = record + line * (2 * WINDOW.itemsize)
        pointer = fn.ptx(U64, f"ld.const.u64 $0, [$1+{offset}];", entry)
        bounds = fn.ptx(U64, f"ld.const.u64 $0, [$1+{offset + offset_in(WINDOW, 'start')}];", entry)
        start, size = bounds.to(U32), (bounds >> 32).to(U32)
        return Window(self._own(pointer, slot), start, (cached_slot == slot).select(size, 0))

    def global_span(self, address: U64, size: U32, *, writes: bool) -> Span:
        """By the slot table, which knows every byte."""
        fn = self.fn
        entry = (
            fn.of_launch(U64, "slot_table") + entry_number(address) * (2 * BOUNDS.itemsize) + BOUNDS.itemsize * writes
        )
        start, length = fn.ptx_across_threads(U64, 2, "ld.global.nc.v2.u64 {$0, $1}, [$2];", entry)
        pointer = fn.ptx(U64, f"ld.global.nc.u64 $0, [$1+{offset_in(BOUNDS, 'pointer')}];", entry)
        within = address - start
        in_bounds = (within < length) & (within + size.to(U64) <= length)
        return Span(self._own(pointer, (address >> 32).to(U32)) + within, in_bounds)

    def scratch_span(self, offset: U32, lane: U32, size: int | U32) -> Span:
        """The pointer is to the first dword. A lane's next one is 4 bytes on for each lane of the wave."""
        fn = self.fn
        bytes_per_lane = self.shape.scratch_bytes
        first = fn.of_launch(U64, "scratch") + self._scratch_offset()
        swizzled = (offset & ~3) * self.lanes + lane * 4 + (offset & 3)
        return Span(first + swizzled.to(U64), (offset < bytes_per_lane) & (offset + size <= bytes_per_lane))

    def lds_bytes(self) -> U32:
        known = self.shape.lds_bytes
        return self.fn.of_launch(U32, "lds_bytes") if known is None else self.fn.constant(U32, known)

    def lds_pointer(self, offset: U32) -> U32:
        """In PTX's shared space."""
        return self.fn.ptx(U32, f"mov.u32 $0, lds+{LDS_MARGIN};") + offset

    def generic_span(self, reach: Reach, address: U64, lane: U32, size: U32, *, writes: bool) -> Span:
        """With a pointer that PTX can use without being told its space. In scratch, the bytes must be within one dword."""
        fn = self.fn
        offset = address.to(U32)
        in_lds = fn.ptx(U64, "cvta.shared.u64 $0, lds;") + (offset + LDS_MARGIN).to(U64)
        if reach is Reach.LDS:
            return Span(in_lds, fn.constant(Bool, 1))
        found = self.global_span(address, size, writes=writes)
        if reach is Reach.GLOBAL:
            return found
        lds = Span(in_lds, offset.to(U64) + size.to(U64) <= self.lds_bytes().to(U64))
        for aperture, span in (
            (slots.SHARED_APERTURE, lds),
            (slots.PRIVATE_APERTURE, self.scratch_span(offset, lane, size)),
        ):
            is_here = (address >> 32) == aperture
            found = Span(is_here.select(span.pointer, found.pointer), is_here.select(span.in_bounds, found.in_bounds))
        return found
