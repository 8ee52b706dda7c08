"""The metadata of code object v2, in each of its three forms.

Real ones are not valid YAML, since LLVM let commas be left out. So this reads `Key: value` pairs in order, and tells an
argument from a kernel by the keys that it has.
"""

import re
from dataclasses import dataclass, field
from typing import Any

_TOKEN = re.compile(
    r"""(?P<item>(?:^|(?<=[\s\[,]))-\s|[\[,]\s*\{(?=\s*(?:amd\.)?\w+\s*:))|(?:amd\.)?(?P<key>\w+)\s*:[ \t]*"""
    r"""(?P<value>'[^'\n]*'|"[^"\n]*"|\[[\d\s,x]*\]|[^,{}\[\]\n]*?(?=\s*(?:[,{}\[\]]|$)))""",
    re.M,
)
_KERNEL_KEYS = ("ReqdWorkGroupSize", "MaxFlatWorkGroupSize", "KernargSegmentSize")
# The oldest form numbers the kinds and types.
_KINDS = (
    "ByValue GlobalBuffer DynamicSharedPointer Sampler Image Pipe Queue HiddenGlobalOffsetX HiddenGlobalOffsetY "
    "HiddenGlobalOffsetZ HiddenNone HiddenPrintfBuffer HiddenDefaultQueue HiddenCompletionAction"
).split()
_TYPES = "Struct I8 U8 I16 U16 F16 I32 U32 F32 I64 U64 F64".split()


@dataclass
class OldKernel:
    """`arguments` are in the form of today's metadata."""

    arguments: list[dict[str, Any]] = field(default_factory=list)
    block: list[int] = field(default_factory=list)
    largest_block: int = 0
    kernarg_size: int = 0


def read_old_metadata(text: str) -> dict[str, OldKernel]:
    """Raises ValueError."""
    items: list[dict[str, str]] = [{}]
    for match in _TOKEN.finditer(text):
        if match["item"] and items[-1]:
            items.append({})
        elif match["key"] and match["value"].strip():
            items[-1][re.sub("^(Arg|Kernel)(?=[A-Z])", "", match["key"])] = match["value"].strip().strip("'\"")
    kernels: dict[str, OldKernel] = {}
    kernel = OldKernel()
    for item in items:
        if "Size" in item:
            kernel.arguments.append(_argument(item, kernel.arguments))
        elif "Name" in item:
            kernel = kernels[item["Name"]] = OldKernel()
        block, largest, size = (
            [int(word, 0) for word in re.findall(r"\w+", item.get(key, ""))] for key in _KERNEL_KEYS
        )
        kernel.block = block or kernel.block
        kernel.largest_block, kernel.kernarg_size = (*largest, kernel.largest_block)[0], (*size, kernel.kernarg_size)[0]
    return kernels


def _argument(item: dict[str, str], earlier: list[dict[str, Any]]) -> dict[str, Any]:
    def named(value: str, names: list[str]) -> str:
        return names[int(value)] if value.isdigit() and int(value) < len(names) else value

    size, end = int(item["Size"], 0), earlier[-1][".offset"] + earlier[-1][".size"] if earlier else 0
    alignment = max(int(item.get("Align", "0"), 0) or min(size & -size, 8), 1)
    kind = re.sub("(?<=.)(?=[A-Z])", "_", named(item.get("ValueKind") or item.get("Kind", "0"), _KINDS)).lower()
    entry = {
        ".name": item.get("Name"),
        ".offset": end + -end % alignment,
        ".size": size,
        ".value_kind": kind.replace("multi_grid", "multigrid"),
        ".value_type": named(item.get("ValueType", ""), _TYPES).lower(),
        ".type_name": item.get("TypeName"),
        ".address_space": {"global_buffer": "global", "dynamic_shared_pointer": "local"}.get(kind),
        ".pointee_align": int(item.get("PointeeAlign", "0"), 0) or None,
    }
    return {key: value for key, value in entry.items() if value not in (None, "")}
