"""The fixed ways in which DPP and ds_swizzle_b32 move values between lanes."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from gcnasm.isa.bit_field import BitField

LanePattern = tuple[int | None, ...]  # for each lane, the lane that it reads, if there is one
_ROW = 16  # lanes
_QUAD = 4
_FIRST_ROW_CONTROL = 0x100  # a DPP_CTRL below this is a permutation within each quad

SWIZZLE_GROUP = 32  # lanes
# The offset of ds_swizzle_b32 at which each mode begins. Below these it holds a `SwizzleMasks`.
SWIZZLE_QUAD_MODE = 0x8000
_SWIZZLE_ROTATE_MODE = 0xC000
_SWIZZLE_FFT_MODE = 0xE000


class DppControl(NamedTuple):
    """One value of DPP_CTRL. `source` takes a lane and the wave's size, and may give a lane that is not there."""

    text: str
    source: Callable[[int, int], int | None]

    def pattern(self, lanes: int) -> LanePattern:
        sources = (self.source(lane, lanes) for lane in range(lanes))
        return tuple(source if source in range(lanes) else None for source in sources)


class SwizzleMasks(NamedTuple):
    """What ds_swizzle_b32 does to the five bits of a lane's number, in this order, to find the lane that it reads."""

    kept: int
    forced: int
    flipped: int


# See "DPP_CTRL" in Vega manual 13.3.9.
_WAVE_CONTROLS = {
    0x130: DppControl("wave_shl:1", lambda lane, lanes: lane + 1),
    0x134: DppControl("wave_rol:1", lambda lane, lanes: (lane + 1) % lanes),
    0x138: DppControl("wave_shr:1", lambda lane, lanes: lane - 1),
    0x13C: DppControl("wave_ror:1", lambda lane, lanes: (lane - 1) % lanes),
    0x140: DppControl("row_mirror", lambda lane, lanes: lane ^ 15),
    0x141: DppControl("row_half_mirror", lambda lane, lanes: lane ^ 7),
    0x142: DppControl("row_bcast:15", lambda lane, lanes: lane - lane % _ROW - 1),
    0x143: DppControl("row_bcast:31", lambda lane, lanes: 31 if lane > 31 else None),
}
# These have an amount in their low four bits. Each gives the column that a column of a row reads.
_ROW_CONTROLS: dict[int, tuple[str, Callable[[int, int], int]]] = {
    0x100: ("row_shl", lambda column, amount: column + amount),
    0x110: ("row_shr", lambda column, amount: column - amount),
    0x120: ("row_ror", lambda column, amount: (column - amount) % _ROW),
    0x150: ("row_newbcast", lambda column, amount: amount),  # RDNA calls it row_share
    0x160: ("row_xmask", lambda column, amount: column ^ amount),  # RDNA3 manual 7.7.1
}


def dpp_control(value: int) -> DppControl | None:
    """What a value of DPP_CTRL does, or None if it is not a valid one."""
    if is_quad_permutation(value):
        return DppControl(f"quad_perm:[{quad_choices(value)}]", lambda lane, lanes: _in_quad(lane, value))
    amount = value % _ROW
    if value - amount not in _ROW_CONTROLS:
        return _WAVE_CONTROLS.get(value)
    name, source_column = _ROW_CONTROLS[value - amount]

    def source(lane: int, lanes: int) -> int | None:
        column = source_column(lane % _ROW, amount)
        return lane - lane % _ROW + column if column in range(_ROW) else None

    return DppControl(f"{name}:{amount}", source)


def dpp8_choices(selects: int) -> list[int]:
    """For each of 8 lanes, the one among them that it reads. See RDNA3 manual 7.7.2."""
    return [BitField(3 * lane, 3).read(selects) for lane in range(8)]


def is_quad_permutation(value: int) -> bool:
    """Whether a value of DPP_CTRL keeps each lane within its own four."""
    return value < _FIRST_ROW_CONTROL


@cache
def dpp_lacks_sources(value: int, lanes: int) -> bool:
    """Whether a value of DPP_CTRL leaves some lane with no lane to read."""
    control = dpp_control(value)
    return control is not None and None in control.pattern(lanes)


def quad_choices(choices: int) -> str:
    """The lanes that a quad reads, as in `3,2,1,0`."""
    return ",".join(str(_in_quad(lane, choices)) for lane in range(_QUAD))


def _in_quad(lane: int, choices: int) -> int:
    """The lane that a lane reads. Each lane of a quad has two bits of `choices` that say which of the four."""
    place = lane % _QUAD
    return lane - place + BitField(2 * place, 2).read(choices)


def swizzle_masks(offset: int) -> SwizzleMasks:
    return SwizzleMasks(BitField(0, 5).read(offset), BitField(5, 5).read(offset), BitField(10, 5).read(offset))


def swizzle_pattern(offset: int, lanes: int, *, has_rotation: bool) -> LanePattern:
    """The pattern of ds_swizzle_b32, which works within each 32 lanes. See Vega manual 12.13.1."""
    kept, forced, flipped = swizzle_masks(offset)

    def source(lane: int) -> int:
        if has_rotation and offset >= _SWIZZLE_FFT_MODE:
            reversed_lane = int(f"{lane:05b}"[::-1], 2)
            return (reversed_lane >> kept.bit_count()) | (lane & kept)
        if has_rotation and offset >= _SWIZZLE_ROTATE_MODE:
            step = -forced if flipped & 1 else forced
            return (lane & kept) | (((lane + step) % SWIZZLE_GROUP) & ~kept)
        if offset >= SWIZZLE_QUAD_MODE:
            return _in_quad(lane, offset)
        return ((lane & kept) | forced) ^ flipped

    return tuple(lane - lane % SWIZZLE_GROUP + source(lane % SWIZZLE_GROUP) for lane in range(lanes))
