"""docs/targets.md: what gcnasm can do for each target."""

from typing import NamedTuple

from gcnasm.isa import Target, all_targets

_BEFORE = """\
*Checked* means that each instruction of a source is held against the target's own table. *Built* gives the oldest clang
that can do it; the one that gcnasm installs serves for all. *Linted* means that all the [rules](rules.md) run, those
that follow the flow of control included. On RDNA all that holds for waves of 32 and of 64 lanes.
[Coverage](coverage.md) says which instructions the emulator lacks. `gcnasm targets` prints each target's limits."""


class Support(NamedTuple):
    """One row's cells."""

    checked: str
    built: str
    linted: str
    disassembled: str
    emulated: str


def support_for(target: Target) -> Support:
    built = f"clang {target.clang}"
    return Support("yes", built, "yes", "yes", "yes")


def targets_page() -> str:
    columns = ["target", "products", "usual wave", *Support._fields]
    rows = [columns, ["---"] * len(columns)]
    for name, target in all_targets().items():
        products = f"generic: {', '.join(target.generic)}" if target.generic else target.product
        rows.append([name, products, str(target.wave_size), *support_for(target)])
    table = "\n".join(f"| {' | '.join(cells)} |" for cells in rows)
    return f"# Targets\n\n{_BEFORE}\n\n{table}\n"
