"""Vector and scalar memory instructions: first the address, then the move, then what is done to the bytes."""

from typing import NamedTuple

from gcnasm.emulator.ir import slots
from gcnasm.emulator.ir.ops import Addressing
from gcnasm.emulator.lowering.builder import HIGH_HALF, LOW_HALF, NOT_DEFINED, OpBuilder, Unsupported
from gcnasm.emulator.semantics import atomics, control, formats, memory
from gcnasm.emulator.semantics.buffers import Rule
from gcnasm.emulator.semantics.memory import dwords_in
from gcnasm.isa import BitField, Direction, Half, MemoryAccess, Space, Trait
from gcnasm.isa import registers as reg
from gcnasm.isa.operations import Atomic

_HALVES = {Half.LOW: LOW_HALF, Half.HIGH: HIGH_HALF}
_SCALAR_SCRATCH_UNIT = 64  # bytes, in which the register offset of a scalar scratch instruction counts


class _Address(NamedTuple):
    """A kind of addressing, and the slots for its address ports."""

    addressing: Addressing
    args: tuple[int, ...]


class _Channel(NamedTuple):
    """Where one channel of a formatted element lies among the data registers."""

    register: int
    half: BitField


def deliver(ops: OpBuilder, result: int, loaded: int, access: MemoryAccess) -> None:
    """Extends a byte or a short that was loaded, into the whole register or into the half that the access names."""
    value = _extended(ops, loaded, access)
    if access.half:
        _put_half(ops, result, value, _HALVES[access.half])
    else:
        ops.move(result, value)


def _extended(ops: OpBuilder, loaded: int, access: MemoryAccess) -> int:
    return ops.part(loaded, BitField(0, 8 * access.size), is_signed=True) if access.is_signed else loaded


def _put_half(ops: OpBuilder, result: int, value: int, half: BitField) -> None:
    """The first or only half that a d16 load puts in a register."""
    ops.put_part(result, value, half, ops.zero() if ops.features.d16_clears_other_half else result)


def stored_slots(ops: OpBuilder, first: int, access: MemoryAccess) -> range:
    """The slots whose dwords a store writes, given its first data register."""
    if access.half is Half.HIGH:
        first = ops.part(first, HIGH_HALF)
    return range(first, first + dwords_in(access.size))


def defined_update(access: MemoryAccess) -> Atomic:
    assert access.atomic
    if not atomics.is_defined(access.atomic):
        raise Unsupported(NOT_DEFINED)
    return access.atomic


def lane_by_lane_in_lds(ops: OpBuilder, stride: int) -> int:
    """LDS addresses one after another from m0. A global or scratch load ignores its low bits: CDNA3 manual 10.3."""
    bits = BitField(0, 18 if ops.features.lds_address_in_m0_has_18_bits else 16).mask
    if ops.operation.memory and ops.operation.memory.space in (Space.GLOBAL, Space.SCRATCH):
        bits &= ~3
    return ops.compute("lane_address", reg.M0, bits, stride)


def lower_vector_memory(ops: OpBuilder) -> None:
    access = ops.operation.memory
    if ops.inst.modifier("tfe"):
        raise Unsupported("it does not model tfe")
    if access is None:  # cache control
        return
    is_buffer = access.space is Space.BUFFER
    address = _buffer_address(ops, access) if is_buffer else _flat_address(ops, access)
    data = ops.register("data")
    result = data if is_buffer else ops.register("vdst")  # None for a load to LDS
    if ops.operation.has(Trait.FROM_LDS):
        from_lds = ops.compute(memory.load(Addressing.LDS, 4), lane_by_lane_in_lds(ops, 4), ops.inst.offset)
        ops.add(memory.store(address.addressing, 4), *address.args, from_lds)
    elif access.channels:
        _lower_formatted(ops, access, address, data)
    elif access.direction is Direction.LOAD:
        _lower_load(ops, access, address, result)
    else:
        assert data is not None
        if access.direction is Direction.STORE:
            ops.add(memory.store(address.addressing, access.size), *address.args, *stored_slots(ops, data, access))
        else:
            _lower_atomic(ops, access, address, data, result if ops.inst.field("glc") else None)


def _flat_address(ops: OpBuilder, access: MemoryAccess) -> _Address:
    """Of a flat, global or scratch instruction. See Vega manual 9.3 to 9.5."""
    offset = ops.inst.offset
    lane_part = ops.register("addr")
    base = ops.inst.operand("saddr")
    if access.space is Space.SCRATCH:
        scalar_part = ops.splat(ops.scalar(base) if base else ops.constant(0))
        constant_part = ops.splat(ops.constant(offset))
        low = ops.compute("v_add3_u32", scalar_part, constant_part, ops.zero() if lane_part is None else lane_part)
        return _Address(Addressing.FLAT, (low, ops.splat(ops.constant(slots.PRIVATE_APERTURE)), 0))
    assert lane_part is not None
    if base:
        return _Address(Addressing.BASED, (base.code, lane_part, offset))
    addressing = Addressing.GLOBAL if access.space is Space.GLOBAL else Addressing.FLAT
    return _Address(addressing, (lane_part, lane_part + 1, offset))


def _buffer_address(ops: OpBuilder, access: MemoryAccess) -> _Address:
    inst = ops.inst
    resource = ops.operand("srsrc").code
    first = ops.register("addr") or 0  # the index if there is one, and then the offset
    index = first if inst.field("idxen") else ops.zero()
    lane_offset = first + inst.field("idxen") if inst.field("offen") else ops.zero()
    scalar_offset = ops.scalar(ops.operand("soffset"))
    applying = {
        Rule.INDEXED: inst.field("idxen"),
        Rule.TYPED: access.channels,
        Rule.HAS_ELEMENT_SIZE: ops.features.buffer_has_element_size,
        Rule.SWIZZLE_NEEDS_ADD_TID: ops.features.swizzle_needs_add_tid,
    }
    rules = sum(1 << rule for rule, applies in applying.items() if applies)

    base = ops.scalar_temp()
    dword_stride = ops.scalar_temp()
    ops.add("buffer_base", base, dword_stride, resource, resource + 3, scalar_offset, rules)
    low = ops.temp()
    in_range = ops.temp()
    words = (resource + 1, resource + 2, resource + 3)
    ops.add("buffer_offset", low, in_range, index, lane_offset, inst.offset, *words, scalar_offset, rules)
    return _Address(Addressing.BUFFER, (base, low, in_range, dword_stride))


def _lower_load(ops: OpBuilder, access: MemoryAccess, address: _Address, result: int | None) -> None:
    dwords = dwords_in(access.size)
    load = memory.load(address.addressing, access.size)
    if result is not None and not access.is_signed and not access.half:
        ops.add(load, *range(result, result + dwords), *address.args)
        return
    loaded = ops.temp(dwords)
    ops.add(load, *range(loaded, loaded + dwords), *address.args)
    if result is None:
        _to_lds(ops, _extended(ops, loaded, access), dwords)
    else:
        deliver(ops, result, loaded, access)


def _to_lds(ops: OpBuilder, first: int, dwords: int) -> None:
    addresses = lane_by_lane_in_lds(ops, 16 if dwords == 3 else 4 * dwords)
    ops.add(memory.store(Addressing.LDS, 4 * dwords), addresses, ops.inst.offset, *range(first, first + dwords))


def _second_operand(access: MemoryAccess, data: int) -> int:
    """A compare-and-swap has its new value, and then the one to compare with, in one run of registers."""
    return data + dwords_in(access.size) if defined_update(access).name == "cmpswap" else data


def _lower_atomic(ops: OpBuilder, access: MemoryAccess, address: _Address, data: int, result: int | None) -> None:
    atomic = memory.global_atomic(defined_update(access), address.addressing is Addressing.FLAT)
    located = ops.temp(2)
    moved = ops.temp()
    ops.add(memory.locate(address.addressing, access.size), located, moved, *address.args)
    ops.add(atomic, ops.temp(2) if result is None else result, located, moved, data, _second_operand(access, data))


def _channels(ops: OpBuilder, access: MemoryAccess) -> list[_Channel]:
    if access.half is Half.HIGH:
        return [_Channel(0, HIGH_HALF)]
    if access.half and ops.features.packs_d16_formats:
        return [_Channel(channel // 2, HIGH_HALF if channel % 2 else LOW_HALF) for channel in range(access.channels)]
    return [_Channel(channel, LOW_HALF) for channel in range(access.channels)]


def _lower_formatted(ops: OpBuilder, access: MemoryAccess, address: _Address, data: int | None) -> None:
    """A format load or store. See Vega manual 8.1.4."""
    inst = ops.inst
    if inst.form.has_own_format:
        description = ops.constant(formats.description_of(inst.field("dfmt"), inst.field("nfmt")))
    else:
        description = ops.operand("srsrc").code + 3
    base, low, in_range, dword_stride = address.args
    address_args = (base, low, ops.compute("format_bytes_in_range", in_range, description), dword_stride)
    first = ops.temp(4)
    element = range(first, first + 4)  # as it is in memory

    if access.direction is Direction.STORE:
        assert data is not None
        values = [data + channel.register for channel in _channels(ops, access)]
        if access.half:
            halves = [
                ops.part(value, channel.half) for value, channel in zip(values, _channels(ops, access), strict=True)
            ]
            values = [ops.compute("format_widen", half, description) for half in halves]
        ops.add("format_pack", *element, *values, *[ops.zero()] * (4 - len(values)), description)
        ops.add(memory.store(Addressing.TYPED, formats.LARGEST), *address_args, *element)
        return

    ops.add(memory.load(Addressing.TYPED, formats.LARGEST), *element, *address_args)
    for number, channel in enumerate(_channels(ops, access)):
        value = ops.compute("format_unpack", *element, description, number)
        if access.half:
            value = ops.compute("format_narrow", value, description)
        if data is None:
            _to_lds(ops, value, 1)
        elif not (access.half and ops.features.packs_d16_formats):
            ops.move(data + channel.register, value)
        elif number % 2:  # the register has the channel before it
            ops.put_part(data + channel.register, value, channel.half, data + channel.register)
        else:
            _put_half(ops, data + channel.register, value, channel.half)


def lower_scalar_memory(ops: OpBuilder) -> None:
    inst = ops.inst
    access = ops.operation.memory
    if ops.operation.has(Trait.READS_CLOCK):
        ops.add(control.read_clock(), inst.operands[0].code)
    if access is None:
        return
    data = ops.operand("sdata").code
    base = ops.operand("sbase").code
    dwords = dwords_in(access.size)
    register = inst.operand("soffset") or inst.operand("sindex")
    is_plain_load = access.space is Space.GLOBAL and access.direction is Direction.LOAD
    if is_plain_load and not register and not inst.field("glc"):  # with glc it may poll, and checks want its address
        ops.add(memory.scalar_load_at_offset(dwords), data, base, inst.offset)
        return

    offset = ops.scalar(register) if register else ops.constant(0)
    if access.space is Space.SCRATCH:
        offset = ops.compute("s_mul_i32", offset, ops.constant(_SCALAR_SCRATCH_UNIT))
    address = ops.scalar_temp()
    in_range = ops.scalar_temp()
    if access.space is Space.BUFFER:
        ops.add("scalar_buffer_address", address, in_range, base, base + 2, offset, inst.offset)
    else:
        ops.add("scalar_address", address, in_range, base, offset, inst.offset)
    if access.direction is Direction.ATOMIC:
        old = data if inst.field("glc") else ops.scalar_temp()
        ops.add(
            memory.scalar_atomic(defined_update(access)), old, address, in_range, data, _second_operand(access, data)
        )
    elif access.direction is Direction.STORE:
        ops.add(memory.scalar_store(dwords), data, address, in_range)
    else:
        ops.add(memory.scalar_load(dwords), data, address, in_range)
