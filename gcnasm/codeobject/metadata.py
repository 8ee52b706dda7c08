"""Reads a kernel's arguments from its metadata. See "Code Object V3 and Above Metadata" in LLVM's AMDGPU user guide."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")

UNDECLARED = "gcnasm.undeclared"  # the name of one argument that stands for all those that a kernel does not declare
POINTER_KINDS = ("global_buffer", "image", "sampler", "pipe", "queue")


class NumberType(NamedTuple):
    """A type that an argument, or what it points to, can be declared to have."""

    size: int  # in bytes
    dtype_name: str  # in NumPy or ml_dtypes
    c_names: tuple[str, ...]  # in C, OpenCL and HIP


NUMBER_TYPES = {
    "i8": NumberType(1, "int8", ("char", "signed char", "int8_t")),
    "i16": NumberType(2, "int16", ("short", "int16_t")),
    "i32": NumberType(4, "int32", ("int", "int32_t")),
    "i64": NumberType(8, "int64", ("long", "long long", "int64_t", "ptrdiff_t")),
    "u8": NumberType(1, "uint8", ("uchar", "unsigned char", "uint8_t", "bool")),
    "u16": NumberType(2, "uint16", ("ushort", "unsigned short", "uint16_t")),
    "u32": NumberType(4, "uint32", ("uint", "unsigned", "unsigned int", "uint32_t")),
    "u64": NumberType(8, "uint64", ("ulong", "unsigned long", "unsigned long long", "uint64_t", "size_t")),
    "f16": NumberType(2, "float16", ("half", "_Float16", "__half")),
    "f32": NumberType(4, "float32", ("float",)),
    "f64": NumberType(8, "float64", ("double",)),
    "bf16": NumberType(2, "bfloat16", ("__bf16", "std::bfloat16_t", "hip_bfloat16", "__hip_bfloat16")),
    # The two 8-bit floats of the target's own instructions. runtime/number_types.py says which of the next four they are.
    "fp8": NumberType(1, "", ()),
    "bf8": NumberType(1, "", ()),
    "e4m3fn": NumberType(1, "float8_e4m3fn", ("__hip_fp8_e4m3",)),
    "e5m2": NumberType(1, "float8_e5m2", ("__hip_fp8_e5m2",)),
    "e4m3fnuz": NumberType(1, "float8_e4m3fnuz", ("__hip_fp8_e4m3_fnuz",)),
    "e5m2fnuz": NumberType(1, "float8_e5m2fnuz", ("__hip_fp8_e5m2_fnuz",)),
}
_NUMBER_TYPE_BY_NAME = {name: key for key, known in NUMBER_TYPES.items() for name in (key, *known.c_names)}
_QUALIFIER_OR_STAR = re.compile(r"\b(const|volatile|restrict)\b|\*")


@dataclass(frozen=True)
class Argument:
    """One argument of a kernel, as its metadata declares it."""

    name: str
    offset: int  # in the kernarg segment
    size: int
    kind: str  # its .value_kind
    type: str | None = None  # a key of NUMBER_TYPES, if that is known: the value's type, or a pointer's element's
    type_name: str | None = None  # as the kernel's language spells it
    is_const: bool = False
    pointee_align: int = 1  # of the LDS that a dynamic_shared_pointer points to

    @property
    def is_hidden(self) -> bool:
        """Whether the runtime fills it in."""
        return self.kind.startswith("hidden_")

    @property
    def is_pointer(self) -> bool:
        return self.kind in POINTER_KINDS


def get(entry: Mapping[str, Any], key: str, default: T) -> T:
    """The value of a key, or the default if the value is missing or has another type than the default."""
    value = entry.get(key, default)
    return value if isinstance(value, type(default)) else default


def read_arguments(kernel: Mapping[str, Any]) -> tuple[Argument, ...]:
    """The arguments in a kernel's entry of amdhsa.kernels. Call this inside `reading`."""
    return tuple(_read_argument(entry) for entry in kernel.get(".args") or ())


def declared_size(entry: Mapping[str, Any]) -> int | None:
    """The size that the type name of a by-value argument calls for, if it names a number type.

    `.value_type` will not do, because for a vector it names the element.
    """
    if entry.get(".value_kind") != "by_value":
        return None
    number_type = _NUMBER_TYPE_BY_NAME.get(get(entry, ".type_name", ""))
    return NUMBER_TYPES[number_type].size if number_type else None


def _read_argument(entry: Mapping[str, Any]) -> Argument:
    offset = entry[".offset"]
    size = entry[".size"]
    kind = str(entry[".value_kind"])
    if not all(isinstance(number, int) and number >= 0 for number in (offset, size)):
        raise ValueError("an argument's offset or size is not a whole number")

    type_name = get(entry, ".type_name", "")
    number_type = _number_type(get(entry, ".value_type", ""), type_name)
    if kind == "by_value" and number_type and (NUMBER_TYPES[number_type].size != size or "*" in type_name):
        number_type = None  # it is a vector, or a pointer that is passed as a number
    return Argument(
        name=get(entry, ".name", ""),
        offset=offset,
        size=size,
        kind=kind,
        type=number_type,
        type_name=type_name or None,
        is_const=get(entry, ".is_const", False) or entry.get(".address_space") == "constant",
        pointee_align=max(1, get(entry, ".pointee_align", 1)),
    )


def _number_type(value_type: str, type_name: str) -> str | None:
    return _NUMBER_TYPE_BY_NAME.get(value_type.lower()) or number_type_named(type_name)


def number_type_named(type_name: str) -> str | None:
    """The key in NUMBER_TYPES for a C type, or for what it points to."""
    if type_name.count("*") > 1:
        return None
    bare_name = " ".join(_QUALIFIER_OR_STAR.sub(" ", type_name).split())
    return _NUMBER_TYPE_BY_NAME.get(bare_name)
