"""`gcnasm lower` prints what the emulator makes of a kernel."""

import click

from gcnasm.api.lowering import llvm_listing, lower_kernel, ops_listing, ptx_listing
from gcnasm.api.settings import Settings
from gcnasm.cli.kernels import kernel_option, load_kernel
from gcnasm.cli.options import SOURCE_TARGET, clang_option, source_options, target_option
from gcnasm.cli.output import say
from gcnasm.frontend import Defines
from gcnasm.isa import Target

_LISTINGS = {"ops": ops_listing, "llvm": llvm_listing, "ptx": ptx_listing}


@click.command("lower")
@click.argument("file", type=click.Path(readable=False))
@click.option(
    "--form",
    type=click.Choice(list(_LISTINGS)),
    default="ops",
    show_default=True,
    help="The ops of each instruction, the LLVM IR that they become on the CPU, or the PTX for a CUDA GPU.",
)
@kernel_option
@target_option(SOURCE_TARGET)
@source_options
@clang_option
def command(
    file: str,
    form: str,
    kernel_name: str | None,
    target: Target | None,
    defines: Defines,
    include_dirs: list[str],
    wave_size: int | None,
    clang: str | None,
) -> None:
    """Print the ops into which the emulator lowers a kernel, their LLVM IR or their PTX.

    It takes a source or a code object, and launches nothing.

    \b
    Example:
      gcnasm lower asm/saxpy.s --target gfx906
    """
    settings = Settings.of(target, defines, include_dirs, clang=clang, wave_size=wave_size)
    kernel = load_kernel(file, kernel_name, settings, device="emu")
    say(_LISTINGS[form](lower_kernel(kernel.loaded.code, kernel.info)))
