"""Python values to kernarg bytes."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gcnasm import limits
from gcnasm.codeobject import NUMBER_TYPES, UNDECLARED, Argument, KernelInfo
from gcnasm.diagnostics import LaunchError, plural
from gcnasm.runtime.arrays import DeviceArray, check_dtype
from gcnasm.runtime.foreign import adopt
from gcnasm.runtime.launch import Launch, PointerArgument, whole_number

_ARRAYS = (np.ndarray, DeviceArray)
_BYTES = (bytes, bytearray, np.generic)


def declared_arguments(kernel: KernelInfo) -> list[Argument] | None:
    """Those that a caller gives, or None if the kernel takes bytes that it does not describe."""
    visible = [argument for argument in kernel.arguments if not argument.is_hidden]
    if [argument.name for argument in visible] == [UNDECLARED] or (not kernel.arguments and kernel.kernarg_size):
        return None
    return visible if kernel.metadata else None


def pack(kernel: KernelInfo, values: Sequence[Any], launch: Launch) -> None:
    """Fills in the launch's kernarg bytes and pointers. Hidden arguments that depend on the device stay zero."""
    size = max([kernel.kernarg_size, *(argument.offset + argument.size for argument in kernel.arguments)])
    if size > limits.KERNARG_BYTES:
        raise LaunchError(f"{kernel.name} has {size:,} bytes of arguments; the limit is {limits.KERNARG_BYTES:,}")
    values = [adopt(value, f"argument {index + 1} of {kernel.name}") for index, value in enumerate(values)]
    arguments = declared_arguments(kernel)
    if arguments is None:
        arguments = _as_struct(kernel, values)
    elif len(values) != len(arguments):
        names = ", ".join(argument.name or argument.type_name or argument.kind for argument in arguments)
        raise LaunchError(
            f"{kernel.name} takes {plural(len(arguments), 'argument')} ({names}), and was given {len(values)}"
        )
    launch.kernarg = bytearray(max([size, *(argument.offset + argument.size for argument in arguments)]))
    for index, (argument, value) in enumerate(zip(arguments, values, strict=True)):
        label = f"argument {index + 1}{f' ({argument.name})' if argument.name else ''} of {kernel.name}"
        if argument.kind == "dynamic_shared_pointer":
            _put(launch, argument, _reserve_lds(kernel, argument, value, label, launch))
        elif argument.is_pointer or ("*" in (argument.type_name or "") and not isinstance(value, _BYTES)):
            if value is not None:
                _check_array(argument, value, label)
                launch.pointers.append(
                    PointerArgument(argument.offset, argument.name or f"argument {index + 1}", value)
                )
        else:
            launch.kernarg[argument.offset : argument.offset + argument.size] = _value_bytes(argument, value, label)
    hidden = {"hidden_grid_dims": launch.dimensions, "hidden_dynamic_lds_size": launch.dynamic_lds}
    for axis, groups, block in zip("xyz", launch.grid, launch.block, strict=True):
        hidden |= {f"hidden_block_count_{axis}": groups, f"hidden_group_size_{axis}": block}
    fill_hidden(kernel, launch, hidden)


def fill_hidden(kernel: KernelInfo, launch: Launch, values: Mapping[str, int]) -> None:
    for argument in kernel.arguments:
        if argument.kind in values:
            _put(launch, argument, values[argument.kind])


def _put(launch: Launch, argument: Argument, number: int) -> None:
    data = (number % 256**argument.size).to_bytes(argument.size, "little")
    launch.kernarg[argument.offset : argument.offset + argument.size] = data


def _as_struct(kernel: KernelInfo, values: Sequence[Any]) -> list[Argument]:
    """The layout that a C struct of these values has."""
    arguments, end = [], 0
    for value in values:
        if isinstance(value, _BYTES):
            size, kind = len(_raw(value)), "by_value"
            alignment = value.dtype.alignment if isinstance(value, np.generic) else 1
        elif isinstance(value, int | float):
            size, alignment, kind = 0, 1, "by_value"  # refused later, with the remedy
        else:
            size, alignment, kind = 8, 8, "global_buffer"
        arguments.append(Argument("", end + -end % alignment, size, kind))
        end = arguments[-1].offset + size
    room = next((argument.size for argument in kernel.arguments if argument.name == UNDECLARED), kernel.kernarg_size)
    if end > room and (room or kernel.metadata):
        raise LaunchError(f"these arguments take {end:,} bytes, and {kernel.name} has {room:,} bytes of kernarg")
    return arguments


def _raw(value: bytes | bytearray | np.generic) -> bytes:
    return value.tobytes() if isinstance(value, np.generic) else bytes(value)


def _reserve_lds(kernel: KernelInfo, argument: Argument, value: Any, label: str, launch: Launch) -> int:
    size = whole_number(value, f"{label} is dynamic LDS, so it is a size in bytes and")
    if size < 0:
        raise LaunchError(f"{label} is a size of dynamic LDS, and cannot be {size}")
    start = kernel.lds_bytes + launch.dynamic_lds
    start += -start % argument.pointee_align
    launch.dynamic_lds = start + size - kernel.lds_bytes
    return start


def _check_array(argument: Argument, value: Any, label: str) -> None:
    if not isinstance(value, _ARRAYS):
        raise LaunchError(
            f"{label} is a pointer, and was given {_describe(value)}: pass a NumPy array, a device array or None"
        )
    if argument.size != 8:
        raise LaunchError(f"{label} is a pointer, which takes 8 bytes, and the metadata gives it {argument.size}")
    check_dtype(value.dtype, label)
    if isinstance(value, np.ndarray) and not value.flags.c_contiguous:
        raise LaunchError(
            f"{label} is not contiguous (shape {value.shape}, strides {value.strides}): pass np.ascontiguousarray() of it"
        )
    if value.dtype == np.float64 and argument.type in ("f32", "f16"):
        wanted = np.dtype(NUMBER_TYPES[argument.type]).name
        raise LaunchError(f"{label} points to {wanted}, and was given float64: convert it with astype(np.{wanted})")


def _describe(value: Any) -> str:
    if isinstance(value, _ARRAYS):
        return "an array"
    return (
        f"the {type(value).__name__} {value}"
        if isinstance(value, int | float | np.number)
        else f"a {type(value).__name__}"
    )


def _value_bytes(argument: Argument, value: Any, label: str) -> bytes:
    dtype = np.dtype(NUMBER_TYPES[argument.type]) if argument.type else None
    if isinstance(value, _BYTES):
        if isinstance(value, np.generic):
            check_dtype(value.dtype, label)
        if len(_raw(value)) != argument.size:
            remedy = f"pass np.{dtype.name}(...) or a plain number" if dtype else "pass a value of that size"
            raise LaunchError(
                f"{label} has {argument.size} bytes, and {_describe(value)} has {len(_raw(value))}: {remedy}"
            )
        return _raw(value)
    if not isinstance(value, int | float):
        raise LaunchError(f"{label} is a value, not a pointer, and was given {_describe(value)}: pass a number")
    if dtype is None:
        bits = 8 * argument.size if argument.size in (1, 2, 4, 8) else 32
        real = max(bits, 16)
        raise LaunchError(
            f"{label} has no declared type, so {value} could be an integer or a float: pass np.int{bits}({value}) or "
            f"np.float{real}({value}); on the command line, {value}:i{bits} or {value}:f{real}"
        )
    return convert(value, dtype, label).tobytes()


def convert(value: float, dtype: np.dtype[Any], label: str) -> np.generic:
    """A Python number as a type, if it fits."""
    if dtype.kind == "f":
        largest = float(np.finfo(dtype).max)
        if abs(value) > largest * (1 + float(np.finfo(dtype).eps) / 4) and abs(value) != math.inf:
            raise LaunchError(
                f"{label} has the type {dtype.name}, and {value} does not fit: its largest is {largest:g}"
            )
    elif isinstance(value, float) and not value.is_integer():
        raise LaunchError(f"{label} has the type {dtype.name}, and {value} is not a whole number")
    elif not np.iinfo(dtype).min <= value <= np.iinfo(dtype).max:
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        raise LaunchError(f"{label} has the type {dtype.name}, and {value} does not fit: it holds {low} to {high}")
    result: np.generic = dtype.type(value)
    return result
