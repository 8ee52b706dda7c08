"""Whether a target has an instruction as it is written, and if not, what stands in the way.

Each form of the mnemonic is tried. When none fits, the one that came closest names the fault. Whatever cannot be told
for sure is let through, since clang comes next.
"""

import re
from collections.abc import Hashable, Sequence
from enum import IntEnum
from typing import NamedTuple

from gcnasm.diagnostics import join, plural
from gcnasm.frontend.checker.operand_hints import (
    describe_first_register,
    describe_given,
    describe_slot,
    describe_wrong_mask,
    hint_for_mask,
    hint_for_operand,
)
from gcnasm.frontend.operands import REGISTER_FILES, Arg, operands_of
from gcnasm.isa import Form, Isa, Role, Slot, Target, Trait, split_suffix, syntax
from gcnasm.isa.constants import may_be_inline


class _Stage(IntEnum):
    """At what an attempt to match a form failed. A later stage is a closer miss.

    The modifiers say which encoding is meant, so a bad operand counts for more in a form that has them all.
    """

    OPERAND_COUNT = 0
    OPERAND_OF_OTHER_ENCODING = 1
    MISSING_MODIFIER = 2
    FOREIGN_MODIFIER = 3
    OPERAND = 4
    LIMIT_OF_TARGET = 5  # the form is the right one


class _Closeness(NamedTuple):
    """How near a form came to fitting. They are compared field by field."""

    stage: _Stage
    progress: int = 0  # within the stage
    is_right_file: bool = False  # the operand at fault has only the wrong width
    is_general_form: bool = False  # whose complaint about an operand holds for the shorter forms too


class Mismatch(NamedTuple):
    """Why an instruction does not fit a form, or any form."""

    rule: str
    detail: str = ""  # the start of a message
    argument: int | None = None  # the index of the one at fault, or None for the mnemonic
    help: str | None = None
    closeness: _Closeness = _Closeness(_Stage.OPERAND_COUNT)

    @property
    def is_unsupported(self) -> bool:
        """Whether the target has no such form, so that another target might."""
        return self.rule in ("unsupported-instruction", "unsupported-operand", "unsupported-modifier")


class _Operand(NamedTuple):
    """A written operand, beside the slot of a form that it would fill."""

    argument: int  # its index among the instruction's operands and modifiers
    arg: Arg
    slot: Slot


_RIGHT_FORM = _Closeness(_Stage.LIMIT_OF_TARGET)
_SOURCE_MODIFIERS = re.compile(r"^-|\||(?:neg|abs|sext)\(|\)+$")  # around a register


def mismatch(name: str, args: Sequence[Arg], isa: Isa) -> Mismatch | None:
    """What keeps an instruction from assembling, or None if nothing is known to. `name` may have a suffix."""
    mnemonic, suffix = split_suffix(name)
    if mnemonic not in isa.table.mnemonics:
        return Mismatch("unsupported-instruction")
    forms = [form for form in isa.table.forms(mnemonic) if syntax.answers_to_suffix(form, suffix)]
    if not forms:
        return Mismatch("unsupported-instruction")
    if any(arg.kind == "unknown" for arg in args) or any(map(syntax.has_own_syntax, forms)):
        return None
    misses = []
    for form in forms:
        miss = _mismatch_with_form(form, args, isa)
        if miss is None:
            return None
        misses.append(miss)
    return max(misses, key=lambda miss: miss.closeness)


def is_sure_to_fit(name: str, args: Sequence[Arg], isa: Isa) -> bool:
    """Whether an instruction assembles, as a suggestion must. `mismatch` lets through what it cannot tell."""
    mnemonic, suffix = split_suffix(name)
    if any(arg.kind == "unknown" for arg in args):
        return False
    forms = [form for form in isa.table.forms(mnemonic) if syntax.answers_to_suffix(form, suffix)]
    for form in forms:
        if not syntax.surely_answers_to_suffix(form, suffix):
            continue
        if syntax.has_own_syntax(form):
            return True
        if _mismatch_with_form(form, args, isa) is None and _takes_source_modifiers(form, forms, args):
            return True
    return False


def _takes_source_modifiers(form: Form, forms: Sequence[Form], args: Sequence[Arg]) -> bool:
    """Whether a form can negate, or otherwise modify, the operands that ask for that. `forms` has its siblings too."""
    for position, arg in enumerate(operands_of(args)):
        if arg.text.startswith("sext("):
            if not form.is_sdwa:
                return False
        elif arg.text.startswith(("|", "-|", "abs(", "neg(")) or (arg.text[0] == "-" and arg.kind in REGISTER_FILES):
            is_float = any(position < len(other.slots) and syntax.float_type(other, position) for other in forms)
            if not (is_float and syntax.has_float_source_modifiers(form)):
                return False
    return True


def _takes_any_constant(slot: Slot) -> bool:
    return "i" in slot.takes or "l" in slot.takes


def _mismatch_with_form(form: Form, args: Sequence[Arg], isa: Isa) -> Mismatch | None:
    """The most basic fault of the arguments against one form."""
    positions = [index for index, arg in enumerate(args) if arg.kind != "modifier"]
    slots: Sequence[Slot] = form.slots
    if len(positions) == len(slots) + 1 and args[positions[-1]].name == "scc" and "scc" in form.modifiers:
        positions.pop()  # it is the cache modifier, and not the register of the same name
    if len(positions) == len(slots) - 1:
        slots = syntax.slots_without_optional(form)
    if len(positions) != len(slots):
        return Mismatch("unsupported-instruction", f"with {plural(len(positions), 'operand')}")

    operands = [_Operand(index, args[index], slot) for index, slot in zip(positions, slots, strict=True)]
    modifiers = {arg.name: index for index, arg in enumerate(args) if arg.kind == "modifier"}
    bad_modifier = _bad_modifier(form, modifiers, isa.target)
    operand_stage = _Stage.OPERAND_OF_OTHER_ENCODING if bad_modifier else _Stage.OPERAND
    return (
        _bad_operand(form, operands, isa, operand_stage)
        or bad_modifier
        or _bad_register(operands, isa.target)
        or _past_constant_bus(form, operands, isa.target)
        or _bad_offset(form, args, modifiers.get("offset"), isa.target)
    )


def _bad_modifier(form: Form, written: dict[str, int], target: Target) -> Mismatch | None:
    """A modifier that the form does not take, or one that it needs. `written` gives the index of each."""
    foreign = [name for name in written if name not in form.modifiers]
    if foreign:
        closeness = _Closeness(_Stage.FOREIGN_MODIFIER, progress=-len(foreign))
        return Mismatch("unsupported-modifier", argument=written[foreign[0]], closeness=closeness)
    if missing := syntax.missing_modifiers(form, written):
        needed = join(sorted(missing))
    elif syntax.lacks_dpp_control(form, written):
        needed = "a DPP control, such as row_shr:1"
    else:
        return None
    detail = f"with these operands, {form.mnemonic} needs {needed} on {target.name}"
    return Mismatch("unsupported-operand", detail, closeness=_Closeness(_Stage.MISSING_MODIFIER))


def _bad_operand(form: Form, operands: list[_Operand], isa: Isa, stage: _Stage) -> Mismatch | None:
    """The first operand that is not of a kind and width that its slot takes."""
    for number, (index, arg, slot) in enumerate(operands, 1):
        if _fits(arg, slot, form, isa):
            continue
        wanted = syntax.vcc_name(isa) if slot.word == "vcc" else describe_slot(slot)
        detail = f"operand {number} of {form.mnemonic} must be {wanted} on {isa.target.name}"
        if given := describe_given(arg):
            detail += f", and {given}"
        hint = hint_for_operand(arg, slot, isa.target)
        if slot.role is Role.LANE_MASK and arg.kind == "s" and arg.dwords not in (0, slot.dwords):
            detail = describe_wrong_mask(arg, number, form.mnemonic, isa)
            hint = hint_for_mask(arg, isa)
        closeness = _Closeness(stage, number, arg.kind in slot.takes, syntax.is_general_form(form))
        return Mismatch("unsupported-operand", detail, index, hint, closeness)
    return None


def _fits(arg: Arg, slot: Slot, form: Form, isa: Isa) -> bool:
    if slot.word == "vcc":
        return arg.name == syntax.vcc_name(isa)
    if slot.word or arg.kind == "off":
        return slot.word == (arg.name or arg.kind)
    if arg.kind in ("number", "symbolic"):
        return _takes_any_constant(slot) or ("c" in slot.takes and _may_be_inline(arg, slot))
    if arg.kind not in slot.takes or (arg.half and not slot.takes_half):
        return False
    return arg.dwords in (0, slot.dwords) or syntax.has_unlisted_width(form)


def _may_be_inline(arg: Arg, slot: Slot) -> bool:
    """Whether a constant might need no literal. One that has no value yet always needs one."""
    return arg.value is not None and may_be_inline(arg.value, slot.type)


def _bad_register(operands: list[_Operand], target: Target) -> Mismatch | None:
    """The first register that the target lacks, or run of them that is not aligned."""
    for index, arg, _ in operands:
        if not arg.is_numbered_register:
            continue
        letter = arg.kind
        file = REGISTER_FILES[letter]
        count = syntax.register_count(letter, target)
        last = arg.first + arg.dwords - 1
        if last >= count:
            detail = f"{target.name} has {file}s {letter}0 to {letter}{count - 1}, and this reaches {letter}{last}"
            return Mismatch("register-range", detail, index, closeness=_RIGHT_FORM)
        alignment = syntax.register_alignment(letter, arg.dwords, aligned_vgprs=target.aligned_vgprs)
        if arg.first % alignment:
            demand = f"on {target.name}, a run of {arg.dwords} {file}s must start at a multiple of {alignment}"
            detail = f"{demand}, and this starts at {describe_first_register(arg)}"
            hint = _alignment_hint(arg, alignment, count)
            return Mismatch("register-alignment", detail, index, hint, _RIGHT_FORM)
    return None


def _alignment_hint(arg: Arg, alignment: int, register_count: int) -> str:
    if describe_first_register(arg) != f"{arg.kind}{arg.first}":
        return f"give it a number that is a multiple of {alignment}; a signature does so for NAME:COUNT:{alignment}"
    first = arg.first + alignment - arg.first % alignment
    if first + arg.dwords > register_count:
        first -= alignment
    return f"use {arg.kind}[{first}:{first + arg.dwords - 1}], for example"


def _past_constant_bus(form: Form, operands: list[_Operand], target: Target) -> Mismatch | None:
    """The operand with which a vector instruction reads more SGPRs and literals than it may."""
    limit = syntax.constant_bus_limit(form, target)
    if limit is None:
        return None
    readers: dict[Hashable, list[_Operand]] = {}  # of each value on the bus, where one that is read twice counts once
    if form.operation.has(Trait.READS_VCC_UNNAMED):
        readers["vcc"] = []
    first_too_many = None
    for operand in operands:
        index, arg, slot = operand
        if slot.access != "r" or syntax.bypasses_constant_bus(form, arg.name):
            continue
        if arg.kind == "s":
            register = "vcc" if arg.name == "vcc" else (arg.name, arg.first, arg.dwords)
            readers.setdefault(register, []).append(operand)
        elif arg.kind in ("number", "symbolic") and (slot.takes == "i" or not _may_be_inline(arg, slot)):
            readers.setdefault(arg.value, []).append(operand)
        if len(readers) > limit and first_too_many is None:
            first_too_many = index
    if first_too_many is None:
        return None
    allowed = f"on {target.name}, a vector instruction can read {plural(limit, 'SGPR or literal')}"
    detail = f"{allowed}; this one reads {join(uses[0].arg.text if uses else 'vcc' for uses in readers.values())}"
    hint = _constant_bus_hint(list(readers.values()), len(readers) - limit)
    return Mismatch("constant-bus", detail, first_too_many, hint, _RIGHT_FORM)


def _constant_bus_hint(readers: list[list[_Operand]], excess: int) -> str:
    """Says which values to move. A lane mask, a lane's number and the constant of v_madak cannot be in a VGPR."""
    movable = [uses[0] for uses in readers if uses and all("v" in use.slot.takes for use in uses)]
    if len(movable) < excess:
        return "none of them can be in a VGPR: use an inline constant, or m0 for the number of a lane"
    moved = movable[-excess:]
    texts = join(_SOURCE_MODIFIERS.sub("", arg.text) if arg.kind == "s" else arg.text for _, arg, _ in moved)
    if any(arg.kind != "s" and slot.type != "f32" and isinstance(arg.value, float) for _, arg, slot in moved):
        return f"put the bits of {texts} in a VGPR first"
    if len(moved) == 1 and moved[0].slot.dwords == 1:
        return f"copy {texts} to a VGPR with v_mov_b32 first"
    return f"copy {texts} to VGPRs first, with a v_mov_b32 for each 32 bits"


def _bad_offset(form: Form, args: Sequence[Arg], index: int | None, target: Target) -> Mismatch | None:
    """An `offset:` that does not fit its field. `index` is that of the modifier, if it is written."""
    if index is None:
        return None
    offset = args[index].value
    allowed = syntax.offset_range(form, target)
    if offset is None or allowed is None or offset in allowed:
        return None
    takes = f"takes offsets from {allowed[0]} to {allowed[-1]}" if len(allowed) > 1 else "takes no offset"
    detail = f"{form.mnemonic} {takes} on {target.name}, and this is {offset}"
    return Mismatch("offset-range", detail, index, "add what does not fit to the address first", _RIGHT_FORM)
