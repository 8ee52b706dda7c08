"""The loop of one worker thread. It takes workgroups, starts their waves, and runs each to its next barrier.

All its state is in the worker, so it can return to Python between any two turns and go on from there.
"""

from gcnasm.emulator import state
from gcnasm.emulator.builder import U32, U64, Function, Pointer, Record
from gcnasm.emulator.native.host import Host
from gcnasm.emulator.ops import HANDLER_CONVENTION
from gcnasm.emulator.state import Status
from gcnasm.isa import registers as reg

TURN = 50_000  # ops that a wave may run before the next has a turn, so that one can wait for another in a loop


def single_mode(mode: U32) -> U32:
    """The part of the MODE register that f32 follows, as `Host.set_float_mode` takes it."""
    return mode & 3 | mode >> 2 & 12


def scheduler(host: Host) -> Function:
    fn = Function("schedule", (Pointer,))
    worker = Record(fn.arguments[0], state.WORKER)
    saved = host.save_float_control(fn)
    float_mode = fn.variable(fn.constant(U32, -1))
    worker["fuel"] = worker["slice"]

    def leave(status: Status | U32) -> None:
        host.restore_float_control(fn, saved)
        fn.leave(status)

    with fn.forever():
        with fn.when(worker["live"] == 0):
            with fn.when(worker["current"] == worker["batch_end"], likely=False):
                first = worker["counter"].fetch_add(worker["batch"])
                with fn.when(first >= worker["groups"]):
                    leave(Status.DONE)
                worker["current"] = first
                worker["batch_end"] = (first + worker["batch"]).min(worker["groups"])
                _find_group(worker, first)
            _start_group(fn, worker)
        with fn.when(worker["fuel"] <= 0, likely=False):
            leave(Status.PAUSED)
        with fn.when(worker["waiting"] == worker["live"]):
            _release_barrier(fn, worker)
        wave = _wave(worker, worker["cursor"])
        with fn.when(wave["status"] == Status.READY, likely=True):
            with fn.when(wave["float_mode"] != float_mode.get(), likely=False):
                host.set_float_mode(fn, wave["float_mode"])
            wave["fuel"] = TURN
            status = fn.call(wave["next"].load(Pointer), wave.base, wave["next"], convention=HANDLER_CONVENTION)
            float_mode.set(wave["float_mode"])
            spent = TURN - wave["fuel"]
            worker["fuel"] -= spent.to(U64) + 16
            wave["clock"] += spent.to(U64)
            with fn.when(status > Status.ENDED, likely=False):
                leave(status)
            wave["status"] = status
            worker["waiting"] += (status == Status.BARRIER).to(U32)
            live = worker["live"] - (status == Status.ENDED).to(U32)
            worker["live"] = live
            worker["finished"] += (live == 0).to(U64)
        following = worker["cursor"] + 1
        worker["cursor"] = (following < worker["wave_count"]).select(following, 0)
    return fn


def _wave(worker: Record, index: U32) -> Record:
    return Record(worker["waves"] + index.to(U64) * worker["wave_stride"], state.WAVE)


def _release_barrier(fn: Function, worker: Record) -> None:
    worker["waiting"] = worker["cursor"] = 0
    worker["barriers"] += 1
    with fn.count(worker["wave_count"]) as index:
        wave = _wave(worker, index)
        wave["status"] = (wave["status"] != Status.BARRIER).select(wave["status"], Status.READY)


def _triple(worker: Record, name: str) -> list[Pointer]:
    return [worker.place(name) + 4 * axis for axis in range(3)]


def _find_group(worker: Record, number: U64) -> None:
    for size, place in zip(_triple(worker, "grid"), _triple(worker, "next_group"), strict=True):
        place.store((number % size.load(U32).to(U64)).to(U32))
        number //= size.load(U32).to(U64)


def _start_group(fn: Function, worker: Record) -> None:
    worker["current"] += 1
    worker["live"] = worker["wave_count"]
    worker["cursor"] = 0
    worker["barriers"] += 1
    ids, carry = [], fn.constant(U32, 1)
    for size, now, following in zip(*(_triple(worker, name) for name in ("grid", "group", "next_group")), strict=True):
        ids.append(following.load(U32))
        now.store(ids[-1])
        wraps = ids[-1] + carry == size.load(U32)
        following.store((~wraps).select(ids[-1] + carry, 0))
        carry = wraps.to(U32)
    with fn.count(worker["wave_count"]) as index:
        wave = _wave(worker, index)
        scalars = wave.place("scalars")
        scalars.store(wave.place("first_scalars").load(U32, 32))
        for axis, group_id in enumerate(ids):
            (scalars + 4 * (worker.place("id_slots") + 4 * axis).load(U32)).store(group_id)
        (scalars + 4 * reg.EXEC).store(wave["first_exec"])
        (scalars + 4 * reg.M0).store(fn.constant(U32, 0))
        (scalars + 4 * state.MODE).store(wave["first_mode"])
        with fn.count(worker["id_registers"]) as axis_number:
            first_ids = (wave.place("first_ids") + axis_number * (4 * state.LANES)).load(U32, state.LANES)
            (wave.place("vectors") + axis_number * state.VECTOR_STRIDE).store(first_ids)
        wave["float_mode"] = single_mode(wave["first_mode"])
        wave["next"] = (wave["blocks"] + worker["entry"] * 2).load(Pointer)
        wave["status"] = Status.READY
        visits = wave["visits"] + worker["entry"] * 2
        visits.store(visits.load(U64) + 1)
