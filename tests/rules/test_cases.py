"""The faulty kernels and their twins, as sources and as binaries."""

import json

import pytest

import gcnasm
from tests.support import CASES, gcnasm_command, write

INDEX = json.loads((CASES / "lint/index.json").read_text())
KINDS = {case["name"]: case["kind"] for case in INDEX}
RULES_OF_KIND = {
    "unsupported": {
        "unsupported-instruction",
        "unsupported-modifier",
        "constant-bus",
        "offset-range",
        "register-alignment",
    },
    "target-directive": {"target-mismatch", "implied-xnack"},
    "hazard": {"wait-states"},
    "waitcnt": {"missing-wait", "barrier-wait"},
    "kernarg": {"kernarg-range"},
    "lds": {"lds-range", "lds-limit"},
    "m0-init": {"m0-unset"},
    "metadata": {"metadata-mismatch", "metadata-arguments"},
    "endpgm": {"missing-endpgm"},
    "uninitialised": {"uninitialised-register"},
    "register-count": {"register-count"},
}


def cases(*kinds):
    chosen = [case for case in INDEX if not kinds or case["kind"] in kinds]
    return pytest.mark.parametrize("name", [case["name"] for case in chosen])


@cases()
def test_the_fault_is_found_at_its_line_and_the_twin_is_clean(name):
    bad = CASES / f"lint/{name}.bad.s"
    (line,) = (number for number, text in enumerate(bad.read_text().splitlines(), 1) if "<- fault" in text)
    (found,) = gcnasm.lint(bad).findings
    assert found.rule in RULES_OF_KIND[KINDS[name]]
    assert line in (found.line, *(note.line for note in found.notes))
    assert gcnasm.lint(CASES / f"lint/{name}.good.s").findings == []


@cases("waitcnt", "hazard", "m0-init", "uninitialised", "kernarg", "endpgm", "lds", "metadata")
def test_a_binary_gets_the_same_finding(tmp_path, name):
    source = CASES / f"lint/{name}.bad.s"
    gcnasm.assemble(source).save(tmp_path / "k.co")
    (found,) = gcnasm.lint(tmp_path / "k.co").findings
    assert (found.rule, found.line, found.kernel) == (gcnasm.lint(source).findings[0].rule, None, name)


@cases("waitcnt", "hazard")
def test_fix_adds_one_line_and_leaves_it_clean(tmp_path, name):
    text = (CASES / f"lint/{name}.bad.s").read_bytes()
    path = write(tmp_path, text)
    assert gcnasm_command("lint", "--fix", path).returncode == 0
    assert len(path.read_bytes().splitlines()) == len(text.splitlines()) + 1
    assert gcnasm.lint(path).findings == []
