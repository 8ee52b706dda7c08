import numpy as np
import pytest
from ml_dtypes import bfloat16

import gcnasm
from gcnasm import ops
from tests.ops.helpers import TARGETS, Strict, normal


def laid_out(rng, shape, dtype=np.float32):
    """Random numbers, transposed, padded, strided or reversed in memory."""
    kind = rng.integers(5)
    if kind == 0:
        return normal(rng, *shape[::-1], dtype=dtype).T
    wide = normal(rng, *shape[:-1], 2 * shape[-1] + 1, dtype=dtype)
    return [wide[..., : shape[-1]].copy(), wide[..., 1 : shape[-1] + 1], wide[..., 1::2], wide[..., -2::-2]][kind - 1]


# The tiles are large on a small device, and small on a large one.
DEVICES = [(target, units) for target in TARGETS for units in (1, 304)]


@pytest.mark.parametrize(("target", "compute_units"), DEVICES)
def test_random_shapes_and_layouts(target, compute_units):
    rng, device = np.random.default_rng(compute_units), Strict(target, compute_units)
    for _ in range(8):
        m, n, k = rng.choice([1, 2, 7, 8, 9, 31, 64, 127, 128, 129, 257], 3)
        batch = [(), (3,)][rng.integers(2)]
        a, b, c = (laid_out(rng, (*batch, *shape)) for shape in ((m, k), (k, n), (m, n)))
        alpha, beta = rng.choice([1, -0.5]), rng.choice([0, 2])
        expected = alpha * (a.astype(float) @ b) + beta * c.astype(float)
        assert ops.sgemm(a, b, c, alpha=alpha, beta=beta, device=device) is c
        np.testing.assert_allclose(c, expected, atol=1e-5 * k)


@pytest.mark.parametrize(("target", "compute_units"), DEVICES)
def test_hgemm_at_random_shapes_and_layouts(target, compute_units):
    rng = np.random.default_rng([compute_units, TARGETS.index(target)])
    device = Strict(target, compute_units)
    for dtype in (np.float16, bfloat16):
        m, n, k = rng.choice([1, 7, 8, 31, 40, 64, 127, 129, 136], 3)
        batch = [(), (2,)][rng.integers(2)]
        a, b = (laid_out(rng, (*batch, *shape), dtype) for shape in ((m, k), (k, n)))
        c = laid_out(rng, (*batch, m, n))
        expected = -0.5 * (a.astype(float) @ b.astype(float)) + 2 * c.astype(float)
        assert ops.hgemm(a, b, c, alpha=-0.5, beta=2, device=device) is c
        np.testing.assert_allclose(c, expected, atol=1e-5 * k + 1e-3 * (target == "gfx90a"))  # which flushes small f16


@pytest.mark.parametrize("target", ["gfx906", "gfx942", "gfx1100"])
@pytest.mark.parametrize("orders", ["CC", "CF", "FC", "FF"])
def test_hgemm_reads_either_order_of_each_matrix_in_place(target, orders):
    rng = np.random.default_rng(0)
    a, b = (
        np.asarray(normal(rng, *shape, dtype=np.float16), order=order)
        for shape, order in zip([(36, 72), (72, 68)], orders, strict=True)
    )
    found = ops.hgemm(a, b, device=Strict(target))
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, a.astype(float) @ b.astype(float), atol=1e-3)


def test_hgemm_with_beta_0_does_not_read_c_and_takes_an_empty_side():
    a, b = np.ones((5, 3), bfloat16), np.ones((3, 4), bfloat16)
    assert ops.hgemm(a, b, np.full((5, 4), np.nan, np.float32)).tolist() == [[3] * 4] * 5
    assert ops.hgemm(a[:, :0], b[:0]).tolist() == [[0] * 4] * 5


@pytest.mark.parametrize(
    ("types", "words"),
    [
        ((np.float32, np.float16, np.float32), "a must be float16 or bfloat16"),
        ((np.float16, bfloat16, np.float32), "must have one type"),
        ((np.float16, np.float16, np.float16), "must be float32"),
    ],
)
def test_hgemm_converts_no_type_in_silence(types, words):
    with pytest.raises(gcnasm.LaunchError, match=words):
        ops.hgemm(*(np.ones((2, 2), dtype) for dtype in types))


def test_with_beta_0_c_is_not_read_and_nans_stay_in_their_rows():
    a, c = np.ones((5, 3), np.float32), np.full((5, 4), np.nan, np.float32)
    a[4, 2] = np.nan
    np.testing.assert_array_equal(ops.sgemm(a, np.ones((3, 4), np.float32), c), a @ np.ones((3, 4)))


@pytest.mark.parametrize(("m", "n", "k"), [(0, 3, 2), (3, 0, 2), (3, 2, 0)])
def test_empty_sides(m, n, k):
    a, b = np.ones((m, k), np.float32), np.ones((k, n), np.float32)
    np.testing.assert_array_equal(ops.sgemm(a, b), a @ b, strict=True)
    scaled = ops.sgemm(a, b, np.ones((m, n), np.float32), beta=3)
    np.testing.assert_array_equal(scaled, np.full((m, n), 3, np.float32), strict=True)


def test_a_result_that_is_also_an_input():
    a = np.random.default_rng(0).standard_normal((200, 200), np.float32)
    expected = a.astype(float) @ a
    np.testing.assert_allclose(ops.sgemm(a, a, a), expected, atol=1e-3)


def test_rows_too_far_apart_for_32_bit_offsets():
    a = np.zeros((3, 1 << 29), np.float32)[:, :2]
    a[:] = [[1, 2], [3, 4], [5, 6]]
    np.testing.assert_array_equal(ops.sgemm(a.T, a), a.T.copy() @ a.copy())
    np.testing.assert_array_equal(ops.sgemm(a, a.T), a.copy() @ a.T.copy())


@pytest.mark.parametrize(
    ("a", "b", "words"),
    [((2, 3), (2, 3), "as many columns"), ((3,), (3, 2), "must be a matrix"), ((2, 2, 2), (3, 2, 2), "batches")],
)
def test_shapes_that_do_not_fit(a, b, words):
    with pytest.raises(gcnasm.Error, match=words):
        ops.sgemm(np.ones(a, np.float32), np.ones(b, np.float32))


def test_float64_is_not_converted_in_silence():
    with pytest.raises(gcnasm.Error, match="must be float32"):
        ops.sgemm(np.ones((2, 2)), np.ones((2, 2)))
