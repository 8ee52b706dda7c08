"""The checks on addresses: lost carries, offsets that wrap, alignment, and reads far outside LDS."""

import resource

import pytest

import gcnasm
from gcnasm.runtime.host_memory import sparse_memory
from tests.emulator.checking import checked, rules_of
from tests.emulator.short_kernels import STORE, WAIT_LGKM, line_of, text_of
from tests.support import gcnasm_command, kernel_source, write
from tools.opencl import compile_kernel

LOAD = "global_load_dword v2, v1, s[4:5]"
LOAD_BY_PAIR = "global_load_dword v2, v[6:7], off"
ADD_SCALAR = f"s_add_u32 s4, s4, s8|s_addc_u32 s5, s5, 0|{LOAD}"
ADD_VECTOR = f"v_mov_b32 v7, s5|v_add_co_u32 v6, vcc, s4, v3|v_addc_co_u32 v7, vcc, 0, v7, vcc|{LOAD_BY_PAIR}"
RESOURCE = "s_mov_b64 s[12:13], s[4:5]|s_mov_b32 s14, 4096|s_mov_b32 s15, 0x20000"


def test_buffers_lie_across_4_gb_only_under_checks_and_keep_hips_alignment():
    address = gcnasm.open_device("emu", check=True).empty(1000).address
    assert address % 256 == 0
    assert address >> 32 != (address + 3999) >> 32
    assert gcnasm.open_device("emu").empty(1000).address % (1 << 32) == 0


@pytest.mark.parametrize("access", [LOAD, STORE.replace("v2", "v0"), "s_load_dword s8, s[4:5], 0"])
def test_the_bytes_just_before_such_a_buffer_are_out_of_bounds(access):
    (found,) = checked(f"s_sub_u32 s4, s4, 4|s_subb_u32 s5, s5, 0|{access}")
    assert "4 bytes before the start" in found.message


@pytest.mark.parametrize(
    ("body", "carry"),
    [
        (f"s_add_u32 s8, 256, 256|s_add_u32 s4, s4, s8 ; here|{{}}|{LOAD}", "s_addc_u32 s5, s5, 0"),
        (
            f"s_add_u32 s4, s4, 512 ; here|{{}}|s_add_u32 s8, 4, 4|{ADD_SCALAR}",  # the nearer sums are not to blame
            "s_addc_u32 s5, s5, 0",
        ),
        (
            f"v_mov_b32 v7, s5|v_add_co_u32 v6, vcc, s4, v1 ; here|{{}}|{LOAD_BY_PAIR}",
            "v_addc_co_u32 v7, vcc, 0, v7, vcc",
        ),
        (
            f"{RESOURCE}|s_add_u32 s12, s12, 512 ; here|{{}}|buffer_load_dword v2, v1, s[12:15], 0 offen",
            "s_addc_u32 s13, s13, 0",
        ),
        ("s_add_u32 s4, s4, 512 ; here|{}|s_load_dword s8, s[4:5], 0", "s_addc_u32 s5, s5, 0"),
    ],
)
def test_a_lost_carry_is_explained_with_its_add(body, carry):
    faulty = body.format("")
    (found,) = checked(faulty)
    assert (found.rule, found.variety) == ("bad-access", "lost carry")
    assert [note.line for note in found.related] == [line_of(faulty, "here")]
    assert checked(body.format(carry)) == []


def checked_with_13_gb(body):
    return checked(f"s_mov_b32 s9, 0x40000000|v_mov_b32 v9, s9|{body}", target="gfx942", buffer=sparse_memory(13 << 30))


@pytest.mark.parametrize(
    "body",
    [
        f"s_lshl_b32 s8, s9, 2 ; here|{ADD_SCALAR}",
        f"s_mul_i32 s8, s9, 8 ; here|s_add_i32 s8, s8, 64|{ADD_SCALAR}",
        f"s_mov_b32 s8, 0|.rept 4|s_add_u32 s8, s8, s9 ; here|.endr|{ADD_SCALAR}",
        f"v_lshl_add_u32 v1, v9, 2, v1 ; here|{LOAD}",
        f"v_mul_lo_u32 v3, v9, 4 ; here|s_mov_b64 vcc, -1|v_cndmask_b32 v3, 0, v3, vcc|{ADD_VECTOR}",
        f"v_mad_u64_u32 v[4:5], vcc, v9, 4, 0 ; here|v_mov_b32 v3, v4|{ADD_VECTOR}",
        f"v_mov_b32 v3, 0x10000|v_mad_u32_u24 v3, v3, v3, v1 ; here|{ADD_VECTOR}",
        f"v_lshlrev_b32 v4, 2, v9 ; here|v_mov_b32 v5, 0|v_lshl_add_u64 v[6:7], v[4:5], 1, s[4:5]|{LOAD_BY_PAIR}",
        f"{RESOURCE}|s_lshl_b32 s8, s9, 2 ; here|buffer_load_dword v2, v1, s[12:15], s8 offen",
        "v_lshlrev_b32 v3, 2, v9 ; here|v_readfirstlane_b32 s8, v3|s_load_dword s10, s[4:5], s8",
    ],
)
def test_an_offset_that_wraps_is_reported_where_it_does(body):
    (found,) = checked_with_13_gb(body)
    assert (found.rule, found.line) == ("offset-wraps", line_of(f"||{body}", "here"))


@pytest.mark.parametrize(
    "body",
    [
        f"s_mov_b32 s8, -64|s_add_u32 s8, s8, 128|{ADD_SCALAR}",
        f"v_sub_u32 v3, 0, v1|v_lshlrev_b32 v3, 1, v3|v_add_u32 v1, 2048, v3|{LOAD}",
        f"s_mov_b64 s[10:11], -64|s_add_u32 s8, s10, 128|{ADD_SCALAR}",
        f"s_mul_i32 s8, s9, 5|s_and_b32 s8, s8, 0xffc|{ADD_SCALAR}",  # a hash
        f"s_mul_i32 s8, s9, 4|s_mul_hi_u32 s10, s9, 4|s_add_u32 s4, s4, s8|s_addc_u32 s5, s5, s10|{LOAD}",
        f"v_mad_u64_u32 v[6:7], vcc, v9, 4, s[4:5]|{LOAD_BY_PAIR}",
        f"{RESOURCE}|v_mov_b32 v3, 0x90000000|v_lshlrev_b32 v3, 1, v3|buffer_load_dword v2, v3, s[12:15], 0 offen",
        f"s_lshl_b32 s8, s9, 2|s_mov_b32 s8, 64|{ADD_SCALAR}",
    ],
)
def test_an_offset_that_is_negative_masked_wide_or_out_of_range_is_not(body):
    assert checked_with_13_gb(body) == []


GATHER = """
kernel void k(global char *buffer, INDEX stride) {
  int id = __builtin_amdgcn_workitem_id_x();
  unsigned hash = (id + 77) * 0x9E3779B1u;
  buffer[(INDEX)(id + 1) * stride + id] = buffer[(hash ^ hash >> 15) % 1000 + 4096];
}
"""


@pytest.mark.parametrize("target", ["gfx803", "gfx906", "gfx942"])
def test_a_compiled_index_wraps_only_if_it_has_32_bits(target):
    device = gcnasm.open_device("emu", check=True)
    arguments = (sparse_memory(40 << 30), 0x50000000)
    device.load(compile_kernel(GATHER, target, "-DINDEX=long"))["k"](1, 8, arguments)
    with pytest.raises(gcnasm.KernelFault) as fault:
        device.load(compile_kernel(GATHER, target, "-DINDEX=unsigned"))["k"](1, 8, arguments)
    assert rules_of(fault.value.diagnostics) == {"offset-wraps"}


def test_a_large_array_of_zeros_is_not_touched_by_printing_repeats_or_checks(tmp_path):
    path = write(tmp_path, kernel_source(text_of(STORE.replace("v2", "v0")), ["int*"]))
    command = ("run", path, "--target", "gfx906", "--block", "64", "--check", "--repeat", "2", "zeros:i32:10000000000")
    largest_before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    result = gcnasm_command(*command)
    assert "p0 = [0 1 2 ... 0 0 0]" in result.stdout
    assert resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss <= max(largest_before, 1 << 20)  # in KB
    assert "--save writes at most 2 GB" in gcnasm_command(*command, "--save", f"p0={tmp_path / 'y.npy'}").stderr


@pytest.mark.parametrize(
    ("access", "offset", "targets"),
    [
        ("ds_read_b32 v2, v3", 2, {"gfx803"}),
        ("ds_read_b64 v[4:5], v3", 4, {"gfx803"}),
        ("ds_read_b96 v[4:6], v3 offset:4", 8, {"gfx803"}),
        ("ds_read2_b32 v[4:5], v3 offset0:1 offset1:2", 4, set()),
        ("ds_read_u16 v2, v3 offset:1", 1, set()),
        ("ds_add_u32 v3, v0", 2, {"gfx803", "gfx942"}),
        ("s_load_dword s9, s[4:5], s8", 2, {"gfx803", "gfx942"}),
        ("s_load_dword s9, s[4:5], 2", 0, {"gfx803", "gfx942"}),
        ("s_add_u32 s4, s4, s8|s_addc_u32 s5, s5, 0|s_load_dword s9, s[4:5], 0", 1, {"gfx803", "gfx942"}),
        ("s_load_dwordx4 s[12:15], s[4:5], s8", 4, set()),
    ],
)
def test_an_access_must_be_aligned_where_the_target_needs_it(access, offset, targets):
    for target in ("gfx803", "gfx942"):
        found = checked(f"s_mov_b32 m0, -1|s_mov_b32 s8, {offset}|v_mov_b32 v3, s8|{access}", target=target)
        assert rules_of(found) == ({"misaligned-access"} if target in targets else set())


@pytest.mark.parametrize(
    ("access", "offset", "lds", "severity"),
    [
        ("ds_read_b32 v2, v3", 0xF00000, 2048, "note"),
        ("ds_read_b32 v2, v3", 65536, 2048, "note"),
        ("ds_read_b32 v2, v3", 65532, 2048, "error"),
        ("ds_read_b32 v2, v3", 65536, 65536, "error"),
        ("ds_read_b32 v2, v3", -4, 2048, "error"),
        ("ds_write_b32 v3, v0", 0xF00000, 2048, "error"),
        ("ds_add_rtn_u32 v2, v3, v0", 0xF00000, 2048, "error"),
    ],
)
def test_only_a_read_far_outside_lds_is_a_note(access, offset, lds, severity):
    (found,) = checked(f"v_mov_b32 v3, {offset}|{access}|{WAIT_LGKM}", lds=lds)
    assert (found.rule, found.severity) == ("lds-out-of-range", severity)


def test_a_read_that_m0_puts_out_of_range_is_an_error():
    (found,) = checked("s_mov_b32 m0, 0|ds_read_b32 v2, v1", target="gfx803")
    assert (found.rule, found.severity) == ("lds-out-of-range", "error")
