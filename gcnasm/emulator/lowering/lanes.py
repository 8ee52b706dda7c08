"""Vector instructions that reach other lanes, or registers that m0 chooses."""

from __future__ import annotations

from gcnasm.emulator.ir.ops import Place
from gcnasm.emulator.lowering import dpp
from gcnasm.emulator.lowering.builder import NOT_DEFINED, OpBuilder, Unsupported
from gcnasm.emulator.lowering.operands import read_register, with_sign, write_indexed, write_result, written_lanes
from gcnasm.emulator.semantics import lanes
from gcnasm.emulator.semantics.lanes import Indexing
from gcnasm.isa import BitField, Trait
from gcnasm.isa import registers as reg
from gcnasm.isa.lane_patterns import TRANSPOSITIONS

_LANE_ACCESSES = {
    "v_readlane_b32": lanes.read_lane,
    "v_readfirstlane_b32": lanes.read_first_lane,
    "v_writelane_b32": lanes.write_lane,
}

_ROW = 16  # lanes
_HALF_WAVE = 32

# The bit of a lane's number that each permlane inverts, to find the row or the half that it reads.
PERMLANES = {
    "v_permlane16_b32": 0,
    "v_permlane16_var_b32": 0,
    "v_permlanex16_b32": _ROW,
    "v_permlanex16_var_b32": _ROW,
}
SWAPS = {"v_permlane16_swap_b32": _ROW, "v_permlane32_swap_b32": _HALF_WAVE}

# What op_sel means in a permlane. See V_PERMLANE16_B32 in the RDNA manuals.
_FETCHES_INACTIVE = BitField(0)
_BOUND_CTRL = BitField(1)


def lower_lane_access(ops: OpBuilder) -> None:
    """v_readlane_b32, v_readfirstlane_b32 and v_writelane_b32."""
    op_type = _LANE_ACCESSES[ops.operation.name]()
    args = []
    for port, operand in zip(op_type.ports, ops.inst.operands, strict=True):
        if port.place is Place.SCALAR:
            args.append(ops.scalar_result(operand) if "w" in operand.slot.access else ops.scalar(operand))
        elif operand.code < reg.V0:  # lds_direct
            args.append(ops.compute(lanes.fill(), ops.scalar(operand)))
        else:
            args.append(read_register(ops, operand))
    ops.add(op_type, *args)

    result = ops.inst.operands[0]
    if ops.is_indexed and result.code >= reg.V0:
        write_indexed(ops, result, args[0], ops.all_lanes())


def lower_permlane(ops: OpBuilder) -> None:
    """Each lane reads one of a row of 16. A VGPR says which, or two scalars that have four bits for each column."""
    result, source, *selects = ops.inst.operands
    other_row = PERMLANES[ops.operation.name]
    is_in_vgpr = len(selects) == 1
    columns = ops.vector(selects[0]) if is_in_vgpr else ops.compute("select_of_column", *map(ops.scalar, selects))
    address = ops.compute("address_in_row", columns, other_row)

    op_sel = ops.inst.field("op_sel")
    moved = ops.temp()
    arrived = ops.scalar_temp()
    gather = lanes.gather_lanes(ops.isa.wave_size, bool(_FETCHES_INACTIVE.read(op_sel)))
    ops.add(gather, moved, arrived, address, ops.vector(source), 0)

    register = result.code - reg.V0
    if _BOUND_CTRL.read(op_sel):
        ops.move(register, moved)
    else:
        ops.add("v_cndmask_b32", register, register, moved, arrived)


def lower_permlane64(ops: OpBuilder) -> None:
    """It exchanges the halves of a wave of 64 lanes, and does nothing in one of 32."""
    result, source = ops.inst.operands
    if ops.isa.wave_size > _HALF_WAVE:
        ops.move(result.code - reg.V0, _exchanged(ops, ops.vector(source), _HALF_WAVE))


def lower_swap(ops: OpBuilder) -> None:
    """gfx950's permlane swaps. The first operand's odd rows, or its upper half, change places with the second's others."""
    first, second = (ops.vector(operand) for operand in ops.inst.operands)
    distance = SWAPS[ops.operation.name]
    upper_lanes = ops.constant(sum(1 << lane for lane in range(ops.isa.wave_size) if lane & distance))
    from_first = _exchanged(ops, first, distance)
    from_second = _exchanged(ops, second, distance)
    ops.add("v_cndmask_b32", first, first, from_second, upper_lanes)
    ops.add("v_cndmask_b32", second, from_first, second, upper_lanes)


def _exchanged(ops: OpBuilder, slot: int, distance: int) -> int:
    return ops.compute(lanes.rearrange(tuple(lane ^ distance for lane in range(ops.isa.wave_size))), slot)


def deal_transposed(ops: OpBuilder, loaded: int) -> None:
    """The end of a transposing load: from what each lane has read into temporaries, to the result."""
    result = ops.operand("vdst")
    dealt = ops.temp(result.dwords)
    ops.add(lanes.transpose(TRANSPOSITIONS[ops.operation.name], result.dwords), dealt, loaded)
    ops.move(result.code - reg.V0, dealt, result.dwords)


def lower_relative_move(ops: OpBuilder) -> None:
    """The v_movrel instructions and v_swaprel_b32. See RDNA4 manual 7.11."""
    inst = ops.inst
    operation = ops.operation
    if inst.form.is_sdwa:
        raise Unsupported(NOT_DEFINED)
    source_index = Indexing.BY_M0_FOR_SOURCE if operation.has(Trait.TWO_INDICES) else Indexing.BY_M0
    result_index = Indexing.BY_M0_FOR_RESULT if operation.has(Trait.TWO_INDICES) else Indexing.BY_M0

    result, source = (ops.vector(operand) for operand in inst.operands)
    value = source
    if operation.has(Trait.RELATIVE_SOURCE):
        last_vgpr = reg.A0 - reg.V0 - 1
        value = ops.compute(lanes.read_indexed(), min(source, last_vgpr), source_index)
    if inst.form.is_dpp:
        value = dpp.moved(ops, value, 1)
    if ops.features.moves_take_float_modifiers:
        value = with_sign(ops, value, 32, *inst.source_modifiers(0))

    if "w" in inst.operands[1].slot.access:  # it is a swap
        old = ops.compute(lanes.read_indexed(), result, result_index)
        ops.add(lanes.write_indexed(), old, source, source_index, reg.EXEC)
    if operation.has(Trait.RELATIVE_DESTINATION):
        ops.add(lanes.write_indexed(), value, result, result_index, written_lanes(ops))
    else:
        write_result(ops, inst.operands[0], value)
