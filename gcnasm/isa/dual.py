"""The limits on the two operations of a VOPD instruction. See RDNA3 manual 7.6, and RDNA4 manual 7.8.

They are the same for an instruction as it is written and for one that is decoded, so both are given as `DualOperand`s.
"""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from gcnasm.isa.features import Features
from gcnasm.isa.operations import Trait
from gcnasm.isa.tables import Form, Role, Slot

_BANKS = 4
_THIRD_PORT = 2  # which has only an even and an odd bank
_MOST_SCALARS = 2  # SGPRs and literals, in both operations together
_ORDINALS = ("first", "second")
_ON_BANKS = (
    "a bank is a VGPR's number modulo 4: renumber one, exchange the sources of a sum or product, or issue the two apart"
)


class DualOperand(NamedTuple):
    """What the limits need to know of an operand."""

    text: str
    vgpr: int | None = None  # its number
    scalar: Hashable = None  # something that stands for its SGPR, if it is one
    literal: Hashable = None  # likewise for a literal's value


class DualOperation(NamedTuple):
    """X or Y, with an operand for each slot of its form."""

    form: Form
    operands: Sequence[DualOperand]


class DualFault(NamedTuple):
    """A limit that is broken."""

    message: str
    help: str
    operand: int | None = None  # the index of the one at fault, among those of Y


def dual_fault(x: DualOperation, y: DualOperation, features: Features) -> DualFault | None:
    """The first limit that a pair breaks, if it breaks any."""
    return _same_parity(x, y) or _bank_conflict(x, y, features) or _too_many_scalars(x, y)


def overwritten_source(x: DualOperation, y: DualOperation) -> DualOperand | None:
    """A source of Y that is X's result. Y gets the old value."""
    return next((source for source in y.operands[1:] if source.vgpr == x.operands[0].vgpr), None)


def shared_sources(x: DualOperation, y: DualOperation) -> list[int]:
    """The indices of the sources of Y that are the very VGPR that X reads through the same port."""
    of_x = _by_port(x)
    return [
        index
        for index, (slot, operand) in enumerate(zip(y.form.slots, y.operands, strict=True))
        if slot.access == "r"
        and operand.vgpr is not None
        and (port := _port(y.form, slot)) in of_x
        and of_x[port].vgpr == operand.vgpr
    ]


def _by_port(operation: DualOperation) -> dict[int, DualOperand]:
    ports = (_port(operation.form, slot) for slot in operation.form.slots)
    return {port: operand for port, operand in zip(ports, operation.operands, strict=True) if port is not None}


def _same_parity(x: DualOperation, y: DualOperation) -> DualFault | None:
    first = x.operands[0]
    second = y.operands[0]
    if first.vgpr is None or second.vgpr is None or first.vgpr % 2 != second.vgpr % 2:
        return None
    both = "odd" if first.vgpr % 2 else "even"
    message = f"one result of a dual instruction must be an even VGPR and one an odd, and {_pair(first, second)} are both {both}"
    return DualFault(message, "move one to the next VGPR, or issue the two apart", operand=0)


def _bank_conflict(x: DualOperation, y: DualOperation, features: Features) -> DualFault | None:
    if features.dual_can_share_sources and x.form.operation.has(Trait.COPY) and y.form.operation.has(Trait.COPY):
        return None  # the second move reads through the third port
    of_x = _by_port(x)
    for index, (slot, second) in enumerate(zip(y.form.slots, y.operands, strict=True)):
        port = _port(y.form, slot)
        first = None if port is None else of_x.get(port)
        if port is None or first is None or first.vgpr is None or second.vgpr is None:
            continue
        if first.vgpr == second.vgpr and features.dual_can_share_sources:
            continue
        if port == _THIRD_PORT and first.vgpr % 2 == second.vgpr % 2:
            message = (
                f"the addends of a dual instruction must be an even and an odd VGPR, and {_pair(first, second)} are not"
            )
            return DualFault(message, "move one to the next VGPR, or issue the two apart", index)
        if port != _THIRD_PORT and first.vgpr % _BANKS == second.vgpr % _BANKS:
            message = (
                f"the {_ORDINALS[port]} sources of a dual instruction must lie in different VGPR banks, "
                f"and {_pair(first, second)} are both in bank {first.vgpr % _BANKS}"
            )
            return DualFault(message, _ON_BANKS, index)
    return None


def _port(form: Form, slot: Slot) -> int | None:
    """The read port that an operand goes through. The third is for an addend."""
    if slot.role is Role.ACCUMULATOR or (slot.field == "vsrc1" and form.operation.name == "v_fmamk_f32"):
        return _THIRD_PORT
    return {"src0": 0, "vsrc1": 1}.get(slot.field)


def _too_many_scalars(x: DualOperation, y: DualOperation) -> DualFault | None:
    operands = [*x.operands, *y.operands]
    literals = {operand.literal: operand.text for operand in operands if operand.literal is not None}
    if len(literals) > 1:
        message = f"a dual instruction has room for one literal, and this has {' and '.join(literals.values())}"
        return DualFault(message, "put one in an SGPR or a VGPR first, or issue the two apart")
    scalars = {operand.scalar: operand.text for operand in operands if operand.scalar is not None}
    selects = any(operation.form.operation.has(Trait.SELECTS) for operation in (x, y))
    texts = list(dict.fromkeys([*scalars.values(), *literals.values(), *(["vcc_lo"] if selects else [])]))
    if len(texts) > _MOST_SCALARS:
        message = f"a dual instruction can read {_MOST_SCALARS} SGPRs or literals, and this reads {', '.join(texts)}"
        return DualFault(message, "put one in a VGPR first, or issue the two apart")
    return None


def _pair(first: DualOperand, second: DualOperand) -> str:
    """Both, with the numbers that their names hide."""
    return " and ".join(
        each.text if each.text == f"v{each.vgpr}" else f"{each.text} (v{each.vgpr})" for each in (first, second)
    )
