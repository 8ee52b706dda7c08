"""Settles how many lanes the waves of each kernel have. On RDNA that sets the width of every lane mask."""

from gcnasm.diagnostics import Diagnostic
from gcnasm.frontend.declarations import Declarations
from gcnasm.frontend.options import Options
from gcnasm.frontend.statements import FlatProgram, WaveSizeChange, generated
from gcnasm.isa import features_of

_FIELD = "wavefront_size32"


def settle_wave_sizes(program: FlatProgram, options: Options) -> None:
    """A kernel has the size that its descriptor gives, or else the one that was asked for, or else the target's usual."""
    target = program.target
    if not features_of(target).has_wave32:
        if options.wave_size not in (None, target.wave_size) and not options.source_may_override:
            message = (
                f"{target.name} has only waves of {target.wave_size} lanes, and {options.wave_size} were asked for"
            )
            program.reject(Diagnostic("wave-size", message, path=program.source.name))
        return

    default = options.wave_size or target.wave_size
    declarations = Declarations(program)
    sizes = {}
    for kernel, fields in declarations.descriptors.items():
        is_wave32 = declarations.value(kernel, _FIELD)
        sizes[kernel] = default if is_wave32 is None else 32 if is_wave32 else 64
        if sizes[kernel] != default and options.wave_size and not options.source_may_override:
            message = f"{kernel} declares waves of {sizes[kernel]} lanes, and {default} were asked for"
            hint = "ask for no wave size, or take the kernel's own out"
            program.findings.append(fields[_FIELD].finding("wave-size", message, hint))
        if _FIELD not in fields and default != target.wave_size:
            after = program.statements.index(fields["kernel"]) + 1
            program.statements[after:after] = generated([f".amdhsa_{_FIELD} 0"], fields["kernel"])

    if not sizes and (stray := declarations.stray_value(_FIELD)) is not None:  # its .amdhsa_kernel may be misspelt
        default = 32 if stray else 64
    if len(set(sizes.values())) <= 1:
        program.wave_sizes = [WaveSizeChange(0, next(iter(sizes.values()), default))]
        return
    labels = ((position, statement.label) for position, statement in enumerate(program.statements))
    changes = [WaveSizeChange(position, sizes[label]) for position, label in labels if label in sizes]
    program.wave_sizes = [WaveSizeChange(0, changes[0].wave_size if changes else default), *changes]
