"""The modifiers of an instruction, as LLVM's assembler takes them and in the order in which LLVM prints them."""

from collections.abc import Callable, Iterable, Iterator
from enum import IntEnum

from gcnasm.isa.features import features_of
from gcnasm.isa.immediates import format_swizzle
from gcnasm.isa.instruction import SOURCE_INDEX, Instruction
from gcnasm.isa.lane_patterns import dpp_control
from gcnasm.isa.modifiers import OP_SEL_RESULT, SdwaSelect, SdwaUnused
from gcnasm.isa.operations import Trait
from gcnasm.isa.targets import Target

_OUTPUT_MULTIPLIERS = {1: "mul:2", 2: "mul:4", 3: "div:2"}  # by omod
_DATA_FORMATS = (
    "INVALID 8 16 8_8 32 16_16 10_11_11 11_11_10 10_10_10_2 2_10_10_10 8_8_8_8 32_32 16_16_16_16 32_32_32 32_32_32_32 "
    "RESERVED_15"
).split()
_NUMBER_FORMATS = "UNORM SNORM USCALED SSCALED UINT SINT RESERVED_6 FLOAT".split()
_DEFAULT_DATA_FORMAT = "8"
_DEFAULT_NUMBER_FORMAT = "UNORM"
_SCOPE_BITS = {"sc0": "glc", "nt": "slc", "sc1": "scc"}  # gfx942's names, and the fields that hold them
_SDWA_MODIFIERS: dict[str, type[IntEnum]] = {
    "dst_sel": SdwaSelect,
    "dst_unused": SdwaUnused,
    "src0_sel": SdwaSelect,
    "src1_sel": SdwaSelect,
}
_PERMLANE_FLAGS = {"bound_ctrl:1": 0b10, "fi:1": 0b01}  # these lie in op_sel's field
_LARGEST_DECIMAL_BITOP = 10  # LLVM prints a larger truth table in hexadecimal
_MOST_SOURCES = 3


def modifiers_of(inst: Instruction, target: Target) -> Iterable[str]:
    """Each that differs from its default, or that LLVM prints regardless."""
    if inst.encoding.name == "MIMG":
        return _image(inst, target)
    printer = _BY_ENCODING.get(inst.encoding.name)
    return printer(inst) if printer else ()


def has_image_tfe(inst: Instruction) -> bool:
    """Whether an image instruction has tfe set. Where its data may be in AGPRs, that bit says so instead."""
    data = inst.operand("data")
    may_be_agprs = data is not None and "a" in data.slot.takes
    return bool(inst.field("tfe")) and not may_be_agprs


def _flags(inst: Instruction, *names: str) -> list[str]:
    """The names of those fields that are set."""
    return [name for name in names if inst.field(name)]


def _accepted_flags(inst: Instruction, *names: str) -> list[str]:
    """The same, where the form takes them as modifiers."""
    return [name for name in names if inst.modifier(name)]


def _numbers(inst: Instruction, *names: str) -> list[str]:
    return [f"{name}:{inst.field(name)}" for name in names if inst.modifier(name)]


def _bit_list(name: str, bits: int, count: int, default: int = 0) -> list[str]:
    """A modifier such as `op_sel:[0,1]`, from the lowest `count` bits; or nothing, if those are the default's."""
    shown = (1 << count) - 1
    if (bits & shown) == (default & shown):
        return []
    digits = ",".join(str((bits >> position) & 1) for position in range(count))
    return [f"{name}:[{digits}]"]


def _vector_memory(inst: Instruction) -> Iterator[str]:
    if inst.form.has_own_format:
        yield from _buffer_format(inst)
    yield from _flags(inst, "idxen", "offen")
    if inst.offset and "offset" in inst.form.modifiers:
        yield f"offset:{inst.offset}"
    if inst.operation.has(Trait.FROM_LDS):
        yield "lds"
        yield from _cache_policy(inst)
    else:
        yield from _cache_policy(inst)
        yield from _accepted_flags(inst, "lds", "tfe")


def _buffer_format(inst: Instruction) -> Iterator[str]:
    data_format = _DATA_FORMATS[inst.field("dfmt")]
    number_format = _NUMBER_FORMATS[inst.field("nfmt")]
    parts = []
    if data_format != _DEFAULT_DATA_FORMAT:
        parts.append(f"BUF_DATA_FORMAT_{data_format}")
    if number_format != _DEFAULT_NUMBER_FORMAT:
        parts.append(f"BUF_NUM_FORMAT_{number_format}")
    if parts:
        yield f"format:[{','.join(parts)}]"


def _cache_policy(inst: Instruction) -> list[str]:
    if inst.form.modifiers & {"sc0", "sc1"}:
        return [name for name, field in _SCOPE_BITS.items() if inst.field(field)]
    return _flags(inst, "glc", "slc") + _accepted_flags(inst, "scc")


def _scalar_memory(inst: Instruction) -> Iterator[str]:
    if inst.operand("soffset"):
        yield f"offset:{inst.offset:#x}"
    yield from _accepted_flags(inst, "glc")


def _lds(inst: Instruction) -> Iterator[str]:
    if inst.operation.name != "ds_swizzle_b32":
        yield from _numbers(inst, "offset", "offset0", "offset1")
    elif inst.offset:
        yield f"offset:{format_swizzle(inst.offset)}"
    yield from _accepted_flags(inst, "gds")


def _image(inst: Instruction, target: Target) -> Iterator[str]:
    if inst.field("dmask"):
        yield f"dmask:{inst.field('dmask'):#x}"
    yield from _flags(inst, "unorm", "glc", "slc")
    if inst.field("a16"):
        yield "r128" if features_of(target).image_has_r128 else "a16"
    if has_image_tfe(inst):
        yield "tfe"
    yield from _flags(inst, "lwe", "da", "d16")


def _export(inst: Instruction) -> list[str]:
    return _flags(inst, "done", "compr", "vm")


def _source_count(inst: Instruction) -> int:
    return len([operand for operand in inst.operands if operand.slot.field in SOURCE_INDEX])


def _output_modifiers(inst: Instruction) -> list[str]:
    texts = _accepted_flags(inst, "clamp")
    if omod := inst.modifier("omod"):
        texts.append(_OUTPUT_MULTIPLIERS[omod])
    return texts


def _vop3(inst: Instruction) -> Iterator[str]:
    if "bitop3" in inst.form.modifiers:
        yield from _truth_table(inst)
    if inst.operation.has(Trait.SWAPS_LANES):
        yield from (text for text, bit in _PERMLANE_FLAGS.items() if inst.field("op_sel") & bit)
    yield from _accepted_flags(inst, "high")
    if inst.operation.has(Trait.INTERPOLATES):
        yield from _output_modifiers(inst) + _vop3_op_sel(inst)
    else:
        yield from _vop3_op_sel(inst) + _output_modifiers(inst)


def _truth_table(inst: Instruction) -> Iterator[str]:
    """That of v_bitop3, whose eight bits lie in the fields of three other modifiers."""
    table = inst.field("neg") | (inst.field("abs") << 3) | (inst.field("omod") << 6)
    if table > _LARGEST_DECIMAL_BITOP:
        yield f"bitop3:{table:#x}"
    elif table:
        yield f"bitop3:{table}"


def _vop3_op_sel(inst: Instruction) -> list[str]:
    """It is written with a bit for each source, and then the result's."""
    op_sel = inst.modifier("op_sel")
    if not op_sel:
        return []
    sources = _MOST_SOURCES if inst.operation.has(Trait.FOUR_SELECTS) else _source_count(inst)
    bits = op_sel & ((1 << sources) - 1)
    if op_sel & OP_SEL_RESULT:
        bits |= 1 << sources
    return _bit_list("op_sel", bits, sources + 1)


def _packed_or_matrix(inst: Instruction) -> Iterator[str]:
    modifiers = inst.form.modifiers
    sources = _source_count(inst)
    op_sel = inst.modifier("op_sel")
    if inst.encoding.name == "MAI_SCALE":  # it is written with three selects, and has only two scales
        sources = _MOST_SOURCES
        op_sel &= 0b11
    yield from _bit_list("op_sel", op_sel, sources)
    if "op_sel_hi" in modifiers:
        op_sel_hi = inst.field("op_sel_hi") | (inst.field("op_sel_hi2") << 2)
        default = 0b000 if inst.operation.has(Trait.MIXED) else 0b111
        yield from _bit_list("op_sel_hi", op_sel_hi, sources, default)
    if "neg_lo" in modifiers:
        yield from _bit_list("neg_lo", inst.field("neg"), sources)
    yield from _bit_list("neg_hi", inst.modifier("neg_hi"), sources)
    yield from _numbers(inst, "cbsz", "abid", "blgp")
    yield from _bit_list("neg", inst.modifier("neg"), _MOST_SOURCES)
    yield from _output_modifiers(inst)


def _sdwa(inst: Instruction) -> Iterator[str]:
    yield from _output_modifiers(inst)
    for modifier, choices in _SDWA_MODIFIERS.items():
        if modifier in inst.form.modifiers:
            value = inst.field(modifier)
            yield f"{modifier}:{choices(value).name if value < len(choices) else value}"


def _dpp(inst: Instruction) -> Iterator[str]:
    control = dpp_control(inst.field("dpp_ctrl"))
    yield control.text if control else f"invalid_dpp_ctrl:{inst.field('dpp_ctrl')}"
    yield f"row_mask:{inst.field('row_mask'):#x}"
    yield f"bank_mask:{inst.field('bank_mask'):#x}"
    if inst.field("bound_ctrl"):
        yield "bound_ctrl:1"


_BY_ENCODING: dict[str, Callable[[Instruction], Iterable[str]]] = {
    "SMEM": _scalar_memory,
    "DS": _lds,
    "EXP": _export,
    "VOP3": _vop3,
    **dict.fromkeys(("VOP3P", "MAI_SCALE"), _packed_or_matrix),
    **dict.fromkeys(("FLAT", "GLOBAL", "SCRATCH", "MUBUF", "MTBUF"), _vector_memory),
    **dict.fromkeys(("VOP1_SDWA", "VOP2_SDWA", "VOPC_SDWA"), _sdwa),
    **dict.fromkeys(("VOP1_DPP", "VOP2_DPP", "VOPC_DPP"), _dpp),
}
