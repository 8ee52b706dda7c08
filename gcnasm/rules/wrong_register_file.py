"""A register's name stands in the brackets of another register file, as in `s[v_sum]`.

A name is only a number, so the source assembles, and uses whichever register has that number in the other file. For a
name that a signature declares, that is an error. A plain symbol gets a warning if it is spelt like a register of one file
(`v_`, `s_`, `vgpr`, `sgpr`), and is used in that file at least as often as in the other. Sources often number VGPRs
and AGPRs with the same plain symbols, so those two are not told apart.

For example:

    .kernel k, block=64
    .vgprs sum
    v_mov_b32 v[v_sum], 0
    v_add_f32 v[v_sum], s[v_sum], v[v_local_x]

Write instead:

    .kernel k, block=64
    .vgprs sum
    v_mov_b32 v[v_sum], 0
    v_add_f32 v[v_sum], v[v_sum], v[v_local_x]
"""

import re
from collections import defaultdict
from collections.abc import Iterator

from gcnasm.diagnostics import Diagnostic
from gcnasm.frontend import FlatProgram, Kind, Statement
from gcnasm.frontend.names.brackets import IN_BRACKETS, Bracketed, letter_in_name, read_bracketed, symbols_in
from gcnasm.frontend.names.uses import RegisterUse, name_uses
from gcnasm.frontend.operands import REGISTER_FILES
from gcnasm.rules.context import LintContext

NAME = "wrong-register-file"
_WHAT_IT_NAMES = {"v": "a VGPR", "s": "an SGPR", "a": "an AGPR", "lds": "an LDS address", "arg": "an argument's offset"}
# Brackets that begin with a symbol which is spelt for the other kind of register, scalar or vector.
_MISMATCHED = re.compile(r"\[(?:(?<=s\[)\s*\.?[va]|(?<=[vac]\[)\s*\.?s)(?:_|gpr|[A-Z])")


def check(context: LintContext) -> Iterator[Diagnostic]:
    if context.program is None:
        return
    for use in name_uses(context.program).registers:
        if use.in_wrong_file:
            yield _declared_finding(context, context.program, use)
    for statement, operand, symbol in _plain_symbols_in_wrong_file(context.program):
        letter = letter_in_name(symbol) or ""
        message = f"{symbol} numbers {_WHAT_IT_NAMES[letter]} elsewhere, and {_WHAT_IT_NAMES[operand.letter]} here"
        origin = statement.origin_of(operand.text)
        yield context.finding(NAME, message, origin, f"write {_in_file(operand, letter)}", severity="warning")


def _declared_finding(context: LintContext, program: FlatProgram, use: RegisterUse) -> Diagnostic:
    declaration = use.in_wrong_file
    assert declaration
    name = declaration.name
    operand = use.operand
    message = f"{name.symbol} is {_WHAT_IT_NAMES[name.space]}, and here it numbers {_WHAT_IT_NAMES[operand.letter]}"
    namesake = f"{operand.letter}_{name.symbol.partition('_')[2]}"
    cures = []
    if name.space in REGISTER_FILES and use.low == use.high:
        cures.append(f"write {_in_file(operand, name.space)}")
    if namesake in program.signatures[declaration.kernel]:
        cures.append(f"use the name {namesake}")
    hint = ", or ".join(cures) or f"use a name that .{operand.letter}gprs declares"
    return context.finding(NAME, message, use.statement.origin_of(operand.text), hint, note=declaration.note())


def _in_file(operand: Bracketed, letter: str) -> str:
    return f"{letter}[{operand.text.partition('[')[2]}"


def _plain_symbols_in_wrong_file(program: FlatProgram) -> Iterator[tuple[Statement, Bracketed, str]]:
    named = [statement for statement in program.statements if statement.values and statement.kind is Kind.INSTRUCTION]
    all_text = "\n".join({statement.text for statement in named})
    if not _MISMATCHED.search(all_text):
        return
    declared = {symbol for names in program.signatures.values() for symbol in names}
    already_reported = {use.statement.line for use in name_uses(program).registers if use.in_wrong_file}
    lines_by_use = defaultdict(set)  # by the symbol, and whether it numbers an SGPR
    suspects = []
    for statement in named:
        for operand in map(read_bracketed, IN_BRACKETS.findall(statement.text)):
            like_registers = [symbol for symbol in symbols_in(operand.first) if letter_in_name(symbol)]
            if len(like_registers) != 1 or like_registers[0] in declared:
                continue
            symbol = like_registers[0]
            is_scalar = operand.letter == "s"
            lines_by_use[symbol, is_scalar].add(statement.line)
            if is_scalar != (letter_in_name(symbol) == "s") and statement.line not in already_reported:
                suspects.append((statement, operand, symbol))
    for statement, operand, symbol in suspects:
        is_scalar = operand.letter == "s"
        if len(lines_by_use[symbol, not is_scalar]) >= len(lines_by_use[symbol, is_scalar]):
            yield statement, operand, symbol
