"""Old and relocatable objects, bundles, inspection and disassembly."""

import json
import random
import subprocess

import numpy as np
import pytest

import gcnasm
from gcnasm.api.c_header import c_structs
from gcnasm.api.inspection import describe
from gcnasm.codeobject.files import code_objects, pack
from gcnasm.disassembler import disassemble
from tests.fuzz import random_kernels
from tests.support import (
    CASES,
    ROOT,
    assemble_text,
    clang_object,
    gcnasm_command,
    kernel_source,
    program,
    section,
    write,
)
from tools import opencl

TABLE = """__constant int table[4] = {3, 1, 4, 1000}; __global int runs;
__attribute__((noinline)) int look(int i) { return table[i & 3]; }
__kernel void k(__global int *out) { out[LANE] = look(LANE) + runs; runs = 1; }"""
IDS = ["host-x86_64-unknown-linux-gnu-", "hipv4-amdgcn-amd-amdhsa--gfx803", "hipv4-amdgcn-amd-amdhsa--gfx906"]


def run_table(code):
    kernel, out = gcnasm.open_device("emu").load(code)["k"], np.zeros(4, np.int32)
    for _ in range(2):
        kernel(1, 4, (out,))
    return out.tolist()


@pytest.mark.parametrize("flags", [["-mcode-object-version=2"], ["-mcode-object-version=2", "-c"]])
def test_a_v2_object_runs_from_typed_arguments_and_disassembles(tmp_path, flags):
    source = write(tmp_path, (CASES / "sources/offset_add_v2.s").read_bytes())
    old = gcnasm.read(write(tmp_path, clang_object(source, "gfx803", *flags, clang="clang-14"), "k.co"))
    assert (old.version, old.target.name) == (2, "gfx803")
    for code in (old, assemble_text(disassemble(old), None)):
        data = np.arange(64, dtype=np.uint32)
        gcnasm.open_device("emu").load(code)["offset_add"](1, 64, (data, data, np.uint32(2)))
        np.testing.assert_array_equal(data, np.arange(64) + 2)


def test_a_v3_object(tmp_path):
    source = write(tmp_path, kernel_source("s_endpgm", ["int"]).replace("[1, 2]", "[1, 0]"))
    code = gcnasm.read(
        write(tmp_path, clang_object(source, "gfx803", "-mcode-object-version=3", clang="clang-14"), "k.co")
    )
    assert (code.version, code.kernels["k"].arguments[0].type) == (3, "i32")


def test_a_relocatable_object_with_a_table_and_a_variable_runs(tmp_path):
    source = write(tmp_path, opencl.to_assembly(TABLE, "gfx906"))
    assert run_table(write(tmp_path, clang_object(source, "gfx906", "-c"), "k.o")) == [4, 2, 5, 1001]


def test_a_disassembly_survives_an_edit():
    text = disassemble(opencl.compile_kernel(TABLE, "gfx906"), live=True)
    assert "table@rel32@lo+4" in text and "table@rel32@hi+12" in text
    assert run_table(assemble_text(text.replace("  s_getpc_b64", "  s_nop 0\n  s_getpc_b64"), None)) == [4, 2, 5, 1001]


@pytest.mark.parametrize(
    ("target", "version"), [("gfx803", 4), ("gfx906", 5), ("gfx908", 6), ("gfx90a", 5), ("gfx942", 6), ("gfx950", 5)]
)
def test_a_disassembly_builds_back_to_the_same(target, version):
    source = opencl.to_assembly((opencl.KERNELS / "varied.cl").read_text(), target, f"-mcode-object-version={version}")
    for code in (
        assemble_text(text, None)
        for text in (source, random_kernels.to_assembly(random_kernels.program(version), target, 2))
    ):
        again = assemble_text(disassemble(code), None)
        assert again.version == code.version
        for name in (".text", ".rodata", ".note"):
            assert section(again.data, name) == section(code.data, name) != b""


@pytest.mark.parametrize("compress", [False, True])
def test_bundles_go_both_ways_with_clang_s_bundler(tmp_path, compress):
    def bundler(*args):
        subprocess.run(
            [program("clang-offload-bundler-22"), "--type=o", f"--targets={','.join(IDS)}", *args],
            cwd=tmp_path,
            check=True,
        )

    gcnasm_command("build", ROOT / "asm/saxpy.s", "--target", "gfx803", "--target", "gfx906", "-o", tmp_path / "plain")
    flags = ["--compress"] if compress else []
    gcnasm_command("pack", "plain", "-o", "ours", *flags, cwd=tmp_path)
    bundler("--unbundle", "--input=ours", "--output=host", "--output=a.co", "--output=b.co")
    bundler("--input=host", "--input=a.co", "--input=b.co", "--output=theirs", *flags)
    assert [(tmp_path / name).read_bytes().startswith(b"CCOB") for name in ("ours", "theirs")] == [compress, compress]
    names = gcnasm_command("extract", "theirs", "-o", "out", cwd=tmp_path).stdout.split()
    expected = [gcnasm.assemble(ROOT / "asm/saxpy.s", target=name).data for name in ("gfx803", "gfx906")]
    assert [section((tmp_path / name).read_bytes()) for name in names] == list(map(section, expected))
    assert (
        gcnasm.open_device("emu", target="gfx803").load(tmp_path / "theirs")["saxpy"].info.descriptor.target.name
        == "gfx803"
    )
    with pytest.raises(gcnasm.LaunchError, match="is for gfx803 and gfx906, and the device is gfx900"):
        gcnasm.open_device("emu", target="gfx900").load(tmp_path / "theirs")


def test_bundles_inside_a_host_library(tmp_path):
    for name in "ab":
        write(tmp_path, pack([assemble_text(f".kernel {name}\ns_endpgm\n.end_kernel")], compress=name == "a"), name)
    source = write(tmp_path, '.section .hip_fatbin,"a"\n.incbin "a"\n.p2align 12\n.incbin "b"\n')
    subprocess.run([program("gcc"), "-shared", source, "-o", "host.so"], cwd=tmp_path, check=True, capture_output=True)
    assert list(gcnasm.open_device("emu").load(tmp_path / "host.so")) == ["a", "b"]


def test_inspect_and_the_c_struct(tmp_path):
    source = kernel_source(
        "s_endpgm", ["char", "float*", "pair", "short"], lds=20000, metadata=".max_flat_workgroup_size: 256"
    )
    assemble_text(
        source.replace("p0", "'a;*/ b'").replace("p3", "class").replace("'a;", '"a;').replace(" b'", ' b"')
    ).save(tmp_path / "k.co")
    ((kernel,),) = (
        code["kernels"]
        for code in json.loads(gcnasm_command("inspect", tmp_path / "k.co", "--format", "json").stdout)["code_objects"]
    )
    assert [(entry["offset"], entry["size"]) for entry in kernel["arguments"] if entry["kind"] == "padding"] == [(1, 7)]
    assert kernel["occupancy"] == {"waves_per_simd": 3, "of": 10, "limited_by": "LDS"}
    assert "limited by LDS" in gcnasm_command("inspect", tmp_path / "k.co").stdout
    header = gcnasm_command("inspect", tmp_path / "k.co", "--c-struct").stdout
    assert "float *p1;" in header
    for language in ("c", "c++"):
        subprocess.run([program("clang-22"), "-x", language, "-fsyntax-only", "-"], input=header, text=True, check=True)


def test_damaged_files_give_a_gcnasm_error_and_nothing_worse():
    rng, code = random.Random(0), opencl.compile_kernel(TABLE, "gfx906")
    refused = 0
    disassembled = 0
    for round_number in range(900):
        data = bytearray([code.data, pack([code]), pack([code], compress=True)][round_number % 3])
        for _ in range(rng.randrange(1, 6)):
            data[rng.choice([rng.randrange(len(data)), rng.randrange(200), -rng.randrange(1, 900)])] = rng.choice(
                [0, 255, rng.randrange(256)]
            )
        try:
            for damaged in code_objects(
                bytes(data[: rng.choice([len(data)] * 4 + [rng.randrange(len(data))])]), "k.co"
            ):
                json.dumps(describe(damaged))
                c_structs(list(damaged.kernels.values()))
                gcnasm.open_device("emu").load(damaged)
                if round_number % 15 == 0:
                    disassemble(damaged)
                    disassembled += 1
        except gcnasm.Error:
            refused += 1
    assert 300 < refused < 800 and disassembled > 10  # so both refusing and reading have been tried often
