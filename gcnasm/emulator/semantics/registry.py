"""Where instructions get their meaning.

    @vector("v_min_{i32,u32,i16,u16}")
    def minimum(a: Int, b: Int) -> Int: ...

Parameters are the sources in order, then the destination if the instruction reads it. Results are the destinations.
`Int`, `Float` and `T` stand for the last type in the mnemonic. `Bool` is a lane mask, or SCC in a scalar instruction.
`Mode` is the MODE register and `Context` the place in the wave; neither is an operand. A name may end in `:clamp`
for the meaning with that modifier, in `:gfx8` where that family differs, or in another word by which lowering picks it.

An op that takes or gives a float follows the fields of MODE for its widest float type, unless it names another mode.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, TypeVar

from gcnasm.emulator import float_modes
from gcnasm.emulator.builder import F16, F32, F64, TYPES, U32, Bool, Value
from gcnasm.emulator.float_modes import FloatMode
from gcnasm.emulator.ops import MASK, NUMBER, Context, Handler, Port, Style

Body = TypeVar("Body", bound=Callable[..., Any])
T = TypeVar("T", bound=Value)
Mode = U32
Number = U32  # a constant in the op's record
Uniform = U32  # a scalar register, in a step that works on lanes

MODE_PORT = Port("scalar")  # told from other scalar ports by identity
DEFINITIONS: dict[str, tuple[Style, Callable[..., Any], FloatMode | None]] = {}


def expand(pattern: str) -> Iterator[str]:
    """Names apart by spaces, with choices in braces as in a shell."""
    for word in pattern.split():
        choice = re.search(r"\{([^{}]*)\}", word)
        if choice is None:
            yield word
        else:
            for option in choice[1].split(","):
                yield from expand(word[: choice.start()] + option + word[choice.end() :])


def _definer(style: Style) -> Callable[..., Callable[[Body], Body]]:
    def definer(names: str, floats: FloatMode | None = None) -> Callable[[Body], Body]:
        def define(body: Body) -> Body:
            for name in expand(names):
                assert name not in DEFINITIONS, f"{name} is defined twice"
                DEFINITIONS[name] = (style, body, floats)
            return body

        return define

    return definer


vector = _definer(Style.LANE)
scalar = _definer(Style.SCALAR)


@cache
def handler(name: str) -> Handler:
    style, body, floats = DEFINITIONS[name]
    *parameters, result = body.__annotations__.values()
    takes_context = parameters[:1] == ["Context"]
    suffixes = re.findall(r"_([biuf])(8|16|32|64)(?![0-9])", name)
    own = "".join(suffixes[-1]).replace("b", "u") if suffixes else ""

    def port(annotation: str) -> Port:
        if annotation in _SPECIAL_PORTS:
            return _SPECIAL_PORTS[annotation]
        if annotation == "Bool":
            return MASK if style is Style.LANE else Port("scalar", Bool)
        cls = TYPES[own if annotation in ("Int", "Float", "T") else annotation.lower()]
        return Port("vector" if style is Style.LANE else "scalar", cls)

    outputs = tuple(port(one) for one in re.findall(r"\b(?!tuple|None)\w+", result))
    inputs = tuple(map(port, parameters[takes_context:]))
    types = {one.type for one in inputs + outputs}
    needed = next((kind for cls, kind in _FLOAT_MODES if cls in types), None)

    def without_context(context: Context, *values: Value) -> Any:
        return body(*values)

    return Handler(
        name.replace(":", "."), style, outputs, inputs, body if takes_context else without_context, floats or needed
    )


_SPECIAL_PORTS = {"Mode": MODE_PORT, "Number": NUMBER, "Uniform": Port("scalar")}
_FLOAT_MODES = ((F64, float_modes.DOUBLE), (F32, float_modes.SINGLE), (F16, float_modes.HALF))
