"""The matrix unit: which pipeline an instruction uses, and for how long. The counts are those of LLVM's SISchedule.td."""

from gcnasm.isa.features import Features
from gcnasm.isa.instruction import Instruction
from gcnasm.isa.modifiers import FORMAT_FIELDS, MatrixFormat
from gcnasm.isa.operations import Operation


def is_dgemm(operation: Operation) -> bool:
    """Whether it multiplies matrices of f64."""
    return operation.matrix is not None and operation.matrix.a == "f64"


def is_xdl(operation: Operation, features: Features) -> bool:
    """Whether it multiplies matrices in the XDL pipeline, which is the one for narrow types."""
    if operation.matrix is None or is_dgemm(operation):
        return False
    return not (operation.matrix.a == "f32" and features.matrix_runs_f32_apart)


def passes(inst: Instruction, features: Features) -> int:
    """How many passes a matrix instruction takes."""
    shape = inst.operation.matrix
    assert shape is not None
    if is_dgemm(inst.operation):
        if shape.m == 4:
            return 4
        return 16 if features.matrix_f64_takes_16_passes else 8
    is_halved = (
        features.matrix_halves_one_block_passes
        and shape.blocks == 1
        and is_xdl(inst.operation, features)
        and not _chooses_8_bit_floats(inst)
    )
    return shape.m // 4 if is_halved else shape.m // 2


def _chooses_8_bit_floats(inst: Instruction) -> bool:
    """Whether it is an instruction that takes floats of 8, 6 or 4 bits, and has A or B in 8."""
    if not inst.form.chooses_matrix_formats:
        return False
    return any(inst.field(name) in (MatrixFormat.FP8, MatrixFormat.BF8) for name in FORMAT_FIELDS.values())
