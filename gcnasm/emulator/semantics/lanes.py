"""Ops that move values between lanes, or reach registers by a number that is known only at run time.

Each writes every lane of its result whatever EXEC says, unless it is said otherwise.
"""

from enum import IntEnum

from gcnasm.emulator.ir import U32, Bool
from gcnasm.emulator.ir.ops import (
    NUMBER,
    SCALAR,
    SCALAR_PAIR,
    VECTOR,
    VECTOR_UPDATED,
    LaneContext,
    OpType,
    Style,
    declaration,
    ports,
)
from gcnasm.emulator.semantics.registry import Number, Uniform, vector
from gcnasm.isa import BitField
from gcnasm.isa.hardware_registers import ModeBit
from gcnasm.isa.lane_patterns import LanePattern, Transposition

FILE = 256  # registers: the VGPRs are one file, and the AGPRs another
_F32_EXPONENT = 0x7F800000
_F32_SIGN = 0x80000000


class Indexing(IntEnum):
    """What is added to a VGPR's number: m0, or the GPR index if this bit of m0 turns it on. See Vega manual 6.6.1."""

    BY_M0 = 0
    BY_M0_FOR_SOURCE = 1  # one of its two fields: see INDEX_IN_M0
    BY_M0_FOR_RESULT = 2
    SRC0 = 12
    SRC1 = 13
    SRC2 = 14
    DST = 15


INDEX_IN_M0 = {  # RDNA4 manual 7.11
    Indexing.BY_M0: BitField(0, 32),
    Indexing.BY_M0_FOR_SOURCE: BitField(0, 10),
    Indexing.BY_M0_FOR_RESULT: BitField(16, 10),
}


def indexed_slot(first: U32, indexing: U32, m0: U32, mode: U32) -> tuple[U32, Bool]:
    """The slot, and whether it is still in the same file."""
    is_on = mode.bit(ModeBit.GPR_INDEXING) & m0.bit(indexing)
    index = is_on.select(m0.low(8), 0)
    for kind, bits in INDEX_IN_M0.items():
        index = (indexing == kind).select(m0.field(bits.low, bits.width).min(FILE), index)
    slot = first + index
    return slot, (slot ^ first) < FILE


def addressed_lane(address: U32, lane: U32, reach: int) -> U32:
    """The lane whose byte address a lane has, among its own `reach` lanes."""
    return (lane & -reach) | ((address >> 2) & (reach - 1))


def flushed_single(value: U32, mode: U32) -> U32:
    """What `flush_single` gives."""
    is_flushed = ((value & _F32_EXPONENT) == 0) & ~mode.bit(ModeBit.ALLOWS_F32_INPUTS)
    return is_flushed.select(value & _F32_SIGN, value)


@vector("select_of_column")
def select_of_column(context: LaneContext, low: Uniform, high: Uniform) -> U32:
    """Of two scalars with four bits for each column of a row, those of a lane's own column, with others above them."""
    column = context.lane_ids() & 15
    return (column < 8).select(low.splat(column.lanes), high) >> ((column & 7) * 4)


@vector("address_in_row")
def address_in_row(context: LaneContext, column: U32, other_row: Number) -> U32:
    """For `gather_lanes`, the address of a column of a lane's own row, or of the row beside it."""
    row = (context.lane_ids() & ~15) ^ other_row
    return (row | (column & 15)) * 4


@declaration
def permute(pattern: LanePattern, fetches_inactive: bool) -> OpType:
    """A lane gets zero where its source lane is missing, or is off and not fetched. The mask `arrived` marks the others."""
    return OpType(Style.WAVE, ports(result=VECTOR, arrived=SCALAR_PAIR), ports(source=VECTOR))


@declaration
def rearrange(pattern: tuple[int, ...]) -> OpType:
    """As `permute`, but lanes that are off are read like any others."""
    return OpType(Style.WAVE, ports(result=VECTOR), ports(source=VECTOR))


@declaration
def fill() -> OpType:
    """A scalar in every lane."""
    return OpType(Style.WAVE, ports(result=VECTOR), ports(source=SCALAR))


@declaration
def flip() -> OpType:
    """A copy with some bits inverted."""
    return OpType(Style.WAVE, ports(result=VECTOR), ports(source=VECTOR, bits=NUMBER))


@declaration
def flush_single() -> OpType:
    """A copy with zero in place of a denormal f32, unless MODE allows such inputs."""
    return OpType(Style.WAVE, ports(result=VECTOR), ports(source=VECTOR))


@declaration
def read_lane() -> OpType:
    return OpType(Style.WAVE, ports(result=SCALAR), ports(source=VECTOR, lane=SCALAR))


@declaration
def read_first_lane() -> OpType:
    """The lowest lane that is on, or lane 0 if none is."""
    return OpType(Style.WAVE, ports(result=SCALAR), ports(source=VECTOR))


@declaration
def write_lane() -> OpType:
    """It writes the one lane."""
    return OpType(Style.WAVE, ports(result=VECTOR_UPDATED), ports(source=SCALAR, lane=SCALAR))


@declaration
def gather_lanes(reach: int, fetches_inactive: bool) -> OpType:
    """Each lane reads the lane whose byte address it has, within each `reach` lanes. Otherwise it is as `permute`."""
    outputs = ports(result=VECTOR, arrived=SCALAR_PAIR)
    return OpType(Style.WAVE, outputs, ports(address=VECTOR, source=VECTOR, offset=NUMBER))


@declaration
def scatter_lanes(reach: int) -> OpType:
    """ds_permute_b32: each active lane writes to the lane whose byte address it has, and the highest wins."""
    return OpType(Style.WAVE, ports(result=VECTOR), ports(address=VECTOR, source=VECTOR, offset=NUMBER))


@declaration
def transpose(transposition: Transposition, result_dwords: int) -> OpType:
    """Deals out the elements that the lanes of a transposing load have read. `result` must not overlap `source`."""
    source = VECTOR.run_of(transposition.items * transposition.element_bits // 32)
    return OpType(Style.WAVE, ports(result=VECTOR.run_of(result_dwords)), ports(source=source), is_large=True)


@declaration
def read_indexed() -> OpType:
    """The vector slot `first`, moved as `indexing` says. Out of range, it reads the file's first register."""
    return OpType(Style.WAVE, ports(result=VECTOR), ports(first=NUMBER, indexing=NUMBER), reads_any_register=True)


@declaration
def write_indexed() -> OpType:
    """It writes the lanes of the mask. Out of range, it writes nothing."""
    return OpType(Style.WAVE, (), ports(source=VECTOR, first=NUMBER, indexing=NUMBER, mask=SCALAR_PAIR))


@declaration
def read_relative_scalar() -> OpType:
    """The SGPR `index` places after `first`. Out of range, it reads s0."""
    return OpType(Style.WAVE, ports(result=SCALAR), ports(first=NUMBER, index=SCALAR), reads_any_register=True)


@declaration
def write_relative_scalar() -> OpType:
    """Out of range, it writes nothing."""
    return OpType(Style.WAVE, (), ports(source=SCALAR, first=NUMBER, index=SCALAR))
