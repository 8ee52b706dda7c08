"""Whether later code can see some bits of a result. Targets differ in what a 16-bit instruction does to the other half."""

from gcnasm.analysis.routing import routing
from gcnasm.isa import Direction, Half, Instruction, Isa
from gcnasm.isa import registers as reg
from gcnasm.porting.subject import Site

LOW_HALF = 0x0000FFFF
HIGH_HALF = 0xFFFF0000


def may_be_read(site: Site, bits: int) -> bool:
    """For the VGPR that an instruction writes. It follows every path, for as long as the register is live."""
    function, start, free = site
    register = function[start].operands[0].code
    own = reg.span(register)
    # With each node goes whether EXEC may have changed, after which a write need not reach the same lanes.
    pending = [(node, False) for node in function.graph.successors[start]]
    seen = set(pending)
    while pending:
        node, has_other_lanes = pending.pop()
        inst = function[node]
        if not free.taken(node) & own:
            continue
        shown = _shown_by(inst, function.isa, register, bits) if (inst.reads | inst.writes) & own else 0
        is_only_kept = bool(inst.writes & own) and shown == bits and not _names_as_source(inst, own)
        is_lost_sight_of = (
            not function.graph.successors[node] or node in function.graph.unfollowed | function.graph.summarised
        )
        if (shown and not is_only_kept) or (is_lost_sight_of and free.live_after(node) & own):
            return True
        if inst.writes & own and not shown and not has_other_lanes and not inst.form.is_dpp:
            continue
        has_other_lanes = has_other_lanes or bool(inst.writes & function.isa.exec)
        following = {(successor, has_other_lanes) for successor in function.graph.successors[node]} - seen
        seen |= following
        pending += following
    return False


def _names_as_source(inst: Instruction, registers: int) -> bool:
    return any(operand.mask & registers for operand in inst.operands[1:])


def _shown_by(inst: Instruction, isa: Isa, register: int, bits: int) -> int:
    """The bits of an instruction's result in which some bits of a register show, or -1 if they may have any effect."""
    own = reg.span(register)
    access = inst.operation.memory
    if access and inst.mask("addr") & own:
        return -1
    if access and access.direction is Direction.STORE and access.size in (1, 2):
        stored = ((1 << (8 * access.size)) - 1) << (16 if access.half is Half.HIGH else 0)
        return -1 if stored & bits else 0
    routes = routing(inst, isa)
    if routes is None:
        return -1 if inst.reads & own else 0
    given = sum(bits << (32 * number) for number, source in enumerate(routes.inputs) if source.register == register)
    return sum(1 << position for position, shown in enumerate(routes.bits) if shown & given)
