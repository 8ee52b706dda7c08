"""The symbols and labels of a disassembly. A name that is not a plain word is replaced, so none can carry code in."""

import re
from collections import defaultdict

from gcnasm.codeobject import CodeObject, KernelInfo
from gcnasm.codeobject.elf import Relocation, Section, Symbol
from gcnasm.isa.registers import NAMED_REGISTERS

_PLAIN = re.compile(r"(?!([vsa]|ttmp|acc)\d*$|off$)[A-Za-z_][\w.$]{0,4000}", re.A)
_OBJECT, _FUNCTION, _OLD_KERNEL = 1, 2, 10
_BINDINGS = {1: ".globl", 2: ".weak"}
_VISIBILITIES = {1: ".internal", 2: ".hidden", 3: ".protected"}


class Names:
    def __init__(self, code: CodeObject, sections: list[Section]) -> None:
        self._sections = sections
        self._symbols: dict[int, list[tuple[str, Symbol]]] = defaultdict(list)
        self._ends: dict[int, list[str]] = defaultdict(list)
        self._labels: set[int] = set()
        self._taken: dict[str, int] = {}
        self._kernels: dict[str, str] = {}
        descriptors = {kernel.descriptor_address for kernel in code.kernels.values()}
        by_name = {(symbol.name, symbol.address): symbol for symbol in reversed(code.symbols)}
        for kernel in code.kernels.values():
            stand_in = Symbol(kernel.symbol, kernel.entry, 0, _FUNCTION, int(kernel.is_global), 3, 1)
            self._kernels[kernel.name] = self._add(by_name.get((kernel.symbol, kernel.entry), stand_in))
        self._kernel_labels = set(self._kernels.values())
        for symbol in code.symbols:
            is_known = self._taken.get(symbol.name) == symbol.address or symbol.address in descriptors
            if (
                symbol.name
                and symbol.type in (0, _OBJECT, _FUNCTION)
                and symbol.section
                and self.holds(symbol.address)
                and not is_known
            ):
                self._add(symbol)

    def _add(self, symbol: Symbol) -> str:
        is_usable = (
            _PLAIN.fullmatch(symbol.name) and symbol.name not in NAMED_REGISTERS and symbol.name not in self._taken
        )
        name = symbol.name if is_usable else f"renamed.{len(self._taken)}"
        self._taken[name] = symbol.address
        self._symbols[symbol.address].append((name, symbol))
        if symbol.type == _FUNCTION and symbol.size and symbol.size % 4 == 0:
            self._ends[symbol.address + symbol.size].append(name)
        return name

    def holds(self, address: int) -> bool:
        return any(section.holds(address) for section in self._sections)

    def addresses(self) -> set[int]:
        return self._labels | self._symbols.keys() | self._ends.keys()

    def kernel(self, kernel: KernelInfo) -> str:
        return self._kernels[kernel.name]

    def label(self, address: int) -> str:
        """A name for an address. One that another module could override will not do."""
        for name, symbol in self._symbols.get(address, ()):
            if not symbol.binding or symbol.visibility:
                return name
        self._labels.add(address)
        return f".L{address:x}"

    def pointer(self, relocation: Relocation) -> str:
        symbol, address = relocation.symbol, relocation.symbol.address + relocation.addend
        if _PLAIN.fullmatch(symbol.name):
            return symbol.name + f"{relocation.addend:+}" * bool(relocation.addend)
        return self.label(address) if self.holds(address) else "0"

    def definitions(self, address: int) -> list[str]:
        lines = [f".size {name}, . - {name}" for name in self._ends.pop(address, ())]
        for name, symbol in self._symbols.get(address, ()):
            is_function = symbol.type == _FUNCTION
            lines += ["", f".p2align {8 if name in self._kernel_labels else 2}"] * (is_function and address % 4 == 0)
            lines += [
                f"{words[key]} {name}"
                for words, key in ((_BINDINGS, symbol.binding), (_VISIBILITIES, symbol.visibility))
                if key in words
            ]
            lines += [f".type {name},@{'function' if is_function else 'object'}"] * bool(symbol.type)
            lines += [f".size {name}, {symbol.size}"] * bool(symbol.size and not is_function) + [f"{name}:"]
        return lines + [f".L{address:x}:"] * (address in self._labels)

    @staticmethod
    def open_section(section: Section) -> list[str]:
        name = section.name if re.fullmatch(r"\.\w[\w.]*", section.name, re.A) else f".renamed.{section.address:x}"
        flags = "a" + "w" * section.is_writable + "x" * section.is_code
        kind = "nobits" if section.type == "SHT_NOBITS" else "progbits"
        return [f'.section {name},"{flags}",@{kind}', f".p2align {min(max(section.alignment, 1).bit_length() - 1, 16)}"]

    def close_section(self, section: Section) -> list[str]:
        return [f".size {name}, . - {name}" for name in self._ends.pop(section.address + section.size, ())]
