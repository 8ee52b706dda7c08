"""`gcnasm exec` runs a HIP program on an emulated device."""

import signal
import sys
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor

import click

from gcnasm import limits
from gcnasm.api.devices import ONLY_ON_THE_CPU, cuda_gpu_in, open_device
from gcnasm.cli.options import all_option, completer, pedantic_option, target_option
from gcnasm.cli.output import FAILED, say, show_findings, show_table
from gcnasm.diagnostics import UsageError, join, one_line, plural
from gcnasm.hipserver import KernelTotals, Options, Outcome, Summary, library_folder, run_program
from gcnasm.hipserver.kernel_names import short_name
from gcnasm.hipserver.supervisor import signal_name
from gcnasm.isa import Target

_KILLED = 128  # a shell adds this to the number of the signal that has killed a program


@click.command("exec", context_settings={"allow_interspersed_args": False})
@click.argument("program", nargs=-1, type=click.UNPROCESSED, metavar="-- PROGRAM [ARG]...")
@target_option("The device's, such as gfx90a or gfx90a:xnack-.  [default: one that the program has code for]")
@click.option(
    "--device",
    default="emu",
    metavar="emu|cuda[:N]",
    shell_complete=completer(lambda: ("emu", "cuda")),
    help="Where to run.",
)
@click.option(
    "--compute-units",
    type=click.IntRange(1, limits.HIP_COMPUTE_UNITS),
    metavar="N",
    help="How many the device has.  [default: the target's]",
)
@click.option("--check", is_flag=True, help="Look for races, undefined values and missing waits in every launch.")
@pedantic_option
@all_option
@click.option("--profile", is_flag=True, help="Count each kernel's instructions, bytes and bank conflicts.")
@click.option("--timeout", type=float, metavar="SECONDS", help="Stop any launch that takes longer.")
@click.option(
    "--pad",
    default=0,
    type=click.IntRange(0, limits.HIP_PAD_BYTES),
    metavar="BYTES",
    help="Let kernels use this much after the end of each allocation.",
)
@click.option(
    "--library-dir", is_flag=True, help="Print the folder of gcnasm's libamdhip64.so, to link with, and stop."
)
def command(
    program: Sequence[str],
    target: Target | None,
    device: str,
    compute_units: int | None,
    check: bool,
    pedantic: bool,
    shows_all: bool,
    profile: bool,
    timeout: float | None,
    pad: int,
    library_dir: bool,
) -> None:
    """Run an unmodified HIP program on the emulator, with no GPU and no ROCm.

    The exit status is the program's, or 1 if that is 0 and a kernel faulted or failed a check.

    \b
    Example:
      gcnasm exec --check -- ./test_gemm 256 256
    """
    if library_dir:
        click.echo(library_folder())
        return
    if not program:
        raise UsageError("name the program to run, as in `gcnasm exec -- ./a.out`")
    cuda_gpu = cuda_gpu_in(device)
    if cuda_gpu is not None:
        if check or pedantic or profile:
            raise UsageError(f"checks and profiles {ONLY_ON_THE_CPU}")
        with ProcessPoolExecutor(
            1
        ) as other_process:  # the server is forked from this one, which CUDA would not survive
            other_process.submit(_try_to_open, device).result()
    elif device not in ("auto", "emu"):
        raise UsageError(
            f"exec runs a program on the emulator, `emu` or `cuda`, and not on {device!r}: on an AMD GPU, run it as it is"
        )
    if timeout is not None and not timeout > 0:
        raise UsageError(f"--timeout is a number of seconds above 0, and cannot be {timeout:g}")

    options = Options(
        show=lambda finding: show_findings([finding]),
        say=_say,
        target=target,
        cuda_gpu=cuda_gpu,
        compute_units=compute_units,
        check=check,
        pedantic=pedantic,
        shows_all=shows_all,
        profile=profile,
        timeout=timeout,
        pad=pad,
    )
    outcome = run_program(program, options)
    if profile:
        _show_profile(outcome.summary.profile)
    _show_summary(outcome.summary, options)
    _show_end(outcome, one_line(program[0]))
    sys.exit(_exit_status(outcome))


def _try_to_open(device: str) -> None:
    open_device(device)


def _say(line: str) -> None:
    """Standard output is the program's alone."""
    say(line, err=True)


def _show_profile(profile: dict[str, KernelTotals]) -> None:
    rows = []
    for name, totals in sorted(profile.items(), key=lambda item: -item[1].instructions):
        counts = (totals.launches, totals.instructions, totals.bytes_read, totals.bytes_written, totals.bank_conflicts)
        rows.append((*(f"{count:,}" for count in counts), short_name(name)))
    header = ("launches", "instructions", "bytes read", "bytes written", "bank conflicts", "kernel")
    show_table(header, rows, err=True)


def _show_summary(summary: Summary, options: Options) -> None:
    launches = f"{summary.launches:,} launch{'' if summary.launches == 1 else 'es'}"
    if summary.not_shown:
        counts = join(f"{count:,} more of {rule}" for rule, count in summary.not_shown.items())
        _say(f"... and {counts}; --all shows them all")
    if summary.faults or summary.failed_checks:
        failures = {"faulted": summary.faults, "failed a check": summary.failed_checks}
        _say(f"of {launches}, {join(f'{count:,} {what}' for what, count in failures.items() if count)}")
    elif (options.check or options.pedantic) and summary.launches:
        hidden = f", with {plural(summary.hidden_notes, 'note')} hidden: --pedantic shows notes"
        _say(f"the checks passed on {launches}{hidden if summary.hidden_notes else ''}")
    if summary.has_timed_events:
        _say("note: the program's events have timed the emulator, which says nothing of a GPU's time")


def _show_end(outcome: Outcome, name: str) -> None:
    if outcome.interrupted_by:
        return
    if outcome.status < 0:
        if -outcome.status not in (signal.SIGINT, signal.SIGPIPE):
            _say(f"{name} was killed by {signal_name(-outcome.status)}")
        if outcome.status == -signal.SIGSEGV and outcome.summary.processes and not outcome.summary.findings:
            _say("note: one cause is host code that uses memory from hipMalloc directly, as only some GPUs allow")
    elif not outcome.summary.processes:
        _say(f"note: {name} made no call to HIP through libamdhip64.so")


def _exit_status(outcome: Outcome) -> int:
    if outcome.interrupted_by:
        return _KILLED + outcome.interrupted_by
    if outcome.status < 0:
        return _KILLED - outcome.status
    return FAILED if outcome.status == 0 and outcome.summary.has_failed else outcome.status
