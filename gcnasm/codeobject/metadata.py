"""A kernel's metadata. See "Code Object V3 and Above Metadata" in LLVM's AMDGPU user guide."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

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


def declared_size(entry: Mapping[str, Any]) -> int | None:
    """The size that a value's type name calls for. `.value_type` will not do, as it names a vector's element."""
    short = _TYPE_NAMES.get(get(entry, ".type_name", "")) if entry.get(".value_kind") == "by_value" else None
    return int(short[1:]) // 8 if short else None


HIDDEN_SIZES = {
    f"hidden_{name}": size
    for size, names in {
        8: "global_offset_x global_offset_y global_offset_z printf_buffer hostcall_buffer heap_v1 default_queue "
        "completion_action multigrid_sync_arg queue_ptr",
        4: "block_count_x block_count_y block_count_z dynamic_lds_size private_base shared_base",
        2: "group_size_x group_size_y group_size_z remainder_x remainder_y remainder_z grid_dims",
    }.items()
    for name in names.split()
}


_Type = type


class Field(NamedTuple):
    type: _Type
    required: bool = False
    length: int = 0
    choices: tuple[str, ...] = ()


_ACCESS = Field(str, choices=("read_only", "write_only", "read_write"))
TOP_FIELDS = {
    "amdhsa.version": Field(list, True, 2),
    "amdhsa.kernels": Field(list, True),
    "amdhsa.target": Field(str),
    "amdhsa.printf": Field(list),
}
KERNEL_FIELDS = {
    **dict.fromkeys((".name", ".symbol"), Field(str, True)),
    **dict.fromkeys((".kernarg_segment_size", ".kernarg_segment_align", ".wavefront_size"), Field(int, True)),
    **dict.fromkeys((".group_segment_fixed_size", ".private_segment_fixed_size"), Field(int, True)),
    **dict.fromkeys((".sgpr_count", ".vgpr_count", ".max_flat_workgroup_size"), Field(int, True)),
    **dict.fromkeys((".agpr_count", ".sgpr_spill_count", ".vgpr_spill_count", ".uniform_work_group_size"), Field(int)),
    **dict.fromkeys((".reqd_workgroup_size", ".workgroup_size_hint"), Field(list, length=3)),
    **dict.fromkeys((".vec_type_hint", ".device_enqueue_symbol"), Field(str)),
    ".language": Field(str, choices=("OpenCL C", "OpenCL C++", "HCC", "HIP", "OpenMP", "Assembler")),
    ".language_version": Field(list, length=2),
    ".uses_dynamic_stack": Field(bool),
    ".args": Field(list),
}
ARGUMENT_FIELDS = {
    **dict.fromkeys((".offset", ".size"), Field(int, True)),
    **dict.fromkeys((".name", ".type_name", ".value_type"), Field(str)),
    **dict.fromkeys((".is_const", ".is_restrict", ".is_volatile", ".is_pipe"), Field(bool)),
    ".value_kind": Field(
        str, True, choices=("by_value", *POINTER_KINDS, "dynamic_shared_pointer", "hidden_none", *HIDDEN_SIZES)
    ),
    ".address_space": Field(str, choices=("global", "constant", "local", "private", "generic", "region")),
    ".pointee_align": Field(int),
    ".access": _ACCESS,
    ".actual_access": _ACCESS,
}
