"""The conditions that a row of isa_tables/hazards.toml can name in `when` and `unless`."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from gcnasm.isa.bit_field import BitField
from gcnasm.isa.hazards.classes import moves_agpr
from gcnasm.isa.hazards.register_sets import matrix_c, shifted_result
from gcnasm.isa.instruction import SOURCE_INDEX, Instruction
from gcnasm.isa.isa import Isa
from gcnasm.isa.matrix import is_dgemm, is_xdl, passes
from gcnasm.isa.operations import Trait, Unit

_NOP_COUNT = BitField(0, 4)  # in the immediate of s_nop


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
}
