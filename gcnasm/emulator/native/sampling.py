"""What a hot block does in practice, seen by running it for a moment with a probe before some of its ops.

The translator builds on what was seen, and guards it: a wrong guess costs time, and never changes a result.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from gcnasm.emulator import state
from gcnasm.emulator.builder import U32, U64, Pointer, Record
from gcnasm.emulator.ops import NUMBER, VECTOR, Context, Op, Pattern, wave_op

# The bits that were ever set, and ever clear, in each lane's distance from the first lane in hand.
_SAMPLE = state.layout(ones=("u4", state.LANES), zeros=("u4", state.LANES), full="u4", partial="u4")
_WIDEST = 1 << 14  # bytes between lanes


class Seen(NamedTuple):
    all_on: bool = False
    pattern: Pattern | None = None


def distances(addresses: U32, width: int) -> U32:
    return addresses - addresses.shuffle([lane - lane % width for lane in range(state.LANES)])


@wave_op(VECTOR, NUMBER, NUMBER)
def probe(context: Context, addresses: Pointer, low: U32, high: U32) -> None:
    sample = Record(Pointer.at(low.to(U64) | high.to(U64) << 32), _SAMPLE)
    for full in context.fn.either(context.exec() == -1):
        sample["full" if full else "partial"] += 1
        if full:
            seen = distances(addresses.load(U32, state.LANES), context.width)
            for name, bits in (("ones", seen), ("zeros", ~seen)):
                sample.place(name).store(sample.place(name).load(U32, state.LANES) | bits)


class Sampler:
    """`ops` is the block with its probes: one before each memory op, and each op that `starts` names."""

    def __init__(self, ops: Sequence[Op], starts: Iterable[int]) -> None:
        self._indices = sorted({*starts, *(index for index, op in enumerate(ops) if op.handler.addresses is not None)})
        self._samples = np.zeros(len(self._indices), _SAMPLE)
        self.ops = list(ops)
        for number, index in reversed(list(enumerate(self._indices))):
            handler, args, address = ops[index]
            register = 0 if handler.addresses is None else args[len(handler.outputs) + handler.addresses]
            place = self._samples.ctypes.data + number * _SAMPLE.itemsize
            self.ops.insert(index, Op(probe, (register, place, place >> 32), address))

    @property
    def rounds(self) -> int:
        return int((self._samples["full"] + self._samples["partial"]).max(initial=0))

    def seen(self, width: int) -> dict[int, Seen]:
        result = {}
        for index, sample in zip(self._indices, self._samples, strict=True):
            ones, zeros = (np.bitwise_or.reduce(sample[name].reshape(-1, width)) for name in ("ones", "zeros"))
            is_steady = (
                sample["full"] and not (ones & zeros).any() and (abs(ones.view(np.int32).astype(int)) < _WIDEST).all()
            )
            all_on = sample["full"] > 16 * sample["partial"]
            result[index] = Seen(bool(all_on), tuple(ones.view(np.int32).tolist()) if is_steady else None)
        return result
