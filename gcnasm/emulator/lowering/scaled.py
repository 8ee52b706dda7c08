"""gfx950's conversions with a scale, which are done one element at a time. See CDNA4 manual 7.3."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from gcnasm.emulator.lowering.builder import OpBuilder
from gcnasm.emulator.lowering.operands import destination, read_register, with_sign
from gcnasm.isa import BitField, Operand
from gcnasm.isa.matrix_layouts import ELEMENT_BITS


class Conversion(NamedTuple):
    """What one instruction converts. Its sources are the elements, then any noise, and then the scale."""

    result: str  # the type of an element
    source: str
    elements: int
    is_stochastic: bool = False


def _conversions() -> Iterator[tuple[str, Conversion]]:
    """Each with the end of its name. A few of these are no instruction."""
    for small, wide in product(("fp8", "bf8", "fp6", "bf6", "fp4"), ("f32", "f16", "bf16")):
        for packing, count in (("", 1), ("pk_", 2), ("pk32_", 32)):
            yield f"{packing}{wide}_{small}", Conversion(wide, small, count)
            yield f"{packing}{small}_{wide}", Conversion(small, wide, count)
            yield f"sr_{packing}{small}_{wide}", Conversion(small, wide, count, is_stochastic=True)
        yield f"2xpk16_{small}_{wide}", Conversion(small, wide, 32)


CONVERSIONS = {f"v_cvt_scalef32_{name}": conversion for name, conversion in _conversions()}

# The bits of op_sel that choose a part of a register, by the part's width.
_PART_OF_SOURCE = {8: BitField(0, 2), 16: BitField(0)}
_PART_OF_RESULT = {8: BitField(2, 2), 16: BitField(3)}


def lower(ops: OpBuilder) -> None:
    conversion = CONVERSIONS[ops.operation.name]
    result, *sources = ops.inst.operands
    scale = read_register(ops, sources.pop())
    step = f"scaled_{conversion.result}_from_{conversion.source}"
    noise = []
    if conversion.is_stochastic:
        step += "_with_noise"
        noise = [ops.compute("v_mov_b32", read_register(ops, sources.pop()))]

    source_slots = [read_register(ops, source) for source in sources]
    result_bits = ELEMENT_BITS[conversion.result]
    first_result_bit = _first_bit(ops, _PART_OF_RESULT, conversion.elements * result_bits)
    made = ops.temp(result.dwords)
    ops.move(made, read_register(ops, result), result.dwords)

    for number in range(conversion.elements):
        position, index = divmod(number, len(sources))  # two sources take turns
        with ops.passing_temps():
            element = _source_element(ops, conversion, sources[index], source_slots[index], index, position)
            converted = ops.compute(step, element, scale, *noise)
            _put_element(ops, made, converted, first_result_bit + number * result_bits, result_bits)
        for slot in noise:
            ops.add("v_prng_b32", slot, slot)

    with destination(ops, result) as first:
        ops.move(first, made, result.dwords)


def _first_bit(ops: OpBuilder, choices: dict[int, BitField], width: int) -> int:
    """Where all the elements of a source or a result begin, given how many bits they take."""
    return width * choices[width].read(ops.inst.modifier("op_sel")) if width in choices else 0


def _source_element(
    ops: OpBuilder, conversion: Conversion, operand: Operand, first: int, index: int, position: int
) -> int:
    """One element of source number `index`, in the low bits of a slot."""
    width = ELEMENT_BITS[conversion.source]
    dword, bit = divmod(_first_bit(ops, _PART_OF_SOURCE, conversion.elements * width) + position * width, 32)
    if bit + width > 32:
        return ops.compute("v_alignbit_b32", first + dword + 1, first + dword, ops.splat(ops.constant(bit)))
    element = ops.part(first + dword, BitField(bit, width)) if bit else first + dword
    is_one_float = operand.slot.type in ("f32", "f16", "bf16")
    return with_sign(ops, element, width, *ops.inst.source_modifiers(index)) if is_one_float else element


def _put_element(ops: OpBuilder, first: int, element: int, first_bit: int, width: int) -> None:
    """Puts an element among the bits of some registers. It may lie across two."""
    dword, bit = divmod(first_bit, 32)
    in_first = min(width, 32 - bit)
    ops.put_part(first + dword, element, BitField(bit, in_first), first + dword)
    if in_first < width:
        rest = ops.part(element, BitField(in_first, width - in_first))
        ops.put_part(first + dword + 1, rest, BitField(0, width - in_first), first + dword + 1)
