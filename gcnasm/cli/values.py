"""Reads one value as it is written on the command line: a number, a file, null, or a recipe for a new array."""

import math
import re
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from gcnasm import limits
from gcnasm.cli.array_files import holds_bits_of, map_array
from gcnasm.codeobject import NUMBER_TYPES
from gcnasm.diagnostics import UsageError, join
from gcnasm.isa import Target
from gcnasm.runtime.arrays import Array
from gcnasm.runtime.host_memory import fresh_memory, sparse_memory
from gcnasm.runtime.number_types import convert, dtype_name_of, dtype_named, is_float

_FILLS = ("zeros", "ones", "iota", "rand")
_FORMS = (
    "a value is a number (3, 2.5, 3:u32), true, false, a .npy file, null, "
    "or zeros|ones|iota|rand:TYPE:SHAPE, as in zeros:f16:3x784"
)
_WORDS = {"null": None, "None": None, "true": True, "True": True, "false": False, "False": False}
_FILE = re.compile(r"(?P<path>.*\.npy)(?::(?P<type>\w+))?", re.IGNORECASE | re.DOTALL)
_SHAPE = re.compile(r"[0-9]{1,19}(x[0-9]{1,19}){0,31}")
_RANDOM_INTEGERS_BELOW = 100
_CHUNK = 1 << 20  # elements that are filled at a time, since their values are first made in 64 bits


class _Recipe(NamedTuple):
    """A new array, written as FILL:TYPE:SHAPE."""

    fill: str
    dtype: np.dtype[Any]
    shape: list[int]


class _File(NamedTuple):
    """An array in a file, written as FILE.npy or FILE.npy:TYPE."""

    path: str
    type_name: str | None


def file_named_by(text: str) -> str | None:
    """The path in a value, if it is a file."""
    file = _parse_file(text)
    return file.path if file else None


def is_zeros(text: str, target: Target) -> bool:
    """Whether it is a recipe for an array that costs nothing until it is touched."""
    recipe = None if _parse_file(text) else _parse_recipe(text, target)
    return recipe is not None and recipe.fill == "zeros"


def parse_value(text: str, target: Target, seed: int) -> Any:
    """The value that a text stands for. `target` says what fp8 is, and `seed` is for a random array. Raises UsageError."""
    if file := _parse_file(text):
        return _read_file(file, target)
    if text in _WORDS:
        return _WORDS[text]
    if recipe := _parse_recipe(text, target):
        return _new_array(recipe, seed)

    digits, has_type, type_name = text.partition(":")
    number = _parse_number(digits)
    if number is None or ":" in type_name:
        raise UsageError(f"unknown option {text}" if text.startswith("-") else f"cannot read {text!r}: {_FORMS}")
    return convert(number, _parse_type(type_name, target), text) if has_type else number


def array_bytes(text: str, target: Target) -> int:
    """How much memory a value would take as an array, without making it. A size of 0 in a shape counts as 1."""
    if file := _parse_file(text):
        mapped = map_array(file.path)
        return mapped.size * _parse_type(file.type_name, target).itemsize if file.type_name else mapped.nbytes
    if recipe := _parse_recipe(text, target):
        return recipe.dtype.itemsize * math.prod(max(size, 1) for size in recipe.shape)
    return 0


def _parse_file(text: str) -> _File | None:
    match = _FILE.fullmatch(text)
    return _File(match["path"], match["type"]) if match else None


def _read_file(file: _File, target: Target) -> Array:
    """With a type, a file's values are converted to that, unless it holds the type's bits."""
    mapped = map_array(file.path)
    array = np.array(mapped, mapped.dtype.newbyteorder("="), order="C")
    if file.type_name is None:
        return array
    dtype = _parse_type(file.type_name, target)
    if holds_bits_of(array.dtype, dtype):
        return array.view(dtype)
    if array.dtype.kind not in "biuf":
        raise UsageError(f"{file.path} holds {array.dtype}, which cannot be read as {file.type_name}")
    with np.errstate(all="ignore"):
        converted = array.astype(dtype)
        is_lost = np.isfinite(array) & ~np.isfinite(converted) if is_float(dtype) else converted != array
    if is_lost.any():
        raise UsageError(f"{file.path} holds {array.flat[is_lost.argmax()]}, which does not fit {file.type_name}")
    return converted


def _parse_recipe(text: str, target: Target) -> _Recipe | None:
    match text.split(":"):
        case [fill, type_name, shape] if fill in _FILLS:
            return _Recipe(fill, _parse_type(type_name, target), _parse_shape(shape))
    return None


def _parse_number(text: str) -> int | float | None:
    with suppress(ValueError):
        return int(text, 0)
    with suppress(ValueError):
        return int(text)  # with leading zeros
    with suppress(ValueError):
        return float(text)
    return None


def _parse_type(name: str, target: Target) -> np.dtype[Any]:
    if name not in NUMBER_TYPES:
        raise UsageError(f"unknown type {name!r}: it can be {join(NUMBER_TYPES, 'or')}")
    return dtype_named(dtype_name_of(name, target))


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
            elif is_float(recipe.dtype):
                chunk[:] = rng.random(chunk.size)
            else:
                chunk[:] = rng.integers(0, _RANDOM_INTEGERS_BELOW, chunk.size)
    return array
