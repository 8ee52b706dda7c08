"""The example in each row of isa_tables/hazards.toml: as it is, with one wait state too few, and with enough."""

import re
import tempfile
import tomllib
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pytest

import gcnasm
from gcnasm.files import ISA_TABLES
from tests.support import write

ROWS = tomllib.loads((ISA_TABLES / "hazards.toml").read_text())["hazard"]
TARGETS_OF_FAMILY = {"gfx8": ["gfx803"], "gfx9": ["gfx906"], "cdna": ["gfx908", "gfx90a", "gfx942", "gfx950"]}
# The passes of the examples' matrix instructions, from LLVM's SISchedule.td.
PASSES = {
    "v_mfma_f32_4x4x1f32": {"gfx942": 2, "gfx950": 2},
    "v_mfma_f32_16x16x4f32": {"gfx908": 8, "gfx942": 8, "gfx950": 8},
    "v_mfma_f32_16x16x16f16": {"gfx90a": 8, "gfx942": 4, "gfx950": 4},
    "v_mfma_f64_4x4x4f64": {"gfx90a": 4, "gfx942": 4, "gfx950": 4},
    "v_mfma_f64_16x16x4f64": {"gfx90a": 8, "gfx942": 8, "gfx950": 16},
}


class Case(NamedTuple):
    row: int
    target: str

    def __str__(self):
        return f"{ROWS[self.row]['name']}-{self.target}"


CASES = [
    Case(index, target)
    for index, row in enumerate(ROWS)
    for owner in row["on"]
    for target in TARGETS_OF_FAMILY.get(owner, [owner])
]


def needed(case):
    """The wait states that the row asks for in its example."""
    row = ROWS[case.row]
    if isinstance(row["wait_states"], int):
        return row["wait_states"]
    mnemonic = row["example"][0].split()[0]
    return row["wait_states"][str(PASSES[mnemonic][case.target])]


def lacking(case):
    """How many of those the example lacks."""
    _first, *between, _second = ROWS[case.row]["example"]
    return needed(case) - len(between)


def severity(case):
    """A row whose evidence is not narrowed is a note throughout."""
    row = ROWS[case.row]
    if any("example" not in shipped for shipped in row.get("shipped", ())):
        return "note"
    return "warning" if row.get("disputed") else "error"


@cache
def findings_on(target):
    """For each row and each number of nops put before its last instruction, the findings there. It is one build."""
    lines = []
    variant_at = {}
    for case in (case for case in CASES if case.target == target and "example" in ROWS[case.row]):
        *earlier, second = ROWS[case.row]["example"]
        for nops in {0, lacking(case) - 1, lacking(case)}:
            name = f"row{case.row}_with{nops}"
            start = len(lines)
            lines += [f".type {name},@function", f"{name}:", *earlier, *["s_nop 0"] * nops, second, "s_endpgm"]
            variant_at |= dict.fromkeys(range(start + 1, len(lines) + 1), (case.row, nops))
    with tempfile.TemporaryDirectory() as folder:
        report = gcnasm.lint(write(Path(folder), "\n".join(lines)), target=target, pedantic=True)
    assert not [gap for gap in report.unchecked if "does not assemble" in gap.reason], report.findings
    findings = {variant: [] for variant in variant_at.values()}
    for finding in report.findings:
        findings[variant_at[finding.line]].append(finding)
    return findings


def test_every_row_has_an_example():
    assert [row["name"] for row in ROWS if len(row.get("example", ())) < 2] == []


def test_a_name_stands_for_one_row_on_each_target():
    names = [str(case) for case in CASES]
    assert len(set(names)) == len(names)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_the_example_is_at_fault_until_it_has_all_its_wait_states(case):
    row = ROWS[case.row]
    findings = findings_on(case.target)
    for nops in (0, lacking(case) - 1):
        (finding,) = findings[case.row, nops]
        assert finding.rule == "wait-states"
        assert finding.notes[0].message.startswith(f"{row['name']}: ")
        assert f"needs {needed(case)} wait state" in finding.message
        assert finding.severity == severity(case)
        inserted = sum(int(re.fullmatch(r"s_nop (\d)", line)[1]) + 1 for line in finding.fix.before)
        assert inserted == lacking(case) - nops
    assert findings[case.row, lacking(case)] == []


@pytest.mark.parametrize("target", ["gfx803", "gfx906", "gfx908", "gfx90a", "gfx942", "gfx950"])
def test_what_amd_ships_is_a_note_only_where_the_evidence_is(tmp_path, target):
    lines = []
    expected = []
    for case in (case for case in CASES if case.target == target):
        row = ROWS[case.row]
        for shipped in row.get("shipped", ()):
            name = f"piece{len(expected)}"
            lines += [f".type {name},@function", f"{name}:", *shipped.get("example", row["example"])]
            is_covered = target in shipped.get("on", [target])
            expected.append((len(lines), row["name"], "note" if is_covered else "error", is_covered))
            lines.append("s_endpgm")
    findings = gcnasm.lint(write(tmp_path, "\n".join(lines)), target=target, pedantic=True).findings
    assert expected
    assert [
        (finding.line, finding.variety, finding.severity, "AMD ships" in finding.notes[-1].message)
        for finding in findings
    ] == expected
