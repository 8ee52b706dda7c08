"""The interpreter's machine code. A handler is compiled when a kernel first needs it, and then comes from the cache."""

from collections.abc import Callable, Iterable
from functools import cache, partial

from gcnasm.emulator import state
from gcnasm.emulator.builder import Function
from gcnasm.emulator.native import compiler
from gcnasm.emulator.native.host import host
from gcnasm.emulator.native.runs import interpreter_handler
from gcnasm.emulator.native.scheduler import scheduler
from gcnasm.emulator.ops import Handler
from gcnasm.emulator.semantics.addressing import transfer_function, transfer_name


class Interpreter:
    def __init__(self) -> None:
        self._addresses: dict[str, int] = {}
        self._libraries: list[compiler.Library] = []
        self._unopened: dict[str, bytes] = {}  # for each function in the cache, the object file that has it
        self._seen: set[str] = set()
        makers: dict[str, Callable[[], Function]] = {"schedule": partial(scheduler, host())}
        for size in state.ACCESS_SIZES:
            for writes in (False, True):
                makers[transfer_name(size, writes)] = partial(transfer_function, size, writes, host().width)
        self._provide(makers)

    def address(self, name: str) -> int:
        return self._addresses[name]

    def require(self, handlers: Iterable[Handler]) -> None:
        self._provide({handler.name: partial(interpreter_handler, handler, host().width) for handler in handlers})

    def _provide(self, makers: dict[str, Callable[[], Function]]) -> None:
        with compiler.LOCK:
            if makers.keys() - self._addresses.keys() - self._unopened.keys():
                self._read_cache()
            if names := sorted(makers.keys() - self._addresses.keys() - self._unopened.keys()):
                batch = (
                    " ".join(names).encode() + b"\n" + compiler.compile_functions([makers[name]() for name in names])
                )
                compiler.save_cached(compiler.cache_folder() / f"{compiler.digest(names)}.handlers", batch)
                self._unopened |= dict.fromkeys(names, batch)
            for name in makers:
                if name not in self._addresses:
                    self._open(self._unopened[name])

    def _read_cache(self) -> None:
        try:
            paths = [path for path in compiler.cache_folder().glob("*.handlers") if path.name not in self._seen]
        except OSError:
            return
        for path in paths:
            if batch := compiler.load_cached(path):
                self._seen.add(path.name)
                self._unopened |= dict.fromkeys(batch[: batch.index(b"\n")].decode().split(), batch)

    def _open(self, batch: bytes) -> None:
        names, _, code = batch.partition(b"\n")
        library = compiler.Library(code)
        self._libraries.append(library)
        self._addresses |= {name: library.address(name) for name in names.decode().split()}


def interpreter() -> Interpreter:
    with compiler.LOCK:
        return _interpreter()


_interpreter = cache(Interpreter)
