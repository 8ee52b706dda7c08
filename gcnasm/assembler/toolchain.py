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

from gcnasm.diagnostics import Diagnostic, UsageError
from gcnasm.files import StrPath
from gcnasm.isa import Target

_ZIG_CLANG_VERSION = 22  # of the pinned ziglang
_INSTALL = "`pip install ziglang` brings a newer one"


class ToolchainError(UsageError):
    """clang or lld cannot be found or run. It is no fault of the source in hand, and the next would meet it too."""


@dataclass(frozen=True)
class Toolchain:
    """A clang and its lld. `version` is 0 if the program is not a clang that can assemble for AMD GPUs."""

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
    raise ToolchainError(f"found no clang {target.clang} or later, with lld: `pip install ziglang` brings both")


def newer_than(toolchain: Toolchain) -> Toolchain | None:
    """The newest on this machine, if that is newer than this one and this one is older than ziglang's."""
    if toolchain.version >= _ZIG_CLANG_VERSION:
        return None
    newest = max(toolchains(), key=lambda other: other.version, default=toolchain)
    return newest if newest.version > toolchain.version else None


def too_old(toolchain: Toolchain, target: Target, path: str, detail: str) -> Diagnostic:
    """The finding for a clang that fails through its own age. `detail` is what it said."""
    if not toolchain.version:
        cause = "is not a clang that can assemble for AMD GPUs"
    elif toolchain.version < target.clang:
        cause = f"is too old: it is clang {toolchain.version}, and {target.name} needs clang {target.clang} or later"
    else:
        cause = f"is too old for this source: it is clang {toolchain.version}"
    newer = newer_than(toolchain)
    remedy = f"use --clang {newer.clang[0]}, which is clang {newer.version}" if newer else _INSTALL
    return Diagnostic("assembler", f"{toolchain.clang[0]} {cause} (it says: {detail})", help=remedy, path=path)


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
        raise ToolchainError(f"cannot run {name}, which --clang or GCNASM_CLANG names: there is no such program")
    if os.path.basename(path) in ("zig", "zig.exe"):
        return Toolchain((path, "clang"), (path, "ld.lld"), _ZIG_CLANG_VERSION, "chosen")
    version = _version(path)
    beside = _lld_beside(path, version)
    lld = (beside,) if beside else next((other.lld for other in toolchains()), None)
    if lld is None:
        raise ToolchainError(f"found no ld.lld to go with {path}: `pip install ziglang` brings one")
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
