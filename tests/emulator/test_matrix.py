"""MFMA against NumPy. The layouts are the formulas of "Matrix Arithmetic Instructions" in the CDNA manuals."""

import re

import numpy as np
import pytest

import gcnasm
from tests.emulator.harness import forms, mnemonics
from tests.support import load_kernel

NAME = re.compile(r"v_(s?)mfmac?_([fi]\d+)_(\d+)x\d+x(\d+)(?:_\d+b)?_?([a-z]+\d+)(?:_(fp8|bf8)|_1k)?")
# How the numbers 0 to 3 are stored in the 8-bit formats, whose biases are 8 and 16.
BYTE_FLOATS = {"fp8": [0, 0x40, 0x48, 0x4C], "bf8": [0, 0x40, 0x44, 0x46]}
TYPES = {"f64": "<f8", "f32": "<f4", "xf32": "<f4", "f16": "<f2", "i8": "i1", "i32": "<i4"}


def stored(values, kind, dwords):
    """Each lane's elements as its registers."""
    if kind in BYTE_FLOATS:
        data = np.array(BYTE_FLOATS[kind], np.uint8)[values]
    elif kind == "bf16":
        data = (values.astype("<f4").view("<u4") >> 16).astype("<u2")
    else:
        data = values.astype(TYPES[kind])
    data = np.ascontiguousarray(data).view(np.uint32)
    return np.pad(data, ((0, 0), (0, dwords - data.shape[1])))


def as_input(matrix):
    """From [block, row or column, k]: a lane holds consecutive k, and lanes go through rows, blocks, then the other k."""
    blocks, size, _ = matrix.shape
    return matrix.reshape(blocks, size, 64 // (size * blocks), -1).transpose(2, 0, 1, 3).reshape(64, -1)


def as_output(matrix, kind):
    """From [block, row, column]: a lane holds one column, and four consecutive rows, or for f64 one."""
    blocks, size, _ = matrix.shape
    if kind == "f64":
        return (matrix.transpose(1, 0, 2).reshape(64, 1) if blocks > 1 else matrix.reshape(4, 64).T).copy()
    return matrix.reshape(-1, 64 // size, 4, size).transpose(1, 3, 0, 2).reshape(64, -1)


CASES = [
    (target, name) for target in ("gfx908", "gfx90a", "gfx942") for name in mnemonics(target) if NAME.fullmatch(name)
]


@pytest.mark.parametrize(("target", "name"), [(target, name) for name, target in {b: a for a, b in CASES}.items()])
def test_a_matrix_product_matches_numpy(target, name):
    is_sparse, result, size, depth, a_kind, b_kind = NAME.fullmatch(name).groups()
    size, depth, rng = int(size), int(depth), np.random.default_rng(0)
    d_words = forms(target, name)[0].slots[0].dwords
    blocks = d_words * 64 * 32 // int(result[1:]) // size**2
    a, b, c = (rng.integers(0, 4, (blocks, size, last)) for last in (depth, depth, size))
    a_lanes, indices = as_input(a), np.zeros((64, 1), np.uint32)
    if is_sparse:  # two of each four are kept, with their places
        places = np.sort(rng.permuted(np.tile(np.arange(4), (size * depth // 4, 1)), axis=1)[:, :2])
        kept = np.take_along_axis(a.reshape(-1, 4), places, 1)
        a[:] = 0
        np.put_along_axis(a.reshape(-1, 4), places, kept, 1)
        a_lanes, places = as_input(kept.reshape(1, size, -1)), as_input(places.reshape(1, size, -1))
        indices[:, 0] = (places << 2 * np.arange(places.shape[1])).sum(1)
    inputs = [stored(a_lanes, a_kind, 4), stored(as_input(b), b_kind or a_kind, 4), np.tile(indices, 4)]
    found = multiply(target, name, [*inputs, stored(as_output(c, result), result, 32)])
    np.testing.assert_array_equal(found, stored(as_output(a @ b.transpose(0, 2, 1) + c, result), result, 32))


def multiply(target, name, registers, modifiers=""):
    """`registers` has four each of A, B and indices, and 32 of C. It gives the 32 of the result."""
    d_words, a_words, b_words = (slot.dwords for slot in forms(target, name)[0].slots[:3])
    rows, d = np.hstack(registers), f"a[0:{d_words - 1}]"
    body = [
        "s_load_dwordx2 s[4:5], s[0:1], 0\nv_mul_u32_u24 v1, 176, v0\ns_waitcnt 0",
        *(f"global_load_dwordx4 v[{n + 4}:{n + 7}], v1, s[4:5] offset:{4 * n}" for n in range(0, 44, 4)),
        "s_waitcnt 0",
        *(f"v_accvgpr_write_b32 a{n}, v{16 + n}" for n in range(32)),
        f"{name} {d}, v[4:{3 + a_words}], v[8:{7 + b_words}], {'v12' if 'smfmac' in name else d} {modifiers}",
        *(f"v_accvgpr_read_b32 v2, a{n}\nglobal_store_dword v1, v2, s[4:5] offset:{48 + 4 * n}" for n in range(32)),
        "s_endpgm",
    ]
    load_kernel("\n".join(body), ["int*"], target=target)(1, 64, (rows,))
    return rows[:, 12:]


def multiply_dense(target, name, a, b_lanes, c, modifiers):
    _, result, _, _, kind, _ = NAME.fullmatch(name).groups()
    inputs = [stored(as_input(a), kind, 4), stored(b_lanes, kind, 4), np.zeros((64, 4), np.uint32)]
    return multiply(target, name, [*inputs, stored(as_output(c, result), result, 32)], modifiers)


def signed_matrices(blocks, size, depth):
    return (
        np.random.default_rng(seed).integers(-9, 10, (blocks, size, last))
        for seed, last in enumerate((depth, depth, size))
    )


@pytest.mark.parametrize(
    ("target", "name", "shape", "cbsz", "abid"),
    [
        ("gfx908", "v_mfma_f32_32x32x1f32", (2, 32, 1), 1, 1),
        ("gfx90a", "v_mfma_f32_16x16x4f16", (4, 16, 4), 1, 0),
        ("gfx90a", "v_mfma_f32_16x16x4f16", (4, 16, 4), 2, 3),
        ("gfx942", "v_mfma_i32_4x4x4_16b_i8", (16, 4, 4), 2, 1),
        ("gfx942", "v_mfma_f32_4x4x4_16b_bf16", (16, 4, 4), 4, 13),
    ],
)
def test_cbsz_and_abid_broadcast_a_block_of_a(target, name, shape, cbsz, abid):
    a, b, c = signed_matrices(*shape)
    chosen = np.repeat(a[abid :: 2**cbsz], 2**cbsz, axis=0)
    result = NAME.fullmatch(name)[2]
    found = multiply_dense(target, name, a, as_input(b), c, f"cbsz:{cbsz} abid:{abid}")
    np.testing.assert_array_equal(found, stored(as_output(chosen @ b.transpose(0, 2, 1) + c, result), result, 32))


def test_a_block_that_is_not_there_is_refused():
    a, b, c = signed_matrices(4, 16, 1)
    with pytest.raises(gcnasm.KernelFault, match="cbsz:1 abid:2 names no block"):
        multiply_dense("gfx90a", "v_mfma_f32_16x16x1f32", a, as_input(b), c, "cbsz:1 abid:2")


# Which quarter of B's lanes each quarter takes, from the table of CDNA3 manual 7.1.5.2.
@pytest.mark.parametrize(
    ("blgp", "quarters"), list(enumerate(["0101", "2323", "1230", "0000", "1111", "2222", "3333"], 1))
)
def test_blgp_moves_groups_of_lanes_of_b(blgp, quarters):
    a, b, c = signed_matrices(4, 16, 1)  # a block to a quarter
    found = multiply_dense("gfx942", "v_mfma_f32_16x16x1_4b_f32", a, as_input(b), c, f"blgp:{blgp}")
    moved = b[list(map(int, quarters))]
    np.testing.assert_array_equal(found, stored(as_output(a @ moved.transpose(0, 2, 1) + c, "f32"), "f32", 32))


@pytest.mark.parametrize("negated", [(1, 0, 0), (0, 1, 1)])
def test_for_f64_those_bits_negate(negated):
    a, b, c = signed_matrices(1, 16, 4)
    a_sign, b_sign, c_sign = 1 - 2 * np.array(negated)
    found = multiply_dense("gfx942", "v_mfma_f64_16x16x4_f64", a, as_input(b), c, f"neg:{list(negated)}")
    expected = a_sign * b_sign * a @ b.transpose(0, 2, 1) + c_sign * c
    np.testing.assert_array_equal(found.copy().view("<f8")[:, :4], as_output(expected, "f64"))


def test_a_result_may_take_the_place_of_its_inputs():
    a, b = np.random.default_rng(0).integers(0, 9, (2, 1, 16, 4))
    rows = np.hstack([stored(as_input(one), "f32", 2) for one in (a, b)])
    body = """
        s_load_dwordx2 s[4:5], s[0:1], 0
        v_lshlrev_b32 v1, 4, v0
        s_waitcnt 0
        global_load_dwordx4 v[4:7], v1, s[4:5]
        s_waitcnt 0
        v_mfma_f32_16x16x4f32 v[4:7], v4, v6, 2.0
        global_store_dwordx4 v1, v[4:7], s[4:5]
        s_endpgm
    """
    load_kernel(body, ["int*"], target="gfx90a")(1, 64, (rows,))
    np.testing.assert_array_equal(rows, stored(as_output(a @ b.transpose(0, 2, 1) + 2, "f32"), "f32", 4))
