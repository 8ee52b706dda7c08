"""Ops that end a block, stop the wave, or ask the machine something.

Targets are addresses in the code object. `cost` is how many ops the block has, by which a wave's turn is measured.
"""

from enum import Enum, IntEnum
from typing import Any, NamedTuple

from gcnasm.emulator.ir import U32, Bool, Int
from gcnasm.emulator.ir.ops import NUMBER, SCALAR, SCALAR_PAIR, Op, OpType, Style, declaration, ports
from gcnasm.emulator.ir.values import integer
from gcnasm.isa import Condition
from gcnasm.isa import registers as reg

DEBUG_TRAP = (
    3  # the id of the trap that stops a wave only under a debugger: "Trap Handler ABI" in LLVM's AMDGPU user guide
)


class BranchTest(NamedTuple):
    """The register that a conditional branch looks at."""

    slot: int
    if_nonzero: bool

    def type_in(self, lanes: int) -> type[Int]:
        """That of the register, in a wave of so many lanes."""
        return U32 if self.slot == reg.SCC else integer(lanes)

    def holds(self, register: Any) -> Bool:
        result: Bool = register != 0 if self.if_nonzero else register == 0
        return result


BRANCH_TESTS = {
    Condition.SCC_CLEAR: BranchTest(reg.SCC, if_nonzero=False),
    Condition.SCC_SET: BranchTest(reg.SCC, if_nonzero=True),
    Condition.VCC_ZERO: BranchTest(reg.VCC, if_nonzero=False),
    Condition.VCC_NONZERO: BranchTest(reg.VCC, if_nonzero=True),
    Condition.EXEC_ZERO: BranchTest(reg.EXEC, if_nonzero=False),
    Condition.EXEC_NONZERO: BranchTest(reg.EXEC, if_nonzero=True),
}


class SystemValue(Enum):
    """What only the machine knows."""

    CODE_BASE = "code_base"  # the device address of the code object
    WAVE_INDEX = "wave_index"  # in its workgroup
    WAVE_COUNT = "wave_count"  # of the workgroup


class Request(IntEnum):
    """What a wave asks of the machine around it."""

    INTERRUPT = 0  # of the host, which then looks for hostcalls
    TRAP = 1  # the offset is its id
    GWS_INIT = 2  # the value is a count of waves, and the offset leads to a resource of the global wave sync unit
    GWS_BARRIER = 3  # likewise. The wave is held, unless it is the last to come
    UNSIGNALLED_WAIT = 4  # it waits for a split barrier that it has not signalled, which can never complete


@declaration
def jump() -> OpType:
    return OpType(Style.WAVE, (), ports(target=NUMBER, cost=NUMBER))


@declaration
def jump_to_register() -> OpType:
    """Its target is a device address."""
    return OpType(Style.WAVE, (), ports(target=SCALAR_PAIR, cost=NUMBER), reads_any_register=True)


@declaration
def branch(condition: Condition) -> OpType:
    test = BRANCH_TESTS[condition]
    tested = reg.span(test.slot, 1 if test.slot == reg.SCC else 2)  # for a wave of any size
    return OpType(Style.WAVE, (), ports(target=NUMBER, following=NUMBER, cost=NUMBER), also_reads=tested)


def condition_of(op: Op) -> Condition:
    """Of an op whose first parameter is one, such as a `branch`."""
    condition = op.type.parameters[0]
    assert isinstance(condition, Condition)
    return condition


def known_targets(op: Op) -> tuple[int, ...]:
    """The blocks to which a block's last op can go, apart from those of a computed jump."""
    if branch.made(op):
        return op.arg("target"), op.arg("following")
    return (op.arg("target"),) if jump.made(op) else ()


@declaration
def end() -> OpType:
    return OpType(Style.WAVE, (), ports(cost=NUMBER))


@declaration
def unsupported() -> OpType:
    """Stands for an instruction that cannot be lowered. It stops the launch."""
    return OpType(Style.WAVE)


@declaration
def barrier() -> OpType:
    """The wave waits until all those of its workgroup that have not ended are at a barrier."""
    return OpType(Style.WAVE, ends_turn=True)


@declaration
def signal_barrier() -> OpType:
    """The first half of a split barrier. `is_first` is 1 if no other wave of several has signalled it yet."""
    return OpType(Style.WAVE, ports(is_first=SCALAR), ends_turn=True)


@declaration
def await_barrier() -> OpType:
    """The second half: the wave waits until all those that have not ended have signalled."""
    return OpType(Style.WAVE, ends_turn=True)


@declaration
def barrier_state() -> OpType:
    """The counts of a split barrier, as s_get_barrier_state gives them."""
    return OpType(Style.WAVE, ports(result=SCALAR))


@declaration
def sleep() -> OpType:
    """Other waves go first."""
    return OpType(Style.WAVE, ends_turn=True)


@declaration
def give_way(condition: Condition | None) -> OpType:
    """Comes before the branch of a polling loop, and lets others go first if that will be taken."""
    return OpType(Style.WAVE, (), ports(polls_global_memory=NUMBER), ends_turn=True)


@declaration
def request(kind: Request) -> OpType:
    """The wave waits until the machine has dealt with the request."""
    return OpType(Style.WAVE, (), ports(value=SCALAR, offset=NUMBER), ends_turn=True)


@declaration
def wait_while_held() -> OpType:
    """Follows a request that may hold the wave. Other waves and workgroups run until that is released."""
    return OpType(Style.WAVE, ends_turn=True)


@declaration
def stop_if_mode_has() -> OpType:
    """Has the kernel lowered again if MODE has one of the bits that it was lowered without."""
    return OpType(Style.WAVE, (), ports(bits=NUMBER), ends_turn=True, reads_any_register=True)


@declaration
def skip_if_vskip() -> OpType:
    """Steps over the next `count` ops, which are a vector instruction's, while MODE.VSKIP is set."""
    return OpType(Style.WAVE, (), ports(count=NUMBER))


@declaration
def fork() -> OpType:
    """Gives the address of the way that fewer lanes take, and leaves the other on a stack in the first SGPRs."""
    inputs = ports(mask=SCALAR_PAIR, taken=SCALAR_PAIR, following=SCALAR_PAIR)
    return OpType(Style.WAVE, ports(target=SCALAR_PAIR), inputs, reads_any_register=True, writes_exec=True)


@declaration
def join() -> OpType:
    """Gives the address on top of that stack, or `following` if the stack is back at `saved_depth`."""
    inputs = ports(saved_depth=SCALAR, following=SCALAR_PAIR)
    return OpType(Style.WAVE, ports(target=SCALAR_PAIR), inputs, reads_any_register=True, writes_exec=True)


@declaration
def read_clock() -> OpType:
    """A count that rises, and measures no time."""
    return OpType(Style.WAVE, ports(result=SCALAR_PAIR))


@declaration
def system_value(which: SystemValue) -> OpType:
    return OpType(Style.SCALAR, ports(result=SCALAR_PAIR))
