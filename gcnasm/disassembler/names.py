"""The symbols and labels of a disassembly.

A name that is not a plain word is replaced, so that no name in a binary can bring directives into the source.
"""

import re
from collections import defaultdict
from typing import NamedTuple

from gcnasm.codeobject import CodeObject, KernelInfo
from gcnasm.codeobject.elf import Binding, Relocation, Section, Symbol, SymbolType, Visibility
from gcnasm.disassembler.items import WORD
from gcnasm.isa.registers import NAMED_REGISTERS

KERNEL_ALIGNMENT = 256

# A word of reasonable length that is not `off`, nor a register such as v3, nor the name of a register file.
_PLAIN_NAME = re.compile(r"(?!([vsa]|ttmp|acc)\d*$|off$)[A-Za-z_][\w.$]{0,4000}", re.ASCII)
_PLAIN_SECTION_NAME = re.compile(r"\.\w[\w.]*", re.ASCII)
_LARGEST_ALIGNMENT = 1 << 16

_KEPT_TYPES = (SymbolType.NONE, SymbolType.OBJECT, SymbolType.FUNCTION)
_BINDING_DIRECTIVES: dict[int, str] = {Binding.GLOBAL: ".globl", Binding.WEAK: ".weak"}
_VISIBILITY_DIRECTIVES: dict[int, str] = {
    Visibility.INTERNAL: ".internal",
    Visibility.HIDDEN: ".hidden",
    Visibility.PROTECTED: ".protected",
}


class _Definition(NamedTuple):
    """A symbol of the binary, and the name that it has in the disassembly."""

    name: str
    symbol: Symbol


class Names:
    """The names of addresses in the sections that are disassembled: the binary's symbols, and labels made on demand."""

    def __init__(self, code: CodeObject, sections: list[Section]) -> None:
        self._sections = sections
        self._definitions: dict[int, list[_Definition]] = defaultdict(list)  # by address
        self._functions_ending: dict[int, list[str]] = defaultdict(list)  # by address
        self._labelled: set[int] = set()  # the addresses for which a label has been made
        self._address_of: dict[str, int] = {}

        symbols = {(symbol.name, symbol.address): symbol for symbol in reversed(code.symbols)}  # the first wins
        self._kernel_names = {
            kernel.name: self._define(symbols.get((kernel.symbol, kernel.entry)) or _entry_symbol(kernel))
            for kernel in code.kernels.values()
        }
        self._entry_names = set(self._kernel_names.values())

        descriptors = {kernel.descriptor_address for kernel in code.kernels.values()}  # .amdhsa_kernel names those
        for symbol in code.symbols:
            if not (symbol.name and symbol.is_defined and symbol.type in _KEPT_TYPES):
                continue
            is_named_already = self._address_of.get(symbol.name) == symbol.address or symbol.address in descriptors
            if self.holds(symbol.address) and not is_named_already:
                self._define(symbol)

    def holds(self, address: int) -> bool:
        """Whether an address lies in a section that is disassembled."""
        return any(section.holds(address) for section in self._sections)

    def addresses(self) -> set[int]:
        """Every address at which a name is defined, or a function ends."""
        return self._labelled | self._definitions.keys() | self._functions_ending.keys()

    def kernel(self, kernel: KernelInfo) -> str:
        """The name of a kernel's entry."""
        return self._kernel_names[kernel.name]

    def label(self, address: int) -> str:
        """A name for an address. A symbol that another module could override will not do."""
        for name, symbol in self._definitions.get(address, ()):
            if symbol.binding == Binding.LOCAL or symbol.visibility != Visibility.DEFAULT:
                return name
        self._labelled.add(address)
        return _local_label(address)

    def pointer(self, relocation: Relocation) -> str:
        """An expression for the address that a relocation stores."""
        symbol = relocation.symbol
        if _PLAIN_NAME.fullmatch(symbol.name):
            return f"{symbol.name}{relocation.addend:+}" if relocation.addend else symbol.name
        address = symbol.address + relocation.addend
        return self.label(address) if self.holds(address) else "0"

    def definitions(self, address: int) -> list[str]:
        """The lines that go before what lies at an address."""
        lines = self.function_ends(address)
        for definition in self._definitions.get(address, ()):
            lines += self._definition_lines(definition)
        if address in self._labelled:
            lines.append(f"{_local_label(address)}:")
        return lines

    def function_ends(self, address: int) -> list[str]:
        """The `.size` of each function that ends at an address. Each is given only once."""
        return [f".size {name}, . - {name}" for name in self._functions_ending.pop(address, ())]

    def _define(self, symbol: Symbol) -> str:
        """Adds a symbol, and returns the name that it is given."""
        name = symbol.name
        if not _PLAIN_NAME.fullmatch(name) or name in NAMED_REGISTERS or name in self._address_of:
            name = f"renamed.{len(self._address_of)}"
        self._address_of[name] = symbol.address
        self._definitions[symbol.address].append(_Definition(name, symbol))
        if symbol.type == SymbolType.FUNCTION and symbol.size and symbol.size % WORD == 0:
            self._functions_ending[symbol.address + symbol.size].append(name)
        return name

    def _definition_lines(self, definition: _Definition) -> list[str]:
        name, symbol = definition
        is_function = symbol.type == SymbolType.FUNCTION
        lines = []
        if is_function and symbol.address % WORD == 0:
            lines += ["", _align_directive(KERNEL_ALIGNMENT if name in self._entry_names else WORD)]
        if symbol.binding in _BINDING_DIRECTIVES:
            lines.append(f"{_BINDING_DIRECTIVES[symbol.binding]} {name}")
        if symbol.visibility in _VISIBILITY_DIRECTIVES:
            lines.append(f"{_VISIBILITY_DIRECTIVES[symbol.visibility]} {name}")
        if symbol.type != SymbolType.NONE:
            lines.append(f".type {name},@{'function' if is_function else 'object'}")
        if symbol.size and not is_function:
            lines.append(f".size {name}, {symbol.size}")
        lines.append(f"{name}:")
        return lines


def section_directives(section: Section) -> list[str]:
    """The lines that open a section."""
    name = section.name if _PLAIN_SECTION_NAME.fullmatch(section.name) else f".renamed.{section.address:x}"
    flags = "a"
    if section.is_writable:
        flags += "w"
    if section.is_code:
        flags += "x"
    kind = "nobits" if section.type == "SHT_NOBITS" else "progbits"
    alignment = min(max(section.alignment, 1), _LARGEST_ALIGNMENT)
    return [f'.section {name},"{flags}",@{kind}', _align_directive(alignment)]


def _entry_symbol(kernel: KernelInfo) -> Symbol:
    """A symbol for the entry of a kernel that has none there."""
    return Symbol(
        name=kernel.symbol,
        address=kernel.entry,
        size=0,
        type=SymbolType.FUNCTION,
        binding=Binding.GLOBAL if kernel.is_global else Binding.LOCAL,
        visibility=Visibility.PROTECTED,
        section=1,  # any number but that of the undefined section will do
    )


def _align_directive(alignment: int) -> str:
    return f".p2align {alignment.bit_length() - 1}"


def _local_label(address: int) -> str:
    return f".L{address:x}"
