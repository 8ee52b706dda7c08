"""How Python looks at a wave: where it is, its registers, and its workgroup's LDS."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gcnasm.emulator.backends.cpu.program import instruction_address
from gcnasm.emulator.backends.cpu.state import Status
from gcnasm.emulator.backends.cpu.worker import Worker
from gcnasm.emulator.backends.stopped import BadAccess, FaultKind
from gcnasm.emulator.ir import slots
from gcnasm.emulator.lowering import LoweredKernel
from gcnasm.emulator.semantics.control import Request
from gcnasm.isa import registers as reg
from gcnasm.runtime.host_memory import Bytes

Dwords = NDArray[np.uint32]

_ADDRESS_MASK = (1 << 64) - 1


class WaveRequest(NamedTuple):
    """A request, with the operands of its op."""

    kind: Request
    value: int
    offset: int


class WaveView:
    """One wave of the workgroup that a worker has. Its arrays are the wave's own memory, and no copies.

    It holds until the worker runs again. Translated code does not store a register that nothing will read, so only a
    program that is never translated, such as one with a trace, has every register up to date.
    """

    def __init__(self, worker: Worker, index: int) -> None:
        self.index = index  # within its workgroup
        self.worker = worker
        self._record: Any = worker.waves[index]

    @classmethod
    def current(cls, worker: Worker) -> "WaveView":
        """The wave whose turn it is. If a wave has stopped the worker, it is that one."""
        return cls(worker, worker.current_wave_index)

    @classmethod
    def unfinished(cls, worker: Worker) -> list["WaveView"]:
        """The waves that have started and not ended."""
        if not worker.is_in_workgroup:
            return []
        return [cls(worker, index) for index, wave in enumerate(worker.waves) if wave["status"] != Status.ENDED]

    def __str__(self) -> str:
        return f"wave {self.index} of workgroup {self.group}"

    @property
    def lowered(self) -> LoweredKernel:
        """The kernel that it runs."""
        return self.worker.program.lowered

    @property
    def group(self) -> tuple[int, ...]:
        """Its workgroup's x, y and z."""
        return tuple(self.worker.state["group_id"].tolist())

    @property
    def group_number(self) -> int:
        """Its workgroup's number, counting in x first."""
        return self.worker.group_number

    @property
    def is_at_barrier(self) -> bool:
        return bool(self._record["status"] == Status.BARRIER)

    @property
    def pc(self) -> int:
        """The address, in the code object, of the instruction that it goes on with, or of the barrier that it waits at."""
        if self.is_at_barrier:
            return self.stopped_at
        return instruction_address(int(self._record["next_op"]))

    @property
    def stopped_at(self) -> int:
        """The address of the instruction that last stopped it, to be traced for example. `pc` may be past that."""
        return int(self._record["stopped_at"])

    @property
    def sgprs(self) -> Dwords:
        """The scalar registers by their numbers in isa/registers.py: the SGPRs, and then VCC, M0, EXEC and the like."""
        registers: Dwords = self._record["scalars"][: slots.SCALAR_TEMPS]
        return registers

    @property
    def vgprs(self) -> Dwords:
        """A row for each VGPR and then for each AGPR, with a column for each lane."""
        registers: Dwords = self._record["vectors"][: slots.VECTOR_TEMPS, : self.lowered.isa.wave_size]
        return registers

    def register(self, number: int) -> Dwords:
        """Any register, SCC included, by its number in isa/registers.py: one value, or one for each lane."""
        if number >= reg.V0:
            lanes: Dwords = self.vgprs[number - reg.V0]
            return lanes
        value: Dwords = self._record["scalars"][number : number + 1]
        return value

    @property
    def exec(self) -> int:
        dwords = self._record["scalars"][reg.EXEC : reg.EXEC + self.lowered.isa.mask_dwords]
        return int.from_bytes(dwords.tobytes(), "little")

    @property
    def active_lanes(self) -> list[int]:
        mask = self.exec
        return [lane for lane in range(self.lowered.isa.wave_size) if (mask >> lane) & 1]

    @property
    def mode(self) -> int:
        """The MODE register."""
        return int(self._record["scalars"][slots.MODE])

    @property
    def lds(self) -> Bytes:
        """Its workgroup's LDS, static and dynamic, rounded up as the hardware allocates it."""
        return self.worker.lds

    @property
    def lds_bytes(self) -> int:
        return self.lds.size

    @property
    def scratch_bytes(self) -> int:
        """For each lane."""
        return int(self._record["scratch_size"])

    @property
    def bad_access(self) -> BadAccess:
        """The access for which it stopped with Status.BAD_ACCESS."""
        record = self._record
        return BadAccess(
            instruction=int(record["fault_instruction"]),
            lane=int(record["fault_lane"]),
            address=int(record["fault_address"]),
            size=int(record["fault_size"]),
            kind=FaultKind(record["fault_kind"]),
        )

    @property
    def jump_target(self) -> int:
        """Where it was to go when it stopped with Status.UNKNOWN_CODE, counted from the start of the code object."""
        return int(self._record["fault_address"])

    @property
    def request(self) -> WaveRequest:
        """That for which it stopped with Status.REQUEST."""
        record = self._record
        return WaveRequest(Request(record["request_kind"]), int(record["request_value"]), int(record["request_offset"]))

    def hold(self) -> None:
        """Keeps it at its GWS barrier. The view stays good for `release`, which any thread may call."""
        self._record["is_held"] = True

    def release(self) -> None:
        self._record["is_held"] = False

    def device_address(self, code_address: int) -> int:
        """Where an address in the code object lies on the device."""
        return (int(self._record["code_base"]) + code_address) & _ADDRESS_MASK
