"""The interpreter's machine code. A handler is compiled when a kernel first needs it, and then comes from the cache."""

from collections.abc import Callable, Iterable
from functools import cache, partial

from gcnasm.emulator import locks
from gcnasm.emulator.backends.cpu import compiler, state
from gcnasm.emulator.backends.cpu.addressing import transfer_function, transfer_name
from gcnasm.emulator.backends.cpu.host import host
from gcnasm.emulator.backends.cpu.runs import interpreter_handler
from gcnasm.emulator.backends.cpu.scheduler import scheduler
from gcnasm.emulator.ir import Function
from gcnasm.emulator.ir.ops import OpType


class Interpreter(compiler.Shelf):
    def __init__(self) -> None:
        super().__init__("interpreter")
        makers: dict[str, Callable[[], Function]] = {"schedule": partial(scheduler, host())}
        for size in state.ACCESS_SIZES:
            for writes in (False, True):
                makers[transfer_name(size, writes)] = partial(transfer_function, size, writes, host().width)
        self.provide(makers)
        self.scheduler = self.address("schedule")
        self.gathers = [self.address(transfer_name(size, False)) for size in state.ACCESS_SIZES]
        self.scatters = [self.address(transfer_name(size, True)) for size in state.ACCESS_SIZES]

    def require(self, op_types: Iterable[OpType]) -> None:
        """Makes sure that there is a handler for each."""
        self.provide({_symbol(op_type): partial(_handler, op_type) for op_type in op_types})

    def handler(self, op_type: OpType) -> int:
        """The host address of one that has been required."""
        return self.address(_symbol(op_type))


@cache
def _symbol(op_type: OpType) -> str:
    return f"{op_type.name.replace(':', '.')}.{compiler.digest([op_type, state.WIDEST_WAVE])}"


def _handler(op_type: OpType) -> Function:
    return interpreter_handler(op_type, _symbol(op_type), state.WIDEST_WAVE, host().width)


def interpreter() -> Interpreter:
    with locks.CODE:
        return _interpreter()


_interpreter = cache(Interpreter)
