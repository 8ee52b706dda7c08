"""Turns one processor's dump into table rows. isa_tables/README.md describes the columns."""

import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from gcnasm.isa.encodings import Encoding, encodings
from gcnasm.isa.features import features_of
from gcnasm.isa.registers import M0, NULL
from gcnasm.isa.tables import MODIFIER_GROUPS, split_suffix
from gcnasm.isa.targets import Target
from tools.generate.tables.llvm import Dump, bits_of, has_flag
from tools.generate.tables.operands import DUAL_SEPARATOR, operands_of

_FLAG_BITS = {"trans": 16, "matrix": 54, "dot": 55}  # of MCInstrDesc::TSFlags, from SIDefines.h
# Encodings whose operands depend on modifiers in ways that rows cannot hold. One row stands for each opcode.
_FREE_FORM = {"MIMG", "VIMAGE", "VSAMPLE", "EXP"}
_EMPTY = "-"  # a cell
# LLVM's name for a second encoding of a form that has a row, or for the variant of a barrier instruction that takes m0.
_SECOND_ENCODING = re.compile(r".*(_agpr|_alt_|_format$|_M0_gfx12$)")
_DUAL_PARTNER = "v_dual_mul_f32"  # it can be either operation, and has no literal and no implicit register of its own


class _Correction(NamedTuple):
    """A case where LLVM's description of the first operand is not what the hardware does with it."""

    pattern: str  # over "ENCODING mnemonic"
    wrong: str  # the start of the description
    right: str


_CORRECTIONS = (
    _Correction(r".* (s_cmovk?_.*|s_bitset.*|v_cvt_pkaccum_u8_f32|v_pk_fmac_f16)", "w:", "rw:"),
    _Correction(r".* [sv]_movrels?d_.*", "r:", "w:"),
    _Correction(r"VOPC_(SDWA|DPP) .*", "r:vcc", "w:vcc"),
    _Correction(r".* s_barrier_(signal.*|init|join)", "r:i:i32", "r:sc:i32"),  # an inline constant, or m0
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
    wave: int | None  # the only wave size that has it, if a processor has another too
    when: list[str] = field(default_factory=list)
    modifiers: list[str] = field(default_factory=list)

    def cells(self) -> tuple[str, ...]:
        """All but the targets. The operation is left empty, for operations.py to fill in."""
        modifiers = set(self.modifiers)
        for group, members in MODIFIER_GROUPS.items():
            if modifiers.issuperset(members):
                modifiers = modifiers.difference(members) | {group}
        wave = [str(self.wave)] if self.wave else []
        lists = (self.when, wave, self.operands, self.implicit, sorted(modifiers), self.flags)
        cells = (self.mnemonic, self.suffix, "", self.encoding, str(self.opcode), *map(" ".join, lists))
        return tuple(cell or _EMPTY for cell in cells)


def rows_of(target: Target, dumps: list[Dump]) -> list[Row]:
    """A processor's rows, as yet without their modifiers."""
    layouts = encodings(target.encodings)
    rows = []
    free_forms_seen = set()
    for dump in dumps:
        is_stray = target.encodings != "gcn" and dump["name"].endswith(
            "_vi"
        )  # LLVM decodes three of gfx9's on RDNA too
        if is_stray or _SECOND_ENCODING.match(dump["name"]):
            continue
        layout = next(encoding for encoding in layouts.values() if encoding.matches(bits_of(dump)))
        if layout.second:
            rows += _dual_rows(target, dump, layout, layouts[layout.second])
            continue
        row = _row(target, dump, layout)
        if row.encoding in _FREE_FORM:
            is_plain = "nsa" not in layout.fields or not layout.fields["nsa"].read(row.bits)
            if (row.mnemonic, row.encoding) in free_forms_seen or not is_plain:
                continue
            free_forms_seen.add((row.mnemonic, row.encoding))
        rows.append(row)
    rows += _constant_offset_rows(target, rows)
    _untie_dpp(rows)
    _add_selectors(rows, layouts)
    return rows


def _row(target: Target, dump: Dump, layout: Encoding, part: int = 0) -> Row:
    bits = bits_of(dump)
    # For 64-bit operands LLVM prints a comment in place of a DPP control, since only this one is valid.
    sample = re.sub(r"/\*.*?\*/", "row_newbcast:1", dump["text"])
    mnemonic, suffix = split_suffix(sample.split(DUAL_SEPARATOR)[part].split()[0])
    encoding = layout.name
    operands = [] if encoding == "EXP" else operands_of(target, dump, layout, part)
    if "dim" in layout.fields:  # the decoder works the address out, and of its fields the row needs only the first
        operands = [operands[0], "r:v:b32@addr", *(each for each in operands if re.search("@s(rsrc|samp)", each))]
    for pattern, wrong, right in _CORRECTIONS:
        if operands and operands[0].startswith(wrong) and re.fullmatch(pattern, f"{encoding} {mnemonic}"):
            operands[0] = right + operands[0].removeprefix(wrong)
    if mnemonic == "s_get_barrier_state":
        operands[1] = "r:sc:i32@ssrc0"
    implicit = _implicit_registers(dump, mnemonic)
    flags = _flags(dump, encoding)
    return Row(mnemonic, suffix, encoding, layout.opcode(bits), operands, implicit, flags, sample, bits, dump["wave"])


def _dual_rows(target: Target, dump: Dump, *layouts: Encoding) -> list[Row]:
    """LLVM has an opcode for each pair. Each operation gets its row from the pair that it makes with one partner."""
    x, y = (text.split()[0] for text in dump["text"].split(DUAL_SEPARATOR))
    return [_row(target, dump, layouts[part], part) for part, other in enumerate((y, x)) if other == _DUAL_PARTNER]


def _constant_offset_rows(target: Target, rows: list[Row]) -> list[Row]:
    """On gfx10 and gfx11, LLVM decodes a scalar load with the offset 0 as one with the register null, so no dump has these."""
    layout = encodings(target.encodings)["SMEM"]
    loads = [row for row in rows if row.encoding == "SMEM" and row.operands]
    if any(row.operands[-1].endswith("@offset") for row in loads):
        return []
    null = M0 if features_of(target).exchanges_m0_and_null else NULL
    return [
        replace(
            row,
            operands=[*row.operands[:-1], "r:i:i32@offset"],
            sample=re.sub(r", s0\b(?!.*,)", ", 0x4", row.sample),
            bits=layout.fields["soffset"].write(row.bits, null),
            when=[],
        )
        for row in loads
        if row.operands[-1].endswith("@soffset")
    ]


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


def _add_selectors(rows: list[Row], layouts: dict[str, Encoding]) -> None:
    """Fills in `when`, for the rows that share an opcode."""
    by_opcode = defaultdict(list)
    for row in rows:
        by_opcode[row.encoding, row.opcode].append(row)
    for (encoding, _), group in by_opcode.items():
        layout = layouts[encoding]
        for name in layout.selectors:
            values = [layout.fields[name].read(row.bits) for row in group]
            if len(set(values)) == 1:
                continue
            for row, value in zip(group, values, strict=True):
                if value:  # the row with the most conditions that hold wins, so zeros need no mention
                    row.when.append(f"{name}={value}")
