"""Older dialects, files as people save them, the C preprocessor, and signatures."""

import re
import struct
import subprocess
import sys

import numpy as np
import pytest

import gcnasm
from tests.support import CASES, clang_object, gcnasm_command, kernel_source, section, write

SOURCES = CASES / "sources"
OLD = (SOURCES / "offset_add_v2.s").read_text()
V2_HEADER_BYTES = 256
OLD_METADATA = {
    ".amd_amdgpu_hsa_metadata": """{ Version: [ 1, 0 ],
        Kernels:
        - { Name: offset_add, SymbolName: 'offset_add@kd',
            Attrs: { ReqdWorkGroupSize: [ 64, 1, 1 ] }
            Args:
            - { Name: x, Size: 8, Align: 8, ValueKind: GlobalBuffer, ValueType: U32, TypeName: 'uint*' }
            - { Name: y, Size: 8, Align: 8, ValueKind: GlobalBuffer, ValueType: U32 }
            - { Name: n, Size: 4, Align: 4, ValueKind: ByValue, ValueType: U32 } } }""",
    ".amdgpu_code_object_metadata": "Version: [ 1, 0 ]\nKernels:\n  - Name: offset_add\n    Args:\n"
    + "".join(f"      - Size: {size}\n        Name: {name}\n        ValueKind: {kind}\n        ValueType: U32\n"
              for name, size, kind in (("x", 8, "GlobalBuffer"), ("y", 8, "GlobalBuffer"), ("n", 4, "ByValue")))
    + "    Attrs:\n      ReqdWorkGroupSize: [ 64, 1, 1 ]",
    ".amdgpu_runtime_metadata": """{ amd.MDVersion: [ 2, 1 ], amd.Kernels: [
        { amd.KernelName: offset_add, amd.ReqdWorkGroupSize: [ 64, 1, 1 ], amd.Args: [
          { amd.ArgSize: 8, amd.ArgAlign: 8, amd.ArgKind: 1, amd.ArgName: x },
          { amd.ArgSize: 8, amd.ArgAlign: 8, amd.ArgKind: 1, amd.ArgName: y },
          { amd.ArgSize: 4, amd.ArgAlign: 4, amd.ArgKind: 0, amd.ArgValueType: 7, amd.ArgName: n } ] } ] }""",
}  # fmt: skip


def shared_settings(header):
    """The words that a descriptor and a v2 header share, without the ten bits that count registers."""
    rsrc1, rsrc2, properties = struct.unpack_from("<IIH", header, 48)
    return rsrc1 >> 10, rsrc2, properties


def text_of(path, target="gfx906", **options):
    return section(gcnasm.assemble(path, target=target, **options).data)


@pytest.mark.parametrize("target", ["gfx803", "gfx900", "gfx906"])
def test_a_v2_kernel_has_the_code_and_registers_that_clang_14_gives_it_and_runs(tmp_path, target):
    path = write(tmp_path, OLD)
    code = gcnasm.assemble(path, target=target)
    old = section(clang_object(path, target, "-mcode-object-version=2", clang="clang-14"))
    assert (code.version, section(code.data)) == (5, old[V2_HEADER_BYTES:])
    assert shared_settings(code.kernels["offset_add"].descriptor.data) == shared_settings(old)
    source = np.arange(128, dtype=np.uint32)
    result = np.zeros(128, np.uint32)
    gcnasm.open_device("emu").load(code)["offset_add"](2, 64, (source, result, np.uint32(5)))
    np.testing.assert_array_equal(result, source + 5)
    assert gcnasm.lint(path, target=target).findings == []


@pytest.mark.parametrize("directive", OLD_METADATA)
def test_each_old_form_of_metadata(tmp_path, directive):
    path = write(tmp_path, f"{OLD}{directive}\n{OLD_METADATA[directive]}\n.end_{directive[1:]}\n")
    kernel = gcnasm.assemble(path, target="gfx803").kernels["offset_add"]
    assert [(argument.name, argument.offset, argument.is_pointer) for argument in kernel.arguments] == [
        ("x", 0, True),
        ("y", 8, True),
        ("n", 16, False),
    ]
    assert (kernel.required_block, kernel.arguments[2].type) == ((64, 1, 1), "u32")


def test_old_register_counts(tmp_path):
    body = ".amdgpu_hsa_kernel k\nv_mov_b32 v7, s9\n.long .kernel.vgpr_count, .kernel.sgpr_count, .option.machine_version_major"
    assert text_of(write(tmp_path, body + "\nk:"))[4:] == struct.pack("<3I", 8, 10, 9)


@pytest.mark.parametrize(
    ("name", "defines", "right"),
    [
        ("altmacro_bare_names", {"WAIT": 1}, "s_waitcnt vmcnt(0)\nv_mov_b32 v4, s20\ns_endpgm"),
        (
            "global_saddr_pair",
            {},
            "global_load_dword v1, v2, s[4:5]\ns_waitcnt vmcnt(0)\nglobal_store_dword v2, v1, s[6:7] offset:16\ns_endpgm",
        ),
    ],
)
def test_the_result_in_the_header(tmp_path, name, defines, right):
    assert text_of(SOURCES / f"{name}.s", defines=defines) == section(clang_object(write(tmp_path, right), "gfx906"))


def test_lint_warns_where_assemblers_differ_on_altmacro():
    assert [
        (finding.rule, finding.line)
        for finding in gcnasm.lint(SOURCES / "altmacro_bare_names.s", target="gfx906").findings
    ] == [("altmacro-bare-name", 10)]


@pytest.mark.parametrize(
    ("before", "descriptor", "built_for"),
    [
        ('.amdgcn_target "amdgcn--amdhsa--gfx906:xnack+"\n', "", "gfx906:xnack+"),
        ('.amdgcn_target "amdgcn-amd-amdhsa--gfx906+sram-ecc"\n', "", "gfx906:sramecc+"),
        ("", ".amdhsa_reserve_xnack_mask 0", "gfx906:xnack-"),
    ],
)
def test_modes_that_the_source_implies(tmp_path, before, descriptor, built_for):
    source = before + kernel_source("s_endpgm", ["int"], descriptor=descriptor).replace("p0", "'n'")
    code = gcnasm.assemble(write(tmp_path, source), target="gfx906")
    assert (str(code.target), code.kernels["k"].arguments[0].name) == (built_for, "n")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (".amdcl2\n.gpu Fiji\n.kernel k\n.config", "CLRX"),
        ("v_mov_b32\u00a0v0, 0", "no-break space"),
        (".include \u201ca\u201d", "curly"),
    ],
)
def test_one_message_names_the_trouble(tmp_path, text, words):
    (found,) = gcnasm.lint(write(tmp_path, text), target="gfx906").findings
    assert words in found.message


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.encode("utf-16-le"),
        lambda text: text.replace("Block", "Bl\u00f6ck").encode("latin-1"),
        lambda text: text.replace("Block", "\u5757\u7684\u5927\u5c0f").encode("gbk"),
        lambda text: re.sub(r"(?m)^  ([sv]_\w+)", lambda match: match[0].upper(), text).rstrip().encode(),
    ],
)
def test_files_as_people_save_them(tmp_path, save):
    assert text_of(write(tmp_path, save(OLD), "d\u00e9j\u00e0 vu/k 1.s")) == text_of(SOURCES / "offset_add_v2.s")


def test_the_preprocessor_keeps_origins(tmp_path):
    write(tmp_path, "#define WIDTH 3\n\n  v_dot2_f32_f16 v0, v0, v0, v0\n", "part.h")
    path = write(
        tmp_path, '#include "part.h"\n#ifdef __gfx900__\n  s_nop WIDTH\n  v_fmac_f32 v0, v0, v0\n#endif', "k.S"
    )
    found = gcnasm.lint(path, target="gfx900").findings
    assert sorted((finding.file, finding.line, finding.column) for finding in found) == [
        (str(path), 4, 3),
        (str(tmp_path / "part.h"), 3, 3),
    ]


def test_gcnasm_clang_takes_the_command_line_of_miopen(tmp_path):
    def run(target, *more):
        flags = f"-x assembler -target amdgcn--amdhsa -mno-code-object-v3 -Wa,-defsym,PLANE=64 -mcpu={target} - -o k.co".split()
        source = (SOURCES / "channel_scale_vega.s").read_text()
        return subprocess.run(
            [sys.executable, "-m", "gcnasm.cli.clang", *flags, *more],
            input=source,
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )

    failed = run("gfx803")
    assert (failed.returncode, len(re.findall(r"(?m)^<stdin>:\d+:3: error: ", failed.stderr))) == (1, 5)
    assert run("gfx906", "-mno-xnack").returncode == 0
    assert str(gcnasm.read(tmp_path / "k.co").target) == "gfx906:xnack-"
    assert (run("gfx906", "-c").returncode, (tmp_path / "k.co").read_bytes()[16]) == (0, 1)


SIGNED = """
    .kernel corner, block=8 x 2*2, dims=3
    .args u8 small, f32* out
    .lds f32 first[3], u32 second[]
    .sgprs out:2
    .vgprs at, value:2
      s_load_dwordx2 s[s_out:s_out+1], s[s_kernarg:s_kernarg+1], arg_out
      v_lshl_add_u32 v[v_at], v[v_local_y], 3, v[v_local_x]
      v_lshlrev_b32 v[v_at], 2, v[v_at]
      v_add3_u32 v40, s[s_group_z], v[v_local_y], lds_second
      s_waitcnt lgkmcnt(0)
      global_store_dword v[v_at], v40, s[s_out:s_out+1]
      s_endpgm
    .end_kernel
    .kernel other
      s_endpgm
    .end_kernel
"""


@pytest.mark.parametrize("target", ["gfx900", "gfx90a", "gfx942"])
def test_a_signature_runs_lints_clean_and_expands_to_plain_source(tmp_path, target):
    path = write(tmp_path, SIGNED)
    out = np.zeros((4, 8), np.int32)
    code = gcnasm.assemble(path, target=target)
    gcnasm.open_device("emu").load(code)["corner"](1, (8, 4), (1, out))
    np.testing.assert_array_equal(out, np.broadcast_to(np.arange(4)[:, None] + 16, (4, 8)))
    assert (list(code.kernels), gcnasm.lint(path, target=target).findings) == (["corner", "other"], [])
    plain = clang_object(
        write(tmp_path, gcnasm_command("expand", path, "--target", target).stdout.encode(), "flat.s"), target
    )
    assert all(section(plain, name) == section(code.data, name) for name in (".text", ".rodata", ".note"))


def test_a_macro_of_the_same_name_wins(tmp_path):
    assert text_of(write(tmp_path, ".macro .kernel n\n.long \\n\n.endm\n.kernel 7")) == b"\7\0\0\0"
