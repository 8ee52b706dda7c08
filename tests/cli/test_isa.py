"""What `gcnasm isa` says of an instruction."""

from itertools import product

import pytest
from click.testing import CliRunner

from gcnasm.cli import isa
from gcnasm.isa import isa_of, parse_target
from gcnasm.isa.descriptions import describe
from gcnasm.isa.matrix_layouts import layout_of
from gcnasm.isa.operations import operation_named, operation_names


def shown(arguments):
    """The lines, with single spaces between their words."""
    result = CliRunner().invoke(isa.command, arguments.split(), catch_exceptions=False)
    assert result.exit_code == 0
    return [" ".join(line.split()) for line in result.output.splitlines()]


def test_every_operation_has_a_line():
    lines = [describe(operation_named(name)) for name in operation_names()]
    assert [line for line in lines if not (line[0].isupper() and line.endswith(".") and len(line) <= 160)] == []


@pytest.mark.parametrize(
    ("arguments", "line"),
    [
        ("v_add_u32 --target gfx803", "Computes a + b, and puts each lane's carry or borrow in a mask."),
        ("v_add_u32 --target gfx906", "Computes a + b, as u32, with no carry."),
        ("v_lshlrev_b32", "Shifts b by a bits, to the left."),
        ("ds_cmpst_b32", "Atomically sets the b32 x in LDS to the second data, if x equals the first."),
        ("ds_cmpstore_b32", "Atomically sets the b32 x in LDS to the first data, if x equals the second."),
        ("global_store_dword --target gfx906", "class: vmem; counter: vmcnt"),
        ("global_store_b32 --target gfx1100", "class: vmem; counter: vscnt"),
        ("global_atomic_add_u32 --target gfx1201", "class: vmem; counter: loadcnt, or storecnt if it returns nothing"),
        ("flat_load_b32 --target gfx1201", "class: vmem; counter: dscnt and loadcnt"),
        ("s_load_b64 --target gfx1201", "class: smem; counter: kmcnt"),
        ("v_add_f16 --target gfx1100", "class: valu; counter: none"),
        # Cycles: CDNA4 manual 7.1.2 and 7.1.5, and AMD's matrix instruction calculator.
        ("v_mfma_f32_32x32x8f16 --target gfx90a", "On gfx90a, in a wave of 64 lanes, it takes 64 cycles."),
        ("v_mfma_f32_32x32x8f16 --target gfx950", "On gfx950, in a wave of 64 lanes, it takes 32 cycles."),
        (
            "v_mfma_f32_16x16x128_f8f6f4",
            "On gfx950, in a wave of 64 lanes, it takes 16 cycles, or 32 if A or B has 8 bits.",
        ),
        ("v_wmma_i32_16x16x16_iu4 --target gfx1100", "On gfx1100, in a wave of 32 lanes, it takes 16 cycles."),
        # The tables of CDNA4 manual 7.1.5.1 and 7.5.1.3.
        ("v_mfma_f32_16x16x32_bf16", "register 1 A[l][2-3] A[l][10-11] A[l][18-19] A[l][26-27]"),
        ("v_smfmac_i32_16x16x128_i8", "register 4 B[64-67][l] B[80-83][l] B[96-99][l] B[112-115][l]"),
        ("v_smfmac_f32_32x32x32_f16", "register 5 B[18-19][l] B[26-27][l]"),
        # Those of RDNA4 manual 7.12.2.
        ("v_wmma_f32_16x16x16_f16 --target gfx1201", "register 7 D[7][l] D[15][l]"),
        ("v_wmma_f16_16x16x16_f16 --target gfx1201", "register 3 D[6-7][l] D[14-15][l]"),
        ("v_wmma_f32_16x16x16_f16 --target gfx1201 --wave-size 64", "register 1 D[1][l] D[9][l] D[5][l] D[13][l]"),
        ("v_wmma_f32_16x16x16_f16 --target gfx1201", "register 2 B[8-9][l] B[12-13][l]"),
        # AMD's matrix instruction calculator.
        ("v_wmma_f32_16x16x16_f16 --target gfx1100", "register 1 D[2][l] D[3][l]"),
        ("v_wmma_f32_16x16x16_f16 --target gfx1100", "register 7 A[l][14-15] A[l][14-15]"),
        ("v_swmmac_i32_16x16x32_iu4 --wave-size 64", "register 0 B[0-7][l] B[16-23][l] B[8-15][l] B[24-31][l]"),
        ("v_mfma_f64_4x4x4f64", "lanes 20-23 D1[1][l]"),
    ],
)
def test_a_line_of_the_answer(arguments, line):
    assert line in shown(arguments)


@pytest.mark.parametrize(
    ("target", "wave_size"),
    [
        ("gfx908", 64),
        ("gfx90a", 64),
        ("gfx950", 64),
        ("gfx1100", 32),
        ("gfx1100", 64),
        ("gfx1201", 32),
        ("gfx1201", 64),
    ],
)
def test_each_layout_has_every_element_and_fills_the_registers_that_llvm_gives_it(target, wave_size):
    instruction_set = isa_of(parse_target(target), wave_size)
    forms = [instruction_set.table.forms(name)[0] for name in sorted(instruction_set.table.mnemonics)]
    forms = [form for form in forms if form.operation.matrix and not form.chooses_matrix_formats]
    assert forms
    for form in forms:
        shape = form.operation.matrix
        layout = layout_of(shape, instruction_set.features, wave_size)
        d, a, b, *_ = form.slots
        for operand, slot in (("a", a), ("b", b)):
            items = range(layout.inputs_per_lane(operand))
            elements = {
                layout.input_element(operand, item, lane) for item in items for lane in layout.lanes_with(operand)
            }
            assert elements == set(product(range(shape.blocks), range(shape.m), range(shape.k)))
            assert len(items) * layout.item_bits(operand) == 32 * slot.dwords
        results = {
            layout.result_element(item, lane) for item in range(layout.results_per_lane) for lane in range(wave_size)
        }
        assert len(results) == shape.blocks * shape.m * shape.n
        assert layout.results_per_lane * layout.result_bits == 32 * d.dwords
