"""Vector ALU instructions: an op for each modifier, around the one that gives the meaning."""

from enum import IntEnum
from typing import NamedTuple

from gcnasm.emulator.ir.ops import OpType, Place, Port
from gcnasm.emulator.lowering.builder import HALVES, HIGH_HALF, LOW_HALF, WHOLE, OpBuilder, Unsupported
from gcnasm.emulator.lowering.operands import (
    arithmetic_of,
    finish_result,
    flushed_input,
    read_register,
    with_sign,
    write_result,
    writes_directly,
)
from gcnasm.isa import BitField, Half, Operand, Role, Trait
from gcnasm.isa import registers as reg
from gcnasm.isa.instruction import SOURCE_INDEX

# The bits that each value of an SDWA select names. See Vega manual 13.3.7.
_SDWA_SELECTS = (*(BitField(8 * byte, 8) for byte in range(4)), LOW_HALF, HIGH_HALF, WHOLE, WHOLE)
_16_BIT_TYPES = ("f16", "bf16", "i16", "b16")
_OP_SEL_OF_RESULT = BitField(3)
_OP_SEL_OF_BYTE_RESULT = BitField(2, 2)
_MOVES = ("v_mov_b16", "v_mov_b32", "v_mov_b64")
_SELECTS = ("v_cndmask_b16", "v_cndmask_b32")


class _Rest(IntEnum):
    """What becomes of the bits of a destination that a narrow result does not fill, as SDWA's dst_unused has it."""

    ZEROS = 0
    SIGN = 1  # above the result, with zeros below it
    KEPT = 2


class _Placement(NamedTuple):
    """Where a result goes in its register."""

    bits: BitField
    rest: int = _Rest.ZEROS


def lower(ops: OpBuilder) -> None:
    op_type = arithmetic_of(ops)
    if len(_mask_results(ops)) > sum(port.place is Place.MASK for port in op_type.outputs):
        raise Unsupported("it names a scalar where only a VGPR can be written")
    _produce(ops, op_type, _sources(ops, op_type))


def lower_dual(ops: OpBuilder) -> None:
    """VOPD. Both operations read before either writes: RDNA4 manual 7.8."""
    x, y = ops.inst.pair
    old_values = {
        register: ops.compute("v_mov_b32", register - reg.V0)
        for register in reg.members(x.writes & y.reads & reg.VGPRS)
    }
    ops.turn_to(x)
    lower(ops)
    ops.turn_to(y)
    ops.old_values = old_values
    lower(ops)


def _sources(ops: OpBuilder, op_type: OpType) -> list[int]:
    """A slot for each input of the op."""
    read = [operand for operand in ops.inst.operands if operand.slot.access == "r"]
    masks = [ops.scalar(operand) for operand in read if operand.slot.role is Role.LANE_MASK]
    operands = [operand for operand in read if operand.slot.role is not Role.LANE_MASK]
    if ops.operation.has(Trait.REVERSED):
        operands[0], operands[1] = operands[1], operands[0]

    # An op with more inputs than the instruction has sources takes the destination's old value.
    remaining = iter(operands + _vector_results(ops))
    sources: list[int] = []
    while len(sources) < len(op_type.given_inputs):
        port = op_type.given_inputs[len(sources)]
        if port.place is Place.MASK:
            sources.append(masks[0] if masks else reg.VCC)
        elif port.place is Place.NUMBER:
            sources.append(ops.inst.truth_table)
        else:
            operand = next(remaining)
            first = source(ops, operand, port)
            sources += (
                range(first, first + operand.dwords) if operand.dwords > 2 else [first]
            )  # wider ones go by dwords
    return sources


def _vector_results(ops: OpBuilder) -> list[Operand]:
    return [operand for operand in ops.inst.operands if "w" in operand.slot.access and operand.code >= reg.V0]


def _mask_results(ops: OpBuilder) -> list[int]:
    written = [operand for operand in ops.inst.operands if "w" in operand.slot.access]
    return [ops.scalar_result(operand) for operand in written if operand.code < reg.V0]


def source(ops: OpBuilder, operand: Operand, port: Port) -> int:
    """One operand, with its modifiers applied."""
    inst = ops.inst
    slot = read_register(ops, operand, port)
    index = SOURCE_INDEX.get(operand.slot.field) if operand.slot.access == "r" else None
    if index is None:
        return flushed_input(ops, ops.part(slot, HIGH_HALF) if operand.half is Half.HIGH else slot, port)

    if f"src{index}_sel" in inst.form.modifiers:
        selected = _SDWA_SELECTS[inst.field(f"src{index}_sel")]
        if selected != WHOLE:
            slot = ops.part(slot, selected, is_signed=bool(inst.field(f"src{index}_sext")))
    if "byte_sel" in inst.form.modifiers and not ops.operation.has(Trait.SELECTS_RESULT_BYTE):
        slot = ops.part(slot, _SDWA_SELECTS[inst.selected_byte])
    width = 16 if operand.slot.type in _16_BIT_TYPES else port.type.width
    if width == 16 and _takes_high_half(ops, operand, index):
        slot = ops.part(slot, HIGH_HALF)
    if ops.operation.has(Trait.DOT) and index < 2 and port.type.width == 32:
        slot = _signed_pair(ops, slot, *inst.source_modifiers(index))
    elif _takes_sign_modifiers(ops, operand):
        slot = with_sign(ops, slot, width, *inst.source_modifiers(index))
    return flushed_input(ops, slot, port)


def _signed_pair(ops: OpBuilder, slot: int, negated: bool, absolute: bool) -> int:
    """A pair of floats, in a dot product that is not VOP3P. There abs stands for neg_hi: see CDNA4's V_DOT2C_F32_BF16."""
    low_negated = with_sign(ops, slot, 16, negated, absolute=False)
    return with_sign(ops, low_negated, 32, absolute, absolute=False)


def _takes_high_half(ops: OpBuilder, operand: Operand, index: int) -> bool:
    if operand.half:
        return operand.half is Half.HIGH
    op_sel = ops.inst.field("op_sel") if operand.slot.takes_half else _op_sel(ops)  # that is of a scalar
    return bool(BitField(index).read(op_sel))


def _takes_sign_modifiers(ops: OpBuilder, operand: Operand) -> bool:
    if ops.operation.name in _MOVES and ops.features.moves_take_float_modifiers:
        return True
    is_integer = operand.slot.type.startswith("i") or operand.dwords > 2
    return not is_integer or ops.operation.name in _SELECTS


def _op_sel(ops: OpBuilder) -> int:
    """The 16-bit `legacy` instructions have it too (see V_MAD_LEGACY_F16 in Vega manual 12.12), though LLVM does not."""
    return ops.inst.field("op_sel") if ops.operation.has(Trait.LEGACY_16_BIT) else ops.inst.modifier("op_sel")


def _placement(ops: OpBuilder, result: Operand, port: Port) -> _Placement:
    inst = ops.inst
    width = port.type.width
    if result.half:
        return _Placement(HALVES[result.half], _Rest.KEPT)
    if "dst_sel" in inst.form.modifiers and result.dwords == 1:
        return _Placement(_SDWA_SELECTS[inst.field("dst_sel")], inst.field("dst_unused"))
    if inst.form.modifiers & {"op_sel", "byte_sel"} and width < 32:
        position = (_OP_SEL_OF_RESULT if width == 16 else _OP_SEL_OF_BYTE_RESULT).read(inst.field("op_sel"))
        return _Placement(BitField(position * width, width), _Rest.KEPT)
    if width == 16 and _OP_SEL_OF_RESULT.read(_op_sel(ops)):
        return _Placement(HIGH_HALF, _Rest.KEPT)
    if width == 16 and ops.features.results_keep_high_half:
        return _Placement(LOW_HALF, _Rest.KEPT)
    if ops.operation.has(Trait.MAC_F16) and ops.features.mac_f16_keeps_high_half:
        return _Placement(LOW_HALF, _Rest.KEPT)
    return _Placement(WHOLE)


def _produce(ops: OpBuilder, op_type: OpType, sources: list[int]) -> None:
    """Adds the op, and those that take its results to their registers."""
    writes_exec = ops.operation.has(Trait.COMPARE) and "w:exec" in ops.inst.form.implicit
    masks = _mask_results(ops)
    if writes_exec and not masks:  # RDNA's v_cmpx writes nothing else
        masks = [ops.scalar_temp()]
    if results := _vector_results(ops):
        _produce_vectors(ops, op_type, sources, results, masks)
    else:
        ops.add(op_type, *masks, *sources)

    for mask in masks:
        if ops.dpp_lanes is not None:
            ops.and_masks(mask, mask, ops.dpp_lanes)
        if writes_exec:
            ops.move_mask(reg.EXEC, mask)


def _produce_vectors(
    ops: OpBuilder, op_type: OpType, sources: list[int], results: list[Operand], masks: list[int]
) -> None:
    vector_ports = [port for port in op_type.outputs if port.place is Place.VECTOR]
    port = vector_ports[0]
    placements = [_placement(ops, result, port) for result in results]
    is_direct = writes_directly(ops) and all(placement.bits == WHOLE for placement in placements)
    firsts = [result.code - reg.V0 if is_direct else ops.temp(result.dwords) for result in results]
    made = [first + dword for first, result in zip(firsts, results, strict=True) for dword in range(result.dwords)]

    ops.add(op_type, *made[:: port.dwords], *masks, *sources)
    if len(vector_ports) == 1:  # the conversions with two results take no modifiers
        finish_result(ops, made[0], port)
    if is_direct:
        return
    for first, result, placement in zip(firsts, results, placements, strict=True):
        _place(ops, first, result, placement)
        write_result(ops, result, first)


def _place(ops: OpBuilder, slot: int, result: Operand, placement: _Placement) -> None:
    """Moves a narrow result to its bits of a temporary, and fills the rest."""
    bits = placement.bits
    if bits == WHOLE:
        return
    if placement.rest == _Rest.KEPT:
        ops.put_part(slot, slot, bits, read_register(ops, result))
    else:
        extended = ops.part(slot, BitField(0, bits.width), is_signed=placement.rest == _Rest.SIGN)
        ops.put_part(slot, extended, BitField(bits.low, 32 - bits.low), ops.zero())
