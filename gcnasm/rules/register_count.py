"""An instruction uses a register past those that the descriptor asks for.

The wave does not own that register: writes are dropped and reads return another's value. In a source the limits are
`.amdhsa_next_free_vgpr`, `.amdhsa_next_free_sgpr`, `.amdhsa_accum_offset` and `.amdhsa_reserve_vcc`. In a binary they
are what those were rounded up to. On RDNA every wave has all its SGPRs.

A VGPR past `.amdhsa_accum_offset` is the same register as an AGPR. If the wave owns it, and the kernel does not use that
AGPR, this is only a warning: some of AMD's own kernels do it.

For example, in the code and the descriptor:

    v_mov_b32 v8, 0
    .amdhsa_next_free_vgpr 8

Write instead:

    v_mov_b32 v8, 0
    .amdhsa_next_free_vgpr 9
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from gcnasm.codeobject import KernelInfo
from gcnasm.codeobject.padding import align_up
from gcnasm.diagnostics import Diagnostic, Here
from gcnasm.isa import registers as reg
from gcnasm.rules.function import Function

NAME = "register-count"
_ACCUM_OFFSET_STEP = 4


class _Allowance(NamedTuple):
    """How much of one register file a kernel owns, and the directive that says so."""

    file: int  # the set of all its registers
    limit: int  # how many of those are owned, from the first on
    field: str  # the directive, without `.amdhsa_`
    counted_before: int = 0  # the registers of another file that the directive counts too
    step: int = 1  # the directive's value is a multiple of this
    is_flag: bool = False  # the directive is 1 for the whole file, or 0 for none of it

    @property
    def first(self) -> int:
        return next(reg.members(self.file))

    @property
    def owned(self) -> int:
        return self.file & reg.span(self.first, min(self.limit, self.file.bit_count()))

    def value_for(self, registers: int) -> int:
        """The value of the directive that would give the kernel all of these."""
        if self.is_flag:
            return 1
        return align_up(self.counted_before + registers.bit_length() - self.first, self.step)


def check_function(function: Function) -> Iterator[Diagnostic]:
    kernel = function.kernel
    if kernel is None:
        return
    for allowance in _allowances(function, kernel):
        forbidden = allowance.file & ~allowance.owned
        if function.used_registers & forbidden:
            touched = (inst.reads | inst.writes for inst in function.graph.instructions)
            excess = {node: registers & forbidden for node, registers in enumerate(touched) if registers & forbidden}
            finding = _finding(function, kernel, allowance, excess)
            is_harmless = allowance.field == "accum_offset" and _stand_for_free_agprs(kernel, function.used_registers)
            yield replace(finding, severity="warning") if is_harmless else finding


def _stand_for_free_agprs(kernel: KernelInfo, used: int) -> bool:
    """Whether all the VGPRs past accum_offset lie in the wave's allocation, where no AGPR that is used does."""
    vgprs = (used & reg.VGPRS) >> reg.V0
    agprs = ((used & reg.AGPRS) >> reg.A0) << kernel.descriptor.accum_offset
    return vgprs.bit_length() <= kernel.descriptor.vgprs and not vgprs & agprs


def _allowances(function: Function, kernel: KernelInfo) -> Iterator[_Allowance]:
    descriptor = kernel.descriptor

    def declared(field: str, rounded_up: int) -> int:
        value = function.context.declared(kernel, field)
        return rounded_up if value is None else value

    vgprs = declared("next_free_vgpr", descriptor.vgprs)
    # Where the AGPRs follow the VGPRs in one file, next_free_vgpr counts both.
    before_agprs = descriptor.accum_offset if function.target.unified_vgprs else 0
    if 0 < before_agprs < vgprs:
        yield _Allowance(reg.VGPRS, before_agprs, "accum_offset", step=_ACCUM_OFFSET_STEP)
    else:
        yield _Allowance(reg.VGPRS, vgprs, "next_free_vgpr")
    yield _Allowance(reg.AGPRS, max(vgprs - before_agprs, 0), "next_free_vgpr", counted_before=before_agprs)
    if not function.isa.features.allocates_sgprs:
        return
    yield _Allowance(reg.SGPRS, declared("next_free_sgpr", descriptor.sgprs), "next_free_sgpr")
    if function.context.declared(kernel, "reserve_vcc") == 0:
        yield _Allowance(function.isa.vcc, 0, "reserve_vcc", is_flag=True)


def _finding(function: Function, kernel: KernelInfo, allowance: _Allowance, excess: dict[int, int]) -> Diagnostic:
    """One for a register file, at its first fault. `excess` has the registers that each faulty node should not use."""
    node = min(excess)
    owned = f"only {reg.describe_registers(allowance.owned, function.target)}" if allowance.limit else "none of those"
    message = f"{function[node].mnemonic} uses {function.describe(excess[node], node)}, and {kernel.name} has {owned}"
    hint = f"set .amdhsa_{allowance.field} to {allowance.value_for(max(excess.values()))}"
    if len(excess) > 1:
        hint += f" ({len(excess) - 1:,} more instructions pass it too)"
    note = function.context.descriptor_note(kernel, allowance.field, Here("the limit is set here"))
    return function.finding(node, NAME, message, hint, note)
