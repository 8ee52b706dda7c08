"""What a lint rule looks at: one source or binary, for one target."""

from contextlib import suppress
from functools import cached_property

from gcnasm.codeobject import CodeObject, KernelInfo
from gcnasm.codeobject.elf import Symbol, SymbolType
from gcnasm.codeobject.wave_sizes import WaveSizes
from gcnasm.diagnostics import Diagnostic, Here, Note, Origin, Severity
from gcnasm.frontend import FlatProgram
from gcnasm.frontend.declarations import Declarations
from gcnasm.frontend.yaml_reader import YamlError, YamlPath
from gcnasm.isa import Target, isa_of
from gcnasm.rules.insertion import has_numeric_distances

KERNELS_KEY = "amdhsa.kernels"  # in the metadata


class LintContext:
    """A source or a binary under lint. A source that does not assemble has no `code`, and a binary has no `program`."""

    def __init__(
        self,
        name: str,
        target: Target,
        code: CodeObject | None,
        program: FlatProgram | None,
        wave_size: int | None = None,
    ) -> None:
        """`wave_size` is for a binary that has no kernel to tell it."""
        self.name = name
        self.target = target
        self.isa = program.isa_at(0) if program else isa_of(target)  # for rules that read a source's text
        self._wave_size = self.isa.wave_size if program else wave_size
        self.code = code
        self.program = program
        self.declarations = Declarations(program) if program else None

    @property
    def kernels(self) -> list[KernelInfo]:
        return list(self.code.kernels.values()) if self.code else []

    @cached_property
    def wave_sizes(self) -> WaveSizes:
        assert self.code
        return WaveSizes(self.code, self._wave_size)

    @cached_property
    def function_symbols(self) -> list[Symbol]:
        """Those that the code defines, the kernels' included."""
        symbols = self.code.symbols if self.code else []
        return [symbol for symbol in symbols if symbol.type == SymbolType.FUNCTION and symbol.is_defined]

    @cached_property
    def compiled_functions(self) -> set[int]:
        """The addresses of the functions that are no kernels, if a compiler made the code."""
        if not any(kernel.is_compiled for kernel in self.kernels):
            return set()
        return {symbol.address for symbol in self.function_symbols} - {kernel.entry for kernel in self.kernels}

    @cached_property
    def can_move_code(self) -> bool:
        """Whether an instruction can be put into the source without breaking a distance that is written as a number."""
        if self.program is None or self.code is None:
            return False
        return not has_numeric_distances(self.program, self.code, self.wave_sizes.first)

    def finding(
        self,
        rule: str,
        message: str,
        origin: Origin | None,
        help: str | None = None,
        *,
        kernel: KernelInfo | None = None,
        note: Note | None = None,
        severity: Severity = "error",
    ) -> Diagnostic:
        """A finding at a declaration. `Function.finding` makes one at an instruction."""
        return Diagnostic(
            rule,
            message,
            origin,
            help,
            related=(note,) if note else (),
            severity=severity,
            target=str(self.target),
            path=self.name,
            kernel=kernel.name if kernel else None,
        )

    def declared(self, kernel: KernelInfo, field: str) -> int | None:
        """A descriptor directive's value as the source gives it, before it is rounded up."""
        return self.declarations.value(kernel.symbol, field) if self.declarations else None

    def descriptor_origin(self, kernel: KernelInfo, field: str) -> Origin | None:
        """Where the source has the directive `.amdhsa_FIELD` for a kernel."""
        return self.declarations.descriptor_origin(kernel.symbol, field) if self.declarations else None

    def descriptor_note(self, kernel: KernelInfo, field: str, message: Here) -> Note | None:
        """A note at that directive, if there is a source."""
        origin = self.descriptor_origin(kernel, field)
        return origin.note(message) if origin else None

    def metadata_origin(self, *path: str | int) -> Origin | None:
        """Where the source has the part of the metadata to which these keys and indices lead."""
        with suppress(YamlError):
            if self.declarations and (block := self.declarations.metadata()):
                return block.origin(path)
        return None

    def kernel_metadata_origin(self, kernel: KernelInfo, *path: str | int) -> Origin | None:
        """The same, for a path from a kernel's own entry."""
        return self.metadata_origin(*self._path_of(kernel), *path)

    def _path_of(self, kernel: KernelInfo) -> YamlPath:
        entries = self.code.metadata.get(KERNELS_KEY, []) if self.code else []
        index = next((index for index, entry in enumerate(entries) if entry is kernel.metadata), -1)
        return KERNELS_KEY, index
