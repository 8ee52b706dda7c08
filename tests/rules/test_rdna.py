"""Lint on RDNA: each kind of fault beside its twin, what `--fix` writes, and the compiler's output."""

import re

import pytest

import gcnasm
from gcnasm.disassembler import disassemble
from tests.fuzz import mutants
from tests.support import RDNA_TARGETS, assemble_text, gcnasm_command, kernel_source, section, write

LOAD = "global_load_dword v1, v0, s[4:5]"
STORE = "global_store_dword v0, v2, s[6:7]"
RESOURCE = "s_mov_b32 s6, 256 | s_mov_b32 s7, "


def source_of(body, target, **options):
    """In a body, `|` parts lines."""
    wait = "s_wait_kmcnt 0" if target.startswith("gfx12") else "s_waitcnt lgkmcnt(0)"
    start = f"s_load_dwordx4 s[4:7], s[0:1], 0\n{wait}\n.irp n,1,2,3,4,5,6,7,8\nv_mov_b32 v\\n, 0\n.endr\n"
    return kernel_source(
        start + body.replace("|", "\n") + "\ns_endpgm", ["int*", "int*"], target=target, lds=1024, **options
    )


def lint(body, target, **options):
    return gcnasm.lint(text=source_of(body, target, **options), target=target)


# What is in braces is the cure, and is what --fix must put in.
LACKING = [
    ("missing-wait", "gfx1030", f"{LOAD} | {STORE} {{|s_waitcnt vmcnt(0)}}| v_not_b32 v3, v1"),  # a store does not age it
    ("missing-wait", "gfx1100", f"{LOAD} | s_waitcnt_vscnt null, 0 {{|s_waitcnt vmcnt(0)}}| v_not_b32 v3, v1"),
    ("missing-wait", "gfx1100", f"{LOAD} {{|s_waitcnt vmcnt(0)}}| v_dual_mov_b32 v2, 0 :: v_dual_mov_b32 v3, v1"),
    ("missing-wait", "gfx1100", f"{LOAD} {{|s_waitcnt vmcnt(0)}}| v_add_f16 v2.l, v1.h, v3.l"),
    ("missing-wait", "gfx1100", f"{LOAD} {{|s_waitcnt vmcnt(0)}}| s_clause 1 | global_load_b32 v2, v0, s[4:5] | global_load_b32 v3, v1, s[4:5]"),
    ("missing-wait", "gfx1100", "s_sendmsg_rtn_b64 s[8:9], sendmsg(MSG_RTN_GET_REALTIME) {|s_waitcnt lgkmcnt(0)}| v_mov_b32 v1, s8"),
    ("missing-wait", "gfx1201", f"{LOAD} | global_load_b32 v2, v0, s[4:5] {{|s_wait_loadcnt 1}}| v_not_b32 v3, v1"),
    ("missing-wait", "gfx1201", "ds_load_b32 v1, v0 | s_wait_kmcnt 0 {|s_wait_dscnt 0}| v_not_b32 v3, v1"),
    ("missing-wait", "gfx1201", "s_load_b32 s8, s[0:1], 0 | s_wait_dscnt 0 {|s_wait_kmcnt 0}| s_not_b32 s9, s8"),
    ("missing-wait", "gfx1201", f"{LOAD} | ds_load_b32 v2, v0 {{|s_wait_loadcnt_dscnt 0x0}}| v_xor_b32 v3, v1, v2"),
    ("barrier-wait", "gfx1100", "ds_store_b32 v0, v1 {|s_waitcnt lgkmcnt(0)}| s_barrier"),
    ("barrier-wait", "gfx1201", "ds_store_b32 v0, v1 {|s_wait_dscnt 0}| s_barrier_signal -1 | s_barrier_wait -1"),
    ("barrier-wait", "gfx1030", f"{STORE} | s_waitcnt vmcnt(0) {{|s_waitcnt_vscnt null, 0}}| s_barrier | buffer_gl0_inv"),
    ("barrier-wait", "gfx1201", f"{STORE} {{|s_wait_storecnt 0}}| s_barrier_signal -1 | s_barrier_wait -1 | global_inv scope:SCOPE_SE"),
    ("split-barrier", "gfx1201", "v_nop {|s_barrier_signal -1}| s_barrier_wait -1"),
    ("wait-states", "gfx1010", f"{STORE} {{|s_waitcnt_depctr depctr_vm_vsrc(0)}}| s_mov_b32 s6, 0"),
    ("wait-states", "gfx1100", "v_exp_f32 v1, v2 | s_cbranch_execz on | v_nop | on: {|s_waitcnt_depctr depctr_va_vdst(0)}| v_not_b32 v3, v1"),
    ("wait-states", "gfx1201", "v_mov_b32 v1, s4 | s_mov_b32 s5, 0 {|s_wait_alu depctr_sa_sdst(0)}| s_mov_b32 s8, s5"),
]  # fmt: skip


def words(text):
    return text.split()


@pytest.mark.parametrize(("rule", "target", "body"), LACKING)
def test_what_is_lacking_is_found_and_fix_writes_the_familys_own_cure(tmp_path, rule, target, body):
    faulty = re.sub(r"\{.*?\}", "", body)
    cured = re.sub(r"[{}]", "", body)
    assert [finding.rule for finding in lint(faulty, target).findings] == [rule]
    assert lint(cured, target) == gcnasm.Report()
    path = write(tmp_path, source_of(faulty, target))
    assert gcnasm_command("lint", "--fix", "--target", target, path).returncode == 0
    assert words(path.read_text()) == words(source_of(cured, target))


WRONG = [
    ("foreign-wait", "gfx1100", "s_waitcnt 0xc07f", "s_waitcnt 0xfc07"),
    ("foreign-wait", "gfx1030", "s_waitcnt 0xfc07", "s_waitcnt 0xc07f"),
    ("foreign-buffer", "gfx1030", RESOURCE + "0x20000 | buffer_store_dword v0, off, s[4:7], 0", RESOURCE + "0x31014000 | buffer_store_dword v0, off, s[4:7], 0"),
    ("foreign-buffer", "gfx1201", RESOURCE + "0x27000 | buffer_store_b32 v0, off, s[4:7], null", RESOURCE + "0x31004000 | buffer_store_b32 v0, off, s[4:7], null"),
    ("dual-issue", "gfx1100", "v_dual_mov_b32 v2, 0 :: v_dual_mov_b32 v4, 0", "v_dual_mov_b32 v2, 0 :: v_dual_mov_b32 v3, 0"),
    ("dual-issue", "gfx1100", "v_dual_mul_f32 v2, v0, v1 :: v_dual_mul_f32 v3, v5, v1", "v_dual_mul_f32 v2, v0, v1 :: v_dual_mul_f32 v3, v5, v6"),
    ("dual-issue", "gfx1201", "v_dual_mul_f32 v2, v0, v1 :: v_dual_mul_f32 v3, v7, v5", "v_dual_mul_f32 v2, v0, v1 :: v_dual_mul_f32 v3, v7, v1"),
    ("dual-issue", "gfx1100", "v_dual_mov_b32 v2, 100 :: v_dual_mov_b32 v3, 101", "v_dual_mov_b32 v2, 100 :: v_dual_mov_b32 v3, 100"),
    ("dual-issue", "gfx1100", "v_dual_and_b32 v2, 1, v1 :: v_dual_mov_b32 v3, 0", "v_dual_mov_b32 v3, 0 :: v_dual_and_b32 v2, 1, v1"),
    ("uninitialised-register", "gfx1201", "v_mov_b32 v2, s2 | " + STORE, "v_mov_b32 v2, ttmp9 | " + STORE),
    ("uninitialised-register", "gfx1100", "v_dual_mov_b32 v2, v20 :: v_dual_mov_b32 v3, 0 | " + STORE, "v_dual_mov_b32 v2, 0 :: v_dual_mov_b32 v3, v20 | " + STORE),
    ("uninitialised-register", "gfx1100", "v_mul_lo_u16 v20.l, v0.l, 5 | v_cmpx_eq_u16 0, v20.h", "v_mul_lo_u16 v20.l, v0.l, 5 | v_cmpx_eq_u16 0, v20.l"),
    ("clause", "gfx1010", f"s_clause 1 | s_mov_b32 s8, 0 | {LOAD}", f"s_clause 1 | s_waitcnt_vscnt null, 0 | {LOAD}"),
    ("clause", "gfx1100", f"s_clause 1 | {LOAD} | v_nop", f"s_clause 1 | {LOAD} | global_load_b32 v2, v0, s[4:5]"),
    ("wave-size", "gfx1030", "v_cmp_eq_u32 s8, 0, v0 | s_and_saveexec_b64 s[10:11], s[8:9]", "v_cmp_eq_u32 s8, 0, v0 | s_and_saveexec_b32 s10, s8"),
]  # fmt: skip


@pytest.mark.parametrize(("rule", "target", "faulty", "right"), WRONG)
def test_a_fault_and_its_twin(rule, target, faulty, right):
    assert rule in [finding.rule for finding in lint(faulty, target).findings]
    assert lint(right, target) == gcnasm.Report()


@pytest.mark.parametrize("target", RDNA_TARGETS)
def test_a_kernel_with_no_end_is_found(target):
    source = kernel_source("v_nop", target=target)
    assert [finding.rule for finding in gcnasm.lint(text=source, target=target).findings] == ["missing-endpgm"]


def test_a_store_at_a_barrier_that_shows_no_purpose_for_it_is_at_most_a_note():
    assert lint(f"{STORE} | s_barrier", "gfx1030") == gcnasm.Report()
    report = lint(f"{STORE} | s_waitcnt vmcnt(0) | s_barrier", "gfx1030")
    assert (report.findings, report.hidden_notes) == ([], 1)


def test_on_gfx12_a_function_must_allow_for_what_its_caller_has_read():
    body = "s_wait_idle | s_mov_b32 s4, 0 | {} s_mov_b32 s5, s4 | s_wait_alu depctr_sa_sdst(0) | s_setpc_b64 s[30:31]"
    source = ".type f,@function\nf:\n" + body.replace("|", "\n")
    (finding,) = gcnasm.lint(text=source.format(""), target="gfx1201").findings
    assert (finding.severity, finding.fix.before) == ("warning", ("s_wait_alu depctr_sa_sdst(0)",))
    assert gcnasm.lint(text=source.format("s_wait_alu depctr_sa_sdst(0)\n"), target="gfx1201").findings == []


def test_an_integer_is_a_right_addend_for_integer_wmma():
    assert lint("v_wmma_i32_16x16x16_iu4 v[8:15], v[1:2], v[3:4], 1", "gfx1100").findings == []


@pytest.mark.parametrize(
    ("target", "written", "fixed"),
    [
        ("gfx1201", "s_barrier", "s_barrier_signal -1 | s_barrier_wait -1"),
        ("gfx1100", "s_waitcnt 0xc07f", "s_waitcnt lgkmcnt(0)"),
    ],
)
def test_fix_rewrites_what_another_family_has(tmp_path, target, written, fixed):
    path = write(tmp_path, source_of(written, target))
    assert gcnasm_command("lint", "--fix", "--target", target, path).returncode == 0
    assert words(path.read_text()) == words(source_of(fixed, target))


@pytest.mark.parametrize(
    ("target", "line", "advice"),
    [
        ("gfx1201", "s_barrier", "s_barrier_signal -1"),
        ("gfx1100", "s_barrier_wait -1", "s_barrier"),
        ("gfx906", "s_waitcnt_vscnt null, 0", "vmcnt(0)"),
        ("gfx1201", "s_waitcnt_vscnt null, 0", "s_wait_storecnt 0"),
        ("gfx1030", "v_cmp_eq_u32 vcc, 0, v0", "vcc_lo"),
        ("gfx906", "v_cmp_eq_u32 vcc_lo, 0, v0", "vcc"),
    ],
)
def test_suggestions_between_families(target, line, advice):
    (finding,) = lint(line, target).findings
    assert advice in finding.help


@pytest.mark.parametrize("wave_size", [32, 64])
@pytest.mark.parametrize("target", RDNA_TARGETS)
def test_compiler_output_is_clean_and_builds_back_and_needs_its_waits(tmp_path, target, wave_size):
    level = mutants.LEVELS[(RDNA_TARGETS.index(target) + wave_size) % len(mutants.LEVELS)]
    varied, _, random_kernel = mutants.programs(target, level, wave_size)
    assert mutants.findings(varied, tmp_path) + mutants.findings(random_kernel, tmp_path) == []

    code = assemble_text(varied, None)
    text = disassemble(code)
    again = assemble_text(text, None)
    assert not re.search(r"\.long.*//", text)
    assert section(again.data) == section(code.data)
    assert [kernel.descriptor.fields for kernel in again.kernels.values()] == [
        kernel.descriptor.fields for kernel in code.kernels.values()
    ]

    without_waits = re.sub(r"\n\s+s_wait\w*cnt .*", "", varied)
    assert {
        finding.kernel for finding in mutants.findings(without_waits, tmp_path) if finding.rule == "missing-wait"
    } >= set(code.kernels)
