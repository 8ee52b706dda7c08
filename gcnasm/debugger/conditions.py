"""The conditions of breakpoints and watchpoints, as in `group == 7 && v_sum > 1e6 || s_n < 0`.

A comparison with a vector register holds in some lanes. A condition holds if all its comparisons do in one lane that is on.
"""

import math
import re
from enum import IntEnum, IntFlag
from typing import NamedTuple

import numpy as np

from gcnasm.codeobject import NUMBER_TYPES
from gcnasm.debugger.names import Registers, Symbols, evaluate, register_symbols, registers_named
from gcnasm.diagnostics import UsageError, join
from gcnasm.isa import Isa
from gcnasm.isa import registers as reg
from gcnasm.runtime.launch import Size3
from gcnasm.runtime.number_types import dtype_named
from gcnasm.runtime.tracing import FORMAT_LETTERS, FORMATS

_EITHER = re.compile(r"\|\||\bor\b")
_BOTH = re.compile(r"&&|\band\b")
_COMPARISON = re.compile(r"(?P<left>[^<>=!]+)(?P<relation>[=!<>]=|<(?!<)|>(?!>))(?P<right>[^=]+)")
_FLOAT = re.compile(r"[-+]?(?:(?:[0-9]+\.[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?|[0-9]+e[-+]?[0-9]+|inf|nan)", re.I)
_GROUP_ID = re.compile(r"\(?\s*([0-9]{1,10})\s*,\s*([0-9]{1,10})\s*(?:,\s*([0-9]{1,10})\s*)?\)?")
_FLOAT_BITS = {"f16": 16, "bf16": 16, "f32": 32, "f64": 64}
_ANY_GROUP = range(1 << 64)


class Source(IntEnum):
    """Where one side of a comparison comes from."""

    CONSTANT = 0
    REGISTER = 1
    GROUP = 2  # the workgroup's number
    GROUP_ID = 3  # its x, y or z
    WAVE = 4
    LANE = 5


class Outcome(IntFlag):
    LESS = 1
    EQUAL = 2
    GREATER = 4
    UNORDERED = 8  # one side is a NaN


class Operand(NamedTuple):
    source: Source
    number: int = 0  # a constant's bits, the first register, or the axis
    shift: int = 0  # of the bits that count, in a register

    @property
    def is_for_each_lane(self) -> bool:
        return self.source is Source.LANE or (self.source is Source.REGISTER and self.number >= reg.V0)


class Comparison(NamedTuple):
    left: Operand
    right: Operand
    holds_if: Outcome
    bits: int  # of each side
    is_signed: bool
    infinity: int  # its bits, in a comparison of floats, and otherwise 0

    @property
    def registers(self) -> int:
        """The set that it reads."""
        found = 0
        for operand in (self.left, self.right):
            if operand.source is Source.REGISTER:
                found |= reg.span(operand.number, math.ceil(self.bits / 32))
        return found


Clause = tuple[Comparison, ...]  # all of which must hold

_ORDERED = Outcome.LESS | Outcome.EQUAL | Outcome.GREATER
_RELATIONS = {
    "==": Outcome.EQUAL,
    "!=": ~Outcome.EQUAL,
    "<": Outcome.LESS,
    "<=": Outcome.LESS | Outcome.EQUAL,
    ">": Outcome.GREATER,
    ">=": Outcome.GREATER | Outcome.EQUAL,
}
COORDINATES = {
    "group": Operand(Source.GROUP),
    **{f"group.{name}": Operand(Source.GROUP_ID, axis) for axis, name in enumerate("xyz")},
    "wave": Operand(Source.WAVE),
    "lane": Operand(Source.LANE),
}


def groups_of(clause: Clause) -> range:
    """The numbers of the workgroups outside which a clause cannot hold."""
    first, end = _ANY_GROUP.start, _ANY_GROUP.stop
    for comparison in clause:
        if comparison.left.source is Source.GROUP and comparison.right.source is Source.CONSTANT:
            bound = comparison.right.number
            if Outcome.LESS not in comparison.holds_if:
                first = max(first, bound)
            if Outcome.GREATER not in comparison.holds_if:
                end = min(end, bound + 1)
    return range(first, end)


class ConditionReader:
    """Reads the conditions for one instruction. `waves` is how many a workgroup has."""

    def __init__(self, symbols: Symbols, isa: Isa, grid: Size3, waves: int) -> None:
        self._symbols = symbols
        self._isa = isa
        self._grid = grid
        counts = (math.prod(grid), *grid, waves, isa.wave_size)
        self._counts = dict(zip(COORDINATES, counts, strict=True))

    def read(self, text: str) -> list[Clause]:
        """Clauses, of which any one may hold. An empty text always holds."""
        if not text.strip():
            return [()]
        return [tuple(map(self._comparison, _BOTH.split(clause))) for clause in _EITHER.split(text)]

    def _comparison(self, text: str) -> Comparison:
        match = _COMPARISON.fullmatch(text.strip())
        if not match:
            raise UsageError(
                f"a condition compares two things, as in `wave == 1` or `v3 > 2.5`; {text.strip()!r} does not"
            )
        left = match["left"].strip()
        right = match["right"].strip()
        holds_if = _RELATIONS[match["relation"]]
        if left in COORDINATES:
            bound = Operand(Source.CONSTANT, self._coordinate(left, right, must_exist=holds_if is Outcome.EQUAL))
            return Comparison(COORDINATES[left], bound, holds_if, 64, is_signed=False, infinity=0)

        name, has_format, letters = left.partition("/")
        registers = registers_named(name, self._symbols, self._isa)
        number_format = FORMAT_LETTERS.get(letters.strip(), letters.strip()) if has_format else _format_of(right)
        if number_format not in FORMATS:
            raise UsageError(f"there is no format /{letters}: there are {join([*FORMAT_LETTERS, *FORMATS])}")
        return self._of_registers(name, registers, number_format, holds_if, right)

    def _coordinate(self, name: str, text: str, *, must_exist: bool) -> int:
        if name == "group" and (match := _GROUP_ID.fullmatch(text)):
            x, y, z = (
                self._coordinate(f"group.{axis}", given or "0", must_exist=True)
                for axis, given in zip("xyz", match.groups(), strict=True)
            )
            width, height, _ = self._grid
            return x + width * (y + height * z)
        value = evaluate(text, self._symbols)
        if value < 0 or (must_exist and value >= self._counts[name]):
            raise UsageError(f"{name} goes from 0 to {self._counts[name] - 1:,} in this launch, and is never {value:,}")
        return value

    def _of_registers(
        self, name: str, registers: Registers, number_format: str, holds_if: Outcome, right: str
    ) -> Comparison:
        own_bits = 32 * registers.size if registers.half is None else 16
        bits = _FLOAT_BITS.get(number_format, own_bits)
        if bits > 64 or own_bits > max(bits, 32):
            raise UsageError(
                f"{name} is {registers.size} registers, and a comparison takes one value: choose one, as {name}+0"
            )
        if bits > 16 and registers.half is not None:
            raise UsageError(f"{name} has 16 bits: say what they are, as in {name}/f16")
        left = _operand_in(registers)
        infinity = _bits_of(math.inf, number_format) if number_format in _FLOAT_BITS else 0

        if right.lower() == "nan":
            if not infinity or holds_if not in (Outcome.EQUAL, ~Outcome.EQUAL):
                raise UsageError("only == and != compare a float with nan")
            other = left
            holds_if = Outcome.UNORDERED if holds_if is Outcome.EQUAL else _ORDERED
        elif self._is_register(right):
            other = _operand_in(registers_named(right, self._symbols, self._isa))
        elif infinity:
            value = float(right) if _FLOAT.fullmatch(right) else evaluate(right, self._symbols)
            other = Operand(Source.CONSTANT, _bits_of(value, number_format))
        else:
            whole = evaluate(right, self._symbols)
            if not -(1 << (bits - 1)) <= whole < (1 << bits):
                raise UsageError(f"{right} does not fit the {bits} bits of {name}")
            number_format = "uint" if whole >= 1 << (bits - 1) else number_format
            other = Operand(Source.CONSTANT, whole % (1 << bits))
        return Comparison(left, other, holds_if, bits, number_format == "int", infinity)

    def _is_register(self, text: str) -> bool:
        """A faulty use of a register's name counts, so that it is not taken for the register's number."""
        try:
            registers_named(text, self._symbols, self._isa)
        except UsageError:
            return not set(register_symbols(self._symbols)).isdisjoint(re.findall(r"[\w.$]+", text))
        return True


def _format_of(constant: str) -> str:
    """That which the way a constant is written suggests."""
    if _FLOAT.fullmatch(constant):
        return "f32"
    return "hex" if constant.lower().startswith("0x") else "int"


def _operand_in(registers: Registers) -> Operand:
    return Operand(Source.REGISTER, registers.first, shift=16 * (registers.half or 0))


def _bits_of(value: float, number_format: str) -> int:
    with np.errstate(over="ignore"):
        return int.from_bytes(
            np.array(value).astype(dtype_named(NUMBER_TYPES[number_format].dtype_name)).tobytes(), "little"
        )
