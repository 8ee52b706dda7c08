"""A path through a kernel has no `s_endpgm`.

The wave runs on into whatever follows the kernel in memory.

For example:

    s_cbranch_execz done
    s_endpgm
    done: v_mov_b32 v1, 0

Write instead:

    s_cbranch_execz done
    s_endpgm
    done: v_mov_b32 v1, 0
    s_endpgm
"""

from collections.abc import Iterator

from gcnasm.diagnostics import Diagnostic
from gcnasm.rules.function import Function

NAME = "missing-endpgm"
_STOP_THE_WAVE = ("s_trap", "s_sethalt")


def check_function(function: Function) -> Iterator[Diagnostic]:
    kernel = function.kernel
    graph = function.graph
    if kernel is None:
        return
    if not graph.addresses and not graph.undecoded:
        origin = function.context.descriptor_origin(kernel, "kernel")
        yield function.context.finding(NAME, f"{function.name} has no instructions", origin, kernel=kernel)
    for last in sorted(graph.runs_off):
        node = _before_padding(function, last)
        inst = function[node]
        if inst.operation.name in _STOP_THE_WAVE or graph.in_call[node]:
            continue
        if function.paths.can_fall_through(last):
            message = f"after {inst.mnemonic}, the wave can run past the end of {function.name}"
            yield function.finding(node, NAME, message, "end this path with s_endpgm")


def _is_padding(function: Function, node: int) -> bool:
    """Whether it is s_code_end, or a nop with which an alignment directive fills its gap."""
    name = function[node].operation.name
    is_written = function.is_written_as_instruction(function.graph.addresses[node])
    return name == "s_code_end" or (name == "s_nop" and not is_written)


def _before_padding(function: Function, node: int) -> int:
    graph = function.graph
    while _is_padding(function, node):
        earliest = min(graph.predecessors[node], default=node)
        if earliest >= node:
            break
        node = earliest
    return node
