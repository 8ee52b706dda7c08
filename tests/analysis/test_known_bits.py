"""What is said to be known of a result holds for every value of the unknown bits."""

from hypothesis import given
from hypothesis import strategies as st

from gcnasm.analysis.known_bits import OF_OPERATOR, KnownBits
from gcnasm.analysis.terms import ARITHMETIC, Operator
from tests.frontend.strategies import seeded

DWORDS = st.integers(0, 0xFFFF_FFFF)
MASKS = st.one_of(DWORDS, st.integers(0, 32).map(lambda count: (1 << count) - 1))


@seeded(examples=500)
@given(st.sampled_from(list(OF_OPERATOR)), st.lists(st.tuples(DWORDS, MASKS), min_size=3, max_size=3))
def test_no_known_bit_is_wrong(operator, sources):
    sources = sources if operator is Operator.SELECT else sources[:2]
    result = ARITHMETIC[operator](*(value for value, _ in sources))
    known = OF_OPERATOR[operator](*(KnownBits.of(value, mask) for value, mask in sources))
    assert (result & known.zeros, ~result & known.ones) == (0, 0)


def test_a_multiple_of_12_is_aligned_to_4():
    assert OF_OPERATOR[Operator.MULTIPLY](KnownBits(), KnownBits.of(12)).alignment == 4
