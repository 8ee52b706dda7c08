"""A kernel's first instruction is not on a 256-byte boundary, or its descriptor is not on a 64-byte one.

The hardware drops the low bits of those addresses, so the wave would start somewhere else.

For example:

    helper: s_setpc_b64 s[30:31]
    k: s_endpgm

Write instead:

    helper: s_setpc_b64 s[30:31]
    .p2align 8
    k: s_endpgm
"""

from collections.abc import Iterator

from gcnasm.diagnostics import Diagnostic
from gcnasm.rules.context import LintContext

NAME = "entry-alignment"
_ENTRY_ALIGNMENT = 256
_DESCRIPTOR_ALIGNMENT = 64


def check(context: LintContext) -> Iterator[Diagnostic]:
    for kernel in context.kernels:
        if excess := kernel.entry % _ENTRY_ALIGNMENT:
            message = f"{kernel.name} starts {excess} bytes past a {_ENTRY_ALIGNMENT}-byte boundary"
            origin = context.declarations.label_origin(kernel.symbol) if context.declarations else None
            yield context.finding(NAME, message, origin, "put `.p2align 8` before its label", kernel=kernel)
        if kernel.descriptor_address % _DESCRIPTOR_ALIGNMENT:
            message = f"the descriptor of {kernel.name} is not on a {_DESCRIPTOR_ALIGNMENT}-byte boundary"
            origin = context.descriptor_origin(kernel, "kernel")
            yield context.finding(NAME, message, origin, "put `.p2align 6` before it", kernel=kernel)
