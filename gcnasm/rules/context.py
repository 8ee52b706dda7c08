"""What rules look at: a build or a binary, and each routine in it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from gcnasm.analysis import Graph
from gcnasm.analysis.in_flight import InFlight
from gcnasm.analysis.pointers import Pointers
from gcnasm.assembler import StatementMap
from gcnasm.codeobject import CodeObject, KernelInfo
from gcnasm.diagnostics import Diagnostic, Fix, Note, Origin, Severity
from gcnasm.frontend import FlatProgram, Kind, Statement
from gcnasm.frontend.declarations import Declarations, Path, YamlError
from gcnasm.isa import Instruction, Target, format_instruction, isa_of

_FUNCTION = 2


class LintContext:
    """A source that does not assemble has no `code`, and a binary has no `program`."""

    def __init__(self, name: str, target: Target, code: CodeObject | None, program: FlatProgram | None) -> None:
        self.name, self.target, self.code, self.program = name, target, code, program
        self.isa = isa_of(target)
        self.declarations = Declarations(program) if program else None

    @property
    def kernels(self) -> list[KernelInfo]:
        return list(self.code.kernels.values()) if self.code else []

    def finding(
        self,
        rule: str,
        message: str,
        origin: Origin | None,
        help: str | None = None,
        *,
        kernel: str | None = None,
        related: Origin | None = None,
        note: str = "",
        severity: Severity = "error",
    ) -> Diagnostic:
        notes = (related.note(note),) if related else ()
        return Diagnostic(rule, message, origin, help, notes, severity, str(self.target), self.name, kernel)

    def descriptor_origin(self, kernel: KernelInfo, field: str) -> Origin | None:
        return self.declarations.descriptor_origin(kernel.symbol, field) if self.declarations else None

    def declared(self, kernel: KernelInfo, field: str) -> int | None:
        """A descriptor directive's value as the source gives it, before it is rounded up."""
        return self.declarations.value(kernel.symbol, field) if self.declarations else None

    def metadata_origin(self, *path: str | int) -> Origin | None:
        with suppress(YamlError):
            if self.declarations and (block := self.declarations.metadata()):
                return block.origin(path)
        return None

    def metadata_path(self, kernel: KernelInfo) -> Path:
        entries = self.code.metadata.get("amdhsa.kernels", []) if self.code else []
        return "amdhsa.kernels", next((at for at, entry in enumerate(entries) if entry is kernel.metadata), -1)

    def functions(self) -> Iterator["Function"]:
        """The kernels; then functions that none of them calls; or with neither, the code from its start."""
        assert self.code
        functions = [one for one in self.code.symbols if one.type == _FUNCTION and one.section]
        entries = {kernel.entry for kernel in self.kernels}
        stops = frozenset(entries | {one.address + one.size for one in functions if one.size})
        reached: set[int] = set()
        starts: list[tuple[str, int, KernelInfo | None]] = [
            (kernel.name, kernel.entry, kernel) for kernel in self.kernels
        ]
        starts += [(one.name, one.address, None) for one in functions]
        starts = starts or [(one.name, one.address, None) for one in self.code.sections if one.is_code and one.size]
        for name, entry, kernel in starts:
            if kernel or entry not in reached:
                routine = Function(self, name, entry, kernel, Graph(self.code, entry, stops))
                reached.update(routine.graph.addresses)
                yield routine

    @cached_property
    def compiled_functions(self) -> set[int]:
        if self.code is None or not any(kernel.is_compiled for kernel in self.kernels):
            return set()
        functions = {one.address for one in self.code.symbols if one.type == _FUNCTION and one.section}
        return functions - {kernel.entry for kernel in self.kernels}

    @cached_property
    def can_move_code(self) -> bool:
        """Whether an instruction can be put in without breaking a branch or an offset that is written as a number."""
        after_getpc = 0
        for statement in self.program.statements if self.program else ():
            if statement.kind is not Kind.INSTRUCTION:
                continue
            name, last = statement.head, statement.text.rpartition(",")[2].split()[-1]
            is_number = (last.lstrip("-+(")[:1].isdigit() and not last.endswith(("b", "f"))) or last in (
                statement.values or ()
            )
            if is_number and (
                name.startswith(("s_branch", "s_cbranch", "s_call"))
                or (after_getpc and name[:6] in ("s_add_", "s_sub_"))
            ):
                return False
            after_getpc = 3 if name == "s_getpc_b64" else max(after_getpc - 1, 0)
        return True


class Function:
    def __init__(self, context: LintContext, name: str, entry: int, kernel: KernelInfo | None, graph: Graph) -> None:
        assert context.code
        self.context, self.name, self.entry, self.kernel, self.graph = context, name, entry, kernel, graph
        self.code, self.target = context.code, context.target

    @cached_property
    def pointers(self) -> Pointers:
        return Pointers(self.graph, self.kernel)

    @cached_property
    def in_flight(self) -> InFlight:
        has_flat = any(form.encoding == "FLAT" for form in self.graph.by_form)
        return InFlight(self.graph, self.target, self.pointers.may_be_lds if has_flat else set())

    def compiled_function_entries(self) -> list[int]:
        """The nodes that begin a function which keeps the compiler's calling convention."""
        entries = self.context.compiled_functions
        return [node for node, address in enumerate(self.graph.addresses) if address in entries] if entries else []

    def __getitem__(self, node: int) -> Instruction:
        return self.graph.instructions[node]

    def text(self, node: int) -> str:
        return format_instruction(self[node], self.target)

    def statement(self, node: int) -> Statement | None:
        return self.statement_at(self.graph.addresses[node])

    def statement_at(self, address: int) -> Statement | None:
        source_map = self.code.source_map
        return source_map.statement(address) if isinstance(source_map, StatementMap) else None

    def note(self, node: int, message: str) -> Note:
        return self.code.note(self.name, self.entry, self.graph.addresses[node], message)

    def finding(
        self,
        node: int,
        rule: str,
        message: str,
        help: str | None = None,
        *notes: Note | None,
        severity: Severity = "error",
        insert: tuple[str, ...] = (),
    ) -> Diagnostic:
        """`insert` holds the instructions that mend it when they are put before the node."""
        address = self.graph.addresses[node]
        found = self.code.finding(
            self.name, self.entry, address, rule, message, help, tuple(filter(None, notes)), severity
        )
        return replace(found, fix=Fix(insert)) if insert and self._can_insert_at(node) else found

    def _can_insert_at(self, node: int) -> bool:
        source_map = self.code.source_map
        is_start = isinstance(source_map, StatementMap) and source_map.starts_statement(self.graph.addresses[node])
        follows_getpc = any(self[other].mnemonic == "s_getpc_b64" for other in self.graph.predecessors[node])
        return is_start and not follows_getpc and self._branches_by_name and self.context.can_move_code

    @cached_property
    def _branches_by_name(self) -> bool:
        nodes = self.graph.nodes_of(lambda form: any(slot.type == "label" for slot in form.slots))
        return all((one := self.statement(node)) and one.kind is Kind.INSTRUCTION for node in nodes)
