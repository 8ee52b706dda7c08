"""Matches the arguments on the command line, VALUE or NAME=VALUE, with those of a kernel."""

import os
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gcnasm import limits
from gcnasm.cli.values import array_bytes, file_named_by, is_zeros, parse_value
from gcnasm.codeobject import KernelInfo
from gcnasm.diagnostics import LaunchError, UsageError, did_you_mean, join
from gcnasm.isa import Target
from gcnasm.runtime.kernarg import declared_arguments
from gcnasm.runtime.number_types import dtype_named, is_plain_bytes
from gcnasm.runtime.parameters import Parameter, parameters_of

_NAME_AND_VALUE = re.compile(r"([A-Za-z_][\w.]*)=(.*)", re.DOTALL)


class _Written(NamedTuple):
    """An argument as it stands on the command line."""

    name: str  # empty if it has none
    text: str


class NamedValue(NamedTuple):
    """An argument's value, and the name by which it is printed and saved."""

    name: str
    value: Any


def bind(kernel: KernelInfo, texts: Sequence[str]) -> list[NamedValue]:
    """The arguments in the kernel's order. Those without names fill the places that the named ones leave."""
    target = kernel.descriptor.target
    parameters = parameters_of(kernel, declared_arguments(kernel) or [])
    declared = [parameter.argument.name for parameter in parameters]
    written = [_split(text, declared) for text in texts]
    _check_total_size(written, target)
    given = [NamedValue(name, parse_value(text, target, seed=index)) for index, (name, text) in enumerate(written)]
    has_usable_names = bool(declared) and all(declared) and len(set(declared)) == len(declared)
    bound = _by_name(given, declared, kernel.name) if has_usable_names else _by_position(given, declared)
    for index, parameter in enumerate(parameters[: len(bound)]):
        bound[index] = bound[index]._replace(value=_with_declared_type(bound[index].value, parameter))
    return bound


def _with_declared_type(value: Any, parameter: Parameter) -> Any:
    """An array from a file that gives no type, as one of bf16 cannot, takes the type that the kernel declares."""
    if isinstance(value, np.ndarray) and is_plain_bytes(value.dtype) and parameter.dtype_name:
        dtype = dtype_named(parameter.dtype_name)
        if dtype.itemsize == value.itemsize:
            return value.view(dtype)
    return value


def _split(text: str, declared: Sequence[str]) -> _Written:
    """Takes a name off the front of an argument. A file may have an equals sign in its own name, as lr=0.1.npy has."""
    match = _NAME_AND_VALUE.fullmatch(text)
    if not match:
        return _Written("", text)
    name, value = match.groups()
    whole_is_file = os.path.isfile(file_named_by(text) or "")
    could_be_name = name in declared or not declared or not all(declared)
    if whole_is_file and not (could_be_name and os.path.isfile(file_named_by(value) or value)):
        return _Written("", text)
    return _Written(name, value)


def _check_total_size(written: Sequence[_Written], target: Target) -> None:
    zeros = sum(array_bytes(text, target) for _, text in written if is_zeros(text, target))
    others = sum(array_bytes(text, target) for _, text in written if not is_zeros(text, target))
    for what, size, limit in (
        ("arrays", others, limits.COMMAND_LINE_ARRAY_BYTES),
        ("arrays of zeros", zeros, limits.COMMAND_LINE_ZEROS_BYTES),
    ):
        if size > limit:
            raise UsageError(
                f"the {what} take {size:,} bytes; the limit on the command line is {limit >> 30} GB: use Python"
            )


def _by_position(given: Sequence[NamedValue], declared: Sequence[str]) -> list[NamedValue]:
    """Keeps the order, for a kernel whose names do not tell its arguments apart. A name is then only a label."""
    labelled = []
    for index, (name, value) in enumerate(given):
        declared_name = declared[index] if index < len(declared) else ""
        labelled.append(NamedValue(name or declared_name or str(index + 1), value))
    return labelled


def _by_name(given: Sequence[NamedValue], declared: Sequence[str], kernel_name: str) -> list[NamedValue]:
    values: dict[str, Any] = {}
    unnamed = []
    for name, value in given:
        if not name:
            unnamed.append(value)
        elif name not in declared:
            hint = did_you_mean(name, declared) or f"it has {join(declared)}"
            raise LaunchError(f"{kernel_name} has no argument {name}: {hint}")
        elif name in values:
            raise LaunchError(f"the argument {name} is given twice")
        else:
            values[name] = value

    open_names = [name for name in declared if name not in values]
    if len(unnamed) != len(open_names):
        missing = open_names[len(unnamed) :]
        advice = f": {join(missing)} must be given too" if missing else ""
        raise LaunchError(
            f"{kernel_name} takes {len(declared)} arguments ({', '.join(declared)}), and was given {len(given)}{advice}"
        )
    values.update(zip(open_names, unnamed, strict=True))
    return [NamedValue(name, values[name]) for name in declared]
