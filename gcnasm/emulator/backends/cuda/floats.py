"""Float arithmetic that rounds and flushes as an op's mode says. A CPU keeps that in a register, and PTX in each instruction.

Flushing is as on the CPU: it applies to each f32 and f64 that arithmetic, a comparison or a conversion takes or gives.
Both functions give None where LLVM's own instruction will do.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from gcnasm.emulator.ir import F32, F64, I32, I64, U32, U64, Bool, Int, Value
from gcnasm.emulator.ir.float_modes import FloatMode
from gcnasm.emulator.lowering.survey import Survey

if TYPE_CHECKING:
    from gcnasm.emulator.backends.cuda.function import PtxFunction

_ROUNDINGS = ("rn", "rp", "rm", "rz")  # in the order of MODE's field
_FORMATS: dict[str, Any] = {"float": F32, "double": F64}
_PTX_TYPES = {"half": "f16", "float": "f32", "double": "f64"}
_ARITHMETIC = {"fadd": "add", "fsub": "sub", "fmul": "mul", "fdiv": "div"}
_BRANCHING_IN_LLVM = ("fdiv", "sqrt")  # see PtxFunction.ptx_apart
_TO_WHOLE_NUMBER = {"roundeven": "rni", "ceil": "rpi", "floor": "rmi", "trunc": "rzi", "rint": "{}i"}
_EXPONENT_LIMIT = 160  # beyond which a power of two is 0 or infinite in f32
_ROUNDER = 1.5 * 2**23  # an f32 sum with this is a whole number, which its low bits show
_EXPONENTIAL_TERMS = 8  # for an exponent of up to a half, which leaves an error below 1e-8
_LOGARITHM_TERMS = 8  # of a series in the square of a number below 0.172, which leaves an error below 1e-13
_SINE_TERMS = 9  # for an angle of up to a quarter turn, likewise


class FloatSetting(NamedTuple):
    """Each part is a constant, or else a value, if the kernel may change that part of MODE."""

    rounding: int | U32
    keeps_inputs: bool | Bool  # denormal ones
    keeps_results: bool | Bool


IEEE = FloatSetting(0, True, True)


def setting_of(float_mode: FloatMode, survey: Survey, mode: U32) -> FloatSetting:
    first = float_mode.setting(survey.first_mode)
    changeable = first ^ float_mode.setting(survey.first_mode ^ survey.changeable_mode_bits)
    now: Any = float_mode.setting(mode) if changeable else None
    setting = FloatSetting(
        now.low(2) if changeable & 3 else first & 3,
        now.bit(2) if changeable & 4 else bool(first & 4),
        now.bit(3) if changeable & 8 else bool(first & 8),
    )
    return IEEE if not changeable and setting == IEEE else setting


def instruction(fn: PtxFunction, setting: FloatSetting, cls: type[Value], text: str, operands: Sequence[Value]) -> Any:
    """For an LLVM instruction, which is given as text."""
    opcode, _, rest = text.partition(" ")
    if opcode == "fneg":  # PTX's own may change a NaN
        return (_bits(operands[0]) ^ _sign_of(operands[0])).view(cls)
    if setting is IEEE and opcode not in _BRANCHING_IN_LLVM:
        return None
    if opcode in _ARITHMETIC:
        return _rounded(fn, setting, cls, f"{_ARITHMETIC[opcode]}.{{}}", operands)
    if opcode == "fcmp":
        a, b = (_flushed(operand, setting.keeps_inputs) for operand in operands)
        return fn.plain(Bool, f"fcmp {rest.split()[0]} {a}, {b.ref}")
    if opcode == "fpext":
        return fn.plain(cls, f"fpext {_flushed(operands[0], setting.keeps_inputs)} to {cls.llvm}")
    if opcode == "fptrunc":
        return _rounded(fn, setting, cls, "cvt.{}", operands, _PTX_TYPES[operands[0].llvm])
    if opcode in ("sitofp", "uitofp") and operands[0].width >= U32.width:
        exact_enough = setting._replace(keeps_inputs=True, keeps_results=True)
        return _rounded(fn, exact_enough, cls, "cvt.{}", operands, f"{opcode[0]}{operands[0].width}")
    return None


def intrinsic(fn: PtxFunction, setting: FloatSetting, cls: type[Value], name: str, arguments: Sequence[Value]) -> Any:
    """For an LLVM intrinsic, whose name is like llvm.sqrt.f32."""
    if cls.kind != "f":
        return None
    operation = name.removeprefix("llvm.").rpartition(".")[0]
    first = arguments[0]
    match operation:
        case "arithmetic.fence":  # LLVM folds only IEEE arithmetic here, which is right where it is used
            return first
        case "fabs":
            return (_bits(first) & ~_sign_of(first)).view(cls)
        case "copysign":
            return ((_bits(first) & ~_sign_of(first)) | (_bits(arguments[1]) & _sign_of(first))).view(cls)
    if operation in _TRANSCENDENTALS:
        with fn.with_floats(IEEE):
            return _TRANSCENDENTALS[operation](first.view(_FORMATS[cls.llvm])).view(cls)
    if setting is IEEE and operation not in _BRANCHING_IN_LLVM:
        return None
    if operation in _TO_WHOLE_NUMBER:
        return _rounded(fn, setting, cls, f"cvt.{_TO_WHOLE_NUMBER[operation]}", arguments, _PTX_TYPES[cls.llvm])
    assert operation in ("fma", "sqrt"), name
    return _rounded(fn, setting, cls, f"{operation}.{{}}", arguments)


def _bits(value: Value) -> Int:
    return value.view(U64 if value.llvm == "double" else U32)


def _sign_of(value: Value) -> int:
    return 1 << (_FORMATS[value.llvm].width - 1)


def _flushed(value: Any, keeps: bool | Bool) -> Any:
    if keeps is True or value.llvm not in _FORMATS:
        return value
    bits = _bits(value)
    exponent = _sign_of(value) - (1 << _FORMATS[value.llvm].mantissa)
    stays = (bits & exponent) != 0
    if isinstance(keeps, Bool):
        stays |= keeps
    return stays.select(bits, bits & _sign_of(value)).view(type(value))


def _rounded(
    fn: PtxFunction, setting: FloatSetting, cls: type[Value], name: str, operands: Sequence[Value], source: str = ""
) -> Any:
    """A PTX instruction whose name has a place for its rounding. A conversion also names the type of its source."""
    is_all_f32 = {cls.llvm, *(operand.llvm for operand in operands)} == {"float"}
    flushes_itself = is_all_f32 and setting.keeps_inputs is False and setting.keeps_results is False
    if not flushes_itself:
        operands = [_flushed(operand, setting.keeps_inputs) for operand in operands]
    suffixes = ".".join(filter(None, ["ftz" * flushes_itself, _PTX_TYPES[cls.llvm], source]))
    places = ", ".join(f"${index}" for index in range(len(operands) + 1))

    def with_rounding(rounding: int) -> Value:
        write = fn.ptx_apart if name.startswith(("div", "sqrt")) else fn.ptx
        return write(cls, f"{name.format(_ROUNDINGS[rounding])}.{suffixes} {places};", *operands)

    if isinstance(setting.rounding, int):
        result = with_rounding(setting.rounding)
    else:
        result = with_rounding(0)
        for rounding in range(1, len(_ROUNDINGS)):
            result = (setting.rounding == rounding).select(with_rounding(rounding), result)
    return result if flushes_itself else _flushed(result, setting.keeps_results)


def _polynomial(x: Any, coefficients: Sequence[float]) -> Any:
    total = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = total.fma(x, x.like(coefficient))
    return total


def _power_of_two(a: F32) -> F32:
    """PTX's own was seen to be two ULPs off, and V_EXP_F32 is within one (Vega manual, chapter 12).

    The scale has two factors, since it may be no f32 itself.
    """
    clamped = (a > _EXPONENT_LIMIT).select(a.like(_EXPONENT_LIMIT), a)
    clamped = (a < -_EXPONENT_LIMIT).select(a.like(-_EXPONENT_LIMIT), clamped)
    shifted = clamped + _ROUNDER
    whole = shifted.view(I32) - a.like(_ROUNDER).view(I32)
    terms = [math.log(2) ** term / math.factorial(term) for term in range(_EXPONENTIAL_TERMS)]
    power: F32 = _polynomial(clamped - (shifted - _ROUNDER), terms)
    for exponent in (whole >> 1, whole - (whole >> 1)):
        power *= (a.like(1).view(I32) + (exponent << F32.mantissa)).view(F32)
    return power


def _logarithm(a: F32) -> F32:
    """To base 2. PTX's own is far from exact near 1, so this sums the series of 2 atanh((m - 1) / (m + 1)) in f64."""
    bits = a.to(F64).view(I64)
    root_of_a_half = a.fn.constant(F64, math.sqrt(0.5)).view(I64)
    exponent = (bits - root_of_a_half) >> F64.mantissa
    mantissa = (bits - (exponent << F64.mantissa)).view(F64)
    ratio = (mantissa - 1) / (mantissa + 1)
    series = _polynomial(ratio * ratio, [2 / math.log(2) / (2 * term + 1) for term in range(_LOGARITHM_TERMS)])
    usual = ratio.fma(series, exponent.to(F64)).to(F32)
    special = a.fn.constant(F32, math.nan)
    special = (a == 0).select(a.like(-math.inf), (a == math.inf).select(a, special))
    return ((a > 0) & (a < math.inf)).select(usual, special)


def _sine(angle: F64) -> F64:
    """Of an angle that is at most a quarter turn from 0."""
    terms = [(-1) ** term / math.factorial(2 * term + 1) for term in range(_SINE_TERMS)]
    return angle * _polynomial(angle * angle, terms)


_TRANSCENDENTALS: dict[str, Callable[[Any], Any]] = {"exp2": _power_of_two, "log2": _logarithm, "sin": _sine}
