"""The worked examples, the instructions that compute nothing, and that no instruction is left without a test."""

import re

import numpy as np
import pytest

import gcnasm
from gcnasm.emulator.lowering.builder import ILLEGAL, NO_GDS, NO_GRAPHICS, NO_TRAP_HANDLER, NOT_FOR_HIP
from gcnasm.isa import parse_target
from tests.emulator import (
    memory_examples,
    rdna_examples,
    test_float_sequences,
    test_matrix,
    test_small_floats,
    test_wmma,
    worked_examples,
)
from tests.emulator.alu_models import model_of
from tests.emulator.harness import DWORDS, LANES, forms, operations, run_pieces
from tests.emulator.test_memory_instructions import model_of_access
from tests.support import EVERY_TARGET, load_kernel
from tools.generate.coverage import refusals, sample

EXAMPLES = [*worked_examples.EXAMPLES, *memory_examples.EXAMPLES, *rdna_examples.EXAMPLES]
# Hints and cache control, which change nothing that a kernel can see.
INERT = re.compile(
    r"(buffer|global)_(gl._)?(inv|wb).*|ds_nop|v_(nop|clrexcp|pipeflush)"
    r"|s_(dcache|icache|gl1_inv|atc|..cperflevel|nop|setprio|sleep|ttrace|wait|wakeup|clause|delay_alu|version|.*prefetch).*"
)
ENDINGS = ("s_endpgm", "s_endpgm_saved", "s_endpgm_ordered_ps_done")
REQUESTS = ("s_trap", "s_sendmsg", "ds_gws_init", "ds_gws_barrier")  # see test_traps, test_printf and test_cooperative


@pytest.mark.parametrize(("target", "wave_size"), sorted({(example.target, example.wave_size) for example in EXAMPLES}))
def test_worked_examples(target, wave_size):
    examples = [example for example in EXAMPLES if (example.target, example.wave_size) == (target, wave_size)]
    rows = np.zeros((len(examples), LANES, DWORDS))
    pieces = [example.text() for example in examples]
    results = run_pieces(target, pieces, rows, wave_size=wave_size, memory=np.zeros(1024, np.uint32))
    wrong = [
        f"{found}, not {example.expected()}: {example.code}"
        for example, found in zip(examples, results[:, :, 0].tolist(), strict=True)
        if found != example.expected()
    ]
    assert not wrong, "\n".join(wrong)


@pytest.mark.parametrize("target", EVERY_TARGET)
def test_hints_and_cache_control_run_and_change_no_vector_register(target):
    names = [mnemonic for mnemonic, name in operations(target).items() if INERT.fullmatch(name)]
    instructions = [sample(forms(target, name)[0], parse_target(target)) for name in names]
    pieces = [f".byte {', '.join(map(str, inst.bits.to_bytes(inst.size, 'little')))}" for inst in instructions]
    rows = np.random.default_rng(0).integers(0, 2**32, (len(names), LANES, DWORDS), np.uint32)
    assert len(names) > 10
    np.testing.assert_array_equal(run_pieces(target, pieces, rows), rows)


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_wave_stops_at_its_end(ending):
    body = f"""
        s_load_dwordx2 s[4:5], s[0:1], 0
        v_mov_b32 v1, 7
        s_waitcnt 0
        global_store_dword v0, v1, s[4:5]
        {ending}
        global_store_dword v0, v1, s[4:5] offset:4
        s_endpgm
    """
    stored = np.zeros(2, np.uint32)
    load_kernel(body, ["int*"])(1, 1, (stored,))
    assert stored.tolist() == [7, 0]


def test_after_a_barrier_each_wave_sees_what_the_other_wrote():
    body = """
        s_load_dwordx2 s[4:5], s[0:1], 0
        v_lshlrev_b32 v1, 2, v0
        v_add_u32 v2, 1000, v0
        ds_write_b32 v1, v2
        s_waitcnt 0
        s_barrier
        v_xor_b32 v2, 256, v1
        ds_read_b32 v2, v2
        s_waitcnt 0
        global_store_dword v1, v2, s[4:5]
        s_endpgm
    """
    seen = np.zeros(2 * LANES, np.uint32)
    load_kernel(body, ["int*"], lds=seen.nbytes)(1, len(seen), (seen,))
    assert seen.tolist() == [1000 + (item ^ LANES) for item in range(len(seen))]


def operation_of(target, mnemonic):
    """Which is the same for all of an instruction's spellings."""
    return forms(target, mnemonic)[0].operation.name


@pytest.mark.parametrize("target", EVERY_TARGET)
def test_every_instruction_that_runs_has_a_test_of_its_own(target):
    """An instruction that an example only uses does not count: it must be marked as the one under test."""
    in_examples = {operation_of(example.target, name) for example in EXAMPLES for name in example.tested}
    by_name = {
        *ENDINGS,
        *REQUESTS,
        "s_barrier",
        *test_float_sequences.TESTED,
        *test_small_floats.TESTED,
        *test_matrix.F8F6F4_PRODUCTS,
        *(operation_of(*product) for product in (*test_matrix.PRODUCTS, *test_wmma.PRODUCTS)),
    }

    def is_tested(name):
        has_model = model_of(name) or model_of_access(name)
        return has_model or name in by_name or INERT.fullmatch(name) or name in in_examples

    running = [name for mnemonic, name in operations(target).items() if not refusals(target)[mnemonic]]
    assert [name for name in running if not is_tested(name)] == []


@pytest.mark.parametrize("target", EVERY_TARGET)
def test_instructions_are_left_out_only_for_known_reasons(target):
    known = {None, NO_GRAPHICS, NO_GDS, NO_TRAP_HANDLER, ILLEGAL, NOT_FOR_HIP}
    assert {name: refusal for name, refusal in refusals(target).items() if refusal not in known} == {}


def test_an_instruction_that_is_left_out_is_named():
    with pytest.raises(gcnasm.KernelFault, match="cannot run `s_sethalt 1`"):
        load_kernel("s_sethalt 1\ns_endpgm")(1, 1)
