"""The metadata disagrees with the descriptor, the symbols, the code or the target.

The runtime trusts the metadata, and the hardware the descriptor, and neither looks at the other. A kernel that has no
metadata, or whose symbol is not global, cannot be found by HIP at all.
"""

from collections.abc import Iterator

from gcnasm.codeobject import KernelInfo
from gcnasm.codeobject.metadata import get
from gcnasm.diagnostics import Diagnostic, Here, UsageError, did_you_mean
from gcnasm.isa import parse_target
from gcnasm.isa import registers as reg
from gcnasm.rules.context import Function, LintContext

NAME = "metadata-mismatch"
_SIZES = {
    ".kernarg_segment_size": "kernarg_size",
    ".group_segment_fixed_size": "group_segment_fixed_size",
    ".private_segment_fixed_size": "private_segment_fixed_size",
}


def check(context: LintContext) -> Iterator[Diagnostic]:
    if context.code is None or context.code.version == 2:
        return
    metadata, symbols = context.code.metadata, [f"{kernel.symbol}.kd" for kernel in context.kernels]
    if (named := get(metadata, "amdhsa.target", "")) and not _names_target(named, context):
        message = f"the metadata is for {named}, and the code is built for {context.target}"
        yield context.finding(NAME, message, context.metadata_origin("amdhsa.target"), "correct it, or leave it out")
    described = {id(kernel.metadata) for kernel in context.kernels}
    orphans = [
        (at, entry) for at, entry in enumerate(metadata.get("amdhsa.kernels") or ()) if id(entry) not in described
    ]
    for at, entry in orphans:
        symbol = str(entry[".symbol"])
        hint = (
            did_you_mean(symbol, symbols) or "it must be the name after .amdhsa_kernel, with .kd added, and appear once"
        )
        origin = context.metadata_origin("amdhsa.kernels", at, ".symbol")
        yield context.finding(NAME, f"the metadata's symbol {symbol} has no descriptor of its own", origin, hint)
    for kernel in context.kernels:
        origin = context.descriptor_origin(kernel, "kernel")
        if not kernel.is_global:
            message = f"{kernel.symbol} is not a global symbol, so the runtime cannot find it"
            yield context.finding(NAME, message, origin, f"add `.globl {kernel.symbol}`", kernel=kernel.name)
        if kernel.metadata:
            yield from _against_descriptor(context, kernel)
        elif not orphans:
            message = f"{kernel.name} has no metadata, so HIP cannot load it"
            yield context.finding(
                NAME, message, origin, "list it in .amdgpu_metadata", kernel=kernel.name, severity="warning"
            )


def _names_target(text: str, context: LintContext) -> bool:
    try:
        named = parse_target(text)
    except UsageError:
        return False
    return named.name == context.target.name and named.runs(context.target)


def _against_descriptor(context: LintContext, kernel: KernelInfo) -> Iterator[Diagnostic]:
    descriptor, path = kernel.descriptor, context.metadata_path(kernel)
    pairs = {key: (field, descriptor[field]) for key, field in _SIZES.items()}
    pairs[".wavefront_size"] = ("wavefront_size32", descriptor.wave_size)
    for key, (field, actual) in pairs.items():
        said = get(kernel.metadata, key, actual)
        if said != actual and (actual or field != "kernarg_size"):  # a descriptor may leave that one unsaid
            message = f"the metadata gives {kernel.name} a {key[1:]} of {said:,}, and the descriptor {actual:,}"
            other = context.descriptor_origin(kernel, field)
            origin = context.metadata_origin(*path, key)
            yield context.finding(
                NAME,
                message,
                origin,
                "make them equal",
                kernel=kernel.name,
                related=other,
                note=Here("the descriptor's is here"),
            )
    required, most = kernel.required_block, kernel.max_block or 1024
    if most > 1024 or (required and required[0] * required[1] * required[2] > most):
        key = ".reqd_workgroup_size" if most <= 1024 else ".max_flat_workgroup_size"
        message = (
            f"the {key[1:]} of {kernel.name} is more than the {min(most, 1024):,} work-items that a workgroup can have"
        )
        yield context.finding(NAME, message, context.metadata_origin(*path, key), kernel=kernel.name)
    if (
        any(not one.is_hidden for one in kernel.arguments)
        and not descriptor["user_sgpr_kernarg_segment_ptr"]
        and not kernel.is_compiled
    ):
        origin = context.descriptor_origin(kernel, "user_sgpr_kernarg_segment_ptr")
        message = f"{kernel.name} has arguments, and its descriptor gives it no pointer to them"
        yield context.finding(
            NAME, message, origin, "set .amdhsa_user_sgpr_kernarg_segment_ptr 1", kernel=kernel.name, severity="warning"
        )


def check_function(routine: Function) -> Iterator[Diagnostic]:
    kernel, context, used = routine.kernel, routine.context, 0
    for inst in set(routine.graph.instructions):
        used |= inst.reads | inst.writes
    files = (
        (".vgpr_count", (used & reg.VGPRS) >> reg.V0, "next_free_vgpr"),
        (".sgpr_count", used & reg.SGPRS, "next_free_sgpr"),
    )
    for key, mask, field in files:
        count = mask.bit_length()
        if kernel and get(kernel.metadata, key, count) < count <= (context.declared(kernel, field) or count):
            message = (
                f"the metadata gives {kernel.name} a {key[1:]} of {kernel.metadata[key]}, and its code uses {count}"
            )
            origin = context.metadata_origin(*context.metadata_path(kernel), key)
            hint = "raise it: the runtime works out from it how large a workgroup can be"
            yield context.finding(NAME, message, origin, hint, kernel=kernel.name, severity="warning")
