"""How the debugger says where waves are and why they have stopped, and what `info` prints."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache

from gcnasm.cli.debug.values import lane_list, register_label, show_bytes, show_registers, summary_of
from gcnasm.codeobject.source_map import Frame
from gcnasm.debugger import Breakpoint, DebugRun, Stop, WaveState
from gcnasm.debugger.names import Registers
from gcnasm.debugger.points import Point
from gcnasm.diagnostics import UsageError, plural
from gcnasm.emulator.instrument.locations import location_of
from gcnasm.emulator.instrument.paths import Paths
from gcnasm.frontend.source import lines_of_file
from gcnasm.isa import registers as reg
from gcnasm.runtime.tracing import FORMAT_LETTERS, FORMATS

_HEADINGS = {
    "trap": "Debug trap",
    "finding": "Finding",
    "fault": "Fault",
    "interrupt": "Interrupted",
    "timeout": "Timed out",
}
_LINES_LISTED = 5  # on each side of the present one


def name_of(wave: WaveState) -> str:
    return f"wave {wave.wave} of {_group_of(wave)}"


def _group_of(wave: WaveState) -> str:
    x, y, z = wave.group_id
    return f"workgroup {wave.group}" + (f" ({x}, {y}, {z})" if y or z else "")


def current_wave(run: DebugRun) -> WaveState:
    if run.current is None:
        raise UsageError("no wave is running: set a breakpoint and `run`, or `start`")
    return run.current


def describe_point(point: Point) -> str:
    condition = f" if {point.condition}" if point.condition else ""
    if isinstance(point, Breakpoint):
        place = f"{point.file}:{point.line}" if point.file else f"*{min(point.sites):#x}"
        expansions = f" ({len(point.sites):,} places)" if len(point.sites) > 1 else ""
        return f"Breakpoint {point.number} at {place}{expansions}{condition}"
    accesses = " and ".join(
        name for name, is_watched in (("reads", point.reads), ("writes", point.writes)) if is_watched
    )
    return (
        f"Watchpoint {point.number} on {accesses} of {plural(point.extent.size, 'byte')} at {point.extent}{condition}"
    )


def stop_heading(stop: Stop) -> Iterator[str]:
    """What comes before the place. A step has nothing."""
    if stop.point:
        is_partial = len(stop.lanes) < stop.active.sum()
        lanes = f", in {lane_list(stop.lanes)}" if stop.lanes and is_partial else ""
        yield f"{stop.reason.capitalize()} {stop.point.number}, {name_of(stop)}{lanes}"
    elif stop.reason != "step":
        yield f"{_HEADINGS[stop.reason]}, {name_of(stop)}"
    if access := stop.access:
        before, after = (show_bytes(data, access.extent.dtype) for data in access[1:])
        yield f"  {access.extent} is {after}" + (f", and was {before}" if access.before != access.after else "")


def place_of(wave: WaveState) -> Iterator[str]:
    """Its line, the calls around that, and the instruction if the line does not spell it out."""
    frames = wave.frames[wave.depth :]
    if not frames:
        yield f"{wave.lowered.kernel.name_of(wave.address)}: {wave.instruction}"
        return
    text = _text_of(frames[0])
    yield f"{frames[0].file}:{frames[0].line}: {text}"
    if wave.instruction not in text:
        yield f"  => {wave.instruction}"
    if len(frames) > 1:
        yield f"  called from {frames[-1].file}:{frames[-1].line}: {_text_of(frames[-1])}"


def backtrace(wave: WaveState) -> Iterator[str]:
    yield f"{name_of(wave)} is at *{wave.address:#x} ({wave.lowered.kernel.name_of(wave.address)}): {wave.instruction}"
    for depth, frame in enumerate(wave.frames):
        yield f"#{depth}  in {frame.macro or wave.lowered.kernel.name} at {frame.file}:{frame.line}: {_text_of(frame)}"


def listing(wave: WaveState) -> Iterator[str]:
    """The lines around the present one, or with no source the instructions that follow."""
    frame = wave.frame
    rows = frame and (frame.rows or _saved_rows(frame.file))
    if frame and rows:
        for number in range(max(frame.line - _LINES_LISTED, 1), min(frame.line + _LINES_LISTED, len(rows)) + 1):
            yield f"{'=>' if number == frame.line else '  '} {number:<5} {rows[number - 1].rstrip().expandtabs()}"
        return
    address = wave.address
    for _ in range(2 * _LINES_LISTED):
        inst = wave.lowered.instruction(address)
        if inst is None:
            return
        yield f"{'=>' if address == wave.address else '  '} *{address:#x}  {wave.isa.format(inst)}"
        address += inst.size


def _text_of(frame: Frame) -> str:
    rows = frame.rows or _saved_rows(frame.file)
    return rows[frame.line - 1].strip().expandtabs() if frame.line <= len(rows) else ""


@cache
def _saved_rows(file: str) -> Sequence[str]:
    """For a code object, which has its lines' numbers and not their text."""
    return list(lines_of_file(file).values())


def _outermost_place(wave: WaveState, address: int) -> str:
    """The kernel's own line for an instruction, and not a macro's."""
    frames = wave.lowered.code.source_map.frames(address)
    return f"{frames[-1].file}:{frames[-1].line}" if frames else location_of(wave.lowered, address)


def _points(run: DebugRun, letters: str) -> Iterator[str]:
    for point in run.points.values():
        yield f"{describe_point(point)}: hit {plural(point.hits, 'time')}"
    if not run.points:
        yield "There are no breakpoints or watchpoints."


def _waves(run: DebugRun, letters: str) -> Iterator[str]:
    current = current_wave(run)
    waves = run.waves()
    for group in dict.fromkeys(wave.group for wave in waves):
        alive = {wave.wave: wave for wave in waves if wave.group == group}
        for index in range(run.waves_per_group):
            wave = alive.get(index)
            if wave is None:
                yield f"  wave {index} of {_group_of(alive[min(alive)])}: ended"
                continue
            place = _outermost_place(wave, wave.address)
            state = "waits at the barrier on" if wave.is_at_barrier else "at"
            lanes = lane_list(reg.members(wave.exec))
            yield f"{'*' if wave is current else ' '} {name_of(wave)}: {state} {place}, with {lanes} on"


def _flags(run: DebugRun, letters: str) -> Iterator[str]:
    wave = current_wave(run)
    for name in ("exec", "vcc", "scc", "m0", "mode"):
        yield from show_registers(wave, wave.registers(name), "", None, run.memory)


def _registers(run: DebugRun, letters: str) -> Iterator[str]:
    """Those that the kernel uses."""
    wave = current_wave(run)
    if letters not in ("", *FORMAT_LETTERS, *FORMATS) or letters == "f64":
        raise UsageError(f"`info registers` shows one register at a time, and has no format /{letters}")
    used = 0
    for inst in Paths(wave.lowered, [wave.lowered.entry, wave.address]).instructions.values():
        used |= inst.reads | inst.writes
    for register in reg.members(used & wave.isa.sgprs):
        yield from show_registers(wave, Registers(register), letters or "x", None, run.memory)
    for register in reg.members(used & (reg.VGPRS | reg.AGPRS)):
        yield f"{register_label(wave, Registers(register))} = {summary_of(wave, register, letters or 'x')}"
    yield from _flags(run, "")


def _loads(run: DebugRun, letters: str) -> Iterator[str]:
    wave = current_wave(run)
    for load in wave.loads:
        names = wave.lowered.code.describe_registers(load.registers, load.address)
        place = _outermost_place(wave, load.address)
        yield f"{names}: pending since {place}, until `{wave.isa.format_wait(load.wait)}`"
    if not wave.loads:
        yield "No load is pending."


def _buffers(run: DebugRun, letters: str) -> Iterator[str]:
    for name, buffer in run.memory.buffers.items():
        if not buffer.is_lds:
            element = "" if buffer.dtype is None else f" of {buffer.dtype}"
            yield f"{name}: {plural(buffer.size, 'byte')}{element} at {buffer.start:#x}"
    yield from _lds(run, letters)


def _lds(run: DebugRun, letters: str) -> Iterator[str]:
    written = f", of which {run.current.contents.shadow.lds_is_defined.sum():,} are defined" if run.current else ""
    yield f"lds: {plural(run.memory.buffers['lds'].size, 'byte')}{written}"
    for name, extent in run.memory.lds_arrays(run.current).items():
        yield f"{name}: {plural(extent.size, 'byte')} at {extent}"


# What `info` can print. Each is given the format's letters.
TOPICS: dict[str, Callable[[DebugRun, str], Iterator[str]]] = {
    "breakpoints": _points,
    "watchpoints": _points,
    "registers": _registers,
    "locals": _registers,
    "flags": _flags,
    "exec": _flags,
    "loads": _loads,
    "waves": _waves,
    "threads": _waves,
    "buffers": _buffers,
    "lds": _lds,
}
