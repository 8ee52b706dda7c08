"""A kernel uses the name of a register, an argument or an LDS array that only an earlier `.kernel` declares.

Symbols outlive their kernel, so the source assembles, with a number that means something else here. Each name is
reported once for each kernel.

For example:

    .kernel first, block=64
    .vgprs sum
    s_endpgm
    .end_kernel
    .kernel second, block=64
    v_mov_b32 v[v_sum], 0

Write instead:

    .kernel first, block=64
    .vgprs sum
    s_endpgm
    .end_kernel
    .kernel second, block=64
    .vgprs sum
    v_mov_b32 v[v_sum], 0
"""

from collections.abc import Iterator

from gcnasm.diagnostics import Diagnostic
from gcnasm.frontend import FlatProgram
from gcnasm.frontend.names.uses import ForeignUse, name_uses
from gcnasm.rules.context import LintContext

NAME = "name-from-other-kernel"
_DIRECTIVES = {"v": ".vgprs", "s": ".sgprs", "a": ".agprs", "lds": ".lds", "arg": ".args"}


def check(context: LintContext) -> Iterator[Diagnostic]:
    first_uses: dict[tuple[str, str], ForeignUse] = {}
    for use in name_uses(context.program).foreign:
        first_uses.setdefault((use.kernel, use.declaration.name.symbol), use)
    for (kernel, symbol), use in first_uses.items():
        assert context.program
        subject = symbol if use.symbol == symbol else f"{use.symbol} comes from {symbol}, which"
        message = f"{subject} belongs to the kernel {use.declaration.kernel}, and this is {kernel}"
        origin = use.statement.origin_of(use.symbol)
        hint = _hint(context.program, use)
        yield context.finding(NAME, message, origin, hint, note=use.declaration.note(), severity="warning")


def _hint(program: FlatProgram, use: ForeignUse) -> str:
    name = use.declaration.name
    if name.symbol in program.signatures[use.kernel]:
        action = "declare it" if use.symbol == name.symbol else f"set {use.symbol} again"
        return f"{use.kernel} has its own {name.symbol}, with another value: {action} before this line"
    if use.declaration.is_from_kernel_line:
        return f"give {use.kernel} the option that sets it: block= or dims= for an id, or dispatch"
    return f"declare it in {use.kernel} too, with {_DIRECTIVES[name.space]}"
