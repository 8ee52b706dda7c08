"""Numbers as the elements that lanes hold side by side in their registers. ml_dtypes supplies the small formats."""

import ml_dtypes
import numpy as np

# The 8-bit floats of gfx942 are those that end in fnuz. Later targets have those of the OCP standard.
DTYPES = {
    "f64": np.float64,
    "f32": np.float32,
    "xf32": np.float32,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "fp8": ml_dtypes.float8_e4m3fn,
    "bf8": ml_dtypes.float8_e5m2,
    "fp8 fnuz": ml_dtypes.float8_e4m3fnuz,
    "bf8 fnuz": ml_dtypes.float8_e5m2fnuz,
    "fp6": ml_dtypes.float6_e2m3fn,
    "bf6": ml_dtypes.float6_e3m2fn,
    "fp4": ml_dtypes.float4_e2m1fn,
    "i32": np.int32,
    "i8": np.int8,
    "iu8": np.uint8,
    "iu4": np.uint8,
    "index": np.uint8,  # of an element that a sparse matrix keeps, among four
}
_NARROW = {"fp6": 6, "bf6": 6, "fp4": 4, "iu4": 4, "index": 2}


def bits_of(kind):
    return _NARROW.get(kind) or 8 * np.dtype(DTYPES[kind]).itemsize


def packed(values, kind):
    """Each row of numbers as dwords, from the lowest bit. The last dword is filled with zeros."""
    elements = np.ascontiguousarray(values).astype(DTYPES[kind])
    each = np.unpackbits(elements[..., None].view(np.uint8), axis=-1, bitorder="little")[..., : bits_of(kind)]
    bits = each.reshape(len(values), -1)
    bits = np.pad(bits, ((0, 0), (0, -bits.shape[1] % 32)))
    return np.packbits(bits, axis=1, bitorder="little").view(np.uint32)


def unpacked(dwords, kind):
    """All the numbers in each row of dwords, as float64."""
    bits = np.unpackbits(np.ascontiguousarray(dwords).view(np.uint8), axis=1, bitorder="little")
    each = np.packbits(bits.reshape(len(dwords), -1, bits_of(kind)), axis=-1, bitorder="little")
    with np.errstate(invalid="ignore"):
        return each.view(DTYPES[kind])[..., 0].astype(np.float64)


def thinned(matrix):
    """Keeps two of every four elements of a row. It gives the matrix with zeros for the others, the kept ones and their places."""
    fours = matrix.reshape(-1, 4)
    shuffled = np.random.default_rng(0).permuted(np.tile(np.arange(4), (len(fours), 1)), axis=1)
    places = np.sort(shuffled[:, :2])
    kept = np.take_along_axis(fours, places, 1)
    with_zeros = np.zeros_like(fours)
    np.put_along_axis(with_zeros, places, kept, 1)
    half = (*matrix.shape[:-1], -1)
    return with_zeros.reshape(matrix.shape), kept.reshape(half), places.reshape(half)
