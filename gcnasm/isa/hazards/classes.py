"""The classes of instructions that a hazard's row can name.

Most are classes of forms. The rest depend on an instruction's operands or modifiers.
"""

from collections.abc import Callable
from functools import cache

from gcnasm.isa import registers as reg
from gcnasm.isa.alu_waits import ALU_COUNTERS, drains
from gcnasm.isa.features import Features
from gcnasm.isa.instruction import Instruction
from gcnasm.isa.isa import Isa
from gcnasm.isa.matrix import is_dgemm, is_xdl
from gcnasm.isa.operations import Event, Flow, Space, Trait, Unit
from gcnasm.isa.tables import Form, Role

_Test = Callable[[Form, Features], bool]
_InstructionTest = Callable[[Instruction, Isa], object]

_BAD_BRANCH_OFFSET = 0x3F
_LONG_NSA = 16  # bytes
_DEALLOC_VGPRS = 3  # a message
_SGPRS_BUT_VCC = reg.span(0, reg.VCC) | reg.TRAP_REGISTERS
_VCC = reg.span(reg.VCC, 2)


def _on_unit(*units: Unit) -> _Test:
    return lambda form, features: form.operation.unit in units


def _with_trait(trait: Trait) -> _Test:
    return lambda form, features: form.operation.has(trait)


def _named(*names: str) -> _Test:
    return lambda form, features: form.operation.name in names


def moves_agpr(form: Form) -> bool:
    """Whether it is a move to or from an AGPR."""
    return form.operation.name in ("v_accvgpr_read_b32", "v_accvgpr_write_b32", "v_accvgpr_mov_b32")


def _is_float_atomic(form: Form, features: Features) -> bool:
    access = form.operation.memory
    if access and access.image:
        return form.operation.name in ("image_atomic_fmin", "image_atomic_fmax", "image_atomic_fcmpswap")
    return bool(access and access.atomic and "f" in access.atomic.type)


def _in_space(space: Space) -> _Test:
    return lambda form, features: form.operation.memory is not None and form.operation.memory.space is space


_CLASSES: dict[str, _Test] = {
    "any": lambda form, features: True,
    "salu": _on_unit(Unit.SALU),
    "valu": _on_unit(Unit.VALU, Unit.MATRIX),
    "vector": lambda form, features: not form.operation.unit.is_scalar,
    "vmem": _on_unit(Unit.VMEM),
    "memory": _on_unit(Unit.VMEM, Unit.LDS),
    "dpp": lambda form, features: form.is_dpp,
    "setreg": _with_trait(Trait.SETS_HARDWARE_REGISTER),
    "getreg": _named("s_getreg_b32"),
    "setvskip": _named("s_setvskip"),
    "rfe": lambda form, features: form.operation.flow is Flow.TRAP_RETURN,
    "div-fmas": _with_trait(Trait.READS_VCC_UNNAMED),
    "fma-f64": lambda form, features: form.operation.base == "v_fma_f64",
    "lane-select": _named("v_readlane_b32", "v_writelane_b32"),
    "readlane": _named("v_readlane_b32"),
    "to-lds": lambda form, features: form.loads_to_lds,
    "lane-access": _with_trait(Trait.LANE_ACCESS),
    "permlane": lambda form, features: form.operation.has(Trait.SWAPS_LANES, Trait.PERMUTES_LANES),
    "trans": _with_trait(Trait.TRANSCENDENTAL),
    "dot": _with_trait(Trait.DOT),
    "matrix": lambda form, features: form.operation.unit is Unit.MATRIX or moves_agpr(form),
    "accvgpr-read": _named("v_accvgpr_read_b32"),
    "accvgpr-write": _named("v_accvgpr_write_b32"),
    "mfma": _on_unit(Unit.MATRIX),
    "dgemm": lambda form, features: is_dgemm(form.operation),
    "xdl": lambda form, features: is_xdl(form.operation, features),
    # These are for RDNA.
    "scalar": _on_unit(Unit.SALU, Unit.SMEM),
    "alu": _on_unit(Unit.SALU, Unit.VALU, Unit.MATRIX),
    "smem": _on_unit(Unit.SMEM),
    "export": _on_unit(Unit.EXPORT),
    "wmma": _on_unit(Unit.MATRIX),
    "lds": lambda form, features: form.operation.event is Event.LDS or form.loads_to_lds,
    "lds-direct": lambda form, features: form.operation.event is Event.LDS_DIRECT,
    "sopp": lambda form, features: form.is_program_control,
    "flat": _in_space(Space.FLAT),
    "scratch": _in_space(Space.SCRATCH),
    "buffer": _in_space(Space.BUFFER),
    "image": _in_space(Space.IMAGE),
    "float-atomic": _is_float_atomic,
    "branch": lambda form, features: form.operation.flow in (Flow.BRANCH, Flow.CONDITIONAL),
    "call-or-return": lambda form, features: form.operation.flow in (Flow.CALL, Flow.INDIRECT_CALL, Flow.INDIRECT_JUMP),
    "compare": _with_trait(Trait.COMPARE),
    "hint": _with_trait(Trait.HINT),
    "s-nop": _named("s_nop"),
    "v-nop": _named("v_nop"),
    "ds-nop": _named("ds_nop"),
    "sethalt": _named("s_sethalt"),
    "setprio": _named("s_setprio"),
    "sendmsg": _named("s_sendmsg"),
    "denorm-mode": _named("s_denorm_mode"),
    "inst-prefetch": _named("s_inst_prefetch"),
    "mad-64": _named("v_mad_u64_u32", "v_mad_i64_i32"),
}


def _drains_alu_counter(counter: str) -> _InstructionTest:
    return lambda inst, isa: drains(inst, counter)


def _drains_counter_of(*events: Event) -> _InstructionTest:
    def test(inst: Instruction, isa: Isa) -> bool:
        wait = isa.wait_of(inst) or {}
        return all(wait.get(isa.counter_of(event)) == 0 for event in events)

    return test


def _first_of(registers: int) -> int:
    return registers & -registers


def _overwrites_own_constant(inst: Instruction, isa: Isa) -> bool:
    """Whether the first half of the lane mask that it writes is an SGPR that it reads as a number."""
    masks = [operand for operand in inst.operands if operand.slot.role is Role.LANE_MASK]
    first_halves = sum(reg.span(mask.code) for mask in masks if "w" in mask.slot.access and mask.is_register)
    return any(operand.mask & first_halves for operand in inst.operands if operand not in masks)


_INSTRUCTION_CLASSES: dict[str, _InstructionTest] = {
    **{f"drains-{counter}": _drains_alu_counter(counter) for counter in ALU_COUNTERS},
    "drains-stores": _drains_counter_of(Event.VMEM_STORE),
    "drains-scalar-loads": _drains_counter_of(Event.SMEM),
    "drains-loads-and-lds": _drains_counter_of(Event.VMEM_LOAD, Event.LDS),
    "waits": lambda inst, isa: isa.wait_of(inst) is not None,
    "waits-for-vsrc": lambda inst, isa: "wait_vsrc" in inst.encoding.fields and not inst.field("wait_vsrc"),
    "reads-sgpr": lambda inst, isa: inst.reads & _SGPRS_BUT_VCC,
    "reads-vcc": lambda inst, isa: inst.reads & _VCC,
    "writes-vcc": lambda inst, isa: inst.writes & _VCC,
    "writes-scalar": lambda inst, isa: (
        inst.writes & reg.SCALARS or any(each.code == reg.NULL for each in inst.operands[:2])
    ),
    "long-nsa": lambda inst, isa: inst.size >= _LONG_NSA,
    "with-offset": lambda inst, isa: inst.offset,
    "offset-with-bit-1-or-2": lambda inst, isa: inst.offset & 0b110,
    "negative-unaligned-offset": lambda inst, isa: inst.offset < 0 and inst.offset % 4 and inst.operand("addr"),
    "offset-3f": lambda inst, isa: inst.field("simm16") == _BAD_BRANCH_OFFSET,
    "deallocates": lambda inst, isa: inst.field("simm16") == _DEALLOC_VGPRS,
    "result-overlaps-source": lambda inst, isa: (
        inst.mask("vdst") & (inst.mask("src0", "src1") | _first_of(inst.mask("src2")))
    ),
    "result-overlaps-high-addend": lambda inst, isa: _first_of(inst.mask("vdst")) == _first_of(inst.mask("src2")) << 1,
    "overwrites-own-constant": _overwrites_own_constant,
}


class InstructionClass:
    """The instructions that a text such as `valu !mfma` stands for: those of every class named, and of none that has a "!".

    `form in` it says whether an instruction of that form can be one, and `has` whether a certain instruction is.
    """

    def __init__(self, text: str, isa: Isa) -> None:
        wanted = {word.removeprefix("!"): not word.startswith("!") for word in text.split()}
        self._of_forms = [(_CLASSES[name], wanted[name]) for name in wanted if name not in _INSTRUCTION_CLASSES]
        self._of_instructions = [(_INSTRUCTION_CLASSES[name], wanted[name]) for name in wanted if name not in _CLASSES]
        self._isa = isa
        self._answers: dict[Form, bool] = {}

    def __contains__(self, form: Form) -> bool:
        if form not in self._answers:
            features = self._isa.features
            self._answers[form] = all(test(form, features) == is_wanted for test, is_wanted in self._of_forms)
        return self._answers[form]

    def has(self, inst: Instruction) -> bool:
        if inst.form not in self:
            return False
        return all(bool(test(inst, self._isa)) == is_wanted for test, is_wanted in self._of_instructions)


@cache
def instruction_class(text: str, isa: Isa) -> InstructionClass:
    """Rows that name the same class share it, and so what it has found out."""
    return InstructionClass(text, isa)
