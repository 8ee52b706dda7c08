"""Lint on the faults that people have reported, and on kernels that look wrong and work."""

import json
import re

import pytest

import gcnasm
from tests.support import CASES

FAULTS = json.loads((CASES / "faults/index.json").read_text())
CORRECT = json.loads((CASES / "correct/index.json").read_text())
ONLY_AT_RUN_TIME = {"row_stride_wraps_gfx942"}
ALSO_WRONG = {"wave64_mask_in_wave32_gfx1200": [12]}  # the line that reads the same mask


def name_of(case):
    return case["name"]


@pytest.mark.parametrize("case", [case for case in FAULTS if case["name"] not in ONLY_AT_RUN_TIME], ids=name_of)
def test_a_fault_gives_one_finding_at_its_line(case):
    path = CASES / f"faults/{case['name']}.bad.s"
    (line,) = (number for number, text in enumerate(path.read_text().splitlines(), 1) if "<- fault" in text)
    found, *others = gcnasm.lint(path).findings
    assert [other.line for other in others] == ALSO_WRONG.get(case["name"], [])
    assert line in (found.line, *(note.line for note in found.notes))
    assert re.search(case.get("says", "."), found.message)


@pytest.mark.parametrize("case", FAULTS, ids=name_of)
def test_its_twin_is_clean_and_wholly_checked(case):
    assert gcnasm.lint(CASES / f"faults/{case['name']}.good.s") == gcnasm.Report()


@pytest.mark.parametrize("case", [case for case in CORRECT if case.get("allow") != "any lint"], ids=name_of)
def test_a_kernel_that_works_gets_no_error(case):
    report = gcnasm.lint(CASES / f"correct/{case['name']}.s")
    assert {finding.severity for finding in report.findings} == ({case["allow"]} if "allow" in case else set())
    assert report.unchecked == []
