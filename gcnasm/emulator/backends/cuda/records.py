"""What the host and a translated kernel share: the layouts of their records, and the addresses that never change."""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from gcnasm.emulator.backends.address_space import SLOT_BYTES
from gcnasm.runtime.launch import Size3

WARP = 32  # threads
MOST_WARPS = 32  # in a block

# A launch's own memory has the same device addresses every time, so that they are constants in the code.
QUEUE_ADDRESS = 0xE0 * SLOT_BYTES
PACKET_ADDRESS = 0xE4 * SLOT_BYTES
KERNARG_ADDRESS = 0xE8 * SLOT_BYTES
SCRATCH_ADDRESS = 0xEC * SLOT_BYTES  # each wave finds its own scratch there
POINTERS = {"queue_ptr": QUEUE_ADDRESS, "dispatch_ptr": PACKET_ADDRESS, "kernarg_segment_ptr": KERNARG_ADDRESS}

# The packet and the first of the arguments are in constant memory too, where they cost no load.
PACKET_BYTES = 64
CONSTANT_KERNARG_BYTES = 4096

# A read of LDS needs no branch: its address is clamped, and zeros lie on both sides of the real bytes. Reads whose offsets
# are in one span share the clamp.
LDS_SPAN = 128  # bytes
LDS_MARGIN = LDS_SPAN + 16


class Shape(NamedTuple):
    """What a translation takes for granted of its launches."""

    block: Size3
    has_partial_groups: bool = False
    scratch_bytes: int = 0  # for each lane
    lds_bytes: int | None = None  # None if some is dynamic. The LAUNCH record has them then

    def waves(self, wave_size: int) -> int:
        """Of a whole workgroup, and so the warps of a block."""
        return math.ceil(math.prod(self.block) / wave_size)


# An entry of each table says what can be read, and then what can be written. In scratch, the pointers are the first warp's.
# The slot table has the exact bounds of the entry's whole region.
BOUNDS = np.dtype([("start", "u8"), ("size", "u8"), ("pointer", "u8"), ("unused", "u8")])
# The window table is quicker to use. It has no strips, and for each slot only the part that is whole aligned pieces.
WINDOW = np.dtype([("pointer", "u8"), ("start", "u4"), ("size", "u4")])
WINDOW_ALIGNMENT = 16  # bytes: those of the widest access
# Code in line reads a cache of that table in constant memory, with so many lines, and so needs no global load of its own.
# A slot's line is its number modulo that.
WINDOW_LINES = 1024

# It is in constant memory, under the name "launch".
LAUNCH = np.dtype(
    [
        ("slot_table", "u8"),  # a GPU pointer, as are the next four
        ("window_table", "u8"),
        ("stop_count", "u8"),  # to a dword. Once that is not 0, every wave stops
        ("stops", "u8"),  # to a STOP for each warp of the grid
        ("scratch", "u8"),  # to that of the first warp
        ("code_base", "u8"),  # the device address of the code object
        ("lds_bytes", "u4"),
        ("grid", "u4", 3),  # in workgroups
        ("work_items", "u4", 3),
        ("step", "u4", 3),  # how far along each axis a block moves from one of its workgroups to the next
        ("packet", "u1", PACKET_BYTES),
        ("kernarg", "u1", CONSTANT_KERNARG_BYTES),
        ("cached_slots", "u4", WINDOW_LINES),
        ("cached_windows", WINDOW, (WINDOW_LINES, 2)),
    ]
)


class Stop(IntEnum):
    """Why a wave has stopped. The first three are the values of FaultKind, and have the address as their `value`."""

    BAD_READ = 0
    BAD_WRITE = 1
    MISALIGNED_ATOMIC = 2
    ASKED = 3  # another wave, or the host, has stopped the launch
    UNKNOWN_JUMP = 4  # `value` is the device address
    CANNOT_RUN = 5
    TRAP = 6  # `value` is EXEC, and `size` the trap's id
    UNFORESEEN_MODE = 7
    UNSIGNALLED_WAIT = 8


STOP = np.dtype(
    [
        ("value", "u8"),
        ("order", "u4"),  # among the stops of the launch, from 1. It is 0 if the warp has not stopped
        ("reason", "u4"),
        ("instruction", "u4"),  # its address in the code object
        ("lane", "u4"),
        ("size", "u4"),
        ("group", "u4", 3),
    ]
)


def offset_in(layout: np.dtype[np.void], name: str) -> int:
    assert layout.fields
    return int(layout.fields[name][1])
