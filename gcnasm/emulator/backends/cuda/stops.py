"""How a wave stops the launch, and notices that it has been stopped.

A warp that stops writes its STOP record and exits. The GPU then counts it out of its block's barriers, so none is stuck.
"""

from gcnasm.emulator.backends.cuda import threads
from gcnasm.emulator.backends.cuda.function import PtxFunction
from gcnasm.emulator.backends.cuda.records import STOP, Stop, offset_in
from gcnasm.emulator.ir import U32, U64, Bool, Int, Pointer

GROUP_ID_BYTES = (
    16  # for each warp, in the shared array "group_ids": the x, y and z of the workgroup that it is running
)
_ROUNDS_BETWEEN_POLLS = 256


def group_id_address(fn: PtxFunction) -> U32:
    return fn.ptx(U32, "mov.u32 $0, group_ids;") + threads.warp_number(fn) * GROUP_ID_BYTES


def group_id(fn: PtxFunction) -> list[U32]:
    zeros = [fn.constant(U32, 0)] * 4
    return fn.ptx_updating(zeros, "ld.shared.v4.u32 {$0, $1, $2, $3}, [$4];", group_id_address(fn))[:3]


def stop(
    fn: PtxFunction,
    reason: Stop | U32,
    instruction: int | U32,
    value: int | Int = 0,
    size: int | U32 = 0,
    lane: int | U32 = 0,
    *,
    is_culprit: Bool | None = None,
) -> None:
    """The record has the values of the first thread that is a culprit."""
    dwords = [fn.constant(U32, each) if isinstance(each, int) else each for each in (reason, instruction, lane, size)]
    wide = fn.constant(U64, value) if isinstance(value, int) else value.to(U64)
    helper = fn.module.helper("stop", lambda name: _write_stop(PtxFunction(fn.module, name, (Bool, U64, *[U32] * 4))))
    fn.call_helper(helper, fn.constant(Bool, 1) if is_culprit is None else is_culprit, wide, *dwords)
    fn.emit("unreachable")


def _write_stop(fn: PtxFunction) -> PtxFunction:
    is_culprit, value, *dwords = fn.arguments
    writes = fn.ballot(is_culprit).trailing_zeros() == threads.thread_number(fn)
    record = fn.of_launch(U64, "stops") + threads.warp_of_grid(fn).to(U64) * STOP.itemsize
    (earlier,) = fn.ptx_updating(
        [fn.constant(U32, 0)], "@$1 atom.global.add.u32 $0, [$2], 1;", writes, fn.of_launch(U64, "stop_count")
    )
    fn.ptx_effect(f"@$0 st.global.u64 [$1+{offset_in(STOP, 'value')}], $2;", writes, record, value)
    for index, dword in enumerate([earlier + 1, *dwords, *group_id(fn)]):  # in the order of the record's fields
        fn.ptx_effect(f"@$0 st.global.u32 [$1+{offset_in(STOP, 'order') + 4 * index}], $2;", writes, record, dword)
    fn.ptx_effect("exit;")
    return fn


def poll(fn: PtxFunction, rounds: Pointer, instruction: int) -> None:
    """Goes wherever control may go round. Now and then it looks whether the launch has been stopped."""
    count = rounds.load(U32) + 1
    rounds.store(count)
    with fn.when(fn.anywhere(count % _ROUNDS_BETWEEN_POLLS == 0), likely=False):
        (stops,) = fn.ptx_updating([count], "ld.volatile.global.u32 $0, [$1];", fn.of_launch(U64, "stop_count"))
        with fn.when(fn.anywhere(stops != 0), likely=False):
            stop(fn, Stop.ASKED, instruction)
