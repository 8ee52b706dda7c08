"""A number is added to the low half of a pointer, and the carry never reaches the high half.

That works until a buffer happens to lie across a multiple of 4 GB, and then the address is 4 GB too low. Lint reports it
where it can trace both halves to one pointer that was loaded. The emulator's checks place buffers so as to show it.

For example:

    s_load_dwordx2 s[4:5], s[0:1], 0
    s_waitcnt lgkmcnt(0)
    s_add_u32 s4, s4, 256
    global_store_dword v0, v0, s[4:5]

Write instead:

    s_load_dwordx2 s[4:5], s[0:1], 0
    s_waitcnt lgkmcnt(0)
    s_add_u32 s4, s4, 256
    s_addc_u32 s5, s5, 0
    global_store_dword v0, v0, s[4:5]
"""

from collections.abc import Iterator
from typing import NamedTuple

from gcnasm.analysis.definitions import ENTRY
from gcnasm.analysis.terms import Formula, Operator, Register, Term, result_of
from gcnasm.diagnostics import Diagnostic
from gcnasm.isa import Form, Instruction, Space, Unit
from gcnasm.isa import registers as reg
from gcnasm.rules.function import Function

NAME = "lost-carry"
_MOST_STEPS = 16  # back through copies and additions


class _Loaded(NamedTuple):
    """One dword of a scalar load."""

    node: int
    register: int


def check_function(function: Function) -> Iterator[Diagnostic]:
    seen: set[tuple[frozenset[int], frozenset[int]]] = set()
    reported: set[int] = set()
    for node in function.graph.nodes_of(_has_wide_address):
        low = _address_register(function[node])
        if low is None:
            continue
        writers = (function.definitions.reaching(low, node), function.definitions.reaching(low + 1, node))
        if writers in seen or writers[0] == writers[1]:
            continue
        seen.add(writers)
        addition = _addition_without_carry(function, low, node)
        if addition is not None and addition not in reported:
            reported.add(addition)
            yield _finding(function, addition, node, low)


def _has_wide_address(form: Form) -> bool:
    access = form.operation.memory
    return access is not None and access.space in (Space.GLOBAL, Space.FLAT, Space.BUFFER)


def _address_register(inst: Instruction) -> int | None:
    """The first register of its 64-bit base address."""
    for field in ("srsrc", "sbase", "saddr", "addr"):
        operand = inst.operand(field)
        if operand and operand.is_register and operand.dwords >= 2:
            return operand.code
    return None


def _addition_without_carry(function: Function, low: int, access: int) -> int | None:
    """The first addition on the way from a loaded pointer to an address, if the high half is only copied on that way."""
    high = _only_origin(function, low + 1, access)
    if high is None:
        return None
    pointer = _Loaded(high.node, high.register - 1)
    seen: set[tuple[int, int]] = set()
    pending: list[tuple[int, int, int | None]] = [(low, access, None)]  # a register, its reader, and a later addition
    while pending and len(seen) < _MOST_STEPS:
        register, reader, addition = pending.pop()
        for writer in sorted(function.definitions.reaching(register, reader) - {ENTRY}):
            if _Loaded(writer, register) == pointer and addition is not None:
                return addition
            if (register, writer) in seen:
                continue
            seen.add((register, writer))
            result = result_of(function[writer], function.graph.addresses[writer], register)
            if isinstance(result, Register):
                pending.append((result.code, writer, addition))
            else:
                pending += [(summand, writer, writer) for summand in _summands(result)]
    return None


def _only_origin(function: Function, register: int, reader: int) -> _Loaded | None:
    """The dword of a scalar load of which a register is a copy, on every path."""
    for _ in range(_MOST_STEPS):
        writer = function.definitions.only(register, reader)
        if writer is None or writer == ENTRY:
            return None
        if function[writer].operation.unit is Unit.SMEM:
            return _Loaded(writer, register)
        result = result_of(function[writer], function.graph.addresses[writer], register)
        if not isinstance(result, Register):
            return None
        register = result.code
        reader = writer
    return None


def _summands(term: Term | None) -> Iterator[int]:
    """The registers to which a term adds something, or from which it takes something."""
    if isinstance(term, Register):
        yield term.code
    elif isinstance(term, Formula) and term.operator is Operator.ADD:
        for argument in term.arguments:
            yield from _summands(argument)
    elif isinstance(term, Formula) and term.operator is Operator.SUBTRACT:
        yield from _summands(term.arguments[0])


def _finding(function: Function, addition: int, access: int, low: int) -> Diagnostic:
    high = function.describe(reg.span(low + 1), access)
    message = f"{function[addition].mnemonic} changes the low half of a pointer, and its carry never reaches {high}"
    if function[addition].operation.unit is Unit.SALU:
        hint = "add with s_add_u32, and then to the high half with s_addc_u32"
    else:
        hint = "add with a carry out, and then add that carry to the high half"
    note = function.note(access, f"the address is used by `{function.text(access)}`")
    return function.finding(addition, NAME, message, hint, note, severity="warning")
