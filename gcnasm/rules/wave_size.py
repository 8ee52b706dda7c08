"""Code is written for waves of another size than its kernel has.

On RDNA a wave has 32 or 64 lanes, and every lane mask is as wide. The assembler refuses a vector instruction with a mask
of the wrong width, but it takes any scalar one. In a wave of 64, a 32-bit write of EXEC leaves the upper 32 lanes on. In a
wave of 32, a 64-bit operation takes in whatever the register after the mask holds.

It is an error, too, to ask for a wave size that the target lacks, or that a kernel's descriptor contradicts.

For example, on gfx1100:

    v_cmp_gt_u32 s4, 20, v0
    s_and_saveexec_b64 s[6:7], s[4:5]

Write instead:

    v_cmp_gt_u32 s4, 20, v0
    s_and_saveexec_b32 s6, s4
"""

from collections.abc import Iterator

from gcnasm.analysis.definitions import ENTRY
from gcnasm.diagnostics import Diagnostic
from gcnasm.isa import Form, Operand, Role, Trait, Unit
from gcnasm.isa import registers as reg
from gcnasm.rules.function import Function

NAME = "wave-size"
_EXEC_LOW = reg.span(reg.EXEC)
_EXEC_HIGH = reg.span(reg.EXEC + 1)


def check_function(function: Function) -> Iterator[Diagnostic]:
    isa = function.isa
    if not isa.features.has_wave32:
        return
    nodes = function.graph.nodes_of(_is_logic_of_other_width)
    if isa.wave_size == 32:
        faulty = [node for node in nodes if _widens_a_mask(function, node)]
        harm = "works on 64 bits"
    else:
        sets_high_half = any(inst.writes & isa.exec == _EXEC_HIGH for inst in function.graph.instructions)
        faulty = [] if sets_high_half else [node for node in nodes if _masks_low_half(function, node)]
        harm = "leaves the upper half of EXEC as it was"
    for node in faulty:
        inst = function[node]
        message = f"{inst.mnemonic} {harm}, and this kernel's waves have {isa.wave_size} lanes"
        hint = f"use the _b{isa.wave_size} form, on {'one SGPR' if isa.wave_size == 32 else 'pairs of SGPRs'}"
        yield function.finding(node, NAME, message, hint, severity="warning")


def _is_logic_of_other_width(form: Form) -> bool:
    return form.operation.has(Trait.MASK_LOGIC) and not form.is_mask_logic


def _widens_a_mask(function: Function, node: int) -> bool:
    """Whether it saves EXEC, or reads a pair of which only the first has been given a lane mask."""
    inst = function[node]
    pairs = [operand for operand in inst.operands[1:] if operand.is_register]
    return inst.operation.has(Trait.EXEC_LOGIC) or any(
        _is_lane_mask(function, node, pair) and function.definitions.only(pair.code + 1, node) == ENTRY
        for pair in pairs
    )


def _masks_low_half(function: Function, node: int) -> bool:
    """Whether it saves EXEC, or makes exec_lo of a lane mask. A constant there may be meant for 32 lanes."""
    inst = function[node]
    if not inst.writes & _EXEC_LOW:
        return False
    sources = [operand for operand in inst.operands[1:] if operand.is_register]
    return inst.operation.has(Trait.EXEC_LOGIC) or any(_is_lane_mask(function, node, source) for source in sources)


def _is_lane_mask(function: Function, node: int, source: Operand) -> bool:
    """Whether a vector instruction has written a source as one."""
    writers = (function[writer] for writer in function.definitions.reaching(source.code, node) - {ENTRY})
    return any(
        operand.slot.role is Role.LANE_MASK and operand.code == source.code and "w" in operand.slot.access
        for writer in writers
        if writer.operation.unit is Unit.VALU
        for operand in writer.operands
    )
