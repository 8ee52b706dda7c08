"""What a watched launch records beside the machine's own state."""

from enum import IntEnum

from gcnasm.analysis import in_flight
from gcnasm.emulator.backends.cpu.state import POINTER, layout
from gcnasm.emulator.instrument.ops import InstrumentContext
from gcnasm.emulator.ir import U32, U64, Pointer, Record
from gcnasm.isa import registers as reg

WORDS = reg.END // 64  # in a set of registers
FROM_LDS = 1023  # in place of a register, in an origin


class Fault(IntEnum):
    UNDEFINED = 0
    IN_FLIGHT = 1
    LDS_RACE = 2
    GLOBAL_RACE = 3
    LDS_RANGE = 4
    BARRIER = 5
    STACK = 6


class Queue(IntEnum):
    VECTOR = in_flight.VMEM
    LDS = in_flight.LDS
    UNORDERED = in_flight.SMEM  # scalar loads, and flat ones that reach LDS: only lgkmcnt(0) ends them


# One for each site and kind of fault. It describes the first, and counts the lanes of all.
FINDING = layout(count="u8", group="u8", other="u8", detail="u8", wave="u4", lane="u4")

# One for each wave. An origin says where an undefined value was first read: an address, times 1024, plus a register.
SHADOW = layout(
    tainted=("u8", WORDS),  # the registers that have an undefined lane
    loading=("u8", WORDS),
    undefined=("u8", reg.END),  # lanes, or the bits of a lane mask
    origin=("u8", reg.END),
    load_lanes=("u8", reg.END),
    load_address=("u4", reg.END),
    load_queue=("u4", reg.END),
    load_ticket=("u8", reg.END),
    issued=("u8", len(Queue)),
    finished=("u8", len(Queue)),
    carried="u8",  # the undefined lanes of what the present instruction stores or loads
    unwritten=("u8", 4),  # the same for each dword of an LDS read
    carried_origin="u8",
    reached_lds="u4",
    group="u8",
)

# One for each worker. A watched launch runs on one thread, and its workers share what does not belong to a workgroup.
WATCH = layout(
    shadows=POINTER,
    findings=POINTER,
    reports="u8",
    checked_lanes="u8",  # of the present access, if it was interrupted
    stack_bytes="u4",  # for each lane
    lds_writers=POINTER,  # a stamp for each byte, since the last barrier
    lds_readers=POINTER,
    lds_defined=POINTER,
    lds_bytes="u4",
    lds_barriers="u4",
    lds_group="u8",
    cells=POINTER,  # for each slot of the address space, the last writer and first reader of each dword
    synchronised=POINTER,  # a byte for each workgroup
    barrier_number="u4",
    barrier_stamp="u4",
)

# A stamp is a site, times 64, plus these.
WAVE_BITS, ATOMIC = 31, 32


def watch_of(context: InstrumentContext) -> Record:
    return context.record


def shadow_of(context: InstrumentContext) -> Record:
    return Record(watch_of(context).fixed("shadows") + context.wave.fixed("index") * SHADOW.itemsize, SHADOW)


def site_of(context: InstrumentContext) -> U32:
    return context.site


def stamp_of(context: InstrumentContext) -> U32:
    stamp: U32 = site_of(context) * 64 + context.wave.fixed("index") + 1
    return stamp


def item(record: Record, name: str, index: U32 | int) -> Pointer:
    """An element of one of a shadow's arrays."""
    return record.place(name) + index * SHADOW[name].base.itemsize


def report(
    context: InstrumentContext, fault: Fault, lanes: U64, other: U64 | U32 | int = 0, detail: U64 | U32 | int = 0
) -> None:
    index = site_of(context).to(U64) * len(Fault) + int(fault)
    finding = Record(watch_of(context).fixed("findings") + index * FINDING.itemsize, FINDING)
    with context.fn.when(finding["count"] == 0):
        finding["group"], finding["wave"] = context.worker()["next_group_number"] - 1, context.wave["index"]
        finding["lane"], finding["other"], finding["detail"] = lanes.trailing_zeros(), other, detail
    finding["count"] += lanes.count_ones()
    watch_of(context)["reports"] += 1
