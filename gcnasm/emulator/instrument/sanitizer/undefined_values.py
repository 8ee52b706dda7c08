"""Follows undefined values through registers, by the byte and by the lane.

Copying an undefined value is harmless, and compilers do it. So it only spreads, and is reported where it is used as an
address, decides a branch or the EXEC mask, or is stored to a buffer.
"""

from gcnasm.emulator.instrument.ops import InstrumentContext, instrument_op
from gcnasm.emulator.instrument.sanitizer.faults import report_undefined
from gcnasm.emulator.instrument.sanitizer.packing import Cause, Origin
from gcnasm.emulator.instrument.sanitizer.shadow import RECORD, WaveShadow, every_lane_if, in_any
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
        shadow.set_undefined(first + index, zero.splat(4), origin=zero)


@instrument_op(RECORD, NUMBER, NUMBER, NUMBER)
def take_missing_id(context: InstrumentContext, result: U32, source: U32, dimension: U32) -> None:
    """After an instruction that has taken a work-item id that is not enabled. That is 0, which is right in a flat block."""
    shadow = WaveShadow(context)
    with context.fn.when(context.record.fixed("varying_ids").bit(dimension)):
        lanes = context.exec() | every_lane_if(result < reg.V0)
        origin = Origin(context.address, source, cause=dimension)
        shadow.set_undefined(result, shadow.undefined(result) | lanes, origin.pack())


def spread_undefined(context: InstrumentContext, shadow: WaveShadow, usage: Usage) -> None:
    """Gives an instruction's results the undefined lanes of its sources, and reports those that must be defined."""
    spread = _Spread(context, shadow, usage.active_lanes())
    with usage.each_use() as use:
        for is_result in context.fn.either(use.has(Flag.WRITTEN)):
            if is_result:
                spread.into_result(use)
            else:
                spread.from_source(use)
    shadow["undefined_data"] = spread.stored.get()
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
        self.in_result = fn.variable(zero.splat(8))  # for each byte of its first dword, and then of its upper ones
        self.stored = fn.variable(zero)
        self.origin = fn.variable(zero)
        self.faulty = fn.variable(zero)  # those that had to be defined
        self.fault_origin = fn.variable(zero)

    def from_source(self, use: UseRecord) -> None:
        fn = self._context.fn
        with fn.when(self._shadow.has_undefined.has(use.register)):
            undefined = self._shadow.undefined(use.register)
            all_lanes = (1 << self._context.lanes) - 1
            by_byte = use.has(Flag.WHOLE_VALUE).select(every_lane_if(undefined != 0), undefined)
            by_byte = use.has(Flag.CROSSES_LANES).select(every_lane_if((undefined & all_lanes) == all_lanes), by_byte)
            by_byte = use.has(Flag.WITH_NEXT_BYTE).select(by_byte & by_byte.shuffle([1, 2, 3, 3]), by_byte)
            by_byte &= every_lane_if(use.shows_in != 0) & (self._active & use.lanes)
            with fn.when((by_byte != 0).any()):
                by_byte &= self._open_lanes(use) & self._lanes_that_pass(use)
                with fn.when((by_byte != 0).any()):
                    self._take(use, by_byte, self._origin_of(use, undefined, in_any(by_byte)))

    def _origin_of(self, use: UseRecord, undefined: U64, lanes: U64) -> U64:
        """That of a source, or else the present instruction. `undefined` has all that is undefined in the source."""
        is_partial = ((undefined & (lanes | every_lane_if(use.register < reg.V0))) == 0).any()
        cause = is_partial.select(use.register.like(Cause.PART_OF_REGISTER), Cause.REGISTER)
        earlier = self._shadow.origin[use.register]
        here = Origin(self._context.address, use.register, cause).pack()
        return ((earlier != 0) | use.has(Flag.KEPT)).select(earlier, here)

    def _take(self, use: UseRecord, by_byte: U64, origin: U64) -> None:
        """Notes the undefined lanes of each byte of a source."""
        fn = self._context.fn
        for must_be_defined in fn.either(use.has(Flag.MUST_BE_DEFINED)):
            if must_be_defined:
                self._add_fault(in_any(by_byte), origin)
                continue
            self.origin.set((self.origin.get() == 0).select(origin, self.origin.get()))
            self.stored.set(self.stored.get() | (in_any(by_byte) & every_lane_if(use.has(Flag.STORED))))
            with fn.when(~use.has(Flag.STORED)):
                in_result = self.in_result.get()
                for byte in range(4):
                    in_result |= every_lane_if(use.shows_in.lane(byte).unpack(8)) & by_byte.lane(byte)
                self.in_result.set(in_result)

    def into_result(self, use: UseRecord) -> None:
        register = use.register
        in_result = self.in_result.get()
        by_byte = use.has(Flag.UPPER).select(in_result.shuffle(range(4, 8)), in_result.shuffle(range(4)))
        by_byte = use.has(Flag.SUMMARY).select(in_any(in_result).splat(4), by_byte)
        by_byte = use.has(Flag.WHOLE_VALUE).select(every_lane_if(by_byte != 0), by_byte)
        with self._context.fn.when(use.has(Flag.MUST_BE_DEFINED) & (by_byte != 0).any()):
            self._add_fault(in_any(by_byte), self.origin.get())
        # What has been reported spreads no further.
        by_byte &= every_lane_if(~use.has(Flag.MUST_BE_DEFINED | Flag.UNAFFECTED))
        unwritten_lanes = ~self._active & every_lane_if(register >= reg.V0)
        still_undefined = self._shadow.undefined(register) & unwritten_lanes
        origin = (by_byte != 0).any().select(self.origin.get(), self._shadow.origin[register])
        self._shadow.set_undefined(register, still_undefined | by_byte, origin)

    def _add_fault(self, lanes: U64, origin: U64) -> None:
        self.faulty.set(self.faulty.get() | lanes)
        self.fault_origin.set(origin)

    def _open_lanes(self, use: UseRecord) -> U64:
        """The lanes in which a source can show in the result, given the mask that it is chosen by or combined with."""
        gate = use.gate
        value = self._context.lane_mask(self._context.scalar(0) + 4 * gate)
        is_set = (gate == reg.SCC).select(every_lane_if(value.bit(0)), value)
        is_open: U64 = use.has(Flag.GATED_BY_CLEAR).select(~is_set, is_set)
        upper_half = (gate == reg.SCC).select(gate, gate + (self._context.lanes // 32 - 1))
        may_be_open = is_open | in_any(self._shadow.undefined(gate) | self._shadow.undefined(upper_half))
        return may_be_open | every_lane_if(~use.has(Flag.GATED_BY_SET | Flag.GATED_BY_CLEAR))

    def _lanes_that_pass(self, use: UseRecord) -> U64:
        """The lanes in which a mask, a selector or a count lets a source show, or is undefined itself."""
        fn = self._context.fn
        passing = fn.variable(fn.constant(U64, -1))
        with fn.when(use.has(Flag.CONTROLLED)):
            control = use.control
            register = control["register"]
            is_equal = (self._context.lanes_of(register) & control["mask"]) == control["value"]
            tested_bytes = ((control["mask"].splat(4) >> fn.constants(U32, range(0, 32, 8))) & 0xFF) != 0
            unknown = in_any(self._shadow.undefined(register) & every_lane_if(tested_bytes))
            unknown &= every_lane_if(control["trusts_garbage"] == 0)
            passing.set((control["is_equal"] != 0).select(is_equal.pack(), (~is_equal).pack()) | unknown)
        return passing.get()
