"""Runs a kernel and its port on the same inputs, with checks, and compares every buffer."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gcnasm.api.devices import open_device
from gcnasm.cli.arguments import bind
from gcnasm.cli.expectations import Expectation, compare, describe_differences
from gcnasm.cli.kernels import pick_kernel
from gcnasm.cli.launches import Sizes, arrays_among, block_for
from gcnasm.cli.output import say, show_findings
from gcnasm.cli.progress import launch_progress
from gcnasm.codeobject import CodeObject
from gcnasm.diagnostics import Diagnostic, KernelFault, one_line, plural
from gcnasm.rules.run_time import TIMEOUT
from gcnasm.runtime.arrays import Array


class Trial(NamedTuple):
    """A launch, as the command line gives it."""

    kernel_name: str | None
    grid: Sizes
    block: Sizes | None
    shared_mem: int
    timeout: float | None
    args: Sequence[str]
    tolerance: float


class _Outcome(NamedTuple):
    arrays: dict[str, Array] | None  # None if the kernel did not finish, even without checks
    findings: Sequence[Diagnostic]


def passes(trial: Trial, original: CodeObject, ported: CodeObject, way_to_all: str | None) -> bool:
    """Says how it went. A fault of the original's own fails it too, since that is no ground for trust."""
    before = _outcome(trial, original)
    after = _outcome(trial, ported)
    for name, outcome in (("the original", before), ("the port", after)):
        if outcome.findings:
            show_findings(outcome.findings, way_to_all=way_to_all)
            say(f"{name} {'does not finish' if outcome.arrays is None else 'fails the checks'}", err=True)
    if before.arrays is None or after.arrays is None:
        say("so no buffers were compared", err=True)
        return False

    matches = [
        _matches(name, after.arrays[name], expected, trial.tolerance) for name, expected in before.arrays.items()
    ]
    has_findings = bool(before.findings or after.findings)
    how = "ran on the emulator" if has_findings else "ran on the emulator and passed its checks"
    agreement = f"{sum(matches)} of {plural(len(matches), 'buffer')} {'agrees' if sum(matches) == 1 else 'agree'}"
    say(f"both versions {how}, and {agreement}. That is a test on these inputs, not a proof", err=True)
    return all(matches) and not has_findings


def _outcome(trial: Trial, code: CodeObject) -> _Outcome:
    """A kernel that fails a check runs once more without them, so that its buffers can still be compared."""
    try:
        return _Outcome(_launched(trial, code, check=True), ())
    except KernelFault as fault:
        findings = fault.diagnostics
    if any(finding.rule == TIMEOUT for finding in findings):
        return _Outcome(None, findings)
    try:
        return _Outcome(_launched(trial, code, check=False), findings)
    except KernelFault:
        return _Outcome(None, findings)


def _launched(trial: Trial, code: CodeObject, *, check: bool) -> dict[str, Array]:
    kernel = pick_kernel(open_device("emu", check=check).load(code), trial.kernel_name)
    arguments = bind(kernel.info, trial.args)
    values = [argument.value for argument in arguments]
    block = block_for(kernel.info, trial.block)
    with launch_progress() as progress:
        kernel(trial.grid, block, values, shared_mem=trial.shared_mem, timeout=trial.timeout, progress=progress)
    return arrays_among(arguments)


def _matches(name: str, array: Array, expected: Array, tolerance: float) -> bool:
    if np.array_equal(_bytes_of(array), _bytes_of(expected)):
        say(one_line(f"{name} has the same bytes"), err=True)
        return True
    differences = compare(array, expected, tolerance)
    if differences.count:
        say(
            describe_differences(array, Expectation(name, "the original's", expected), differences, tolerance), err=True
        )
    else:
        how = f"within the tolerance of {tolerance:g}" if tolerance else "apart from signs of zero or payloads of NaNs"
        say(one_line(f"{name} agrees, {how}"), err=True)
    return not differences.count


def _bytes_of(array: Array) -> Array:
    return array.reshape(-1).view(np.uint8)
