"""Follows undefined values through registers.

Copying an undefined value is harmless, and compilers do it. So it only spreads, and is reported where it is used as an
address, decides a branch or the EXEC mask, or is stored to a buffer.
"""

from gcnasm.emulator.instrument.ops import InstrumentContext, instrument_op
from gcnasm.emulator.instrument.sanitizer.faults import report_undefined
from gcnasm.emulator.instrument.sanitizer.packing import Origin
from gcnasm.emulator.instrument.sanitizer.shadow import RECORD, WaveShadow, every_lane_if
from gcnasm.emulator.instrument.sanitizer.usage import Flag, Usage, UseRecord
from gcnasm.emulator.ir import U32, U64
from gcnasm.emulator.ir.ops import NUMBER
from gcnasm.isa import registers as reg


@instrument_op(RECORD, NUMBER, NUMBER)
def assume_defined(context: InstrumentContext, first: U32, count: U32) -> None:
    """After a write to an indexed register, which could be any of these."""
    shadow = WaveShadow(context)
    zero = context.fn.constant(U64, 0)
    with context.fn.count(count) as index:
        shadow.set_undefined(first + index, lanes=zero, origin=zero)


def spread_undefined(context: InstrumentContext, shadow: WaveShadow, usage: Usage) -> None:
    """Gives an instruction's results the undefined lanes of its sources, and reports those that must be defined."""
    spread = _Spread(context, shadow, usage.active_lanes())
    with usage.each_use() as use:
        for is_result in context.fn.either(use.has(Flag.WRITTEN)):
            if is_result:
                spread.into_result(use)
            else:
                spread.from_source(use)
    shadow["undefined_data"] = spread.in_any_dword.get()
    shadow["data_origin"] = spread.origin.get()
    with context.fn.when(spread.faulty.get() != 0):
        report_undefined(context, usage.counted(spread.faulty.get()), spread.fault_origin.get())


class _Spread:
    """The undefined lanes that one instruction has met so far, as it goes through its sources and then its results."""

    def __init__(self, context: InstrumentContext, shadow: WaveShadow, active: U64) -> None:
        self._context = context
        self._shadow = shadow
        self._active = active
        fn = context.fn
        zero = fn.constant(U64, 0)
        self.in_any_dword = fn.variable(zero)  # the lanes that flow into the upper dwords of a result
        self.in_first_dword = fn.variable(zero)  # those that flow into all of it
        self.origin = fn.variable(zero)
        self.faulty = fn.variable(zero)  # those that had to be defined
        self.fault_origin = fn.variable(zero)

    def from_source(self, use: UseRecord) -> None:
        fn = self._context.fn
        register = use.register
        undefined = self._shadow.undefined_lanes[register]
        all_lanes = (1 << self._context.lanes) - 1
        lanes = use.has(Flag.WHOLE_VALUE).select(every_lane_if(undefined != 0), undefined)
        lanes = use.has(Flag.CROSSES_LANES).select(every_lane_if((undefined & all_lanes) == all_lanes), lanes)
        lanes &= self._active & self._open_lanes(use)
        with fn.when(lanes != 0):
            earlier_origin = self._shadow.origin[register]
            origin = (earlier_origin != 0).select(earlier_origin, Origin(self._context.address, register).pack())
            with fn.when(use.has(Flag.MUST_BE_DEFINED)):
                self._add_fault(lanes, origin)
            with fn.when(use.has(Flag.FLOWS)):
                self.origin.set((self.in_first_dword.get() == 0).select(origin, self.origin.get()))
                self.in_any_dword.set(self.in_any_dword.get() | lanes)
                self.in_first_dword.set(self.in_first_dword.get() | (lanes & every_lane_if(~use.has(Flag.UPPER))))

    def into_result(self, use: UseRecord) -> None:
        register = use.register
        lanes = use.has(Flag.UPPER).select(self.in_any_dword.get(), self.in_first_dword.get())
        lanes = use.has(Flag.WHOLE_VALUE).select(every_lane_if(lanes != 0), lanes)
        with self._context.fn.when(use.has(Flag.MUST_BE_DEFINED) & (lanes != 0)):
            self._add_fault(lanes, self.origin.get())
        lanes &= every_lane_if(~use.has(Flag.MUST_BE_DEFINED))  # what has been reported spreads no further
        unwritten_lanes = ~self._active & every_lane_if(register >= reg.V0)
        still_undefined = self._shadow.undefined_lanes[register] & unwritten_lanes
        origin = (lanes != 0).select(self.origin.get(), self._shadow.origin[register])
        self._shadow.set_undefined(register, still_undefined | lanes, origin)

    def _add_fault(self, lanes: U64, origin: U64) -> None:
        self.faulty.set(self.faulty.get() | lanes)
        self.fault_origin.set(origin)

    def _open_lanes(self, use: UseRecord) -> U64:
        """The lanes in which a source can show in the result, given the mask that it is chosen by or combined with."""
        gate = use.gate
        value = (self._context.scalar(0) + 4 * gate).load(U64)
        is_set = (gate == reg.SCC).select(every_lane_if(value.bit(0)), value)
        is_open: U64 = use.has(Flag.GATED_BY_CLEAR).select(~is_set, is_set)
        may_be_open = is_open | self._shadow.undefined_lanes[gate]
        return may_be_open | every_lane_if(~use.has(Flag.GATED_BY_SET | Flag.GATED_BY_CLEAR))
