"""Notes, abridged reports, and the concise format."""

import json

import gcnasm
from tests.support import CASES, gcnasm_command, write

SHIPPED = CASES / "correct/pairs_that_amd_ships.s"
EIGHT_FAULTS = (
    "// target: gfx906\n" + "ds_read_b32 v1, v0\nv_not_b32 v2, v1\n" * 8 + "v_mov_b32_dpp v3, v2 row_mirror\n"
)


def test_notes_are_counted_unless_they_are_asked_for(tmp_path):
    notes = gcnasm.lint(SHIPPED, pedantic=True).findings
    assert {finding.severity for finding in notes} == {"note"}
    quiet = gcnasm_command("lint", SHIPPED)
    assert (quiet.returncode, quiet.stdout) == (0, "")
    assert f"{len(notes)} notes hidden" in quiet.stderr
    pedantic = gcnasm_command("lint", "--pedantic", "--format", "sarif", SHIPPED)
    assert pedantic.returncode == 1
    assert [result["level"] for result in json.loads(pedantic.stdout)["runs"][0]["results"]] == ["note"] * len(notes)

    write(tmp_path, "pedantic = true", "gcnasm.toml")
    assert len(gcnasm.lint(write(tmp_path, SHIPPED.read_bytes())).findings) == len(notes)


def test_fix_mends_notes_only_when_they_are_asked_for(tmp_path):
    path = write(tmp_path, SHIPPED.read_bytes())
    assert gcnasm_command("lint", "--fix", path).returncode == 0
    assert path.read_bytes() == SHIPPED.read_bytes()
    gcnasm_command("lint", "--fix", "--pedantic", path)
    assert "wait-states" not in [finding.rule for finding in gcnasm.lint(path, pedantic=True).findings]


def test_a_terminal_gets_a_few_of_each_kind_and_programs_get_all(tmp_path):
    path = write(tmp_path, EIGHT_FAULTS)
    abridged = gcnasm_command("lint", path)
    assert (abridged.stdout.count("error[missing-wait]:"), abridged.stdout.count("error[wait-states]:")) == (3, 1)
    assert f"and 5 more of error[missing-wait] in {path}, at lines 9, 11, 13, 15 and 17; --all" in abridged.stdout
    assert "9 findings" in abridged.stderr
    assert gcnasm_command("lint", "--all", path).stdout.count("error[missing-wait]:") == 8
    assert len(json.loads(gcnasm_command("lint", "--format", "json", path).stdout)["findings"]) == 9


def test_concise_gives_a_line_for_each_finding_and_nothing_else(tmp_path):
    path = write(tmp_path, EIGHT_FAULTS + "s_setpc_b64 s[4:5]\n.long -1\n")
    lines = gcnasm_command("lint", "--format", "concise", path).stdout.splitlines()
    assert len(lines) == 9
    assert lines[0] == f"{path}:3:1: error[missing-wait]: v_not_b32 reads v1 while ds_read_b32 may still be loading it"
