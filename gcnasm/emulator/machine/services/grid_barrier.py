"""The barrier across the grid of a cooperative launch, in both the ways that ockl/src/cg.cl makes it.

On some processors one wave of each workgroup waits at ds_gws_barrier, in the hardware's global wave sync unit. On the
others it counts itself in with an atomic, in memory that the runtime gives, and polls that.
"""

import struct
import threading
from dataclasses import dataclass, field

import numpy as np

from gcnasm.emulator.backends.cpu.dispatch import Dispatch
from gcnasm.emulator.backends.cpu.wave_view import WaveView
from gcnasm.emulator.backends.stopped import FaultKind
from gcnasm.emulator.machine.services.fault import ServiceFault
from gcnasm.isa import BitField
from gcnasm.isa import registers as reg
from gcnasm.rules import run_time

# MGSyncInfo in clr's rocclr/device/device.hpp. With one device, all is zero but the count of workgroups.
_COUNTER_OFFSET = 32
_GROUP_COUNT_OFFSET = 40
_INFO_BYTES = 48
_ARRIVALS = BitField(0, 16)  # of the counter

# A resource's number is the instruction's offset plus this field of m0, modulo 64. The Vega and CDNA manuals call that
# field gds_base, and the RDNA3 manual says where it is, in 13.4.4.
_RESOURCE_BASE = BitField(16, 6)
_RESOURCES = 64

FOR_AN_ORDINARY_LAUNCH = "launch it with hipLaunchCooperativeKernel, or give Device.dispatch `is_cooperative=True`"


@dataclass
class _Resource:
    """One barrier of the global wave sync unit. See DS_GWS_BARRIER in the CDNA3 manual, 12.12."""

    counter: int  # the waves that are still to come before the last
    waiting: list[WaveView] = field(default_factory=list)


class GridBarrier:
    """The state of both kinds for one launch. Any thread may call it."""

    def __init__(self, dispatch: Dispatch) -> None:
        group_count = dispatch.launch.group_count
        self._info = np.zeros(_INFO_BYTES, np.uint8)
        struct.pack_into("<I", self._info.data, _GROUP_COUNT_OFFSET, group_count)
        self.info_address = dispatch.map("the grid barrier's counter", self._info, is_shared=False)
        self.counter_address = self.info_address + _COUNTER_OFFSET
        self._lock = threading.Lock()
        self._resources: dict[int, _Resource] = {}  # those that have been set up, by number
        if dispatch.program.lowered.isa.features.runtime_sets_up_gws:
            self._resources[0] = _Resource(group_count - 1)

    def has_arrivals(self) -> bool:
        """Whether some waves have reached a barrier that is not complete."""
        (counter,) = struct.unpack_from("<I", self._info.data, _COUNTER_OFFSET)
        with self._lock:
            return bool(_ARRIVALS.read(counter)) or any(resource.waiting for resource in self._resources.values())

    def set_up(self, wave: WaveView) -> None:
        """For ds_gws_init."""
        number = _resource_number(wave)
        with self._lock:
            if number in self._resources and self._resources[number].waiting:
                raise ServiceFault(run_time.GRID_SYNC, f"sets up GWS resource {number} while other waves wait at it")
            self._resources[number] = _Resource(wave.request.value)

    def arrive(self, wave: WaveView) -> set[int]:
        """For ds_gws_barrier. If the wave is the last, it gives the numbers of the workgroups that have met."""
        number = _resource_number(wave)
        with self._lock:
            resource = self._resources.get(number)
            if resource is None:
                what = f"waits at GWS resource {number}, which neither the runtime nor ds_gws_init has set up"
                raise ServiceFault(run_time.GRID_SYNC, what)
            if resource.counter > 0:
                resource.counter -= 1
                resource.waiting.append(wave)
                wave.hold()
                return set()
            self._resources[number] = _Resource(wave.request.value)
            groups = {member.group_number for member in (wave, *resource.waiting)}
            for member in resource.waiting:
                member.release()
            return groups


def _resource_number(wave: WaveView) -> int:
    if not wave.exec:
        raise ServiceFault(run_time.GRID_SYNC, "reaches a GWS instruction with no lane on to give it a count of waves")
    return (_RESOURCE_BASE.read(int(wave.register(reg.M0)[0])) + wave.request.offset) % _RESOURCES


def is_barrier_with_no_counter(wave: WaveView) -> bool:
    """Whether a wave's bad access is the one that the atomic kind of barrier makes when its pointer is null."""
    access = wave.bad_access
    has_argument = any(argument.kind == "hidden_multigrid_sync_arg" for argument in wave.lowered.kernel.arguments)
    is_first_work_item = wave.index == 0 and wave.exec == 1
    barrier_accesses = ((_COUNTER_OFFSET, FaultKind.WRITE), (_GROUP_COUNT_OFFSET, FaultKind.READ))
    return (
        has_argument and is_first_work_item and access.size == 4 and (access.address, access.kind) in barrier_accesses
    )
