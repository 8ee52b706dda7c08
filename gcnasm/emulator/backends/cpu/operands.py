"""The operands of an op as generated code meets them: where they are in the wave."""

from collections.abc import Sequence
from typing import NamedTuple

from gcnasm.emulator.backends.cpu import state
from gcnasm.emulator.ir import U32, Function, Pointer, Record
from gcnasm.emulator.ir.ops import Op, OpType, Port

# A byte offset in the wave. The translator knows it as a number, and a handler reads it from the op's record.
Offset = int | U32
Key = int | str  # stands for an Offset in a dict or a set


class EncodedOp(NamedTuple):
    """An op with its arguments as state.encoded_args has them: an offset for each slot, and numbers as they are."""

    type: OpType
    outputs: list[tuple[Port, Offset]]
    inputs: list[tuple[Port, Offset]]
    address: U32  # of its instruction

    @classmethod
    def known(cls, fn: Function, op: Op) -> "EncodedOp":
        """For code that runs just this op."""
        return cls._with_args(op.type, state.encoded_args(op), fn.constant(U32, op.address))

    @classmethod
    def from_record(cls, op_type: OpType, pointer: Pointer) -> "EncodedOp":
        """For code that runs any op of a type."""
        record = Record(pointer, state.OP)
        args = [(record.place("args") + 4 * index).load(U32, fixed=True) for index in range(len(op_type.ports))]
        return cls._with_args(op_type, args, record.fixed("address"))

    @classmethod
    def _with_args(cls, op_type: OpType, args: Sequence[Offset], address: U32) -> "EncodedOp":
        remaining = iter(args)
        outputs = [(port, next(remaining)) for port in op_type.outputs]
        inputs = [(port, next(remaining)) for port in op_type.inputs]
        return cls(op_type, outputs, inputs, address)


def key_of(offset: Offset) -> Key:
    return offset if isinstance(offset, int) else offset.ref


def as_value(fn: Function, arg: Offset) -> U32:
    return fn.constant(U32, arg) if isinstance(arg, int) else arg
