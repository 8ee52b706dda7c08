"""What a kernel declares of each argument that a caller gives."""

from functools import lru_cache
from typing import NamedTuple

from gcnasm.codeobject import NUMBER_TYPES, Argument, KernelInfo
from gcnasm.codeobject.cpp_names import parameter_types
from gcnasm.codeobject.metadata import number_type_named
from gcnasm.runtime.number_types import dtype_name_of

_cached_parameter_types = lru_cache(maxsize=1024)(parameter_types)


class Parameter(NamedTuple):
    """An argument, and the number type of its value or of what it points to."""

    argument: Argument
    number: int  # counting from 1
    label: str  # what messages call it
    dtype_name: str | None  # None if no number type is declared


def parameters_of(kernel: KernelInfo, arguments: list[Argument]) -> list[Parameter]:
    """A HIP kernel's metadata names no types, so there they come from its mangled name."""
    cpp_types = _cached_parameter_types(kernel.name)
    if cpp_types is None or len(cpp_types) != len(arguments):
        cpp_types = [""] * len(arguments)
    parameters = []
    for number, (argument, cpp_type) in enumerate(zip(arguments, cpp_types, strict=True), 1):
        number_type = argument.type or _number_type(argument, cpp_type)
        dtype_name = dtype_name_of(number_type, kernel.descriptor.target) if number_type else None
        name = f" ({argument.name})" if argument.name else ""
        parameters.append(Parameter(argument, number, f"argument {number}{name} of {kernel.name}", dtype_name))
    return parameters


def _number_type(argument: Argument, cpp_type: str) -> str | None:
    """That of a C++ type, if the metadata agrees with it."""
    number_type = number_type_named(cpp_type) if cpp_type else None
    if number_type is None or argument.is_pointer != ("*" in cpp_type):
        return None
    return number_type if argument.is_pointer or NUMBER_TYPES[number_type].size == argument.size else None
