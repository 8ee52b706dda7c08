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
from typing import NamedTuple

from gcnasm.diagnostics import Diagnostic, UsageError
from gcnasm.files import StrPath
from gcnasm.isa import Target

_ZIG_CLANG_VERSION = 22  # of the pinned ziglang
_DEBIAN_CLANG = re.compile(r"/usr/lib/llvm-(\d+)/bin/clang")  # whose path tells its version, with no need to run it
_QUERY_SECONDS = 20


class ToolchainError(UsageError):
    """clang or lld cannot be found or run. It is no fault of the source in hand, and the next would meet it too."""


@dataclass(frozen=True)
class Toolchain:
    """A clang and its lld."""

    clang: tuple[str, ...]  # the start of a command line
    lld: tuple[str, ...]
    version: int  # clang's, or 0 if the program is not a clang that can assemble for AMD GPUs
    provider: str  # "ROCm", "installed", "ziglang", or "chosen" if the user named it


class _Candidate(NamedTuple):
    """A program that may be a usable clang."""

    path: str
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
    """The newest toolchain on this machine, if it is newer than this one. One as new as ziglang's needs no other."""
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
    if newer := newer_than(toolchain):
        hint = f"use --clang {newer.clang[0]}, which is clang {newer.version}"
    else:
        hint = "`pip install ziglang` brings a newer one"
    return Diagnostic("assembler", f"{toolchain.clang[0]} {cause} (it says: {detail})", help=hint, path=path)


def toolchains() -> Iterator[Toolchain]:
    """The toolchains on this machine, in the order in which they are preferred."""
    for path, provider in _candidates(os.environ.get("ROCM_PATH", "/opt/rocm"), os.environ.get("PATH", "")):
        version = _version(path)
        lld = _lld_beside(path, version) if version else None
        if lld:
            yield Toolchain((path,), (lld,), version, provider)
    if zig := zig_program():
        yield _inside_zig(zig, "ziglang")


def zig_program() -> str | None:
    """The path of the zig that the ziglang package holds, if that is installed."""
    package = find_spec("ziglang")
    if package is None or package.origin is None:
        return None
    return shutil.which("zig", path=os.path.dirname(package.origin))


def _inside_zig(zig: str, provider: str) -> Toolchain:
    return Toolchain((zig, "clang"), (zig, "ld.lld"), _ZIG_CLANG_VERSION, provider)


def _asked_for(name: str) -> Toolchain:
    """The toolchain of a clang that the user named. If it has no lld of its own, any other will do."""
    path = shutil.which(name)
    if path is None:
        raise ToolchainError(f"cannot run {name}, which --clang or GCNASM_CLANG names: there is no such program")
    if os.path.basename(path) in ("zig", "zig.exe"):
        return _inside_zig(path, "chosen")
    version = _version(path)
    if lld := _lld_beside(path, version):
        return Toolchain((path,), (lld,), version, "chosen")
    other = next(toolchains(), None)
    if other is None:
        raise ToolchainError(f"found no ld.lld to go with {path}: `pip install ziglang` brings one")
    return Toolchain((path,), other.lld, version, "chosen")


@cache
def _candidates(rocm: str, search_path: str) -> list[_Candidate]:
    """ROCm's clang, then each clang-NN on the path with the newest first, then plain clang. Each comes once."""
    found = [_Candidate(os.path.join(rocm, folder, "clang"), "ROCm") for folder in ("llvm/bin", "lib/llvm/bin")]
    numbered = []
    for folder in filter(None, search_path.split(os.pathsep)):
        numbered += glob.glob(os.path.join(glob.escape(folder), "clang-[0-9][0-9]"))
    numbered.sort(key=os.path.basename, reverse=True)
    found += [_Candidate(path, "installed") for path in numbered]
    if plain := shutil.which("clang", path=search_path):
        found.append(_Candidate(plain, "installed"))

    by_real_path: dict[str, _Candidate] = {}
    for candidate in found:
        if os.access(candidate.path, os.X_OK):
            by_real_path.setdefault(os.path.realpath(candidate.path), candidate)
    return list(by_real_path.values())


@cache
def _version(path: str) -> int:
    """A clang's major version, or 0 if it cannot assemble for AMD GPUs, as Apple's cannot."""
    if debian := _DEBIAN_CLANG.fullmatch(os.path.realpath(path)):
        return int(debian[1])
    try:
        version = re.search(rb"clang version (\d+)", _query(path, "--version"))
        has_back_end = b"amdgcn" in _query(path, "-print-targets")
    except (OSError, subprocess.TimeoutExpired):
        return 0
    return int(version[1]) if version and has_back_end else 0


def _query(path: str, flag: str) -> bytes:
    """What a program prints when it is given one flag."""
    return subprocess.run([path, flag], stdin=subprocess.DEVNULL, capture_output=True, timeout=_QUERY_SECONDS).stdout


def _lld_beside(clang: str, version: int) -> str | None:
    """The lld in the folder where a clang truly is, or the one with its version beside the name that leads there."""
    beside = shutil.which("ld.lld", path=os.path.dirname(os.path.realpath(clang)))
    return beside or shutil.which(f"ld.lld-{version}", path=os.path.dirname(clang))
