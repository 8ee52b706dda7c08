"""The largest workgroup that a kernel allows, where the new target's registers no longer hold the old one."""

import re

from gcnasm.analysis.occupancy import largest_block
from gcnasm.codeobject import CodeObject
from gcnasm.porting.document import Edit
from gcnasm.porting.plan import Plan
from gcnasm.rules.context import LintContext

_KEY = ".max_flat_workgroup_size"
_ITS_NUMBER = re.compile(rf"{re.escape(_KEY)}\s*:\s*(\d+)")


def limit_blocks(result: LintContext, original: CodeObject, plan: Plan) -> None:
    """A size that the kernel requires cannot be lowered, so that is left for lint to report."""
    assert result.program
    sources = {source.name: source for source in result.program.sources}
    for kernel in result.kernels:
        old = original.kernels.get(kernel.name)
        allowed = kernel.max_block or 0
        fitting = largest_block(kernel.descriptor)
        if kernel.required_block or not old or not fitting < allowed <= largest_block(old.descriptor):
            continue
        origin = result.kernel_metadata_origin(kernel, _KEY)
        if origin and (found := _ITS_NUMBER.search(sources[origin.file].rows[origin.line - 1])):
            reason = f"its {kernel.descriptor.vgprs} VGPRs leave no room for a larger workgroup"
            caution = f"{kernel.name} now takes workgroups of at most {fitting:,} work-items, and not {allowed:,}"
            plan.add(Edit(sources[origin.file], origin.line, *found.span(1), (str(fitting),)), reason, caution)
