"""The ds instructions. See "Data Share Operations" in the manuals (Vega 10)."""

from typing import NamedTuple

from gcnasm.emulator.ir.ops import Addressing
from gcnasm.emulator.lowering.builder import NO_GDS, OpBuilder, Unsupported
from gcnasm.emulator.lowering.lanes import deal_transposed
from gcnasm.emulator.lowering.memory import defined_update, deliver, float_rules, lane_by_lane_in_lds, stored_slots
from gcnasm.emulator.semantics import lanes, memory
from gcnasm.emulator.semantics.memory import dwords_in
from gcnasm.isa import BitField, Direction, MemoryAccess, Trait
from gcnasm.isa import registers as reg
from gcnasm.isa.lane_patterns import swizzle_pattern
from gcnasm.isa.operations import Atomic

_GATHERS = {"ds_bpermute_b32": False, "ds_bpermute_fi_b32": True}  # with whether each fetches from lanes that are off
_HALF_WAVE = 32
# In a ds_*_src2 instruction's offset, the bit that says that the second address is in the first one's upper bits.
_DISTANCE_IN_ADDRESS = BitField(15)
_FIRST_ADDRESS = BitField(0, 17)


class _Update(NamedTuple):
    """One of the atomic updates that an instruction makes."""

    offset: int
    data: int
    other: int


def lower(ops: OpBuilder) -> None:
    operation = ops.operation
    access = operation.memory
    if ops.inst.field("gds") or operation.has(Trait.GDS_ONLY):
        raise Unsupported(NO_GDS)
    if operation.has(Trait.LDS_CROSSBAR):
        _lower_crossbar(ops)
    elif access is None:  # ds_nop
        return
    elif operation.has(Trait.COUNTS_LANES):
        old = ops.compute(memory.count_lanes(defined_update(access)), ops.inst.offset)
        ops.add("splat", _slot(ops, "vdst"), old)
    else:
        address = lane_by_lane_in_lds(ops, 4) if operation.has(Trait.ADDS_LANE_ID) else _slot(ops, "addr")
        if access.direction is Direction.ATOMIC:
            _lower_atomic(ops, access, address)
        elif operation.has(Trait.TRANSPOSES):
            _lower_transposing_read(ops, access, address)
        elif access.direction is Direction.LOAD:
            _lower_read(ops, access, _aligned(ops, access, address))
        else:
            _lower_write(ops, access, _aligned(ops, access, address))


def _slot(ops: OpBuilder, field: str) -> int:
    return ops.operand(field).code - reg.V0


def _lower_crossbar(ops: OpBuilder) -> None:
    """The lanes move into a temporary, from which those that are on go to the result."""
    offset = ops.inst.offset
    moved = ops.temp()
    reach = _HALF_WAVE if ops.features.permutes_within_halves else ops.isa.wave_size
    if ops.operation.name in _GATHERS:
        gather = lanes.gather_lanes(reach, _GATHERS[ops.operation.name])
        ops.add(gather, moved, ops.scalar_temp(), _slot(ops, "addr"), _slot(ops, "data0"), offset)
    elif ops.operation.name == "ds_permute_b32":
        ops.add(lanes.scatter_lanes(reach), moved, _slot(ops, "addr"), _slot(ops, "data0"), offset)
    else:
        pattern = swizzle_pattern(offset, ops.isa.wave_size, has_rotation=ops.features.swizzle_has_rotation)
        ops.add(lanes.permute(pattern, False), moved, ops.scalar_temp(), _slot(ops, "addr"))
    ops.move(_slot(ops, "vdst"), moved)


def _offsets(ops: OpBuilder, access: MemoryAccess) -> list[int]:
    """In bytes: one, or two for the instructions that make two accesses."""
    if not access.pair_stride:
        return [ops.inst.offset]
    return [ops.inst.field(name) * access.pair_stride * access.size for name in ("offset0", "offset1")]


def _limited(ops: OpBuilder, address: int, offset: int) -> int:
    return ops.compute("limit_by_m0", address, offset, reg.M0) if ops.survey.m0_may_limit_lds else address


def _aligned(ops: OpBuilder, access: MemoryAccess, address: int) -> int:
    """Two offsets are alike in their low bits, so the first serves for both."""
    if access.size == 1 or not ops.features.lds_aligns_addresses:
        return address
    return ops.compute("align_lds_address", address, _offsets(ops, access)[0], access.lds_alignment - 1)


def _lower_read(ops: OpBuilder, access: MemoryAccess, address: int) -> None:
    result = _slot(ops, "vdst")
    offsets = _offsets(ops, access)
    size = access.size
    if offsets[1:] == [offsets[0] + size] and not ops.survey.m0_may_limit_lds:  # neighbours are one read
        offsets.pop()
        size *= 2
    dwords = dwords_in(size)
    if len(offsets) == 2 and address in range(result, result + dwords):  # the first read would overwrite it
        address = ops.compute("v_mov_b32", address)
    load = memory.load(Addressing.LDS, size)
    for number, offset in enumerate(offsets):
        start = _limited(ops, address, offset)
        first = result + number * dwords
        if access.is_signed or access.half:
            deliver(ops, first, ops.compute(load, start, offset), access)
        else:
            ops.add(load, *range(first, first + dwords), start, offset)


def _lower_transposing_read(ops: OpBuilder, access: MemoryAccess, address: int) -> None:
    dwords = dwords_in(access.size)
    loaded = ops.temp(dwords)
    ops.add(memory.load(Addressing.LDS, access.size), *range(loaded, loaded + dwords), address, ops.inst.offset)
    deal_transposed(ops, loaded)


def lower_direct_load(ops: OpBuilder) -> None:
    """One value from the address in m0, for every quad that has a lane on. See RDNA3 manual 12.4."""
    quads = ops.scalar_temp()
    ops.add(f"s_wqm_b{ops.isa.wave_size}", quads, ops.scalar_temp(), reg.EXEC)
    value = ops.compute(memory.lds_direct())
    with ops.under_exec(quads):
        ops.add("splat", _slot(ops, "vdst"), value)


def _lower_write(ops: OpBuilder, access: MemoryAccess, address: int) -> None:
    offsets = dict.fromkeys(_offsets(ops, access))  # with equal offsets, only data0 is written: Vega manual 10.3.3
    for offset, field in zip(offsets, ("data0", "data1"), strict=False):
        data = stored_slots(ops, _slot(ops, field), access)
        ops.add(memory.store(Addressing.LDS, access.size), _limited(ops, address, offset), offset, *data)


def _lower_atomic(ops: OpBuilder, access: MemoryAccess, address: int) -> None:
    atomic = defined_update(access)
    dwords = dwords_in(access.size)
    offsets = _offsets(ops, access)
    if ops.operation.has(Trait.SECOND_LDS_ADDRESS):
        data = ops.temp(dwords)
        source = ops.compute("second_lds_address", address, ops.inst.offset)
        ops.add(memory.load(Addressing.LDS, access.size), *range(data, data + dwords), source, 0)
        if _DISTANCE_IN_ADDRESS.read(ops.inst.offset):
            address = ops.part(address, _FIRST_ADDRESS)
        updates = [_Update(0, data, data)]
    elif atomic.name == "condxchg":  # two dwords, each on its own
        atomic = Atomic(atomic.name, "u32")
        dwords = 1
        data = _slot(ops, "data0")
        updates = [_Update(offsets[0] + 4 * dword, data + dword, data) for dword in range(2)]
    elif access.pair_stride:
        data = _slot(ops, "data0")
        updates = [_Update(offsets[0], data, data), _Update(offsets[1], _slot(ops, "data1"), data)]
    else:
        data = _slot(ops, "data0")
        updates = [_Update(offsets[0], data, _slot(ops, "data1") if ops.inst.operand("data1") else data)]

    update = memory.lds_atomic(atomic, float_rules(ops))
    old = ops.temp(dwords * len(updates))
    for number, (offset, data, other) in enumerate(updates):
        if number and offset == updates[0].offset:  # with equal offsets, there is one exchange: Vega manual 10.3.3
            ops.move(old + dwords, old, dwords)
        else:
            ops.add(update, old + number * dwords, _limited(ops, address, offset), offset, data, other)
    result = ops.register("vdst")
    if result is not None:
        ops.move(result, old, dwords * len(updates))
