"""Ops that are made of others: the same arithmetic, with its operands in other places."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from gcnasm.emulator.ir.ops import OpType, Place, Port, Style, declaration


def _with_ports(op_type: OpType, change: Callable[[Port], Port]) -> OpType:
    return replace(op_type, outputs=tuple(map(change, op_type.outputs)), inputs=tuple(map(change, op_type.inputs)))


@declaration
def in_wave32(plain: OpType) -> OpType:
    """An op with lane masks, for waves in which each of those is one SGPR."""
    return _with_ports(plain, lambda port: port.run_of(1) if port.place is Place.MASK else port)


@declaration
def on_scalars(plain: OpType) -> OpType:
    """An op on lanes, done once with scalar registers. In place of a lane mask it takes or gives SCC."""

    def as_scalar(port: Port) -> Port:
        return Port(Place.SCALAR, port.type, port.name) if port.place in (Place.VECTOR, Place.MASK) else port

    return replace(_with_ports(plain, as_scalar), style=Style.SCALAR)
