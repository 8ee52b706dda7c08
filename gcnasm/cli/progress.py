"""Progress bars. They go to standard error, and appear only on a terminal."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TypeVar

T = TypeVar("T")

_FEWEST_TRACKED = 3  # items
_QUIET_SECONDS = 1  # of a launch, before its bar appears


def track(items: Iterable[T], total: int, label: str) -> Iterable[T]:
    """The same items, with a bar that counts them if there are several."""
    if total < _FEWEST_TRACKED or not sys.stderr.isatty():
        return items
    from rich import progress
    from rich.console import Console

    return progress.track(items, label, total, console=Console(stderr=True), transient=True)


@contextmanager
def launch_progress() -> Iterator[Callable[[int, int], None] | None]:
    """Gives the `progress` function of a launch, or None off a terminal. Its bar appears if the launch takes long."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    task = bar.add_task("workgroups")
    started = time.monotonic()
    with ExitStack() as cleanup:

        def update(finished: int, total: int) -> None:
            bar.update(task, completed=finished, total=total)
            if not bar.live.is_started and time.monotonic() - started > _QUIET_SECONDS:
                cleanup.enter_context(bar)

        yield update
