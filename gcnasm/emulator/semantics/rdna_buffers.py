"""From a buffer resource and a lane's index and offset to its address and range, on RDNA.

See "Buffer Addressing" and "Buffer Resource" in the manuals (RDNA2 8.1.5 and 8.1.8; RDNA3 and RDNA4 9.4 and 9.6).
"""

from __future__ import annotations

from enum import IntEnum

from gcnasm.emulator.ir import U32, U64, Bool
from gcnasm.emulator.ir.ops import LaneContext
from gcnasm.emulator.semantics import bits
from gcnasm.emulator.semantics.buffers import (
    DWORD_BYTES,
    LOG2_DWORD_BYTES,
    LOG2_SMALLEST_INDEX_STRIDE,
    WHOLE_ACCESS,
    swizzled_offset,
)
from gcnasm.emulator.semantics.registry import Number, Uniform, scalar, vector
from gcnasm.isa import resource

_SWIZZLES_16_BYTES = 3  # a value of SWIZZLE_SIZE
_LOG2_16_BYTES = 4
_LARGEST_STRIDE_SCALE = 3  # which is 32 times. The others are 1, 4 and 8


class Rule(IntEnum):
    """The bits of `rules`, which says what the instruction and the target do with a resource."""

    HAS_OWN_FORMAT = 0  # the instruction is a typed one, so the resource's format does not count
    CHECKS_START_OF_FIELD = 1  # this and the rest are the target's features of these names
    HAS_GFX11_FIELDS = 2
    SCALES_STRIDE = 3
    SWIZZLES_SCALAR_OFFSET = 4


class _Resource:
    """The fields of a resource's second and fourth dwords, as they apply to one instruction."""

    def __init__(self, word1: U32, word3: U32, rules: U32) -> None:
        self._word1 = word1
        self._word3 = word3
        self._rules = rules
        self.add_tid = word3.bit(resource.ADD_TID.low)
        self.bounds = bits.read(word3, resource.OOB_SELECT)
        self.log2_index_stride = bits.read(word3, resource.INDEX_STRIDE) + LOG2_SMALLEST_INDEX_STRIDE

    def has(self, rule: Rule) -> Bool:
        return self._rules.bit(int(rule))

    @property
    def is_unbound(self) -> Bool:
        """Whether no access is made at all, since the format is the invalid one."""
        stated = bits.read(self._word3, resource.FORMAT)
        stated = self.has(Rule.HAS_GFX11_FIELDS).select(stated.low(resource.FORMAT.width - 1), stated)
        return (stated == 0) & ~self.add_tid & ~self.has(Rule.HAS_OWN_FORMAT)

    @property
    def is_plain(self) -> Bool:
        """Whether it is a bound and raw one, in which an address is just an offset."""
        is_linear = (self._word1 & (resource.STRIDE.mask | resource.SWIZZLE_SIZE.mask)) == 0
        return is_linear & (self.bounds == resource.RAW_BOUNDS) & ~self.is_unbound

    @property
    def swizzles(self) -> Bool:
        has_size = bits.read(self._word1, resource.SWIZZLE_SIZE) != 0
        return self.has(Rule.HAS_GFX11_FIELDS).select(has_size, self._word1.bit(resource.SWIZZLE_ENABLE.low))

    @property
    def swizzles_scalar_offset(self) -> Bool:
        return self.swizzles & self.has(Rule.SWIZZLES_SCALAR_OFFSET)

    @property
    def log2_element_size(self) -> U32:
        is_wide = self.has(Rule.HAS_GFX11_FIELDS) & (
            bits.read(self._word1, resource.SWIZZLE_SIZE) == _SWIZZLES_16_BYTES
        )
        return is_wide.select(self._word1.like(_LOG2_16_BYTES), LOG2_DWORD_BYTES)

    @property
    def stride(self) -> U32:
        """The bytes of a record."""
        scale = self.has(Rule.SCALES_STRIDE).select(bits.read(self._word3, resource.STRIDE_SCALE), 0)
        shift = scale + (scale != 0).to(U32) + (scale == _LARGEST_STRIDE_SCALE).to(U32)
        return bits.read(self._word1, resource.STRIDE) << shift

    def bytes_in_range(self, record: U32, offset: U32, records: U32, scalar_offset: U32) -> U32:
        """How many bytes from a place in a record pass the check that OOB_SELECT names."""
        whole = offset.like(WHOLE_ACCESS)
        within_stride = self.stride.splat(offset.lanes).call("usub.sat", offset)
        whole_dwords = (within_stride + (DWORD_BYTES - 1)) & -DWORD_BYTES
        in_field = self.has(Rule.CHECKS_START_OF_FIELD).select(whole_dwords, within_stride)

        # In the raw mode the scalar offset counts against num_records, and swizzling brings the structured check back.
        limit = records.call("usub.sat", scalar_offset)
        if_swizzled = (record < limit).select(within_stride, 0)
        if_raw = (self.swizzles & (self.stride != 0)).select(if_swizzled, limit.call("usub.sat", offset))

        by_mode = {
            resource.STRUCTURED_BOUNDS: (record < records).select(in_field, 0),
            resource.INDEX_BOUNDS: (record < records).select(whole, 0),
            resource.NO_BOUNDS: (records != 0).select(whole, 0),
        }
        in_range = if_raw
        for mode, passing in by_mode.items():
            in_range = (self.bounds == mode).select(passing, in_range)
        return self.is_unbound.select(whole.like(0), in_range)


@scalar("rdna_buffer_base")
def buffer_base(words: U64, word3: U32, offset: U32, rules: Number) -> tuple[U64, U32]:
    """The address to which lanes' offsets are added, and the distance from one dword of an access to the next."""
    buffer = _Resource((words >> 32).to(U32), word3, rules)
    spreads_dwords = buffer.swizzles & (buffer.log2_element_size == LOG2_DWORD_BYTES)
    base = words.low(resource.BASE_ADDRESS_BITS) + buffer.swizzles_scalar_offset.select(offset.like(0), offset).to(U64)
    return base, spreads_dwords.select(DWORD_BYTES << buffer.log2_index_stride, DWORD_BYTES)


@vector("rdna_buffer_offset")
def buffer_offset(
    context: LaneContext,
    index: U32,
    vector_offset: U32,
    constant: Number,
    word1: Uniform,
    records: Uniform,
    word3: Uniform,
    scalar_offset: Uniform,
    rules: Number,
) -> tuple[U32, U32]:
    """Each lane's offset, and how many bytes from there are in range."""
    buffer = _Resource(word1, word3, rules)
    offset = vector_offset + constant

    def in_general() -> tuple[U32, U32]:
        record = index + buffer.add_tid.select(context.lane_ids(), 0)
        in_record = offset + buffer.swizzles_scalar_offset.select(scalar_offset, 0)
        swizzled = swizzled_offset(record, in_record, buffer.stride, buffer.log2_index_stride, buffer.log2_element_size)
        lane_offset = buffer.swizzles.select(swizzled, record * buffer.stride + offset)
        return lane_offset, buffer.bytes_in_range(record, offset, records, scalar_offset)

    if_plain = (offset, records.call("usub.sat", scalar_offset).call("usub.sat", offset))
    lane_offset, bytes_in_range = context.unless(~buffer.is_plain, if_plain, in_general)
    return lane_offset, bytes_in_range
