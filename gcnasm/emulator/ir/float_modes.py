"""How each kind of float arithmetic takes its rounding and its denormals from the MODE register.

See "Mode register" in the manuals (Vega 3.5).
"""

from enum import Enum
from typing import Any, NamedTuple

from gcnasm.isa.hardware_registers import ModeBit


class Fixed(Enum):
    """A choice that an instruction makes whatever MODE says."""

    NEAREST = "nearest"
    TOWARD_ZERO = "zero"
    FLUSH = "flush"
    KEEP = "keep"


_FIXED_FIELDS = {Fixed.NEAREST: 0, Fixed.TOWARD_ZERO: 3, Fixed.FLUSH: 0, Fixed.KEEP: 1}


class FloatMode(NamedTuple):
    """How an op rounds, and what it does with denormal inputs and results. Each is a field of MODE, or fixed."""

    rounding: ModeBit | Fixed
    inputs: ModeBit | Fixed
    results: ModeBit | Fixed

    def setting(self, mode: Any) -> Any:
        """Its choices in four bits: 0 and 1 are the rounding, 2 allows denormal inputs, and 3 denormal results.

        `mode` is the MODE register, as a plain integer or as a generated value.
        """
        rounding = _field(mode, self.rounding, 0b11)
        return rounding | (_field(mode, self.inputs, 1) << 2) | (_field(mode, self.results, 1) << 3)

    def __str__(self) -> str:
        return ", ".join(part.name.lower() for part in self)


def _field(mode: Any, source: ModeBit | Fixed, mask: int) -> Any:
    if isinstance(source, Fixed):
        return (mode & 0) | _FIXED_FIELDS[source]  # of the same kind as `mode`
    return (mode >> int(source)) & mask


SINGLE = FloatMode(ModeBit.ROUND_F32, ModeBit.ALLOWS_F32_INPUTS, ModeBit.ALLOWS_F32_RESULTS)
DOUBLE = FloatMode(ModeBit.ROUND_F16, ModeBit.ALLOWS_F16_INPUTS, ModeBit.ALLOWS_F16_RESULTS)
# f16 is computed as f32, in which no f16 is a denormal. Separate ops flush it, so only an f32 input is flushed here.
HALF = FloatMode(ModeBit.ROUND_F16, ModeBit.ALLOWS_F32_INPUTS, ModeBit.ALLOWS_F32_RESULTS)
SINGLE_FLUSHED = FloatMode(ModeBit.ROUND_F32, Fixed.FLUSH, Fixed.FLUSH)
SINGLE_NEAREST = FloatMode(Fixed.NEAREST, ModeBit.ALLOWS_F32_INPUTS, ModeBit.ALLOWS_F32_RESULTS)
NEAREST = FloatMode(Fixed.NEAREST, Fixed.KEEP, Fixed.KEEP)
NEAREST_FLUSHED = FloatMode(Fixed.NEAREST, Fixed.FLUSH, Fixed.FLUSH)
