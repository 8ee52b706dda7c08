"""Translates a source for code object v2 into one for v5.

Each `.amd_kernel_code_t` becomes a descriptor, the old metadata becomes today's, and the old directives are replaced.
"""

import math
from typing import Any, NamedTuple

from gcnasm.codeobject import UNDECLARED, KernelInfo
from gcnasm.codeobject.kernel_code import DESCRIPTOR_DIRECTIVES, FIELDS, IGNORED, SYNONYMS, descriptor_fields
from gcnasm.codeobject.old_metadata import OldKernel, read_old_metadata
from gcnasm.diagnostics import did_you_mean
from gcnasm.frontend.expressions import try_evaluate
from gcnasm.frontend.kernel_text import ALIGN_ENTRY, MOST_WORK_ITEMS, descriptor_lines, kernel_metadata
from gcnasm.frontend.statements import FlatProgram, Kind, RawBlock, Statement, generated
from gcnasm.isa import Target

_METADATA_BLOCKS = (".amd_amdgpu_hsa_metadata", ".amdgpu_code_object_metadata", ".amdgpu_runtime_metadata")
# What takes the place of each old directive. {} is its operand.
_DIRECTIVES = {
    ".hsa_code_object_version": (),
    ".hsa_code_object_isa": (),
    ".amd_amdgpu_isa": (),
    ".amdgpu_hsa_kernel": (".globl {}", ".type {},@function"),
    ".amdgpu_hsa_module_global": (),
    ".amdgpu_hsa_program_global": (".globl {}",),
    ".hsatext": (".text",),
    ".hsadata_global_agent": (".data",),
    ".hsadata_global_program": (".data",),
    ".hsarodata_readonly_agent": (".section .rodata",),
}

# What takes the place of a statement, by its position. They are all applied at the end, so that positions stay true.
_Edits = dict[int, list[Statement]]


class _Setting(NamedTuple):
    """One line of an `.amd_kernel_code_t`."""

    value: int
    statement: Statement


def translate_v2(program: FlatProgram) -> list[dict[str, Any]]:
    """Rewrites the program's statements, and gives the metadata of each kernel that it has translated."""
    edits: _Edits = {}
    described = _take_old_metadata(program, edits)
    kernels = []
    for block in program.raw_blocks(".amd_kernel_code_t"):
        if metadata := _translate_kernel(block, program, described, edits):
            kernels.append(metadata)
    _replace_directives(program, edits)
    if edits:
        edited = []
        for position, statement in enumerate(program.statements):
            edited += edits.get(position, [statement])
        program.statements = edited
    return kernels


def _delete(block: RawBlock, edits: _Edits) -> None:
    for position in block.positions:
        edits[position] = []


def _take_old_metadata(program: FlatProgram, edits: _Edits) -> dict[str, OldKernel]:
    """Deletes the blocks of old metadata, and gives what they say of each kernel."""
    described: dict[str, OldKernel] = {}
    for block in program.raw_blocks(*_METADATA_BLOCKS):
        _delete(block, edits)
        try:
            described |= read_old_metadata(block.text)
        except ValueError as error:
            message = f"a number in this metadata cannot be read ({error})"
            program.reject(block.opener.finding("metadata-field", message))
    return described


def _translate_kernel(
    block: RawBlock, program: FlatProgram, described: dict[str, OldKernel], edits: _Edits
) -> dict[str, Any] | None:
    """Puts a descriptor in place of an `.amd_kernel_code_t`, and gives the kernel's metadata."""
    _delete(block, edits)
    for label_position in reversed(range(block.positions.start)):
        label = program.statements[label_position]
        if name := label.label:
            break
    else:
        program.reject(block.opener.finding("syntax", ".amd_kernel_code_t must follow its kernel's label"))
        return None
    edits[label_position] = [*generated([f".globl {name}", ALIGN_ENTRY], label), label]

    settings = _read_settings(block, program)
    fields = descriptor_fields({key: setting.value for key, setting in settings.items()}, program.target)
    metadata = _metadata_of(name, fields, described.get(name, OldKernel()), program.target)
    descriptor = generated(descriptor_lines(name, fields), block.opener)
    edits[block.positions.start] = _at_their_settings(descriptor, settings)
    return metadata


def _at_their_settings(descriptor: list[Statement], settings: dict[str, _Setting]) -> list[Statement]:
    """A descriptor's directives, each with the line of the setting that it comes from, for the sake of findings."""
    lines = {}
    for key, setting in settings.items():
        if key in DESCRIPTOR_DIRECTIVES:
            lines[f".amdhsa_{DESCRIPTOR_DIRECTIVES[key]}"] = setting.statement.line
    return [directive._replace(line=lines.get(directive.head, directive.line)) for directive in descriptor]


def _read_settings(block: RawBlock, program: FlatProgram) -> dict[str, _Setting]:
    """The valid lines of an `.amd_kernel_code_t`, by the usual name of each one's field."""
    settings = {}
    for line in block.lines:
        written_key, _, text = line.text.partition("=")
        key = SYNONYMS.get(written_key.strip(), written_key.strip())
        value = try_evaluate(text.strip(), line.values)
        if key not in FIELDS and key not in IGNORED:
            hint = did_you_mean(key, [*FIELDS, *IGNORED, *SYNONYMS])
            program.reject(line.finding("syntax", f"{key} is not a field of .amd_kernel_code_t", hint))
        elif value is None:
            program.reject(line.finding("undefined-symbol", f"the value of {key} is not a constant here"))
        elif key.startswith("enable_sgpr_grid_workgroup_count") and value:
            message = f"{key} has no equal in code object v5"
            program.reject(line.finding("syntax", message, "read the dispatch packet instead"))
        else:
            settings[key] = _Setting(value, line)
    return settings


def _replace_directives(program: FlatProgram, edits: _Edits) -> None:
    for position, statement in enumerate(program.statements):
        may_be_old = statement.text.startswith((".hsa", ".amd")) and statement.kind is Kind.DIRECTIVE
        if may_be_old and statement.head in _DIRECTIVES:
            lines = [template.replace("{}", statement.rest) for template in _DIRECTIVES[statement.head]]
            edits[position] = generated(lines, statement)


def kernel_entry(name: str, fields: dict[str, int], kernel: KernelInfo, target: Target) -> dict[str, Any]:
    """Today's metadata for a kernel of a v2 binary. It may raise `kernarg_size` in the descriptor's `fields`."""
    old = OldKernel(kernel.metadata.get(".args", []), list(kernel.required_block or ()), kernel.max_block or 0)
    return _metadata_of(name, fields, old, target)


def _metadata_of(name: str, fields: dict[str, int], old: OldKernel, target: Target) -> dict[str, Any]:
    """Today's metadata for an old kernel. It raises `kernarg_size` in `fields` to cover all the arguments."""
    arguments = old.arguments
    end_of_arguments = arguments[-1][".offset"] + arguments[-1][".size"] if arguments else 0
    kernarg_size = max(fields["kernarg_size"], old.kernarg_size, end_of_arguments)
    fields["kernarg_size"] = kernarg_size
    if kernarg_size and not arguments:  # HIP passes on only what is declared
        arguments = [{".name": UNDECLARED, ".offset": 0, ".size": kernarg_size, ".value_kind": "by_value"}]
    if len(old.block) == 3 and all(old.block):
        required_block = old.block
        largest_block = max(old.largest_block, math.prod(required_block))
    else:
        required_block = []
        largest_block = old.largest_block or MOST_WORK_ITEMS
    return kernel_metadata(name, fields, target, arguments, largest_block=largest_block, required_block=required_block)
