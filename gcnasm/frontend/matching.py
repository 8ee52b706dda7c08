"""Whether a target has an instruction as it is written, and if not, what stands in the way.

Each form of the mnemonic is tried. When none fits, the one that got furthest names the fault. Whatever cannot be
told for sure is let through, since clang comes next.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gcnasm.diagnostics import join, plural
from gcnasm.frontend.operands import Arg
from gcnasm.isa import Form, Slot, Target, features_of, split_suffix, table_of
from gcnasm.isa.constants import may_be_inline

_FILES = {"v": "VGPR", "a": "AGPR", "s": "SGPR"}
_DPP_EXTRAS = frozenset(("row_mask", "bank_mask", "bound_ctrl", "fi"))
_DEMANDED = frozenset(("offen", "idxen", "lds", "tfe"))  # a form that lists one of these is the form that has it
_SPELLINGS = {"dfmt": "format", "nfmt": "format", "inst_offset": "offset"}


class Mismatch(NamedTuple):
    """`argument` is the index of the one at fault, or None for the mnemonic. A larger `progress` is a closer miss."""

    rule: str
    detail: str = ""
    argument: int | None = None
    progress: int = 0
    help: str | None = None


def mismatch(name: str, args: Sequence[Arg], target: Target, *, wave64: bool = False) -> Mismatch | None:
    mnemonic, suffix = split_suffix(name)
    table = table_of(target)
    if mnemonic not in table.mnemonics:
        return Mismatch("unsupported-instruction")
    forms = [form for form in table.forms(mnemonic) if _has_suffix(form, suffix)]
    if not forms:
        return Mismatch("unsupported-instruction")
    if any(arg.kind == "unknown" for arg in args) or any(_is_free(form) for form in forms):
        return None
    misses = []
    for form in forms:
        miss = next(_misses(form, args, target, wave64), None)
        if miss is None:
            return None
        misses.append(miss)
    return max(misses, key=lambda miss: miss.progress)


def describe_slot(slot: Slot) -> str:
    if slot.word or slot.takes == "i":
        return slot.word or "a number"
    files = join((_FILES[letter] for letter in slot.takes if letter in _FILES), "or")
    registers = f"{'a' if files[0] == 'V' else 'an'} {files}" if slot.dwords == 1 else f"{slot.dwords} {files}s"
    constants = (
        ["any constant"] if {"l", "i"} & set(slot.takes) else ["an inline constant"] if "c" in slot.takes else []
    )
    return ", or ".join([registers, *constants])


def _has_suffix(form: Form, suffix: str) -> bool:
    if form.suffix or not suffix:
        return suffix in ("", form.suffix) or (suffix, form.suffix) == ("dpp", "e64_dpp")
    implied = "sdwa" if "SDWA" in form.encoding else "dpp" if "DPP" in form.encoding else "e32"
    return suffix == ("e64" if form.encoding in ("VOP3", "VOP3P") else implied)


def _is_free(form: Form) -> bool:
    return form.has_free_operands or form.encoding in ("SOPP", "LDSDIR") or form.mnemonic.startswith("v_interp")


def _misses(form: Form, args: Sequence[Arg], target: Target, wave64: bool) -> Iterator[Mismatch]:
    """The faults of the arguments against one form, the most basic first."""
    slots = list(form.slots)
    operands = [(index, arg) for index, arg in enumerate(args) if arg.kind != "modifier"]
    if len(operands) == len(slots) + 1 and operands[-1][1].name == "scc" and "scc" in form.modifiers:
        operands.pop()
    if len(operands) == len(slots) - 1:
        if form.encoding.startswith("VOPC") or form.mnemonic == "v_cndmask_b32":
            slots = [slot for slot in slots if slot.word != "vcc"]
        elif form.encoding == "SMEM" and "i" in slots[-1].takes:
            slots.pop()
    names = {_SPELLINGS.get(arg.name, arg.name): index for index, arg in enumerate(args) if arg.kind == "modifier"}
    foreign = [name for name in names if name not in form.modifiers]
    lacking = _DEMANDED.intersection(form.modifiers).difference(names)
    is_bare_dpp = "DPP" in form.encoding and not names.keys() & (form.modifiers - _DPP_EXTRAS - {"clamp", "omod"})
    # The modifiers say which encoding is meant, so a form that has them all is the closer miss.
    base = 100 * (not foreign and not lacking and not is_bare_dpp)
    if len(operands) != len(slots):
        yield Mismatch("unsupported-instruction", f"with {plural(len(operands), 'operand')}", None, -1)
    for place, ((index, arg), slot) in enumerate(zip(operands, slots, strict=True)):
        if not _fits(arg, slot, form, target, wave64):
            is_literal = arg.kind in ("number", "symbolic") and "c" in slot.takes
            hint = "put the constant in a register first: only -16 to 64 and a few floats fit here"
            detail = f"operand {place + 1} of {form.mnemonic} must be {describe_slot(slot)}"
            progress = base + 2 * place + (form.suffix == "e64")
            yield Mismatch("unsupported-operand", detail, index, progress, hint if is_literal else None)
    if foreign:
        yield Mismatch("unsupported-modifier", "", names[foreign[0]], 50 - len(foreign))
    if lacking or is_bare_dpp:
        needed = join(sorted(lacking)) or "a DPP control, such as row_shr:1"
        yield Mismatch("unsupported-operand", f"with these operands, {form.mnemonic} needs {needed}", None, 40)
    for index, arg in operands:
        yield from _register_misses(index, arg, target)
    yield from _constant_bus(form, operands, slots, target)
    low, high = target.offsets.get(form.encoding, (None, None))
    offset = args[names["offset"]].value if "offset" in names else None
    if low is not None and high is not None and offset is not None and not low <= offset <= high:
        allowed = f"takes offsets from {low} to {high}" if high else "takes no offset"
        detail = f"{form.mnemonic} {allowed} on {target.name}, and this is {offset}"
        yield Mismatch("offset-range", detail, names["offset"], 300, "add what does not fit to the address first")


def _fits(arg: Arg, slot: Slot, form: Form, target: Target, wave64: bool) -> bool:
    if slot.word == "vcc":
        return arg.name == ("vcc_lo" if features_of(target).has_wave32 and not wave64 else "vcc")
    if slot.word or arg.kind == "off":
        return slot.word == (arg.name or arg.kind)
    if arg.kind == "symbolic":
        return "i" in slot.takes or "l" in slot.takes
    if arg.kind == "number":
        return "i" in slot.takes or "l" in slot.takes or ("c" in slot.takes and _may_be_inline(arg, slot))
    if arg.kind not in slot.takes:
        return False
    is_lane_mask = wave64 and features_of(target).has_wave32 and slot.takes == "s" and form.encoding.startswith("VOP")
    return (
        arg.dwords in (0, slot.dwords) or is_lane_mask or form.mnemonic.endswith("f8f6f4") or "_gws_" in form.mnemonic
    )


def _may_be_inline(arg: Arg, slot: Slot) -> bool:
    return arg.value is None or may_be_inline(arg.value, slot.type)


def _register_misses(index: int, arg: Arg, target: Target) -> Iterator[Mismatch]:
    if arg.kind not in _FILES or arg.name:
        return
    count = {"v": target.vgprs, "a": target.agprs, "s": target.sgprs}[arg.kind]
    if arg.first + arg.dwords > count:
        detail = f"{target.name} has {_FILES[arg.kind]}s {arg.kind}0 to {arg.kind}{count - 1}"
        yield Mismatch(
            "register-range", f"{detail}, and this reaches {arg.kind}{arg.first + arg.dwords - 1}", index, 300
        )
    step = (4 if arg.dwords > 2 else arg.dwords) if arg.kind == "s" else 1 + (target.aligned_vgprs and arg.dwords > 1)
    if arg.first % step:
        detail = f"on {target.name}, a run of {arg.dwords} {_FILES[arg.kind]}s must start at a multiple of {step}"
        first = arg.first + -arg.first % step
        hint = f"use {arg.kind}[{first}:{first + arg.dwords - 1}], for example"
        yield Mismatch("register-alignment", f"{detail}, and this starts at {arg.kind}{arg.first}", index, 300, hint)


def _constant_bus(form: Form, operands: list[tuple[int, Arg]], slots: list[Slot], target: Target) -> Iterator[Mismatch]:
    if not form.encoding.startswith("VOP"):
        return
    is_wide_shift = form.mnemonic in ("v_lshlrev_b64", "v_lshrrev_b64", "v_ashrrev_i64")
    limit = 1 if is_wide_shift else target.constant_bus
    used: dict[object, str] = {"vcc": "vcc"} if form.mnemonic.startswith("v_div_fmas") else {}
    for (index, arg), slot in zip(operands, slots, strict=True):
        if slot.access != "r" or arg.name == "null" or (arg.name == "m0" and form.mnemonic == "v_writelane_b32"):
            continue
        if arg.kind == "s":
            used.setdefault(arg.name if arg.name in ("vcc", "m0") else (arg.name, arg.first, arg.dwords), arg.text)
        elif arg.kind == "symbolic" or (arg.kind == "number" and (slot.takes == "i" or not _may_be_inline(arg, slot))):
            used.setdefault(arg.value, arg.text)
        if len(used) > limit:
            detail = f"on {target.name}, a vector instruction can read {plural(limit, 'SGPR or literal')}"
            spare = next(text for text in reversed(used.values()) if text != "vcc")
            hint = f"copy {spare} to a VGPR with v_mov_b32 first"
            yield Mismatch("constant-bus", f"{detail}; this one reads {join(used.values())}", index, 300, hint)
