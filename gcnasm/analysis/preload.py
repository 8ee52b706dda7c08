"""The prologue of a kernel whose arguments are preloaded. A wave starts past it, unless the firmware is old."""

from enum import Enum, auto

from gcnasm.codeobject import CodeObject, KernelInfo
from gcnasm.codeobject.kernel_info import PRELOAD_PROLOGUE
from gcnasm.isa import Flow


class Prologue(Enum):
    """What the code at the kernel's symbol does."""

    MISSING = auto()  # it is the kernel's own work
    JOINS = auto()  # with scalar instructions only, it goes to where a wave starts
    STAYS_APART = auto()  # it goes to some later place, as Tensile's does, or just ends the wave, as LLVM's once did


def prologue_of(code: CodeObject, kernel: KernelInfo) -> Prologue:
    """A kernel that preloads nothing has one of no length, which joins at once."""
    section = code.section_at(kernel.entry)
    address = kernel.entry
    for _ in range(PRELOAD_PROLOGUE):
        if address == kernel.first_address:
            return Prologue.JOINS
        if section is None or not section.holds(kernel.first_address) or address < kernel.entry:
            break
        if address > kernel.first_address:
            return Prologue.STAYS_APART
        inst = kernel.descriptor.isa.decoder.decode(section.data, address - section.address)
        if inst and address == kernel.entry and inst.operation.name in ("s_trap", "s_endpgm"):
            return Prologue.STAYS_APART
        if inst is None or not inst.operation.unit.is_scalar or inst.operation.flow not in (Flow.NEXT, Flow.BRANCH):
            break
        label = inst.branch_target(address)
        address = address + inst.size if label is None else label
    return Prologue.MISSING
