"""Finds the LDS and scalar accesses that a target cannot make unaligned."""

from collections.abc import Iterator

from gcnasm.emulator.instrument.interface import Site
from gcnasm.emulator.instrument.ops import InstrumentContext, instrument_op
from gcnasm.emulator.instrument.sanitizer.faults import Fault, report
from gcnasm.emulator.instrument.sanitizer.shadow import RECORD
from gcnasm.emulator.ir import U32, U64
from gcnasm.emulator.ir.ops import NUMBER, Op
from gcnasm.isa import Direction, Isa, Space, Trait, Unit

_DWORD = 4  # bytes


def alignment_checks(site: Site, isa: Isa) -> Iterator[Op]:
    """The ops to put before an instruction."""
    inst = site.inst
    access = inst.operation.memory
    if access is None:
        return
    if inst.operation.unit is Unit.SMEM:
        # Each part of the address loses its two low bits: Vega manual 7.2.1. Scratch has an offset in larger units.
        base, *others = (inst.operand(field) for field in ("sbase", "soffset", "sindex"))
        assert base
        offset = next((other for other in others if other and other.is_register), base)
        yield site.op(
            _check_scalar, base.code, base.code if access.space is Space.SCRATCH else offset.code, inst.offset
        )
    elif access.space is Space.LDS and (address := inst.operand("addr")) and access.size > 1:
        # gfx8 needs every access aligned. Later targets still have the "LDS alignment error" of Vega manual 3.11, and
        # LLVM makes no unaligned atomic.
        is_strict = isa.features.lds_aligns_addresses or access.direction is Direction.ATOMIC
        if is_strict and not inst.operation.has(Trait.SECOND_LDS_ADDRESS):
            offset_bytes = 0 if access.pair_stride else inst.offset
            yield site.op(_check_lds, address.code, offset_bytes, access.lds_alignment)


@instrument_op(RECORD, NUMBER, NUMBER, NUMBER)
def _check_scalar(context: InstrumentContext, base: U32, offset: U32, constant: U32) -> None:
    """The first two are registers."""
    low_bits = constant % _DWORD
    for register in (base, offset):
        low_bits = (low_bits == 0).select((context.scalar(0) + 4 * register).load(U32) % _DWORD, low_bits)
    with context.fn.when(low_bits != 0, likely=False):
        report(context, Fault.MISALIGNED, context.fn.constant(U64, 1), value=low_bits, alignment=_DWORD)


@instrument_op(RECORD, NUMBER, NUMBER, NUMBER)
def _check_lds(context: InstrumentContext, register: U32, offset: U32, alignment: U32) -> None:
    offsets = context.lanes_of(register) + offset
    is_in_range = offsets < context.record.fixed("lds_bytes")
    lanes = (((offsets & (alignment - 1)) != 0) & is_in_range).pack() & context.exec()
    with context.fn.when(lanes != 0, likely=False):
        first = offsets.lane(lanes.trailing_zeros().to(U32))
        report(context, Fault.MISALIGNED, lanes, value=first, alignment=alignment)
