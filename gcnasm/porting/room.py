"""What the rewrite of a line may overwrite, from the liveness at every instruction that the line makes."""

from collections.abc import Sequence, Set
from functools import cached_property, reduce
from operator import or_

from gcnasm.frontend.rewriting import Spare
from gcnasm.frontend.rewriting.room import ENOUGH_ALIGNMENT, Register, Value
from gcnasm.isa import registers as reg
from gcnasm.isa import syntax
from gcnasm.porting import halves
from gcnasm.porting.subject import Site, Subject

_FIRST_OF_FILE = {"s": 0, "v": reg.V0}
_MOST_SGPRS_AT_ENTRY = 21  # 16 user SGPRs and 5 of the system's
_APERTURES = ("private", "shared")


class Apertures:
    """SGPRs that hold the apertures throughout, for a target that has no operands for those."""

    def __init__(self, subject: Subject, *, may_be_needed: bool) -> None:
        taken = reduce(or_, (free.ever_taken for free in subject.functions.values()), 0)
        unused = [sgpr for sgpr in range(_MOST_SGPRS_AT_ENTRY, subject.isa.target.sgprs) if not taken & reg.span(sgpr)]
        can_be_had = may_be_needed and subject.code and not subject.program.signatures
        self.sgprs = dict(zip(_APERTURES, unused, strict=False)) if can_be_had else {}
        self.registers = sum(map(reg.span, self.sgprs.values()))


class LiveRoom:
    """The `Room` of a line whose statements are at some positions."""

    def __init__(self, subject: Subject, positions: Sequence[int], apertures: Apertures) -> None:
        self._subject = subject
        self._apertures = apertures
        self._sites: list[Site] = [site for position in positions for site in subject.sites[position]]
        # Code that is not known to run may be reached from any place where a jump is not followed.
        self._may_run_unseen = subject.has_unknown_paths and not all(subject.sites[position] for position in positions)
        self.apertures_used: set[str] = set()

    def spare(self, letter: str, dwords: int, busy: Set[Register]) -> Spare | None:
        """The lowest run that is free, so that the kernel needs further registers only if it must."""
        target = self._subject.isa.target
        step = syntax.register_alignment(letter, dwords, aligned_vgprs=target.aligned_vgprs)
        for first in range(0, syntax.register_count(letter, target) - dwords + 1, step):
            spare = Spare(letter, first, dwords)
            if not self._taken & reg.span(_FIRST_OF_FILE[letter] + first, dwords) and busy.isdisjoint(spare.registers):
                return spare
        return None

    def use_of_vcc(self) -> str | None:
        return "vcc is live" if self._live_after & self._subject.isa.vcc else None

    def is_needed(self, value: Value) -> bool:
        if value == "scc":
            return bool(self._live_after & reg.span(reg.SCC))
        if self._may_run_unseen:
            return True
        if value == "m0":
            in_lds = (site for site in self._sites if not site.function[site.node].modifier("gds"))
            return not all(site.free.m0_has_no_limit(site.node) for site in in_lds)
        bits = halves.LOW_HALF if value == "low half" else halves.HIGH_HALF
        return any(halves.may_be_read(site, bits) for site in self._sites)

    def lds_alignment(self) -> int:
        if self._subject.assumes_aligned_lds:
            return ENOUGH_ALIGNMENT
        if self._may_run_unseen:
            return 1
        return min((site.free.lds_alignment(site.node) for site in self._sites), default=ENOUGH_ALIGNMENT)

    def aperture(self, space: str) -> str | None:
        sgpr = self._apertures.sgprs.get(space)
        if sgpr is None or not all(site.function.kernel for site in self._sites):
            return None
        self.apertures_used.add(space)
        return f"s{sgpr}"

    @cached_property
    def _live_after(self) -> int:
        return reduce(or_, (site.free.live_after(site.node) for site in self._sites), self._unseen)

    @cached_property
    def _taken(self) -> int:
        taken = self._apertures.registers | self._unseen
        return reduce(or_, (site.free.taken(site.node) for site in self._sites), taken)

    @cached_property
    def _unseen(self) -> int:
        if not self._may_run_unseen:
            return 0
        return reduce(or_, (free.ever_taken for free in self._subject.functions.values()), 0)
