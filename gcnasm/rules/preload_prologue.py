"""A kernel has its arguments preloaded, and its code does not begin with the prologue that this needs.

With `.amdhsa_user_sgpr_kernarg_preload_length`, a wave starts 256 bytes past the kernel's symbol. The bytes before that
are for old firmware, which preloads nothing: they should load the same SGPRs, and branch to the real start. See
"Preloaded Kernel Arguments" in LLVM's AMDGPU user guide.

For example, on gfx942:xnack-:

    global_store_dword v0, v0, s[2:3]
    .amdhsa_user_sgpr_kernarg_preload_length 2

Write instead:

    s_load_dwordx2 s[2:3], s[0:1], 0
    s_waitcnt lgkmcnt(0)
    s_branch preloaded
    .p2align 8
    preloaded: global_store_dword v0, v0, s[2:3]
    .amdhsa_user_sgpr_kernarg_preload_length 2
"""

from collections.abc import Iterator

from gcnasm.codeobject import KernelInfo
from gcnasm.codeobject.kernel_info import PRELOAD_PROLOGUE
from gcnasm.diagnostics import Diagnostic, Here
from gcnasm.isa import Flow
from gcnasm.rules.function import Function

NAME = "preload-prologue"


def check_function(function: Function) -> Iterator[Diagnostic]:
    kernel = function.kernel
    if kernel is None or kernel.first_address == kernel.entry or not function.graph.addresses:
        return
    if _is_prologue(function, kernel):
        return
    message = (
        f"{kernel.name} preloads its arguments, so a wave starts {PRELOAD_PROLOGUE} bytes past its symbol, "
        "and skips the code here"
    )
    hint = "begin with loads of the preloaded SGPRs, a wait, and s_branch to a label that follows `.p2align 8`"
    field = "user_sgpr_kernarg_preload_length"
    note = function.context.descriptor_note(kernel, field, Here("the preload is asked for here"))
    yield function.finding(0, NAME, message, hint, note)


def _is_prologue(function: Function, kernel: KernelInfo) -> bool:
    """Whether the code from the symbol goes straight to where a wave starts, with only scalar instructions."""
    graph = function.graph
    node = 0
    for _ in range(PRELOAD_PROLOGUE):
        if graph.addresses[node] == kernel.first_address:
            return True
        operation = function[node].operation
        is_skipped = kernel.entry <= graph.addresses[node] < kernel.first_address
        if not (is_skipped and operation.unit.is_scalar and operation.flow in (Flow.NEXT, Flow.BRANCH)):
            break
        if not graph.successors[node]:
            break
        node = graph.successors[node][0]
    return False
