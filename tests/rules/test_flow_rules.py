"""Each kind of fault beside its twin. In a body, `|` parts lines, and what is in braces is the cure."""

import re

import pytest

import gcnasm
from tests.fuzz import mutants
from tests.support import kernel_source, write

START = "s_load_dwordx4 s[4:7], s[0:1], 0\n.irp n,1,2,3,4,5,6,7,8\nv_mov_b32 v\\n, 0\n.endr\ns_waitcnt lgkmcnt(0)\ns_nop 7\n"
LOAD = "global_load_dword v1, v0, s[4:5]"
MFMA = "v_mfma_f32_16x16x4f32"


def lint(tmp_path, body, target="gfx906:xnack-", pedantic=False, **options):
    source = kernel_source(
        START + body.replace("|", "\n") + "\ns_endpgm", ["int*", "int*"], target=target, lds=1024, **options
    )
    return gcnasm.lint(write(tmp_path, source), target=target, pedantic=pedantic)


PAIRS = [
    ("missing-wait", "gfx906", f"{LOAD} {{|s_waitcnt vmcnt(0)}}| v_mov_b32 v1, 0"),
    ("missing-wait", "gfx906", f"{LOAD} | global_store_dword v0, v2, s[6:7] {{|s_waitcnt vmcnt(1)}}| v_not_b32 v2, v1"),
    ("missing-wait", "gfx906", "ds_read_b32 v1, v0 | ds_read_b32 v2, v0 | s_load_dword s8, s[0:1], 0 {|s_waitcnt lgkmcnt(1)}| v_not_b32 v3, v1"),
    ("missing-wait", "gfx906", f"{LOAD} | s_cbranch_execz past | ds_read_b32 v2, v0 | s_waitcnt vmcnt(0) | past: {{s_waitcnt vmcnt(0)|}} v_not_b32 v3, v1"),
    ("missing-wait", "gfx906", f"s_call_b64 s[8:9], f {{|s_waitcnt vmcnt(0)}}| v_not_b32 v2, v1 | s_endpgm | f: {LOAD} | s_setpc_b64 s[8:9]"),
    ("missing-wait", "gfx906", f"{LOAD} {{|s_waitcnt vmcnt(0)}}| .long 0x7e045701"),
    ("barrier-wait", "gfx906", "ds_add_u32 v0, v1 | ds_read_b32 v2, v0 {|s_waitcnt lgkmcnt(1)}| s_barrier"),
    ("wait-states", "gfx900", "v_cmp_eq_u32 vcc, v0, v1 | s_branch on | s_nop 7 | on: {s_nop 2|} v_div_fmas_f32 v2, v1, v1, v1"),
    ("wait-states", "gfx900", "top: {s_nop 0|} v_mov_b32_dpp v2, v1 row_mirror | s_nop 1 | v_not_b32 v1, v0 | s_cbranch_execz top"),
    ("wait-states", "gfx900", "v_cmp_eq_u32 vcc, v0, v1 | s_nop 3 {|s_nop 0}| v_mov_b32 v2, vccz"),
    ("wait-states", "gfx906", "s_setvskip 0, 0 {|s_nop 1}| s_getreg_b32 s8, hwreg(HW_REG_MODE)"),
    ("wait-states", "gfx90a", f"{MFMA} v[4:7], v1, v2, 0 | s_nop 6 {{|s_nop 0}}| {MFMA} v[8:11], v1, v2, v[2:5]"),
    ("wait-states", "gfx90a", "v_dot4_i32_i8 v2, v1, v1, 0 {|s_nop 2}| v_not_b32 v3, v2"),
    ("wait-states", "gfx942", "v_add_u16_sdwa v2, v1, v1 dst_sel:WORD_1 {|s_nop 0}| v_not_b32 v3, v2"),
    ("wait-states", "gfx950", "v_not_b32 v2, v1 {|s_nop 1}| v_permlane16_swap_b32 v2, v3"),
    ("xnack-clause", "gfx906:xnack+", f"{LOAD} {{|s_nop 0}}| global_load_dword v0, v2, s[4:5]"),
    ("uninitialised-register", "gfx906", "{v_mov_b32 v20, 0|} top: v_fmac_f32 v20, v1, v1 | s_cbranch_execz top"),
    ("uninitialised-register", "gfx906", "{s_mov_b32 s3, 0|} v_mov_b32 v2, s3 | global_store_dword v0, v2, s[4:5]"),
    ("m0-unset", "gfx803", "{s_mov_b32 m0, -1|} s_cbranch_execz on | s_mov_b32 m0, -1 | on: ds_write_b32 v0, v1"),
    ("missing-endpgm", "gfx906", "s_cbranch_execz off | s_endpgm | off: s_nop 0 {|s_endpgm}| .p2align 8 | .pushsection .other"),
    ("register-as-constant", "gfx906", "s_scale = 4 | v_not_b32 v1, s[s_scale] | v_mul_f32 v2, {s[}s_scale{]}, v1"),
    ("missing-wait", "gfx906", f"{LOAD} | .rept 9 | s_call_b64 s[8:9], f | .endr | {LOAD.replace('v1', 'v2')} {{|s_waitcnt vmcnt(0)}}| s_call_b64 s[8:9], f | s_endpgm | f: v_not_b32 v3, v2 | s_setpc_b64 s[8:9]"),
    ("missing-wait", "gfx906", f"{LOAD} | s_and_b32 s10, s2, 4 | s_getpc_b64 s[8:9] | s_add_i32 s11, table, 4 | s_add_u32 s8, s8, s11 | s_add_u32 s8, s8, s10 | s_setpc_b64 s[8:9] | table: s_endpgm | s_branch use | use: {{s_waitcnt vmcnt(0)|}} v_not_b32 v2, v1"),
    ("lost-compare", "gfx906", "s_cmp_eq_u32 s2, 0 | s_lshl_b32 s8, s2, 2 {|s_cmp_eq_u32 s2, 0}| s_cbranch_scc1 on | on:"),
    ("lost-compare", "gfx906", "s_bitcmp1_b32 s2, 0 | s_add_u32 s4, s4, 4 | s_addc_u32 s5, s5, 0 {|s_bitcmp1_b32 s2, 0}| s_cselect_b32 s8, 1, 2"),
    ("lost-compare", "gfx906", "v_cmp_eq_u32 vcc, 0, v0 | v_add_co_u32 v2, vcc, v0, v1 {|v_cmp_eq_u32 vcc, 0, v0}| v_cndmask_b32 v3, v1, v2, vcc"),
    ("lost-compare", "gfx906", "v_cmp_eq_u32 vcc, 0, v0 | v_sub_co_u32 v2, vcc, v0, v1 {|v_cmp_eq_u32 vcc, 0, v0}| s_and_saveexec_b64 s[8:9], vcc"),
    ("lost-carry", "gfx906", "v_add_co_u32 v2, vcc, s4, v0 | v_mov_b32 v3, s5 {|v_addc_co_u32 v3, vcc, 0, v3, vcc}| global_store_dword v[2:3], v0, off"),
    ("lost-carry", "gfx906", "s_add_i32 s8, s4, 64 | s_mov_b32 s9, s5 {|s_add_u32 s8, s4, 64|s_addc_u32 s9, s5, 0}| s_load_dword s10, s[8:9], 0"),
    ("d16-half", "gfx906", "global_load_short_d16_hi v1, v0, s[4:5] | global_load_short_d16 v{1}1, v0, s[4:5] offset:2"),
    ("d16-half", "gfx90a", "v_mov_b32 v1, 0x3c00 {|v_mov_b32 v1, 0}| ds_read_u16_d16_hi v1, v0 | s_waitcnt 0 | v_pk_add_f16 v2, v1, v1"),
    ("d16-half", "gfx942", "v_not_b32 v1, v0 | v_not_b32 v2, v1 | ds_read_u16_d16_hi v1, v0 | s_waitcnt 0 | global_store_short{_d16_hi} v0, v1, s[4:5]"),
    ("unbound-buffer", "gfx906", "s_mov_b32 s7, {0x20000+}0xfac | buffer_load_dword v1, off, s[4:7], 0 | buffer_load_dword v2, off, s[4:7], 0"),
    ("unbound-buffer", "gfx906", "s_mov_b64 s[6:7], 64 | buffer_store_dword v1, off, s[4:7], 0 {|s_mov_b32 s7, 0x20000}| buffer_store_dword v1, off, s[4:7], 0"),
    ("m0-unset", "gfx803", "s_cmp_eq_u32 s2, 0 | s_cbranch_scc1 on | s_mov_b32 m0, -1 | on: s_cmp_eq_u32 s2, {0*}1 | s_cbranch_scc1 off | ds_write_b32 v0, v1 | off:"),
    ("missing-endpgm", "gfx906", "s_branch on | off: s_endpgm | on: s_cmp_eq_u32 s2, 0 | s_cbranch_scc1 off {|s_cbranch_scc0 off}| .pushsection .other"),
    ("invalid-instruction", "gfx906", "{s_endpgm|} .long -1"),
]  # fmt: skip


@pytest.mark.parametrize(("rule", "target", "body"), PAIRS)
def test_the_fault_and_its_cure(tmp_path, rule, target, body):
    if ":" not in target and target != "gfx803":
        target += ":xnack-"
    (found,) = lint(tmp_path, re.sub(r"\{.*?\}", "", body), target).findings
    assert found.rule == rule
    assert lint(tmp_path, re.sub("[{}]", "", body), target).findings == []
    if rule in ("missing-wait", "barrier-wait", "wait-states"):
        assert found.fix.before == (re.search(r"\{\|?(.*?)\|?\}", body)[1],)


@pytest.mark.parametrize(
    "body",
    [
        f"{LOAD} | {LOAD} | s_waitcnt vmcnt(0)",
        "flat_load_dword v1, v[2:3] | s_waitcnt vmcnt(0) | v_not_b32 v2, v1",
        "ds_read_b32 v1, v0 | .rept 15 | ds_read_b32 v2, v0 | .endr | v_not_b32 v3, v1",
        "v_xor_b32 v20, v20, v20 | v_mov_b32 v21, v22 | global_store_dword v0, v20, s[4:5]",
        "v_and_b32 v20, 0, v21 | v_cmp_eq_u32 vcc, v22, v22 | global_store_dword v0, v20, s[4:5]",
        "s_mov_b32 m0, 2 | s_nop 0 | s_movreld_b64 s[8:9], s[4:5] | s_not_b32 s12, s10",
        "v_sub_u32 v1, 0, v0 | ds_read_b32 v2, v1 offset:1024",
        "s_mov_b32 m0, 0 | ds_append v1",
        "s_cmp_eq_u32 s2, 0 | s_cbranch_scc1 on | s_add_u32 s8, s2, 1 | s_cbranch_scc1 on | on:",
        "s_mov_b32 s8, s4 | s_or_b32 s8, s8, 4 | s_mov_b32 s9, s5 | s_load_dword s10, s[8:9], 0",
        "ds_read_u16_d16 v1, v0 | ds_read_u16_d16_hi v2, v0 | s_waitcnt 0 | v_or_b32 v1, v1, v2",
        "s_mov_b32 s7, 0x800000 | buffer_store_dword v1, off, s[4:7], 0",
        "s_mov_b64 s[0:1], s[4:5] | s_load_dword s8, s[0:1], 400",
    ],
)
def test_what_only_looks_wrong(tmp_path, body):
    assert lint(tmp_path, body) == gcnasm.Report()


@pytest.mark.parametrize(
    ("rule", "target", "body"),
    [
        ("kernarg-range", "gfx906", "s_mov_b64 s[8:9], s[0:1] | s_load_dwordx4 s[12:15], s[8:9], 8"),
        ("lds-range", "gfx906", "ds_read2st64_b32 v[2:3], v0 offset1:4"),
        ("lds-range", "gfx906", "v_mov_b32 v1, 1020 | ds_read_b64 v[2:3], v1"),
        ("lds-range", "gfx906", "v_mov_b32 v1, 0x800000 | ds_write_b32 v1, v0"),
        ("scratch-setup", "gfx906", "scratch_load_dword v1, v0, off"),
        ("register-count", "gfx90a", "v_mov_b32 v64, 0"),
        ("register-count", "gfx90a", "v_accvgpr_write_b32 a64, 0"),
    ],
)
def test_resources(tmp_path, rule, target, body):
    assert [found.rule for found in lint(tmp_path, body, target).findings] == [rule]


@pytest.mark.parametrize(
    ("body", "target", "severity"),
    [
        ("v_mov_b32 v64, 0", "gfx90a", "warning"),
        ("v_mov_b32 v64, 0 | v_accvgpr_write_b32 a0, 0", "gfx90a", "error"),
        ("v_mov_b32 v128, 0", "gfx90a", "error"),
        ("ds_read_u16_d16 v1, v0 | ds_read_u16_d16_hi v1, v0", "gfx908", "warning"),
        ("ds_read_u16_d16 v1, v0 | ds_read_u16_d16_hi v1, v0", "gfx908:sramecc+", "error"),
        ("ds_read_u16_d16 v1, v0 | ds_read_u16_d16_hi v1, v0", "gfx90a:sramecc-", None),
        ("ds_read_u16_d16 v1, v0 | ds_read_u16_d16_hi v1, v0", "gfx900", None),
        ("ds_read_b32 v1, v0 | ds_read_u16_d16 v1, v0 | s_waitcnt 0 | v_or_b32 v1, v1, v2", "gfx942", None),
        ("ds_read_b32 v1, v0 | ds_read_u16_d16 v1, v0 | s_waitcnt 0 | ds_write_b32 v0, v1", "gfx942", "error"),
        ("s_cmp_eq_u32 s2, 0 | s_cmp_eq_u32 s2, 1 | s_cselect_b32 s8, 1, 2", "gfx906", "note"),
        ("s_cmp_eq_u32 s2, 0 | s_add_u32 s4, s4, 4 | s_addc_u32 s5, s5, 0", "gfx906", "note"),
        ("v_mov_b32 v1, 0x10000 | ds_read_b32 v2, v1", "gfx906", "note"),
        ("v_mov_b32 v1, 0xfffc | ds_read_b32 v2, v1", "gfx906", "error"),
    ],
)
def test_severities(tmp_path, body, target, severity):
    findings = lint(tmp_path, body, target, pedantic=True).findings
    assert [found.severity for found in findings] == ([severity] if severity else [])


SCRATCH = ".amdhsa_private_segment_fixed_size 0\n.amdhsa_uses_dynamic_stack 1\n"
WAVE_OFFSET = ".amdhsa_system_sgpr_private_segment_wavefront_offset 1\n.amdhsa_user_sgpr_flat_scratch_init 1"


def test_scratch_needs_each_step_of_its_set_up(tmp_path):
    def hints(descriptor, start=""):
        source = kernel_source(f"{start}\nscratch_store_dword v0, v0, off\ns_endpgm", descriptor=descriptor)
        return [found.help for found in gcnasm.lint(write(tmp_path, source), target="gfx906").findings]

    assert "wavefront_offset 1" in hints(SCRATCH)[0]
    (hint,) = hints(SCRATCH + WAVE_OFFSET)
    assert hints(SCRATCH + WAVE_OFFSET, start="\n".join(re.findall("`(.*?)`", hint))) == []


@pytest.mark.parametrize(
    ("prologue", "rules"),
    [
        ("s_trap 2 | .p2align 8", []),
        ("s_nop 0 | .p2align 8", []),
        ("s_branch on | .p2align 8 | v_not_b32 v1, v2 | on:", ["uninitialised-register"]),
        ("s_endpgm | .p2align 8 | v_not_b32 v1, v2", ["uninitialised-register"]),
        ("s_load_dword s2, s[0:1], 0 | s_waitcnt 0 | s_branch on | on:", ["preload-prologue"]),
        (".rept 70 | v_mov_b32 v1, 0 | .endr", ["preload-prologue"]),
    ],
)
def test_the_prologue_of_a_preload(tmp_path, prologue, rules):
    body = prologue.replace("|", "\n") + "\nv_mov_b32 v1, s2\ns_endpgm"
    source = kernel_source(body, ["int"], target="gfx942", descriptor=".amdhsa_user_sgpr_kernarg_preload_length 1")
    assert [found.rule for found in gcnasm.lint(write(tmp_path, source), target="gfx942").findings] == rules


@pytest.mark.parametrize(
    ("option", "vgprs", "severity"),
    [(", block=1024", 65, "error"), (", max_block=1024", 65, "warning"), (", block=768", 84, None), ("", 200, None)],
)
def test_the_registers_must_fit_the_declared_block(tmp_path, option, vgprs, severity):
    path = write(tmp_path, f".kernel k{option}\nv_mov_b32 v{vgprs - 1}, 0\ns_endpgm\n.end_kernel\n")
    findings = gcnasm.lint(path, target="gfx906").findings
    assert [(found.rule, found.severity) for found in findings] == ([("block-registers", severity)] if severity else [])


def test_one_missing_wait_is_one_finding_and_its_help_cures_all(tmp_path):
    loads = "|".join(f"global_load_dword v{number}, v0, s[4:5]" for number in (1, 2, 3))
    uses = "v_not_b32 v1, v1 | global_store_dword v0, v1, s[4:5] | v_not_b32 v2, v2 | v_not_b32 v3, v3"
    (found,) = lint(tmp_path, f"{loads} | {uses}").findings
    assert [note.line - found.line for note in found.notes[1:]] == [2, 3]
    assert found.fix.before == ("s_waitcnt vmcnt(2)",)
    assert [later.fix.before for later in found.fix.further] == [("s_waitcnt vmcnt(2)",), ("s_waitcnt vmcnt(1)",)]
    assert "`s_waitcnt vmcnt(0)`" in found.help
    assert lint(tmp_path, f"{loads} | s_waitcnt vmcnt(0) | {uses}").findings == []


def test_the_share_of_unchecked_instructions(tmp_path):
    report = lint(tmp_path, "s_setpc_b64 s[4:5] | .rept 3 | v_mov_b32 v1, 0 | .endr")
    assert (report.unchecked_instructions, report.instructions) == (4, 16)
    assert "4 of 16 instructions (25.0%)" in report.unchecked[0].reason


def test_what_cannot_be_analysed_is_said_to_be_unchecked(tmp_path):
    assert "could not be followed" in lint(tmp_path, "s_setpc_b64 s[4:5]").unchecked[0].reason
    assert "does not assemble" in lint(tmp_path, "v_nonsense").unchecked[0].reason


@pytest.mark.parametrize(
    ("old", "new", "rule", "at"),
    [
        (".vgpr_count: 64", ".vgpr_count: many", "metadata-field", "many"),
        (".wavefront_size: 64", ".wavefront_sise: 64", "metadata-field", "sise"),
        ("    .sgpr_count: 70\n", "", "metadata-field", ".name: k"),
        ("by_value", "by_valu", "metadata-field", "by_valu"),
        (".symbol: k.kd", ".symbol: kk.kd", "metadata-mismatch", "kk.kd"),
        (".group_segment_fixed_size: 0", ".group_segment_fixed_size: 4", "metadata-mismatch", "size: 4\n"),
        ("amdhsa.kernels:", "amdhsa.target: amdgcn-amd-amdhsa--gfx900\namdhsa.kernels:", "metadata-mismatch", "gfx900"),
        (".globl k\n", "", "metadata-mismatch", ".amdhsa_kernel"),
        (".offset: 8", ".offset: 4", "metadata-arguments", ".offset: 4"),
        (".p2align 8", "s_nop 0", "entry-alignment", "k:"),
    ],
)
def test_declarations(tmp_path, old, new, rule, at):
    source = kernel_source("s_endpgm", ["int*", "int"]).replace(old, new)
    (found,) = gcnasm.lint(write(tmp_path, source), target="gfx906").findings
    assert (found.rule, found.line) == (rule, source[: source.index(at)].count("\n") + 1)


@pytest.mark.parametrize(
    ("distance", "can_fix"),
    [
        ("s_cbranch_scc0 1f | 1:", True),
        ("s_cbranch_scc0 0", False),
        ("s_cbranch_scc0 0xb | .fill 11, 4, 0xbf800000", False),
        ("skip = 0 | s_cbranch_scc0 skip", False),
        (".long 0xbf840000", False),  # s_cbranch_scc0 0
        ("s_getpc_b64 s[8:9] | s_add_u32 s8, s8, k@rel32@lo+4", True),
        ("s_getpc_b64 s[8:9] | s_add_i32 s10, on, 4 | s_add_u32 s8, s8, s10 | on:", True),
        ("s_getpc_b64 s[8:9] | s_add_u32 s8, s8, 12", False),
        ("s_getpc_b64 s[8:9] | s_add_u32 s10, s4, 12 | s_add_u32 s8, s8, s10", False),
        ("s_getpc_b64 s[8:9] | s_nop 0 | s_nop 0 | s_nop 0 | s_sub_u32 s8, s8, 12", False),
    ],
)
def test_no_fix_moves_code_whose_distances_are_numbers(tmp_path, distance, can_fix):
    (found,) = lint(tmp_path, f"{distance} | {LOAD} | v_not_b32 v2, v1").findings
    assert (found.fix is not None) == can_fix


def shorten_nops(text):
    """Takes one wait state from each run of nops. Gives the new text, and the number of the line after each run."""
    lines = text.splitlines()
    instructions = [index for index, line in enumerate(lines) if re.match(r"\t[a-z]", line)]
    followers = set()
    for before, index, after in zip(instructions, instructions[1:], instructions[2:], strict=False):
        nop = re.match(r"\ts_nop (\d+)", lines[index])
        # LLVM waits after v_fma_mix_f32 as if it wrote half a register. It writes all of one, and lint does not.
        if nop and "s_nop" not in lines[after] and "v_fma_mix_f32" not in lines[before]:
            count = int(nop[1])
            lines[index] = f"s_nop {count - 1}" if count else ""
            followers.add(after + 1)
    return "\n".join(lines), followers


@pytest.mark.parametrize("target", mutants.TARGETS)
def test_compiler_output_is_clean_and_no_nop_in_it_can_go(tmp_path, target):
    level = mutants.LEVELS[mutants.TARGETS.index(target) % len(mutants.LEVELS)]
    varied, *others = mutants.programs(target, level)
    assert [found for text in (varied, *others) for found in mutants.findings(text, tmp_path)] == []
    shortened, followers = shorten_nops(varied)
    assert followers
    findings = mutants.findings(shortened, tmp_path)
    assert followers - {place.line for found in findings for place in (found, *found.notes[1:])} == set()
