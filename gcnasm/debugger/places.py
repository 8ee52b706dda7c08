"""From the places that a user names to a kernel's instructions, and back."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from gcnasm.codeobject.source_map import Frame
from gcnasm.diagnostics import UsageError, did_you_mean, join
from gcnasm.emulator.instrument.paths import Paths
from gcnasm.emulator.lowering import LoweredKernel
from gcnasm.isa import Flow
from gcnasm.isa.flow import is_computed_jump, successors

_LINE = re.compile(r"(?:(?P<file>.+):)?(?P<line>[0-9]{1,9})")
_NUMBER = r"0[xX][0-9a-fA-F]{1,16}|0|[1-9][0-9]{0,18}"
_ADDRESS = re.compile(rf"\*\s*(?P<address>{_NUMBER})")
_LABEL = re.compile(rf"\*?\s*(?P<label>[^\s+*]*)\s*(?:\+\s*(?P<offset>{_NUMBER}))?")
_CALLS = (Flow.CALL, Flow.INDIRECT_CALL)

# Instructions by their addresses, each with the depth of the frame at which a stop there is shown. 0 is the innermost.
Sites = dict[int, int]


class Goal(NamedTuple):
    """Where a step ends: at any of these instructions, or at any but these."""

    addresses: frozenset[int]
    is_among_them: bool


NEXT_INSTRUCTION = Goal(frozenset(), is_among_them=False)


class Places:
    """The lines and labels of one kernel, with those of the functions that it may call."""

    def __init__(self, lowered: LoweredKernel) -> None:
        self._lowered = lowered
        self._source_map = lowered.code.source_map

    def find(self, place: str, file: str | None) -> Sites:
        """Takes `LINE`, `FILE:LINE`, `LABEL`, `LABEL+OFFSET` or `*ADDRESS`."""
        if match := _LINE.fullmatch(place):
            return self._at_line(match["file"] or file, int(match["line"]))
        if match := _ADDRESS.fullmatch(place):
            return self._at_address(int(match["address"], 0), place)
        if place and (match := _LABEL.fullmatch(place)):
            label = match["label"] or self._lowered.kernel.name
            if label not in self.labels:
                hint = did_you_mean(label, self.labels) or "a place is a line, a label or *ADDRESS"
                raise UsageError(f"{self._lowered.kernel.name} has no label {label}: {hint}")
            return self._at_address(self.labels[label] + int(match["offset"] or "0", 0), place)
        raise UsageError(f"a place is written as in 12, macros.inc:5, loop, loop+8 or *0x1100, and cannot be {place!r}")

    @cached_property
    def labels(self) -> dict[str, int]:
        kernel = self._lowered.kernel
        known = {**self._symbols_in_code, **self._source_map.labels()}
        found = {name: address for name, address in known.items() if address in self._addresses}
        return found | {kernel.name: kernel.entry}

    def outermost_start(self, address: int) -> int:
        """The depth of the outermost frame that begins at an instruction."""
        earlier = self._source_map.frames(address - 1)
        frames = self._source_map.frames(address)
        return max((depth for depth, frame in enumerate(frames) if frame not in earlier), default=0)

    def past(self, address: int, depth: int) -> Goal:
        """The goal of a step over all of one of an instruction's frames, and over the functions that those call."""
        frames = self._source_map.frames(address)
        inside = frozenset(self._addresses_in.get(frames[depth], [address]) if frames else [address])
        exits = set()
        for member in inside:
            inst = self._lowered.instruction(member)
            if inst and inst.operation.flow in _CALLS:
                exits.add(member + inst.size)
            elif inst is None or is_computed_jump(inst):
                return Goal(inside, is_among_them=False)
            else:
                exits.update(successors(inst, member))
        return Goal(frozenset(filter(self._lowered.holds_code, exits - inside)), is_among_them=True)

    def _at_address(self, address: int, place: str) -> Sites:
        if address == self._lowered.kernel.entry:
            address = self._lowered.entry  # which is past a prologue that only old firmware runs
        if address not in self._addresses:
            kernel = self._lowered.kernel
            raise UsageError(f"no instruction of {kernel.name} starts at {place}; its entry is *{kernel.entry:#x}")
        return {address: self.outermost_start(address)}

    def _at_line(self, file: str | None, line: int) -> Sites:
        """The first instruction of each expansion of a line. One with no code stands for the next that has some."""
        name = self._file_called(file)
        lines = self._starts[name]
        found = min((number for number in lines if number >= line), default=None)
        if found is None or line < 1:
            kernel = self._lowered.kernel.name
            raise UsageError(f"{kernel} has no code at line {line} of {name}: its last there is on line {max(lines)}")
        return lines[found]

    def _file_called(self, file: str | None) -> str:
        """By default, the one in which the kernel begins."""
        if not self._starts:
            raise UsageError(
                f"{self._lowered.code.name} has no source lines: build it with -g, or give a label or *ADDRESS"
            )
        if file is None:
            at_entry = self._source_map.frames(self._lowered.entry)
            return at_entry[-1].file if at_entry else next(iter(self._starts))
        fitting = [name for name in self._starts if os.path.abspath(name) == os.path.abspath(file)]
        fitting = fitting or [name for name in self._starts if f"/{name}".endswith(f"/{file}")]
        if len(fitting) != 1:
            raise UsageError(f"the kernel's code is in {join(self._starts)}, and {file} does not name one of those")
        return fitting[0]

    @cached_property
    def _starts(self) -> dict[str, dict[int, Sites]]:
        """By file and line, the instructions at which that line's code begins."""
        starts: dict[str, dict[int, Sites]] = {}
        earlier: list[Frame] = []
        for address, frames in self._frames.items():
            for depth, frame in enumerate(frames):
                if frame not in earlier:
                    starts.setdefault(frame.file, {}).setdefault(frame.line, {})[address] = depth
            earlier = frames
        return starts

    @cached_property
    def _addresses_in(self) -> dict[Frame, list[int]]:
        addresses = defaultdict(list)
        for address, frames in self._frames.items():
            for frame in frames:
                addresses[frame].append(address)
        return addresses

    @cached_property
    def _frames(self) -> dict[int, list[Frame]]:
        return {address: self._source_map.frames(address) for address in sorted(self._addresses)}

    @cached_property
    def _addresses(self) -> set[int]:
        """Of all the instructions that the kernel may reach. A computed jump may go anywhere but into another kernel."""
        reached = Paths(self._lowered, [self._lowered.entry]).instructions
        if not any(map(is_computed_jump, reached.values())):
            return set(reached)
        return {*reached, *self._outside_other_kernels()}

    def _outside_other_kernels(self) -> Iterator[int]:
        code = self._lowered.code
        others = {kernel.entry for kernel in code.kernels.values()} - {self._lowered.kernel.entry}
        sizes = {symbol.address: symbol.size for symbol in code.symbols if symbol.address in others}
        for section in code.sections:
            address = section.address
            while section.is_code and section.is_loaded and address < section.address + section.size:
                if sizes.get(address):
                    address += sizes[address]
                elif inst := self._lowered.instruction(address):
                    yield address
                    address += inst.size
                else:
                    address += 4

    @cached_property
    def _symbols_in_code(self) -> dict[str, int]:
        code = self._lowered.code
        return {symbol.name: symbol.address for symbol in code.symbols if 0 < symbol.section < len(code.sections)}
