"""Instructions as the text that LLVM's assembler takes. modifier_text.py writes what follows the operands."""

from gcnasm.isa import registers as reg
from gcnasm.isa.bit_field import signed
from gcnasm.isa.constants import INTEGERS, literal_has_inline_form
from gcnasm.isa.images import ADDRESS_FIELDS
from gcnasm.isa.immediates import PACKED_IMMEDIATES
from gcnasm.isa.instruction import SOURCE_INDEX, Instruction, Operand
from gcnasm.isa.modifier_text import modifiers_of
from gcnasm.isa.operations import Half, Trait, Unit
from gcnasm.isa.targets import Target

_EXPORT_TARGETS = {
    **{number: f"mrt{number}" for number in range(8)},
    8: "mrtz",
    9: "null",
    **{12 + number: f"pos{number}" for number in range(5)},
    20: "prim",
    21: "dual_src_blend0",
    22: "dual_src_blend1",
    **{32 + number: f"param{number}" for number in range(32)},
}
_EXPORT_CHANNELS = 4
_INTERPOLATION_PARAMETERS = {0: "p10", 1: "p20", 2: "p0"}
_HALF_SUFFIXES = {None: "", Half.LOW: ".l", Half.HIGH: ".h"}
_SHORT_BITS = 16
_F32_DECIMALS = 8  # to which LLVM prints 1/(2 pi)


def format_instruction(inst: Instruction, target: Target, *, symbol: str | None = None) -> str:
    """The text of an instruction. `symbol` stands in for the branch offset or the literal, where it has one."""
    if inst.pair:
        return " :: ".join(format_instruction(part, target, symbol=symbol) for part in inst.pair)
    if inst.operation.unit is Unit.EXPORT:
        operand_list = _export_operands(inst)
    else:
        texts = []
        for operand in inst.operands:
            is_replaceable = operand.code == reg.LITERAL or operand.slot.type == "label"
            texts.append(symbol if symbol and is_replaceable else _operand(inst, operand, target))
        operand_list = ", ".join(filter(None, _with_addresses_listed(texts, inst)))
    words = (inst.form.name, operand_list, *modifiers_of(inst, target))
    return " ".join(filter(None, words))


def _with_addresses_listed(texts: list[str], inst: Instruction) -> list[str]:
    """The addresses of an image instruction stand in brackets, if they have more than one field."""
    count = sum(operand.slot.field in ADDRESS_FIELDS for operand in inst.operands)
    if count < 2:
        return texts
    return [texts[0], f"[{', '.join(texts[1 : 1 + count])}]", *texts[1 + count :]]


def _operand(inst: Instruction, operand: Operand, target: Target) -> str:
    if operand.code == reg.IMMEDIATE:
        return _immediate(inst, operand, target)
    if inst.encoding.name == "DS" and inst.operation.has(Trait.GDS_ONLY) and target.aligned_vgprs:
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
    is_number = operand.code in reg.INLINE_INTEGERS or operand.code in reg.INLINE_FLOATS or operand.code == reg.LITERAL
    return f"neg({text})" if is_number else f"-{text}"


def _neg_means_sext(inst: Instruction, operand: Operand) -> bool:
    """LLVM writes VOP3's neg bit so for an integer. It types a select's sources as integers, and yet takes `-x`."""
    return (
        inst.form.encoding.startswith("VOP3")
        and operand.slot.type.startswith("i")
        and not inst.operation.has(Trait.SELECTS)
    )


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
    return (reg.register_name(code, operand.dwords, target) or f"invalid({code})") + _HALF_SUFFIXES[operand.half]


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
    if operation.name == "s_barrier_wait":
        return str(signed(value, _SHORT_BITS))
    is_always_hex = operand.slot.type.startswith("f") or (inst.encoding.name == "SOPK" and field == "simm16")
    return str(value) if value in INTEGERS and not is_always_hex else hex(value)


def _export_operands(inst: Instruction) -> str:
    sources = []
    for channel in range(_EXPORT_CHANNELS):
        source = channel // 2 if inst.field("compr") else channel  # a compressed export has two in each VGPR
        is_enabled = inst.field("en") & (1 << channel)
        sources.append(f"v{inst.field(f'vsrc{source}')}" if is_enabled else "off")
    destination = inst.field("target")
    name = _EXPORT_TARGETS.get(destination, f"invalid_target_{destination}")
    return f"{name} {', '.join(sources)}"
