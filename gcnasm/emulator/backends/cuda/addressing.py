"""From a device address to the GPU's memory, with the check of its bounds.

An access whose bytes lie together in a buffer's window, aligned as PTX needs, is made in line. Any other calls a function that
goes by dwords or bytes, and stops the wave if one is outside every buffer.
"""

from enum import Enum
from typing import NamedTuple

from gcnasm.emulator.backends.address_space import FIRST_DIVIDED_SLOT, SLOT_BYTES, entry_number
from gcnasm.emulator.backends.cuda import stops, threads
from gcnasm.emulator.backends.cuda.function import Module, PtxFunction
from gcnasm.emulator.backends.cuda.records import BOUNDS, SCRATCH_ADDRESS, WINDOW, Shape, Stop, offset_in
from gcnasm.emulator.backends.port_values import join_dwords
from gcnasm.emulator.ir import U32, U64, Bool, Int, slots

WIDEST_ACCESS = 4  # dwords for each lane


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

    def lds_pointer(self, offset: U32) -> U32:
        """In PTX's shared space."""
        return self.fn.ptx(U32, "mov.u32 $0, lds;") + offset

    def generic_span(self, reach: Reach, address: U64, lane: U32, size: U32, *, writes: bool) -> Span:
        """With a pointer that PTX can use without being told its space. In scratch, the bytes must be within one dword."""
        fn = self.fn
        offset = address.to(U32)
        in_lds = fn.ptx(U64, "cvta.shared.u64 $0, lds;") + offset.to(U64)
        if reach is Reach.LDS:
            return Span(in_lds, fn.constant(Bool, 1))
        found = self.global_span(address, size, writes=writes)
        if reach is Reach.GLOBAL:
            return found
        lds = Span(in_lds, offset.to(U64) + size.to(U64) <= fn.of_launch(U32, "lds_bytes").to(U64))
        for aperture, span in (
            (slots.SHARED_APERTURE, lds),
            (slots.PRIVATE_APERTURE, self.scratch_span(offset, lane, size)),
        ):
            is_here = (address >> 32) == aperture
            found = Span(is_here.select(span.pointer, found.pointer), is_here.select(span.in_bounds, found.in_bounds))
        return found

    def slow_access(self, reach: Reach, *, writes: bool) -> PtxFunction:
        """The function for accesses that cannot be made in line. `SlowAccess` has its arguments, and a store's data follows."""
        module = self.fn.module
        return module.helper((reach, writes), lambda name: self._write_slow_access(module, name, reach, writes=writes))

    def _write_slow_access(self, module: Module, name: str, reach: Reach, *, writes: bool) -> PtxFunction:
        """In a swizzled buffer, an unaligned access goes on in the lane's own next dword, as it does on the CPU."""
        parameters = [U64, *[U32] * (len(SlowAccess._fields) - 1 + WIDEST_ACCESS * writes)]
        fn = PtxFunction(module, name, parameters, 0 if writes else WIDEST_ACCESS)
        access = SlowAccess(*fn.arguments[: len(SlowAccess._fields)])
        zero = fn.constant(U32, 0)
        data = [fn.variable(dword) for dword in fn.arguments[len(access) :] or [zero] * WIDEST_ACCESS]
        lane = threads.thread_number(fn) + access.site.field(_SITE_HALF, 1) * 32
        misalignment = access.dword_stride.low(2)
        by_dwords = ((misalignment | access.address.to(U32) | access.moved) & 3) == 0
        unit = by_dwords.select(zero.like(4), 1)

        progress = fn.variable(zero)
        with fn.forever() as loop:
            done = progress.get()
            is_moving = done < access.moved
            loop.exit_if(~fn.anywhere(is_moving))
            progress.set(done + unit)
            here = access.address + (done + ((misalignment + done) >> 2) * ((access.dword_stride & ~3) - 4)).to(U64)
            span = self._replace(fn=fn).generic_span(reach, here, lane, unit, writes=writes)
            is_bad = is_moving & ~span.in_bounds
            with fn.when(fn.anywhere(is_bad), likely=False):
                reason = Stop.BAD_WRITE if writes else Stop.BAD_READ
                size = access.site.field(_SITE_SIZE, 5)
                stops.stop(fn, reason, access.instruction, access.address, size, lane, is_culprit=is_bad)
            conditions = (is_moving & by_dwords, is_moving & ~by_dwords)
            shift = (done & 3) * 8
            if writes:
                dword = data[0].get()
                for index in range(1, WIDEST_ACCESS):
                    dword = ((done >> 2) == index).select(data[index].get(), dword)
                text = "@$0 st.volatile.u32 [$2], $3; @$1 st.volatile.u8 [$2], $3;"
                fn.ptx_effect(text, *conditions, span.pointer, dword >> shift)
            else:
                text = "@$1 ld.volatile.u32 $0, [$3]; @$2 ld.volatile.u8 $0, [$3];"
                (piece,) = fn.ptx_updating([zero], text, *conditions, span.pointer)
                for index, variable in enumerate(data):
                    variable.set(variable.get() | ((done >> 2) == index).select(piece << shift, 0))
        fn.give([] if writes else [variable.get() for variable in data])
        return fn


_SITE_HALF = 0
_SITE_SIZE = 1


class SlowAccess(NamedTuple):
    """What one half of an access gives to the slow function. They are few, since each call must set them all."""

    address: U64
    moved: U32  # bytes. It is 0 in a lane that has nothing to do there
    dword_stride: U32  # its low two bits have those of the offset in a swizzled buffer
    instruction: U32
    site: U32  # from `site_of`


def site_of(half: int, size: int) -> int:
    return (half << _SITE_HALF) | (size << _SITE_SIZE)
