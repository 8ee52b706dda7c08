"""Comments that silence findings: `gcnasm: ignore[rule, ...]` on a line, and `gcnasm: ignore-file[rule, ...]`."""

import re
from collections import defaultdict
from typing import NamedTuple

from gcnasm.diagnostics import Diagnostic
from gcnasm.frontend import Source

_MARKER = "gcnasm:"
_COMMENT = re.compile(
    r"(?://|;|#|/\*).*?"  # any kind of comment
    r"\bgcnasm:\s*ignore(?P<whole_file>-file)?\s*[\[=(\s]\s*"
    r"(?P<rules>[a-z0-9-]+(?:\s*,\s*[a-z0-9-]+)*)"
)


class _Scope(NamedTuple):
    """Where a comment counts."""

    file: str | None
    line: int | None = None  # None for the whole file


class Suppressions:
    """The comments of a source and of all that it includes. The first of the sources is the one that was named."""

    def __init__(self, sources: list[Source]) -> None:
        self._named_file = sources[0].name
        self._rules: dict[_Scope, set[str]] = defaultdict(set)
        for source in sources:
            if _MARKER in source.text:
                self._read_comments(source)

    def hides(self, finding: Diagnostic) -> bool:
        """Whether a comment silences a finding: on its line, on a call that led there, or for a whole file."""
        scopes = [_Scope(finding.file, finding.line), _Scope(finding.file), _Scope(self._named_file)]
        if finding.origin:
            scopes += [_Scope(call.file, call.line) for call in finding.origin.calls]
        return any(finding.rule in self._rules.get(scope, ()) for scope in scopes)

    def _read_comments(self, source: Source) -> None:
        for number, line in enumerate(source.rows, 1):
            comment = _COMMENT.search(line) if _MARKER in line else None
            if comment:
                scope = _Scope(source.name) if comment["whole_file"] else _Scope(source.name, number)
                self._rules[scope].update(rule.strip() for rule in comment["rules"].split(","))
