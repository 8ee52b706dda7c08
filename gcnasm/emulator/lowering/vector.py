"""Vector ALU instructions: a step for each modifier, around the one that gives the meaning."""

import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from gcnasm.emulator import float_modes
from gcnasm.emulator.builder import F16, Float
from gcnasm.emulator.lowering.sequence import Sequence, Unsupported
from gcnasm.emulator.ops import Handler, Port
from gcnasm.emulator.semantics import lanes
from gcnasm.emulator.semantics.lanes import Indexing
from gcnasm.emulator.semantics.registry import DEFINITIONS, MODE_PORT, handler
from gcnasm.isa import Instruction, Operand, Target, features_of
from gcnasm.isa import registers as reg
from gcnasm.isa.instruction import SOURCE_INDEX

# Mnemonics that mean what another does, once their operands are in order.
_SAME = (
    (r"v_cmpx_(.*)", r"v_cmp_\1"),
    (r"v_(sub|subb)rev_(.*)", r"v_\1_\2"),
    (r"v_(?:mac|madak|madmk)_(f\d+)", r"v_mad_\1"),
    (r"v_(?:fmac|fmaak|fmamk)_(f\d+)", r"v_fma_\1"),
)
_SELECTS = ((0, 8), (8, 8), (16, 8), (24, 8), (0, 16), (16, 16), (0, 32), (0, 32))  # SDWA: lowest bit, and width
_SIGN_EXTEND, _PRESERVE = 1, 2
_LEGACY_16_BIT = re.compile(r"v_\w+_legacy_[fiu]16")
_MAC_F16 = ("v_mac_f16", "v_madak_f16", "v_madmk_f16")
_OUTPUT_FACTORS = [int.from_bytes(struct.pack("<f", factor), "little") for factor in (1, 2, 4, 0.5)]


@cache
def meaning(mnemonic: str, target: Target, *, clamp: bool = False) -> Handler:
    name = mnemonic
    if target.family == "gfx8":  # where the plain add and subtract are those with a carry
        name = re.sub(r"^(v_(?:add|sub)[cb]?(?:rev)?)_u32", r"\1_co_u32", name)
    for pattern, replacement in _SAME:
        name = re.sub(f"^{pattern}$", replacement, name)
    variants = [f"{name}:{target.family}", name]
    if features_of(target).dot2_flushes_f16:
        variants.insert(0, f"{name}:flushed")
    if clamp:
        variants.insert(0, f"{name}:clamp")
    found = next((variant for variant in variants if variant in DEFINITIONS), None)
    if found is None or (target.name == "gfx950" and re.search("[fb][pf]8", name)):
        raise Unsupported("it is not among the instructions that the emulator has")
    return handler(found)


def lower(ops: Sequence) -> None:
    inst = ops.inst
    step = meaning(inst.mnemonic, ops.target, clamp=bool(inst.field("clamp")))  # LLVM lacks it on v_mul_lo_u16
    ports = [port for port in step.inputs if port is not MODE_PORT]
    operands = [one for one in inst.operands if one.slot.access == "r"]
    if "rev_" in inst.mnemonic and inst.mnemonic.startswith("v_sub"):
        operands[:2] = operands[1::-1]
    written = [one for one in inst.operands if "w" in one.slot.access]
    operands += [one for one in written if one.code >= reg.V0]  # in case the meaning has more inputs
    if inst.mnemonic.startswith("v_div_fmas"):
        operands[3] = operands[3]._replace(code=reg.VCC)
    enabled = ops.scalar_temp() if "DPP" in inst.encoding.name else None
    sources: list[int] = []
    for operand in operands:
        if len(sources) < len(ports):
            port = ports[len(sources)]
            first = _source(ops, operand, port, enabled)
            sources += range(first, first + operand.dwords) if operand.dwords > 2 else [first]
    _produce(ops, step, sources, written, enabled)


def _indexing_of(inst: Instruction, operand: Operand) -> Indexing:
    """Which bit of m0 turns GPR indexing on for an operand. See Vega manual 6.6.2."""
    field = operand.slot.field
    if field == "vsrc1" and inst.operands[2].slot.field == "literal":  # v_madmk and v_fmamk add it, as a third source
        return Indexing.SRC2
    return (Indexing.SRC0, Indexing.SRC1, Indexing.SRC2, Indexing.DST)[SOURCE_INDEX.get(field, 3)]


def read_register(ops: Sequence, operand: Operand, port: Port | None = None) -> int:
    """A source as it is, or as GPR indexing redirects it."""
    first = ops.vector(operand, port)
    if operand.code < reg.V0 or not ops.is_indexed:
        return first
    moved = ops.temp(operand.dwords)
    for dword in range(operand.dwords):
        ops.add(lanes.read_indexed, moved + dword, first + dword, _indexing_of(ops.inst, operand))
    return moved


def write_indexed(ops: Sequence, operand: Operand, source: int, mask: int = reg.EXEC) -> None:
    """Moves the lanes of a mask from temporaries to a destination, as GPR indexing redirects it."""
    indexing = _indexing_of(ops.inst, operand)
    for dword in range(operand.dwords):
        ops.add(lanes.write_indexed, source + dword, operand.code - reg.V0 + dword, indexing, mask)


@contextmanager
def destination(ops: Sequence, operand: Operand) -> Iterator[int]:
    """The slot in which to make a result: the register, or if that may be indexed, a copy that is then written back."""
    slot = read_register(ops, operand)
    yield slot
    if ops.is_indexed:
        write_indexed(ops, operand, slot)


def _source(ops: Sequence, operand: Operand, port: Port, enabled: int | None) -> int:
    if port.place == "mask":
        return ops.scalar(operand)
    inst, slot = ops.inst, read_register(ops, operand, port)
    index = SOURCE_INDEX.get(operand.slot.field) if operand.slot.access == "r" else None
    if index is None:
        return flushed_input(ops, slot, port)
    if index == 0 and enabled is not None:
        slot = _cross_lanes(ops, slot, operand.dwords, enabled)
    if f"src{index}_sel" in inst.form.modifiers:
        low, bits = _SELECTS[inst.field(f"src{index}_sel")]
        slot = slot if bits == 32 else ops.part(slot, low, bits, signed=bool(inst.field(f"src{index}_sext")))
    width = 16 if "16" in operand.slot.type and "2" not in operand.slot.type else port.type.width
    if _op_sel(inst) >> index & 1 and width == 16:
        slot = ops.part(slot, 16, 16)
    is_modifiable_move = ops.features.moves_take_float_modifiers and inst.mnemonic in ("v_mov_b32", "v_mov_b64")
    is_integer = operand.slot.type[0] == "i" or operand.dwords > 2
    if not is_integer or inst.mnemonic.startswith("v_cndmask") or is_modifiable_move:
        slot = with_sign(ops, slot, width, *inst.source_modifiers(index))
    return flushed_input(ops, slot, port)


def _op_sel(inst: Instruction) -> int:
    """The 16-bit `legacy` instructions have it too (see V_MAD_LEGACY_F16 in Vega manual 12.12), though LLVM does not."""
    return inst.field("op_sel") if _LEGACY_16_BIT.fullmatch(inst.mnemonic) else inst.modifier("op_sel")


def with_sign(ops: Sequence, slot: int, width: int, negated: bool, absolute: bool) -> int:
    if not (negated or absolute):
        return slot
    sign, top = 1 << (width - 1) % 32, (width - 1) // 32
    result = ops.temp(top + 1)
    ops.move(result, slot, top)
    ops.add("change_sign", result + top, slot + top, ~(sign * absolute), sign * negated)
    return result


def _may_flush(ops: Sequence, port: Port, allowing_bit: int) -> bool:
    return port.type is F16 and ops.survey.mode_may_have(allowing_bit, 0)


def flushed_input(ops: Sequence, slot: int, port: Port) -> int:
    bit = float_modes.ALLOWS_F16_INPUTS
    return ops.compute("flush_half", slot, bit) if _may_flush(ops, port, bit) else slot


def _cross_lanes(ops: Sequence, slot: int, dwords: int, enabled: int) -> int:
    """DPP. It leaves in `enabled` the lanes that are to be written."""
    inst = ops.inst
    order = lanes.dpp_order(inst.field("dpp_ctrl"))
    if order is None:
        raise Unsupported("its DPP control is not a valid one")
    moved = ops.temp(dwords)
    for dword in range(dwords):
        ops.add(lanes.permute(order), moved + dword, enabled, slot + dword)
    rows, banks = inst.field("row_mask"), inst.field("bank_mask")
    chosen = ops.constant(sum((rows >> lane // 16 & banks >> lane // 4 % 4 & 1) << lane for lane in range(64)))
    ops.add("s_and_b64", enabled, ops.scalar_temp(), chosen, chosen if inst.field("bound_ctrl") else enabled)
    return moved


def finish(ops: Sequence, slot: int, port: Port) -> None:
    """Applies the output modifier, the clamp and the flush of an f16 to a result, in place."""
    if issubclass(port.type, Float):
        if factor := ops.inst.modifier("omod"):
            ops.add(f"scale_f{port.type.width}", slot, slot, _OUTPUT_FACTORS[factor])
        if ops.inst.modifier("clamp"):
            ops.add(f"clamp_f{port.type.width}", slot, slot)
        if _may_flush(ops, port, float_modes.ALLOWS_F16_RESULTS):
            ops.add("flush_half", slot, slot, float_modes.ALLOWS_F16_RESULTS)


def _placement(ops: Sequence, port: Port) -> tuple[int, int, int]:
    """The lowest bit and width of the part of the destination that takes the result, and what the rest becomes."""
    inst = ops.inst
    if "dst_sel" in inst.form.modifiers and port.dwords == 1 and not inst.mnemonic.startswith("v_cvt_pk_f32"):
        return (*_SELECTS[inst.field("dst_sel")], inst.field("dst_unused"))
    if "op_sel" in inst.form.modifiers and port.type.width < 32:
        width = port.type.width
        return width * (inst.field("op_sel") >> width // 8 + 1), width, _PRESERVE
    if port.type.width == 16 and _op_sel(inst) >> 3:
        return 16, 16, _PRESERVE
    if inst.mnemonic in _MAC_F16 and ops.features.mac_f16_keeps_high_half:
        return 0, 16, _PRESERVE
    return 0, 32, 0


def _produce(ops: Sequence, step: Handler, sources: list[int], written: list[Operand], enabled: int | None) -> None:
    inst = ops.inst
    registers = [one for one in written if one.code >= reg.V0]
    masks = [one.code for one in written if one.code < reg.V0]
    ports = [port for port in step.outputs if port.place == "vector"]
    if len(masks) > len(step.outputs) - len(ports):
        raise Unsupported("it names a scalar where only a VGPR can be written")
    low, bits, rest = _placement(ops, ports[0]) if ports else (0, 32, 0)
    is_direct = bits == 32 and enabled is None and not ops.is_indexed
    finals = [one.code - reg.V0 + dword for one in registers for dword in range(one.dwords)]
    results = finals if is_direct else list(range(first := ops.temp(len(finals)), first + len(finals)))
    ops.add(step, *results[:: ports[0].dwords if ports else 1], *masks, *sources)
    if len(ports) == 1:  # the conversions with two results take no modifiers
        finish(ops, results[0], ports[0])
    if bits < 32 and rest == _PRESERVE:
        ops.add("put_part", results[0], results[0], read_register(ops, registers[0]), low, (1 << bits) - 1 << low)
    elif bits < 32:
        part = ops.part(results[0], 0, bits, signed=rest == _SIGN_EXTEND)
        ops.add("put_part", results[0], part, ops.zero(), low, -1 << low)
    if ops.is_indexed:
        written_lanes = reg.EXEC
        if enabled is not None:
            ops.add("s_and_b64", written_lanes := ops.scalar_temp(), ops.scalar_temp(), reg.EXEC, enabled)
        for index, register in enumerate(registers):
            write_indexed(ops, register, results[index], written_lanes)
    elif not is_direct:
        for final, result in zip(finals, results, strict=True):
            if enabled is None:
                ops.move(final, result)
            else:
                ops.add("v_cndmask_b32", final, final, result, enabled)
    for mask in masks:
        if enabled is not None:
            ops.add("s_and_b64", mask, ops.scalar_temp(), mask, enabled)
        if inst.mnemonic.startswith("v_cmpx"):
            ops.add("s_mov_b64", reg.EXEC, mask)


def lower_lane_access(ops: Sequence) -> None:
    """v_readlane_b32, v_readfirstlane_b32 and v_writelane_b32."""
    step: Handler = getattr(lanes, ops.inst.mnemonic)
    pairs = zip(step.inputs, ops.inst.operands, strict=True)
    args = []
    for port, operand in pairs:
        if port.place == "vector" and operand.code < reg.V0:  # lds_direct
            ops.add(lanes.fill, slot := ops.temp(), ops.scalar(operand))
            args.append(slot)
        else:
            args.append(read_register(ops, operand) if port.place == "vector" else ops.scalar(operand))
    ops.add(step, *args)
    result = ops.inst.operands[0]
    if ops.is_indexed and result.code >= reg.V0:
        write_indexed(ops, result, args[0], ops.all_lanes())


def lower_relative_move(ops: Sequence) -> None:
    """v_movreld_b32, v_movrels_b32 and v_movrelsd_b32."""
    indexes = ops.inst.mnemonic.removeprefix("v_movrel").removesuffix("_b32")
    result, value = (ops.vector(operand) for operand in ops.inst.operands)
    if "s" in indexes:
        source, value = value, ops.temp()
        ops.add(lanes.read_indexed, value, min(source, 255), Indexing.BY_M0)
    if "d" in indexes:
        ops.add(lanes.write_indexed, value, result, Indexing.BY_M0, reg.EXEC)
    else:
        ops.move(result, value)
