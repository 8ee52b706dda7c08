"""Joins declared ops to their bodies.

A body takes the declaration's parameters, then a Context, then the operands. That of a LANE or SCALAR op takes the
values of its inputs, and returns those of its outputs. That of a WAVE op takes its outputs and then its inputs, with a
pointer for each register.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from gcnasm.emulator.ir.ops import Declaration, OpType

Body = TypeVar("Body", bound=Callable[..., Any])

_BODIES: dict[str, Callable[..., Any]] = {}


def implements(declared: Declaration[...]) -> Callable[[Body], Body]:
    def register(body: Body) -> Body:
        _BODIES[declared.name] = body
        return body

    return register


def body_of(op_type: OpType) -> Callable[..., Any]:
    """The function that writes an op's code, given a Context and the operands."""
    return op_type.compute or partial(_BODIES[op_type.name], *op_type.parameters)
