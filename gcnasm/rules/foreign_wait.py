"""A wait is written as a number that was made for another family of GPUs.

The counters lie in other bits of `s_waitcnt` on gfx11 than before it. So 0xc07f, which is `lgkmcnt(0)` on gfx9, is
`vmcnt(48) lgkmcnt(7)` there, and waits for next to nothing. Lint reports a number that makes little sense on the target,
that is plain on another family, and that waits for less than it would there. `--fix` names the counters.

gfx12 ignores the operand of `s_waitcnt` and waits for everything (RDNA4 manual 16.5). That is only slow, and is a note.

For example, on gfx1100:

    s_waitcnt 0xc07f

Write instead:

    s_waitcnt lgkmcnt(0)
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from gcnasm.diagnostics import Diagnostic, Fix
from gcnasm.frontend import Kind
from gcnasm.isa import all_targets
from gcnasm.isa.counters import Wait, WaitInstruction, wait_instructions, waited_for
from gcnasm.rules.function import Function

NAME = "foreign-wait"
_WAIT = "s_waitcnt"
_ONE_OF_EACH_LAYOUT = {"gfx9": "gfx900", "gfx10": "gfx1030", "gfx11": "gfx1100"}
_EXPORTS = "expcnt"  # which a compute kernel has no cause to wait for


class Misreading(NamedTuple):
    """A wait's number, as the family that it was made for reads it."""

    meant: str  # the operands that say the same on any family
    explanation: str


def check_function(function: Function) -> Iterator[Diagnostic]:
    nodes = function.graph.nodes_of(lambda form: form.operation.name == _WAIT)
    if nodes and not wait_instructions(function.target)[_WAIT].used_bits:
        message = f"on {function.target.name}, s_waitcnt ignores its operand and waits for everything"
        hint = "wait for one counter, with s_wait_loadcnt, s_wait_dscnt, s_wait_kmcnt or s_wait_storecnt"
        yield from (function.finding(node, NAME, message, hint, severity="note") for node in nodes)
        return
    for node in nodes:
        misreading = misread_wait(function, node)
        if misreading is None or any(use.last_wait == node for use in function.early_uses):
            continue  # the finding for the early use says it
        message = f"this wait may be for another family: {misreading.explanation}"
        finding = function.finding(node, NAME, message, f"write `{_WAIT} {misreading.meant}`", severity="warning")
        yield _with_fix(function, node, finding, misreading)


def misread_wait(function: Function, node: int) -> Misreading | None:
    """What another family makes of an s_waitcnt, if it seems to have been meant so."""
    inst = function[node]
    own = wait_instructions(function.target).get(inst.operation.name)
    if inst.operation.name != _WAIT or own is None or not own.used_bits:
        return None
    number = inst.field("simm16")
    has_stray_bits = bool(number & ~own.used_bits)
    if _is_plain(own, number) or not (has_stray_bits or _is_written_as_number(function, node)):
        return None
    actual = _by_name(own.read(number))
    for family, processor in _ONE_OF_EACH_LAYOUT.items():
        other = wait_instructions(all_targets()[processor])[_WAIT]
        meant = waited_for(other.read(number))
        if _is_plain(other, number) and any(actual[name] > limit for name, limit in _by_name(meant).items()):
            here = f"{own.named(own.read(number))} on {function.target.name}"
            return Misreading(other.named(meant), f"{number:#x} is {other.named(meant)} on {family}, and {here}")
    return None


def _by_name(wait: Wait) -> dict[str, int]:
    return {counter.name: limit for counter, limit in wait.items()}


def _is_plain(instruction: WaitInstruction, number: int) -> bool:
    return not number & ~instruction.used_bits and _EXPORTS not in _by_name(waited_for(instruction.read(number)))


def _is_written_as_number(function: Function, node: int) -> bool:
    statement = function.statement(node)
    return statement is not None and "cnt" not in statement.rest


def _with_fix(function: Function, node: int, finding: Diagnostic, misreading: Misreading) -> Diagnostic:
    """Only a number that stands on the line itself can be replaced."""
    statement = function.statement(node)
    if statement is None or statement.kind is not Kind.INSTRUCTION or not statement.rest[:1].isdigit():
        return finding
    origin = statement.origin_of(statement.rest)
    if origin.marked_text != statement.rest:
        return finding
    return replace(finding, origin=origin, fix=Fix(replacement=misreading.meant))
