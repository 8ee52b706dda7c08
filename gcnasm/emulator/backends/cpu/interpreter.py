"""The interpreter's machine code. A handler is compiled when a kernel first needs it, and then comes from the cache.

Compiling handlers is most of what short launches cost from a cold cache. So a process begins with drafts, which take a
quarter of the time to make, and turns to optimised handlers once drafts have run for long enough.
"""

from collections.abc import Callable, Iterable
from functools import cache, partial

import numpy as np

from gcnasm.emulator import locks
from gcnasm.emulator.backends.cpu import state
from gcnasm.emulator.backends.cpu.code_cache import CodeCache
from gcnasm.emulator.backends.cpu.handlers import write_handler
from gcnasm.emulator.backends.cpu.host import host
from gcnasm.emulator.backends.cpu.scheduler import write_scheduler
from gcnasm.emulator.backends.cpu.transfers import write_gather, write_scatter
from gcnasm.emulator.backends.disk_cache import digest
from gcnasm.emulator.ir import Function
from gcnasm.emulator.ir.ops import OpType, Style

_DRAFT = ".draft"  # how the name of one ends
OPS_ON_DRAFTS = 2_000_000  # after so many, they have lost about as much time as it takes to optimise a few handlers

_Writer = Callable[[str, bool], Function]  # from its name, and whether it is a draft


class Interpreter:
    """The machine code for waves of one size: a handler for each type of op, and the functions that those call.

    `scheduler` is a host address. `transfers` is a state.TRANSFERS, which is filled in as ops need it.
    """

    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        self.ops_left_for_drafts = OPS_ON_DRAFTS  # whoever runs drafts counts it down
        self.transfers = np.zeros(1, state.TRANSFERS)
        self._cache = CodeCache("interpreter")
        self._handlers: dict[OpType, int] = {}
        self._drafted: set[OpType] = set()

        scheduler = f"schedule.wave{lanes}"
        self._cache.provide({scheduler: partial(write_scheduler, scheduler, lanes, host())})
        self.scheduler = self._cache.address(scheduler)

    @property
    def makes_drafts(self) -> bool:
        return self.ops_left_for_drafts > 0

    def require(self, op_types: Iterable[OpType]) -> None:
        """Makes sure that there is a handler for each. That is a draft only while it `makes_drafts`."""
        unwanted = set() if self.makes_drafts else self._drafted
        missing = [op_type for op_type in op_types if op_type not in self._handlers or op_type in unwanted]
        if not missing:
            return
        writers: dict[str, _Writer] = {}
        transfers: dict[str, tuple[str, int]] = {}  # for each name, its field of `transfers` and its index there
        for op_type in missing:
            writers[handler_name(op_type, self.lanes)] = partial(self._write_handler, op_type)
            if op_type.access and op_type.can_fault and op_type.style is Style.LANE:
                field, write = ("scatter", write_scatter) if op_type.access.writes else ("gather", write_gather)
                size = op_type.access.size
                name = f"{field}_{size}.wave{self.lanes}"
                writers[name] = partial(write, size=size, lanes=self.lanes, width=host().width)
                transfers[name] = (field, state.ACCESS_SIZES.index(size))

        provided = self._provide(writers)
        for name, (field, index) in transfers.items():
            self.transfers[field][0, index] = self._cache.address(provided[name])
        for op_type in missing:
            name = provided[handler_name(op_type, self.lanes)]
            self._handlers[op_type] = self._cache.address(name)
            if name.endswith(_DRAFT):
                self._drafted.add(op_type)
            else:
                self._drafted.discard(op_type)

    def _provide(self, writers: dict[str, _Writer]) -> dict[str, str]:
        """Loads each function, or a draft of it. For each name, it gives that of what it has loaded."""
        drafted = self._cache.lacking(writers) if self.makes_drafts else []
        names = {name: name + _DRAFT if name in drafted else name for name in writers}
        self._cache.provide(
            {names[name]: partial(write, names[name], name in drafted) for name, write in writers.items()},
            as_drafts=self.makes_drafts,
        )
        return names

    def _write_handler(self, op_type: OpType, name: str, is_draft: bool) -> Function:
        return write_handler(op_type, name, self.lanes, host().width, is_draft=is_draft)

    def handler(self, op_type: OpType) -> int:
        """The host address of a handler that has been required."""
        return self._handlers[op_type]

    def has_drafted(self, op_types: Iterable[OpType]) -> bool:
        return not self._drafted.isdisjoint(op_types)


@cache
def handler_name(op_type: OpType, lanes: int) -> str:
    """The name by which a handler is cached. It covers the type's parameters, and the wave's size."""
    return f"{op_type.name.replace(':', '.')}.{digest([op_type, lanes])}"


_interpreter_for = cache(Interpreter)


def interpreter(lanes: int) -> Interpreter:
    """The process's one interpreter for waves of this size."""
    with locks.CODE:
        return _interpreter_for(lanes)
