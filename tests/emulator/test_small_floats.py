"""Conversions and dot products of floats of 16 bits and fewer, against ml_dtypes. See CDNA4 manual 7.3, and RDNA4 7.6."""

import re

import numpy as np
import pytest

from tests.emulator.elements import DTYPES, bits_of, packed, unpacked
from tests.emulator.harness import KEEP_DENORMALS, LANES, mnemonics, run_on_vgprs

SCALED = re.compile(
    r"v_cvt_scalef32_(?P<stochastic>sr_)?(?P<packing>pk_|pk32_|2xpk16_)?(?P<result>[a-z]+\d+)_(?P<source>\w+)"
)
SCALED_CONVERSIONS = list(filter(SCALED.fullmatch, mnemonics("gfx950")))
ELEMENTS = {None: 1, "pk_": 2, "pk32_": 32, "2xpk16_": 32}
DOTS = {  # the types of A, B and the sum
    ("gfx950", "v_dot2_f32_bf16"): ("bf16", "bf16", "f32"),
    ("gfx1100", "v_dot2_f32_bf16"): ("bf16", "bf16", "f32"),
    **{("gfx1201", f"v_dot4_f32_{a}_{b}"): (a, b, "f32") for a in ("fp8", "bf8") for b in ("fp8", "bf8")},
}
NARROWINGS = {
    "v_cvt_pk_bf16_f32": "bf16",
    "v_cvt_pk_fp8_f32": "fp8",
    "v_cvt_pk_bf8_f32": "bf8",
}
STOCHASTIC_NARROWINGS = {
    "v_cvt_sr_f16_f32": "f16",
    "v_cvt_sr_bf16_f32": "bf16",
    "v_cvt_sr_fp8_f32": "fp8",
    "v_cvt_sr_bf8_f32": "bf8",
}
TESTED = {*SCALED_CONVERSIONS, *(name for _, name in DOTS), *NARROWINGS, *STOCHASTIC_NARROWINGS}


def nearest(values, kind):
    with np.errstate(over="ignore", invalid="ignore"):
        return values.astype(np.float32).astype(DTYPES[kind]).astype(np.float64)


def every_value(kind):
    """The finite values of a format of at most 16 bits, in order."""
    codes = np.arange(1 << bits_of(kind), dtype=np.uint16 if bits_of(kind) == 16 else np.uint8)
    with np.errstate(invalid="ignore"):
        values = codes.view(DTYPES[kind]).astype(np.float64)
    return np.unique(values[np.isfinite(values)])


def values_around(rng, kind, count):
    """Of all the format's sizes. A third are its own values, a third are ties, and the rest lie anywhere between two."""
    values = every_value(kind)
    lower = rng.integers(0, len(values) - 1, (LANES, count))
    share = rng.choice([0, 0.5, -1], lower.shape)
    share = np.where(share < 0, rng.random(lower.shape), share)
    return values[lower] + share * (values[lower + 1] - values[lower])


def neighbours(values, kind):
    """The format's values just below and just above."""
    every = every_value(kind)
    above = np.searchsorted(every, values).clip(0, len(every) - 1)
    return every[np.where(every[above] <= values, above, above - 1)], every[above]


def convert(code, result_kind, count, *sources, target="gfx950", descriptor=KEEP_DENORMALS):
    result = packed(np.zeros((LANES, count)), result_kind)
    return unpacked(run_on_vgprs(target, code, result, *sources, descriptor=descriptor)[0], result_kind)[:, :count]


@pytest.mark.parametrize("name", SCALED_CONVERSIONS)
def test_a_conversion_with_a_scale(name):
    """Widening multiplies by the scale, and narrowing divides. Only the scale's exponent counts."""
    match = SCALED.fullmatch(name)
    source, result = match["source"], match["result"]
    count = ELEMENTS[match["packing"]]
    rng = np.random.default_rng(0)
    scale = 2.0 ** rng.integers(-3, 1, (LANES, 1))
    if bits_of(source) < 16:
        values = rng.choice(every_value(source), (LANES, count))
        exact = values * scale
    else:
        values = nearest(values_around(rng, result, count) * scale, source)
        exact = values / scale

    takes_turns = match["packing"] == "2xpk16_" or (source == "f32" and count == 2 and not match["stochastic"])
    sources = [packed(part, source) for part in ((values[:, ::2], values[:, 1::2]) if takes_turns else (values,))]
    if match["stochastic"]:
        sources.append(rng.integers(0, 2**32, (LANES, 1), np.uint32))
    sources.append(packed(scale * rng.uniform(1, 1.9, scale.shape), "f32"))
    found = convert(f"{name} {', '.join(f'{{{index}}}' for index in range(len(sources) + 1))}", result, count, *sources)

    if match["stochastic"]:
        below, above = neighbours(exact, result)
        assert np.all((found == below) | (found == above))
        assert np.any(found != nearest(exact, result))
    else:
        np.testing.assert_array_equal(found, nearest(exact, result))


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("v_cvt_scalef32_pk_fp4_f32 {0}, 1.0, -4.0, 1.0 op_sel:[0,0,0,1]", 0x11E23344),
        ("v_cvt_scalef32_pk_fp4_f32 {0}, 4.0, -4.0, 0.5 op_sel:[0,0,1,0]", 0x1122F744),  # 8 saturates at 6
        ("v_cvt_scalef32_pk_fp8_f32 {0}, 1.0, 2.0, 1.0 op_sel:[0,0,0,1]", 0x40383344),
        ("v_cvt_scalef32_sr_bf8_f32 {0}, 1.0, 0, 1.0 op_sel:[0,0,1,1]", 0x3C223344),
        ("v_cvt_scalef32_f32_fp8 {0}, {0}, 2.0 op_sel:[1,0,0]", 0x3FB00000),  # 0x33 is 0.6875
        ("v_cvt_scalef32_pk_f16_fp4 {0}, {0}, 1.0 op_sel:[0,1,0]", 0x3C003C00),
        ("v_cvt_scalef32_pk_f16_bf8 {0}, {0}, 1.0 op_sel:[1,0,0]", 0x11002200),
    ],
)
def test_op_sel_chooses_the_part_of_a_register(code, expected):
    (found,) = run_on_vgprs("gfx950", code, np.full((LANES, 1), 0x11223344, np.uint32))
    assert hex(found[0, 0]) == hex(expected)


@pytest.mark.parametrize(
    ("target", "name"),
    [*(("gfx950", name) for name in NARROWINGS), ("gfx1201", "v_cvt_pk_fp8_f32"), ("gfx1201", "v_cvt_pk_bf8_f32")],
)
def test_narrowing_rounds_to_the_nearest_even(target, name):
    kind = NARROWINGS[name]
    values = nearest(values_around(np.random.default_rng(0), kind, 2), "f32")
    code = f"{name} {'v4.l' if target == 'gfx1201' else 'v4'}, {{1}}, {{2}}"
    found = convert(code, kind, 2, packed(values[:, :1], "f32"), packed(values[:, 1:], "f32"), target=target)
    np.testing.assert_array_equal(found, nearest(values, kind))


@pytest.mark.parametrize(("target", "largest"), [("gfx942", 240), ("gfx950", 448)])
def test_fp8_has_another_bias_from_gfx950_on(target, largest):
    codes = np.arange(LANES, 2 * LANES, dtype=np.uint32)[:, None]
    assert np.nanmax(convert("v_cvt_f32_fp8 {0}, {1}", "f32", 1, codes, target=target)) == largest


@pytest.mark.parametrize(("saturates", "expected"), [(0, [np.nan, np.inf]), (1, [448, 57344])])
def test_fp16_ovfl_says_whether_a_byte_float_saturates(saturates, expected):
    huge = packed(np.full((LANES, 1), 1e6), "f32")
    descriptor = f".amdhsa_fp16_overflow {saturates}"
    found = [
        convert(f"v_cvt_pk_{kind}_f32 {{0}}, {{1}}, {{1}}", kind, 1, huge, descriptor=descriptor)[0, 0]
        for kind in ("fp8", "bf8")
    ]
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("name", STOCHASTIC_NARROWINGS)
def test_stochastic_rounding_goes_up_as_often_as_the_value_is_near(name):
    kind = STOCHASTIC_NARROWINGS[name]
    below, above = neighbours(np.array(1.0001), kind)
    value = np.full((LANES, 1), below + (above - below) / 4)
    noise = (np.arange(LANES, dtype=np.uint32) << 26)[:, None]
    found = convert(f"{name} {{0}}, {{1}}, {{2}}", kind, 1, packed(value, "f32"), noise)
    assert sorted(found[:, 0]) == [below] * 48 + [above] * 16


@pytest.mark.parametrize(("target", "name"), DOTS)
def test_a_dot_product(target, name):
    a_kind, b_kind, sum_kind = DOTS[target, name]
    a, b = np.random.default_rng(0).integers(-7, 8, (2, LANES, 32 // bits_of(a_kind))) / 4
    c = np.arange(LANES)[:, None]
    sources = [packed(a, a_kind), packed(b, b_kind), packed(c, sum_kind)]
    found = convert(f"{name} {{0}}, {{1}}, {{2}}, {{3}}", sum_kind, 1, *sources, target=target)
    np.testing.assert_array_equal(found, (a * b).sum(1, keepdims=True) + c)
