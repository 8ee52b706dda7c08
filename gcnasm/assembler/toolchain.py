"""Finds clang and lld."""

import glob
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec

from gcnasm.diagnostics import UsageError
from gcnasm.files import StrPath
from gcnasm.isa import Target

_ZIG_CLANG_VERSION = 22  # of the pinned ziglang


@dataclass(frozen=True)
class Toolchain:
    clang: tuple[str, ...]
    lld: tuple[str, ...]
    version: int
    provider: str


def find_toolchain(target: Target, clang: StrPath | None = None) -> Toolchain:
    """The clang that was asked for; else an installed one that is new enough; else the one inside ziglang."""
    asked = os.fspath(clang) if clang else os.environ.get("GCNASM_CLANG")
    if asked:
        return _asked_for(asked)
    for toolchain in toolchains():
        if toolchain.version >= target.clang:
            return toolchain
    raise UsageError(f"found no clang {target.clang} or later, with lld: `pip install ziglang` brings both")


def toolchains() -> Iterator[Toolchain]:
    """Those on this machine, in the order in which they are preferred."""
    for path, provider in _candidates(os.environ.get("ROCM_PATH", "/opt/rocm"), os.environ.get("PATH", "")):
        if (version := _version(path)) and (lld := _lld_beside(path, version)):
            yield Toolchain((path,), (lld,), version, provider)
    package = find_spec("ziglang")
    if package and package.origin and (zig := shutil.which("zig", path=os.path.dirname(package.origin))):
        yield Toolchain((zig, "clang"), (zig, "ld.lld"), _ZIG_CLANG_VERSION, "ziglang")


def _asked_for(name: str) -> Toolchain:
    path = shutil.which(name)
    if path is None:
        raise UsageError(f"cannot run {name}, which --clang or GCNASM_CLANG names: there is no such program")
    if os.path.basename(path) in ("zig", "zig.exe"):
        return Toolchain((path, "clang"), (path, "ld.lld"), _ZIG_CLANG_VERSION, "chosen")
    version = _version(path)
    beside = _lld_beside(path, version)
    lld = (beside,) if beside else next((other.lld for other in toolchains()), None)
    if lld is None:
        raise UsageError(f"found no ld.lld to go with {path}: `pip install ziglang` brings one")
    return Toolchain((path,), lld, version, "chosen")


@cache
def _candidates(rocm: str, search_path: str) -> list[tuple[str, str]]:
    found = [(os.path.join(rocm, folder, "clang"), "ROCm") for folder in ("llvm/bin", "lib/llvm/bin")]
    folders = [folder for folder in search_path.split(os.pathsep) if folder]
    numbered = [path for folder in folders for path in glob.glob(os.path.join(glob.escape(folder), "clang-[0-9][0-9]"))]
    numbered.sort(key=lambda path: -int(path[-2:]))
    found += [(path, "installed") for path in (*numbered, shutil.which("clang", path=search_path)) if path]
    distinct = {os.path.realpath(path): (path, provider) for path, provider in reversed(found)}
    return [one for one in dict.fromkeys(found) if one in distinct.values() and os.access(one[0], os.X_OK)]


@cache
def _version(path: str) -> int:
    """0 if it is not a clang that can assemble for AMD GPUs, such as Apple's."""
    if debian := re.fullmatch(r"/usr/lib/llvm-(\d+)/bin/clang", os.path.realpath(path)):
        return int(debian[1])
    try:
        version, targets = (
            subprocess.run([path, flag], stdin=subprocess.DEVNULL, capture_output=True, timeout=20).stdout
            for flag in ("--version", "-print-targets")
        )
    except (OSError, subprocess.TimeoutExpired):
        return 0
    match = re.search(rb"clang version (\d+)", version)
    return int(match[1]) if match and b"amdgcn" in targets else 0


def _lld_beside(clang: str, version: int) -> str | None:
    beside = shutil.which("ld.lld", path=os.path.dirname(os.path.realpath(clang)))
    return beside or shutil.which(f"ld.lld-{version}", path=os.path.dirname(clang))
