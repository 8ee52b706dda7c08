"""Decides which blocks are worth translating."""

import threading

import numpy as np
from numpy.typing import NDArray

from gcnasm.emulator.native.compiler import Library
from gcnasm.emulator.native.host import host
from gcnasm.emulator.native.interpreter import interpreter
from gcnasm.emulator.native.sampling import Sampler, probe
from gcnasm.emulator.native.translator import run_starts, stretches, translate
from gcnasm.emulator.program import Program, records_of
from gcnasm.emulator.semantics.control import skip_if_vskip

# Translating an op costs as much as interpreting it some tens of thousands of times. But the result is kept on disk,
# and a kernel that has run this long will run again, so the bar is set lower than that.
WARM_KERNEL = 5_000_000  # ops, over all launches
HOT_BLOCK = 2_000  # visits
SAMPLES = 32


class Tiering:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._past: dict[int, int] = {}
        self._libraries: dict[int, Library | None] = {}
        self._samplers: dict[int, tuple[Sampler, NDArray[np.void]]] = {}  # a wave may rest in one for long
        self._lock = threading.Lock()

    def record(self, visits: NDArray[np.uint64]) -> None:
        """Adds a finished worker's counts to those of earlier launches."""
        for address, count in self._cold(visits):
            self._past[address] = self._past.get(address, 0) + count

    def consider(self, visits: NDArray[np.uint64], scale: float) -> None:
        """`scale` turns one worker's counts so far into a guess at the whole launch's."""
        expected = {address: self._past.get(address, 0) + count * scale for address, count in self._cold(visits)}
        blocks = self._program.blocks
        is_warm = (
            self._libraries
            or sum(count * len(blocks[address].ops) for address, count in expected.items()) >= WARM_KERNEL
        )
        for address, count in expected.items() if is_warm else ():
            if count >= HOT_BLOCK:
                self._advance(address)

    def _advance(self, address: int) -> None:
        """A hot block is first sampled, and at a later call translated."""
        program, block = self._program, self._program.blocks[address]
        with self._lock:
            if address in self._libraries:
                return
            if address not in self._samplers and not any(op.handler is skip_if_vskip for op in block.ops):
                sampler = Sampler(block.ops, run_starts(block.ops))
                interpreter().require([probe])
                self._samplers[address] = sampler, records_of(sampler.ops)
                program.table[address // 4] = self._samplers[address][1].ctypes.data
            if address in self._samplers and self._samplers[address][0].rounds < SAMPLES and any(stretches(block.ops)):
                return
            self._libraries[address] = None  # other threads go on in the interpreter meanwhile
        if any(stretches(block.ops)):
            with program.lock:
                pairs = program.constants.items()
                dwords = {slot + half: bits >> 32 * half & 0xFFFFFFFF for bits, slot in pairs for half in (0, 1)}
            seen = self._samplers[address][0].seen(host().width) if address in self._samplers else {}
            self._libraries[address], handlers = translate(block.ops, dwords, seen)
            for index, handler in handlers.items():
                block.records["handler"][index] = handler
        program.table[address // 4] = block.records.ctypes.data

    def _cold(self, visits: NDArray[np.uint64]) -> list[tuple[int, int]]:
        addresses = [address for address in list(self._program.blocks) if address not in self._libraries]
        return list(zip(addresses, visits[[address // 4 for address in addresses]].tolist(), strict=True))
