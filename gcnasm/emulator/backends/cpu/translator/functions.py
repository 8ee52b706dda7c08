"""Writes the function for a job: its segments in order, each with a way out to the next tier.

The function is entered as a handler, with the record of its first segment's entry probe. It leaves as a handler does
too, by a jump to the code of another record.
"""

from dataclasses import replace

from gcnasm.emulator.backends.cpu import state
from gcnasm.emulator.backends.cpu.context import Context
from gcnasm.emulator.backends.cpu.handlers import emit_wave_op
from gcnasm.emulator.backends.cpu.operands import EncodedOp
from gcnasm.emulator.backends.cpu.translator.job import Job, SegmentPlan
from gcnasm.emulator.backends.cpu.translator.segment_code import emit_segment_body
from gcnasm.emulator.backends.cpu.translator.tiers import ENTRY_RECORD
from gcnasm.emulator.backends.cpu.translator.unrolling import Unrolled, unrolled
from gcnasm.emulator.ir import Bool, Function, Pointer, Record
from gcnasm.emulator.ir.ops import Op

_FRAMELESS_OPS = 32  # a function of so few spills no registers


def write_function(job: Job, name: str) -> Function:
    context = Context.of_new_handler(name, job.lanes, job.width)
    loop = unrolled(job)
    if loop or len(job.indices) > _FRAMELESS_OPS:
        context.fn.attributes = "alignstack(64)"  # or spills are unaligned, and speed varies from process to process
    if loop:
        _emit_unrolled(context, job, loop)
    for plan in job.plans:
        _emit_segment(context, job, plan)
    last_record = job.layout.ops[job.indices[-1]]
    context.go_on(_record(context, job, last_record + 1))
    return context.fn


def _emit_unrolled(context: Context, job: Job, loop: Unrolled) -> None:
    """It leaves by the loop's branch. If a guard fails, it goes on to the code that follows, for a single round."""
    with context.fn.forever() as attempt:
        emit_segment_body(context, job._replace(ops=loop.ops), loop.plan, attempt)
        _emit_tail_op(context, loop.ops[-1], _record(context, job, job.layout.ops[-1]))


def _emit_segment(context: Context, job: Job, plan: SegmentPlan) -> None:
    fn = context.fn
    entry = _record(context, job, job.layout.entries[plan.segment])
    # Neither loop repeats. They give two places to jump forward to: the fallback, and what follows it.
    with fn.forever() as with_fallback:
        with fn.forever() as attempt:
            emit_segment_body(context, job, plan, attempt)
            with_fallback.exit_if(fn.constant(Bool, 1))
        fallback = job.tier.fallback
        if fallback is not None:
            fn.jump(Record(entry, ENTRY_RECORD)[fallback.name], context.wave.base, entry)
    for index in plan.segment.tail:
        _emit_tail_op(context, job.ops[index], _record(context, job, job.layout.ops[index]))


def _emit_tail_op(context: Context, op: Op, record: Pointer) -> None:
    """A WAVE op is given its own record, from which the wave goes on if the op stops it."""
    encoded = EncodedOp.known(context.fn, op)
    emit_wave_op(replace(context, op=record, address=encoded.address), encoded)


def _record(context: Context, job: Job, number: int) -> Pointer:
    """One of the block's records, found from that with which the function was entered."""
    distance = number - job.layout.entries[job.first_segment]
    return context.op + distance * state.OP.itemsize
