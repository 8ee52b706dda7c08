"""A kernel's first instruction is not on a 256-byte boundary, or its descriptor not on one of 64.

The hardware drops the low bits of those addresses.
"""

from collections.abc import Iterator

from gcnasm.diagnostics import Diagnostic
from gcnasm.rules.context import LintContext

NAME = "entry-alignment"


def check(context: LintContext) -> Iterator[Diagnostic]:
    for kernel in context.kernels:
        if kernel.entry % 256:
            origin = context.declarations and context.declarations.label_origin(kernel.symbol)
            message = f"{kernel.name} starts {kernel.entry % 256} bytes past a 256-byte boundary"
            yield context.finding(
                NAME, message, origin or None, "put `.p2align 8` before its label", kernel=kernel.name
            )
        if kernel.descriptor_address % 64:
            message = f"the descriptor of {kernel.name} is not on a 64-byte boundary"
            origin = context.descriptor_origin(kernel, "kernel")
            yield context.finding(NAME, message, origin, "put `.p2align 6` before it", kernel=kernel.name)
