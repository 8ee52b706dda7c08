"""Instructions as the text that LLVM's assembler takes."""

from collections.abc import Callable, Iterator

from gcnasm.isa import registers as reg
from gcnasm.isa.constants import literal_has_inline_form
from gcnasm.isa.features import features_of
from gcnasm.isa.immediates import PACKED_IMMEDIATES, format_swizzle
from gcnasm.isa.instruction import SOURCE_INDEX, Instruction, Operand
from gcnasm.isa.lane_patterns import dpp_control
from gcnasm.isa.targets import Target

_SELECTS = ("BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1", "DWORD", "7")
_UNUSED = ("UNUSED_PAD", "UNUSED_SEXT", "UNUSED_PRESERVE", "3")
_OMODS = ("", "mul:2", "mul:4", "div:2")
_DATA_FORMATS = "INVALID 8 16 8_8 32 16_16 10_11_11 11_11_10 10_10_10_2 2_10_10_10 8_8_8_8 32_32 16_16_16_16 32_32_32 32_32_32_32 RESERVED_15"  # noqa: E501
_NUMBER_FORMATS = "UNORM SNORM USCALED SSCALED UINT SINT RESERVED_6 FLOAT"
_EXPORT_TARGETS = {8: "mrtz", 9: "null"} | {
    first + n: f"{name}{n}"
    for name, first, count in (("mrt", 0, 8), ("pos", 12, 4), ("param", 32, 32))
    for n in range(count)
}
# These have fewer than three sources, and yet four op_sel bits.
_FOUR_SELECTS = ("v_interp_p2_f16", "v_cvt_sr_fp8", "v_cvt_sr_bf8", "v_cvt_scalef32_pk_fp4")
# LLVM types the sources of these as integers, and yet takes `-x` for them and not `sext(x)`.
_FLOAT_MODIFIERS = ("v_cndmask_b32",)


def format_instruction(inst: Instruction, target: Target, *, symbol: str | None = None) -> str:
    """`symbol` stands in for the branch offset or the literal, where the instruction has one."""
    if inst.encoding.name == "EXP":
        return _export(inst)
    operands = [
        symbol
        if symbol and (operand.code == reg.LITERAL or operand.slot.type == "label")
        else _operand(inst, operand, target)
        for operand in inst.operands
    ]
    modifiers = (
        _image(inst, target) if inst.encoding.name == "MIMG" else _MODIFIERS.get(inst.encoding.name, _none)(inst)
    )
    words = (inst.form.name, ", ".join(filter(None, operands)), *modifiers)
    return " ".join(filter(None, words))


def _operand(inst: Instruction, operand: Operand, target: Target) -> str:
    if operand.code == reg.IMMEDIATE:
        return _immediate(inst, operand, target)
    if inst.encoding.name == "MIMG":
        operand = _image_data(inst, operand, target)
    elif inst.mnemonic.startswith("ds_gws"):
        operand = operand._replace(dwords=1)  # LLVM makes it a pair only to have it aligned
    text = _plain(operand, target)
    index = SOURCE_INDEX.get(operand.slot.field)
    if index is None:
        return text
    negated, absolute = inst.source_modifiers(index)
    is_integer = operand.slot.type[0] == "i" and inst.encoding.name == "VOP3" and inst.mnemonic not in _FLOAT_MODIFIERS
    if inst.field(f"src{index}_sext") or (negated and is_integer):
        return f"sext({text})"
    if absolute:
        return f"{'-' * negated}|{text}|"
    is_number = operand.code in reg.INLINE_INTEGERS or operand.code in reg.INLINE_FLOATS
    return text if not negated else f"neg({text})" if is_number else f"-{text}"


def _plain(operand: Operand, target: Target) -> str:
    code = operand.code
    if code == reg.OFF:
        return "off"
    if code in reg.INLINE_INTEGERS:
        return str(reg.INLINE_INTEGERS[code])
    if code in reg.INLINE_FLOATS:
        value = reg.INLINE_FLOATS[code]
        return repr(value if operand.slot.type in ("f64", "i64") else round(value, 8))
    if code == reg.LITERAL:
        would_be_inlined = literal_has_inline_form(operand.value, operand.slot.type)
        return f"lit({operand.value:#x})" if would_be_inlined else hex(operand.value)
    has_trap_bases = features_of(target).has_trap_base_registers
    return reg.register_name(code, operand.dwords, has_trap_bases=has_trap_bases) or f"invalid({code})"


def _immediate(inst: Instruction, operand: Operand, target: Target) -> str:
    field, value = operand.slot.field, operand.value
    if field == "offset":
        return hex(inst.offset)
    if field == "attr":
        return f"attr{value}.{'xyzw'[inst.field('attrchan')]}"
    if inst.mnemonic == "v_interp_mov_f32":
        return ("p10", "p20", "p0")[value] if value < 3 else f"invalid_param_{value}"
    if field != "literal" and inst.mnemonic in PACKED_IMMEDIATES:
        return PACKED_IMMEDIATES[inst.mnemonic](value, target)
    if inst.mnemonic == "s_endpgm":
        return str(value or "")
    if operand.slot.type == "label":
        return str(value)
    always_hex = inst.encoding.name == "VOP2" or (inst.encoding.name == "SOPK" and field == "simm16")
    return hex(value) if always_hex or value > 64 else str(value)


def _image_data(inst: Instruction, operand: Operand, target: Target) -> Operand:
    """The data of an image instruction, whose width depends on its modifiers."""
    if operand.slot.field != "data":
        return operand
    dwords = 4 if "gather4" in inst.mnemonic else max(1, inst.field("dmask").bit_count())
    if inst.field("d16") and not target.unpacked_d16:
        dwords = (dwords + 1) // 2
    return operand._replace(dwords=dwords + _image_tfe(inst))


def _image_tfe(inst: Instruction) -> int:
    """Where the data may be in AGPRs, the bit that was tfe says whether it is."""
    data = inst.operand("data")
    return 0 if data and "a" in data.slot.takes else inst.field("tfe")


def _export(inst: Instruction) -> str:
    compressed = inst.field("compr")
    sources = (f"v{inst.field(f'vsrc{n >> compressed}')}" if inst.field("en") >> n & 1 else "off" for n in range(4))
    name = _EXPORT_TARGETS.get(inst.field("target"), f"invalid_target_{inst.field('target')}")
    return " ".join((f"exp {name} {', '.join(sources)}", *_flags(inst, "done", "compr", "vm")))


def _none(inst: Instruction) -> Iterator[str]:
    return iter(())


def _flags(inst: Instruction, *names: str) -> Iterator[str]:
    return (name for name in names if inst.field(name))


def _numbers(inst: Instruction, *names: str) -> Iterator[str]:
    return (f"{name}:{inst.field(name)}" for name in names if inst.modifier(name))


def _bits(name: str, bits: int, count: int, default: int = 0) -> str:
    bits &= (1 << count) - 1
    if bits == default & (1 << count) - 1:
        return ""
    return f"{name}:[{','.join(str(bits >> n & 1) for n in range(count))}]"


def _memory(inst: Instruction) -> Iterator[str]:
    modifiers = inst.form.modifiers
    if inst.encoding.name == "MTBUF":
        data, number = inst.field("dfmt"), inst.field("nfmt")
        parts = [f"BUF_DATA_FORMAT_{_DATA_FORMATS.split()[data]}"] * (data != 1)
        parts += [f"BUF_NUM_FORMAT_{_NUMBER_FORMATS.split()[number]}"] * (number != 0)
        yield f"format:[{','.join(parts)}]" if parts else ""
    yield from _flags(inst, "idxen", "offen")
    if inst.offset and "offset" in modifiers:
        yield f"offset:{inst.offset}"
    lds_first = inst.mnemonic == "buffer_store_lds_dword"
    yield "lds" * lds_first
    names = ("sc0", "nt", "sc1") if modifiers & {"sc0", "sc1"} else ("glc", "slc", "scc" * ("scc" in modifiers))
    yield from (name for name, field in zip(names, ("glc", "slc", "scc"), strict=True) if inst.field(field))
    yield from (name for name in ("lds", "tfe") if inst.modifier(name) and not lds_first)


def _scalar_memory(inst: Instruction) -> Iterator[str]:
    if inst.operand("soffset"):
        yield f"offset:{inst.offset:#x}"
    yield "glc" * inst.modifier("glc")


def _lds(inst: Instruction) -> Iterator[str]:
    if inst.mnemonic == "ds_swizzle_b32":
        yield f"offset:{format_swizzle(inst.offset)}" if inst.offset else ""
    else:
        yield from _numbers(inst, "offset", "offset0", "offset1")
    yield "gds" if inst.modifier("gds") else ""


def _image(inst: Instruction, target: Target) -> Iterator[str]:
    yield f"dmask:{inst.field('dmask'):#x}" if inst.field("dmask") else ""
    yield from _flags(inst, "unorm", "glc", "slc")
    if inst.field("a16"):
        yield "r128" if features_of(target).image_has_r128 else "a16"
    if _image_tfe(inst):
        yield "tfe"
    yield from _flags(inst, "lwe", "da", "d16")


def _source_count(inst: Instruction) -> int:
    return sum(operand.slot.field in SOURCE_INDEX for operand in inst.operands)


def _output(inst: Instruction) -> Iterator[str]:
    yield "clamp" * inst.modifier("clamp")
    yield _OMODS[inst.modifier("omod")]


def _vop3(inst: Instruction) -> Iterator[str]:
    if "bitop3" in inst.form.modifiers:
        table = inst.field("neg") | inst.field("abs") << 3 | inst.field("omod") << 6
        yield f"bitop3:{table if table <= 10 else hex(table)}" if table else ""
    if inst.mnemonic.startswith("v_permlane"):  # these keep two flags in op_sel's field
        yield "bound_ctrl:1" if inst.field("op_sel") & 2 else ""
        yield "fi:1" if inst.field("op_sel") & 1 else ""
    yield "high" * inst.modifier("high")
    select, sources = inst.modifier("op_sel"), _source_count(inst)
    if inst.mnemonic.startswith(_FOUR_SELECTS):
        sources = 3
    op_sel = _bits("op_sel", select & (1 << sources) - 1 | select >> 3 << sources, sources + 1)
    yield from (*_output(inst), op_sel) if inst.mnemonic.startswith("v_interp") else (op_sel, *_output(inst))


def _packed(inst: Instruction) -> Iterator[str]:
    modifiers = inst.form.modifiers
    sources = _source_count(inst)
    select = inst.modifier("op_sel")
    if inst.encoding.name == "MAI_SCALE":  # it is written with three selects, and has only two scales
        sources = 3
        select &= 0b11
    yield _bits("op_sel", select, sources)
    if "op_sel_hi" in modifiers:
        default = 0 if "_mix" in inst.mnemonic else 7
        yield _bits("op_sel_hi", inst.field("op_sel_hi") | inst.field("op_sel_hi2") << 2, sources, default)
    yield _bits("neg_lo", inst.field("neg") * ("neg_lo" in modifiers), sources)
    yield _bits("neg_hi", inst.modifier("neg_hi"), sources)
    yield from _numbers(inst, "cbsz", "abid", "blgp")
    yield _bits("neg", inst.modifier("neg"), 3)
    yield from _output(inst)


def _sdwa(inst: Instruction) -> Iterator[str]:
    yield from _output(inst)
    for name, words in (("dst_sel", _SELECTS), ("dst_unused", _UNUSED), ("src0_sel", _SELECTS), ("src1_sel", _SELECTS)):
        if name in inst.form.modifiers:
            yield f"{name}:{words[inst.field(name)]}"


def _dpp(inst: Instruction) -> Iterator[str]:
    control = dpp_control(inst.field("dpp_ctrl"))
    yield control.text if control else f"invalid_dpp_ctrl:{inst.field('dpp_ctrl')}"
    yield f"row_mask:{inst.field('row_mask'):#x} bank_mask:{inst.field('bank_mask'):#x}"
    yield "bound_ctrl:1" * inst.field("bound_ctrl")


_MODIFIERS: dict[str, Callable[[Instruction], Iterator[str]]] = {
    "SMEM": _scalar_memory,
    "DS": _lds,
    "VOP3": _vop3,
    **dict.fromkeys(("VOP3P", "MAI_SCALE"), _packed),
    **dict.fromkeys(("FLAT", "GLOBAL", "SCRATCH", "MUBUF", "MTBUF"), _memory),
    **dict.fromkeys(("VOP1_SDWA", "VOP2_SDWA", "VOPC_SDWA"), _sdwa),
    **dict.fromkeys(("VOP1_DPP", "VOP2_DPP", "VOPC_DPP"), _dpp),
}
