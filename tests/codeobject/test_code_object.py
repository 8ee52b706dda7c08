import re
import subprocess

import pytest

import gcnasm
from tests.support import clang_object, kernel_source, program, write


@pytest.mark.parametrize("version", [4, 5, 6])
def test_what_llvm_reads_in_a_code_object(tmp_path, version):
    settings = ".amdhsa_user_sgpr_dispatch_ptr 1\n.amdhsa_system_sgpr_workgroup_id_z 1\n.amdhsa_ieee_mode 0"
    source = write(
        tmp_path, kernel_source("s_endpgm", ["char", "float*", "short"], descriptor=settings, lds=512, vgprs=21)
    )
    path = write(tmp_path, clang_object(source, "gfx906:xnack-", f"-mcode-object-version={version}"), "k.co")
    code = gcnasm.read(path)
    kernel = code.kernels["k"]
    assert (code.version, str(code.target)) == (version, "gfx906:xnack-")
    assert [(argument.offset, argument.size, argument.type, argument.is_pointer) for argument in kernel.arguments] == [
        (0, 1, "i8", False),
        (8, 8, "f32", True),
        (16, 2, "i16", False),
    ]
    listing = subprocess.run([program("llvm-objdump-22"), "-D", path], capture_output=True, text=True).stdout
    assert f"{kernel.entry:016x} <k>:" in listing
    fields = {name: int(value) for name, value in re.findall(r"\.amdhsa_(\w+) (\d+)", listing)}
    assert (fields.pop("next_free_vgpr"), fields.pop("next_free_sgpr")) == (
        kernel.descriptor.vgprs,
        kernel.descriptor.sgprs,
    )
    compared = {name: value for name, value in fields.items() if not name.startswith("reserve_")}
    assert len(compared) > 25
    assert {name: kernel.descriptor[name] for name in compared} == compared
    assert {name: tuple(place) for name, place in kernel.descriptor.entry_sgprs().items()} == {
        "dispatch_ptr": (0, 2),
        "kernarg_segment_ptr": (2, 2),
        "workgroup_id_x": (4, 1),
        "workgroup_id_z": (5, 1),
    }


@pytest.mark.parametrize(("data", "cause"), [(b"", "empty"), (b"s_nop 0", "not an ELF"), (b"\x7fELF\2\1", "corrupt")])
def test_files_that_are_no_code_object(tmp_path, data, cause):
    with pytest.raises(gcnasm.Error, match=cause):
        gcnasm.read(write(tmp_path, data, "k.co"))
