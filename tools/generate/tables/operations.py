"""Writes isa_tables/operations.tsv, and the operation and the operands' roles in each row of isa_tables/instructions/.

    python -m tools.generate.tables.operations

It works from the rows that are there, so it needs no LLVM. This is the one place where facts are read from names.
"""

import csv
import re
from collections import defaultdict
from pathlib import Path

from gcnasm.files import ISA_TABLES
from gcnasm.isa.operations import Trait, Unit
from gcnasm.isa.targets import all_targets
from tools.generate.tables.memory import memory_access
from tools.generate.tables.traits import TRAITS

Row = dict[str, str]

# Renamings that the assembler has no alias for. On gfx8, the plain add and subtract are those with a carry.
_RENAMED = {
    "v_add_co_ci_u32": "v_addc_co_u32",
    "v_sub_co_ci_u32": "v_subb_co_u32",
    "v_subrev_co_ci_u32": "v_subbrev_co_u32",
    "v_add_nc_u16": "v_add_u16",
    "v_sub_nc_u16": "v_sub_u16",
    "v_add_nc_i16": "v_add_i16",
    "v_sub_nc_i16": "v_sub_i16",
    "v_dot2acc_f32_bf16": "v_dot2c_f32_bf16",
    "flat_atomic_sub_clamp_u32": "flat_atomic_csub",
}
_GFX8_WITH_CARRY = re.compile(r"(v_(?:add|sub)[cb]?(?:rev)?)_u32")

# Each rewrites a name towards that of the operation whose arithmetic it does.
_BASES = (
    (r"v_pk_(.*)", r"v_\1"),
    (r"v_cmpx_(.*)", r"v_cmp_\1"),
    (r"v_(sub|subb)rev_(.*)", r"v_\1_\2"),
    (r"v_(mad|fma)_mix.*", r"v_\1_f32"),
    (r"s_cvt_hi_(.*)", r"s_cvt_\1"),
    (r"s_cvt_pk_rtz_(.*)", r"v_cvt_pkrtz_\1"),
    (r"(?:v_)?s_((?!buffer_|atomic_).*_f(?:16|32)(?:_[iu]32)?)", r"v_\1"),
    (r"v_(?:mac|madak|madmk)_((?:legacy_)?f\d+)", r"v_mad_\1"),
    (r"v_(?:fmac|fmaak|fmamk)_((?:legacy_)?f\d+)", r"v_fma_\1"),
    (r"v_mul_lo_i32", r"v_mul_lo_u32"),
    (r"s_(n?and|n?or|xn?or|andn2|orn2)_(?:save|wr)exec_(b\d+)", r"s_\1_\2"),
)
# The first pattern that matches "ENCODING name" gives the unit.
_UNITS = (
    (r"\S+ v_(s?mfmac?_(?!ld)|wmma|swmmac).*", Unit.MATRIX),
    (r"\S+ v_.*", Unit.VALU),
    (r"SOP.*", Unit.SALU),
    (r"SMEM .*", Unit.SMEM),
    (r"(DS|LDSDIR) .*", Unit.LDS),
    (r"EXP .*", Unit.EXPORT),
    (r".*", Unit.VMEM),
)
_FLOWS = {
    r"s_branch": "branch",
    r"s_cbranch_(scc[01]|vccn?z|execn?z)": r"branch-if \1",
    r"s_cbranch_cdbg.*": "branch-if debugger",
    r"s_subvector_loop_.*": "branch-if subvector",
    r"s_call_b64": "call",
    r"s_setpc_b64": "indirect-jump",
    r"s_swappc_b64": "indirect-call",
    r"s_cbranch_i_fork": "fork",
    r"s_cbranch_g_fork": "indirect-fork",
    r"s_cbranch_join": "join",
    r"s_rfe_.*": "trap-return",
    r"s_endpgm.*": "end",
}
_TOUCH_NO_MEMORY = {Trait.LDS_CROSSBAR, Trait.GDS_ONLY, Trait.CACHE_CONTROL, Trait.READS_CLOCK, Trait.HINT}
_READS_WAVE_STATE = "s_get_waveid_in_workgroup"  # a scalar memory instruction, which touches none either
# The first pattern that matches an operation's name gives its event, in place of the usual one for its unit. See LLVM's
# SIInsertWaitcnts.cpp, and RDNA4 manual 5.7.1.
_EVENTS = {
    r"image_(sample|gather|get_lod|msaa_load).*": "sample",
    r"image_bvh.*": "bvh",
    r"global_inv": "vmem-load",
    r"global_wb(inv)?": "vmem-store",
    r"lds_(param|direct)_load": "lds-direct",
    r"s_(sendmsg_rtn_.*|get_barrier_state)": "message",
}
_MATRIX = re.compile(
    r"v_(?P<sparse>s?)(mfma|wmma)c?(_scale)?_(?P<result>(b?f|i)\d+)_(?P<m>\d+)x(?P<n>\d+)x(?P<k>\d+)_?"
    r"(?P<a>f8f6f4|x?f32|f64|b?f16|i8|iu[48]|fp8|bf8)(_(?P<b>fp8|bf8)|_1k)?"
)
_MATRIX_LANES = 64
_DUAL = "v_dual"  # the operation of a VOPD instruction as a whole. Each of its two parts has an ordinary one

_ACCUMULATES = re.compile(r"[sv]_(pk_)?f?mac_.*|v_dot\d+(c|acc)_.*|s_(addk|mulk)_.*|v_smfmac_.*|v_swmmac_.*")
_EXCHANGES = re.compile(r".*_atomic_.*|v_.*swap.*")
_TAKES_LANE_MASK = re.compile(r"v_(cndmask|addc|subb)_?.*")
_GIVES_SECOND_LANE_MASK = re.compile(r"v_\w+_co_u32|v_div_scale_.*|v_mad_[iu]64_.*")


def _read(path: Path) -> list[Row]:
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def _text(rows: list[Row]) -> str:
    """A table as tab-separated lines, under its header."""
    lines = ["\t".join(rows[0].keys())] + ["\t".join(row.values()) for row in rows]
    return "\n".join(lines) + "\n"


class _Names:
    """Finds the canonical name of each mnemonic: the oldest one that the assembler takes for the same instruction."""

    def __init__(self, instructions: dict[str, list[Row]]) -> None:
        order = list(all_targets())
        first_of_family = {target.family: order.index(name) for name, target in reversed(all_targets().items())}
        self._ages: dict[str, int] = {}  # the place of the first processor that has each mnemonic
        self._aliases: dict[str, set[str]] = defaultdict(set)
        for family, rows in instructions.items():
            for row in rows:
                age = first_of_family[family] if row["targets"] == "*" else order.index(row["targets"].split()[0])
                self._ages[row["mnemonic"]] = min(age, self._ages.get(row["mnemonic"], age))
            for row in _read(ISA_TABLES / "aliases" / f"{family}.tsv"):
                self._aliases[row["mnemonic"]].add(row["alias"])

    def canonical(self, mnemonic: str, family: str) -> str:
        mnemonic = mnemonic.replace("v_dual_", "v_")
        if family == "gfx8" and (match := _GFX8_WITH_CARRY.fullmatch(mnemonic)):
            return f"{match[1]}_co_u32"
        spellings = {mnemonic} | (self._aliases[mnemonic] & self._ages.keys())
        # gfx942 takes one name of gfx908's for another instruction, whose own old name is that with "_1k".
        spellings -= {name for name in spellings if f"{name}_1k" in spellings}
        return _RENAMED.get(mnemonic) or min(spellings, key=lambda name: (self._ages.get(name, 0), name))


def _role(name: str, unit: Unit, index: int, operands: list[str]) -> str | None:
    """The role of one operand, which is given without any."""
    operand = operands[index]
    is_mask = operand.endswith("vcc") or bool(re.match(r"\w+:s:b(32|64)", operand))
    if is_mask and unit is Unit.VALU:
        if operand.startswith("w:") and re.fullmatch(TRAITS[Trait.COMPARE], name):
            return "mask"
        if index == 1 and operand.startswith("w:") and _GIVES_SECOND_LANE_MASK.fullmatch(name):
            return "mask"
        if index == len(operands) - 1 and _TAKES_LANE_MASK.fullmatch(name):
            return "mask"
    if index == 0 and _ACCUMULATES.fullmatch(name):
        return "accumulator"
    if index == 3 and unit is Unit.MATRIX and not _ACCUMULATES.fullmatch(name):
        return "accumulator"
    is_result = index == 0 and "w" in operand.partition(":")[0]
    if is_result and re.search(r"_d16_hi|_mixhi_", name):
        return "high"
    if is_result and re.search(r"_d16$|_mixlo_", name):
        return "low"
    if operand.startswith("rw:") and not _EXCHANGES.fullmatch(name):
        return "partial"
    return None


def _with_roles(name: str, unit: Unit, cell: str) -> str:
    operands = [operand.partition("+")[0] for operand in cell.split()]
    roles = [_role(name, unit, index, operands) for index in range(len(operands))]
    return " ".join(f"{operand}+{role}" if role else operand for operand, role in zip(operands, roles, strict=True))


def _unit(name: str, row: Row) -> Unit:
    return next(unit for pattern, unit in _UNITS if re.fullmatch(pattern, f"{row['encoding']} {name}"))


def _base(name: str) -> str:
    """The name of the operation whose arithmetic this one does."""
    for pattern, replacement in _BASES:
        if match := re.fullmatch(pattern, name):
            name = match.expand(replacement)
    return name


def _flow(name: str) -> str | None:
    for pattern, flow in _FLOWS.items():
        if match := re.fullmatch(pattern, name):
            return match.expand(flow)
    return None


def _event(name: str, unit: Unit, memory: str | None) -> str | None:
    """The `event` cell. Before gfx12, vector cache control has none: not to count on it is the safe side."""
    for pattern, event in _EVENTS.items():
        if re.fullmatch(pattern, name):
            return event
    if unit is Unit.VMEM:
        if memory is None:
            return None
        _space, direction, *_ = memory.split()
        return f"vmem-{direction}"
    return {Unit.LDS: "lds", Unit.SMEM: "smem"}.get(unit)


def _matrix(name: str, row: Row) -> str:
    """The `matrix` cell."""
    match = _MATRIX.fullmatch(name)
    assert match, f"the shape of {name} is not known"
    blocks = 1
    if "mfma" in name:
        bits_in_a_lane = int(re.search(r":b(\d+)", row["operands"])[1])  # of the result
        bits_in_a_block = int(match["m"]) * int(match["n"]) * int(match["result"].lstrip("fi"))
        blocks = (bits_in_a_lane * _MATRIX_LANES) // bits_in_a_block
    cell = f"{match['m']}x{match['n']}x{match['k']} {blocks} {match['result']} {match['a']} {match['b'] or match['a']}"
    return f"{cell} sparse" if match["sparse"] else cell


def _operation(name: str, row: Row) -> Row:
    """An operation's row, from its name and one row of its instructions."""
    unit = _unit(name, row)
    traits = [trait for trait, pattern in TRAITS.items() if re.fullmatch(pattern, name)]
    memory = None
    if unit in (Unit.SMEM, Unit.VMEM, Unit.LDS) and _TOUCH_NO_MEMORY.isdisjoint(traits) and name != _READS_WAVE_STATE:
        memory = memory_access(name)
        assert memory, f"what {name} does to memory is not known"
    cells = {
        "base": None if _base(name) == name else _base(name),
        "flow": _flow(name),
        "memory": memory,
        "event": _event(name, unit, memory),
        "matrix": _matrix(name, row) if unit is Unit.MATRIX else None,
    }
    cells |= {"operation": name, "unit": unit.value, "traits": " ".join(trait.value for trait in traits)}
    columns = ("operation", "base", "unit", "flow", "memory", "event", "matrix", "traits")
    return {column: cells[column] or "-" for column in columns}


def tables() -> dict[Path, str]:
    """What each file is to hold."""
    families = dict.fromkeys(target.family for target in all_targets().values())
    instructions = {family: _read(ISA_TABLES / "instructions" / f"{family}.tsv") for family in families}
    names = _Names(instructions)
    operations = {_DUAL: _operation(_DUAL, {"encoding": "VOPD"})}
    for family in families:
        for row in instructions[family]:
            name = names.canonical(row["mnemonic"], family)
            if name not in operations:
                operations[name] = _operation(name, row)
            row["operation"] = "-" if name == row["mnemonic"] else name
            row["operands"] = _with_roles(name, _unit(name, row), row["operands"])
    files = {ISA_TABLES / "instructions" / f"{family}.tsv": _text(rows) for family, rows in instructions.items()}
    return files | {ISA_TABLES / "operations.tsv": _text([operations[name] for name in sorted(operations)])}


def main() -> None:
    for path, text in tables().items():
        path.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
