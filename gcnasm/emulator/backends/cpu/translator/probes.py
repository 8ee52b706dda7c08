"""The ops that profile a block. Each counts what it sees in a PROBE of its own, whose host address is in its record."""

from typing import Any

from gcnasm.emulator.backends.address_space import ADDRESS_SLOTS
from gcnasm.emulator.backends.cpu import state
from gcnasm.emulator.backends.cpu.context import Context, wave_op
from gcnasm.emulator.ir import U32, U64, Bool, Pointer, Record
from gcnasm.emulator.ir.ops import NUMBER, VECTOR, Access, Addressing, OpType, Storage, Style, declaration
from gcnasm.emulator.semantics.memory import ADDRESS_PORTS, LaneAddresses, lane_addresses

_SHORTEST_PERIOD = 8  # lanes: the narrowest chunk of any host

# How often something held. In a vote, that is whether a vector was equal to the candidate.
TALLY = state.layout(
    candidate=("u4", state.WIDEST_WAVE),  # the vector that leads the vote
    held="u8",
    failed="u8",
    lead="u8",  # by how much the candidate leads
)

# What one probe has seen. Each kind of probe uses only some of the fields.
PROBE = state.layout(
    condition=TALLY,  # whether all lanes were on, or an access was in bounds
    chunk_pattern=TALLY,  # a vote on each lane's distance from the first of its chunk
    wave_pattern=TALLY,  # a vote on each lane's distance from the first of the wave
    period=TALLY,  # a vote on the number of lanes after which the values repeat
)


def probe_args(address: int) -> tuple[int, int]:
    """The host address of a PROBE, as the two numbers that each of these ops takes."""
    return address & 0xFFFFFFFF, address >> 32


@wave_op(NUMBER, NUMBER)
def entry_probe(context: Context, probe_low: U32, probe_high: U32) -> None:
    """Begins a segment. It counts the visits that the interpreter takes, and whether all lanes are on."""
    _count(_tally(probe_low, probe_high, "condition"), context.exec() == context.all_lanes)


@wave_op(VECTOR, NUMBER, NUMBER)
def register_probe(context: Context, register: Pointer, probe_low: U32, probe_high: U32) -> None:
    """Looks for the lane pattern of a register from which addresses will be made."""
    values = register.load(U32, context.lanes)
    _vote(_tally(probe_low, probe_high, "chunk_pattern"), _distances(values, context.width))
    _vote(_tally(probe_low, probe_high, "wave_pattern"), _distances(values, context.lanes))
    _vote(_tally(probe_low, probe_high, "period"), _period(values).splat(1))


@declaration
def access_probe(access: Access) -> OpType:
    """Comes before a load or a store, with the same address inputs, and looks at its addresses."""

    def body(context: Context, probe_low: U32, probe_high: U32, *operands: Any) -> None:
        addresses = lane_addresses(access.addressing, *operands)
        in_bounds = _looks_in_bounds(context, access, addresses)
        _count(_tally(probe_low, probe_high, "condition"), (in_bounds | ~context.active).all())
        with context.fn.when((context.active & in_bounds).all()):
            _vote(_tally(probe_low, probe_high, "chunk_pattern"), _distances(addresses.low, context.width))

    inputs = (NUMBER, NUMBER, *ADDRESS_PORTS[access.addressing])
    return OpType(Style.LANE, (), inputs, body, writes=frozenset({Storage.PROFILE}))


def _looks_in_bounds(context: Context, access: Access, addresses: LaneAddresses) -> Bool:
    """Whether each lane would be likely to pass the guards of a plain move. It need not be exact."""
    if access.addressing is Addressing.LDS and access.writes:
        lds_size: U32 = context.wave.fixed("lds_size")
        return addresses.addresses() + access.size <= lds_size.to(U64)
    if access.addressing is Addressing.LDS:  # a read may stray well into the zeros on either side
        below = state.LDS_MARGIN // 2
        above = state.LDS_MARGIN * 3 // 4
        return addresses.low + below < below + above
    in_bounds = (addresses.addresses() >> 32) < ADDRESS_SLOTS  # not in an aperture
    if addresses.in_range is not None and addresses.dword_stride is not None:
        in_bounds &= (addresses.in_range >= access.size) & (addresses.dword_stride == 4)
    return in_bounds


def _tally(probe_low: U32, probe_high: U32, name: str) -> Record:
    probe = Pointer.at(probe_low.to(U64) | (probe_high.to(U64) << 32))
    return Record(probe + state.offset_of(PROBE, name), TALLY)


def _count(tally: Record, holds: Bool) -> None:
    for has_held in holds.fn.either(holds):
        tally["held" if has_held else "failed"] += 1


def _vote(tally: Record, values: U32) -> None:
    """One step of Boyer and Moore's way to find a majority."""
    candidate = tally.place("candidate")
    with values.fn.when((tally["lead"] == 0) & (candidate.load(U32, values.lanes) != values).any()):
        candidate.store(values)
        tally["failed"] += tally["held"]  # those were votes for the last candidate
        tally["held"] = 0
    agrees = (candidate.load(U32, values.lanes) == values).all()
    tally["lead"] = agrees.select(tally["lead"] + 1, tally["lead"].call("usub.sat", 1))
    _count(tally, agrees)


def _distances(values: U32, group: int) -> U32:
    """How far each lane's value is from that of the first in its group of so many lanes."""
    return values - values.shuffle([lane - lane % group for lane in range(values.lanes)])


def _period(values: U32) -> U32:
    """The least number of lanes after which the values repeat, among the powers of two that are worth knowing."""
    period = values.fn.constant(U32, values.lanes)
    shorter = values.lanes // 2
    while shorter >= _SHORTEST_PERIOD:
        repeats = (values == values.shuffle([lane % shorter for lane in range(values.lanes)])).all()
        period = repeats.select(period.like(shorter), period)
        shorter //= 2
    return period
