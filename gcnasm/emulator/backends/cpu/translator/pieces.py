"""Cuts a block into the parts from which translated code is made.

A run is one loop over the lanes. It ends around a store that might alias another access, since the lanes are taken a
chunk at a time. A piece is some runs whose scalar work can all be done first, with the WAVE ops that follow them. It
ends at a write to EXEC, and at a scalar use of a lane mask that it made. Guards stand at the start of a piece, before
anything has changed. A stretch is the pieces that make one function.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gcnasm.emulator.backends.cpu.translator.liveness import EXEC, reads_and_writes, registers
from gcnasm.emulator.ir.ops import Op, Place, Storage, Style
from gcnasm.emulator.semantics.memory import address_inputs

_LONGEST = 1200  # ops in a function: compile time grows faster than their number


class Piece(NamedTuple):
    """Its LANE and SCALAR ops are those from `start` to `tail`, and WAVE ops follow them up to `stop`."""

    start: int
    tail: int
    stop: int


def stretches(ops: Sequence[Op]) -> list[list[Piece]]:
    found: list[list[Piece]] = []
    for piece in _pieces(ops):
        last = found[-1] if found else None
        goes_on = last and last[-1].stop == piece.start and not ops[piece.start - 1].type.ends_turn
        if last and goes_on and piece.stop - last[0].start <= _LONGEST:
            last.append(piece)
        else:
            found.append([piece])
    return found


def _pieces(ops: Sequence[Op]) -> Iterator[Piece]:
    start = 0
    while start < len(ops):
        stop = tail = _end_of_lane_work(ops, start)
        while stop < len(ops) and ops[stop].type.style is Style.WAVE and not ops[stop].type.is_large:
            stop += 1
            if ops[stop - 1].type.ends_turn or stop - start >= _LONGEST:
                break
        if stop > start:
            yield Piece(start, tail, stop)
        start = max(stop, start + 1)


def _end_of_lane_work(ops: Sequence[Op], start: int) -> int:
    masks: set[int] = set()
    mask_bits, wrote_exec = 0, False
    end = min(len(ops), start + _LONGEST)
    for index in range(start, end):
        handler, args, _ = ops[index]
        if handler.style is Style.WAVE or (wrote_exec and handler.style is Style.LANE):
            return index
        reads, writes = reads_and_writes(ops[index])
        pairs = list(zip(handler.ports, args, strict=True))
        if (reads | writes) & mask_bits and any(
            registers(port, arg) & mask_bits and (port.place is not Place.MASK or arg not in masks)
            for port, arg in pairs
        ):
            return index
        wrote_exec |= bool(writes & EXEC)
        for port, arg in pairs[: len(handler.outputs)]:
            if port.place is Place.MASK:
                masks.add(arg)
                mask_bits |= registers(port, arg)
    return end


def runs(ops: Sequence[Op], piece: Piece) -> list[list[int]]:
    """The indices of each run's LANE ops."""
    found: list[list[int]] = []
    reads: set[Storage] = set()
    writes: set[Storage] = set()
    for index in range(piece.start, piece.tail):
        handler = ops[index].type
        if handler.style is Style.LANE:
            if not found or handler.reads & writes or handler.writes & (reads | writes):
                found.append([])
                reads, writes = set(), set()
            found[-1].append(index)
            reads |= handler.reads
            writes |= handler.writes
    return found


def address_work(ops: Sequence[Op], piece: Piece) -> tuple[set[int], int]:
    """The LANE ops of a piece that lead to addresses, and the registers from before the piece that they read."""
    found: set[int] = set()

    def walk_back(wanted: int) -> int:
        for index in reversed(range(piece.start, piece.tail)):
            op = ops[index]
            reads, writes = reads_and_writes(op)
            leads_there, wanted = writes & wanted, wanted & ~writes
            if op.type.access:
                for port, arg in address_inputs(op):
                    wanted |= registers(port, arg)
            elif leads_there and op.type.style is Style.LANE:
                found.add(index)
                wanted |= reads
        return wanted

    inputs = walk_back(0)
    return found, inputs | walk_back(inputs)  # the piece may be a loop, in which one round feeds the next
