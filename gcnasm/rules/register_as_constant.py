"""A symbol that holds a register's number is written without `s[...]` or `v[...]`, so the number is used as a constant.

The source assembles, and the instruction computes with a small integer in place of the register. It is reported when
the symbol is in such brackets elsewhere, and is named like a register (`s_`, `v_`, `sgpr`, `vgpr`). A symbol with another
name is reported if it has one value throughout, and is in brackets by itself several times.

For example:

    s_scale = 4
    s_mov_b32 s[s_scale], 2.0
    v_mul_f32 v1, s_scale, v0

Write instead:

    s_scale = 4
    s_mov_b32 s[s_scale], 2.0
    v_mul_f32 v1, s[s_scale], v0
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from gcnasm.diagnostics import Diagnostic
from gcnasm.frontend import Kind, Statement
from gcnasm.frontend.expressions import NAME as SYMBOL
from gcnasm.frontend.operands import arguments
from gcnasm.isa import split_suffix
from gcnasm.rules.context import LintContext

NAME = "register-as-constant"
# A symbol that opens a register's brackets, with the register's letter, and the closing bracket if that follows at once.
_IN_BRACKETS = re.compile(rf"\b([sva])\[\s*({SYMBOL})\s*(\])?")
_BRACKETS = re.compile(r"\[[^\]\n]*\]")
_OPENS_BRACKETS = re.compile(rf"\[\s*({SYMBOL})")
# A symbol that is a whole operand, but for a sign or an added number.
_WITHOUT_BRACKETS = re.compile(rf"[,\s]-?({SYMBOL})\s*(?:\+\s*\d+\s*)?(?=,|$|\s+\w)")
_LIKE_A_REGISTER = re.compile(r"\.?([sva]_|[sva]gpr|[sv][A-Z])")
_TAKE_REGISTER_NUMBERS = ("s_set_gpr_idx_on", "s_set_gpr_idx_idx", "s_set_gpr_idx_mode")


def check(context: LintContext) -> Iterator[Diagnostic]:
    if context.program is None:
        return
    statements = context.program.statements
    by_text = {
        statement.text: statement for statement in statements if statement.values and statement.kind is Kind.INSTRUCTION
    }
    all_text = "\n".join(by_text)
    outlines = set(_BRACKETS.sub("[]", all_text).split("\n"))  # of which there are few
    bare_symbols = {symbol for outline in outlines for symbol in _WITHOUT_BRACKETS.findall(outline)}
    if bare_symbols.isdisjoint(_OPENS_BRACKETS.findall(all_text)):
        return
    letters = _register_symbols(by_text)
    suspects = [
        statement
        for text, statement in by_text.items()
        if any(symbol in letters for symbol in _WITHOUT_BRACKETS.findall(text))
    ]
    if not suspects:
        return
    values = _values_of(letters, statements)
    letters = {
        symbol: letter
        for symbol, letter in letters.items()
        if len(values[symbol]) == 1 or _LIKE_A_REGISTER.match(symbol)
    }
    for statement in suspects:
        yield from _findings(context, statement, letters)


def _register_symbols(texts: Iterable[str]) -> dict[str, str]:
    """The symbols that seem to hold a register's number, each with that register's letter."""
    letters: dict[str, str] = {}
    times_alone: Counter[str] = Counter()
    for text in texts:
        for letter, symbol, closing_bracket in _IN_BRACKETS.findall(text):
            letters[symbol] = letter
            if closing_bracket:
                times_alone[symbol] += 1

    def seems_a_register(symbol: str) -> bool:
        may_be_index = len(symbol) == 1 or not symbol.islower()  # such as i, or BASE
        return bool(_LIKE_A_REGISTER.match(symbol)) or (times_alone[symbol] > 1 and not may_be_index)

    return {symbol: letter for symbol, letter in letters.items() if seems_a_register(symbol)}


def _values_of(symbols: dict[str, str], statements: list[Statement]) -> dict[str, set[int]]:
    """All the values with which each of some symbols is used."""
    values = defaultdict(set)
    for statement in statements:
        if statement.values:
            for symbol in statement.values.keys() & symbols.keys():
                values[symbol].add(statement.values[symbol])
    return values


def _findings(context: LintContext, statement: Statement, letters: dict[str, str]) -> Iterator[Diagnostic]:
    operands = [argument for argument in arguments(statement) if argument.kind != "modifier"]
    mnemonic, _ = split_suffix(statement.head)
    forms = context.isa.table.forms(mnemonic)
    sets_m0 = bool(operands) and operands[0].name == "m0"
    if sets_m0 or any(form.operation.name in _TAKE_REGISTER_NUMBERS for form in forms):
        return  # there a register's number is just what is wanted
    most_operands = max((len(form.slots) for form in forms), default=0)
    for operand in operands[:most_operands]:
        symbol = operand.text.partition("+")[0].strip("- ")
        if operand.kind == "number" and symbol in letters:
            message = f"{symbol} numbers a register, and here its number, {operand.value}, is used as a constant"
            hint = f"write {letters[symbol]}[{operand.text}]"
            yield context.finding(NAME, message, statement.origin_of(operand.text), hint, severity="warning")
