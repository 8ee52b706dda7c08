"""The ops of one instruction as they are put together, with the temporaries and constants that they need."""

import struct
from typing import Protocol

from gcnasm.emulator import float_modes, state
from gcnasm.emulator.builder import F16
from gcnasm.emulator.ops import Handler, Op, Port
from gcnasm.emulator.semantics import memory, modifiers
from gcnasm.emulator.semantics.registry import MODE_PORT, handler
from gcnasm.emulator.survey import Survey
from gcnasm.isa import Instruction, Operand, Target, features_of
from gcnasm.isa import registers as reg

_APERTURES = {
    reg.SHARED_BASE: state.SHARED_SLOT << 32,
    reg.SHARED_LIMIT: state.SHARED_SLOT << 32 | 0xFFFFFFFF,
    reg.PRIVATE_BASE: state.PRIVATE_SLOT << 32,
    reg.PRIVATE_LIMIT: state.PRIVATE_SLOT << 32 | 0xFFFFFFFF,
}
_FLOAT_PACKING = {"f16": "<e", "2f16": "<e", "f64": "<d", "i64": "<d", "b64": "<d"}


class Unsupported(Exception):
    """The emulator cannot run an instruction. The message says why."""


class Setting(Protocol):
    """What lowering needs to know of the kernel."""

    target: Target  # the processor that runs it

    @property
    def survey(self) -> Survey: ...

    def constant(self, bits: int) -> int:
        """The scalar slot that holds a 64-bit constant."""


class Sequence:
    def __init__(self, setting: Setting, inst: Instruction, address: int) -> None:
        self.setting, self.inst, self.address = setting, inst, address
        self.target, self.survey = setting.target, setting.survey
        self.features = features_of(setting.target)
        self.is_indexed = self.survey.may_index(address)
        self.ops: list[Op] = []
        self._vector_temps, self._scalar_temps = state.VECTOR_TEMPS, state.SCALAR_TEMPS

    def add(self, step: Handler | str, *args: int) -> None:
        """Outputs come first. The MODE register is supplied where the handler asks for it."""
        step = handler(step) if isinstance(step, str) else step
        has_f16_result = bool(step.outputs) and step.outputs[0].type is F16
        if has_f16_result and self.survey.mode_may_have(float_modes.FP16_OVERFLOW, 1):
            step = modifiers.with_fp16_overflow(step)
        given = iter(args)
        whole = tuple(state.MODE if port is MODE_PORT else next(given) for port in step.ports)
        assert next(given, None) is None, f"too many arguments for {step.name}"
        self.ops.append(Op(step, whole, self.address))

    def temp(self, dwords: int = 1) -> int:
        self._vector_temps += dwords
        assert self._vector_temps <= state.VECTOR_SLOTS - state.WATCH_TEMPS
        return self._vector_temps - dwords

    def scalar_temp(self) -> int:
        self._scalar_temps += 2
        assert self._scalar_temps <= state.MODE
        return self._scalar_temps - 2

    def compute(self, step: Handler | str, *args: int) -> int:
        """Adds a step with one output, which goes to a new temporary."""
        step = handler(step) if isinstance(step, str) else step
        (output,) = step.outputs
        result = self.temp(output.dwords) if output.place == "vector" else self.scalar_temp()
        self.add(step, result, *args)
        return result

    def constant(self, bits: int) -> int:
        return self.setting.constant(bits & (1 << 64) - 1)

    def operand(self, field: str) -> Operand:
        found = self.inst.operand(field)
        assert found, f"{self.inst.mnemonic} has no {field}"
        return found

    def scalar(self, operand: Operand, port: Port | None = None) -> int:
        """The slot of a scalar register or a constant. `port` tells how a literal widens."""
        code = operand.code
        if operand.is_register and code < reg.V0:
            return self.constant(0) if code == 125 else code  # null
        if code in (reg.VCCZ, reg.EXECZ):
            return self.compute("is_zero", reg.VCC if code == reg.VCCZ else reg.EXEC)
        if code == reg.SCC:
            return code
        if code == reg.LDS_DIRECT:
            self.add(memory.lds_direct, slot := self.scalar_temp())
            return slot
        return self.constant(_constant_bits(operand, port))

    def vector(self, operand: Operand, port: Port | None = None) -> int:
        """The first slot of a vector register, or of a temporary that is filled with a scalar."""
        if operand.code >= reg.V0:
            return operand.code - reg.V0
        return self.splat(self.scalar(operand, port), min(operand.dwords, 2))

    def splat(self, scalar: int, dwords: int = 1) -> int:
        result = self.temp(dwords)
        for dword in range(dwords):
            self.add("splat", result + dword, scalar + dword)
        return result

    def zero(self) -> int:
        return self.splat(self.constant(0))

    def all_lanes(self) -> int:
        """The scalar slot of a full lane mask."""
        return self.constant(-1)

    def move(self, result: int, source: int, dwords: int = 1) -> None:
        for dword in range(dwords):
            self.add("v_mov_b32", result + dword, source + dword)

    def part(self, source: int, low: int, bits: int, *, signed: bool = False) -> int:
        return self.compute("take_signed_part" if signed else "take_part", source, 32 - low - bits, 32 - bits)

    def put_part(self, result: int, source: int, low: int, bits: int) -> None:
        self.add("put_part", result, source, result, low, (1 << bits) - 1 << low)


def _constant_bits(operand: Operand, port: Port | None) -> int:
    code, kind = operand.code, operand.slot.type
    if code in reg.INLINE_INTEGERS:
        return reg.INLINE_INTEGERS[code]
    if code in reg.INLINE_FLOATS:
        packing = _FLOAT_PACKING.get(kind, "<f")
        bits = int.from_bytes(struct.pack(packing, reg.INLINE_FLOATS[code]), "little")
        return bits - (packing == "<d" and code == 248 and bits & 1)  # the hardware's 1/(2 pi) is rounded down
    if code in _APERTURES:
        return _APERTURES[code] if operand.dwords == 2 else _APERTURES[code] & 0xFFFFFFFF
    if code not in (reg.LITERAL, reg.IMMEDIATE):
        raise Unsupported(f"its operand {reg.register_name(code)} has no meaning in a compute kernel")
    if kind == "f64":
        return operand.value << 32
    width = 16 if operand.slot.field == "simm16" else 32
    is_signed = port is not None and port.type.kind == "i"
    return operand.value - (is_signed and operand.value >> width - 1 << width)
