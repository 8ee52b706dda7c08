"""Code object v2 as v5: each `.amd_kernel_code_t` becomes a descriptor, and the old metadata today's."""

import math
from collections.abc import Iterator
from typing import Any

from gcnasm.codeobject import UNDECLARED, KernelInfo
from gcnasm.codeobject.kernel_code import DESCRIPTOR_DIRECTIVES, FIELDS, IGNORED, SYNONYMS, descriptor_fields
from gcnasm.codeobject.old_metadata import OldKernel, read_old_metadata
from gcnasm.diagnostics import did_you_mean
from gcnasm.frontend.declarations import raw_blocks
from gcnasm.frontend.expressions import try_evaluate
from gcnasm.frontend.signatures import descriptor_lines, kernel_metadata
from gcnasm.frontend.statements import FlatProgram, Kind, Statement, generated
from gcnasm.isa import Target

_METADATA = (".amd_amdgpu_hsa_metadata", ".amdgpu_code_object_metadata", ".amdgpu_runtime_metadata")
# What takes the place of each old directive. {} is its first operand.
DIRECTIVES = {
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


def translate(program: FlatProgram) -> list[dict[str, Any]]:
    """Rewrites the program's statements, and returns the kernels' metadata."""
    statements = program.statements
    changes: dict[int, list[Statement]] = {}
    described: dict[str, OldKernel] = {}
    for start, end in raw_blocks(statements, *_METADATA):
        changes |= {at: [] for at in range(start, end + 1)}
        try:
            described |= read_old_metadata("\n".join(one.text for one in statements[start + 1 : end]))
        except ValueError as error:
            program.reject(
                statements[start].finding("metadata-field", f"a number in this metadata cannot be read ({error})")
            )
    kernels = []
    for start, end in raw_blocks(statements, ".amd_kernel_code_t"):
        changes |= {at: [] for at in range(start, end + 1)}
        label = next((at for at in reversed(range(start)) if statements[at].kind is Kind.LABEL), None)
        if label is None:
            program.reject(statements[start].finding("syntax", ".amd_kernel_code_t must follow its kernel's label"))
            continue
        name, settings = statements[label].text[:-1], dict(_settings(statements[start + 1 : end], program))
        fields = descriptor_fields({key: value for key, (value, _) in settings.items()}, program.target)
        kernels.append(_metadata(name, fields, described.get(name, OldKernel()), program.target))
        lines = generated(descriptor_lines(name, fields), statements[start])
        sources = {
            f".amdhsa_{DESCRIPTOR_DIRECTIVES[key]}": origin
            for key, (_, origin) in settings.items()
            if key in DESCRIPTOR_DIRECTIVES
        }
        changes[start] = [one._replace(line=sources.get(one.head, one).line) for one in lines]
        changes[label] = [*generated([f".globl {name}", ".p2align 8"], statements[label]), statements[label]]
    for at, one in enumerate(statements):
        if one.kind is Kind.DIRECTIVE and one.text.startswith((".hsa", ".amd")) and one.head in DIRECTIVES:
            changes[at] = generated([text.replace("{}", one.rest) for text in DIRECTIVES[one.head]], one)
    if changes:
        statements[:] = [new for at, one in enumerate(statements) for new in changes.get(at, (one,))]
    return kernels


def _settings(lines: list[Statement], program: FlatProgram) -> Iterator[tuple[str, tuple[int, Statement]]]:
    for line in lines:
        key, _, text = (part.strip() for part in line.text.partition("="))
        key, value = SYNONYMS.get(key, key), try_evaluate(text, line.values)
        if key not in FIELDS and key not in IGNORED:
            hint = did_you_mean(key, [*FIELDS, *IGNORED, *SYNONYMS])
            program.reject(line.finding("syntax", f"{key} is not a field of .amd_kernel_code_t", hint))
        elif value is None:
            program.reject(line.finding("undefined-symbol", f"the value of {key} is not a constant here"))
        elif key.startswith("enable_sgpr_grid_workgroup_count") and value:
            program.reject(
                line.finding("syntax", f"{key} has no equal in code object v5", "read the dispatch packet instead")
            )
        else:
            yield key, (value, line)


def kernel_entry(name: str, fields: dict[str, int], kernel: KernelInfo, target: Target) -> dict[str, Any]:
    """Today's metadata for a kernel of a v2 binary."""
    old = OldKernel(kernel.metadata.get(".args", []), list(kernel.required_block or ()), kernel.max_block or 0)
    return _metadata(name, fields, old, target)


def _metadata(name: str, fields: dict[str, int], old: OldKernel, target: Target) -> dict[str, Any]:
    arguments = old.arguments
    end = arguments[-1][".offset"] + arguments[-1][".size"] if arguments else 0
    size = fields["kernarg_size"] = max(fields["kernarg_size"], old.kernarg_size, end)
    if size and not arguments:  # HIP passes on only what is declared
        arguments = [{".name": UNDECLARED, ".offset": 0, ".size": size, ".value_kind": "by_value"}]
    block = old.block if len(old.block) == 3 and all(old.block) else []
    largest = max(old.largest_block, math.prod(block)) if block else old.largest_block or 1024
    return kernel_metadata(name, fields, target, arguments, largest, block)
