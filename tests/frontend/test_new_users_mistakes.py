"""What people write on their first day, and the one message that should lead them on."""

import pytest

import gcnasm
from tests.support import write


@pytest.mark.parametrize(
    ("line", "rule", "help"),
    [
        ("v_mov_b32 v[v_valu], 0", "undefined-symbol", "did you mean v_value"),
        ("s_load_dword s_count, s[0:1], arg_count", "unsupported-operand", "write s[s_count]"),
        ("v_mul_f32 v1, v0, 1.44", "unsupported-operand", "put it first: v_mul_f32 v1, 1.44, v0"),
        ("v_sub_f32 v1, v0, 1.44", "unsupported-operand", "put the constant in a register first"),
        ("v_div_f32 v1, v0, v0", "unknown-instruction", "v_rcp_f32"),
        ("v_shl_b32 v1, v0, 2", "unknown-instruction", "v_lshlrev_b32, with the count first"),
    ],
)
def test_the_help_leads_on(tmp_path, line, rule, help):
    text = (
        f".kernel k\n.args float* x, int count\n.sgprs count\n.vgprs value\ns_mov_b32 s[s_count], 0\n{line}\ns_endpgm\n"
    )
    (finding,) = gcnasm.lint(write(tmp_path, text), target="gfx906").findings
    assert (finding.rule, finding.line) == (rule, 6) and help in finding.help
