"""The symbols of a source, as far as their values can be known before assembly."""

import re
from collections import ChainMap
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from gcnasm import limits
from gcnasm.diagnostics.wording import ERRORS_WITH_SUGGESTIONS, did_you_mean
from gcnasm.frontend.expressions import NAMES, NotConstant, TooComplex, compile_expression
from gcnasm.frontend.macros.grown_arguments import GrownArguments
from gcnasm.frontend.operands import registers_reached
from gcnasm.frontend.statements import Statement
from gcnasm.isa import Target

VERSION_SYMBOLS = tuple(f".amdgcn.gfx_generation_{part}" for part in ("number", "minor", "stepping"))
_V2_VERSION_SYMBOLS = tuple(f".option.machine_version_{part}" for part in ("major", "minor", "stepping"))
# The assembler keeps each of these one past the highest register that it has seen with this letter.
_V2_REGISTER_COUNTERS = {".kernel.vgpr_count": "v", ".kernel.sgpr_count": "s", ".kernel.agpr_count": "a"}
_REGISTER_COUNTERS = {".amdgcn.next_free_vgpr": "v", ".amdgcn.next_free_sgpr": "s", **_V2_REGISTER_COUNTERS}

_V2_SYMBOL = re.compile(r"(?<![\w.$])(\.kernel\.[vsa]gpr_count|\.option\.machine_version_\w+)(?![\w.$])")
# A line that sets such a symbol, or asks whether it is defined, needs its name and not its value.
_NEEDS_THE_NAME = re.compile(r"\s*(\.(ifn?(ot)?def|set|equ)\s+\.(kernel|option)\.|\.\S+\s*=)")
_SHORT_EXPRESSION = 32  # bytes, which take less time to work out than to take apart


class _Deferred(NamedTuple):
    """An assignment that needs a later symbol."""

    text: str
    known: dict[str, int]  # the values that its other symbols had at the assignment


class _RegisterCount(NamedTuple):
    """A register counter, which is brought up to date only when it is read."""

    value: int = 0
    statements_seen: int = 0


@lru_cache(1 << 12)
def _names_in(text: str) -> list[str]:
    return NAMES.findall(text)


def unset_hint(name: str, known: Iterable[str], earlier_errors: int) -> str:
    """The help for a symbol that has no value."""
    similar = did_you_mean(name, known) if earlier_errors < ERRORS_WITH_SUGGESTIONS else None
    return similar or f"set it before this line, or pass -D {name}=VALUE"


class Symbols(dict[str, int]):
    """The symbol table of an expansion. `statements` is the expansion's list, in which registers are counted.

    The dictionary holds the constants. Looking up any other symbol works out its value, or raises KeyError.
    """

    def __init__(self, target: Target | None, statements: list[Statement]) -> None:
        super().__init__()
        self.labels: set[str] = set()
        self._v2_versions: dict[str, int] = {}
        if target:
            self.set_version(target)
        self._is_v2_source = False
        self._deferred: dict[str, _Deferred] = {}
        self._resolving: list[str] = []  # the deferred symbols that are being worked out, with the innermost last
        self._grown = GrownArguments(self)
        self._statements = statements
        self._counters = dict.fromkeys(_REGISTER_COUNTERS, _RegisterCount())

    def set_version(self, target: Target) -> None:
        self.update(zip(VERSION_SYMBOLS, target.version, strict=True))
        self._v2_versions.update(zip(_V2_VERSION_SYMBOLS, target.version, strict=True))

    def evaluate(self, text: str) -> int:
        """An expression's value. Raises KeyError for a symbol that has none, and NotConstant for anything else."""
        if len(text) > _SHORT_EXPRESSION:
            text = self._grown.shortened(text)
        return compile_expression(text)(self)

    def assign(self, name: str, text: str) -> None:
        """Sets a symbol. An expression that needs a later one waits for it, with the others fixed as they are now."""
        try:
            value = self.evaluate(text)
        except TooComplex:
            raise
        except (KeyError, NotConstant):
            value = None
        if name in self._grown.symbols_read:
            self._grown.forget()
        if value is None:
            self._deferred[name] = _Deferred(text, self.values_in(text) or {})
            self.pop(name, None)
        elif name in self._counters:
            self._counters[name] = _RegisterCount(value, len(self._statements))
        else:
            self[name] = value

    def values_in(self, text: str) -> dict[str, int] | None:
        """The constants that a text names, or None if it names none."""
        return {name: self[name] for name in _names_in(text) if name in self} or None

    def without_v2_symbols(self, text: str) -> str:
        """Puts in the values of the symbols that only code object v2 had, unless the source has set its own."""
        if (".option." not in text and ".kernel." not in text) or _NEEDS_THE_NAME.match(text):
            return text
        return _V2_SYMBOL.sub(self._v2_value, text)

    def _v2_value(self, match: re.Match[str]) -> str:
        name = match[0]
        if name in self:
            return name
        if name in self._counters:
            return str(self._count_registers(name))
        return str(self._v2_versions.get(name, name))

    def start_v2_kernel(self) -> None:
        """Notes that the source is for code object v2, whose register counters start again with each kernel."""
        self._is_v2_source = True
        for name in _V2_REGISTER_COUNTERS:
            self._counters[name] = _RegisterCount(0, len(self._statements))

    def is_defined(self, name: str) -> bool:
        """The answer for .ifdef."""
        if _V2_SYMBOL.fullmatch(name) and name not in self:
            return self._is_v2_source  # sources that serve both dialects tell them apart by this
        return name in self or name in self.labels or name in self._counters or name in self._deferred

    def names(self) -> set[str]:
        """Every symbol and label, with a value or without."""
        return {*self, *self.labels, *self._counters, *self._deferred}

    def depends_on_layout(self, name: str) -> bool:
        """Whether a symbol that has no value is an address."""
        return name == "." or name in self.labels

    def __missing__(self, name: str) -> int:
        if name in self._counters:
            return self._count_registers(name)
        if name in self._deferred:
            return self._resolve(name)
        raise KeyError(name)

    def _resolve(self, name: str) -> int:
        """Works out a deferred symbol, which is a constant from then on."""
        if name in self._resolving:
            raise NotConstant(f"{name} is defined in terms of itself")
        if len(self._resolving) >= limits.EXPRESSION_DEPTH:
            raise TooComplex(f"its symbols are nested more deeply than the limit of {limits.EXPRESSION_DEPTH}")
        deferred = self._deferred[name]
        self._resolving.append(name)
        try:
            self[name] = compile_expression(deferred.text)(ChainMap(deferred.known, self))
        finally:
            self._resolving.pop()
        return self[name]

    def _count_registers(self, name: str) -> int:
        """Brings a register counter up to date, and gives its value."""
        counter = self._counters[name]
        reached = registers_reached(self._statements[counter.statements_seen :])
        value = max(counter.value, reached.get(_REGISTER_COUNTERS[name], counter.value))
        self._counters[name] = _RegisterCount(value, len(self._statements))
        return value
