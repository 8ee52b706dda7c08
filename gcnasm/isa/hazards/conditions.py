"""The conditions that a hazard's row can name in `when` and `unless`."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from gcnasm.isa import registers as reg
from gcnasm.isa.bit_field import BitField
from gcnasm.isa.hazards.classes import moves_agpr
from gcnasm.isa.hazards.register_sets import matrix_c, shifted_result
from gcnasm.isa.instruction import SOURCE_INDEX, Instruction, Operand
from gcnasm.isa.isa import Isa
from gcnasm.isa.matrix import is_dgemm, is_xdl, passes
from gcnasm.isa.operations import Trait, Unit

_NOP_COUNT = BitField(0, 4)  # in the immediate of s_nop
# In VALU instructions, for partial forwarding: the most between the two writes, and after the second.
_MOST_BETWEEN_WRITES = 2
_MOST_AFTER_WRITES = 4


class Pair(NamedTuple):
    """Two instructions that a row is about, on one path."""

    first: Instruction
    between: Sequence[Instruction]
    second: Instruction
    isa: Isa
    needed: int  # the wait states that the row asks for


Condition = Callable[[Pair], bool]


def wait_states(inst: Instruction) -> int:
    """How many wait states an instruction gives to a pair that it stands between."""
    if inst.form.operation.name == "s_nop":
        return _NOP_COUNT.read(inst.field("simm16")) + 1
    return 1


def _same_opcode(pair: Pair) -> bool:
    return pair.first.operation is pair.second.operation


def _same_registers(pair: Pair) -> bool:
    """The second's C is exactly the first's result."""
    return pair.first.mask("vdst") == matrix_c(pair.second)


def _is_other_opcode_on_same_registers(pair: Pair) -> bool:
    """And no instruction between them has taken that accumulator over."""
    is_direct = not any(inst.writes & pair.first.writes for inst in pair.between)
    return _same_registers(pair) and not _same_opcode(pair) and is_direct


def _writes_another_part(pair: Pair) -> bool:
    """The second uses the first's result only in that it writes a part of the same register, and keeps the rest."""
    result = pair.first.mask("vdst")
    return bool(shifted_result(pair.second, pair.isa) & result) and not pair.second.mask(*SOURCE_INDEX) & result


def _salu_writes_exec_between(pair: Pair) -> bool:
    """And does not read it, so that nothing is left of what the first wrote."""
    exec_mask = pair.isa.exec
    return any(
        inst.operation.unit is Unit.SALU and (inst.writes & ~inst.reads & exec_mask) == exec_mask
        for inst in pair.between
    )


def _passes_fill_the_gap(pair: Pair) -> bool:
    """The gap is long enough if each XDL instruction in it counts for its passes. A pass, like a wait state, is 4 cycles."""
    features = pair.isa.features
    lengths = (
        passes(inst, features) if is_xdl(inst.operation, features) else wait_states(inst) for inst in pair.between
    )
    return sum(lengths) >= pair.needed


def _packed_f32_follows(pair: Pair) -> bool:
    """The second, and one before it, are packed f32 arithmetic."""
    return _is_packed_f32(pair.second) and any(map(_is_packed_f32, pair.between))


def _is_packed_f32(inst: Instruction) -> bool:
    return inst.operation.has(Trait.PACKED) and any(slot.type == "2f32" for slot in inst.form.slots)


def _writes_into(inst: Instruction, source: Operand) -> bool:
    """Whether it writes any bit of another's source. The two halves of a VGPR are apart."""
    results = (operand for operand in inst.operands if "w" in operand.slot.access)
    return any(
        each.mask & source.mask and not (each.half and source.half and each.half != source.half) for each in results
    )


def _vector_sources(inst: Instruction) -> list[Operand]:
    return [operand for operand in inst.operands if "r" in operand.slot.access and operand.mask & reg.VGPRS]


def _transcendental_is_pending(pair: Pair) -> bool:
    """The second reads the very bits of the first's result, with at most one more transcendental between them."""
    later = sum(inst.operation.has(Trait.TRANSCENDENTAL) for inst in pair.between)
    return later <= 1 and any(_writes_into(pair.first, source) for source in _vector_sources(pair.second))


def _forwards_partly(pair: Pair) -> bool:
    """One of the second's sources is written just before the SALU writes EXEC, and another just after."""
    if not any(inst.writes & pair.isa.exec for inst in pair.between):
        return False
    unwritten = _vector_sources(pair.second)
    later_valus = 0
    after_exec = None  # the VALU instructions that follow the last write of a source
    has_passed_exec = False
    for inst in reversed([pair.first, *pair.between]):
        if inst.operation.unit is Unit.SALU and inst.writes & pair.isa.exec and after_exec is not None:
            has_passed_exec = True
        elif inst.operation.unit.is_vector_alu:
            written = [source for source in unwritten if _writes_into(inst, source)]
            if written and has_passed_exec and after_exec is not None:
                return after_exec <= _MOST_AFTER_WRITES and later_valus - after_exec - 1 <= _MOST_BETWEEN_WRITES
            if written and after_exec is None:
                after_exec = later_valus
            unwritten = [source for source in unwritten if source not in written]
            later_valus += 1
    return False


def _own_wait_covers(pair: Pair) -> bool:
    """A direct load's wait_vdst lets no more VALU instructions be unfinished than follow the first.

    Transcendentals finish out of order with the others, so with one about, only 0 is sure.
    """
    valus = [inst for inst in (pair.first, *pair.between) if inst.operation.unit.is_vector_alu]
    is_ordered = not any(inst.operation.has(Trait.TRANSCENDENTAL) for inst in valus)
    return pair.second.field("wait_vdst") <= (len(valus) - 1 if is_ordered else 0)


CONDITIONS: dict[str, Condition] = {
    "same-opcode": _same_opcode,
    "same-registers": _same_registers,
    "same-registers-other-opcode": _is_other_opcode_on_same_registers,
    "dgemm-between": lambda pair: any(is_dgemm(inst.operation) for inst in pair.between),
    "accvgpr-last": lambda pair: bool(pair.between) and moves_agpr(pair.between[-1].form),
    "writes-another-part": _writes_another_part,
    "salu-writes-exec-between": _salu_writes_exec_between,
    "passes-fill-the-gap": _passes_fill_the_gap,
    "packed-f32-follows": _packed_f32_follows,
    "transcendental-is-pending": _transcendental_is_pending,
    "forwards-partly": _forwards_partly,
    "own-wait-covers": _own_wait_covers,
}
