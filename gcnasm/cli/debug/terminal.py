"""Where the debugger's commands come from: a terminal, with history and completion, or a pipe."""

import sys
from collections.abc import Callable, Generator, Iterable
from contextlib import suppress

from gcnasm import limits
from gcnasm.cli.output import say
from gcnasm.diagnostics import UsageError
from gcnasm.files import cache_root

_PROMPT = "(gcnasm) "
_KEPT_COMMANDS = 1000
REPEAT = "\0"  # stands for an empty line on a terminal

Completer = Callable[[str], Iterable[str]]  # from the line before the word, to the words that may follow


def commands(completer: Completer) -> Generator[str, None, None]:
    return _typed(completer) if sys.stdin.isatty() else _piped()


def _piped() -> Generator[str, None, None]:
    sys.stdin.reconfigure(encoding="utf-8-sig", errors="replace", newline=None)  # type: ignore[union-attr]
    while line := sys.stdin.readline(limits.DEBUG_COMMAND_BYTES + 1):
        if len(line.rstrip("\n")) > limits.DEBUG_COMMAND_BYTES:
            raise UsageError(f"a command is longer than the limit of {limits.DEBUG_COMMAND_BYTES:,} characters")
        yield line


def _typed(completer: Completer) -> Generator[str, None, None]:
    """Ctrl-C drops the line that is being typed."""
    import readline

    matches: list[str] = []

    def complete(start: str, index: int) -> str | None:
        if index == 0:
            before = readline.get_line_buffer()[: readline.get_begidx()]
            matches[:] = sorted({word for word in completer(before) if word.startswith(start)})
        return matches[index] if index < len(matches) else None

    readline.set_completer(complete)
    readline.set_completer_delims(" \t[]()+*&|<>=!,")
    readline.parse_and_bind("bind ^I rl_complete" if "libedit" in (readline.__doc__ or "") else "tab: complete")
    readline.set_history_length(_KEPT_COMMANDS)
    history = cache_root() / "debug-history"
    with suppress(OSError):
        readline.read_history_file(history)
    try:
        while True:
            try:
                yield input(_PROMPT) or REPEAT
            except KeyboardInterrupt:
                say("")
            except EOFError:
                say("quit")
                return
    finally:
        with suppress(OSError):
            history.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            readline.write_history_file(history)
