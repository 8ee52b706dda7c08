"""What EXEC does to liveness: the lattice that is shared by the analysis of instructions and that of the emulator's ops.

A vector write reaches only the lanes that EXEC has on, and leaves the others as they were. So two sets are followed
backwards: the registers that are live in the lanes that are on, and those live in the lanes that are off. Sets are
integers, as in isa/registers.py. Each method gives what is live before something, from what is live after it.
"""

from typing import NamedTuple

from gcnasm.isa import registers as reg

_SCALARS = reg.span(0, reg.V0)  # all that has no lanes


class Live(NamedTuple):
    """The registers whose present values may still be read."""

    on: int = 0  # in the lanes that are on; scalar registers are here too
    off: int = 0

    @property
    def anywhere(self) -> int:
        return self.on | self.off

    def join(self, other: "Live") -> "Live":
        """What is live before a branch that can go either way."""
        return Live(self.on | other.on, self.off | other.off)

    def before_masked_access(self, reads: int, writes: int) -> "Live":
        """For an access under EXEC. Its write ends the old value's life in the lanes that are on, and only there."""
        return Live((self.on & ~writes) | reads, self.off)

    def before_whole_access(self, reads: int, writes: int) -> "Live":
        """For an access to every lane of its registers, whatever EXEC says."""
        return Live((self.on & ~writes) | reads, (self.off & ~writes) | (reads & ~_SCALARS))

    def before_exec_write(self) -> "Live":
        """For a write of any value to EXEC. A lane that is on after it may have been off, and the other way round."""
        return Live(self.anywhere, self.anywhere & ~_SCALARS)

    def without(self, registers: int) -> "Live":
        return Live(self.on & ~registers, self.off & ~registers)
