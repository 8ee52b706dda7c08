"""Every access through a buffer resource finds its data format to be 0.

Such a resource is unbound: loads give zero, and stores are dropped, with no fault (Vega manual 8.1.4). The format is in
bits 15 to 18 of its last dword. A resource that is unbound only at times is not reported, since kernels switch their
accesses off that way.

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

from collections import defaultdict
from collections.abc import Iterator

from gcnasm.diagnostics import Diagnostic, plural
from gcnasm.isa import Form, Space, Unit, resource
from gcnasm.isa import registers as reg
from gcnasm.rules.function import Function

NAME = "unbound-buffer"
_LAST_DWORD = 3
_32_BIT_FORMAT = 4 << resource.DATA_FORMAT.low  # BUF_DATA_FORMAT_32


def check_function(function: Function) -> Iterator[Diagnostic]:
    accesses: dict[int, list[int]] = defaultdict(list)  # by the SGPR of the resource's last dword
    for node in function.graph.nodes_of(_takes_format_from_resource):
        if operand := function[node].operand("srsrc"):
            accesses[operand.code + _LAST_DWORD].append(node)
    for register, nodes in accesses.items():
        if all(_is_unbound(function, register, node) for node in nodes):
            yield _finding(function, register, nodes)


def _takes_format_from_resource(form: Form) -> bool:
    access = form.operation.memory
    is_vector = form.operation.unit is Unit.VMEM
    return is_vector and access is not None and access.space is Space.BUFFER and not form.has_own_format


def _is_unbound(function: Function, register: int, node: int) -> bool:
    """With add_tid, the format's bits are a part of the stride."""
    values = function.constants.before(register, node)
    binding_bits = resource.DATA_FORMAT.mask | resource.ADD_TID.mask
    return values.is_exact and not any(value & binding_bits for value in values.bases)


def _finding(function: Function, register: int, accesses: list[int]) -> Diagnostic:
    node = accesses[0]
    name = function.describe(reg.span(register), node)
    message = (
        f"{function[node].mnemonic} does nothing: the data format in {name} is 0, so its buffer resource is unbound"
    )
    hint = f"give {name} a format, as {_32_BIT_FORMAT:#x} does"
    if len(accesses) > 1:
        hint += f" ({plural(len(accesses) - 1, 'more instruction')} too)"
    writer = min(function.definitions.reaching(register, node))
    note = function.note(writer, f"it is set by `{function.text(writer)}`")
    return function.finding(node, NAME, message, hint, note)
