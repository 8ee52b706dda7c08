"""A kernel uses scratch memory that it does not have, or has not set up.

A wave gets scratch only if the descriptor gives it a size. Before gfx942 the kernel must also point `flat_scratch` at its
part, from `flat_scratch_init` and its wave's offset, before any `scratch_*` instruction. From gfx942 on the hardware does
that, if `.amdhsa_enable_private_segment` is set, and so it does from gfx11 on. gfx10 has no operand `flat_scratch`,
and takes the address through `s_setreg_b32`. See "Flat Scratch" in LLVM's AMDGPU user guide.

For example, on gfx942:xnack-:

    scratch_store_dword off, v0, off

Write instead:

    scratch_store_dword off, v0, off
    .amdhsa_enable_private_segment 1
    .amdhsa_private_segment_fixed_size 16
    .private_segment_fixed_size: 16
"""

from collections.abc import Iterator

from gcnasm.analysis.definitions import ENTRY
from gcnasm.codeobject import KernelInfo
from gcnasm.codeobject.entry_state import entry_state
from gcnasm.diagnostics import Diagnostic, Here
from gcnasm.isa import Form, Space, Trait
from gcnasm.isa import registers as reg
from gcnasm.isa.hardware_registers import HardwareRegister, hardware_field
from gcnasm.rules.function import Function

NAME = "scratch-setup"
_ENABLING_FIELD = "system_sgpr_private_segment_wavefront_offset"  # which is enable_private_segment from gfx942 on


def check_function(function: Function) -> Iterator[Diagnostic]:
    kernel = function.kernel
    if kernel is None:
        return
    accesses = function.graph.nodes_of(lambda form: _space_of(form) is Space.SCRATCH)
    first = min([*accesses, *_private_buffer_accesses(function, kernel)], default=None)
    if first is None:
        return
    uses = f"{function[first].mnemonic} uses scratch memory"
    if not (kernel.scratch_bytes or kernel.descriptor["uses_dynamic_stack"]):
        hint = "set .amdhsa_private_segment_fixed_size, and the metadata's, to the bytes that a lane needs"
        note = function.context.descriptor_note(kernel, "private_segment_fixed_size", Here("the descriptor is here"))
        yield function.finding(first, NAME, f"{uses}, and {kernel.name} has none", hint, note)
    elif not kernel.descriptor[_ENABLING_FIELD]:
        field = "enable_private_segment" if function.target.architected_scratch else _ENABLING_FIELD
        note = function.context.descriptor_note(kernel, field, Here("the descriptor is here"))
        message = f"{uses}, and the descriptor of {kernel.name} does not turn that on"
        yield function.finding(first, NAME, message, f"set .amdhsa_{field} 1", note)
    elif not function.target.architected_scratch:
        yield from _without_flat_scratch(function, kernel, accesses)


def _space_of(form: Form) -> Space | None:
    return form.operation.memory.space if form.operation.memory else None


def _private_buffer_accesses(function: Function, kernel: KernelInfo) -> Iterator[int]:
    """Those through the private segment buffer, where the last dword of that resource is still as the wave got it."""
    resource = entry_state(kernel.descriptor).sgprs.get("private_segment_buffer")
    if resource is None:
        return
    for node in function.graph.nodes_of(lambda form: _space_of(form) is Space.BUFFER):
        is_in_its_sgprs = function[node].mask("srsrc") == resource.mask
        if is_in_its_sgprs and function.definitions.only(resource.first + 3, node) == ENTRY:
            yield node
            return


def _without_flat_scratch(function: Function, kernel: KernelInfo, accesses: list[int]) -> Iterator[Diagnostic]:
    by_setreg = function.isa.features.scratch_base_in_hardware_register
    lacks_base = _lacks_hardware_registers if by_setreg else _lacks_operand
    for node in accesses:
        if lacks_base(function, node):
            message = f"{function[node].mnemonic} finds its memory through flat_scratch, which may not have been set"
            yield function.finding(node, NAME, message, _how_to_set_flat_scratch(kernel))
            return


def _lacks_operand(function: Function, node: int) -> bool:
    return any(ENTRY in function.definitions.reaching(reg.FLAT_SCRATCH + dword, node) for dword in (0, 1))


def _lacks_hardware_registers(function: Function, node: int) -> bool:
    """Whether some path from the entry reaches a node without an s_setreg of each half."""
    graph = function.graph
    setters = graph.nodes_of(lambda form: form.operation.has(Trait.SETS_HARDWARE_REGISTER))
    for half in (HardwareRegister.FLAT_SCR_LO, HardwareRegister.FLAT_SCR_HI):
        stops = {each for each in setters if hardware_field(function[each].field("simm16")).register == half}
        if node in graph.reached([0], stops_at=stops.__contains__):
            return True
    return False


def _how_to_set_flat_scratch(kernel: KernelInfo) -> str:
    sgprs = entry_state(kernel.descriptor).sgprs
    if "flat_scratch_init" not in sgprs:
        return "set .amdhsa_user_sgpr_flat_scratch_init 1, and add the wave's offset to those SGPRs, into flat_scratch"
    base = sgprs["flat_scratch_init"].first
    offset = sgprs["private_segment_wavefront_offset"].first
    if kernel.descriptor.isa.features.scratch_base_in_hardware_register:
        return (
            f"begin the kernel with `s_add_u32 s{base}, s{base}, s{offset}`, `s_addc_u32 s{base + 1}, s{base + 1}, 0`, "
            f"`s_setreg_b32 hwreg(HW_REG_FLAT_SCR_LO), s{base}` and `s_setreg_b32 hwreg(HW_REG_FLAT_SCR_HI), s{base + 1}`"
        )
    return (
        f"begin the kernel with `s_add_u32 flat_scratch_lo, s{base}, s{offset}` "
        f"and `s_addc_u32 flat_scratch_hi, s{base + 1}, 0`"
    )
