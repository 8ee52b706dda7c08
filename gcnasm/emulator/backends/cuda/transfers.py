"""The PTX that moves a lane's bytes, and the function that does so for an access of any kind.

That function first tries the case in which each lane's bytes lie together in a buffer's window, aligned as PTX needs.
Otherwise it goes by dwords or bytes, and stops the wave if one is outside every buffer.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gcnasm.emulator.backends.cuda import stops, threads
from gcnasm.emulator.backends.cuda.addressing import Memory, Reach
from gcnasm.emulator.backends.cuda.function import PtxFunction
from gcnasm.emulator.backends.cuda.records import WARP, Stop
from gcnasm.emulator.ir import U32, U64, Bool, Int, Variable
from gcnasm.emulator.semantics.memory import dwords_in

DWORD = 4  # bytes
_PTX_TYPES = {1: "u8", 2: "u16", 4: "u32", 8: "v2.u32", 16: "v4.u32"}  # by the bytes that they move


def widest_piece(size: int) -> int:
    return size if size in _PTX_TYPES else DWORD


class Direct(NamedTuple):
    """An access that has been checked. It moves a lane's bytes in one piece, or in several."""

    space: str  # as PTX names it
    pointer: Int
    offset: int  # from that
    piece: int  # bytes, to which it is aligned
    step: int  # from one piece to the next

    def load(self, is_wanted: Bool, defaults: Sequence[U32]) -> list[U32]:
        """A lane that is not wanted gets the defaults."""
        fn = self._fn
        loaded = []
        for offset, dwords in self._pieces(defaults):
            count = len(dwords)
            text = f"@${count} ld.{self._kind} {_listed(0, count)}, [${count + 1}+{offset}];"
            loaded += fn.ptx_updating(dwords, text, is_wanted, self.pointer)
        return loaded

    def store(self, is_wanted: Bool, data: Sequence[U32]) -> None:
        for offset, dwords in self._pieces(data):
            text = f"@$0 st.{self._kind} [$1+{offset}], {_listed(2, len(dwords))};"
            self._fn.ptx_effect(text, is_wanted, self.pointer, *dwords)

    @property
    def _fn(self) -> PtxFunction:
        assert isinstance(self.pointer.fn, PtxFunction)
        return self.pointer.fn

    @property
    def _kind(self) -> str:
        return f"{self.space}.{_PTX_TYPES[self.piece]}"

    def _pieces(self, dwords: Sequence[U32]) -> Iterator[tuple[int, Sequence[U32]]]:
        count = dwords_in(self.piece)
        for index, first in enumerate(range(0, len(dwords), count)):
            yield self.offset + index * self.step, dwords[first : first + count]


def _listed(first: int, count: int) -> str:
    """Operands of a PTX instruction, as a vector if there are several."""
    places = ", ".join(f"${first + index}" for index in range(count))
    return places if count == 1 else f"{{{places}}}"


class Kind(NamedTuple):
    """What one function is for."""

    reach: Reach
    space: str
    size: int
    writes: bool


class Transfer(NamedTuple):
    """The arguments for one half of an access. A store's data follows them."""

    address: U64
    moved: U32  # bytes. It is 0 in a lane that has nothing to do
    dword_stride: U32  # its low two bits have those of the offset in a swizzled buffer
    site: U32  # the instruction's address in the code object, plus the half


def transfer(memory: Memory, kind: Kind, arguments: Transfer, data: Sequence[U32] = ()) -> list[U32]:
    """Calls the function. A load gives its dwords."""
    helper = memory.fn.module.helper(kind, lambda name: _Writer(memory, kind, name).write())
    return memory.fn.call_helper(helper, *arguments, *data)


class _Writer:
    def __init__(self, memory: Memory, kind: Kind, name: str) -> None:
        dwords = dwords_in(kind.size)
        count = len(Transfer._fields)
        parameters = [U64, *[U32] * (count - 1 + dwords * kind.writes)]
        self._fn = fn = PtxFunction(memory.fn.module, name, parameters, 0 if kind.writes else dwords)
        self._memory = memory._replace(fn=fn)
        self._kind = kind
        self._transfer = Transfer(*fn.arguments[:count])
        self._data: list[U32] = fn.arguments[count:] or [fn.constant(U32, 0)] * dwords

    def write(self) -> PtxFunction:
        if self._kind.reach is not Reach.LDS:
            self._try_window()
        data = [self._fn.variable(dword) for dword in self._data]
        self._bit_by_bit(data)
        self._fn.give([] if self._kind.writes else [variable.get() for variable in data])
        return self._fn

    def _try_window(self) -> None:
        fn = self._fn
        _, space, size, writes = self._kind
        address, moved, dword_stride, _ = self._transfer
        piece = widest_piece(size)
        window = self._memory.window((address >> 32).to(U32), writes=writes).shortened(size - piece)
        pointer, in_bounds = window.at(address.to(U32))
        is_together = (dword_stride & ~3) == DWORD if size > DWORD else dword_stride.low(2) <= DWORD - size
        fits = in_bounds & (moved == size) & is_together & ((address.to(U32) & (piece - 1)) == 0)
        with fn.when(~fn.anywhere((moved != 0) & ~fits)):
            direct = Direct(space, pointer, 0, piece, piece)
            if writes:
                direct.store(moved != 0, self._data)
            fn.give([] if writes else direct.load(moved != 0, self._data))

    def _bit_by_bit(self, data: Sequence[Variable[U32]]) -> None:
        """In a swizzled buffer, an unaligned access goes on in the lane's own next dword, as it does on the CPU."""
        fn = self._fn
        reach, _, size, writes = self._kind
        address, moved, dword_stride, site = self._transfer
        lane = threads.thread_number(fn) + (site & 1) * WARP
        misalignment = dword_stride.low(2)
        by_dwords = ((misalignment | address.to(U32) | moved) & 3) == 0
        unit = by_dwords.select(moved.like(DWORD), 1)

        progress = fn.variable(moved.like(0))
        is_culprit = fn.variable(fn.constant(Bool, 0))
        with fn.forever() as loop:
            done = progress.get()
            is_moving = done < moved
            loop.exit_if(~fn.anywhere(is_moving))
            progress.set(done + unit)
            here = address + (done + ((misalignment + done) >> 2) * ((dword_stride & ~3) - DWORD)).to(U64)
            pointer, in_bounds = self._memory.generic_span(reach, here, lane, unit, writes=writes)
            is_culprit.set(is_culprit.get() | (is_moving & ~in_bounds))
            is_moving &= in_bounds
            self._move(data, done, pointer, is_moving & by_dwords, is_moving & ~by_dwords)
        with fn.when(fn.anywhere(is_culprit.get()), likely=False):
            reason = Stop.BAD_WRITE if writes else Stop.BAD_READ
            stops.stop(fn, reason, site & ~1, address, size, lane, is_culprit=is_culprit.get())

    def _move(self, data: Sequence[Variable[U32]], done: U32, pointer: Int, as_dword: Bool, as_byte: Bool) -> None:
        """The dword or the byte that lies `done` bytes into the data."""
        fn = self._fn
        shift = (done & 3) * 8
        if self._kind.writes:
            dword = data[0].get()
            for index in range(1, len(data)):
                dword = ((done >> 2) == index).select(data[index].get(), dword)
            text = "@$0 st.volatile.u32 [$2], $3; @$1 st.volatile.u8 [$2], $3;"
            fn.ptx_effect(text, as_dword, as_byte, pointer, dword >> shift)
            return
        text = "@$1 ld.volatile.u32 $0, [$3]; @$2 ld.volatile.u8 $0, [$3];"
        (piece,) = fn.ptx_updating([done.like(0)], text, as_dword, as_byte, pointer)
        for index, variable in enumerate(data):
            variable.set(variable.get() | ((done >> 2) == index).select(piece << shift, 0))
