"""An instruction computes with a register that nothing has written, on any path, and that the descriptor does not fill.

Such a register holds what an earlier wave left there. The usual causes are a sum that was never zeroed, and a workgroup
or work-item id that the descriptor does not enable. Copying or selecting such a value is harmless in itself, and
compilers do it, so that is reported only when the copy is then computed with or stored.
"""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache

from gcnasm.analysis import Block
from gcnasm.codeobject import KernelInfo
from gcnasm.diagnostics import Diagnostic
from gcnasm.isa import Form, Instruction
from gcnasm.isa import registers as reg
from gcnasm.rules.context import Function

NAME = "uninitialised-register"
_TRACKED = reg.SGPRS | reg.VGPRS | reg.AGPRS | reg.span(reg.VCC, 2)
_COPY = re.compile(r"[sv]_mov_b(32|64)|v_accvgpr_\w+|v_readfirstlane_b32")
# These can give a result that owes nothing to one of their inputs, or to part of one.
_FORGIVING = re.compile(
    r"s_(and|or|xor|nand|nor|xnor|andn|orn)\w*_b64|[sv]_(and|or|andn2)_b32|s_(cselect|cmov|pack|bitset|cbranch|set_gpr)\w*"
    r"|v_(cndmask|bfi|perm|pack|align|writelane|readlane|swap|pk_(?!fmac)|cvt_pk|cvt_sr|and_or|or3|lshl_or|bitop|movrel)\w*"
    r"|s_movrel\w+|ds_(bpermute|permute|swizzle)_b32"
)
_LOW_HALF_SUFFICES = re.compile(r"v_mad_[iu]64\w+|[sv]_(lshl|lshr|ashr)\w*64|s_bfe_[iu]64")


def check_function(routine: Function) -> Iterator[Diagnostic]:
    graph = routine.graph
    if routine.kernel is None or any(routine[node].mnemonic != "s_swappc_b64" for node in graph.unfollowed):
        return  # with paths missing, nothing can be said of all paths
    search = _Search(routine, routine.kernel)
    for block, garbage in routine.graph.solve(search.first, search.through, int.__and__):
        search.through(block, garbage, record=True)
    copies, faulty = (
        Counter(graph.addresses),
        Counter(graph.addresses[node] for node in {node for node, _ in search.found}),
    )
    for (node, registers), user in search.found.items():
        if faulty[graph.addresses[node]] < copies[graph.addresses[node]]:  # in a subroutine, only some calls
            continue
        name = reg.describe_registers(registers)
        message = f"{routine[node].mnemonic} reads {name}, which nothing has written"
        used = routine.note(user, f"its value is used by {routine[user].mnemonic}") if user != node else None
        yield routine.finding(node, NAME, message, _remedy(routine.kernel, registers, routine), used)


def _remedy(kernel: KernelInfo, registers: int, routine: Function) -> str:
    entry, lowest = kernel.descriptor.entry_sgprs(), next(reg.members(registers))
    filled = ", ".join(f"{reg.register_name(*place)} is {name}" for name, place in entry.items()) or "no SGPR is filled"
    if lowest in (reg.V0 + 1, reg.V0 + 2) and not routine.target.packed_ids:
        return f"write it first; or if it is meant as a work-item id, set .amdhsa_system_vgpr_workitem_id to {lowest - reg.V0}"
    if lowest < 20:
        return (
            f"write it first, or enable what it should hold, as with .amdhsa_system_sgpr_workgroup_id_y 1; now {filled}"
        )
    return "write it first"


class _Search:
    """Follows the registers that hold garbage on every path, and what is made from them."""

    def __init__(self, routine: Function, kernel: KernelInfo) -> None:
        descriptor, self._routine = kernel.descriptor, routine
        filled = reg.span(reg.V0, 1 if routine.target.packed_ids else descriptor["system_vgpr_workitem_id"] + 1)
        for place in descriptor.entry_sgprs().values():
            filled |= reg.span(*place)
        self.first = _TRACKED & ~filled
        self.found: dict[tuple[int, int], int] = {}  # the first read and its registers, and where the value matters
        self._blame: dict[int, tuple[int, int]] = {}
        self._scratch_bases = [reg.FLAT_SCRATCH] + [0] * descriptor["user_sgpr_private_segment_buffer"]
        self._has_scratch = bool(kernel.scratch_bytes or descriptor["uses_dynamic_stack"])

    def through(self, block: Block, garbage: int, *, record: bool = False) -> int:
        graph = self._routine.graph
        for node in block.nodes:
            inst = graph.instructions[node]
            if inst.reads & garbage:
                garbage = self._read(node, inst, garbage, record)
            else:
                garbage &= ~inst.writes
            if node in graph.unfollowed or _hides_writes(inst.form):
                garbage &= reg.SGPRS * (node not in graph.unfollowed and inst.mnemonic != "s_movreld_b32")
        return garbage

    def _read(self, node: int, inst: Instruction, garbage: int, record: bool) -> int:
        is_copy = bool(_COPY.fullmatch(inst.mnemonic)) and inst.encoding.size <= 8 and "_" not in inst.encoding.name
        bad = _whole(inst.operands[1].mask, garbage) if is_copy else self._needed(node, inst, garbage)
        spoiled = inst.writes & _TRACKED if bad and "load" not in inst.form.traits else 0
        if record and bad:
            cause = self._blame.get(next(reg.members(bad)), (node, bad))
            self._blame |= dict.fromkeys(reg.members(spoiled), cause)
            if not is_copy:
                self.found.setdefault(cause, node)
        return garbage & ~inst.writes | spoiled

    def _needed(self, node: int, inst: Instruction, garbage: int) -> int:
        """The garbage on which the result surely depends."""
        sources = [one for one in inst.operands if "r" in one.slot.access]
        cancels = len(sources) == 2 and sources[0].code == sources[1].code and re.search("xor|sub|cmp", inst.mnemonic)
        is_zeroed = re.search("_mul_|_and_", inst.mnemonic) and any(one.constant == 0 for one in sources)
        if (_FORGIVING.fullmatch(inst.mnemonic) and not _is_masked_number(inst)) or cancels or is_zeroed:
            return 0
        if inst.mnemonic == "s_add_u32" and inst.operands[0].code in self._scratch_bases:
            return 0  # compilers set scratch up even where they then leave it unused, and its offset not enabled
        is_spill = inst.encoding.name == "SCRATCH" or (self._has_scratch and inst.encoding.name == "MUBUF")
        bad = 0
        for one in sources:
            if one.slot.access == "rw" and not re.search("mac|dot|addk|mulk|atomic", inst.mnemonic):
                continue  # it only keeps a part of its old value
            if one.slot.field.startswith("data") or _LOW_HALF_SUFFICES.fullmatch(inst.mnemonic):
                bad |= 0 if is_spill else _whole(one.mask, garbage)
            else:
                bad |= one.mask & garbage
        return bad


def _is_masked_number(inst: Instruction) -> bool:
    """An `and` or `or` that cannot be there to put two halves together."""
    return (
        inst.mnemonic.endswith(("_and_b32", "_or_b32"))
        and not any(one.constant is not None for one in inst.operands)
        and (
            inst.mnemonic[0] == "v"
            and "SDWA" not in inst.encoding.name
            and any(one.code < 128 for one in inst.operands)
        )
    )


def _whole(mask: int, garbage: int) -> int:
    return mask if mask & garbage == mask else 0


@cache
def _hides_writes(form: Form) -> bool:
    return form.mnemonic.startswith(("s_set_gpr_idx_on", "v_movreld", "v_movrelsd", "s_movreld"))
