"""The constant part of an LDS address is already past the LDS that the kernel declares.

Out of range, reads give zero and writes are dropped. A kernel that declares dynamic LDS, by an argument of the kind
`dynamic_shared_pointer` or `hidden_dynamic_lds_size`, is not checked; nor is an address that is counted downward.
"""

import re
from collections.abc import Iterator

from gcnasm.diagnostics import Diagnostic, Here
from gcnasm.isa import Instruction
from gcnasm.rules.context import Function

NAME = "lds-range"
_NOT_MEMORY = re.compile("permute|swizzle|gws|ordered|nop|src2")
_LOOK_BACK = 400


def check_function(routine: Function) -> Iterator[Diagnostic]:
    kernel = routine.kernel
    if kernel is None or any(
        one.kind in ("dynamic_shared_pointer", "hidden_dynamic_lds_size") for one in kernel.arguments
    ):
        return
    if routine.code.version < 5 and routine.context.program is None:  # where HIP's dynamic LDS leaves no trace
        return
    for node in routine.graph.nodes_of(lambda form: form.encoding == "DS" and not _NOT_MEMORY.search(form.mnemonic)):
        inst = routine[node]
        offset, size = _reach(inst)
        base = _base(routine, node, inst.mask("addr"), far=offset + size > kernel.lds_bytes)
        if base is not None and not inst.field("gds") and base + offset + size > kernel.lds_bytes:
            last = base + offset + size - 1
            message = f"{inst.mnemonic} reaches byte {last:,} at least, and {kernel.name} has {kernel.lds_bytes:,} bytes of LDS"
            origin = routine.context.descriptor_origin(kernel, "group_segment_fixed_size")
            hint = "raise .amdhsa_group_segment_fixed_size; or if the launch adds LDS, declare a hidden_dynamic_lds_size argument"
            yield routine.finding(
                node, NAME, message, hint, origin.note(Here("the size is set here")) if origin else None
            )
            if not kernel.lds_bytes:
                return


def _reach(inst: Instruction) -> tuple[int, int]:
    """The larger offset in bytes, and the size of an element."""
    size = int((re.findall(r"_[biuf](\d+)", inst.mnemonic) or ["32"])[0]) // 8
    if "offset0" not in inst.form.modifiers:
        return inst.offset, size
    return max(inst.field("offset0"), inst.field("offset1")) * size * (64 if "st64" in inst.mnemonic else 1), size


def _base(routine: Function, node: int, registers: int, *, far: bool) -> int | None:
    """The address register's value if it is a constant, else 0; or None if it may be negative."""
    is_direct = True
    for _ in range(_LOOK_BACK if far else 8):
        before = routine.graph.predecessors[node]
        if not before or not registers:
            break
        is_direct &= len(before) == 1
        inst = routine[node := min(before)]
        if inst.writes & registers:
            constants = [one.constant % (1 << 32) for one in inst.operands if one.constant is not None]
            if re.search("sub|not|ashr|_i24|bfe_i", inst.mnemonic) or any(value >> 31 for value in constants):
                return None
            if is_direct and inst.mnemonic == "v_mov_b32" and constants:
                return constants[0]
            registers, is_direct = registers & ~inst.writes | inst.reads * ("load" not in inst.form.traits), False
    return 0
