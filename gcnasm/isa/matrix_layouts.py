"""Which lane and register holds each element of a matrix instruction's operands. The emulator and `gcnasm isa` share this.

The lanes are taken in groups, each as wide as the matrices: a lane's place in its group is a row of A, and a column of
B, C and D. A lane's elements of one operand are its items, and are packed from the lowest bit of the first register.
The items of a sparse A are counted as if the absent elements were there, so each takes half the bits of its type.
"""

from dataclasses import dataclass
from enum import Enum
from typing import Literal, NamedTuple

from gcnasm.isa.features import Features
from gcnasm.isa.operations import MatrixShape

Input = Literal["a", "b"]

ELEMENT_BITS = {
    "f64": 64,
    "f32": 32,
    "xf32": 32,
    "i32": 32,
    "f16": 16,
    "bf16": 16,
    "i8": 8,
    "u8": 8,
    "iu8": 8,
    "fp8": 8,
    "bf8": 8,
    "fp6": 6,
    "bf6": 6,
    "fp4": 4,
    "i4": 4,
    "u4": 4,
    "iu4": 4,
}
_LONGEST_RUN_BITS = 128  # of consecutive elements in a lane, for MFMA on types of 8 bits and more


class Scheme(Enum):
    """The rule that a family lays its matrices out by."""

    MFMA = "mfma"  # CDNA4 manual 7.1.4, 7.1.5.1 and 7.5.1
    REPEATED = "repeated"  # each group of lanes has all of A and B. RDNA3 manual 7.9
    SHARED = "shared"  # the groups share A and B out. RDNA4 manual 7.12.2


class InputElement(NamedTuple):
    """One element of A or B."""

    block: int
    line: int  # the row of A, or the column of B
    k: int


class ResultElement(NamedTuple):
    """One element of C and D."""

    block: int
    row: int
    column: int


@dataclass(frozen=True)
class MatrixLayout:
    """Where the matrices of one shape lie, in a wave of some size."""

    shape: MatrixShape
    scheme: Scheme = Scheme.MFMA
    lanes: int = 64

    @property
    def groups(self) -> int:
        return self.lanes // self.shape.m

    def item_bits(self, operand: Input) -> int:
        bits = ELEMENT_BITS[self.shape.a if operand == "a" else self.shape.b]
        return bits // 2 if operand == "a" and self.shape.is_sparse else bits

    def inputs_per_lane(self, operand: Input) -> int:
        return self.shape.k * self.shape.blocks // self._groups_sharing(operand)

    def lanes_with(self, operand: Input) -> range:
        """The lanes that hold any of an input."""
        return range(self.lanes if self.scheme is Scheme.REPEATED else self._groups_sharing(operand) * self.shape.m)

    def input_element(self, operand: Input, item: int, lane: int) -> InputElement:
        shape = self.shape
        group, line = divmod(lane, shape.m)
        if self.scheme is Scheme.REPEATED:
            return InputElement(0, line, item)
        if self.scheme is Scheme.SHARED:
            item, group = _as_in_wave32(item, group, self.inputs_per_lane(operand))
            run = shape.k // 4 if ELEMENT_BITS[shape.a] == 16 else shape.k // 2
            return InputElement(0, line, _dealt(item, group, 2, run))
        place, block = divmod(group, shape.blocks)
        return InputElement(block, line, _dealt(item, place, self.groups // shape.blocks, self._mfma_run(operand)))

    @property
    def results_per_lane(self) -> int:
        return self.shape.m * self.shape.n * self.shape.blocks // self.lanes

    @property
    def result_bits(self) -> int:
        """How far apart a lane's results lie. On gfx11 one of 16 bits has a register to itself, in the half that op_sel says."""
        return 32 if self.scheme is Scheme.REPEATED else ELEMENT_BITS[self.shape.result]

    def result_element(self, item: int, lane: int) -> ResultElement:
        side = self.shape.m
        group, column = divmod(lane, side)
        if self.scheme is Scheme.SHARED:
            item, group = _as_in_wave32(item, group, self.results_per_lane)
            return ResultElement(0, _dealt(item, group, 2, side // 2), column)
        if self.shape.result == "f64" and side == 4:
            return ResultElement(group % 4, group // 4, column)
        run = 1 if self.scheme is Scheme.REPEATED or self.shape.result == "f64" else 4
        block, row = divmod(_dealt(item, group, self.groups, run), side)
        return ResultElement(block, row, column)

    def _groups_sharing(self, operand: Input) -> int:
        """How many groups an input is shared out among. On gfx12, one that fits a VGPR in 32 lanes stays in those."""
        if self.scheme is Scheme.REPEATED:
            return 1
        fits_half_the_wave = self.scheme is Scheme.SHARED and self.shape.k * self.item_bits(operand) <= 2 * 32
        return 2 if fits_half_the_wave else self.groups

    def _mfma_run(self, operand: Input) -> int:
        """How many consecutive k a lane holds.

        The manual's text lacks the dense 8-bit shapes of gfx950, and its sparse A. They are as in rocjitsu's mma_exec.h.
        """
        bits = self.item_bits(operand)
        count = self.inputs_per_lane(operand)
        return min(count, _LONGEST_RUN_BITS // bits) if bits >= 8 else count


def layout_of(shape: MatrixShape, features: Features, wave_size: int) -> MatrixLayout:
    if not features.has_wave32:
        return MatrixLayout(shape)
    return MatrixLayout(shape, Scheme.REPEATED if features.matrix_repeats_inputs else Scheme.SHARED, wave_size)


def _dealt(item: int, group: int, groups: int, run: int) -> int:
    """The number of an element, where elements are dealt to the groups in turn, `run` at a time."""
    turn, within_run = divmod(item, run)
    return (turn * groups + group) * run + within_run


def _as_in_wave32(item: int, group: int, items: int) -> tuple[int, int]:
    """On gfx12, lanes 32 to 63 hold what would be the later items of lanes 0 to 31 in a wave of 32 lanes."""
    upper_half, group = divmod(group, 2)
    return upper_half * items + item, group
