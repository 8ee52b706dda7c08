"""Runs the same work in the interpreter alone, and with everything translated at the first chance."""

import math
from contextlib import contextmanager

import pytest

from gcnasm.emulator import Emulator
from gcnasm.emulator.backends.cpu.translator import tiering
from gcnasm.emulator.machine.pacing import Pacing


@contextmanager
def interpreted():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tiering, "WARM_KERNEL", math.inf)
        yield


@contextmanager
def translated(pause=300, samples=2, addresses=range(1 << 32)):
    """Launches pause every so many ops, which is when blocks move on from one tier to the next.

    Only blocks at `addresses` do. It gives a list that grows by the Job of each function that is made.
    """
    jobs, name_of, wanted = [], tiering.Job.name, tiering.Tiering._wanted
    with pytest.MonkeyPatch.context() as patch:
        for module, names, value in (
            (tiering, "WARM_KERNEL HOT_BLOCK VERY_HOT_BLOCK", 1),
            (tiering, "SAMPLES MISSES", samples),
        ):
            for name in names.split():
                patch.setattr(module, name, value)
        patch.setattr(Emulator, "pacing", Pacing(turn=pause, first_slice=pause, shortest_slice=pause, slice_seconds=0))
        patch.setattr(tiering.Job, "name", lambda job: jobs.append(job) or name_of(job))
        patch.setattr(
            tiering.Tiering, "_wanted", lambda self, hot, visits: hot.address in addresses and wanted(self, hot, visits)
        )
        yield jobs
