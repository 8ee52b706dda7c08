"""`gcnasm verify` runs the shipped kernels against NumPy."""

import sys
from collections.abc import Sequence

import click

from gcnasm.api.devices import open_device
from gcnasm.cli.options import device_option, target_option
from gcnasm.cli.output import FAILED, SUCCEEDED, say, show_error, show_table
from gcnasm.isa import Target
from gcnasm.ops.library import choose_device, target_of
from gcnasm.ops.verification import Outcome, verify


@click.command("verify")
@target_option("May repeat.  [default: the device's own, or gfx906]", multiple=True)
@device_option
def command(targets: list[Target], device: str) -> None:
    """Check, assemble and run the shipped kernels, and compare their results with NumPy's in float64.

    \b
    Example:
      gcnasm verify --target gfx803 --target gfx906
    """
    chosen_targets: Sequence[Target | None] = targets or [None]
    all_outcomes = []
    for target in chosen_targets:
        opened = choose_device(open_device(device, target=target))
        outcomes = list(verify(opened))
        _show(outcomes, title=f"{target_of(opened)} kernels on {opened}")
        all_outcomes += outcomes
    passed = all(outcome.passed for outcome in all_outcomes)
    say("all results agree with NumPy" if passed else "some results are wrong or missing")
    sys.exit(SUCCEEDED if passed else FAILED)


def _show(outcomes: list[Outcome], title: str) -> None:
    """Prints a row for each case, and then each different error once."""
    rows = []
    for outcome in outcomes:
        result = "ok" if outcome.passed else "FAILED"
        rows.append((outcome.source, outcome.case, f"{outcome.error:.1e}", f"{outcome.tolerance:.0e}", result))
    show_table(("kernel", "case", "error", "allowed", "result"), rows, title=title)
    failures = {str(outcome.failure): outcome.failure for outcome in outcomes if outcome.failure}
    for failure in failures.values():
        show_error(failure)
