"""Vector memory instructions: first the address, then the move, then what is done to the bytes."""

from typing import NamedTuple

from gcnasm.emulator.ir import slots
from gcnasm.emulator.ir.ops import Addressing, Place
from gcnasm.emulator.lowering.builder import HALVES, HIGH_HALF, LOW_HALF, NOT_DEFINED, OpBuilder, Unsupported
from gcnasm.emulator.lowering.lanes import deal_transposed
from gcnasm.emulator.semantics import atomics, buffers, formats, memory, rdna_buffers
from gcnasm.emulator.semantics.float_atomics import Rules
from gcnasm.emulator.semantics.memory import dwords_in
from gcnasm.isa import BitField, Direction, Half, MemoryAccess, Space, Trait, resource
from gcnasm.isa import registers as reg
from gcnasm.isa.operations import Atomic

_FIRST_32_LANES = 0xFFFFFFFF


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
        _put_half(ops, result, value, HALVES[access.half])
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


def float_rules(ops: OpBuilder) -> Rules:
    """The target's, for atomic updates."""
    if ops.features.global_atomics_keep_denormals:
        return Rules.KEEPS
    return Rules.COMPARES_BY_MODE if ops.features.global_atomics_compare_by_mode else Rules.FLUSHES_F32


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
    elif ops.operation.has(Trait.TRANSPOSES):
        _lower_transposing_load(ops, access, address)
    elif ops.operation.has(Trait.BLOCK):
        _lower_block(ops, access, address, ops.vector(ops.operand("vdst" if data is None else "data")))
    elif access.channels:
        _lower_formatted(ops, access, address, data)
    elif access.direction is Direction.LOAD:
        _lower_load(ops, access, address, result)
    else:
        assert data is not None
        if access.direction is Direction.STORE:
            ops.add(memory.store(address.addressing, access.size), *address.args, *stored_slots(ops, data, access))
        else:
            _lower_atomic(ops, access, address, data, result if ops.inst.returns_old_value else None)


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
    if ops.operation.has(Trait.ADDS_LANE_TO_BASE):
        lane_part = ops.compute("lane_address", ops.constant(0), 0, access.size)
        return _Address(Addressing.BASED, (ops.scalar(base) if base else ops.constant(0), lane_part, offset))
    assert lane_part is not None
    if base:
        return _Address(Addressing.BASED, (base.code, lane_part, offset))
    addressing = Addressing.GLOBAL if access.space is Space.GLOBAL else Addressing.FLAT
    return _Address(addressing, (lane_part, lane_part + 1, offset))


def _buffer_address(ops: OpBuilder, access: MemoryAccess) -> _Address:
    inst = ops.inst
    srsrc = ops.operand("srsrc").code
    first = ops.register("addr") or 0  # the index if there is one, and then the offset
    index = first if inst.field("idxen") else ops.zero()
    lane_offset = first + inst.field("idxen") if inst.field("offen") else ops.zero()
    scalar_offset = ops.scalar(ops.operand("soffset"))
    family = "rdna_" if ops.features.buffer_has_bounds_modes else ""
    rules = _buffer_rules(ops, access)

    base = ops.scalar_temp()
    dword_stride = ops.scalar_temp()
    ops.add(f"{family}buffer_base", base, dword_stride, srsrc, srsrc + 3, scalar_offset, rules)
    low = ops.temp()
    in_range = ops.temp()
    words = (srsrc + 1, srsrc + 2, srsrc + 3)
    ops.add(f"{family}buffer_offset", low, in_range, index, lane_offset, inst.offset, *words, scalar_offset, rules)
    return _Address(Addressing.BUFFER, (base, low, in_range, dword_stride))


def _buffer_rules(ops: OpBuilder, access: MemoryAccess) -> int:
    features = ops.features
    applying: dict[int, int]
    if features.buffer_has_bounds_modes:
        applying = {
            rdna_buffers.Rule.HAS_OWN_FORMAT: ops.inst.form.has_own_format,
            rdna_buffers.Rule.CHECKS_START_OF_FIELD: features.buffer_checks_start_of_field,
            rdna_buffers.Rule.HAS_GFX11_FIELDS: features.buffer_has_gfx11_fields,
            rdna_buffers.Rule.SCALES_STRIDE: features.buffer_scales_stride,
            rdna_buffers.Rule.SWIZZLES_SCALAR_OFFSET: features.buffer_swizzles_scalar_offset,
        }
    else:
        applying = {
            buffers.Rule.INDEXED: ops.inst.field("idxen"),
            buffers.Rule.TYPED: access.channels,
            buffers.Rule.HAS_ELEMENT_SIZE: features.buffer_has_element_size,
            buffers.Rule.SWIZZLE_NEEDS_ADD_TID: features.swizzle_needs_add_tid,
        }
    return sum(1 << rule for rule, applies in applying.items() if applies)


def _lower_transposing_load(ops: OpBuilder, access: MemoryAccess, address: _Address) -> None:
    """Only the first 32 lanes read. See RDNA4 manual 11.6.2."""
    dwords = dwords_in(access.size)
    loaded = ops.temp(dwords)
    readers = ops.scalar_temp()
    ops.and_masks(readers, reg.EXEC, ops.constant(_FIRST_32_LANES))
    with ops.under_exec(readers):
        ops.add(memory.load(address.addressing, access.size), *range(loaded, loaded + dwords), *address.args)
    deal_transposed(ops, loaded)


def _lower_block(ops: OpBuilder, access: MemoryAccess, address: _Address, first: int) -> None:
    """Moves each of 32 VGPRs that has its bit in m0. See RDNA4 manual 11.5."""
    *bases, offset = address.args
    ports = memory.ADDRESS_PORTS[address.addressing]
    bases = [  # a load may overwrite its own address
        ops.compute("v_mov_b32", slot) if port.place is Place.VECTOR else slot
        for port, slot in zip(ports, bases, strict=False)
    ]
    for dword in range(dwords_in(access.size)):
        with ops.passing_temps():
            is_moved = ops.compute("s_bitcmp1_b32", reg.M0, ops.constant(dword))
            lanes = ops.compute(f"s_cselect_b{ops.isa.wave_size}", reg.EXEC, ops.constant(0), is_moved)
            with ops.under_exec(lanes):
                if access.direction is Direction.LOAD:
                    ops.add(memory.load(address.addressing, 4), first + dword, *bases, offset + 4 * dword)
                else:
                    ops.add(memory.store(address.addressing, 4), *bases, offset + 4 * dword, first + dword)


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


def second_operand(access: MemoryAccess, data: int) -> int:
    """A compare-and-swap has its new value, and then the one to compare with, in one run of registers."""
    return data + dwords_in(access.size) if defined_update(access).name == "cmpswap" else data


def _lower_atomic(ops: OpBuilder, access: MemoryAccess, address: _Address, data: int, result: int | None) -> None:
    atomic = memory.global_atomic(defined_update(access), float_rules(ops), address.addressing is Addressing.FLAT)
    located = ops.temp(2)
    moved = ops.temp()
    ops.add(memory.locate(address.addressing, access.size), located, moved, *address.args)
    ops.add(atomic, ops.temp(2) if result is None else result, located, moved, data, second_operand(access, data))


def _channels(ops: OpBuilder, access: MemoryAccess) -> list[_Channel]:
    if access.half is Half.HIGH:
        return [_Channel(0, HIGH_HALF)]
    if access.half and ops.features.packs_d16_formats:
        return [_Channel(channel // 2, HIGH_HALF if channel % 2 else LOW_HALF) for channel in range(access.channels)]
    return [_Channel(channel, LOW_HALF) for channel in range(access.channels)]


def _description(ops: OpBuilder) -> int:
    """The slot with the format and the channels' order, as semantics/formats.py takes them."""
    inst = ops.inst
    in_resource = ops.operand("srsrc").code + 3
    if not ops.features.buffer_has_bounds_modes:
        own = formats.description_of(inst.field("dfmt"), inst.field("nfmt"))
        return ops.constant(own) if inst.form.has_own_format else in_resource
    unified = formats.unified_formats(ops.isa.target)
    if inst.form.has_own_format:
        return ops.constant(formats.description_of(0, 0) | unified[inst.field("format")])
    format_bits = resource.FORMAT.width - ops.features.buffer_has_gfx11_fields
    return ops.compute(formats.with_older_fields(unified, format_bits), in_resource)


def _lower_formatted(ops: OpBuilder, access: MemoryAccess, address: _Address, data: int | None) -> None:
    """A format load or store. See Vega manual 8.1.4."""
    description = _description(ops)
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
        filler = values[0] if ops.features.format_stores_repeat_x else ops.zero()
        ops.add("format_pack", *element, *values, *[filler] * (4 - len(values)), description)
        ops.add(memory.store(Addressing.TYPED, formats.LARGEST), *address_args, *element)
        return

    ops.add(memory.load(Addressing.TYPED, formats.LARGEST), *element, *address_args)
    for number, channel in enumerate(_channels(ops, access)):
        value = ops.compute("format_unpack", *element, description, number)
        if access.half:
            narrow = "format_narrow_truncating" if ops.features.d16_formats_truncate else "format_narrow"
            value = ops.compute(narrow, value, description)
        if data is None:
            _to_lds(ops, value, 1)
        elif not (access.half and ops.features.packs_d16_formats):
            ops.move(data + channel.register, value)
        elif number % 2:  # the register has the channel before it
            ops.put_part(data + channel.register, value, channel.half, data + channel.register)
        else:
            _put_half(ops, data + channel.register, value, channel.half)
