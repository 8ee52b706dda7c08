"""The interpreter's machine code. A handler is compiled when a kernel first needs it, and then comes from the cache."""

from collections.abc import Callable, Iterable
from functools import cache, partial

from gcnasm.emulator import locks
from gcnasm.emulator.backends.cpu import state
from gcnasm.emulator.backends.cpu.code_cache import CodeCache
from gcnasm.emulator.backends.cpu.handlers import write_handler
from gcnasm.emulator.backends.cpu.host import host
from gcnasm.emulator.backends.cpu.scheduler import write_scheduler
from gcnasm.emulator.backends.cpu.transfers import write_gather, write_scatter
from gcnasm.emulator.backends.disk_cache import digest
from gcnasm.emulator.ir import Function
from gcnasm.emulator.ir.ops import OpType


class Interpreter:
    """The machine code for waves of one size: a handler for each type of op, and the functions that all kernels need.

    `scheduler` is a host address. `gathers` and `scatters` have one for each of state.ACCESS_SIZES.
    """

    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        self._cache = CodeCache("interpreter")
        width = host().width
        scheduler = f"schedule.wave{lanes}"
        gathers = {size: f"gather_{size}.wave{lanes}" for size in state.ACCESS_SIZES}
        scatters = {size: f"scatter_{size}.wave{lanes}" for size in state.ACCESS_SIZES}

        writers: dict[str, Callable[[], Function]] = {scheduler: partial(write_scheduler, scheduler, lanes, host())}
        for size in state.ACCESS_SIZES:
            writers[gathers[size]] = partial(write_gather, gathers[size], size, lanes, width)
            writers[scatters[size]] = partial(write_scatter, scatters[size], size, lanes, width)
        self._cache.provide(writers)

        self.scheduler = self._cache.address(scheduler)
        self.gathers = [self._cache.address(name) for name in gathers.values()]
        self.scatters = [self._cache.address(name) for name in scatters.values()]

    def require(self, op_types: Iterable[OpType]) -> None:
        """Makes sure that there is a handler for each."""
        writers = {}
        for op_type in op_types:
            name = handler_name(op_type, self.lanes)
            writers[name] = partial(write_handler, op_type, name, self.lanes, host().width)
        self._cache.provide(writers)

    def handler(self, op_type: OpType) -> int:
        """The host address of a handler that has been required."""
        return self._cache.address(handler_name(op_type, self.lanes))


@cache
def handler_name(op_type: OpType, lanes: int) -> str:
    """The name by which a handler is cached. It covers the type's parameters, and the wave's size."""
    return f"{op_type.name.replace(':', '.')}.{digest([op_type, lanes])}"


_interpreter_for = cache(Interpreter)


def interpreter(lanes: int) -> Interpreter:
    """The process's one interpreter for waves of this size."""
    with locks.CODE:
        return _interpreter_for(lanes)
