"""Each cell of docs/targets.md, against what the commands really do."""

import pytest

import gcnasm
from gcnasm.disassembler import disassemble
from gcnasm.isa import all_targets
from tests.support import write
from tools.generate.targets import support_for

SOURCE = """
.text
.globl k
.p2align 8
.type k,@function
k:
  {instruction}
  s_endpgm
.rodata
.p2align 6
.amdhsa_kernel k
  .amdhsa_next_free_vgpr 8
  .amdhsa_next_free_sgpr 8
  {accum_offset}
.end_amdhsa_kernel
"""


def succeeds(action):
    try:
        action()
    except gcnasm.Error:
        return "no"
    return "yes"


@pytest.mark.parametrize("target", all_targets().values(), ids=str)
def test_a_row_says_what_works(target, tmp_path):
    support = support_for(target)
    accum_offset = ".amdhsa_accum_offset 8" if target.unified_vgprs else ""
    foreign = "v_dual_mov_b32 v0, v1 :: v_dual_mov_b32 v1, v0" if target.wave_size == 64 else "s_set_gpr_idx_off"
    wrong = write(tmp_path, SOURCE.format(instruction=foreign, accum_offset=accum_offset), "wrong.s")
    is_checked = "unsupported-instruction" in [found.rule for found in gcnasm.lint(wrong, target=target).findings]
    assert is_checked == (support.checked == "yes")

    path = write(tmp_path, SOURCE.format(instruction="v_add_f32 v0, v5, v5", accum_offset=accum_offset))
    code = gcnasm.assemble(path, target=target)
    follows_flow = "uninitialised-register" in [found.rule for found in gcnasm.lint(path, target=target).findings]
    assert follows_flow == (support.linted == "yes")
    assert succeeds(lambda: disassemble(code)) == support.disassembled
    assert succeeds(lambda: gcnasm.open_device("emu").load(code)["k"](1, 64)) == support.emulated
