"""A register is live while any lane may still read its value."""

import random

import pytest

from gcnasm.analysis import Graph
from gcnasm.analysis.liveness import live_registers
from gcnasm.disassembler import disassemble
from gcnasm.isa import registers as reg
from tests.support import assemble_text, kernel_source

NARROW = "v_cmp_gt_u32 vcc, 4, v0; s_and_saveexec_b64 s[8:9], vcc"
RESTORE = "s_or_b64 exec, exec, s[8:9]"
WRITE = "v_mov_b32 v5, 2"
READ = "v_mov_b32 v6, v5"
LOOP_END = (
    "v_cmp_eq_u32 vcc, 0, v0; s_or_b64 s[12:13], vcc, s[12:13]; s_andn2_b64 exec, exec, s[12:13]; s_cbranch_execnz loop"
)
# v5 is set in every lane, and then comes this. Is that first value live at `here`?
CASES = {
    "a whole write": (False, f"here: {WRITE}; {READ}"),
    "a write under a constant mask": (True, f"here: s_mov_b64 exec, 15; {WRITE}; s_mov_b64 exec, -1; {READ}"),
    "a write to half of EXEC": (True, f"here: s_mov_b32 exec_hi, 0; {WRITE}; s_mov_b64 exec, -1; {READ}"),
    "read after the region": (True, f"here: {NARROW}; {WRITE}; {RESTORE}; {READ}"),
    "read only in the region": (False, f"here: {NARROW}; {WRITE}; {READ}; {RESTORE}"),
    "read in a region within": (False, f"here: {NARROW}; {WRITE}; v_cmpx_eq_u32 vcc, 0, v0; {READ}"),
    "read in another region": (True, f"here: {NARROW}; {WRITE}; {RESTORE}; s_and_b64 exec, exec, s[2:3]; {READ}"),
    "read in the other arm": (True, f"here: {NARROW}; {WRITE}; s_xor_b64 exec, exec, s[8:9]; {READ}"),
    "written after the region": (False, f"here: {NARROW}; {RESTORE}; {WRITE}; s_mov_b64 exec, -1; {READ}"),
    "the saved mask is lost": (True, f"here: {NARROW}; s_mov_b32 s9, 0; {RESTORE}; {WRITE}; s_mov_b64 exec, -1; {READ}"),
    "narrowed on one path": (True, f"here: s_cbranch_scc0 join; {NARROW}; join: {WRITE}; s_mov_b64 exec, -1; {READ}"),
    "read where it was written, on either path": (False, f"here: s_cbranch_scc0 join; {NARROW}; join: {WRITE}; {READ}"),
    "read by v_readlane": (True, f"here: {NARROW}; {WRITE}; v_readlane_b32 s4, v5, 63"),
    "DPP with a row off": (True, f"here: v_mov_b32 v5, v0 row_shr:1 row_mask:0x7 bound_ctrl:1; {READ}"),
    "DPP with lanes out of range": (True, f"here: v_mov_b32 v5, v0 row_shr:1; {READ}"),
    "DPP to every lane": (False, f"here: v_mov_b32 v5, v0 row_shr:1 bound_ctrl:1; {READ}"),
    "SDWA that preserves": (True, f"here: v_mov_b32 v5, v0 dst_sel:WORD_1 dst_unused:UNUSED_PRESERVE; {READ}"),
    "SDWA that pads": (False, f"here: v_mov_b32 v5, v0 dst_sel:WORD_1 dst_unused:UNUSED_PAD; {READ}"),
    "a temporary in a divergent loop": (False, f"s_mov_b64 s[12:13], 0; loop: here: {WRITE}; {READ}; {LOOP_END}"),
    "the result of a divergent loop": (
        True,
        f"s_mov_b64 s[12:13], 0; loop: here: {WRITE}; {LOOP_END}; s_or_b64 exec, exec, s[12:13]; {READ}",
    ),
}  # fmt: skip


def build(body, target="gfx906"):
    return assemble_text(kernel_source(f"{body}; s_endpgm".replace("; ", "\n"), target=target), target)


def live_at_labels(body, target="gfx906"):
    code = build(body, target)
    live = live_registers(Graph(code, code.kernels["k"].entry))
    return {symbol.name: live[symbol.address] for symbol in code.symbols if symbol.address in live}


@pytest.mark.parametrize("name", CASES)
def test_whether_the_old_value_is_live(name):
    is_live, body = CASES[name]
    assert bool(live_at_labels(f"v_mov_b32 v5, 1; {body}")["here"] & reg.span(reg.V0 + 5)) == is_live


def test_a_register_is_not_live_before_its_first_write():
    live = live_at_labels(f"{NARROW}; before: {WRITE}; after: {RESTORE}; {READ}")
    assert (live["before"] & reg.VGPRS, live["after"] & reg.VGPRS) == (0, reg.span(reg.V0 + 5))


def test_a_write_to_an_agpr_leaves_the_lanes_that_are_off():
    body = f"v_accvgpr_write_b32 a0, 1; {NARROW}; here: v_accvgpr_write_b32 a0, 2; {RESTORE}; v_accvgpr_read_b32 v1, a0"
    assert live_at_labels(body, "gfx908")["here"] & reg.AGPRS == reg.span(reg.A0)


def test_the_counts_in_a_disassembly():
    text = disassemble(build(f"v_mov_b32 v5, 1; s_mov_b64 exec, 15; {WRITE}; s_mov_b64 exec, -1; {READ}"), live=True)
    assert [line.split("live: ")[1][0] for line in text.splitlines() if "live: " in line] == list("011110")


def random_step(rng):
    """A line; and what it does, to a dictionary of masks, or as the VGPR that it writes and the one that it reads."""
    pair, other = rng.sample([8, 10, 12], 2)
    saved, constant = f"s[{pair}:{pair + 1}]", rng.choice([0, 3, 6, 15, 60, -1])
    written, read = rng.choice([1, 2, 3]), rng.choice([0, 0, 1, 2, 3])
    return rng.choice(
        [(f"v_mov_b32 v{written}, v{read}", (written, read))] * 6
        + [
            (f"s_mov_b64 {saved}, {constant}", lambda masks: {pair: constant}),
            (f"s_mov_b64 {saved}, exec", lambda masks: {pair: masks["exec"]}),
            (f"s_mov_b64 exec, {saved}", lambda masks: {"exec": masks[pair]}),
            (f"s_or_b64 exec, exec, {saved}", lambda masks: {"exec": masks["exec"] | masks[pair]}),
            (f"s_xor_b64 exec, exec, {saved}", lambda masks: {"exec": masks["exec"] ^ masks[pair]}),
            (f"s_andn2_b64 exec, exec, {saved}", lambda masks: {"exec": masks["exec"] & ~masks[pair]}),
            (
                f"s_and_saveexec_b64 {saved}, s[{other}:{other + 1}]",
                lambda masks: {pair: masks["exec"], "exec": masks["exec"] & masks[other]},
            ),
        ]
    )


def test_no_value_that_a_lane_goes_on_to_read_is_counted_dead():
    """Random programs are run on a model of masks, with their branches taken at random."""
    rng, length = random.Random(0), 24
    programs = []
    for _ in range(150):
        steps = [random_step(rng) for _ in range(length)]
        for at in rng.sample(range(length), 3):
            offset = rng.randrange(length) - at - 1
            steps[at] = (f"s_cbranch_scc0 {offset}", offset)
        programs.append(steps)
    code = build("; ".join("; ".join([*(line for line, _ in steps), "s_endpgm"]) for steps in programs))
    for number, steps in enumerate(programs):
        start = code.kernels["k"].entry + 4 * (length + 1) * number
        live = live_registers(Graph(code, start), reg.span(reg.V0, 4))
        masks = {"exec": -1} | {pair: rng.getrandbits(8) for pair in (8, 10, 12)}
        trace, at = [], 0
        while at < length and len(trace) < 200:
            effect = steps[at][1]
            trace.append((at, effect, masks["exec"]))
            if callable(effect):
                masks |= effect(masks)
            at += 1 + (effect if isinstance(effect, int) and rng.random() < 0.5 else 0)
        readers = dict.fromkeys(range(4), 0)  # the lanes that will read each VGPR's present value
        for at, effect, active in reversed(trace):
            if isinstance(effect, tuple):
                readers[effect[0]] &= ~active
                readers[effect[1]] |= active
            truly_live = sum(reg.span(reg.V0 + vgpr) for vgpr, lanes in readers.items() if lanes)
            assert truly_live & ~live[start + 4 * at] == 0, [line for line, _ in steps]
