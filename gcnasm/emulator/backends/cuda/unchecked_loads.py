"""Loads whose lanes that could not be served in line are still to be served.

A branch after each load would have a warp work out one address at a time. So a few neighbouring loads share one branch,
which comes before anything could tell: only arithmetic on other registers lies between them.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, NamedTuple

from gcnasm.emulator.ir import U32, Bool, slots
from gcnasm.emulator.ir.ops import Op, Place
from gcnasm.emulator.semantics import memory

if TYPE_CHECKING:
    from gcnasm.emulator.backends.cuda.warp import Warp

# Their addresses take up registers until the branch.
MOST_LOADS = 4
_MOST_OPS_AFTER_A_LOAD = 16


class Load(NamedTuple):
    results: Sequence[int]  # vector slots
    is_incomplete: Bool  # in this thread
    again: Callable[[], list[U32]]  # makes the whole load in a way that always works, and gives each result's halves


class UncheckedLoads:
    def __init__(self, warp: Warp) -> None:
        self._warp = warp
        self._loads: list[Load] = []
        self._ops_since_load = 0

    def add(self, load: Load) -> None:
        self._loads.append(load)
        self._ops_since_load = 0
        if len(self._loads) == MOST_LOADS or max(load.results) >= slots.VECTOR_TEMPS:
            self.settle()

    def before(self, op: Op) -> None:
        """Settles them, unless the op can go first."""
        if not self._loads:
            return
        self._ops_since_load += 1
        ports = [(port, slot) for port, slot in (*op.inputs(), *op.outputs()) if port.place is Place.VECTOR]
        used = {slot + dword for port, slot in ports for dword in range(port.dwords)}
        can_go_first = (op.type.compute or memory.load.made(op)) and used.isdisjoint(self._results())
        if not can_go_first or self._ops_since_load > _MOST_OPS_AFTER_A_LOAD:
            self.settle()

    def settle(self) -> None:
        if not self._loads:
            return
        warp = self._warp
        results = self._results()
        loads, self._loads = self._loads, []
        halves = warp.fn.choose(
            reduce(or_, (load.is_incomplete for load in loads)),
            lambda: [half for load in loads for half in load.again()],
            lambda: [half for slot in results for half in warp.vector(slot)],
            likely=False,
        )
        warp.set_vectors(results, halves)

    def _results(self) -> list[int]:
        return [slot for load in self._loads for slot in load.results]
