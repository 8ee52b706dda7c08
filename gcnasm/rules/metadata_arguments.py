"""An argument overlaps another, is misaligned, has the wrong size for its kind or type, or lies past the kernarg size.

The runtime copies each argument to the offset that the metadata gives, and a host struct puts each at a multiple of
its size. Where those disagree, the kernel reads garbage.
"""

from collections.abc import Iterator

from gcnasm.codeobject import Argument, KernelInfo
from gcnasm.codeobject.metadata import declared_size
from gcnasm.codeobject.metadata_schema import HIDDEN_SIZES
from gcnasm.diagnostics import Diagnostic, Here
from gcnasm.rules.context import LintContext

NAME = "metadata-arguments"


def check(context: LintContext) -> Iterator[Diagnostic]:
    for kernel in context.kernels:
        last: Argument | None = None
        for index, argument in sorted(enumerate(kernel.arguments), key=lambda pair: pair[1].offset):
            if fault := _fault(kernel, index, last):
                origin = context.metadata_origin(*context.metadata_path(kernel), ".args", index, fault[0])
                yield context.finding(
                    NAME, f"{_label(argument)} of {kernel.name} {fault[1]}", origin, fault[2], kernel=kernel.name
                )
            last = argument if last is None or argument.offset + argument.size > last.offset + last.size else last
        end = last.offset + last.size if last else 0
        if end > kernel.kernarg_size and kernel.descriptor["kernarg_size"] in (0, kernel.kernarg_size):
            origin = context.metadata_origin(*context.metadata_path(kernel), ".kernarg_segment_size")
            field = (
                context.metadata_origin(
                    *context.metadata_path(kernel), ".args", kernel.arguments.index(last), ".offset"
                )
                if last
                else None
            )
            message = f"the arguments of {kernel.name} take {end} bytes, and its kernarg size is {kernel.kernarg_size}"
            yield context.finding(
                NAME,
                message,
                origin,
                f"make it {end}",
                kernel=kernel.name,
                related=field,
                note=Here("the last is here"),
            )


def _label(argument: Argument) -> str:
    return f"the argument {argument.name}" if argument.name else f"the {argument.kind} argument at {argument.offset}"


def _fault(kernel: KernelInfo, index: int, last: Argument | None) -> tuple[str, str, str] | None:
    """The field at fault, what is wrong, and the remedy."""
    argument = kernel.arguments[index]
    size = (
        8 if argument.is_pointer else HIDDEN_SIZES.get(argument.kind) or declared_size(kernel.metadata[".args"][index])
    )
    if size and argument.size != size:
        return ".size", f"has the size {argument.size}, and its kind or type takes {size}", f"make it {size}"
    alignment = size or (
        argument.size if argument.size in (2, 4) and not argument.type_name and argument.kind != "by_value" else 1
    )
    alignment = argument.size if argument.size in (4, 8) and alignment == 1 and argument.type else alignment
    if argument.offset % alignment:
        wanted = argument.offset + -argument.offset % alignment
        return ".offset", f"is at {argument.offset}, not a multiple of {alignment}", f"a host struct has it at {wanted}"
    if last and argument.offset < last.offset + last.size:
        return ".offset", f"starts inside {_label(last)}", f"the first free offset is {last.offset + last.size}"
    return None
