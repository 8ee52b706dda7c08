"""The interpreter's machine code. A handler is compiled when a kernel first needs it, and then comes from the cache."""

from collections.abc import Callable, Iterable
from functools import cache, partial

from gcnasm.emulator import locks, state
from gcnasm.emulator.builder import Function
from gcnasm.emulator.native import compiler
from gcnasm.emulator.native.host import host
from gcnasm.emulator.native.runs import interpreter_handler
from gcnasm.emulator.native.scheduler import scheduler
from gcnasm.emulator.ops import Handler
from gcnasm.emulator.semantics.addressing import transfer_function, transfer_name


class Interpreter(compiler.Shelf):
    def __init__(self) -> None:
        super().__init__("interpreter")
        makers: dict[str, Callable[[], Function]] = {"schedule": partial(scheduler, host())}
        for size in state.ACCESS_SIZES:
            for writes in (False, True):
                makers[transfer_name(size, writes)] = partial(transfer_function, size, writes, host().width)
        self.provide(makers)

    def require(self, handlers: Iterable[Handler]) -> None:
        self.provide({handler.name: partial(interpreter_handler, handler, host().width) for handler in handlers})


def interpreter() -> Interpreter:
    with locks.CODE:
        return _interpreter()


_interpreter = cache(Interpreter)
