import re

import numpy as np
import pytest

import gcnasm
from tests.emulator import test_matrix
from tests.emulator.harness import DWORDS, run_pieces
from tests.emulator.test_alu import model_of
from tests.emulator.test_memory_instructions import case_of
from tests.emulator.worked_examples import EXAMPLES
from tests.support import TARGETS, load_kernel
from tools.generate.coverage import refusals

# Hints and cache control, which change nothing here.
INERT = (
    r"buffer_(inv|wb).*|[dv]s?_(nop|clrexcp)"
    r"|s_(dcache|icache|atc|..cperflevel|nop|setprio|ttrace|waitcnt|wakeup|endpgm).*"
)
# The random kernels divide with these.
COMPILED = r"v_div_(scale|fmas|fixup)_f(32|64)"


@pytest.mark.parametrize("target", sorted({target for target, _, _ in EXAMPLES}))
def test_worked_examples(target):
    chosen = [(code, value) for its, code, value in EXAMPLES if its == target]
    pieces = [
        code.replace("|", "\ns_waitcnt 0\n" if "branch" not in code and "pc_" not in code else "\n")
        for code, _ in chosen
    ]
    results = run_pieces(target, pieces, np.zeros((len(chosen), 64, DWORDS)), memory=np.zeros(1024, np.uint32))
    wrong = [
        f"{got[:4]}, not {expected[:4]}: {code}"
        for (code, value), got in zip(chosen, results[:, :, 0].tolist(), strict=True)
        if got != (expected := [(value(n) if callable(value) else value) % (1 << 32) for n in range(64)])
    ]
    assert not wrong, "\n".join(wrong)


@pytest.mark.parametrize("target", TARGETS)
def test_every_instruction_is_tested_or_refused_for_a_known_reason(target):
    shown = {word for _, code, _ in EXAMPLES for word in re.findall(r"\w+", code)}
    for_graphics_or_traps = "no image|no GDS|it traps"
    untested = [
        name
        for name, refusal in refusals(target).items()
        if not (
            re.search(for_graphics_or_traps, refusal)
            if refusal
            else {name, f"{name}_b32"} & shown
            or model_of(name)
            or case_of(name)
            or test_matrix.NAME.fullmatch(name)
            or re.fullmatch(f"{INERT}|{COMPILED}", name)
        )
    ]
    assert not untested


def test_an_instruction_that_stays_out_is_named():
    with pytest.raises(gcnasm.KernelFault, match="cannot run `s_trap 2`"):
        load_kernel("s_trap 2\ns_endpgm")(1, 1)
