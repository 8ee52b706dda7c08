"""SIMD moves between host memory and a chunk of lanes. Nothing here checks an address.

A lane pattern says how far each lane's bytes are from those of the first lane. Where it is known, a few wide moves and
shuffles take the place of a move for each lane. Data is a list of vectors: the lanes' first dwords, their second, and
so on. A quad is four neighbouring elements of a vector, within which a host shuffles most cheaply.
"""

from collections.abc import Sequence

from gcnasm.emulator.backends.cpu.context import Pattern
from gcnasm.emulator.ir import F32, U32, U64, Pointer
from gcnasm.emulator.ir.values import V, integer
from gcnasm.emulator.semantics.memory import dwords_in

_SHORTEST_MEAN_STRIP = 4  # lanes; with shorter strips, a store for each lane is as good

# Choices from two quads, of which the first has elements 0 to 3, and the second 4 to 7.
_EVEN = (0, 2, 4, 6)
_ODD = (1, 3, 5, 7)
_LOW_INTERLEAVED = (0, 4, 1, 5)
_HIGH_INTERLEAVED = (2, 6, 3, 7)
_LOW_PAIRS = (0, 1, 4, 5)
_HIGH_PAIRS = (2, 3, 6, 7)


def side_by_side(width: int, size: int) -> Pattern:
    """The pattern in which each lane's bytes follow those of the lane before."""
    return tuple(range(0, width * size, size))


def is_one_load(pattern: Pattern) -> bool:
    """Whether a dword for each lane is a plain vector, or one value for all."""
    return not any(pattern) or pattern == side_by_side(len(pattern), 4)


def concatenate(vectors: list[V]) -> V:
    """Vectors of one length, end to end. Their number is a power of two."""
    while len(vectors) > 1:
        pairs = zip(vectors[::2], vectors[1::2], strict=True)
        vectors = [first.shuffle(range(2 * first.lanes), second) for first, second in pairs]
    return vectors[0]


def load_lanes(pointers: Sequence[Pointer], size: int, *, fixed: bool = False) -> list[U32]:
    """Loads `size` bytes from each lane's own pointer. `fixed` is as for Pointer.load.

    A lane's bytes are loaded whole and then transposed, which is much faster than a gather for each dword.
    """
    if size <= 4:
        elements = [pointer.load(integer(8 * size)) for pointer in pointers]
        return [pointers[0].fn.vector(elements).to(U32)]
    if size == 8:
        return _load_two_dwords(pointers)
    if size == 12:
        return load_lanes(pointers, 8) + load_lanes([pointer + 8 for pointer in pointers], 4)
    rows = [concatenate([pointer.load(F32, 4, fixed=fixed) for pointer in pointers[row::4]]) for row in range(4)]
    return [dword.view(U32) for dword in _transpose_quads(rows)]


def _load_two_dwords(pointers: Sequence[Pointer]) -> list[U32]:
    fn = pointers[0].fn
    width = len(pointers)
    loaded = [pointer.load(U64) for pointer in pointers]
    # Of every four lanes, the first two fill a quad of one vector, and the last two the same quad of another.
    front = fn.vector([loaded[lane] for lane in range(width) if lane % 4 < 2]).regroup(F32, width)
    back = fn.vector([loaded[lane] for lane in range(width) if lane % 4 >= 2]).regroup(F32, width)
    return [_shuffle_quads(front, back, order).view(U32) for order in (_EVEN, _ODD)]


def store_lanes(pointers: Sequence[Pointer], size: int, data: Sequence[U32]) -> None:
    """Stores `size` bytes to each lane's own pointer. Where lanes overlap, the highest wins."""
    if size <= 4:
        for lane, pointer in enumerate(pointers):
            pointer.store(data[0].lane(lane).to(integer(8 * size)))
        return
    four_dwords = [data[dword % len(data)].view(F32) for dword in range(4)]  # those past the size are not stored
    rows = _transpose_quads(four_dwords)
    for lane, pointer in enumerate(pointers):
        quad, row = divmod(lane, 4)
        pointer.store(rows[row].shuffle(range(4 * quad, 4 * quad + len(data))))


def load_pattern(first: Pointer, pattern: Pattern, size: int, *, fixed: bool = False) -> list[U32]:
    """Loads `size` bytes for each lane, given the first lane's pointer."""
    width = len(pattern)
    dwords = range(dwords_in(size))
    is_side_by_side = pattern == side_by_side(width, size)
    element = integer(8 * min(size, 4))
    if size <= 4 and is_side_by_side:
        return [first.load(element, width).to(U32)]
    if not any(pattern):
        return [(first + 4 * dword).load(element).to(U32).splat(width) for dword in dwords]

    lowest = min(pattern)
    window_dwords = (max(pattern) + size - lowest) // 4
    is_in_dwords = size >= 4 and all(distance % 4 == 0 for distance in pattern)
    if not is_in_dwords or window_dwords > _widest_window(width):
        return load_lanes([first + distance for distance in pattern], size, fixed=fixed)
    window = (first + lowest).load(U32, window_dwords, fixed=fixed)
    if size == 16 and is_side_by_side:
        return _deinterleave(window)
    return [window.shuffle([(distance - lowest) // 4 + dword for distance in pattern]) for dword in dwords]


def store_pattern(first: Pointer, pattern: Pattern, size: int, data: Sequence[U32]) -> None:
    """Stores `size` bytes for each lane, given the first lane's pointer."""
    width = len(pattern)
    strips = strips_of(pattern) if size == 4 else []
    fits_a_window = size != 12 and len(data) * width <= _widest_window(width)
    if strips:
        for lanes in strips:
            (first + pattern[lanes[0]]).store(data[0].shuffle(lanes))
    elif pattern != side_by_side(width, size) or not fits_a_window:
        store_lanes([first + distance for distance in pattern], size, data)
    elif size <= 4:
        first.store(data[0].to(integer(8 * size)))
    else:
        window = concatenate([dword.view(F32) for dword in data])
        interleaved = [dword * width + lane for lane in range(width) for dword in range(len(data))]
        first.store(window.shuffle(interleaved))


def strips_of(pattern: Pattern) -> list[list[int]]:
    """The lanes of a dword access in the order of their addresses, cut at each gap.

    Each strip takes one vector store. None are given if lanes overlap, or if the strips are short.
    """
    strips: list[list[int]] = []
    end = None  # of the last strip
    for lane in sorted(range(len(pattern)), key=pattern.__getitem__):
        if end is None or pattern[lane] > end:
            strips.append([lane])
        elif pattern[lane] == end:
            strips[-1].append(lane)
        else:
            return []
        end = pattern[lane] + 4
    return strips if _SHORTEST_MEAN_STRIP * len(strips) <= len(pattern) else []


def _widest_window(width: int) -> int:
    """How many dwords are better moved whole and shuffled than moved lane by lane. Wide vectors shuffle freely."""
    return width * width // 4


def _deinterleave(window: U32) -> list[U32]:
    """The four dwords of each lane, from a window in which lanes lie side by side.

    It takes two rounds of shuffles of two vectors each, which is fewer shuffles than LLVM finds.
    """
    width = window.lanes // 4
    half = width // 2
    low_lanes = window.shuffle(range(2 * width))
    high_lanes = window.shuffle(range(2 * width, 4 * width))

    # The first round takes two dwords from half of the lanes: all those lanes' first, and then their second.
    pairs = []
    for first_dword in (0, 2):
        order = [4 * lane + dword for dword in (first_dword, first_dword + 1) for lane in range(half)]
        pairs.append((low_lanes.shuffle(order), high_lanes.shuffle(order)))

    # The second joins the two halves of each dword.
    dwords = []
    for of_low_lanes, of_high_lanes in pairs:
        for start in (0, half):
            order = [*range(start, start + half), *range(width + start, width + start + half)]
            dwords.append(of_low_lanes.shuffle(order, of_high_lanes))
    return dwords


def _shuffle_quads(first: F32, second: F32, order: Sequence[int]) -> F32:
    """Makes the same choice from each quad of two vectors."""
    picks = []
    for quad_start in range(0, first.lanes, 4):
        for choice in order:
            vector, element = divmod(choice, 4)
            picks.append(vector * first.lanes + quad_start + element)
    return first.shuffle(picks, second)


def _transpose_quads(rows: Sequence[F32]) -> list[F32]:
    """Takes the same quad of four vectors as a 4x4 matrix, and transposes each such matrix."""
    interleaved = [
        (_shuffle_quads(rows[0], rows[1], order), _shuffle_quads(rows[2], rows[3], order))
        for order in (_LOW_INTERLEAVED, _HIGH_INTERLEAVED)
    ]
    return [_shuffle_quads(upper, lower, order) for upper, lower in interleaved for order in (_LOW_PAIRS, _HIGH_PAIRS)]
