"""From the bits of registers to the typed values that an op's definition takes, and back."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from gcnasm.emulator.ir import F32, F64, U32, U64, Bool, Float, Int, Value
from gcnasm.emulator.ir.ops import OpType, Place, Port
from gcnasm.emulator.ir.values import integer


class ResultBits(NamedTuple):
    """A result as registers hold it."""

    whole: Int  # as wide as its type
    dwords: list[Int]  # one for each register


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
