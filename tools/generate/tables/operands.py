"""Describes the operands of one instruction in LLVM's dump, as the `operands` column of the tables has them.

The dump has the instruction once as it is, and again for each operand with only that one changed. The word of the text
that changes is the operand's place in the syntax, and the bits that change are its field.
"""

import re
from typing import NamedTuple

from gcnasm.isa.encodings import Encoding, EncodingField
from gcnasm.isa.targets import Target
from tools.generate.tables.llvm import Dump, bits_of


class _SourceType(NamedTuple):
    name: str
    constants: str  # c if it takes inline constants, and l if it takes literals


# By the values of LLVM's AMDGPU::OperandType.
_SOURCE_TYPES = {
    13: ("i32", "cl"), 14: ("i64", "cl"), 15: ("i16", "cl"), 16: ("f32", "cl"), 17: ("f64", "cl"),
    18: ("bf16", "cl"), 19: ("f16", "cl"), 20: ("2bf16", "cl"), 21: ("2f16", "cl"), 22: ("2f16", "cl"),
    23: ("2i16", "cl"), 25: ("2i32", "cl"), 26: ("2f32", "cl"), 27: ("i16", "c"), 28: ("i32", "c"),
    29: ("i64", "c"), 30: ("bf16", "c"), 31: ("f16", "c"), 32: ("f32", "c"), 33: ("f64", "c"), 34: ("2i16", "c"),
    35: ("2bf16", "c"), 36: ("2f16", "c"), 41: ("i32", "c"), 42: ("f32", "c"), 43: ("f64", "c"),
}  # fmt: skip
_IMMEDIATE_TYPES = {4: "label", 38: "f32", 39: "f16"}
_INPUT_MODIFIERS = 45

DUAL_SEPARATOR = " :: "
_TWO_DWORD_TYPES = ("i64", "f64", "2f32", "2i32")
_CHANGED_REGISTER = 32  # the dump changes a register from 0 to this, and an immediate from 0 to 1
_NARROWEST_OPERAND = 5  # bits; a narrower field holds a modifier
# Where fields overlap, these are the ones that hold a register, and an immediate.
_REGISTER_FIELDS = ("sindex", "src0")
_IMMEDIATE_FIELDS = ("offset", "attr")

_BRACKETS = r"\[[^\]]*\]|\([^)]*\)"
_UP_TO_COMMA = re.compile(rf"(?:{_BRACKETS}|[^,])+")
_UP_TO_SPACE = re.compile(rf"(?:{_BRACKETS}|\S)+")
_MODIFIER = re.compile(r"\w+:|(gds|glc|sc[01]|clamp)$")


def operands_of(target: Target, dump: Dump, layout: Encoding, part: int = 0) -> list[str]:
    """The cell's words, in the order of the syntax. `part` is 1 for the second operation of a VOPD instruction."""
    original = _printed_operands(dump["text"], part)
    printed = list(original)
    by_place: dict[int, str] = {}
    for index, operand in enumerate(dump["operands"]):
        if "text" not in operand or operand["type"] == _INPUT_MODIFIERS:
            continue
        changed = _printed_operands(operand["text"], part)
        printed += changed[len(printed) :]  # an operand that is left out when it is 0
        place = _first_difference(original, changed)
        if place is not None and place not in by_place:
            by_place[place] = _describe(target, dump, index, layout)
    for place, word in enumerate(printed):
        if place not in by_place:
            by_place[place] = _fixed_word(dump, place, word)
    return [by_place[place] for place in sorted(by_place)]


def _printed_operands(text: str, part: int) -> list[str]:
    """The operands of an instruction as LLVM prints it, without the modifiers that follow them."""
    mnemonic, _, rest = text.split(DUAL_SEPARATOR)[part].partition(" ")
    parts = _UP_TO_COMMA.findall(rest)
    if mnemonic.startswith("s_") and len(parts) == 1:
        return parts  # s_waitcnt and its like print one operand as several words
    first_words = [_UP_TO_SPACE.findall(part)[0] for part in parts]
    return [word for word in first_words if not _MODIFIER.match(word)]


def _first_difference(original: list[str], changed: list[str]) -> int | None:
    for place, word in enumerate(changed):
        if place >= len(original) or original[place] != word:
            return place
    return None


def _fixed_word(dump: Dump, place: int, word: str) -> str:
    """An operand that cannot change: `off`, or the vcc of a 32-bit encoding. A result is the first or the second."""
    if not word.startswith("vcc"):
        return word
    is_written = place <= 1 and any(name.startswith("VCC") for name in dump["defs"])
    return "w:vcc" if is_written else "r:vcc"


def _describe(target: Target, dump: Dump, index: int, layout: Encoding) -> str:
    """One operand, as `access:takes:type@field`."""
    operand = dump["operands"][index]
    is_register = "class" in operand
    field = _field(layout, bits_of(operand) ^ bits_of(dump), is_register)
    if not is_register:
        return f"r:i:{_IMMEDIATE_TYPES.get(operand['type'], 'i32')}@{field}"

    access = "r"
    if operand["def"]:
        is_tied = any(other["tied"] == index for other in dump["operands"])
        access = "rw" if is_tied else "w"
    dwords = max(1, operand["bits"] // 32)
    is_half = operand["bits"] == 16 and "v" in operand["files"]
    source_type = _SourceType(*_SOURCE_TYPES.get(operand["type"], ("b16" if is_half else f"b{32 * dwords}", "")))
    takes = _takes(target, layout, layout.fields[field], operand["files"], source_type.constants)
    if is_half:
        takes = takes.replace("v", "vh")
    return f"{access}:{takes}:{_type_with_width(source_type, dwords)}@{field}"


def _takes(target: Target, layout: Encoding, field: EncodingField, files: str, constants: str) -> str:
    """What an operand can be. LLVM's register classes are wider than some encodings allow, and narrower than others."""
    if target.family == "gfx8" and layout.name.endswith("SDWA"):
        return "v"
    if target.unified_vgprs and field.acc is not None and layout.name != "VOP3P":
        files = "va"
    elif not target.agprs or (layout.name not in ("VOP3P", "MAI_SCALE") and files != "a"):
        files = files.replace("a", "")
    return files + (constants if "literal" in layout.fields else constants.replace("l", ""))


def _type_with_width(source_type: _SourceType, dwords: int) -> str:
    """Adds the width in dwords, where a number type does not give it."""
    if not source_type.constants:
        return source_type.name
    implied_dwords = 2 if source_type.name in _TWO_DWORD_TYPES else 1
    return source_type.name if dwords == implied_dwords else f"{source_type.name}*{dwords}"


def _field(layout: Encoding, changed_bits: int, is_register: bool) -> str:
    """The name of the field that holds an operand, from the bits that changed with it."""
    changed_bit = changed_bits.bit_length() - 1

    def bit_that_would_change(field: EncodingField) -> int:
        value = _CHANGED_REGISTER // field.scale if is_register else 1
        return field.low + value.bit_length() - 1

    candidates = [
        name
        for name, field in layout.fields.items()
        if field.width >= _NARROWEST_OPERAND and name != "op" and bit_that_would_change(field) == changed_bit
    ]
    for preferred in _REGISTER_FIELDS if is_register else _IMMEDIATE_FIELDS:
        if preferred in candidates:
            return preferred
    if candidates:
        return candidates[0]
    return next(name for name, field in layout.fields.items() if field.low == changed_bit)
