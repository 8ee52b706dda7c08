"""Following the kernarg pointer, and addresses in the LDS aperture."""

import pytest

from gcnasm.analysis.pointers import pointer_uses
from tests.analysis.snippets import Snippets

# The queue's pointer is in s[0:1], and the kernarg pointer in s[2:3].
SNIPPETS = Snippets(descriptor=".amdhsa_user_sgpr_queue_ptr 1")
KERNARG_LOADS = [
    ("@use: s_load_dword s8, s[2:3], 4", True),
    ("@use: s_load_dwordx2 s[2:3], s[2:3], 0", True),
    ("s_mov_b64 s[6:7], s[2:3]; s_mov_b32 s2, 0; @use: s_load_dword s8, s[6:7], 4", True),
    ("@use: s_load_dword s8, s[0:1], 4", False),
    ("@use: s_load_dword s8, s[2:3], s4", False),
    ("@use: s_store_dword s8, s[2:3], 4", False),
    ("s_add_u32 s2, s2, 64; @use: s_load_dword s8, s[2:3], 4", False),
    ("s_cbranch_scc0 @use; s_mov_b32 s2, 0; @use: s_load_dword s8, s[2:3], 4", False),
]
ACCESS = "v_mov_b32 v3, s9; @use: flat_load_dword v1, v[2:3]"
FLAT_ACCESSES = [
    (ACCESS, False),
    (f"s_mov_b64 s[8:9], src_shared_base; {ACCESS}", True),
    (f"s_mov_b64 s[8:9], src_private_base; {ACCESS}", False),
    (f"s_getreg_b32 s9, hwreg(HW_REG_SH_MEM_BASES, 16, 16); s_lshl_b32 s9, s9, 16; {ACCESS}", True),
    (f"s_getreg_b32 s9, hwreg(HW_REG_SH_MEM_BASES, 0, 16); s_lshl_b32 s9, s9, 16; {ACCESS}", False),
    (f"s_load_dword s9, s[0:1], 0x40; {ACCESS}", True),
    (f"s_load_dwordx2 s[8:9], s[0:1], 0x3c; {ACCESS}", True),
    (f"s_load_dwordx2 s[8:9], s[0:1], 0x40; {ACCESS}", False),
    (f"s_cbranch_scc0 @past; s_mov_b64 s[8:9], src_shared_base; @past: {ACCESS}", True),
    (f"s_mov_b64 s[8:9], src_shared_base; s_mov_b32 s9, 0; {ACCESS}", False),
    (f"s_mov_b64 s[6:7], src_shared_base; v_cmp_eq_u32 s[8:9], s7, v0; {ACCESS}", False),
]


@pytest.mark.parametrize(("text", "is_kernarg"), SNIPPETS.cases(KERNARG_LOADS))
def test_whether_a_load_is_from_the_arguments(text, is_kernarg):
    piece = SNIPPETS[text]
    assert pointer_uses(piece.graph, piece.kernel).kernarg_loads == (piece.nodes("use") if is_kernarg else [])


@pytest.mark.parametrize(("text", "may_be_lds"), SNIPPETS.cases(FLAT_ACCESSES))
def test_whether_a_flat_address_may_lie_in_lds(text, may_be_lds):
    piece = SNIPPETS[text]
    assert pointer_uses(piece.graph, piece.kernel).may_be_lds == ({piece.node("use")} if may_be_lds else set())


def test_a_function_is_given_no_kernarg_pointer():
    text, _ = KERNARG_LOADS[0]
    assert pointer_uses(SNIPPETS[text].graph, None).kernarg_loads == []
