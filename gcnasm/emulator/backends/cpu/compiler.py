"""IR to machine code through llvmlite, with a cache on disk.

The cache is disposable. Its folder is named for everything that the code depends on; a file is written whole or not at
all, and one whose checksum is wrong is ignored. With no writable folder, everything is compiled anew in each process.
"""

import hashlib
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import llvmlite
import llvmlite.binding as llvm

from gcnasm import limits
from gcnasm.diagnostics import UsageError
from gcnasm.emulator import locks
from gcnasm.emulator.backends.cpu.host import Host, host
from gcnasm.emulator.ir import Function
from gcnasm.files import write_atomically
from gcnasm.version import __version__

_ATTRIBUTES = (
    'attributes #0 = { nounwind "no-builtins" "denormal-fp-math"="dynamic,dynamic" '
    '"prefer-vector-width"="512" "min-legal-vector-width"="512" }'
)


class Library:
    """Machine code in memory. Its addresses hold for as long as this object lives."""

    def __init__(self, code: bytes) -> None:
        with locks.CODE:
            self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine(host()))
            self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
            self._engine.finalize_object()

    def address(self, name: str) -> int:
        with locks.CODE:
            return int(self._engine.get_function_address(name))


class Shelf:
    """Functions by name, from a folder of the cache. Those that it lacks are compiled together, and saved as one file."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._addresses: dict[str, int] = {}
        self._libraries: list[Library] = []
        self._unopened: dict[str, bytes] = {}  # for each function in the cache, the batch that has it
        self._seen: set[str] = set()

    def address(self, name: str) -> int:
        return self._addresses[name]

    def provide(self, makers: Mapping[str, Callable[[], Function]]) -> None:
        with locks.CODE:
            if makers.keys() - self._addresses.keys() - self._unopened.keys():
                self._read_cache()
            if names := sorted(makers.keys() - self._addresses.keys() - self._unopened.keys()):
                batch = " ".join(names).encode() + b"\n" + compile_functions([makers[name]() for name in names])
                save_cached(cache_folder() / self._folder / f"{digest(names)}.code", batch)
                self._unopened |= dict.fromkeys(names, batch)
            for name in makers:
                if name not in self._addresses:
                    self._open(self._unopened[name])

    def _read_cache(self) -> None:
        try:
            paths = [path for path in (cache_folder() / self._folder).glob("*.code") if path.name not in self._seen]
        except OSError:
            return
        for path in paths:
            if batch := load_cached(path):
                self._seen.add(path.name)
                self._unopened |= dict.fromkeys(batch[: batch.index(b"\n")].decode().split(), batch)

    def _open(self, batch: bytes) -> None:
        names, _, code = batch.partition(b"\n")
        self._libraries.append(library := Library(code))
        self._addresses |= {name: library.address(name) for name in names.decode().split()}


def compile_functions(functions: Sequence[Function], target: Host | None = None) -> bytes:
    """An object file. Only variables are promoted first: the other IR passes cost time and gain nothing here."""
    target = target or host()
    declarations = sorted({line for fn in functions for line in fn.declarations})
    text = "\n".join(
        [f'target triple = "{target.triple}"', *(fn.text() for fn in functions), *declarations, _ATTRIBUTES]
    )
    with locks.CODE:
        machine = _machine(target)
        module = llvm.parse_assembly(text)
        module.data_layout = str(machine.target_data)
        module.verify()
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
        return bytes(machine.emit_object(module))


def _machine(target: Host) -> llvm.TargetMachine:
    return llvm.Target.from_triple(target.triple).create_target_machine(
        cpu=target.cpu, features=target.features, opt=2, jit=True
    )


def digest(parts: Iterable[object]) -> str:
    return hashlib.sha256(repr(list(parts)).encode()).hexdigest()[:32]


def cache_folder() -> Path:
    if chosen := os.environ.get("GCNASM_CACHE_DIR"):
        return Path(chosen) / _cache_name()
    from platformdirs import user_cache_path

    return user_cache_path("gcnasm") / _cache_name()


@cache
def _cache_name() -> str:
    package = Path(limits.__file__).parent
    sources = sorted([*package.glob("emulator/**/*.py"), *package.glob("isa/*.py")])
    return f"{__version__}-{digest([llvmlite.__version__, host(), *(path.read_bytes() for path in sources)])[:16]}"


def load_cached(path: Path) -> bytes | None:
    try:
        data = path.read_bytes()
    except OSError:
        return None
    if hashlib.sha256(path.name.encode() + data[32:]).digest() == data[:32]:
        with suppress(OSError):
            os.utime(path)  # it has been used
        return data[32:]
    with suppress(OSError):
        path.unlink()
    return None


def save_cached(path: Path, data: bytes) -> None:
    with suppress(OSError, UsageError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(path, hashlib.sha256(path.name.encode() + data).digest() + data)
        _prune(path.parents[2])


@cache
def _prune(root: Path) -> None:
    """Once in a process. Only files of the cache's own kind are touched, as the folder may hold others."""
    files = []
    for path in root.glob("*-*/*/*.code"):
        with suppress(OSError):
            files.append((path.stat(), path))
    kept = 0
    for status, path in sorted(files, key=lambda file: -file[0].st_mtime):
        kept += status.st_size
        if kept > limits.CACHE_BYTES:
            with suppress(OSError):
                path.unlink()
                path.parent.rmdir()
                path.parents[1].rmdir()
