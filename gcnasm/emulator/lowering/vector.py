"""Vector ALU instructions: an op for each modifier, around the one that gives the meaning."""

from enum import IntEnum
from typing import NamedTuple

from gcnasm.emulator.ir.ops import OpType, Place, Port
from gcnasm.emulator.lowering.builder import HIGH_HALF, LOW_HALF, WHOLE, OpBuilder, Unsupported
from gcnasm.emulator.lowering.operands import (
    arithmetic_of,
    finish_result,
    flushed_input,
    read_register,
    with_sign,
    write_indexed,
)
from gcnasm.emulator.semantics import lanes
from gcnasm.emulator.semantics.lanes import Indexing
from gcnasm.isa import BitField, Operand, Trait
from gcnasm.isa import registers as reg
from gcnasm.isa.instruction import SOURCE_INDEX
from gcnasm.isa.lane_patterns import dpp_control

# The bits that each value of an SDWA select names. See Vega manual 13.3.7.
_SDWA_SELECTS = (*(BitField(8 * byte, 8) for byte in range(4)), LOW_HALF, HIGH_HALF, WHOLE, WHOLE)
_16_BIT_TYPES = ("f16", "bf16", "i16")
_OP_SEL_OF_RESULT = BitField(3)
_OP_SEL_OF_BYTE_RESULT = BitField(2, 2)
_LANE_ACCESSES = {
    "v_readlane_b32": lanes.read_lane,
    "v_readfirstlane_b32": lanes.read_first_lane,
    "v_writelane_b32": lanes.write_lane,
}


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
    dpp_lanes = (
        ops.scalar_temp() if ops.inst.form.is_dpp else None
    )  # gets the mask of the lanes that DPP lets be written
    _produce(ops, op_type, _sources(ops, op_type, dpp_lanes), dpp_lanes)


def _sources(ops: OpBuilder, op_type: OpType, dpp_lanes: int | None) -> list[int]:
    """A slot for each input of the op."""
    operands = [operand for operand in ops.inst.operands if operand.slot.access == "r"]
    if ops.operation.has(Trait.REVERSED):
        operands[0], operands[1] = operands[1], operands[0]
    # An op with more inputs than the instruction has sources takes the destination's old value.
    remaining = iter(operands + _vector_results(ops))
    sources: list[int] = []
    while len(sources) < len(op_type.given_inputs):
        port = op_type.given_inputs[len(sources)]
        if port.place is Place.MASK:
            sources.append(reg.VCC if ops.operation.has(Trait.READS_VCC_UNNAMED) else ops.scalar(next(remaining)))
            continue
        operand = next(remaining)
        first = _source(ops, operand, port, dpp_lanes)
        sources += range(first, first + operand.dwords) if operand.dwords > 2 else [first]  # wider ones go by dwords
    return sources


def _vector_results(ops: OpBuilder) -> list[Operand]:
    return [operand for operand in ops.inst.operands if "w" in operand.slot.access and operand.code >= reg.V0]


def _mask_results(ops: OpBuilder) -> list[int]:
    return [operand.code for operand in ops.inst.operands if "w" in operand.slot.access and operand.code < reg.V0]


def _source(ops: OpBuilder, operand: Operand, port: Port, dpp_lanes: int | None) -> int:
    """One operand, with its modifiers applied."""
    inst = ops.inst
    slot = read_register(ops, operand, port)
    index = SOURCE_INDEX.get(operand.slot.field) if operand.slot.access == "r" else None
    if index is None:
        return flushed_input(ops, slot, port)
    if index == 0 and dpp_lanes is not None:
        slot = _cross_lanes(ops, slot, operand.dwords, dpp_lanes)
    if f"src{index}_sel" in inst.form.modifiers:
        selected = _SDWA_SELECTS[inst.field(f"src{index}_sel")]
        if selected != WHOLE:
            slot = ops.part(slot, selected, is_signed=bool(inst.field(f"src{index}_sext")))
    width = 16 if operand.slot.type in _16_BIT_TYPES else port.type.width
    if width == 16 and BitField(index).read(_op_sel(ops)):
        slot = ops.part(slot, HIGH_HALF)
    if _takes_sign_modifiers(ops, operand):
        slot = with_sign(ops, slot, width, *inst.source_modifiers(index))
    return flushed_input(ops, slot, port)


def _takes_sign_modifiers(ops: OpBuilder, operand: Operand) -> bool:
    if ops.operation.name in ("v_mov_b32", "v_mov_b64") and ops.features.moves_take_float_modifiers:
        return True
    is_integer = operand.slot.type.startswith("i") or operand.dwords > 2
    return not is_integer or ops.operation.name == "v_cndmask_b32"


def _op_sel(ops: OpBuilder) -> int:
    """The 16-bit `legacy` instructions have it too (see V_MAD_LEGACY_F16 in Vega manual 12.12), though LLVM does not."""
    return ops.inst.field("op_sel") if ops.operation.has(Trait.LEGACY_16_BIT) else ops.inst.modifier("op_sel")


def _cross_lanes(ops: OpBuilder, slot: int, dwords: int, dpp_lanes: int) -> int:
    """A source as DPP moves it. It leaves in `dpp_lanes` the lanes that are to be written. See Vega manual 13.3.9."""
    inst = ops.inst
    control = dpp_control(inst.field("dpp_ctrl"))
    if control is None:
        raise Unsupported("its DPP control is not a valid one")
    moved = ops.temp(dwords)
    for dword in range(dwords):
        ops.add(lanes.permute(control.pattern(ops.isa.wave_size)), moved + dword, dpp_lanes, slot + dword)
    rows = inst.field("row_mask")
    banks = inst.field("bank_mask")
    chosen = [lane for lane in range(ops.isa.wave_size) if (rows >> (lane // 16)) & (banks >> (lane // 4 % 4)) & 1]
    mask = ops.constant(sum(1 << lane for lane in chosen))
    # With bound_ctrl, a lane that has no source is written all the same, from a zero.
    ops.and_masks(dpp_lanes, mask, mask if inst.field("bound_ctrl") else dpp_lanes)
    return moved


def _placement(ops: OpBuilder, result: Operand, port: Port) -> _Placement:
    inst = ops.inst
    width = port.type.width
    if "dst_sel" in inst.form.modifiers and result.dwords == 1:
        return _Placement(_SDWA_SELECTS[inst.field("dst_sel")], inst.field("dst_unused"))
    if "op_sel" in inst.form.modifiers and width < 32:
        position = (_OP_SEL_OF_RESULT if width == 16 else _OP_SEL_OF_BYTE_RESULT).read(inst.field("op_sel"))
        return _Placement(BitField(position * width, width), _Rest.KEPT)
    if width == 16 and _OP_SEL_OF_RESULT.read(_op_sel(ops)):
        return _Placement(HIGH_HALF, _Rest.KEPT)
    if ops.operation.has(Trait.MAC_F16) and ops.features.mac_f16_keeps_high_half:
        return _Placement(LOW_HALF, _Rest.KEPT)
    return _Placement(WHOLE)


def _produce(ops: OpBuilder, op_type: OpType, sources: list[int], dpp_lanes: int | None) -> None:
    """Adds the op, and those that take its results to their registers."""
    results = _vector_results(ops)
    masks = _mask_results(ops)
    vector_ports = [port for port in op_type.outputs if port.place is Place.VECTOR]

    if not results:
        ops.add(op_type, *masks, *sources)
    else:
        port = vector_ports[0]
        placement = _placement(ops, results[0], port)
        registers = [operand.code - reg.V0 + dword for operand in results for dword in range(operand.dwords)]
        is_direct = placement.bits == WHOLE and dpp_lanes is None and not ops.is_indexed
        made = registers if is_direct else [ops.temp() for _ in registers]
        ops.add(op_type, *made[:: port.dwords], *masks, *sources)
        if len(vector_ports) == 1:  # the conversions with two results take no modifiers
            finish_result(ops, made[0], port)
        _place(ops, made[0], results[0], placement)
        if ops.is_indexed:
            _write_indexed_results(ops, results, made, dpp_lanes)
        elif not is_direct:
            _write_results(ops, registers, made, dpp_lanes)

    for mask in masks:
        if dpp_lanes is not None:
            ops.and_masks(mask, mask, dpp_lanes)
        if ops.operation.has(Trait.COMPARE) and "w:exec" in ops.inst.form.implicit:
            ops.move_mask(reg.EXEC, mask)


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


def _write_results(ops: OpBuilder, registers: list[int], made: list[int], dpp_lanes: int | None) -> None:
    for register, temp in zip(registers, made, strict=True):
        if dpp_lanes is None:
            ops.move(register, temp)
        else:
            ops.add("v_cndmask_b32", register, register, temp, dpp_lanes)


def _write_indexed_results(ops: OpBuilder, results: list[Operand], made: list[int], dpp_lanes: int | None) -> None:
    written_lanes = reg.EXEC
    if dpp_lanes is not None:
        written_lanes = ops.scalar_temp()
        ops.and_masks(written_lanes, reg.EXEC, dpp_lanes)
    for result, temp in zip(results, made, strict=False):  # only v_swap has two, and each is one dword
        write_indexed(ops, result, temp, written_lanes)


def lower_lane_access(ops: OpBuilder) -> None:
    """v_readlane_b32, v_readfirstlane_b32 and v_writelane_b32."""
    op_type = _LANE_ACCESSES[ops.operation.name]()
    args = []
    for port, operand in zip(op_type.ports, ops.inst.operands, strict=True):
        if port.place is Place.SCALAR:
            args.append(ops.scalar(operand))
        elif operand.code < reg.V0:  # lds_direct
            args.append(ops.compute(lanes.fill(), ops.scalar(operand)))
        else:
            args.append(read_register(ops, operand))
    ops.add(op_type, *args)
    result = ops.inst.operands[0]
    if ops.is_indexed and result.code >= reg.V0:
        write_indexed(ops, result, args[0], ops.all_lanes())


def lower_relative_move(ops: OpBuilder) -> None:
    """v_movreld_b32, v_movrels_b32 and v_movrelsd_b32."""
    result, value = (ops.vector(operand) for operand in ops.inst.operands)
    if ops.operation.has(Trait.RELATIVE_SOURCE):
        last_vgpr = reg.A0 - reg.V0 - 1
        value = ops.compute(lanes.read_indexed(), min(value, last_vgpr), Indexing.BY_M0)
    if ops.operation.has(Trait.RELATIVE_DESTINATION):
        ops.add(lanes.write_indexed(), value, result, Indexing.BY_M0, reg.EXEC)
    else:
        ops.move(result, value)
