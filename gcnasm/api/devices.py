"""Opens devices."""

from gcnasm.diagnostics import UsageError
from gcnasm.isa import Target, parse_target
from gcnasm.runtime import Device


def open_device(
    name: str = "auto",
    *,
    target: str | Target | None = None,
    compute_units: int | None = None,
    threads: int | None = None,
) -> Device:
    """Opens "emu", the CPU emulator; "auto" is the best there is. With no `target`, it takes that of the code it loads."""
    from gcnasm.emulator import Emulator

    if name not in ("auto", "emu"):
        raise UsageError(f"unknown device {name!r}: it can be auto or emu")
    return Emulator(None if target is None else parse_target(target), compute_units, threads)
