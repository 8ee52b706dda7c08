"""gcnasm doctor"""

import platform
import sys

import click

from gcnasm.assembler import find_toolchain, toolchains
from gcnasm.cli.options import clang_option
from gcnasm.cli.output import FAILED, show_table
from gcnasm.diagnostics import Error
from gcnasm.emulator.backends.cpu.compiler import cache_folder
from gcnasm.emulator.backends.cpu.host import host
from gcnasm.isa import parse_target
from gcnasm.runtime.device import DEFAULT_TARGET
from gcnasm.runtime.hip import HipDevice
from gcnasm.runtime.hip_calls import Hip
from gcnasm.version import __version__


@click.command("doctor")
@clang_option
def command(clang: str | None) -> None:
    """Show which clang and which devices were found.

    \b
    Example:
      gcnasm doctor
    """
    rows = [("gcnasm", f"{__version__}, on Python {platform.python_version()}")]
    try:
        chosen = find_toolchain(parse_target(DEFAULT_TARGET), clang)
        rows += [
            ("clang", f"{' '.join(chosen.clang)} (version {chosen.version}, {chosen.provider})"),
            ("lld", " ".join(chosen.lld)),
        ]
        rows += [
            ("also found", f"{' '.join(one.clang)} (version {one.version})") for one in toolchains() if one != chosen
        ]
        rows += [("emulator", f"{host().cpu}, {host().width} lanes at a time"), ("cache", str(cache_folder()))]
    except Error as error:
        rows.append(("problem", str(error)))
    show_table(("", ""), [*rows, *(("HIP", text) for text in _gpus())])
    sys.exit(FAILED if rows[-1][0] == "problem" else 0)


def _gpus() -> list[str]:
    try:
        devices = map(HipDevice, range(max(Hip()("GetDeviceCount"), 1)))
        return [f"{device}, {device.compute_units} compute units" for device in devices]
    except Error as error:
        return [str(error)]
