"""Inline constants against clang, which leaves out the literal wherever it can."""

import pytest

from gcnasm.isa.bit_field import signed
from gcnasm.isa.constants import has_inline_form, inline_bits, literal_has_inline_form, may_be_inline
from gcnasm.isa.registers import INLINE_FLOATS
from tests.support import clang_object, section, write

SLOT_BYTES = 8
INSTRUCTIONS = {
    "f16": "v_add_f16 v0, {}, v0",
    "i16": "v_add_u16 v0, {}, v0",
    "f32": "v_add_f32 v0, {}, v0",
    "i32": "v_add_u32 v0, {}, v0",
    "i64": "s_mov_b64 s[0:1], {}",
}
SHORT_VALUES = [0, 1, 64, 65, 0x3118, 0x3800, 0x3C00, 0x3C01, 0xC400, 0xF983, 0xFFEF, 0xFFF0, 0xFFFF]
LONG_VALUES = [0x10000, 0x3E22F983, 0x3F800000, 0x3F800001, 0x3FF00000, 0xC0800000, 0xFFFFFFEF, 0xFFFFFFF0]


def inlined_by_clang(folder, instruction, values):
    """Whether each value gives an instruction of one dword."""
    lines = [f"{instruction.format(hex(value))}\n.balign {SLOT_BYTES}, 0xee\n" for value in values]
    code = section(clang_object(write(folder, "".join(lines)), "gfx906"))
    return [code[start + 4 : start + SLOT_BYTES] == b"\xee" * 4 for start in range(0, len(code), SLOT_BYTES)]


@pytest.mark.parametrize("operand_type", INSTRUCTIONS)
def test_a_value_has_an_inline_form_where_clang_uses_one(tmp_path, operand_type):
    values = SHORT_VALUES if operand_type.endswith("16") else SHORT_VALUES + LONG_VALUES
    written = [signed(value, 16) for value in values] if operand_type == "i16" else values  # clang needs the sign
    expected = inlined_by_clang(tmp_path, INSTRUCTIONS[operand_type], written)
    assert [has_inline_form(value, operand_type) for value in values] == expected
    assert all(may_be_inline(value, operand_type) for value, inlined in zip(values, expected, strict=True) if inlined)


def test_the_bits_of_each_f64_constant_are_those_that_clang_inlines(tmp_path):
    values = [inline_bits(code, "f64") for code in INLINE_FLOATS]
    assert inlined_by_clang(tmp_path, "v_rcp_f64 v[0:1], {}", values) == [True] * len(values)


def test_the_literal_of_an_f64_is_its_high_half():
    assert literal_has_inline_form(0x3FF00000, "f64")
    assert not literal_has_inline_form(1, "f64")
