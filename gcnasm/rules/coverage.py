"""Says which code the flow rules could not reach, and how much of it there is."""

from collections.abc import Iterator
from typing import NamedTuple

from gcnasm.diagnostics import plural
from gcnasm.diagnostics.wording import share
from gcnasm.isa import Flow, Trait
from gcnasm.rules.context import LintContext
from gcnasm.rules.function import Function

_DWORD = 4  # bytes


class Summary(NamedTuple):
    """What went unchecked in one code object."""

    reasons: list[str]
    instructions: int  # those that were checked, and those that were not
    unchecked: int


class _Gap(NamedTuple):
    """A function whose graph stops short."""

    name: str
    entry: int
    instructions: int  # that it does reach
    reasons: list[str]


class Coverage:
    """Gathers the functions of one code object as they are checked."""

    def __init__(self, context: LintContext) -> None:
        self._context = context
        self._reached: set[int] = set()  # addresses
        self._entries: set[int] = set()
        self._gaps: list[_Gap] = []

    def add(self, function: Function) -> None:
        self._reached.update(function.graph.addresses)
        self._entries.add(function.entry)
        if reasons := list(_reasons(function)):
            self._gaps.append(_Gap(function.name, function.entry, len(set(function.graph.addresses)), reasons))

    def summary(self) -> Summary:
        """Code that nothing reaches counts as unchecked only in a function that has a gap. Elsewhere it is dead."""
        reasons = []
        unchecked = 0
        for gap in self._gaps:
            unreached = self._unreached_after(gap.entry)
            unchecked += unreached
            *others, last = gap.reasons
            if unreached:
                last += f": {share(unreached, unreached + gap.instructions, 'instruction')} of {gap.name}"
            reasons += [*others, last]
        return Summary(reasons, len(self._reached) + unchecked, unchecked)

    def _unreached_after(self, entry: int) -> int:
        """How many instructions no graph has, from an entry to the next. Nops may be padding, and are left out."""
        assert self._context.code
        section = self._context.code.section_at(entry)
        unreached = 0
        address = entry
        while section and section.holds(address, _DWORD) and (address == entry or address not in self._entries):
            inst = self._context.wave_sizes.isa_at(entry).decoder.decode(section.data, address - section.address)
            if inst and inst.bits and address not in self._reached and not inst.operation.has(Trait.HINT):
                unreached += 1
            address += inst.size if inst else _DWORD
        return unreached


def _reasons(function: Function) -> Iterator[str]:
    """One for each kind of place at which the function's graph stops short."""
    graph = function.graph
    jumps = set()
    for node in graph.unfollowed:
        # A function's own return is a jump to its caller, and hides nothing.
        is_return = function.kernel is None and function[node].operation.flow is Flow.INDIRECT_JUMP
        if not is_return:
            jumps.add(graph.addresses[node])
    if jumps:
        yield _reason(function, "a jump that could not be followed", jumps)
    if graph.undecoded:
        yield _reason(function, "bytes that are no instruction", graph.undecoded)


def _reason(function: Function, obstacle: str, addresses: set[int]) -> str:
    first = min(addresses)
    place = function.code.source_map.origin(first) or f"{function.name}{first - function.entry:+#x}"
    reason = f"flow rules did not run on the code behind {obstacle}, at {place}"
    if len(addresses) > 1:
        reason += f", and at {plural(len(addresses) - 1, 'more place')}"
    return reason
