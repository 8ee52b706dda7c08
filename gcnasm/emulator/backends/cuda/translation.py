"""Turns a whole kernel into LLVM IR for an NVIDIA GPU, one instruction after another."""

from collections import defaultdict
from collections.abc import Sequence

from gcnasm.emulator.backends.cuda import peeling, stops, workgroups
from gcnasm.emulator.backends.cuda.bodies import BODIES
from gcnasm.emulator.backends.cuda.bodies.control import FENCE
from gcnasm.emulator.backends.cuda.flow import SCALAR_MOVES, KernelFlow, is_cache_control
from gcnasm.emulator.backends.cuda.function import Module, PtxFunction
from gcnasm.emulator.backends.cuda.records import WARP, Shape
from gcnasm.emulator.backends.cuda.warp import HAS_UNFENCED_STORES, Warp
from gcnasm.emulator.ir import slots
from gcnasm.emulator.ir.ops import Op, Style
from gcnasm.emulator.lowering import LoweredBlock
from gcnasm.emulator.lowering.builder import ILLEGAL
from gcnasm.emulator.semantics import control
from gcnasm.emulator.semantics.control import Request
from gcnasm.isa import Instruction
from gcnasm.isa.hardware_registers import ModeBit
from gcnasm.isa.operations import Event

KERNEL = "kernel"  # its name in PTX

# The ops that only the CPU can run. Each reason finishes the sentence "a CUDA GPU cannot run this:".
_NO_GWS = "it has no barrier across the grid"
_NO_FORKS = "it keeps no stack of forks"
_NO_SIGNAL_COUNT = "it does not count the signals of a barrier"
_REFUSED_REQUESTS = {
    Request.INTERRUPT: "it makes no calls to the host, which printf, assert and malloc need",
    Request.GWS_INIT: _NO_GWS,
    Request.GWS_BARRIER: _NO_GWS,
}
REFUSED_OPS = {
    control.wait_while_held.name: _NO_GWS,
    control.fork.name: _NO_FORKS,
    control.join.name: _NO_FORKS,
    control.barrier_state.name: _NO_SIGNAL_COUNT,
}


def refusals(flow: KernelFlow) -> dict[int, str]:
    """Why each instruction that cannot be translated cannot, by its address.

    An illegal one, and bytes that are no instruction, are not among them. Those are faults if a wave gets there.
    """
    lowered = flow.lowered
    reasons = {}
    for op in flow.ops():
        reason = REFUSED_OPS.get(op.type.name)
        if control.request.made(op):
            reason = next((why for kind, why in _REFUSED_REQUESTS.items() if op.type.parameters == (kind,)), None)
        elif control.signal_barrier.made(op) and op.arg("is_first") != slots.DISCARD:
            reason = _NO_SIGNAL_COUNT
        elif control.unsupported.made(op) and lowered.instruction(op.address):
            reason = lowered.unsupported[op.address]
        if reason and reason != ILLEGAL:
            reasons[op.address] = reason
    return reasons


def translate(flow: KernelFlow, shape: Shape) -> Module:
    """For a kernel that has no refusals."""
    lowered = flow.lowered
    module = Module()
    fn = module.functions[KERNEL] = PtxFunction(module, KERNEL, ())
    fn.linkage = "ptx_kernel"
    fn.attributes = f'"nvvm.reqntid"="{WARP * shape.waves(lowered.isa.wave_size)}"'
    warp = Warp(fn, flow, shape, flow.facts(workgroups.known_ids(lowered, shape)))

    workgroups.write_prologue(warp)
    known_scalars = flow.known_scalars(workgroups.constants_at_entry(lowered, shape))
    peeled = peeling.rounds_to_peel(flow, known_scalars)
    for start, block in sorted(lowered.blocks.items()):
        label = workgroups.label_of(start)
        for following in range(1, peeled.get(start, 0) + 1):
            with fn.block(label):
                label = f"{workgroups.label_of(start)}_{following}"
                warp.copy_labels = {start: label}
                warp.begin_block(known_scalars[start])
                _write_block(warp, block)
        with fn.block(label):
            if start in flow.loop_heads:
                stops.poll(fn, warp.rounds, start)
            warp.copy_labels = {start: label}
            warp.begin_block(known_scalars.get(start, {}))
            _write_block(warp, block)
    with fn.block(workgroups.END):
        workgroups.write_end(warp)
    with fn.block(workgroups.START):
        workgroups.write_start(warp)
    return module


def _write_block(warp: Warp, block: LoweredBlock) -> None:
    ops_at = defaultdict(list)
    for op in block.ops:
        ops_at[op.address].append(op)
    for address in block.addresses:
        warp.begin_instruction(address)
        if warp.flow.communicates and (inst := warp.lowered.instruction(address)):
            _order_with_other_workgroups(warp, inst)
        write_ops(warp, ops_at[address])
        if address in warp.lowered.unsupported:
            return


def _order_with_other_workgroups(warp: Warp, inst: Instruction) -> None:
    """On an AMD GPU, a store that has been waited for is visible to all, and so is memory once a cache is invalidated."""
    fn = warp.fn
    isa = warp.lowered.isa
    warp.unchecked_loads.settle()
    if is_cache_control(inst):
        fn.ptx_effect(FENCE)
    elif isa.counter_of(Event.VMEM_STORE) in (isa.wait_of(inst) or ()):
        with fn.when(fn.anywhere(warp.scalar(HAS_UNFENCED_STORES) != 0)):
            fn.ptx_effect(FENCE)
        warp.set_scalar(HAS_UNFENCED_STORES, 0)


def write_ops(warp: Warp, ops: Sequence[Op]) -> None:
    """Those of one instruction."""
    for index, op in enumerate(ops):
        warp.unchecked_loads.before(op)
        if control.skip_if_vskip.made(op):
            after = index + 1 + op.arg("count")
            _write_unless_skipped(warp, ops[index + 1 : after])
            write_ops(warp, ops[after:])
            return
        if op.type.name in SCALAR_MOVES:  # so that a constant is still seen to be one
            result, source = op.args
            values = [warp.scalar(source + dword) for dword in range(SCALAR_MOVES[op.type.name])]
            for dword, value in enumerate(values):
                warp.set_scalar(result + dword, value)
        elif op.type.compute:
            warp.compute(op, warp.halves if op.type.style is Style.LANE else [0])
        else:
            BODIES[op.type.name](warp, op, *op.type.parameters)


def _write_unless_skipped(warp: Warp, ops: Sequence[Op]) -> None:
    fn = warp.fn
    runs = ~warp.scalar(slots.MODE).bit(ModeBit.VSKIP)
    warp.save()
    with fn.when(fn.anywhere(runs)):
        write_ops(warp, ops)
        warp.save()
    warp.begin_block({})
