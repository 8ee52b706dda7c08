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

from gcnasm.analysis.preload import Prologue, prologue_of
from gcnasm.codeobject.kernel_info import PRELOAD_PROLOGUE
from gcnasm.diagnostics import Diagnostic, Here
from gcnasm.rules.function import Function

NAME = "preload-prologue"


def check_function(function: Function) -> Iterator[Diagnostic]:
    kernel = function.kernel
    if kernel is None or not function.graph.addresses or prologue_of(function.code, kernel) is not Prologue.MISSING:
        return
    message = (
        f"{kernel.name} preloads its arguments, so a wave starts {PRELOAD_PROLOGUE} bytes past its symbol, "
        "and skips the code here"
    )
    hint = "begin with loads of the preloaded SGPRs, a wait, and s_branch to a label that follows `.p2align 8`"
    field = "user_sgpr_kernarg_preload_length"
    note = function.context.descriptor_note(kernel, field, Here("the preload is asked for here"))
    yield function.finding(0, NAME, message, hint, note)
