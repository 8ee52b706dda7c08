"""The modifiers of an instruction, as LLVM's assembler takes them and in the order in which LLVM prints them."""

from collections.abc import Callable, Iterable, Iterator
from enum import IntEnum

from gcnasm.isa.features import features_of
from gcnasm.isa.images import DIMENSIONS, has_tfe
from gcnasm.isa.immediates import format_swizzle
from gcnasm.isa.instruction import SOURCE_INDEX, Instruction
from gcnasm.isa.lane_patterns import dpp8_choices, dpp_control
from gcnasm.isa.modifiers import OP_SEL_RESULT, SdwaSelect, SdwaUnused
from gcnasm.isa.operations import Direction, Event, Trait, Unit
from gcnasm.isa.symbols import symbols
from gcnasm.isa.tables import Role
from gcnasm.isa.targets import Target

_OUTPUT_MULTIPLIERS = {1: "mul:2", 2: "mul:4", 3: "div:2"}  # by omod
_DATA_FORMATS = (
    "INVALID 8 16 8_8 32 16_16 10_11_11 11_11_10 10_10_10_2 2_10_10_10 8_8_8_8 32_32 16_16_16_16 32_32_32 32_32_32_32 "
    "RESERVED_15"
).split()
_NUMBER_FORMATS = "UNORM SNORM USCALED SSCALED UINT SINT RESERVED_6 FLOAT".split()
_DEFAULT_DATA_FORMAT = "8"
_DEFAULT_NUMBER_FORMAT = "UNORM"
_DEFAULT_FORMAT = 1
_SCOPES = ("CU", "SE", "DEV", "SYS")  # gfx12's, as are the temporal hints. See RDNA4 manual 4.1.1
_TEMPORAL_HINTS = {
    Direction.LOAD: dict(enumerate(("NT", "HT", "LU", "NT_RT", "RT_NT", "NT_HT"), start=1)),
    Direction.STORE: dict(enumerate(("NT", "HT", "WB", "NT_RT", "RT_NT", "NT_HT", "NT_WB"), start=1)),
    Direction.ATOMIC: {1: "RETURN", 2: "NT", 3: "NT_RETURN", 4: "CASCADE_RT", 6: "CASCADE_NT"},
}
_BYPASSING_HINT = 3  # of a load or store, if its scope is SYS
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


def modifiers_of(inst: Instruction, target: Target) -> Iterator[str]:
    """Each that differs from its default, or that LLVM prints regardless."""
    access = inst.operation.memory
    if access and access.image:
        yield from _image(inst, target)
    elif inst.form.has_own_format:
        yield from _buffer_format(inst, target)
    if printer := _BY_ENCODING.get(inst.form.encoding.removesuffix("_DPP")):
        yield from printer(inst)
    if inst.form.is_dpp:
        yield from _dpp(inst)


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
    yield from _flags(inst, "idxen", "offen")
    if inst.offset and "offset" in inst.form.modifiers:
        yield f"offset:{inst.offset}"
    if inst.operation.has(Trait.FROM_LDS):
        yield "lds"
        yield from _cache_policy(inst)
    else:
        yield from _cache_policy(inst)
        yield from _accepted_flags(inst, "lds", "tfe")


def _buffer_format(inst: Instruction, target: Target) -> Iterator[str]:
    """RDNA has one field for the two formats."""
    if "format" in inst.encoding.fields:
        number = inst.field("format")
        name = symbols("format", target).get(number)
        if number != _DEFAULT_FORMAT:
            yield f"format:[{name}]" if name else f"format:{number}"
        return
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
    if "scope" in inst.encoding.fields:
        return _hint_and_scope(inst)
    return _flags(inst, "glc", "slc", "dlc") + _accepted_flags(inst, "scc")


def _hint_and_scope(inst: Instruction) -> list[str]:
    access = inst.operation.memory
    direction = access.direction if access else Direction.LOAD
    scope = _SCOPES[inst.field("scope")]
    texts = []
    if hint := inst.field("th"):
        is_bypass = hint == _BYPASSING_HINT and scope == "SYS" and direction is not Direction.ATOMIC
        name = "BYPASS" if is_bypass else _TEMPORAL_HINTS[direction].get(hint)
        texts.append(f"th:TH_{direction.name}_{name}" if name else f"th:{hint:#x}")
    if inst.field("scope"):
        texts.append(f"scope:SCOPE_{scope}")
    return texts


def _scalar_memory(inst: Instruction) -> Iterator[str]:
    is_always_written = "imm" in inst.encoding.fields or "scope" in inst.encoding.fields
    if inst.operand("soffset") and not inst.operand("offset") and (inst.offset or is_always_written):
        yield f"offset:{inst.offset:#x}"
    yield from _hint_and_scope(inst) if "scope" in inst.form.modifiers else _accepted_flags(inst, "glc", "dlc")


def _lds(inst: Instruction) -> Iterator[str]:
    if inst.operation.name != "ds_swizzle_b32":
        yield from _numbers(inst, "offset", "offset0", "offset1")
    elif inst.offset:
        yield f"offset:{format_swizzle(inst.offset)}"
    yield from _accepted_flags(inst, "gds")


def _image(inst: Instruction, target: Target) -> Iterator[str]:
    if inst.operation.event is Event.BVH:  # the other fields have fixed values
        yield from _flags(inst, "a16")
        return
    if inst.field("dmask"):
        yield f"dmask:{inst.field('dmask'):#x}"
    if "dim" in inst.encoding.fields:
        yield f"dim:SQ_RSRC_IMG_{DIMENSIONS[inst.field('dim')].name}"
    yield from _flags(inst, "unorm") + _cache_policy(inst) + _flags(inst, "r128")
    if inst.field("a16"):
        yield "r128" if features_of(target).image_has_r128 else "a16"
    if has_tfe(inst.operands[0].slot, inst.field("tfe")):
        yield "tfe"
    yield from _flags(inst, "lwe", "da", "d16")


def _export(inst: Instruction) -> list[str]:
    return _flags(inst, "done", "compr", "vm", "row_en")


def _lds_direct(inst: Instruction) -> list[str]:
    if "wait_vsrc" in inst.encoding.fields:
        return [f"wait_va_vdst:{inst.field('wait_vdst')}", f"wait_vm_vsrc:{inst.field('wait_vsrc')}"]
    return [f"wait_vdst:{inst.field('wait_vdst')}"]


def _interpolation(inst: Instruction) -> list[str]:
    return [*_output_modifiers(inst), *_vop3_op_sel(inst), f"wait_exp:{inst.field('wait_exp')}"]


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
    if inst.operation.has(Trait.PERMUTES_LANES):  # its two bits are fi and bound_ctrl
        yield from _bit_list("op_sel", inst.modifier("op_sel"), 2)
        return
    if "byte_sel" in inst.form.modifiers:
        yield from _byte_select(inst)
        return
    yield from _accepted_flags(inst, "high")
    if inst.operation.has(Trait.INTERPOLATES):
        yield from _output_modifiers(inst) + _vop3_op_sel(inst)
    else:
        yield from _vop3_op_sel(inst) + _output_modifiers(inst)


def _byte_select(inst: Instruction) -> Iterator[str]:
    byte = inst.selected_byte
    if byte:
        yield f"byte_sel:{byte}"


def _truth_table(inst: Instruction) -> Iterator[str]:
    table = inst.truth_table
    if table > _LARGEST_DECIMAL_BITOP:
        yield f"bitop3:{table:#x}"
    elif table:
        yield f"bitop3:{table}"


def _vop3_op_sel(inst: Instruction) -> list[str]:
    """It is written with a bit for each source, and then the result's."""
    op_sel = inst.modifier("op_sel")
    if not op_sel:
        return []
    is_accumulated = inst.operands[0].slot.role is Role.ACCUMULATOR
    sources = _MOST_SOURCES if inst.operation.has(Trait.FOUR_SELECTS) or is_accumulated else _source_count(inst)
    bits = op_sel & ((1 << sources) - 1)
    if op_sel & OP_SEL_RESULT:
        bits |= 1 << sources
    is_without_result = inst.operation.has(Trait.COMPARE) and (inst.form.is_dpp or len(inst.operands) == sources)
    return _bit_list("op_sel", bits, sources if is_without_result else sources + 1)


def _packed_or_matrix(inst: Instruction) -> Iterator[str]:
    modifiers = inst.form.modifiers
    sources = _source_count(inst)
    op_sel = inst.modifier("op_sel")
    if inst.encoding.name == "MAI_SCALE":  # it is written with three selects, and has only two scales
        sources = _MOST_SOURCES
        op_sel &= 0b11
    if inst.operation.unit is Unit.MATRIX and "neg_lo" in modifiers:
        sources = _MOST_SOURCES
    if "index_key" in modifiers and inst.field("op_sel"):
        yield f"index_key:{inst.field('op_sel')}"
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
    if "dpp8" in inst.encoding.fields:
        yield f"dpp8:[{','.join(map(str, dpp8_choices(inst.field('dpp8'))))}]"
    else:
        control = dpp_control(inst.field("dpp_ctrl"))
        text = control.text if control else f"invalid_dpp_ctrl:{inst.field('dpp_ctrl')}"
        yield text.replace("row_newbcast", "row_share") if "row_share" in inst.form.modifiers else text
        yield f"row_mask:{inst.field('row_mask'):#x}"
        yield f"bank_mask:{inst.field('bank_mask'):#x}"
    yield from (f"{name}:1" for name in _flags(inst, "bound_ctrl", "fi"))


# By the name of a form's encoding, without any _DPP.
_BY_ENCODING: dict[str, Callable[[Instruction], Iterable[str]]] = {
    "SMEM": _scalar_memory,
    "DS": _lds,
    "LDSDIR": _lds_direct,
    "EXP": _export,
    "VOP3": _vop3,
    "VINTERP": _interpolation,
    **dict.fromkeys(("VOP3P", "MAI_SCALE"), _packed_or_matrix),
    **dict.fromkeys(("FLAT", "GLOBAL", "SCRATCH", "MUBUF", "MTBUF"), _vector_memory),
    **dict.fromkeys(("VOP1_SDWA", "VOP2_SDWA", "VOPC_SDWA"), _sdwa),
}
