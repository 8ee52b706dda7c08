"""Instructions as the text that LLVM's assembler takes. modifier_text.py writes what follows the operands."""

from gcnasm.isa import registers as reg
from gcnasm.isa.constants import INTEGERS, literal_has_inline_form
from gcnasm.isa.features import features_of
from gcnasm.isa.immediates import PACKED_IMMEDIATES
from gcnasm.isa.instruction import SOURCE_INDEX, Instruction, Operand
from gcnasm.isa.modifier_text import has_image_tfe, modifiers_of
from gcnasm.isa.operations import Trait, Unit
from gcnasm.isa.targets import Target

_EXPORT_TARGETS = {
    **{number: f"mrt{number}" for number in range(8)},
    8: "mrtz",
    9: "null",
    **{12 + number: f"pos{number}" for number in range(4)},
    **{32 + number: f"param{number}" for number in range(32)},
}
_EXPORT_CHANNELS = 4
_INTERPOLATION_PARAMETERS = {0: "p10", 1: "p20", 2: "p0"}
_GATHERED_TEXELS = 4
_F32_DECIMALS = 8  # to which LLVM prints 1/(2 pi)


def format_instruction(inst: Instruction, target: Target, *, symbol: str | None = None) -> str:
    """The text of an instruction. `symbol` stands in for the branch offset or the literal, where it has one."""
    if inst.operation.unit is Unit.EXPORT:
        operand_list = _export_operands(inst)
    else:
        texts = []
        for operand in inst.operands:
            is_replaced = symbol and (operand.code == reg.LITERAL or operand.slot.type == "label")
            texts.append(symbol if is_replaced else _operand(inst, operand, target))
        operand_list = ", ".join(filter(None, texts))
    words = (inst.form.name, operand_list, *modifiers_of(inst, target))
    return " ".join(filter(None, words))


def _operand(inst: Instruction, operand: Operand, target: Target) -> str:
    if operand.code == reg.IMMEDIATE:
        return _immediate(inst, operand, target)
    if inst.encoding.name == "MIMG" and operand.slot.field == "data":
        operand = operand._replace(dwords=_image_dwords(inst, target))
    elif inst.encoding.name == "DS" and inst.operation.has(Trait.GDS_ONLY):
        operand = operand._replace(dwords=1)  # LLVM makes it a pair only to have it aligned
    text = _bare_operand(operand, target)
    index = SOURCE_INDEX.get(operand.slot.field)
    return text if index is None else _with_source_modifiers(text, inst, operand, index)


def _with_source_modifiers(text: str, inst: Instruction, operand: Operand, index: int) -> str:
    is_negated, is_absolute = inst.source_modifiers(index)
    if inst.field(f"src{index}_sext") or (is_negated and _neg_means_sext(inst, operand)):
        return f"sext({text})"
    if is_absolute:
        return f"-|{text}|" if is_negated else f"|{text}|"
    if not is_negated:
        return text
    is_number = operand.code in reg.INLINE_INTEGERS or operand.code in reg.INLINE_FLOATS
    return f"neg({text})" if is_number else f"-{text}"


def _neg_means_sext(inst: Instruction, operand: Operand) -> bool:
    """LLVM writes VOP3's neg bit so for an integer. It types a select's sources as integers, and yet takes `-x`."""
    return inst.encoding.name == "VOP3" and operand.slot.type.startswith("i") and not inst.operation.has(Trait.SELECTS)


def _bare_operand(operand: Operand, target: Target) -> str:
    code = operand.code
    if code == reg.OFF:
        return "off"
    if code in reg.INLINE_INTEGERS:
        return str(reg.INLINE_INTEGERS[code])
    if code in reg.INLINE_FLOATS:
        value = reg.INLINE_FLOATS[code]
        return repr(value if operand.slot.type in ("f64", "i64") else round(value, _F32_DECIMALS))
    if code == reg.LITERAL:
        would_be_inlined = literal_has_inline_form(operand.value, operand.slot.type)
        return f"lit({operand.value:#x})" if would_be_inlined else hex(operand.value)
    has_trap_bases = reg.TBA <= code < reg.M0 and features_of(target).has_trap_base_registers
    return reg.register_name(code, operand.dwords, has_trap_bases=has_trap_bases) or f"invalid({code})"


def _immediate(inst: Instruction, operand: Operand, target: Target) -> str:
    """The text of a number that has a field of its own."""
    field = operand.slot.field
    value = operand.value
    operation = inst.operation
    if field == "offset":
        return hex(inst.offset)
    if field == "attr":
        channel = "xyzw"[inst.field("attrchan")]
        return f"attr{value}.{channel}"
    if operation.name == "v_interp_mov_f32":
        return _INTERPOLATION_PARAMETERS.get(value, f"invalid_param_{value}")
    if operation.name in PACKED_IMMEDIATES and field != "literal":
        return PACKED_IMMEDIATES[operation.name](value, target)
    if operation.name == "s_endpgm":
        return str(value) if value else ""
    if operand.slot.type == "label":
        return str(value)
    is_always_hex = inst.encoding.name == "VOP2" or (inst.encoding.name == "SOPK" and field == "simm16")
    return str(value) if value in INTEGERS and not is_always_hex else hex(value)


def _image_dwords(inst: Instruction, target: Target) -> int:
    """The width of an image instruction's data, which depends on its modifiers."""
    values = _GATHERED_TEXELS if inst.operation.has(Trait.GATHERS) else max(1, inst.field("dmask").bit_count())
    is_packed = inst.field("d16") and features_of(target).packs_d16_formats
    dwords = (values + 1) // 2 if is_packed else values
    return dwords + 1 if has_image_tfe(inst) else dwords


def _export_operands(inst: Instruction) -> str:
    sources = []
    for channel in range(_EXPORT_CHANNELS):
        source = channel // 2 if inst.field("compr") else channel  # a compressed export has two in each VGPR
        is_enabled = inst.field("en") & (1 << channel)
        sources.append(f"v{inst.field(f'vsrc{source}')}" if is_enabled else "off")
    destination = inst.field("target")
    name = _EXPORT_TARGETS.get(destination, f"invalid_target_{destination}")
    return f"{name} {', '.join(sources)}"
