"""The fixed ways in which DPP, ds_swizzle_b32 and the transposing loads move values between lanes."""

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


def crosses_rows(value: int) -> bool:
    """Whether a value of DPP_CTRL takes lanes out of their row. RDNA has none that do (RDNA4 manual 7.9.1)."""
    control = dpp_control(value)
    return control is not None and control.text.startswith(("wave_", "row_bcast"))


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


def dpp8_pattern(selects: int, lanes: int) -> LanePattern:
    choices = dpp8_choices(selects)
    return tuple(lane - lane % len(choices) + choices[lane % len(choices)] for lane in range(lanes))


class Transposition(NamedTuple):
    """How a transposing load deals out what its lanes have read. Each lane has read `items` elements, side by side."""

    element_bits: int
    items: int
    is_from_lds: bool

    def source(self, lane: int, item: int, results: int) -> tuple[int, int]:
        """The lane that read one of a lane's `results` elements, and which of its elements that is.

        The manuals have only pictures of this. It is as in rocjitsu's ds_transpose.h.
        """
        if self.is_from_lds:  # each 16 lanes read a matrix of 16 columns, row by row, and get a column each
            column = lane % _ROW
            reader, read_item = divmod(item * _ROW + column, self.items)
            return lane - column + reader, read_item
        # Each 8 lanes read a square. In a wave of 64 lanes, the upper 32 read nothing, and get the later rows.
        upper_half, lane = divmod(lane, SWIZZLE_GROUP)
        column = lane % self.items
        return lane - column + upper_half * results + item, column


TRANSPOSITIONS = {
    "ds_read_b64_tr_b16": Transposition(16, 4, is_from_lds=True),
    "ds_read_b64_tr_b8": Transposition(8, 8, is_from_lds=True),
    "ds_read_b96_tr_b6": Transposition(6, 16, is_from_lds=True),
    "ds_read_b64_tr_b4": Transposition(4, 16, is_from_lds=True),
    "global_load_tr_b128": Transposition(16, 8, is_from_lds=False),
    "global_load_tr_b64": Transposition(8, 8, is_from_lds=False),
}
