"""A buffer resource has a last dword that was made for another family of GPUs.

On RDNA, bits 28 and 29 of that dword say how bounds are checked. They are 0 in the values for gfx9, such as 0x20000, and
then an access with no index must end within the stride. The stride of a plain buffer is 0, so every load gives zero and
every store is dropped (RDNA3 manual 9.4.1). gfx10 also asks for bit 24 to be set, and to leave it clear is a warning.

For example, on gfx1100:

    s_load_b64 s[4:5], s[0:1], 0
    s_mov_b32 s6, 256
    s_mov_b32 s7, 0x20000
    s_waitcnt lgkmcnt(0)
    buffer_store_b32 v0, off, s[4:7], 0

Write instead:

    s_load_b64 s[4:5], s[0:1], 0
    s_mov_b32 s6, 256
    s_mov_b32 s7, 0x31004000
    s_waitcnt lgkmcnt(0)
    buffer_store_b32 v0, off, s[4:7], 0
"""

from collections.abc import Iterator

from gcnasm.diagnostics import Diagnostic
from gcnasm.isa import resource
from gcnasm.rules.buffer_resources import KnownResource, is_unbound, known_resources
from gcnasm.rules.function import Function

NAME = "foreign-buffer"
_STRIDE_BEFORE_LAST = 2  # dwords


def check_function(function: Function) -> Iterator[Diagnostic]:
    target = function.target
    features = function.isa.features
    if not features.buffer_has_bounds_modes:
        return
    for known in known_resources(function, with_typed=True):
        bound = [value for value in known.values if not is_unbound(value, target)]
        if not bound:
            continue
        name = known.name(function)
        hint = f"for a plain buffer on {target.name}, set {name} to {target.raw_buffer:#x}"
        if all(map(_is_bounded_by_stride, bound)) and not _may_be_structured(function, known):
            message = (
                f"is always out of bounds: {bound[0]:#x} in {name} is a value for the GPUs before RDNA, "
                f"and on {target.name} it makes the stride the buffer's limit"
            )
            yield known.finding(function, NAME, message, hint)
        elif features.buffer_has_resource_level and not any(map(resource.RESOURCE_LEVEL.read, bound)):
            message = f"has a resource whose bit 24 in {name} is clear, and {target.name} asks for it to be set"
            yield known.finding(function, NAME, message, hint, "warning")


def _is_bounded_by_stride(last_dword: int) -> bool:
    return resource.OOB_SELECT.read(last_dword) == resource.STRUCTURED_BOUNDS and not resource.ADD_TID.read(last_dword)


def _may_be_structured(function: Function, known: KnownResource) -> bool:
    """Whether any access has an index, or the resource is seen to be given a stride."""
    if any(function[node].field("idxen") for node in known.accesses):
        return True
    writers = function.definitions.reaching(known.register - _STRIDE_BEFORE_LAST, known.accesses[0])
    constants = (
        operand.constant
        for writer in writers
        if writer >= 0 and function[writer].operation.name in ("s_mov_b32", "s_or_b32")
        for operand in function[writer].operands
    )
    return any(constant and resource.STRIDE.read(constant) for constant in constants)
