"""A scalar load reads past the end of the kernel's arguments.

Those bytes are not filled, and may not be mapped. A load that starts inside may run on to the next 16-byte boundary, as
compiled ones do.

For example, to load the second of two pointers:

    s_load_dwordx2 s[4:5], s[0:1], 16

Write instead:

    s_load_dwordx2 s[4:5], s[0:1], 8
"""

from collections.abc import Iterator

from gcnasm.codeobject.padding import align_up
from gcnasm.diagnostics import Diagnostic, Here
from gcnasm.rules.function import Function

NAME = "kernarg-range"
_ALIGNMENT = 16  # which the runtime always gives the arguments


def check_function(function: Function) -> Iterator[Diagnostic]:
    kernel = function.kernel
    if kernel is None:
        return
    size = max(kernel.kernarg_size, kernel.descriptor["kernarg_size"])
    if not size and not kernel.metadata:
        return  # a descriptor may leave the size unsaid
    for node in function.pointer_uses.kernarg_loads:
        inst = function[node]
        assert inst.operation.memory
        start = inst.offset
        end = start + inst.operation.memory.size
        if 0 <= start < size and end <= align_up(size, _ALIGNMENT):
            continue
        message = f"{inst.mnemonic} reads bytes {start} to {end - 1} of the arguments, and {kernel.name} has {size}"
        hint = "correct the offset or the width, or declare the missing arguments"
        note = function.context.descriptor_note(kernel, "kernarg_size", Here("the size is set here"))
        yield function.finding(node, NAME, message, hint, note)
