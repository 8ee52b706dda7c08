"""The two operations of a VOPD instruction break one of its limits.

The instruction then does not work (RDNA3 manual 7.6). One result must be an even VGPR and the other an odd one. The two
first sources must lie in different banks, a VGPR's bank being its number modulo 4, and so must the two second sources.
Two addends must be an even and an odd VGPR. The pair can read two SGPRs or literals in all, and at most one literal.

gfx12 lets both read the very same VGPR, and gcnasm assembles that, though clang 22 alone refuses it. The RDNA4 manual
also forbids the first operation to overwrite a source of the second. LLVM emits such pairs, so that is a note.

For example, on gfx1100:

    v_dual_mov_b32 v1, 0 :: v_dual_mov_b32 v4, 0
    v_dual_mul_f32 v2, v0, v1 :: v_dual_add_f32 v3, v4, v0

Write instead:

    v_dual_mov_b32 v1, 0 :: v_dual_mov_b32 v6, 0
    v_dual_mul_f32 v2, v0, v1 :: v_dual_add_f32 v3, v6, v0
"""

from collections.abc import Iterator
from functools import cache

from gcnasm.diagnostics import Diagnostic
from gcnasm.isa import Instruction, Isa, Operand
from gcnasm.isa import registers as reg
from gcnasm.isa.dual import DualOperand, DualOperation, dual_fault, overwritten_source
from gcnasm.rules.function import Function

NAME = "dual-issue"


def check_function(function: Function) -> Iterator[Diagnostic]:
    """The instruction checker has held a source against the same limits, so this finds fault in binaries and words."""
    isa = function.isa
    operations = cache(lambda inst: [_operation(part, isa) for part in inst.pair])
    for node in function.graph.nodes_of(lambda form: form.is_dual):
        x, y = operations(function[node])
        if fault := dual_fault(x, y, isa.features):
            yield function.finding(node, NAME, fault.message, fault.help)
        elif isa.features.dual_can_share_sources and (source := overwritten_source(x, y)):
            message = f"{x.form.mnemonic} overwrites {source.text}, which {y.form.mnemonic} reads"
            hint = "exchange the two operations, or issue them apart"
            yield function.finding(node, NAME, message, hint, severity="note")


def _operation(part: Instruction, isa: Isa) -> DualOperation:
    return DualOperation(part.form, [_operand(operand, isa) for operand in part.operands])


def _operand(operand: Operand, isa: Isa) -> DualOperand:
    if operand.code in (reg.LITERAL, reg.IMMEDIATE):
        return DualOperand(hex(operand.value), literal=operand.value)
    name = isa.register_name(operand.code) or ""
    if operand.code >= reg.V0:
        return DualOperand(name, vgpr=operand.code - reg.V0)
    return DualOperand(name, scalar=operand.code if operand.mask else None)
