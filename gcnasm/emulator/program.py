"""A kernel as blocks of ops, lowered when a launch or a computed jump first reaches them."""

import ctypes
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gcnasm.codeobject import KernelInfo
from gcnasm.codeobject.elf import Section
from gcnasm.diagnostics import LaunchError
from gcnasm.emulator import float_modes, locks, state
from gcnasm.emulator.address_space import sparse_memory
from gcnasm.emulator.float_modes import FloatMode
from gcnasm.emulator.image import Image
from gcnasm.emulator.lowering import Unsupported, lower
from gcnasm.emulator.native.interpreter import interpreter
from gcnasm.emulator.ops import Handler, Op
from gcnasm.emulator.polling import Poll, find_polls
from gcnasm.emulator.semantics import control
from gcnasm.emulator.survey import Code, Survey, walk
from gcnasm.isa import Instruction, decoder_for, features_of
from gcnasm.isa.flow import successors, transfers_control

_LONGEST_BLOCK = 4096  # instructions, so that a time-out is noticed in straight code too
_GIVE_CODE_ADDRESSES = ("s_getpc_b64", "s_swappc_b64", "s_call_b64")


class Block(NamedTuple):
    addresses: list[int]  # of its instructions
    ops: list[Op]
    records: NDArray[np.void]


class Program:
    """The blocks of one kernel that have been lowered so far. It is also the `Setting` in which they are lowered.

    `target` is the processor that runs it, which may be more particular than the one that it was built for. If code
    that is reached later breaks what the survey assumed, every block is lowered again, and `version` rises.
    """

    def __init__(self, image: Image, kernel: KernelInfo) -> None:
        self.image, self.code, self.kernel, self.target = image, image.code, kernel, image.target
        self.code_size = image.code_size
        self.table = sparse_memory((self.code_size // 4 + 1) * 8).view(np.uint64)
        self.blocks: dict[int, Block] = {}
        self.version = 0
        self.refusals: dict[int, str] = {}
        self.constants: dict[int, int] = {}
        self.polls: dict[int, Poll] = {}  # by the address of the branch
        self.listeners: list[Callable[[], None]] = []  # told of new constants before any block can use them
        self._decoder = decoder_for(self.code.target)
        self._instructions: dict[int, Instruction | None] = {}
        self._replaced: list[Block] = []  # a wave may still be in one
        # A kernel that preloads arguments begins with 256 bytes for firmware that cannot, which are skipped.
        self.entry = kernel.entry + 256 * bool(kernel.descriptor["user_sgpr_kernarg_preload_length"])
        if not self.holds_code(self.entry):
            raise LaunchError(
                f"the descriptor of {kernel.name} puts its entry at {self.entry:#x}, where there is no code"
            )
        if kernel.descriptor["user_sgpr_dispatch_ptr"]:  # the packet leads to the descriptor, and that to the code
            image.copy_code()
        with locks.CODE:
            reached = self._not_yet_lowered(self.entry)
            self.survey = Survey.at_entry(kernel.descriptor, features_of(self.target), reached)
            self._add_blocks(self.entry, reached)

    def holds_code(self, address: int) -> bool:
        return self._code_at(address) is not None

    def _code_at(self, address: int) -> Section | None:
        sections = self.image.code_sections if address % 4 == 0 and address > 0 else []
        return next((section for section in sections if section.holds(address, 4)), None)

    def instruction(self, address: int) -> Instruction | None:
        if address not in self._instructions:
            section = self._code_at(address)
            self._instructions[address] = (
                self._decoder.decode(section.data, address - section.address) if section else None
            )
        return self._instructions[address]

    def address_of(self, op: int) -> int:
        """The instruction to which an op belongs, given the op's place in host memory."""
        return ctypes.c_uint32.from_address(op + state.offset_of(state.OP, "address")).value

    def constant(self, bits: int) -> int:
        if bits not in self.constants and 2 * len(self.constants) >= state.CONSTANT_SLOTS:
            raise Unsupported(f"the kernel has more than {len(self.constants):,} different constants")
        return self.constants.setdefault(bits, state.SCALAR_SLOTS + 2 * len(self.constants))

    def constant_dwords(self) -> dict[int, int]:
        """What each scalar slot of the constants holds."""
        with locks.CODE:
            pairs = self.constants.items()
            return {slot + half: bits >> 32 * half & 0xFFFFFFFF for bits, slot in pairs for half in (0, 1)}

    def identity(self) -> object:
        """The same for a kernel in every process, and seldom for two kernels."""
        return self.target.name, self.kernel.name, self.code_size, self.blocks[self.entry].addresses

    def reach(self, start: int) -> None:
        """Lowers all that can be reached from an address without a computed jump."""
        with locks.CODE:
            reached = self._not_yet_lowered(start)
            self._adopt(self.survey.including(reached, self._instructions, features_of(self.target)))
            self._add_blocks(start, reached)

    def allow_for_mode(self, mode: int) -> None:
        """After s_setreg has turned on GPR indexing or VSKIP."""
        with locks.CODE:
            self._adopt(self.survey.having_seen(mode))

    def _not_yet_lowered(self, start: int) -> Code:
        return walk([start], self.instruction, lambda address, inst: address not in self.blocks)

    def _adopt(self, survey: Survey) -> None:
        """Takes a wider survey, and lowers again the blocks for which that matters."""
        old, self.survey = self.survey, survey
        newly_indexed = survey.indexed - old.indexed
        is_otherwise_same = replace(survey, indexed=old.indexed) == old
        if is_otherwise_same and not (newly_indexed and self._has_lowered_any(newly_indexed)):
            return
        self._replaced += self.blocks.values()
        self.version += 1
        self._install({start: block.addresses for start, block in self.blocks.items()})

    def _has_lowered_any(self, addresses: frozenset[int]) -> bool:
        return any(not addresses.isdisjoint(block.addresses) for block in self.blocks.values())

    def _add_blocks(self, start: int, reached: Code) -> None:
        self.polls |= {poll.branch: poll for poll in find_polls(reached)}
        leaders = {start} | set(sorted(reached)[_LONGEST_BLOCK::_LONGEST_BLOCK])
        for address, inst in reached.items():
            if inst and (transfers_control(inst) or self.survey.unforeseen_mode_bits(inst)):
                leaders.update(successors(inst, address))
            if inst and inst.mnemonic in _GIVE_CODE_ADDRESSES:
                self.image.copy_code()
        starts = [address for address in sorted(leaders & reached.keys()) if self.holds_code(address)]
        self._install({address: self._extent(address, leaders) for address in starts})

    def _extent(self, address: int, leaders: Collection[int]) -> list[int]:
        """The addresses of the instructions in the block that starts here."""
        addresses = [address]
        while (inst := self.instruction(address)) and not transfers_control(inst):
            address += inst.size
            if address in leaders or address in self.blocks:
                break
            addresses.append(address)
        return addresses

    def _install(self, extents: dict[int, list[int]]) -> None:
        lowered = {start: self._lower_block(addresses) for start, addresses in extents.items()}
        interpreter().require({op.handler for ops in lowered.values() for op in ops})
        for listener in self.listeners:
            listener()
        for start, ops in lowered.items():
            self.blocks[start] = block = Block(extents[start], ops, records_of(ops))
            self.table[start // 4] = block.records.ctypes.data

    def _lower_block(self, addresses: list[int]) -> list[Op]:
        ops: list[Op] = []
        modes = _FloatModes(self.survey.fixed_mode)
        for address in addresses:
            inst = self.instruction(address)
            try:
                if inst is None:
                    raise Unsupported("")
                steps = self._steps(inst, address)
            except Unsupported as error:
                self.refusals[address] = str(error)
                return [*ops, Op(control.refuse, (), address)]
            if poll := self.polls.get(address):
                ops += [
                    *modes.restore(address),
                    Op(control.give_way(inst.mnemonic), (poll.reads_global_memory,), address),
                ]
            if self.survey.may_skip and not inst.mnemonic.startswith("s_"):
                ops += modes.restore(address)
                steps = [*modes.around(steps), *modes.restore(address)]
                ops += [Op(control.skip_if_vskip, (len(steps),), address), *steps]
            else:
                ops += modes.around(steps)
            if inst.mnemonic.startswith("s_setreg"):
                modes.forget()
            if unforeseen := self.survey.unforeseen_mode_bits(inst):
                ops.append(Op(control.stop_if_mode_has, (unforeseen,), address))
        assert inst
        if not transfers_control(inst):
            ops.append(Op(control.jump, (address + inst.size, 0), address))
        last = ops.pop()
        return [*ops, *modes.restore(address), last._replace(args=(*last.args[:-1], len(ops) + 1))]

    def _steps(self, inst: Instruction, address: int) -> list[Op]:
        return lower(self, inst, address)


class _FloatModes:
    """Puts in the steps that switch the host's floating-point mode. Between blocks it is that of f32."""

    def __init__(self, fixed_mode: int | None) -> None:
        self._fixed = fixed_mode
        self._current: object = self._setting(float_modes.SINGLE)

    def _setting(self, kind: FloatMode) -> object:
        return kind if self._fixed is None else kind.setting(self._fixed)

    def _enter(self, kind: FloatMode | None, address: int) -> list[Op]:
        if kind is None or self._setting(kind) == self._current:
            return []
        self._current = self._setting(kind)
        return [Op(control.enter_float_mode(kind), (), address)]

    def around(self, steps: list[Op]) -> list[Op]:
        return [one for op in steps for one in (*self._enter(op.handler.floats, op.address), op)]

    def restore(self, address: int) -> list[Op]:
        return self._enter(float_modes.SINGLE, address)

    def forget(self) -> None:
        self._current = None


def records_of(ops: list[Op]) -> NDArray[np.void]:
    addresses: dict[Handler, int] = {op.handler: interpreter().address(op.handler.name) for op in ops}
    count = state.OP["args"].shape[0]
    rows = [
        (
            addresses[handler],
            address,
            [*(port.encode(arg) for port, arg in zip(handler.ports, args, strict=True)), *[0] * (count - len(args))],
        )
        for handler, args, address in ops
    ]
    return np.array(rows, state.OP)
