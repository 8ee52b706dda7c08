"""Ops as text, for `gcnasm lower`."""

from collections.abc import Mapping
from enum import Enum

from gcnasm.emulator.ir import slots
from gcnasm.emulator.ir.ops import Op, OpType, Place, Port
from gcnasm.isa import Isa
from gcnasm.isa import registers as reg

_OTHER_SCALARS = {slots.MODE: "mode", slots.DISCARD: "_", reg.SCC: "scc"}


def format_op(op: Op, isa: Isa, constants: Mapping[int, int]) -> str:
    """As in `v1 = v_add_u32 %v0, v1`. Temporaries begin with %. `constants` has the value of each constant's slot."""
    outputs = ", ".join(_operand(port, arg, isa, constants) for port, arg in op.outputs())
    inputs = ", ".join(_operand(port, arg, isa, constants) for port, arg in op.inputs())
    text = f"{_title(op.type)} {inputs}".rstrip()
    if outputs:
        text = f"{outputs} = {text}"
    return f"{text}  {{{op.type.floats}}}" if op.type.floats else text


def _title(op_type: OpType) -> str:
    if not op_type.parameters:
        return op_type.name
    return f"{op_type.name}<{', '.join(map(_parameter, op_type.parameters))}>"


def _parameter(value: object) -> str:
    if isinstance(value, OpType):
        return _title(value)
    if isinstance(value, Enum):
        return value.name.lower()
    if isinstance(value, tuple):
        return f"({' '.join(map(_parameter, value))})"
    return "-" if value is None else str(value)


def _operand(port: Port, arg: int, isa: Isa, constants: Mapping[int, int]) -> str:
    if port.place is Place.NUMBER:
        return str(int(arg)) if abs(arg) < 100 else hex(arg)
    if port.place is Place.VECTOR:
        if arg >= slots.VECTOR_TEMPS:
            return _run("%v", arg - slots.VECTOR_TEMPS, port.dwords)
        return isa.register_name(reg.V0 + arg, port.dwords) or _run("v", arg, port.dwords)
    if arg >= slots.SCALAR_SLOTS:
        return hex(sum(constants[arg + dword] << (32 * dword) for dword in range(port.dwords)))
    if slots.SCALAR_TEMPS <= arg < slots.MODE:
        return _run("%s", arg - slots.SCALAR_TEMPS, port.dwords)
    return _OTHER_SCALARS.get(arg) or isa.register_name(arg, port.dwords) or _run("s", arg, port.dwords)


def _run(prefix: str, first: int, count: int) -> str:
    return f"{prefix}{first}" if count == 1 else f"{prefix}[{first}:{first + count - 1}]"
