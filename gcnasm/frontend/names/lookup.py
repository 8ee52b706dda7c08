"""What a source calls a register, and which register it means by a name. Nothing is worked out until one asks."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TypeVar

from gcnasm.codeobject.source_map import RegisterName, SourceSymbol
from gcnasm.frontend.expressions import try_evaluate
from gcnasm.frontend.names.brackets import IN_BRACKETS, counts_from, letter_in_name, read_bracketed, symbols_in
from gcnasm.frontend.statements import DeclaredName, FlatProgram, Kind, Statement
from gcnasm.isa import registers as reg

T = TypeVar("T")

# For the letter of each register file, the canonical number of its first register, and how many it has.
_FILES = {"s": (0, reg.VCC), "v": (reg.V0, reg.A0 - reg.V0), "a": (reg.A0, reg.END - reg.A0)}


def _last_or_first(entries: Sequence[tuple[int, T]], position: int) -> T:
    """Of things with their positions, in order: the last up to a position, or else the first."""
    entries_before = bisect_right(entries, position, key=lambda entry: entry[0])
    return entries[max(entries_before - 1, 0)][1]


class RegisterNames:
    """The names of one program's registers."""

    def __init__(self, program: FlatProgram) -> None:
        self._program = program
        self._kernels: dict[int, _KernelNames] = {}  # by the index of their start

    def name(self, register: int, position: int) -> RegisterName | None:
        """What the statement at a position calls a register, or else what its kernel does."""
        kernel, start = self._kernel_at(position)
        return kernel.name(register, position - start)

    def symbols(self, position: int) -> dict[str, SourceSymbol]:
        """What each symbol stands for at a statement. One that its kernel never uses has its last value."""
        kernel, start = self._kernel_at(position)
        unused = {name: SourceSymbol(value, letter_in_name(name)) for name, value in self._program.constants.items()}
        return unused | kernel.symbols(position - start)

    def _kernel_at(self, position: int) -> tuple["_KernelNames", int]:
        """The names of the kernel in which a statement lies, and the position of its label."""
        index = bisect_right(self._starts, position) - 1
        if index not in self._kernels:
            body = self._program.statements[self._starts[index] : self._starts[index + 1]]
            declared = self._program.signatures.get(body[0].label or "", {})
            self._kernels[index] = _KernelNames(body, declared)
        return self._kernels[index], self._starts[index]

    @cached_property
    def _starts(self) -> list[int]:
        """The positions of the kernels' labels, between the program's start and its end."""
        statements = self._program.statements
        kernels = {statement.rest.strip('"') for statement in statements if statement.text.startswith(".amdhsa_kernel")}
        labels = [position for position, statement in enumerate(statements) if statement.label in kernels]
        return [0, *labels, len(statements)]


class _KernelNames:
    """The names in one kernel. Positions count from its label."""

    def __init__(self, body: Sequence[Statement], declared: dict[str, DeclaredName]) -> None:
        self._body = body
        self._declared = declared

    def name(self, register: int, position: int) -> RegisterName | None:
        own = dict(self._named_by(self._body[position]))
        return own.get(register) or self._from_signature.get(register) or self._nearest(register, position)

    def _nearest(self, register: int, position: int) -> RegisterName | None:
        """A register may serve under several names in turn. This is the last before a position, or else the first."""
        uses = self._uses.get(register)
        return _last_or_first(uses, position) if uses else None

    def symbols(self, position: int) -> dict[str, SourceSymbol]:
        """Those that it declares or uses. Each has the value of its last use up to a position, or else of its first."""
        found = {}
        for symbol, values in self._values.items():
            letter, size = self._extents.get(symbol, (letter_in_name(symbol), None))
            found[symbol] = SourceSymbol(_last_or_first(values, position), letter, size)
        declared = {
            name.symbol: SourceSymbol(name.first, name.space, name.size, name.type_name)
            for name in self._declared.values()
        }
        return found | declared

    @cached_property
    def _values(self) -> dict[str, list[tuple[int, int]]]:
        """For each symbol, the positions at which it is used with a new value, and those values."""
        changes: dict[str, list[tuple[int, int]]] = defaultdict(list)
        for position, statement in enumerate(self._body):
            for symbol, value in (statement.values or {}).items():
                if not changes[symbol] or changes[symbol][-1][1] != value:
                    changes[symbol].append((position, value))
        return changes

    @cached_property
    def _extents(self) -> dict[str, tuple[str, int]]:
        """For each symbol that registers are counted from, the letter of their file, and how many are reached."""
        extents: dict[str, tuple[str, int]] = {}
        for register, uses in self._uses.items():
            letter = next(letter for letter, (first, count) in _FILES.items() if first <= register < first + count)
            for symbol, offset in dict.fromkeys(name for _, name in uses):
                _, size = extents.get(symbol, (letter, 1))
                extents[symbol] = (letter, max(size, offset + 1))
        return extents

    @cached_property
    def _from_signature(self) -> dict[int, RegisterName]:
        """A later name wins, so that `s_group_y` is not called `s_group_x+1`."""
        return {
            _FILES[name.space][0] + name.first + index: RegisterName(name.symbol, index)
            for name in self._declared.values()
            if name.space in _FILES
            for index in range(name.size or 0)
        }

    @cached_property
    def _uses(self) -> dict[int, list[tuple[int, RegisterName]]]:
        """For each register, the positions of the statements that name it, with their names for it."""
        uses = defaultdict(list)
        known: dict[tuple[object, ...], list[tuple[int, RegisterName]]] = {}
        for position, statement in enumerate(self._body):
            if statement.values:
                key = (statement.text, *statement.values.values())
                if key not in known:
                    known[key] = list(self._named_by(statement))
                for register, name in known[key]:
                    uses[register].append((position, name))
        return uses

    @cached_property
    def _counters(self) -> set[str]:
        """The symbols that have several values, as a loop's index does."""
        first_values: dict[str, int] = {}
        return {
            symbol
            for statement in self._body
            for symbol, value in (statement.values or {}).items()
            if first_values.setdefault(symbol, value) != value
        }

    def _named_by(self, statement: Statement) -> Iterator[tuple[int, RegisterName]]:
        values = statement.values
        if not values or statement.kind is not Kind.INSTRUCTION:
            return
        for operand in map(read_bracketed, IN_BRACKETS.findall(statement.text)):
            first = try_evaluate(operand.first, values)
            last = try_evaluate(operand.last, values)
            start, count = _FILES[operand.letter]
            if first is None or last is None or not 0 <= first <= last < count:
                continue
            low_symbol = self._base_of(operand.first, values)
            high_symbol = self._base_of(operand.last, values)
            for number in range(first, last + 1):
                symbol = high_symbol if high_symbol and number >= values[high_symbol] else low_symbol
                is_between_names = low_symbol != high_symbol and start + number in self._from_signature
                if symbol and not is_between_names:
                    yield start + number, RegisterName(symbol, number - values[symbol])

    def _base_of(self, expression: str, values: dict[str, int]) -> str | None:
        """The symbol from which an expression counts: one that is spelt like a register, or else a constant."""
        symbols = [symbol for symbol in symbols_in(expression) if symbol in values]
        candidates = [symbol for symbol in symbols if letter_in_name(symbol)]
        candidates += [symbol for symbol in symbols if not letter_in_name(symbol) and symbol not in self._counters]
        return next((symbol for symbol in candidates if counts_from(expression, symbol, values)), None)
