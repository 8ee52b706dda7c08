"""Makes the text of a printf, as C does in its default locale, with the vector conversions of OpenCL C.

Where C leaves a choice, as for a null pointer or the first digit of %a, this follows the GNU C library.
"""

import math
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple, Protocol

from gcnasm import limits
from gcnasm.emulator.machine.services.output import too_much_output

_CONVERSION = re.compile(
    rb"%(?P<flags>[-+ #0']*)(?P<width>\*|\d{0,10})(?:\.(?P<precision>\*|\d{0,10}))?"
    rb"(?:v(?P<elements>16|[2348]))?(?P<length>hh|hl|ll|[hljztL])?(?P<letter>[diouxXfFeEgGaAcspn%])"
)
_INTEGER_BITS = {"hh": 8, "h": 16, "": 32, "hl": 32}  # by the length modifier. With any other there are 64
_DIGITS = {"d": "d", "i": "d", "u": "d", "o": "o", "x": "x", "X": "X"}  # as Python's format() names them
_FLOAT_LETTERS = "fFeEgGaA"
_DEFAULT_PRECISION = 6
_HEX_FRACTION_DIGITS = 13  # of a double
_MOST_DECIMAL_DIGITS = 1100  # more than any double has


class OutOfArguments(Exception):
    """A format asks for more arguments than the call has."""


class Arguments(Protocol):
    """The arguments of one call, in some printf's own layout. Each method takes the next, or raises OutOfArguments.

    A number is a vector of `count` elements, which is 1 for a scalar.
    """

    def integers(self, count: int, bits: int, *, is_signed: bool) -> list[int]:
        """The low bits of each element, as a number."""

    def floats(self, count: int) -> list[float]: ...

    def string(self) -> bytes: ...


def low_bits(value: int, bits: int, *, is_signed: bool) -> int:
    value &= (1 << bits) - 1
    sign = 1 << (bits - 1) if is_signed else 0
    return (value ^ sign) - sign


class _Conversion(NamedTuple):
    """One `%...` of a format."""

    flags: str
    width: int
    precision: int | None
    takes_width: bool  # from an argument, since it is written as a star
    takes_precision: bool
    elements: int
    length: str
    letter: str


def format_text(format_string: bytes, arguments: Arguments) -> bytes:
    """The text ends early if the arguments run out, as in clr's devhcprintf.cpp."""
    text = bytearray()
    try:
        for piece in _parse(format_string):
            text += piece if isinstance(piece, bytes) else _convert(piece, arguments)
            if len(text) > limits.OUTPUT_BYTES:
                raise too_much_output()
    except OutOfArguments:
        pass
    return bytes(text)


@lru_cache(maxsize=64)
def _parse(format_string: bytes) -> tuple[bytes | _Conversion, ...]:
    """A format's plain text and its conversions, in order. A `%` that begins no conversion is plain text."""
    return tuple(piece for piece in _pieces(format_string) if piece != b"")


def _pieces(format_string: bytes) -> Iterator[bytes | _Conversion]:
    position = 0
    for match in _CONVERSION.finditer(format_string):
        yield format_string[position : match.start()]
        position = match.end()
        yield b"%" if match["letter"] == b"%" else _conversion_of(match)
    yield format_string[position:]


def _conversion_of(match: re.Match[bytes]) -> _Conversion:
    def number(name: str) -> int:
        return int(match[name]) if match[name].isdigit() else 0

    return _Conversion(
        flags=match["flags"].decode(),
        width=number("width"),
        precision=None if match["precision"] is None else number("precision"),
        takes_width=match["width"] == b"*",
        takes_precision=match["precision"] == b"*",
        elements=int(match["elements"] or 1),
        length=(match["length"] or b"").decode(),
        letter=match["letter"].decode(),
    )


def _convert(conversion: _Conversion, arguments: Arguments) -> bytes:
    conversion = _with_starred_sizes(conversion, arguments)
    letter = conversion.letter
    _check_size(conversion.width * conversion.elements)
    if letter in _DIGITS:
        bits = _INTEGER_BITS.get(conversion.length, 64)
        integers = arguments.integers(conversion.elements, bits, is_signed=letter in "di")
        return b",".join(_integer(conversion, value) for value in integers)
    if letter in _FLOAT_LETTERS:
        return b",".join(_float(conversion, value) for value in arguments.floats(conversion.elements))
    if letter == "s":
        return _padded(conversion, arguments.string()[: conversion.precision])
    (value,) = arguments.integers(1, 8 if letter == "c" else 64, is_signed=False)
    if letter == "c":
        return _padded(conversion, bytes([value]))
    if letter == "p":
        return _integer(conversion, value) if value else _padded(conversion, b"(nil)")
    return b""  # %n, which clr skips


def _with_starred_sizes(conversion: _Conversion, arguments: Arguments) -> _Conversion:
    if conversion.takes_width:
        (width,) = arguments.integers(1, 32, is_signed=True)
        flags = conversion.flags + "-" if width < 0 else conversion.flags
        conversion = conversion._replace(width=abs(width), flags=flags)
    if conversion.takes_precision:
        (precision,) = arguments.integers(1, 32, is_signed=True)
        conversion = conversion._replace(precision=None if precision < 0 else precision)
    return conversion


def _check_size(size: int) -> None:
    """Refuses text that is too long before it is made."""
    if size > limits.OUTPUT_BYTES:
        raise too_much_output()


def _padded(conversion: _Conversion, text: bytes) -> bytes:
    return text.ljust(conversion.width) if "-" in conversion.flags else text.rjust(conversion.width)


def _number(conversion: _Conversion, prefix: str, digits: str, *, may_pad_with_zeros: bool) -> bytes:
    """`prefix` is the sign and the base, which come before any zeros."""
    if may_pad_with_zeros and "0" in conversion.flags and "-" not in conversion.flags:
        digits = digits.rjust(conversion.width - len(prefix), "0")
    return _padded(conversion, (prefix + digits).encode())


def _sign(conversion: _Conversion, *, is_negative: bool) -> str:
    if is_negative:
        return "-"
    if "+" in conversion.flags:
        return "+"
    return " " if " " in conversion.flags else ""


def _integer(conversion: _Conversion, value: int) -> bytes:
    letter = conversion.letter
    precision = conversion.precision
    digits = format(abs(value), _DIGITS.get(letter, "x"))
    if precision is not None:
        _check_size(precision * conversion.elements)
        digits = digits.lstrip("0").rjust(precision, "0")
    prefix = _sign(conversion, is_negative=value < 0) if letter in "dip" else ""
    if letter == "p":
        prefix += "0x"
    elif "#" in conversion.flags:
        if letter == "o" and not digits.startswith("0"):
            digits = "0" + digits
        elif letter in "xX" and value:
            prefix = "0" + letter
    return _number(conversion, prefix, digits, may_pad_with_zeros=precision is None)


def _float(conversion: _Conversion, value: float) -> bytes:
    prefix = _sign(conversion, is_negative=math.copysign(1, value) < 0)
    if not math.isfinite(value):
        digits = "nan" if math.isnan(value) else "inf"
    elif conversion.letter in "aA":
        prefix += "0x"
        digits = _hexadecimal_digits(conversion, abs(value))
    else:
        digits = _decimal_digits(conversion, abs(value))
    if conversion.letter.isupper():
        prefix = prefix.upper()
        digits = digits.upper()
    return _number(conversion, prefix, digits, may_pad_with_zeros=math.isfinite(value))


def _decimal_digits(conversion: _Conversion, magnitude: float) -> str:
    letter = conversion.letter.lower()
    alternative = "#" if "#" in conversion.flags else ""
    precision = _DEFAULT_PRECISION if conversion.precision is None else conversion.precision
    if letter == "g" and not alternative:  # it drops the zeros at its end
        precision = min(precision, _MOST_DECIMAL_DIGITS)
    _check_size(precision * conversion.elements)
    return format(magnitude, f"{alternative}.{precision}{letter}")


def _hexadecimal_digits(conversion: _Conversion, magnitude: float) -> str:
    significand, exponent = magnitude.hex().removeprefix("0x").split("p")
    first, fraction = significand.split(".")
    precision = conversion.precision
    if precision is None:
        fraction = fraction.rstrip("0")
    elif precision >= _HEX_FRACTION_DIGITS or not magnitude:
        _check_size(precision * conversion.elements)
        fraction = fraction.rstrip("0").ljust(precision, "0")
    else:
        unit = 16 ** (_HEX_FRACTION_DIGITS - precision)
        kept, dropped = divmod(int(first + fraction, 16), unit)
        if 2 * dropped + kept % 2 > unit:  # to the nearest, and to an even digit on a tie
            kept += 1
        digits = f"{kept:0{precision + 1}x}"
        first = digits[0]
        fraction = digits[1:]
    point = "." if fraction or "#" in conversion.flags else ""
    return f"{first}{point}{fraction}p{exponent}"
