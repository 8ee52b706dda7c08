"""The debugger's commands. Each is a method, whose docstring is its help."""

import re
import signal
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

from gcnasm.cli.debug import terminal, views
from gcnasm.cli.debug.values import REGISTER_FORMATS, show_memory, show_registers
from gcnasm.cli.output import say, show_error, show_findings
from gcnasm.cli.results import Results, show_array
from gcnasm.debugger import Breakpoint, DebugRun, Stop
from gcnasm.debugger.conditions import COORDINATES
from gcnasm.debugger.names import register_symbols, special_registers
from gcnasm.diagnostics import Error, UsageError, did_you_mean, join, one_line
from gcnasm.runtime.arrays import Array
from gcnasm.runtime.tracing import lanes_in

_COMMAND = re.compile(r"(?P<word>[^\s/]*)\s*(?:/(?P<letters>\S*))?\s*(?P<rest>.*)", re.S)
_CONDITION = re.compile(r"(?:^|\s)if(?:\s+|$)")
_LANES = re.compile(r"(?P<name>(?!(?:[vsa]|acc)\s*\[[^\]]*\]$).+)\[(?P<lanes>[^\]]*)\]")  # as in v3[0-7], and not v[3]
_BYTES = re.compile(r",([^\]]*)$")  # as in y[2,3], 16
_COUNT = re.compile(r"[1-9][0-9]{0,8}")
_WAVE = re.compile(r"(?:(?P<group>[0-9]{1,18})\s*,\s*)?(?P<wave>[0-9]{1,2})")
# gdb's short forms, and its other names for the same commands. Any other start of a name will do if only one has it.
_ALIASES = {
    "b": "break",
    "c": "continue",
    "d": "delete",
    "i": "info",
    "n": "next",
    "p": "print",
    "r": "run",
    "s": "step",
    "si": "step",
    "stepi": "step",
    "ni": "next",
    "nexti": "next",
    "bt": "backtrace",
    "where": "backtrace",
    "thread": "wave",
    "frame": "wave",
    "advance": "until",
    "exit": "quit",
}
_REPEATED = ("step", "next", "continue")  # by an empty line on a terminal


class Launched(NamedTuple):
    """A launch that has been set up, with arrays of its own."""

    run: DebugRun
    arrays: dict[str, Array]
    results: Results


class Words(NamedTuple):
    """What follows a command's name."""

    letters: str  # after a slash
    rest: str


class Shell:
    """`launch` sets the launch up, and is called again each time that it is restarted."""

    def __init__(self, launch: Callable[[], Launched]) -> None:
        self.has_failed = False  # the kernel has faulted, timed out or failed a check, or an array is not as expected
        self._launch = launch
        self._launched = launch()
        self._has_started = False
        self._has_ended = False
        self._is_quitting = False
        self._repeatable = ""  # the last command, if an empty line repeats it
        self._displays: list[Words] = []
        self._temporary: set[Breakpoint] = set()
        self._commands: dict[str, Callable[[Words], None]] = {
            name.removeprefix("do_"): getattr(self, name) for name in vars(Shell) if name.startswith("do_")
        }

    @property
    def _run(self) -> DebugRun:
        return self._launched.run

    def interact(self) -> None:
        """A faulty command is reported, and the next is read."""
        try:
            with closing(terminal.commands(self._completions)) as lines:
                while not self._is_quitting:
                    try:
                        self._take(next(lines, "quit"))
                    except KeyboardInterrupt:  # such as in the middle of a long print
                        if not sys.stdin.isatty():
                            raise
                        say("")
        finally:
            self._run.close()

    def _take(self, line: str) -> None:
        text = self._repeatable if line == terminal.REPEAT else line.partition("#")[0].strip()
        self._repeatable = text if text and self._carry_out(text) in _REPEATED else ""

    def _carry_out(self, text: str) -> str | None:
        """It gives the command's full name, if all went well."""
        match = _COMMAND.fullmatch(text)
        assert match
        try:
            name = _chosen(match["word"], self._commands, "command", _ALIASES)
            self._commands[name](Words(match["letters"] or "", match["rest"]))
        except Error as error:
            show_error(error)
            return None
        return name

    def _completions(self, before: str) -> Iterable[str]:
        first_word = re.split(r"[\s/]", before.strip())[0]
        command = _ALIASES.get(first_word, first_word)
        if not command or command == "help":
            return self._commands
        if command == "info":
            return views.TOPICS
        run = self._run
        symbols = run.current.symbols if run.current else run.memory.symbols_at_entry
        registers = [*register_symbols(symbols), *special_registers(run.isa)]
        memory = [*run.memory.buffers, *run.memory.lds_arrays(run.current)]
        if _CONDITION.search(before):
            return [*registers, *COORDINATES]
        if command in ("break", "tbreak", "until"):
            return [*run.places.labels, "if"]
        return [*symbols, *registers, *memory] if command in ("print", "display") else memory

    def do_break(self, words: Words) -> None:
        """break [PLACE] [if CONDITION]
        Stops before a line, FILE:LINE, a label or *ADDRESS; by default, here. A condition compares group, wave, lane and
        registers, as in `group == 7 && v_sum > 1e6` or `v_x == nan`.
        """
        self._say([views.describe_point(self._break(words))])

    def do_tbreak(self, words: Words) -> None:
        """tbreak [PLACE] [if CONDITION]
        The same, and removes the breakpoint once it is hit.
        """
        point = self._break(words)
        self._temporary.add(point)
        self._say([views.describe_point(point)])

    def _break(self, words: Words) -> Breakpoint:
        place, condition = _split_condition(words.rest)
        return self._run.break_at(place or f"*{views.current_wave(self._run).address:#x}", condition=condition)

    def do_watch(self, words: Words) -> None:
        """watch MEMORY[, BYTES] [if CONDITION]
        Stops after a write to memory such as y, y[12], y+48, lds+64 or lds_tile.
        """
        self._watch(words, reads=False, writes=True)

    def do_rwatch(self, words: Words) -> None:
        """rwatch MEMORY[, BYTES] [if CONDITION]
        The same, for reads.
        """
        self._watch(words, reads=True, writes=False)

    def do_awatch(self, words: Words) -> None:
        """awatch MEMORY[, BYTES] [if CONDITION]
        The same, for both.
        """
        self._watch(words, reads=True, writes=True)

    def _watch(self, words: Words, *, reads: bool, writes: bool) -> None:
        extent, condition = _split_condition(words.rest)
        place, size = _BYTES.sub("", extent), "".join(_BYTES.findall(extent))
        point = self._run.watch(place, _count(size) if size else None, reads=reads, writes=writes, condition=condition)
        self._say([views.describe_point(point)])

    def do_delete(self, words: Words) -> None:
        """delete [NUMBER...]
        Removes breakpoints and watchpoints; by default, all.
        """
        for number in list(map(_count, words.rest.split())) or list(self._run.points):
            self._run.delete(number)

    def do_run(self, words: Words) -> None:
        """run
        Starts the launch, or starts it again with the arrays as they were at first.
        """
        self._restart(words)
        self._move(DebugRun.resume, 1)

    def do_start(self, words: Words) -> None:
        """start
        The same, and stops before the first instruction.
        """
        self._restart(words)
        self._move(DebugRun.next, 1)

    def _restart(self, words: Words) -> None:
        if words.rest:
            raise UsageError("the kernel's arguments are given on the command line of `gcnasm debug`")
        if self._has_started:
            earlier = self._run
            self._launched = self._launch()
            earlier.close()
            self._run.take_points_of(earlier)
            self._has_ended = False

    def do_continue(self, words: Words) -> None:
        """continue [COUNT]
        Runs to the next stop. Ctrl-C stops it wherever it is.
        """
        self._move(DebugRun.resume, _count(words.rest))

    def do_step(self, words: Words) -> None:
        """step [COUNT]
        Runs one instruction of this wave.
        """
        self._move(DebugRun.step, _count(words.rest))

    def do_next(self, words: Words) -> None:
        """next [COUNT]
        Runs one line of this wave, with all of the macro or function that it calls.
        """
        self._move(DebugRun.next, _count(words.rest))

    def do_finish(self, words: Words) -> None:
        """finish
        Runs this wave to the end of the macro that it is in.
        """
        self._move(DebugRun.finish, 1)

    def do_until(self, words: Words) -> None:
        """until PLACE
        Runs until this wave reaches a place, or until any other stop.
        """
        wave = views.current_wave(self._run)
        point = self._run.break_at(words.rest, condition=f"group == {wave.group} && wave == {wave.wave}")
        try:
            self._move(DebugRun.resume, 1)
        finally:
            self._run.delete(point)

    def _move(self, go: Callable[[DebugRun], Stop | None], count: int) -> None:
        """A count ends early at any stop but one of the kind that it counts."""
        if self._has_ended:
            raise UsageError("the launch has ended: `run` starts it again")
        run = self._run
        earlier = run.current
        counted = ("breakpoint", "watchpoint") if go is DebugRun.resume else ("step",)
        with _pausing_at_ctrl_c(run) as interrupts:
            for _ in range(count):
                stop = go(run)
                self._has_started = True
                if stop and stop.point in self._temporary:
                    run.delete(stop.point)
                if stop is None or stop.reason not in counted or interrupts:
                    break
        if stop is None:
            self._end()
            return
        self.has_failed |= bool(stop.findings) or stop.reason == "timeout"
        show_findings(stop.findings, err=False)
        self._say(views.stop_heading(stop))
        if stop.reason == "step" and (earlier is None or (earlier.group, earlier.wave) != (stop.group, stop.wave)):
            ended = f"{views.name_of(earlier)} has ended; now in " if earlier else "In "
            self._say([f"{ended}{views.name_of(stop)}"])
        self._say(views.place_of(stop))
        for words in self._displays:
            self._carry_out(f"print/{words.letters} {words.rest}")

    def _end(self) -> None:
        self._has_ended = True
        run, arrays, results = self._launched
        if run.has_faulted:
            say("The launch has ended at its fault.")
            return
        say("The launch has ended.")
        results.save(arrays)
        self.has_failed |= not results.compare(arrays)

    def do_print(self, words: Words) -> None:
        """print[/FORMAT] NAME[[LANES]]
        Prints registers, as in v3, s[4:7], v_acc+2, v3.h, v_sum[32-63] or exec; a symbol; or a buffer. The formats are d, u,
        x, f, f16, bf16 and f64, and a for an address.
        """
        name = words.rest
        if not name:
            raise UsageError(f"print takes a name, and may have a format: {join(REGISTER_FORMATS, 'or')}")
        run = self._run
        if name in self._launched.arrays and not words.letters:
            show_array(name, self._launched.arrays[name])
        elif run.memory.is_named_by(name, run.current):
            self.do_x(words)
        elif (constant := self._constant(name)) is not None:
            self._say([f"{name} = {constant:#x}" if words.letters == "x" else f"{name} = {constant}"])
        else:
            wave = views.current_wave(run)
            match = _LANES.fullmatch(name)
            registers = wave.registers(match["name"] if match else name)
            lanes = lanes_in(match["lanes"], wave.isa.wave_size) if match else None
            self._say(show_registers(wave, registers, words.letters, lanes, run.memory))

    def _constant(self, name: str) -> int | None:
        """The value of a symbol that is no register, or of one of the wave's coordinates."""
        wave = self._run.current
        symbols = wave.symbols if wave else self._run.memory.symbols_at_entry
        if name in symbols:
            return None if name in register_symbols(symbols) else symbols[name].value
        if wave is None:
            return None
        return {"group": wave.group, "wave": wave.wave, "pc": wave.address}.get(name.removeprefix("$"))

    def do_display(self, words: Words) -> None:
        """display[/FORMAT] [NAME]
        Prints it now and at every stop. With no name, it forgets all that are displayed.
        """
        if not words.rest:
            self._displays.clear()
            return
        if self._run.current:
            self.do_print(words)
        self._displays.append(words)

    def do_x(self, words: Words) -> None:
        """x[/[COUNT][FORMAT]] MEMORY
        Prints memory such as y, y[12], lds+64, lds_tile, an address, or where a pair of SGPRs points. The format is a type
        such as f16 or u8, or gdb's letters: x, d, u or f, and b, h, w or g.
        """
        self._say(show_memory(words.rest, words.letters, self._run.current, self._run.memory))

    def do_info(self, words: Words) -> None:
        """info[/FORMAT] TOPIC
        Prints breakpoints, registers, flags, loads, waves, buffers or lds.
        """
        word, _, names = words.rest.partition(" ")
        topic = _chosen(word, views.TOPICS, "topic", {"b": "breakpoints", "w": "waves", "lo": "loads"})
        if topic == "registers" and names:
            for name in names.split():
                self.do_print(Words(words.letters or "x", name))
        else:
            self._say(views.TOPICS[topic](self._run, words.letters))

    def do_wave(self, words: Words) -> None:
        """wave [[GROUP,]WAVE]
        Chooses the wave that is printed and stepped, among those that `info waves` lists.
        """
        wave = views.current_wave(self._run)
        if words.rest:
            match = _WAVE.fullmatch(words.rest)
            if not match:
                raise UsageError("wave takes a wave's number, or a workgroup's and a wave's, as in 3,1")
            wave = self._run.select(int(match["wave"]), int(match["group"]) if match["group"] else None)
        self._say([f"In {views.name_of(wave)}", *views.place_of(wave)])

    def do_backtrace(self, words: Words) -> None:
        """backtrace
        Prints the macro calls that led to this instruction.
        """
        self._say(views.backtrace(views.current_wave(self._run)))

    def do_list(self, words: Words) -> None:
        """list
        Prints the source around this line.
        """
        self._say(views.listing(views.current_wave(self._run)))

    def do_help(self, words: Words) -> None:
        """help [COMMAND]
        Prints this.
        """
        names = [_chosen(words.rest, self._commands, "command", _ALIASES)] if words.rest else self._commands
        for name in names:
            usage, *lines = (self._commands[name].__doc__ or name).strip().splitlines()
            self._say([usage, *(f"    {line.strip()}" for line in lines)])

    def do_quit(self, words: Words) -> None:
        """quit
        Leaves, as the end of the input does.
        """
        self._is_quitting = True

    def _say(self, lines: Iterable[str]) -> None:
        for line in lines:
            say(one_line(line))


def _chosen(word: str, names: Iterable[str], kind: str, aliases: dict[str, str]) -> str:
    """The name that a word is, stands for, or alone begins."""
    word = aliases.get(word, word)
    fitting = [name for name in names if name == word] or [name for name in names if word and name.startswith(word)]
    if len(fitting) == 1:
        return fitting[0]
    if fitting:
        raise UsageError(f"{word} could be {join(fitting, 'or')}")
    raise UsageError(f"there is no {kind} {word!r}: {did_you_mean(word, names) or f'there are {join(names)}'}")


def _split_condition(text: str) -> tuple[str, str]:
    before, *after = _CONDITION.split(text, maxsplit=1)
    if after and not after[0]:
        raise UsageError("a condition must follow `if`, as in `if wave == 1`")
    return before.strip(), "".join(after)


def _count(text: str) -> int:
    if text and not _COUNT.fullmatch(text.strip()):
        raise UsageError(f"{text.strip()!r} is not a whole number of 1 or more")
    return int(text or 1)


@contextmanager
def _pausing_at_ctrl_c(run: DebugRun) -> Iterator[list[int]]:
    """It gives a list to which each Ctrl-C adds."""
    interrupts: list[int] = []

    def pause(number: int, frame: object) -> None:
        interrupts.append(number)
        run.interrupt()

    usual = signal.signal(signal.SIGINT, pause)
    try:
        yield interrupts
    finally:
        signal.signal(signal.SIGINT, usual)
