"""What went wrong in a wave, in words, at its source line."""

from dataclasses import replace

from gcnasm.diagnostics import Diagnostic, Here, Note, plural
from gcnasm.emulator.backends.address_space import SLOT_BYTES, AddressSpace
from gcnasm.emulator.backends.cpu.state import Status
from gcnasm.emulator.backends.cpu.wave_view import WaveView
from gcnasm.emulator.backends.stopped import BadAccess, FaultKind, StoppedWave
from gcnasm.emulator.instrument.carries import sum_that_lost_carry
from gcnasm.emulator.ir import slots
from gcnasm.emulator.lowering import LoweredKernel
from gcnasm.isa import Operation, Space
from gcnasm.rules import run_time

_DWORD = 4
_FOR_A_BAD_ACCESS = "check the grid, the sizes that were passed, and the mask that keeps the last lanes in range"


def finding_at(lowered: LoweredKernel, address: int, rule: str, message: str, help: str | None = None) -> Diagnostic:
    """A diagnostic at an instruction of a kernel, with a note for each inlined call that led there."""
    calls = lowered.code.source_map.inlined_calls(address)
    notes = tuple(call.origin.note(Here(f"{call.function} is called here")) for call in calls)
    return lowered.code.finding(lowered.kernel.name, lowered.kernel.entry, address, rule, message, help, notes)


def describe_fault(status: Status, wave: WaveView, space: AddressSpace) -> Diagnostic:
    """The report for a wave that has stopped with a status from which it cannot go on."""
    if status is Status.BAD_ACCESS:
        return describe_bad_access(wave.bad_access, wave, space)
    if status is Status.UNKNOWN_CODE:
        return describe_bad_jump(wave, wave.stopped_at, wave.device_address(wave.jump_target))
    return describe_cannot_run(wave, wave.stopped_at)


def describe_bad_jump(wave: StoppedWave, address: int, target: int) -> Diagnostic:
    return finding_at(wave.lowered, address, run_time.BAD_JUMP, f"{wave} jumps to {target:#x}, where there is no code")


def describe_cannot_run(wave: StoppedWave, address: int) -> Diagnostic:
    """For a wave that has reached the end of the code, bytes that are no instruction, or one that is not emulated."""
    lowered = wave.lowered
    if not lowered.holds_code(address):
        message = f"{wave} runs past the end of the code"
        return finding_at(lowered, address - _DWORD, run_time.MISSING_ENDPGM, message, "end every path with s_endpgm")
    inst = lowered.instruction(address)
    if inst is None:
        message = f"{wave} reaches bytes that are not a {lowered.isa.target.name} instruction"
        return finding_at(lowered, address, run_time.INVALID_INSTRUCTION, message)
    reason = lowered.unsupported[address]
    message = f"the emulator cannot run `{lowered.isa.format(inst)}`, which {wave} reaches: {reason}"
    return finding_at(lowered, address, run_time.NOT_EMULATED, message)


def describe_bad_access(access: BadAccess, wave: StoppedWave, space: AddressSpace) -> Diagnostic:
    inst = wave.lowered.instruction(access.instruction)
    assert inst
    who = str(wave) if inst.operation.unit.is_scalar else f"lane {access.lane} of {wave}"
    verb = "reads" if access.kind is FaultKind.READ else "writes"
    if stray := space.explain_stray(access.address):
        message = f"{inst.mnemonic} in {who} {verb} {plural(access.size, 'byte')} {stray.description}"
        return finding_at(wave.lowered, access.instruction, run_time.BAD_ACCESS, message, stray.help)
    if access.kind is FaultKind.MISALIGNED_ATOMIC:
        what = f"makes an atomic access at {access.address:#x}, which is not aligned to {access.size} bytes in memory"
    else:
        what = f"{verb} {plural(access.size, 'byte')} {_where(access, inst.operation, wave, space)}"
    message = f"{inst.mnemonic} in {who} {what}"
    if lost_carry := _lost_carry(access, f"{inst.mnemonic} in {who}", wave.lowered, space):
        return lost_carry
    return finding_at(wave.lowered, access.instruction, run_time.BAD_ACCESS, message, _FOR_A_BAD_ACCESS)


def _lost_carry(access: BadAccess, who: str, lowered: LoweredKernel, space: AddressSpace) -> Diagnostic | None:
    """The report for an address that is just 4 GB from a buffer that lies across a multiple of that, if it is."""
    if space.nearest(access.address).distance(access.address) == 0:
        return None
    for meant in (access.address + SLOT_BYTES, access.address - SLOT_BYTES):
        region = space.owner_of_slot(meant)
        if region and len(region.slots) > 1 and 0 <= meant - region.address < region.data.size:
            break
    else:
        return None
    message = (
        f"{who} misses offset {meant - region.address:,} in {region.name} by exactly 4 GB: "
        "a carry between the halves of its address was lost"
    )
    help = (
        "follow each add to a pointer's low half with s_addc_u32 or v_addc_co_u32 on its high half, and extend a negative "
        "offset by its sign; on a GPU this shows only when a buffer lies across a multiple of 4 GB, as it does under checks"
    )
    finding = finding_at(lowered, access.instruction, run_time.BAD_ACCESS, message, help)
    notes: tuple[Note, ...] = ()
    if address := sum_that_lost_carry(lowered, access.instruction):
        kernel = lowered.kernel
        notes = (lowered.code.note(kernel.name, kernel.entry, address, Here("only the low half is moved here")),)
    return replace(finding, related=finding.related + notes, variety="lost carry")


def _where(access: BadAccess, operation: Operation, wave: StoppedWave, space: AddressSpace) -> str:
    """Says where an access went, and what is wrong with that."""
    slot = access.address // SLOT_BYTES
    if slot == slots.SHARED_APERTURE:
        return _in_aperture(access, operation, "LDS", wave.lds_bytes)
    if slot == slots.PRIVATE_APERTURE:
        return _in_aperture(access, operation, "scratch", wave.scratch_bytes)
    if slot == 0:
        return f"at {access.address:#x}: the pointer is null, or has lost its upper half"
    return _near_buffer(access, space)


def _in_aperture(access: BadAccess, operation: Operation, name: str, size: int) -> str:
    if not _reaches_apertures(operation):
        return f"at {access.address:#x}, in the {name} aperture, which only flat instructions reach"
    return f"at offset {access.address % SLOT_BYTES:,} in {name}, which has {plural(size, 'byte')}"


def _reaches_apertures(operation: Operation) -> bool:
    """Flat instructions do, and so do a lane's scratch instructions, which are lowered as flat ones."""
    if operation.unit.is_scalar or operation.memory is None:
        return False
    return operation.memory.space in (Space.FLAT, Space.SCRATCH)


def _near_buffer(access: BadAccess, space: AddressSpace) -> str:
    region = space.nearest(access.address)
    offset = access.address - region.address
    buffer = f"{region.name} ({plural(region.data.size, 'byte')})"
    if offset < 0:
        return f"at {access.address:#x}, {plural(-offset, 'byte')} before the start of the nearest buffer, {buffer}"
    if offset + access.size > region.data.size:
        return f"at offset {offset:,} in the nearest buffer, {buffer}, which is past its end"
    return f"at offset {offset:,} in {buffer}, which is read-only"
