"""The loop of one worker thread. It takes workgroups, starts their waves, and runs each to its next barrier.

All its state is in the worker, so it can return to Python between any two turns and go on from there.
"""

from gcnasm.codeobject.entry_state import TTMP_OF_WAVE_ID, TTMP_OF_Y_AND_Z
from gcnasm.emulator.backends.cpu import state
from gcnasm.emulator.backends.cpu.context import HANDLER_CONVENTION, each_wave
from gcnasm.emulator.backends.cpu.host import Host
from gcnasm.emulator.backends.cpu.state import Signal, Status
from gcnasm.emulator.ir import U32, U64, Bool, Function, Pointer, Record, float_modes, slots
from gcnasm.isa import registers as reg

_COST_OF_A_TURN = 16  # ops that the worker is charged for switching waves
_UNKNOWN_FLOAT_MODE = -1  # unlike any wave's
_AXES = range(3)


def write_scheduler(name: str, lanes: int, host: Host) -> Function:
    """A function that takes a worker, runs it for a slice at most, and returns a Status."""
    fn = Function(name, (Pointer,))
    _Scheduler(fn, lanes, host).emit()
    return fn


class _Scheduler:
    """Writes the scheduler's code."""

    def __init__(self, fn: Function, lanes: int, host: Host) -> None:
        self._fn = fn
        self._lanes = lanes
        self._host = host
        self._worker = Record(fn.arguments[0], state.WORKER)
        self._callers_float_control = host.read_float_control(fn)
        self._float_mode = fn.variable(fn.constant(U32, _UNKNOWN_FLOAT_MODE))  # what the host is set to
        self._current_wave = fn.variable(self._worker["current_wave"])

    def emit(self) -> None:
        fn = self._fn
        worker = self._worker
        worker["fuel"] = worker["slice_length"]
        with fn.forever():
            with fn.when(worker["waves_running"] == 0):
                for is_at_barrier in fn.either(worker["waves_at_barrier"] != 0):
                    if is_at_barrier:
                        self._release_barrier()
                    else:
                        self._go_to_next_group()
                self._current_wave.set(worker["first_wave"])
                worker["barriers"] += 1
            with fn.when(worker["fuel"] <= 0, likely=False):
                self._return(Status.PAUSED)
            wave = Record(self._current_wave.get(), state.WAVE)
            with fn.when(wave["status"] == Status.READY, likely=True):
                self._run_turn(wave)
            self._current_wave.set(wave["next_wave"])

    def _return(self, status: Status | U32) -> None:
        """Goes back to Python."""
        worker = self._worker
        worker["current_wave"] = self._current_wave.get()
        worker["clock"] += worker["slice_length"] - worker["fuel"]
        self._host.write_float_control(self._fn, self._callers_float_control)
        self._fn.leave(status)

    def _run_turn(self, wave: Record) -> None:
        fn = self._fn
        worker = self._worker
        with fn.when(wave["float_mode"] != self._float_mode.get(), likely=False):
            self._host.set_float_mode(fn, wave["float_mode"])
        wave["fuel"] = worker["turn_fuel"]
        handler = wave["next_op"].load(Pointer)
        status = fn.call(handler, wave.base, wave["next_op"], convention=HANDLER_CONVENTION)
        self._float_mode.set(wave["float_mode"])
        worker["fuel"] -= (worker["turn_fuel"] + _COST_OF_A_TURN - wave["fuel"]).to(U64)

        has_stopped = (status == Status.BARRIER) | (status == Status.ENDED)
        with fn.when(~has_stopped & (status != Status.READY), likely=False):
            worker["turn_fuel"] = wave["fuel"]  # the turn goes on once Python has dealt with it
            self._return(status)
        worker["turn_fuel"] = worker["turn_length"]
        wave["status"] = status
        for is_stopped in fn.either(has_stopped, likely=True):
            if is_stopped:
                worker["waves_running"] -= 1
                waiting = worker["waves_at_barrier"]
                worker["waves_at_barrier"] = (status == Status.BARRIER).select(waiting + 1, waiting)
            else:  # a wave that uses up its turn does more than poll
                worker["polls"] = (wave["fuel"] >= 0).select(worker["polls"], 0)
                with fn.when(wave["signal"] == Signal.GIVEN, likely=False):
                    self._release_if_all_have_signalled()

    def _release_if_all_have_signalled(self) -> None:
        """Completes a split barrier, although some waves have not come to wait for it."""
        worker = self._worker
        have_signalled = self._fn.variable(self._fn.constant(Bool, 1))
        with each_wave(worker) as wave:
            has_signalled = (wave["status"] == Status.ENDED) | (wave["signal"] == Signal.GIVEN)
            have_signalled.set(have_signalled.get() & has_signalled)
        with self._fn.when(have_signalled.get()):
            self._release_barrier()
            worker["barriers"] += 1

    def _release_barrier(self) -> None:
        worker = self._worker
        worker["waves_running"] += worker["waves_at_barrier"]
        worker["waves_at_barrier"] = 0
        with each_wave(worker) as wave:
            status = wave["status"]
            wave["signal"] = (status == Status.READY).select(status.like(Signal.COMPLETE), Signal.NONE)
            wave["status"] = (status == Status.ENDED).select(status, Status.READY)

    def _go_to_next_group(self) -> None:
        worker = self._worker
        worker["groups_finished"] = worker["groups_started"]
        with self._fn.when(worker["next_group_number"] == worker["batch_end"], likely=False):
            self._take_batch()
        with self._fn.when(worker["has_partial_groups"] != 0, likely=False):
            self._check_shape()
        worker["next_group_number"] += 1
        worker["groups_started"] += 1
        worker["waves_running"] = worker["wave_count"]
        self._start_waves(self._advance_group_id())

    def _take_batch(self) -> None:
        """Takes some workgroups that no worker has, or returns to Python if there are none."""
        worker = self._worker
        first = worker["group_counter"].fetch_add(worker["batch_size"])
        with self._fn.when((first >= worker["group_count"]) | (worker["batch_size"] == 0)):
            self._return(Status.DONE)
        worker["next_group_number"] = first
        worker["batch_end"] = (first + worker["batch_size"]).min(worker["group_count"])
        rest = first
        for axis in _AXES:
            size = self._along(axis, "grid").load(U32).to(U64)
            self._along(axis, "next_group_id").store((rest % size).to(U32))
            rest //= size

    def _check_shape(self) -> None:
        """Returns to Python if the next workgroup needs other waves than the last one had."""
        partial_axes = self._fn.constant(U32, 0)
        for axis in _AXES:
            is_partial = self._along(axis, "next_group_id").load(U32) == self._along(axis, "partial_ids").load(U32)
            partial_axes |= is_partial.to(U32) << axis
        with self._fn.when(partial_axes != self._worker["partial_axes"]):
            self._worker["partial_axes"] = partial_axes
            self._return(Status.OTHER_SHAPE)

    def _along(self, axis: int, name: str) -> Pointer:
        """The x, y or z of one of the worker's fields."""
        return self._worker.place(name) + 4 * axis

    def _advance_group_id(self) -> list[U32]:
        """Makes the next id the present one, which it gives. The next is counted on with carries, to save dividing."""
        group_id = []
        carry = self._fn.constant(U32, 1)
        for axis in _AXES:
            present = self._along(axis, "next_group_id").load(U32)
            self._along(axis, "group_id").store(present)
            wraps = present + carry == self._along(axis, "grid").load(U32)
            self._along(axis, "next_group_id").store((~wraps).select(present + carry, 0))
            carry = wraps.to(U32)
            group_id.append(present)
        return group_id

    def _start_waves(self, group_id: list[U32]) -> None:
        """Gives every wave its registers at entry, and puts it at the kernel's first op."""
        fn = self._fn
        worker = self._worker
        first_wave = Record(worker["first_wave"], state.WAVE)
        table_offset = worker["entry"] * 2  # the tables have 8 bytes for each dword of code
        first_op = (first_wave["block_table"] + table_offset).load(Pointer)
        visits = first_wave["visits"] + table_offset
        visits.store(visits.load(U64) + worker["wave_count"].to(U64))

        id_offsets = [4 * self._along(axis, "group_id_slots").load(U32).to(U64) for axis in _AXES]
        mode = first_wave["entry_mode"]
        has_more_ids = worker["id_registers"] > 1
        has_ids_in_ttmps = worker["has_ids_in_ttmps"] != 0
        is_given_flat_scratch = worker["is_given_flat_scratch"] != 0
        float_mode = float_modes.SINGLE.setting(mode)
        (entry_scalars,) = state.WAVE["entry_scalars"].shape
        with each_wave(worker) as wave:
            scalars = wave.place("scalars")
            scalars.store(wave.place("entry_scalars").load(U32, entry_scalars))
            with fn.when(is_given_flat_scratch):
                (scalars + 4 * reg.FLAT_SCRATCH).store(wave["scratch_address"])
            for offset, coordinate in zip(id_offsets, group_id, strict=True):
                (scalars + offset).store(coordinate)
            with fn.when(has_ids_in_ttmps):
                (scalars + 4 * TTMP_OF_Y_AND_Z).store(group_id[1].low(16) | (group_id[2] << 16))
                (scalars + 4 * TTMP_OF_WAVE_ID).store(wave["entry_wave_id"])
            (scalars + 4 * reg.EXEC).store(wave["entry_exec"])
            (scalars + 4 * reg.M0).store(fn.constant(U32, 0))
            (scalars + 4 * slots.MODE).store(mode)
            self._set_lane_ids(wave, 0)
            with fn.when(has_more_ids):
                self._set_lane_ids(wave, 1)
                self._set_lane_ids(wave, 2)
            wave["float_mode"] = float_mode
            wave["signal"] = Signal.NONE
            wave["next_op"] = first_op
            wave["status"] = Status.READY

    def _set_lane_ids(self, wave: Record, register: int) -> None:
        ids = (wave.place("entry_ids") + register * 4 * state.WIDEST_WAVE).load(U32, self._lanes)
        (wave.place("vectors") + state.vector_offset(register)).store(ids)
