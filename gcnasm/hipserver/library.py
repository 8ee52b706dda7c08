"""Builds the drop-in HIP library with zig on first use, and keeps it in the cache."""

import hashlib
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

from gcnasm import limits
from gcnasm.assembler.toolchain import ToolchainError, zig_program
from gcnasm.diagnostics import UsageError
from gcnasm.files import cache_root
from gcnasm.hipserver.status import Status
from gcnasm.version import __version__

HIP_VERSIONS = (5, 6, 7)
AUDIT_LIBRARY = "audit.so"

_NATIVE = Path(__file__).parent / "native"
_COMPILE = "cc -c -target x86_64-linux-gnu.2.17 -Os -g0 -fPIC -fvisibility=hidden -funwind-tables -I.".split()
_LINK = "ld.lld -shared -Bsymbolic --eh-frame-hdr -z nodelete".split()
_MINOR_VERSIONS = range(32)
# The functions that hip.c defines itself, and that still ask the server.
_WRAPPED = ("hipKernelNameRef", "hipKernelNameRefByPtr", "hipLaunchByPtr", "hipLaunchHostFunc", "hipStreamAddCallback")
_CHECKSUM_FILE = "checksum"


@cache
def _forwarded() -> list[str]:
    lines = (_NATIVE / "exports.txt").read_text(encoding="ascii").splitlines()
    return [name for line in lines if not line.startswith("#") for name in line.split()]


def function_names() -> list[str]:
    """The symbol of every function that the library can send. It sends the position in this list."""
    return [*_forwarded(), *_WRAPPED]


def library_folder(spare_folder: Path | None = None) -> Path:
    """The folder with libamdhip64.so.5, .6 and .7. They are built in `spare_folder` if the cache cannot be written."""
    if sys.platform != "linux" or platform.machine() != "x86_64":
        raise UsageError("HIP programs are served only on Linux on x86-64, which is where ROCm builds them")
    folder = cache_root() / f"hip-{__version__}-{_fingerprint()}"
    if _is_whole(folder):
        return folder
    try:
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(dir=folder.parent)
    except OSError as error:
        if spare_folder is None:
            raise UsageError(f"cannot write {folder.parent}: {error.strerror}; set GCNASM_CACHE_DIR") from None
        return _build(spare_folder)
    with scratch:
        _install(_build(Path(scratch.name)), folder)
    return folder


def _install(built: Path, folder: Path) -> None:
    """Moves the libraries into the cache, unless another process has just done so."""
    if folder.exists() and not _is_whole(folder):
        shutil.rmtree(folder, ignore_errors=True)
    try:
        built.rename(folder)
    except OSError:
        if not _is_whole(folder):
            raise


def _fingerprint() -> str:
    sources = [path.read_bytes() for path in [Path(__file__), *sorted(_NATIVE.iterdir())]]
    return hashlib.sha256(b"".join(sources) + _generated_header().encode()).hexdigest()[:16]


def _checksum(folder: Path) -> str:
    names = [AUDIT_LIBRARY, *(f"libamdhip64.so.{major}" for major in HIP_VERSIONS)]
    return hashlib.sha256(b"".join((folder / name).read_bytes() for name in names)).hexdigest()


def _is_whole(folder: Path) -> bool:
    try:
        return (folder / _CHECKSUM_FILE).read_bytes() == _checksum(folder).encode()
    except OSError:
        return False


def _generated_header() -> str:
    statuses = ", ".join(f"{status.c_name} = {status.code}" for status in Status)
    numbers = ", ".join(f"NUMBER_{name}" for name in function_names())
    each_status = " ".join(f'EACH({status.c_name}, "{status.description}")' for status in Status)
    each_function = " ".join(f"EACH({name})" for name in _forwarded())
    return (
        f"enum {{ {statuses} }};\n"
        f"enum {{ {numbers} }};\n"
        f"#define STATUSES(EACH) {each_status}\n"
        f"#define FUNCTIONS(EACH) {each_function}\n"
    )


def _version_script() -> str:
    """Every version node that a program could need. They are empty, since a symbol with no version satisfies any."""
    majors = range(4, max(HIP_VERSIONS) + 1)
    return "".join(f"hip_{major}.{minor} {{}};\n" for major in majors for minor in _MINOR_VERSIONS)


def _build(scratch: Path) -> Path:
    """Builds the libraries in a new folder inside an empty one.

    They are linked by lld with no other library, and take the C library's symbols from the program. `zig cc` would first
    spend many seconds on building its own runtime.
    """
    (scratch / "generated.h").write_text(_generated_header(), encoding="ascii")
    (scratch / "versions.map").write_text(_version_script(), encoding="ascii")
    built = scratch / "hip"
    built.mkdir()
    for source in ("audit", "connection", "hip"):
        _zig(scratch, *_COMPILE, _NATIVE / f"{source}.c", "-o", f"{source}.o")
    _zig(scratch, *_LINK, "audit.o", "-o", built / AUDIT_LIBRARY)
    for major in HIP_VERSIONS:
        name = f"libamdhip64.so.{major}"
        _zig(scratch, *_COMPILE, f"-DHIP_MAJOR={major}", _NATIVE / "version.c", "-o", "version.o")
        objects = ("hip.o", "connection.o", "version.o")
        _zig(scratch, *_LINK, f"--soname={name}", "--version-script=versions.map", *objects, "-o", built / name)
    (built / "libamdhip64.so").symlink_to(f"libamdhip64.so.{max(HIP_VERSIONS)}")
    (built / _CHECKSUM_FILE).write_text(_checksum(built), encoding="ascii")
    return built


def _zig(scratch: Path, *arguments: str | Path) -> None:
    zig = zig_program()
    if zig is None:
        raise ToolchainError("the HIP library is compiled with zig, which is missing: `pip install ziglang` brings it")
    zig_cache = str(scratch / "zig")
    try:
        result = subprocess.run(
            [zig, *arguments],
            cwd=scratch,
            env={**os.environ, "ZIG_GLOBAL_CACHE_DIR": zig_cache, "ZIG_LOCAL_CACHE_DIR": zig_cache},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=limits.ASSEMBLER_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise ToolchainError(f"zig took more than {limits.ASSEMBLER_SECONDS} seconds over the HIP library") from None
    if result.returncode:
        raise ToolchainError(f"zig cannot build the HIP library: {result.stderr.decode(errors='replace').strip()}")
