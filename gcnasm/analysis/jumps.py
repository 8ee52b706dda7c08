"""Where a computed jump or call can go, and what a simple routine does to the registers."""

from itertools import pairwise
from typing import NamedTuple

from gcnasm.analysis.constants import Values
from gcnasm.codeobject import CodeObject
from gcnasm.isa import Flow, Instruction, Isa, Trait
from gcnasm.isa import registers as reg
from gcnasm.isa.flow import successors

_DWORD = 4  # bytes
_MOST_TABLE_ENTRIES = 1024
_LARGEST_TABLE_ENTRY = 4096  # bytes
_LONGEST_ROUTINE = 2000  # instructions
_ENDS_AN_ENTRY = (Flow.BRANCH, Flow.INDIRECT_JUMP, Flow.END)


class Destinations(NamedTuple):
    """The addresses to which a jump can go. If there are none, they are not known."""

    addresses: list[int]
    table: range | None = None  # the addresses that are reached by their distance from the first


class Routine(NamedTuple):
    """The sets of registers that a routine may read and write."""

    reads: int
    writes: int


class Jumps:
    """Reads the code to which jumps lead, in one code object."""

    def __init__(self, code: CodeObject, isa: Isa, stops: frozenset[int]) -> None:
        self._code = code
        self._isa = isa
        self._stops = stops

    def destinations(self, values: Values) -> Destinations:
        """From what a jump's register can hold.

        A jump table is a row of entries of one size that each end by jumping away. An index that nothing bounds is
        taken to stay within the table, and so is one whose bound is far past it.
        """
        addresses = sorted(values.bases)
        if not values.is_exact:
            is_one_table = len(addresses) == 1 and values.stride % _DWORD == 0
            entries = self._table_at(addresses[0], values.stride, _MOST_TABLE_ENTRIES) if is_one_table else []
            return Destinations(entries, range(entries[0], entries[-1])) if len(entries) > 1 else Destinations([])

        strides = {later - earlier for earlier, later in pairwise(addresses)}
        table = None
        if len(strides) == 1:
            entries = self._table_at(addresses[0], strides.pop(), len(addresses))
            if 1 < len(entries) < len(addresses) - 1:  # the last entry need not jump, since no other follows it
                addresses = entries
            table = range(addresses[0], addresses[-1])
        return Destinations([address for address in addresses if self._code.section_at(address, _DWORD)], table)

    def simple_routine(self, entry: int) -> Routine | None:
        """What a routine does, if it only computes and returns: with no memory access, wait, call or change of mode."""
        reads = 0
        writes = 0
        seen = {entry}
        pending = [entry]
        while pending:
            address = pending.pop()
            inst = self._instruction_at(address)
            if inst is None or not self._is_simple(inst) or len(seen) > _LONGEST_ROUTINE:
                return None
            reads |= inst.reads
            writes |= inst.writes
            following = set(successors(inst, address)) - seen
            seen |= following
            pending += following
        return Routine(reads, writes)

    def _is_simple(self, inst: Instruction) -> bool:
        operation = inst.operation
        if operation.flow not in (Flow.NEXT, Flow.BRANCH, Flow.CONDITIONAL, Flow.INDIRECT_JUMP):
            return False
        is_barrier = operation.has(Trait.ARRIVES, Trait.AWAITS_BARRIER)
        if operation.event or is_barrier or operation.name == "s_getpc_b64" or self._isa.wait_of(inst):
            return False
        changes_mode = operation.has(Trait.SETS_HARDWARE_REGISTER) or inst.writes & self._isa.exec
        return not (changes_mode or (inst.reads | inst.writes) & reg.span(reg.M0))

    def _table_at(self, start: int, stride: int, most: int) -> list[int]:
        entries: list[int] = []
        while stride <= _LARGEST_TABLE_ENTRY and len(entries) < most:
            address = start + stride * len(entries)
            if not self._is_table_entry(address, address + stride):
                break
            entries.append(address)
        return entries

    def _is_table_entry(self, address: int, end: int) -> bool:
        """Whether the code at an address jumps away before an end, with only padding after that."""
        has_left = False
        while address < end:
            inst = None if address in self._stops else self._instruction_at(address)
            if inst is None:
                return has_left
            if has_left and not inst.operation.has(Trait.HINT):
                return False
            has_left = has_left or inst.operation.flow in _ENDS_AN_ENTRY
            address += inst.size
        return has_left and address == end

    def _instruction_at(self, address: int) -> Instruction | None:
        section = self._code.section_at(address, _DWORD)
        if section is None or not section.is_code:
            return None
        return self._isa.decoder.decode(section.data, address - section.address)
