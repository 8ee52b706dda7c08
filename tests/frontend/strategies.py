"""Hypothesis strategies for expressions, and for small sources in the macro language."""

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

X = -12  # the value of the symbol x in expressions
_OPERANDS = ["0", "1", "7", "010", "0x1F", "0b101", "'a'", "x", "0xffffffffffffffff", "3U"]
_ANY_OPERAND_OPERATORS = ["+", "-", "*", "|", "&", "^", "!", "==", "!=", "<>", "<", "<=", ">", ">=", "&&", "||"]
_SMALL_OPERAND_OPERATORS = ["/", "%", "<<", ">>"]  # on the right of which 0 or a large number is an error

_COUNTS = ["0", "2", "5", "i & 3", "fixed", "n"]
_SIMPLE_LINES = [
    "s_nop 0",
    ".long i, n",
    "i = i + 1",
    "n = 1",
    ".set n, 0",
    "n = 4",
    ".irp name, n\n.set \\name, 0\n.endr",
]
_ARGUMENTS = ["1", "i", "(i + 1)", "i + 2", "a=n", "3 b=i", "1 2", ", 5"]


def seeded(examples):
    """Settings with which a test tries the same examples on every run, and keeps no database of them."""
    return settings(
        max_examples=examples, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
    )


def _larger_expressions(smaller):
    return st.one_of(
        st.builds("{} {} {}".format, smaller, st.sampled_from(_ANY_OPERAND_OPERATORS), smaller),
        st.builds("({} {} {})".format, smaller, st.sampled_from(_SMALL_OPERAND_OPERATORS), st.integers(1, 8)),
        st.builds("{}({})".format, st.sampled_from("-~!+"), smaller),
    )


expressions = st.recursive(st.sampled_from(_OPERANDS), _larger_expressions, max_leaves=12)


def _bodies(lines, depth):
    """One to three of these lines, or of loops and conditions around such bodies."""
    parts = [lines]
    if depth:
        inner = _bodies(lines, depth - 1)
        parts += [
            st.builds(".rept {}\n{}\n.endr".format, st.sampled_from(_COUNTS), inner),
            st.builds(".irp r, 1, 2, 3\ns_nop \\r\n{}\n.endr".format, inner),
            st.builds(".irpc r, 123\n{}\n.endr".format, inner),
            st.builds(".if i & {}\n{}\n.else\ns_nop 2\n.endif".format, st.integers(0, 3), inner),
        ]
    return st.lists(st.one_of(parts), min_size=1, max_size=3).map("\n".join)


@st.composite
def macro_sources(draw, extra_lines=()):
    """Two macros, of which the second may call the first, and a loop that may call both."""
    kinds_of_line = [
        st.sampled_from([*_SIMPLE_LINES, *extra_lines]),
        st.builds(".if i > {}\n.exitm\n.endif".format, st.integers(0, 30)),
    ]
    text = "i = 0\nfixed = 3\nn = 4\n"
    for name in ("m0", "m1"):
        body = draw(_bodies(st.one_of(kinds_of_line), depth=1))
        text += f".macro {name} a=6, b=7\n.long \\a, \\b\n{body}\n.endm\n"
        kinds_of_line.append(st.builds("{} {}".format, st.just(name), st.sampled_from(_ARGUMENTS)))
    body = draw(_bodies(st.one_of(kinds_of_line), depth=2))
    return f"{text}s_nop 0\n.rept 8\ni = i + 1\n{body}\n.endr\n"
