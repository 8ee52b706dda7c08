"""gcnasm verify"""

import sys

import click

from gcnasm.api.devices import open_device
from gcnasm.cli.options import device_option, target_option
from gcnasm.cli.output import FAILED, say, show_error, show_table
from gcnasm.isa import Target
from gcnasm.ops.library import choose_device, target_of
from gcnasm.ops.verification import verify


@click.command("verify")
@target_option("May repeat.  [default: the device's own, or gfx906]", multiple=True)
@device_option
def command(targets: list[Target], device: str) -> None:
    """Check, assemble and run the shipped kernels, and compare their results with NumPy's in float64.

    \b
    Example:
      gcnasm verify --target gfx803 --target gfx906
    """
    passed = True
    for target in targets or [None]:  # type: ignore[list-item]
        opened = choose_device(open_device(device, target=target))
        outcomes = list(verify(opened))
        rows = [
            (one.source, one.case, f"{one.error:.1e}", f"{one.tolerance:.0e}", "ok" if one.passed else "FAILED")
            for one in outcomes
        ]
        show_table(
            ("kernel", "case", "error", "allowed", "result"), rows, title=f"{target_of(opened)} kernels on {opened}"
        )
        for failure in {str(one.failure): one.failure for one in outcomes if one.failure}.values():
            show_error(failure)
        passed &= all(one.passed for one in outcomes)
    say("all results agree with NumPy" if passed else "some results are wrong or missing")
    sys.exit(0 if passed else FAILED)
