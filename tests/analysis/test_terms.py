"""Each formula against what the emulator computes, whose definitions are held to the manuals and to compiled C."""

import numpy as np

from gcnasm.analysis.terms import ARITHMETIC, DEFINED_OPERATIONS, Formula, Register, result_of
from gcnasm.isa import isa_of, parse_target
from gcnasm.isa import registers as reg
from tests.emulator.harness import DWORDS, LANES, run_pieces
from tests.support import assemble_text

TARGET = "gfx906"
ISA = isa_of(parse_target(TARGET))
EDGES = [0, 1, 2, 5, 31, 32, 0x7FFF, 0x8001, 0xFFFF8001, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF]
# The inputs, as the harness has them in v4 on: s8 to s13, whether SCC is set, and then v11 to v14 themselves.
SGPRS = range(8, 14)
SETUP = [
    *(f"v_readfirstlane_b32 s{sgpr}, v{sgpr - 4}" for sgpr in SGPRS),
    "v_readfirstlane_b32 s14, v10",
    "s_bitcmp1_b32 s14, 0",
]
SAVE = ["s_cselect_b32 s14, 1, 0", "v_mov_b32 v4, s8", "v_mov_b32 v5, s9", "v_mov_b32 v10, s14"]
COLUMNS = {sgpr: sgpr - 8 for sgpr in SGPRS} | {reg.SCC: 6} | {reg.V0 + vgpr: vgpr - 4 for vgpr in range(11, 15)}


def text_of(name):
    form = ISA.table.forms(name)[0]
    operands = []
    for index, slot in enumerate(slot for slot in form.slots if not slot.word):
        if slot.takes == "i":
            operands.append("0x8001")
        elif "v" in slot.takes:
            operands.append(f"v{11 + index}")
        else:
            operands.append(f"s[{8 + 2 * index}:{7 + 2 * index + slot.dwords}]")
    if any(slot.word for slot in form.slots):
        operands.insert(1, "vcc")
    return f"{name} {', '.join(operands)}"


def value_of(term, row):
    if isinstance(term, Register):
        return int(row[COLUMNS[term.code]])
    if isinstance(term, Formula):
        return ARITHMETIC[term.operator](*(value_of(argument, row) for argument in term.arguments))
    return term


def test_every_formula_gives_what_the_emulator_does():
    texts = [text_of(name) for name in DEFINED_OPERATIONS]
    rng = np.random.default_rng(0)
    shape = (len(texts) * LANES, DWORDS)
    before = np.where(rng.random(shape) < 0.7, rng.choice(EDGES, shape), rng.integers(0, 2**32, shape))
    before[:, COLUMNS[reg.SCC]] &= 1
    after = run_pieces(TARGET, ["\n".join([*SETUP, text, *SAVE]) for text in texts], before, one_lane=True)

    data = assemble_text("\n".join(texts), TARGET).section(".text").data
    offset = 0
    for number, text in enumerate(texts):
        inst = ISA.decoder.decode(data, offset)
        offset += inst.size
        terms = {register: result_of(inst, 0, register) for register in reg.members(inst.writes)}
        terms = {register: term for register, term in terms.items() if term is not None}
        assert terms, text
        for row in range(number * LANES, (number + 1) * LANES):
            for register, term in terms.items():
                assert value_of(term, before[row]) == after[row, COLUMNS[register]], (text, register, before[row])
