"""What a wave starts with. The expected registers follow "Initial Kernel Execution State" in LLVM's AMDGPU user guide."""

import pytest

from gcnasm.codeobject.entry_state import entry_state
from gcnasm.isa.registers import describe_registers
from tests.support import assemble_text


def descriptor_of(target, directives):
    accum_offset = [] if target == "gfx906" else ["accum_offset 4"]
    lines = "\n".join(
        f".amdhsa_{line}" for line in ["next_free_vgpr 4", "next_free_sgpr 32", *accum_offset, *directives]
    )
    source = f".text\n.p2align 8\nk:\ns_endpgm\n.rodata\n.p2align 6\n.amdhsa_kernel k\n{lines}\n.end_amdhsa_kernel\n"
    return assemble_text(source, target).kernels["k"].descriptor


def test_system_sgprs_follow_the_count_of_user_sgprs():
    directives = [
        "user_sgpr_private_segment_buffer 1",
        "user_sgpr_kernarg_segment_ptr 1",
        "user_sgpr_count 8",
        "system_sgpr_workgroup_id_z 1",
        "system_sgpr_private_segment_wavefront_offset 1",
        "system_vgpr_workitem_id 1",
    ]
    state = entry_state(descriptor_of("gfx906", directives))
    assert state.sgprs == {
        "private_segment_buffer": (0, 4),
        "kernarg_segment_ptr": (4, 2),
        "workgroup_id_x": (8, 1),
        "workgroup_id_z": (9, 1),
        "private_segment_wavefront_offset": (10, 1),
    }
    assert (state.id_dimensions, state.ids_are_packed) == (2, False)
    assert describe_registers(state.id_vgprs) == "v[0:1]"
    assert describe_registers(state.defined) == "s[0:5], s[8:10], v[0:1]"


def test_gfx942_preloads_arguments_packs_ids_and_has_no_scratch_offset():
    directives = [
        "user_sgpr_kernarg_segment_ptr 1",
        "user_sgpr_kernarg_preload_length 3",
        "enable_private_segment 1",
        "system_vgpr_workitem_id 2",
    ]
    state = entry_state(descriptor_of("gfx942", directives))
    assert state.sgprs == {"kernarg_segment_ptr": (0, 2), "kernarg_preload": (2, 3), "workgroup_id_x": (5, 1)}
    assert (state.id_dimensions, state.ids_are_packed) == (3, True)
    assert describe_registers(state.defined) == "s[0:5], v0"


@pytest.mark.parametrize(
    ("directives", "mode"),
    [
        ([], 0x3C0),
        (["float_round_mode_32 1", "float_round_mode_16_64 2", "float_denorm_mode_32 3"], 0x3F9),
        (["ieee_mode 0", "float_denorm_mode_16_64 1", "fp16_overflow 1"], 0x800140),
    ],
)
def test_the_first_value_of_mode(directives, mode):
    assert entry_state(descriptor_of("gfx906", directives)).mode == mode


def test_the_state_is_worked_out_once():
    descriptor = descriptor_of("gfx906", [])
    assert entry_state(descriptor) is entry_state(descriptor)
