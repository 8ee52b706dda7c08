"""Kernel signatures: `.kernel` to `.end_kernel`, lowered to plain LLVM source. docs/sources.md gives the syntax."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from gcnasm.diagnostics import did_you_mean, join
from gcnasm.frontend.descriptors import RESERVED_WITH
from gcnasm.frontend.expressions import NAME
from gcnasm.frontend.macros import MacroError
from gcnasm.frontend.operands import arguments
from gcnasm.frontend.statements import Kind, Statement
from gcnasm.isa import Target, features_of

DECLARATIONS = (".args", ".lds", ".sgprs", ".vgprs", ".agprs")
_OPTIONS = ("block", "max_block", "dims", "dispatch", "flush")
_C_NAMES = {
    "i8": "char", "u8": "uchar", "i16": "short", "u16": "ushort", "i32": "int", "u32": "uint", "i64": "long",
    "u64": "ulong", "f16": "half", "f32": "float", "f64": "double", "void": "void",
}  # fmt: skip
_SHORT_NAMES = {name: short for short, c_name in _C_NAMES.items() for name in (short, c_name)}
_ITEM = re.compile(r"(?:[^,(\[]|\([^)]*\)|\[[^\]]*\])+")
_TYPED = re.compile(r"(const\s+)?(\w+)\s*(\*?)\s*\b(\w+)\s*(?:\[(.*)\])?", re.A)
_REGISTERS = re.compile(r"(\w+)\s*(?::([^:]+)(?::([^:]+))?)?", re.A)
_RESERVED_SGPRS = 6  # vcc, flat_scratch and xnack_mask


class Signature:
    """Each method gives the lines that take its directive's place. `evaluate` gives an expression's value."""

    def __init__(self, text: str, target: Target, evaluate: Callable[[str], int], start: int) -> None:
        self.name, *options = [item.strip() for item in _ITEM.findall(text)] or [""]
        if not re.fullmatch(NAME, self.name, re.A):
            raise MacroError(".kernel takes a name, then options after commas, as in `.kernel scale, block=256`")
        self._target, self._evaluate, self.start = target, evaluate, start
        self._options = {key.strip(): value for key, _, value in (option.partition("=") for option in options)}
        for key in self._options.keys() - _OPTIONS:
            raise MacroError(f".kernel has no option {key}", did_you_mean(key, _OPTIONS) or f"it has {join(_OPTIONS)}")
        sizes = (
            re.split(r"\s+x\s+|(?<=[1-9])x(?=\d)|(?<=\d0)x(?=\d)", self._options["block"])
            if "block" in self._options
            else []
        )
        self._block = [self._number(size, "a block's size", 1, 1024) for size in sizes]
        self._largest = math.prod(self._block) if sizes else self._option("max_block", 1024, 1024)
        if len(sizes) > 3 or self._largest > 1024:
            raise MacroError("a block has at most three dimensions, and 1,024 work-items")
        self._dims = self._option("dims", max(len(sizes), 1), 3)
        self._ids = len(sizes) or self._dims
        self._dispatch = self._option("dispatch", 0, 1, 0)
        self._flush = self._option("flush", 0, 1, 0)
        self._next = {"s": 2 * self._dispatch + 2 + self._dims, "v": self._ids, "a": 0, "lds": 0, "arg": 0}
        self._arguments: list[dict[str, Any]] = []
        self._symbols: set[str] = set()
        self._has_dynamic_lds = False

    def _number(self, text: str, what: str, low: int, high: int) -> int:
        if not low <= (value := self._evaluate(text)) <= high:
            raise MacroError(f"{what} must be from {low} to {high:,}, and is {value}")
        return value

    def _option(self, key: str, default: int, high: int, low: int = 1) -> int:
        return self._number(self._options[key] or "1", key, low, high) if key in self._options else default

    def _set(self, symbol: str, value: int) -> str:
        if symbol in self._symbols:
            raise MacroError(f"{symbol} is declared twice in {self.name}")
        self._symbols.add(symbol)
        return f".set {symbol}, {value}"

    def begin(self) -> Iterator[str]:
        if features_of(self._target).workgroup_ids_in_ttmps:
            raise MacroError("signatures are for gfx8 to gfx11: gfx12 passes workgroup ids in another way")
        yield from (".text", f".globl {self.name}", ".p2align 8", f".type {self.name},@function", f"{self.name}:")
        yield from [self._set("s_dispatch", 0)] * self._dispatch
        yield self._set("s_kernarg", 2 * self._dispatch)
        yield from (
            self._set(f"s_group_{axis}", 2 * self._dispatch + 2 + n) for n, axis in enumerate("xyz"[: self._dims])
        )
        yield from (self._set(f"v_local_{axis}", n) for n, axis in enumerate("xyz"[: self._ids]))
        if self._target.packed_ids and self._ids > 1:
            yield from (f"v_bfe_u32 v{n}, v0, {10 * n}, 10" for n in reversed(range(self._ids)))

    def declare(self, directive: str, text: str) -> Iterator[str]:
        for item in (item.strip() for item in _ITEM.findall(text)):
            if directive in (".args", ".lds"):
                yield self._typed(directive == ".args", item)
                continue
            file, match = directive[1], _REGISTERS.fullmatch(item)
            if not match:
                raise MacroError(f"cannot read {item!r}", "write NAME, NAME:COUNT or NAME:COUNT:ALIGNMENT", item)
            limit = {"s": self._target.sgprs, "v": self._target.vgprs, "a": self._target.agprs}[file]
            count = self._number(match[2] or "1", "a count of registers", 0, 256)
            natural = (4 if count > 2 else 2 if count == 2 else 1) if file == "s" else 1 + (count > 1)
            first = self._place(file, count, self._number(match[3], "an alignment", 1, 256) if match[3] else natural)
            if first + count > limit:
                raise MacroError(
                    f"{match[1]} ends at {file}{first + count - 1}, and {self._target.name} has {limit} {directive[1:-1].upper()}s"
                )
            yield self._set(f"{file}_{match[1]}", first)

    def _place(self, space: str, size: int, alignment: int) -> int:
        first = self._next[space] + -self._next[space] % alignment
        self._next[space] = first + size
        return first

    def _typed(self, is_argument: bool, item: str) -> str:
        match = _TYPED.fullmatch(item)
        if not match or match[2] not in _SHORT_NAMES or (match[2] == "void" and not match[3]):
            example = "f32* x, const u8* bytes, u32 n" if is_argument else "f32 tile[16*17]"
            raise MacroError(
                f"cannot read {item!r}", f"write them as in `{example}`; the types are {join(_C_NAMES)}", item
            )
        const, kind, star, name, length = match.groups()
        kind = _SHORT_NAMES[kind]
        element = 8 if star else int(kind[1:]) // 8
        count = 1 if length is None else self._number(length or "0", "an array's length", is_argument, 1 << 24)
        if not is_argument:
            if self._has_dynamic_lds:
                raise MacroError("the LDS array with no length must be the last")
            self._has_dynamic_lds = length == ""
            return self._set(f"lds_{name}", self._place("lds", element * count, 16))
        entry: dict[str, Any] = {
            ".name": name,
            ".offset": self._place("arg", element * count, element),
            ".size": element * count,
        }
        is_pointer = star and length is None
        entry |= (
            {".value_kind": "global_buffer", ".address_space": "global"} if is_pointer else {".value_kind": "by_value"}
        )
        entry |= {".type_name": _C_NAMES[kind] + star} if length is None else {}
        self._arguments.append(entry | ({".is_const": True} if const else {}))
        return self._set(f"arg_{name}", entry[".offset"])

    def end(self, body: Sequence[Statement]) -> tuple[list[str], dict[str, Any]]:
        """The descriptor's lines, and the metadata. Registers that the body numbers itself are counted too."""
        target, used = self._target, {file: self._next[file] for file in "sva"}
        for arg in (arg for one in body if one.kind is Kind.INSTRUCTION for arg in arguments(one)):
            if arg.kind in used and not arg.name:
                used[arg.kind] = max(
                    used[arg.kind], min(arg.first + arg.dwords, target.sgprs if arg.kind == "s" else 256)
                )
        below_agprs = used["v"] + -used["v"] % 4
        vgprs = below_agprs + used["a"] if target.unified_vgprs and used["a"] else max(used["v"], used["a"])
        if self._has_dynamic_lds:
            self._arguments.append(
                {".offset": self._place("arg", 4, 8), ".size": 4, ".value_kind": "hidden_dynamic_lds_size"}
            )
        fields = {
            "group_segment_fixed_size": self._next["lds"],
            "kernarg_size": self._next["arg"],
            "user_sgpr_dispatch_ptr": self._dispatch,
            "user_sgpr_kernarg_segment_ptr": 1,
            **{f"system_sgpr_workgroup_id_{axis}": int(n < self._dims) for n, axis in enumerate("xyz")},
            "system_vgpr_workitem_id": self._ids - 1,
            "next_free_vgpr": vgprs,
            "next_free_sgpr": used["s"],
            **_unreserved(used["s"], body, target),
            "float_denorm_mode_32": 3 * (1 - self._flush),
            **({"accum_offset": below_agprs} if target.unified_vgprs else {}),
            **({"wavefront_size32": 1} if features_of(target).has_wave32 else {}),
        }
        metadata = kernel_metadata(
            self.name, fields, target, self._arguments, self._largest, [*self._block, 1, 1][:3] * bool(self._block)
        )
        size = [f".L{self.name}.end:", f".size {self.name}, .L{self.name}.end - {self.name}"]
        return size + descriptor_lines(self.name, fields), metadata | (
            {".agpr_count": used["a"]} if target.agprs else {}
        )


def _unreserved(sgprs: int, body: Sequence[Statement], target: Target) -> dict[str, int]:
    """Where flat_scratch and vcc come out of a fixed count, a kernel that needs the room and names neither goes without."""
    fields = {}
    for name, count in RESERVED_WITH.items():
        is_in_the_way = target.fixed_sgprs and sgprs + count > target.sgprs
        if is_in_the_way and not any(name in statement.text for statement in body):
            fields[f"reserve_{name}"] = 0
    return fields


def descriptor_lines(name: str, fields: dict[str, int]) -> list[str]:
    settings = [f".amdhsa_{field} {value}" for field, value in fields.items()]
    return [
        ".pushsection .rodata",
        ".p2align 6",
        f".amdhsa_kernel {name}",
        *settings,
        ".end_amdhsa_kernel",
        ".popsection",
    ]


def kernel_metadata(
    name: str, fields: dict[str, int], target: Target, args: list[dict[str, Any]], largest: int, block: list[int]
) -> dict[str, Any]:
    """What agrees with a descriptor of these fields."""
    sgprs = fields["next_free_sgpr"] + (_RESERVED_SGPRS if features_of(target).allocates_sgprs else 0)
    return {
        ".name": name,
        ".symbol": f"{name}.kd",
        ".kernarg_segment_size": fields["kernarg_size"],
        ".kernarg_segment_align": 8,
        ".group_segment_fixed_size": fields["group_segment_fixed_size"],
        ".private_segment_fixed_size": fields.get("private_segment_fixed_size", 0),
        ".wavefront_size": 32 if fields.get("wavefront_size32") else 64,
        ".sgpr_count": min(sgprs, target.sgprs) if target.fixed_sgprs else sgprs,
        ".vgpr_count": fields["next_free_vgpr"],
        ".max_flat_workgroup_size": largest,
        **({".reqd_workgroup_size": block} if block else {}),
        ".args": args,
    }
