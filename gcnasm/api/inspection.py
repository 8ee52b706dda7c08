"""A code object described: as plain data, and as the host's C structs."""

import re
from collections.abc import Iterator
from typing import Any

from gcnasm.analysis.occupancy import occupancy
from gcnasm.codeobject import Argument, CodeObject, KernelInfo
from gcnasm.codeobject.metadata import get
from gcnasm.isa import features_of

# Versions 2 to 4 go by when each was ROCm's default; a release near the edge may load more than this says.
_ROCM = {
    2: "before 3.5, and some later ones",
    3: "3.5 and later",
    4: "4.1 and later",
    5: "about 5.2 and later",
    6: "6.3 and later",
}
_C_TYPES = {f"{kind}{bits}": f"{'u' * (kind == 'u')}int{bits}_t" for kind in "iu" for bits in (8, 16, 32, 64)}
_C_TYPES |= {"f16": "uint16_t", "f32": "float", "f64": "double"}
_KEYWORDS = frozenset(
    """auto bool break case catch char class const continue default delete do double else enum extern false float for
    friend goto if inline int long namespace new offsetof operator private protected public register restrict return short
    signed sizeof static struct switch template this throw true try typedef typename union unsigned using virtual void
    volatile while""".split()
)


def kernels_of(code: CodeObject, name_part: str = "") -> list[KernelInfo]:
    """The kernels whose names contain some text."""
    return [kernel for name, kernel in code.kernels.items() if name_part in name]


def describe(code: CodeObject, name_part: str = "") -> dict[str, Any]:
    """What `gcnasm inspect` prints, for the kernels whose names contain `name_part`."""
    target = code.target
    rocm = _ROCM[code.version] + "; ROCm 7 dropped gfx8" * (features_of(target).dropped_by_rocm_7 and code.version > 2)
    return {
        "name": code.name,
        "target": str(target),
        "processor": target.name,
        "features": {mode: {None: "any", True: "on", False: "off"}[getattr(target, mode)] for mode in target.modes},
        "version": code.version,
        "linked": code.is_linked,
        "rocm": rocm
        if code.is_linked and code.has_metadata
        else "none: HIP loads only linked objects that have metadata",
        "kernels": [_describe_kernel(kernel) for kernel in kernels_of(code, name_part)],
    }


def _describe_kernel(kernel: KernelInfo) -> dict[str, Any]:
    waves, most, limit = occupancy(kernel)
    keys = ("name", "offset", "size", "kind", "type", "type_name")
    return {
        "name": kernel.name,
        "vgprs": get(kernel.metadata, ".vgpr_count", kernel.descriptor.vgprs),
        "agprs": get(kernel.metadata, ".agpr_count", 0),
        "sgprs": kernel.sgprs,
        "lds_bytes": kernel.lds_bytes,
        "scratch_bytes": kernel.scratch_bytes,
        "wave_size": kernel.descriptor.wave_size,
        "max_block": kernel.max_block,
        "required_block": kernel.required_block,
        "occupancy": {"waves_per_simd": waves, "of": most, "limited_by": limit},
        "kernarg_size": kernel.kernarg_size,
        "arguments": [{key: getattr(one, key) for key in keys} | {"hidden": one.is_hidden} for one in _layout(kernel)],
    }


def _layout(kernel: KernelInfo) -> Iterator[Argument]:
    """The arguments, with the gaps between them as padding."""
    end = 0
    for argument in sorted(kernel.arguments, key=lambda one: one.offset):
        if argument.offset > end:
            yield Argument("", end, argument.offset - end, "padding")
        yield argument
        end = max(end, argument.offset + argument.size)
    if kernel.kernarg_size > end:
        yield Argument("", end, kernel.kernarg_size - end, "padding" if kernel.arguments else "undeclared")


def _identifier(text: str, taken: set[str]) -> str:
    name = re.sub(r"\W", "_", text, flags=re.A)
    name = (
        f"_{name}"
        if name[:1].isdigit() or name in _KEYWORDS or name.endswith("_t") or (name.isupper() and len(name) > 2)
        else name
    )
    while name in taken:
        name += "_"
    taken.add(name)
    return name


def c_structs(kernels: list[KernelInfo]) -> str:
    """A header, for C11 and C++, with a struct of the arguments that a caller gives each kernel."""
    lines, structs = ["#include <assert.h>", "#include <stddef.h>", "#include <stdint.h>"], set[str]()
    for kernel in kernels:
        members = [one for one in _layout(kernel) if one.size]
        while members and (members[-1].is_hidden or members[-1].kind == "padding"):
            members.pop()
        if not members:
            continue
        struct, names = _identifier(f"{kernel.name}_args", structs), set[str]()
        fields = [(_identifier(one.name or f"{one.kind}_{one.offset}", names), one) for one in members]
        lines += ["", f"struct {struct} {{", *(f"  {_declaration(name, one)};" for name, one in fields), "};"]
        lines += [
            f'static_assert(offsetof(struct {struct}, {name}) == {one.offset}, "{name}");' for name, one in fields
        ]
    return "\n".join(lines)


def _declaration(name: str, argument: Argument) -> str:
    kind, size = _C_TYPES.get(argument.type or ""), argument.size
    if size in (1, 2, 4, 8) and argument.offset % size == 0:
        if argument.is_pointer and size == 8:
            return f"{'const ' * argument.is_const}{kind or 'void'} *{name}"
        if kind and argument.kind == "by_value":
            return f"{kind} {name}"
    return f"uint8_t {name}[{size}]"
