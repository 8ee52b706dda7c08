"""Division, which takes several instructions, and the output modifiers, against NumPy in f64."""

import itertools
import math
import random

import numpy as np
import pytest

from tests.emulator.harness import DWORDS, KEEP_DENORMALS, LANES, run_pieces
from tests.emulator.register_values import clamp, edge_floats, flushed, from_bits, is_same_float, joined, parts, rounded

# The sequences that LLVM makes of an IEEE division (LowerFDIV32 and LowerFDIV64), with the first source over the second.
DIVISIONS = {
    32: """
        v_div_scale_f32 v10, s[10:11], v6, v6, v4
        v_div_scale_f32 v12, vcc, v4, v6, v4
        v_rcp_f32 v14, v10
        v_fma_f32 v16, -v10, v14, 1.0
        v_fma_f32 v14, v16, v14, v14
        v_mul_f32 v18, v12, v14
        v_fma_f32 v16, -v10, v18, v12
        v_fma_f32 v18, v16, v14, v18
        v_fma_f32 v16, -v10, v18, v12
        v_div_fmas_f32 v18, v16, v14, v18
        v_div_fixup_f32 v4, v18, v6, v4
    """,
    64: """
        v_div_scale_f64 v[10:11], s[10:11], v[6:7], v[6:7], v[4:5]
        v_div_scale_f64 v[12:13], vcc, v[4:5], v[6:7], v[4:5]
        v_rcp_f64 v[14:15], v[10:11]
        v_fma_f64 v[16:17], -v[10:11], v[14:15], 1.0
        v_fma_f64 v[14:15], v[14:15], v[16:17], v[14:15]
        v_fma_f64 v[16:17], -v[10:11], v[14:15], 1.0
        v_fma_f64 v[14:15], v[14:15], v[16:17], v[14:15]
        v_mul_f64 v[18:19], v[12:13], v[14:15]
        v_fma_f64 v[16:17], -v[10:11], v[18:19], v[12:13]
        v_div_fmas_f64 v[18:19], v[16:17], v[14:15], v[18:19]
        v_div_fixup_f64 v[4:5], v[18:19], v[6:7], v[4:5]
    """,
}
TESTED = [f"v_div_{step}_f{width}" for step in ("scale", "fmas") for width in DIVISIONS]

OUTPUT_MODIFIERS = {"mul:2": 2, "mul:4": 4, "div:2": 0.5}
FLUSH_DENORMALS = ".amdhsa_float_denorm_mode_32 0\n.amdhsa_float_denorm_mode_16_64 0"
NO_IEEE = ".amdhsa_ieee_mode 0"


def run_on(target, piece, sources, width, modes=KEEP_DENORMALS):
    """What a piece leaves in v[4:5], for each tuple of sources. They are bits, which it finds in v[4:5] and v[6:7]."""
    rounds = math.ceil(len(sources) / LANES)
    rows = np.zeros((rounds * LANES, DWORDS), np.uint32)
    rows[: len(sources)] = [parts(joined(operands, 64), 32, DWORDS) for operands in sources]
    results = run_pieces(target, [piece] * rounds, rows, modes=modes)[: len(sources)]
    return [joined(row, 32) % 2**width for row in results[:, :2].tolist()]


@pytest.mark.parametrize("width", DIVISIONS)
def test_a_division_is_rounded_correctly(width):
    rng = random.Random(0)
    pairs = list(itertools.product(edge_floats(width), repeat=2))
    pairs += [(rng.getrandbits(width), rng.getrandbits(width)) for _ in range(1000)]
    wrong = []
    for pair, found in zip(pairs, run_on("gfx906", DIVISIONS[width], pairs, width), strict=True):
        numerator, denominator = (from_bits(bits, width) for bits in pair)
        with np.errstate(all="ignore"):
            expected = np.float64(numerator) / denominator
        if not is_same_float(found, expected, width):
            wrong.append(f"{numerator} / {denominator} gave {from_bits(found, width)}")
    assert not wrong


def wrong_products(target, width, modifiers, modes, model):
    """The edge values that, multiplied by 1.0 under some modifiers, do not give what the model does."""
    register = "v[4:5]" if width == 64 else "v4"
    instruction = f"v_mul_f{width}_e64 {register}, {register}, 1.0 {modifiers}"
    edges = edge_floats(width)
    results = run_on(target, instruction, [(bits,) for bits in edges], width, modes)
    sources = [from_bits(bits, width) for bits in edges]
    return [a for a, found in zip(sources, results, strict=True) if not is_same_float(found, model(a), width)]


# The next three follow Vega manual 6.2.2.


@pytest.mark.parametrize("modifier", OUTPUT_MODIFIERS)
@pytest.mark.parametrize(("target", "width"), [("gfx803", 32), ("gfx906", 16), ("gfx950", 64)])
def test_omod_scales_flushes_and_leaves_no_negative_zero(target, width, modifier):
    def model(a):
        scaled = flushed(flushed(a, width) * OUTPUT_MODIFIERS[modifier], width)
        return 0.0 if scaled == 0 else scaled

    assert not wrong_products(target, width, modifier, f"{FLUSH_DENORMALS}\n{NO_IEEE}", model)


@pytest.mark.parametrize("width", [16, 32, 64])
def test_omod_is_ignored_in_ieee_mode_and_where_denormals_are_kept(width):
    assert not wrong_products("gfx906", width, "mul:2", FLUSH_DENORMALS, lambda a: flushed(a, width))
    assert not wrong_products("gfx906", width, "mul:2", f"{KEEP_DENORMALS}\n{NO_IEEE}", lambda a: a)


@pytest.mark.parametrize("width", [16, 32, 64])
def test_clamp_comes_after_omod(width):
    def model(a):
        scaled = rounded(flushed(a, width) * 2, width)
        if math.isnan(scaled) or scaled == 0:  # DX10_CLAMP is set: see Vega manual 3.5
            return 0.0
        return clamp(scaled, 0.0, 1.0)

    assert not wrong_products("gfx942", width, "clamp mul:2", f"{FLUSH_DENORMALS}\n{NO_IEEE}", model)
