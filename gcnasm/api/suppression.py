"""Comments that silence findings: `gcnasm: ignore[rule, ...]` on a line, and `gcnasm: ignore-file[rule, ...]`."""

import re
from collections import defaultdict

from gcnasm.diagnostics import Diagnostic
from gcnasm.frontend import Source

_COMMENT = re.compile(r"(?://|;|#|/\*).*?\bgcnasm:\s*ignore(-file)?\s*[\[=(\s]\s*([a-z0-9-]+(?:\s*,\s*[a-z0-9-]+)*)")


class Suppressions:
    def __init__(self, sources: list[Source]) -> None:
        self._root = sources[0].name
        self._rules: dict[tuple[str | None, int | None], set[str]] = defaultdict(set)
        for source in sources:
            for number, row in enumerate(source.rows if "gcnasm:" in source.text else (), 1):
                if "gcnasm:" in row and (match := _COMMENT.search(row)):
                    self._rules[source.name, None if match[1] else number].update(re.split(r"\s*,\s*", match[2]))

    def hides(self, found: Diagnostic) -> bool:
        """A comment counts on the finding's line, and on that of any macro call that led there."""
        places = [
            (found.file, found.line),
            *((call.file, call.line) for call in (found.origin.calls if found.origin else ())),
        ]
        return any(
            found.rule in self._rules.get(place, ()) for place in (*places, (found.file, None), (self._root, None))
        )
