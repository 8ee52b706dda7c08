"""A code object's variables: the symbols in its sections of data."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from gcnasm.codeobject.elf import Binding, Section, Symbol, SymbolType

_DATA_SECTION_TYPES = ("SHT_PROGBITS", "SHT_NOBITS")
_VARIABLE_TYPES = (SymbolType.OBJECT, SymbolType.NONE)  # a label with no .type has none


class Variable(NamedTuple):
    """A global, static or constant variable, or a label in a section of data."""

    name: str
    address: int  # in the code object
    size: int
    is_exported: bool  # whether it is a global symbol of the type @object


def holds_variables(section: Section) -> bool:
    return section.is_loaded and not section.is_code and section.type in _DATA_SECTION_TYPES


def variables_among(symbols: Sequence[Symbol], sections: Sequence[Section]) -> dict[str, Variable]:
    """The variables, by name, among the symbols of sections that hold them. Kernel descriptors are left out.

    A label with no .size reaches to the next symbol, or to the end of its section. Where a local symbol and a global
    one have the same name, the global one counts.
    """
    symbols = [symbol for symbol in symbols if symbol.name and symbol.type in _VARIABLE_TYPES]
    starts: dict[int, list[int]] = defaultdict(list)  # by the number of the section
    for symbol in sorted(symbols, key=lambda symbol: symbol.address):
        starts[symbol.section].append(symbol.address)

    variables = {}
    for symbol in sorted(symbols, key=lambda symbol: symbol.binding != Binding.LOCAL):
        section = sections[symbol.section]
        size = symbol.size or _next_start(symbol.address, starts[symbol.section], section) - symbol.address
        if symbol.name.endswith(".kd") or size < 0 or not section.holds(symbol.address, size):
            continue
        is_exported = symbol.binding != Binding.LOCAL and symbol.type == SymbolType.OBJECT
        variables[symbol.name] = Variable(symbol.name, symbol.address, size, is_exported)
    return variables


def _next_start(address: int, starts: list[int], section: Section) -> int:
    index = bisect_right(starts, address)
    return starts[index] if index < len(starts) else section.address + section.size
