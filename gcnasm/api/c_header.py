"""Writes the C structs in which a host program packs kernels' arguments."""

import re

from gcnasm.api.inspection import PADDING, kernarg_layout
from gcnasm.codeobject import Argument, KernelInfo

_C_TYPES = {
    "i8": "int8_t",
    "i16": "int16_t",
    "i32": "int32_t",
    "i64": "int64_t",
    "u8": "uint8_t",
    "u16": "uint16_t",
    "u32": "uint32_t",
    "u64": "uint64_t",
    "f16": "uint16_t",  # standard C has no such float
    "f32": "float",
    "f64": "double",
    "bf16": "uint16_t",
    **dict.fromkeys(("fp8", "bf8", "e4m3fn", "e5m2", "e4m3fnuz", "e5m2fnuz"), "uint8_t"),
}
_SCALAR_SIZES = (1, 2, 4, 8)
_POINTER_SIZE = 8
_KEYWORDS = frozenset(
    """auto bool break case catch char class const continue default delete do double else enum extern false float for
    friend goto if inline int long namespace new offsetof operator private protected public register restrict return short
    signed sizeof static struct switch template this throw true try typedef typename union unsigned using virtual void
    volatile while""".split()
)


def c_structs(kernels: list[KernelInfo]) -> str:
    """A header, for C11 and C++, with a struct of the arguments that a caller gives each kernel."""
    lines = ["#include <assert.h>", "#include <stddef.h>", "#include <stdint.h>"]
    struct_names: set[str] = set()
    for kernel in kernels:
        if arguments := _callers_arguments(kernel):
            lines += ["", *_struct(_new_identifier(f"{kernel.name}_args", struct_names), arguments)]
    return "\n".join(lines)


def _callers_arguments(kernel: KernelInfo) -> list[Argument]:
    """The arguments and gaps, up to the last argument that the caller gives."""
    arguments = [argument for argument in kernarg_layout(kernel) if argument.size]
    while arguments and (arguments[-1].is_hidden or arguments[-1].kind == PADDING):
        arguments.pop()
    return arguments


def _struct(struct_name: str, arguments: list[Argument]) -> list[str]:
    """The lines of one struct, and of the assertions that check its layout."""
    member_names: set[str] = set()
    members = []
    assertions = []
    for argument in arguments:
        name = _new_identifier(argument.name or f"{argument.kind}_{argument.offset}", member_names)
        members.append(f"  {_declaration(name, argument)};")
        assertions.append(f'static_assert(offsetof(struct {struct_name}, {name}) == {argument.offset}, "{name}");')
    return [f"struct {struct_name} {{", *members, "};", *assertions]


def _declaration(name: str, argument: Argument) -> str:
    """A member's declaration. It is an array of bytes unless C would lay out its own type at the same offset."""
    c_type = _C_TYPES.get(argument.type or "")
    is_aligned_scalar = argument.size in _SCALAR_SIZES and argument.offset % argument.size == 0
    if is_aligned_scalar and argument.is_pointer and argument.size == _POINTER_SIZE:
        qualifier = "const " if argument.is_const else ""
        return f"{qualifier}{c_type or 'void'} *{name}"
    if is_aligned_scalar and c_type and argument.kind == "by_value":
        return f"{c_type} {name}"
    return f"uint8_t {name}[{argument.size}]"


def _new_identifier(text: str, taken: set[str]) -> str:
    """A C identifier that is much like a text and is not yet taken. It is added to `taken`."""
    name = re.sub(r"\W", "_", text, flags=re.ASCII)
    could_be_type = name.endswith("_t")
    could_be_macro = name.isupper() and len(name) > 2
    if name[:1].isdigit() or name in _KEYWORDS or could_be_type or could_be_macro:
        name = f"_{name}"
    while name in taken:
        name += "_"
    taken.add(name)
    return name
