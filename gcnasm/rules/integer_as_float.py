"""A small integer is written where an instruction takes a float.

The assembler does not convert it. Its bits are read as a float, so `2` is a denormal near 3e-45, and `-1` is a NaN. Zero is
fine, and so is a pattern of bits that is written in hexadecimal or binary. A compiler writes its denormals as integers, so
in its output this is only a note.

For example:

    v_cvt_f32_u32 v1, v0
    v_mul_f32 v1, 2, v1

Write instead:

    v_cvt_f32_u32 v1, v0
    v_mul_f32 v1, 2.0, v1
"""

import re
from collections.abc import Iterator
from functools import cache

from gcnasm.diagnostics import Diagnostic, Severity
from gcnasm.frontend import FlatProgram, Kind, Statement
from gcnasm.frontend.names.brackets import symbols_in
from gcnasm.frontend.names.uses import split_assignment
from gcnasm.frontend.operands import Arg, arguments, operands_of
from gcnasm.frontend.statements import DUAL_SEPARATOR
from gcnasm.isa import Target, split_suffix, syntax, table_of
from gcnasm.rules.context import LintContext

NAME = "integer-as-float"
# With no more bits than these, an integer leaves a float's exponent all zeros, or if it is negative, all ones. A literal
# is the high half of an f64.
_FRACTION_BITS = {"bf16": 7, "f16": 10, "f32": 23, "f64": 20}
# A source that is no register, no 0 and no real number. Most instructions have none, and need no closer look.
_MAY_BE_INTEGER = re.compile(r",(?! v\d++\b) *+(?![-|]*+(?:[vsa](?:\d++\b|\[)|vcc|0\b|0x|\d+\.))")
_BIT_PATTERN = re.compile(r"\b0[xb]|<<", re.I)


def check(context: LintContext) -> Iterator[Diagnostic]:
    program = context.program
    if program is None:
        return
    statements = program.statements
    if any(DUAL_SEPARATOR in statement.text for statement in statements):
        statements = [part for statement in statements for part in statement.parts]
    texts = {statement.text for statement in statements}
    candidates = {
        text
        for text in texts
        if ("," not in text or _MAY_BE_INTEGER.search(text)) and _takes_floats(text, context.target)
    }
    if not candidates:
        return
    integers: dict[tuple[object, ...], list[tuple[Arg, str]]] = {}  # by the text and its symbols' values
    patterns: set[str] | None = None
    severity: Severity = "note" if any(kernel.is_compiled for kernel in context.kernels) else "warning"
    for statement in statements:
        if statement.text not in candidates or statement.kind is not Kind.INSTRUCTION:
            continue
        key = (statement.text, *(statement.values or {}).values())
        if key not in integers:
            integers[key] = list(_small_integers(statement, context.target))
        for arg, float_type in integers[key]:
            if patterns is None:
                patterns = _symbols_with_bit_patterns(program)
            if patterns.isdisjoint(symbols_in(arg.text)):
                yield _finding(context, statement, arg, float_type, severity)


def _takes_floats(text: str, target: Target) -> bool:
    words = text.split(None, 1)
    return len(words) == 2 and any(any(types) for types in _float_types(words[0].lower(), target))


@cache
def _float_types(name: str, target: Target) -> list[list[str | None]]:
    """For each form of an instruction, the kind of float that each operand is, if it is one."""
    forms = table_of(target).forms(split_suffix(name)[0])
    return [[syntax.float_type(form, position) for position in range(len(form.slots))] for form in forms]


def _small_integers(statement: Statement, target: Target) -> Iterator[tuple[Arg, str]]:
    """The operands that are small integers in the place of a float, each with that float's type."""
    operands = operands_of(arguments(statement))
    forms = _float_types(statement.head, target)
    fitting = [types for types in forms if len(types) == len(operands)]
    for position, arg in enumerate(operands):
        float_type = next((types[position] for types in fitting if types[position]), None)
        if float_type is None or arg.kind != "number" or not isinstance(arg.value, int):
            continue
        if 0 < abs(arg.value) < 1 << _FRACTION_BITS[float_type] and not _BIT_PATTERN.search(arg.text):
            yield arg, float_type


def _symbols_with_bit_patterns(program: FlatProgram) -> set[str]:
    """Those that are set from a pattern of bits, or from another such symbol."""
    symbols: set[str] = set()
    for text in dict.fromkeys(statement.text for statement in program.statements if statement.kind is Kind.ASSIGNMENT):
        symbol, expression = split_assignment(text)
        if _BIT_PATTERN.search(expression) or not symbols.isdisjoint(symbols_in(expression)):
            symbols.add(symbol)
    return symbols


def _finding(context: LintContext, statement: Statement, arg: Arg, float_type: str, severity: Severity) -> Diagnostic:
    assert arg.value is not None
    subject = f"the integer {arg.value}" if arg.text == str(arg.value) else f"{arg.text}, the integer {arg.value},"
    reading = "a denormal" if arg.value > 0 else "a NaN"
    message = f"{subject} is not converted to a float: as the bits of an {float_type} it is {reading}"
    hint = f"write {arg.value}.0, or if those bits are meant, write them in hexadecimal"
    return context.finding(NAME, message, statement.origin_of(arg.text), hint, severity=severity)
