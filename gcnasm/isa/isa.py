"""`Isa`: all that differs between processors and wave sizes, behind one object."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property

from gcnasm.isa import registers as reg
from gcnasm.isa.counters import Counter, Wait, counters_of, format_wait
from gcnasm.isa.decode import Decoder, decoder_for
from gcnasm.isa.encodings import Encoding, encodings
from gcnasm.isa.features import Features, features_of
from gcnasm.isa.instruction import Instruction
from gcnasm.isa.operations import Event, operation_named
from gcnasm.isa.printer import format_instruction
from gcnasm.isa.tables import Table, table_of
from gcnasm.isa.targets import Target


@dataclass(frozen=True)
class Isa:
    """The instruction set of one target, for waves of one size. `isa_of` gives the shared object.

    Registers have the canonical numbers of registers.py, and a set of them is an integer with a bit for each.
    """

    target: Target
    wave_size: int

    @cached_property
    def features(self) -> Features:
        return features_of(self.target)

    @property
    def table(self) -> Table:
        return table_of(self.target)

    @property
    def can_decode(self) -> bool:
        """Whether gcnasm knows its encodings. Flow rules, the disassembler and the emulator need them."""
        return self.features.has_gcn_encodings

    @property
    def encodings(self) -> Mapping[str, Encoding]:
        return encodings() if self.can_decode else {}

    @cached_property
    def decoder(self) -> Decoder:
        assert self.can_decode
        return decoder_for(self.target)

    def format(self, inst: Instruction) -> str:
        return format_instruction(inst, self.target)

    def register_name(self, first: int, count: int = 1) -> str | None:
        return reg.register_name(first, count, has_trap_bases=self.features.has_trap_base_registers)

    @property
    def mask_dwords(self) -> int:
        """How many SGPRs hold a lane mask."""
        return self.wave_size // 32

    @property
    def all_lanes(self) -> int:
        """The lane mask with every bit set."""
        return (1 << self.wave_size) - 1

    @cached_property
    def exec(self) -> int:
        """The set of EXEC's registers."""
        return reg.span(reg.EXEC, self.mask_dwords)

    @cached_property
    def vcc(self) -> int:
        return reg.span(reg.VCC, self.mask_dwords)

    @cached_property
    def counters(self) -> tuple[Counter, ...]:
        return counters_of(self.target)

    def counter_of(self, event: Event) -> Counter:
        return next(counter for counter in self.counters if event in counter.in_order | counter.any_order)

    def wait_of(self, inst: Instruction) -> Wait | None:
        """What an instruction waits for, or None if it is no wait."""
        if inst.form.operation is not operation_named("s_waitcnt"):
            return None
        return {counter: counter.limit_in(inst.field("simm16")) for counter in self.counters}

    def format_wait(self, wait: Wait) -> str:
        """The instruction that makes a wait."""
        return f"s_waitcnt {format_wait(wait, self.target)}"


@cache
def isa_of(target: Target, wave_size: int | None = None) -> Isa:
    """By default, for the target's usual wave size."""
    return isa_of(target, target.wave_size) if wave_size is None else Isa(target, wave_size)
