"""The symbols of a source, as far as their values can be known before assembly."""

import re
from collections import ChainMap
from collections.abc import Iterable, Mapping
from functools import lru_cache

from gcnasm import limits
from gcnasm.diagnostics.wording import HINTED, did_you_mean
from gcnasm.frontend.expressions import NAMES, NotConstant, TooComplex, compile_expression
from gcnasm.frontend.grown_arguments import GrownArguments
from gcnasm.frontend.operands import arguments
from gcnasm.frontend.statements import Kind, Statement
from gcnasm.isa import Target

_VERSION_SYMBOLS = tuple(f".amdgcn.gfx_generation_{part}" for part in ("number", "minor", "stepping"))
# The assembler keeps these one past the highest register that it has seen.
REGISTER_COUNTERS = {
    ".amdgcn.next_free_vgpr": "v",
    ".amdgcn.next_free_sgpr": "s",
    ".kernel.vgpr_count": "v",
    ".kernel.sgpr_count": "s",
    ".kernel.agpr_count": "a",
}
_SHORT = 32  # bytes of an expression, which take less time to work out than to take apart
_OLD_VERSION_SYMBOLS = tuple(f".option.machine_version_{part}" for part in ("major", "minor", "stepping"))
_OLD_SYMBOL = re.compile(r"(?<![\w.$])(\.kernel\.[vsa]gpr_count|\.option\.machine_version_\w+)(?![\w.$])")


@lru_cache(1 << 12)
def _names_in(text: str) -> list[str]:
    return NAMES.findall(text)


def unset_hint(name: str, known: Iterable[str], earlier_errors: int) -> str:
    close = did_you_mean(name, known) if earlier_errors < HINTED else None
    return close or f"set it before this line, or pass -D {name}=VALUE"


class Symbols(dict[str, int]):
    """The dictionary holds the constants. Looking up any other symbol works out its value, or raises KeyError."""

    def __init__(self, target: Target | None, statements: list[Statement]) -> None:
        super().__init__(zip(_VERSION_SYMBOLS, target.version, strict=True) if target else ())
        self._old = dict(zip(_OLD_VERSION_SYMBOLS, target.version, strict=True)) if target else {}
        self.is_old_source = False
        self.labels: set[str] = set()
        self._deferred: dict[str, tuple[str, dict[str, int]]] = {}
        self._grown = GrownArguments(self)
        self._resolving: list[str] = []
        self._statements = statements
        self._counters = dict.fromkeys(REGISTER_COUNTERS, (0, 0))  # the count, and the statements it covers

    def evaluate(self, text: str) -> int:
        """Raises KeyError for a symbol that has no value, and NotConstant for anything else."""
        if len(text) > _SHORT:
            text = self._grown.shortened(text)
        return compile_expression(text)(self)

    def assign(self, name: str, text: str) -> None:
        """An expression that needs a later symbol waits for it, with the others fixed at their present values."""
        try:
            value = self.evaluate(text)
        except TooComplex:
            raise
        except (KeyError, NotConstant):
            value = None
        if name in self._grown.symbols_read:
            self._grown.forget()
        if value is None:
            self._deferred[name] = (text, self.values_in(text) or {})
            self.pop(name, None)
        elif name in self._counters:
            self._counters[name] = (value, len(self._statements))
        else:
            self[name] = value

    def values_in(self, text: str) -> dict[str, int] | None:
        return {name: self[name] for name in _names_in(text) if name in self} or None

    def without_old_symbols(self, text: str) -> str:
        """Puts in the values of the symbols that only code object v2 had, unless the source has set its own."""

        def value(match: re.Match[str]) -> str:
            name = match[1]
            return (
                str(self[name] if name in self._counters else self._old.get(name, name)) if name not in self else name
            )

        return (
            text
            if re.match(r"\s*(\.(ifn?(ot)?def|set|equ)\s+\.(kernel|option)\.|\.\S+\s*=)", text)
            else _OLD_SYMBOL.sub(value, text)
        )

    def start_old_kernel(self) -> None:
        self.is_old_source = True
        self._counters |= {name: (0, len(self._statements)) for name in self._counters if name.startswith(".kernel")}

    def is_defined(self, name: str) -> bool:
        if _OLD_SYMBOL.fullmatch(name) and name not in self:
            return self.is_old_source  # sources that serve both dialects tell them apart by this
        return name in self or name in self.labels or name in self._counters or name in self._deferred

    def names(self) -> set[str]:
        return {*self, *self.labels, *self._counters, *self._deferred}

    def depends_on_layout(self, name: str) -> bool:
        """Whether a symbol that has no value is an address, or is made from one."""
        return name == "." or name in self.labels

    def __missing__(self, name: str) -> int:
        if name in self._counters:
            return self._count_registers(name)
        if name not in self._deferred:
            raise KeyError(name)
        if name in self._resolving:
            raise NotConstant(f"{name} is defined in terms of itself")
        if len(self._resolving) >= limits.EXPRESSION_DEPTH:
            raise TooComplex(f"its symbols are nested more deeply than the limit of {limits.EXPRESSION_DEPTH}")
        text, fixed = self._deferred[name]
        self._resolving.append(name)
        try:
            scope: Mapping[str, int] = ChainMap(fixed, self)
            self[name] = compile_expression(text)(scope)
        finally:
            self._resolving.pop()
        return self[name]

    def _count_registers(self, name: str) -> int:
        count, covered = self._counters[name]
        for statement in self._statements[covered:]:
            for arg in arguments(statement) if statement.kind is Kind.INSTRUCTION else ():
                if arg.kind == REGISTER_COUNTERS[name] and not arg.name:
                    count = max(count, arg.first + arg.dwords)
        self._counters[name] = (count, len(self._statements))
        return count
