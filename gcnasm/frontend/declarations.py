"""Where a program declares its descriptors and metadata, so that a finding can point at the very field."""

from functools import cached_property

from gcnasm.diagnostics import Origin
from gcnasm.frontend.expressions import try_evaluate
from gcnasm.frontend.statements import FlatProgram, Kind, Statement
from gcnasm.frontend.yaml_reader import YamlBlock


class Declarations:
    """An index of one program's descriptors, labels and metadata. A descriptor's field is named without `.amdhsa_`."""

    def __init__(self, program: FlatProgram) -> None:
        self._program = program

    @cached_property
    def descriptors(self) -> dict[str, dict[str, Statement]]:
        """For each kernel, the directive of each field. `.amdhsa_kernel` itself is the field `kernel`."""
        by_kernel: dict[str, dict[str, Statement]] = {}
        fields: dict[str, Statement] = {}
        for statement in self._program.statements:
            if statement.kind is Kind.DIRECTIVE and statement.text.startswith(".amdhsa_"):
                field = statement.head.removeprefix(".amdhsa_")
                if field == "kernel":
                    fields = by_kernel.setdefault(statement.rest.strip('"'), {})
                fields[field] = statement
        return by_kernel

    def value(self, kernel: str, field: str) -> int | None:
        """The value that a descriptor gives a field, if it gives one that is known before assembly."""
        statement = self.descriptors.get(kernel, {}).get(field)
        return try_evaluate(statement.rest, statement.values) if statement else None

    def stray_value(self, field: str) -> int | None:
        """The value that the first directive for a field gives it, whether or not that is in a descriptor."""
        directive = f".amdhsa_{field}"
        statement = next((each for each in self._program.statements if each.text.startswith(directive)), None)
        return try_evaluate(statement.rest, statement.values) if statement else None

    def descriptor_origin(self, kernel: str, field: str) -> Origin | None:
        """Where a field is set, or else where its descriptor begins."""
        fields = self.descriptors.get(kernel, {})
        statement = fields.get(field) or fields.get("kernel")
        return statement.origin() if statement else None

    def label_origin(self, name: str) -> Origin | None:
        for statement in self._program.statements:
            if statement.label == name:
                return statement.origin()
        return None

    def metadata(self) -> YamlBlock | None:
        """The first block of metadata, if there is one. Raises YamlError."""
        return self._metadata

    @cached_property
    def _metadata(self) -> YamlBlock | None:
        block = next(self._program.raw_blocks(".amdgpu_metadata"), None)
        return YamlBlock(block) if block else None
