"""`gcnasm doctor` shows which clang and which devices were found."""

import platform
import sys

import click

from gcnasm.api.devices import open_device
from gcnasm.assembler import find_toolchain, toolchains
from gcnasm.cli.options import clang_option
from gcnasm.cli.output import FAILED, SUCCEEDED, show_table
from gcnasm.diagnostics import Error
from gcnasm.emulator.backends.cpu.code_cache import cache_folder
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
    status = SUCCEEDED
    try:
        rows += _toolchain_rows(clang)
        rows.append(("emulator", f"{host().cpu}, {host().width} lanes at a time"))
        rows.append(("cache", str(cache_folder())))
    except Error as error:
        rows.append(("problem", str(error)))
        status = FAILED
    rows += [("HIP", line) for line in _describe_gpus()]
    rows.append(("CUDA", _describe_cuda_gpu()))
    show_table(("", ""), rows)
    sys.exit(status)


def _toolchain_rows(clang: str | None) -> list[tuple[str, str]]:
    chosen = find_toolchain(parse_target(DEFAULT_TARGET), clang)
    rows = [
        ("clang", f"{' '.join(chosen.clang)} (version {chosen.version}, {chosen.provider})"),
        ("lld", " ".join(chosen.lld)),
    ]
    for other in toolchains():
        if other != chosen:
            rows.append(("also found", f"{' '.join(other.clang)} (version {other.version})"))
    return rows


def _describe_gpus() -> list[str]:
    """A line for each GPU, or one that says why there is none."""
    try:
        count = Hip()("GetDeviceCount")
        devices = [HipDevice(index) for index in range(max(count, 1))]  # with none, the first gives the reason
        return [f"{device}, {device.compute_units} compute units" for device in devices]
    except Error as error:
        return [str(error)]


def _describe_cuda_gpu() -> str:
    """The first, or why there is none."""
    try:
        return str(open_device("cuda"))
    except Error as error:
        return str(error)
