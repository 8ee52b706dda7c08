"""Where a kernel's wave size comes from, and signatures on RDNA."""

import subprocess
import sys
from pathlib import Path

import pytest

import gcnasm
from gcnasm.disassembler import disassemble
from tests.support import RDNA_TARGETS, clang_object, gcnasm_command, kernel_source, section, write

COMPARE = {32: "v_cmp_eq_u32 vcc_lo, 0, v0", 64: "v_cmp_eq_u32 vcc, 0, v0"}


def wave_sizes(text, target="gfx1100", **options):
    code = gcnasm.assemble(text=text, target=target, **options)
    return [32 if kernel.descriptor["wavefront_size32"] else 64 for kernel in code.kernels.values()]


def signed(body, options="", name="k"):
    return f".kernel {name}, block=64{options}\n{body}\ns_endpgm\n.end_kernel\n"


@pytest.mark.parametrize("value", ["0", "0x0", "1 - 1", "NARROW", "(LANES == 32) & 1"])
def test_the_descriptor_says_it_however_that_is_written(value):
    source = kernel_source(COMPARE[64] + "\ns_endpgm", target="gfx1100", descriptor=".amdhsa_wavefront_size32 0")
    source = "NARROW = 0\nLANES = 64\n" + source.replace("size32 0", f"size32 {value}")
    assert wave_sizes(source) == [64]
    assert gcnasm.lint(text=source, target="gfx1100") == gcnasm.Report()


@pytest.mark.parametrize("size", [32, 64])
def test_an_option_or_a_signature_says_it(tmp_path, size):
    assert wave_sizes(signed(COMPARE[size]), wave_size=size) == [size]
    assert wave_sizes(signed(COMPARE[size], f", wave={size}")) == [size]
    path = write(tmp_path, signed(COMPARE[size]))
    assert gcnasm_command("lint", path, "--target", "gfx1030", "--wave-size", size).returncode == 0
    assert gcnasm_command("lint", path, "--target", "gfx1030", "--wave-size", 96 - size).returncode == 1


def test_gcnasm_clang_takes_clangs_flag(tmp_path):
    path = write(tmp_path, COMPARE[64] + "\ns_endpgm")
    flags = ["-x", "assembler", "-target", "amdgcn-amd-amdhsa", "-mcpu=gfx1030", "-mwavefrontsize64"]
    subprocess.run([Path(sys.executable).with_name("gcnasm-clang"), *flags, path, "-o", tmp_path / "k.co"], check=True)
    assert section((tmp_path / "k.co").read_bytes()) == section(clang_object(path, "gfx1030", "-mwavefrontsize64"))


def test_kernels_of_both_sizes_share_a_file_and_build_back():
    source = signed(COMPARE[32], name="narrow") + signed(COMPARE[64], ", wave=64", name="wide")
    assert wave_sizes(source) == [32, 64]
    assert gcnasm.lint(text=source, target="gfx1100") == gcnasm.Report()
    text = disassemble(gcnasm.assemble(text=source, target="gfx1100"))
    assert "v_cmp_eq_u32_e32 vcc_lo, 0" in text and "v_cmp_eq_u32_e32 vcc, 0" in text
    assert wave_sizes(text) == [32, 64]


@pytest.mark.parametrize("size", [32, 64])
def test_a_mask_of_the_other_width_names_the_wave_size(size):
    (finding,) = gcnasm.lint(text=signed(COMPARE[96 - size], f", wave={size}"), target="gfx1201").findings
    assert f"waves have {size} lanes" in finding.message


@pytest.mark.parametrize(
    ("target", "options", "wave_size"),
    [("gfx906", "", 32), ("gfx906", ", wave=32", None), ("gfx1100", ", wave=32", 64)],
)
def test_a_size_that_cannot_be_had_is_an_error(target, options, wave_size):
    with pytest.raises(gcnasm.AssemblyError, match=r"lanes|wave"):
        wave_sizes(signed("", options), target, wave_size=wave_size)


@pytest.mark.parametrize("size", [32, 64])
@pytest.mark.parametrize("target", RDNA_TARGETS)
def test_every_id_that_a_signature_names_is_defined(target, size):
    wait = "s_wait_kmcnt 0" if target == "gfx1201" else "s_waitcnt lgkmcnt(0)"
    source = f"""
        .kernel k, block=4 x 4 x 4, wave={size}
        .args u32* out
        .sgprs out:2
        .vgprs sum, at
          s_load_dwordx2 s[s_out:s_out+1], s[s_kernarg:s_kernarg+1], arg_out
          v_add3_u32 v[v_sum], v[v_local_x], v[v_local_y], v[v_local_z]
          v_add3_u32 v[v_at], s[s_group_x], s[s_group_y], v[v_sum]
          v_add_nc_u32 v[v_at], s[s_group_z], v[v_at]
          {wait}
          global_store_dword v[v_at], v[v_sum], s[s_out:s_out+1]
          s_endpgm
        .end_kernel
    """
    assert gcnasm.lint(text=source, target=target) == gcnasm.Report()
    assert ("ttmp9" in disassemble(gcnasm.assemble(text=source, target=target))) == (target == "gfx1201")


def test_dual_operations_share_a_source_on_gfx12():
    """The words are those of a compiler that is later than clang 22."""
    code = gcnasm.assemble(text="v_dual_sub_f32 v8, v8, v11 :: v_dual_sub_f32 v7, v7, v11", target="gfx1201")
    assert section(code.data)[:8] == (0x08061707_C94A1708).to_bytes(8, "little")
    assert ".long" not in disassemble(code)


def test_an_exec_operation_of_the_other_width_is_not_told_to_take_more_registers():
    (finding,) = gcnasm.lint(text="s_and_saveexec_b64 s4, vcc\n", target="gfx1201").findings
    assert finding.help == "this kernel's waves have 32 lanes, so use the _b32 form"
