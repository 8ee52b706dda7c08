"""Turns one processor's dump into table rows. isa_tables/README.md describes the columns."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from gcnasm.isa.encodings import Encoding, encodings
from gcnasm.isa.isa import isa_of
from gcnasm.isa.tables import MODIFIER_GROUPS, split_suffix
from gcnasm.isa.targets import Target
from tools.generate.tables import rdna
from tools.generate.tables.llvm import Dump, bits_of, has_flag
from tools.generate.tables.operands import operands_of

_FLAG_BITS = {"trans": 16, "matrix": 54, "dot": 55}  # of MCInstrDesc::TSFlags, from SIDefines.h
# Encodings whose operands depend on modifiers in ways that rows cannot hold. One row stands for each opcode.
_FREE_FORM = {"MIMG", "VIMAGE", "VSAMPLE", "EXP", "VOPD"}
_EMPTY = "-"  # a cell


class _Correction(NamedTuple):
    """A case where LLVM's description of the first operand is not what the hardware does with it."""

    pattern: str  # over "ENCODING mnemonic"
    wrong: str  # the start of the description
    right: str


_CORRECTIONS = (
    _Correction(r".* (s_cmovk?_.*|s_bitset.*|v_cvt_pkaccum_u8_f32|v_pk_fmac_f16)", "w:", "rw:"),
    _Correction(r".* [sv]_movrels?d_.*", "r:", "w:"),
    _Correction(r"VOPC_SDWA .*", "r:vcc", "w:vcc"),
)


@dataclass
class Row:
    """One form of an instruction on one processor."""

    mnemonic: str
    suffix: str
    encoding: str
    opcode: int
    operands: list[str]
    implicit: list[str]
    flags: list[str]
    sample: str  # an instance of it, as LLVM prints that
    bits: int  # of the sample
    when: list[str] = field(default_factory=list)
    modifiers: list[str] = field(default_factory=list)

    def cells(self) -> tuple[str, ...]:
        """All but the targets. The operation is left empty, for operations.py to fill in."""
        modifiers = set(self.modifiers)
        for group, members in MODIFIER_GROUPS.items():
            if modifiers.issuperset(members):
                modifiers = modifiers.difference(members) | {group}
        lists = (self.when, self.operands, self.implicit, sorted(modifiers), self.flags)
        cells = (self.mnemonic, self.suffix, "", self.encoding, str(self.opcode), *map(" ".join, lists))
        return tuple(cell or _EMPTY for cell in cells)


def rows_of(target: Target, dumps: list[Dump]) -> list[Row]:
    """A processor's rows, as yet without their modifiers."""
    rows = []
    free_forms_seen = set()
    for dump in dumps:
        if "_agpr" in dump["name"] or "_alt_" in dump["name"]:  # second encodings of a form that has a row
            continue
        row = _row(target, dump)
        if row.encoding in _FREE_FORM:
            if (row.mnemonic, row.encoding) in free_forms_seen:
                continue
            free_forms_seen.add((row.mnemonic, row.encoding))
        rows.append(row)
    _untie_dpp(rows)
    if isa_of(target).can_decode:
        _add_selectors(rows)
    return rows


def _row(target: Target, dump: Dump) -> Row:
    bits = bits_of(dump)
    # For 64-bit operands LLVM prints a comment in place of a DPP control, since only this one is valid.
    sample = re.sub(r"/\*.*?\*/", "row_newbcast:1", dump["text"])
    mnemonic, suffix = split_suffix(sample.split()[0])
    layout = _layout(bits) if isa_of(target).can_decode else None
    if layout:
        encoding = layout.name
        opcode = layout.fields["op"].read(bits)
    else:
        encoding, opcode = rdna.encoding_and_opcode(target, dump, mnemonic, bits)

    has_operands = encoding not in _FREE_FORM or (encoding == "MIMG" and layout is not None)
    operands = operands_of(target, dump, layout) if has_operands else []
    if encoding == "SMEM" and layout is None and len(operands) > 1 and operands[-1] == "r:s:b32":
        # LLVM decodes a constant offset as the register null plus that offset, so no dump has it.
        operands[-1] = "r:si:b32"
    for pattern, wrong, right in _CORRECTIONS:
        if operands and operands[0].startswith(wrong) and re.fullmatch(pattern, f"{encoding} {mnemonic}"):
            operands[0] = right + operands[0].removeprefix(wrong)
    implicit = _implicit_registers(dump, mnemonic)
    return Row(mnemonic, suffix, encoding, opcode, operands, implicit, _flags(dump, encoding), sample, bits)


def _layout(bits: int) -> Encoding:
    return next(encoding for encoding in encodings().values() if (bits & encoding.mask) == encoding.value)


def _flags(dump: Dump, encoding: str) -> list[str]:
    flags = [name for name in ("load", "store") if dump[name]]
    flags += [name for name, bit in _FLAG_BITS.items() if has_flag(dump, bit)]
    if encoding in _FREE_FORM:
        flags.append("free")
    return flags


def _implicit_registers(dump: Dump, mnemonic: str) -> list[str]:
    """Reads of MODE are left out, since nearly every float instruction has one."""
    if mnemonic == "s_setvskip":
        return []  # LLVM gives it the SCC result of a comparison
    entries = [f"r:{name}" for name in dump["uses"] if name != "MODE"] + [f"w:{name}" for name in dump["defs"]]
    return list(dict.fromkeys(entry.lower().removesuffix("_lo") for entry in entries))


def _untie_dpp(rows: list[Row]) -> None:
    """LLVM ties a DPP result to its old value, for the lanes that keep it. That is not a read of the operand."""
    rows = [row for row in rows if row.operands]
    accumulating = {row.mnemonic for row in rows if "DPP" not in row.encoding and row.operands[0].startswith("rw:")}
    for row in rows:
        if "DPP" in row.encoding and row.mnemonic not in accumulating:
            row.operands[0] = row.operands[0].replace("rw:", "w:")


def _add_selectors(rows: list[Row]) -> None:
    """Fills in `when`, for the rows that share an opcode."""
    by_opcode = defaultdict(list)
    for row in rows:
        by_opcode[row.encoding, row.opcode].append(row)
    for (encoding, _), group in by_opcode.items():
        layout = encodings()[encoding]
        for name in layout.selectors:
            values = [layout.fields[name].read(row.bits) for row in group]
            if len(set(values)) == 1:
                continue
            for row, value in zip(group, values, strict=True):
                if value:  # the row with the most conditions that hold wins, so zeros need no mention
                    row.when.append(f"{name}={value}")
