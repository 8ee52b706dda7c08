"""Which instructions a graph reaches, by which edges, and how it groups them."""

import pytest

from gcnasm.isa import registers as reg
from tests.analysis.snippets import Snippets

SNIPPETS = Snippets()


def address_of(label, register=4):
    return f"s_getpc_b64 s[{register}:{register + 1}]; s_add_u32 s{register}, s{register}, @{label}%rel32%lo+4"


EITHER = f"{address_of('a')}; {address_of('b', 6)}; s_cselect_b64 s[4:5], s[4:5], s[6:7]"
ENDS = "@a: s_endpgm; @b: s_endpgm"
# A distance is from the end of s_getpc_b64 if 4 is added to it, where it is the literal of the next instruction.
LONG = "s_getpc_b64 s[4:5]; s_add_i32 s6, @{}, 4"
JUMP = "s_add_u32 s4, s4, s6; s_addc_u32 s5, s5, 0; @jump: s_setpc_b64 s[4:5]"
EITHER_SIGN = (
    "s_cmp_ge_i32 s6, 0; s_cbranch_scc1 @up; s_abs_i32 s6, s6; s_sub_u32 s4, s4, s6; {}: s_setpc_b64 s[4:5]; "
    "@up: s_add_u32 s4, s4, s6; {}: s_setpc_b64 s[4:5]"
)
TABLE = "@a: s_branch @end; @b: s_branch @end; @c: s_branch @end; @d: s_nop 0; @e: s_nop 0"
INDEXED = f"{LONG.format('a')}; s_lshl2_add_u32 s6, s7, s6; {JUMP}"
WIDE_TABLE = ".p2align 4; @a: s_nop 0; s_branch @end; .p2align 4; @b: s_endpgm; .p2align 4; @c: s_not_b32 s6, 0"
IN_MEMORY = (
    "s_getpc_b64 s[4:5]; @base: s_and_b32 s7, s2, 4; s_add_u32 s7, s7, @distances-@base; s_load_dword s6, s[4:5], s7; "
    f"{JUMP}; @distances: .long @b-@base, @d-@base; {TABLE}"
)
# A piece, the labels that can follow `@jump`, and whether that counts as unfollowed.
JUMPS = [
    (f"@jump: s_branch @b; {ENDS}", {"b"}, False),
    (f"@jump: s_cbranch_scc0 @b; {ENDS}", {"a", "b"}, False),
    (f"@jump: s_endpgm; {ENDS}", set(), False),
    (f"@jump: s_call_b64 s[8:9], @b; {ENDS}", {"b"}, False),
    (f"{address_of('b')}; @jump: s_setpc_b64 s[4:5]; {ENDS}", {"b"}, False),
    (f"{address_of('b')}; s_sub_u32 s4, s4, 4; @jump: s_setpc_b64 s[4:5]; {ENDS}", {"a"}, False),
    (f"{address_of('b')}; s_mov_b64 s[6:7], s[4:5]; @jump: s_swappc_b64 s[8:9], s[6:7]; {ENDS}", {"b"}, False),
    (f"{EITHER}; @jump: s_setpc_b64 s[4:5]; {ENDS}", {"a", "b"}, False),
    (f"{address_of('b')}; s_add_u32 s4, s4, s2; @jump: s_setpc_b64 s[4:5]; {ENDS}", set(), True),
    (f"{address_of('b')}; s_sub_u32 s4, 4, s4; @jump: s_setpc_b64 s[4:5]; {ENDS}", set(), True),
    (f"{address_of('b', 6)}; s_cmov_b64 s[4:5], s[6:7]; @jump: s_setpc_b64 s[4:5]; {ENDS}", set(), True),
    (f"@jump: s_swappc_b64 s[8:9], s[4:5]; {ENDS}", {"a"}, True),
    (f"{LONG.format('b')}; {JUMP}; {ENDS}", {"b"}, False),
    (f"s_branch @c; @b: s_endpgm; @c: {LONG.format('b')}; {JUMP}", {"b"}, False),
    (f"s_mov_b32 s6, @b-@base; s_getpc_b64 s[4:5]; @base: {JUMP}; {ENDS}", {"b"}, False),
    (f"{LONG.format('b')}; {EITHER_SIGN.format('@other', '@jump')}; {ENDS}", {"b"}, False),
    (f"s_branch @c; @b: s_endpgm; @c: {LONG.format('b')}; {EITHER_SIGN.format('@jump', '@other')}", {"b"}, False),
    (f"s_and_b32 s7, s2, 3; {INDEXED}; {TABLE}", {"a", "b", "c", "d"}, False),
    (f"s_min_u32 s7, s2, 1; {INDEXED}; {TABLE}", {"a", "b"}, False),
    (f"s_mov_b32 s7, s2; s_cmp_gt_u32 s7, 1; s_cbranch_scc1 @end; {INDEXED}; {TABLE}", {"a", "b"}, False),
    (f"s_mov_b32 s7, s2; {INDEXED}; {TABLE}", {"a", "b", "c"}, False),
    (f"s_and_b32 s7, s2, 0xff; {INDEXED}; {TABLE}", {"a", "b", "c"}, False),
    (
        f"{LONG.format('a')}; s_lshl4_add_u32 s6, s2, s6; {JUMP}; {WIDE_TABLE}; s_nop 0; s_nop 0; s_nop 0",
        {"a", "b"},
        False,
    ),
    (f"s_mov_b32 s7, s2; {INDEXED}; @a: s_nop 0; @b: s_nop 0", set(), True),
    (IN_MEMORY, {"b", "d"}, False),
]
MANY_CALLS = SNIPPETS.add(
    ".rept 9; s_call_b64 s[8:9], @f; .endr; @last: s_call_b64 s[8:9], @f; @after: s_endpgm; "
    "@f: v_not_b32 v2, v1; s_setpc_b64 s[8:9]"
)
TWO_CALLS = SNIPPETS.add(
    "s_call_b64 s[8:9], @f; @first: s_call_b64 s[8:9], @f; @second: s_endpgm; @f: s_setpc_b64 s[8:9]"
)
RECURSION = SNIPPETS.add("s_call_b64 s[8:9], @f; s_endpgm; @f: s_call_b64 s[10:11], @f; s_setpc_b64 s[8:9]")
OPEN_ENDED = SNIPPETS.add("s_cbranch_scc0 @last; @data: .long -1; @last: s_nop 0")
LOOP = SNIPPETS.add(
    "s_nop 0; @top: s_nop 0; s_cbranch_scc0 @join; @arm: s_nop 0; @join: s_cbranch_scc1 @top; @exit: s_endpgm"
)


@pytest.mark.parametrize(("text", "targets", "is_unfollowed"), SNIPPETS.cases(JUMPS))
def test_where_a_jump_leads(text, targets, is_unfollowed):
    piece = SNIPPETS[text]
    jump = piece.node("jump")
    assert piece.labels_of(piece.graph.successors[jump]) == targets
    assert piece.graph.unfollowed == ({jump} if is_unfollowed else set())


def test_each_call_returns_to_its_own_caller():
    piece = SNIPPETS[TWO_CALLS]
    assert [piece.labels_of(piece.graph.successors[node]) for node in piece.nodes("f")] == [{"first"}, {"second"}]
    assert [node for node, is_inside in enumerate(piece.graph.in_call) if is_inside] == piece.nodes("f")


def test_a_simple_routine_is_summarised_after_its_first_calls():
    piece = SNIPPETS[MANY_CALLS]
    last = piece.node("last")
    assert len(piece.nodes("f")) < 10
    assert piece.labels_of(piece.graph.successors[last]) == {"after"}
    assert piece.graph.instructions[last].reads & reg.VGPRS == reg.span(reg.V0 + 1, 2)
    assert piece.graph.instructions[last].writes & reg.VGPRS == reg.span(reg.V0 + 2)
    assert not piece.graph.unfollowed


def test_a_recursion_is_followed_once():
    piece = SNIPPETS[RECURSION]
    outer, inner = piece.nodes("f")
    assert piece.graph.successors[outer] == [inner]
    assert piece.graph.unfollowed == {inner}


def test_a_path_can_end_at_data_or_at_the_end_of_the_function():
    piece = SNIPPETS[OPEN_ENDED]
    assert piece.graph.undecoded == {piece.labels["data"]}
    assert piece.graph.runs_off == {piece.node("last")}


def test_blocks_are_straight_lines_in_reverse_postorder():
    piece = SNIPPETS[LOOP]
    blocks = [(piece.labels_of(block.nodes[:1]), len(block.nodes)) for block in piece.graph.blocks]
    assert blocks == [(set(), 1), ({"top"}, 2), ({"arm"}, 1), ({"join"}, 1), ({"exit"}, 1)]


def test_the_forward_solver_goes_round_a_loop():
    """It finds the blocks that can run before each."""
    graph = SNIPPETS[LOOP].graph
    earlier = graph.solve_forward(frozenset(), lambda block, seen: seen | {block.order}, frozenset.union)
    assert list(earlier.values()) == [set(), *[{0, 1, 2, 3}] * 4]


def test_the_backward_solver_goes_round_a_loop():
    """It finds the blocks that can run from each on."""

    def reachable(block, at_start):
        return frozenset({block.order}).union(*(at_start[successor] for successor in block.successors))

    graph = SNIPPETS[LOOP].graph
    later = graph.solve_backward(frozenset(), reachable)
    assert [later[block] for block in graph.blocks] == [{0, 1, 2, 3, 4}, *[{1, 2, 3, 4}] * 3, {4}]
