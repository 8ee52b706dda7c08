"""Which values of EXEC are known to lie within which others.

The lanes in a mask are not known before a kernel runs, but how masks nest is. Each *site* that gives EXEC a new value
makes a *region*, named by a chain of such sites from the outermost in. `()` is every lane that the wave has, and the
lanes of `(4, 9)` are among those of `(4,)`. Masks are followed through the SGPRs that save and restore them.

A site is a node, or the start of a block, where different masks may meet.
"""

from collections.abc import Callable
from typing import NamedTuple

from gcnasm.analysis.graph import Block, Graph
from gcnasm.isa import Instruction, Operand, Trait
from gcnasm.isa import registers as reg

Region = tuple[int, ...]
EVERY_LANE: Region = ()


class _Mask(NamedTuple):
    """What is known of a lane mask: it has some of a region's lanes and no others."""

    region: Region | None  # None if the mask is 0
    is_whole: bool = False  # it has all of them


_EMPTY = _Mask(None)
_UNKNOWN = _Mask(EVERY_LANE)
_FULL = _Mask(EVERY_LANE, is_whole=True)
_Masks = dict[int, _Mask]  # by the first register of each; EXEC is always there


def is_within(inner: Region, outer: Region) -> bool:
    """Whether the lanes of one region are known to be among those of another."""
    return inner[: len(outer)] == outer


def outside(region: Region, site: int) -> Region:
    """The innermost region around this one that is not made at a site. A loop makes that one anew each time round."""
    return region[: region.index(site)] if site in region else region


def start_of(block: Block) -> int:
    """The site for a block's start. It is negative, so that it differs from every node."""
    return -1 - block.order


class ExecRegions:
    """The region in which each node runs, and that in which each block ends."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self.at_node: dict[int, Region] = {}
        self.at_end: dict[Block, Region] = {}
        graph.solve_forward({reg.EXEC: _FULL}, self._through, _join)

    def _through(self, block: Block, masks: _Masks) -> _Masks:
        graph = self._graph
        masks = _with_exec_named(masks, start_of(block))
        for node in block.nodes:
            self.at_node[node] = _exec_region(masks)
            inst = graph.instructions[node]
            if node in graph.unfollowed:  # a function that is called leaves EXEC as it was, but not the SGPRs
                masks = {reg.EXEC: masks[reg.EXEC]}
            elif inst.writes & reg.SCALARS:
                masks = _with_exec_named(self._after_write(inst, masks), node)
        self.at_end[block] = _exec_region(masks)
        return masks

    def _after_write(self, inst: Instruction, masks: _Masks) -> _Masks:
        dwords = self._graph.isa.mask_dwords
        kept = {first: mask for first, mask in masks.items() if not inst.writes & reg.span(first, dwords)}
        return {reg.EXEC: _UNKNOWN} | kept | self._results(inst, masks)

    def _results(self, inst: Instruction, masks: _Masks) -> _Masks:
        """The masks that an instruction writes, as far as anything is known of them."""
        operation = inst.operation
        active = masks[reg.EXEC]
        if operation.has(Trait.COMPARE):
            destinations = [operand.code for operand in inst.operands if "w" in operand.slot.access]
            if inst.writes & self._graph.isa.exec:
                destinations.append(reg.EXEC)
            return dict.fromkeys(destinations, _Mask(active.region))  # an inactive lane's bit is 0
        if not inst.form.is_mask_logic:
            return {}

        destination, *source_operands = inst.operands
        sources = [_mask_in(operand, masks) for operand in source_operands]
        combine = _LOGIC.get(operation.base)
        if operation.has(Trait.COPY):
            return {destination.code: sources[0]}
        if operation.has(Trait.SAVES_EXEC):
            return {destination.code: active, reg.EXEC: combine(sources[0], active) if combine else _UNKNOWN}
        if combine and not operation.has(Trait.EXEC_LOGIC):
            return {destination.code: combine(*sources)}
        return {}


def _exec_region(masks: _Masks) -> Region:
    return masks[reg.EXEC].region or EVERY_LANE


def _with_exec_named(masks: _Masks, site: int) -> _Masks:
    """Makes a new region at this site, unless EXEC is the whole of one already."""
    if masks[reg.EXEC].is_whole:
        return masks
    renewed = dict(masks)
    for first, mask in masks.items():
        if mask.region and site in mask.region:  # it comes from an earlier round of a loop
            renewed[first] = _Mask(outside(mask.region, site))
    renewed[reg.EXEC] = _Mask((*_exec_region(renewed), site), is_whole=True)
    return renewed


def _mask_in(operand: Operand, masks: _Masks) -> _Mask:
    if operand.constant == 0:
        return _EMPTY
    if operand.constant == -1:
        return _FULL
    return masks.get(operand.code, _UNKNOWN)


def _and(first: _Mask, second: _Mask) -> _Mask:
    if first.region is None or second.region is None:
        return _EMPTY
    return _Mask(max(first.region, second.region, key=len))


def _and_not(first: _Mask, second: _Mask) -> _Mask:
    return _Mask(first.region)


def _some_of_both(first: _Mask, second: _Mask) -> _Mask:
    """A mask that has no lane outside two others."""
    if first.region is None:
        return _Mask(second.region)
    if second.region is None:
        return _Mask(first.region)
    around = first.region
    while not is_within(second.region, around):
        around = around[:-1]
    return _Mask(around)


def _or(first: _Mask, second: _Mask) -> _Mask:
    """If one is the whole of a region that holds the other, so is the result. That is how EXEC is restored."""
    some = _some_of_both(first, second)
    whole = _Mask(some.region, is_whole=True)
    return whole if whole in (first, second) else some


_LOGIC: dict[str, Callable[[_Mask, _Mask], _Mask]] = {
    f"s_{name}_b{bits}": combine
    for name, combine in (("and", _and), ("andn2", _and_not), ("or", _or), ("xor", _some_of_both))
    for bits in (32, 64)
}


def _join(first: _Masks, second: _Masks) -> _Masks:
    """What is known where two paths meet."""
    joined = {}
    for register in first.keys() & second.keys():
        is_same = first[register] == second[register]
        joined[register] = first[register] if is_same else _some_of_both(first[register], second[register])
    return joined
