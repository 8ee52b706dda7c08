"""The counts of registers in a kernel's descriptor and metadata, for the new target and the rewrites' temporaries."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from gcnasm.codeobject.descriptor import ACCUM_OFFSET_GRANULE, RESERVED_SGPRS, SGPR_GRANULE, vgpr_granule
from gcnasm.codeobject.padding import align_up
from gcnasm.frontend.source import Line
from gcnasm.frontend.yaml_reader import YamlError
from gcnasm.isa import registers as reg
from gcnasm.porting.descriptors import WrittenDescriptor
from gcnasm.porting.instructions import Needs
from gcnasm.porting.plan import Plan
from gcnasm.porting.subject import Subject

_MORE = "the rewrites need more registers"
_NUMBER = re.compile(r"0x[0-9a-fA-F]+|\d+")
_COUNTS_BY_ITSELF = re.compile(r"\.amdgcn\.next_free_|\.kernel\.[vs]gpr_count")
_V2_METADATA_KEYS = {"v": "NumVGPRs", "s": "NumSGPRs"}
_SGPRS_FOR_VCC = 2


class _Counts(NamedTuple):
    """One past the highest register of each file."""

    v: int
    s: int
    a: int


def update_counts(
    descriptors: Sequence[WrittenDescriptor], needs: dict[str, Needs], subject: Subject, plan: Plan
) -> None:
    """Kernels whose descriptors come from one macro all get what any of them needs."""
    for descriptor in descriptors:
        sharing = [other for other in descriptors if other.opener.line == descriptor.opener.line]
        before = _Counts(*map(max, zip(*(_used(other, subject) for other in sharing), strict=True)))
        wanted = {letter: max(needs[other.kernel.name].counts.get(letter, 0) for other in sharing) for letter in "vs"}
        after = before._replace(v=max(before.v, wanted["v"]), s=max(before.s, wanted["s"]))
        uses_vcc = any(needs[other.kernel.name].uses_vcc for other in sharing)
        if descriptor.is_header:
            _update_header(descriptor, before, after, subject, plan)
        else:
            _update_directives(descriptor, before, after, subject)
            _update_metadata(descriptor, before, after, subject, plan)
            if uses_vcc and descriptor.line_of("reserve_vcc"):
                descriptor.set("reserve_vcc", 1, "the rewrites use vcc")


def _used(descriptor: WrittenDescriptor, subject: Subject) -> _Counts:
    """By the kernel as it was. Where that cannot be told, the SGPRs and VGPRs count as none, so that counts only rise."""
    function = subject.function_of(descriptor.kernel)
    used = function.used_registers if function else 0
    agprs = ((used & reg.AGPRS) >> reg.A0).bit_length()
    if subject.has_unknown_paths:
        agprs = max(agprs, descriptor.kernel.metadata.get(".agpr_count", 0))
    return _Counts(((used & reg.VGPRS) >> reg.V0).bit_length(), (used & reg.SGPRS).bit_length(), agprs)


def _at_least(descriptor: WrittenDescriptor, field: str, count: int) -> str:
    """The text of a field, raised to a count if it is less. An expression stays, so that it holds for other defines."""
    text = descriptor.text_of(field) or "0"
    value = descriptor.value_of(field)
    if _COUNTS_BY_ITSELF.search(text) or (value is not None and value >= count) or not count:
        return text
    return str(count) if _NUMBER.fullmatch(text) else f"max({text}, {count})"


def _raise(descriptor: WrittenDescriptor, field: str, count: int) -> None:
    text = _at_least(descriptor, field, count)
    if text != (descriptor.text_of(field) or "0"):
        descriptor.set(field, text, _MORE)


def _rounded_up(text: str, step: int) -> str:
    return (
        str(align_up(max(int(text, 0), 1), step))
        if _NUMBER.fullmatch(text)
        else f"(({text}) + {step - 1}) / {step} * {step}"
    )


def _sum(text: str, more: int) -> str:
    return str(int(text, 0) + more) if _NUMBER.fullmatch(text) else f"{text} + {more}"


def _update_directives(descriptor: WrittenDescriptor, before: _Counts, after: _Counts, subject: Subject) -> None:
    """Where AGPRs share the file, they begin at accum_offset, and next_free_vgpr counts both."""
    target = subject.isa.target
    reason = f"{target.name} keeps its AGPRs otherwise"
    more_vgprs = after.v if after.v > before.v else 0
    _raise(descriptor, "next_free_sgpr", after.s if after.s > before.s else 0)
    has_offset = descriptor.line_of("accum_offset") is not None
    if not target.unified_vgprs:
        if has_offset and after.a:
            descriptor.set("next_free_vgpr", _at_least(descriptor, "accum_offset", max(more_vgprs, after.a)), reason)
        else:
            _raise(descriptor, "next_free_vgpr", more_vgprs)
        descriptor.remove("accum_offset", reason)
    elif has_offset:
        offset = align_up(more_vgprs, ACCUM_OFFSET_GRANULE)
        _raise(descriptor, "accum_offset", offset)
        _raise(descriptor, "next_free_vgpr", offset + after.a if after.a and offset else more_vgprs)
    else:
        offset_text = _rounded_up(_at_least(descriptor, "next_free_vgpr", more_vgprs), ACCUM_OFFSET_GRANULE)
        descriptor.set("accum_offset", offset_text, f"{target.name} must be told where its AGPRs begin")
        if after.a:
            descriptor.set("next_free_vgpr", _sum(offset_text, after.a), reason)
        else:
            _raise(descriptor, "next_free_vgpr", more_vgprs)


def _update_metadata(
    descriptor: WrittenDescriptor, before: _Counts, after: _Counts, subject: Subject, plan: Plan
) -> None:
    kernel = descriptor.kernel
    vgprs = max(after.v, after.a)
    if subject.isa.target.unified_vgprs and after.a:
        vgprs = align_up(max(after.v, descriptor.value_of("accum_offset") or 0), ACCUM_OFFSET_GRANULE) + after.a
    reserved = max(kernel.sgprs - before.s, _SGPRS_FOR_VCC)
    sgprs = after.s + min(reserved, RESERVED_SGPRS) if after.s > before.s else 0
    for key, count in ((".vgpr_count", vgprs), (".sgpr_count", sgprs)):
        stated = kernel.metadata.get(key)
        if isinstance(stated, int) and stated < count and (line := _line_of_key(descriptor, key, subject)):
            _set_in_yaml(line, key, count, plan)


def _line_of_key(descriptor: WrittenDescriptor, key: str, subject: Subject) -> Line | None:
    with suppress(YamlError):
        if block := subject.declarations.metadata():
            entries = block.data.get("amdhsa.kernels", [])
            index = next(at for at, entry in enumerate(entries) if entry.get(".name") == descriptor.kernel.name)
            origin = block.origin(("amdhsa.kernels", index, key))
            lines = (statement.line for statement in subject.program.statements)
            return next(line for line in lines if (line.source.name, line.number) == (origin.file, origin.line))
    return None


def _set_in_yaml(line: Line, key: str, count: int, plan: Plan) -> None:
    """A number that is large enough stays."""
    for match in re.finditer(rf"{re.escape(key)}\s*:\s*([^\s,}}]+)", line.text):
        if not (_NUMBER.fullmatch(match[1]) and int(match[1], 0) >= count):
            plan.replace(line, *match.span(1), [str(count)], _MORE)


def _update_header(
    descriptor: WrittenDescriptor, before: _Counts, after: _Counts, subject: Subject, plan: Plan
) -> None:
    """A header counts each file twice: one by one, and in granules less one. Its SGPRs take in the reserved ones."""
    granule = vgpr_granule(subject.isa.target, subject.isa.wave_size)
    vgprs = max(after.v, descriptor.kernel.descriptor.accum_offset)
    if granule != vgpr_granule(subject.source_isa.target, subject.isa.wave_size):
        descriptor.set("granulated_workitem_vgpr_count", (vgprs - 1) // granule, "its VGPRs come in other granules")
    elif after.v > before.v:
        _raise(descriptor, "granulated_workitem_vgpr_count", (after.v - 1) // granule)
    grown = {}
    if after.v > before.v:
        grown["v"] = after.v
        _raise(descriptor, "workitem_vgpr_count", after.v)
    if after.s > before.s:
        grown["s"] = after.s + RESERVED_SGPRS
        _raise(descriptor, "granulated_wavefront_sgpr_count", (grown["s"] - 1) // SGPR_GRANULE)
        _raise(descriptor, "wavefront_sgpr_count", grown["s"])
    if (
        len(subject.original.kernels) == 1
    ):  # the old metadata only describes, and which entry is whose is not looked into
        for line in subject.program.source.lines():
            for letter, count in grown.items():
                _set_in_yaml(line, _V2_METADATA_KEYS[letter], count, plan)
