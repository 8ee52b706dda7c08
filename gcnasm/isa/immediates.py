"""Immediates that pack several values: wait counts, hardware registers, messages and swizzles."""

from collections.abc import Callable
from typing import NamedTuple

from gcnasm.isa.bit_field import BitField
from gcnasm.isa.counters import counters_of, format_wait
from gcnasm.isa.hardware_registers import hardware_field, hardware_register_name
from gcnasm.isa.targets import Target

_GPR_INDEX_MODES = ("SRC0", "SRC1", "SRC2", "DST")


class Counts(NamedTuple):
    """The most operations of each kind that an s_waitcnt lets stay in flight."""

    vmcnt: int
    expcnt: int
    lgkmcnt: int


def largest_counts(target: Target) -> Counts:
    return Counts(*(counter.largest for counter in counters_of(target)))


def wait_counts(value: int, target: Target) -> Counts:
    vmcnt = (value & 15 | value >> 14 << 4) & largest_counts(target).vmcnt
    return Counts(vmcnt, value >> 4 & 7, value >> 8 & 15)


def format_counts(counts: Counts, target: Target) -> str:
    named = list(zip(Counts._fields, counts, largest_counts(target), strict=True))
    waited = [(name, count) for name, count, largest in named if count != largest]
    return " ".join(f"{name}({count})" for name, count, *_ in waited or named)


def _waitcnt(value: int, target: Target) -> str:
    counters = counters_of(target)
    used = sum(part.mask for counter in counters for part in counter.bits)
    if value & ~used:
        return hex(value)
    return format_wait({counter: counter.limit_in(value) for counter in counters}, target)


def _hwreg(value: int, target: Target) -> str:
    register, bits = hardware_field(value)
    name = hardware_register_name(register, target) or str(register)
    return f"hwreg({name})" if bits == BitField(0, 32) else f"hwreg({name}, {bits.low}, {bits.width})"


def _gpr_index(value: int, target: Target) -> str:
    modes = (mode for bit, mode in enumerate(_GPR_INDEX_MODES) if value >> bit & 1)
    return f"gpr_idx({','.join(modes)})" if value < 16 else hex(value)


def _message(value: int, target: Target) -> str:
    return "sendmsg(MSG_INTERRUPT)" if value == 1 else str(value)


# How the 16-bit immediate of these mnemonics is written.
PACKED_IMMEDIATES: dict[str, Callable[[int, Target], str]] = {
    "s_waitcnt": _waitcnt,
    "s_getreg_b32": _hwreg,
    "s_setreg_b32": _hwreg,
    "s_setreg_imm32_b32": _hwreg,
    "s_set_gpr_idx_on": _gpr_index,
    "s_set_gpr_idx_mode": _gpr_index,
    "s_sendmsg": _message,
    "s_sendmsghalt": _message,
}


def format_swizzle(value: int) -> str:
    """The `offset:` of ds_swizzle_b32."""
    if value >> 8 == 0x80:
        return f"swizzle(QUAD_PERM,{','.join(str(value >> 2 * lane & 3) for lane in range(4))})"
    keep, force, flip = value & 31, value >> 5 & 31, value >> 10 & 31
    if value >> 15:
        return str(value)
    if (keep, force) == (31, 0) and flip.bit_count() == 1:
        return f"swizzle(SWAP,{flip})"
    if (keep, force) == (31, 0) and flip and (flip + 1).bit_count() == 1:
        return f"swizzle(REVERSE,{flip + 1})"
    group = 32 - keep
    if group > 1 and group.bit_count() == 1 and force < group and not flip:
        return f"swizzle(BROADCAST,{group},{force})"
    letters = {(0, 0, 0): "0", (0, 1, 0): "1", (1, 0, 0): "p", (1, 0, 1): "i"}
    pattern = "".join(letters.get((keep >> n & 1, force >> n & 1, flip >> n & 1), "?") for n in range(4, -1, -1))
    return str(value) if "?" in pattern else f'swizzle(BITMASK_PERM,"{pattern}")'
