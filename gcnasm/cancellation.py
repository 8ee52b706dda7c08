"""Lets long work be given up from another thread. The work looks, every so often, whether it is still wanted."""

import threading
from contextvars import ContextVar

_stale: ContextVar[threading.Event | None] = ContextVar("stale", default=None)


class Cancelled(BaseException):
    """Nobody wants the result any more. Like KeyboardInterrupt, it is no error of the work's."""


def cancel_when(stale: threading.Event) -> None:
    """Has the work of the present task or thread end soon after an event is set."""
    _stale.set(stale)


def stop_if_cancelled() -> None:
    stale = _stale.get()
    if stale and stale.is_set():
        raise Cancelled
