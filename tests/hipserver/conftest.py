import subprocess

import pytest

import gcnasm
from gcnasm.codeobject.files import pack
from tests.hipserver.building import PROGRAMS, compile_hip, link
from tests.support import program


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """A folder with the two programs, and with the harness's kernel in several forms."""
    folder = tmp_path_factory.mktemp("programs")
    targets = ("gfx803", "gfx90a:xnack+", "gfx90a:xnack-", "gfx1030", "gfx1201")
    link(compile_hip(PROGRAMS / "kernels.hip", folder, *targets), folder / "kernels")
    command = [
        program("clang-22"),
        "-x",
        "c++",
        "-g",
        "-fPIC",
        "-c",
        PROGRAMS / "harness.cpp",
        "-o",
        folder / "harness.o",
    ]
    subprocess.run(command, check=True)
    for version in (5, 6, 7):
        link(folder / "harness.o", folder / f"harness{version}", version)

    codes = [gcnasm.assemble(PROGRAMS / "fill.s", target=target, debug=True) for target in ("gfx900", "gfx942")]
    codes[0].save(folder / "kernel.co")
    (folder / "bundle.co").write_bytes(pack(codes))
    (folder / "compressed.co").write_bytes(pack(codes, compress=True))
    return folder
