"""MFMA against NumPy. The layouts are the formulas of "Matrix Arithmetic Instructions" in the CDNA manuals.

A matrix is indexed by block first. B is kept transposed, so that like A it has k last.
"""

import re

import numpy as np
import pytest

import gcnasm
from tests.emulator.harness import LANES, forms, mnemonics, register_range
from tests.support import load_kernel
from tools.generate.coverage import refusals

NAME = re.compile(
    r"v_(mfma|(?P<sparse>smfmac))_(?P<result>[fi]\d+)_(?P<size>\d+)x\d+x(?P<depth>\d+)(_\d+b)?"
    r"_?(?P<a>[a-z]+\d+)(_(?P<b>fp8|bf8)|_1k)?"
)
# How the numbers 0 to 3 are stored in the 8-bit formats, whose biases are 8 and 16.
BYTE_FLOATS = {"fp8": [0, 0x40, 0x48, 0x4C], "bf8": [0, 0x40, 0x44, 0x46]}
BYTE_FLOAT_SIGN = 0x80
DTYPES = {"f64": "<f8", "f32": "<f4", "xf32": "<f4", "f16": "<f2", "i8": "i1", "i32": "<i4"}
INPUT_DWORDS = 4  # that each lane has for A, for B, and for a sparse A's indices
RESULT_DWORDS = 32


def stored(values, kind, dwords):
    """Each lane's elements as its registers."""
    if kind in BYTE_FLOATS:
        data = (np.array(BYTE_FLOATS[kind])[abs(values)] | np.where(values < 0, BYTE_FLOAT_SIGN, 0)).astype(np.uint8)
    elif kind == "bf16":
        data = (values.astype("<f4").view("<u4") >> 16).astype("<u2")
    else:
        data = values.astype(DTYPES[kind])
    data = np.ascontiguousarray(data).view(np.uint32)
    return np.pad(data, ((0, 0), (0, dwords - data.shape[1])))


def as_input(matrix):
    """Each lane's elements of A or B. A lane holds consecutive k, and lanes go through rows, blocks, then the other k."""
    blocks, size, _ = matrix.shape
    return matrix.reshape(blocks, size, LANES // (size * blocks), -1).transpose(2, 0, 1, 3).reshape(LANES, -1)


def as_output(matrix, kind):
    """Each lane's elements of C or D. A lane holds one column, and rows in runs of four, or for f64 of one."""
    blocks, size, _ = matrix.shape
    if kind == "f64" and blocks > 1:
        return matrix.transpose(1, 0, 2).reshape(LANES, 1)
    if kind == "f64":
        return matrix.reshape(4, LANES).T
    return matrix.reshape(-1, LANES // size, 4, size).transpose(1, 3, 0, 2).reshape(LANES, -1)


def product(a, b):
    return a @ b.transpose(0, 2, 1)


def random_matrices(blocks, size, depth, lowest=-9, highest=9):
    """A, B and C, of integers."""
    rng = np.random.default_rng(0)
    return [rng.integers(lowest, highest + 1, (blocks, size, last)) for last in (depth, depth, size)]


def multiply(target, name, a_lanes, b, c, *, indices=None, modifiers=""):
    """Runs an instruction, and gives each lane's elements of D. `a_lanes` is A as lanes hold it."""
    match = NAME.fullmatch(name)
    result = match["result"]
    c_lanes = as_output(c, result)
    operands = [
        stored(a_lanes, match["a"], INPUT_DWORDS),
        stored(as_input(b), match["b"] or match["a"], INPUT_DWORDS),
        stored(np.zeros((LANES, 1)) if indices is None else indices, "i32", INPUT_DWORDS),
        stored(c_lanes, result, RESULT_DWORDS),
    ]
    rows = np.hstack(operands)  # v4 onwards: A, B from v8, the indices in v12, and C from v16
    first_of_c = 3 * INPUT_DWORDS

    d_slot, a_slot, b_slot, _ = forms(target, name)[0].slots
    d = register_range("a", 0, d_slot.dwords)
    factors = f"{register_range('v', 4, a_slot.dwords)}, {register_range('v', 8, b_slot.dwords)}"
    body = ["s_load_dwordx2 s[4:5], s[0:1], 0", f"v_mul_u32_u24 v1, {rows[0].nbytes}, v0", "s_waitcnt 0"]
    for dword in range(0, rows.shape[1], 4):
        body.append(f"global_load_dwordx4 {register_range('v', 4 + dword, 4)}, v1, s[4:5] offset:{4 * dword}")
    body.append("s_waitcnt 0")
    body += [f"v_accvgpr_write_b32 a{dword}, v{16 + dword}" for dword in range(d_slot.dwords)]
    body.append(f"{name} {d}, {factors}, {'v12' if match['sparse'] else d} {modifiers}")
    for dword in range(d_slot.dwords):
        body.append(f"v_accvgpr_read_b32 v2, a{dword}")
        body.append(f"global_store_dword v1, v2, s[4:5] offset:{4 * (first_of_c + dword)}")
    load_kernel("\n".join([*body, "s_endpgm"]), ["int*"], target=target)(1, LANES, (rows,))
    return rows[:, first_of_c : first_of_c + d_slot.dwords].copy().view(DTYPES[result])


def made_sparse(a):
    """Keeps two of every four elements. It gives the thinned matrix, then each lane's kept elements and its indices."""
    _, size, _ = a.shape
    fours = a.reshape(-1, 4)
    shuffled = np.random.default_rng(0).permuted(np.tile(np.arange(4), (len(fours), 1)), axis=1)
    places = np.sort(shuffled[:, :2])
    kept = np.take_along_axis(fours, places, 1)
    thinned = np.zeros_like(fours)
    np.put_along_axis(thinned, places, kept, 1)
    lane_places = as_input(places.reshape(1, size, -1))
    indices = (lane_places << (2 * np.arange(lane_places.shape[1]))).sum(1, keepdims=True)
    return thinned.reshape(a.shape), as_input(kept.reshape(1, size, -1)), indices


def _products():
    """Each mnemonic that runs, on the first of these targets on which it does."""
    targets = {}
    for target in ("gfx942", "gfx90a", "gfx908", "gfx950"):
        for name in mnemonics(target):
            if NAME.fullmatch(name) and not refusals(target)[name]:
                targets.setdefault(name, target)
    return [(target, name) for name, target in targets.items()]


PRODUCTS = _products()


@pytest.mark.parametrize(("target", "name"), PRODUCTS)
def test_a_matrix_product_matches_numpy(target, name):
    match = NAME.fullmatch(name)
    size = int(match["size"])
    result_bytes = 4 * LANES * forms(target, name)[0].slots[0].dwords
    blocks = result_bytes // (np.dtype(DTYPES[match["result"]]).itemsize * size * size)
    lowest, highest = (-3, 3) if match["a"] in BYTE_FLOATS else (-128, 127)  # all of these are exact in a bf16
    a, b, c = random_matrices(blocks, size, int(match["depth"]), lowest, highest)
    if match["sparse"]:
        a, a_lanes, indices = made_sparse(a)
        found = multiply(target, name, a_lanes, b, c, indices=indices)
    else:
        found = multiply(target, name, as_input(a), b, c)
    np.testing.assert_array_equal(found, as_output(product(a, b) + c, match["result"]))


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
    a, b, c = random_matrices(*shape)
    found = multiply(target, name, as_input(a), b, c, modifiers=f"cbsz:{cbsz} abid:{abid}")
    broadcast = np.repeat(a[abid :: 2**cbsz], 2**cbsz, axis=0)
    np.testing.assert_array_equal(found, as_output(product(broadcast, b) + c, NAME.fullmatch(name)["result"]))


def test_a_block_that_is_not_there_is_refused():
    a, b, c = random_matrices(4, 16, 1)
    with pytest.raises(gcnasm.KernelFault, match="cbsz:1 abid:2 names no block"):
        multiply("gfx90a", "v_mfma_f32_16x16x1f32", as_input(a), b, c, modifiers="cbsz:1 abid:2")


# Which quarter of B's lanes each quarter takes, from the table of CDNA3 manual 7.1.5.2.
@pytest.mark.parametrize(
    ("blgp", "quarters"), [(1, "0101"), (2, "2323"), (3, "1230"), (4, "0000"), (5, "1111"), (6, "2222"), (7, "3333")]
)
def test_blgp_moves_groups_of_lanes_of_b(blgp, quarters):
    a, b, c = random_matrices(4, 16, 1)  # a block to a quarter
    found = multiply("gfx942", "v_mfma_f32_16x16x1_4b_f32", as_input(a), b, c, modifiers=f"blgp:{blgp}")
    moved = b[list(map(int, quarters))]
    np.testing.assert_array_equal(found, as_output(product(a, moved) + c, "f32"))


@pytest.mark.parametrize("negated", [[1, 0, 0], [0, 1, 1]])
def test_for_f64_the_bits_of_blgp_negate(negated):
    a, b, c = random_matrices(1, 16, 4)
    found = multiply("gfx942", "v_mfma_f64_16x16x4_f64", as_input(a), b, c, modifiers=f"neg:{negated}")
    a, b, c = (-matrix if is_negated else matrix for matrix, is_negated in zip((a, b, c), negated, strict=True))
    np.testing.assert_array_equal(found, as_output(product(a, b) + c, "f64"))


def test_a_result_may_take_the_place_of_its_inputs():
    a, b, _ = random_matrices(1, 16, 4)
    rows = np.hstack([stored(as_input(a), "f32", 2), stored(as_input(b), "f32", 2)])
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
    load_kernel(body, ["int*"], target="gfx90a")(1, LANES, (rows,))
    np.testing.assert_array_equal(rows.view("<f4"), as_output(product(a, b) + 2, "f32"))
