"""Which reads of LDS need which loads to LDS to have finished.

A kernel that double-buffers always has such loads in flight, so a read needs one only where that is certain:

- The addresses of both are known for each work-item, and they overlap.
- Or else some path leads to the read on which LDS has had nothing but loads that were never waited for.

A wave can wait only for its own loads. So where the reader may be another wave, the barrier before the read needs the load.
"""

from functools import cache, cached_property
from math import prod
from typing import NamedTuple

from gcnasm.analysis.definitions import Definitions
from gcnasm.analysis.graph import Graph
from gcnasm.analysis.lane_values import Lanes, LaneValues
from gcnasm.analysis.terms import ALL_ONES
from gcnasm.codeobject import KernelInfo
from gcnasm.isa import Event, Instruction, Space, Trait
from gcnasm.isa import registers as reg

_DWORD = 4  # bytes
_MOST_WORK_ITEMS = 1024  # in a workgroup


class _Bytes(NamedTuple):
    """The LDS that an instruction touches. A set has a bit for each byte."""

    by_wave: list[int]
    by_any: int


def reads_lds(inst: Instruction) -> bool:
    access = inst.operation.memory
    return access is not None and access.space is Space.LDS and access.reads and not inst.field("gds")


def writes_lds(inst: Instruction) -> bool:
    """Whether it is a DS or flat instruction that can. Those are counted with the other LDS accesses."""
    access = inst.operation.memory
    return access is not None and access.writes and access.space in (Space.LDS, Space.FLAT) and not inst.field("gds")


def is_barrier(inst: Instruction) -> bool:
    """Whether a wave lets the others go on here. On gfx12 that is at the signal, and the wait comes later."""
    return inst.form.operation.has(Trait.ARRIVES)


class LdsLoads:
    """The loads to LDS in one function."""

    def __init__(self, graph: Graph, definitions: Definitions, kernel: KernelInfo | None) -> None:
        self._graph = graph
        self._definitions = definitions
        self._kernel = kernel
        self.nodes = graph.nodes_of(lambda form: form.loads_to_lds)
        self._bytes_of = cache(self._find_bytes)
        self._bytes_of_all = cache(self._find_bytes_of_all)
        self._reads_after = cache(self._find_reads_after)

    def needed_by(self, node: int, loads: tuple[int, ...]) -> list[int]:
        """Those of some loads that must finish before a node, which is a read or a barrier."""
        if not loads:
            return []
        reads = self._reads_after(node) if is_barrier(self._graph.instructions[node]) else [node]
        if not any(self._may_need(read, loads) for read in reads):
            return []
        return [load for load in loads if self.reader(load, node) is not None]

    def _may_need(self, read: int, loads: tuple[int, ...]) -> bool:
        """A quick test, which correct double buffering fails."""
        if read in self._starved_reads:
            return True
        loaded = self._bytes_of_all(loads)
        wanted = self._bytes_of(read) if loaded else None
        return wanted is not None and bool(wanted.by_any & loaded)

    def _find_bytes_of_all(self, loads: tuple[int, ...]) -> int:
        touched = 0
        for load in loads:
            if loaded := self._bytes_of(load):
                touched |= loaded.by_any
        return touched

    def reader(self, load: int, node: int) -> int | None:
        """The read for whose sake a load must finish before a node, which is a read itself or a barrier."""
        if not is_barrier(self._graph.instructions[node]):
            return node if self._needs(node, load, by_another_wave=False) else None
        return next((read for read in self._reads_after(node) if self._needs(read, load, by_another_wave=True)), None)

    def _needs(self, read: int, load: int, *, by_another_wave: bool) -> bool:
        loaded = self._bytes_of(load)
        wanted = None if loaded is None else self._bytes_of(read)
        if loaded is None or wanted is None:
            return read in self._starved_reads
        if not loaded.by_any & wanted.by_any:
            return False
        if not by_another_wave:
            return True
        if not (self._kernel and self._kernel.required_block):  # then only the first wave is known
            return read in self._starved_reads
        waves = range(len(loaded.by_wave))
        return any(loaded.by_wave[wave] & wanted.by_wave[other] for wave in waves for other in waves if other != wave)

    def _find_reads_after(self, barrier: int) -> list[int]:
        """Those that can come before the next barrier."""
        instructions = self._graph.instructions
        reached = self._graph.reached(
            self._graph.successors[barrier], stops_at=lambda node: is_barrier(instructions[node])
        )
        return sorted(node for node in reached if reads_lds(instructions[node]))

    @cached_property
    def _starved_reads(self) -> set[int]:
        """The reads that can come when LDS has had loads, none of them waited for, and nothing else."""
        graph = self._graph
        counter = graph.isa.counter_of(Event.VMEM_LOAD)
        others_may_write = any(map(writes_lds, set(graph.instructions)))

        def fills_lds(node: int) -> bool:
            inst = graph.instructions[node]
            return writes_lds(inst) or (others_may_write and is_barrier(inst)) or node in graph.unfollowed

        def may_end_a_load(node: int) -> bool:
            wait = graph.isa.wait_of(graph.instructions[node]) or {}
            return wait.get(counter, counter.largest) < counter.largest or fills_lds(node)

        loads = set(self.nodes)
        first_loads = loads.intersection(
            self._graph.reached([0], stops_at=lambda node: node in loads or fills_lds(node))
        )
        reached = self._graph.reached(list(first_loads), stops_at=may_end_a_load)
        return {node for node in reached if reads_lds(graph.instructions[node])}

    @cached_property
    def _lanes(self) -> LaneValues | None:
        """For the block that the kernel requires; or else for the first wave of a block with one dimension."""
        graph = self._graph
        kernel = self._kernel
        if kernel is None or graph.nodes_of(lambda form: form.operation.name == "s_set_gpr_idx_on"):
            return None
        if kernel.required_block and prod(kernel.required_block) <= _MOST_WORK_ITEMS:
            return LaneValues(graph, self._definitions, kernel, kernel.required_block)
        first_wave = min(graph.isa.wave_size, kernel.max_block or _MOST_WORK_ITEMS)
        return LaneValues(graph, self._definitions, kernel, (max(first_wave, 1), 1, 1))

    def _find_bytes(self, node: int) -> _Bytes | None:
        inst = self._graph.instructions[node]
        access = inst.operation.memory
        lanes = self._lanes
        if lanes is None or access is None or not lanes.has_every_lane(node):
            return None
        if inst.form.loads_to_lds:
            return self._loaded_bytes(inst, access.size, lanes.before(reg.M0, node))
        address = inst.operand("addr")
        if address is None or inst.operation.has(Trait.SECOND_LDS_ADDRESS):
            return None
        offsets = [inst.offset]
        if access.pair_stride:
            offsets = [inst.field(name) * access.pair_stride * access.size for name in ("offset0", "offset1")]
        return self._by_wave(lanes.before(address.code, node), offsets, access.size)

    def _loaded_bytes(self, inst: Instruction, size: int, m0: Lanes | None) -> _Bytes | None:
        """Each lane's data follows the last one's, from m0 plus the offset. See section 9.1.9 of the CDNA4 manual."""
        if m0 is None:
            return None
        isa = self._graph.isa
        stride = 4 * _DWORD if size > _DWORD else _DWORD
        address_bits = (1 << (18 if isa.features.lds_address_in_m0_has_18_bits else 16)) - 1
        starts = [(base & address_bits) + stride * (item % isa.wave_size) for item, base in enumerate(m0)]
        return self._by_wave(starts, [inst.offset], max(size, _DWORD))

    def _by_wave(self, addresses: Lanes | None, offsets: list[int], size: int) -> _Bytes | None:
        if addresses is None:
            return None
        wave_size = self._graph.isa.wave_size
        limit = self._graph.isa.target.lds_bytes
        element = (1 << size) - 1
        by_wave = []
        by_any = 0
        for first in range(0, len(addresses), wave_size):
            starts = {(base + offset) & ALL_ONES for base in addresses[first : first + wave_size] for offset in offsets}
            touched = 0
            for start in starts:
                if start < limit:
                    touched |= element << start
            by_wave.append(touched)
            by_any |= touched
        return _Bytes(by_wave, by_any)
