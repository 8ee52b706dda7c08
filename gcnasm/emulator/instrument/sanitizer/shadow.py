"""Shadow memory: what the sanitizer records beside the machine's own state, and how its ops reach that."""

from enum import Enum
from typing import Generic

from gcnasm.emulator.backends.cpu.state import POINTER, layout
from gcnasm.emulator.instrument.ops import InstrumentContext
from gcnasm.emulator.ir import U8, U32, U64, Bool, Pointer, Record
from gcnasm.emulator.ir.values import V
from gcnasm.isa import Event
from gcnasm.isa import registers as reg

WORD_BITS = 64
SET_WORDS = reg.END // WORD_BITS  # in a set of registers
MOST_QUEUES = 2 * len(Event)  # see queues.py
LDS_READ_DWORDS = 4  # the most that one instruction reads for a lane

# The sanitizer's record, of which each worker has one. Workers share what does not belong to a workgroup.
RECORD = layout(
    waves=POINTER,  # a WAVE_SHADOW for each
    faults=POINTER,  # see faults.py
    reports="u8",  # how many times it has recorded a fault
    stack_bytes="u4",  # that each lane may use
    # LDS
    lds_bytes="u4",
    lds_writers=POINTER,  # for each byte, the LdsStamp of its last write since the last barrier
    lds_readers=POINTER,  # and of its first read
    lds_is_defined=POINTER,  # a byte for each byte
    lds_barriers="u4",  # the worker's count of barriers, when the stamps were last cleared
    lds_group="u8",  # the `group_tag` of the workgroup that `lds_is_defined` is about
    # Buffers
    cell_table=POINTER,  # for each slot of the address space, a pointer to a CELL for each dword, or null
    signals=POINTER,  # a byte of Signal flags for each workgroup
    unshadowed_address="u8",  # in the buffer whose cells an op has stopped to ask for
    checked_lanes="u8",  # those that the op had done by then
    # The first wave to reach the present barrier
    barrier_number="u4",
    barrier_site="u4",
    barrier_wave="u4",
)

# The last write to a dword of a buffer, and its first read. Each is a GlobalStamp.
CELL = layout(writer="u8", reader="u8")

# The comments are in WaveShadow.
WAVE_SHADOW = layout(
    has_undefined=("u8", SET_WORDS),
    loading=("u8", SET_WORDS),
    undefined_lanes=("u8", reg.END),
    origin=("u8", reg.END),
    load_lanes=("u8", reg.END),
    load_address=("u4", reg.END),
    load_queue=("u4", reg.END),
    load_ticket=("u8", reg.END),
    issued=("u8", MOST_QUEUES),
    finished=("u8", MOST_QUEUES),
    unwritten_lds=("u8", LDS_READ_DWORDS),
    undefined_data="u8",  # the lanes in which what the present instruction stores or loads is undefined
    data_origin="u8",  # and the Origin of that
    reached_lds="u4",  # whether the present instruction is a flat one that has gone to LDS
    group="u8",  # the `group_tag` of the workgroup that all this is about
)


class Action(Enum):
    """What an access does, as far as races care."""

    READ = "read"
    WRITE = "write"
    ATOMIC = "atomic"
    POLL = "poll"  # a load past the caches, by which a workgroup can see what another has just written

    @property
    def writes(self) -> bool:
        return self in (Action.WRITE, Action.ATOMIC)


class Array(Generic[V]):
    """An array in a record, for generated code."""

    def __init__(self, record: Record, name: str, element: type[V]) -> None:
        self._record = record
        self._name = name
        self._element = element

    def place(self, index: U32 | int = 0) -> Pointer:
        return self._record.place(self._name) + index * (self._element.width // 8)

    def __getitem__(self, index: U32 | int) -> V:
        return self.place(index).load(self._element)

    def __setitem__(self, index: U32 | int, value: V) -> None:
        self.place(index).store(value)


class RegisterSet:
    """A set of registers in a record, with a bit for each."""

    def __init__(self, record: Record, name: str) -> None:
        self.words = Array(record, name, U64)

    def has(self, register: U32) -> Bool:
        return self.words[register // WORD_BITS].bit((register % WORD_BITS).to(U64))

    def put(self, register: U32, is_member: Bool) -> None:
        word = register // WORD_BITS
        position = (register % WORD_BITS).to(U64)
        others = self.words[word] & ~(position.like(1) << position)
        self.words[word] = others | (is_member.to(U64) << position)


class WaveShadow(Record):
    """The shadow of the wave that is running. Its arrays are attributes, and its other fields are a Record's."""

    def __init__(self, context: InstrumentContext) -> None:
        super().__init__(
            context.record.fixed("waves") + context.wave.fixed("index") * WAVE_SHADOW.itemsize, WAVE_SHADOW
        )
        self.has_undefined = RegisterSet(self, "has_undefined")  # those with any undefined lane
        self.loading = RegisterSet(self, "loading")  # those with a load that has not been waited for

        # For each register. In a scalar one, the lanes are the bits of the lane mask that it is part of.
        self.undefined_lanes = Array(self, "undefined_lanes", U64)
        self.origin = Array(self, "origin", U64)  # a packed Origin, or 0 while nothing has read it

        # For each register that is loading.
        self.load_lanes = Array(self, "load_lanes", U64)
        self.load_address = Array(self, "load_address", U32)  # of the instruction
        self.load_queue = Array(self, "load_queue", U32)
        self.load_ticket = Array(self, "load_ticket", U64)  # how many the queue had issued, with this load

        # For each queue, how many instructions have joined it, and how many of those are known to be done.
        self.issued = Array(self, "issued", U64)
        self.finished = Array(self, "finished", U64)

        # For each dword of the present LDS read, the lanes that have found it undefined.
        self.unwritten_lds = Array(self, "unwritten_lds", U64)

    def set_undefined(self, register: U32, lanes: U64, origin: U64) -> None:
        self.undefined_lanes[register] = lanes
        self.origin[register] = origin
        self.has_undefined.put(register, lanes != 0)


def group_tag(context: InstrumentContext) -> U64:
    """It differs from one workgroup to the next, and from the zeros of new memory."""
    return context.group_number() + 1


def every_lane_if(condition: Bool) -> U64:
    """A mask of all ones, or of none."""
    return -condition.to(U64)


def lane_bit(lane: U32) -> U64:
    return lane.fn.constant(U64, 1) << lane.to(U64)


def is_unchanged(context: InstrumentContext, memory: Pointer, data: Pointer, lane: U32, size: int) -> Bool:
    """Whether a lane is about to store the bytes that are in memory already. `data` is its first vector register."""
    same = context.fn.constant(Bool, 1)
    for dword, start in enumerate(range(0, size, 4)):
        count = min(size - start, 4)
        stored = context.lane_place(data, lane, dword).load(U8, count)
        same &= ((memory + start).load(U8, count) == stored).all()
    return same
