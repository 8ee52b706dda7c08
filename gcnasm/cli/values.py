"""Reads one value as it is written on the command line: a number, a file, null, or a recipe for a new array."""

import math
import re
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from gcnasm import limits
from gcnasm.codeobject import NUMBER_TYPES
from gcnasm.diagnostics import UsageError, join
from gcnasm.runtime.arguments import convert
from gcnasm.runtime.arrays import Array
from gcnasm.runtime.host_memory import fresh_memory, sparse_memory

_FILLS = ("zeros", "ones", "iota", "rand")
_FORMS = (
    "a value is a number (3, 2.5, 3:u32), a .npy file, null, or zeros|ones|iota|rand:TYPE:SHAPE, as in zeros:f16:3x784"
)
_SHAPE = re.compile(r"[0-9]{1,19}(x[0-9]{1,19}){0,31}")
_RANDOM_INTEGERS_BELOW = 100
_CHUNK = 1 << 20  # elements that are filled at a time, since their values are first made in 64 bits


class _Recipe(NamedTuple):
    """A new array, written as FILL:TYPE:SHAPE."""

    fill: str
    dtype: np.dtype[Any]
    shape: list[int]


def is_array_file(text: str) -> bool:
    return text.lower().endswith(".npy")


def is_zeros(text: str) -> bool:
    """Whether it is a recipe for an array that costs nothing until it is touched."""
    recipe = None if is_array_file(text) else _parse_recipe(text)
    return recipe is not None and recipe.fill == "zeros"


def parse_value(text: str, seed: int) -> Any:
    """The value that a text stands for. `seed` is for a random array. Raises UsageError."""
    if is_array_file(text):
        mapped = _map_file(text)
        return np.array(mapped, mapped.dtype.newbyteorder("="), order="C")
    if text in ("null", "None"):
        return None
    if recipe := _parse_recipe(text):
        return _new_array(recipe, seed)

    digits, has_type, type_name = text.partition(":")
    number = _parse_number(digits)
    if number is None or ":" in type_name:
        raise UsageError(f"unknown option {text}" if text.startswith("-") else f"cannot read {text!r}: {_FORMS}")
    return convert(number, _parse_type(type_name), text) if has_type else number


def array_bytes(text: str) -> int:
    """How much memory a value would take as an array, without making it. A size of 0 in a shape counts as 1."""
    if is_array_file(text):
        return _map_file(text).nbytes
    if recipe := _parse_recipe(text):
        return recipe.dtype.itemsize * math.prod(max(size, 1) for size in recipe.shape)
    return 0


def _parse_recipe(text: str) -> _Recipe | None:
    match text.split(":"):
        case [fill, type_name, shape] if fill in _FILLS:
            return _Recipe(fill, _parse_type(type_name), _parse_shape(shape))
    return None


def _parse_number(text: str) -> int | float | None:
    with suppress(ValueError):
        return int(text, 0)
    with suppress(ValueError):
        return int(text)  # with leading zeros
    with suppress(ValueError):
        return float(text)
    return None


def _parse_type(name: str) -> np.dtype[Any]:
    if name not in NUMBER_TYPES:
        raise UsageError(f"unknown type {name!r}: it can be {join(NUMBER_TYPES, 'or')}")
    return np.dtype(NUMBER_TYPES[name])


def _parse_shape(text: str) -> list[int]:
    if not _SHAPE.fullmatch(text):
        raise UsageError(f"cannot read the shape {text!r}: it looks like 1000 or 3x784")
    return [int(size) for size in text.split("x")]


def _new_array(recipe: _Recipe, seed: int) -> Array:
    if recipe.fill == "ones":
        return np.ones(recipe.shape, recipe.dtype)
    if recipe.fill == "zeros":
        size = recipe.dtype.itemsize * math.prod(recipe.shape)
        allocator = sparse_memory if size > limits.COMMAND_LINE_ARRAY_BYTES else fresh_memory
        return allocator(size).view(recipe.dtype).reshape(recipe.shape)

    array = np.zeros(recipe.shape, recipe.dtype)
    rng = np.random.default_rng(seed)
    flat = array.reshape(-1)
    for first in range(0, flat.size, _CHUNK):
        chunk = flat[first : first + _CHUNK]
        with np.errstate(over="ignore"):
            if recipe.fill == "iota":
                chunk[:] = np.arange(first, first + chunk.size)
            elif recipe.dtype.kind == "f":
                chunk[:] = rng.random(chunk.size)
            else:
                chunk[:] = rng.integers(0, _RANDOM_INTEGERS_BELOW, chunk.size)
    return array


def _map_file(path: str) -> Array:
    """The array in a .npy file, not yet read. NumPy's mapping checks the file's size first, and never unpickles."""
    try:
        mapped: Array = np.lib.format.open_memmap(path, "r")
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except Exception as error:
        raise UsageError(f"cannot read {path} as a NumPy array of numbers: {error}") from None
    return mapped
