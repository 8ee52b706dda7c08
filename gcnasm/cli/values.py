"""Kernel arguments as they are written on the command line."""

import math
import os
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from gcnasm import limits
from gcnasm.codeobject import NUMBER_TYPES, KernelInfo
from gcnasm.diagnostics import LaunchError, UsageError, did_you_mean, join
from gcnasm.runtime.arguments import convert, declared_arguments
from gcnasm.runtime.arrays import Array

_NAMED = re.compile(r"([A-Za-z_][\w.]*)=(.*)", re.S)
_FILLS = ("zeros", "ones", "iota", "rand")
_FORMS = (
    "a value is a number (3, 2.5, 3:u32), a .npy file, null, or zeros|ones|iota|rand:TYPE:SHAPE, as in zeros:f16:3x784"
)


def bind(kernel: KernelInfo, texts: Sequence[str]) -> list[tuple[str, Any]]:
    """Each argument's name and value, in the kernel's order. Those without names fill the gaps."""
    names = [argument.name for argument in declared_arguments(kernel) or ()]
    given = [_name_and_value(text, names) for text in texts]
    size = sum(_array_bytes(text) for _, text in given)
    if size > limits.COMMAND_LINE_ARRAY_BYTES:
        limit = f"{limits.COMMAND_LINE_ARRAY_BYTES >> 30} GB"
        raise UsageError(f"the arrays take {size:,} bytes; the limit on the command line is {limit}: use Python")
    values = [(name, parse_value(text, seed)) for seed, (name, text) in enumerate(given)]
    if not names or not all(names) or len(set(names)) < len(names):  # then a name is only a label, for --save
        own = names + [""] * len(values)
        return [(name or own[index] or str(index + 1), value) for index, (name, value) in enumerate(values)]
    named: dict[str, Any] = {}
    for name, value in values:
        if name and name not in names:
            raise LaunchError(
                f"{kernel.name} has no argument {name}: {did_you_mean(name, names) or f'it has {join(names)}'}"
            )
        if name in named:
            raise LaunchError(f"the argument {name} is given twice")
        if name:
            named[name] = value
    free, unnamed = [name for name in names if name not in named], [value for name, value in values if not name]
    if len(unnamed) != len(free):
        missing = f": {join(free[len(unnamed) :])} must be given too" if len(unnamed) < len(free) else ""
        raise LaunchError(
            f"{kernel.name} takes {len(names)} arguments ({', '.join(names)}), and was given {len(values)}{missing}"
        )
    named |= zip(free, unnamed, strict=True)
    return [(name, named[name]) for name in names]


def _name_and_value(text: str, names: Sequence[str]) -> tuple[str, str]:
    """The name is empty if there is none. A file may have an equals sign in its own name, as lr=0.1.npy has."""
    match = _NAMED.fullmatch(text)
    if not match:
        return "", text
    name, value = match.groups()
    is_file = text.lower().endswith(".npy") and os.path.isfile(text)
    may_be_name = name in names or not names or not all(names)
    if is_file and not (may_be_name and os.path.isfile(value)):
        return "", text
    return name, value


def parse_value(text: str, seed: int) -> Any:
    if text.lower().endswith(".npy"):
        mapped = _mapped(text)
        return np.array(mapped, mapped.dtype.newbyteorder("="), order="C")
    if text in ("null", "None"):
        return None
    first, *rest = text.split(":")
    if first in _FILLS and len(rest) == 2:
        return _filled(first, _dtype(rest[0]), _shape(rest[1]), seed)
    number = _number(first)
    if number is None or len(rest) > 1:
        raise UsageError(f"unknown option {text}" if text.startswith("-") else f"cannot read {text!r}: {_FORMS}")
    return convert(number, _dtype(rest[0]), text) if rest else number


def _number(text: str) -> int | float | None:
    for parse in (lambda: int(text, 0), lambda: int(text), lambda: float(text)):
        try:
            return parse()
        except ValueError:
            continue
    return None


def _dtype(name: str) -> np.dtype[Any]:
    if name not in NUMBER_TYPES:
        raise UsageError(f"unknown type {name!r}: it can be {join(NUMBER_TYPES, 'or')}")
    return np.dtype(NUMBER_TYPES[name])


def _shape(text: str) -> list[int]:
    if not re.fullmatch(r"[0-9]{1,19}(x[0-9]{1,19}){0,31}", text):
        raise UsageError(f"cannot read the shape {text!r}: it looks like 1000 or 3x784")
    return [int(size) for size in text.split("x")]


def _array_bytes(text: str) -> int:
    if text.lower().endswith(".npy"):
        return _mapped(text).nbytes
    first, *rest = text.split(":")
    is_fill = first in _FILLS and len(rest) == 2
    return _dtype(rest[0]).itemsize * math.prod(max(one, 1) for one in _shape(rest[1])) if is_fill else 0


def _filled(fill: str, dtype: np.dtype[Any], shape: list[int], seed: int) -> Array:
    result = np.zeros(shape, dtype)
    flat, rng, step = result.reshape(-1), np.random.default_rng(seed), 1 << 20
    for first in range(0, flat.size if fill != "zeros" else 0, step):
        count = min(step, flat.size - first)
        with np.errstate(over="ignore"):
            if fill == "rand":
                flat[first:][:count] = rng.random(count) if dtype.kind == "f" else rng.integers(0, 100, count)
            else:
                flat[first:][:count] = np.arange(first, first + count) if fill == "iota" else 1
    return result


def _mapped(path: str) -> Array:
    try:
        mapped: Array = np.lib.format.open_memmap(path, "r")  # which checks the size first, and never unpickles
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except Exception as error:
        raise UsageError(f"cannot read {path} as a NumPy array of numbers: {error}") from None
    return mapped
