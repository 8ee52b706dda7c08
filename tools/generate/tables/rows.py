"""Turns one processor's dump into table rows. isa_tables/README.md describes the columns."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from gcnasm.isa.encodings import Encoding, encodings
from gcnasm.isa.isa import isa_of
from gcnasm.isa.tables import MODIFIER_GROUPS, split_suffix
from gcnasm.isa.targets import Target
from tools.generate.tables.llvm import Dump

# Bits of MCInstrDesc::TSFlags, from SIDefines.h. The first that is set names the encoding.
CLASS_BITS = {
    "SOP1": 2, "SOP2": 3, "SOPC": 4, "SOPK": 5, "SOPP": 6, "VOP3P": 12, "VINTERP": 29, "VOP3": 10, "VOP1": 7,
    "VOP2": 8, "VOPC": 9, "VINTRP": 13, "MUBUF": 17, "MTBUF": 18, "SMEM": 19, "MIMG": 20, "VIMAGE": 21,
    "VSAMPLE": 22, "EXP": 23, "FLAT": 24, "DS": 25, "LDSDIR": 28,
}  # fmt: skip
SDWA_BIT, DPP_BIT = 14, 15
TRAIT_BITS = {"trans": 16, "matrix": 54, "dot": 55}

# The opcode field of each RDNA encoding, as (lowest bit, width), and where later families moved it.
RDNA_OPCODES = {
    "SOP1": (8, 8), "SOP2": (23, 7), "SOPC": (16, 7), "SOPK": (23, 5), "SOPP": (16, 7), "SMEM": (18, 8),
    "VOP1": (9, 8), "VOP2": (25, 6), "VOPC": (17, 8), "VOP3": (16, 10), "VOP3P": (16, 7), "VOPD": (22, 4),
    "VINTRP": (16, 2), "VINTERP": (16, 7), "LDSDIR": (20, 2), "DS": (18, 8), "FLAT": (18, 7), "MUBUF": (18, 8),
    "MTBUF": (16, 3), "MIMG": (18, 7), "VIMAGE": (14, 8), "VSAMPLE": (14, 8), "EXP": (0, 0),
}  # fmt: skip
MOVED_OPCODES = {
    "gfx11": {"MTBUF": (15, 4), "MIMG": (18, 8)},
    "gfx12": {"SMEM": (13, 6), "FLAT": (14, 8), "MUBUF": (14, 8), "MTBUF": (14, 4)},
}
GFX10_TOP_OPCODE_BIT = {"MTBUF": 53, "MIMG": 0}

# AMDGPU::OperandType: the type of a source, and whether it takes inline constants (c) and literals (l).
SOURCE_TYPES = {
    13: ("i32", "cl"), 14: ("i64", "cl"), 15: ("i16", "cl"), 16: ("f32", "cl"), 17: ("f64", "cl"),
    18: ("bf16", "cl"), 19: ("f16", "cl"), 20: ("2bf16", "cl"), 21: ("2f16", "cl"), 22: ("2f16", "cl"),
    23: ("2i16", "cl"), 25: ("2i32", "cl"), 26: ("2f32", "cl"), 27: ("i16", "c"), 28: ("i32", "c"),
    29: ("i64", "c"), 30: ("bf16", "c"), 31: ("f16", "c"), 32: ("f32", "c"), 33: ("f64", "c"), 34: ("2i16", "c"),
    35: ("2bf16", "c"), 36: ("2f16", "c"), 41: ("i32", "c"), 42: ("f32", "c"), 43: ("f64", "c"),
}  # fmt: skip
IMMEDIATE_TYPES = {4: "label", 38: "f32", 39: "f16"}
INPUT_MODIFIERS = 45

# Where LLVM's description of the first operand is not what the hardware does with it.
CORRECTIONS = (
    (r".* (s_cmovk?_.*|s_bitset.*|v_cvt_pkaccum_u8_f32|v_pk_fmac_f16)", "w:", "rw:"),
    (r".* [sv]_movrels?d_.*", "r:", "w:"),
    (r"VOPC_SDWA .*", "r:vcc", "w:vcc"),
)

# Encodings whose operands depend on modifiers in ways that rows cannot hold. One row stands for each opcode.
FREE_FORM = {"MIMG", "VIMAGE", "VSAMPLE", "EXP", "VOPD"}


@dataclass
class Row:
    mnemonic: str
    suffix: str
    encoding: str
    opcode: int
    operands: list[str]
    implicit: list[str]
    traits: list[str]
    sample: str
    bits: int
    when: list[str] = field(default_factory=list)
    modifiers: list[str] = field(default_factory=list)

    def columns(self) -> tuple[str, ...]:
        modifiers = set(self.modifiers)
        for name, members in MODIFIER_GROUPS.items():
            if modifiers.issuperset(members):
                modifiers = modifiers.difference(members) | {name}
        lists = (self.when, self.operands, self.implicit, sorted(modifiers), self.traits)
        head = (
            self.mnemonic,
            self.suffix or "-",
            "-",
            self.encoding,
            str(self.opcode),
        )  # operations.py adds the operation
        return head + tuple(" ".join(items) or "-" for items in lists)


def rows_of(target: Target, dumps: list[Dump]) -> list[Row]:
    rows: dict[object, Row] = {}
    for dump in dumps:
        if "_agpr" in dump["name"] or "_alt_" in dump["name"]:  # second encodings of a form that has a row
            continue
        row = _row(target, dump)
        rows.setdefault((row.mnemonic, row.encoding) if row.encoding in FREE_FORM else id(row), row)
    result = list(rows.values())
    _untie_dpp(result)
    if isa_of(target).can_decode:
        _add_selectors(result)
    return result


def _row(target: Target, dump: Dump) -> Row:
    bits = _integer(dump["bytes"])
    text = re.sub(r"/\*.*?\*/", "row_newbcast:1", dump["text"])  # the only DPP control for 64-bit operands
    mnemonic, suffix = split_suffix(text.split()[0])
    if isa_of(target).can_decode:
        layout = next(one for one in encodings().values() if bits & one.mask == one.value)
        encoding, opcode = layout.name, layout.fields["op"].read(bits)
    else:
        layout = None
        encoding, opcode = _rdna_encoding(target, dump, mnemonic, bits)
    traits = [name for name in ("load", "store") if dump[name]]
    traits += [name for name, bit in TRAIT_BITS.items() if dump["flags"] >> bit & 1]
    implicit = [
        f"{access}:{name.lower().removesuffix('_lo')}"
        for access, names in (("r", dump["uses"]), ("w", dump["defs"]))
        for name in names
        if name != "MODE" or access == "w"
    ]
    if encoding in FREE_FORM:
        traits.append("free")
    described = encoding not in FREE_FORM or (encoding == "MIMG" and isa_of(target).can_decode)
    operands = _operands(target, dump, layout, encoding) if described else []
    if encoding == "SMEM" and not layout and operands[-1:] == ["r:s:b32"] and len(operands) > 1:
        operands[-1] = (
            "r:si:b32"  # LLVM decodes a constant offset as the register null plus that offset, so no dump has it
        )
    for pattern, old, new in CORRECTIONS:
        if re.fullmatch(pattern, f"{encoding} {mnemonic}"):
            operands[:1] = [re.sub(f"^{old}", new, operand) for operand in operands[:1]]
    implicit = [] if mnemonic == "s_setvskip" else implicit  # LLVM gives it the SCC result of a comparison
    return Row(mnemonic, suffix, encoding, opcode, operands, list(dict.fromkeys(implicit)), traits, text, bits)


def _integer(hex_bytes: str) -> int:
    return int.from_bytes(bytes.fromhex(hex_bytes), "little")


def _rdna_encoding(target: Target, dump: Dump, mnemonic: str, bits: int) -> tuple[str, int]:
    flags = dump["flags"]
    name = next((name for name, bit in CLASS_BITS.items() if flags >> bit & 1), "VOPD")
    if mnemonic.startswith("v_") and not bits >> 31 & 1:
        name = {0x3F: "VOP1", 0x3E: "VOPC"}.get(bits >> 25 & 0x3F, "VOP2")
    elif name == "VOPD" and not mnemonic.startswith("v_dual"):
        name = "VOP3P" if bits >> 24 & 0xFF == 0xCC else "VOP3"
    low, width = MOVED_OPCODES.get(target.family, {}).get(name, RDNA_OPCODES[name])
    opcode = bits >> low & (1 << width) - 1
    if target.family == "gfx10" and name in GFX10_TOP_OPCODE_BIT:
        opcode |= (bits >> GFX10_TOP_OPCODE_BIT[name] & 1) << width
    if name == "FLAT":
        name = mnemonic.split("_")[0].upper()
    return name + "_SDWA" * (flags >> SDWA_BIT & 1) + "_DPP" * (flags >> DPP_BIT & 1), opcode


def _printed_operands(text: str) -> list[str]:
    """The operands of an instruction as LLVM prints it, without the modifiers that follow them."""
    mnemonic, _, rest = text.partition(" ")
    parts = re.findall(r"(?:\[[^\]]*\]|\([^)]*\)|[^,])+", rest)
    if mnemonic.startswith("s_") and len(parts) == 1:
        return parts  # s_waitcnt and its like print one operand as several words
    words = [re.findall(r"(?:\[[^\]]*\]|\([^)]*\)|\S)+", part)[0] for part in parts]
    return [word for word in words if not re.match(r"\w+:|(gds|glc|sc[01]|clamp)$", word)]


def _operands(target: Target, dump: Dump, layout: Encoding | None, encoding: str) -> list[str]:
    printed = _printed_operands(dump["text"])
    found: dict[int, str] = {}
    for index, operand in enumerate(dump["operands"]):
        if "text" not in operand or operand["type"] == INPUT_MODIFIERS:
            continue
        changed = _printed_operands(operand["text"])
        printed += changed[len(printed) :]  # an operand that is left out when it is 0
        before = _printed_operands(dump["text"])
        places = [at for at, word in enumerate(changed) if before[at : at + 1] != [word]]
        if places and places[0] not in found:
            tied = any(other["tied"] == index for other in dump["operands"])
            moved = _integer(operand["bytes"]) ^ _integer(dump["bytes"])
            found[places[0]] = _operand(target, operand, tied, moved, layout, encoding)
    for at, word in enumerate(printed):
        if at not in found:  # a fixed word: off, or the vcc of a 32-bit encoding
            written = at <= 1 and any(name.startswith("VCC") for name in dump["defs"])
            found[at] = f"{'w' if written else 'r'}:vcc" if word.startswith("vcc") else word
    return [found[at] for at in sorted(found)]


def _operand(target: Target, operand: Dump, tied: bool, moved: int, layout: Encoding | None, encoding: str) -> str:
    is_register = "class" in operand
    name = _field(layout, moved, is_register) if layout else ""
    place = f"@{name}" if name else ""
    if not is_register:
        return f"r:i:{IMMEDIATE_TYPES.get(operand['type'], 'i32')}{place}"
    dwords = max(1, operand["bits"] // 32)
    kind, constants = SOURCE_TYPES.get(operand["type"], (f"b{32 * dwords}", ""))
    natural = dwords if not constants else 2 if kind in ("i64", "f64", "2f32", "2i32") else 1
    files = operand["files"]
    if layout:
        can_be_agpr = target.unified_vgprs and layout.fields[name].acc is not None and encoding != "VOP3P"
        if can_be_agpr:
            files = "va"
        elif encoding not in ("VOP3P", "MAI_SCALE") and files != "a":
            files = files.replace("a", "")
        if layout.size > 4:
            constants = constants.replace("l", "")
        if target.family == "gfx8" and encoding.endswith("SDWA"):
            files, constants = "v", ""
    else:
        files = files.replace("a", "")
    access = ("rw" if tied else "w") if operand["def"] else "r"
    return f"{access}:{files}{constants}:{kind}{f'*{dwords}' if dwords != natural else ''}{place}"


def _field(layout: Encoding, moved: int, is_register: bool) -> str:
    """The field that holds an operand, from the bit that moved when it went from 0 to register 32, or to 1."""
    bit = moved.bit_length() - 1
    names = [
        name
        for name, one in layout.fields.items()
        if one.width >= 5 and name != "op" and one.low + ((32 // one.scale).bit_length() - 1) * is_register == bit
    ]
    for preferred in ("sindex", "src0") if is_register else ("offset", "attr"):
        if preferred in names:
            return preferred
    return names[0] if names else next(name for name, one in layout.fields.items() if one.low == bit)


def _untie_dpp(rows: list[Row]) -> None:
    """LLVM ties a DPP result to its old value, for the lanes that keep it. That is not a read of the operand."""
    accumulates = {row.mnemonic for row in rows if "DPP" not in row.encoding and "rw:" in "".join(row.operands[:1])}
    for row in rows:
        if "DPP" in row.encoding and row.operands and row.mnemonic not in accumulates:
            row.operands[0] = row.operands[0].replace("rw:", "w:")


def _add_selectors(rows: list[Row]) -> None:
    by_opcode = defaultdict(list)
    for row in rows:
        by_opcode[row.encoding, row.opcode].append(row)
    for (encoding, _), group in by_opcode.items():
        layout = encodings()[encoding]
        for name in layout.selectors:
            values = [layout.fields[name].read(row.bits) for row in group]
            if len(set(values)) > 1:
                for row, value in zip(group, values, strict=True):
                    if value:  # the row with the most conditions that hold wins, so zeros need no mention
                        row.when.append(f"{name}={value}")
