"""One half of a barrier is missing, on gfx12.

There a barrier is `s_barrier_signal -1` and then `s_barrier_wait -1` (RDNA4 manual 5.6). A wait with no signal before it
never ends. A signal with no wait after it holds no wave back, and can leave the barrier unusable. Lint reports these where
they happen on every path.

For example, on gfx1201:

    s_barrier_signal -1

Write instead:

    s_barrier_signal -1
    s_barrier_wait -1
"""

from collections.abc import Iterator

from gcnasm.analysis import Block
from gcnasm.diagnostics import Diagnostic
from gcnasm.isa import Flow, Form, Trait
from gcnasm.rules.function import Function

NAME = "split-barrier"
_NO_SIGNAL = -1  # in place of a node
_Signals = frozenset[int]  # on each path, the signal that has not been waited for


def check_function(function: Function) -> Iterator[Diagnostic]:
    graph = function.graph
    if function.kernel is None or graph.unfollowed or not graph.nodes_of(_is_half):
        return
    findings: dict[Block, list[Diagnostic]] = {}

    def through(block: Block, signals: _Signals) -> _Signals:
        findings[block] = []
        for node in block.nodes:
            form = function[node].form
            is_wait = _is_half(form) and form.operation.has(Trait.AWAITS_BARRIER)
            is_signal = _is_half(form) and not is_wait
            if is_wait and signals == {_NO_SIGNAL}:
                findings[block].append(_lone_wait(function, node))
            elif (is_signal or form.operation.flow is Flow.END) and _NO_SIGNAL not in signals:
                findings[block].append(_lone_signal(function, min(signals), node))
            if is_wait or is_signal:
                signals = frozenset({node if is_signal else _NO_SIGNAL})
        return signals

    graph.solve_forward(frozenset({_NO_SIGNAL}), through, frozenset.union)
    yield from (finding for block in graph.blocks for finding in findings[block])


def _is_half(form: Form) -> bool:
    return form.operation.has(Trait.ARRIVES) != form.operation.has(Trait.AWAITS_BARRIER)


def _lone_wait(function: Function, node: int) -> Diagnostic:
    signal = "s_barrier_signal -1"
    message = "this wave has not signalled the barrier that it waits for, so it waits for ever"
    return function.finding(node, NAME, message, f"put `{signal}` before it", insert=(signal,))


def _lone_signal(function: Function, signal: int, reached: int) -> Diagnostic:
    message = f"{function[signal].mnemonic} has no s_barrier_wait after it, so this wave does not wait for the others"
    note = function.note(reached, f"the wave reaches {function[reached].mnemonic} first")
    return function.finding(signal, NAME, message, "put `s_barrier_wait -1` after it", note)
