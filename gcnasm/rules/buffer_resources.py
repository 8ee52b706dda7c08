"""The buffer resources that a function makes of constants, for two rules."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from gcnasm.diagnostics import Diagnostic, Severity, plural
from gcnasm.isa import BitField, Form, Space, Target, Unit, resource
from gcnasm.isa import registers as reg
from gcnasm.rules.function import Function

_LAST_DWORD = 3


class KnownResource(NamedTuple):
    """The accesses through one run of SGPRs, whose last dword is a known constant at each."""

    register: int  # that of the last dword
    accesses: list[int]
    values: frozenset[int]  # all that it holds at any of them

    def name(self, function: Function) -> str:
        return function.describe(reg.span(self.register), self.accesses[0])

    def finding(
        self, function: Function, rule: str, message: str, hint: str, severity: Severity = "error"
    ) -> Diagnostic:
        node = self.accesses[0]
        if len(self.accesses) > 1:
            hint += f" ({plural(len(self.accesses) - 1, 'more instruction')} too)"
        writer = min(function.definitions.reaching(self.register, node))
        note = function.note(writer, f"it is set by `{function.text(writer)}`")
        return function.finding(node, rule, f"{function[node].mnemonic} {message}", hint, note, severity=severity)


def known_resources(function: Function, *, with_typed: bool) -> Iterator[KnownResource]:
    """`with_typed` takes in the accesses that have a format of their own."""
    accesses: dict[int, list[int]] = defaultdict(list)
    for node in function.graph.nodes_of(
        lambda form: _is_buffer_access(form) and (with_typed or not form.has_own_format)
    ):
        if operand := function[node].operand("srsrc"):
            accesses[operand.code + _LAST_DWORD].append(node)
    for register, nodes in accesses.items():
        values: set[int] = set()
        for node in nodes:
            here = function.constants.before(register, node)
            if not here.is_exact:
                break
            values |= here.bases
        else:
            yield KnownResource(register, nodes, frozenset(values))


def is_unbound(last_dword: int, target: Target) -> bool:
    """With add_tid, the format's bits are a part of the stride."""
    return not last_dword & (BitField(*target.buffer_format).mask | resource.ADD_TID.mask)


def _is_buffer_access(form: Form) -> bool:
    access = form.operation.memory
    return form.operation.unit is Unit.VMEM and access is not None and access.space is Space.BUFFER
