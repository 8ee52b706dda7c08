"""DPP: the first source comes from another lane. See Vega manual 13.3.9, and RDNA4 manual 7.9."""

from __future__ import annotations

from gcnasm.emulator.lowering.builder import OpBuilder, Unsupported
from gcnasm.emulator.semantics import lanes
from gcnasm.isa.lane_patterns import LanePattern, crosses_rows, dpp8_pattern, dpp_control


def moved(ops: OpBuilder, first: int, dwords: int) -> int:
    """Some registers as DPP moves them. It leaves in `ops.dpp_lanes` the lanes that are to be written."""
    inst = ops.inst
    permute = lanes.permute(_pattern(ops), bool(inst.field("fi")))
    arrived = ops.scalar_temp()
    result = ops.temp(dwords)
    for dword in range(dwords):
        ops.add(permute, result + dword, arrived, first + dword)

    # With bound_ctrl, a lane that has no source is written all the same, from a zero. DPP8 always does that.
    is_dpp8 = "dpp8" in inst.encoding.fields
    if (is_dpp8 or inst.field("bound_ctrl")) and inst.dpp_writes_all_rows:
        return result
    chosen = ops.constant(_chosen_lanes(ops))
    ops.and_masks(arrived, chosen, chosen if inst.field("bound_ctrl") else arrived)
    ops.dpp_lanes = arrived
    return result


def _pattern(ops: OpBuilder) -> LanePattern:
    inst = ops.inst
    if "dpp8" in inst.encoding.fields:
        return dpp8_pattern(inst.field("dpp8"), ops.isa.wave_size)
    control = dpp_control(inst.field("dpp_ctrl"))
    if control is None or (ops.features.has_wave32 and crosses_rows(inst.field("dpp_ctrl"))):
        raise Unsupported("its DPP control is not a valid one")
    return control.pattern(ops.isa.wave_size)


def _chosen_lanes(ops: OpBuilder) -> int:
    """The lanes that row_mask and bank_mask leave in."""
    rows = ops.inst.field("row_mask")
    banks = ops.inst.field("bank_mask")
    chosen = [lane for lane in range(ops.isa.wave_size) if (rows >> (lane // 16)) & (banks >> (lane // 4 % 4)) & 1]
    return sum(1 << lane for lane in chosen)
