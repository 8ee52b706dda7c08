"""What is done to `.amdhsa_` directives before clang sees them."""

import re
from itertools import pairwise

from gcnasm.frontend.expressions import expression_end, try_evaluate
from gcnasm.frontend.kernel_text import RESERVED_WITH
from gcnasm.frontend.macros.misspellings import meant_by, misspelt
from gcnasm.frontend.statements import FlatProgram, Kind, Statement
from gcnasm.isa import Target

_INSTPREFSIZE = re.compile(r"\binstprefsize\s*\(")
_EDGES = (".amdhsa_kernel", ".end_amdhsa_kernel")
_CACHE_LINE = 128  # bytes; the test named below has it for gfx11 and gfx12


def spell_out_instprefsize(program: FlatProgram) -> None:
    """Rewrites the function `instprefsize`, which LLVM's compiler writes after version 22, as plain arithmetic."""
    if not program.target.inst_pref_bits:
        return
    for position, statement in enumerate(program.statements):
        if statement.kind is Kind.DIRECTIVE and statement.head == ".amdhsa_inst_pref_size":
            program.statements[position] = statement._replace(text=_spelled_out(statement.text, program.target))


def _spelled_out(text: str, target: Target) -> str:
    """A directive without instprefsize(n): the cache lines that n bytes of code take, up to the most that the field holds.

    See inst-prefetch-hint.ll in LLVM's tests. clang has max() and no min(), hence the negations.
    """
    call = _INSTPREFSIZE.search(text)
    if call is None:
        return text
    argument_end = expression_end(text, call.end())
    code_bytes = text[call.end() : argument_end]
    cache_lines = f"(({code_bytes}) + {_CACHE_LINE - 1}) / {_CACHE_LINE}"
    most = (1 << target.inst_pref_bits) - 1
    before = text[: call.start()]
    from_closing_parenthesis = text[argument_end:]
    return f"{before}(0 - max(0 - {cache_lines}, -{most}){from_closing_parenthesis}"


def check_descriptors_end(program: FlatProgram) -> None:
    """Rejects a descriptor that is never closed. clang would read all that follows as a part of it."""
    if not program.complete:
        return
    statements = program.statements
    marks = [at for at, each in enumerate(statements) if each.text.startswith(_EDGES) and each.head in _EDGES]
    for start, end in pairwise([*marks, len(statements)]):
        opener = statements[start]
        if opener.head != ".amdhsa_kernel" or (end < len(statements) and statements[end].head == ".end_amdhsa_kernel"):
            continue
        after_fields = next((each for each in statements[start:end] if not each.text.startswith(".amdhsa_")), opener)
        if meant := meant_by(after_fields.head, _EDGES):
            program.reject(misspelt(after_fields, meant))
        else:
            program.reject(opener.finding("syntax", "this .amdhsa_kernel has no .end_amdhsa_kernel"))


def check_sgpr_counts(program: FlatProgram) -> None:
    """Rejects a kernel with more SGPRs than a target's fixed count allows. clang would say only "out of range"."""
    if not program.target.fixed_sgprs:
        return
    directives: dict[str, Statement] = {}  # since the end of the last descriptor
    for statement in program.statements:
        if statement.kind is not Kind.DIRECTIVE:
            continue
        directives[statement.head] = statement
        if statement.head == ".end_amdhsa_kernel":
            _check_sgpr_count(directives, program)
            directives = {}


def _check_sgpr_count(directives: dict[str, Statement], program: FlatProgram) -> None:
    target = program.target
    statement = directives.get(".amdhsa_next_free_sgpr")
    if statement is None:
        return
    count = try_evaluate(statement.rest, statement.values)
    reserved = _largest_reservation(directives)
    extra = RESERVED_WITH[reserved] if reserved else 0
    if count is None or count + extra <= target.sgprs:
        return
    message = f"{target.name} has {target.sgprs} SGPRs, and this kernel asks for {count}"
    hint = None
    if reserved:
        message += f", with {extra} more to reserve {reserved}"
        hint = f"use s0 to s{target.sgprs - extra - 1} only"
        if count <= target.sgprs:
            hint += f", or go without {reserved} (.amdhsa_reserve_{reserved} 0)"
    program.reject(statement.finding("register-range", message, hint))


def _largest_reservation(directives: dict[str, Statement]) -> str | None:
    """The special register for which a descriptor sets most SGPRs aside. Each is reserved unless it says otherwise."""
    for name in RESERVED_WITH:
        statement = directives.get(f".amdhsa_reserve_{name}")
        if statement is None or try_evaluate(statement.rest, statement.values):
            return name
    return None
