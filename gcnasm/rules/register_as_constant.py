"""A symbol that numbers a register stands bare, so that its number is used as a constant.

`v_mul_f32 v0, s_scale, v0` multiplies by the bits of a small integer where `s[s_scale]` was meant. It is reported when
the symbol also names a register in brackets, has one value throughout, and either is named like a register (`s_`, `v_`,
`sgpr`, `vgpr`) or is in brackets by itself several times.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from gcnasm.diagnostics import Diagnostic
from gcnasm.frontend import Kind
from gcnasm.frontend.expressions import NAME as SYMBOL
from gcnasm.frontend.operands import arguments
from gcnasm.isa import split_suffix, table_of
from gcnasm.rules.context import LintContext

NAME = "register-as-constant"
_BRACKETED = re.compile(rf"\b([sva])\[\s*({SYMBOL})\s*(\])?")
_BARE = re.compile(rf"[,\s]-?({SYMBOL})\s*(?:\+\s*\d+\s*)?(?=,|$|\s+\w)")
_LIKE_A_REGISTER = re.compile(r"\.?([sva]_|[sva]gpr|[sv][A-Z])")


def check(context: LintContext) -> Iterator[Diagnostic]:
    statements = context.program.statements if context.program else ()
    distinct = {one.text: one for one in statements if one.values and one.kind is Kind.INSTRUCTION}
    files: dict[str, str] = {}
    alone: Counter[str] = Counter()
    for text in distinct:
        for file, name, closed in _BRACKETED.findall(text):
            files[name] = file
            alone[name] += bool(closed)
    suspects = {
        name for name in files if _LIKE_A_REGISTER.match(name) or (alone[name] > 1 and name.islower() and len(name) > 1)
    }
    uses = [one for text, one in distinct.items() if suspects.intersection(_BARE.findall(text))]
    values = defaultdict(set)
    for statement in statements if uses else ():
        for name in suspects.intersection(statement.values or ()):
            values[name].add((statement.values or {})[name])
    for statement in uses:
        args = [arg for arg in arguments(statement) if arg.kind != "modifier"]
        forms = table_of(context.target).forms(split_suffix(statement.head)[0])
        if args[0].name == "m0" or "gpr_idx" in statement.head:  # where a register's number is just what is wanted
            continue
        for place, arg in enumerate(args):
            name = arg.text.partition("+")[0].strip("- ")
            is_fixed = len(values[name]) == 1 or _LIKE_A_REGISTER.match(name)
            if (
                arg.kind == "number"
                and name in suspects
                and is_fixed
                and any(len(form.slots) > place for form in forms)
            ):
                message = f"{name} numbers a register, and here its number, {arg.value}, is used as a constant"
                hint = f"write {files[name]}[{arg.text}]"
                yield context.finding(NAME, message, statement.origin_of(arg.text), hint, severity="warning")
