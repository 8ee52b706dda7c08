"""gcnasm run"""

import io
import re
from typing import Any

import click
import numpy as np

from gcnasm.api.devices import open_device
from gcnasm.api.settings import Settings
from gcnasm.cli.options import SOURCE_TARGET, clang_option, device_option, source_options, target_option
from gcnasm.cli.output import say
from gcnasm.cli.sources import open_loadable
from gcnasm.cli.values import bind
from gcnasm.cli.watching import launch_progress, show_profile
from gcnasm.diagnostics import LaunchError, UsageError, join, one_line
from gcnasm.files import write_atomically
from gcnasm.frontend import Defines
from gcnasm.isa import Target
from gcnasm.runtime import Kernel, Module

_SIZE = r"-?(?>0[xX][0-9a-fA-F]{1,30}|[0-9]{1,30})"


def _sizes(ctx: click.Context, param: click.Parameter, text: str | None) -> tuple[int, ...] | None:
    """Commas or the letter x part the sizes, except that 0x begins a hexadecimal one."""
    if text is None:
        return None
    if not re.fullmatch(f"{_SIZE}([,x]{_SIZE}){{0,2}}", text):
        raise click.BadParameter("it takes one to three whole numbers, as in 256, 0x100 or 16,16")
    return tuple(int(size, 16 if "x" in size.lower() else 10) for size in re.findall(_SIZE, text))


def _wave(ctx: click.Context, param: click.Parameter, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"([0-9]{1,18})(?:,([0-9]{1,2}))?", text)):
        raise click.BadParameter("it takes a workgroup's number and a wave's, as in 3,1")
    return int(match[1]), int(match[2] or 0)


@click.command("run", context_settings={"ignore_unknown_options": True})
@click.argument("file", type=click.Path(readable=False))
@click.argument("args", nargs=-1, type=click.UNPROCESSED)
@click.option("--kernel", "name", help="Which kernel, if there are several: its name, or a part that no other has.")
@click.option("--grid", default="1", callback=_sizes, metavar="X[,Y,Z]", help="How many workgroups.  [default: 1]")
@click.option(
    "--block", callback=_sizes, metavar="X[,Y,Z]", help="A workgroup's size.  [default: the kernel's required size]"
)
@click.option("--shared-mem", default=0, metavar="BYTES", help="Dynamic LDS.")
@device_option
@click.option("--check", is_flag=True, help="Look for races, undefined values and missing waits, on the emulator.")
@click.option("--profile", is_flag=True, help="Count instructions, bytes and bank conflicts, on the emulator.")
@click.option("--trace", is_flag=True, help="Print one wave's instructions and what they write, on the emulator.")
@click.option(
    "--trace-wave",
    callback=_wave,
    metavar="GROUP[,WAVE]",
    help="Trace this wave; groups count in x first.  [default: 0,0]",
)
@click.option("--timeout", type=float, metavar="SECONDS", help="Stop the kernel after this long.")
@click.option(
    "--repeat", default=1, type=click.IntRange(1), metavar="N", help="Run it N times, and report the kernel's time."
)
@click.option("--save", multiple=True, metavar="NAME=FILE.npy", help="Write an array argument afterwards.")
@target_option(SOURCE_TARGET)
@source_options
@clang_option
def command(
    file: str,
    args: list[str],
    name: str | None,
    grid: tuple[int, ...],
    block: tuple[int, ...] | None,
    shared_mem: int,
    device: str,
    check: bool,
    profile: bool,
    trace: bool,
    trace_wave: tuple[int, int] | None,
    timeout: float | None,
    repeat: int,
    save: list[str],
    target: Target | None,
    defines: Defines,
    include_dirs: list[str],
    clang: str | None,
) -> None:
    """Launch a source or a code object, and print the arrays afterwards.

    An argument is VALUE or NAME=VALUE. A value is a number (3, 2.5, or typed: 3:u32), a .npy file, null, or
    zeros|ones|iota|rand:TYPE:SHAPE.

    \b
    Example:
      gcnasm run asm/saxpy.s --target gfx906 --grid 4 --block 256 iota:f32:1000 y=ones:f32:1000 2.0 1000
    """
    codes = open_loadable(file, target, Settings.of(target, defines, include_dirs, clang=clang))
    trace = trace or trace_wave is not None
    device = "emu" if device == "auto" and (profile or trace) else device
    kernel = _choose(open_device(device, check=check).load_all(codes), name)
    values = bind(kernel.info, args)
    arrays = {label: value for label, value in values if isinstance(value, np.ndarray)}
    outputs = [_output(text, arrays) for text in save]
    block = block or kernel.info.required_block
    if block is None:
        raise UsageError(f"{kernel.info.name} requires no particular block size, so give one with --block")
    originals = {label: array.copy() for label, array in arrays.items() if repeat > 1}
    times = []
    for _ in range(repeat):
        for label, original in originals.items():  # so that each run does the same work
            arrays[label][...] = original
        with launch_progress() as progress:
            result = kernel(
                grid,
                block,
                [value for _, value in values],
                shared_mem=shared_mem,
                timeout=timeout,
                profile=profile,
                trace=say if trace else None,
                trace_wave=trace_wave or (0, 0),
                progress=progress,
            )
        times.append(result.seconds)
    for array, path in outputs:
        np.save(buffer := io.BytesIO(), array, allow_pickle=False)
        write_atomically(path, buffer.getvalue())
    timing = (
        f"median {np.median(times):.3g} s, least {min(times):.3g} s of {repeat:,} runs"
        if repeat > 1
        else f"{times[0]:.3g} s"
    )
    caveat = " of emulator time, which says nothing of a GPU's" * kernel.device.is_emulated
    say(
        f"{one_line(kernel.info.name)} ({kernel.info.descriptor.target}) ran on {kernel.device}: {timing}{caveat}",
        err=repeat == 1,
    )
    for label, array in arrays.items():
        say(f"{one_line(label)} = {np.array2string(array, threshold=64, prefix=f'{label} = ', max_line_width=120)}")
    if result.profile:
        show_profile(result.profile)


def _choose(module: Module, name: str | None) -> Kernel:
    if name is None and len(list(module)) != 1:
        remedy = ": choose one with --kernel" * bool(list(module))
        raise LaunchError(f"cannot tell which kernel of {module.name} to run; {module.listing()}{remedy}")
    having = [one for one in module if name is None or name in one]  # a part will do, since C++ names are long
    return module[having[0] if name is None or len(having) == 1 else name]


def _output(text: str, arrays: dict[str, Any]) -> tuple[Any, str]:
    name, _, path = text.partition("=")
    if not path or name not in arrays:
        raise UsageError(f"--save takes NAME=FILE.npy, not {text!r}; the arrays are {join(arrays) or 'none'}")
    return arrays[name], path
