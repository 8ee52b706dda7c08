"""Reads the names of registers and of memory, as a user types them."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from gcnasm.codeobject.source_map import SourceSymbol
from gcnasm.diagnostics import UsageError, did_you_mean
from gcnasm.emulator.backends.address_space import SLOT_BYTES
from gcnasm.emulator.ir import slots
from gcnasm.frontend.expressions import NAME, try_evaluate
from gcnasm.frontend.names.brackets import IN_BRACKETS, read_bracketed, symbols_in
from gcnasm.isa import Isa
from gcnasm.isa import registers as reg

Symbols = Mapping[str, SourceSymbol]

LDS = "lds"
LDS_START = slots.SHARED_APERTURE * SLOT_BYTES  # LDS goes by its flat addresses, so that all memory has one kind

_FILE_STARTS = {"s": 0, "v": reg.V0, "a": reg.A0}
_NUMBERED = re.compile(r"(?P<letter>[sva])(?P<number>[0-9]{1,4})")
_NAME_AND_OFFSET = re.compile(rf"(?P<name>{NAME})\s*(?P<offset>[+-].+)?")
_HALVES = {".l": 0, ".h": 1}


class Registers(NamedTuple):
    """A run of registers, by their numbers in isa/registers.py, or one half of a register."""

    first: int
    size: int = 1
    half: int | None = None

    @property
    def is_vector(self) -> bool:
        return self.first >= reg.V0


class Extent(NamedTuple):
    """Some bytes of a buffer, or of a workgroup's LDS."""

    name: str  # of the buffer
    start: int  # its device address
    offset: int
    size: int
    dtype: np.dtype[Any] | None = None  # of its elements, if that is known

    @property
    def element_size(self) -> int:
        """With no type, an element is a dword."""
        return 4 if self.dtype is None else self.dtype.itemsize

    @property
    def address(self) -> int:
        return self.start + self.offset

    @property
    def is_lds(self) -> bool:
        return self.start == LDS_START

    def __str__(self) -> str:
        return f"{self.name}+{self.offset:#x}"

    def part(self, offset: int, size: int | None) -> "Extent":
        """By default, all from the offset on."""
        size = self.size - offset if size is None else size
        if offset < 0 or size < 1 or offset + size > self.size:
            whole = self if self.offset else self.name
            raise UsageError(f"{whole} has {self.size:,} bytes, so it has no {max(size, 1):,} at offset {offset:,}")
        return self._replace(offset=self.offset + offset, size=size)


@cache
def special_registers(isa: Isa) -> dict[str, Registers]:
    """Those that go by names of their own. A lane mask has as many dwords as the wave needs."""
    found = {}
    for first in range(isa.sgprs.bit_length(), reg.SCALAR_END):
        for size in (1, 2):
            name = isa.register_name(first, size)
            if name and first != reg.NULL and "[" not in name:
                found[name] = Registers(first, size)
    masks = {"exec": Registers(reg.EXEC, isa.mask_dwords), "vcc": Registers(reg.VCC, isa.mask_dwords)}
    return found | masks | {"scc": Registers(reg.SCC), "mode": Registers(slots.MODE)}


def registers_named(text: str, symbols: Symbols, isa: Isa) -> Registers:
    """Takes `v3`, `s[4:7]`, `v[v_acc+1]`, `v_acc`, `v_acc+1`, `v3.h` or `vcc`, and allows gdb's `$` before them."""
    name = text.strip().removeprefix("$")
    if name not in symbols and name[-2:] in _HALVES:
        return Registers(registers_named(name[:-2], symbols, isa).first, half=_HALVES[name[-2:]])
    if name.lower() in special_registers(isa):
        return special_registers(isa)[name.lower()]
    if match := _NUMBERED.fullmatch(name):
        return _in_file(match["letter"], int(match["number"]), 1, isa)
    if IN_BRACKETS.fullmatch(name):
        operand = read_bracketed(name)
        first = evaluate(operand.first, symbols)
        return _in_file(operand.letter, first, evaluate(operand.last, symbols) - first + 1, isa)

    match = _NAME_AND_OFFSET.fullmatch(name)
    symbol = symbols.get(match["name"]) if match else None
    if match and symbol and symbol.space in _FILE_STARTS:
        first = evaluate(name, symbols)
        if match["offset"] and not 0 <= first - symbol.value < (symbol.size or reg.END):
            raise UsageError(
                f"{name} is outside {match['name']}: a number after a name chooses among its registers, and is not "
                f"added to a value; write {symbol.space}[{name}] for that register"
            )
        return _in_file(symbol.space, first, 1 if match["offset"] else symbol.size or 1, isa)
    if match and symbol:
        raise UsageError(f"{match['name']} is not known as a register: write v[{name}] or s[{name}]")
    known = [*register_symbols(symbols), *special_registers(isa)]
    prefixed = next((f"{letter}_{name}" for letter in _FILE_STARTS if f"{letter}_{name}" in symbols), None)
    hint = (
        did_you_mean(prefixed or name, known)
        or "a register is written as in v3, s[4:7], vcc or by its name in the source"
    )
    raise UsageError(f"there is no register {name!r}: {hint}")


def widened(registers: Registers, size: int, isa: Isa) -> Registers:
    """The run of so many registers that begins where this does."""
    if not registers.is_vector and not reg.span(registers.first) & isa.sgprs:
        if registers.first + size > reg.SCALAR_END:
            raise UsageError(f"this register is not the first of {size}")
        return Registers(registers.first, size)
    letter = max(
        (letter for letter, start in _FILE_STARTS.items() if start <= registers.first), key=_FILE_STARTS.__getitem__
    )
    return _in_file(letter, registers.first - _FILE_STARTS[letter], size, isa)


def register_symbols(symbols: Symbols) -> list[str]:
    """The names of those that stand for registers."""
    return [name for name, symbol in symbols.items() if symbol.space in _FILE_STARTS]


def evaluate(expression: str, symbols: Symbols) -> int:
    """An expression of the assembler's."""
    names = symbols_in(expression)
    if unknown := next((name for name in names if name not in symbols), None):
        hint = did_you_mean(unknown, symbols)
        raise UsageError(f"the source has no symbol {unknown}" + (f": {hint}" if hint else ""))
    value = try_evaluate(expression, {name: symbols[name].value for name in names})
    if value is None:
        raise UsageError(f"{expression!r} is not a whole number")
    return value


def _in_file(letter: str, first: int, size: int, isa: Isa) -> Registers:
    counts = {"s": isa.sgprs.bit_length(), "v": reg.A0 - reg.V0, "a": isa.target.agprs}
    if not counts[letter]:
        raise UsageError(f"{isa.target.name} has no AGPRs")
    if first < 0 or size < 1 or first + size > counts[letter]:
        written = f"{letter}[{first}]" if size == 1 else f"{letter}[{first}:{first + size - 1}]"
        raise UsageError(f"there is no {written}: {isa.target.name} has {letter}0 to {letter}{counts[letter] - 1}")
    return Registers(_FILE_STARTS[letter] + first, size)
