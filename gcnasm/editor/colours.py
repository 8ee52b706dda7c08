"""Semantic tokens. An instruction is coloured only if the target has it, and a name only if it is defined."""

import re
from collections.abc import Iterator

from lsprotocol import types

from gcnasm.editor.index import Meaning
from gcnasm.editor.navigation import Context
from gcnasm.editor.positions import Positions
from gcnasm.editor.tokens import Role, Token
from gcnasm.isa import split_suffix, targets_with
from gcnasm.isa.registers import NAMED_REGISTERS
from gcnasm.isa.syntax import FLAG_MODIFIERS

# All are among the protocol's own types, which every theme has colours for.
_TYPES = (
    "comment",
    "string",
    "number",
    "keyword",
    "function",
    "macro",
    "parameter",
    "variable",
    "type",
    "property",
    "namespace",
)
LEGEND = types.SemanticTokensLegend(token_types=list(_TYPES), token_modifiers=["declaration"])

_BY_ROLE = {Role.COMMENT: "comment", Role.STRING: "string", Role.NUMBER: "number", Role.PARAMETER: "parameter"}
_BY_MEANING = {
    Meaning.KERNEL: "namespace",
    Meaning.LABEL: "namespace",
    Meaning.MACRO: "macro",
    Meaning.SYMBOL: "variable",
    Meaning.DECLARED: "variable",
    Meaning.PARAMETER: "parameter",
}
_REGISTER = re.compile(r"(?:[vsa]|acc|ttmp)(?:[0-9]+(?:\.[lh])?|(?=\s*\[))(?![\w.$])")
_TAKES_A_VALUE = re.compile(r"\(|:(?!:)")  # as a modifier or a counter does


def semantic_tokens(context: Context, positions: Positions) -> list[int]:
    """In the protocol's encoding: five numbers for each, with its place counted from the last one's."""
    data: list[int] = []
    last_line = 0
    last_start = 0
    for token, token_type in _typed_tokens(context):
        line, start, end = token.span
        row = context.index.rows[line]
        start, end = positions.units(row, start), positions.units(row, end)
        is_declaration = token.span in context.index.by_span
        data += [line - last_line, start - last_start * (line == last_line), end - start]
        data += [_TYPES.index(token_type), int(is_declaration)]
        last_line = line
        last_start = start
    return data


def _typed_tokens(context: Context) -> Iterator[tuple[Token, str]]:
    program = context.program
    index = context.index
    names = dict.fromkeys(program.defined if program else (), "variable")
    for each in context.indexes.values():
        names |= {definition.name: _BY_MEANING[definition.meaning] for definition in each.definitions}

    def type_of(token: Token) -> str | None:
        row = index.rows[token.span.line]
        if token.role in _BY_ROLE:
            return _BY_ROLE[token.role]
        if token.role is Role.HEAD and names.get(token.text) != "macro":
            mnemonic, _ = split_suffix(token.text.lower())
            is_there = mnemonic in program.isa_at(0).table.mnemonics if program else bool(targets_with(mnemonic))
            return "keyword" if token.text[0] in ".#" else "function" if is_there else None
        if token.span not in index.by_span and (
            token.text in NAMED_REGISTERS or _REGISTER.match(row, token.span.start)
        ):
            return "type"
        is_modifier = token.text in FLAG_MODIFIERS or _TAKES_A_VALUE.match(row, token.span.end)
        return names.get(index.name_of(token)) or ("property" if is_modifier else None)

    for tokens in index.tokens:
        for token in tokens:
            if token.text and (token_type := type_of(token)):
                yield token, token_type
