"""A scalar load reads past the end of the kernel's arguments.

Those bytes are not filled, and may not be mapped. A load that starts inside may run on to the next 16-byte boundary, as
compiled ones do.
"""

from collections.abc import Iterator

from gcnasm.diagnostics import Diagnostic, Here
from gcnasm.rules.context import Function

NAME = "kernarg-range"
_ALIGNMENT = 16  # which the runtime always gives the arguments


def check_function(routine: Function) -> Iterator[Diagnostic]:
    kernel = routine.kernel
    size = max(kernel.kernarg_size, kernel.descriptor["kernarg_size"]) if kernel else 0
    if kernel is None or not (size or kernel.metadata):
        return
    for node in routine.pointers.kernarg_loads:
        inst = routine[node]
        start, end = inst.offset, inst.offset + 4 * inst.operands[0].dwords
        if not 0 <= start < size or end > size + -size % _ALIGNMENT:
            message = f"{inst.mnemonic} reads bytes {start} to {end - 1} of the arguments, and {kernel.name} has {size}"
            origin = routine.context.descriptor_origin(kernel, "kernarg_size")
            hint = "correct the offset or the width, or declare the missing arguments"
            yield routine.finding(
                node, NAME, message, hint, origin.note(Here("the size is set here")) if origin else None
            )
