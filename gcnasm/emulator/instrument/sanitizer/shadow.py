"""Shadow memory: what the sanitizer records beside the machine's own state, and how its ops reach that."""

from enum import Enum
from functools import reduce
from operator import or_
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
LDS_READ_BYTES = 16  # the most that one instruction reads for a lane
MOST_WAVES = 32  # in a workgroup
REMEMBERED_WRITES = 64  # of a workgroup: see signals.py

# The sanitizer's record, of which each worker has one. Workers share what does not belong to a workgroup.
RECORD = layout(
    waves=POINTER,  # a WAVE_SHADOW for each
    faults=POINTER,  # see faults.py
    has_failed=POINTER,  # a dword that all workers share, which is set at any fault that is more than a note
    reports="u8",  # how many times it has recorded a fault
    has_new_fault="u4",  # it is set when a site first has a kind of fault, and only a debugger clears it
    stack_bytes="u4",  # that each lane may use
    varying_ids="u4",  # a bit for each axis along which the block is more than 1
    # LDS
    lds_bytes="u4",
    lds_writers=POINTER,  # for each byte, the LdsStamp of its last write since the last barrier
    lds_readers=POINTER,  # and of its first read
    lds_has_writers="u4",  # whether there may be any such stamp
    lds_has_readers="u4",
    lds_has_survivors="u4",  # and any that was left between the two halves of a split barrier
    lds_is_defined=POINTER,  # a byte for each byte
    lds_defined_bytes="u4",  # at least so many at its start are defined
    lds_log=POINTER,  # see lds_read_log.py
    lds_log_bytes="u4",
    lds_logged_from="u4",  # the offsets between which all that the log has lies
    lds_logged_to="u4",
    lds_barriers="u4",  # the worker's count of barriers, when the stamps were last cleared
    lds_group="u8",  # the `group_tag` of the workgroup that `lds_is_defined` is about
    lds_far="u4",  # the offset from which no workgroup has LDS
    lds_write_times=POINTER,  # for each byte, the clock of the wave that left its stamp: see lds_order.py
    lds_read_times=POINTER,
    lds_loads=POINTER,  # for each dword, the LoadStamp of the last load to it: see lds_loads.py
    lds_load_queue="u4",  # which those loads join
    # Buffers
    cell_table=POINTER,  # for each slot of the address space, a pointer to a CELL for each dword, or null
    saved_table=POINTER,  # only in a trial, which has marks in place of cells: see trial/marks.py
    signals=POINTER,  # a SIGNALS for each workgroup: see signals.py
    store_queue="u4",  # which stores join
    store_waves=("u4", REMEMBERED_WRITES),  # for each of the workgroup's latest stores, the wave that made it
    store_tickets=("u4", REMEMBERED_WRITES),  # and the low bits of its place in that wave's queue
    unshadowed_address="u8",  # in the buffer whose cells an op has stopped to ask for
    unshadowed_writes="u4",  # whether it writes there
    checked_lanes="u8",  # those that the op had done by then
    grid_counter="u8",  # the device address at which a cooperative launch's workgroups count themselves in, or 0
    last_arrival="u4",  # the count that the last of them finds there
    ends_grid_barrier="u4",  # whether an op has stopped to say that the last is arriving
    # The first wave to reach the present barrier
    barrier_number="u4",
    barrier_site="u4",
    barrier_wave="u4",
)

# The last write to a dword of a buffer, and its first read. Each is a GlobalStamp.
CELL = layout(writer="u8", reader="u8")

# A wave's arrival at a barrier, with the counts of the queue that loads to LDS join.
ARRIVAL = layout(barrier_number="u4", site="u4", clock="u4", issued="u4", finished="u4")

# The comments are in WaveShadow.
WAVE_SHADOW = layout(
    has_undefined=("u8", SET_WORDS),
    loading=("u8", SET_WORDS),
    undefined_lanes=("u8", 4 * reg.END),
    origin=("u8", reg.END),
    load_lanes=("u8", reg.END),
    load_address=("u4", reg.END),
    load_queue=("u4", reg.END),
    load_ticket=("u8", reg.END),
    issued=("u8", MOST_QUEUES),
    finished=("u8", MOST_QUEUES),
    unwritten_lds=("u8", LDS_READ_BYTES),
    known_times=("u4", MOST_WAVES),
    passed_times=("u4", MOST_WAVES),
    arrivals=(ARRIVAL, 2),  # at its last two barriers, by whether their numbers are odd
    clock="u4",  # how many LDS accesses it has made, in a kernel that may order them with flags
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
    ATOMIC_READ = "atomic read"  # a load that is made to run beside atomic updates
    POLL = "poll"  # a load of a flag, by which a wave waits for what another has written
    ATOMIC_POLL = "atomic poll"  # an atomic update that does the same, as one that takes a lock does

    @property
    def writes(self) -> bool:
        return self in (Action.WRITE, Action.ATOMIC, Action.ATOMIC_POLL)

    @property
    def is_atomic(self) -> bool:
        return self not in (Action.READ, Action.WRITE)

    @property
    def polls(self) -> bool:
        return self in (Action.POLL, Action.ATOMIC_POLL)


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
    """The shadow of a wave, by default the running one. Its arrays are attributes, and the rest is a Record."""

    def __init__(self, context: InstrumentContext, wave: U32 | None = None) -> None:
        index = context.wave.fixed("index") if wave is None else wave
        super().__init__(context.record.fixed("waves") + index * WAVE_SHADOW.itemsize, WAVE_SHADOW)
        self._all_lanes = context.all_lanes
        self.has_undefined = RegisterSet(self, "has_undefined")  # those with any undefined lane
        self.loading = RegisterSet(self, "loading")  # those with a load that has not been waited for

        # For each byte of each register. In a scalar one, the lanes are the bits of the lane mask that it is part of.
        self.undefined_lanes = Array(self, "undefined_lanes", U64)
        # For each register.
        self.origin = Array(self, "origin", U64)  # a packed Origin, or 0 while nothing has read it

        # For each register that is loading.
        self.load_lanes = Array(self, "load_lanes", U64)
        self.load_address = Array(self, "load_address", U32)  # of the instruction
        self.load_queue = Array(self, "load_queue", U32)
        self.load_ticket = Array(self, "load_ticket", U64)  # how many the queue had issued, with this load

        # For each queue, how many instructions have joined it, and how many of those are known to be done.
        self.issued = Array(self, "issued", U64)
        self.finished = Array(self, "finished", U64)

        # For each byte of the present LDS read's result, the lanes that have found it undefined.
        self.unwritten_lds = Array(self, "unwritten_lds", U64)

        # For each wave of the workgroup, the clock up to which its LDS accesses come before this wave's next one;
        # and that up to which they come before the accesses of any wave that waits for this one.
        self.known_times = Array(self, "known_times", U32)
        self.passed_times = Array(self, "passed_times", U32)

    def undefined(self, register: U32) -> U64:
        """A vector with the undefined lanes of each of a register's four bytes."""
        return self.undefined_lanes.place(4 * register).load(U64, 4)

    def set_undefined(self, register: U32, lanes_by_byte: U64, origin: U64) -> None:
        lanes_by_byte &= self._all_lanes
        self.undefined_lanes.place(4 * register).store(lanes_by_byte)
        self.origin[register] = origin
        self.has_undefined.put(register, (lanes_by_byte != 0).any())

    def arrival(self, barrier_number: U32) -> Record:
        return Record(self.place("arrivals") + (barrier_number % 2) * ARRIVAL.itemsize, ARRIVAL)


def in_any(lanes_by_byte: U64) -> U64:
    """The lanes that any element of a vector has."""
    return reduce(or_, (lanes_by_byte.lane(byte) for byte in range(lanes_by_byte.lanes)))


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
