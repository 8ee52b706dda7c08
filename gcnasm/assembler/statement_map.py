"""The way from an address in a code object that was just built back to its statement.

The linker gives the addresses of the listing's marks, and the decoder steps from each through its run of instructions.
That costs clang next to nothing, and nothing at all is decoded until somebody asks.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from gcnasm.assembler.listing import MARK, may_be_padded
from gcnasm.codeobject.elf import Elf, Section
from gcnasm.codeobject.source_map import Frame, InlinedCall, RegisterName, SourceSymbol
from gcnasm.diagnostics import Origin
from gcnasm.frontend import FlatProgram, Kind, Statement
from gcnasm.frontend.names.lookup import RegisterNames
from gcnasm.frontend.statements import Call
from gcnasm.isa import features_of


class _Starts(NamedTuple):
    """The addresses at which statements start or code ends, in order."""

    addresses: list[int]
    positions: list[int | None]  # of the statement at each, or None at the end of a section


class StatementMap:
    """The source map of a code object. `marked` is the same object, linked with the marks kept."""

    def __init__(self, program: FlatProgram, marked: bytes) -> None:
        self._statements = program.statements
        self._isa_at = program.isa_at
        self._has_two_wave_sizes = len(program.wave_sizes) > 1
        self._pads_branches = features_of(program.target).pads_branches_of_3f
        self._names = RegisterNames(program)
        self._marked = marked

    def origin(self, address: int) -> Origin | None:
        statement = self.statement(address)
        return statement.origin() if statement else None

    def inlined_calls(self, address: int) -> list[InlinedCall]:
        """An origin has its macro calls already."""
        return []

    def register_name(self, register: int, address: int) -> RegisterName | None:
        position = self.index(address)
        return None if position is None else self._names.name(register, position)

    def branch_label(self, address: int) -> str | None:
        statement = self.statement(address)
        if statement is None or statement.kind is not Kind.INSTRUCTION:
            return None
        return statement.text.removeprefix(statement.head).rpartition(",")[2].strip()

    def frames(self, address: int) -> list[Frame]:
        statement = self.statement(address)
        if statement is None:
            return []
        calls = statement.macro_calls
        steps: list[Statement | Call] = [statement, *calls]
        macros = [*(call.name for call in calls), None]
        return [
            Frame(step.line.source.name, step.line.number, step.line.source.rows, macro, id(step))
            for step, macro in zip(steps, macros, strict=True)
        ]

    def labels(self) -> Mapping[str, int]:
        starts = zip(self._starts.positions, self._starts.addresses, strict=True)
        by_position = sorted((position, address) for position, address in starts if position is not None)
        found = {}
        for position, statement in enumerate(self._statements):
            if statement.label and (index := bisect_left(by_position, (position, 0))) < len(by_position):
                found[statement.label] = by_position[index][1]
        return found

    def symbols(self, address: int) -> Mapping[str, SourceSymbol]:
        position = self.index(address)
        return {} if position is None else self._names.symbols(position)

    def statement(self, address: int) -> Statement | None:
        position = self.index(address)
        return None if position is None else self._statements[position]

    def index(self, address: int) -> int | None:
        """The position in the program of the statement that made the byte at an address."""
        starts_up_to_it = bisect_right(self._starts.addresses, address)
        return self._starts.positions[starts_up_to_it - 1] if starts_up_to_it else None

    def starts_statement(self, address: int) -> bool:
        addresses = self._starts.addresses
        return addresses[bisect_right(addresses, address) - 1] == address

    @cached_property
    def _starts(self) -> _Starts:
        elf = Elf(self._marked, "the code object")
        starts: list[tuple[int, int]] = []  # addresses with positions
        for symbol in elf.symbols():
            number = symbol.name.removeprefix(MARK)
            if symbol.name.startswith(MARK) and number.isdigit() and elf.sections[symbol.section].is_code:
                starts.append((symbol.address, int(number)))
                starts += self._run_of_instructions(elf.sections[symbol.section], symbol.address, int(number))
        past_the_last = len(self._statements)  # which sorts after any statement at the same address
        starts += [(section.address + section.size, past_the_last) for section in elf.sections if section.is_code]
        starts.sort()
        return _Starts(
            addresses=[address for address, _ in starts],
            positions=[position if position < past_the_last else None for _, position in starts],
        )

    def _run_of_instructions(self, section: Section, address: int, first: int) -> Iterator[tuple[int, int]]:
        """The address and position of each instruction from a mark up to the next."""
        first_decoder = self._isa_at(first).decoder
        has_two_sizes = self._has_two_wave_sizes
        for position in range(first, len(self._statements)):
            kind = self._statements[position].kind
            if kind is Kind.INSTRUCTION:
                yield address, position
                offset = address - section.address
                decoder = self._isa_at(position).decoder if has_two_sizes else first_decoder
                inst = decoder.decode(section.data, offset)
                address += inst.size if inst else decoder.size(section.data, offset)
                if self._pads_branches and may_be_padded(self._statements[position], self._isa_at(position)):
                    return
            elif kind is Kind.DIRECTIVE:
                return
