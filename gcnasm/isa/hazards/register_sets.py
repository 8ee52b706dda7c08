"""The sets of an instruction's registers that a hazard's row can name.

They are sets as in isa/registers.py. A hardware register, such as MODE, has a bit after those of all the others.
"""

from collections.abc import Callable
from functools import partial

from gcnasm.isa import registers as reg
from gcnasm.isa.hardware_registers import HardwareRegister, ModeBit, hardware_field
from gcnasm.isa.instruction import Instruction
from gcnasm.isa.isa import Isa
from gcnasm.isa.lane_patterns import dpp_lacks_sources
from gcnasm.isa.modifiers import OP_SEL_RESULT, OP_SEL_SRC2, SdwaSelect
from gcnasm.isa.operations import Direction, Space, Trait, Unit
from gcnasm.isa.tables import Role

RegisterSet = Callable[[Instruction, Isa], int]

EVERYTHING = -1  # the set that overlaps any other
_M0 = reg.span(reg.M0)
_EVEN_SCALARS = sum(reg.span(code) for code in range(0, reg.SCALAR_END, 2))
_SEND_M0 = ("s_sendmsg", "s_sendmsghalt", "s_ttracedata")


def register_files(isa: Isa) -> dict[str, int]:
    """What each value of a row's `only` stands for."""
    return {
        "sgprs": reg.SCALARS,
        "vgprs": reg.VGPRS,
        "agprs": reg.AGPRS,
        "vectors": reg.VGPRS | reg.AGPRS,
        "vcc": isa.vcc,
        "exec": isa.exec,
        "m0": _M0,
        "numbered-sgprs": isa.sgprs | reg.TRAP_REGISTERS,
        "both-halves-of-vcc": reg.span(reg.VCC, 2),
    }


def matrix_c(inst: Instruction) -> int:
    """The registers of the matrix to which an MFMA adds its product."""
    for operand in inst.operands:
        if operand.slot.role is Role.ACCUMULATOR:
            return operand.mask
    return 0


def _hardware(register: int) -> int:
    return reg.span(reg.END + register)


def _sources(inst: Instruction, isa: Isa) -> int:
    """What it reads as data, which leaves out EXEC and m0 unless it names them."""
    registers = isa.vcc if inst.operation.has(Trait.READS_VCC_UNNAMED) else 0
    for operand in inst.operands:
        if "r" in operand.slot.access:
            registers |= operand.mask
    return registers


def _all_but_c(inst: Instruction, isa: Isa) -> int:
    if inst.operation.unit is not Unit.MATRIX:
        return _sources(inst, isa)
    registers = 0
    for operand in inst.operands:
        if "r" in operand.slot.access and operand.slot.role is not Role.ACCUMULATOR:
            registers |= operand.mask
    return registers


def _all_but_c_and_writes(inst: Instruction, isa: Isa) -> int:
    """An MFMA's own result is left out, since other rows deal with it."""
    writes = 0 if inst.operation.unit is Unit.MATRIX else inst.writes
    return _all_but_c(inst, isa) | writes


def _wide_data(inst: Instruction, isa: Isa, *, with_sgpr_offset: bool) -> int:
    """The data of a store or an atomic, if that is more than two dwords, and an SGPR does or does not give an offset."""
    access = inst.operation.memory
    if access is None or access.direction is Direction.LOAD or access.space is Space.IMAGE:
        return 0
    data = inst.operand("data")
    if data is None or data.dwords <= 2 or bool(inst.mask("soffset")) != with_sgpr_offset:
        return 0
    return data.mask


def _own_lane(inst: Instruction, isa: Isa) -> int:
    """What DPP reads without crossing lanes. A lane that it leaves alone keeps its old value, which counts too."""
    registers = _sources(inst, isa)
    skips_lanes = dpp_lacks_sources(inst.field("dpp_ctrl"), isa.wave_size) and not inst.field("bound_ctrl")
    if skips_lanes or not inst.dpp_writes_all_rows:
        registers |= inst.mask("vdst")
    return registers & ~inst.mask("src0")


def _lane_masks(inst: Instruction, isa: Isa) -> int:
    """The mask that it reads: a select's condition, or a carry."""
    for operand in inst.operands:
        if operand.slot.role is Role.LANE_MASK and "r" in operand.slot.access:
            return operand.mask
    return 0


def _masks_with_div_fmas(inst: Instruction, isa: Isa) -> int:
    return isa.vcc if inst.operation.has(Trait.READS_VCC_UNNAMED) else _lane_masks(inst, isa)


def _pairs_read(inst: Instruction, isa: Isa) -> int:
    """Both registers of each aligned pair of SGPRs of which it reads either."""
    read = inst.reads & reg.SCALARS
    return read | ((read & _EVEN_SCALARS) << 1) | ((read & ~_EVEN_SCALARS) >> 1)


def _named_writes(inst: Instruction, isa: Isa) -> int:
    return sum(operand.mask for operand in inst.operands if "w" in operand.slot.access)


def shifted_result(inst: Instruction, isa: Isa) -> int:
    """Its result, if SDWA or op_sel steers that into some part of the register."""
    operation = inst.operation
    op_sel = 0 if inst.form.selects_halves else inst.modifier("op_sel")
    result = inst.operand("vdst")
    if result is None:
        return 0
    is_shifted = (
        ("dst_sel" in inst.form.modifiers and inst.field("dst_sel") != SdwaSelect.DWORD)
        or op_sel & OP_SEL_RESULT
        or (op_sel & OP_SEL_SRC2 and operation.has(Trait.SELECTS_RESULT_BYTE))
        or operation.has(Trait.PACKS_FP4)
        or result.slot.role is Role.HIGH_HALF
    )
    return result.mask if is_shifted else 0


def _zero_flags(inst: Instruction, isa: Isa) -> int:
    """VCC if it has the operand vccz, and EXEC if it has execz."""
    registers = 0
    for operand in inst.operands:
        if operand.code == reg.VCCZ:
            registers |= isa.vcc
        elif operand.code == reg.EXECZ:
            registers |= isa.exec
    return registers


def _named_hardware_register(inst: Instruction, isa: Isa) -> int:
    return _hardware(hardware_field(inst.field("simm16")).register)


def _mode_if_vskip(inst: Instruction, isa: Isa) -> int:
    """MODE, if the bits that it names include VSKIP."""
    register, bits = hardware_field(inst.field("simm16"))
    names_vskip = register == HardwareRegister.MODE and bits.mask & (1 << ModeBit.VSKIP)
    return _hardware(HardwareRegister.MODE) if names_vskip else 0


def _m0_as_message(inst: Instruction, isa: Isa) -> int:
    return _M0 if inst.operation.name in _SEND_M0 or inst.field("gds") else 0


def _m0_as_index(inst: Instruction, isa: Isa) -> int:
    """ds_append and ds_consume need no wait: see the uses of hasReadM0MovRelInterpHazard in LLVM."""
    is_exempt = inst.operation.has(Trait.COUNTS_LANES)
    return _M0 if inst.reads & _M0 and inst.uses_m0_as_index and not is_exempt else 0


REGISTER_SETS: dict[str, RegisterSet] = {
    "always": lambda inst, isa: EVERYTHING,
    "writes": lambda inst, isa: inst.writes,
    "sources": _sources,
    "sources-and-writes": lambda inst, isa: _sources(inst, isa) | inst.writes,
    "src0": lambda inst, isa: inst.mask("src0"),
    "src1": lambda inst, isa: inst.mask("src1"),
    "a-and-b": lambda inst, isa: inst.mask("src0", "src1", "vsrc1"),
    "c": lambda inst, isa: matrix_c(inst),
    "all-but-c": _all_but_c,
    "all-but-c-and-writes": _all_but_c_and_writes,
    "wide-data": partial(_wide_data, with_sgpr_offset=False),
    "wide-data-with-sgpr-offset": partial(_wide_data, with_sgpr_offset=True),
    "own-lane": _own_lane,
    "lane-masks": _lane_masks,
    "sources-but-masks": lambda inst, isa: _sources(inst, isa) & ~_lane_masks(inst, isa),
    "shifted-result": shifted_result,
    "zero-flags": _zero_flags,
    "hwreg": _named_hardware_register,
    "mode": lambda inst, isa: _hardware(HardwareRegister.MODE),
    "trapsts": lambda inst, isa: _hardware(HardwareRegister.TRAPSTS),
    "vskip": _mode_if_vskip,
    "message-m0": _m0_as_message,
    "index-m0": _m0_as_index,
    # These are for RDNA.
    "reads": lambda inst, isa: inst.reads,
    "high-result": lambda inst, isa: inst.mask("vdst") & (inst.mask("vdst") << 1),
    "pairs-read": _pairs_read,
    "named-writes": _named_writes,
    "sources-and-exec": lambda inst, isa: _sources(inst, isa) | isa.exec,
    "masks-with-div-fmas": _masks_with_div_fmas,
    "state": lambda inst, isa: _hardware(HardwareRegister.STATE_PRIV),
    "state-and-status": lambda inst, isa: _hardware(HardwareRegister.STATE_PRIV) | _hardware(HardwareRegister.STATUS),
}
