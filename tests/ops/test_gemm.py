import numpy as np
import pytest

import gcnasm
from gcnasm import ops
from tests.ops.helpers import Strict
from tests.support import TARGETS


def laid_out(rng, shape):
    """Random numbers, transposed, padded, strided or reversed in memory."""
    kind = rng.integers(5)
    if kind == 0:
        return rng.standard_normal(shape[::-1], np.float32).T
    wide = rng.standard_normal((*shape[:-1], 2 * shape[-1] + 1), np.float32)
    return [wide[..., : shape[-1]].copy(), wide[..., 1 : shape[-1] + 1], wide[..., 1::2], wide[..., -2::-2]][kind - 1]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("compute_units", [1, 304])
def test_random_shapes_and_layouts(target, compute_units):
    rng, device = np.random.default_rng(compute_units), Strict(target, compute_units)
    for _ in range(15):
        m, n, k = rng.choice([1, 2, 7, 8, 9, 31, 64, 127, 128, 129, 257], 3)
        batch = [(), (3,)][rng.integers(2)]
        a, b, c = (laid_out(rng, (*batch, *shape)) for shape in ((m, k), (k, n), (m, n)))
        alpha, beta = rng.choice([1, -0.5]), rng.choice([0, 2])
        expected = alpha * (a.astype(float) @ b) + beta * c.astype(float)
        assert ops.sgemm(a, b, c, alpha=alpha, beta=beta, device=device) is c
        np.testing.assert_allclose(c, expected, atol=1e-5 * k)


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
