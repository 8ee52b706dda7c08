"""Whether a target has an instruction as it is written, and if not, what stands in the way.

Each form of the mnemonic is tried. When none fits, the one that came closest names the fault. Whatever cannot be told
for sure is let through, since clang comes next.
"""

from collections.abc import Hashable, Sequence
from enum import IntEnum
from typing import NamedTuple

from gcnasm.diagnostics import join, plural
from gcnasm.frontend.operands import REGISTER_FILES, Arg
from gcnasm.isa import Form, Isa, Slot, Target, Trait, split_suffix, syntax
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


def describe_slot(slot: Slot) -> str:
    """What a slot takes, as in "a VGPR or SGPR, or any constant"."""
    if slot.word:
        return slot.word
    if slot.takes == "i":
        return "a number"
    files = join((REGISTER_FILES[letter] for letter in slot.takes if letter in REGISTER_FILES), "or")
    article = "a" if files.startswith("VGPR") else "an"
    registers = f"{article} {files}" if slot.dwords == 1 else f"{slot.dwords} {files}s"
    if _takes_any_constant(slot):
        return f"{registers}, or any constant"
    if "c" in slot.takes:
        return f"{registers}, or an inline constant"
    return registers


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
    bad_modifier = _bad_modifier(form, modifiers)
    operand_stage = _Stage.OPERAND_OF_OTHER_ENCODING if bad_modifier else _Stage.OPERAND
    return (
        _bad_operand(form, operands, isa, operand_stage)
        or bad_modifier
        or _bad_register(operands, isa.target)
        or _past_constant_bus(form, operands, isa.target)
        or _bad_offset(form, args, modifiers.get("offset"), isa.target)
    )


def _bad_modifier(form: Form, written: dict[str, int]) -> Mismatch | None:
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
    detail = f"with these operands, {form.mnemonic} needs {needed}"
    return Mismatch("unsupported-operand", detail, closeness=_Closeness(_Stage.MISSING_MODIFIER))


def _bad_operand(form: Form, operands: list[_Operand], isa: Isa, stage: _Stage) -> Mismatch | None:
    """The first operand that is not of a kind and width that its slot takes."""
    for number, (index, arg, slot) in enumerate(operands, 1):
        if _fits(arg, slot, form, isa):
            continue
        hint = None
        if arg.kind in ("number", "symbolic") and "c" in slot.takes:
            hint = "put the constant in a register first: only -16 to 64 and a few floats fit here"
        detail = f"operand {number} of {form.mnemonic} must be {describe_slot(slot)}"
        closeness = _Closeness(stage, number, syntax.is_general_form(form))
        return Mismatch("unsupported-operand", detail, index, hint, closeness)
    return None


def _fits(arg: Arg, slot: Slot, form: Form, isa: Isa) -> bool:
    if slot.word == "vcc":
        return arg.name == syntax.vcc_name(isa)
    if slot.word or arg.kind == "off":
        return slot.word == (arg.name or arg.kind)
    if arg.kind in ("number", "symbolic"):
        return _takes_any_constant(slot) or ("c" in slot.takes and _may_be_inline(arg, slot))
    if arg.kind not in slot.takes:
        return False
    return arg.dwords in (0, slot.dwords) or syntax.has_unlisted_width(form, slot, isa)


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
            detail = f"{demand}, and this starts at {letter}{arg.first}"
            shift = alignment - arg.first % alignment
            hint = f"use {letter}[{arg.first + shift}:{last + shift}], for example"
            return Mismatch("register-alignment", detail, index, hint, _RIGHT_FORM)
    return None


def _past_constant_bus(form: Form, operands: list[_Operand], target: Target) -> Mismatch | None:
    """The operand with which a vector instruction reads more SGPRs and literals than it may."""
    limit = syntax.constant_bus_limit(form, target)
    if limit is None:
        return None
    texts: dict[Hashable, str] = {}  # of the values on the bus, where one that is read twice counts once
    if form.operation.has(Trait.READS_VCC_UNNAMED):
        texts["vcc"] = "vcc"
    for index, arg, slot in operands:
        if slot.access != "r" or syntax.bypasses_constant_bus(form, arg.name):
            continue
        if arg.kind == "s":
            register = "vcc" if arg.name == "vcc" else (arg.name, arg.first, arg.dwords)
            texts.setdefault(register, arg.text)
        elif arg.kind in ("number", "symbolic") and (slot.takes == "i" or not _may_be_inline(arg, slot)):
            texts.setdefault(arg.value, arg.text)
        if len(texts) > limit:
            allowed = f"on {target.name}, a vector instruction can read {plural(limit, 'SGPR or literal')}"
            detail = f"{allowed}; this one reads {join(texts.values())}"
            movable = [text for text in texts.values() if text != "vcc"]
            hint = f"copy {movable[-1]} to a VGPR with v_mov_b32 first"
            return Mismatch("constant-bus", detail, index, hint, _RIGHT_FORM)
    return None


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
