"""The places where a source names its target."""

import re

from gcnasm.frontend import Kind
from gcnasm.frontend.declared_target import TARGET_COMMENT
from gcnasm.frontend.source import Line
from gcnasm.isa import Target
from gcnasm.porting.document import Edit
from gcnasm.porting.plan import OFFER_OF_EXPANSION, Plan
from gcnasm.porting.subject import Subject

_TARGET_ID = re.compile(r"gfx[\w-]+(?::\w+[-+]|\+[a-z-]+)*")
_DECLARATIONS = (".amdgcn_target", "amdhsa.target")
_V2_ISA = re.compile(r"\.hsa_code_object_isa\s+((\d+)\s*,\s*(\d+)\s*,\s*(\d+))")
_V2_VERSION = re.compile(r"amd_machine_version_(major|minor|stepping)\s*=\s*(\d+)")
_PARTS = ("major", "minor", "stepping")


def rename_target(subject: Subject, plan: Plan) -> None:
    program = subject.program
    target = subject.isa.target
    reason = f"it is now for {target}"
    for statement in program.statements:
        if statement.kind is Kind.INSTRUCTION or not statement.text.lstrip().startswith(_DECLARATIONS):
            continue
        if subject.is_for_new_target(statement.line) or statement.line.text.lstrip().startswith(".kernel"):
            continue
        if found := _TARGET_ID.search(statement.line.text):
            plan.replace(statement.line, *found.span(), [str(target)], reason)
        elif not subject.has_branches_for_new_target:
            plan.refuse(statement, "the target's name here comes from an argument", OFFER_OF_EXPANSION)

    for number, row in enumerate(program.source.rows, 1):
        if comment := TARGET_COMMENT.match(row):
            plan.add(Edit(program.source, number, *comment.span(1), (str(target),)), reason)
    for source in program.sources:
        if "_isa" in source.text or "amd_machine_version" in source.text:
            _rename_in_v2(source.lines(), program.target, target, plan, reason)


def _rename_in_v2(lines: list[Line], old: Target, new: Target, plan: Plan, reason: str) -> None:
    """A source that names the new target too chooses between them itself."""
    declared = {line: found for line in lines if (found := _V2_ISA.search(line.text))}
    versions = {line: tuple(map(int, found.groups()[1:])) for line, found in declared.items()}
    if new.version in versions.values():
        return
    for line in lines:
        if versions.get(line) == old.version:
            plan.replace(line, *declared[line].span(1), [",".join(map(str, new.version))], reason)
        elif found := _V2_VERSION.search(line.text):
            number = new.version[_PARTS.index(found[1])]
            if int(found[2]) != number:
                plan.replace(line, *found.span(2), [str(number)], reason)
