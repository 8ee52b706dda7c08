"""The loop of one worker thread. It takes workgroups, starts their waves, and runs each to its next barrier.

All its state is in the worker, so it can return to Python between any two turns and go on from there.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from gcnasm.emulator.backends.cpu import state
from gcnasm.emulator.backends.cpu.context import HANDLER_CONVENTION
from gcnasm.emulator.backends.cpu.host import Host
from gcnasm.emulator.backends.cpu.state import Status
from gcnasm.emulator.ir import U32, U64, Function, Pointer, Record, float_modes, slots
from gcnasm.isa import registers as reg

_COST_OF_A_TURN = 16  # ops


def scheduler(host: Host) -> Function:
    fn = Function("schedule", (Pointer,))
    worker = Record(fn.arguments[0], state.WORKER)
    saved = host.save_float_control(fn)
    float_mode = fn.variable(fn.constant(U32, -1))
    worker["fuel"] = worker["slice_length"]
    current = fn.variable(worker["current_wave"])

    def leave(status: Status | U32) -> None:
        worker["current_wave"] = current.get()
        worker["clock"] += worker["slice_length"] - worker["fuel"]
        host.restore_float_control(fn, saved)
        fn.leave(status)

    with fn.forever():
        with fn.when(worker["waves_running"] == 0):
            for at_barrier in fn.either(worker["waves_at_barrier"] != 0):
                if at_barrier:
                    _release_barrier(fn, worker)
                    continue
                worker["groups_finished"] = worker["groups_started"]
                with fn.when(worker["next_group_number"] == worker["batch_end"], likely=False):
                    first = worker["group_counter"].fetch_add(worker["batch_size"])
                    with fn.when((first >= worker["group_count"]) | (worker["batch_size"] == 0)):
                        leave(Status.DONE)
                    worker["next_group_number"] = first
                    worker["batch_end"] = (first + worker["batch_size"]).min(worker["group_count"])
                    _find_group(worker, first)
                _start_group(fn, worker)
            current.set(worker["first_wave"])
            worker["barriers"] += 1
        with fn.when(worker["fuel"] <= 0, likely=False):
            leave(Status.PAUSED)
        wave = Record(current.get(), state.WAVE)
        with fn.when(wave["status"] == Status.READY, likely=True):
            with fn.when(wave["float_mode"] != float_mode.get(), likely=False):
                host.set_float_mode(fn, wave["float_mode"])
            wave["fuel"] = worker["turn_fuel"]
            status = fn.call(wave["next_op"].load(Pointer), wave.base, wave["next_op"], convention=HANDLER_CONVENTION)
            float_mode.set(wave["float_mode"])
            worker["fuel"] -= (worker["turn_fuel"] + _COST_OF_A_TURN - wave["fuel"]).to(U64)
            with fn.when(status > Status.ENDED, likely=False):
                worker["turn_fuel"] = wave["fuel"]
                leave(status)
            worker["turn_fuel"] = worker["turn_length"]
            wave["status"] = status
            for has_stopped in fn.either(status != Status.READY, likely=True):
                if has_stopped:
                    worker["waves_running"] -= 1
                    worker["waves_at_barrier"] += status & Status.BARRIER
                else:
                    worker["polls"] = (wave["fuel"] >= 0).select(worker["polls"], 0)
        current.set(wave["next_wave"])
    return fn


@contextmanager
def _each_wave(fn: Function, worker: Record) -> Iterator[Record]:
    first = worker["first_wave"]
    place = fn.variable(first)
    with fn.forever() as loop:
        yield (wave := Record(place.get(), state.WAVE))
        place.set(wave["next_wave"])
        loop.end_with(place.get() != first)


def _release_barrier(fn: Function, worker: Record) -> None:
    worker["waves_running"], worker["waves_at_barrier"] = worker["waves_at_barrier"], 0
    with _each_wave(fn, worker) as wave:
        wave["status"] &= Status.ENDED


def _triple(worker: Record, name: str) -> list[Pointer]:
    return [worker.place(name) + 4 * axis for axis in range(3)]


def _find_group(worker: Record, number: U64) -> None:
    for size, place in zip(_triple(worker, "grid"), _triple(worker, "next_group_id"), strict=True):
        place.store((number % size.load(U32).to(U64)).to(U32))
        number //= size.load(U32).to(U64)


def _start_group(fn: Function, worker: Record) -> None:
    worker["next_group_number"] += 1
    worker["groups_started"] += 1
    worker["waves_running"] = worker["wave_count"]
    ids, carry = [], fn.constant(U32, 1)
    for size, now, following in zip(
        *(_triple(worker, name) for name in ("grid", "group_id", "next_group_id")), strict=True
    ):
        ids.append(following.load(U32))
        now.store(ids[-1])
        wraps = ids[-1] + carry == size.load(U32)
        following.store((~wraps).select(ids[-1] + carry, 0))
        carry = wraps.to(U32)
    model, entry = Record(worker["first_wave"], state.WAVE), worker["entry"] * 2
    first_op, visits = (model["block_table"] + entry).load(Pointer), model["visits"] + entry
    visits.store(visits.load(U64) + worker["wave_count"].to(U64))
    places = [4 * slot.load(U32).to(U64) for slot in _triple(worker, "group_id_slots")]
    mode, has_more_ids = model["entry_mode"], worker["id_registers"] > 1
    float_mode = float_modes.SINGLE.setting(mode)
    with _each_wave(fn, worker) as wave:
        scalars = wave.place("scalars")
        scalars.store(wave.place("entry_scalars").load(U32, 32))
        for place, group_id in zip(places, ids, strict=True):
            (scalars + place).store(group_id)
        (scalars + 4 * reg.EXEC).store(wave["entry_exec"])
        (scalars + 4 * reg.M0).store(fn.constant(U32, 0))
        (scalars + 4 * slots.MODE).store(mode)
        _set_ids(wave, 0)
        with fn.when(has_more_ids):
            _set_ids(wave, 1)
            _set_ids(wave, 2)
        wave["float_mode"], wave["next_op"], wave["status"] = float_mode, first_op, Status.READY


def _set_ids(wave: Record, axis: int) -> None:
    ids = (wave.place("entry_ids") + axis * 4 * state.WIDEST_WAVE).load(U32, state.WIDEST_WAVE)
    (wave.place("vectors") + axis * state.VECTOR_STRIDE).store(ids)
