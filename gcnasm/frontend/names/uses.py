"""Matches the symbols in a program's instructions with the names that its signatures declare.

A symbol that is set to a declared name plus something, as in `.set low, v_acc + 2`, stands for that name too. One that
is ever set in terms of itself does not: it is a cursor, and may be meant to walk from one name to the next.
"""

import re
from collections.abc import Hashable, Iterator
from functools import lru_cache
from typing import NamedTuple
from weakref import WeakKeyDictionary

from gcnasm.diagnostics import Here, Note
from gcnasm.frontend.expressions import NAME, try_evaluate
from gcnasm.frontend.names.brackets import IN_BRACKETS, Bracketed, counts_from, read_bracketed, symbols_in
from gcnasm.frontend.signatures import DECLARATIONS, end_label
from gcnasm.frontend.statements import DeclaredName, FlatProgram, Kind, Statement

_ASSIGNMENT = re.compile(rf"(?:\.(?:set|equ|equiv)\s+)?({NAME})\s*[,=](.*)", re.I)
_INSTRUCTION = Kind.INSTRUCTION  # reading a member of an enum is slow, and this is read for each statement


class Declaration(NamedTuple):
    """A declared name, with its kernel and its place."""

    name: DeclaredName
    kernel: str
    statement: Statement

    @property
    def is_from_kernel_line(self) -> bool:
        """Whether `.kernel` itself sets it, for a register that the hardware fills."""
        return self.statement.call is not None and self.statement.call.name == ".kernel"

    def note(self) -> Note:
        return self.statement.origin().note(Here(f"{self.name.symbol} is declared here"))


class RegisterUse(NamedTuple):
    """A register operand, and the declarations from which its two ends count. An end may count from none."""

    statement: Statement
    operand: Bracketed
    low: Declaration | None
    high: Declaration | None

    @property
    def in_wrong_file(self) -> Declaration | None:
        """That of a name which is not for this operand's register file, if it has one."""
        return next((end for end in (self.low, self.high) if end and end.name.space != self.operand.letter), None)


class LdsUse(NamedTuple):
    """An instruction that names one LDS array, through this symbol."""

    statement: Statement
    symbol: str
    array: Declaration


class ForeignUse(NamedTuple):
    """An instruction of one kernel that uses a name which another declared."""

    statement: Statement
    kernel: str
    symbol: str
    declaration: Declaration


class NameUses(NamedTuple):
    """The uses in one program that may be faults. An instruction with a foreign name is listed only as that."""

    registers: list[RegisterUse]  # those that are not plainly inside one declared run
    lds: list[LdsUse]
    foreign: list[ForeignUse]


_KNOWN: WeakKeyDictionary[FlatProgram, NameUses] = WeakKeyDictionary()


def name_uses(program: FlatProgram | None) -> NameUses:
    """They are worked out once, for all the rules that ask. A faulty declaration would make right uses look wrong."""
    if program is None or not program.signatures or not program.complete:
        return NameUses([], [], [])
    if program not in _KNOWN:
        _KNOWN[program] = _Reader(program).read()
    return _KNOWN[program]


@lru_cache(1 << 12)
def split_assignment(text: str) -> tuple[str, str]:
    """The symbol that an assignment sets, and its expression. Both are empty if the symbol is in quotes."""
    match = _ASSIGNMENT.fullmatch(text)
    return (match[1], match[2]) if match else ("", "")


class _Reader:
    """Goes through a program in order, and keeps track of what each symbol stands for."""

    def __init__(self, program: FlatProgram) -> None:
        self._program = program
        self._uses = NameUses([], [], [])
        self._kernel: str | None = None
        self._meanings: dict[str, Declaration] = {}  # by symbol
        self._lds_or_foreign: set[str] = set()  # the symbols among those that matter outside brackets too
        self._seen: set[Hashable] = set()  # this kernel's faultless operands, with their symbols' values
        self._seen_pieces: set[str] = set()  # the texts between commas in faultless lines, since the last assignment
        assignments = {statement.text for statement in program.statements if statement.kind is Kind.ASSIGNMENT}
        self._cursors = {symbol for symbol, value in map(split_assignment, assignments) if symbol in symbols_in(value)}

    def read(self) -> NameUses:
        for statement in self._program.statements:
            if statement.kind is _INSTRUCTION:
                if statement.values:
                    self._read_instruction(statement, statement.values)
            elif statement.kind is Kind.ASSIGNMENT:
                self._read_assignment(statement)
            elif statement.label in self._program.signatures:
                self._kernel = statement.label
                self._seen.clear()
                self._lds_or_foreign = set(self._meanings)
            elif self._kernel and statement.label == end_label(self._kernel):
                self._kernel = None
        return self._uses

    def _read_assignment(self, statement: Statement) -> None:
        self._seen_pieces.clear()
        symbol, expression = split_assignment(statement.text)
        call = statement.call
        meaning: Declaration | None
        if self._kernel and call and not call.is_macro and call.name in (".kernel", *DECLARATIONS):
            name = self._program.signatures[self._kernel].get(symbol)
            meaning = Declaration(name, self._kernel, statement) if name else None
        else:
            meaning = None if symbol in self._cursors else self._base_of(expression)
        self._meanings.pop(symbol, None)
        self._lds_or_foreign.discard(symbol)
        if meaning:
            self._meanings[symbol] = meaning
            if meaning.name.space == "lds" or meaning.kernel != self._kernel:
                self._lds_or_foreign.add(symbol)

    def _base_of(self, expression: str) -> Declaration | None:
        """The declaration from which an expression counts, if it has just one."""
        declared = [symbol for symbol in symbols_in(expression) if symbol in self._meanings]
        if len(declared) == 1 and _is_base(expression, declared[0]):
            return self._meanings[declared[0]]
        return None

    def _read_instruction(self, statement: Statement, values: dict[str, int]) -> None:
        if not self._lds_or_foreign.isdisjoint(values):
            symbols = [symbol for symbol in values if symbol in self._lds_or_foreign]
            if foreign := list(self._foreign_uses(statement, symbols)):
                self._uses.foreign.extend(foreign)
                return
            arrays = [symbol for symbol in symbols if self._meanings[symbol].name.space == "lds"]
            if len(arrays) == 1:
                self._uses.lds.append(LdsUse(statement, arrays[0], self._meanings[arrays[0]]))
        pieces = statement.text.split(",")
        if not self._seen_pieces.issuperset(pieces):
            uses = list(self._register_uses(statement, values))
            self._uses.registers.extend(uses)
            if not uses:
                self._seen_pieces.update(pieces)

    def _register_uses(self, statement: Statement, values: dict[str, int]) -> Iterator[RegisterUse]:
        for operand in _operands_of(statement.text):
            key = (operand.text, *map(values.get, operand.symbols))
            if key in self._seen:
                continue
            use = RegisterUse(statement, operand, self._base_of(operand.first), self._base_of(operand.last))
            if _is_within_one_name(use):
                self._seen.add(key)
            else:
                yield use

    def _foreign_uses(self, statement: Statement, symbols: list[str]) -> Iterator[ForeignUse]:
        if self._kernel is None:  # a function outside the kernels shares their names
            return
        own_names = self._program.signatures[self._kernel]
        for symbol in symbols:
            declaration = self._meanings[symbol]
            name = declaration.name
            own = own_names.get(name.symbol)
            if declaration.kernel != self._kernel and (own is None or own.first != name.first):
                yield ForeignUse(statement, self._kernel, symbol, declaration)


@lru_cache(1 << 12)
def _operands_of(text: str) -> tuple[Bracketed, ...]:
    return tuple(map(read_bracketed, IN_BRACKETS.findall(text)))


@lru_cache(1 << 12)
def _is_base(expression: str, symbol: str) -> bool:
    """Whether an expression counts from a symbol. The others' values do not matter, as long as none is 0."""
    return counts_from(expression, symbol, dict.fromkeys(symbols_in(expression), 1 << 10))


def _is_within_one_name(use: RegisterUse) -> bool:
    """Whether an operand lies inside the run that it counts from, or counts from none."""
    if use.low is None or use.low != use.high:
        return use.low is use.high
    name = use.low.name
    first = try_evaluate(use.operand.first, use.statement.values)
    last = try_evaluate(use.operand.last, use.statement.values)
    if first is None or last is None:
        return False
    return name.space == use.operand.letter and name.first <= first and last < name.first + (name.size or 0)
