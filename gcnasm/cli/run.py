"""`gcnasm run` launches a kernel, and prints its arrays."""

import re
import sys
from typing import NamedTuple

import click
import numpy as np

from gcnasm.api.settings import Settings
from gcnasm.cli.arguments import bind
from gcnasm.cli.kernels import kernel_option, load_kernel
from gcnasm.cli.launches import (
    Sizes,
    arrays_among,
    block_for,
    shape_options,
    showing_type_warnings,
    timeout_option,
)
from gcnasm.cli.options import (
    SOURCE_TARGET,
    all_option,
    clang_option,
    device_option,
    pedantic_option,
    source_options,
    target_option,
)
from gcnasm.cli.output import FAILED, say, showing_faults
from gcnasm.cli.profiling import show_profile
from gcnasm.cli.progress import launch_progress
from gcnasm.cli.results import Results, check_result_options, result_options, show_array
from gcnasm.diagnostics import one_line, plural
from gcnasm.frontend import Defines
from gcnasm.isa import Target
from gcnasm.runtime import Kernel
from gcnasm.runtime.tracing import FORMATS

_WAVE = re.compile(r"(?P<group>[0-9]{1,18})(?:,(?P<wave>[0-9]{1,2}))?")


class _WaveId(NamedTuple):
    """A workgroup's number, and that of a wave within it."""

    group: int = 0
    wave: int = 0


def _parse_wave(ctx: click.Context, param: click.Parameter, text: str | None) -> _WaveId | None:
    if text is None:
        return None
    match = _WAVE.fullmatch(text)
    if not match:
        raise click.BadParameter("it takes a workgroup's number and a wave's, as in 3,1")
    return _WaveId(int(match["group"]), int(match["wave"] or 0))


@click.command("run", context_settings={"ignore_unknown_options": True})
@click.argument("file", type=click.Path(readable=False))
@click.argument("args", nargs=-1, type=click.UNPROCESSED)
@kernel_option
@shape_options
@device_option
@click.option("--check", is_flag=True, help="Look for races, undefined values and missing waits, on the emulator.")
@pedantic_option
@all_option
@click.option("--profile", is_flag=True, help="Count instructions, bytes and bank conflicts, on the emulator.")
@click.option("--trace", is_flag=True, help="Print one wave's instructions and what they write, on the emulator.")
@click.option(
    "--trace-wave",
    callback=_parse_wave,
    metavar="GROUP[,WAVE]",
    help="Trace this wave; groups count in x first.  [default: 0,0]",
)
@click.option(
    "--trace-lanes", metavar="LANES", help="Show these lanes, as in 0,32-63 or all.  [default: the first four]"
)
@click.option("--trace-lines", metavar="[FILE:]LINES", help="Show only these source lines, as in 12,20-30.")
@click.option("--trace-format", type=click.Choice(FORMATS), help="How to write values.  [default: by the instruction]")
@timeout_option
@click.option(
    "--repeat", default=1, type=click.IntRange(1), metavar="N", help="Run it N times, and report the kernel's time."
)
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
    shows_all: bool,
    profile: bool,
    trace: bool,
    trace_wave: _WaveId | None,
    trace_lanes: str | None,
    trace_lines: str | None,
    trace_format: str | None,
    timeout: float | None,
    repeat: int,
    save: list[str],
    expect: list[str],
    tolerance: float | None,
    target: Target | None,
    defines: Defines,
    include_dirs: list[str],
    wave_size: int | None,
    clang: str | None,
) -> None:
    """Launch a source or a code object, and print the arrays afterwards.

    An argument is VALUE or NAME=VALUE. A value is a number (3, 2.5, or typed: 3:u32), true or false, a .npy file,
    null, or zeros|ones|iota|rand:TYPE:SHAPE.

    \b
    Example:
      gcnasm run asm/saxpy.s --target gfx906 --grid 4 --block 256 iota:f32:1000 y=ones:f32:1000 2.0 1000
    """
    check_result_options(expect, tolerance)
    trace = trace or any(option is not None for option in (trace_wave, trace_lanes, trace_lines, trace_format))
    if device == "auto" and (profile or trace):
        device = "emu"
    settings = Settings.of(target, defines, include_dirs, clang=clang, pedantic=pedantic, wave_size=wave_size)
    kernel = load_kernel(file, kernel_name, settings, device=device, check=check)
    arguments = bind(kernel.info, args)
    results = Results(arrays_among(arguments), save, expect, tolerance)
    block = block_for(kernel.info, block)

    click.get_current_context().with_resource(showing_type_warnings())
    seconds: list[float] = []
    for _ in range(repeat):
        if seconds:  # so that each run does the same work. A copy would touch all of an array of zeros
            arguments = bind(kernel.info, args)
        with showing_faults(shows_all), launch_progress() as progress:
            result = kernel(
                grid,
                block,
                [argument.value for argument in arguments],
                shared_mem=shared_mem,
                timeout=timeout,
                profile=profile,
                trace=say if trace else None,
                trace_wave=trace_wave or _WaveId(),
                trace_lanes=trace_lanes,
                trace_lines=trace_lines,
                trace_format=trace_format,
                progress=progress,
            )
        seconds.append(result.seconds)

    arrays = arrays_among(arguments)
    results.save(arrays)
    _show_timing(kernel, seconds)
    if result.hidden_notes:
        say(f"the checks passed, with {plural(result.hidden_notes, 'note')} hidden: --pedantic shows notes", err=True)
    for name, array in arrays.items():
        show_array(name, array)
    if result.profile:
        show_profile(result.profile)
    if not results.compare(arrays):
        sys.exit(FAILED)


def _show_timing(kernel: Kernel, seconds: list[float]) -> None:
    """Says where the kernel ran, and for how long. With --repeat that is a result, and goes to standard output."""
    is_repeated = len(seconds) > 1
    if is_repeated:
        timing = f"median {np.median(seconds):.3g} s, least {min(seconds):.3g} s of {len(seconds):,} runs"
    else:
        timing = f"{seconds[0]:.3g} s"
    timing += kernel.device.remark_on_times
    name = one_line(kernel.info.name)
    say(f"{name} ({kernel.info.descriptor.target}) ran on {kernel.device}: {timing}", err=not is_repeated)
