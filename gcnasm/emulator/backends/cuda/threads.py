"""Values that differ from thread to thread in a known way, and moves between threads in a known pattern."""

from collections.abc import Sequence
from typing import NamedTuple

from gcnasm.emulator.backends.cuda.function import PtxFunction
from gcnasm.emulator.backends.cuda.records import WARP
from gcnasm.emulator.ir import U32, U64, Bool
from gcnasm.emulator.ir.values import V

Halves = list[U32]  # a vector register: its value in lane t, and in a wave of 64 lanes that in lane t + 32

_THREAD_BITS = 5


class Source(NamedTuple):
    """Where one thread gets a value from."""

    register: int  # an index into a list of values that every thread has
    thread: int


def thread_number(fn: PtxFunction) -> U32:
    """Within the warp."""
    return fn.special("tid.x") & (WARP - 1)


def warp_number(fn: PtxFunction) -> U32:
    """Within the block, which makes it the wave's number in its workgroup."""
    return fn.special("tid.x") >> _THREAD_BITS


def warp_of_grid(fn: PtxFunction) -> U32:
    return fn.special("ctaid.x") * (fn.special("ntid.x") >> _THREAD_BITS) + warp_number(fn)


def own_bit(fn: PtxFunction, mask: U32) -> Bool:
    """The thread's bit of a dword that has one for each."""
    if mask.ref == U32.literal(-1):
        return fn.constant(Bool, 1)
    if mask.ref in fn.ballots:
        return fn.ballots[mask.ref]
    return (mask & (1 << thread_number(fn))) != 0


def among(fn: PtxFunction, are_chosen: Sequence[bool]) -> Bool:
    """Whether the thread is one of those that a list marks."""
    return own_bit(fn, fn.constant(U32, sum(1 << thread for thread in range(WARP) if are_chosen[thread])))


def by_thread(fn: PtxFunction, numbers: Sequence[int]) -> U32:
    """A number from 0 to 31 for each thread, of which only the low five bits are right."""
    thread = thread_number(fn)
    first = numbers[0]
    if all(number == (first + index) % WARP for index, number in enumerate(numbers)):
        return thread + first
    weights = [numbers[1 << bit] - first for bit in range(_THREAD_BITS)]
    sums = [first + sum(weight for bit, weight in enumerate(weights) if index >> bit & 1) for index in range(WARP)]
    total = fn.constant(U32, 0)
    if sums == list(numbers):  # as in every layout of a matrix
        for bit, weight in enumerate(weights):
            total += thread.field(bit, 1) * weight
        return total + first
    for bit in range(_THREAD_BITS):
        total |= among(fn, [bool(number >> bit & 1) for number in numbers]).to(U32) << bit
    return total


def from_thread(fn: PtxFunction, value: V, thread: U32) -> V:
    """For a value of 32 or 64 bits."""
    if value.llvm in ("i32", "float"):
        return fn.from_thread(value.view(U32), thread).view(type(value))
    low, high = (fn.from_thread((value.view(U64) >> shift).to(U32), thread).to(U64) for shift in (0, 32))
    return (low | (high << 32)).view(type(value))


def gather(fn: PtxFunction, registers: Sequence[V], sources: Sequence[Source]) -> V:
    """Gives each thread the value that its source names."""
    threads = [source.thread for source in sources]
    needed = sorted({source.register for source in sources})
    values = [registers[register] for register in needed]
    if threads != list(range(WARP)):
        thread = by_thread(fn, threads)
        values = [from_thread(fn, value, thread) for value in values]
    result = values[0]
    for register, value in zip(needed[1:], values[1:], strict=True):
        result = among(fn, [source.register == register for source in sources]).select(value, result)
    return result


def gather_at(fn: PtxFunction, registers: Sequence[V], positions: Sequence[int]) -> V:
    """The same, where the lanes of vector registers are counted end to end, and `registers` has their halves in turn."""
    return gather(fn, registers, [Source(*divmod(position, WARP)) for position in positions])


def from_lane(fn: PtxFunction, register: Halves, lane: U32) -> U32:
    """The value in a lane whose number is known only at run time. That wraps round."""
    low, *high = (fn.from_thread(half, lane) for half in register)
    return lane.bit(_THREAD_BITS).select(high[0], low) if high else low
