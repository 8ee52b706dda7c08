"""`gcnasm port` rewrites a kernel for another target, and says what it did."""

import os
import sys
from collections import defaultdict

import click
from click.core import ParameterSource

from gcnasm.api.porting import Ported, port
from gcnasm.cli.kernels import kernel_option
from gcnasm.cli.launches import Sizes, check_tolerance, shape_options, showing_type_warnings, timeout_option
from gcnasm.cli.options import all_option, clang_option, define_and_include_options, option_of_target
from gcnasm.cli.output import FAILED, say, show_findings
from gcnasm.cli.port_trial import Trial, passes
from gcnasm.diagnostics import PortError, one_line, plural
from gcnasm.files import write_atomically
from gcnasm.frontend import Defines
from gcnasm.isa import Target

_OF_A_LAUNCH = ("kernel_name", "grid", "block", "shared_mem", "timeout", "tolerance")
_MOST_OF_A_KIND = 5  # without --all


@click.command("port", context_settings={"ignore_unknown_options": True})
@click.argument("src", type=click.Path(readable=False))
@click.argument("args", nargs=-1, type=click.UNPROCESSED)
@option_of_target("--from", "from_target", help="What it was written for. Not needed if the file names that.")
@option_of_target("--to", "to_target", required=True, help="One of gfx8, gfx9 and CDNA.")
@click.option("-o", "--output", type=click.Path(readable=False), help="Write to this file, and not to standard output.")
@click.option("--expand", is_flag=True, help="Port the source with its macros expanded.")
@click.option(
    "--fuse", is_flag=True, help="Let a fused multiply-add stand for an unfused one: faster, with other rounding."
)
@click.option("--aligned-lds", is_flag=True, help="Promise that every access to LDS is aligned, so that none is split.")
@all_option
@kernel_option
@shape_options
@timeout_option
@click.option(
    "--tolerance",
    type=float,
    metavar="T",
    help="An element may be off by T, or a float by T times its size.  [default: 0]",
)
@define_and_include_options
@clang_option
def command(
    src: str,
    args: list[str],
    from_target: Target | None,
    to_target: Target,
    output: str | None,
    expand: bool,
    fuse: bool,
    aligned_lds: bool,
    shows_all: bool,
    kernel_name: str | None,
    grid: Sizes,
    block: Sizes | None,
    shared_mem: int,
    timeout: float | None,
    tolerance: float | None,
    defines: Defines,
    include_dirs: list[str],
    clang: str | None,
) -> None:
    """Rewrite a source or a code object for another target.

    The result is built and linted. With arguments as for `gcnasm run`, both versions also run on the emulator, with
    checks, and every buffer is compared.

    \b
    Example:
      gcnasm port kernel.s --from gfx906 --to gfx803 -o kernel_gfx803.s --grid 4 --block 256 rand:f32:1024 1024
    """
    context = click.get_current_context()
    check_tolerance(tolerance)
    way_to_all = None if shows_all else "--all"
    try:
        ported = port(
            src,
            from_target=from_target,
            to_target=to_target,
            defines=defines,
            include_dirs=include_dirs,
            clang=clang,
            expand=expand,
            fuse=fuse,
            aligned_lds=aligned_lds,
        )
    except PortError as error:
        show_findings(error.diagnostics, way_to_all=way_to_all)
        say(
            f"{plural(len(error.diagnostics), 'line')} cannot be ported to {to_target}, so nothing was written",
            err=True,
        )
        sys.exit(FAILED)

    show_findings(ported.findings, way_to_all=way_to_all)
    _show_cautions(ported, shows_all)
    _show_some([f"note: {unseen}" for unseen in ported.unseen], "parts went unseen", shows_all)
    for remark in ported.remarks:
        say(one_line(f"note: {remark}"), err=True)

    is_right = not ported.findings
    if args or any(context.get_parameter_source(name) is not ParameterSource.DEFAULT for name in _OF_A_LAUNCH):
        context.with_resource(showing_type_warnings())
        trial = Trial(kernel_name, grid, block, shared_mem, timeout, args, tolerance or 0)
        is_right &= passes(trial, ported.original, ported.code, way_to_all)
    else:
        say("it has not been run: give arguments as for `gcnasm run` to compare the two versions", err=True)

    if output and not is_right and os.path.exists(output) and os.path.samefile(src, output):
        say(one_line(f"{output} is the original, and is left as it was: give -o another file"), err=True)
    else:
        _write(ported, output)
    if not is_right:
        sys.exit(FAILED)


def _show_cautions(ported: Ported, shows_all: bool) -> None:
    by_caution = defaultdict(list)
    for change in ported.changes:
        if change.caution:
            by_caution[change.caution].append(f"{change.file}:{change.line}: may differ: {change.caution}")
    for lines in by_caution.values():
        _show_some(lines, "lines may differ so", shows_all)


def _show_some(lines: list[str], of_the_rest: str, shows_all: bool) -> None:
    shown = lines if shows_all or len(lines) <= _MOST_OF_A_KIND + 1 else lines[:_MOST_OF_A_KIND]
    for line in shown:
        say(one_line(line), err=True)
    if len(shown) < len(lines):
        say(f"... and {len(lines) - len(shown):,} more {of_the_rest}; --all shows them all", err=True)


def _write(ported: Ported, output: str | None) -> None:
    data = ported.source.encode(ported.text)
    if output:
        write_atomically(output, data)
    else:
        click.echo(data, nl=False)
    changed = {(change.file, change.line) for change in ported.changes if change.new != (change.old,)}
    found = plural(len(ported.findings), "new finding" if ported.old_findings else "finding")
    if ported.old_findings:
        found += f" beside the original's own {len(ported.old_findings):,}"
    summary = f"{plural(len(changed), 'line')} changed. It builds for {ported.code.target}, and lint gives {found}"
    say(one_line(f"wrote {output}: {summary}" if output else summary), err=True)
