"""Finds distances in code that a source gives as numbers. `--fix` must not put an instruction into such a source."""

import re
from collections.abc import Iterator
from functools import cache

from gcnasm.analysis.pc_relative import Placed, additions_to_pc, offset_from_pc, possible_offsets, reads_pc
from gcnasm.assembler import StatementMap
from gcnasm.codeobject import CodeObject
from gcnasm.codeobject.elf import Section
from gcnasm.frontend import FlatProgram, Kind, Statement
from gcnasm.frontend.operands import arguments
from gcnasm.isa import Instruction, Isa, split_suffix

_NUMBER = re.compile(r"[-+(]*\d")
_ENDS_IN_LOCAL_LABEL = re.compile(r"\b\d+[bf]$")
_DWORD = 4  # bytes


def has_numeric_distances(program: FlatProgram, code: CodeObject, isa: Isa) -> bool:
    return any(numeric_distances(program, code, isa))


def numeric_distances(program: FlatProgram, code: CodeObject, isa: Isa) -> Iterator[Statement]:
    """Each branch, and each offset from s_getpc_b64, that is written as a number and not with a label."""
    yield from filter(_ends_in_number, _branches(program, isa))
    yield from filter(_adds_a_number, _pc_offsets(code, isa))


def _branches(program: FlatProgram, isa: Isa) -> Iterator[Statement]:
    @cache
    def takes_label(name: str) -> bool:
        mnemonic, _ = split_suffix(name)
        return any(form.has_label for form in isa.table.forms(mnemonic))

    for statement in program.statements:
        if statement.kind is Kind.INSTRUCTION and takes_label(statement.head):
            yield statement


def _pc_offsets(code: CodeObject, isa: Isa) -> Iterator[Statement]:
    """The statements whose constant may be added to the result of an s_getpc_b64."""
    statements = code.source_map
    if not isinstance(statements, StatementMap):
        return
    for section in code.sections:
        if section.is_code:
            for address in _pc_offset_addresses(section, statements, isa):
                if statement := statements.statement(address):
                    yield statement


def _pc_offset_addresses(section: Section, statements: StatementMap, isa: Isa) -> Iterator[int]:
    decode = isa.decoder.decode
    data = section.data
    offset = 0
    while offset < len(data):
        address = section.address + offset
        inst = decode(data, offset)
        if inst and reads_pc(inst.operation):
            yield from _offsets_from(Placed(address, inst), section, isa)
        # Data can look like the first half of an instruction, and must not hide the statement that follows it.
        is_data = inst is None or (inst.size > _DWORD and statements.starts_statement(address + _DWORD))
        offset += inst.size if inst and not is_data else _DWORD


def _offsets_from(getpc: Placed, section: Section, isa: Isa) -> list[int]:
    """The addresses of the additions that may hold a distance in the code. After the usual sum, few others can."""

    def instruction_at(address: int) -> Instruction | None:
        return isa.decoder.decode(section.data, address - section.address)

    usual = offset_from_pc(getpc, instruction_at)
    if usual is None:
        return [placed.address for placed in possible_offsets(getpc, instruction_at)]
    if 0 <= usual.target - section.address < len(section.data):
        return [placed.address for placed in additions_to_pc(getpc, instruction_at)]
    return [usual.low]


def _adds_a_number(statement: Statement) -> bool:
    """Whether it has a number, and no label that the assembler works out, as `s_add_i32 s4, label, 4` has."""
    kinds = {argument.kind for argument in arguments(statement)}
    return "number" in kinds and kinds.isdisjoint(("symbolic", "unknown"))


def _ends_in_number(statement: Statement) -> bool:
    """Whether its last operand is a number, or a symbol that stands for one."""
    last_operand = statement.text.rpartition(",")[2].split()[-1]
    if last_operand in (statement.values or ()):
        return True
    return bool(_NUMBER.match(last_operand)) and not _ENDS_IN_LOCAL_LABEL.search(last_operand)
