"""A load into half a VGPR counts on the other half being kept, on a target that clears it.

With SRAM ECC, a `d16` load writes the whole register and zeroes the half that it does not load (CDNA3 manual 9.1.6). So
the second of a pair of such loads undoes the first. That is an error on gfx90a and later, and with `:sramecc+`. On gfx906
and gfx908 it is a warning, unless the target says `:sramecc-`.

For example, on gfx942:xnack-:

    v_lshlrev_b32 v1, 2, v0
    ds_read_u16_d16 v2, v1
    ds_read_u16_d16_hi v2, v1 offset:512

Write instead:

    v_lshlrev_b32 v1, 2, v0
    ds_read_u16 v2, v1
    ds_read_u16 v3, v1 offset:512
    s_waitcnt lgkmcnt(0)
    v_lshl_or_b32 v2, v3, 16, v2
"""

from collections.abc import Iterator

from gcnasm.analysis.definitions import ENTRY
from gcnasm.analysis.terms import result_of
from gcnasm.diagnostics import Diagnostic, Severity
from gcnasm.isa import Direction, Form, Half, Instruction, Trait
from gcnasm.isa import registers as reg
from gcnasm.rules.function import Function

NAME = "d16-half"
_REACH = 256  # instructions
_BITS = {Half.LOW: 0x0000_FFFF, Half.HIGH: 0xFFFF_0000}
_OTHER = {Half.LOW: Half.HIGH, Half.HIGH: Half.LOW}
_16_BIT_TYPES = ("f16", "i16")


def check_function(function: Function) -> Iterator[Diagnostic]:
    target = function.target
    is_certain = function.isa.features.d16_clears_other_half
    if not is_certain and ("sramecc" not in target.modes or target.sramecc is False):
        return
    for node in function.graph.nodes_of(_loads_half):
        inst = function[node]
        loaded = _half_loaded(inst)
        assert loaded
        register = inst.operands[0].code
        for writer in sorted(function.definitions.reaching(register, node) - {ENTRY, node}):
            if _is_lost(function, writer, node, register, _OTHER[loaded]):
                yield _finding(function, writer, node, _OTHER[loaded], "error" if is_certain else "warning")
                break


def _loads_half(form: Form) -> bool:
    access = form.operation.memory
    return bool(access and access.half and access.direction is Direction.LOAD and access.channels <= 1)


def _half_loaded(inst: Instruction) -> Half | None:
    return inst.operation.memory.half if inst.operation.memory and _loads_half(inst.form) else None


def _is_lost(function: Function, writer: int, load: int, register: int, kept: Half) -> bool:
    """Whether a writer left something in the kept half that is wanted after the load."""
    written = function[writer]
    constant = result_of(written, function.graph.addresses[writer], register)
    if _half_loaded(written) is _OTHER[kept] or (isinstance(constant, int) and not constant & _BITS[kept]):
        return False
    if _next_use(function, writer, register) == load and (_half_loaded(written) or _is_used_whole(function, load)):
        return True
    user = _next_use(function, load, register)
    return user is not None and _half_read(function[user], register) is kept


def _is_used_whole(function: Function, load: int) -> bool:
    """Whether the next instruction to use its result takes both halves, and is not there to fill in the other."""
    register = function[load].operands[0].code
    user = _next_use(function, load, register)
    if user is None or function[user].operation.has(Trait.MERGES_BITS):
        return False
    return bool(function[user].reads & reg.span(register)) and not _half_read(function[user], register)


def _next_use(function: Function, node: int, register: int) -> int | None:
    """The next node that reads or writes a register, where the code goes straight on."""
    graph = function.graph
    for _ in range(_REACH):
        if not graph.successors[node]:
            break
        node = graph.successors[node][0]
        if (graph.instructions[node].reads | graph.instructions[node].writes) & reg.span(register):
            return node
    return None


def _half_read(inst: Instruction, register: int) -> Half | None:
    """The half of a register that an instruction reads, where it plainly reads just one."""
    operands = [operand for operand in inst.operands if operand.code == register and operand.slot.access == "r"]
    if len(operands) != 1:
        return None
    access = inst.operation.memory
    if access:
        is_narrow_data = operands[0].slot.field != "addr" and 0 < access.size <= 2
        return (access.half or Half.LOW) if is_narrow_data else None
    can_choose = inst.form.is_sdwa or inst.modifier("op_sel") or inst.operation.has(Trait.PACKED, Trait.MIXED)
    return Half.LOW if operands[0].slot.type in _16_BIT_TYPES and not can_choose else None


def _finding(function: Function, writer: int, load: int, kept: Half, severity: Severity) -> Diagnostic:
    inst = function[load]
    register = function.describe(inst.operands[0].mask, load)
    where = f"on {function.target.name}" if severity == "error" else "if ECC is on"
    message = f"{inst.mnemonic} clears the {kept.value} half of {register} {where}, and that half holds a value"
    hint = "load into another register, and join the halves with v_or_b32 or v_lshl_or_b32"
    if severity == "warning":
        hint += f"; or build for {function.target.name}:sramecc-"
    note = function.note(writer, f"the value is from `{function.text(writer)}`")
    return function.finding(load, NAME, message, hint, note, severity=severity)
