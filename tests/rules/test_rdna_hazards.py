"""The example in each row of isa_tables/hazards_rdna.toml, as it is and with its cure; and the rows against LLVM."""

import re
import subprocess
import tomllib
from typing import NamedTuple

import pytest

import gcnasm
from gcnasm.files import ISA_TABLES
from gcnasm.isa import parse_target
from tests.support import RDNA_TARGETS, program

TABLE = tomllib.loads((ISA_TABLES / "hazards_rdna.toml").read_text())
ROWS = TABLE["hazard"] + TABLE["sequence"]
TARGETS = (*RDNA_TARGETS, "gfx10-1-generic", "gfx11-generic")


def applies(row, target, wave_size):
    return parse_target(target).is_among(row["on"]) and row.get("wave", wave_size) == wave_size


def findings_of(pieces, target, wave_size):
    """The findings in each of some lists of lines. It is one build."""
    lines = []
    piece_at = {}
    for index, piece in enumerate(pieces):
        start = len(lines)
        lines += [f".type piece{index},@function", f"piece{index}:", *piece, "s_endpgm"]
        piece_at |= dict.fromkeys(range(start + 1, len(lines) + 1), index)
    report = gcnasm.lint(
        text="\n".join(lines), target=target, wave_size=wave_size, pedantic=True, select=["wait-states"]
    )
    assert report.unchecked == []
    return [[found for found in report.findings if piece_at[found.line] == index] for index in range(len(pieces))]


def examples(target):
    """Each row of a target, by the wave size that its example is written for."""
    for wave_size in (32, 64):
        rows = [row for row in ROWS if row.get("wave", 32) == wave_size and applies(row, target, wave_size)]
        yield wave_size, rows


@pytest.mark.parametrize("target", TARGETS)
def test_each_example_is_at_fault_and_the_fix_cures_it(target):
    for wave_size, rows in examples(target):
        cured = []
        for row in rows:
            (findings,) = findings_of([row["example"]], target, wave_size)
            (finding,) = findings
            assert finding.variety == row["name"]
            assert finding.severity == row.get("severity", "warning" if "disputed" in row else "error")
            assert (finding.fix is None) == ("help" in row)
            if finding.fix:
                cured.append([*row["example"][:-1], *finding.fix.before, row["example"][-1]])
        assert findings_of(cured, target, wave_size) == [[]] * len(cured)


def test_every_row_is_tried():
    tried = [row for target in TARGETS for _, rows in examples(target) for row in rows]
    assert [row["name"] for row in ROWS if row not in tried] == []


def test_a_generic_target_has_the_hazards_of_each_of_its_processors():
    (findings,) = findings_of([["v_rcp_f32 v1, v0", "v_mul_f32 v2, v1, v0"]], "gfx11-generic", 32)
    assert [finding.variety for finding in findings] == ["transcendental-then-valu-reads"]


class Step(NamedTuple):
    """One instruction, as assembly and as LLVM's machine IR."""

    text: str
    mir: str


VALU = Step("v_mov_b32 v9, 0", "$vgpr9 = V_MOV_B32_e32 0, implicit $exec")
SALU = Step("s_mov_b32 s20, 0", "$sgpr20 = S_MOV_B32 0")
RCP = Step("v_rcp_f32 v1, v0", "$vgpr1 = V_RCP_F32_e32 $vgpr0, implicit $mode, implicit $exec")
OTHER_RCP = Step("v_rcp_f32 v8, v0", "$vgpr8 = V_RCP_F32_e32 $vgpr0, implicit $mode, implicit $exec")
READS_V1 = Step("v_mov_b32 v2, v1", "$vgpr2 = V_MOV_B32_e32 $vgpr1, implicit $exec")
VALU_READS_S4 = Step("v_mov_b32 v3, s4", "$vgpr3 = V_MOV_B32_e32 $sgpr4, implicit $exec")
VALU_READS_S5 = Step("v_mov_b32 v3, s5", "$vgpr3 = V_MOV_B32_e32 $sgpr5, implicit $exec")
VALU_WRITES_S4 = Step("v_readfirstlane_b32 s4, v0", "$sgpr4 = V_READFIRSTLANE_B32 $vgpr0, implicit $exec")
SALU_WRITES_S4 = Step("s_mov_b32 s4, 0", "$sgpr4 = S_MOV_B32 0")
SALU_READS_S4 = Step("s_mov_b32 s6, s4", "$sgpr6 = S_MOV_B32 $sgpr4")
LOAD = Step(
    "global_load_dword v7, v0, s[4:5]", "$vgpr7 = GLOBAL_LOAD_DWORD_SADDR $sgpr4_sgpr5, $vgpr0, 0, 0, implicit $exec"
)
SCALAR_LOAD = Step("s_load_dword s8, s[4:5], 0", "$sgpr8 = S_LOAD_DWORD_IMM $sgpr4_sgpr5, 0, 0")
READS_EXEC = Step("s_mov_b32 s9, exec_lo", "$sgpr9 = S_MOV_B32 $exec_lo")
CMPX = Step("v_cmpx_eq_u32 v0, v4", "V_CMPX_EQ_U32_nosdst_e32 $vgpr0, $vgpr4, implicit-def $exec, implicit $exec")
PERMLANE = Step(
    "v_permlanex16_b32 v5, v6, s10, s11",
    "$vgpr5 = V_PERMLANEX16_B32_e64 0, $vgpr6, 0, $sgpr10, 0, $sgpr11, $vgpr5, 0, implicit $exec",
)
BETWEEN = [[], [SALU], [VALU], [VALU] * 5, [VALU] * 6, [OTHER_RCP], [OTHER_RCP] * 2]
SEQUENCES = [
    [*start, *between, last]
    for *start, last in [
        (RCP, READS_V1),
        (LOAD, SALU_WRITES_S4),
        (SCALAR_LOAD, VALU_WRITES_S4),
        (READS_EXEC, CMPX),
        (CMPX, PERMLANE),
        (VALU_READS_S5, SALU_WRITES_S4, SALU_READS_S4),
        (VALU_READS_S5, SALU_WRITES_S4, VALU_READS_S4),
        (VALU_READS_S5, VALU_WRITES_S4, VALU_READS_S4),
        (VALU_READS_S5, VALU_WRITES_S4, SALU_READS_S4),
        (SALU_WRITES_S4, VALU_READS_S4),
    ]
    for between in BETWEEN
]


def needs_cure_by_llvm(target):
    """For each sequence, whether LLVM's passes on hazards put anything into it."""
    kernels = "".join(f"  define amdgpu_kernel void @k{index}() {{ ret void }}\n" for index in range(len(SEQUENCES)))
    source = f"--- |\n{kernels}...\n"
    for index, steps in enumerate(SEQUENCES):
        source += f"---\nname: k{index}\nbody: |\n  bb.0:\n" + "".join(f"    {step.mir}\n" for step in steps) + "...\n"
    command = [program("llc-22"), "-mtriple=amdgcn", f"-mcpu={target}", "-x", "mir", "-o", "-"]
    command.append("-run-pass=post-RA-hazard-rec,amdgpu-wait-sgpr-hazards")
    result = subprocess.run(command, input=source, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    bodies = re.findall(r"^  bb\.0:\n(.*?)^\.\.\.", result.stdout, re.M | re.S)
    return [len(body.strip().splitlines()) > len(steps) for body, steps in zip(bodies, SEQUENCES, strict=True)]


@pytest.mark.parametrize("target", RDNA_TARGETS)
def test_lint_finds_fault_where_llvm_puts_a_cure(target):
    pieces = [[step.text for step in steps] for steps in SEQUENCES]
    ours = [any(found.severity != "note" for found in findings) for findings in findings_of(pieces, target, 32)]
    theirs = needs_cure_by_llvm(target)
    assert [piece for piece, a, b in zip(pieces, ours, theirs, strict=True) if a != b] == []
