"""What a port does with a source: what it keeps, what it says, and what it refuses."""

import codecs
import difflib

import numpy as np
import pytest

import gcnasm
from tests.fuzz import ports
from tests.support import CASES, ROOT, assemble_text, kernel_source, write

GFX9 = ("gfx900", "gfx906", "gfx908", "gfx90a", "gfx942", "gfx950")
CHANNEL_SCALE = CASES / "sources/channel_scale_vega.s"
# It stores v1 to the lane's element. v0 has the lane's number.
STORE = """
    s_load_dwordx2 s[4:5], s[0:1], 0
    v_lshlrev_b32 v9, 2, v0
    s_waitcnt lgkmcnt(0)
    global_store_dword v9, v1, s[4:5]
    s_endpgm
"""


def source(body, target="gfx906", **options):
    return kernel_source(body.replace(" | ", "\n") + STORE, ["uint*"], target=target, **options)


def port(body, old="gfx906", new="gfx803", *, kernel=None, **options):
    return gcnasm.port(text=source(body, old, **kernel or {}), from_target=old, to_target=new, **options)


def run(code, block=64):
    out = np.zeros(64, np.uint32)
    (kernel,) = code.kernels
    gcnasm.open_device("emu", check=True).load(code)[kernel](1, block, [out])
    return out.tolist()


def agrees(result, block=64):
    return result.findings == [] and run(result.code, block) == run(result.original, block)


def refusals(body, old="gfx906", new="gfx803", **options):
    with pytest.raises(gcnasm.PortError) as error:
        port(body, old, new, **options)
    return error.value.diagnostics


def changed_lines(before, after):
    return [line[2:] for line in difflib.ndiff(before.splitlines(), after.splitlines()) if line.startswith("- ")]


@pytest.mark.parametrize("target", ["gfx803", *GFX9])
def test_a_live_vcc_is_kept(target):
    result = gcnasm.port(CASES / "other/vcc_live_across_add.s", to_target=target)
    assert run(assemble_text(result.text, None), 1)[0] == 4


@pytest.mark.parametrize("plane", [49, 1024])
def test_a_port_made_with_one_define_builds_and_runs_with_another(plane):
    result = gcnasm.port(CHANNEL_SCALE, from_target="gfx906", to_target="gfx803", defines={"PLANE": 16})
    code = assemble_text(result.text, "gfx803", defines={"PLANE": plane})
    rng = np.random.default_rng(0)
    x = rng.standard_normal((3, plane)).astype(np.float16)
    scale = rng.standard_normal(3).astype(np.float32)
    y = np.zeros_like(x)
    gcnasm.open_device("emu", check=True).load(code)["channel_scale"](3, plane, [x, y, scale])
    assert np.array_equal(y, (x * scale[:, None]).astype(np.float16))


def test_only_the_lines_that_must_change_do():
    result = gcnasm.port(CHANNEL_SCALE, from_target="gfx906", to_target="gfx803", defines={"PLANE": 16})
    original = CHANNEL_SCALE.read_text()
    marked = [line for line in original.splitlines() if line.endswith("<- gfx9 only")]
    assert changed_lines(original, result.text) == marked
    assert result.text.count("// <- gfx9 only") == len(marked) == len(result.changes)


@pytest.mark.parametrize("seed", [4, 5, 6, 7, 8, 11])
def test_a_random_kernel_agrees_with_the_cpu(seed, tmp_path):
    assert ports.problem_of(seed, ports.ported(seed), tmp_path) is None


@pytest.mark.parametrize("route", ["gfx942:gfx803", "gfx950:gfx906", "gfx90a:gfx908", "gfx803:gfx950"])
def test_a_random_kernel_agrees_on_the_other_routes(route, tmp_path):
    assert ports.problem_of(2, ports.ported(2, [route]), tmp_path) is None


@pytest.mark.parametrize(("old", "new"), [("gfx906", "gfx803"), ("gfx803", "gfx942"), ("gfx942", "gfx950")])
def test_a_code_object_is_ported_through_its_disassembly(tmp_path, old, new):
    path = write(tmp_path, gcnasm.assemble(ROOT / "asm/sgemm.s", target=old).data, "k.co")
    result = gcnasm.port(path, to_target=new)
    assert result.findings == []
    assert result.code.target.name == new
    assert "disassembly" in result.remarks[0]


def test_a_port_to_the_same_target_changes_nothing():
    result = port("v_add3_u32 v1, v0, v0, 1", new="gfx906")
    assert (result.text, result.changes) == (source("v_add3_u32 v1, v0, v0, 1"), [])


# Safety


def test_a_temporary_is_not_one_that_the_lanes_that_are_off_still_need():
    body = """
        v_mov_b32 v2, 7 | v_mov_b32 v1, v0 | v_cmp_gt_u32 vcc, 32, v0 | s_and_saveexec_b64 s[6:7], vcc
        v_lshl_or_b32 v1, v0, 8, v1 | v_mov_b32 v2, 9
        s_mov_b64 exec, s[6:7] | v_xor_b32 v1, v1, v2
    """
    assert agrees(port(body))


def test_a_temporary_is_free_at_every_call_of_a_macro():
    body = """
        .macro pack | v_lshl_or_b32 v1, v0, 8, v1 | .endm
        v_mov_b32 v1, 1 | pack | v_mov_b32 v2, 5 | v_mov_b32 v3, 6 | pack | v_xor_b32 v1, v1, v2 | v_xor_b32 v1, v1, v3
    """
    result = port(body)
    assert agrees(result)
    assert ".macro pack" in result.text


def test_a_temporary_is_not_one_that_a_load_will_land_in():
    result = port("v_mov_b32 v1, 0 | ds_read_b32 v2, v1 | v_lshl_or_b32 v1, v0, 8, v1", kernel={"lds": 4})
    assert "v2" not in " ".join(line for change in result.changes if "lshl_or" in change.old for line in change.new)


def test_new_registers_are_declared_and_the_fall_in_occupancy_is_told():
    filling = " | ".join(f"v_mov_b32 v{number}, {number}" for number in range(1, 64))
    using = " | ".join(f"v_xor_b32 v1, v1, v{number}" for number in range(2, 64))
    result = port(f"{filling} | v_lshl_or_b32 v1, v0, 8, v1 | {using}")
    assert agrees(result)
    assert ".amdhsa_next_free_vgpr 65" in result.text and ".vgpr_count: 65" in result.text
    assert "falls from 4 to 3 waves" in " ".join(result.remarks)
    assert result.code.kernels["k"].max_block == 768


def test_what_may_round_otherwise_is_said_at_its_line():
    result = port("v_dot2_f32_f16 v1, v0, v0, 0")
    (change,) = (change for change in result.changes if change.caution)
    assert change.old.startswith("v_dot2") and "rounds after each step" in change.caution
    assert "may differ: it rounds" in result.text


def test_a_mad_keeps_both_its_roundings_unless_it_may_be_fused():
    body = "v_mad_f32 v1, v0, v0, v0"
    assert port(body, new="gfx942").changes[0].new == ("v_mul_f32 v1, v0, v0", "v_add_f32 v1, v0, v1")
    (fused, *_) = port(body, new="gfx942", fuse=True).changes
    assert fused.new[0].startswith("v_fma_f32") and "rounds once" in fused.caution


def test_an_access_to_lds_is_split_only_if_it_may_be_unaligned():
    body = "v_mul_u32_u24 v2, {}, v0 | v_mov_b32 v1, v0 | ds_write_b64 v2, v[0:1] | ds_read_b32 v1, v2"
    options = {"kernel": {"lds": 1024}}
    assert "ds_write_b64" in port(body.format(16), **options).text
    assert "ds_write_b64" in port(body.format(12), aligned_lds=True, **options).text
    result = port(body.format(12), **options)
    assert agrees(result)
    assert result.text.count("ds_write_b32") == 2 and "--aligned-lds" in " ".join(result.remarks)


def test_the_lanes_that_a_write_leaves_out_count_for_alignment():
    body = """
        v_mul_u32_u24 v2, 9, v0 | v_cmp_gt_u32 vcc, 1, v0 | s_and_saveexec_b64 s[6:7], vcc | v_mov_b32 v2, 0
        s_mov_b64 exec, s[6:7] | ds_write_b32 v2, v0 | ds_read_u8 v1, v2
    """
    assert agrees(port(body, kernel={"lds": 1024}))


@pytest.mark.parametrize(
    ("old", "new", "body"),
    [
        ("gfx906", "gfx90a", "v_lshl_add_u32 v1, v1, 8, v2 | v_lshl_add_u32 v1, v0, 16, v1"),
        ("gfx90a", "gfx803", "v_mov_b32 v1, v0 | v_bfe_u32 v0, v0, 0, 10"),
    ],
)
def test_work_item_ids_arrive_as_the_kernel_expects(old, new, body):
    """Every row of the block stores to the same elements, so only the last row's lanes are kept on."""
    y = "v1" if old == "gfx906" else "v8"
    z = "v2" if old == "gfx906" else "v7"
    unpack = "v_bfe_u32 v8, v0, 10, 10 | v_bfe_u32 v7, v0, 20, 10"
    last_row = f"{unpack} | v_cmpx_eq_u32 vcc, 2, {y} | v_cmpx_eq_u32 vcc, 1, {z}"
    result = port(f"{last_row} | {body}", old, new, kernel={"descriptor": ".amdhsa_system_vgpr_workitem_id 2"})
    assert agrees(result, (5, 3, 2))
    assert all(run(result.code, (5, 3, 2))[:5])


def test_the_new_targets_wait_states_are_put_in():
    result = port("v_cvt_f32_u32 v1, v0 | v_sqrt_f32 v1, v1 | v_add_f32 v1, v1, v1", new="gfx942")
    assert agrees(result)
    assert "v_sqrt_f32 v1, v1\ns_nop 0\n" in result.text


def test_a_wait_for_more_than_the_counter_holds_is_saturated():
    assert "vmcnt_sat(40)" in port("v_mov_b32 v1, 0 | s_waitcnt vmcnt(40)").text


# What it refuses


def test_all_that_cannot_be_ported_is_listed_with_its_reason():
    body = "v_mfma_f32_4x4x1f32 a[0:3], v0, v0, a[0:3] | s_nop 7 | v_accvgpr_read_b32 v1, a0"
    mfma, read = refusals(body, "gfx908")
    assert (mfma.rule, mfma.line + 2) == ("cannot-port", read.line)
    assert "has no MFMA" in mfma.help and "v_accvgpr_read_b32" in read.message


def test_a_branch_by_a_number_is_refused_if_code_moves():
    (refusal,) = refusals("s_branch 1 | s_nop 0 | v_mov_b32 v1, 0")
    assert "write a label" in refusal.help


def test_a_number_near_the_address_of_data_is_no_distance_in_the_code():
    body = """
        .pushsection .rodata | table: .long 5, 6 | .popsection
        s_getpc_b64 s[6:7] | s_add_u32 s6, s6, table@rel32@lo+4 | s_addc_u32 s7, s7, table@rel32@hi+12
        s_add_u32 s6, s6, 4 | s_load_dword s6, s[6:7], 0 | s_waitcnt lgkmcnt(0) | v_add3_u32 v1, s6, v0, v0
    """
    assert agrees(port(body))


def test_an_instruction_written_as_data_is_refused_if_it_must_change():
    (refusal,) = refusals(".long 0x68020100")
    assert "v_add_u32" in refusal.message and "port the code object" in refusal.help


def test_a_macro_that_no_one_text_can_serve_is_ported_when_expanded():
    body = ".macro do op | \\op v1, v0, v0 | .endm | do v_add_u32 | do v_xor_b32"
    (refusal,) = refusals(body)
    assert "macro do cannot be rewritten in place" in refusal.message and "--expand" in refusal.help
    assert agrees(port(body, expand=True))


@pytest.mark.parametrize(("old", "new"), [("gfx906", "gfx1030"), ("gfx1030", "gfx906")])
def test_rdna_is_refused_by_name(old, new):
    with pytest.raises(gcnasm.UsageError, match="gfx1030 is RDNA"):
        gcnasm.port(text=kernel_source("s_endpgm", target=old), from_target=old, to_target=new)


def test_the_old_target_must_be_known():
    with pytest.raises(gcnasm.UsageError, match="--from"):
        gcnasm.port(text=source("s_nop 0"), to_target="gfx803")


# The author's own source


def test_branches_that_went_unseen_are_told():
    result = port(".if WIDE | v_add3_u32 v1, v0, v0, v0 | .else | v_add_u32 v1, v0, v0 | .endif", defines={"WIDE": 0})
    (unseen,) = result.unseen
    assert (unseen.opener, unseen.lacking) == (".if WIDE", 1)
    assert "v_add3_u32 v1, v0, v0, v0" in result.text


def test_a_sources_own_branch_for_the_new_target_is_taken_as_it_is():
    body = ".if .amdgcn.gfx_generation_number == 8 | v_add_u32 v1, vcc, 1, v0 | .else | v_add_u32 v1, 1, v0 | .endif"
    result = port(body)
    assert agrees(result)
    assert body.replace(" | ", "\n") in result.text


def test_an_included_file_is_never_changed(tmp_path):
    macros = ".macro add to\n  v_add_u32 \\to, 1, v0\n.endm\n"
    write(tmp_path, macros, "add.inc")
    write(tmp_path, "ONE = 1\n", "numbers.inc")
    path = write(tmp_path, source('.include "add.inc" | .include "numbers.inc" | add v1'))
    result = gcnasm.port(path, from_target="gfx906", to_target="gfx803")
    assert agrees(result)
    assert (tmp_path / "add.inc").read_text() == macros
    assert "v_add_u32 \\to, vcc, 1, v0" in result.text and '\n.include "numbers.inc"' in result.text
    assert ["takes the place" in result.remarks[0], "still included" in result.remarks[1]] == [True, True]


@pytest.mark.parametrize(("encoding", "mark"), [("utf-8", codecs.BOM_UTF8), ("utf-16-le", codecs.BOM_UTF16_LE)])
def test_a_file_is_saved_as_the_original_was(tmp_path, encoding, mark):
    text = source("v_add3_u32 v1, v0, v0, 1 // größer")
    path = write(tmp_path, mark + text.replace("\n", "\r\n").encode(encoding))
    result = gcnasm.port(path, from_target="gfx906", to_target="gfx803")
    clean = gcnasm.port(text=text, from_target="gfx906", to_target="gfx803")
    assert result.source.encode(result.text) == mark + clean.text.replace("\n", "\r\n").encode(encoding)


def test_a_header_of_code_object_v2_is_ported():
    result = gcnasm.port(CASES / "sources/offset_add_v2.s", from_target="gfx900", to_target="gfx942")
    assert result.findings == []
    assert result.code.target.name == "gfx942"
