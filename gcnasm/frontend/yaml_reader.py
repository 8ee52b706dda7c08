"""Reads a source's metadata as LLVM reads it, and remembers where each field is written."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from gcnasm import limits
from gcnasm.diagnostics import Diagnostic, Origin
from gcnasm.frontend.expressions import bracket_depth
from gcnasm.frontend.statements import RawBlock

YamlPath = tuple[str | int, ...]  # keys and indices, from the top of the metadata

_INTEGER = re.compile(r"-?(?:0[xX][0-9a-fA-F]{1,16}|(?P<octal>0[0-7]{0,22})|[1-9][0-9]{0,19})")
_BOOLEANS = dict.fromkeys(("y", "yes", "true", "on"), True) | dict.fromkeys(("n", "no", "false", "off"), False)


class YamlError(Exception):
    """The metadata cannot be read. `finding` says why."""

    def __init__(self, finding: Diagnostic) -> None:
        self.finding = finding


class _Span(NamedTuple):
    """Where a key or an item is written in its block. Lines and columns are counted from 0."""

    line: int
    column: int
    length: int


class _OpenCollection(NamedTuple):
    """A mapping or a sequence whose end has not been read yet."""

    contents: dict[str, Any] | list[Any]
    path: YamlPath


class YamlBlock:
    """The YAML between two directives, typed as LLVM types it: quotes count for nothing, and only `!str` makes text.

    Making one raises YamlError.
    """

    def __init__(self, block: RawBlock) -> None:
        import yaml

        self._block = block
        self._spans: dict[YamlPath, _Span] = {}
        text = block.text.encode(errors="replace").decode().replace("\t", " ")
        try:
            self.data = self._build(yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)))
        except yaml.YAMLError as error:
            if bracket_depth(text) > limits.YAML_DEPTH:  # the parser looks ahead, and has a limit of its own
                raise self._past_limit() from None
            raise self._invalid(error) from None

    def origin(self, path: YamlPath) -> Origin:
        """Where a field is written, or if it is missing, what should hold it."""
        while path and path not in self._spans:
            path = path[:-1]
        if not path:
            return self._block.opener.origin()
        span = self._spans[path]
        return self._origin_in_line(span.line, span.column, span.length)

    def _origin_in_line(self, line: int, column: int | None = None, length: int | None = None) -> Origin:
        lines = self._block.lines
        return lines[min(line, len(lines) - 1)].origin(column, length)

    def _past_limit(self) -> YamlError:
        message = f"metadata cannot use YAML aliases, or nest past the limit of {limits.YAML_DEPTH} deep"
        return YamlError(self._block.opener.finding("limit", message))

    def _invalid(self, error: Exception) -> YamlError:
        """The error for one of PyYAML's, not all of which have a place and a description."""
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or "it has a character that YAML does not allow"
        origin = self._origin_in_line(mark.line) if mark and self._block.lines else self._block.opener.origin()
        return YamlError(Diagnostic("metadata-field", f"the metadata is not valid YAML: {problem}", origin))

    def _build(self, events: Iterable[Any]) -> Any:
        """The first document, as dictionaries, lists and scalars, from the parser's events."""
        import yaml

        documents: list[Any] = []
        stack = [_OpenCollection(documents, ())]
        key = None  # the event of a mapping's key, until its value comes
        for event in events:
            parent = stack[-1]
            if isinstance(event, yaml.CollectionEndEvent):
                stack.pop()
            elif isinstance(event, yaml.AliasEvent) or len(stack) > limits.YAML_DEPTH:
                raise self._past_limit()
            elif isinstance(event, yaml.ScalarEvent):
                if isinstance(parent.contents, dict) and key is None:
                    key = event
                    continue
                self._add(parent, key, event, _scalar(event), is_document=len(stack) == 1)
                key = None
            elif isinstance(event, yaml.CollectionStartEvent):
                contents: Any = {} if isinstance(event, yaml.MappingStartEvent) else []
                path = self._add(parent, key, event, contents, is_document=len(stack) == 1)
                stack.append(_OpenCollection(contents, path))
                key = None
        return documents[0] if documents else None

    def _add(self, parent: _OpenCollection, key: Any, event: Any, value: object, *, is_document: bool) -> YamlPath:
        """Puts a value into its collection, notes where it is written, and gives its path."""
        step: str | int
        if isinstance(parent.contents, dict):
            step = key.value if key else ""  # a key that is not a scalar has no name
            parent.contents[str(step)] = value
        else:
            step = len(parent.contents)
            parent.contents.append(value)
        if is_document:
            return ()
        path = (*parent.path, step)
        marked = key or event
        length = len(marked.value) if hasattr(marked, "value") else 1  # a collection is marked at its first character
        self._spans[path] = _Span(marked.start_mark.line, marked.start_mark.column, length)
        return path


def _scalar(event: Any) -> object:
    """The text, integer or boolean that LLVM makes of a scalar."""
    text: str = event.value
    if event.tag and event.tag.endswith("str"):
        return text
    if integer := _INTEGER.fullmatch(text):
        return int(text, 8) if integer["octal"] else int(text, 0)
    return _BOOLEANS.get(text.lower(), text)
