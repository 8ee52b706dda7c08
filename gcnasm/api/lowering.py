"""A kernel as the emulator sees it: the ops of its instructions, and the code that each back end makes of those."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from gcnasm.codeobject import CodeObject, KernelInfo
from gcnasm.diagnostics import one_line
from gcnasm.emulator.backends.cpu.translator.listing import generic_module
from gcnasm.emulator.backends.cuda.flow import KernelFlow
from gcnasm.emulator.ir.ops import Op
from gcnasm.emulator.ir.printing import format_op
from gcnasm.emulator.lowering import LoweredBlock, LoweredKernel, Unsupported, lower
from gcnasm.emulator.machine.cuda_device import ptx_of, shape_of
from gcnasm.isa import isa_of
from gcnasm.runtime.launch import Launch, size3

_INSTRUCTION_WIDTH = 56  # columns, after which its source line stands
_USUAL_BLOCK = 256  # work-items
_OP_INDENT = " " * 14


class _LoweredInstruction(NamedTuple):
    """One instruction's share of a block."""

    address: int
    ops: list[Op]
    refusal: str | None = None  # why it has none, if it cannot be lowered


def lower_kernel(code: CodeObject, kernel: KernelInfo) -> LoweredKernel:
    """Lowers all that can be reached from the entry without a computed jump. The emulator must be able to load it."""
    lowered = LoweredKernel(code, kernel, isa_of(code.target, kernel.descriptor.wave_size))
    lowered.reach(lowered.entry)
    return lowered


def ops_listing(lowered: LoweredKernel) -> str:
    """Each block's instructions, with the ops of each under it. Addresses are those in the code object."""
    blocks = {start: list(_instructions_of(lowered, block)) for start, block in sorted(lowered.blocks.items())}
    constants = lowered.constant_dwords()
    lines = [f"kernel {one_line(lowered.kernel.name)}, for {lowered.code.target}"]
    for start, instructions in blocks.items():
        lines += ["", _block_title(lowered, start)]
        for address, ops, refusal in instructions:
            lines.append(_instruction_line(lowered, address))
            lines += [_OP_INDENT + format_op(op, lowered.isa, constants) for op in ops]
            if refusal:
                lines.append(f"{_OP_INDENT}the emulator cannot lower this: {refusal}")
    return "\n".join(lines)


def llvm_listing(lowered: LoweredKernel) -> str:
    """A module of LLVM IR for this computer, with the functions of each block under a comment that names it."""
    return generic_module(lowered, lambda start: _block_title(lowered, start))


def ptx_listing(lowered: LoweredKernel) -> str:
    """For workgroups of the kernel's required size, or else of the usual one. Raises KernelFault."""
    kernel = lowered.kernel
    block = size3(kernel.required_block or min(kernel.max_block or _USUAL_BLOCK, _USUAL_BLOCK), "block")
    return ptx_of(KernelFlow(lowered), shape_of(kernel, Launch((1, 1, 1), block, bytearray()), lowered.code.target))


def _block_title(lowered: LoweredKernel, start: int) -> str:
    title = f"block {start:#x} ({lowered.kernel.name_of(start)})"
    origin = lowered.code.source_map.origin(start)
    return one_line(f"{title}, from {origin}" if origin else title)


def _instructions_of(lowered: LoweredKernel, block: LoweredBlock) -> Iterator[_LoweredInstruction]:
    """A block's ops end at an instruction that cannot be lowered. It and the rest are lowered here, only to be shown."""
    ops_at: dict[int, list[Op]] = defaultdict(list)
    for op in block.ops:
        ops_at[op.address].append(op)
    has_stopped = False
    for address in block.addresses:
        has_stopped = has_stopped or address in lowered.unsupported
        yield _lower_alone(lowered, address) if has_stopped else _LoweredInstruction(address, ops_at[address])


def _lower_alone(lowered: LoweredKernel, address: int) -> _LoweredInstruction:
    inst = lowered.instruction(address)
    if inst is None:
        reason = "its bytes are no instruction" if lowered.holds_code(address) else "it is past the end of the code"
        return _LoweredInstruction(address, [], reason)
    try:
        return _LoweredInstruction(address, lower(lowered, inst, address))
    except Unsupported as error:
        return _LoweredInstruction(address, [], str(error))


def _instruction_line(lowered: LoweredKernel, address: int) -> str:
    inst = lowered.instruction(address)
    text = lowered.isa.format(inst) if inst else "(no instruction)"
    origin = lowered.code.source_map.origin(address)
    if origin:
        quoted = f"{origin}: {' '.join(origin.text.split())}" if origin.text else str(origin)
        text = f"{text:{_INSTRUCTION_WIDTH}} ; {one_line(quoted)}"
    return f"  {address:#8x}  {text}"
