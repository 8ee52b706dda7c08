"""Which rare states a kernel can enter, so that the rest of its code need not test for them.

A survey covers the code that has been reached so far. Code behind a computed jump is added when a wave first gets there.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace

from gcnasm.codeobject.descriptor import Descriptor
from gcnasm.codeobject.entry_state import entry_state
from gcnasm.isa import Features, Instruction, Trait
from gcnasm.isa import registers as reg
from gcnasm.isa.flow import is_computed_jump, successors
from gcnasm.isa.hardware_registers import MODE_SETTERS, HardwareRegister, ModeBit, hardware_field

Code = Mapping[int, Instruction | None]  # by address; None where the bytes are no instruction

# s_setreg could turn these on, but is hardly ever used to. So it is watched, and the survey is changed if it does.
WATCHED_MODE_BITS = (1 << ModeBit.GPR_INDEXING) | (1 << ModeBit.VSKIP)
_LARGEST_LIMITED_LDS = 1 << 16  # bytes, on the targets where m0 limits LDS addresses


@dataclass(frozen=True)
class Survey:
    """What lowering may assume. The default is a kernel that enters no rare state."""

    first_mode: int = 0  # the MODE register at the kernel's entry
    changeable_mode_bits: int = 0  # apart from the watched ones
    watched_mode_bits: int = WATCHED_MODE_BITS  # or none, on a target where those mean something else
    may_skip: bool = False  # VSKIP may be on
    m0_may_limit_lds: bool = False  # so LDS addresses must be checked against it
    indexed: frozenset[int] = frozenset()  # the addresses at which GPR indexing may be on
    is_indexed_everywhere: bool = False  # it may be on at any address

    @classmethod
    def at_entry(cls, descriptor: Descriptor, features: Features, code: Code) -> "Survey":
        """The survey of the code that can be reached from a kernel's entry."""
        sets_m0 = any(inst and _writes_m0(inst) for inst in code.values())
        first = cls(
            entry_state(descriptor).mode,
            watched_mode_bits=WATCHED_MODE_BITS if features.has_gpr_index_mode else 0,
            m0_may_limit_lds=features.m0_limits_lds and not sets_m0,
        )
        return first.including(code, code, features)

    def including(self, new: Code, whole: Code, features: Features) -> "Survey":
        """The survey with some more code, which is part of `whole`."""
        used = {inst for inst in new.values() if inst}
        changeable = self.changeable_mode_bits
        for inst in used:
            changeable |= self._mode_bits_changed_by(inst) & ~self.watched_mode_bits
        sets_vskip = any(inst.operation.name == "s_setvskip" for inst in used)
        limits_lds = features.m0_limits_lds and any(_writes_m0(inst) and not _opens_lds(inst) for inst in used)
        indexed = _under_gpr_indexing(new, whole)
        jumps_while_indexed = any(inst and is_computed_jump(inst) for inst in indexed.values())
        return replace(
            self,
            changeable_mode_bits=changeable,
            may_skip=self.may_skip or sets_vskip,
            m0_may_limit_lds=self.m0_may_limit_lds or limits_lds,
            indexed=self.indexed.union(indexed) if indexed else self.indexed,
            is_indexed_everywhere=self.is_indexed_everywhere or jumps_while_indexed,
        )

    def having_seen(self, mode: int) -> "Survey":
        """The survey after s_setreg has left this in the MODE register."""
        return replace(
            self,
            may_skip=self.may_skip or _has_bit(mode, ModeBit.VSKIP),
            is_indexed_everywhere=self.is_indexed_everywhere or _has_bit(mode, ModeBit.GPR_INDEXING),
        )

    @property
    def fixed_mode(self) -> int | None:
        """MODE, apart from its watched bits, if no instruction changes that."""
        return None if self.changeable_mode_bits else self.first_mode

    def mode_may_have(self, bit: int, value: int) -> bool:
        """Whether a bit of MODE can ever have this value."""
        return _has_bit(self.changeable_mode_bits, bit) or _has_bit(self.first_mode, bit) == bool(value)

    def may_index(self, address: int) -> bool:
        """Whether GPR indexing may be on at an instruction."""
        return self.is_indexed_everywhere or address in self.indexed

    def unforeseen_mode_bits(self, inst: Instruction) -> int:
        """The watched bits that an instruction may turn on, and that lowering now takes to be off."""
        foreseen = 0
        if self.may_skip:
            foreseen |= 1 << ModeBit.VSKIP
        if self.is_indexed_everywhere:
            foreseen |= 1 << ModeBit.GPR_INDEXING
        return self._mode_bits_changed_by(inst) & self.watched_mode_bits & ~foreseen

    def _mode_bits_changed_by(self, inst: Instruction) -> int:
        """The bits of MODE to which an instruction may give another value than they have at the entry."""
        if setter := MODE_SETTERS.get(inst.operation.name):
            return setter.bits.mask & ((inst.field("simm16") << setter.bits.low) ^ self.first_mode)
        if not inst.operation.has(Trait.SETS_HARDWARE_REGISTER):
            return 0
        register, bits = hardware_field(inst.field("simm16"))
        if register != HardwareRegister.MODE:
            return 0
        source = inst.operands[1]
        if source.is_register:
            return bits.mask
        return bits.mask & ((source.value << bits.low) ^ self.first_mode)


def walk(
    starts: Iterable[int],
    instruction_at: Callable[[int], Instruction | None],
    wanted: Callable[[int, Instruction | None], bool],
) -> dict[int, Instruction | None]:
    """The wanted instructions that can be reached from some addresses through wanted ones, with no computed jump."""
    found: dict[int, Instruction | None] = {}
    pending = list(starts)
    while pending:
        address = pending.pop()
        if address in found:
            continue
        inst = instruction_at(address)
        if wanted(address, inst):
            found[address] = inst
            if inst:
                pending += successors(inst, address)
    return found


def _under_gpr_indexing(new: Code, whole: Code) -> Code:
    """The code from each s_set_gpr_idx_on in `new` up to an s_set_gpr_idx_off."""

    def leaves_it_on(address: int, inst: Instruction | None) -> bool:
        return inst is not None and inst.operation.name != "s_set_gpr_idx_off"

    starts = [address for address, inst in new.items() if inst and inst.operation.name == "s_set_gpr_idx_on"]
    return walk(starts, whole.get, leaves_it_on)


def _has_bit(bits: int, bit: int) -> bool:
    return bool((bits >> bit) & 1)


def _writes_m0(inst: Instruction) -> bool:
    return _has_bit(inst.writes, reg.M0)


def _opens_lds(inst: Instruction) -> bool:
    """Whether an instruction that writes m0 sets it to a constant that limits no LDS address."""
    if inst.operation.name != "s_mov_b32":
        return False
    constant = inst.operands[1].constant
    return constant is not None and (constant & 0xFFFFFFFF) >= _LARGEST_LIMITED_LDS
