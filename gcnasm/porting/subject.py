"""What is being ported, and where each of its statements runs."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from gcnasm.assembler import StatementMap
from gcnasm.codeobject import CodeObject, KernelInfo
from gcnasm.frontend import FlatProgram
from gcnasm.frontend.declarations import Declarations
from gcnasm.frontend.source import Line
from gcnasm.isa import Isa, isa_of
from gcnasm.porting.free_registers import FreeRegisters
from gcnasm.rules.context import LintContext
from gcnasm.rules.function import Function, functions_of

LineKey = tuple[
    str, int
]  # a file's name and a line's number, which are the same from one expansion of a source to another


class Site(NamedTuple):
    """One instruction of one function."""

    function: Function
    node: int
    free: FreeRegisters


def key_of(line: Line) -> LineKey:
    return line.source.name, line.number


@dataclass(eq=False)
class Subject:
    """A source's conditions may ask for the target, so `program` is its expansion as if for the new one.

    `code` is a build whose statements have the same positions. Without one, only the text can be analysed.
    """

    program: FlatProgram
    code: CodeObject | None
    original: LintContext  # the source as it is built for its old target
    isa: Isa  # of the new target
    assumes_aligned_lds: bool = False  # the user has said that every access to LDS is aligned

    @property
    def source_isa(self) -> Isa:
        return isa_of(self.program.target)

    @cached_property
    def context(self) -> LintContext:
        return LintContext(
            self.program.source.name, self.code.target if self.code else self.program.target, self.code, self.program
        )

    @cached_property
    def declarations(self) -> Declarations:
        return Declarations(self.program)

    @cached_property
    def functions(self) -> dict[Function, FreeRegisters]:
        return {function: FreeRegisters(function) for function in functions_of(self.context)} if self.code else {}

    @cached_property
    def sites(self) -> dict[int, list[Site]]:
        """By the position of their statement. Code that no function is known to reach has none."""
        statements = self.code and self.code.source_map
        sites: dict[int, list[Site]] = defaultdict(list)
        if isinstance(statements, StatementMap):
            for function, free in self.functions.items():
                for node, address in enumerate(function.graph.addresses):
                    if (position := statements.index(address)) is not None:
                        sites[position].append(Site(function, node, free))
        return sites

    @cached_property
    def has_unknown_paths(self) -> bool:
        """Whether code may run that no function is known to reach."""
        return not self.code or any(function.graph.unfollowed for function in self.functions)

    def kernels_at(self, positions: list[int]) -> list[KernelInfo]:
        """Those of the original that may run any of some statements."""
        names = {site.function.name for position in positions for site in self.sites[position]}
        return [kernel for kernel in self.original.kernels if kernel.name in names or self.has_unknown_paths]

    def function_of(self, kernel: KernelInfo) -> Function | None:
        return next((function for function in self.functions if function.kernel and function.name == kernel.name), None)

    def is_for_new_target(self, line: Line) -> bool:
        """Whether a line is in a branch that only the new target takes, and so was written for that."""
        return key_of(line) not in self._lines_of_original

    @cached_property
    def has_branches_for_new_target(self) -> bool:
        return {key_of(statement.line) for statement in self.program.statements} != self._lines_of_original

    @cached_property
    def _lines_of_original(self) -> set[LineKey]:
        assert self.original.program
        return {key_of(statement.line) for statement in self.original.program.statements}
