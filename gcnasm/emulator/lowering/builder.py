"""`OpBuilder`: the ops of one instruction as they are put together, with the temporaries and constants that they need."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Protocol

from gcnasm.emulator.ir import F16, slots
from gcnasm.emulator.ir.ops import Op, OpType, Place, Port
from gcnasm.emulator.lowering.survey import Survey
from gcnasm.emulator.semantics import adapters, memory, modifiers
from gcnasm.emulator.semantics.registry import Variant, defined, find
from gcnasm.isa import BitField, Half, Instruction, Isa, Operand
from gcnasm.isa import registers as reg
from gcnasm.isa.bit_field import signed
from gcnasm.isa.constants import inline_bits
from gcnasm.isa.hardware_registers import ModeBit

# Why whole kinds of instruction cannot run. Each finishes the sentence "the emulator cannot run this:".
NOT_DEFINED = "it is not among the instructions that the emulator has"
NO_GRAPHICS = "it has no image, export or interpolation instructions"
NO_GDS = "it has no GDS"
NOT_FOR_HIP = "it needs a feature that HIP's launches do not turn on, or that the manual does not describe"
ILLEGAL = "it is an illegal instruction, which would stop the wave on a GPU too"
NO_TRAP_HANDLER = "it is meant for a trap handler, a debugger or the graphics pipeline, and the emulator has none"

_APERTURES = {
    reg.SHARED_BASE: slots.SHARED_APERTURE << 32,
    reg.SHARED_LIMIT: (slots.SHARED_APERTURE << 32) | 0xFFFFFFFF,
    reg.PRIVATE_BASE: slots.PRIVATE_APERTURE << 32,
    reg.PRIVATE_LIMIT: (slots.PRIVATE_APERTURE << 32) | 0xFFFFFFFF,
}
_INVERSE_TWO_PI = 248  # the code of that inline constant

LOW_HALF = BitField(0, 16)
HIGH_HALF = BitField(16, 16)
WHOLE = BitField(0, 32)
HALVES = {Half.LOW: LOW_HALF, Half.HIGH: HIGH_HALF}
_IN_BOTH_HALVES = 0x00010001  # as a factor


class Unsupported(Exception):
    """The emulator cannot run an instruction. The message says why."""


class LoweringContext(Protocol):
    """What the lowering of one instruction needs to know of the kernel."""

    isa: Isa  # of the processor that runs it
    survey: Survey

    def constant(self, bits: int) -> int:
        """The scalar slot that holds a 64-bit constant."""


class OpBuilder:
    """Collects the ops of one instruction. Its methods take and give slots (see ir/slots.py)."""

    def __init__(self, context: LoweringContext, inst: Instruction, address: int) -> None:
        self.inst = inst
        self.operation = inst.form.operation
        self.address = address
        self.isa = context.isa
        self.features = context.isa.features
        self.survey = context.survey
        self.is_indexed = context.survey.may_index(address)  # GPR indexing may be on
        self.ops: list[Op] = []
        self.dpp_lanes: int | None = None  # the mask of the lanes that DPP lets be written, once a source has moved
        self.old_values: dict[int, int] = {}  # for a VGPR that has been overwritten, the slot with what it held
        self._context = context
        self._next_vector_temp = slots.VECTOR_TEMPS
        self._next_scalar_temp = slots.SCALAR_TEMPS

    def turn_to(self, part: Instruction) -> None:
        """Goes on with one of the two operations of a VOPD instruction."""
        self.inst = part
        self.operation = part.operation

    def add(self, op_type: OpType | str, *args: int) -> None:
        """Adds an op, given its type or the name of its definition. Outputs come first, and MODE is supplied."""
        op_type = self._adapted(defined(op_type) if isinstance(op_type, str) else op_type)
        assert len(args) == len(op_type.outputs) + len(op_type.given_inputs), f"wrong arguments for {op_type}"
        if len(args) < len(op_type.ports):
            given = iter(args)
            args = tuple(slots.MODE if port.place is Place.MODE else next(given) for port in op_type.ports)
        self.ops.append(Op(op_type, args, self.address))

    def _adapted(self, op_type: OpType) -> OpType:
        """The op as this kernel needs it."""
        has_f16_result = bool(op_type.outputs) and op_type.outputs[0].type is F16
        if has_f16_result and self.survey.mode_may_have(ModeBit.FP16_OVERFLOW, 1):
            op_type = modifiers.with_fp16_overflow(op_type)
        if self.isa.wave_size == 32 and any(port.place is Place.MASK for port in op_type.ports):
            op_type = adapters.in_wave32(op_type)
        return op_type

    def compute(self, op_type: OpType | str, *inputs: int) -> int:
        """Adds an op with one output, which goes to a new temporary."""
        if isinstance(op_type, str):
            op_type = defined(op_type)
        (output,) = op_type.outputs
        result = self.temp(output.dwords) if output.place is Place.VECTOR else self.scalar_temp()
        self.add(op_type, result, *inputs)
        return result

    def arithmetic(self, name: str, variants: Iterable[Variant] = ()) -> OpType:
        """The op that gives an operation its meaning."""
        found = find(name, variants)
        if found is None:
            raise Unsupported(NOT_DEFINED)
        return found

    def temp(self, dwords: int = 1) -> int:
        """The first of some new vector temporaries."""
        first = self._next_vector_temp
        self._next_vector_temp += dwords
        assert self._next_vector_temp <= slots.INSTRUMENT_TEMPS
        return first

    def scalar_temp(self) -> int:
        """A new pair of scalar temporaries."""
        first = self._next_scalar_temp
        self._next_scalar_temp += 2
        assert self._next_scalar_temp <= slots.MODE
        return first

    def constant(self, bits: int) -> int:
        return self._context.constant(bits % (1 << 64))

    def operand(self, field: str) -> Operand:
        found = self.inst.operand(field)
        assert found, f"{self.inst.mnemonic} has no {field}"
        return found

    def register(self, field: str) -> int | None:
        """The vector slot of the operand in a field, if the instruction has one there."""
        operand = self.inst.operand(field)
        return None if operand is None else operand.code - reg.V0

    def scalar(self, operand: Operand, port: Port | None = None) -> int:
        """The slot of a scalar register or a constant. `port` tells how a literal widens."""
        code = operand.code
        if code == reg.NULL:
            return self.constant(0)
        if (operand.is_register and code < reg.V0) or code == reg.SCC:
            return code
        if code in (reg.VCCZ, reg.EXECZ):
            return self.compute(f"is_zero_b{self.isa.wave_size}", reg.VCC if code == reg.VCCZ else reg.EXEC)
        if code == reg.LDS_DIRECT:
            return self.compute(memory.lds_direct())
        bits = _constant_bits(operand, port)
        if self._repeats_constant(operand):
            bits = LOW_HALF.read(bits) * _IN_BOTH_HALVES
        return self.constant(bits)

    def _repeats_constant(self, operand: Operand) -> bool:
        """Whether an inline constant fills both halves of a pair. For f16 it does only where op_sel could not do that."""
        if operand.code == reg.LITERAL or not self.features.dots_repeat_constants:
            return False
        return operand.slot.type == "2bf16" or (operand.slot.type == "2f16" and not self.inst.form.selects_halves)

    def scalar_result(self, operand: Operand) -> int:
        """The slot for a result that goes to SGPRs."""
        return slots.DISCARD if operand.code == reg.NULL else operand.code

    def vector(self, operand: Operand, port: Port | None = None) -> int:
        """The first slot of a vector register, or of a temporary that is filled with a scalar."""
        if operand.code >= reg.V0:
            return self.old_values.get(operand.code, operand.code - reg.V0)
        return self.splat(self.scalar(operand, port), min(operand.dwords, 2))

    def splat(self, scalar: int, dwords: int = 1) -> int:
        result = self.temp(dwords)
        for dword in range(dwords):
            self.add("splat", result + dword, scalar + dword)
        return result

    def zero(self) -> int:
        """A vector of zeros."""
        return self.splat(self.constant(0))

    def all_lanes(self) -> int:
        """A full lane mask."""
        return self.constant(self.isa.all_lanes)

    def move(self, result: int, source: int, dwords: int = 1) -> None:
        for dword in range(dwords):
            self.add("v_mov_b32", result + dword, source + dword)

    def move_mask(self, result: int, source: int) -> None:
        self.add(f"s_mov_b{self.isa.wave_size}", result, source)

    def and_masks(self, result: int, first: int, second: int) -> None:
        self.add(f"s_and_b{self.isa.wave_size}", result, self.scalar_temp(), first, second)

    @contextmanager
    def under_exec(self, mask: int) -> Iterator[None]:
        """The ops that are added inside it run on the lanes of another mask."""
        saved = self.scalar_temp()
        self.move_mask(saved, reg.EXEC)
        self.move_mask(reg.EXEC, mask)
        yield
        self.move_mask(reg.EXEC, saved)

    @contextmanager
    def passing_temps(self) -> Iterator[None]:
        """The temporaries that are taken inside it are free again afterwards."""
        next_vector_temp = self._next_vector_temp
        next_scalar_temp = self._next_scalar_temp
        yield
        self._next_vector_temp = next_vector_temp
        self._next_scalar_temp = next_scalar_temp

    def part(self, source: int, bits: BitField, *, is_signed: bool = False) -> int:
        """Some bits of a vector, moved down and extended."""
        unwanted = 32 - bits.width
        return self.compute("take_signed_part" if is_signed else "take_part", source, unwanted - bits.low, unwanted)

    def put_part(self, result: int, source: int, bits: BitField, rest: int) -> None:
        """Gives `result` the low bits of `source` in some of its bits, and those of `rest` in the others."""
        self.add("put_part", result, source, rest, bits.low, bits.mask)


def _constant_bits(operand: Operand, port: Port | None) -> int:
    code = operand.code
    if code in reg.INLINE_INTEGERS or code in reg.INLINE_FLOATS:
        bits = inline_bits(code, operand.slot.type)
        if code in reg.INLINE_FLOATS and operand.slot.type in ("bf16", "2bf16"):  # RDNA4 manual 7.7.2
            return HIGH_HALF.read(bits)
        return bits & ~1 if code == _INVERSE_TWO_PI and bits >> 32 else bits  # the hardware's f64 is rounded down
    if code in _APERTURES:
        return _APERTURES[code] if operand.dwords == 2 else WHOLE.read(_APERTURES[code])
    if code not in (reg.LITERAL, reg.IMMEDIATE):
        raise Unsupported(f"its operand {reg.register_name(code)} has no meaning in a compute kernel")
    if operand.slot.type == "f64":
        return operand.value << 32
    if port is not None and port.type.kind == "i":
        return signed(operand.value, 16 if operand.slot.field == "simm16" else 32)
    return operand.value
