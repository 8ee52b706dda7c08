"""The examples on the pages of the emulator's rules: the faulty one is reported by its rule alone, and its cure runs."""

import numpy as np
import pytest

import gcnasm
from gcnasm.rules.registry import Stage, all_rules
from tests.rules.test_examples import example_of, kernel_around, with_examples
from tests.support import assemble_text

LOAD_POINTER = "s_load_dwordx2 s[4:5], s[0:1], 0\ns_waitcnt lgkmcnt(0)\n"


@with_examples(Stage.RUN, Stage.CHECK)
def test_the_emulator_reports_the_example_and_not_its_correction(name):
    rule = all_rules()[name]
    example = example_of(rule)
    device = gcnasm.open_device("emu", check=rule.stage is Stage.CHECK)
    workgroups = 2 if name == "global-race" else 1

    def run(text, timeout):
        source = kernel_around(LOAD_POINTER + text, arguments=["int*"])
        kernel = device.load(assemble_text(source, example.target))["k"]
        kernel(workgroups, 128, [np.zeros(128, np.int32)], timeout=timeout)

    with pytest.raises(gcnasm.KernelFault) as fault:
        run(example.wrong, timeout=0.05 if name == "timeout" else None)
    assert {finding.rule for finding in fault.value.diagnostics} == {name}
    run(example.right, timeout=None)
