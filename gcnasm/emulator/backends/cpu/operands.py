"""The operands of an op as generated code meets them: where they are in the wave, and their bits as typed values."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from gcnasm.emulator.backends.cpu import state
from gcnasm.emulator.ir import F32, F64, U32, U64, Bool, Float, Function, Int, Pointer, Record, Value
from gcnasm.emulator.ir.ops import Op, OpType, Place, Port
from gcnasm.emulator.ir.values import integer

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


class ResultBits(NamedTuple):
    """A result as registers hold it."""

    whole: Int  # as wide as its type
    dwords: list[Int]  # one for each register


def key_of(offset: Offset) -> Key:
    return offset if isinstance(offset, int) else offset.ref


def as_value(fn: Function, arg: Offset) -> U32:
    return fn.constant(U32, arg) if isinstance(arg, int) else arg


def join_dwords(dwords: Sequence[Int]) -> Int:
    """The bits of a register, or of a pair."""
    if len(dwords) == 1:
        return dwords[0]
    low, high = dwords
    return (low.to(U64) | (high.to(U64) << 32)).derived_from(low, high)


def typed_input(op_type: OpType, port: Port, bits: Int) -> Value:
    """An input of an op, from the bits of its register or its pair of registers.

    LLVM folds float arithmetic as if it rounded to nearest and kept denormals, and it finds constants where none was
    written, as in x - x. So whatever it might see through is hidden from it.
    """
    if op_type.floats and not bits.is_opaque and port.place is not Place.MODE:
        bits = bits.view(F64 if port.dwords == 2 else F32).fenced().view(type(bits))
    if issubclass(port.type, Float):
        return port.type.from_bits(bits)
    if port.type is Bool:
        return bits != 0
    return bits.to(port.type)


def results_of(returned: Any) -> Sequence[Any]:
    """What an op's body has returned, as a value for each output."""
    if returned is None:
        return ()
    return returned if isinstance(returned, Sequence) else (returned,)


def result_bits(port: Port, result: Any) -> ResultBits:
    assert result.llvm == port.type.llvm, f"{type(result).__name__} is written as {port.type.__name__}"
    result = result.view(port.type)
    whole = result.bits() if isinstance(result, Float) else result.view(integer(result.width))
    if port.dwords == 2:
        return ResultBits(whole, [whole.to(U32).derived_from(whole), (whole >> 32).to(U32).derived_from(whole)])
    return ResultBits(whole, [whole.to(U32)])
