"""`Isa`: all that differs between processors and wave sizes, behind one object."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property

from gcnasm.isa import registers as reg
from gcnasm.isa.counters import Counter, Wait, WaitInstruction, counters_of, wait_instructions, write_wait
from gcnasm.isa.decode import Decoder, decoder_for
from gcnasm.isa.encodings import Encoding, encodings
from gcnasm.isa.features import Features, features_of
from gcnasm.isa.instruction import Instruction
from gcnasm.isa.operations import Event, Operation, Space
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
        return table_of(self.target, self.wave_size)

    @property
    def encodings(self) -> Mapping[str, Encoding]:
        return encodings(self.target.encodings)

    @cached_property
    def decoder(self) -> Decoder:
        return decoder_for(self.target, self.wave_size)

    def format(self, inst: Instruction) -> str:
        return format_instruction(inst, self.target)

    def register_name(self, first: int, count: int = 1) -> str | None:
        return reg.register_name(first, count, self.target)

    @cached_property
    def sgprs(self) -> int:
        """The set of the registers that are written `sN`."""
        return reg.sgprs_of(self.target)

    @property
    def other_wave_size(self) -> "Isa | None":
        """The same target's instruction set for waves of the other size, if it has two."""
        return isa_of(self.target, 64 if self.wave_size == 32 else 32) if self.features.has_wave32 else None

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

    def counters_for(self, operation: Operation) -> list[Counter]:
        """Those that a load counts on. A flat one may reach LDS, and so has that counter too."""
        events = [operation.event] if operation.event else []
        if operation.memory and operation.memory.space is Space.FLAT:
            events.append(Event.LDS)
        return [self.counter_of(event) for event in events]

    def event_of(self, inst: Instruction) -> Event | None:
        """What an instruction sets off. An atomic that returns nothing is counted with the stores."""
        event = inst.form.operation.event
        return Event.VMEM_STORE if event is Event.VMEM_ATOMIC and not inst.writes else event

    def wait_of(self, inst: Instruction) -> Wait | None:
        """What an instruction waits for, or None if it waits for no counter."""
        if "wait_exp" in inst.encoding.fields:  # an interpolation has a wait built in: RDNA3 manual 12.3
            return {self.counter_of(Event.LDS_DIRECT): inst.field("wait_exp")}
        instruction = self._wait_instructions.get(inst.form.operation.name)
        return None if instruction is None else instruction.read(inst.field("simm16"))

    def is_wait(self, operation: Operation) -> bool:
        return operation.name in self._wait_instructions

    def write_wait(self, wait: Wait) -> tuple[str, ...]:
        """The instructions that make a wait."""
        return write_wait(wait, self.target)

    def format_wait(self, wait: Wait) -> str:
        """The same, to stand between backquotes in a message."""
        return "`, `".join(self.write_wait(wait))

    def write_barrier(self) -> tuple[str, ...]:
        """The instructions that make a workgroup's barrier."""
        is_split = "s_barrier_signal" in self.table.mnemonics
        return ("s_barrier_signal -1", "s_barrier_wait -1") if is_split else ("s_barrier",)

    @cached_property
    def _wait_instructions(self) -> Mapping[str, WaitInstruction]:
        return wait_instructions(self.target)


@cache
def isa_of(target: Target, wave_size: int | None = None) -> Isa:
    """By default, for the target's usual wave size."""
    return isa_of(target, target.wave_size) if wave_size is None else Isa(target, wave_size)
