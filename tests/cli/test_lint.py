import json

import pytest

import gcnasm
from gcnasm.frontend import Source
from tests.support import CASES, gcnasm_command, kernel_source, write

MISSING = "ds_read_b32 v1, v0\nv_not_b32 v2, v1"


def rules(path, **options):
    return [found.rule for found in gcnasm.lint(path, **options).findings]


@pytest.mark.parametrize(("encoding", "end"), [("utf-8-sig", "\r\n"), ("utf-16", "\n"), ("latin-1", "\r\n")])
def test_fix_keeps_the_encoding_line_ends_and_layout(tmp_path, encoding, end):
    before = "\tds_read_b32 v1, v0 ; é\nl:\tV_ADD_CO_U32 v2, vcc, v1, v1 // why"
    after = "\tds_read_b32 v1, v0 ; é\nl:\ts_waitcnt lgkmcnt(0)\n  \tV_ADD_U32 v2, vcc, v1, v1 // why"
    path = write(tmp_path, before.replace("\n", end).encode(encoding))
    assert gcnasm_command("lint", "--fix", "--target", "gfx803", path).returncode == 0
    assert path.read_bytes() == after.replace("\n", end).encode(encoding)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_a_source_is_written_back_as_it_was_saved(encoding, mark):
    text = ";\u4e2d\u6587\r\ns_endpgm\n"
    source = Source.decode("k.s", (mark + text).encode(encoding))
    assert (source.text, source.encode(source.text)) == (text, (mark + text).encode(encoding))


@pytest.mark.parametrize("text", [f".macro m\n{MISSING}\n.endm\nm\nm", f"s_cbranch_execz 3\n{MISSING}\ns_endpgm"])
def test_fix_leaves_and_reports_what_it_cannot_mend_safely(tmp_path, text):
    path = write(tmp_path, text)
    result = gcnasm_command("lint", "--fix", "--target", "gfx906", path)
    assert (result.returncode, result.stdout.count("error[missing-wait]"), path.read_text()) == (1, 1, text)


def test_diff_changes_nothing(tmp_path):
    path = write(tmp_path, MISSING + "\n")
    result = gcnasm_command("lint", "--diff", "--target", "gfx906", path)
    assert (result.returncode, path.read_text()) == (1, MISSING + "\n")
    assert " ds_read_b32 v1, v0\n+s_waitcnt lgkmcnt(0)\n v_not_b32 v2, v1\n" in result.stdout


@pytest.mark.parametrize(
    ("text", "left"),
    [
        (f"{MISSING} // gcnasm: ignore[missing-wait]", 0),
        (f"{MISSING} // gcnasm: ignore[wait-states]", 1),
        (f"; gcnasm: ignore-file[lds-range, missing-wait]\n{MISSING}", 0),
        (f".macro m\n{MISSING}\n.endm\nm ; gcnasm: ignore[missing-wait]\nm", 1),
    ],
)
def test_suppression(tmp_path, text, left):
    assert sum(found.count for found in gcnasm.lint(write(tmp_path, text), target="gfx906").findings) == left


@pytest.mark.parametrize(("name", "header"), [("gcnasm.toml", ""), ("pyproject.toml", "[tool.gcnasm]\n")])
def test_settings_come_from_the_project(tmp_path, name, header):
    path = write(tmp_path, f".if N\n{MISSING}\n.endif", "kernels/k.s")
    write(tmp_path, f'{header}target = ["gfx900", "gfx906"]\ndefines = {{N = 1}}', name)
    assert [found.target for found in gcnasm.lint(path).findings] == ["gfx900", "gfx906"]
    assert (
        rules(path, defines={"N": 0}) == rules(path, ignore=["missing-wait"]) == rules(path, select=["m0-unset"]) == []
    )
    write(tmp_path, f'{header}ignore = "missing-wiat"', name)
    with pytest.raises(gcnasm.UsageError, match="did you mean missing-wait"):
        gcnasm.lint(path)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("target = 906", "target must be a string, or a list of strings"),
        ('defines = "N"', "defines must be a table"),
        ('traget = "gfx906"', "there is no setting traget"),
        ('target = "gfx9"', "unknown target"),
        ("[tool]\ngcnasm = 1", "must be a table"),
        ("target =", "is not valid TOML"),
    ],
)
def test_a_fault_in_the_settings_names_their_file(tmp_path, text, words):
    write(tmp_path, text, "gcnasm.toml")
    with pytest.raises(gcnasm.UsageError, match=rf"gcnasm\.toml.*{words}"):
        gcnasm.lint(write(tmp_path, "s_endpgm"), target="gfx906")


def test_assemble_does_not_read_the_settings(tmp_path):
    path = write(tmp_path, ".ifdef FAIL\nv_bad\n.endif\ns_endpgm")
    write(tmp_path, "defines = {FAIL = 1}", "gcnasm.toml")
    assert [finding.line for finding in gcnasm.lint(path, target="gfx906").findings] == [2]
    assert gcnasm.assemble(path, target="gfx906").section(".text").size == 4


def test_what_is_wrong_in_the_metadata_replaces_clang_s_refusal_of_it(tmp_path):
    path = write(tmp_path, kernel_source("s_endpgm").replace(".wavefront_size: 64", ""))
    with pytest.raises(gcnasm.AssemblyError) as caught:
        gcnasm.assemble(path, target="gfx906")
    (finding,) = caught.value.diagnostics
    assert finding.rule == "metadata-field" and ".wavefront_size" in finding.message


def test_a_folder_as_sarif():
    result = gcnasm_command("lint", "lint", "--format", "sarif", cwd=CASES)
    (run,) = json.loads(result.stdout)["runs"]
    results = run["results"]
    files = [result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] for result in results]
    assert files == sorted(f"lint/{path.name}" for path in CASES.glob("lint/*.bad.s")) != []
    rule_ids = [rule["id"] for rule in run["tool"]["driver"]["rules"]]
    assert [rule_ids[result["ruleIndex"]] for result in results] == [result["ruleId"] for result in results]


def test_strict_and_what_stops_a_build(tmp_path):
    def status(*args):
        return gcnasm_command(*args, cwd=tmp_path).returncode

    unchecked, waits = (
        write(tmp_path, "// target: gfx1030\ns_swappc_b64 s[0:1], s[2:3]\ns_endpgm"),
        CASES / "lint/wait_missing_vmcnt.bad.s",
    )
    assert (status("lint", unchecked), status("lint", "--strict", unchecked)) == (0, 1)
    assert [
        status("build", waits, "-o", "k.co", *flags) for flags in ([], ["--strict"], ["--strict", "--no-lint"])
    ] == [0, 1, 0]
    assert status("build", CASES / "lint/lds_over_limit.bad.s", "-o", "k.co", "--no-lint") == 1


def test_a_file_s_name_does_not_decide_how_a_folder_is_linted(tmp_path):
    for name in ("clang_out.s", "gcc_out.s"):
        write(tmp_path, "s_endpgm", name)
    report = gcnasm.lint(tmp_path)
    assert (len(report.unchecked), report.findings) == (2, [])
    with pytest.raises(gcnasm.UsageError, match="no such program"):
        gcnasm.lint(tmp_path, target="gfx906", clang=tmp_path / "gone")


def test_fix_keeps_links_and_modes(tmp_path):
    path = write(tmp_path, MISSING + "\n")
    path.chmod(0o640)
    (tmp_path / "hard.s").hardlink_to(path)
    (tmp_path / "soft.s").symlink_to(path)
    assert gcnasm_command("lint", "--fix", "--target", "gfx906", tmp_path).returncode == 0
    assert sorted(found.name for found in tmp_path.iterdir()) == ["hard.s", "k.s", "soft.s"]
    assert (tmp_path / "hard.s").samefile(path) and (tmp_path / "soft.s").is_symlink()
    assert (path.read_text().count("s_waitcnt"), path.stat().st_mode & 0o777) == (1, 0o640)


def test_fix_leaves_a_read_only_file_and_goes_on(tmp_path):
    locked, other = write(tmp_path, MISSING, "a.s"), write(tmp_path, MISSING, "b.s")
    locked.chmod(0o444)
    result = gcnasm_command("lint", "--fix", "--target", "gfx906", tmp_path)
    assert (result.returncode, result.stdout.count("error[missing-wait]")) == (1, 1)
    assert "a.s is read-only" in result.stderr
    assert locked.read_text() == MISSING and "s_waitcnt" in other.read_text()
