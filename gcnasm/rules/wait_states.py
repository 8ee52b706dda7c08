"""Two instructions stand closer than the hardware allows.

For some pairs the hardware does not notice that the second depends on the first, and software must leave wait states
between them on every path. Any instruction is one wait state, and `s_nop N` is N + 1. The pairs are the rows of
`isa_tables/hazards.toml`. A pair is only a warning where LLVM waits and AMD's hand-written kernels do not. `--fix`
puts in the `s_nop`.
"""

from collections.abc import Iterator
from typing import NamedTuple

from gcnasm.diagnostics import Diagnostic, plural
from gcnasm.isa import registers as reg
from gcnasm.isa.hazards import Hazard, Side, hazards_of, is_of, wait_states
from gcnasm.rules.context import Function

NAME = "wait-states"
_LONGEST_NOP = 8


class _Shortfall(NamedTuple):
    missing: int
    is_certain: bool
    found: int
    first: int
    registers: int
    hazard: str


def check_function(routine: Function) -> Iterator[Diagnostic]:
    worst: dict[int, _Shortfall] = {}
    for hazard in hazards_of(routine.target):
        for second, shortfall in _pairs(routine, hazard):
            worst[second] = max(shortfall, worst.get(second, shortfall))
    mended = 0  # the nops for one instruction also serve those that follow it in a straight line
    for node, (missing, is_certain, found, first, registers, name) in sorted(worst.items()):
        if node and first < mended <= node and missing <= worst[mended].missing and _is_straight(routine, mended, node):
            continue
        mended = node
        through = f" ({reg.describe_registers(registers)})" if 0 < registers < 1 << reg.END else ""
        message = (
            f"{routine[node].mnemonic} needs {plural(found + missing, 'wait state')} after {routine[first].mnemonic}"
            f"{through} on {routine.target.name}, and there {'is' if found == 1 else 'are'} {found}"
        )
        nops = tuple(f"s_nop {min(left, _LONGEST_NOP) - 1}" for left in range(missing, 0, -_LONGEST_NOP))
        hint = f"put `{'`, `'.join(nops)}` before it, or {plural(missing, 'independent instruction')}"
        note = routine.note(first, f"{name}: the first is `{routine.text(first)}`")
        yield routine.finding(
            node, NAME, message, hint, note, severity="error" if is_certain else "warning", insert=nops
        )


def _is_straight(routine: Function, start: int, end: int) -> bool:
    return all(routine.graph.predecessors[node + 1] == [node] for node in range(start, end))


def _pairs(routine: Function, hazard: Hazard) -> Iterator[tuple[int, _Shortfall]]:
    """Starts from whichever side is rarer, and walks toward the other for as far as the hazard reaches."""
    graph, instructions = routine.graph, routine.graph.instructions

    def count(side: Side) -> int:
        return sum(len(nodes) for form, nodes in graph.by_form.items() if is_of(form, side.classes))

    counts = count(hazard.first), count(hazard.second)
    if not all(counts):
        return
    forward = counts[0] < counts[1]
    near, far = (hazard.first, hazard.second) if forward else (hazard.second, hazard.first)
    steps, reach = graph.successors if forward else graph.predecessors, hazard.longest
    far_forms = {form for form in graph.by_form if is_of(form, far.classes)}
    far_masks: dict[int, int] = {}
    for start in graph.nodes_of(lambda form: is_of(form, near.classes)):
        if not (mask := near.registers(instructions[start]) & hazard.only):
            continue
        nearest: dict[int, int] = {}
        pending: list[tuple[int, int, tuple[int, ...]]] = [(node, 0, ()) for node in steps[start]]
        while pending:
            node, distance, passed = pending.pop()
            if nearest.get(node, reach) <= distance:
                continue
            nearest[node], inst = distance, instructions[node]
            if inst.form in far_forms:
                if node not in far_masks:
                    far_masks[node] = far.registers(inst)
                if shared := mask & far_masks[node]:
                    first, second = (start, node) if forward else (node, start)
                    between = [instructions[one] for one in passed[:: 1 if forward else -1]]
                    needed = hazard.needs(instructions[first], between, instructions[second], routine.target)
                    if needed > distance:
                        yield (
                            second,
                            _Shortfall(needed - distance, not hazard.disputed, distance, first, shared, hazard.name),
                        )
            if (distance := distance + wait_states(inst)) < reach and node not in graph.unfollowed:
                pending += [(other, distance, (*passed, node)) for other in steps[node]]
