"""An index takes a name past the registers, or the LDS array, that a signature declares for it.

The source assembles, and the instruction reads or overwrites whatever is declared next. To use several names at once,
write a range from one to another, as in `s[s_x:s_y+1]`. An LDS access is judged by its offset and its size alone.

For example:

    .kernel k, block=64
    .vgprs pair:2, sum
    v_mov_b32 v[v_pair], 0
    v_mov_b32 v[v_pair+2], 0

Write instead:

    .kernel k, block=64
    .vgprs pair:2, sum
    v_mov_b32 v[v_pair], 0
    v_mov_b32 v[v_pair+1], 0
"""

from collections.abc import Iterator

from gcnasm.codeobject.source_map import RegisterName
from gcnasm.diagnostics import Diagnostic, plural
from gcnasm.frontend import FlatProgram
from gcnasm.frontend.expressions import try_evaluate
from gcnasm.frontend.names.brackets import counts_from, symbols_in
from gcnasm.frontend.names.uses import Declaration, LdsUse, RegisterUse, name_uses
from gcnasm.frontend.operands import REGISTER_FILES, arguments
from gcnasm.isa import Space, split_suffix
from gcnasm.rules.context import LintContext

NAME = "name-overrun"
_OFFSETS = ("offset", "offset0", "offset1")


def check(context: LintContext) -> Iterator[Diagnostic]:
    uses = name_uses(context.program)
    for use in uses.registers:
        if not use.in_wrong_file:
            yield from _check_registers(context, use)
    for access in uses.lds:
        yield from _check_lds(context, access)


def _check_registers(context: LintContext, use: RegisterUse) -> Iterator[Diagnostic]:
    assert context.program
    operand = use.operand
    first = try_evaluate(operand.first, use.statement.values)
    last = try_evaluate(operand.last, use.statement.values)
    if first is None or last is None:
        return
    high = use.high or use.low
    assert high
    if use.low and first - use.low.name.first not in range(use.low.name.size or 0):
        declaration, number = use.low, first
    elif last >= high.name.first + (high.name.size or 0):  # `s[s_x:s_y-1]` ends before a name, and is fine
        declaration, number = high, last
    else:
        return
    name = declaration.name
    reached = f"{operand.letter}{number}"
    neighbour = _name_at(context.program, declaration, number)
    declared = plural(name.size or 0, REGISTER_FILES[operand.letter])
    message = f"{name.symbol} has {declared}, and this reaches {RegisterName(name.symbol, number - name.first)}"
    if neighbour:
        message += f", which is {neighbour} ({reached})"
    if number < name.first or declaration.is_from_kernel_line:
        hint = "count from the name that the register has"
    elif neighbour and first != number:
        hint = f"to take in both names, write {operand.letter}[{operand.first}:{neighbour}]"
    else:
        hint = f"correct the index, or declare {name.symbol.partition('_')[2]}:{last - name.first + 1}"
    origin = use.statement.origin_of(operand.text)
    yield context.finding(NAME, message, origin, hint, note=declaration.note(), severity="warning")


def _name_at(program: FlatProgram, beside: Declaration, number: int) -> RegisterName | None:
    """What a register or a byte is called, in the same kernel and space as a declaration."""
    for name in reversed(program.signatures[beside.kernel].values()):
        if name.space == beside.name.space and name.first <= number < name.first + (name.size or 0):
            return RegisterName(name.symbol, number - name.first)
    return None


def _check_lds(context: LintContext, use: LdsUse) -> Iterator[Diagnostic]:
    statement = use.statement
    array = use.array.name
    forms = context.isa.table.forms(split_suffix(statement.head)[0])
    access = forms[0].operation.memory if forms else None
    if access is None or access.space is not Space.LDS or array.size is None:
        return
    assert context.program and statement.values
    step = access.pair_stride * access.size or 1  # the bytes in one unit of an offset
    for arg in arguments(statement):
        expression = arg.text.partition(":")[2]
        if arg.name not in _OFFSETS or arg.value is None or use.symbol not in symbols_in(expression):
            continue
        end = int(arg.value) * step + access.size
        if end <= array.first + array.size or not counts_from(expression, use.symbol, statement.values, step):
            continue
        message = f"{array.symbol} has {plural(array.size, 'byte')}, and this reaches byte {end - 1 - array.first:,}"
        if neighbour := _name_at(context.program, use.array, end - 1):
            message += f", which is in {neighbour.symbol}"
        hint = f"correct the offset, which counts in steps of {plural(step, 'byte')}, or lengthen the array"
        origin = statement.origin_of(arg.text)
        yield context.finding(NAME, message, origin, hint, note=use.array.note(), severity="warning")
        return
