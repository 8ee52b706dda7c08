"""One number space for every gfx8, gfx9 and CDNA operand, and sets of registers as bit masks over it.

0 to 255 are the scalar operand codes of AMD's manuals, 256 to 511 the VGPRs, and 512 to 767 the AGPRs.
"""

from collections.abc import Iterator

FLAT_SCRATCH = 102
XNACK_MASK = 104
VCC = 106
M0 = 124
NULL = 125
EXEC = 126
SHARED_BASE, SHARED_LIMIT, PRIVATE_BASE, PRIVATE_LIMIT = 235, 236, 237, 238
VCCZ, EXECZ, SCC, LDS_DIRECT, LITERAL = 251, 252, 253, 254, 255
V0 = 256
A0 = 512
END = 768
IMMEDIATE = -1  # a number held in a field of its own
OFF = -2

INLINE_INTEGERS = {128 + n: n for n in range(65)} | {192 + n: -n for n in range(1, 17)}
INLINE_FLOATS = dict(enumerate((0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0, 0.15915494309189532), 240))

_PAIRS = {FLAT_SCRATCH: "flat_scratch", XNACK_MASK: "xnack_mask", VCC: "vcc", EXEC: "exec"}
_GFX8_PAIRS = _PAIRS | {108: "tba", 110: "tma"}
_SINGLES = {
    M0: "m0",
    NULL: "null",
    SHARED_BASE: "src_shared_base",
    SHARED_LIMIT: "src_shared_limit",
    PRIVATE_BASE: "src_private_base",
    PRIVATE_LIMIT: "src_private_limit",
    239: "src_pops_exiting_wave_id",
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
    return (1 << count) - 1 << first


SGPRS = span(0, FLAT_SCRATCH)
SCALARS = span(0, 128)
TRAP_REGISTERS = span(108, 16)  # the TTMPs, and on gfx8 TBA and TMA
VGPRS = span(V0, 256)
AGPRS = span(A0, 256)


def members(mask: int) -> Iterator[int]:
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest


def register_name(first: int, count: int = 1, *, has_trap_bases: bool = False) -> str | None:
    """The assembler's name for a run of registers, or None if it has none."""
    if first in _SINGLES:
        return _SINGLES[first] if count == 1 or (count == 2 and first != M0) else None
    pairs, ttmp = (_GFX8_PAIRS, 112) if has_trap_bases else (_PAIRS, 108)
    if first & ~1 in pairs:
        name = pairs[first & ~1]
        return f"{name}_{'hi' if first & 1 else 'lo'}" if count == 1 else name if (count, first & 1) == (2, 0) else None
    for prefix, base, end in (("v", V0, A0), ("s", 0, FLAT_SCRATCH), ("a", A0, END), ("ttmp", ttmp, M0)):
        if base <= first and first + count <= end:
            return f"{prefix}{first - base}" if count == 1 else f"{prefix}[{first - base}:{first - base + count - 1}]"
    return None


def describe_registers(mask: int) -> str:
    """Names a set of registers, as in `v[2:3], s8`."""
    runs: list[list[int]] = []
    for code in members(mask):
        if runs and sum(runs[-1]) == code and register_name(runs[-1][0], runs[-1][1] + 1):
            runs[-1][1] += 1
        else:
            runs.append([code, 1])
    return ", ".join((register_name(first, count) or f"operand {first}").removeprefix("src_") for first, count in runs)
