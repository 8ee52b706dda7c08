"""From a buffer resource and a lane's index and offset to its address and range, before RDNA.

See "Buffer Addressing" and "Buffer Resource" in the manuals (Vega 8.1.5 and 8.1.8).
"""

from enum import IntEnum

from gcnasm.emulator.ir import U32, U64, Bool
from gcnasm.emulator.ir.ops import LaneContext
from gcnasm.emulator.semantics import bits
from gcnasm.emulator.semantics.registry import Number, Uniform, scalar, vector
from gcnasm.isa import resource

WHOLE_ACCESS = 16  # bytes: as many as any access moves
DWORD_BYTES = 4
LOG2_DWORD_BYTES = 2
# What the value 0 stands for in the resource's fields.
LOG2_SMALLEST_INDEX_STRIDE = 3
_LOG2_SMALLEST_ELEMENT_SIZE = 1


class Rule(IntEnum):
    """The bits of `rules`, which says what the instruction and the target do with a resource."""

    INDEXED = 0  # idxen
    TYPED = 1  # a format load or store
    HAS_ELEMENT_SIZE = 2  # gfx8, on which it is swizzling and not idxen that makes num_records count records
    SWIZZLE_NEEDS_ADD_TID = 3


class _Resource:
    """The fields of a resource's second and fourth dwords, as they apply to one instruction."""

    def __init__(self, word1: U32, word3: U32, rules: U32) -> None:
        self._word1 = word1
        self._word3 = word3
        self._rules = rules

    def has(self, rule: Rule) -> Bool:
        return self._rules.bit(int(rule))

    @property
    def add_tid(self) -> Bool:
        return self._word3.bit(resource.ADD_TID.low)

    @property
    def _data_format(self) -> U32:
        return bits.read(self._word3, resource.DATA_FORMAT)

    @property
    def is_plain(self) -> Bool:
        """Whether it is bound, and an address in it is just an offset."""
        is_linear = (self._word1 & (resource.STRIDE.mask | resource.SWIZZLE_ENABLE.mask)) == 0
        return is_linear & ~self.add_tid & (self._data_format != 0)

    @property
    def is_unbound(self) -> Bool:
        """Whether no access is made at all. See Vega manual 8.1.4. Typed accesses look at their format for themselves."""
        return (self._data_format == 0) & ~self.add_tid & ~self.has(Rule.TYPED)

    @property
    def swizzles(self) -> Bool:
        is_enabled = self._word1.bit(resource.SWIZZLE_ENABLE.low)
        return is_enabled & (self.add_tid | ~self.has(Rule.SWIZZLE_NEEDS_ADD_TID))

    @property
    def adds_lane(self) -> Bool:
        """Whether the lane's number is added to its index."""
        is_dropped = self.has(Rule.SWIZZLE_NEEDS_ADD_TID) & self.has(Rule.INDEXED) & ~self.swizzles
        return self.add_tid & ~is_dropped

    @property
    def stride(self) -> U32:
        """The bytes of a record. Where the lane is added, the data format of an untyped access is four more bits of it."""
        upper_bits = (self.adds_lane & ~self.has(Rule.TYPED)).select(self._data_format, 0)
        return bits.read(self._word1, resource.STRIDE) | (upper_bits << resource.STRIDE.width)

    @property
    def log2_index_stride(self) -> U32:
        """The index stride is how many records are swizzled together."""
        return bits.read(self._word3, resource.INDEX_STRIDE) + LOG2_SMALLEST_INDEX_STRIDE

    @property
    def log2_element_size(self) -> U32:
        """The element size is how many bytes of a swizzled record stay together."""
        stated = bits.read(self._word3, resource.ELEMENT_SIZE) + _LOG2_SMALLEST_ELEMENT_SIZE
        return self.has(Rule.HAS_ELEMENT_SIZE).select(stated, LOG2_DWORD_BYTES)

    def offset_of(self, record: U32, offset: U32) -> U32:
        """How far a byte of a record is from the start of the buffer."""
        swizzled = swizzled_offset(record, offset, self.stride, self.log2_index_stride, self.log2_element_size)
        return self.swizzles.select(swizzled, record * self.stride + offset)


def swizzled_offset(record: U32, offset: U32, stride: U32, log2_index_stride: U32, log2_element_size: U32) -> U32:
    """How far a byte of a record is from the start of a swizzled buffer."""
    group = record >> log2_index_stride
    record_in_group = record & ((1 << log2_index_stride) - 1)
    byte_in_element = offset & ((1 << log2_element_size) - 1)
    row = (group * stride + offset - byte_in_element) << log2_index_stride
    return row + (record_in_group << log2_element_size) + byte_in_element


@scalar("buffer_base")
def buffer_base(words: U64, word3: U32, offset: U32, rules: Number) -> tuple[U64, U32]:
    """The address to which lanes' offsets are added, and the distance from one dword of an access to the next."""
    buffer = _Resource((words >> 32).to(U32), word3, rules)
    spreads_dwords = buffer.swizzles & (buffer.log2_element_size <= LOG2_DWORD_BYTES)
    base = words.low(resource.BASE_ADDRESS_BITS) + offset.to(U64)
    return base, spreads_dwords.select(DWORD_BYTES << buffer.log2_index_stride, DWORD_BYTES)


@vector("buffer_offset")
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
    """Each lane's offset, and how many bytes from there are in range.

    The scalar offset counts against num_records. The gfx9 manuals leave it out, but it was measured so on gfx950 (see
    gfx9_buffer_elems_in_range in rocjitsu), and MIOpen's gfx9 kernels depend on it.
    """
    buffer = _Resource(word1, word3, rules)
    offset = vector_offset + constant
    limit = records.call("usub.sat", scalar_offset)

    def in_general() -> tuple[U32, U32]:
        is_indexed = buffer.has(Rule.INDEXED)
        has_element_size = buffer.has(Rule.HAS_ELEMENT_SIZE)
        record = index + buffer.adds_lane.select(context.lane_ids(), 0)
        counts_records = (buffer.stride != 0) & has_element_size.select(buffer.swizzles, is_indexed)
        by_records = (index < records).select(offset.like(WHOLE_ACCESS), 0)
        by_bytes = limit.call("usub.sat", index * buffer.stride + offset)
        in_range = counts_records.select(by_records, by_bytes)
        is_scratch = buffer.add_tid & ~is_indexed  # which has no range check
        in_range = is_scratch.select(in_range.like(WHOLE_ACCESS), in_range)
        return buffer.offset_of(record, offset), buffer.is_unbound.select(in_range.like(0), in_range)

    is_rare = ~buffer.is_plain
    if_plain = (offset, limit.call("usub.sat", offset))
    lane_offset, bytes_in_range = context.unless(is_rare, if_plain, in_general)
    return lane_offset, bytes_in_range
