"""Finds the encoding and the opcode of an RDNA instruction, since isa_tables/encodings.toml has no layouts for those."""

from gcnasm.isa.bit_field import BitField
from gcnasm.isa.targets import Target
from tools.generate.tables.llvm import Dump, has_flag

# Bits of MCInstrDesc::TSFlags, from SIDefines.h. The first that is set names the encoding.
_ENCODING_FLAGS = {
    "SOP1": 2, "SOP2": 3, "SOPC": 4, "SOPK": 5, "SOPP": 6, "VOP3P": 12, "VINTERP": 29, "VOP3": 10, "VOP1": 7,
    "VOP2": 8, "VOPC": 9, "VINTRP": 13, "MUBUF": 17, "MTBUF": 18, "SMEM": 19, "MIMG": 20, "VIMAGE": 21,
    "VSAMPLE": 22, "EXP": 23, "FLAT": 24, "DS": 25, "LDSDIR": 28,
}  # fmt: skip
_SUFFIX_FLAGS = {"_SDWA": 14, "_DPP": 15}

# The opcode field of each encoding, as (lowest bit, width), and where later families moved it.
_OPCODES = {
    "SOP1": (8, 8), "SOP2": (23, 7), "SOPC": (16, 7), "SOPK": (23, 5), "SOPP": (16, 7), "SMEM": (18, 8),
    "VOP1": (9, 8), "VOP2": (25, 6), "VOPC": (17, 8), "VOP3": (16, 10), "VOP3P": (16, 7), "VOPD": (22, 4),
    "VINTRP": (16, 2), "VINTERP": (16, 7), "LDSDIR": (20, 2), "DS": (18, 8), "FLAT": (18, 7), "MUBUF": (18, 8),
    "MTBUF": (16, 3), "MIMG": (18, 7), "VIMAGE": (14, 8), "VSAMPLE": (14, 8), "EXP": (0, 0),
}  # fmt: skip
_MOVED_OPCODES = {
    "gfx11": {"MTBUF": (15, 4), "MIMG": (18, 8)},
    "gfx12": {"SMEM": (13, 6), "FLAT": (14, 8), "MUBUF": (14, 8), "MTBUF": (14, 4)},
}
_TOP_OPCODE_BITS = {"gfx10": {"MTBUF": BitField(53), "MIMG": BitField(0)}}  # these lie apart from the rest

# LLVM's flags do not always tell a vector instruction's encoding, but its first bits do.
_IS_LONG = BitField(31)
_SHORT_PREFIX = BitField(25, 6)
_SHORT_ENCODINGS = {0x3F: "VOP1", 0x3E: "VOPC"}  # any other prefix is a VOP2 opcode
_LONG_PREFIX = BitField(24, 8)
_VOP3P_PREFIX = 0xCC


def encoding_and_opcode(target: Target, dump: Dump, mnemonic: str, bits: int) -> tuple[str, int]:
    encoding = _base_encoding(dump, mnemonic, bits)
    field = BitField(*_MOVED_OPCODES.get(target.family, {}).get(encoding, _OPCODES[encoding]))
    opcode = field.read(bits)
    if top_bit := _TOP_OPCODE_BITS.get(target.family, {}).get(encoding):
        opcode |= top_bit.read(bits) << field.width
    if encoding == "FLAT":
        encoding = mnemonic.split("_")[0].upper()  # FLAT, GLOBAL or SCRATCH
    suffixes = [suffix for suffix, flag in _SUFFIX_FLAGS.items() if has_flag(dump, flag)]
    return encoding + "".join(suffixes), opcode


def _base_encoding(dump: Dump, mnemonic: str, bits: int) -> str:
    if mnemonic.startswith("v_") and not _IS_LONG.read(bits):
        return _SHORT_ENCODINGS.get(_SHORT_PREFIX.read(bits), "VOP2")
    for encoding, flag in _ENCODING_FLAGS.items():
        if has_flag(dump, flag):
            return encoding
    if mnemonic.startswith("v_dual"):
        return "VOPD"
    return "VOP3P" if _LONG_PREFIX.read(bits) == _VOP3P_PREFIX else "VOP3"
