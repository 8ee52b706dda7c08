"""`gcnasm run --check` on each kernel of tests/cases/correct and tests/cases/faults whose index says how to run it."""

import json

import pytest
from click.testing import CliRunner

from gcnasm.cli import run
from tests.support import CASES

# What the checks say of each faulty kernel. The others' faults show only in their results, and are left to lint.
CAUGHT = {
    "exec_restored_unsaved_gfx900": "undefined-register",
    "lds_load_crosses_barrier_gfx950": "missing-wait",
    "packed_id_z_not_enabled_gfx942": "undefined-register",
    "pointer_add_no_carry_gfx942": "bad-access",
    "row_stride_wraps_gfx942": "offset-wraps",
}
WITH_NOTES = {"two_barriers": "divergent-barrier", "zero_from_lds": "lds-out-of-range"}


def cases_of(folder):
    index = json.loads((CASES / folder / "index.json").read_text())
    return {case["name"]: case for case in index if "run" in case}


CORRECT = cases_of("correct")
FAULTS = cases_of("faults")


def check(path, case, *options):
    return CliRunner().invoke(
        run.command, [str(path), "--target", case["target"], "--check", *options, *case["run"].split()]
    )


@pytest.mark.parametrize("name", CORRECT)
def test_a_correct_kernel_passes(name):
    result = check(CASES / "correct" / f"{name}.s", CORRECT[name])
    assert result.exit_code == 0, result.output
    assert ("1 note hidden" in result.stderr) == (name in WITH_NOTES)


@pytest.mark.parametrize("name", WITH_NOTES)
def test_a_note_fails_a_pedantic_run(name):
    result = check(CASES / "correct" / f"{name}.s", CORRECT[name], "--pedantic")
    assert (result.exit_code, result.stderr.count(f"note[{WITH_NOTES[name]}]")) == (1, 1)


@pytest.mark.parametrize("name", FAULTS)
def test_the_good_twin_passes(name):
    result = check(CASES / "faults" / f"{name}.good.s", FAULTS[name], "--pedantic", "--repeat", "2")
    assert result.exit_code == 0, result.output


@pytest.mark.parametrize("name", CAUGHT)
def test_the_bad_twin_gets_one_finding_that_names_the_marked_line(name):
    path = CASES / "faults" / f"{name}.bad.s"
    (line,) = (number for number, text in enumerate(path.read_text().splitlines(), 1) if "<- fault" in text)
    result = check(path, FAULTS[name])
    (report,) = (text for text in result.stderr.split("\n\n") if "of workgroup" in text)  # the others are lint's
    assert result.exit_code == 1
    assert report.startswith(f"error[{CAUGHT[name]}]")
    assert f"{path.name}:{line}" in report
