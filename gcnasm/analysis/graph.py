"""The control-flow graph of all that can run from one entry.

A node is an instruction in a calling context, so a subroutine appears once for each call and its return goes back to
the right place. A computed jump is followed when its register is known to hold code addresses, made by s_getpc_b64
and constants. Nodes in a straight line are then grouped into blocks.
"""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from gcnasm.codeobject import CodeObject
from gcnasm.isa import Form, Instruction, decoder_for
from gcnasm.isa import registers as reg
from gcnasm.isa.flow import is_computed_jump, successors, transfers_control

S = TypeVar("S")
Context = tuple[int, ...]  # return addresses
Known = dict[int, frozenset[int]]  # the code addresses that an SGPR may hold

_DEEPEST_CALLS = 8
_MOST_COPIES = 300_000  # nodes inside calls
_MOST_TARGETS = 256


@dataclass(eq=False)
class Block:
    nodes: list[int]
    order: int = 0
    successors: list["Block"] = field(default_factory=list)


class Graph:
    """Nodes are numbered from 0, the entry. `stops` holds the addresses into which control must not fall."""

    def __init__(self, code: CodeObject, entry: int, stops: frozenset[int] = frozenset()) -> None:
        self.addresses: list[int] = []
        self.instructions: list[Instruction] = []
        self.successors: list[list[int]] = []
        self.in_call: list[bool] = []
        self.unfollowed: set[int] = set()  # nodes that jump or call to a place that is unknown, or one of several
        self.runs_off: set[int] = set()  # nodes after which the code ends
        self.undecoded: set[int] = set()  # addresses
        self._code, self._stops = code, stops
        self._explore(entry)

    def _explore(self, entry: int) -> None:
        decode, section = decoder_for(self._code.target).decode, None
        numbers: dict[tuple[int, Context], int] = {}
        seen: list[Known] = []
        copies = 0
        pending: list[tuple[int | None, int, Context, Known]] = [(None, entry, (), {})]
        while pending:
            before, address, context, known = pending.pop()
            node = numbers.get((address, context))
            if node is None:
                if section is None or not section.holds(address, 4):
                    section = self._code.section_at(address, 4)
                if section is None or not section.is_code or address % 4:
                    self.runs_off.update([before] if before is not None else ())
                    continue
                if (inst := decode(section.data, address - section.address)) is None:
                    self.undecoded.add(address)
                    continue
                node = numbers[address, context] = len(self.addresses)
                self.addresses.append(address)
                self.instructions.append(inst)
                self.successors.append([])
                self.in_call.append(bool(context))
                seen.append(known)
                copies += bool(context)
                changed = True
            else:
                known = _merged(seen[node], known)
                changed, seen[node] = known != seen[node], known
            if before is not None and node not in self.successors[before]:
                self.successors[before].append(node)
            if changed:
                after = self._track(self.instructions[node], address, known)
                edges = self._edges(node, context, known, may_call=copies < _MOST_COPIES)
                pending += [(node, target, inside, after if keeps else {}) for target, inside, keeps in reversed(edges)]

    def _edges(self, node: int, context: Context, known: Known, *, may_call: bool) -> list[tuple[int, Context, bool]]:
        """Each address that can come next, with its context and whether registers keep their values on the way."""
        inst, address = self.instructions[node], self.addresses[node]
        following, targets = address + inst.size, None
        if not transfers_control(inst):
            targets = [following]
        elif inst.mnemonic in ("s_call_b64", "s_swappc_b64"):
            callees = successors(inst, address)[1:] or sorted(known.get(inst.operands[1].code, ()))
            if callees and may_call and len(context) < _DEEPEST_CALLS and following not in context:
                return [(callee, (*context, following), True) for callee in callees]
            self.unfollowed.add(node)
            return [(following, context, False)] * (following not in self._stops)
        elif not is_computed_jump(inst):
            targets = successors(inst, address)
        elif inst.mnemonic == "s_setpc_b64" and inst.operands[0].code in known:
            targets = [one for one in sorted(known[inst.operands[0].code]) if self._code.section_at(one, 4)]
            if len(targets) != 1:  # the code there is checked, but which way leads where is not known
                self.unfollowed.add(node)
            return [(target, context, True) for target in targets]
        elif inst.mnemonic == "s_setpc_b64" and context:
            return [(context[-1], context[:-1], True)] * (context[-1] not in self._stops)
        else:
            self.unfollowed.add(node)
            return []
        if following in targets and following in self._stops and inst.mnemonic != "s_branch":
            self.runs_off.add(node)
            targets.remove(following)
        return [(target, context, True) for target in targets]

    def _track(self, inst: Instruction, address: int, known: Known) -> Known:
        name = inst.mnemonic
        if name != "s_getpc_b64" and not (known and inst.writes & reg.SCALARS):
            return known
        values: set[int] = set()
        sources = [known[one.code] for one in inst.operands[1:] if one.code in known]
        if name == "s_getpc_b64":
            values = {address + inst.size}
        elif (
            name in ("s_mov_b32", "s_mov_b64", "s_cselect_b32", "s_cselect_b64")
            and len(sources) == len(inst.operands) - 1
        ):
            values = set().union(*sources)
        elif name in ("s_add_u32", "s_add_i32", "s_sub_u32", "s_sub_i32") and len(sources) == 1:
            steps = [step for one in inst.operands[1 + ("sub" in name) :] if (step := one.constant) is not None]
            values = {
                (value + (-step if "sub" in name else step)) % (1 << 32) for value in sources[0] for step in steps
            }
        elif name == "s_load_dwordx2" and sources and inst.operand("offset"):  # through the global offset table
            slots = {one.offset: one.symbol.address + one.addend for one in self._code.relocations}
            values = {slots[value + inst.offset] for value in sources[0] if value + inst.offset in slots}
        kept = {code: held for code, held in known.items() if not inst.writes >> code & 1}
        return kept | {inst.operands[0].code: frozenset(values)} if values else kept

    @cached_property
    def predecessors(self) -> list[list[int]]:
        result: list[list[int]] = [[] for _ in self.addresses]
        for node, following in enumerate(self.successors):
            for other in following:
                result[other].append(node)
        return result

    @cached_property
    def by_form(self) -> dict[Form, list[int]]:
        result = defaultdict(list)
        for node, inst in enumerate(self.instructions):
            result[inst.form].append(node)
        return result

    def nodes_of(self, wanted: Callable[[Form], object]) -> list[int]:
        return sorted(node for form, nodes in self.by_form.items() if wanted(form) for node in nodes)

    @cached_property
    def blocks(self) -> list[Block]:
        """In reverse postorder: each before its successors, loops aside."""
        before, after = self.predecessors, self.successors
        heads = {
            node: Block([node])
            for node, some in enumerate(before)
            if not node or len(some) != 1 or len(after[some[0]]) != 1
        }
        for block in heads.values():
            while len(following := after[block.nodes[-1]]) == 1 and following[0] not in heads:
                block.nodes.append(following[0])
            block.successors = [heads[node] for node in following]
        finished: list[Block] = []
        stack = [(heads[0], reversed(heads[0].successors))] if heads else []
        entered = {block for block, _ in stack}
        while stack:
            if (child := next((one for one in stack[-1][1] if one not in entered), None)) is None:
                finished.append(stack.pop()[0])
            else:
                entered.add(child)
                stack.append((child, reversed(child.successors)))
        for order, block in enumerate(reversed(finished)):
            block.order = order
        return finished[::-1]

    def solve(
        self, first: S, transfer: Callable[[Block, S], S], join: Callable[[S, S], S]
    ) -> Iterator[tuple[Block, S]]:
        """Forward dataflow. Gives each block, in order, with the state at its start once nothing changes any more."""
        states = dict.fromkeys(self.blocks[:1], first)
        queue, queued = [0] * len(states), {0}
        while queue:
            block = self.blocks[heapq.heappop(queue)]
            queued.discard(block.order)
            result = transfer(block, states[block]) if block.successors else first
            for other in block.successors:
                merged = join(states[other], result) if other in states else result
                if other not in states or merged != states[other]:
                    states[other] = merged
                    if other.order not in queued:
                        queued.add(other.order)
                        heapq.heappush(queue, other.order)
        return ((block, states[block]) for block in self.blocks)


def _merged(ours: Known, theirs: Known) -> Known:
    both = {code: values | theirs[code] for code, values in ours.items() if code in theirs}
    return {code: values for code, values in both.items() if len(values) <= _MOST_TARGETS}
