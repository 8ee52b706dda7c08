"""What each instruction does with each of its registers, as far as undefined values and loads care."""

import re

import numpy as np
from numpy.typing import NDArray

from gcnasm.analysis import in_flight
from gcnasm.emulator.instrument.sanitizer.registers import PLAN, USE, Role
from gcnasm.emulator.instrument.sanitizer.shadow import Queue
from gcnasm.isa import Instruction, Operand
from gcnasm.isa import registers as reg
from gcnasm.isa.flow import transfers_control

TRACKED = reg.SGPRS | reg.span(reg.VCC, 2) | reg.span(reg.M0) | reg.span(reg.SCC) | reg.VGPRS | reg.AGPRS
_EXEC = reg.span(reg.EXEC, 2)
_DATA = ("data", "data0", "data1", "sdata")
_NO_QUEUE = 99

# These pick parts of their sources, and compilers give them undefined ones for the parts that are not picked.
_PICKS_PARTS = re.compile(r"v_(perm|pack|bfi|alignb|writelane|cvt_pk|pk_mov|swap).*|s_pack.*")
_MOVES_LANES = re.compile(r"v_(read(first)?lane|s?mfma).*")
_CANCELS = re.compile(r"[sv]_(xor|sub(rev)?(_co)?)_[biu]\d+")
_MASK_LOGIC = re.compile(r"s_(mov|not|cselect|wqm|n?and|n?or|xn?or|andn[12]|orn[12])(_saveexec|_wrexec)?_b64")
# The value of one operand under which the other shows in the result: for the first operand, and for the second.
_GATES = {
    "and": (Role.IF_SET, Role.IF_SET),
    "or": (Role.IF_CLEAR, Role.IF_CLEAR),
    "andn2": (Role.IF_CLEAR, Role.IF_SET),
    "orn2": (Role.IF_SET, Role.IF_CLEAR),
}
_NONE = Role(0)
_Use = tuple[int, Role, int]


def queue_of(inst: Instruction) -> Queue | None:
    queue = in_flight.queue_of(inst.form)
    return Queue(queue) if queue is not None and inst.operands else None


def pack_plan(
    registers: int, uses: list[_Use], *, is_scalar: bool = False, queue: int = _NO_QUEUE
) -> NDArray[np.uint8]:
    words = np.frombuffer(registers.to_bytes(reg.END // 8, "little"), "<u8")
    head = np.array([(words, len(uses), is_scalar, queue)], PLAN)
    return np.frombuffer(head.tobytes() + np.array([(a, int(b), c) for a, b, c in uses], USE).tobytes(), np.uint8)


def plan_of(inst: Instruction, *, is_indexed: bool) -> NDArray[np.uint8]:
    queue = queue_of(inst)
    if queue is not None:
        uses = _memory_uses(inst, queue)
    elif transfers_control(inst):
        uses = [(one, Role.MATTERS | Role.ANY_BIT, 0) for one in reg.members(inst.reads & TRACKED)]
        uses += [(one, Role.WRITTEN, 0) for one in reg.members(inst.writes & TRACKED)]
    elif is_indexed:  # its operands are not the registers that it names
        uses = [(one, Role.WRITTEN, 0) for one in reg.members(inst.writes & TRACKED)]
    else:
        uses = _sources(inst) + _results(inst)
    touched = sum({1 << one for one, _, _ in uses})
    is_scalar = (
        inst.mnemonic.startswith(("s_", "v_readlane", "v_readfirstlane", "v_writelane")) or "mfma" in inst.mnemonic
    )
    return pack_plan(touched, uses, is_scalar=is_scalar, queue=_NO_QUEUE if queue is None else queue)


def _memory_uses(inst: Instruction, queue: Queue) -> list[_Use]:
    addresses = inst.mask("addr", "saddr", "sbase", "soffset", "sindex") | inst.mask("srsrc")
    is_store = any(word in inst.mnemonic for word in ("store", "write", "atomic")) or queue is Queue.LDS
    data = inst.mask(*_DATA) if is_store else 0
    if inst.mnemonic.startswith(("ds_swizzle", "ds_permute", "ds_bpermute")):
        uses = [(one, _NONE, 0) for one in reg.members(addresses | data)]
    else:
        uses = [(one, Role.MATTERS | _any_bit(one), 0) for one in reg.members(addresses & TRACKED)]
        uses += [(one, Role.FLOWS, 0) for one in reg.members(data & TRACKED)]
    written = Role.WRITTEN | (_NONE if queue is Queue.UNORDERED else Role.RELOADED)
    return uses + [(one, written, 0) for one in reg.members(inst.writes & TRACKED)]


def _any_bit(register: int) -> Role:
    return Role.ANY_BIT if register < reg.V0 else _NONE


def _is_lane_mask(inst: Instruction, operand: Operand) -> bool:
    if inst.mnemonic.startswith("s_"):
        return bool(_MASK_LOGIC.fullmatch(inst.mnemonic))
    has_mask = inst.mnemonic.startswith(("v_cndmask", "v_addc", "v_subb"))
    return operand.code < reg.V0 and operand.dwords == 2 and has_mask


def _sources(inst: Instruction) -> list[_Use]:
    name = inst.mnemonic
    sources = [one for one in inst.operands if "r" in one.slot.access and "w" not in one.slot.access]
    flows = Role.FLOWS
    if _PICKS_PARTS.fullmatch(name) or (_CANCELS.fullmatch(name) and len({one.code for one in sources}) == 1):
        flows = _NONE
    if _MOVES_LANES.fullmatch(name) or inst.form.suffix == "dpp":
        flows |= Role.ALL_LANES
    uses = []
    for operand, (gating, gate) in zip(sources, _gates(inst, sources), strict=True):
        for dword, register in enumerate(reg.members(operand.mask & TRACKED)):
            role = flows | gating | (_NONE if _is_lane_mask(inst, operand) else _any_bit(register))
            if dword and "f64" not in name:
                role = role & ~Role.FLOWS if name.startswith("v_pk") else role | Role.UPPER
            uses.append((register, role, gate))
    # The rest are implicit, or results that are read too. Of the latter, only a sum depends on its old value.
    rest = inst.reads & TRACKED & ~sum({1 << one for one, _, _ in uses})
    accumulates = re.search("mac|dot.c|addk|mulk", name)
    for register in reg.members(rest):
        is_used = (
            accumulates
            or register == reg.SCC
            or (register in (reg.VCC, reg.VCC + 1) and not inst.writes >> register & 1)
        )
        uses.append((register, flows if is_used else _NONE, 0))
    return uses


def _gates(inst: Instruction, sources: list[Operand]) -> list[tuple[Role, int]]:
    gates = [(_NONE, 0)] * len(sources)
    codes = [one.code for one in sources]
    if inst.mnemonic.startswith("v_cndmask"):
        mask = codes[2] if len(codes) > 2 and 0 <= codes[2] < 128 else reg.VCC
        gates[:2] = (Role.IF_CLEAR, mask), (Role.IF_SET, mask)
    elif inst.mnemonic.startswith("s_cselect"):
        gates[:2] = (Role.IF_SET, reg.SCC), (Role.IF_CLEAR, reg.SCC)
    elif (match := _MASK_LOGIC.fullmatch(inst.mnemonic)) and match[1] in _GATES:
        others = [reg.EXEC] if match[2] else codes[::-1]
        gates = [
            (role, other) if 0 <= other < 128 else (_NONE, 0)
            for role, other in zip(_GATES[match[1]], others, strict=False)
        ]
    return gates


def _results(inst: Instruction) -> list[_Use]:
    keeps_bits = inst.mnemonic.startswith("v_") or _MASK_LOGIC.fullmatch(inst.mnemonic)
    uppers = sum({1 << one.code + n for one in inst.operands if one.mask & inst.writes for n in range(1, one.dwords)})
    uses = []
    for register in reg.members(inst.writes & (TRACKED | _EXEC)):
        role = Role.WRITTEN | (Role.UPPER if uppers >> register & 1 and register >= reg.V0 else _NONE)
        role |= Role.ANY_BIT if register == reg.SCC or not keeps_bits else _NONE
        uses.append((register, role | (Role.MATTERS if _EXEC >> register & 1 else _NONE), 0))
    return uses
