"""Ops: the small steps into which instructions are lowered, and the handlers that give them meaning.

A handler is written once. The interpreter compiles it alone, with its operands read from the op's record. The
translator compiles many in a row, with their operands known.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import Any, Literal, NamedTuple

from gcnasm.emulator import state
from gcnasm.emulator.builder import U32, U64, Bool, Function, Pointer, Record, Value
from gcnasm.emulator.builder.values import V
from gcnasm.emulator.float_modes import FloatMode
from gcnasm.isa import registers as reg


class Style(Enum):
    LANE = 1  # each lane on its own, so lanes can be taken a few at a time
    SCALAR = 2
    WAVE = 3  # anything else: it is given the wave, and a pointer for each register


Pattern = tuple[int, ...]  # how far each lane's address is from that of the first lane in hand
_Type = type[Value]


class Port(NamedTuple):
    """An operand: a vector register, a scalar register, a lane mask in two of those, or a number in the record.

    A WAVE op is given a pointer to its registers, so its ports also say how many there are and what it does to them.
    """

    place: Literal["vector", "scalar", "mask", "number"]
    type: _Type = U32
    registers: int = 0  # where the type does not tell
    access: Literal["r", "w", "rw"] = "r"

    @property
    def dwords(self) -> int:
        if self.registers:
            return self.registers
        return 2 if self.place == "mask" or self.type.width == 64 else 1

    def run_of(self, registers: int) -> "Port":
        return self._replace(registers=registers)

    def encode(self, argument: int) -> int:
        if self.place == "number":
            return argument & 0xFFFFFFFF
        return state.vector_offset(argument) if self.place == "vector" else state.scalar_offset(argument)


VECTOR, SCALAR, MASK, NUMBER = Port("vector"), Port("scalar"), Port("mask", Bool), Port("number")
SCALAR_PAIR = Port("scalar", U64)
# Results of WAVE ops. One that is written in some lanes only is read too, since the others keep their values.
SCALAR_RESULT = Port("scalar", access="w")
VECTOR_RESULT = Port("vector", access="w")
VECTOR_UPDATED = Port("vector", access="rw")


class Transfer(NamedTuple):
    """A load, store or atomic update. `kind` is a key of semantics.memory.ADDRESSING, "scalar", or ends in "atomic"."""

    kind: str
    size: int
    writes: bool


# A handler never comes back to another, so it need save no register of the host.
HANDLER_CONVENTION = "preserve_nonecc"


@dataclass(frozen=True, eq=False)
class Handler:
    """`body` takes a Context and the inputs, and returns the outputs. A WAVE handler has inputs only."""

    name: str
    style: Style
    outputs: tuple[Port, ...]
    inputs: tuple[Port, ...]
    body: Callable[..., Any]
    floats: FloatMode | None = None  # the mode that the host must be in, if it computes with floats
    reads: frozenset[str] = frozenset()  # memories: "global", "lds"
    writes: frozenset[str] = frozenset()
    transfer: Transfer | None = None
    is_cheap: bool = False  # it has no inputs, and making its result again costs no more than keeping it
    is_large: bool = False  # translated code goes to the interpreter's copy
    ends_turn: bool = False
    also_reads: int = 0  # registers that no port names, apart from EXEC, m0 and MODE, which any op may read
    reads_any_register: bool = False  # it chooses one at run time, or leaves for code that is not known
    writes_exec: bool = False  # without a port that says so

    @property
    def can_fault(self) -> bool:
        return self.transfer is not None and not self.transfer.kind.startswith("lds")

    @cached_property
    def ports(self) -> tuple[Port, ...]:
        return self.outputs + self.inputs


class Op(NamedTuple):
    """`args` go with the handler's ports. `address` is that of the instruction, in the code object."""

    handler: Handler
    args: tuple[int, ...]
    address: int

    def address_operands(self) -> list[tuple[Port, int]]:
        """Of a LANE op that loads or stores: its inputs, without the data."""
        pairs, transfer = list(zip(self.handler.ports, self.args, strict=True)), self.handler.transfer
        return (
            pairs[: -max(transfer.size // 4, 1)] if transfer and transfer.writes else pairs[len(self.handler.outputs) :]
        )


class Context:
    """Where a handler's code is being put. In a LANE handler, `width` lanes from `first_lane` are in hand."""

    def __init__(self, fn: Function, width: int) -> None:
        self.fn, self.width = fn, width
        self.wave = Record(fn.arguments[0], state.WAVE)
        self.address = fn.constant(U32, 0)
        self.first_lane = fn.constant(U32, 0)
        self.pattern: Pattern | None = None  # what a memory op is likely to meet
        self.active = fn.constant(Bool, 1)
        self.op: Pointer = fn.arguments[1]

    def lane_ids(self) -> U32:
        return self.fn.constants(U32, range(self.width)) + self.first_lane

    def scalar(self, slot: int) -> Pointer:
        return self.wave.base + state.scalar_offset(slot)

    def worker(self) -> Record:
        return Record(self.wave.fixed("worker"), state.WORKER)

    def exec(self) -> U64:
        return self.scalar(reg.EXEC).load(U64)

    def unless(self, rare: Bool, usual: Sequence[V], otherwise: Callable[[], Sequence[V]]) -> list[V]:
        """The usual values, or on a rare condition of the whole wave, others that are computed only then."""
        return self.fn.choose(rare, otherwise, lambda: usual, likely=False)

    def stop(self, status: state.Status, *, again: bool = False) -> None:
        """Gives control back. The wave goes on at the next op, or with `again` at this one."""
        self.wave["next"] = self.op if again else self.op + state.OP.itemsize
        self.wave["stopped_at"] = self.address
        self.fn.leave(status)

    def go_on(self, op: Pointer) -> None:
        self.fn.jump(op.load(Pointer), self.wave.base, op)


def wave_op(*inputs: Port, **traits: Any) -> Callable[[Callable[..., None]], Handler]:
    """Makes a WAVE handler of a function."""
    return lambda body: Handler(body.__name__, Style.WAVE, (), inputs, body, **traits)
