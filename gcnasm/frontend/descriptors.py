"""What is done to `.amdhsa_` directives before clang sees them."""

import re

from gcnasm.frontend.expressions import expression_end, try_evaluate
from gcnasm.frontend.statements import FlatProgram, Kind, Statement
from gcnasm.isa import Target

# How many SGPRs gfx8 sets aside if this one is reserved, largest first (LLVM's getNumExtraSGPRs).
RESERVED_WITH = {"flat_scratch": 6, "vcc": 2}
_INSTPREFSIZE = re.compile(r"\binstprefsize\s*\(")
_CACHE_LINE = 128  # bytes; the test named below has it for gfx11 and gfx12


def mend_descriptors(program: FlatProgram) -> None:
    """Spells out what clang 22 does not know, and explains an SGPR count of which it would say only "out of range"."""
    target = program.target
    if not (target.fixed_sgprs or target.inst_pref_bits):
        return
    block: dict[str, Statement] = {}
    for at, statement in enumerate(program.statements):
        if statement.kind is not Kind.DIRECTIVE:
            continue
        block[statement.head] = statement
        if statement.head == ".amdhsa_inst_pref_size":
            program.statements[at] = statement._replace(text=_without_instprefsize(statement.text, target))
        elif statement.head == ".end_amdhsa_kernel":
            if target.fixed_sgprs:
                _check_sgprs(block, program)
            block = {}


def _without_instprefsize(text: str, target: Target) -> str:
    """instprefsize(n) is the cache lines that n bytes of code take, up to the most that the field holds.

    See inst-prefetch-hint.ll in LLVM's tests. clang has max() and no min(), hence the negations.
    """
    call = _INSTPREFSIZE.search(text)
    if call is None:
        return text
    end = expression_end(text, call.end())
    lines = f"(({text[call.end() : end]}) + {_CACHE_LINE - 1}) / {_CACHE_LINE}"
    most = (1 << target.inst_pref_bits) - 1
    return f"{text[: call.start()]}(0 - max(0 - {lines}, -{most}){text[end:]}"


def _check_sgprs(block: dict[str, Statement], program: FlatProgram) -> None:
    def value(field: str) -> int | None:
        statement = block.get(f".amdhsa_{field}")
        return try_evaluate(statement.rest, statement.values) if statement else 1

    target = program.target
    statement = block.get(".amdhsa_next_free_sgpr")
    count = value("next_free_sgpr")
    reserved = [name for name in RESERVED_WITH if value(f"reserve_{name}")]
    extra = RESERVED_WITH[reserved[0]] if reserved else 0
    if statement is None or count is None or count + extra <= target.sgprs:
        return
    message = f"{target.name} has {target.sgprs} SGPRs, and this kernel asks for {count}"
    hint = None
    if reserved:
        message += f", with {extra} more to reserve {reserved[0]}"
        hint = f"use s0 to s{target.sgprs - extra - 1} only"
    if count <= target.sgprs:
        hint = f"{hint}, or go without {reserved[0]} (.amdhsa_reserve_{reserved[0]} 0)"
    program.reject(statement.finding("register-range", message, hint))
