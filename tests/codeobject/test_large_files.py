"""Large libraries: only what is asked for is read, and every metadata note counts."""

import os
import pickle
import struct
import subprocess
import threading
import tracemalloc
import zlib

import numpy as np
import pytest

import gcnasm
from gcnasm import limits
from gcnasm.codeobject import contents
from gcnasm.codeobject.bundle import bundle
from gcnasm.codeobject.compression import compressed_header
from gcnasm.codeobject.files import pack
from gcnasm.diagnostics import CodeObjectError
from tests.support import assemble_text, clang_object, gcnasm_command, kernel_source, link_objects, program, write

ID = "hipv4-amdgcn-amd-amdhsa--"
STORE_7 = """
s_load_dwordx2 s[4:5], s[0:1], 0
v_mov_b32 v1, 0
v_mov_b32 v2, 7
s_waitcnt lgkmcnt(0)
global_store_dword v1, v2, s[4:5]
s_endpgm
"""


@pytest.fixture
def mapped(monkeypatch):
    """Every file that is not empty is treated as a large one."""
    monkeypatch.setattr(contents, "MAPPED_FROM", 1)


def storing_7(target="gfx906"):
    return assemble_text(kernel_source(STORE_7, ["int*"], target=target), target)


def result_of(code):
    out = np.zeros(1, np.int32)
    gcnasm.open_device("emu").load(code)["k"](1, 1, (out,))
    return out[0]


def peak_bytes(action):
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("flag", ["-shared", "-r"])
def test_the_metadata_of_linked_objects_is_merged(tmp_path, flag):
    sources = {"first": kernel_source("s_endpgm", ["char"]), "second": kernel_source("s_endpgm", ["int*", "double"])}
    path = link_objects(tmp_path, sources, flag)
    code = gcnasm.read(path)
    assert {name: [argument.size for argument in kernel.arguments] for name, kernel in code.kernels.items()} == {
        "first": [1],
        "second": [8, 8],
    }
    assert [entry[".name"] for entry in code.metadata["amdhsa.kernels"]] == ["first", "second"]
    assert code.metadata["amdhsa.version"] == [1, 2]
    assert gcnasm.lint(path).findings == []


def test_inspect_shows_only_the_kernels_asked_for(tmp_path):
    path = link_objects(tmp_path, dict.fromkeys(("gemm_nn", "gemm_nt", "axpy"), kernel_source("s_endpgm", ["int"])))
    shown = gcnasm_command("inspect", path, "--kernel", "gemm").stdout.split()
    assert [name in shown for name in ("gemm_nn", "gemm_nt", "axpy")] == [True, True, False]
    refused = gcnasm_command("inspect", path, "--kernel", "gemv")
    assert refused.returncode == 2 and "has 'gemv' in its name" in refused.stderr


def test_one_target_of_a_library_past_the_limit(tmp_path):
    """The file is sparse. Its second entry is 2 GB of zeros, which would be refused if it were read."""
    data = storing_7().data
    rows = [(4096, len(data), f"{ID}gfx906"), (1 << 20, 2 << 30, f"{ID}gfx90a")]
    table = b"".join(struct.pack("<QQQ", offset, size, len(name)) + name.encode() for offset, size, name in rows)
    path = write(
        tmp_path, (b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", 2) + table).ljust(4096, b"\0") + data, "big"
    )
    os.truncate(path, (1 << 20) + (2 << 30))
    assert peak_bytes(lambda: gcnasm.read(path, target="gfx906")) < 10 << 20
    assert gcnasm.read(path, target="gfx906").data == data
    assert result_of(path) == 7
    for command in ("inspect", "disasm", "extract", "lint"):
        result = gcnasm_command(command, path, "--target", "gfx906", cwd=tmp_path)
        assert result.returncode == 0, result.stderr
    assert "[7]" in gcnasm_command("run", path, "--device", "emu", "--block", 1, "zeros:i32:1").stdout
    with pytest.raises(gcnasm.LaunchError, match="not an ELF code object"):
        gcnasm.read_all(path)


def test_the_limit_on_unpacking_counts_only_what_is_taken(tmp_path, monkeypatch):
    data = storing_7().data
    entries = [(f"{ID}gfx90a", bytes(40 << 20)), (f"{ID}gfx906", data)]
    path = write(tmp_path, bundle(entries, compress=True), "k.hipfb")
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 1 << 20)
    assert peak_bytes(lambda: gcnasm.read(path, target="gfx906")) < 10 << 20
    assert gcnasm.read(path, target="gfx906").data == data
    with pytest.raises(gcnasm.LaunchError, match="limit of 1 MB: choose a target"):
        gcnasm.read_all(path)


def test_a_large_code_object_is_not_copied(tmp_path):
    source = write(tmp_path, kernel_source("s_endpgm\n.zero 40 << 20", ["short"]))
    path = write(tmp_path, clang_object(source, "gfx906"), "k.co")

    def use():
        code = gcnasm.read(path)
        assert code.kernels["k"].arguments[0].size == 2
        assert code.section(".text").data[:4] == bytes.fromhex("000081bf")

    assert peak_bytes(use) < 10 << 20


def test_a_mapped_file_can_be_saved_over_replaced_and_deleted(tmp_path, mapped):
    original = storing_7()
    original.save(path := tmp_path / "k.co")
    code = gcnasm.read(path)
    code.save(path)
    assert path.read_bytes() == original.data
    assemble_text("s_endpgm").save(path)
    path.unlink()
    assert result_of(code) == 7
    assert type(code.data) is bytes and code.data == original.data


def test_a_mapped_file_that_is_overwritten_gives_an_error(tmp_path, mapped):
    storing_7().save(path := tmp_path / "k.co")
    code = gcnasm.read(path)
    path.write_bytes(b"")
    for use in (lambda: code.kernels, lambda: code.data, code.image, lambda: code.save(tmp_path / "copy")):
        with pytest.raises(gcnasm.Error, match="was overwritten while it was in use"):
            use()


def test_a_small_file_can_be_overwritten(tmp_path):
    storing_7().save(path := tmp_path / "k.co")
    code = gcnasm.read(path)
    path.write_bytes(b"")
    assert result_of(code) == 7


def test_a_pickle_holds_the_entry_and_not_the_file(tmp_path, mapped):
    path = write(tmp_path, pack([storing_7("gfx900"), storing_7()]), "k.hipfb")
    code = gcnasm.read(path, target="gfx906")
    pickled = pickle.dumps(code)
    pickled_kernels = pickle.dumps(code.kernels)
    assert len(pickled) < len(code.data) + 500
    path.write_bytes(b"")
    assert result_of(pickle.loads(pickled)) == 7
    assert pickle.loads(pickled_kernels)["k"].arguments[0].is_pointer


def test_a_pipe_is_read(tmp_path, mapped):
    data = storing_7().data
    os.mkfifo(path := tmp_path / "pipe")
    threading.Thread(target=path.write_bytes, args=(data,), daemon=True).start()
    assert gcnasm.read(path).data == data


@pytest.mark.parametrize("load", [gcnasm.read, gcnasm.read_all, lambda path: gcnasm.open_device("emu").load(path)])
def test_a_missing_file_is_a_usage_error_and_a_launch_error(tmp_path, load):
    with pytest.raises(gcnasm.UsageError, match=r"cannot read .*nope\.co: No such file") as caught:
        load(tmp_path / "nope.co")
    assert isinstance(caught.value, CodeObjectError) and isinstance(caught.value, gcnasm.LaunchError)


def test_an_entry_for_an_unknown_processor_is_passed_over(tmp_path):
    known = storing_7().data
    unknown = known[:48] + b"\xfe" + known[49:]  # the low byte of e_flags is the processor
    entries = [(f"{ID}gfx9999", unknown), (f"{ID}gfx900", unknown), ("hip-amdgcn-amd-amdhsa-", known)]
    assert gcnasm.read(write(tmp_path, bundle([entries[0], entries[2]]), "a")).data == known
    assert gcnasm.read(write(tmp_path, bundle(entries), "b")).data == known
    with pytest.raises(gcnasm.LaunchError, match="a processor that gcnasm does not know"):
        gcnasm.read(write(tmp_path, bundle(entries[:1]), "c"))


def test_a_compressed_bundle_has_the_oldest_header_that_holds_its_sizes():
    code = storing_7()
    packed = pack([code], compress=True)
    assert struct.unpack_from("<4sHHII", packed) == (b"CCOB", 2, 1, len(packed), len(pack([code])))
    assert struct.unpack("<4sHHQQ8x", compressed_header(100, 1 << 32, bytes(8))) == (b"CCOB", 3, 1, 132, 1 << 32)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_each_version_of_compressed_header_is_read(tmp_path, version):
    code = storing_7()
    plain = pack([code, storing_7("gfx900")])
    packed = zlib.compress(plain)
    sizes = {
        1: struct.pack("<I", len(plain)),
        2: struct.pack("<II", 24 + len(packed), len(plain)),
        3: struct.pack("<QQ", 32 + len(packed), len(plain)),
    }
    data = b"CCOB" + struct.pack("<HH", version, 0) + sizes[version] + bytes(8) + packed
    assert gcnasm.read(write(tmp_path, data, "good"), target="gfx906").data == code.data
    with pytest.raises(gcnasm.LaunchError, match="corrupt"):
        gcnasm.read(write(tmp_path, data[:-1] + bytes([data[-1] ^ 1]), "bad checksum"), target="gfx906")


@pytest.mark.parametrize("flags", [["-gdwarf-4"], ["-gdwarf-5"], ["-gdwarf-5", "-ffunction-sections"]])
def test_a_source_line_comes_from_its_own_unit_s_table(tmp_path, monkeypatch, flags):
    from elftools.dwarf.dwarfinfo import DWARFInfo

    for name in "ab":
        kernels = "".join(f"__kernel void {name}{n}(__global int *p) {{ *p = {n}; }}\n" for n in (1, 2))
        write(tmp_path, kernels, f"{name}.cl")
        options = ["-target", "amdgcn-amd-amdhsa", "-mcpu=gfx906", "-nogpulib", "-O2", "-c", *flags]
        subprocess.run([program("clang-22"), *options, f"{name}.cl"], cwd=tmp_path, check=True)
    subprocess.run([program("ld.lld-22"), "-shared", "a.o", "b.o", "-o", "k.co"], cwd=tmp_path, check=True)
    parsed = []
    parse = DWARFInfo.line_program_for_CU
    monkeypatch.setattr(DWARFInfo, "line_program_for_CU", lambda self, unit: parsed.append(unit) or parse(self, unit))
    code = gcnasm.read(tmp_path / "k.co")
    origin = code.source_map.origin(code.kernels["b2"].entry)
    assert (os.path.basename(origin.file), origin.line, len(parsed)) == ("b.cl", 2, 1)
    assert code.source_map.origin(code.kernels["a1"].entry).line == 1
