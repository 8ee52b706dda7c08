"""A kernel as blocks of ops, lowered when a launch or a computed jump first reaches them."""

import ctypes
import threading
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gcnasm.codeobject import CodeObject, KernelInfo
from gcnasm.codeobject.elf import Section
from gcnasm.diagnostics import LaunchError
from gcnasm.emulator import state
from gcnasm.emulator.address_space import fresh_memory
from gcnasm.emulator.lowering import Unsupported, lower
from gcnasm.emulator.native.interpreter import interpreter
from gcnasm.emulator.ops import Floats, Handler, Op
from gcnasm.emulator.semantics import control
from gcnasm.isa import Instruction, decoder_for
from gcnasm.isa import registers as reg
from gcnasm.isa.flow import is_computed_jump, successors, transfers_control
from gcnasm.isa.immediates import hardware_field

_LONGEST_BLOCK = 4096  # instructions, so that a time-out is noticed in straight code too
_MODE_FIELDS = {
    "float_round_mode_32": 0,
    "float_round_mode_16_64": 2,
    "float_denorm_mode_32": 4,
    "float_denorm_mode_16_64": 6,
    "dx10_clamp": 8,
    "ieee_mode": 9,
    "fp16_overflow": 23,
}


class Block(NamedTuple):
    addresses: list[int]  # of its instructions
    ops: list[Op]
    records: NDArray[np.void]


class Program:
    """It is the `Setting` of lowering, too."""

    def __init__(self, code: CodeObject, kernel: KernelInfo) -> None:
        self.code, self.kernel, self.target = code, kernel, code.target
        self.first_mode = sum(kernel.descriptor[name] << bit for name, bit in _MODE_FIELDS.items())
        self._sections = [one for one in code.sections if one.is_code and one.data]
        self.code_size = max((one.address + one.size for one in self._sections), default=0)
        self.table = fresh_memory((self.code_size // 4 + 1) * 8).view(np.uint64)
        self.blocks: dict[int, Block] = {}
        self.refusals: dict[int, str] = {}
        self.constants: dict[int, int] = {}
        self.indexed: set[int] = set()
        self.lock = threading.RLock()
        self.listeners: list[Callable[[], None]] = []  # told of new constants before any block can use them
        self._decoder = decoder_for(code.target)
        self._instructions: dict[int, Instruction | None] = {}
        # A kernel that preloads arguments begins with 256 bytes for firmware that cannot, which are skipped.
        self.entry = kernel.entry + 256 * bool(kernel.descriptor["user_sgpr_kernarg_preload_length"])
        if not self.holds_code(self.entry):
            raise LaunchError(
                f"the descriptor of {kernel.name} puts its entry at {self.entry:#x}, where there is no code"
            )
        self._survey()
        self.reach(self.entry)

    def holds_code(self, address: int) -> bool:
        return self._code_at(address) is not None

    def _code_at(self, address: int) -> Section | None:
        is_possible = address % 4 == 0 and address > 0
        return next((one for one in self._sections if one.holds(address, 4)), None) if is_possible else None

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
        with self.lock:
            pairs = self.constants.items()
            return {slot + half: bits >> 32 * half & 0xFFFFFFFF for bits, slot in pairs for half in (0, 1)}

    def identity(self) -> object:
        """The same for a kernel in every process, and seldom for two kernels."""
        return self.target.name, self.kernel.name, self.code_size, self.blocks[self.entry].addresses

    def reach(self, start: int) -> None:
        """Lowers all that can be reached from an address without a computed jump."""
        with self.lock:
            reached = self._walk([start], lambda address, inst: address not in self.blocks)
            self.indexed |= self._walk(
                (address for address, inst in reached.items() if inst and inst.mnemonic == "s_set_gpr_idx_on"),
                lambda address, inst: inst is not None and inst.mnemonic != "s_set_gpr_idx_off",
            ).keys()
            leaders = {start} | set(sorted(reached)[_LONGEST_BLOCK::_LONGEST_BLOCK])
            for address, inst in reached.items():
                if inst and transfers_control(inst):
                    leaders.update(successors(inst, address))
            new = {
                one: self._lower_block(one, leaders) for one in sorted(leaders & reached.keys()) if self.holds_code(one)
            }
            interpreter().require({op.handler for _, ops in new.values() for op in ops})
            for listener in self.listeners:
                listener()
            for address, (addresses, ops) in new.items():
                self.blocks[address] = block = Block(addresses, ops, records_of(ops))
                self.table[address // 4] = block.records.ctypes.data

    def _walk(
        self, starts: Iterable[int], wanted: Callable[[int, Instruction | None], bool]
    ) -> dict[int, Instruction | None]:
        found: dict[int, Instruction | None] = {}
        pending = list(starts)
        while pending:
            address = pending.pop()
            if address not in found and wanted(address, inst := self.instruction(address)):
                found[address] = inst
                pending += successors(inst, address) if inst else ()
        return found

    def _survey(self) -> None:
        """Finds which rare states the kernel can enter, so that the rest of its code need not test for them."""
        used = {inst for inst in self._walk([self.entry], lambda address, inst: True).values() if inst}
        calls = any(map(is_computed_jump, used))
        for section in self.code.sections if calls else ():  # any word that could be an s_setreg or an s_setvskip
            words = np.frombuffer(section.data, "<u4", len(section.data) // 4 * section.is_code)
            for word in np.unique(words[np.isin(words >> 23, (0x172, 0x174)) | (words >> 16 == 0xBF10)]):
                used.update(filter(None, [self._decoder.decode(word.tobytes() + bytes(4))]))
        self.mode_can_change = any(
            inst.mnemonic.startswith("s_setreg") and hardware_field(inst.field("simm16")).register == 1 for inst in used
        )
        self.can_skip = any(inst.mnemonic == "s_setvskip" for inst in used)
        setters = [inst for inst in used if inst.writes >> reg.M0 & 1]
        self.m0_limits_lds = self.target.family == "gfx8" and (
            calls or not setters or not all(map(_opens_lds, setters))
        )

    def _lower_block(self, address: int, leaders: set[int]) -> tuple[list[int], list[Op]]:
        addresses: list[int] = []
        ops: list[Op] = []
        modes = _FloatModes(None if self.mode_can_change else self.first_mode)
        while True:
            addresses.append(address)
            inst = self.instruction(address)
            try:
                if inst is None:
                    raise Unsupported("")
                steps = self._steps(inst, address)
            except Unsupported as error:
                self.refusals[address] = str(error)
                return addresses, [*ops, Op(control.refuse, (), address)]
            if self.can_skip and not inst.mnemonic.startswith("s_"):
                ops += modes.restore(address)
                steps = [*modes.around(steps), *modes.restore(address)]
                ops += [Op(control.skip_if_vskip, (len(steps),), address), *steps]
            else:
                ops += modes.around(steps)
            if inst.mnemonic.startswith("s_setreg"):
                modes.forget()
            following = address + inst.size
            if not transfers_control(inst):
                if following not in leaders and following not in self.blocks:
                    address = following
                    continue
                ops.append(Op(control.jump, (following, 0), address))
            ops[-1:] = [*modes.restore(address), ops[-1]._replace(args=(*ops[-1].args[:-1], len(ops)))]
            return addresses, ops

    def _steps(self, inst: Instruction, address: int) -> list[Op]:
        return lower(self, inst, address)


class _FloatModes:
    """Puts in the steps that switch the host's floating-point mode. Between blocks it is that of f32."""

    def __init__(self, fixed_mode: int | None) -> None:
        self._fixed = fixed_mode
        self._current: object = self._setting(Floats.SINGLE)

    def _setting(self, kind: Floats) -> object:
        return kind if self._fixed is None else control.float_mode(kind, self._fixed)

    def _enter(self, kind: Floats, address: int) -> list[Op]:
        if kind is Floats.NONE or self._setting(kind) == self._current:
            return []
        self._current = self._setting(kind)
        return [Op(control.enter_float_mode(kind), (), address)]

    def around(self, steps: list[Op]) -> list[Op]:
        return [one for op in steps for one in (*self._enter(op.handler.floats, op.address), op)]

    def restore(self, address: int) -> list[Op]:
        return self._enter(Floats.SINGLE, address)

    def forget(self) -> None:
        self._current = None


def _opens_lds(inst: Instruction) -> bool:
    """Whether it sets m0 to a constant that limits no LDS address."""
    return inst.mnemonic == "s_mov_b32" and (inst.operands[1].constant or 0) % (1 << 32) >= 1 << 16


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
