"""`gcnasm targets` lists the targets and their limits."""

import click

from gcnasm.cli.output import show_table
from gcnasm.isa import Target, all_targets


@click.command("targets")
def command() -> None:
    """List the targets and their limits.

    \b
    Example:
      gcnasm targets
    """
    rows = [_row(target) for target in all_targets().values()]
    show_table(list(rows[0]), [list(row.values()) for row in rows])


def _row(target: Target) -> dict[str, object]:
    """A target's cells, under the names of their columns."""
    return {
        "target": target.name,
        "family": target.family,
        "wave": target.wave_size,
        "LDS": target.lds_bytes,
        "SGPRs": target.sgprs,
        "VGPRs": target.vgprs,
        "AGPRs": target.agprs,
        "CUs": target.compute_units,
        "modes": " ".join(target.modes) or "-",
        "decoded": "yes",
        "emulated": "yes",
        "found in": target.product or " ".join(target.generic),
    }
