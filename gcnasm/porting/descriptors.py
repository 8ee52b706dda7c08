"""A kernel's descriptor as the source has it, in `.amdhsa_` directives or in a header of code object v2."""

import re
from collections.abc import Iterator
from functools import cached_property

from gcnasm.codeobject import KernelInfo
from gcnasm.codeobject.kernel_code import DESCRIPTOR_DIRECTIVES, SYNONYMS
from gcnasm.frontend import Statement
from gcnasm.frontend.expressions import try_evaluate
from gcnasm.frontend.source import Line, indentation
from gcnasm.porting.document import Edit
from gcnasm.porting.plan import Plan
from gcnasm.porting.subject import Subject, key_of
from gcnasm.porting.written import span_of

_V2_OPENER = ".amd_kernel_code_t"
_V2_CLOSER = ".end_amd_kernel_code_t"
_V2_KEYS = {directive: key for key, directive in DESCRIPTOR_DIRECTIVES.items()}
_BEFORE_VALUE = re.compile(r"\s*[\w.]+\s*=?\s*")


class WrittenDescriptor:
    """A field goes by the name of its directive without `.amdhsa_`, or in a header by its key there."""

    def __init__(self, kernel: KernelInfo, subject: Subject, plan: Plan) -> None:
        self.kernel = kernel
        self._subject = subject
        self._plan = plan
        self._directives = subject.declarations.descriptors.get(kernel.symbol, {})

    @property
    def opener(self) -> Statement:
        return self._directives["kernel"]

    @property
    def is_written(self) -> bool:
        """A signature's is not: gcnasm makes that for each target."""
        return bool(self._directives) and self.kernel.symbol not in self._subject.program.signatures

    @property
    def is_header(self) -> bool:
        return _V2_OPENER in self.opener.line.text

    @property
    def has_branch_for_new_target(self) -> bool:
        """Whether the source's own conditions give the new target other directives."""
        declarations = self._subject.original.declarations
        assert declarations
        old = declarations.descriptors.get(self.kernel.symbol, {})
        return {key_of(each.line) for each in old.values()} != {key_of(each.line) for each in self._directives.values()}

    @cached_property
    def header(self) -> list[Line]:
        """Its lines after the first, with the closing one."""
        return list(self._header_lines())

    def line_of(self, field: str) -> Line | None:
        if not self.is_header:
            return self._directives[field].line if field in self._directives else None
        key = _V2_KEYS.get(field, field)
        keys = ((line, line.text.partition("=")[0].strip()) for line in self.header)
        return next((line for line, written in keys if SYNONYMS.get(written, written) == key), None)

    def text_of(self, field: str) -> str | None:
        """Its value, as it is written."""
        line = self.line_of(field)
        return line.text[_value_start(line) :] if line else None

    def value_of(self, field: str) -> int | None:
        """If that is known before assembly."""
        if self.is_header:
            return try_evaluate(self.text_of(field) or "", {})
        return self._subject.declarations.value(self.kernel.symbol, field)

    def set(self, field: str, value: int | str, reason: str) -> None:
        line = self.line_of(field)
        if line is None:
            self._add(field, value, reason)
        elif self.value_of(field) != value:
            self._plan.replace(line, _value_start(line), len(line.text), [str(value)], reason)

    def remove(self, field: str, reason: str) -> None:
        """A header has every field on every target, so there it becomes 0."""
        line = self.line_of(field)
        if line and self.is_header:
            self.set(field, 0, reason)
        elif line:
            self._plan.replace(line, *span_of(line), [], reason)

    def _add(self, field: str, value: int | str, reason: str) -> None:
        others = self.header[:-1] if self.is_header else [each.line for each in list(self._directives.values())[1:]]
        indent = others[0].text[: indentation(others[0].text)] if others else "  "
        text = f"{_V2_KEYS.get(field, field)} = {value}" if self.is_header else f".amdhsa_{field} {value}"
        self._plan.add(Edit.following(self.opener.line, [indent + text]), reason)

    def _header_lines(self) -> Iterator[Line]:
        opener = self.opener.line
        for line in opener.source.lines():
            if line.number > opener.number:
                yield line
                if _V2_CLOSER in line.text:
                    return


def _value_start(line: Line) -> int:
    before = _BEFORE_VALUE.match(line.text)
    return before.end() if before else 0


def drop_unknown_directives(descriptor: WrittenDescriptor, subject: Subject, plan: Plan) -> None:
    """Deletes those that the new target's assembler would refuse, if the kernel can do without them."""
    if descriptor.is_header:
        return
    target = subject.isa.target
    may_have_xnack = "xnack" in target.modes and target.xnack is not False
    has_directive = {
        "tg_split": target.unified_vgprs,
        "reserve_flat_scratch": not target.architected_scratch,
        "reserve_xnack_mask": "xnack" in target.modes and descriptor.value_of("reserve_xnack_mask") == may_have_xnack,
        "fp16_overflow": subject.isa.features.has_fp16_overflow_mode,
    }
    for field, is_known in has_directive.items():
        if is_known:
            continue
        if field == "fp16_overflow" and descriptor.value_of(field):
            plan.refuse(descriptor.opener, f"{target.name} has no mode in which an f16 that overflows saturates")
        descriptor.remove(field, f"{target.name} has no such setting, or settles it by the target's id")
