"""gcnasm targets"""

import click

from gcnasm.cli.output import show_table
from gcnasm.isa import all_targets, isa_of


@click.command("targets")
def command() -> None:
    """List the targets and their limits.

    \b
    Example:
      gcnasm targets
    """
    header = ("target", "family", "wave", "LDS", "SGPRs", "VGPRs", "AGPRs", "CUs", "modes", "decoded", "found in")
    rows = [
        (
            *(one.name, one.family, one.wave_size, one.lds_bytes, one.sgprs, one.vgprs, one.agprs, one.compute_units),
            " ".join(one.modes) or "-",
            "yes" if isa_of(one).can_decode else "no",
            one.product or " ".join(one.generic),
        )
        for one in all_targets().values()
    ]
    show_table(header, rows)
