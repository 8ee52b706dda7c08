"""The translator: hot blocks as machine code, from the same handlers as the interpreter.

A block is cut at its WAVE ops, which stay with the interpreter. Each stretch between them becomes one function, and
takes the place of its first op's handler. A stretch is in turn cut into runs, wherever taking the lanes a few at a
time would show: at a write to EXEC, at a scalar use of a lane mask made in the run, and around a store.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from gcnasm.emulator import state
from gcnasm.emulator.builder import U32, Bool, Function
from gcnasm.emulator.native import compiler
from gcnasm.emulator.native.host import Host, host
from gcnasm.emulator.native.runs import Run, Step, new_context
from gcnasm.emulator.native.sampling import Seen, distances
from gcnasm.emulator.ops import Context, Op, Pattern, Port, Style
from gcnasm.emulator.semantics.memory import lds_dword
from gcnasm.emulator.semantics.registry import handler as handler_of
from gcnasm.isa import registers as reg
from gcnasm.isa.instruction import signed

_LONGEST = 768  # ops in a function: compile time grows faster than their number
_NEAR = state.LDS_MARGIN // 2 - (1 << 15)  # twice this, and the widest pattern, stay within the zeros around the LDS
_MOVE = handler_of("v_mov_b32")
Slot = tuple[bool, int]  # whether it is in the vector file, and its number
_EXEC = {(False, reg.EXEC), (False, reg.EXEC + 1)}


def stretches(ops: Sequence[Op]) -> Iterator[range]:
    for is_wave, group in groupby(range(len(ops)), lambda index: ops[index].handler.style is Style.WAVE):
        indices = list(group)
        pieces = -(-len(indices) // _LONGEST)
        for piece in range(0 if is_wave else pieces):
            yield range(indices[0] + len(indices) * piece // pieces, indices[0] + len(indices) * (piece + 1) // pieces)


def run_starts(ops: Sequence[Op]) -> list[int]:
    return [run.start for stretch in stretches(ops) for run in _runs(ops, stretch)]


def translate(
    ops: Sequence[Op], constants: Mapping[int, int], seen: Mapping[int, Seen]
) -> tuple[compiler.Library, dict[int, int]]:
    """The code, and the new handler for some of the ops. `constants` has the dwords of the slots that never change."""
    used = [
        constants.get(arg + dword) for op in ops for port, arg in _pairs(op) if _is_scalar(port) for dword in (0, 1)
    ]
    key = compiler.digest([[(op.handler.name, op.args, op.address) for op in ops], used, seen])
    path = compiler.cache_folder() / "blocks" / key
    code = compiler.load_cached(path)
    if code is None:
        code = compiler.compile_functions(functions(ops, constants, seen, host()))
        compiler.save_cached(path, code)
    library = compiler.Library(code)
    return library, {stretch.start: library.address(f"stretch_{stretch.start}") for stretch in stretches(ops)}


def functions(
    ops: Sequence[Op], constants: Mapping[int, int], seen: Mapping[int, Seen], target: Host
) -> list[Function]:
    made = []
    for stretch in stretches(ops):
        context = new_context(f"stretch_{stretch.start}", target.width)
        context.fn.attributes = "alignstack(64)"  # or spills are unaligned, and speed varies from process to process
        for run in _runs(ops, stretch):
            all_on = seen.get(run.start, Seen()).all_on and any(ops[index].handler.style is Style.LANE for index in run)
            plan = _Plan(context, constants)
            for index, kept in sorted(_kept(ops, run).items()):
                plan.add(ops[index], kept, seen.get(index, Seen()).pattern, may_guard=all_on)
            if all_on:
                with context.fn.when(~plan.guard(), likely=False):  # the block's second copy is never translated
                    context.go_on(context.op + (len(ops) + run.start - stretch.start) * state.OP.itemsize)
            Run(context, lambda place: constants.get((place - state.SCALARS_AT) // 4), all_on=all_on).emit(plan.steps)
        context.go_on(context.op + len(stretch) * state.OP.itemsize)
        made.append(context.fn)
    return made


class _Plan:
    """The steps of a run. An LDS read whose address is a register from before the run, plus a constant, is given
    the pattern that it was seen to have, with one test of that register beforehand."""

    def __init__(self, context: Context, constants: Mapping[int, int]) -> None:
        self.steps: list[Step] = []
        self._context, self._constants = context, constants
        self._sums: dict[int, tuple[int | None, int] | None] = {}  # what the run wrote: a first value plus a constant
        self._guarded: dict[int, Pattern] = {}

    def add(self, op: Op, kept: list[bool], pattern: Pattern | None, *, may_guard: bool) -> None:
        handler, count = op.handler, len(op.handler.outputs)
        is_lds_read = handler.name.startswith("load_lds") and not handler.name.endswith(("_1", "_2"))
        root, offset = (is_lds_read and self._sum(op.args[count])) or (None, 0)
        offset = signed(offset + op.args[-1] & 0xFFFFFFFF, 32) if is_lds_read else 0
        if (
            may_guard
            and pattern
            and root is not None
            and abs(offset) < _NEAR
            and self._guarded.get(root, pattern) == pattern
        ):
            if root not in self._guarded:
                self._guarded[root] = pattern
                self.steps.insert(0, self._step(Op(_MOVE, (_first_value(root), root), op.address), [False]))
            for dword, result in enumerate(op.args[:count]):
                at = offset + 4 * dword
                in_quad = 0 if _is_plain(pattern) else at % 16 // 4
                read = Op(lds_dword(pattern, in_quad), (result, _first_value(root), at - 4 * in_quad), op.address)
                self.steps.append(self._step(read, [kept[dword]]))
        else:
            self.steps.append(self._step(op, kept, pattern))
        made = self._result(op)
        for port, arg in _pairs(op)[:count]:
            self._sums |= dict.fromkeys(range(arg, arg + port.dwords) if port.place == "vector" else (), made)

    def guard(self) -> Bool:
        context = self._context
        holds = context.exec() == -1
        for root, pattern in self._guarded.items():
            addresses = (context.wave.base + state.vector_offset(root)).load(U32, state.LANES)
            expected = context.fn.constants(U32, pattern * (state.LANES // context.width))
            holds &= ((distances(addresses, context.width) == expected) & (addresses + _NEAR < 2 * _NEAR)).all()
        return holds

    def _step(self, op: Op, kept: list[bool], pattern: Pattern | None = None) -> Step:
        args = [port.encode(arg) for port, arg in _pairs(op)]
        return Step(op.handler, args, self._context.fn.constant(U32, op.address), kept, pattern)

    def _sum(self, slot: int) -> tuple[int | None, int] | None:
        return self._sums.get(slot, (slot, 0))

    def _result(self, op: Op) -> tuple[int | None, int] | None:
        name = op.handler.name
        if name == "splat" and op.args[1] in self._constants:
            return None, self._constants[op.args[1]]
        if name == "v_mov_b32":
            return self._sum(op.args[1])
        if name in ("v_add_u32", "v_add_co_u32"):
            a, b = self._sum(op.args[-2]), self._sum(op.args[-1])
            if a and b and None in (a[0], b[0]):
                return b[0] if a[0] is None else a[0], a[1] + b[1]
        return None


def _first_value(slot: int) -> int:
    """A name, past the real slots, for what a register held when the run began. It never reaches memory."""
    return 4 * state.VECTOR_SLOTS + slot


def _is_plain(pattern: Pattern) -> bool:
    return not any(pattern) or pattern == tuple(range(0, 4 * len(pattern), 4))


def _pairs(op: Op) -> list[tuple[Port, int]]:
    return list(zip(op.handler.ports, op.args, strict=True))


def _is_scalar(port: Port) -> bool:
    return port.place in ("scalar", "mask")


def _slots(port: Port, arg: int) -> set[Slot]:
    return set() if port.place == "number" else {(port.place == "vector", arg + dword) for dword in range(port.dwords)}


def _is_temporary(slot: Slot) -> bool:
    return slot[1] >= state.VECTOR_TEMPS if slot[0] else state.SCALAR_TEMPS <= slot[1] < state.MODE


def _runs(ops: Sequence[Op], stretch: range) -> Iterator[range]:
    start = stretch.start
    masks: dict[Slot, int] = {}  # the slots that hold a lane mask made in this run, each with the mask's first slot
    reads: set[str] = set()
    writes: set[str] = set()
    wrote_exec = False
    for index in stretch:
        handler, pairs = ops[index].handler, _pairs(ops[index])
        misuses_mask = any(
            slot in masks and (port.place != "mask" or masks[slot] != arg)
            for port, arg in pairs
            for slot in _slots(port, arg)
        )
        may_alias = handler.reads & writes or handler.writes & (reads | writes)
        if misuses_mask or may_alias or (wrote_exec and handler.style is Style.LANE):
            yield range(start, index)
            start, masks, reads, writes, wrote_exec = index, {}, set(), set(), False
        reads |= handler.reads
        writes |= handler.writes
        for port, arg in pairs[: len(handler.outputs)]:
            wrote_exec |= bool(_slots(port, arg) & _EXEC)
            masks |= dict.fromkeys(_slots(port, arg) if port.place == "mask" else (), arg)
    yield range(start, stretch.stop)


def _kept(ops: Sequence[Op], run: range) -> dict[int, list[bool]]:
    """Which outputs must reach memory: not those overwritten within the run, nor temporaries that end with it."""
    last = ops[run[-1]].address
    goes_on = run.stop < len(ops) and ops[run.stop].address == last
    overwritten: set[Slot] = set()
    kept = {}
    for index in reversed(run):
        outputs = [_slots(port, arg) for port, arg in _pairs(ops[index])[: len(ops[index].handler.outputs)]]
        keeps_temporaries = goes_on and ops[index].address == last
        kept[index] = [
            any(slot not in overwritten and (keeps_temporaries or not _is_temporary(slot)) for slot in slots)
            for slots in outputs
        ]
        overwritten.update(*outputs)
    return kept
