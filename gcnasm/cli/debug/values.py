"""How the debugger prints registers and memory. `*` marks a lane that is off, and `?` a value that is undefined."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gcnasm import limits
from gcnasm.codeobject import NUMBER_TYPES
from gcnasm.debugger import WaveState
from gcnasm.debugger.memory import NamedMemory
from gcnasm.debugger.names import Extent, Registers, special_registers, widened
from gcnasm.diagnostics import UsageError, join
from gcnasm.isa import registers as reg
from gcnasm.runtime.number_types import dtype_named
from gcnasm.runtime.tracing import FORMAT_LETTERS, FORMATS, numbers_of

ADDRESS = "a"  # the format in which a pair of registers is a place in a buffer
REGISTER_FORMATS = (*FORMAT_LETTERS, ADDRESS, *FORMATS)

_COLUMNS = 120
_LANES_ON_A_LINE = 4
_SHOWN_BY_DEFAULT = 64  # elements of memory
_UNITS = {"b": 1, "h": 2, "w": 4, "g": 8}  # gdb's
_MEMORY_FORMAT = re.compile(r"(?P<count>[0-9]{1,9})?(?:(?P<type>[a-z]+[0-9]\w*)|(?P<letters>[xdufbhwg]{0,2}))")
_KINDS = {"x": "u", "d": "i", "u": "u", "f": "f"}  # NumPy's, for each of gdb's letters


def lane_list(lanes: Iterable[int]) -> str:
    """As in "lane 3" or "lanes 0-31, 40"."""
    chosen = list(lanes)
    runs = [[lane for _, lane in run] for _, run in groupby(enumerate(chosen), key=lambda pair: pair[1] - pair[0])]
    text = ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
    return f"lanes {text}" if len(chosen) > 1 else f"lane {text}" if chosen else "no lane"


def register_label(wave: WaveState, registers: Registers) -> str:
    special = next((name for name, known in special_registers(wave.isa).items() if known == registers), None)
    label = special or wave.lowered.code.describe_registers(reg.span(registers.first, registers.size), wave.address)
    return label + ("", ", low half", ", high half")[0 if registers.half is None else registers.half + 1]


def show_registers(
    wave: WaveState, registers: Registers, letters: str, lanes: Sequence[int] | None, memory: NamedMemory
) -> Iterator[str]:
    """By default, numbered registers are in decimal and the others in hex."""
    if letters and letters not in REGISTER_FORMATS:
        raise UsageError(f"there is no format /{letters}: there are {join(REGISTER_FORMATS)}")
    is_special = not registers.is_vector and not reg.span(registers.first) & wave.isa.sgprs
    number_format = FORMAT_LETTERS.get(letters, letters) or ("hex" if is_special else "int")
    is_wide = number_format in ("f64", ADDRESS) or (is_special and registers.size == 2)
    step = 2 if is_wide else 1
    if is_wide and registers.half is not None:
        raise UsageError(f"/{letters} takes a pair of registers, and not half of one")
    if is_wide and registers.size % 2:
        registers = widened(registers, registers.size + 1, wave.isa)
    for first in range(registers.first, registers.first + registers.size, step):
        part = registers._replace(first=first, size=step)
        texts = _texts_of(wave.dwords(part), number_format, part.half, memory)
        undefined = wave.undefined_lanes(part)
        if part.is_vector:
            yield from _vector_lines(wave, register_label(wave, part), texts, undefined, lanes)
        else:
            yield f"{register_label(wave, part)} = {texts[0]}{_remark_on_scalar(wave, part, undefined[0])}"
    is_pair = not registers.is_vector and registers.size == 2 and step == 1
    if is_pair and (place := memory.describe(int.from_bytes(wave.dwords(registers).tobytes(), "little"))):
        yield f"  together they point at {place}"
    for load in wave.loads:
        if load.registers & reg.span(registers.first, registers.size):
            wait = wave.isa.format_wait(load.wait)
            yield f"  a load of it is pending, so a GPU may not have this value until `{wait}`"


def _texts_of(dwords: NDArray[np.uint32], number_format: str, half: int | None, memory: NamedMemory) -> list[str]:
    if half is not None:
        halves = (dwords[0] >> (16 * half)).astype(np.uint16)
        type_name = {"int": "i16", "bf16": "bf16", "f16": "f16", "f32": "f16"}.get(number_format, "u16")
        return _texts_of_array(halves.view(_dtype_of(type_name)), in_hex=number_format == "hex")
    if len(dwords) == 1 or number_format == "f64":
        return numbers_of(dwords, number_format)
    values = (dwords[0].astype(np.uint64) | (dwords[1].astype(np.uint64) << np.uint64(32))).tolist()
    if number_format == ADDRESS:
        return [memory.describe(value) or f"{value:#x}" for value in values]
    return [f"{value:#x}" if number_format == "hex" else str(value) for value in values]


def _remark_on_scalar(wave: WaveState, registers: Registers, is_undefined: bool) -> str:
    if is_undefined:
        return "? (undefined)"
    if registers.first in (reg.EXEC, reg.VCC) and registers.size == wave.isa.mask_dwords:
        mask = int.from_bytes(wave.dwords(registers).tobytes(), "little")
        return f" ({lane_list(reg.members(mask))})"
    return ""


def _vector_lines(
    wave: WaveState, label: str, texts: Sequence[str], undefined: NDArray[np.bool_], lanes: Sequence[int] | None
) -> Iterator[str]:
    active = wave.active
    shown = range(len(texts)) if lanes is None else lanes
    marked = [texts[lane] + "?" * int(undefined[lane]) + "*" * int(not active[lane]) for lane in shown]
    if len(shown) == 1:
        yield f"{label} in lane {shown[0]} = {marked[0]}"
    elif len(shown) <= _LANES_ON_A_LINE or shown[-1] - shown[0] >= len(shown):  # a few, or not side by side
        yield f"{label} = " + ", ".join(f"[{lane}] {text}" for lane, text in zip(shown, marked, strict=True))
    else:
        yield f"{label} ="
        yield from _in_rows([f"[{lane}]" for lane in shown], marked)
    if off := [lane for lane in shown if not active[lane]]:
        yield f"  * off: {lane_list(off)}"
    if unknown := [lane for lane in shown if undefined[lane]]:
        yield f"  ? undefined: {lane_list(unknown)}"


def _in_rows(labels: Sequence[str], texts: Sequence[str]) -> Iterator[str]:
    """Each row has a power of two of the texts, after the label of its first."""
    label_width = max(map(len, labels))
    width = max(map(len, texts))
    in_a_row = next(count for count in (16, 8, 4, 2, 1) if count == 1 or label_width + count * (width + 2) < _COLUMNS)
    for start in range(0, len(texts), in_a_row):
        cells = "".join(f"  {text:>{width}}" for text in texts[start : start + in_a_row])
        yield f"  {labels[start]:>{label_width}}{cells}"


def summary_of(wave: WaveState, register: int, letters: str) -> str:
    """A vector register on one line: the lanes that are on, or the first and last of them."""
    registers = Registers(register)
    texts = numbers_of(wave.dwords(registers), FORMAT_LETTERS.get(letters, letters))
    undefined = wave.undefined_lanes(registers, wholly=True)
    shown = ["?" if undefined[lane] else texts[lane] for lane in np.flatnonzero(wave.active)]
    if len(set(shown)) <= 1:
        return {"?": "undefined"}.get(shown[0], shown[0]) if shown else "no lane is on"
    return ", ".join(shown if len(shown) <= 6 else [*shown[:4], "...", shown[-1]])


def show_memory(place: str, letters: str, wave: WaveState | None, memory: NamedMemory) -> Iterator[str]:
    """`letters` is a count, and then a type such as f16, or gdb's letters for a format and a unit."""
    match = _MEMORY_FORMAT.fullmatch(letters)
    if not match or (match["type"] and match["type"] not in NUMBER_TYPES):
        raise UsageError(f"x takes a count and a format, as in x/8f, x/16xb or x/8bf16, and not /{letters}")
    named = memory.find(place, wave)
    rest = memory.rest_from(named)
    dtype = _dtype_of(match["type"]) if match["type"] else _dtype_for(match["letters"], named.dtype)
    count = int(match["count"]) if match["count"] else min(max(named.size // dtype.itemsize, 1), _SHOWN_BY_DEFAULT)
    if count > limits.DEBUG_SHOWN_VALUES:
        raise UsageError(f"x prints at most {limits.DEBUG_SHOWN_VALUES:,} values at a time")
    extent = rest.part(0, max(min(count, rest.size // dtype.itemsize), 1) * dtype.itemsize)

    values = memory.read(extent, wave.contents.lds if wave else None).view(dtype)
    in_hex = "x" in (match["letters"] or "") or not (match["type"] or match["letters"] or named.dtype is not None)
    texts = _texts_of_array(values, in_hex=in_hex)
    unwritten = _unwritten(extent, dtype.itemsize, wave)
    labels = [f"{extent.name}+{extent.offset + index * dtype.itemsize:#x}" for index in range(len(texts))]
    yield from _in_rows(labels, [text + "?" * int(mark) for text, mark in zip(texts, unwritten, strict=True)])
    if unwritten.any():
        yield "  ? undefined"
    if len(texts) < count:
        yield f"  {extent.name} ends here"
    elif not match["count"] and extent.size < named.size:
        yield f"  and {(named.size - extent.size) // dtype.itemsize:,} more: give a count to see them"


def _unwritten(extent: Extent, element_size: int, wave: WaveState | None) -> NDArray[np.bool_]:
    """For each element, whether it is undefined. That is known only of LDS."""
    if not (extent.is_lds and wave):
        return np.zeros(extent.size // element_size, np.bool_)
    is_defined = wave.contents.shadow.lds_is_defined[extent.offset : extent.offset + extent.size]
    return np.asarray(~is_defined.reshape(-1, element_size).all(axis=1))


def show_bytes(data: bytes, dtype: np.dtype[Any] | None) -> str:
    """As elements of a type, if they are whole ones, and otherwise in hex."""
    if dtype is None or len(data) % dtype.itemsize:
        unit = np.dtype(np.uint8 if len(data) % 4 else np.uint32)
        return " ".join(_texts_of_array(np.frombuffer(data, unit), in_hex=True))
    return " ".join(_texts_of_array(np.frombuffer(data, dtype), in_hex=False))


def _texts_of_array(values: NDArray[Any], *, in_hex: bool) -> list[str]:
    return [f"{value:#x}" for value in values.tolist()] if in_hex else list(map(str, values))


def _dtype_of(type_name: str) -> np.dtype[Any]:
    return dtype_named(NUMBER_TYPES[type_name].dtype_name)


def _dtype_for(letters: str, own: np.dtype[Any] | None) -> np.dtype[Any]:
    """What is not given is that of the buffer's own elements, or else of dwords."""
    own = np.dtype(np.uint32) if own is None else own
    size = next((_UNITS[letter] for letter in letters if letter in _UNITS), own.itemsize)
    kind = next((_KINDS[letter] for letter in letters if letter in _KINDS), None)
    if size == own.itemsize and (kind is None or (kind == "f" and own.kind not in "iub")):
        return own
    if size not in _UNITS.values() or (kind == "f" and size == 1):
        raise UsageError("give the type in full, as in x/8f32 or x/8e4m3fn")
    return np.dtype(f"{kind or 'u'}{size}")
