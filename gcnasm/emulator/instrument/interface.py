"""What an instrument is.

An `Instrument` belongs to a kernel, and adds ops to it as it is lowered. A `Session` belongs to one launch, and holds
what those ops record. The ops reach it through a record that the session fills in for each worker.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from gcnasm.diagnostics import Diagnostic
from gcnasm.emulator.backends.address_space import AddressSpace
from gcnasm.emulator.backends.cpu.translator.summaries import Summariser
from gcnasm.emulator.backends.cpu.worker import Worker
from gcnasm.emulator.instrument.accesses import AccessRecord
from gcnasm.emulator.ir.ops import Op, OpType
from gcnasm.emulator.lowering import LoweredKernel
from gcnasm.isa import Instruction
from gcnasm.runtime import Launch, LaunchResult


@dataclass(frozen=True)
class Site:
    """An instruction that is being instrumented."""

    inst: Instruction
    address: int  # in the code object
    number: int  # sites are counted from 0 as they are lowered, so that a table of them need not span all the code
    record_offset: int  # where this instrument's record lies among a worker's

    def op(self, op_type: OpType, *args: int) -> Op:
        """An op at this instruction, of a type that `instrument_op` has made."""
        return Op(op_type, (self.record_offset, self.number, *args), self.address)


@dataclass(frozen=True)
class LaunchContext:
    """What a session is told of its launch."""

    lowered: LoweredKernel
    launch: Launch
    space: AddressSpace
    site_addresses: Sequence[int]  # by the site's number. It grows as more code is reached
    most_sites: int  # that the kernel can come to have
    grid_counter: int  # the device address at which a cooperative launch's workgroups count themselves in, or 0

    @property
    def waves_per_group(self) -> int:
        return math.ceil(math.prod(self.launch.block) / self.lowered.isa.wave_size)

    def group_id(self, number: int) -> tuple[int, int, int]:
        """The x, y and z of the workgroup with a number."""
        width, height, _ = self.launch.grid
        return number % width, (number // width) % height, number // (width * height)

    @property
    def lds_bytes(self) -> int:
        """Of a workgroup, static and dynamic together."""
        return self.lowered.kernel.lds_bytes + self.launch.dynamic_lds


class Session(ABC):
    """An instrument's state for one launch. Unless it is a `Trial`, that runs on one thread."""

    @abstractmethod
    def attach(self, worker: Worker, record: Any) -> None:
        """Fills in the instrument's record for a new worker. It starts as zeros."""

    def handle_stop(self, worker: Worker) -> None:
        """Does what one of the instrument's ops has stopped the worker's wave for. The wave then goes on."""
        raise AssertionError(f"no op should stop for a {type(self).__name__}")

    def pass_grid_barrier(self, groups: set[int]) -> None:
        """Notes that waves of the workgroups with these numbers have met at a GWS barrier."""
        return

    def forget_buffer(self, address: int) -> None:
        """Notes that the kernel has freed the buffer that started at an address."""
        return

    def findings(self) -> list[Diagnostic]:
        """The faults that it has found. It is asked once, however the launch ends."""
        return []

    def add_to(self, result: LaunchResult) -> LaunchResult:
        """The result of a launch that has succeeded, with what the session has measured."""
        return result


class Trial(Session):
    """The session of a launch that may be undone, and run again with other instruments.

    It runs on any number of threads, and as translated code. The stops of its ops are not stops of the launch.
    """

    @property
    @abstractmethod
    def has_failed(self) -> bool:
        """Whether the launch must be undone."""

    @property
    @abstractmethod
    def is_worth_repeating(self) -> bool:
        """After a failure, whether the instrument has learnt what another trial needs."""

    @abstractmethod
    def fail(self) -> None: ...

    @abstractmethod
    def undo(self) -> None:
        """Puts back all that the launch has written to buffers. No wave may run afterwards."""


class Instrument(ABC):
    """Adds ops to one kernel. An instruction may be lowered more than once, and is then asked about again."""

    RECORD: ClassVar[np.dtype[np.void]]  # the layout of what its ops are given of a session, for each worker

    def __init__(self, lowered: LoweredKernel) -> None:
        self.lowered = lowered

    def before(self, site: Site) -> Iterable[Op]:
        """The ops that run before an instruction's own."""
        return ()

    def at_access(self, site: Site, access: AccessRecord) -> Iterable[Op]:
        """Those that run just before each of its ops that reaches memory."""
        return ()

    def after(self, site: Site) -> Iterable[Op]:
        """Those that run after it. Nothing can follow a jump, so there they come just before it."""
        return ()

    @property
    def summariser(self) -> Summariser | None:
        """What translated code does in place of those of its ops that are summarised."""
        return None

    @property
    def can_be_translated(self) -> bool:
        """Whether its kernel may be. Its ops must then declare every register that they read."""
        return self.summariser is not None

    @abstractmethod
    def begin(self, context: LaunchContext) -> Session:
        """Starts on a launch. It raises LaunchError if the launch's options make no sense."""
