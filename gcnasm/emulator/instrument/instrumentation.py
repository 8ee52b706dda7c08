"""Any number of instruments as one. This is all that the machine deals with."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gcnasm import limits
from gcnasm.codeobject import CodeObject, KernelInfo
from gcnasm.diagnostics import Diagnostic
from gcnasm.emulator.backends.address_space import AddressSpace
from gcnasm.emulator.backends.cpu import state
from gcnasm.emulator.backends.cpu.translator.summaries import Summariser
from gcnasm.emulator.backends.cpu.worker import Worker
from gcnasm.emulator.instrument.accesses import describe_access
from gcnasm.emulator.instrument.interface import Instrument, LaunchContext, Session, Site, Trial
from gcnasm.emulator.instrument.ops import HEADER
from gcnasm.emulator.ir.ops import Op
from gcnasm.emulator.lowering import LoweredKernel, Unsupported
from gcnasm.isa import Instruction, Isa
from gcnasm.isa.flow import transfers_control
from gcnasm.runtime import Launch, LaunchResult


class Instrumentation:
    """A kernel with some instruments, or with none. `lowered` has their ops among its own."""

    def __init__(self, code: CodeObject, kernel: KernelInfo, isa: Isa, selection: Sequence[type[Instrument]]) -> None:
        self.lowered = LoweredKernel(code, kernel, isa, self._rewrite if selection else None)
        self._instruments = {kind.__name__: kind(self.lowered) for kind in selection}
        self._layout = state.layout(header=HEADER, **{kind.__name__: kind.RECORD for kind in selection})
        self._site_addresses: list[int] = []
        self._site_numbers: dict[int, int] = {}  # by address

    @property
    def is_empty(self) -> bool:
        return not self._instruments

    @property
    def can_be_translated(self) -> bool:
        return all(instrument.can_be_translated for instrument in self._instruments.values())

    @property
    def summariser(self) -> Summariser | None:
        """That of its instrument, if it has just one."""
        return next(iter(self._instruments.values())).summariser if len(self._instruments) == 1 else None

    def begin(self, launch: Launch, space: AddressSpace, grid_counter: int) -> "Sessions":
        most_sites = min(self.lowered.code_size // 4 + 1, limits.INSTRUMENTED_INSTRUCTIONS)
        context = LaunchContext(self.lowered, launch, space, self._site_addresses, most_sites, grid_counter)
        sessions = {name: instrument.begin(context) for name, instrument in self._instruments.items()}
        return Sessions(sessions, self._layout)

    def _site_number(self, address: int) -> int:
        if address not in self._site_numbers:
            most = limits.INSTRUMENTED_INSTRUCTIONS
            if len(self._site_addresses) == most:
                raise Unsupported(f"checks, traces and profiles follow at most {most:,} instructions of one kernel")
            self._site_numbers[address] = len(self._site_addresses)
            self._site_addresses.append(address)
        return self._site_numbers[address]

    def _rewrite(self, inst: Instruction, address: int, own_ops: list[Op]) -> list[Op]:
        number = self._site_number(address)
        sites = {
            instrument: Site(inst, address, number, state.offset_of(self._layout, name))
            for name, instrument in self._instruments.items()
        }
        before = [op for instrument, site in sites.items() for op in instrument.before(site)]
        after = [op for instrument, site in sites.items() for op in instrument.after(site)]
        middle: list[Op] = []
        for op in own_ops:
            if op.type.access:
                middle += _ops_at_access(op, sites)
            middle.append(op)
        return before + after + middle if transfers_control(inst) else before + middle + after


def _ops_at_access(access_op: Op, sites: dict[Instrument, Site]) -> list[Op]:
    access, preparation = describe_access(access_op)
    added = [op for instrument, site in sites.items() for op in instrument.at_access(site, access)]
    return preparation + added if added else []


class Sessions:
    """The sessions of all the instruments of one launch. Its methods are those of a `Session`."""

    def __init__(self, sessions: dict[str, Session], layout: np.dtype[np.void]) -> None:
        self._sessions = sessions  # by the name of the field of the layout that holds the instrument's record
        self.trial = next((session for session in sessions.values() if isinstance(session, Trial)), None)
        self._layout = layout
        self._by_offset = {state.offset_of(layout, name): session for name, session in sessions.items()}
        self._records: dict[Worker, NDArray[np.void]] = {}

    def of(self, instrument: type[Instrument]) -> Session:
        return self._sessions[instrument.__name__]

    def attach(self, worker: Worker) -> None:
        if not self._sessions:
            return
        records = np.zeros(1, self._layout)
        self._records[worker] = records
        worker.waves["instrumentation"] = records.ctypes.data
        for name, session in self._sessions.items():
            session.attach(worker, records[name][0])

    def handle_stop(self, worker: Worker) -> None:
        """For a worker that has stopped with Status.INSTRUMENT."""
        header = self._records[worker]["header"][0]
        self._by_offset[int(header["stopped_for"])].handle_stop(worker)

    def pass_grid_barrier(self, groups: set[int]) -> None:
        for session in self._sessions.values():
            session.pass_grid_barrier(groups)

    def forget_buffer(self, address: int) -> None:
        for session in self._sessions.values():
            session.forget_buffer(address)

    def findings(self) -> list[Diagnostic]:
        return [finding for session in self._sessions.values() for finding in session.findings()]

    def add_to(self, result: LaunchResult) -> LaunchResult:
        for session in self._sessions.values():
            result = session.add_to(result)
        return result
