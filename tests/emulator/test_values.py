"""Short pieces of code, each with the value that a manual or a measurement says it leaves in v10.

The code runs in one wave. v0 is the lane, s[8:9] points to the bytes 0, 1, 2 and so on, s[12:15] is a raw buffer over
them, and there are 1,024 bytes of LDS. A `hot` case is repeated until it is translated.

A case has `code`, with semicolons between instructions, and the `source` of its value. `want` is that value for each of
its `targets`, or a table of values by target. It may give the `lane` to look at, and fields for the `descriptor`.
"""

import tomllib

import numpy as np
import pytest

import gcnasm
from tests.support import CASES, assemble_text

FRAME = """
.globl k
.p2align 8
.type k,@function
k:
  s_load_dwordx4 s[8:11], s[0:1], 0
  s_mov_b32 m0, -1
  s_waitcnt lgkmcnt(0)
  s_mov_b64 s[12:13], s[8:9]
  s_mov_b32 s14, 1024
  s_mov_b32 s15, 0x20000
  v_mov_b32 v10, 0
  s_mov_b32 s20, {rounds}
again:
{code}
  s_sub_u32 s20, s20, 1
  s_cmp_lg_u32 s20, 0
  s_cbranch_scc1 again
  s_waitcnt vmcnt(0) lgkmcnt(0)
  s_mov_b64 exec, -1
  s_mov_b64 s[12:13], s[10:11]
  s_mov_b32 s14, 256
  s_mov_b32 s15, 0x20000
  v_lshlrev_b32 v1, 2, v0
  s_nop 15
  buffer_store_dword v10, v1, s[12:15], 0 offen
  s_endpgm
.rodata
.p2align 6
.amdhsa_kernel k
{descriptor}
.end_amdhsa_kernel
"""
DESCRIPTOR = {
    "user_sgpr_kernarg_segment_ptr": 1,
    "kernarg_size": 16,
    "group_segment_fixed_size": 1024,
    "next_free_vgpr": 64,
    "next_free_sgpr": 32,
    "float_denorm_mode_32": 3,
}
HOT_ROUNDS = 1_000_000
HOT_LAUNCHES = 6
HAS_UNIFIED_REGISTERS = ("gfx90a", "gfx942", "gfx950")


def cases():
    for path in sorted((CASES / "values").glob("*.toml")):
        for case in tomllib.loads(path.read_text())["case"]:
            wanted = dict.fromkeys(case["targets"], case["want"]) if "targets" in case else case["want"]
            for target, want in wanted.items():
                yield pytest.param(case, target, want, id=f"{case['name']} [{target}]")


@pytest.mark.parametrize(("case", "target", "want"), list(cases()))
def test_a_case_gives_its_value(case, target, want):
    fields = DESCRIPTOR | case.get("descriptor", {})
    if target.startswith(HAS_UNIFIED_REGISTERS):
        fields["accum_offset"] = fields["next_free_vgpr"]
    text = FRAME.format(
        rounds=HOT_ROUNDS if case.get("hot") else 1,
        code=case["code"].replace(";", "\n"),
        descriptor="\n".join(f".amdhsa_{name} {value}" for name, value in fields.items()),
    )
    kernel = gcnasm.open_device("emu", target=target).load(assemble_text(text, target))["k"]
    for _ in range(HOT_LAUNCHES if case.get("hot") else 1):
        out = np.zeros(64, np.uint32)
        kernel(1, 64, (np.arange(1024).astype(np.uint8), out))
        assert hex(out[case.get("lane", 0)]) == hex(want)
