"""An argument overlaps another, is misaligned, has the wrong size for its kind or type, or lies past the kernarg size.

The runtime copies each argument to the offset that the metadata gives, and a host struct puts each at a multiple of
its size. Where those disagree, the kernel reads the wrong bytes. A struct can be packed, as Tensile's are, so an offset
that is only a multiple of 4 is a warning.

For example, with a pointer after an `int`:

    .args: [{.offset: 0, .size: 4, .value_kind: by_value}, {.offset: 4, .size: 8, .value_kind: global_buffer}]

Write instead:

    .args: [{.offset: 0, .size: 4, .value_kind: by_value}, {.offset: 8, .size: 8, .value_kind: global_buffer}]
"""

from collections.abc import Iterator
from typing import NamedTuple

from gcnasm.codeobject import Argument, KernelInfo
from gcnasm.codeobject.metadata import declared_size
from gcnasm.codeobject.metadata_schema import HIDDEN_SIZES
from gcnasm.codeobject.padding import align_up
from gcnasm.diagnostics import Diagnostic, Here, Severity
from gcnasm.rules.context import LintContext

NAME = "metadata-arguments"
_POINTER_BYTES = 8
_SCALAR_LOAD_ALIGNMENT = 4  # bytes


class _Fault(NamedTuple):
    """What is wrong with one argument."""

    key: str  # of the metadata's field that is at fault
    description: str
    hint: str
    severity: Severity = "error"


def check(context: LintContext) -> Iterator[Diagnostic]:
    for kernel in context.kernels:
        arguments = kernel.arguments
        furthest: Argument | None = None  # of those so far, the one that ends last
        for index in sorted(range(len(arguments)), key=lambda index: arguments[index].offset):
            argument = arguments[index]
            if fault := _fault(argument, _proper_size(kernel, index), furthest):
                message = f"{_label(argument)} of {kernel.name} {fault.description}"
                origin = context.kernel_metadata_origin(kernel, ".args", index, fault.key)
                yield context.finding(NAME, message, origin, fault.hint, kernel=kernel, severity=fault.severity)
            if furthest is None or _end(argument) > _end(furthest):
                furthest = argument
        # If the descriptor has another size, that is a metadata-mismatch.
        sizes_agree = kernel.descriptor["kernarg_size"] in (0, kernel.kernarg_size)
        if furthest and _end(furthest) > kernel.kernarg_size and sizes_agree:
            yield _past_the_end(context, kernel, furthest)


def _past_the_end(context: LintContext, kernel: KernelInfo, last: Argument) -> Diagnostic:
    message = f"the arguments of {kernel.name} take {_end(last)} bytes, and its kernarg size is {kernel.kernarg_size}"
    origin = context.kernel_metadata_origin(kernel, ".kernarg_segment_size")
    last_origin = context.kernel_metadata_origin(kernel, ".args", kernel.arguments.index(last), ".offset")
    note = last_origin.note(Here("the last is here")) if last_origin else None
    return context.finding(NAME, message, origin, f"make it {_end(last)}", kernel=kernel, note=note)


def _end(argument: Argument) -> int:
    return argument.offset + argument.size


def _label(argument: Argument) -> str:
    return f"the argument {argument.name}" if argument.name else f"the {argument.kind} argument at {argument.offset}"


def _proper_size(kernel: KernelInfo, index: int) -> int | None:
    """The size that an argument's kind or type gives it, if either does."""
    argument = kernel.arguments[index]
    if argument.is_pointer:
        return _POINTER_BYTES
    return HIDDEN_SIZES.get(argument.kind) or declared_size(kernel.metadata[".args"][index])


def _guessed_alignment(argument: Argument) -> int:
    """The alignment of an argument with no proper size. It is 1 wherever that may be a struct of bytes."""
    if argument.size in (2, 4) and not argument.type_name and argument.kind != "by_value":
        return argument.size
    if argument.size in (4, 8) and argument.type:
        return argument.size
    return 1


def _fault(argument: Argument, proper_size: int | None, furthest: Argument | None) -> _Fault | None:
    if proper_size and argument.size != proper_size:
        description = f"has the size {argument.size}, and its kind or type takes {proper_size}"
        return _Fault(".size", description, f"make it {proper_size}")
    if furthest and argument.offset < _end(furthest):
        return _Fault(".offset", f"starts inside {_label(furthest)}", f"the first free offset is {_end(furthest)}")
    alignment = proper_size or _guessed_alignment(argument)
    if argument.offset % alignment:
        description = f"is at {argument.offset}, not a multiple of {alignment}"
        hint = f"a host struct has it at {align_up(argument.offset, alignment)}, unless it is packed"
        return _Fault(".offset", description, hint, "error" if argument.offset % _SCALAR_LOAD_ALIGNMENT else "warning")
    return None
