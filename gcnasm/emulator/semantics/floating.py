"""Float arithmetic of the vector ALU. The back end rounds and flushes as each op's float mode says."""

from gcnasm.emulator.ir import F16, F32, U32, Float, float_modes
from gcnasm.emulator.semantics import bits
from gcnasm.emulator.semantics.modifiers import saturated_half
from gcnasm.emulator.semantics.registry import Mode, vector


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


@vector("v_fma_legacy_f32", float_modes.SINGLE_FLUSHED)
def fused_multiply_add_legacy(a: F32, b: F32, c: F32) -> F32:
    """It has no denormals: RDNA4 manual 7.2.4."""
    return ((a != 0) & (b != 0)).select(a.fma(b, c), c.flushed())


@vector("v_mullit_f32")
def multiply_for_lighting(a: F32, b: F32, c: F32) -> F32:
    """The legacy product, or the lowest f32 if `b` is that or lower, or `c` is not positive."""
    lowest = -F32.largest()
    return ((b > lowest) & (c > 0)).select(multiply_legacy(a, b), lowest)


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
