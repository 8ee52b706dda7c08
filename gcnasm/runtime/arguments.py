"""Turns Python values into kernarg bytes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from gcnasm.codeobject import NUMBER_TYPES, UNDECLARED, Argument, KernelInfo
from gcnasm.codeobject.padding import align_up
from gcnasm.diagnostics import LaunchError, plural
from gcnasm.runtime.arrays import Array, DeviceArray, check_dtype
from gcnasm.runtime.foreign import adopt
from gcnasm.runtime.kernarg import LOCAL_POINTER, POINTER_BYTES, declared_arguments, end_of, put_integer, segment_size
from gcnasm.runtime.launch import whole_number

_ARRAYS = (np.ndarray, DeviceArray)
_RAW_VALUES = (bytes, bytearray, np.generic)  # these are passed as the bytes that they have
_INTEGER_SIZES = (1, 2, 4, 8)


class ArrayArgument(NamedTuple):
    """An array whose device address is still to be put in the kernarg bytes."""

    argument: Argument
    name: str  # what messages call it
    array: Array | DeviceArray


@dataclass
class PackedArguments:
    """A caller's values as kernarg bytes. Hidden arguments, and pointers to arrays, are still zero."""

    kernarg: bytearray
    dynamic_lds: int  # the bytes that the caller asked for, and then those of any __local pointers
    arrays: list[ArrayArgument] = field(default_factory=list)


def pack(kernel: KernelInfo, values: Sequence[Any], dynamic_lds: int) -> PackedArguments:
    """Checks each value against its argument, and converts it."""
    size = segment_size(kernel)
    values = [adopt(value, f"argument {number} of {kernel.name}") for number, value in enumerate(values, 1)]
    arguments = declared_arguments(kernel)
    if arguments is None:
        arguments = _as_struct(kernel, values)
        size = max(size, end_of(arguments))
    elif len(values) != len(arguments):
        names = ", ".join(argument.name or argument.type_name or argument.kind for argument in arguments)
        raise LaunchError(
            f"{kernel.name} takes {plural(len(arguments), 'argument')} ({names}), and was given {len(values)}"
        )

    packed = PackedArguments(bytearray(size), dynamic_lds)
    for number, (argument, value) in enumerate(zip(arguments, values, strict=True), 1):
        label = _label(kernel, argument, number)
        if argument.kind == LOCAL_POINTER:
            _pack_local_pointer(packed, kernel, argument, value, label)
        elif not _takes_array(argument, value):
            packed.kernarg[argument.offset : argument.offset + argument.size] = _value_bytes(argument, value, label)
        elif value is not None:
            _check_array(argument, value, label)
            packed.arrays.append(ArrayArgument(argument, argument.name or f"argument {number}", value))
    return packed


def _label(kernel: KernelInfo, argument: Argument, number: int) -> str:
    if argument.name:
        return f"argument {number} ({argument.name}) of {kernel.name}"
    return f"argument {number} of {kernel.name}"


def _takes_array(argument: Argument, value: Any) -> bool:
    """Metadata may declare a pointer as a value. Such an argument takes an array too, or else its own bytes."""
    if argument.is_pointer:
        return True
    return "*" in (argument.type_name or "") and not isinstance(value, _RAW_VALUES)


def _as_struct(kernel: KernelInfo, values: Sequence[Any]) -> list[Argument]:
    """Arguments for a kernel that declares none, laid out as a C struct of these values is."""
    arguments = []
    end = 0
    for value in values:
        member = _struct_member(value, end)
        arguments.append(member)
        end = member.offset + member.size
    undeclared_sizes = (argument.size for argument in kernel.arguments if argument.name == UNDECLARED)
    available = next(undeclared_sizes, kernel.kernarg_size)
    is_size_known = bool(available or kernel.metadata)
    if is_size_known and end > available:
        raise LaunchError(f"these arguments take {end:,} bytes, and {kernel.name} has {available:,} bytes of kernarg")
    return arguments


def _struct_member(value: Any, end: int) -> Argument:
    """The member for a value, after others that end at an offset."""
    if isinstance(value, np.generic):
        return Argument("", align_up(end, value.dtype.alignment), len(_raw(value)), "by_value")
    if isinstance(value, bytes | bytearray):
        return Argument("", end, len(value), "by_value")
    if isinstance(value, int | float):
        return Argument("", end, 0, "by_value")  # `_value_bytes` refuses it, and says what to pass
    return Argument("", align_up(end, POINTER_BYTES), POINTER_BYTES, "global_buffer")


def _raw(value: bytes | bytearray | np.generic) -> bytes:
    return value.tobytes() if isinstance(value, np.generic) else bytes(value)


def _pack_local_pointer(
    packed: PackedArguments, kernel: KernelInfo, argument: Argument, value: Any, label: str
) -> None:
    """Reserves as many bytes of dynamic LDS as the value says, and passes their offset."""
    size = whole_number(value, f"{label} is dynamic LDS, so it is a size in bytes and")
    if size < 0:
        raise LaunchError(f"{label} is a size of dynamic LDS, and cannot be {size}")
    start = align_up(kernel.lds_bytes + packed.dynamic_lds, argument.pointee_align)
    packed.dynamic_lds = start + size - kernel.lds_bytes
    put_integer(packed.kernarg, argument, start)


def _check_array(argument: Argument, value: Any, label: str) -> None:
    if not isinstance(value, _ARRAYS):
        raise LaunchError(
            f"{label} is a pointer, and was given {_describe(value)}: pass a NumPy array, a device array or None"
        )
    if argument.size != POINTER_BYTES:
        raise LaunchError(
            f"{label} is a pointer, which takes {POINTER_BYTES} bytes, and the metadata gives it {argument.size}"
        )
    check_dtype(value.dtype, label)
    if isinstance(value, np.ndarray) and not value.flags.c_contiguous:
        raise LaunchError(
            f"{label} is not contiguous (shape {value.shape}, strides {value.strides}): "
            "pass np.ascontiguousarray() of it"
        )
    if value.dtype == np.float64 and argument.type in ("f32", "f16"):
        wanted = np.dtype(NUMBER_TYPES[argument.type]).name
        raise LaunchError(f"{label} points to {wanted}, and was given float64: convert it with astype(np.{wanted})")


def _describe(value: Any) -> str:
    if isinstance(value, _ARRAYS):
        return "an array"
    if isinstance(value, int | float | np.number):
        return f"the {type(value).__name__} {value}"
    return f"a {type(value).__name__}"


def _value_bytes(argument: Argument, value: Any, label: str) -> bytes:
    """The bytes of an argument that is passed by value."""
    dtype = np.dtype(NUMBER_TYPES[argument.type]) if argument.type else None
    if isinstance(value, _RAW_VALUES):
        if isinstance(value, np.generic):
            check_dtype(value.dtype, label)
        data = _raw(value)
        if len(data) != argument.size:
            advice = "pass a value of that size" if dtype is None else f"pass np.{dtype.name}(...) or a plain number"
            raise LaunchError(f"{label} has {argument.size} bytes, and {_describe(value)} has {len(data)}: {advice}")
        return data
    if not isinstance(value, int | float):
        raise LaunchError(f"{label} is a value, not a pointer, and was given {_describe(value)}: pass a number")
    if dtype is None:
        raise _untyped_number(argument, value, label)
    return convert(value, dtype, label).tobytes()


def _untyped_number(argument: Argument, value: float, label: str) -> LaunchError:
    int_bits = 8 * argument.size if argument.size in _INTEGER_SIZES else 32
    float_bits = max(int_bits, 16)
    return LaunchError(
        f"{label} has no declared type, so {value} could be an integer or a float: "
        f"pass np.int{int_bits}({value}) or np.float{float_bits}({value}); "
        f"on the command line, {value}:i{int_bits} or {value}:f{float_bits}"
    )


def convert(value: float, dtype: np.dtype[Any], label: str) -> np.generic:
    """A Python number as a NumPy scalar of some type. It is refused if it does not fit."""
    misfit = _float_misfit(value, dtype) if dtype.kind == "f" else _integer_misfit(value, dtype)
    if misfit:
        raise LaunchError(f"{label} has the type {dtype.name}, and {value} {misfit}")
    result: np.generic = dtype.type(value)
    return result


def _float_misfit(value: float, dtype: np.dtype[Any]) -> str | None:
    """Why a float type cannot hold a number, if it cannot. A number that rounds down to the largest fits."""
    type_limits = np.finfo(dtype)
    largest = float(type_limits.max)
    half_an_ulp_above = largest * (1 + float(type_limits.eps) / 4)
    if half_an_ulp_above < abs(value) < math.inf:
        return f"does not fit: its largest is {largest:g}"
    return None


def _integer_misfit(value: float, dtype: np.dtype[Any]) -> str | None:
    """Why an integer type cannot hold a number, if it cannot."""
    if isinstance(value, float) and not value.is_integer():
        return "is not a whole number"
    type_limits = np.iinfo(dtype)
    if not type_limits.min <= value <= type_limits.max:
        return f"does not fit: it holds {type_limits.min} to {type_limits.max}"
    return None
