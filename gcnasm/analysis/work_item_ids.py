"""Finds the instructions that take a work-item id from v0 when the descriptor does not enable it.

From gfx90a on, v0 holds x, y and z side by side (CDNA3 manual 3.13). A field that is not enabled is 0, and code may rely
on that: it passes all of v0 around, or uses it as x. So only a result that comes from no enabled bit counts. The policy
in undefined.py takes that as undefined, since generated kernels unpack all three ids and then use only some.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from gcnasm.analysis.routing import routing
from gcnasm.analysis.undefined import constants_among
from gcnasm.codeobject import KernelInfo
from gcnasm.codeobject.entry_state import PACKED_ID_FIELDS, entry_state
from gcnasm.isa import Flow, Instruction, Isa, Trait
from gcnasm.isa import registers as reg

_AXES = "xyz"
# Besides copies, these leave a part of the ids in their result, and nothing else.
_UNPACKING = ("v_and_b32", "v_lshrrev_b32", "v_ashrrev_i32", "v_bfe_u32", "s_and_b32", "s_lshr_b32", "s_bfe_u32")


class _Holder(NamedTuple):
    """A register that has some of the packed ids."""

    register: int
    fields: tuple[int, ...]  # the bits that it has of x, of y and of z


Holders = frozenset[_Holder]  # where paths meet, those that both have


def describe_id(dimension: int) -> str:
    return f"the work-item id {_AXES[dimension]}, which the descriptor does not enable"


def advice_on_id(dimension: int) -> str:
    return f"set .amdhsa_system_vgpr_workitem_id to {dimension}"


class IdTracker:
    """Follows the packed ids through one kernel."""

    def __init__(self, kernel: KernelInfo, isa: Isa) -> None:
        entry = entry_state(kernel.descriptor)
        self._isa = isa
        self._enabled = entry.id_dimensions
        # Along an axis on which the block is 1, the id is 0 whether or not it is enabled.
        block = kernel.required_block
        self._missing = [axis for axis in range(self._enabled, len(_AXES)) if not block or block[axis] > 1]
        self.at_entry: Holders = frozenset()
        if entry.ids_are_packed and self._missing:
            self.at_entry = frozenset({_Holder(reg.V0, tuple(field.mask for field in PACKED_ID_FIELDS))})

    def step(
        self, inst: Instruction, holders: Holders, preceding: Callable[[], Iterable[Instruction]]
    ) -> tuple[Holders, int | None]:
        """The holders after an instruction, and the dimension of the id that it takes in vain, if it does.

        `preceding` gives the instructions that must have run before it, going backwards.
        """
        if inst.operation.flow in (Flow.CALL, Flow.INDIRECT_CALL) or inst.operation.has(Trait.RELATIVE_DESTINATION):
            return frozenset(), None
        read = [holder for holder in holders if inst.reads >> holder.register & 1]
        after = frozenset(holder for holder in holders if not inst.writes >> holder.register & 1)
        is_unpacking = inst.operation.name in _UNPACKING or inst.operation.has(Trait.COPY)
        if len(read) != 1 or not (is_unpacking or inst.operation.has(Trait.PICKS_PARTS, Trait.MERGES_BITS)):
            return after, None
        (holder,) = read
        routes = routing(inst, self._isa, constants_among(inst.reads, preceding()))
        if routes is None or any(control and register == holder.register for register, control in routes.inputs):
            return after, None
        fields = tuple(routes.reached({holder.register: bits}) for bits in holder.fields)
        if any(fields[: self._enabled]):
            return (after | {_Holder(inst.operands[0].code, fields)} if is_unpacking else after), None
        lowest = next((axis for axis, bits in enumerate(fields) if bits), None)
        return after, lowest if lowest in self._missing else None
