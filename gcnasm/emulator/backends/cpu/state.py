"""The structures that Python and the generated code share."""

from enum import IntEnum
from typing import Any

import numpy as np

from gcnasm.emulator.ir import slots
from gcnasm.emulator.ir.ops import Op, Place

WIDEST_WAVE = 64  # lanes for which a register has room. Code takes the wave's own size from its Context
POINTER = np.dtype(np.uint64, metadata={"pointer": True})

VECTOR_STRIDE = 320  # bytes: five cache lines, so that the same lanes of many registers do not share a cache set

# A device address is a slot number and a 32-bit offset. The flat apertures lie above all slots.
ADDRESS_SLOTS = slots.SHARED_APERTURE

# An LDS read needs no branch: its address is clamped, and zeros lie on both sides of the real bytes.
LDS_MARGIN = slots.PAST_ANY_LDS
LDS_SINK = 2 * LDS_MARGIN  # past the reach of any read
LDS_ALLOCATION = 3 * LDS_MARGIN + 64


class Status(IntEnum):
    """Why generated code gave control back."""

    READY = 0  # the wave can go on, after others have had a turn
    BARRIER = 1
    ENDED = 2
    DONE = 3  # no workgroup is left
    PAUSED = 4  # the worker's time slice is over
    UNKNOWN_CODE = 5  # a jump to code that has not been lowered
    BAD_ACCESS = 6
    UNSUPPORTED = 7  # an instruction that cannot run
    INSTRUMENT = 8  # an instrument's op has asked for a stop
    WAITING = 9  # the workgroup has done nothing lately but poll global memory
    UNFORESEEN_MODE = 10  # s_setreg has turned on something that the kernel was lowered without


class FaultKind(IntEnum):
    READ = 0
    WRITE = 1
    MISALIGNED_ATOMIC = 2


def layout(**fields: Any) -> np.dtype[np.void]:
    return np.dtype(
        [(name, *(kind if isinstance(kind, tuple) else (kind,))) for name, kind in fields.items()], align=True
    )


# One step of a lowered instruction. Its handler ends by jumping to the handler of the next.
OP = layout(handler=POINTER, address="u4", args=("u4", 13))

# The offsets in a slot at which what can be read ends, and at which what can be written ends and begins.
ADDRESS_SLOT = layout(host=POINTER, readable="i8", writable="i8", first_writable="u4", is_shared="u4")

ACCESS_SIZES = (1, 2, 4, 8, 12, 16)
LAST_PLACES = 256
NO_FAULT = 0xFFFFFFFF

WAVE = layout(
    vectors=("u4", (slots.VECTOR_SLOTS, VECTOR_STRIDE // 4)),
    entry_ids=("u4", (3, WIDEST_WAVE)),  # v0 to v2 at the start
    entry_scalars=("u4", 32),
    # What a memory access hands to its out-of-line half: the addresses and bytes of some lanes, and their data.
    low=("u4", WIDEST_WAVE),
    high=("u4", WIDEST_WAVE),
    room=("u4", WIDEST_WAVE),
    data=("u4", (4, WIDEST_WAVE)),
    zeros=("u4", 8),
    sink=("u4", 8),
    last_places=("u4", LAST_PLACES),  # where some accesses last were, for fetching ahead
    next_op=POINTER,
    status="u4",
    fuel="i4",
    entry_exec="u8",
    entry_mode="u4",
    float_mode="u4",  # what the host's floating-point unit is set to
    index="u4",
    stopped_at="u4",
    fault_instruction="u4",  # the address of the earliest one that made a bad access, or NO_FAULT
    fault_lane="u4",
    fault_address="u8",
    fault_size="u4",
    fault_kind="u4",
    worker=POINTER,
    instrumentation=POINTER,
    slot_table=POINTER,
    lds=POINTER,
    lds_size="u4",
    scratch_size="u4",  # for each lane
    scratch=POINTER,
    code_base="u8",  # the device address of the code object
    code_size="u8",
    block_table=POINTER,  # for each dword of the code object, the first op of the block that starts there
    visits=POINTER,  # and how often it was entered
    scratch_address="u8",  # on the device
    gather=(POINTER, len(ACCESS_SIZES)),
    scatter=(POINTER, len(ACCESS_SIZES)),
    next_wave=POINTER,  # the workgroup's waves make a ring
    scalars=("u4", slots.SCALAR_SLOTS),  # at the start of a cache line; the constants follow
)

WORKER = layout(
    first_wave=POINTER,
    current_wave=POINTER,  # whose turn it is
    wave_count="u4",
    waves_running="u4",
    waves_at_barrier="u4",  # at a barrier
    barriers="u4",  # released so far, counting the start of each workgroup
    entry="u4",
    id_registers="u4",  # how many of v0 to v2 are set
    group_id_slots=("u4", 3),
    grid=("u4", 3),
    group_id=("u4", 3),
    next_group_id=("u4", 3),
    turn_length="i4",  # ops that a wave may run before the next has a turn
    turn_fuel="i4",  # what is left of that, if the present turn was interrupted
    polls="u4",  # rounds of polling global memory, since a wave last used up a turn
    fuel="i8",
    slice_length="i8",
    clock="u8",  # the ops of earlier slices
    group_counter=POINTER,  # shared by all workers: the first workgroup that none has taken
    group_count="u8",
    batch_size="u8",
    next_group_number="u8",
    batch_end="u8",
    groups_started="u8",
    groups_finished="u8",
)


def offset_of(structure: np.dtype[np.void], name: str) -> int:
    assert structure.fields
    return int(structure.fields[name][1])


SCALARS_AT = offset_of(WAVE, "scalars")


def scalar_offset(slot: int) -> int:
    return SCALARS_AT + 4 * slot


def vector_offset(slot: int) -> int:
    return VECTOR_STRIDE * slot


def encoded_args(op: Op) -> list[int]:
    """An op's arguments as its record has them: numbers as dwords, and slots as byte offsets in the wave."""
    encoded = []
    for port, arg in zip(op.type.ports, op.args, strict=True):
        if port.place is Place.NUMBER:
            encoded.append(arg & 0xFFFFFFFF)
        else:
            encoded.append(vector_offset(arg) if port.place is Place.VECTOR else scalar_offset(arg))
    return encoded
