"""Every access through a buffer resource finds its data format to be 0.

Such a resource is unbound: loads give zero, and stores are dropped, with no fault (Vega manual 8.1.4). The format is in
bits 15 to 18 of its last dword, and on RDNA from bit 12 on. A resource that is unbound only at times is not
reported, since kernels switch their accesses off that way.

For example:

    s_load_dwordx2 s[4:5], s[0:1], 0
    s_mov_b32 s6, 256
    s_mov_b32 s7, 0
    s_waitcnt lgkmcnt(0)
    buffer_store_dword v0, off, s[4:7], 0

Write instead:

    s_load_dwordx2 s[4:5], s[0:1], 0
    s_mov_b32 s6, 256
    s_mov_b32 s7, 0x20000
    s_waitcnt lgkmcnt(0)
    buffer_store_dword v0, off, s[4:7], 0
"""

from collections.abc import Iterator

from gcnasm.diagnostics import Diagnostic
from gcnasm.isa import all_targets
from gcnasm.rules.buffer_resources import is_unbound, known_resources
from gcnasm.rules.function import Function

NAME = "unbound-buffer"


def check_function(function: Function) -> Iterator[Diagnostic]:
    target = function.target
    for known in known_resources(function, with_typed=False):
        if not all(is_unbound(value, target) for value in known.values):
            continue
        name = known.name(function)
        message = f"does nothing: the data format in {name} is 0, so its buffer resource is unbound"
        if owner := next((other for other in all_targets().values() if other.raw_buffer in known.values), None):
            message += f"; {owner.raw_buffer:#x} is the value for {owner.family}"
        yield known.finding(function, NAME, message, f"give {name} a format, as {target.raw_buffer:#x} does")
