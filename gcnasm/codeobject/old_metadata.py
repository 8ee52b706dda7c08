"""Reads the metadata of code object v2, in each of its three forms.

Real ones are not valid YAML, since LLVM let commas be left out. So this reads `Key: value` pairs in order, and tells an
argument from a kernel by the keys that it has.
"""

import re
from dataclasses import dataclass, field
from typing import Any

from gcnasm.codeobject.padding import align_up

_TOKEN = re.compile(
    r"""
      (?P<item>                                     # a new item of a list starts with
          (?:^|(?<=[\s\[,])) -\s                    # a dash,
        | [\[,] \s* \{ (?=\s*(?:amd\.)?\w+\s*:)     # or a brace before its first key
      )
    | (?:amd\.)? (?P<key>\w+) \s* : [ \t]*
      (?P<value>
          '[^'\n]*' | "[^"\n]*"                     # a value is in quotes,
        | \[ [\d\s,x]* \]                           # or is a list of numbers,
        | [^,{}\[\]\n]*? (?=\s*(?:[,{}\[\]]|$))     # or runs to the next comma, bracket or end of line
      )
    """,
    re.MULTILINE | re.VERBOSE,
)
_KEY_PREFIX = re.compile("^(Arg|Kernel)(?=[A-Z])")  # the oldest form has ArgSize for Size
_WORD_START = re.compile("(?<=.)(?=[A-Z])")
# The oldest form gives a kind or a type as its index in these lists.
_KINDS = (
    "ByValue GlobalBuffer DynamicSharedPointer Sampler Image Pipe Queue HiddenGlobalOffsetX HiddenGlobalOffsetY "
    "HiddenGlobalOffsetZ HiddenNone HiddenPrintfBuffer HiddenDefaultQueue HiddenCompletionAction"
).split()
_TYPES = "Struct I8 U8 I16 U16 F16 I32 U32 F32 I64 U64 F64".split()
_ADDRESS_SPACES = {"global_buffer": "global", "dynamic_shared_pointer": "local"}
_LARGEST_NATURAL_ALIGNMENT = 8

_Item = dict[str, str]  # the pairs from the start of one list item to that of the next


@dataclass
class OldKernel:
    """What version 2's metadata says of one kernel. What it leaves out is 0 or empty."""

    arguments: list[dict[str, Any]] = field(default_factory=list)  # in the form of later versions
    block: list[int] = field(default_factory=list)  # the required sizes of a workgroup
    largest_block: int = 0
    kernarg_size: int = 0

    def metadata_fields(self, name: str) -> dict[str, Any]:
        """Its entry in the form of later versions."""
        fields = {".name": name, ".args": self.arguments, ".reqd_workgroup_size": self.block}
        if self.largest_block:
            return fields | {".max_flat_workgroup_size": self.largest_block}
        return fields


def read_old_metadata(text: str) -> dict[str, OldKernel]:
    """The kernels, by name. Raises ValueError if a number cannot be read."""
    kernels: dict[str, OldKernel] = {}
    kernel = OldKernel()  # what comes before the first kernel's name goes here, and is dropped
    for item in _read_items(text):
        if "Size" in item:
            kernel.arguments.append(_argument(item, kernel.arguments))
        elif "Name" in item:
            kernel = OldKernel()
            kernels[item["Name"]] = kernel

        # A kernel's own keys may follow its arguments, and are then in the item of the last argument.
        if block := _numbers(item, "ReqdWorkGroupSize"):
            kernel.block = block
        if largest_block := _numbers(item, "MaxFlatWorkGroupSize"):
            kernel.largest_block = largest_block[0]
        if kernarg_size := _numbers(item, "KernargSegmentSize"):
            kernel.kernarg_size = kernarg_size[0]
    return kernels


def _read_items(text: str) -> list[_Item]:
    items: list[_Item] = [{}]
    for token in _TOKEN.finditer(text):
        if token["item"] and items[-1]:
            items.append({})
        elif token["key"] and token["value"].strip():
            key = _KEY_PREFIX.sub("", token["key"])
            items[-1][key] = token["value"].strip().strip("'\"")
    return items


def _numbers(item: _Item, key: str) -> list[int]:
    return [int(word, 0) for word in re.findall(r"\w+", item.get(key, ""))]


def _argument(item: _Item, earlier: list[dict[str, Any]]) -> dict[str, Any]:
    """An argument in the form of later versions. Version 2 gives no offsets, so it is put after the earlier ones."""
    size = int(item["Size"], 0)
    end = earlier[-1][".offset"] + earlier[-1][".size"] if earlier else 0
    alignment = int(item.get("Align", "0"), 0) or _natural_alignment(size)
    kind = _value_kind(item)
    entry = {
        ".name": item.get("Name"),
        ".offset": align_up(end, max(alignment, 1)),
        ".size": size,
        ".value_kind": kind,
        ".value_type": _spelled_out(item.get("ValueType", ""), _TYPES).lower(),
        ".type_name": item.get("TypeName"),
        ".address_space": _ADDRESS_SPACES.get(kind),
        ".pointee_align": int(item.get("PointeeAlign", "0"), 0) or None,
    }
    return {key: value for key, value in entry.items() if value not in (None, "")}


def _natural_alignment(size: int) -> int:
    lowest_set_bit = size & -size
    return min(lowest_set_bit, _LARGEST_NATURAL_ALIGNMENT)


def _value_kind(item: _Item) -> str:
    """An argument's kind as later versions spell it: GlobalBuffer becomes global_buffer."""
    old_kind = _spelled_out(item.get("ValueKind") or item.get("Kind", "0"), _KINDS)
    return _WORD_START.sub("_", old_kind).lower().replace("multi_grid", "multigrid")


def _spelled_out(value: str, names: list[str]) -> str:
    """The name that an index stands for, or the value as it is."""
    if value.isdigit() and int(value) < len(names):
        return names[int(value)]
    return value
