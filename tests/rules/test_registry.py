"""The list of all rules, and the commands that read it."""

import pytest

import gcnasm
from gcnasm.rules import run_time
from gcnasm.rules.registry import all_rules
from tests.support import gcnasm_command, write


def test_every_id_of_the_emulator_has_a_page():
    ids = {value for name, value in vars(run_time).items() if name.isupper() and isinstance(value, str)}
    assert "lds-race" in ids
    assert ids <= all_rules().keys()


def test_the_command_explains_a_rule_of_the_emulator():
    result = gcnasm_command("rules", "lds-race")
    assert result.returncode == 0
    assert result.stdout.startswith("Two waves use the same LDS byte")


@pytest.mark.parametrize("option", ["select", "ignore"])
def test_lint_refuses_a_rule_that_it_cannot_report(tmp_path, option):
    with pytest.raises(gcnasm.UsageError, match="only the emulator reports it"):
        gcnasm.lint(write(tmp_path, "s_endpgm"), target="gfx906", **{option: ["lds-race"]})
