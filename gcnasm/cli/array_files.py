"""Reads and writes .npy files.

The format has no name for bf16 or an 8-bit float. NumPy saves their bytes with no type, and so does gcnasm. Whoever reads
such a file must know the type from elsewhere.
"""

import io

import numpy as np

from gcnasm.diagnostics import UsageError
from gcnasm.files import write_atomically
from gcnasm.runtime.arrays import Array
from gcnasm.runtime.number_types import DType, is_ml_float, is_plain_bytes

# For ml_dtypes' float8_e5m2 alone, NumPy writes a type that it cannot read back.
_E5M2_HEADER = b"{'descr': '<f1'"
_PLAIN_BYTE_HEADER = b"{'descr': '|V1'"
_LONGEST_HEADER = 10_000  # that NumPy reads by default


def map_array(path: str) -> Array:
    """The array in a file, not yet read. NumPy's mapping checks the file's size first, and never unpickles."""
    try:
        return _map(path)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except Exception as error:
        raise UsageError(f"cannot read {path} as a NumPy array of numbers: {error}") from None


def _map(path: str) -> Array:
    try:
        mapped: Array = np.lib.format.open_memmap(path, "r")
    except ValueError:
        with open(path, "rb") as file:
            start = file.read(_LONGEST_HEADER)
        if _E5M2_HEADER not in start:
            raise
        header = io.BytesIO(start.replace(_E5M2_HEADER, _PLAIN_BYTE_HEADER, 1))
        np.lib.format.read_magic(header)
        shape, is_by_columns, dtype = np.lib.format.read_array_header_1_0(header)
        return np.memmap(path, dtype, "r", header.tell(), shape, "F" if is_by_columns else "C")
    return mapped


def holds_bits_of(stored: DType, wanted: DType) -> bool:
    """Whether a file's elements are another type's bits: plain bytes, or unsigned integers for a type that .npy lacks."""
    could_be_bits = is_plain_bytes(stored) or (stored.kind == "u" and stored.isnative and is_ml_float(wanted))
    return could_be_bits and stored.itemsize == wanted.itemsize


def save_array(array: Array, path: str) -> None:
    if is_ml_float(array.dtype):
        array = array.view(f"V{array.itemsize}")
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    write_atomically(path, buffer.getvalue())
