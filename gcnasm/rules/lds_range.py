"""The constant part of an LDS address is already past the LDS that the kernel declares.

Out of range, reads give zero and writes are dropped. A kernel that declares dynamic LDS, by an argument of the kind
`dynamic_shared_pointer` or `hidden_dynamic_lds_size`, is not checked. Compilers need not declare it, so in their kernels
an access may start anywhere past the declared bytes. An address whose register may be negative is not checked either.

A read from past the most LDS that any workgroup can have is only a note. AMD's GEMMs make such reads to get a zero.

For example, with 1,024 bytes of LDS:

    v_lshlrev_b32 v1, 2, v0
    ds_read_b32 v2, v1 offset:1024

Write instead:

    v_lshlrev_b32 v1, 2, v0
    ds_read_b32 v2, v1 offset:512
"""

from collections.abc import Iterator

from gcnasm.analysis.undefined import NEAR_LDS
from gcnasm.codeobject import KernelInfo
from gcnasm.diagnostics import Diagnostic, Here
from gcnasm.isa import Form, Instruction, Space, Trait
from gcnasm.rules.function import Function

NAME = "lds-range"
_DYNAMIC_LDS_ARGUMENTS = ("dynamic_shared_pointer", "hidden_dynamic_lds_size")
_FIRST_VERSION_WITH_DYNAMIC_LDS_SIZE = 5  # of the code object. In an older binary, HIP's dynamic LDS leaves no trace
# How many instructions are searched for what an address register holds. The longer search is to rule out a false alarm.
_SHORT_SEARCH = 8
_LONG_SEARCH = 400
_SIGN_BIT = 1 << 31
_HINT = "raise .amdhsa_group_segment_fixed_size; or if the launch adds LDS, declare a hidden_dynamic_lds_size argument"


def check_function(function: Function) -> Iterator[Diagnostic]:
    kernel = function.kernel
    if kernel is None or _may_have_dynamic_lds(function, kernel):
        return
    for node in function.graph.nodes_of(_accesses_lds):
        inst = function[node]
        if inst.field("gds"):
            continue
        extent = _extent(inst)
        base = _least_base(function, node, _LONG_SEARCH if extent > kernel.lds_bytes else _SHORT_SEARCH)
        if base is None or base + extent <= kernel.lds_bytes:
            continue
        access = inst.operation.memory
        assert access
        start = base + extent - access.size
        is_far = start >= max(function.target.lds_bytes, kernel.lds_bytes + NEAR_LDS)
        if kernel.is_compiled and start >= kernel.lds_bytes and not is_far:
            continue
        message = (
            f"{inst.mnemonic} reaches byte {base + extent - 1:,} at least, "
            f"and {kernel.name} has {kernel.lds_bytes:,} bytes of LDS"
        )
        if is_far and not access.writes:
            hint = "it gives zero; if that is what is wanted, v_mov_b32 is plainer"
            yield function.finding(node, NAME, message, hint, severity="note")
            continue
        note = function.context.descriptor_note(kernel, "group_segment_fixed_size", Here("the size is set here"))
        yield function.finding(node, NAME, message, _HINT, note)
        if not kernel.lds_bytes:
            return  # every other access would be reported too


def _may_have_dynamic_lds(function: Function, kernel: KernelInfo) -> bool:
    if any(argument.kind in _DYNAMIC_LDS_ARGUMENTS for argument in kernel.arguments):
        return True
    return function.context.program is None and function.code.version < _FIRST_VERSION_WITH_DYNAMIC_LDS_SIZE


def _accesses_lds(form: Form) -> bool:
    access = form.operation.memory
    return access is not None and access.space is Space.LDS and not form.operation.has(Trait.SECOND_LDS_ADDRESS)


def _extent(inst: Instruction) -> int:
    """How many bytes past its address register an access ends."""
    access = inst.operation.memory
    assert access
    if not access.pair_stride:
        return inst.offset + access.size
    steps = max(inst.field("offset0"), inst.field("offset1"))
    return steps * access.pair_stride * access.size + access.size


def _least_base(function: Function, node: int, search: int) -> int | None:
    """The least that an access's address register holds: its value if that is a constant, or else 0.

    It is None if the register may be negative. The search goes back along one path, through all that feeds the register.
    """
    feeding = function[node].mask("addr")
    is_direct = True  # there is only this path, and nothing on it has yet written the register
    for _ in range(search):
        predecessors = function.graph.predecessors[node]
        if not predecessors or not feeding:
            break
        if len(predecessors) > 1:
            is_direct = False
        node = min(predecessors)
        inst = function[node].part_that_writes(feeding)
        if not inst.writes & feeding:
            continue
        operation = inst.operation
        constants = [operand.constant for operand in inst.operands if operand.constant is not None]
        if operation.has(Trait.MAY_NEGATE) or any(constant & _SIGN_BIT for constant in constants):
            return None
        if is_direct and operation.name == "v_mov_b32" and constants:
            return constants[0]
        is_direct = False
        feeding &= ~inst.writes
        if operation.memory is None:  # a loaded value owes nothing to its address
            feeding |= inst.reads
    return 0
