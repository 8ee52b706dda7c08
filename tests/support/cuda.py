"""For the tests of the CUDA back end."""

import subprocess
from functools import cache
from importlib import metadata

import pytest

import gcnasm
from tests.support import program


def gpu(**options):
    """A CUDA device. Without one the test skips, in CI too."""
    try:
        return gcnasm.open_device("cuda", **options)
    except gcnasm.LaunchError as error:
        pytest.skip(f"needs an NVIDIA GPU: {error}")


@cache
def _ptxas():
    """That of NVIDIA's wheel, which the extra `dev` installs, or else the toolkit's."""
    for package in metadata.distributions(name="nvidia-cuda-nvcc"):
        return next(file for file in package.files if file.name == "ptxas").locate()
    return program("ptxas")


def errors_of_ptxas(ptx, folder):
    (folder / "k.ptx").write_text(ptx)
    command = [_ptxas(), "-arch=sm_90", "-O0", folder / "k.ptx", "-o", folder / "k.cubin"]
    done = subprocess.run(command, capture_output=True, text=True)
    return done.stderr or "it failed" if done.returncode else None
