"""Memory instructions: first the address, then the move, then what is done to the bytes."""

import re
from typing import NamedTuple

from gcnasm.emulator import state
from gcnasm.emulator.lowering.sequence import Sequence, Unsupported
from gcnasm.emulator.semantics import atomics, control, formats, lanes, memory
from gcnasm.emulator.semantics.addressing import dwords_in
from gcnasm.emulator.semantics.buffers import Rule
from gcnasm.isa import registers as reg

_SIZES = {"byte": 1, "short": 2, "dword": 4, "dwordx2": 8, "dwordx3": 12, "dwordx4": 16}
_TRANSFER = re.compile(r"\w+?_(load|store)_(?:lds_)?([us](?=byte|short))?(byte|short|dword(?:x\d)?)(_d16(?:_hi)?)?")
_FORMATTED = re.compile(r"t?buffer_(load|store)_format_(d16_(?:hi_)?)?(x|xy|xyz|xyzw)")
_ATOMIC = re.compile(r"\w+?_atomic_([su](?=min|max))?(pk_add_\w+|[a-z]+)(?:_(f32|f64))?(_x2)?")
_LDS_TRANSFER = re.compile(r"ds_(read|write)(2|2st64|_addtid)?_([biu])(\d+)(_d16(?:_hi)?)?")
_LDS_ATOMIC = re.compile(r"ds_(pk_add|[a-z]+?)(2|2st64|32)?(_rtn|_src2)?_(bf16|f16|[biuf]\d+)")
_MISSING = "it is not among the instructions that the emulator has"


class Address(NamedTuple):
    """A key of semantics.memory.ADDRESSING, and its operands."""

    kind: str
    args: tuple[int, ...]


def _register(ops: Sequence, field: str) -> int | None:
    operand = ops.inst.operand(field)
    return None if operand is None else operand.code - reg.V0


def _flat_address(ops: Sequence) -> Address:
    inst, lane_part, base = ops.inst, _register(ops, "addr"), ops.inst.operand("saddr")
    if inst.encoding.name == "SCRATCH":
        start = ops.splat(ops.scalar(base) if base else ops.constant(0))
        start = ops.compute(
            "v_add3_u32", start, ops.splat(ops.constant(inst.offset)), ops.zero() if lane_part is None else lane_part
        )
        return Address("flat", (start, ops.splat(ops.constant(state.PRIVATE_SLOT)), 0))
    assert lane_part is not None
    if base:
        return Address("based", (base.code, lane_part, inst.offset))
    return Address("global" if inst.encoding.name == "GLOBAL" else "flat", (lane_part, lane_part + 1, inst.offset))


def _buffer_address(ops: Sequence) -> Address:
    inst, resource = ops.inst, ops.operand("srsrc").code
    first, by_index, by_offset = _register(ops, "addr") or 0, inst.field("idxen"), inst.field("offen")
    index = first if by_index else ops.zero()
    offset = first + by_index if by_offset else ops.zero()
    scalar_offset = ops.scalar(ops.operand("soffset"))
    base, step, low, room = ops.scalar_temp(), ops.scalar_temp(), ops.temp(), ops.temp()
    applying = {
        Rule.INDEXED: by_index,
        Rule.TYPED: _FORMATTED.fullmatch(inst.mnemonic),
        Rule.HAS_ELEMENT_SIZE: ops.features.buffer_has_element_size,
        Rule.SWIZZLE_NEEDS_ADD_TID: ops.features.swizzle_needs_add_tid,
    }
    rules = sum(1 << rule for rule, applies in applying.items() if applies)
    ops.add("buffer_base", base, step, resource, resource + 3, scalar_offset, rules)
    words = (resource + 1, resource + 2, resource + 3)
    ops.add("buffer_offset", low, room, index, offset, inst.offset, *words, scalar_offset, rules)
    return Address("buffer", (base, low, room, step))


def _deliver(ops: Sequence, result: int, loaded: int, size: int, *, signed: bool, half: str | None) -> None:
    """Extends a byte or a short, into the whole register or the half that `_d16` or `_d16_hi` names."""
    value = ops.part(loaded, 0, 8 * size, signed=True) if signed else loaded
    if half:
        _put_half(ops, result, value, 16 * ("hi" in half))
    else:
        ops.move(result, value)


def _put_half(ops: Sequence, result: int, value: int, low: int) -> None:
    """The first or only half that a d16 load puts in a register."""
    if ops.features.d16_clears_other_half:
        ops.add("put_part", result, value, ops.zero(), low, 0xFFFF << low)
    else:
        ops.put_part(result, value, low, 16)


def _stored(ops: Sequence, first: int, size: int, half: str | None) -> range:
    first = ops.part(first, 16, 16) if half else first
    return range(first, first + dwords_in(size))


def lower_vector_memory(ops: Sequence) -> None:
    inst = ops.inst
    if inst.modifier("tfe"):
        raise Unsupported("it does not model tfe")
    if inst.mnemonic == "buffer_store_lds_dword":
        address = _buffer_address(ops)
        ops.add(
            memory.store("buffer", 4), *address.args, ops.compute(memory.lds_load(4), _lane_slots(ops, 4), inst.offset)
        )
        return
    if not inst.operands:  # cache control
        return
    address = _buffer_address(ops) if inst.operand("srsrc") else _flat_address(ops)
    data, result = _register(ops, "data"), _register(ops, "data" if inst.operand("srsrc") else "vdst")
    if match := _ATOMIC.fullmatch(inst.mnemonic):
        name, kind, dwords = _atomic_operation(match)
        place, room = ops.temp(2), ops.temp()
        ops.add(memory.locate(address.kind, 4 * dwords), place, room, *address.args)
        assert data is not None
        returned = result if inst.field("glc") and result is not None else ops.temp(2)
        compared = data + dwords if name == "cmpswap" else data
        ops.add(atomics.global_atomic(name, kind), returned, place, room, data, compared, address.kind == "flat")
    elif match := _FORMATTED.fullmatch(inst.mnemonic):
        _lower_formatted(ops, address, match, data)
    elif match := _TRANSFER.fullmatch(inst.mnemonic):
        size, signed, half = _SIZES[match[3]], match[2] == "s", match[4]
        if match[1] == "store":
            assert data is not None
            ops.add(memory.store(address.kind, size), *address.args, *_stored(ops, data, size, half))
            return
        first = ops.temp(dwords_in(size)) if result is None or signed or half else result
        ops.add(memory.load(address.kind, size), *range(first, first + dwords_in(size)), *address.args)
        if result is None:
            _to_lds(ops, ops.part(first, 0, 8 * size, signed=True) if signed else first, max(size, 4))
        elif first != result:
            _deliver(ops, result, first, size, signed=signed, half=half)
    else:
        raise Unsupported(_MISSING)


def _lane_slots(ops: Sequence, stride: int) -> int:
    """LDS addresses one after another from m0. A global or scratch load ignores its low bits: CDNA3 manual 10.3."""
    bits = 0x3FFFF if ops.target.lds_bytes > 1 << 16 else 0xFFFF
    if ops.inst.encoding.name in ("GLOBAL", "SCRATCH"):
        bits &= ~3
    return ops.compute("lane_address", reg.M0, bits, stride)


def _to_lds(ops: Sequence, first: int, size: int) -> None:
    slots = _lane_slots(ops, 16 if size == 12 else size)
    ops.add(memory.lds_store(size), slots, ops.inst.offset, *range(first, first + size // 4))


def _atomic_operation(match: re.Match[str]) -> tuple[str, str, int]:
    name = match[2]
    kind = match[3] or f"{'i' if match[1] == 's' else 'u'}{64 if match[4] else 32}"
    if name.startswith("pk_add_"):
        name, kind = "add", f"2{name.removeprefix('pk_add_')}"
    if not atomics.exists(name, kind):
        raise Unsupported(_MISSING)
    return name, kind, 1 + kind.endswith("64")


def _lower_formatted(ops: Sequence, address: Address, match: re.Match[str], data: int | None) -> None:
    inst, half, count = ops.inst, match[2], len(match[3])
    description = ops.operand("srsrc").code + 3
    if inst.encoding.name == "MTBUF":  # the format is the instruction's, and the channels are in order
        description = ops.constant(0o7654 | inst.field("nfmt") << 12 | inst.field("dfmt") << 15)
    base, low, room, step = address.args
    args = (base, low, ops.compute("format_room", room, description), step)
    is_packed = bool(half) and ops.features.packs_d16_formats
    places = [(n // 2, 16 * (n % 2 or "hi" in half)) if is_packed else (n, 0) for n in range(count)]
    raw = ops.temp(4)
    if match[1] == "store":
        assert data is not None
        parts = [ops.part(data + n, low, 16) if half else data + n for n, low in places]
        parts = [ops.compute("format_widen", part, description) if half else part for part in parts]
        ops.add("format_pack", *range(raw, raw + 4), *parts, *[ops.zero()] * (4 - count), description)
        ops.add(memory.store("typed", formats.LARGEST), *args, *range(raw, raw + 4))
        return
    ops.add(memory.load("typed", formats.LARGEST), *range(raw, raw + 4), *args)
    for channel, (dword, low) in enumerate(places):
        value = ops.compute("format_unpack", *range(raw, raw + 4), description, channel)
        value = ops.compute("format_narrow", value, description) if half else value
        if data is None:
            _to_lds(ops, value, 4)
        elif is_packed and channel % 2:
            ops.put_part(data + dword, value, low, 16)
        elif is_packed:
            _put_half(ops, data + dword, value, low)
        else:
            ops.move(data + dword, value)


def lower_scalar_memory(ops: Sequence) -> None:
    inst = ops.inst
    if inst.mnemonic in ("s_memtime", "s_memrealtime"):
        ops.add(control.read_clock, inst.operands[0].code)
        return
    if inst.mnemonic.startswith(("s_dcache", "s_atc_probe")):
        return
    data, base = ops.operand("sdata"), ops.operand("sbase").code
    register = inst.operand("soffset") or inst.operand("sindex")
    offset = ops.scalar(register) if register else ops.constant(0)
    if inst.mnemonic.startswith("s_scratch"):  # its register counts 64 bytes at a time
        offset = ops.compute("s_mul_i32", offset, ops.constant(64))
    if inst.mnemonic.startswith("s_load") and not register and not inst.field("glc"):  # checks want a poll's address
        ops.add(memory.scalar_load(data.dwords), data.code, base, inst.offset)
        return
    address, room = ops.scalar_temp(), ops.scalar_temp()
    if inst.mnemonic.startswith("s_buffer"):
        ops.add("scalar_buffer_address", address, room, base, base + 2, offset, inst.offset)
    else:
        ops.add("scalar_address", address, room, base, offset, inst.offset)
    if match := _ATOMIC.fullmatch(inst.mnemonic):
        name, kind, dwords = _atomic_operation(match)
        result = data.code if inst.field("glc") else ops.scalar_temp()
        ops.add(
            atomics.scalar_atomic(name, kind),
            result,
            address,
            room,
            data.code,
            data.code + dwords * (name == "cmpswap"),
        )
    else:
        ops.add(memory.scalar_transfer(data.dwords, "store" in inst.mnemonic), data.code, address, room)


def lower_lds(ops: Sequence) -> None:
    inst = ops.inst
    if inst.field("gds") or inst.mnemonic.startswith(("ds_gws", "ds_ordered")):
        raise Unsupported("it has no GDS")
    address, result = _register(ops, "addr"), _register(ops, "vdst")
    if inst.mnemonic == "ds_nop":
        return
    if inst.mnemonic in ("ds_swizzle_b32", "ds_permute_b32", "ds_bpermute_b32"):
        assert address is not None and result is not None
        moved = ops.temp()
        if inst.mnemonic == "ds_swizzle_b32":
            ops.add(
                lanes.permute(lanes.swizzle_order(inst.offset, ops.target.family)), moved, ops.scalar_temp(), address
            )
        else:
            ops.add(getattr(lanes, inst.mnemonic), moved, address, ops.vector(ops.operand("data0")), inst.offset)
        ops.move(result, moved)
    elif inst.mnemonic in ("ds_append", "ds_consume"):
        assert result is not None
        ops.add(atomics.count_lanes, old := ops.scalar_temp(), inst.offset, 1 if inst.mnemonic == "ds_append" else -1)
        ops.add("splat", result, old)
    elif match := _LDS_TRANSFER.fullmatch(inst.mnemonic):
        _lower_lds_transfer(ops, match, _lane_slots(ops, 4) if address is None else address, result)
    elif (match := _LDS_ATOMIC.fullmatch(inst.mnemonic)) and address is not None:
        _lower_lds_atomic(ops, match, address, result)
    else:
        raise Unsupported(_MISSING)


def _lds_offsets(ops: Sequence, pair: str | None, size: int) -> list[int]:
    if pair not in ("2", "2st64"):
        return [ops.inst.offset]
    return [ops.inst.field(name) * size * (64 if pair == "2st64" else 1) for name in ("offset0", "offset1")]


def _limited(ops: Sequence, address: int, offset: int) -> int:
    return ops.compute("limit_by_m0", address, offset, reg.M0) if ops.survey.m0_may_limit_lds else address


def _aligned(ops: Sequence, address: int, offset: int, size: int) -> int:
    if size == 1 or not ops.features.lds_aligns_addresses:
        return address
    return ops.compute("align_lds_address", address, offset, 15 if size == 12 else size - 1)


def _lower_lds_transfer(ops: Sequence, match: re.Match[str], address: int, result: int | None) -> None:
    size, signed, half = int(match[4]) // 8, match[3] == "i", match[5]
    offsets = _lds_offsets(ops, match[2], size)
    address = _aligned(ops, address, offsets[0], size)  # two offsets are alike in their low bits
    if result is None:
        offsets = list(dict.fromkeys(offsets))  # with equal offsets, only data0 is written: Vega manual 10.3.3
        pieces = [list(_stored(ops, ops.vector(ops.operand(f"data{n}")), size, half)) for n in range(len(offsets))]
    else:
        pieces = [
            [result + n * dwords_in(size) + dword for dword in range(dwords_in(size))] for n in range(len(offsets))
        ]
    if offsets[1:] == [offsets[0] + size] and not ops.survey.m0_may_limit_lds and result is not None:
        offsets, pieces, size = offsets[:1], [pieces[0] + pieces[1]], 2 * size
    if len(offsets) == 2 and address in pieces[0] and result is not None:
        address = ops.compute("v_mov_b32", address)
    for offset, piece in zip(offsets, pieces, strict=True):
        start = _limited(ops, address, offset)
        if result is None:
            ops.add(memory.lds_store(size), start, offset, *piece)
        elif signed or half:
            _deliver(ops, result, ops.compute(memory.lds_load(size), start, offset), size, signed=signed, half=half)
        else:
            ops.add(memory.lds_load(size), *piece, start, offset)


def _lower_lds_atomic(ops: Sequence, match: re.Match[str], address: int, result: int | None) -> None:
    name, pair, variant, kind = match.groups()
    if name == "pk_add":
        name, kind = "add", f"2{kind}"
    else:
        name, kind = {"wrxchg": "swap", "write": "swap"}.get(name, name), kind.replace("b", "u")
    if not atomics.exists(name, kind):
        raise Unsupported(_MISSING)
    dwords = 2 if kind.endswith("64") else 1
    offsets, first = _lds_offsets(ops, pair, 4 * dwords), _register(ops, "data0")
    second = _register(ops, "data1")
    if variant == "_src2":  # the data comes from a second place in LDS
        source = ops.compute("second_lds_address", address, ops.inst.offset)
        first, offsets = ops.temp(dwords), [0]
        ops.add(memory.lds_load(4 * dwords), *range(first, first + dwords), source, 0)
        address = ops.part(address, 0, 17) if ops.inst.offset >> 15 else address
    assert first is not None
    operands = [(first, first if second is None else second), (second or 0, first)]
    if name == "condxchg":  # two dwords, each on its own
        kind, dwords, offsets, operands = "u32", 1, [offsets[0], offsets[0] + 4], [(first, first), (first + 1, first)]
    old = ops.temp(dwords * len(offsets))
    for index, (offset, data) in enumerate(zip(offsets, operands, strict=False)):
        if offset in offsets[:index]:  # with equal offsets, there is one exchange: Vega manual 10.3.3
            ops.move(old + dwords, old, dwords)
        else:
            ops.add(atomics.lds_atomic(name, kind), old + index * dwords, _limited(ops, address, offset), offset, *data)
    if result is not None:
        ops.move(result, old, dwords * len(offsets))
