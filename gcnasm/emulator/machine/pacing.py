"""How long the emulator runs one thing before it attends to another."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Pacing:
    """Lengths in ops, and times in seconds. No correct kernel's result depends on them. Tests shorten them.

    A turn is what one wave runs before the next in its workgroup does. A slice is what a worker runs before it returns
    to Python, where hot blocks are translated, and time-outs and Ctrl-C are noticed.
    """

    turn: int = 50_000  # it is limited so that one wave can wait for another in a loop
    first_slice: int = 30_000  # a launch that ends within it starts no thread
    shortest_slice: int = 1_000_000  # of those after the first
    longest_slice: int = 30_000_000
    slice_seconds: float = 0.01  # slices grow while they take less than this
    # A workgroup that runs for this long may be waiting in a loop that lowering/polling.py does not know, so it gives
    # way too. Each time that happens the next gives way sooner, down to one slice.
    patience: int = 64_000_000
    # How long nothing may change before a deadlock is reported. A host thread could still write what is waited for.
    deadlock_seconds: float = 1.0
