"""Ops that move values between lanes, or reach registers by a number that is known only at run time.

Each writes every lane of its result whatever EXEC says, unless it is said otherwise.
"""

from enum import IntEnum

from gcnasm.emulator.ir.ops import (
    NUMBER,
    SCALAR,
    SCALAR_PAIR,
    VECTOR,
    VECTOR_UPDATED,
    OpType,
    Style,
    declaration,
    ports,
)
from gcnasm.isa.lane_patterns import LanePattern


class Indexing(IntEnum):
    """What is added to a VGPR's number: m0, or the GPR index if this bit of m0 turns it on. See Vega manual 6.6.1."""

    BY_M0 = 0
    SRC0 = 12
    SRC1 = 13
    SRC2 = 14
    DST = 15


@declaration
def permute(pattern: LanePattern) -> OpType:
    """A lane gets zero where its source lane is missing or off. The mask `arrived` marks the others."""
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
def gather_lanes() -> OpType:
    """ds_bpermute_b32: each lane reads the lane whose byte address it has, and gets zero if that one is off."""
    return OpType(Style.WAVE, ports(result=VECTOR), ports(address=VECTOR, source=VECTOR, offset=NUMBER))


@declaration
def scatter_lanes() -> OpType:
    """ds_permute_b32: each active lane writes to the lane whose byte address it has, and the highest wins."""
    return OpType(Style.WAVE, ports(result=VECTOR), ports(address=VECTOR, source=VECTOR, offset=NUMBER))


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
    """The SGPR m0 places after `first`. Out of range, it reads s0."""
    return OpType(Style.WAVE, ports(result=SCALAR), ports(first=NUMBER), reads_any_register=True)


@declaration
def write_relative_scalar() -> OpType:
    """Out of range, it writes nothing."""
    return OpType(Style.WAVE, (), ports(source=SCALAR, first=NUMBER))
