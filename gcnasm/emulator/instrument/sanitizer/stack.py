"""Finds a dynamic stack that grows past what HIP would give it."""

from gcnasm.codeobject import KernelInfo
from gcnasm.emulator.instrument.ops import InstrumentContext, instrument_op
from gcnasm.emulator.instrument.sanitizer.faults import Fault, report
from gcnasm.emulator.instrument.sanitizer.shadow import RECORD, lane_bit
from gcnasm.emulator.ir import U64, Pointer, slots
from gcnasm.emulator.ir.ops import VECTOR
from gcnasm.runtime import Launch


def stack_bytes_of(kernel: KernelInfo, launch: Launch) -> int:
    """The bytes of stack that HIP gives each lane. See submitKernelInternal in clr's rocvirtual.cpp."""
    return max(launch.stack_bytes, kernel.scratch_bytes)


@instrument_op(RECORD, VECTOR, VECTOR)
def check_stack(context: InstrumentContext, addresses: Pointer, moved: Pointer) -> None:
    """Scratch is reached through its flat aperture, or through the wave's buffer resource, which swizzles it."""
    fn = context.fn
    given_bytes = context.record.fixed("stack_bytes")
    with fn.each_bit(context.exec()) as lane:
        low = context.lane_value(addresses, lane)
        high = context.lane_value(addresses, lane, dword=1)
        is_swizzled = high.to(U64) == (context.wave.fixed("scratch_address") >> 32)
        is_scratch = is_swizzled | (high == slots.PRIVATE_APERTURE)
        unswizzled = (low // (4 * context.lanes)) * 4 + low % 4  # each dword of a lane lies beside those of the others
        end = is_swizzled.select(unswizzled, low) + context.lane_value(moved, lane)
        with fn.when(is_scratch & (end > given_bytes), likely=False):
            report(context, Fault.STACK_OVERFLOW, lane_bit(lane), needed_bytes=end, given_bytes=given_bytes)
