"""How `run` shows a launch's progress and its profile."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from gcnasm.cli.output import say, show_table
from gcnasm.runtime.launch import Profile

_QUIET_SECONDS = 1
_LINES_SHOWN = 15


@contextmanager
def launch_progress() -> Iterator[Callable[[int, int], None] | None]:
    """On a terminal, a bar that appears once a launch has run for a while."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress

    bar, started = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False), time.monotonic()
    task = bar.add_task("workgroups")
    with ExitStack() as cleanup:

        def update(finished: int, total: int) -> None:
            bar.update(task, completed=finished, total=total)
            if not bar.live.is_started and time.monotonic() - started > _QUIET_SECONDS:
                cleanup.enter_context(bar)

        yield update


def show_profile(profile: Profile) -> None:
    def rows(counts: dict[str, int]) -> list[tuple[str, str, str]]:
        return [(name, f"{count:,}", f"{count / profile.instructions:.1%}") for name, count in counts.items()]

    show_table(("class", "instructions", "share"), rows(profile.by_class))
    show_table(("line", "instructions", "share"), rows(profile.by_line)[:_LINES_SHOWN])
    say(f"memory: {profile.bytes_read:,} bytes read, {profile.bytes_written:,} written")
    say(f"LDS: {profile.lds_bytes_read:,} bytes read, {profile.lds_bytes_written:,} written")
    say(f"LDS bank conflicts: {profile.bank_conflicts:,} extra cycles")
    for line, cycles in list(profile.conflicts_by_line.items())[:_LINES_SHOWN]:
        say(f"  {line}: {cycles:,}")
