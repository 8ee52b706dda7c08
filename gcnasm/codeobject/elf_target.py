"""The target that a code object's ELF header names. See "ELF Code Object" in LLVM's AMDGPU user guide."""

import struct
from dataclasses import replace

from gcnasm.codeobject.elf import Elf
from gcnasm.codeobject.notes import V2_ISA_NOTE, notes_of
from gcnasm.diagnostics import CodeObjectError
from gcnasm.isa import BitField, Target, all_targets
from gcnasm.isa.targets import note_if_withdrawn, target_with_mach

# The fields of e_flags. Up to code object v3 each mode has one bit, which says nothing when it is clear.
_MACH = BitField(0, 8)
_V3_XNACK = BitField(8)
_V3_SRAMECC = BitField(9)
_V3_SETTINGS = {1: True}
_XNACK = BitField(8, 2)
_SRAMECC = BitField(10, 2)
_SETTINGS = {2: False, 3: True}  # 0 is unsupported, and 1 is either

_V2_ISA_VERSION = struct.Struct("<4xIII")  # major, minor and stepping


class UnknownProcessor(CodeObjectError):
    """A code object is for a processor that is not in gcnasm's table."""


def read_target(elf: Elf, version: int, name: str) -> Target:
    """The processor and modes of a code object of this version and name. Call this inside `reading`."""
    mach = _MACH.read(elf.flags)
    target = target_with_mach(mach) or _target_in_v2_note(elf)
    if target is None:
        raise UnknownProcessor(f"{name} is for a processor that gcnasm does not know (machine number {mach:#x})")
    note_if_withdrawn(target)

    if version <= 3:
        xnack = _V3_SETTINGS.get(_V3_XNACK.read(elf.flags))
        sramecc = _V3_SETTINGS.get(_V3_SRAMECC.read(elf.flags))
    else:
        xnack = _SETTINGS.get(_XNACK.read(elf.flags))
        sramecc = _SETTINGS.get(_SRAMECC.read(elf.flags))
    return replace(
        target,
        xnack=xnack if "xnack" in target.modes else None,
        sramecc=sramecc if "sramecc" in target.modes else None,
    )


def _target_in_v2_note(elf: Elf) -> Target | None:
    notes = notes_of(elf, V2_ISA_NOTE)
    if not notes:
        return None
    major, minor, stepping = _V2_ISA_VERSION.unpack_from(notes[-1].view())
    if major == 9 and stepping < 8:  # there an odd stepping meant the even one before it, with XNACK
        stepping -= stepping % 2
    return all_targets().get(f"gfx{major}{minor}{stepping:x}")
