"""From a source and its options to a flat program: the front end's passes, in their order."""

from dataclasses import replace
from typing import Any

from gcnasm.diagnostics import AssemblyError, fold
from gcnasm.frontend.causes import Causes, once_for_each_name
from gcnasm.frontend.declared_target import find_target, settle_target
from gcnasm.frontend.dialects.code_object_v2 import translate_v2
from gcnasm.frontend.dialects.descriptors import check_descriptors_end, check_sgpr_counts, spell_out_instprefsize
from gcnasm.frontend.dialects.foreign import foreign_dialect
from gcnasm.frontend.dialects.old_spellings import modernise_spellings
from gcnasm.frontend.flipped_bits import label_flips
from gcnasm.frontend.macros import expand_lines
from gcnasm.frontend.options import Options
from gcnasm.frontend.sizes import check_sizes
from gcnasm.frontend.source import Body, Source, body_of
from gcnasm.frontend.statements import FlatProgram, generated
from gcnasm.frontend.wave_sizes import settle_wave_sizes
from gcnasm.frontend.yaml_writer import metadata_block
from gcnasm.isa import Target

_METADATA_VERSION = [1, 2]  # that of code object v5


def expand(source: Source, target: Target | None, options: Options, preprocessed: Body | None = None) -> FlatProgram:
    """Makes a flat program of a source, or of the lines that the C preprocessor made of it.

    Faults in the source are in the program's findings. Raises NoTarget if no target is given or named, and
    AssemblyError for a file that cannot be read as assembly at all.
    """
    lines = _lines_to_expand(source, options, preprocessed)
    target = target or find_target(source, lines, options)
    expansion = expand_lines(lines, target, options.include_dirs, options.wave_size, options.as_if_for, options.reader)
    program = FlatProgram(
        source,
        target,
        expansion.statements,
        expansion.findings,
        defined=expansion.symbols.names(),
        constants=dict(expansion.symbols),
        complete=not any(finding.severity == "error" for finding in expansion.findings),
        has_lost_text=expansion.has_lost_text,
        unclosed=expansion.unclosed,
        sources=[source, *expansion.files.sources],
        input_files=[path for path in (source.path, *expansion.files.paths) if path],
        included=expansion.files.included,
        branches_taken=expansion.branches_taken,
        signatures=expansion.signatures,
        kernels_of_any_block=expansion.kernels_of_any_block,
    )
    _keep_causes(program)
    check_sizes(program)
    check_descriptors_end(program)
    label_flips(program)
    spell_out_instprefsize(program)
    check_sgpr_counts(program)
    modernise_spellings(program)
    settle_target(program)
    v2_kernels = translate_v2(program)
    _add_metadata(program, v2_kernels + expansion.kernels)
    settle_wave_sizes(program, options)
    program.findings = fold(replace(finding, target=str(program.target)) for finding in program.findings)
    return program


def named_target(source: Source, options: Options, preprocessed: Body | None = None) -> Target:
    """The target that a source names. Raises NoTarget if it names none."""
    return find_target(source, _lines_to_expand(source, options, preprocessed), options)


def _lines_to_expand(source: Source, options: Options, preprocessed: Body | None) -> Body:
    """What the expander reads: the definitions of -D, then the source."""
    body = options.reader.lines_of(source, preprocessed)
    if finding := foreign_dialect(body):
        raise AssemblyError([finding])
    return body_of(options.prelude()) + body


def _keep_causes(program: FlatProgram) -> None:
    """Drops the errors about symbols whose definitions an earlier error may have cost."""
    causes = Causes(program)
    kept = []
    has_error = False
    for finding in program.findings:
        if not (has_error and finding.rule == "undefined-symbol" and causes.may_be_lost(finding.variety)):
            kept.append(causes.at_its_source(finding))
        has_error = has_error or finding.severity == "error"
    program.findings = once_for_each_name(fold(kept))


def _add_metadata(program: FlatProgram, kernels: list[dict[str, Any]]) -> None:
    """Adds the metadata of the kernels that gcnasm describes itself. A code object has one block for all."""
    if not kernels:
        return
    for block in program.raw_blocks(".amdgpu_metadata"):
        message = "this source has metadata of its own, and also kernels whose metadata gcnasm writes"
        program.reject(block.opener.finding("syntax", message, "put them in separate files"))
    descriptors = (statement for statement in program.statements if statement.text.startswith(".amdhsa_kernel"))
    first_descriptor = next(descriptors, None)
    if first_descriptor is None:  # the expansion was cut short at a limit
        return
    lines = metadata_block({"amdhsa.version": _METADATA_VERSION, "amdhsa.kernels": kernels})
    program.statements += generated(lines, first_descriptor)
