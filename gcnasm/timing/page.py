"""Writes an estimate as one self-contained HTML page."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from gcnasm.diagnostics import render
from gcnasm.diagnostics.render import printable
from gcnasm.frontend.source import lines_of_file
from gcnasm.runtime.estimate import Estimate, LineCost

_LONGEST_LISTING = 5_000  # lines. Of a longer file, only those that cost something are shown
_ACTIVITIES = {
    "issue": "issuing",
    "queue": "queueing for a unit",
    "memory": "waiting for memory",
    "lds": "waiting for LDS",
    "barrier": "at a barrier",
}


class _Row(NamedTuple):
    """A line of a listing."""

    label: str
    text: str
    key: str = ""  # in `Estimate.by_line`, if it costs something
    cost: LineCost | None = None


def html_page(estimate: Estimate) -> str:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    costs = estimate.by_line.values()
    return environment.get_template("page.html").render(
        estimate=estimate,
        notes=[render(note) for note in estimate.notes],
        listings=_listings(estimate),
        anchors={key: f"line-{rank}" for rank, key in enumerate(estimate.by_line)},
        total=sum(cost.cycles for cost in costs),
        most=max(cost.cycles for cost in costs),
        activities=_ACTIVITIES,
        waves=sorted(estimate.timeline, key=lambda wave: wave.simd),
        duration=max(wave.spans[-1].end for wave in estimate.timeline),
    )


def _listings(estimate: Estimate) -> dict[str, list[_Row]]:
    """The rows of each file, the costliest file first. Code with no source is listed under the kernel's name."""
    files: dict[str, dict[int, _Row]] = defaultdict(dict)
    without_source = []
    for key, cost in estimate.by_line.items():
        if cost.file:
            files[cost.file][cost.line] = _Row(str(cost.line), cost.text, key, cost)
        else:
            without_source.append(_Row(key.removeprefix(estimate.kernel), cost.text, key, cost))
    listings = {file: _with_context(file, rows) for file, rows in files.items()}
    if without_source:
        listings[estimate.kernel] = sorted(without_source, key=lambda row: int(row.label, 16))
    return listings


def _with_context(file: str, costly: dict[int, _Row]) -> list[_Row]:
    """Adds a file's other lines, if it is still there as it was built."""
    lines = lines_of_file(file)
    is_unchanged = all(lines.get(number, "").strip() == row.text.strip() for number, row in costly.items())
    rows = {}
    if is_unchanged and len(lines) <= _LONGEST_LISTING:
        rows = {number: _Row(str(number), text) for number, text in lines.items()}
    rows |= costly
    return [row._replace(text=printable(row.text.expandtabs())) for _, row in sorted(rows.items())]
