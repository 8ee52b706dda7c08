"""What messages call a register: the source's name for it, and its number."""

import pytest

import gcnasm
from gcnasm.isa import registers as reg
from tests.support import assemble_text, kernel_source

SIGNED = """\
.kernel first, block=64, dims=2
.sgprs x:2:4, y:2
.vgprs acc:4, at
  s_nop 0
  v_mov_b32 v[v_acc+4], 0
  .set v_low, v_acc + 1
  .set i, 1
  v_mov_b32 v[i+v_low], 0
  s_load_dwordx4 s[s_x:s_y+1], s[0:1], 0
  s_endpgm
.end_kernel
.kernel second, block=64
.vgprs p, q
  s_endpgm
.end_kernel
"""
PLAIN = """\
  s_nop 0
  total = 3
  v_mov_b32 v[total], 0
  s_nop 0
  .set vgprC, 2
  .set i, 0
  .rept 2
    v_mov_b32 v[vgprC+i], v[i]
    .set i, i + 1
  .endr
  s_endpgm
"""


def vgprs(first, count=1):
    return reg.span(reg.V0 + first, count)


@pytest.mark.parametrize(
    ("kernel", "offset", "registers", "expected"),
    [
        ("first", 0, vgprs(6), "v_at (v6)"),
        ("first", 0, vgprs(3, 2), "v_acc+1 (v[3:4])"),
        ("first", 0, vgprs(6, 3), "v_at (v6), v[7:8]"),
        ("first", 0, reg.span(3) | reg.span(reg.VCC, 2), "s_group_y (s3), vcc"),
        ("first", 4, vgprs(6), "v_acc+4 (v6)"),
        ("first", 8, vgprs(4), "v_low+1 (v4)"),
        ("first", 12, reg.span(4, 4), "s_x to s_y+1 (s[4:7])"),
        ("second", 0, vgprs(2), "v_q (v2)"),
        ("second", 0, vgprs(6), "v6"),
    ],
)
def test_names_from_a_signature(kernel, offset, registers, expected):
    code = assemble_text(SIGNED)
    assert code.describe_registers(registers, code.kernels[kernel].entry + offset) == expected


def test_a_plain_symbol_names_a_register_from_its_latest_use_and_a_loops_index_names_none():
    code = assemble_text(kernel_source(PLAIN))
    entry = code.kernels["k"].entry
    names = [code.describe_registers(vgprs(3), entry + 4 * index) for index in range(6)]
    assert names == ["total (v3)"] * 4 + ["vgprC+1 (v3)"] * 2
    assert code.describe_registers(vgprs(0, 2), entry + 16) == "v[0:1]"


def test_a_binary_has_only_numbers():
    code = gcnasm.CodeObject(assemble_text(SIGNED, debug=True).data)
    assert code.describe_registers(vgprs(2, 5), code.kernels["first"].entry) == "v[2:6]"
