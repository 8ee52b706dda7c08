"""The metadata disagrees with the descriptor, the symbols, the code or the target.

The runtime trusts the metadata, the hardware trusts the descriptor, and neither looks at the other. A kernel that has
no metadata, or whose symbol is not global, cannot be found by HIP at all. Too low a count of SGPRs is only a note,
since it limits no launch.

For example, in the descriptor and the metadata:

    .amdhsa_group_segment_fixed_size 2048
    .group_segment_fixed_size: 1024

Write instead:

    .amdhsa_group_segment_fixed_size 2048
    .group_segment_fixed_size: 2048
"""

from collections.abc import Iterator
from math import prod
from typing import Any

from gcnasm.codeobject import KernelInfo
from gcnasm.codeobject.metadata import get
from gcnasm.diagnostics import Diagnostic, Here, UsageError, did_you_mean
from gcnasm.isa import Target, parse_target
from gcnasm.isa import registers as reg
from gcnasm.rules.context import KERNELS_KEY, LintContext
from gcnasm.rules.function import Function

NAME = "metadata-mismatch"
# The keys of the metadata whose value the descriptor has too, and its field for each.
_DESCRIPTOR_FIELDS = {
    ".kernarg_segment_size": "kernarg_size",
    ".group_segment_fixed_size": "group_segment_fixed_size",
    ".private_segment_fixed_size": "private_segment_fixed_size",
    ".wavefront_size": "wavefront_size32",
}
_MOST_WORK_ITEMS = 1024  # in a workgroup


def check(context: LintContext) -> Iterator[Diagnostic]:
    if context.code is None or context.code.version == 2:
        return
    metadata = context.code.metadata
    named_target = get(metadata, "amdhsa.target", "")
    if named_target and not _names_target(named_target, context.target):
        message = f"the metadata is for {named_target}, and the code is built for {context.target}"
        yield context.finding(NAME, message, context.metadata_origin("amdhsa.target"), "correct it, or leave it out")

    orphans = list(_entries_without_kernel(context, metadata.get(KERNELS_KEY) or []))
    yield from orphans
    for kernel in context.kernels:
        origin = context.descriptor_origin(kernel, "kernel")
        if not kernel.is_global:
            message = f"{kernel.symbol} is not a global symbol, so the runtime cannot find it"
            yield context.finding(NAME, message, origin, f"add `.globl {kernel.symbol}`", kernel=kernel)
        if kernel.metadata:
            yield from _against_descriptor(context, kernel)
            yield from _workgroup_size(context, kernel)
            yield from _kernarg_pointer(context, kernel)
        elif not orphans:  # or else one of those is most likely meant for it
            message = f"{kernel.name} has no metadata, so HIP cannot load it"
            hint = "list it in .amdgpu_metadata"
            yield context.finding(NAME, message, origin, hint, kernel=kernel, severity="warning")


def check_function(function: Function) -> Iterator[Diagnostic]:
    """Compares the metadata's counts of registers with those that a kernel's code uses."""
    kernel = function.kernel
    if kernel is None:
        return
    used = function.used_registers
    vgprs = ((used & reg.VGPRS) >> reg.V0).bit_length()
    sgprs = (used & function.isa.sgprs).bit_length()
    yield from _register_count(function.context, kernel, ".vgpr_count", "next_free_vgpr", vgprs)
    yield from _register_count(function.context, kernel, ".sgpr_count", "next_free_sgpr", sgprs)


def _register_count(context: LintContext, kernel: KernelInfo, key: str, field: str, used: int) -> Iterator[Diagnostic]:
    stated = get(kernel.metadata, key, used)
    if stated >= used:
        return
    declared = context.declared(kernel, field)
    if declared and used > declared:
        return  # that is a register-count
    message = f"the metadata gives {kernel.name} a {_in_words(key)} of {stated}, and its code uses {used}"
    origin = context.kernel_metadata_origin(kernel, key)
    if field == "next_free_sgpr":  # even 102 SGPRs leave room for the largest workgroup
        yield context.finding(NAME, message, origin, "raise it", kernel=kernel, severity="note")
    else:
        hint = "raise it: the runtime works out from it how large a workgroup can be"
        yield context.finding(NAME, message, origin, hint, kernel=kernel, severity="warning")


def _in_words(key: str) -> str:
    return key.removeprefix(".")


def _names_target(text: str, target: Target) -> bool:
    try:
        named = parse_target(text)
    except UsageError:
        return False
    return named.name == target.name and named.runs(target)


def _entries_without_kernel(context: LintContext, entries: list[Any]) -> Iterator[Diagnostic]:
    claimed = {id(kernel.metadata) for kernel in context.kernels}
    descriptors = [f"{kernel.symbol}.kd" for kernel in context.kernels]
    for index, entry in enumerate(entries):
        if id(entry) in claimed:
            continue
        symbol = str(entry[".symbol"])
        general_hint = "it must be the name after .amdhsa_kernel, with .kd added, and appear once"
        hint = did_you_mean(symbol, descriptors) or general_hint
        origin = context.metadata_origin(KERNELS_KEY, index, ".symbol")
        yield context.finding(NAME, f"the metadata's symbol {symbol} has no descriptor of its own", origin, hint)


def _against_descriptor(context: LintContext, kernel: KernelInfo) -> Iterator[Diagnostic]:
    descriptor = kernel.descriptor
    for key, field in _DESCRIPTOR_FIELDS.items():
        actual = descriptor.wave_size if field == "wavefront_size32" else descriptor[field]
        stated = get(kernel.metadata, key, actual)
        is_unsaid = field == "kernarg_size" and not actual  # a descriptor may leave that one out
        if stated == actual or is_unsaid:
            continue
        message = f"the metadata gives {kernel.name} a {_in_words(key)} of {stated:,}, and the descriptor {actual:,}"
        origin = context.kernel_metadata_origin(kernel, key)
        note = context.descriptor_note(kernel, field, Here("the descriptor's is here"))
        yield context.finding(NAME, message, origin, "make them equal", kernel=kernel, note=note)


def _workgroup_size(context: LintContext, kernel: KernelInfo) -> Iterator[Diagnostic]:
    largest = kernel.max_block or _MOST_WORK_ITEMS
    if largest > _MOST_WORK_ITEMS:
        key = ".max_flat_workgroup_size"
    elif kernel.required_block and prod(kernel.required_block) > largest:
        key = ".reqd_workgroup_size"
    else:
        return
    limit = min(largest, _MOST_WORK_ITEMS)
    message = f"the {_in_words(key)} of {kernel.name} is more than the {limit:,} work-items that a workgroup can have"
    yield context.finding(NAME, message, context.kernel_metadata_origin(kernel, key), kernel=kernel)


def _kernarg_pointer(context: LintContext, kernel: KernelInfo) -> Iterator[Diagnostic]:
    """A compiler leaves the pointer out where the kernel reads no argument, so its kernels are not reported."""
    field = "user_sgpr_kernarg_segment_ptr"
    has_arguments = any(not argument.is_hidden for argument in kernel.arguments)
    if has_arguments and not kernel.descriptor[field] and not kernel.is_compiled:
        message = f"{kernel.name} has arguments, and its descriptor gives it no pointer to them"
        origin = context.descriptor_origin(kernel, field)
        yield context.finding(NAME, message, origin, f"set .amdhsa_{field} 1", kernel=kernel, severity="warning")
