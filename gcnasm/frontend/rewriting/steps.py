"""An instruction as a line of source has it, beside what each expansion of that line makes of it.

A line in a macro must be rewritten once, and be right for every call. So each operand keeps its written text, which
may have parameters, and its text in each expansion. Every change is made to them all.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from gcnasm.frontend.expressions import try_evaluate
from gcnasm.frontend.names.brackets import IN_BRACKETS, one_register, read_bracketed
from gcnasm.frontend.operands import Arg, arguments, read_arguments
from gcnasm.frontend.statements import Statement
from gcnasm.isa import split_suffix
from gcnasm.isa.registers import NAMED_REGISTERS

Scope = tuple[Mapping[str, int], ...]  # the values of the symbols, in each expansion

PARAMETER = re.compile(r"\\[\w.$]+(?:\\\(\))?")
_SOURCE_MODIFIERS = re.compile(r"(?P<before>(?:-\s*)?(?:\||(?:neg|abs|sext)\()*)(?P<bare>.*?)(?P<after>[|)]*)")
_WHOLE_NUMBER = re.compile(r"[-+]?(?:0[xX][0-9a-fA-F]+|[0-9]+)")


class Unfit(Exception):
    """A rewrite does not apply to these operands, or cannot be spelled with this macro's parameters."""


@dataclass(frozen=True)
class Term:
    """A mnemonic, an operand or a modifier. One parameter that stands for any number of modifiers is one term too."""

    written: str
    texts: tuple[str, ...]  # one for each expansion
    scope: Scope

    @classmethod
    def fixed(cls, text: str, scope: Scope) -> "Term":
        """One that is the same in every expansion."""
        return cls(text, (text,) * len(scope), scope)

    @cached_property
    def all_args(self) -> list[list[Arg]]:
        return [read_arguments(text, values) for text, values in zip(self.texts, self.scope, strict=True)]

    @property
    def args(self) -> list[Arg]:
        """What it is in each expansion."""
        if any(len(args) != 1 for args in self.all_args):
            raise Unfit
        return [args[0] for args in self.all_args]

    @property
    def is_modifier(self) -> bool:
        return all(arg.kind == "modifier" for args in self.all_args for arg in args)

    @property
    def is_constant(self) -> bool:
        return all(arg.kind in ("number", "symbolic") for arg in self.args)

    @property
    def has_parameter(self) -> bool:
        return any(text != self.written for text in self.texts)

    @property
    def dwords(self) -> int:
        (dwords, *others) = {arg.dwords for arg in self.args}
        if others:
            raise Unfit
        return dwords

    def mapped(self, change: Callable[[str], str]) -> "Term":
        return Term(change(self.written), tuple(map(change, self.texts)), self.scope)

    def part(self, index: int) -> "Term":
        """One register of a run, or one half of a 64-bit integer."""
        if not self.is_constant:
            return self.mapped(lambda text: _register_in(text, index, self.dwords))
        if not all(isinstance(arg.value, int) and abs(arg.value) < 1 << 31 for arg in self.args):
            raise Unfit
        return self.sign() if index else self

    def sign(self) -> "Term":
        """-1 if it is a negative number, and otherwise 0. To the assembler, a comparison that holds is -1."""
        if _WHOLE_NUMBER.fullmatch(self.written):
            return Term.fixed("-1" if (try_evaluate(self.written, {}) or 0) < 0 else "0", self.scope)
        return self.mapped(lambda text: f"({text})<0")

    def value(self) -> "Term":
        """What follows the colon of a modifier."""
        if ":" not in self.written:
            raise Unfit
        return self.mapped(lambda text: text.partition(":")[2].strip())

    def bare(self) -> "Term":
        """A source without its negation, abs or sext."""
        before, after = self._source_modifiers()
        return self.mapped(lambda text: text[len(before) : len(text) - len(after)])

    def around(self, other: "Term") -> "Term":
        """Another source with the negation, abs or sext that this one has."""
        before, after = self._source_modifiers()
        return other.mapped(lambda text: f"{before}{text}{after}")

    def negated(self) -> "Term":
        return self.mapped(lambda text: f"neg({text})" if self.is_constant else f"-{text}")

    def _source_modifiers(self) -> tuple[str, str]:
        """The text on either side of a source. It must be in the line itself, and not come with an argument."""
        found = {_sides_of(text, is_constant=self.is_constant) for text in (self.written, *self.texts)}
        if len(found) > 1:
            raise Unfit
        return found.pop()


@dataclass(frozen=True)
class Step:
    """One instruction."""

    head: Term
    operands: tuple[Term, ...]
    modifiers: tuple[Term, ...] = ()

    @classmethod
    def of(cls, head: Term, terms: Sequence[Term]) -> "Step":
        operands = tuple(term for term in terms if not term.is_modifier)
        return cls(head, operands, tuple(term for term in terms if term.is_modifier))

    @classmethod
    def of_statement(cls, statement: Statement) -> "Step":
        """One expansion, taken as if it were written so."""
        scope = (statement.values or {},)
        return cls.of(Term.fixed(statement.head, scope), [Term.fixed(arg.text, scope) for arg in arguments(statement)])

    @property
    def scope(self) -> Scope:
        return self.head.scope

    @property
    def mnemonics(self) -> list[str]:
        """That of each expansion, without a suffix such as _e64."""
        return [split_suffix(head)[0] for head in self.head.texts]

    @property
    def written(self) -> str:
        operands = ", ".join(term.written for term in self.operands)
        return " ".join(filter(None, [self.head.written, operands, *(term.written for term in self.modifiers)]))

    def expansions(self) -> Iterator[tuple[str, list[Arg]]]:
        """The mnemonic of each, with its operands and modifiers."""
        for index, head in enumerate(self.head.texts):
            yield head, [arg for term in (*self.operands, *self.modifiers) for arg in term.all_args[index]]

    def names(self, register: str) -> bool:
        """Whether an operand is a special register such as vcc, or a half of it."""
        return any(arg.name.startswith(register) for _, args in self.expansions() for arg in args)

    def modifier(self, name: str) -> Term | None:
        """The one of this name, which every expansion must have if any does."""
        for term in self.modifiers:
            if any(arg.name == name for args in term.all_args for arg in args):
                if any(arg.name != name for arg in term.args) or not term.written.startswith(
                    term.texts[0].split(":")[0]
                ):
                    raise Unfit
                return term
        return None

    def without(self, *names: str) -> "Step":
        """The same with none of these modifiers."""
        dropped = [self.modifier(name) for name in names]
        return replace(self, modifiers=tuple(term for term in self.modifiers if term not in dropped))

    def with_operand(self, index: int, term: Term) -> "Step":
        return replace(self, operands=(*self.operands[:index], term, *self.operands[index + 1 :]))

    def renamed(self, heads: Sequence[str]) -> "Step":
        """The same under another mnemonic, of which `heads` has one for each expansion."""
        return replace(self, head=derived_head(self.head, heads))

    def another(self, head: str, *terms: Term | str) -> "Step":
        """An instruction to stand beside this one."""
        made = [Term.fixed(term, self.scope) if isinstance(term, str) else term for term in terms]
        return Step.of(Term.fixed(head, self.scope), made)


def derived_head(old: Term, heads: Sequence[str]) -> Term:
    """A mnemonic that is made from another. If a parameter is part of the old one, it is part of the new one too."""
    parameters = PARAMETER.findall(old.written)
    if not parameters:
        if old.has_parameter or len(set(heads)) > 1:
            raise Unfit
        return Term.fixed(heads[0], old.scope)
    if len(parameters) > 1:
        raise Unfit
    old_before, _, old_after = old.written.partition(parameters[0])
    values = [text[len(old_before) : len(text) - len(old_after)] for text in old.texts]
    sides = {
        head.rpartition(value)[::2] if value and value in head else None
        for head, value in zip(heads, values, strict=True)
    }
    found = sides.pop()
    if sides or found is None:
        raise Unfit
    before, after = found
    parameter = parameters[0].removesuffix("\\()") + ("\\()" if after else "")
    return Term(f"{before}{parameter}{after}", tuple(heads), old.scope)


def _register_in(text: str, index: int, dwords: int) -> str:
    if NAMED_REGISTERS.get(text) == 2 and f"{text}_lo" in NAMED_REGISTERS:
        return f"{text}_hi" if index else f"{text}_lo"
    if not IN_BRACKETS.fullmatch(text) or ":" not in text:
        raise Unfit
    run = read_bracketed(text)
    if index in (0, dwords - 1):
        return one_register(run.letter, run.last if index else run.first)
    if run.first.isdigit():
        return f"{run.letter}{(try_evaluate(run.first, {}) or 0) + index}"
    is_sum = re.fullmatch(r"[\w.$\\+\s]+", run.first)
    return f"{run.letter}[{run.first}+{index}]" if is_sum else f"{run.letter}[({run.first})+{index}]"


def _sides_of(text: str, *, is_constant: bool) -> tuple[str, str]:
    match = _SOURCE_MODIFIERS.fullmatch(text)
    assert match
    before = match["before"]
    closers = before.count("(") + before.count("|")
    if is_constant and not closers:  # a sign is then part of the number
        return "", ""
    return before, text[len(text) - closers :]
