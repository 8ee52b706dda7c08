"""The translator's LLVM IR for a whole kernel, to be read and not run. It needs no launch, and so has no profile."""

from collections.abc import Callable

from gcnasm.emulator.backends.cpu.compiler import module_text
from gcnasm.emulator.backends.cpu.float_switching import with_float_switches
from gcnasm.emulator.backends.cpu.host import host
from gcnasm.emulator.backends.cpu.translator.functions import write_function
from gcnasm.emulator.backends.cpu.translator.job import Job, SegmentPlan
from gcnasm.emulator.backends.cpu.translator.liveness import Liveness
from gcnasm.emulator.backends.cpu.translator.profiler import NOTHING_KNOWN, Profiler
from gcnasm.emulator.backends.cpu.translator.segments import compilation_units
from gcnasm.emulator.backends.cpu.translator.tiers import Tier
from gcnasm.emulator.ir import Function
from gcnasm.emulator.lowering import LoweredKernel


def generic_module(lowered: LoweredKernel, describe_block: Callable[[int], str]) -> str:
    """A module with the generic tier of every block that has been lowered.

    `describe_block` gives, from a block's address, one line of text for the comment above its functions.
    """
    fixed_mode = lowered.survey.fixed_mode
    constants = lowered.constant_dwords()
    lanes = lowered.isa.wave_size
    blocks = {address: with_float_switches(block.ops, fixed_mode) for address, block in lowered.blocks.items()}
    liveness = Liveness(blocks)

    contents: list[Function | str] = []
    for address, ops in sorted(blocks.items()):
        contents += ["", f"; {describe_block(address)}"]
        if lowered.survey.may_skip:
            contents.append("; It is left to the interpreter, since the kernel uses VSKIP.")
            continue
        large = sorted({op.type.name for op in ops if op.type.is_large})
        if large:
            contents.append(f"; The interpreter runs these between its functions: {', '.join(large)}.")
        units = compilation_units(ops)
        layout = Profiler(ops, [segment for unit in units for segment in unit], lanes, host().width).layout
        live = liveness.before_each_op(address)
        for number, unit in enumerate(units):
            plans = [SegmentPlan(segment, NOTHING_KNOWN, live[segment.tail_start]) for segment in unit]
            job = Job(address, ops, plans, Tier.GENERIC, layout, constants, fixed_mode, lanes, host().width)
            contents.append(write_function(job, f"block_{address:x}.{number}"))
    return module_text([*contents, ""], host())
