"""Which values of EXEC are known to lie within which others.

The lanes in a mask are not known before a kernel runs, but how masks nest is. Each place that gives EXEC a new value
makes a *region*, named by a chain of such places from the outermost in. `()` is every lane that the wave has, and the
lanes of `(4, 9)` are among those of `(4,)`. Masks are followed through the SGPRs that save and restore them.
"""

from collections.abc import Callable
from typing import NamedTuple

from gcnasm.analysis.graph import Block, Graph
from gcnasm.isa import Instruction, Operand
from gcnasm.isa import registers as reg

Region = tuple[int, ...]
EVERY_LANE: Region = ()
_EXEC = reg.span(reg.EXEC, 2)
_COMPARES = ("v_cmp_", "v_cmpx_")


class _Mask(NamedTuple):
    """A lane mask: some of a region's lanes, or if `is_whole` all of them. With no region it is known to be 0."""

    region: Region | None
    is_whole: bool = False


_UNKNOWN = _Mask(EVERY_LANE)
_Masks = dict[int, _Mask]  # by the first register of a pair; EXEC is always there


def is_within(inner: Region, outer: Region) -> bool:
    return inner[: len(outer)] == outer


def outside(region: Region, place: int) -> Region:
    """The innermost region around this one that is not made at a place. A loop makes that one anew each time round."""
    return region[: region.index(place)] if place in region else region


def start_of(block: Block) -> int:
    """The place that stands for a block's start, where different masks may meet. Any other place is a node."""
    return -1 - block.order


class ExecRegions:
    """The region in which each node runs, and that in which each block ends."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self.at_node: dict[int, Region] = {}
        self.at_end: dict[Block, Region] = {}
        for block, masks in graph.solve({reg.EXEC: _Mask(EVERY_LANE, True)}, self._through, _meet):
            self.at_end[block] = _exec_region(self._through(block, masks))

    def _through(self, block: Block, masks: _Masks) -> _Masks:
        masks = _with_exec_named(masks, start_of(block))
        for node in block.nodes:
            self.at_node[node] = _exec_region(masks)
            inst = self._graph.instructions[node]
            if node in self._graph.unfollowed:  # a function that is called leaves EXEC as it was, but not the SGPRs
                masks = {reg.EXEC: masks[reg.EXEC]}
            elif inst.writes & reg.SCALARS:
                kept = {code: mask for code, mask in masks.items() if not inst.writes & reg.span(code, 2)}
                masks = _with_exec_named({reg.EXEC: _UNKNOWN} | kept | _results(inst, masks), node)
        return masks


def _exec_region(masks: _Masks) -> Region:
    return masks[reg.EXEC].region or EVERY_LANE


def _with_exec_named(masks: _Masks, place: int) -> _Masks:
    """Makes a new region at this place, unless EXEC is the whole of one already."""
    if masks[reg.EXEC].is_whole:
        return masks
    renewed = {
        code: _Mask(outside(mask.region, place)) if mask.region and place in mask.region else mask
        for code, mask in masks.items()
    }
    return renewed | {reg.EXEC: _Mask((*_exec_region(renewed), place), True)}


def _results(inst: Instruction, masks: _Masks) -> _Masks:
    """The masks that an instruction writes, as far as anything is known of them."""
    current = masks[reg.EXEC]
    if inst.mnemonic.startswith(_COMPARES):  # an inactive lane's bit is 0
        written = [inst.operands[0].code, reg.EXEC] if inst.writes & _EXEC else [inst.operands[0].code]
        return dict.fromkeys(written, _Mask(current.region))
    sources = [_value(operand, masks) for operand in inst.operands[1:]]
    if inst.mnemonic == "s_mov_b64":
        return {inst.operands[0].code: sources[0]}
    if combine := _LOGIC.get(inst.mnemonic):
        return {inst.operands[0].code: combine(*sources)}
    if inst.mnemonic.endswith("_saveexec_b64"):
        combine = _LOGIC.get(inst.mnemonic.replace("_saveexec", ""))
        return {inst.operands[0].code: current, reg.EXEC: combine(sources[0], current) if combine else _UNKNOWN}
    return {}


def _value(operand: Operand, masks: _Masks) -> _Mask:
    if operand.constant == 0:
        return _Mask(None)
    if operand.constant == -1:
        return _Mask(EVERY_LANE, True)
    return masks.get(operand.code, _UNKNOWN)


def _and(first: _Mask, second: _Mask) -> _Mask:
    if first.region is None or second.region is None:
        return _Mask(None)
    return _Mask(max(first.region, second.region, key=len))


def _and_not(first: _Mask, second: _Mask) -> _Mask:
    return _Mask(first.region)


def _either(first: _Mask, second: _Mask) -> _Mask:
    """Some of the lanes of two masks."""
    if first.region is None or second.region is None:
        return _Mask(second.region if first.region is None else first.region)
    around = first.region
    while not is_within(second.region, around):
        around = around[:-1]
    return _Mask(around)


def _or(first: _Mask, second: _Mask) -> _Mask:
    whole = _Mask(_either(first, second).region, True)
    return whole if whole in (first, second) else _either(first, second)


_LOGIC: dict[str, Callable[[_Mask, _Mask], _Mask]] = {
    "s_and_b64": _and,
    "s_andn2_b64": _and_not,
    "s_or_b64": _or,
    "s_xor_b64": _either,
}


def _meet(ours: _Masks, theirs: _Masks) -> _Masks:
    return {
        code: mask if mask == theirs[code] else _either(mask, theirs[code])
        for code, mask in ours.items()
        if code in theirs
    }
