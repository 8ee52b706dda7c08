import numpy as np
import pytest

import gcnasm
from gcnasm import ops
from tests.support import TARGETS, gcnasm_command, kernel_source, load_kernel, write
from tools.opencl import KERNELS, compile_kernel

# v1 is four times the lane's id in its group, and s[4:5] the buffer. A planted fault's two sides are marked.
START = "s_load_dwordx2 s[4:5], s[0:1], 0\nv_lshlrev_b32 v1, 2, v0\ns_waitcnt lgkmcnt(0)\n"
STORE = "global_store_dword v1, v2, s[4:5]"
LGKM, VM = "s_waitcnt lgkmcnt(0)", "s_waitcnt vmcnt(0)"
EXCHANGE = "ds_write_b32 v1, v0 ; there|{0}|v_xor_b32 v3, 256, v1|ds_read_b32 v2, v3 ; here|" + f"{LGKM}|{STORE}"
FIRST_WAVE = "v_readfirstlane_b32 s8, v0|s_cmp_eq_u32 s8, 0|s_cbranch_scc1 first"
LOADS = "global_load_dword v2, v1, s[4:5] ; there|global_load_dword v3, v1, s[4:5]"

# For each: the rule, the faulty body, its corrected twin, and how many lanes are at fault, in one group of 128.
CASES = {
    "stored": (
        "undefined-register",
        f"v_add_u32 v2, v9, v0 ; here|{STORE} ; there",
        f"v_add_u32 v2, v9, v0|v_mov_b32 v2, 0|{STORE}",
        128,
    ),
    "some lanes": (
        "undefined-register",
        f"s_mov_b64 exec, 15|v_mov_b32 v2, 1|s_mov_b64 exec, -1|{STORE} ; here",
        f"s_mov_b64 exec, 15|v_mov_b32 v2, 1|{STORE}",
        120,
    ),
    "selected": (
        "undefined-register",
        f"s_mov_b64 vcc, 3|v_cndmask_b32 v2, v0, v9, vcc ; here|{STORE} ; there",
        f"s_mov_b64 vcc, 0|v_cndmask_b32 v2, v0, v9, vcc|{STORE}",
        4,
    ),
    "branch": (
        "undefined-register",
        "s_cmp_eq_u32 s20, 0 ; here|s_cbranch_scc1 next ; there|next:",
        "s_xor_b32 s20, s20, s20|s_cmp_eq_u32 s20, 0|s_cbranch_scc1 next|next:",
        2,
    ),
    "address": ("undefined-register", f"ds_read_b32 v2, v9 ; here|{LGKM}", f"ds_read_b32 v2, v1|{LGKM}", 128),
    "unwritten lds": (
        "undefined-lds",
        f"ds_read_b32 v2, v1 ; here|{LGKM}|{STORE} ; there",
        f"ds_write_b32 v1, v0|ds_read_b32 v2, v1|{LGKM}|{STORE}",
        128,
    ),
    "half-written lds": (
        "undefined-lds",
        f"v_mov_b32 v4, 0|ds_write_b32 v4, v4|s_barrier|ds_read_b64 v[6:7], v4 ; here|{LGKM}|v_mov_b32 v2, v7|{STORE} ; there",
        f"v_mov_b32 v4, 0|ds_write_b32 v4, v4|s_barrier|ds_read2_b32 v[6:7], v4 offset0:9|{LGKM}|v_mov_b32 v2, v7|{STORE}",
        128,
    ),
    "weak wait": (
        "missing-wait",
        f"{LOADS}|s_waitcnt vmcnt(2)|v_mov_b32 v4, v2 ; here",
        f"{LOADS}|s_waitcnt vmcnt(1)|v_mov_b32 v4, v2",
        128,
    ),
    "scalar loads": (
        "missing-wait",
        "s_load_dword s8, s[0:1], 0 ; there|s_load_dword s9, s[0:1], 4|s_waitcnt lgkmcnt(1)|s_mov_b32 s10, s8 ; here",
        f"s_load_dword s8, s[0:1], 0|s_load_dword s9, s[0:1], 4|{LGKM}|s_mov_b32 s10, s8",
        2,
    ),
    "lds exchange": (
        "lds-race",
        EXCHANGE.format(LGKM).replace("v3, 256, v1", "v3, 256, v1|v_and_b32 v3, 255, v3"),
        EXCHANGE.format(f"{LGKM}|s_barrier"),
        64,
    ),
    "lds bytes": (
        "lds-race",
        "v_and_b32 v3, 63, v0|ds_write_b8 v3, v0 ; here there",
        "v_lshrrev_b32 v3, 6, v0|ds_write_b8 v3, v3|v_mov_b32 v3, 8|ds_write_b32 v3, v3",
        64,
    ),
    "lds atomics": (
        "lds-race",
        "v_mov_b32 v3, 0|ds_add_u32 v3, v0 ; here|ds_read_b32 v2, v3 ; there",
        f"v_mov_b32 v3, 0|ds_add_u32 v3, v0|{LGKM}|s_barrier|ds_read_b32 v2, v3",
        64,
    ),
    "lds broadcast": (
        "lds-out-of-range",
        "v_mov_b32 v3, 512|ds_read_b32 v2, v3 ; here",
        "v_mov_b32 v3, 508|ds_read_b32 v2, v3",
        128,
    ),
    "lds range": ("lds-out-of-range", "ds_write_b32 v1, v0 offset:8 ; here", "ds_write_b32 v1, v0", 2),
    "barrier": (
        "divergent-barrier",
        f"{FIRST_WAVE}|s_barrier ; here|s_endpgm|first:|s_barrier ; there",
        f"{FIRST_WAVE}|s_endpgm|first:|s_barrier",
        1,
    ),
}


def text_of(body):
    return START + body.replace("|", "\n") + "\ns_endpgm"


def launch(body, grid=1, block=128, **options):
    device = gcnasm.open_device("emu", check=not options)
    kernel = load_kernel(text_of(body), ["int*"], lds=512, device=device)
    return kernel(grid, block, (np.zeros(1024, np.int32),), **options)


def line_of(body, mark):
    lines = kernel_source(text_of(body)).splitlines()
    return next((number for number, line in enumerate(lines, 1) if mark in line.partition(";")[2].split()), None)


def findings(body, grid=1):
    with pytest.raises(gcnasm.KernelFault) as caught:
        launch(body, grid)
    return caught.value.diagnostics


@pytest.mark.parametrize("name", CASES)
def test_a_planted_fault_is_reported_on_both_sides_and_its_twin_is_not(name):
    rule, faulty, correct, lanes = CASES[name]
    found = next(one for one in findings(faulty) if one.rule == rule)
    assert (found.origin.line, found.count) == (line_of(faulty, "here"), lanes)
    assert next((note.line for note in found.related), None) == line_of(faulty, "there")
    assert "of workgroup (0, 0, 0)" in found.message
    launch(correct)


def test_workgroups_race_unless_they_use_atomics_or_their_own_bytes():
    body = f"global_load_dword v2, v1, s[4:5]|{VM}|v_add_u32 v2, 1, v2|{STORE}"
    read, written = findings(body, 3)
    assert (read.rule, read.count, written.count) == ("global-race", 256, 256)
    assert "lane 0 of wave 0 of workgroup (1, 0, 0) races with workgroup (0, 0, 0) at offset 0 in p0" in read.message
    launch("global_atomic_add v1, v0, s[4:5]", 3)
    launch("v_add_u32 v1, s2, v1|v_mov_b32 v2, s2|global_store_byte v1, v2, s[4:5]", 4)


def test_a_workgroup_may_read_what_others_handed_over_through_an_atomic():
    publish = "s_lshl_b32 s8, s2, 9|v_add_u32 v3, s8, v1|global_store_dword v3, v0, s[4:5]"
    signal = f"v_mov_b32 v4, 4092|global_atomic_add v5, v4, v0, s[4:5] glc|{VM}"
    launch(f"{publish}|{signal}|global_load_dword v2, v1, s[4:5]", 2)
    assert [one.rule for one in findings(f"{publish}|global_load_dword v2, v1, s[4:5]", 2)] == ["global-race"]


def test_repeats_of_one_line_are_folded_with_their_total():
    (found,) = findings(".rept 5|ds_write_b32 v1, v0 offset:512|.endr", 3)
    assert found.count == 5 * 3 * 128


@pytest.mark.parametrize("target", TARGETS)
def test_sgemm_passes_the_checks(target):
    rng = np.random.default_rng(1)
    a, b = rng.standard_normal((131, 37), np.float32), rng.standard_normal((37, 259), np.float32)
    result = ops.sgemm(a, b, device=gcnasm.open_device("emu", target=target, check=True))
    np.testing.assert_allclose(result, a.astype(float) @ b, atol=1e-4)


def test_a_profile_counts_instructions_and_bytes():
    body = f"s_mov_b32 s8, 5|again:|v_fma_f32 v2, v0, v0, v0 ; here|s_sub_u32 s8, s8, 1|s_cbranch_scc0 again|{STORE}"
    profile = launch(body, 3, 100, profile=True).profile
    each_wave = {
        "multiply-add": 6,
        "scalar": 7,
        "branch": 7,
        "vector": 1,
        "wait": 1,
        "scalar memory": 1,
        "vector memory": 1,
    }
    assert profile.by_class == {name: 6 * count for name, count in each_wave.items()}
    assert [count for line, count in profile.by_line.items() if line.endswith(f":{line_of(body, 'here')}")] == [36]
    assert (profile.bytes_read, profile.bytes_written) == (6 * 8, 300 * 4)


@pytest.mark.parametrize(("stride", "cycles"), [(0, 0), (4, 0), (8, 2), (128, 62), (132, 0)])
def test_bank_conflicts_follow_the_stride(stride, cycles):
    profile = launch(f"v_mul_u32_u24 v3, {stride}, v0|ds_read_b32 v2, v3", 1, 64, profile=True).profile
    assert (profile.bank_conflicts, profile.lds_bytes_read) == (cycles, 256)


def test_a_trace_follows_the_chosen_wave():
    lines = []
    launch("s_mul_i32 s8, s2, 7|v_cvt_f32_u32 v2, v0", 3, trace=lines.append, trace_wave=(2, 1))
    assert len(lines) == 6
    assert lines[3].endswith("s8 = 0xe")
    assert lines[4].endswith("v2 = 64.0, 65.0, 66.0, 67.0, ...")
    with pytest.raises(gcnasm.LaunchError, match="no wave 2 of workgroup 0"):
        launch("", trace=print, trace_wave=(0, 2))


def test_a_long_launch_reports_progress():
    seen = []
    launch(
        "s_mov_b32 s8, 100000|again:|s_sub_u32 s8, s8, 1|s_cbranch_scc0 again",
        200,
        64,
        progress=lambda *now: seen.append(now),
    )
    assert seen == sorted(seen)
    assert 0 < seen[-1][0] <= seen[-1][1] == 200


def test_the_command_line_checks_traces_and_profiles(tmp_path):
    path = write(tmp_path, kernel_source(text_of(STORE), ["int*"]))
    run = ("run", path, "--target", "gfx906", "--block", "64", "zeros:i32:64")
    checked = gcnasm_command(*run, "--check")
    assert checked.returncode == 1
    assert "error[undefined-register]" in checked.stderr
    seen = gcnasm_command(*run, "--trace", "--profile").stdout
    assert "v1 = 0x0, 0x4" in seen
    assert "8 bytes read, 256 written" in seen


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
    body = f"s_load_dword s8, {arguments}, 0\n{LGKM}\nv_mov_b32 v1, s8\n{store}\ns_endpgm"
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
