"""Joins declared ops to their bodies. A body takes the Warp and the op, and then the declaration's parameters."""

from collections.abc import Callable
from typing import TypeVar

from gcnasm.emulator.ir.ops import Declaration

Body = TypeVar("Body", bound=Callable[..., None])

BODIES: dict[str, Callable[..., None]] = {}  # by the declaration's name


def implements(declared: Declaration[...]) -> Callable[[Body], Body]:
    def register(body: Body) -> Body:
        BODIES[declared.name] = body
        return body

    return register
