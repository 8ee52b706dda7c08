"""What a suggestion may overwrite: vcc where it is dead, and registers that the program never uses."""

import re
from collections import defaultdict
from collections.abc import Set
from functools import cached_property
from typing import NamedTuple

from gcnasm.frontend.checker.vcc_liveness import vcc_readers
from gcnasm.frontend.declarations import Declarations
from gcnasm.frontend.expressions import try_evaluate
from gcnasm.frontend.kernel_text import RESERVED_WITH
from gcnasm.frontend.names.brackets import IN_BRACKETS, read_bracketed
from gcnasm.frontend.rewriting.room import ENOUGH_ALIGNMENT, Register, Room, Spare, Value
from gcnasm.frontend.source import Line
from gcnasm.frontend.statements import FlatProgram, Kind, Statement
from gcnasm.isa import Isa, Trait, split_suffix, syntax

_NUMBERED = re.compile(r"(?<![\w.$])([vs])([0-9]{1,3})\b")
_TURNS_INDEXING_ON = "s_set_gpr_idx_on"


class Surroundings:
    """The program around a faulty instruction. Nothing is worked out until a suggestion needs it."""

    def __init__(self, program: FlatProgram, isa: Isa) -> None:
        self.program = program
        self.isa = isa

    def room_at(self, statement: Statement) -> Room:
        return _RoomInText(self, statement)

    def vcc_reader(self, statement: Statement) -> Statement | None:
        """One that may read what vcc holds after a statement, wherever a macro or a loop repeats that one's line."""
        return self._vcc_readers_by_line.get(statement.line)

    def spare(self, letter: str, count: int, busy: Set[Register]) -> Spare | None:
        """The lowest run of VGPRs or SGPRs that is free throughout the program, if one is known to be."""
        target = self.program.target
        used = self._used
        if used is None:
            return None
        limit = syntax.register_count(letter, target)
        if letter == "s" and target.fixed_sgprs:
            limit -= max(RESERVED_WITH.values())
        step = syntax.register_alignment(letter, count, aligned_vgprs=target.aligned_vgprs)
        for first in range(0, limit - count + 1, step):
            spare = Spare(letter, first, count)
            if used[letter].isdisjoint(range(first, first + count)) and busy.isdisjoint(spare.registers):
                return spare._replace(remark=f"nothing else uses {spare.text}{self._demand(letter, first + count)}")
        return None

    def _demand(self, letter: str, needed: int) -> str:
        """What a descriptor must change for a kernel to have so many registers. A signature counts them itself."""
        field = f"next_free_{letter}gpr"
        if letter == "v" and self.program.target.unified_vgprs:
            field = "accum_offset"
        kernels = self._declarations.descriptors.keys() - self.program.signatures.keys()
        if any((self._declarations.value(kernel, field) or needed) < needed for kernel in kernels):
            return f", but .amdhsa_{field} must be at least {needed}"
        return ""

    @cached_property
    def _declarations(self) -> Declarations:
        return Declarations(self.program)

    @cached_property
    def _vcc_readers_by_line(self) -> dict[Line, Statement]:
        statements = self.program.statements
        readers = vcc_readers(statements, self.program.target)
        return {statements[position].line: statements[reader] for position, reader in readers.items()}

    @cached_property
    def _used(self) -> dict[str, set[int]] | None:
        """By letter, the registers that are declared or that an instruction names. None if that cannot be known."""
        instructions = [statement for statement in self.program.statements if statement.kind is Kind.INSTRUCTION]
        if any(map(self._indexes_registers, {statement.head for statement in instructions})):
            return None
        used: dict[str, set[int]] = defaultdict(set)
        for names in self.program.signatures.values():
            for name in names.values():
                if name.space in ("v", "s"):
                    used[name.space].update(range(name.first, name.first + (name.size or 0)))
        distinct = {(each.text, *(each.values or {}).values()): each for each in instructions}
        for statement in distinct.values():
            for letter, number in _NUMBERED.findall(statement.text):
                used[letter].add(int(number))
            for operand in map(read_bracketed, IN_BRACKETS.findall(statement.text)):
                first = try_evaluate(operand.first, statement.values)
                last = try_evaluate(operand.last, statement.values)
                if first is None or last is None:
                    return None
                used[operand.letter].update(range(max(first, 0), min(last + 1, self.program.target.vgprs)))
        return used

    def _indexes_registers(self, name: str) -> bool:
        """Whether an instruction can reach registers that the text does not name."""
        operations = [form.operation for form in self.isa.table.forms(split_suffix(name)[0])]
        return any(
            operation.has(Trait.RELATIVE_SOURCE, Trait.RELATIVE_DESTINATION) or operation.name == _TURNS_INDEXING_ON
            for operation in operations
        )


class _RoomInText(NamedTuple):
    """The room at one statement, as far as the text tells."""

    around: Surroundings
    statement: Statement

    def spare(self, letter: str, dwords: int, busy: Set[Register]) -> Spare | None:
        return self.around.spare(letter, dwords, busy)

    def use_of_vcc(self) -> str | None:
        reader = self.around.vcc_reader(self.statement)
        if reader is None:
            return None
        origin = reader.origin()
        place = f"line {origin.line}" if reader.line.source is self.statement.line.source else str(origin)
        return f"vcc is live here: {reader.head} at {place} may read it"

    def is_needed(self, value: Value) -> bool:
        return True

    def lds_alignment(self) -> int:
        return ENOUGH_ALIGNMENT

    def aperture(self, space: str) -> str | None:
        return None
