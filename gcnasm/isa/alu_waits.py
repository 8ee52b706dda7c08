"""The immediates of s_waitcnt_depctr, which gfx12 calls s_wait_alu, and of s_delay_alu. See chapter 16.5 of the RDNA4 manual."""

from gcnasm.isa.bit_field import BitField
from gcnasm.isa.features import features_of
from gcnasm.isa.instruction import Instruction
from gcnasm.isa.targets import Target

# The counters of work within a compute unit, in the order in which LLVM prints them. It sets the unused bits otherwise
# than the manuals do, so a wait is always read by its fields.
ALU_COUNTERS = {
    "hold_cnt": BitField(7),
    "sa_sdst": BitField(0),  # the SALU's writes of SGPRs
    "va_vdst": BitField(12, 4),  # the VALU's writes of VGPRs
    "va_sdst": BitField(9, 3),  # its writes of SGPRs
    "va_ssrc": BitField(8),  # its reads of SGPRs
    "va_vcc": BitField(1),  # its writes of VCC
    "vm_vsrc": BitField(2, 3),  # the reads of their sources by vector memory instructions
}

_DEPENDENCIES = (
    "NO_DEP VALU_DEP_1 VALU_DEP_2 VALU_DEP_3 VALU_DEP_4 TRANS32_DEP_1 TRANS32_DEP_2 TRANS32_DEP_3 FMA_ACCUM_CYCLE_1 "
    "SALU_CYCLE_1 SALU_CYCLE_2 SALU_CYCLE_3"
).split()
_SKIPS = "SAME NEXT SKIP_1 SKIP_2 SKIP_3 SKIP_4".split()
_DELAY_FIELDS = {
    "instid0": (BitField(0, 4), _DEPENDENCIES),
    "instskip": (BitField(4, 3), _SKIPS),
    "instid1": (BitField(7, 4), _DEPENDENCIES),
}


def drains(inst: Instruction, counter: str) -> bool:
    """Whether an instruction waits for one of ALU_COUNTERS to be 0."""
    name = inst.operation.name
    if name == "s_waitcnt_depctr":
        return not ALU_COUNTERS[counter].read(inst.field("simm16"))
    return name == "s_wait_idle"


def name_alu_wait(value: int, target: Target) -> str:
    """The counters that it waits for, or all if that is none."""
    fields = _alu_counters_of(target)
    waited = {name: field for name, field in fields.items() if field.read(value) != field.largest}
    return " ".join(f"depctr_{name}({field.read(value)})" for name, field in (waited or fields).items())


def format_alu_wait(value: int, target: Target) -> str:
    """By name, unless it has bits that no name would set."""
    used_bits = sum(field.mask for field in _alu_counters_of(target).values())
    return hex(value) if value & ~used_bits else name_alu_wait(value, target)


def _alu_counters_of(target: Target) -> dict[str, BitField]:
    has_all = features_of(target).has_hold_counter
    return {name: field for name, field in ALU_COUNTERS.items() if has_all or name != "hold_cnt"}


def format_delay(value: int, target: Target) -> str:
    parts = []
    rest = value
    for name, (field, choices) in _DELAY_FIELDS.items():
        if 0 < field.read(value) < len(choices):
            parts.append(f"{name}({choices[field.read(value)]})")
            rest &= ~field.mask
    return hex(value) if rest else " | ".join(parts) or "0"
