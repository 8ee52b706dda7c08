"""The checks. A planted fault's two sides are marked `here` and `there`."""

import ctypes
from typing import NamedTuple

import numpy as np
import pytest

import gcnasm
from gcnasm import ops
from gcnasm.emulator.backends.cpu import compiler
from gcnasm.emulator.instrument.sanitizer.packing import LdsStamp, is_from_another_wave
from gcnasm.emulator.ir import U32, Function
from tests.emulator.short_kernels import START, STORE, WAIT_LGKM, WAIT_VM, launch, line_of
from tests.support import TARGETS, kernel_source, load_kernel, write
from tools.opencl import KERNELS, compile_kernel

EXCHANGE = "ds_write_b32 v1, v0 ; there|{0}|v_xor_b32 v3, 256, v1|ds_read_b32 v2, v3 ; here|" + f"{WAIT_LGKM}|{STORE}"
FIRST_WAVE = "v_readfirstlane_b32 s8, v0|s_cmp_eq_u32 s8, 0|s_cbranch_scc1 first"
LOADS = "global_load_dword v2, v1, s[4:5] ; there|global_load_dword v3, v1, s[4:5]"


class Case(NamedTuple):
    rule: str
    faulty: str
    corrected: str
    lanes: int  # that are at fault, in one workgroup of 128


CASES = {
    "stored": Case(
        "undefined-register",
        f"v_add_u32 v2, v9, v0 ; here|{STORE} ; there",
        f"v_add_u32 v2, v9, v0|v_mov_b32 v2, 0|{STORE}",
        128,
    ),
    "some lanes": Case(
        "undefined-register",
        f"s_mov_b64 exec, 15|v_mov_b32 v2, 1|s_mov_b64 exec, -1|{STORE} ; here",
        f"s_mov_b64 exec, 15|v_mov_b32 v2, 1|{STORE}",
        120,
    ),
    "selected": Case(
        "undefined-register",
        f"s_mov_b64 vcc, 3|v_cndmask_b32 v2, v0, v9, vcc ; here|{STORE} ; there",
        f"s_mov_b64 vcc, 0|v_cndmask_b32 v2, v0, v9, vcc|{STORE}",
        4,
    ),
    "branch": Case(
        "undefined-register",
        "s_cmp_eq_u32 s20, 0 ; here|s_cbranch_scc1 next ; there|next:",
        "s_xor_b32 s20, s20, s20|s_cmp_eq_u32 s20, 0|s_cbranch_scc1 next|next:",
        2,
    ),
    "address": Case(
        "undefined-register", f"ds_read_b32 v2, v9 ; here|{WAIT_LGKM}", f"ds_read_b32 v2, v1|{WAIT_LGKM}", 128
    ),
    "unwritten lds": Case(
        "undefined-lds",
        f"ds_read_b32 v2, v1 ; here|{WAIT_LGKM}|{STORE} ; there",
        f"ds_write_b32 v1, v0|ds_read_b32 v2, v1|{WAIT_LGKM}|{STORE}",
        128,
    ),
    "half-written lds": Case(
        "undefined-lds",
        f"v_mov_b32 v4, 0|ds_write_b32 v4, v4|s_barrier|ds_read_b64 v[6:7], v4 ; here|{WAIT_LGKM}|v_mov_b32 v2, v7|{STORE} ; there",
        f"v_mov_b32 v4, 0|ds_write_b32 v4, v4|s_barrier|ds_read2_b32 v[6:7], v4 offset0:9|{WAIT_LGKM}|v_mov_b32 v2, v7|{STORE}",
        128,
    ),
    "weak wait": Case(
        "missing-wait",
        f"{LOADS}|s_waitcnt vmcnt(2)|v_mov_b32 v4, v2 ; here",
        f"{LOADS}|s_waitcnt vmcnt(1)|v_mov_b32 v4, v2",
        128,
    ),
    "scalar loads": Case(
        "missing-wait",
        "s_load_dword s8, s[0:1], 0 ; there|s_load_dword s9, s[0:1], 4|s_waitcnt lgkmcnt(1)|s_mov_b32 s10, s8 ; here",
        f"s_load_dword s8, s[0:1], 0|s_load_dword s9, s[0:1], 4|{WAIT_LGKM}|s_mov_b32 s10, s8",
        2,
    ),
    "lds exchange": Case(
        "lds-race",
        EXCHANGE.format(WAIT_LGKM).replace("v3, 256, v1", "v3, 256, v1|v_and_b32 v3, 255, v3"),
        EXCHANGE.format(f"{WAIT_LGKM}|s_barrier"),
        64,
    ),
    "lds bytes": Case(
        "lds-race",
        "v_and_b32 v3, 63, v0|ds_write_b8 v3, v0 ; here there",
        "v_lshrrev_b32 v3, 6, v0|ds_write_b8 v3, v3|v_mov_b32 v3, 8|ds_write_b32 v3, v3",
        64,
    ),
    "lds atomics": Case(
        "lds-race",
        "v_mov_b32 v3, 0|ds_add_u32 v3, v0 ; here|ds_read_b32 v2, v3 ; there",
        f"v_mov_b32 v3, 0|ds_add_u32 v3, v0|{WAIT_LGKM}|s_barrier|ds_read_b32 v2, v3",
        64,
    ),
    "lds broadcast": Case(
        "lds-out-of-range",
        "v_mov_b32 v3, 512|ds_read_b32 v2, v3 ; here",
        "v_mov_b32 v3, 508|ds_read_b32 v2, v3",
        128,
    ),
    "lds range": Case("lds-out-of-range", "ds_write_b32 v1, v0 offset:8 ; here", "ds_write_b32 v1, v0", 2),
    "barrier": Case(
        "divergent-barrier",
        f"{FIRST_WAVE}|s_barrier ; here|s_endpgm|first:|s_barrier ; there",
        f"{FIRST_WAVE}|s_endpgm|first:|s_barrier",
        1,
    ),
}


def run_checked(body, grid=1):
    return launch(body, grid, pedantic=True)


def findings(body, grid=1, block=128):
    with pytest.raises(gcnasm.KernelFault) as caught:
        launch(body, grid, block, pedantic=True)
    return caught.value.diagnostics


@pytest.mark.parametrize("name", CASES)
def test_a_planted_fault_is_reported_on_both_sides_and_its_twin_is_not(name):
    rule, faulty, correct, lanes = CASES[name]
    found = next(finding for finding in findings(faulty) if finding.rule == rule)
    assert (found.origin.line, found.count) == (line_of(faulty, "here"), lanes)
    assert next((note.line for note in found.related), None) == line_of(faulty, "there")
    assert "of workgroup (0, 0, 0)" in found.message
    run_checked(correct)


def test_workgroups_race_unless_they_use_atomics_or_their_own_bytes():
    body = f"global_load_dword v2, v1, s[4:5]|{WAIT_VM}|v_add_u32 v2, 1, v2|{STORE}"
    read, written = findings(body, 3)
    assert (read.rule, read.count, written.count) == ("global-race", 256, 256)
    assert "lane 0 of wave 0 of workgroup (1, 0, 0) races with workgroup (0, 0, 0) at offset 0 in p0" in read.message
    run_checked("global_atomic_add v1, v0, s[4:5]", 3)
    run_checked("v_add_u32 v1, s2, v1|v_mov_b32 v2, s2|global_store_byte v1, v2, s[4:5]", 4)


def test_a_workgroup_may_read_what_others_handed_over_through_an_atomic():
    publish = "s_lshl_b32 s8, s2, 9|v_add_u32 v3, s8, v1|global_store_dword v3, v0, s[4:5]"
    signal = f"v_mov_b32 v4, 4092|global_atomic_add v5, v4, v0, s[4:5] glc|{WAIT_VM}"
    run_checked(f"{publish}|{signal}|global_load_dword v2, v1, s[4:5]", 2)
    assert [found.rule for found in findings(f"{publish}|global_load_dword v2, v1, s[4:5]", 2)] == ["global-race"]


def test_repeats_of_one_line_are_folded_with_their_total():
    (found,) = findings(".rept 5|ds_write_b32 v1, v0 offset:512|.endr", 3)
    assert found.count == 5 * 3 * 128


@pytest.mark.parametrize("target", TARGETS)
def test_sgemm_passes_the_checks(target):
    rng = np.random.default_rng(1)
    a, b = rng.standard_normal((131, 37), np.float32), rng.standard_normal((37, 259), np.float32)
    result = ops.sgemm(a, b, device=gcnasm.open_device("emu", target=target, check=True))
    np.testing.assert_allclose(result, a.astype(float) @ b, atol=1e-4)


@pytest.mark.parametrize("target", ["gfx803", "gfx908", "gfx942"])
def test_a_compiled_kernel_is_clean_until_its_barriers_are_taken_out(target):
    source, device = (KERNELS / "sgemm.cl").read_text(), gcnasm.open_device("emu", check=True)
    a, b, c = np.ones((3, 128, 128), np.float32)
    device.load(compile_kernel(source, target, "-DR=4"))["sgemm"]((2, 2), 256, (a, b, c, 128))
    faulty = compile_kernel(source.replace("BARRIER();", ""), target, "-DR=4")
    with pytest.raises(gcnasm.KernelFault, match="lds-race"):
        device.load(faulty)["sgemm"]((2, 2), 256, (a, b, c, 128))


@pytest.mark.parametrize(
    ("target", "arguments", "store", "descriptor"),
    [
        (
            "gfx906",
            "s[4:5]",
            "buffer_store_dword v0, v1, s[0:3], 0 offen",
            ".amdhsa_user_sgpr_private_segment_buffer 1",
        ),
        ("gfx942", "s[0:1]", "scratch_store_dword v1, v0, off", ".amdhsa_enable_private_segment 1"),
    ],
)
def test_a_stack_that_hip_would_not_give_is_reported_under_checks_only(target, arguments, store, descriptor):
    body = f"s_load_dword s8, {arguments}, 0\n{WAIT_LGKM}\nv_mov_b32 v1, s8\n{store}\ns_endpgm"
    options = {"target": target, "descriptor": f"{descriptor}\n.amdhsa_uses_dynamic_stack 1"}
    load_kernel(body, ["int"], **options)(1, 64, (8000,))
    checked = load_kernel(body, ["int"], device=gcnasm.open_device("emu", check=True), **options)
    checked(1, 64, (1020,))
    with pytest.raises(
        gcnasm.KernelFault, match="needs 1,028 bytes of stack, and HIP gives this kernel 1,024"
    ) as caught:
        checked(1, 64, (1024,))
    assert [found.rule for found in caught.value.diagnostics] == ["stack-overflow"]


def test_a_packed_accumulator_that_nothing_wrote_is_found_by_lint_and_by_checks(tmp_path):
    body = f"{START}v_pk_fmac_f16 v2, v0, v0\n{STORE}\ns_endpgm"
    path = write(tmp_path, kernel_source(body, ["int*"], target="gfx90a"))
    assert [found.rule for found in gcnasm.lint(path, target="gfx90a").findings] == ["uninitialised-register"]
    kernel = gcnasm.open_device("emu", check=True).load(gcnasm.assemble(path, target="gfx90a"))["k"]
    with pytest.raises(gcnasm.KernelFault, match="undefined-register"):
        kernel(1, 64, (np.zeros(64, np.int32),))


@pytest.mark.parametrize(
    ("defined", "undefined"),
    [
        ("v_and_b32 v2, 0, v9", "v_and_b32 v2, 1, v9"),
        ("v_mul_u32_u24 v2, 0, v9", "v_mul_u32_u24 v2, 1, v9"),
        (
            "v_cmp_eq_u32 vcc, v9, v9|v_cndmask_b32 v2, 0, v0, vcc",
            "v_cmp_eq_f32 vcc, v9, v9|v_cndmask_b32 v2, 0, v0, vcc",  # which is false for a NaN
        ),
        ("v_xor_b32 v2, v9, v9", "v_xor_b32_sdwa v2, v9, v9 src0_sel:WORD_0 src1_sel:WORD_1"),
    ],
)
def test_a_result_that_does_not_depend_on_its_unwritten_source_is_defined(defined, undefined):
    run_checked(f"{defined}|{STORE}")
    (found,) = findings(f"{undefined}|{STORE}")
    assert found.rule == "undefined-register"
    assert "reads v9" in found.message


def test_an_unnamed_lane_mask_spoils_only_its_undefined_lanes():
    half_defined = "s_mov_b64 exec, 15|v_mov_b32 v9, 0|s_mov_b64 exec, -1|v_cmp_eq_u32 vcc, 0, v9"
    (found,) = findings(f"{half_defined}|s_nop 4|v_div_fmas_f32 v2, v0, v0, v0|{STORE}")
    assert found.count == 2 * 60


@pytest.mark.parametrize(
    ("loads", "wait"),
    [
        (LOADS, "vmcnt(1)"),
        ("ds_read_b32 v2, v1|ds_read_b32 v3, v1|ds_read_b32 v5, v1", "lgkmcnt(2)"),
        # A flat load that reaches LDS finishes out of order.
        (
            "s_mov_b64 s[8:9], src_shared_base|v_mov_b32 v6, v1|v_mov_b32 v7, s9|flat_load_dword v2, v[6:7]",
            "lgkmcnt(0)",
        ),
    ],
)
def test_a_missing_wait_is_named_and_that_wait_is_enough(loads, wait):
    (found,) = findings(f"{loads}|v_mov_b32 v4, v2")
    assert (found.rule, found.help) == ("missing-wait", f"put `s_waitcnt {wait}` before it")
    run_checked(f"{loads}|s_waitcnt {wait}|v_mov_b32 v4, v2")


def test_the_two_halves_of_a_register_may_be_loaded_with_no_wait_between():
    halves = "global_load_short_d16 v2, v1, s[4:5]|global_load_short_d16_hi v2, v1, s[4:5] offset:2"
    run_checked(f"{halves}|{WAIT_VM}|{STORE}")


def test_lds_stamps_tell_32_waves_apart_whether_or_not_they_are_atomic():
    fn = Function("compare_stamps", (U32, U32, U32))
    first_wave, second_wave, is_atomic = fn.arguments
    site = fn.constant(U32, 0)
    first = LdsStamp(site, first_wave, is_atomic != 0).pack()
    second = LdsStamp(site, second_wave, is_atomic == 0).pack()
    unpacked = LdsStamp.unpack(first)
    is_intact = (unpacked.wave == first_wave) & (unpacked.is_atomic == (is_atomic != 0)) & (unpacked.site == site)
    fn.leave(is_intact.select(is_from_another_wave(first, second).to(U32), 2))
    library = compiler.Library(compiler.compile_functions([fn]))
    compare = ctypes.CFUNCTYPE(*[ctypes.c_uint32] * 4)(library.address(fn.name))
    for first_wave, second_wave, is_atomic in np.ndindex(32, 32, 2):
        assert compare(first_wave, second_wave, is_atomic) == (first_wave != second_wave)
