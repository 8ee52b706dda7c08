"""Reads the operands of a signature's directives. `evaluate` gives an expression's value, or raises LineError."""

import math
import re
from collections.abc import Callable
from typing import NamedTuple

from gcnasm.diagnostics import did_you_mean, join
from gcnasm.frontend.errors import LineError
from gcnasm.frontend.expressions import NAME
from gcnasm.frontend.kernel_text import MOST_WORK_ITEMS
from gcnasm.frontend.options import WAVE_SIZES

Evaluate = Callable[[str], int]

AXES = "xyz"
_OPTIONS = ("block", "max_block", "dims", "dispatch", "flush", "wave")
_POINTER_BYTES = 8
_LONGEST_ARRAY = 1 << 24  # elements
_LONGEST_RUN = 256  # registers

ITEM = re.compile(r"(?:[^,(\[]|\([^)]*\)|\[[^\]]*\])+")  # up to a comma that is not in brackets
_TIMES = re.compile(r"\s+x\s+|(?<=[1-9])x(?=\d)|(?<=\d0)x(?=\d)")  # in `16 x 16` or `16x16`, but not in `0x10`
_VARIABLE = re.compile(
    r"(?P<const>const\s+)?(?P<type>\w+)\s*(?P<star>\*?)\s*\b(?P<name>\w+)\s*(?:\[(?P<length>.*)\])?", re.A
)
_REGISTERS = re.compile(r"(?P<name>\w+)\s*(?::(?P<count>[^:]+)(?::(?P<alignment>[^:]+))?)?", re.A)


class _Type(NamedTuple):
    """A type that an argument or an LDS array can have."""

    c_name: str  # what the metadata calls it: OpenCL's name, or failing that HIP's
    size: int  # bytes


_TYPES = {
    "i8": _Type("char", 1),
    "u8": _Type("uchar", 1),
    "i16": _Type("short", 2),
    "u16": _Type("ushort", 2),
    "i32": _Type("int", 4),
    "u32": _Type("uint", 4),
    "i64": _Type("long", 8),
    "u64": _Type("ulong", 8),
    "f16": _Type("half", 2),
    "f32": _Type("float", 4),
    "f64": _Type("double", 8),
    "bf16": _Type("__bf16", 2),
    "fp8": _Type("fp8", 1),
    "bf8": _Type("bf8", 1),
    "e4m3fn": _Type("__hip_fp8_e4m3", 1),
    "e5m2": _Type("__hip_fp8_e5m2", 1),
    "e4m3fnuz": _Type("__hip_fp8_e4m3_fnuz", 1),
    "e5m2fnuz": _Type("__hip_fp8_e5m2_fnuz", 1),
    "bool": _Type("bool", 1),
    "void": _Type("void", 0),
}
_TYPES_BY_EITHER_NAME = _TYPES | {known.c_name: known for known in _TYPES.values()}


class KernelOptions(NamedTuple):
    """What a `.kernel` line says."""

    name: str
    block: list[int]  # the sizes that `block=` gives, or none
    largest_block: int  # in work-items
    limits_block: bool  # by `block=` or `max_block=`
    grid_dimensions: int
    has_dispatch_pointer: bool
    flushes_denormals: bool
    wave_size: int | None  # None if `wave=` is not given

    @property
    def block_dimensions(self) -> int:
        return len(self.block) or self.grid_dimensions


class Variable(NamedTuple):
    """One item of `.args` or `.lds`."""

    name: str
    type_name: str  # OpenCL's, with a star for a pointer
    element_bytes: int
    elements: int
    is_pointer: bool  # or an array of pointers
    is_array: bool
    is_const: bool
    is_unsized: bool  # it is written with empty brackets

    @property
    def size(self) -> int:
        return self.element_bytes * self.elements


class RegisterRun(NamedTuple):
    """One item of `.sgprs`, `.vgprs` or `.agprs`."""

    name: str
    dwords: int
    alignment: int | None  # None if it is not given


def split_items(text: str) -> list[str]:
    return [item.strip() for item in ITEM.findall(text)]


def parse_kernel(text: str, evaluate: Evaluate) -> KernelOptions:
    items = split_items(text)
    if not items or not re.fullmatch(NAME, items[0], re.A):
        raise LineError(".kernel takes a name, then options after commas, as in `.kernel scale, block=256`")
    name, *settings = items
    given = {}
    for setting in settings:
        key, _, value = setting.partition("=")
        key = key.strip()
        if key not in _OPTIONS:
            raise LineError(f".kernel has no option {key}", did_you_mean(key, _OPTIONS) or f"it has {join(_OPTIONS)}")
        given[key] = value

    def option(key: str, *, default: int, low: int, high: int) -> int:
        """An option's value. One that is written with no value is 1."""
        if key not in given:
            return default
        return _within(evaluate(given[key] or "1"), key, low, high)

    if "block" in given:
        sizes = _TIMES.split(given["block"])
        block = [_within(evaluate(size), "a block's size", 1, MOST_WORK_ITEMS) for size in sizes]
        largest_block = math.prod(block)
        if len(block) > len(AXES) or largest_block > MOST_WORK_ITEMS:
            raise LineError(f"a block has at most three dimensions, and {MOST_WORK_ITEMS:,} work-items")
    else:
        block = []
        largest_block = option("max_block", default=MOST_WORK_ITEMS, low=1, high=MOST_WORK_ITEMS)
    wave_size = evaluate(given["wave"] or "1") if "wave" in given else None
    if wave_size not in (None, *WAVE_SIZES):
        raise LineError(f"wave must be 32 or 64, and is {wave_size}")
    return KernelOptions(
        name,
        block,
        largest_block,
        limits_block="block" in given or "max_block" in given,
        grid_dimensions=option("dims", default=max(len(block), 1), low=1, high=len(AXES)),
        has_dispatch_pointer=option("dispatch", default=0, low=0, high=1) == 1,
        flushes_denormals=option("flush", default=0, low=0, high=1) == 1,
        wave_size=wave_size,
    )


def parse_variable(item: str, evaluate: Evaluate, *, example: str, least_length: int) -> Variable:
    """Reads `TYPE NAME`, with any `const`, `*` and `[LENGTH]`. `example` shows a user how."""
    match = _VARIABLE.fullmatch(item)
    named_type = _TYPES_BY_EITHER_NAME.get(match["type"]) if match else None
    if match is None or named_type is None or (named_type.c_name == "void" and not match["star"]):
        hint = f"write them as in `{example}`; the types are {join(_TYPES)}"
        raise LineError(f"cannot read {item!r}", hint, at=item)
    length = match["length"]
    elements = 1
    if length is not None:
        elements = _within(evaluate(length or "0"), "an array's length", least_length, _LONGEST_ARRAY)
    return Variable(
        name=match["name"],
        type_name=named_type.c_name + match["star"],
        element_bytes=_POINTER_BYTES if match["star"] else named_type.size,
        elements=elements,
        is_pointer=bool(match["star"]),
        is_array=length is not None,
        is_const=bool(match["const"]),
        is_unsized=length == "",
    )


def parse_registers(item: str, evaluate: Evaluate) -> RegisterRun:
    match = _REGISTERS.fullmatch(item)
    if not match:
        raise LineError(f"cannot read {item!r}", "write NAME, NAME:COUNT or NAME:COUNT:ALIGNMENT", at=item)
    dwords = _within(evaluate(match["count"] or "1"), "a count of registers", 0, _LONGEST_RUN)
    alignment = None
    if match["alignment"]:
        alignment = _within(evaluate(match["alignment"]), "an alignment", 1, _LONGEST_RUN)
    return RegisterRun(match["name"], dwords, alignment)


def _within(value: int, what: str, low: int, high: int) -> int:
    if not low <= value <= high:
        raise LineError(f"{what} must be from {low} to {high:,}, and is {value}")
    return value
