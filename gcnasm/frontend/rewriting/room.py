"""What a rewrite may overwrite. Lint knows that from a source's text, and `port` from the liveness of its code."""

from collections.abc import Set
from typing import Literal, NamedTuple, Protocol

Register = tuple[str, int]  # the letter of its file, and its number
# What an instruction leaves behind, and later ones may read. The halves are those of its result's register,
# and m0 counts where it may hold something else than the limit that lets an access reach all of LDS.
Value = Literal["scc", "m0", "low half", "high half"]
ENOUGH_ALIGNMENT = 16  # for any access to LDS


class Spare(NamedTuple):
    """A run of registers that may be overwritten."""

    letter: str
    first: int
    dwords: int
    remark: str = ""  # for someone who pastes a suggestion

    @property
    def text(self) -> str:
        if self.dwords == 1:
            return f"{self.letter}{self.first}"
        return f"{self.letter}[{self.first}:{self.first + self.dwords - 1}]"

    @property
    def registers(self) -> set[Register]:
        return {(self.letter, number) for number in range(self.first, self.first + self.dwords)}


class Room(Protocol):
    """The surroundings of one line. Each answer holds for all its expansions."""

    def spare(self, letter: str, dwords: int, busy: Set[Register]) -> Spare | None:
        """A run of VGPRs or SGPRs, aligned as the target needs, that is no operand of the line and is not `busy`."""

    def use_of_vcc(self) -> str | None:
        """Why vcc must keep its value, or None if it need not."""

    def is_needed(self, value: Value) -> bool:
        """Whether a value may be read after the line."""

    def lds_alignment(self) -> int:
        """A power of two of which the address of the line's access to LDS, with its offset, is sure to be a multiple."""

    def aperture(self, space: str) -> str | None:
        """An SGPR that holds the upper half of the flat addresses of "shared" or "private" memory, if one can."""
