"""The 16-bit halves that op_sel and its like choose, for targets that lack those modifiers. See Vega manual 6.5 and 6.7.

Each function gives a source as a plain instruction can read it, and adds any instruction that this takes.
"""

import struct

from gcnasm.frontend.expressions import try_evaluate
from gcnasm.frontend.rewriting.draft import Draft
from gcnasm.frontend.rewriting.steps import Step, Term, Unfit
from gcnasm.isa.constants import INTEGERS

SELECTORS = ("op_sel", "op_sel_hi", "neg_lo", "neg_hi")


def bits_of(step: Step, modifier: str) -> list[int] | None:
    """The list in a modifier such as `op_sel:[1,0]`, if the instruction has it."""
    term = step.modifier(modifier)
    if term is None:
        return None
    bits = [try_evaluate(item.strip(), {}) for item in term.value().written.strip("[]").split(",")]
    if None in bits:  # it depends on a symbol or a parameter
        raise Unfit
    return [int(bool(bit)) for bit in bits]


def _bit(step: Step, modifier: str, source: int, default: int = 0) -> int:
    bits = bits_of(step, modifier)
    if bits is None:
        return default
    return bits[source] if source < len(bits) else 0


def result_is_high(step: Step) -> bool:
    """In a 16-bit VOP3 instruction, the result's bit of op_sel follows those of the sources."""
    return bool(_bit(step, "op_sel", len(step.operands) - 1))


def half(draft: Draft, operand: int) -> Term:
    """A source of a 16-bit VOP3 instruction."""
    source = draft.old.operands[operand]
    return source.around(_high_half(draft, source.bare())) if _bit(draft.old, "op_sel", operand - 1) else source


def for_low_result(draft: Draft, operand: int) -> Term:
    """What a source of a packed instruction gives to the low half of the result."""
    return _packed(draft, operand, _bit(draft.old, "op_sel", operand - 1), _bit(draft.old, "neg_lo", operand - 1))


def for_high_result(draft: Draft, operand: int) -> Term:
    is_high = _bit(draft.old, "op_sel_hi", operand - 1, default=1)
    return _packed(draft, operand, is_high, _bit(draft.old, "neg_hi", operand - 1))


def as_f64(draft: Draft, operand: int) -> Term:
    """A literal in a pair of VGPRs. It is the high dword of an f64, whose low one is 0 (Vega manual 6.2.1)."""
    source = draft.old.operands[operand]
    values = {arg.value for arg in source.args} if source.is_constant else {None}
    value = values.pop()
    if all(isinstance(each, int) and each not in INTEGERS for each in (value, *values)):
        high = source
    elif isinstance(value, float) and not values and not source.has_parameter:
        high = draft.term(f"0x{struct.pack('>d', value)[:4].hex()}")
    else:
        raise Unfit
    pair = draft.take("v", 2)
    draft.write("v_mov_b32", pair.part(0), "0")
    draft.write("v_mov_b32", pair.part(1), high)
    return pair


def as_f32(draft: Draft, operand: int) -> Term:
    """A source of a mixed instruction, in which op_sel_hi says that it is an f16."""
    source = draft.old.operands[operand]
    if not _bit(draft.old, "op_sel_hi", operand - 1):
        return source
    bare = source.bare()
    is_high = _bit(draft.old, "op_sel", operand - 1)
    wide = draft.take("v")
    if is_high and not bare.is_constant:
        draft.write("v_cvt_f32_f16_sdwa", wide, bare, "src0_sel:WORD_1")
    else:
        draft.write("v_cvt_f32_f16", wide, _high_half(draft, bare) if is_high else bare)
    return source.around(wide)


def _packed(draft: Draft, operand: int, is_high: int, is_negated: int) -> Term:
    """The halves of a packed f32 are whole registers."""
    source = draft.old.operands[operand]
    if draft.old.operands[0].dwords == 2:
        if source.is_constant and is_high:
            raise Unfit
        source = source if source.is_constant else source.part(is_high)
    elif is_high:
        source = _high_half(draft, source)
    return source.negated() if is_negated else source


def _high_half(draft: Draft, source: Term) -> Term:
    """A float constant has only a low half."""
    are_floats = {isinstance(arg.value, float) for arg in source.args}
    if are_floats == {True}:
        return draft.term("0")
    if True in are_floats:
        raise Unfit
    shifted = draft.take("v")
    draft.write("v_lshrrev_b32", shifted, "16", source)
    return shifted


ACCESSORS = {"half": half, "lo": for_low_result, "hi": for_high_result, "f32": as_f32, "f64": as_f64}
