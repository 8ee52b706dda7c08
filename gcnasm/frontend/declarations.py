"""Where a program declares its descriptors and metadata, so that a finding can point at the very field."""

import re
from functools import cached_property
from typing import Any

from gcnasm import limits
from gcnasm.diagnostics import Diagnostic, Origin
from gcnasm.frontend.expressions import try_evaluate
from gcnasm.frontend.statements import FlatProgram, Kind, Statement

Path = tuple[str | int, ...]  # keys and indices, from the top of the metadata
_TOO_INTRICATE = f"metadata cannot use YAML aliases, or nest past the limit of {limits.YAML_DEPTH} deep"
_BOOLEANS = dict.fromkeys("y yes true on".split(), True) | dict.fromkeys("n no false off".split(), False)


class YamlError(Exception):
    def __init__(self, finding: Diagnostic) -> None:
        self.finding = finding


class YamlBlock:
    """The YAML between two directives, typed as LLVM types it: quotes count for nothing, and only `!str` makes text."""

    def __init__(self, opener: Statement, lines: list[Statement]) -> None:
        import yaml

        self.opener, self.lines = opener, lines
        self._places: dict[Path, tuple[int, int, int]] = {}
        text = "\n".join(line.text for line in lines).encode(errors="replace").decode().replace("\t", " ")
        try:
            self.data = self._read(yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)))
        except yaml.YAMLError as error:
            if "nesting depth" in str(getattr(error, "problem", "")):
                self._fail("limit", _TOO_INTRICATE)
            mark = getattr(error, "problem_mark", None)
            origin = lines[min(mark.line, len(lines) - 1)].origin() if mark and lines else opener.origin()
            problem = getattr(error, "problem", None) or "it has a character that YAML does not allow"
            raise YamlError(
                Diagnostic("metadata-field", f"the metadata is not valid YAML: {problem}", origin)
            ) from None

    def _fail(self, rule: str, message: str) -> None:
        raise YamlError(self.opener.finding(rule, message))

    def _read(self, events: Any) -> Any:
        root: list[Any] = []
        stack: list[tuple[Any, Path]] = [(root, ())]
        key: Any = None
        for event in events:
            kind = type(event).__name__.removesuffix("Event")
            holder, path = stack[-1]
            if kind in ("MappingEnd", "SequenceEnd"):
                stack.pop()
            elif kind == "Alias" or len(stack) > limits.YAML_DEPTH:
                self._fail("limit", _TOO_INTRICATE)
            elif kind == "Scalar" and isinstance(holder, dict) and key is None:
                key = event
            elif kind in ("Scalar", "MappingStart", "SequenceStart"):
                value = _scalar(event) if kind == "Scalar" else {} if kind == "MappingStart" else []
                step = getattr(key, "value", "") if isinstance(holder, dict) else len(holder)
                path = () if holder is root else (*path, step)
                marked = key or event
                self._places[path] = (
                    marked.start_mark.line,
                    marked.start_mark.column,
                    len(getattr(marked, "value", "-")),
                )
                if isinstance(holder, dict):
                    holder[step] = value
                else:
                    holder.append(value)
                key = None
                stack += [(value, path)] * (kind != "Scalar")
        return root[0] if root else None

    def origin(self, path: Path) -> Origin:
        """That of a field, or if it is missing, of what should hold it."""
        while path and path not in self._places:
            path = path[:-1]
        if not path:
            return self.opener.origin()
        line, column, length = self._places[path]
        return self.lines[min(line, len(self.lines) - 1)].origin(column, length)


def _scalar(event: Any) -> object:
    text: str = event.value
    if event.tag and event.tag.endswith("str"):
        return text
    if re.fullmatch(r"-?(0[xX][0-9a-fA-F]{1,16}|0[0-7]{0,22}|[1-9][0-9]{0,19})", text):
        return int(text, 8 if re.match(r"-?0[0-7]", text) else 0)
    return _BOOLEANS.get(text.lower(), text)


def raw_blocks(statements: list[Statement], *directives: str) -> list[tuple[int, int]]:
    """The positions of the opening and closing statement of each block of these kinds."""
    blocks = []
    for start, statement in enumerate(statements):
        if statement.kind is Kind.DIRECTIVE and statement.text.startswith(directives) and statement.head in directives:
            end = next(at for at in range(start + 1, len(statements)) if statements[at].kind is not Kind.RAW)
            blocks.append((start, end))
    return blocks


class Declarations:
    def __init__(self, program: FlatProgram) -> None:
        self._statements = program.statements

    @cached_property
    def descriptors(self) -> dict[str, dict[str, Statement]]:
        """For each kernel, its `.amdhsa_` directives by the rest of their names; `kernel` is the first."""
        found: dict[str, dict[str, Statement]] = {}
        current: dict[str, Statement] = {}
        for statement in self._statements:
            if statement.kind is Kind.DIRECTIVE and statement.text.startswith(".amdhsa_"):
                name = statement.head.removeprefix(".amdhsa_")
                current = found.setdefault(statement.rest.strip('"'), {}) if name == "kernel" else current
                current[name] = statement
        return found

    def value(self, kernel: str, field: str) -> int | None:
        statement = self.descriptors.get(kernel, {}).get(field)
        return try_evaluate(statement.rest, statement.values) if statement else None

    def descriptor_origin(self, kernel: str, field: str) -> Origin | None:
        fields = self.descriptors.get(kernel, {})
        statement = fields.get(field) or fields.get("kernel")
        return statement.origin() if statement else None

    def label_origin(self, name: str) -> Origin | None:
        return next(
            (one.origin() for one in self._statements if one.kind is Kind.LABEL and one.text[:-1] == name), None
        )

    def metadata(self) -> YamlBlock | None:
        """Raises YamlError."""
        return self._metadata

    @cached_property
    def _metadata(self) -> YamlBlock | None:
        for start, end in raw_blocks(self._statements, ".amdgpu_metadata")[:1]:
            return YamlBlock(self._statements[start], self._statements[start + 1 : end])
        return None
