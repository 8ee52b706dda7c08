"""A kernel's metadata. See "Code Object V3 and Above Metadata" in LLVM's AMDGPU user guide."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

T = TypeVar("T")

UNDECLARED = "gcnasm.undeclared"
POINTER_KINDS = ("global_buffer", "image", "sampler", "pipe", "queue")

# NumPy's code for each number type, under the metadata's names for it.
NUMBER_TYPES = {
    f"{kind}{8 * size}": f"<{kind}{size}" for kind in "iuf" for size in (1, 2, 4, 8) if kind + str(size) != "f1"
}
_C_TYPES = {
    "i8": "char|signed char|int8_t",
    "u8": "uchar|unsigned char|uint8_t|bool",
    "i16": "short|int16_t",
    "u16": "ushort|unsigned short|uint16_t",
    "i32": "int|int32_t",
    "u32": "uint|unsigned|unsigned int|uint32_t",
    "i64": "long|long long|int64_t|ptrdiff_t",
    "u64": "ulong|unsigned long|unsigned long long|uint64_t|size_t",
    "f16": "half|_Float16|__half",
    "f32": "float",
    "f64": "double",
}
_TYPE_NAMES = {name: short for short, names in _C_TYPES.items() for name in (short, *names.split("|"))}


@dataclass(frozen=True)
class Argument:
    """`type` is a key of NUMBER_TYPES, if the metadata tells: the value's type, or for a pointer its element's."""

    name: str
    offset: int
    size: int
    kind: str
    type: str | None = None
    type_name: str | None = None
    is_const: bool = False
    pointee_align: int = 1

    @property
    def is_hidden(self) -> bool:
        return self.kind.startswith("hidden_")

    @property
    def is_pointer(self) -> bool:
        return self.kind in POINTER_KINDS


def get(entry: Mapping[str, Any], key: str, default: T) -> T:
    """A field, if it has the type of the default."""
    value = entry.get(key, default)
    return value if isinstance(value, type(default)) else default


def read_arguments(kernel: Mapping[str, Any]) -> tuple[Argument, ...]:
    arguments = []
    for entry in kernel.get(".args") or ():
        offset, size, kind = entry[".offset"], entry[".size"], str(entry[".value_kind"])
        if not (isinstance(offset, int) and isinstance(size, int) and offset >= 0 and size >= 0):
            raise ValueError("an argument's offset or size is not a whole number")
        type_name = get(entry, ".type_name", "")
        plain_name = " ".join(re.sub(r"\b(const|volatile|restrict)\b|\*", " ", type_name).split())
        number = _TYPE_NAMES.get(get(entry, ".value_type", "").lower()) or _TYPE_NAMES.get(plain_name)
        if kind == "by_value" and number and (int(number[1:]) != 8 * size or "*" in type_name):
            number = None  # a vector, or a pointer passed as a number
        is_const = get(entry, ".is_const", False) or entry.get(".address_space") == "constant"
        alignment = max(1, get(entry, ".pointee_align", 1))
        arguments.append(
            Argument(get(entry, ".name", ""), offset, size, kind, number, type_name or None, is_const, alignment)
        )
    return tuple(arguments)
