"""How many rounds of a short counted loop to write out ahead of it.

Each copy keeps its branch, so any number is right. With the true one, LLVM folds the branches and drops the loop, and NVIDIA's
compiler can then begin one round's loads during the arithmetic of the round before.
"""

import math
from collections.abc import Mapping

from gcnasm.emulator.backends.cuda.flow import KernelFlow, Known
from gcnasm.emulator.ir.ops import Op, Place
from gcnasm.isa import registers as reg

_MOST_IN_ONE_LOOP = 1500  # instructions, in all the copies
_MOST_IN_KERNEL = 3000


def rounds_to_peel(flow: KernelFlow, known_scalars: Mapping[int, Known]) -> dict[int, int]:
    """By the address of each block that goes back to its own start. `known_scalars` has what is known there."""
    peeled = {}
    room = _MOST_IN_KERNEL
    for start in sorted(flow.loop_heads):
        if start not in flow.successors(start):
            continue
        entries = [before for before in known_scalars if before != start and start in flow.successors(before)]
        if len(entries) != 1 or entries[0] > start:  # then an outer loop may need this one's poll
            continue
        block = flow.lowered.blocks[start]
        at_entry = flow.known_after(entries[0], known_scalars[entries[0]])
        rounds = _likely_rounds(block.ops, {**flow.lowered.constant_dwords(), **at_entry})
        size = rounds * len(block.addresses)
        if 0 < size <= min(room, _MOST_IN_ONE_LOOP):
            peeled[start] = rounds
            room -= size
    return peeled


def _likely_rounds(ops: list[Op], known: Known) -> int:
    """For a counter that goes from a constant to a constant in equal steps. Otherwise it gives 0."""
    writers = {slot: op for op in ops for port, slot in op.outputs() if port.place is Place.SCALAR}
    comparison = writers.get(reg.SCC)
    if comparison is None or not comparison.type.name.startswith("s_cmp"):
        return 0
    counter, bound = (slot for _, slot in comparison.inputs())
    stepping = writers.get(counter)
    if stepping is None or not stepping.type.name.startswith(("s_add", "s_sub")):
        return 0
    steps = [slot for _, slot in stepping.inputs() if slot != counter]
    if (
        len(steps) != 1
        or any(slot in writers for slot in (bound, *steps))
        or not {counter, bound, *steps} <= known.keys()
    ):
        return 0
    step = _magnitude(known[steps[0]])
    return math.ceil(_magnitude(known[bound] - known[counter]) / step) if step else 0


def _magnitude(dword: int) -> int:
    return min(dword % 2**32, -dword % 2**32)
