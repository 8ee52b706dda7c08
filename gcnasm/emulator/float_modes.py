"""The MODE register, and how each kind of float arithmetic takes its rounding and its denormals from it.

See "Mode register" in the manuals (Vega 3.5).
"""

from enum import Enum
from typing import Any, NamedTuple

# The lowest bit of each field of MODE. The f16 fields serve f64 too.
ROUND_F32 = 0
ROUND_F16 = 2
ALLOWS_F32_INPUTS = 4
ALLOWS_F32_RESULTS = 5
ALLOWS_F16_INPUTS = 6
ALLOWS_F16_RESULTS = 7
DX10_CLAMP = 8
IEEE = 9
FP16_OVERFLOW = 23
GPR_INDEXING = 27
VSKIP = 28

FLOAT_BITS = 0xFF  # those that decide rounding and flushing


class Fixed(Enum):
    """A choice that an instruction makes whatever MODE says."""

    NEAREST = "nearest"
    TOWARD_ZERO = "zero"
    FLUSH = "flush"
    KEEP = "keep"


_FIXED_FIELDS = {Fixed.NEAREST: 0, Fixed.TOWARD_ZERO: 3, Fixed.FLUSH: 0, Fixed.KEEP: 1}


class FloatMode(NamedTuple):
    """How an op rounds, and what it does with denormal inputs and results. Each is a field of MODE, or fixed."""

    rounding: int | Fixed
    inputs: int | Fixed
    results: int | Fixed

    @property
    def name(self) -> str:
        return "_".join(part.value if isinstance(part, Fixed) else f"bit{part}" for part in self)

    def setting(self, mode: Any) -> Any:
        """Bits 0 and 1 are the rounding; bit 2 allows denormal inputs, and bit 3 denormal results.

        `mode` is the MODE register, as a plain integer or as a generated value.
        """
        return (
            _field(mode, self.rounding, 3) | (_field(mode, self.inputs, 1) << 2) | (_field(mode, self.results, 1) << 3)
        )


def _field(mode: Any, source: int | Fixed, mask: int) -> Any:
    if isinstance(source, Fixed):
        return (mode & 0) | _FIXED_FIELDS[source]
    return (mode >> source) & mask


SINGLE = FloatMode(ROUND_F32, ALLOWS_F32_INPUTS, ALLOWS_F32_RESULTS)
DOUBLE = FloatMode(ROUND_F16, ALLOWS_F16_INPUTS, ALLOWS_F16_RESULTS)
# f16 is computed as f32, in which no f16 is a denormal. Separate ops flush it, so only an f32 input is flushed here.
HALF = FloatMode(ROUND_F16, ALLOWS_F32_INPUTS, ALLOWS_F32_RESULTS)
SINGLE_FLUSHED = FloatMode(ROUND_F32, Fixed.FLUSH, Fixed.FLUSH)
SINGLE_NEAREST = FloatMode(Fixed.NEAREST, ALLOWS_F32_INPUTS, ALLOWS_F32_RESULTS)
NEAREST = FloatMode(Fixed.NEAREST, Fixed.KEEP, Fixed.KEEP)
NEAREST_FLUSHED = FloatMode(Fixed.NEAREST, Fixed.FLUSH, Fixed.FLUSH)
