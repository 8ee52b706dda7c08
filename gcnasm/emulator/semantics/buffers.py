"""From a buffer resource and a lane's index and offset to its address and range.

See "Buffer Addressing" and "Buffer Resource" in the manuals (Vega 8.1.5 and 8.1.8).
"""

from enum import IntEnum

from gcnasm.emulator.ir import U32, U64, Bool
from gcnasm.emulator.ir.ops import LaneContext
from gcnasm.emulator.semantics.registry import Number, Uniform, scalar, vector

_UNCHECKED = 16  # bytes: as many as any access moves


class Rule(IntEnum):
    """The bits of `rules`, which says what the instruction and the target do with a resource."""

    INDEXED = 0  # idxen
    TYPED = 1  # a format load or store
    HAS_ELEMENT_SIZE = 2  # gfx8, on which it is swizzling and not idxen that makes num_records count records
    SWIZZLE_NEEDS_ADD_TID = 3


class _Resource:
    """The fields of a resource's second and fourth dwords, as they apply to one instruction."""

    def __init__(self, word1: U32, word3: U32, rules: U32) -> None:
        self._word1, self._word3, self._rules = word1, word3, rules

    def has(self, rule: Rule) -> Bool:
        return self._rules.bit(int(rule))

    @property
    def add_tid(self) -> Bool:
        return self._word3.bit(23)

    @property
    def _data_format(self) -> U32:
        return self._word3.field(15, 4)

    @property
    def is_plain(self) -> Bool:
        """Whether it is bound, and an address in it is just an offset."""
        return (self._word1 & 0xBFFF0000 == 0) & ~self.add_tid & (self._data_format != 0)

    @property
    def is_unbound(self) -> Bool:
        """No access is made. See Vega manual 8.1.4. Typed accesses look at their format for themselves."""
        return (self._data_format == 0) & ~self.add_tid & ~self.has(Rule.TYPED)

    @property
    def swizzles(self) -> Bool:
        return self._word1.bit(31) & (self.add_tid | ~self.has(Rule.SWIZZLE_NEEDS_ADD_TID))

    @property
    def adds_lane(self) -> Bool:
        is_dropped = self.has(Rule.SWIZZLE_NEEDS_ADD_TID) & self.has(Rule.INDEXED) & ~self.swizzles
        return self.add_tid & ~is_dropped

    @property
    def stride(self) -> U32:
        """Where the lane is added, the data format of an untyped access is four more bits of it."""
        more = (self.adds_lane & ~self.has(Rule.TYPED)).select(self._data_format, 0)
        return self._word1.field(16, 14) | (more << 14)

    @property
    def index_bits(self) -> U32:
        """log2 of how many records are swizzled together."""
        return self._word3.field(21, 2) + 3

    @property
    def element_bits(self) -> U32:
        """log2 of how many bytes of a swizzled record stay together."""
        return self.has(Rule.HAS_ELEMENT_SIZE).select(self._word3.field(19, 2) + 1, 2)

    def offset_of(self, record: U32, offset: U32) -> U32:
        group, place = record >> self.index_bits, record & ((1 << self.index_bits) - 1)
        in_element = offset & ((1 << self.element_bits) - 1)
        swizzled = ((group * self.stride + offset - in_element) << self.index_bits) + (place << self.element_bits)
        return self.swizzles.select(swizzled + in_element, record * self.stride + offset)


@scalar("buffer_base")
def buffer_base(words: U64, word3: U32, offset: U32, rules: Number) -> tuple[U64, U32]:
    """The address to which lanes' offsets are added, and the distance from one dword of an access to the next."""
    resource = _Resource((words >> 32).to(U32), word3, rules)
    spreads_dwords = resource.swizzles & (resource.element_bits <= 2)
    return words.low(48) + offset.to(U64), spreads_dwords.select(4 << resource.index_bits, 4)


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
    """Each lane's offset, and how many bytes from there pass the range check.

    The scalar offset counts against num_records. The gfx9 manuals leave it out, but it was measured so on gfx950 (see
    gfx9_buffer_elems_in_range in rocjitsu), and MIOpen's gfx9 kernels depend on it.
    """
    resource = _Resource(word1, word3, rules)
    offset = vector_offset + constant
    limit = records.call("usub.sat", scalar_offset)

    def in_general() -> tuple[U32, U32]:
        is_indexed, is_gfx8 = resource.has(Rule.INDEXED), resource.has(Rule.HAS_ELEMENT_SIZE)
        record = index + resource.adds_lane.select(context.lane_ids(), 0)
        counts_records = (resource.stride != 0) & is_gfx8.select(resource.swizzles, is_indexed)
        by_records = (index < records).select(offset.like(_UNCHECKED), 0)
        by_bytes = limit.call("usub.sat", index * resource.stride + offset)
        room = counts_records.select(by_records, by_bytes)
        room = (resource.add_tid & ~is_indexed).select(room.like(_UNCHECKED), room)  # scratch
        return resource.offset_of(record, offset), resource.is_unbound.select(room.like(0), room)

    place, room = context.unless(~resource.is_plain, (offset, limit.call("usub.sat", offset)), in_general)
    return place, room
