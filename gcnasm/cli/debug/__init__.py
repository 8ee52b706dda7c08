"""`gcnasm debug` runs a launch under gdb's commands. shell.py reads them, and views.py and values.py print."""

import sys

import click

from gcnasm.api.settings import Settings
from gcnasm.cli.arguments import bind
from gcnasm.cli.kernels import kernel_option, load_kernel
from gcnasm.cli.launches import Sizes, arrays_among, block_for, shape_options, showing_type_warnings, timeout_option
from gcnasm.cli.options import (
    SOURCE_TARGET,
    clang_option,
    device_option,
    pedantic_option,
    source_options,
    target_option,
)
from gcnasm.cli.output import FAILED
from gcnasm.cli.results import Results, check_result_options, result_options
from gcnasm.diagnostics import UsageError
from gcnasm.frontend import Defines
from gcnasm.isa import Target


@click.command("debug", context_settings={"ignore_unknown_options": True})
@click.argument("file", type=click.Path(readable=False))
@click.argument("args", nargs=-1, type=click.UNPROCESSED)
@kernel_option
@shape_options
@device_option
@click.option("--check", is_flag=True, help="Stop at races, undefined values and missing waits too.")
@pedantic_option
@timeout_option
@result_options
@target_option(SOURCE_TARGET)
@source_options
@clang_option
def command(
    file: str,
    args: list[str],
    kernel_name: str | None,
    grid: Sizes,
    block: Sizes | None,
    shared_mem: int,
    device: str,
    check: bool,
    pedantic: bool,
    timeout: float | None,
    save: list[str],
    expect: list[str],
    tolerance: float | None,
    target: Target | None,
    defines: Defines,
    include_dirs: list[str],
    wave_size: int | None,
    clang: str | None,
) -> None:
    """Step through a launch on the emulator, and look at registers, LDS and buffers.

    The arguments are those of `gcnasm run`. Commands such as break, run, next and print come from standard input, and
    `help` lists them.

    \b
    Example:
      gcnasm debug asm/saxpy.s --target gfx906 --grid 4 --block 256 iota:f32:1000 ones:f32:1000 2.0 1000
    """
    from gcnasm.cli.debug.shell import Launched, Shell  # only now, or `gcnasm --help` would load LLVM

    if device not in ("auto", "emu"):
        raise UsageError(f"only the CPU emulator has a debugger, so --device cannot be {device}")
    if file == "-":
        raise UsageError("the debugger reads its commands from standard input, so the kernel must be in a file")
    check_result_options(expect, tolerance)
    settings = Settings.of(target, defines, include_dirs, clang=clang, pedantic=pedantic, wave_size=wave_size)
    kernel = load_kernel(file, kernel_name, settings, device="emu", check=check or pedantic)
    block_sizes = block_for(kernel.info, block)

    def launch() -> Launched:
        arguments = bind(kernel.info, args)
        arrays = arrays_among(arguments)
        results = Results(arrays, save, expect, tolerance)
        values = [argument.value for argument in arguments]
        return Launched(
            kernel.debug(grid, block_sizes, values, shared_mem=shared_mem, timeout=timeout), arrays, results
        )

    with showing_type_warnings():
        shell = Shell(launch)
        shell.interact()
    if shell.has_failed:
        sys.exit(FAILED)
