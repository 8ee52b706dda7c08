"""One number space for every operand, and sets of registers as bit masks over it.

0 to 255 are the scalar operand codes of AMD's manuals, 256 to 511 the VGPRs, and 512 to 767 the AGPRs. gfx11 exchanged
the codes of m0 and null, and the decoder gives them their older ones.
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from gcnasm.isa.features import features_of
from gcnasm.isa.targets import Target

FLAT_SCRATCH = 102  # RDNA has s102 to s105 here
XNACK_MASK = 104
VCC = 106
TTMP0 = 108
TBA = 108  # gfx8 has TBA and TMA here, and its TTMPs after them
TMA = 110
_GFX8_TTMP0 = 112
M0 = 124
NULL = 125
EXEC = 126
SCALAR_END = 128  # the codes from here to V0 can only be read
SHARED_BASE = 235
SHARED_LIMIT = 236
PRIVATE_BASE = 237
PRIVATE_LIMIT = 238
POPS_EXITING_WAVE_ID = 239
VCCZ = 251
EXECZ = 252
SCC = 253
LDS_DIRECT = 254
LITERAL = 255
V0 = 256
A0 = 512
END = 768
IMMEDIATE = -1  # a number held in a field of its own
OFF = -2  # the word `off`, in place of an address

# The value of each inline constant, by its code.
INLINE_INTEGERS = {128 + n: n for n in range(65)} | {192 + n: -n for n in range(1, 17)}
INLINE_FLOATS = dict(enumerate((0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0, 0.15915494309189532), start=240))

_PAIRS = {FLAT_SCRATCH: "flat_scratch", XNACK_MASK: "xnack_mask", VCC: "vcc", EXEC: "exec"}
_GFX8_PAIRS = _PAIRS | {TBA: "tba", TMA: "tma"}
_RDNA_PAIRS = {VCC: "vcc", EXEC: "exec"}
_SINGLES = {
    M0: "m0",
    NULL: "null",
    SHARED_BASE: "src_shared_base",
    SHARED_LIMIT: "src_shared_limit",
    PRIVATE_BASE: "src_private_base",
    PRIVATE_LIMIT: "src_private_limit",
    POPS_EXITING_WAVE_ID: "src_pops_exiting_wave_id",
    VCCZ: "src_vccz",
    EXECZ: "src_execz",
    SCC: "src_scc",
    LDS_DIRECT: "src_lds_direct",
}
ANY_WIDTH = 0  # of a register that can be an operand of one dword or of two


def _widths_by_name() -> dict[str, int]:
    widths: dict[str, int] = {}
    for name in _GFX8_PAIRS.values():
        widths |= {name: 2, f"{name}_lo": 1, f"{name}_hi": 1}
    for code, name in _SINGLES.items():
        width = 1 if code == M0 else ANY_WIDTH
        widths |= {name: width, name.removeprefix("src_"): width}
    return widths


# Every name that the assembler has for a special register on some processor, with its width in dwords.
NAMED_REGISTERS = _widths_by_name()


def span(first: int, count: int = 1) -> int:
    """The set of `count` registers from `first` on."""
    return ((1 << count) - 1) << first


SGPRS = span(0, FLAT_SCRATCH)  # those that every family has. `Isa.sgprs` has all of one target's
SCALARS = span(0, SCALAR_END)
TRAP_REGISTERS = span(TTMP0, M0 - TTMP0)  # the TTMPs, and on gfx8 TBA and TMA
VGPRS = span(V0, A0 - V0)
AGPRS = span(A0, END - A0)


def members(mask: int) -> Iterator[int]:
    """The registers of a set, lowest first."""
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest


class _ScalarCodes(NamedTuple):
    """What the codes below m0 stand for."""

    sgprs: int  # how many, from 0 on
    pairs: dict[int, str]  # the special registers, by their first code
    first_ttmp: int


@cache
def _scalar_codes(target: Target | None) -> _ScalarCodes:
    if target and features_of(target).has_trap_base_registers:
        return _ScalarCodes(FLAT_SCRATCH, _GFX8_PAIRS, _GFX8_TTMP0)
    if target and target.sgprs > FLAT_SCRATCH:
        return _ScalarCodes(target.sgprs, _RDNA_PAIRS, TTMP0)
    return _ScalarCodes(FLAT_SCRATCH, _PAIRS, TTMP0)


def sgprs_of(target: Target) -> int:
    """The set of the registers that are written `sN`."""
    return span(0, _scalar_codes(target).sgprs)


def register_name(first: int, count: int = 1, target: Target | None = None) -> str | None:
    """The assembler's name for a run of registers, or None if it has none. With no target it is that on gfx9."""
    if first in _SINGLES:
        can_be_wide = first != M0
        return _SINGLES[first] if count == 1 or (count == 2 and can_be_wide) or first == NULL else None

    sgprs, pairs, first_ttmp = _scalar_codes(target)
    if first in pairs:
        return {1: f"{pairs[first]}_lo", 2: pairs[first]}.get(count)
    if first - 1 in pairs:
        return f"{pairs[first - 1]}_hi" if count == 1 else None

    for prefix, start, end in (("v", V0, A0), ("s", 0, sgprs), ("a", A0, END), ("ttmp", first_ttmp, M0)):
        if start <= first and first + count <= end:
            number = first - start
            return f"{prefix}{number}" if count == 1 else f"{prefix}[{number}:{number + count - 1}]"
    return None


def describe_registers(mask: int, target: Target | None = None) -> str:
    """Names a set of registers, as in `v[2:3], s8`."""
    runs: list[range] = []  # each is as long as it can be and still have a name
    for code in members(mask):
        if runs and runs[-1].stop == code and register_name(runs[-1].start, len(runs[-1]) + 1, target):
            runs[-1] = range(runs[-1].start, code + 1)
        else:
            runs.append(range(code, code + 1))
    names = (register_name(run.start, len(run), target) or f"operand {run.start}" for run in runs)
    return ", ".join(name.removeprefix("src_") for name in names)
