"""How a Python function comes to serve a HIP function, and how its arguments are taken from a request.

A served function takes the `Process`, and then HIP's own parameters, whose annotations give their C types. It returns None
for hipSuccess or raises HipError. The few that return something other than a status give it as an int.
"""

import ctypes
import re
import struct
from collections.abc import Callable, Sequence
from inspect import get_annotations
from typing import Annotated, Any, NamedTuple, TypeVar, get_args

from gcnasm.hipserver.client import REQUEST_BYTES, WORDS_AT

Pointer = Annotated[int, "Q"]  # a handle too
Size = Annotated[int, "Q"]
Int = Annotated[int, "i"]  # an enum too
Unsigned = Annotated[int, "I"]
Dim3 = Annotated[tuple[int, int, int], "3I"]

_WORD = 8
_STACK_AT = WORDS_AT + 6 * _WORD  # in a request, after the argument registers
_LARGEST_IN_REGISTERS = 16  # bytes
_MANGLED = re.compile(r"_Z(?P<length>[0-9]+)(?P<rest>.*)")
_PER_THREAD_STREAM = "_spt"  # ends the name of a twin whose default stream differs, which makes no difference here

Handler = TypeVar("Handler", bound=Callable[..., int | None])
_Decoder = Callable[[bytes], Any]


class Function(NamedTuple):
    """A HIP function that is served."""

    handler: Callable[..., int | None]
    arguments: Callable[[bytes], Sequence[Any]]  # takes them from a request
    has_stream: bool  # its last argument is a stream, which the handler is not given
    waits: bool  # on a GPU it waits for earlier kernels, and so it is the one to return their fault


_SERVED: dict[str, Function] = {}


def serves(*names: str, on_stream: Sequence[str] = (), waits: bool = False) -> Callable[[Handler], Handler]:
    """Declares the HIP functions that a handler serves. Those `on_stream` have one more argument, and do not wait."""

    def register(handler: Handler) -> Handler:
        _, *types = [type for name, type in get_annotations(handler).items() if name != "return"]
        for name in names:
            _SERVED[name] = Function(handler, _decoder_for(types), has_stream=False, waits=waits)
        for name in on_stream:
            _SERVED[name] = Function(handler, _decoder_for([*types, Pointer]), has_stream=True, waits=False)
        return handler

    return register


def served() -> dict[str, Function]:
    """By name. It is complete once `gcnasm.hipserver.functions` has been imported."""
    return _SERVED


def name_of(symbol: str) -> str:
    """The function for which a symbol stands."""
    if mangled := _MANGLED.fullmatch(symbol):
        return mangled["rest"][: int(mangled["length"])]
    return symbol.removesuffix(_PER_THREAD_STREAM)


def _decoder_for(types: Sequence[Any]) -> Callable[[bytes], Sequence[Any]]:
    """Places arguments as the System V ABI for x86-64 does (section 3.2.3), for types that hold no floats."""
    codes = [get_args(type)[1] if get_args(type) else None for type in types]
    if all(code and len(code) == 1 for code in codes):  # then each has the next word
        words = "".join(f"{code}{_WORD - struct.calcsize(code)}x" for code in codes if code)
        return struct.Struct(f"<{WORDS_AT}x{words}").unpack_from

    decoders = []
    next_register = WORDS_AT
    next_on_stack = _STACK_AT
    for type, code in zip(types, codes, strict=True):
        size = struct.calcsize(code) if code else ctypes.sizeof(type)
        room = -(-size // _WORD) * _WORD
        if size <= _LARGEST_IN_REGISTERS and next_register + room <= _STACK_AT:
            offset = next_register
            next_register += room
        else:
            offset = next_on_stack
            next_on_stack += room
        decoders.append(_decoder_at(offset, type, code))
    assert next_on_stack <= REQUEST_BYTES
    return lambda request: [decode(request) for decode in decoders]


def _decoder_at(offset: int, type: Any, code: str | None) -> _Decoder:
    """For a structure, a number or a Dim3."""
    if code is None:
        return lambda request: type.from_buffer_copy(request, offset)
    unpack = struct.Struct(f"<{offset}x{code}").unpack_from
    if len(code) == 1:
        return lambda request: unpack(request)[0]
    return unpack
