"""The words that may come at the cursor. Instructions, modifiers and registers are those that the target has."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from lsprotocol.types import CompletionItemKind as Kind

from gcnasm.editor.index import Meaning
from gcnasm.editor.navigation import Context
from gcnasm.editor.tokens import Role, Token
from gcnasm.frontend.macros.directives import HANDLERS
from gcnasm.isa import Isa, split_suffix
from gcnasm.isa import registers as reg
from gcnasm.isa.suggestions import modifiers_taken

_WORD_SO_FAR = re.compile(r"\\?[\w.$]*$", re.A)
# The commonest of those that the expander leaves to clang.
_OTHER_DIRECTIVES = """.text .rodata .section .globl .protected .type .size .p2align .byte .short .long .quad .fill
.amdhsa_kernel .end_amdhsa_kernel""".split()
_KINDS = {
    Meaning.KERNEL: Kind.Function,
    Meaning.LABEL: Kind.Reference,
    Meaning.SYMBOL: Kind.Constant,
    Meaning.DECLARED: Kind.Variable,
}


class Choice(NamedTuple):
    word: str
    kind: Kind
    detail: str | None = None


def word_start(row: str, column: int) -> int:
    """Where the word that is being typed begins."""
    match = _WORD_SO_FAR.search(row, max(column - 1000, 0), column)
    assert match
    return match.start()


def choices(context: Context, line: int, column: int) -> list[Choice]:
    if line >= len(context.index.rows):
        return []
    row = context.index.rows[line]
    start = word_start(row, column)
    earlier = [token for token in context.index.tokens_on(line) if token.span.start < start]
    if earlier and earlier[-1].role in (Role.COMMENT, Role.STRING) and earlier[-1].span.end >= start:
        return []
    heads = [token for token in earlier if token.role in (Role.HEAD, Role.ASSIGNED)]
    if row[start:column].startswith("\\"):
        found = _parameters(context, line)
    elif not heads or row[:start].rstrip().endswith("::"):
        found = _heads(context, line)
    else:
        found = _operands(context, line, heads[-1])
    unique: dict[str, Choice] = {}
    for choice in found:
        unique.setdefault(choice.word, choice)
    return list(unique.values())


def _parameters(context: Context, line: int) -> Iterator[Choice]:
    for definition in context.index.definitions:
        if definition.meaning is Meaning.PARAMETER and definition.holds(line):
            yield Choice(definition.name, Kind.TypeParameter)


def _heads(context: Context, line: int) -> Iterator[Choice]:
    for index in context.indexes.values():
        for definition in index.definitions:
            if definition.meaning is Meaning.MACRO:
                yield Choice(definition.name, Kind.Method, index.code_of(definition.span.line).strip())
    if isa := context.isa_at(line):
        yield from (Choice(mnemonic, Kind.Function) for mnemonic in sorted(isa.table.mnemonics))
    yield from (Choice(directive, Kind.Keyword) for directive in sorted([*HANDLERS, *_OTHER_DIRECTIVES]))


def _operands(context: Context, line: int, head: Token) -> Iterator[Choice]:
    """Another kernel's declarations are left out."""
    kernel = context.index.kernel_at(line)
    program = context.program
    signatures = program.signatures if program else {}
    own = signatures.get(kernel.name, {}) if kernel else {}
    foreign = {name for names in signatures.values() for name in names if kernel and name not in own}
    yield from (Choice(name, Kind.Variable, str(declared.first)) for name, declared in own.items())
    constants = program.constants if program else {}
    for index in context.indexes.values():
        for definition in index.definitions:
            if definition.meaning in _KINDS and definition.name not in foreign:
                value = constants.get(definition.name)
                yield Choice(definition.name, _KINDS[definition.meaning], None if value is None else str(value))
    yield from (Choice(name, Kind.Constant, str(value)) for name, value in constants.items() if name not in foreign)

    isa = context.isa_at(line)
    if isa and head.role is Role.HEAD and not head.text.startswith("."):
        yield from (Choice(name, Kind.Variable) for name in _named_registers(isa))
        mnemonic, _ = split_suffix(head.text.lower())
        forms = isa.table.forms(mnemonic)
        if forms:
            yield from (
                Choice(name, Kind.Property) for name in sorted(modifiers_taken(mnemonic, isa.target) - {"omod"})
            )
        if any(isa.is_wait(form.operation) for form in forms):
            yield from (Choice(counter.name, Kind.Property) for counter in isa.counters)


def _named_registers(isa: Isa) -> list[str]:
    firsts = (reg.VCC, reg.VCC + 1, reg.M0, reg.EXEC, reg.EXEC + 1)
    return [name for first in firsts for count in (2, 1) if (name := isa.register_name(first, count))]
