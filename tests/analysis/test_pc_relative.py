"""The sum that follows s_getpc_b64."""

import pytest

from gcnasm.analysis.pc_relative import PcOffset, Placed, offset_from_pc
from tests.analysis.snippets import Snippets

SNIPPETS = Snippets()
GETPC = "s_getpc_b64 s[4:5]; @base:"
HIGH = "@high: s_addc_u32 s5, s5, lit(0)"
# A piece, the offset that it adds if it is the usual sum, and whether that has a high half.
SUMS = [
    (f"{GETPC} @low: s_add_u32 s4, s4, 0x100; {HIGH}", 0x100, True),
    (f"{GETPC} @low: s_add_u32 s4, -0x100, s4; {HIGH}", -0x100, True),
    (
        f"{GETPC} s_getpc_b64 s[6:7]; s_add_u32 s6, s6, 0x200; @low: s_add_u32 s4, s4, 0x100; s_nop 0; {HIGH}",
        0x100,
        True,
    ),
    (f"{GETPC} @low: s_add_u32 s4, s4, 0x100; s_addc_u32 s5, s5, 0", 0x100, False),
    (f"{GETPC} @low: s_add_u32 s4, s4, 0x100; s_mov_b32 s5, 0; {HIGH}", 0x100, False),
    (f"{GETPC} s_mov_b32 s4, 0; s_add_u32 s4, s4, 0x100", None, False),
    (f"{GETPC} s_add_u32 s4, s4, 8; s_add_u32 s4, s4, 0x100", None, False),
    (f"{GETPC} s_sub_u32 s4, s4, 0x100", None, False),
    ("s_mov_b64 s[4:5], 0; s_add_u32 s4, s4, 0x100", None, False),
]


@pytest.mark.parametrize(("text", "offset", "has_high"), SNIPPETS.cases(SUMS))
def test_the_usual_sum_is_found(text, offset, has_high):
    piece = SNIPPETS[text]
    labels = piece.labels
    instructions = dict(zip(piece.graph.addresses, piece.graph.instructions, strict=True))
    found = offset_from_pc(Placed(labels["entry"], instructions[labels["entry"]]), instructions.get)
    if offset is None:
        assert found is None
    else:
        high = labels["high"] if has_high else None
        assert found == PcOffset(labels["base"], labels["base"] + offset, labels["low"], high)
