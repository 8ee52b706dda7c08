"""WMMA and SWMMAC against NumPy, in both wave sizes. B is kept transposed, so that like A it has k last.

The layouts are those of RDNA3 manual 7.9 and RDNA4 manual 7.12.2.
"""

import re

import numpy as np
import pytest

from tests.emulator.elements import bits_of, packed, thinned, unpacked
from tests.emulator.harness import mnemonics, run_on_vgprs

NAME = re.compile(
    r"v_(wmma|(?P<sparse>swmmac))_(?P<result>\w+?)_16x16x(?P<depth>\d+)_(?P<a>[a-z]+\d+)(_(?P<b>fp8|bf8))?"
)
SIDE = 16
PRODUCTS = [(target, name) for target in ("gfx1100", "gfx1201") for name in mnemonics(target) if NAME.fullmatch(name)]


def in_wave_of(lanes, items):
    """On gfx12, the upper 32 of 64 lanes take the later half of what each lane of a wave32 holds."""
    return np.vstack(np.split(items, 2, axis=1)) if lanes == 64 else items


def as_input(target, lanes, matrix, kind):
    """Each lane's elements of A or B."""
    if target == "gfx1100":
        return np.tile(matrix, (lanes // SIDE, 1))
    # The two groups of 16 lanes take turns: twice each with 16-bit elements, and once each with smaller ones.
    turns = 2 if bits_of(kind) == 16 else 1
    items = matrix.reshape(SIDE, turns, 2, -1).transpose(2, 0, 1, 3).reshape(2 * SIDE, -1)
    if items.shape[1] * bits_of(kind) <= 32:  # it fits one register, so that lanes 32 to 63 have none of it
        return np.pad(items, ((0, lanes - 32), (0, 0)))
    return in_wave_of(lanes, items)


def as_output(target, lanes, matrix):
    """Each lane's elements of C or D, which are of one column."""
    if target == "gfx1100":  # the groups of 16 lanes take the rows in turn
        return matrix.reshape(-1, lanes).T
    return in_wave_of(lanes, matrix.reshape(2, 8, SIDE).transpose(0, 2, 1).reshape(32, 8))


def random_matrices(depth, lowest, highest):
    rng = np.random.default_rng(0)
    return [rng.integers(lowest, highest + 1, (SIDE, last)) for last in (depth, depth, SIDE)]


def multiply(target, lanes, name, a, b, c, *, modifiers="", places=None, index_key=0, half=0):
    """Each lane's elements of D. On gfx11 a 16-bit one has a register to itself, and is in `half` of it."""
    match = NAME.fullmatch(name)
    result = match["result"]
    b_kind = match["b"] or match["a"]
    is_spread = target == "gfx1100" and bits_of(result) == 16
    sums = as_output(target, lanes, c)
    operands = [
        packed(np.repeat(sums, 2, axis=1) if is_spread else sums, result),
        packed(as_input(target, lanes, a, match["a"]), match["a"]),
        packed(as_input(target, lanes, b, b_kind), b_kind),
    ]
    code = f"{name} {{0}}, {{1}}, {{2}}, {{0}} {modifiers}"
    if match["sparse"]:
        indices = as_input(target, lanes, places, match["a"])
        operands.append(packed(np.hstack([np.zeros_like(indices)] * index_key + [indices]), "index"))
        code = f"{name} {{0}}, {{1}}, {{2}}, {{3}} {f'index_key:{index_key}' if index_key else ''} {modifiers}"
    found = unpacked(run_on_vgprs(target, code, *operands)[0], result)
    if is_spread:
        np.testing.assert_array_equal(found[:, 1 - half :: 2], sums)
        return found[:, half::2]
    return found


@pytest.mark.parametrize("lanes", [32, 64])
@pytest.mark.parametrize(("target", "name"), PRODUCTS)
def test_a_matrix_product_matches_numpy(target, name, lanes):
    match = NAME.fullmatch(name)
    a, b, c = random_matrices(int(match["depth"]), -3, 3)  # the sums are then exact even in a bf16
    options = {"modifiers": "neg_lo:[1,1,0]" if match["result"] == "i32" else ""}
    kept = a
    if match["sparse"]:
        a, kept, options["places"] = thinned(a)
    found = multiply(target, lanes, name, kept, b, c, **options)
    np.testing.assert_array_equal(found, as_output(target, lanes, a @ b.T + c))


@pytest.mark.parametrize(("lanes", "index_key"), [(32, 1), (64, 1), (64, 3)])
def test_index_key_chooses_a_set_of_indices(lanes, index_key):
    a, b, c = random_matrices(32, -9, 9)
    a, kept, places = thinned(a)
    found = multiply("gfx1201", lanes, "v_swmmac_f32_16x16x32_f16", kept, b, c, places=places, index_key=index_key)
    np.testing.assert_array_equal(found, as_output("gfx1201", lanes, a @ b.T + c))


@pytest.mark.parametrize("target", ["gfx1100", "gfx1201"])
@pytest.mark.parametrize("signed", [[0, 0, 0], [1, 0, 0], [0, 1, 0]])
def test_neg_lo_says_which_integers_are_signed(target, signed):
    a, b, c = random_matrices(16, 0, 255)
    found = multiply(target, 32, "v_wmma_i32_16x16x16_iu8", a, b, c, modifiers=f"neg_lo:{signed}")
    a, b = (
        matrix.astype(np.int8).astype(int) if is_signed else matrix
        for matrix, is_signed in zip((a, b), signed, strict=False)
    )
    np.testing.assert_array_equal(found, as_output(target, 32, a @ b.T + c))


@pytest.mark.parametrize("target", ["gfx1100", "gfx1201"])
def test_for_floats_the_signs_apply_to_each_half_of_a_register_and_to_c(target):
    a, b, c = random_matrices(16, -9, 9)
    found = multiply(target, 32, "v_wmma_f32_16x16x16_f16", a, b, c, modifiers="neg_lo:[1,0,1] neg_hi:[0,0,1]")
    a[:, ::2] *= -1
    np.testing.assert_array_equal(found, as_output(target, 32, a @ b.T - abs(c)))


def test_on_gfx11_op_sel_puts_16_bit_results_in_the_high_halves():
    a, b, c = random_matrices(16, -3, 3)
    found = multiply("gfx1100", 32, "v_wmma_f16_16x16x16_f16", a, b, c, modifiers="op_sel:[0,0,1]", half=1)
    np.testing.assert_array_equal(found, as_output("gfx1100", 32, a @ b.T + c))
