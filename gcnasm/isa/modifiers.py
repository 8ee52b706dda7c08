"""What the values of modifiers' fields stand for. See "Microcode Formats" in the Vega and CDNA4 manuals."""

from enum import IntEnum

# The upper two bits of a VOP3 instruction's op_sel. The lower two are for src0 and src1.
OP_SEL_SRC2 = 1 << 2
OP_SEL_RESULT = 1 << 3

DPP_ALL_ROWS = 0xF  # as row_mask, and likewise as bank_mask

# For each of the matrices A and B of an f8f6f4 instruction, the field that holds its MatrixFormat.
FORMAT_FIELDS = {"src0": "cbsz", "src1": "blgp"}


class SdwaSelect(IntEnum):
    """The part of a register that dst_sel, src0_sel or src1_sel picks."""

    BYTE_0 = 0
    BYTE_1 = 1
    BYTE_2 = 2
    BYTE_3 = 3
    WORD_0 = 4
    WORD_1 = 5
    DWORD = 6


class SdwaUnused(IntEnum):
    """What dst_unused does with the rest of the result's register."""

    UNUSED_PAD = 0
    UNUSED_SEXT = 1
    UNUSED_PRESERVE = 2


class MatrixFormat(IntEnum):
    """The format of A or B that cbsz or blgp names, in the f8f6f4 matrix instructions."""

    FP8 = 0
    BF8 = 1
    FP6 = 2
    BF6 = 3
    FP4 = 4
