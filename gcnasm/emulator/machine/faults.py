"""What went wrong in a wave, in words, at its source line."""

from collections import Counter
from collections.abc import Sequence

from gcnasm.diagnostics import Diagnostic, plural
from gcnasm.emulator.backends.cpu.address_space import AddressSpace
from gcnasm.emulator.backends.cpu.program import Program, instruction_address
from gcnasm.emulator.backends.cpu.state import FaultKind, Status
from gcnasm.emulator.backends.cpu.worker import Worker, finished_groups
from gcnasm.emulator.ir import slots
from gcnasm.isa import format_instruction

_PLACES_SHOWN = 8


def describe_stop(status: Status, worker: Worker, space: AddressSpace) -> Diagnostic:
    program, wave = worker.program, worker.wave
    address, help = int(wave["stopped_at"]), None
    who = f"wave {wave['index']} of workgroup {worker.group}"
    if status is Status.BAD_ACCESS:
        address = int(wave["fault_instruction"])
        lane = int(wave["fault_lane"])
        text = _text(program, address)
        who = who if text.startswith("s_") else f"lane {lane} of {who}"
        access = _access(worker, space, is_flat=text.startswith(("flat_", "scratch_")))
        rule, message = "bad-access", f"{text.split()[0]} in {who} {access}"
        help = "check the grid, the sizes that were passed, and the mask that keeps the last lanes in range"
    elif status is Status.UNKNOWN_CODE:
        target = int(wave["fault_address"]) + int(wave["code_base"]) & (1 << 64) - 1
        rule, message = "bad-jump", f"{who} jumps to {target:#x}, where there is no code"
    elif not program.lowered.holds_code(address):
        address -= 4
        rule, message, help = "missing-endpgm", f"{who} runs past the end of the code", "end every path with s_endpgm"
    elif program.lowered.instruction(address) is None:
        name = program.lowered.isa.target.name
        rule, message = (
            "invalid-instruction",
            f"{who} reaches bytes that are not a {name} instruction",
        )
    else:
        rule = "not-emulated"
        reason = program.lowered.unsupported[address]
        message = f"the emulator cannot run `{_text(program, address)}`, which {who} reaches: {reason}"
    return program.lowered.code.finding(
        program.lowered.kernel.name, program.lowered.kernel.entry, address, rule, message, help
    )


def _text(program: Program, address: int) -> str:
    inst = program.lowered.instruction(address)
    return format_instruction(inst, program.lowered.isa.target) if inst else "an unknown instruction"


def _access(worker: Worker, space: AddressSpace, *, is_flat: bool) -> str:
    wave = worker.wave
    address, size, access = int(wave["fault_address"]), int(wave["fault_size"]), FaultKind(wave["fault_kind"])
    action = f"{'reads' if access is FaultKind.READ else 'writes'} {plural(size, 'byte')}"
    if access is FaultKind.MISALIGNED_ATOMIC:
        return f"makes an atomic access at {address:#x}, which is not aligned to {size} bytes in memory"
    for slot, name, field in (
        (slots.SHARED_APERTURE, "LDS", "lds_size"),
        (slots.PRIVATE_APERTURE, "scratch", "scratch_size"),
    ):
        if address >> 32 == slot and not is_flat:
            return f"{action} at {address:#x}, in the {name} aperture, which only flat instructions reach"
        if address >> 32 == slot:
            return (
                f"{action} at offset {address & 0xFFFFFFFF:,} in {name}, which has {plural(int(wave[field]), 'byte')}"
            )
    if address < 1 << 32:
        return f"{action} at {address:#x}: the pointer is null, or has lost its upper half"
    region = space.nearest(address)
    start, name = address - region.address, f"{region.name} ({plural(region.data.size, 'byte')})"
    if start >= 0 and start + size <= region.data.size:
        return f"{action} at offset {start:,} in {name}, which is read-only"
    if start < 0:
        return f"{action} at {address:#x}, {plural(-start, 'byte')} before the start of the nearest buffer, {name}"
    return f"{action} at offset {start:,} in the nearest buffer, {name}, which is past its end"


def residency_advice(capacity: int) -> str:
    return (
        f"workgroups can wait for each other only if all are on the device at once, and it holds {capacity:,} of these: "
        "launch no more than that and let each loop over the work, or use fewer registers, less LDS or smaller blocks"
    )


def describe_deadlock(workers: Sequence[Worker], capacity: int) -> list[Diagnostic]:
    reason = (
        f"the grid is too large to be resident, so this would hang on a GPU: the {plural(capacity, 'workgroup')} "
        "that the device holds can only wait for others that cannot start"
    )
    return describe_standstill("deadlock", reason, workers, residency_advice(capacity))


def describe_standstill(rule: str, reason: str, workers: Sequence[Worker], help: str | None) -> list[Diagnostic]:
    """Where the unfinished waves stand, the commonest place first."""
    program = workers[0].program
    places: Counter[tuple[int, bool]] = Counter()
    first: dict[tuple[int, bool], str] = {}
    for worker in workers:
        for wave in worker.waves if worker.state["waves_running"] or worker.state["waves_at_barrier"] else ():
            if wave["status"] != Status.ENDED:
                waits = wave["status"] == Status.BARRIER
                place = (int(wave["stopped_at"]) if waits else instruction_address(int(wave["next_op"])), waits)
                places[place] += 1
                first.setdefault(place, f"wave {wave['index']} of workgroup {worker.group}")
    finished, total = finished_groups(workers), int(workers[0].state["group_count"])
    progress = f"{reason}, with {finished:,} of {plural(total, 'workgroup')} finished"
    name, entry = program.lowered.kernel.name, program.lowered.kernel.entry
    found: list[Diagnostic] = []
    for (address, waits), count in places.most_common(_PLACES_SHOWN):
        who = first[address, waits] + (f" and {count - 1:,} more" if count > 1 else "")
        message = f"{progress}; {who} {'waited at this barrier' if waits else 'stood here'}"
        found.append(program.lowered.code.finding(name, entry, address, rule, message, None if found else help))
    return found or [program.lowered.code.finding(name, entry, entry, rule, progress, help)]
