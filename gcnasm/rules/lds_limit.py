"""A kernel asks for more LDS than a workgroup can have.

No launch of it can succeed, so `build` stops at this too.

For example, in the descriptor and the metadata:

    .amdhsa_group_segment_fixed_size 81920
    .group_segment_fixed_size: 81920

Write instead:

    .amdhsa_group_segment_fixed_size 65536
    .group_segment_fixed_size: 65536
"""

from collections.abc import Iterator

from gcnasm.diagnostics import Diagnostic
from gcnasm.rules.context import LintContext

NAME = "lds-limit"


def check(context: LintContext) -> Iterator[Diagnostic]:
    limit = context.target.lds_bytes
    for kernel in context.kernels:
        if kernel.lds_bytes > limit:
            message = f"{kernel.name} asks for {kernel.lds_bytes:,} bytes of LDS, and the limit is {limit:,}"
            origin = context.descriptor_origin(kernel, "group_segment_fixed_size")
            hint = f"make the tile smaller by {kernel.lds_bytes - limit:,} bytes or more"
            yield context.finding(NAME, message, origin, hint, kernel=kernel)
