"""Float arithmetic of the vector ALU. The back end rounds and flushes as each op's float mode says."""

from collections.abc import Callable

from gcnasm.emulator.ir import F16, F32, F64, U32, Bool, Float, float_modes
from gcnasm.emulator.semantics import bits
from gcnasm.emulator.semantics.modifiers import saturated_half
from gcnasm.emulator.semantics.registry import Mode, vector
from gcnasm.isa.hardware_registers import ModeBit

_Pick = Callable[[Float, Float], Float]  # minnum or maxnum
_ALLOWS_INPUTS_AND_RESULTS = 0b11  # in a type's two bits of MODE for denormals


@vector("v_add_f{16,32,64}")
def add(a: Float, b: Float) -> Float:
    return a + b


@vector("v_sub_f{16,32}")
def subtract(a: Float, b: Float) -> Float:
    return a - b


@vector("v_mul_f{16,32,64}")
def multiply(a: Float, b: Float) -> Float:
    return a * b


@vector("v_fma_f{16,32,64} v_fma_legacy_f16")
def fused_multiply_add(a: Float, b: Float, c: Float) -> Float:
    return a.fma(b, c)


@vector("v_mad_f32", float_modes.SINGLE_FLUSHED)
def multiply_add(a: F32, b: F32, c: F32) -> F32:
    return a * b + c


@vector("v_mad{,_legacy}_f16")
def multiply_add_half(a: F16, b: F16, c: F16, mode: Mode) -> F16:
    """A product and then a sum, each of which is rounded and has no denormals."""
    product = saturated_half(a.flushed() * b.flushed(), mode).rounded().flushed()
    return saturated_half(product + c.flushed(), mode).rounded().flushed()


@vector("v_mul_legacy_f32")
def multiply_legacy(a: F32, b: F32) -> F32:
    """A product by DirectX 9's rule: zero times anything, even infinity or NaN, is zero."""
    return ((a != 0) & (b != 0)).select(a * b, 0)


@vector("v_mad_legacy_f32", float_modes.SINGLE_FLUSHED)
def multiply_add_legacy(a: F32, b: F32, c: F32) -> F32:
    return multiply_legacy(a, b) + c


def _dot2(a: U32, b: U32, c: F32, *, flushes_f16: bool) -> F32:
    """The dot product of two pairs of f16, plus `c`. It is summed in f64, and then rounded to f32."""

    def element(register: U32, shift: int) -> F64:
        half = F16.from_bits(register >> shift)
        return (half.flushed() if flushes_f16 else half).to(F64)

    low = element(a, 0) * element(b, 0)
    high = element(a, 16) * element(b, 16)
    return (low + high + c.to(F64)).to(F32)


# These have no rounding modes and no f32 denormals. See CDNA2 manual 6.4.


@vector("v_dot2{,c}_f32_f16", float_modes.NEAREST_FLUSHED)
def dot2(a: U32, b: U32, c: F32) -> F32:
    return _dot2(a, b, c, flushes_f16=False)


@vector("v_dot2{,c}_f32_f16:flushed", float_modes.NEAREST_FLUSHED)
def dot2_flushed(a: U32, b: U32, c: F32) -> F32:
    return _dot2(a, b, c, flushes_f16=True)


def is_signalling(a: Float) -> Bool:
    """Whether it is a NaN whose quiet bit, the highest of the mantissa, is clear."""
    return a.is_nan() & ~a.bits().bit(a.mantissa - 1)


def _sign(a: Float) -> Float:
    """1 or -1, for a zero too."""
    return a.like(1).with_sign(a)


def minnum(a: Float, b: Float) -> Float:
    """The smaller. A number wins over a NaN, and -0 is below +0."""
    takes_a = (a < b) | b.is_nan() | ((a == b) & (_sign(a) == -1))
    return takes_a.select(a, b)


def maxnum(a: Float, b: Float) -> Float:
    """The larger. A number wins over a NaN, and +0 is above -0."""
    takes_a = (a > b) | b.is_nan() | ((a == b) & (_sign(a) == 1))
    return takes_a.select(a, b)


def _pick_of_2(pick: _Pick, a: Float, b: Float, mode: U32) -> Float:
    """A minimum or a maximum. In IEEE mode a signalling NaN wins, and is made quiet: see V_MIN_F32 in Vega manual 12.7."""
    signals = (is_signalling(a) | is_signalling(b)) & mode.bit(ModeBit.IEEE)
    return signals.select(a + b, pick(a, b))


def _pick_of_3(pick: _Pick, a: Float, b: Float, c: Float, mode: U32) -> Float:
    return _pick_of_2(pick, _pick_of_2(pick, a, b, mode), c, mode)


def _median(a: Float, b: Float, c: Float, mode: U32) -> Float:
    """The larger of the two that are left without the largest. See V_MED3_F32 in Vega manual 12.12."""
    largest = maxnum(maxnum(a, b), c)
    first = (largest == a).select(b, a)
    second = ((largest == a) | (largest == b)).select(c, b)
    has_nan = a.is_nan() | b.is_nan() | c.is_nan()
    return has_nan.select(_pick_of_3(minnum, a, b, c, mode), maxnum(first, second))


def _flushed_by_mode(chosen: Float, mode: U32) -> Float:
    """A source that was picked and not computed with, as MODE would have it. Separate ops flush an f16."""
    if isinstance(chosen, F16):
        return chosen
    first_bit = ModeBit.ALLOWS_F32_INPUTS if isinstance(chosen, F32) else ModeBit.ALLOWS_F16_INPUTS
    keeps_denormals = mode.field(first_bit, 2) == _ALLOWS_INPUTS_AND_RESULTS
    return keeps_denormals.select(chosen, chosen.flushed())


# gfx8's minimum, maximum and median do not flush: see LLVM's GCNSubtarget::supportsMinMaxDenormModes.


def _define_min_or_max(name: str, pick: _Pick) -> None:
    @vector(f"v_{name}_f{{16,32,64}}:unflushed")
    def of_2_unflushed(a: Float, b: Float, mode: Mode) -> Float:
        return _pick_of_2(pick, a, b, mode)

    @vector(f"v_{name}_f{{16,32,64}}")
    def of_2(a: Float, b: Float, mode: Mode) -> Float:
        return _flushed_by_mode(_pick_of_2(pick, a, b, mode), mode)

    @vector(f"v_{name}3_f32:unflushed")
    def of_3_unflushed(a: Float, b: Float, c: Float, mode: Mode) -> Float:
        return _pick_of_3(pick, a, b, c, mode)

    @vector(f"v_{name}3_f{{16,32}}")
    def of_3(a: Float, b: Float, c: Float, mode: Mode) -> Float:
        return _flushed_by_mode(_pick_of_3(pick, a, b, c, mode), mode)


_define_min_or_max("min", minnum)
_define_min_or_max("max", maxnum)


@vector("v_med3_f32:unflushed")
def median_unflushed(a: Float, b: Float, c: Float, mode: Mode) -> Float:
    return _median(a, b, c, mode)


@vector("v_med3_f{16,32}")
def median(a: Float, b: Float, c: Float, mode: Mode) -> Float:
    return _flushed_by_mode(_median(a, b, c, mode), mode)


@vector("v_trunc_f{16,32,64}")
def truncate(a: Float) -> Float:
    return a.call("trunc")


@vector("v_ceil_f{16,32,64}")
def ceiling(a: Float) -> Float:
    return a.call("ceil")


@vector("v_floor_f{16,32,64}")
def floor(a: Float) -> Float:
    return a.call("floor")


@vector("v_rndne_f{16,32,64}")
def round_to_even(a: Float) -> Float:
    return a.call("roundeven")


@vector("v_fract_f{16,32,64}")
def fraction(a: Float) -> Float:
    """How far a number is above its floor. That stays below 1, though for a tiny negative number it would round to 1."""
    above_floor = a - floor(a)
    largest_below_1 = 1 - 2.0 ** -(a.mantissa + 1)
    return (above_floor > largest_below_1).select(above_floor.like(largest_below_1), above_floor)


@vector("v_pack_b32_f16")
def pack(low: F16, high: F16) -> U32:
    """Two f16 in a dword. They are floats, so MODE can flush them, as was measured on RDNA: see rocjitsu's conversion.h."""
    return bits.pack(low.bits(), high.bits())


# Cube maps. The direction (x, y, z) meets the face that lies across its major axis, which is its longest.


def _by_major_axis(x: F32, y: F32, z: F32, *, along_x: F32, along_y: F32, along_z: F32) -> F32:
    """One of three values, by which axis is the major one. A tie goes to z, and then to y."""
    z_is_major = (abs(z) >= abs(x)) & (abs(z) >= abs(y))
    y_is_major = abs(y) >= abs(x)
    return z_is_major.select(along_z, y_is_major.select(along_y, along_x))


@vector("v_cubeid_f32")
def cube_face(x: F32, y: F32, z: F32) -> F32:
    """The faces are numbered +x, -x, +y, -y, +z, -z."""
    return _by_major_axis(x, y, z, along_x=(x < 0).to(F32), along_y=(y < 0).to(F32) + 2, along_z=(z < 0).to(F32) + 4)


@vector("v_cubesc_f32")
def cube_s(x: F32, y: F32, z: F32) -> F32:
    return _by_major_axis(x, y, z, along_x=(x < 0).select(z, -z), along_y=x, along_z=(z < 0).select(-x, x))


@vector("v_cubetc_f32")
def cube_t(x: F32, y: F32, z: F32) -> F32:
    return _by_major_axis(x, y, z, along_x=-y, along_y=(y < 0).select(-z, z), along_z=-y)


@vector("v_cubema_f32")
def cube_major_axis(x: F32, y: F32, z: F32) -> F32:
    return _by_major_axis(x, y, z, along_x=x, along_y=y, along_z=z) * 2
