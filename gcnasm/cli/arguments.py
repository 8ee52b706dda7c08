"""Matches the arguments on the command line, VALUE or NAME=VALUE, with those of a kernel."""

import os
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from gcnasm import limits
from gcnasm.cli.values import array_bytes, is_array_file, is_zeros, parse_value
from gcnasm.codeobject import KernelInfo
from gcnasm.diagnostics import LaunchError, UsageError, did_you_mean, join
from gcnasm.runtime.kernarg import declared_arguments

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
    declared = [argument.name for argument in declared_arguments(kernel) or ()]
    written = [_split(text, declared) for text in texts]
    _check_total_size(written)
    given = [NamedValue(name, parse_value(text, seed=index)) for index, (name, text) in enumerate(written)]
    has_usable_names = bool(declared) and all(declared) and len(set(declared)) == len(declared)
    return _by_name(given, declared, kernel.name) if has_usable_names else _by_position(given, declared)


def _split(text: str, declared: Sequence[str]) -> _Written:
    """Takes a name off the front of an argument. A file may have an equals sign in its own name, as lr=0.1.npy has."""
    match = _NAME_AND_VALUE.fullmatch(text)
    if not match:
        return _Written("", text)
    name, value = match.groups()
    whole_is_file = is_array_file(text) and os.path.isfile(text)
    could_be_name = name in declared or not declared or not all(declared)
    if whole_is_file and not (could_be_name and os.path.isfile(value)):
        return _Written("", text)
    return _Written(name, value)


def _check_total_size(written: Sequence[_Written]) -> None:
    zeros = sum(array_bytes(argument.text) for argument in written if is_zeros(argument.text))
    others = sum(array_bytes(argument.text) for argument in written if not is_zeros(argument.text))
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
