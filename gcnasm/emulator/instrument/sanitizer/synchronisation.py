"""Tells the accesses by which waves synchronise from those that move data.

The machine code does not say which load was an atomic one in the source. What is done with its value does.
"""

from collections.abc import Iterator

from gcnasm.emulator.instrument.sanitizer.shadow import Action
from gcnasm.emulator.lowering import LoweredKernel
from gcnasm.isa import Direction, Instruction, Space, Trait, Unit
from gcnasm.isa import registers as reg
from gcnasm.isa.flow import successors, transfers_control

_MOST_FOLLOWED = 100  # instructions after a load
_ADDRESS_FIELDS = ("addr", "saddr", "srsrc", "soffset")
_EXEC = reg.span(reg.EXEC, 2)


def bypasses_caches(inst: Instruction) -> bool:
    """Whether a load from global memory can see what another workgroup has just written."""
    return inst.operation.unit is Unit.VMEM and inst.passes_nearest_cache


def compared_registers(inst: Instruction) -> int:
    """The set that a compare-and-swap compares memory with. Any other instruction has none."""
    access = inst.operation.memory
    if not (access and access.atomic):
        return 0
    if access.atomic.name == "cmpst":
        return inst.mask("data0")
    if access.atomic.name == "cmpstore":
        return inst.mask("data1")
    data = inst.operand("data")
    if access.atomic.name != "cmpswap" or data is None:
        return 0
    dwords = access.size // 4
    return reg.span(data.code + dwords, dwords)


class Synchronisation:
    """Chooses the Action of each access of one kernel."""

    def __init__(self, lowered: LoweredKernel) -> None:
        self._lowered = lowered
        self.has_compare_and_swap = False  # the owner says so, as it finds code

    def action_of(self, inst: Instruction, address: int, direction: Direction) -> Action:
        if direction is Direction.STORE:
            return Action.WRITE
        if direction is Direction.ATOMIC:
            return Action.ATOMIC_POLL if self._is_polled(inst, address) else Action.ATOMIC
        if self._is_polled(inst, address) or (bypasses_caches(inst) and self._decides_a_branch(inst, address)):
            return Action.POLL
        if bypasses_caches(inst):
            return Action.ATOMIC_READ
        may_be_stale = (self._is_expected_value, self._guards_a_swap, self._is_discarded)
        if self.has_compare_and_swap and any(test(inst, address) for test in may_be_stale):
            return Action.ATOMIC_READ
        return Action.READ

    def _is_polled(self, inst: Instruction, address: int) -> bool:
        """Whether it decides a polling loop, or is the first round of one, which compilers put before the loop."""
        for poll in self._lowered.polls.values():
            if not poll.start - 4 * _MOST_FOLLOWED <= address <= poll.branch:
                continue
            body = list(self._instructions(poll.start, poll.branch))
            if any(step.operation.has(Trait.AWAITS_BARRIER) for step in body):
                continue
            if any(_is_same_access(inst, step) for step in body) and self._decides_a_branch(inst, address):
                return True
        return False

    def _instructions(self, first: int, last: int) -> Iterator[Instruction]:
        while first <= last and (inst := self._lowered.instruction(first)):
            yield inst
            first += inst.size

    def _decides_a_branch(self, load: Instruction, address: int) -> bool:
        return any(transfers_control(inst) and inst.reads & held for inst, held in self._users(load, address))

    def _is_expected_value(self, load: Instruction, address: int) -> bool:
        """Whether a compare-and-swap goes on to check what it has loaded, so that a stale value does no harm."""
        users = self._users(load, address, copies_only=True)
        return any(compared_registers(inst) & held for inst, held in users)

    def _guards_a_swap(self, load: Instruction, address: int) -> bool:
        """Whether it decides which lanes try a compare-and-swap, as in a hash table such as rocSPARSE's."""
        return any(compared_registers(inst) and held & _EXEC for inst, held in self._users(load, address))

    def _is_discarded(self, load: Instruction, address: int) -> bool:
        """Whether it is overwritten unread, as is the load of C before the swaps with which Tensile adds to it."""
        users = list(self._users(load, address))
        is_whole = len(users) < _MOST_FOLLOWED and not any(transfers_control(inst) for inst, _ in users)
        return is_whole and not any(inst.reads & held for inst, held in users)

    def _users(
        self, load: Instruction, address: int, *, copies_only: bool = False
    ) -> Iterator[tuple[Instruction, int]]:
        """The instructions soon after a load, each with the registers that hold what has been made of its value."""
        pending = [(address + load.size, load.writes, frozenset[int]())]
        seen: set[tuple[int, int]] = set()
        while pending and len(seen) < _MOST_FOLLOWED:
            address, held, spilled = pending.pop(0)
            inst = self._lowered.instruction(address)
            if inst is None or not (held or spilled) or (address, held) in seen:
                continue
            seen.add((address, held))
            yield inst, held
            passes_on = inst.operation.has(Trait.COPY, Trait.PICKS_PARTS) if copies_only else not inst.operation.memory
            takes_value = passes_on and bool(inst.reads & held)
            if _is_spill_or_reload(inst) and inst.writes:
                takes_value = inst.offset in spilled
            elif _is_spill_or_reload(inst):
                spilled = spilled | {inst.offset} if inst.mask("data") & held else spilled - {inst.offset}
            held = held | inst.writes if takes_value else held & ~inst.writes
            pending += [(successor, held, spilled) for successor in successors(inst, address)]


def _is_spill_or_reload(inst: Instruction) -> bool:
    """Whether it reaches a fixed place on the stack. Without optimisation, every value goes there between blocks."""
    access = inst.operation.memory
    if access is None or inst.operation.unit is not Unit.VMEM:
        return False
    return access.space in (Space.SCRATCH, Space.BUFFER) and inst.operand("addr") is None


def _is_same_access(first: Instruction, second: Instruction) -> bool:
    is_same_place = first.mask(*_ADDRESS_FIELDS) == second.mask(*_ADDRESS_FIELDS) and first.offset == second.offset
    return first.operation is second.operation and is_same_place
