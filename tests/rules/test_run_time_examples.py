"""The examples on the pages of the emulator's rules: the faulty one is reported by its rule alone, and its cure runs."""

import re
import struct
from typing import NamedTuple

import pytest

import gcnasm
from gcnasm.emulator.machine.pacing import Pacing
from gcnasm.rules.registry import Stage, all_rules
from gcnasm.runtime.host_memory import sparse_memory
from gcnasm.runtime.memory import HostBuffer
from tests.emulator.device_library import with_hidden_argument
from tests.rules.test_examples import example_of
from tests.support import assemble_text, kernel_source

LOAD_POINTERS = "s_load_dwordx2 s[4:5], s[0:1], 0\ns_load_dwordx2 s[8:9], s[0:1], 8\ns_waitcnt lgkmcnt(0)\n"
DYNAMIC_STACK = ".amdhsa_enable_private_segment 1\n.amdhsa_uses_dynamic_stack 1\n"
DIRECTIVE = re.compile(r"^\.amdhsa_.*$", re.M)
RULES = [name for name, rule in all_rules().items() if rule.stage in (Stage.RUN, Stage.CHECK)]


class Setting(NamedTuple):
    """What a page says in words of its example's launch."""

    workgroups: int = 1
    buffer_bytes: int = 512
    descriptor: str = ""
    timeout: float | None = None
    reported_as: str | None = None
    printf: str | None = None  # the entry of amdhsa.printf
    is_cooperative: bool = False


SETTINGS = {
    "bad-host-request": Setting(printf="1:0:hello"),
    "deadlock": Setting(workgroups=1000),
    "global-race": Setting(workgroups=2),
    "gpu-fault": Setting(reported_as="bad-access"),  # tests/runtime/hip_scenarios.py has HIP's own report
    "grid-sync": Setting(is_cooperative=True),
    "offset-wraps": Setting(buffer_bytes=5 << 30),
    "output-limit": Setting(printf="1:2:4:4:%*d"),
    "stack-overflow": Setting(descriptor=DYNAMIC_STACK),
    "timeout": Setting(timeout=0.05),
}


def run(name, side, **options):
    rule = all_rules()[name]
    example = example_of(rule)
    setting = SETTINGS.get(name, Setting())
    text = getattr(example, side)
    device = gcnasm.open_device("emu", compute_units=1, pedantic=rule.stage is Stage.CHECK)
    device.pacing = Pacing(deadlock_seconds=0.05)
    body = f"{LOAD_POINTERS}{DIRECTIVE.sub('', text)}\ns_endpgm"
    descriptor = setting.descriptor + "\n".join(DIRECTIVE.findall(text))
    source = kernel_source(body, ["int*", "char*"], target=example.target, lds=1024, descriptor=descriptor)
    source = with_hidden_argument(source, "hidden_printf_buffer", [setting.printf] if setting.printf else [])
    kernel = device.load(assemble_text(source, example.target))["k"]
    timeout = setting.timeout if side == "wrong" else None
    (address,) = device.memory.register_host([HostBuffer("p0", sparse_memory(setting.buffer_bytes))]).addresses
    options |= {"timeout": timeout, "is_cooperative": setting.is_cooperative}
    device.dispatch(kernel, (setting.workgroups, 1, 1), (128, 1, 1), struct.pack("<Q", address), **options)


@pytest.mark.parametrize("name", [name for name in RULES if name != "interrupted"])
def test_the_emulator_reports_the_example(name):
    with pytest.raises(gcnasm.KernelFault) as fault:
        run(name, "wrong")
    assert {finding.rule for finding in fault.value.diagnostics} == {SETTINGS.get(name, Setting()).reported_as or name}


def test_the_example_of_an_interrupt_runs_until_there_is_one():
    def press_control_c(finished, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as interrupt:
        run("interrupted", "wrong", progress=press_control_c)
    assert "[interrupted]" in interrupt.value.__notes__[0]


@pytest.mark.parametrize("name", RULES)
def test_the_cure_runs(name):
    run(name, "right")
