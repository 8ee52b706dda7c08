"""The rows of isa_tables/hazards.toml, and the words that they use."""

import re
import tomllib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

from gcnasm.files import ISA_TABLES
from gcnasm.isa import registers as reg
from gcnasm.isa.hardware_registers import HardwareRegister, ModeBit, hardware_field
from gcnasm.isa.instruction import Instruction
from gcnasm.isa.tables import Form
from gcnasm.isa.targets import Target

# Each class of instructions, as a pattern over "ENCODING mnemonic traits".
_CLASSES = {
    "any": r".*",
    "salu": r"SOP.*",
    "valu": r"\S+ v_.*",
    "vector": r"(?!SOP|SMEM).*",
    "vmem": r"(FLAT|GLOBAL|SCRATCH|MUBUF|MTBUF|MIMG) .*",
    "memory": r"(FLAT|GLOBAL|SCRATCH|MUBUF|MTBUF|MIMG|DS) .*",
    "dpp": r"\S+_DPP .*",
    "setreg": r"\S+ s_setreg.*",
    "getreg": r"\S+ s_getreg.*",
    "setvskip": r"\S+ s_setvskip.*",
    "rfe": r"\S+ s_rfe.*",
    "div-fmas": r"\S+ v_div_fmas.*",
    "fma-f64": r"\S+ v_fmac?_f64 .*",
    "lane-select": r"\S+ v_(read|write)lane.*",
    "lane-access": r"\S+ v_(read|readfirst|write)lane.*",
    "permlane": r"\S+ v_permlane.*",
    "trans": r"\S+ v_(exp|log|rcp|rsq|sqrt|sin|cos)_.*",
    "dot": r"\S+ v_dot.*",
    "matrix": r"\S+ v_(mfma|accvgpr).*",
    "accvgpr-read": r"\S+ v_accvgpr_read.*",
    "accvgpr-write": r"\S+ v_accvgpr_write.*",
    "mfma": r"\S+ v_s?mfma(?!_ld).*",
    "dgemm": r"\S+ v_mfma_f64.*",
    "xdl": r"\S+ v_s?mfma(?!_ld|_f64|\S*[bx\d]_f32 ).*",  # gfx942 runs f32 apart from the rest, and spells it so
}
_ONLY = {
    "sgprs": reg.SCALARS,
    "vgprs": reg.VGPRS,
    "agprs": reg.AGPRS,
    "vectors": reg.VGPRS | reg.AGPRS,
    "vcc": reg.span(reg.VCC, 2),
    "exec": reg.span(reg.EXEC, 2),
    "m0": reg.span(reg.M0),
}


@cache
def is_of(form: Form, classes: str) -> bool:
    text = f"{form.encoding} {form.mnemonic} "
    return all(bool(re.fullmatch(_CLASSES[word.lstrip("!")], text)) != word.startswith("!") for word in classes.split())


def _hardware(register: int) -> int:
    return reg.span(reg.END + register)


def _sources(inst: Instruction) -> int:
    mask = _ONLY["vcc"] * inst.mnemonic.startswith("v_div_fmas")
    for operand in inst.operands:
        if "r" in operand.slot.access:
            mask |= operand.mask
    return mask


def _c(inst: Instruction) -> int:
    return inst.mask("vdst" if "smfmac" in inst.mnemonic else "src2")


def _all_but_c(inst: Instruction) -> int:
    if is_of(inst.form, "mfma"):
        return inst.mask("src0", "src1", "scale0", "scale1", "src2" * ("smfmac" in inst.mnemonic))
    return _sources(inst)


def _wide_data(inst: Instruction) -> int:
    data, offset = inst.operand("data"), inst.operand("soffset")
    is_wide = data is not None and "store" in inst.form.traits and data.dwords > 2 and inst.encoding.name != "MIMG"
    return data.mask if data and is_wide and not (offset and offset.is_register) else 0


def _own_lane(inst: Instruction) -> int:
    """What DPP reads without crossing lanes. A lane that it leaves alone keeps its old value, which counts too."""
    control = inst.field("dpp_ctrl")
    may_lack_source = control >> 4 in (0x10, 0x11) or control in (0x130, 0x138, 0x142, 0x143)
    keeps = inst.field("row_mask") & inst.field("bank_mask") != 15 or (may_lack_source and not inst.field("bound_ctrl"))
    return (_sources(inst) | inst.mask("vdst") * keeps) & ~inst.mask("src0")


def _lane_masks(inst: Instruction) -> int:
    takes_mask = inst.mnemonic.startswith(("v_cndmask", "v_addc", "v_subb"))
    return inst.operands[-1].mask if takes_mask else 0


def _shifted_result(inst: Instruction) -> int:
    by_sdwa = "dst_sel" in inst.form.modifiers and inst.field("dst_sel") != 6
    selects = inst.modifier("op_sel") if inst.encoding.name == "VOP3" else 0
    by_byte = selects & 4 and re.match(r"v_cvt_(scalef32_)?(sr_|pk_fp4)", inst.mnemonic)
    is_scaled = (
        inst.mnemonic.startswith("v_cvt_scalef32") and inst.operands[0].slot.access == "rw" and "fp4" in inst.mnemonic
    )
    return inst.mask("vdst") if by_sdwa or selects & 8 or by_byte or is_scaled or "mixhi" in inst.mnemonic else 0


def _sets_vskip(inst: Instruction) -> int:
    register, bits = hardware_field(inst.field("simm16"))
    return register == HardwareRegister.MODE and bool(bits.mask & (1 << ModeBit.VSKIP))


def uses_m0_as_index(inst: Instruction) -> bool:
    by_name = re.search(r"^s_movrel|^v_interp|addtid|_lds_|^ds_(append|consume)", inst.mnemonic)
    return bool(by_name or inst.modifier("lds") or any(operand.code == reg.LDS_DIRECT for operand in inst.operands))


def _zero_flags(inst: Instruction) -> int:
    mask = 0
    for operand in inst.operands:
        if reg.VCCZ <= operand.code <= reg.EXECZ:
            mask |= _ONLY["vcc" if operand.code == reg.VCCZ else "exec"]
    return mask


_REGISTERS: dict[str, Callable[[Instruction], int]] = {
    "always": lambda inst: -1,
    "writes": lambda inst: inst.writes,
    "sources": _sources,
    "sources-and-writes": lambda inst: _sources(inst) | inst.writes,
    "src0": lambda inst: inst.mask("src0"),
    "src1": lambda inst: inst.mask("src1"),
    "a-and-b": lambda inst: inst.mask("src0", "src1", "vsrc1"),
    "c": _c,
    "all-but-c": _all_but_c,
    "all-but-c-and-writes": lambda inst: _all_but_c(inst) | inst.writes * is_of(inst.form, "!mfma"),
    "wide-data": _wide_data,
    "own-lane": _own_lane,
    "lane-masks": _lane_masks,
    "sources-but-masks": lambda inst: _sources(inst) & ~_lane_masks(inst),
    "shifted-result": _shifted_result,
    "zero-flags": _zero_flags,
    "hwreg": lambda inst: _hardware(hardware_field(inst.field("simm16")).register),
    "mode": lambda inst: _hardware(HardwareRegister.MODE),
    "trapsts": lambda inst: _hardware(HardwareRegister.TRAPSTS),
    "vskip": lambda inst: _hardware(HardwareRegister.MODE) * _sets_vskip(inst),
    "message-m0": lambda inst: (
        _ONLY["m0"] * bool(inst.mnemonic.startswith(("s_sendmsg", "s_ttracedata")) or inst.field("gds"))
    ),
    "index-m0": lambda inst: _ONLY["m0"] * bool(inst.reads & _ONLY["m0"] and uses_m0_as_index(inst)),
}
# Each takes the first instruction, those between, and the second.
_CONDITIONS: dict[str, Callable[[Instruction, Sequence[Instruction], Instruction], bool]] = {
    "same-opcode": lambda first, between, second: first.mnemonic == second.mnemonic,
    "same-registers": lambda first, between, second: first.mask("vdst") == _c(second),
    "dgemm-between": lambda first, between, second: any(is_of(one.form, "dgemm") for one in between),
    "accvgpr-last": lambda first, between, second: any(is_of(one.form, "matrix !mfma") for one in between[-1:]),
}


def passes(inst: Instruction, target: Target) -> int:
    """How many passes a matrix instruction takes."""
    side = 4 if "_4x4" in inst.mnemonic else 16 if "_16x16" in inst.mnemonic else 32
    if is_of(inst.form, "dgemm"):
        return 4 if side == 4 else 16 if target.name == "gfx950" else 8
    is_one_block = inst.operands[0].dwords * 64 == side * side
    is_8_bit = "f8f6f4" in inst.mnemonic and min(inst.field("cbsz"), inst.field("blgp")) < 2
    is_quick = target.architected_scratch and is_one_block and is_of(inst.form, "xdl") and not is_8_bit
    return side // 2 >> is_quick


@dataclass(frozen=True)
class Side:
    classes: str
    registers: Callable[[Instruction], int]


@dataclass(frozen=True)
class Hazard:
    name: str
    first: Side
    second: Side
    only: int
    wait_states: int | dict[str, int]
    when: str | None
    unless: str | None
    disputed: bool

    @property
    def longest(self) -> int:
        return self.wait_states if isinstance(self.wait_states, int) else max(self.wait_states.values())

    def needs(self, first: Instruction, between: Sequence[Instruction], second: Instruction, target: Target) -> int:
        if self.when and not _CONDITIONS[self.when](first, between, second):
            return 0
        if self.unless and _CONDITIONS[self.unless](first, between, second):
            return 0
        return (
            self.wait_states
            if isinstance(self.wait_states, int)
            else self.wait_states.get(str(passes(first, target)), 0)
        )


@cache
def hazards_of(target: Target) -> list[Hazard]:
    def side(text: str) -> Side:
        classes, registers = text.split(": ")
        return Side(classes, _REGISTERS[registers])

    names = {target.family, target.name, *target.generic}
    return [
        Hazard(
            row["name"],
            side(row["first"]),
            side(row["second"]),
            _ONLY.get(row.get("only"), -1),
            row["wait_states"],
            row.get("when"),
            row.get("unless"),
            row.get("disputed", False),
        )
        for row in tomllib.loads((ISA_TABLES / "hazards.toml").read_text(encoding="utf-8"))["hazard"]
        if names.intersection(row["on"])
    ]


def wait_states(inst: Instruction) -> int:
    return (inst.field("simm16") & 15) + 1 if inst.mnemonic == "s_nop" else 1
