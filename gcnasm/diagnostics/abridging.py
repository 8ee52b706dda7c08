"""Shortens a long list of findings for a person to read: a few of each kind in full, and a line for the rest."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

from gcnasm.diagnostics.model import Diagnostic
from gcnasm.diagnostics.render import one_line, render
from gcnasm.diagnostics.wording import join

_SHOWN_IN_FULL = 3  # of each kind in a file
_FEWEST_LEFT_OUT = 2  # to leave out one would save nothing
_PLACES_NAMED = 12


def abridged(findings: Sequence[Diagnostic], way_to_all: str, *, colour: bool = False) -> Iterator[str]:
    """The text of each finding that is shown, in order. The line for the rest of a kind follows the last that is shown.

    `way_to_all` is what the user would type to see them all.
    """
    by_kind: dict[Hashable, list[Diagnostic]] = defaultdict(list)
    for finding in findings:
        by_kind[_kind(finding)].append(finding)

    seen: dict[Hashable, int] = defaultdict(int)
    for finding in findings:
        kind = _kind(finding)
        seen[kind] += 1
        is_abridged = len(by_kind[kind]) >= _SHOWN_IN_FULL + _FEWEST_LEFT_OUT
        if seen[kind] <= _SHOWN_IN_FULL or not is_abridged:
            yield render(finding, colour=colour)
        if seen[kind] == _SHOWN_IN_FULL and is_abridged:
            yield _line_for(by_kind[kind][_SHOWN_IN_FULL:], way_to_all)


def _kind(finding: Diagnostic) -> Hashable:
    return (finding.file, finding.target, finding.rule, finding.severity, finding.variety)


def _line_for(rest: list[Diagnostic], way_to_all: str) -> str:
    first = rest[0]
    kind = f"{first.severity}[{first.rule}]" + (f" ({first.variety})" if first.variety else "")
    text = f"... and {len(rest):,} more of {kind} in {first.file}"
    if lines := [str(finding.line) for finding in rest[:_PLACES_NAMED] if finding.line]:
        text += f", at lines {join([*lines, 'others'] if len(rest) > len(lines) else lines)}"
    return one_line(f"{text}; {way_to_all} shows them all")
