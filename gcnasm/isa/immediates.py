"""Immediates that pack several values: wait counts, hardware registers, messages and swizzles."""

from collections.abc import Callable

from gcnasm.isa.alu_waits import format_alu_wait, format_delay, name_alu_wait
from gcnasm.isa.bit_field import BitField
from gcnasm.isa.counters import wait_instructions
from gcnasm.isa.hardware_registers import hardware_field, hardware_register_name
from gcnasm.isa.instruction import Instruction
from gcnasm.isa.lane_patterns import SWIZZLE_GROUP, SWIZZLE_QUAD_MODE, SwizzleMasks, quad_choices, swizzle_masks
from gcnasm.isa.symbols import symbols
from gcnasm.isa.targets import Target

_GPR_INDEX_MODES = ("SRC0", "SRC1", "SRC2", "DST")  # by their bits
_IN_HEXADECIMAL = (
    "s_clause s_inst_prefetch s_round_mode s_ttracedata_imm s_wait_event s_wait_loadcnt s_wait_storecnt s_wait_dscnt "
    "s_wait_kmcnt s_wait_samplecnt s_wait_bvhcnt s_wait_expcnt s_wait_loadcnt_dscnt s_wait_storecnt_dscnt"
).split()
_WHOLE_REGISTER = BitField(0, 32)
# How LLVM writes what a swizzle does to one bit of a lane's number, by whether it keeps, forces and flips that bit.
_SWIZZLE_LETTERS = {
    (False, False, False): "0",
    (False, True, False): "1",
    (True, False, False): "p",
    (True, False, True): "i",
}


def _waitcnt(value: int, target: Target) -> str:
    """On gfx12 the operand is ignored."""
    instruction = wait_instructions(target)["s_waitcnt"]
    if value & ~instruction.used_bits or not instruction.used_bits:
        return hex(value)
    return instruction.named(instruction.read(value))


def _hwreg(value: int, target: Target) -> str:
    register, bits = hardware_field(value)
    name = hardware_register_name(register, target) or str(register)
    return f"hwreg({name})" if bits == _WHOLE_REGISTER else f"hwreg({name}, {bits.low}, {bits.width})"


def _gpr_index(value: int, target: Target) -> str:
    if value >= (1 << len(_GPR_INDEX_MODES)):
        return hex(value)
    modes = (mode for bit, mode in enumerate(_GPR_INDEX_MODES) if value & (1 << bit))
    return f"gpr_idx({','.join(modes)})"


def _message(value: int, target: Target) -> str:
    name = symbols("message", target).get(value)
    return f"sendmsg({name})" if name else str(value)


def _hexadecimal(value: int, target: Target) -> str:
    return hex(value)


# How the 16-bit immediate of these operations is written.
PACKED_IMMEDIATES: dict[str, Callable[[int, Target], str]] = {
    "s_waitcnt": _waitcnt,
    "s_getreg_b32": _hwreg,
    "s_setreg_b32": _hwreg,
    "s_setreg_imm32_b32": _hwreg,
    "s_set_gpr_idx_on": _gpr_index,
    "s_set_gpr_idx_mode": _gpr_index,
    "s_sendmsg": _message,
    "s_sendmsghalt": _message,
    "s_sendmsg_rtn_b32": _message,
    "s_sendmsg_rtn_b64": _message,
    "s_waitcnt_depctr": format_alu_wait,
    "s_delay_alu": format_delay,
    **dict.fromkeys(_IN_HEXADECIMAL, _hexadecimal),
}


def explain_wait(inst: Instruction, target: Target) -> str | None:
    """What a wait waits for, where its text is a number that packs several limits."""
    name = inst.operation.name
    immediate = inst.field("simm16")
    wait = wait_instructions(target).get(name)
    if name == "s_waitcnt_depctr":
        meaning = name_alu_wait(immediate, target)
    elif wait and len(wait.limits) > 1 and inst.operands:
        meaning = wait.named(wait.read(immediate))
    else:
        return None
    return None if meaning == PACKED_IMMEDIATES[name](immediate, target) else meaning


def format_swizzle(offset: int) -> str:
    """The `offset:` of ds_swizzle_b32, by the name that LLVM has for it, if it has one."""
    if offset >= SWIZZLE_QUAD_MODE:
        choices = offset - SWIZZLE_QUAD_MODE
        return f"swizzle(QUAD_PERM,{quad_choices(choices)})" if choices <= 0xFF else str(offset)

    masks = swizzle_masks(offset)
    only_flips = masks.kept == SWIZZLE_GROUP - 1 and not masks.forced
    if only_flips and _is_power_of_two(masks.flipped):
        return f"swizzle(SWAP,{masks.flipped})"
    if only_flips and masks.flipped and _is_power_of_two(masks.flipped + 1):
        return f"swizzle(REVERSE,{masks.flipped + 1})"
    group = SWIZZLE_GROUP - masks.kept
    if group > 1 and _is_power_of_two(group) and masks.forced < group and not masks.flipped:
        return f"swizzle(BROADCAST,{group},{masks.forced})"
    letters = _swizzle_letters(masks)
    return f'swizzle(BITMASK_PERM,"{letters}")' if letters else str(offset)


def _swizzle_letters(masks: SwizzleMasks) -> str | None:
    """One for each bit of a lane's number, highest first; or None if some bit has no letter."""
    letters = ""
    for bit in (16, 8, 4, 2, 1):
        effect = (bool(masks.kept & bit), bool(masks.forced & bit), bool(masks.flipped & bit))
        if effect not in _SWIZZLE_LETTERS:
            return None
        letters += _SWIZZLE_LETTERS[effect]
    return letters


def _is_power_of_two(value: int) -> bool:
    return value.bit_count() == 1
