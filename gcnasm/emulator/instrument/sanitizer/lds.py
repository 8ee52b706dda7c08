"""Checks LDS accesses for their range, for races, and for bytes that nothing has written.

Two accesses race if they come from different waves with no barrier between them. One must be a write, and one not
atomic. A write of the bytes that are there already is no race.
"""

from gcnasm.emulator.instrument.ops import InstrumentContext, instrument_op
from gcnasm.emulator.instrument.sanitizer.faults import Fault, report
from gcnasm.emulator.instrument.sanitizer.packing import FROM_LDS, LdsStamp, Origin, is_from_another_wave
from gcnasm.emulator.instrument.sanitizer.shadow import RECORD, Action, WaveShadow, group_tag, is_unchanged, lane_bit
from gcnasm.emulator.ir import U8, U32, U64, Bool, Pointer
from gcnasm.emulator.ir.ops import NUMBER, VECTOR, OpType, declaration

STAMP_BYTES = 4
CLEARED_AT_ONCE = 32  # bytes of LDS. Its shadow has room for the last of these steps to overrun
_TILE_WIDTHS = (1, 8, 16)  # how many lanes apart the reads of a tile tend to repeat an address


@declaration
def check_lds(size: int, action: Action) -> OpType:
    def body(context: InstrumentContext, addresses: Pointer, offset: U32, data: Pointer, first_dword: U32) -> None:
        fn = context.fn
        active = context.exec()
        check = LdsCheck(context, action, size, data, first_dword)
        # Lanes that repeat another's read are looked at in a second round, and only if the first finds something.
        repeating = _repeating_lanes(context, addresses, active) if action is Action.READ else active.like(0)
        lanes = fn.variable(active & ~repeating)
        earlier_reports = context.record["reports"]
        with fn.count(2):
            with fn.each_bit(lanes.get()) as lane:
                check.run(lane, context.lane_value(addresses, lane) + offset)
            has_found = (context.record["reports"] != earlier_reports) | (WaveShadow(context)["undefined_data"] != 0)
            lanes.set(has_found.select(repeating, 0))

    return instrument_op(RECORD, VECTOR, NUMBER, VECTOR, NUMBER)(body)


def _repeating_lanes(context: InstrumentContext, register: Pointer, active: U64) -> U64:
    """Some of the active lanes that have the address of an earlier active lane."""
    addresses = register.load(U32, context.lanes)
    found = active.like(0)
    for distance in _TILE_WIDTHS:
        earlier = addresses.shuffle([max(lane - distance, 0) for lane in range(context.lanes)])
        found |= (addresses == earlier).pack() & (active << distance)
    return found & active


def _forget_stale_lds(context: InstrumentContext) -> None:
    """Clears the stamps if a barrier has passed, and makes all LDS undefined if the workgroup is a new one."""
    fn = context.fn
    record = context.record
    barriers = context.worker()["barriers"]  # the start of a workgroup counts as one
    with fn.when(record["lds_barriers"] != barriers, likely=False):
        record["lds_barriers"] = barriers
        with fn.count(record["lds_bytes"], CLEARED_AT_ONCE) as start:
            for stamps in ("lds_writers", "lds_readers"):
                (record.fixed(stamps) + STAMP_BYTES * start).store(fn.constant(U32, 0, CLEARED_AT_ONCE))
        with fn.when(record["lds_group"] != group_tag(context)):
            record["lds_group"] = group_tag(context)
            with fn.count(record["lds_bytes"], CLEARED_AT_ONCE) as start:
                (record.fixed("lds_is_defined") + start).store(fn.constant(U8, 0, CLEARED_AT_ONCE))


class LdsCheck:
    """Checks one access, a lane at a time. What the lanes share is worked out as it is made.

    `data` is the first vector register of a write's data. `first_dword` says where the dwords of a read lie among those
    that its instruction loads.
    """

    def __init__(
        self, context: InstrumentContext, action: Action, size: int, data: Pointer, first_dword: U32 | int = 0
    ) -> None:
        self._context = context
        self._action = Action.READ if action is Action.POLL else action
        self._size = size
        self._data = data
        self._first_dword = first_dword

        _forget_stale_lds(context)
        self._lds_bytes = context.record["lds_bytes"].to(U64)
        self._writers = context.record["lds_writers"]
        self._readers = context.record["lds_readers"]
        self._is_defined = context.record["lds_is_defined"]
        is_atomic = context.fn.constant(Bool, action is Action.ATOMIC)
        self._stamp = LdsStamp(context.site, context.wave.fixed("index"), is_atomic).pack()

    def run(self, lane: U32, offset: U32) -> None:
        """For a lane whose first byte is at this offset."""
        for is_in_range in self._context.fn.either(offset.to(U64) + self._size <= self._lds_bytes, likely=True):
            if not is_in_range:
                report(self._context, Fault.LDS_OUT_OF_RANGE, lane_bit(lane), offset=offset, size=self._size)
            elif self._action is Action.READ:
                self._check_read(lane, offset)
                self._note_undefined_read(lane, offset)
            else:
                self._check_write(lane, offset)
                if self._action is Action.WRITE:
                    self._note_written(lane, offset)

    def _check_read(self, lane: U32, offset: U32) -> None:
        """Compares a read with the stamps of its bytes, and leaves its own where it is the first."""
        writers = (self._writers + STAMP_BYTES * offset).load(U32, self._size)
        racing_writes = is_from_another_wave(writers, self._stamp)
        with self._context.fn.when(racing_writes.any(), likely=False):
            self._report_race(lane, offset, racing_writes, other_writes=True)
        readers_at = self._readers + STAMP_BYTES * offset
        readers = readers_at.load(U32, self._size)
        readers_at.store((readers != 0).select(readers, self._stamp), as_written=True)

    def _check_write(self, lane: U32, offset: U32) -> None:
        """Compares a write or an atomic update with the stamps of its bytes, and leaves its own."""
        fn = self._context.fn
        writers_at = self._writers + STAMP_BYTES * offset
        writers = writers_at.load(U32, self._size)
        readers = (self._readers + STAMP_BYTES * offset).load(U32, self._size)
        racing_writes = is_from_another_wave(writers, self._stamp)
        racing_reads = is_from_another_wave(readers, self._stamp)
        if self._action is Action.ATOMIC:
            racing_writes &= ~LdsStamp.unpack(writers).is_atomic
        with fn.when((racing_writes | racing_reads).any(), likely=False):
            for races_with_write in fn.either(racing_writes.any()):
                if races_with_write:
                    with fn.when(racing_reads.any() | ~self._is_unchanged(lane, offset)):
                        self._report_race(lane, offset, racing_writes, other_writes=True)
                else:
                    self._report_race(lane, offset, racing_reads, other_writes=False)
        writers_at.store(self._stamp.splat(self._size))

    def _is_unchanged(self, lane: U32, offset: U32) -> Bool:
        """Whether it is a plain write of the bytes that are there already."""
        context = self._context
        if self._action is not Action.WRITE:
            return context.fn.constant(Bool, 0)
        return is_unchanged(context, context.wave.fixed("lds") + offset, self._data, lane, self._size)

    def _report_race(self, lane: U32, offset: U32, racing_bytes: Bool, *, other_writes: bool) -> None:
        first_racing = offset + racing_bytes.pack().trailing_zeros().to(U32)
        stamps = self._writers if other_writes else self._readers
        other = LdsStamp.unpack((stamps + STAMP_BYTES * first_racing).load(U32))
        report(
            self._context,
            Fault.LDS_RACE,
            lane_bit(lane),
            offset=first_racing,
            other_site=other.site,
            other_wave=other.wave,
            other_writes=other_writes,
        )

    def _note_written(self, lane: U32, offset: U32) -> None:
        """The bytes are defined if the data is."""
        is_defined = (WaveShadow(self._context)["undefined_data"] & lane_bit(lane)) == 0
        (self._is_defined + offset).store(is_defined.to(U8).splat(self._size))

    def _note_undefined_read(self, lane: U32, offset: U32) -> None:
        """A dword that is read is undefined only if all its bytes are."""
        fn = self._context.fn
        is_defined = self._is_defined + offset
        with fn.when((is_defined.load(U8, self._size) == 0).any(), likely=False):
            shadow = WaveShadow(self._context)
            for dword, start in enumerate(range(0, self._size, 4)):
                with fn.when(((is_defined + start).load(U8, min(self._size, 4)) == 0).all()):
                    shadow.unwritten_lds[self._first_dword + dword] |= lane_bit(lane)
                    shadow["undefined_data"] |= lane_bit(lane)
                    shadow["data_origin"] = Origin(self._context.address, fn.constant(U32, FROM_LDS)).pack()
