"""The policy on undefined values: how an instruction's results depend on each register that it reads.

A register is undefined until something writes it. Reading one is no fault in itself, since compilers copy such values,
pack them beside useful ones, and cancel them. `dependence` tells those uses from the ones that matter, for both tools:

| influence | lint, which sees every path but no values | the emulator's checks, which see one run |
|---|---|---|
| NONE, PICKED | takes the result as defined | the same |
| POSSIBLE | takes the result as defined, unless it goes to EXEC | spreads it, in the lanes that its gate lets through |
| KEPT, COPIED | spreads it to the result, and reports it if that is EXEC | the same |
| COMPUTED | reports it, or spreads it if some of the result is defined | spreads it, and reports it if it reaches EXEC |
| STORED | reports it | reports it if the memory is a buffer, and follows it through LDS |
| ADDRESS | reports it | the same |
| CONDITION | passes over it | reports it |

Part of a register can be undefined, and routing.py says to which part of the result that spreads. work_item_ids.py has
one more source of undefined values.
"""

from collections.abc import Iterable
from enum import Enum, auto
from itertools import islice
from typing import NamedTuple

from gcnasm.analysis.routing import ALL_BITS, may_keep_part, moves_bits
from gcnasm.codeobject import KernelInfo
from gcnasm.codeobject.entry_state import PACKED_ID_FIELDS, TTMP_OF_Y_AND_Z, WORKGROUP_ID_COPIES, entry_state
from gcnasm.isa import Flow, Half, Instruction, Isa, Operand, Role, Trait, Unit
from gcnasm.isa import registers as reg
from gcnasm.isa.bit_field import signed

# A read that is past the most LDS that a workgroup can have gives zero, and may be made for that. But one that misses the
# workgroup's own by less than a wave's widest access covers is a mistake, whatever the size of LDS.
NEAR_LDS = 1024  # bytes


class Influence(Enum):
    """How a source shows in what an instruction does."""

    NONE = auto()  # not at all: it cancels, or meets a constant 0
    KEPT = auto()  # it is the old value of a result of which the instruction writes only a part
    PICKED = auto()  # the instruction picks some bits, lanes or registers, and compilers leave the others undefined
    POSSIBLE = auto()  # other values decide whether it shows, or whether the bits that it shows in are ever used
    COPIED = auto()  # its bits are moved, masked or packed, and the undefined ones may never be used
    COMPUTED = auto()  # the result is worked out from it
    STORED = auto()  # it goes to memory
    ADDRESS = auto()  # it says where in memory an access or a jump goes
    CONDITION = auto()  # it decides a branch. Compilers branch on an undefined value where either way will do


class Upper(Enum):
    """What an undefined dword does, where it is not the first of its operand."""

    SPOILS_ALL = auto()  # all the result is undefined, as for an f64
    SPOILS_UPPER = auto()  # the result's first dword may still be defined
    OFTEN_UNUSED = auto()  # the same, and compilers rely on that. Lint minds only an operand that is wholly undefined


class Gate(NamedTuple):
    """A source shows in the result only in the lanes where a mask, or SCC, has a certain value."""

    register: int  # SCC, or the first of the mask's
    opens_when_set: bool


class Source(NamedTuple):
    """One operand that an instruction reads, or one register that it reads without naming."""

    registers: int  # as a set
    influence: Influence
    upper: Upper = Upper.SPOILS_ALL
    gate: Gate | None = None
    is_lane_mask: bool = False  # each bit stands alone. In any other scalar, one undefined bit spoils the whole value
    bits: int = ALL_BITS  # those of each register that a store takes


class Dependence(NamedTuple):
    """All that the policy says of one instruction. The sources cover every register that it reads, but for EXEC."""

    sources: tuple[Source, ...]
    ignores_exec: bool  # it reads and writes whichever lanes are on
    crosses_lanes: bool  # a lane's result may come from any lane of a vector source
    is_lane_wise: bool  # each lane, or bit of a lane mask, of its results stands alone; SCC never does


_LIKELY_ENTRY_SGPRS = 20  # one below this may have been meant as an SGPR that the descriptor fills
_MOST_LOOKED_BACK = 64  # instructions, for the constant in a register
_DATA_FIELDS = ("data", "data0", "data1", "sdata")
_VECTOR_AND_OR = ("v_and_b32", "v_or_b32", "v_and_or_b32", "v_lshl_or_b32")
# On floats, x - x and 0 * x are 0 unless x is infinite or NaN.
_FLOAT_SUBTRACTIONS = ("v_sub_f16", "v_sub_f32")
_FLOAT_MULTIPLICATIONS = ("v_mul_f16", "v_mul_f32", "v_mul_f64", "v_mul_legacy_f32")


class _Transparency(NamedTuple):
    """For each operand of a logical operation, the value that the other must have for it to show."""

    first_shows_when_set: bool
    second_shows_when_set: bool


_TRANSPARENCIES = {
    "and": _Transparency(True, True),
    "or": _Transparency(False, False),
    "andn2": _Transparency(False, True),
    "orn2": _Transparency(True, False),
}
_GATED_LOGIC = {f"s_{name}_b{bits}": _TRANSPARENCIES[name] for name in _TRANSPARENCIES for bits in (32, 64)}


def tracked_registers(isa: Isa) -> int:
    """The set of registers that can be undefined. The others, such as EXEC, always have a value."""
    ttmps = reg.TRAP_REGISTERS if isa.features.has_wave32 else 0  # of which only gfx12 fills any
    return isa.sgprs | ttmps | reg.VGPRS | reg.AGPRS | isa.vcc | reg.span(reg.M0) | reg.span(reg.SCC)


def undefined_at_entry(kernel: KernelInfo, isa: Isa) -> int:
    """The set of registers that are undefined before a kernel's first instruction."""
    return tracked_registers(isa) & ~entry_state(kernel.descriptor).defined


def advice_on_exec(isa: Isa) -> str:
    """What to do where an undefined value goes to EXEC."""
    return f"save EXEC there before it is changed, as `s_or_saveexec_b{isa.wave_size}` and `s_and_saveexec_b{isa.wave_size}` do"


def advice_on(kernel: KernelInfo, register: int) -> str | None:
    """What to do about an undefined register that may have been meant as one that the descriptor fills."""
    entry = entry_state(kernel.descriptor)
    dimension = register - reg.V0
    if dimension in (1, 2) and entry.ids_are_packed:
        return (
            f"if it is meant as a work-item id, this target has that in v0, from bit {PACKED_ID_FIELDS[dimension].low}"
        )
    if dimension in (1, 2):
        return f"if it is meant as a work-item id, set .amdhsa_system_vgpr_workitem_id to {dimension}"
    ids_are_in_ttmps = kernel.descriptor.isa.features.workgroup_ids_in_ttmps
    if reg.span(register) & reg.TRAP_REGISTERS and not ids_are_in_ttmps:
        return "if it is meant as a workgroup id, only gfx12 has that in a TTMP, and this target has it after the user SGPRs"
    if register == TTMP_OF_Y_AND_Z:
        return "if it is meant as the workgroup's ids y and z, set .amdhsa_system_sgpr_workgroup_id_y 1"
    if ids_are_in_ttmps and 0 <= register - kernel.descriptor["user_sgpr_count"] < len(WORKGROUP_ID_COPIES):
        return "if it is meant as a workgroup id, gfx12 has x in ttmp9, and y and z in the low and high halves of ttmp7"
    if register < _LIKELY_ENTRY_SGPRS:
        filled = [f"{reg.register_name(sgprs.first, sgprs.dwords)} is {name}" for name, sgprs in entry.sgprs.items()]
        return (
            "enable what it should hold, as with .amdhsa_system_sgpr_workgroup_id_y 1; "
            f"now {', '.join(filled) or 'no SGPR is filled'}"
        )
    return None


def dependence(inst: Instruction, isa: Isa) -> Dependence:
    """How one of an instruction's `parts` depends on its sources. It takes them as they are named, with no indexing by m0."""
    operation = inst.operation
    operands = [operand for operand in inst.operands if "r" in operand.slot.access]
    if operation.flow is not Flow.NEXT:
        sources = _control_sources(inst, operands)
    elif operation.has(Trait.GDS_ONLY) and operands:
        sources = _wave_sync_sources(operands[0])
    elif operation.unit in (Unit.SMEM, Unit.VMEM, Unit.LDS):
        sources = [_memory_source(inst, operand) for operand in operands]
    else:
        sources = _arithmetic_sources(inst, operands)
    sources = [source for source in sources if source.registers]
    sources += _unnamed_sources(inst, sources, isa)
    if may_keep_part(inst.form) and (kept := inst.operands[0].mask & ~inst.reads):
        sources.append(Source(kept, Influence.KEPT))

    is_matrix = operation.unit is Unit.MATRIX
    reads_one_lane = operation.has(Trait.LANE_ACCESS) and not operation.has(Trait.PICKS_PARTS)
    return Dependence(
        tuple(sources),
        ignores_exec=operation.unit.is_scalar or is_matrix or operation.has(Trait.LANE_ACCESS),
        crosses_lanes=is_matrix or reads_one_lane or inst.form.is_dpp or operation.has(Trait.PERMUTES_LANES),
        is_lane_wise=not operation.unit.is_scalar or inst.form.is_mask_logic,
    )


def constants_among(registers: int, preceding: Iterable[Instruction]) -> dict[int, int]:
    """The registers that have just been given a constant, and their values. `preceding` goes backwards."""
    found = {}
    for inst in (part for whole in islice(preceding, _MOST_LOOKED_BACK) for part in whole.parts):
        if inst.writes & registers and inst.operation.name in ("s_mov_b32", "v_mov_b32", "s_movk_i32"):
            result, source = inst.operands
            value = signed(source.value, 16) if source.code == reg.IMMEDIATE else source.constant
            if value is not None and not inst.form.is_sdwa:
                found[result.code] = value & ALL_BITS
        registers &= ~inst.writes
    return found


def _control_sources(inst: Instruction, operands: list[Operand]) -> list[Source]:
    """A fork reads a mask, and any other jump an address."""
    is_fork = inst.operation.flow in (Flow.FORK, Flow.INDIRECT_FORK, Flow.JOIN)
    return [Source(operand.mask, Influence.CONDITION if is_fork else Influence.ADDRESS) for operand in operands]


def _wave_sync_sources(count: Operand) -> list[Source]:
    """From gfx90a on, the tables have a pair here only because the register must be even: CDNA2 manual 11.4."""
    first = reg.span(count.code)
    return [Source(first, Influence.ADDRESS), Source(count.mask & ~first, Influence.NONE)]


def _memory_source(inst: Instruction, operand: Operand) -> Source:
    operation = inst.operation
    if operation.has(Trait.LDS_CROSSBAR):
        return Source(operand.mask, Influence.PICKED)
    is_atomic = operation.memory is not None and operation.memory.writes
    if "w" in operand.slot.access and not is_atomic:
        return Source(operand.mask, Influence.KEPT)  # a load into part of a register
    if operand.slot.field not in _DATA_FIELDS:
        return Source(operand.mask, Influence.ADDRESS)
    # Compilers store vectors of which some elements are undefined.
    upper = Upper.SPOILS_ALL if operation.unit is Unit.SMEM else Upper.OFTEN_UNUSED
    return Source(operand.mask, Influence.STORED, upper, bits=_stored_bits(inst))


def _stored_bits(inst: Instruction) -> int:
    access = inst.operation.memory
    if access is None:
        return ALL_BITS
    size = 2 if access.channels and access.half else access.size
    bits = (1 << (8 * size)) - 1 if size in (1, 2) else ALL_BITS
    return bits << 16 if access.half is Half.HIGH else bits


def _arithmetic_sources(inst: Instruction, operands: list[Operand]) -> list[Source]:
    inputs = [operand for operand in operands if "w" not in operand.slot.access]
    influences = _influences(inst, inputs)
    gates = _gates(inst, inputs)
    upper = _upper(inst)
    sources = []
    for index, operand in enumerate(inputs):
        is_lane_mask = inst.form.is_mask_logic or operand.slot.role is Role.LANE_MASK
        sources.append(Source(operand.mask, influences[index], upper, gates.get(index), is_lane_mask))
    for operand in operands:
        if operand.slot.role is Role.ACCUMULATOR and "w" in operand.slot.access:
            sources.append(Source(operand.mask, Influence.COMPUTED))
        elif "w" in operand.slot.access:
            sources.append(Source(operand.mask, Influence.KEPT if operand.slot.keeps_part else Influence.PICKED))
    return sources


def _influences(inst: Instruction, inputs: list[Operand]) -> list[Influence]:
    """Of each operand that an ALU instruction reads and does not write."""
    operation = inst.operation
    influences = [_usual_influence(inst, inputs)] * len(inputs)
    if any(operand.constant == 0 for operand in inputs):
        if operation.has(Trait.ABSORBS_ZERO):
            return [Influence.NONE] * len(inputs)
        if operation.base in _FLOAT_MULTIPLICATIONS:
            return [Influence.POSSIBLE] * len(inputs)
    if len(inputs) >= 2 and inputs[0].code == inputs[1].code:
        if operation.has(Trait.CANCELS) and _reads_sources_alike(inst):
            influences[:2] = [Influence.NONE] * 2
        elif operation.has(Trait.CANCELS, Trait.COMPARE) or operation.base in _FLOAT_SUBTRACTIONS:
            influences[:2] = [Influence.POSSIBLE] * 2
    return influences


def _usual_influence(inst: Instruction, inputs: list[Operand]) -> Influence:
    """What an input has where it neither cancels nor meets a 0."""
    operation = inst.operation
    is_accumulated = inst.operands[0].slot.role is Role.ACCUMULATOR if inst.operands else False
    combines_masks = inst.form.is_mask_logic and (len(inputs) == 2 or operation.has(Trait.EXEC_LOGIC))
    if combines_masks and all(operand.constant is None for operand in inputs):
        return Influence.POSSIBLE
    if moves_bits(inst) and not (is_accumulated or _masks_a_number(inst, inputs)):
        return Influence.COPIED
    if operation.has(Trait.PICKS_PARTS, Trait.RELATIVE_SOURCE, Trait.RELATIVE_DESTINATION):
        return Influence.PICKED
    if operation.has(Trait.COPY) and not inst.form.is_dpp:
        return Influence.COPIED
    if operation.has(Trait.SELECTS, Trait.LANE_ACCESS):
        return Influence.POSSIBLE
    if combines_masks:
        return Influence.POSSIBLE
    if operation.has(Trait.MERGES_BITS) and not _masks_a_number(inst, inputs):
        return Influence.POSSIBLE
    return Influence.COMPUTED


def _masks_a_number(inst: Instruction, inputs: list[Operand]) -> bool:
    """Whether it is an `and` or `or` of a whole VGPR with an SGPR, which cannot be there to put two halves together."""
    if inst.operation.name not in _VECTOR_AND_OR or inst.form.is_sdwa:
        return False
    return any(operand.mask & reg.SCALARS for operand in inputs) and all(operand.constant is None for operand in inputs)


def _reads_sources_alike(inst: Instruction) -> bool:
    """Whether the first two sources are read in the same lane, and in the same bits."""
    if inst.form.is_dpp:
        return False
    if inst.form.is_sdwa:
        return inst.field("src0_sel") == inst.field("src1_sel") and inst.field("src0_sext") == inst.field("src1_sext")
    if len({operand.half for operand in inst.operands if operand.slot.access == "r"} - {None}) > 1:
        return False
    halves = inst.modifier("op_sel") & 0b11
    return halves in (0b00, 0b11)


def _upper(inst: Instruction) -> Upper:
    operation = inst.operation
    if operation.has(Trait.WIDE_SHIFT_OR_MAD, Trait.COPY) and not inst.form.is_dpp:
        return Upper.OFTEN_UNUSED
    is_f64_matrix = operation.matrix is not None and operation.matrix.result == "f64"
    # A DPP source has no number type, so the table does not show that it is an f64.
    has_vector_pair = any(slot.dwords == 2 for slot in inst.form.slots if "v" in slot.takes)
    is_f64_dpp = inst.form.is_dpp and has_vector_pair and not operation.has(Trait.COPY)
    if is_f64_matrix or is_f64_dpp or any(slot.type == "f64" for slot in inst.form.slots):
        return Upper.SPOILS_ALL
    return Upper.SPOILS_UPPER


def _gates(inst: Instruction, inputs: list[Operand]) -> dict[int, Gate]:
    """The gate of each input that has one, by the input's index."""
    operation = inst.operation
    if operation.has(Trait.SELECTS) and len(inputs) >= 2:
        if operation.unit is Unit.SALU:
            return {0: Gate(reg.SCC, opens_when_set=True), 1: Gate(reg.SCC, opens_when_set=False)}
        mask = inputs[-1].code if inputs[-1].mask & reg.SCALARS else reg.VCC
        return {0: Gate(mask, opens_when_set=False), 1: Gate(mask, opens_when_set=True)}
    transparency = _GATED_LOGIC.get(operation.base)
    if transparency is None or not inst.form.is_mask_logic:
        return {}
    if operation.has(Trait.EXEC_LOGIC):
        return {0: Gate(reg.EXEC, transparency.first_shows_when_set)}
    first, second = inputs
    gates = {}
    if second.mask & reg.SCALARS:
        gates[0] = Gate(second.code, transparency.first_shows_when_set)
    if first.mask & reg.SCALARS:
        gates[1] = Gate(first.code, transparency.second_shows_when_set)
    return gates


def _unnamed_sources(inst: Instruction, named: list[Source], isa: Isa) -> list[Source]:
    """One for each register that it reads with no operand for it: SCC, VCC or m0."""
    unnamed = inst.reads & tracked_registers(isa)
    for source in named:
        unnamed &= ~source.registers
    return [
        Source(reg.span(register), _unnamed_influence(inst, register), is_lane_mask=bool(reg.span(register) & isa.vcc))
        for register in reg.members(unnamed)
    ]


def _unnamed_influence(inst: Instruction, register: int) -> Influence:
    operation = inst.operation
    if operation.flow is not Flow.NEXT:
        return Influence.CONDITION
    if register == reg.M0:
        return Influence.NONE  # only some uses need it set, and the rule m0-unset knows which
    if operation.has(Trait.SELECTS):
        return Influence.POSSIBLE
    return Influence.COMPUTED
