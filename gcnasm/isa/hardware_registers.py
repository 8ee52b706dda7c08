"""The registers that s_getreg and s_setreg reach, and the fields of MODE. See Vega manual 3.5 and 5.8."""

from enum import IntEnum
from typing import NamedTuple

from gcnasm.isa.bit_field import BitField
from gcnasm.isa.symbols import symbols
from gcnasm.isa.targets import Target

# The parts of the immediate of s_getreg and s_setreg.
_REGISTER = BitField(0, 6)
_OFFSET = BitField(6, 5)
_WIDTH_LESS_ONE = BitField(11, 5)


class HardwareRegister(IntEnum):
    """The numbers that `hwreg()` takes, of the registers that code here deals with. isa_tables/symbols.toml has all."""

    MODE = 1
    STATUS = 2
    TRAPSTS = 3
    HW_ID = 4
    STATE_PRIV = 4  # on gfx12
    SH_MEM_BASES = 15
    FLAT_SCR_LO = 20  # on RDNA
    FLAT_SCR_HI = 21
    SCHED_MODE = 26  # on gfx12


class ModeBit(IntEnum):
    """The lowest bit of each field of MODE. The fields for f16 are those for f64 too."""

    ROUND_F32 = 0
    ROUND_F16 = 2
    ALLOWS_F32_INPUTS = 4  # denormal ones, here and in the next three
    ALLOWS_F32_RESULTS = 5
    ALLOWS_F16_INPUTS = 6
    ALLOWS_F16_RESULTS = 7
    DX10_CLAMP = 8
    IEEE = 9
    FP16_OVERFLOW = 23
    GPR_INDEXING = 27
    VSKIP = 28
    BRANCH_STACK_DEPTH = 29


class HardwareField(NamedTuple):
    """The bits of a hardware register that an instruction names."""

    register: int
    bits: BitField


# The instructions that set a part of MODE to their immediate. See RDNA3 manual 7.2.4.
MODE_SETTERS = {
    "s_round_mode": HardwareField(HardwareRegister.MODE, BitField(ModeBit.ROUND_F32, 4)),
    "s_denorm_mode": HardwareField(HardwareRegister.MODE, BitField(ModeBit.ALLOWS_F32_INPUTS, 4)),
}


def hardware_field(immediate: int) -> HardwareField:
    """What the immediate of s_getreg or s_setreg names."""
    bits = BitField(_OFFSET.read(immediate), _WIDTH_LESS_ONE.read(immediate) + 1)
    return HardwareField(_REGISTER.read(immediate), bits)


def hardware_register_name(register: int, target: Target) -> str | None:
    """As the assembler spells it, or None if the target has no name for it."""
    return symbols("hwreg", target).get(register)
