"""The code around a kernel's own: the loop in which a block runs one workgroup after another, and their registers at entry.

A launch has no more blocks than the GPU holds at once. Block b of n runs workgroups b, b + n and so on.
"""

import math

from gcnasm.analysis.known_bits import KnownBits
from gcnasm.codeobject.entry_state import PACKED_ID_FIELDS, TTMP_OF_WAVE_ID, TTMP_OF_X, TTMP_OF_Y_AND_Z, entry_state
from gcnasm.emulator.backends import entry_values
from gcnasm.emulator.backends.cuda import stops, threads
from gcnasm.emulator.backends.cuda.function import PtxFunction
from gcnasm.emulator.backends.cuda.records import (
    CONSTANT_KERNARG_BYTES,
    LDS_MARGIN,
    POINTERS,
    SCRATCH_ADDRESS,
    Shape,
)
from gcnasm.emulator.backends.cuda.warp import Warp
from gcnasm.emulator.ir import U32, Bool, slots
from gcnasm.emulator.lowering import LoweredKernel
from gcnasm.emulator.semantics import control
from gcnasm.isa import registers as reg
from gcnasm.runtime.launch import AXES

START = "start"  # the labels at which a wave starts a workgroup, and goes on when it has ended
END = "end"
_DIFFERING_SGPRS = ("kernarg_preload", "workgroup_info", *(f"workgroup_id_{axis}" for axis in AXES))


def label_of(address: int) -> str:
    return f"at_{address:x}"


def barrier(fn: PtxFunction, *, is_running: bool) -> Bool:
    """Waves that have ended go on coming to barriers. It gives whether any that has not ended came to this one."""
    (any_runs,) = fn.ptx_updating(
        [fn.constant(Bool, 0)], "barrier.red.or.pred $0, 0, $1;", fn.constant(Bool, is_running)
    )
    return any_runs


def constants_at_entry(lowered: LoweredKernel, shape: Shape) -> dict[int, int]:
    """The scalar slots that are the same in every wave."""
    isa = lowered.isa
    scratch = entry_values.Scratch(SCRATCH_ADDRESS if shape.scratch_bytes else 0, shape.scratch_bytes)
    runs = [(slots.MODE, 1, lowered.survey.first_mode)]
    for name, (first, dwords) in entry_state(lowered.kernel.descriptor).sgprs.items():
        if name not in _DIFFERING_SGPRS:
            runs.append((first, dwords, entry_values.sgpr_value(name, isa, POINTERS, scratch)))
    if entry_values.is_given_flat_scratch(isa):
        runs.append((reg.FLAT_SCRATCH, 2, scratch.address))
    if not shape.has_partial_groups and math.prod(shape.block) % isa.wave_size == 0:
        runs.append((reg.EXEC, 2, isa.all_lanes))
    return {
        first + dword: (value >> (32 * dword)) & 0xFFFFFFFF for first, dwords, value in runs for dword in range(dwords)
    }


def known_ids(lowered: LoweredKernel, shape: Shape) -> dict[int, KnownBits]:
    """The bits that no work-item's id has, by register."""
    entry = entry_state(lowered.kernel.descriptor)
    possible = [(1 << (size - 1).bit_length()) - 1 for size in shape.block[: entry.id_dimensions]]
    if entry.ids_are_packed:
        possible = [sum(bits << field.low for bits, field in zip(possible, PACKED_ID_FIELDS, strict=False))]
    return {reg.V0 + number: KnownBits(zeros=~bits & 0xFFFFFFFF) for number, bits in enumerate(possible)}


def _along_axes(fn: PtxFunction, name: str) -> list[U32]:
    return [fn.of_launch(U32, name, 4 * axis) for axis in range(len(AXES))]


def _own_block(warp: Warp) -> list[U32]:
    """The size of the present workgroup. The work-items of a partial one are packed into waves as if that were the block."""
    fn = warp.fn
    sizes = [fn.constant(U32, size) for size in warp.shape.block]
    if not warp.shape.has_partial_groups:
        return sizes
    along = zip(sizes, _along_axes(fn, "work_items"), stops.group_id(fn), strict=True)
    return [size.min(total - place * size) for size, total, place in along]


def wave_count(warp: Warp) -> U32:
    width, height, depth = _own_block(warp)
    return (width * height * depth + (warp.lanes - 1)) // warp.lanes


def _keep_group_id(fn: PtxFunction, group_id: list[U32]) -> None:
    fn.order_threads()
    fn.ptx_effect("st.shared.v4.u32 [$0], {$1, $2, $3, $3};", stops.group_id_address(fn), *group_id)
    fn.order_threads()


def write_prologue(warp: Warp) -> None:
    fn = warp.fn
    warp.rounds.store(fn.constant(U32, 0))
    first = fn.ptx(U32, "mov.u32 $0, lds;")
    own = (threads.thread_number(fn) * 16).min(LDS_MARGIN - 16)
    for margin in (first, first + LDS_MARGIN + warp.memory.lds_bytes()):
        fn.ptx_effect("st.shared.v4.u32 [$0], {0, 0, 0, 0};", margin + own)
    number = fn.special("ctaid.x")
    width, height, _ = _along_axes(fn, "grid")
    _keep_group_id(fn, [number % width, number // width % height, number // width // height])
    fn.go_to(START)


def write_start(warp: Warp) -> None:
    """Call it after the kernel's blocks, so that the registers that they use are known."""
    fn = warp.fn
    warp.begin_block({})
    warp.clear()
    _set_ids(warp)
    _set_sgprs(warp)
    for slot, value in constants_at_entry(warp.lowered, warp.shape).items():
        warp.set_scalar(slot, value)
    warp.save()
    if warp.shape.has_partial_groups:
        with fn.when(fn.anywhere(threads.warp_number(fn) >= wave_count(warp))):
            fn.go_to(END)
    fn.go_to(label_of(warp.lowered.entry))


def _set_ids(warp: Warp) -> None:
    fn = warp.fn
    entry = entry_state(warp.lowered.kernel.descriptor)
    width, height, depth = _own_block(warp)
    wave = threads.warp_number(fn) & ((1 << (warp.shape.waves(warp.lanes) - 1).bit_length()) - 1)
    by_half = []
    for half in warp.halves:
        number = wave * warp.lanes + warp.lane_ids(half)
        warp.set_scalar(reg.EXEC + half, fn.ballot(number < width * height * depth))
        ids = [number % width, number // width % height, number // (width * height)][: entry.id_dimensions]
        if entry.ids_are_packed:
            ids = [sum((each << field.low for each, field in zip(ids, PACKED_ID_FIELDS, strict=False)), number.like(0))]
        by_half.append(ids)
    for register, halves in enumerate(zip(*by_half, strict=True)):
        warp.set_vector(register, halves)


def _set_sgprs(warp: Warp) -> None:
    """Those that differ between waves or launches."""
    fn = warp.fn
    isa = warp.lowered.isa
    descriptor = warp.lowered.kernel.descriptor
    entry = entry_state(descriptor)
    group_id = stops.group_id(fn)
    wave = threads.warp_number(fn)
    for axis, coordinate in zip(AXES, group_id, strict=True):
        if sgprs := entry.sgprs.get(f"workgroup_id_{axis}"):
            warp.set_scalar(sgprs.first, coordinate)
    if sgprs := entry.sgprs.get("kernarg_preload"):
        for dword in range(sgprs.dwords):
            offset = 4 * (descriptor["user_sgpr_kernarg_preload_offset"] + dword)
            warp.set_scalar(sgprs.first + dword, fn.of_launch(U32, "kernarg", min(offset, CONSTANT_KERNARG_BYTES - 4)))
    if sgprs := entry.sgprs.get("workgroup_info"):
        info = wave.like(0)
        for index in range(warp.shape.waves(warp.lanes)):
            info = (wave == index).select(wave.like(entry_values.info_of_wave(index, isa)), info)
        warp.set_scalar(sgprs.first, info | wave_count(warp))
    if isa.features.workgroup_ids_in_ttmps:
        x, y, z = group_id
        warp.set_scalar(TTMP_OF_X, x)
        warp.set_scalar(TTMP_OF_Y_AND_Z, y.low(16) | (z << 16))
        warp.set_scalar(TTMP_OF_WAVE_ID, entry_values.ttmp_of_wave(wave, entry))


def write_end(warp: Warp) -> None:
    """Waves that share nothing go on to their next workgroup without waiting for each other."""
    fn = warp.fn
    barriers = (control.barrier, control.signal_barrier, control.await_barrier)
    if warp.shape.lds_bytes != 0 or any(kind.made(op) for op in warp.flow.ops() for kind in barriers):
        with fn.forever() as loop:
            loop.exit_if(~barrier(fn, is_running=False))

    carry = fn.constant(Bool, 0)
    following = []
    for place, step, size in zip(stops.group_id(fn), _along_axes(fn, "step"), _along_axes(fn, "grid"), strict=True):
        carried = place + carry.to(U32)
        carry = carried >= size - step
        following.append(carried + carry.select(step - size, step))
    with fn.when(fn.anywhere(carry)):
        fn.give()
    _keep_group_id(fn, following)
    stops.poll(fn, warp.rounds, warp.lowered.entry)
    fn.go_to(START)
