"""A report as SARIF 2.1.0, which code hosts show beside the lines of a change."""

import os
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote

from gcnasm.diagnostics.model import Diagnostic, Note, Report, Unchecked
from gcnasm.version import __version__

_Object = dict[str, object]  # of JSON


def to_sarif(report: Report, descriptions: Mapping[str, str]) -> _Object:
    """The log of one run. `descriptions` has a text for each rule, of which the first line is used."""
    names = sorted({finding.rule for finding in report.findings})
    rules = [_rule(name, descriptions.get(name, name)) for name in names]
    notifications = [_notification(unchecked) for unchecked in report.unchecked]
    run = {
        "tool": {"driver": {"name": "gcnasm", "version": __version__, "rules": rules}},
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notifications}],
        "columnKind": "unicodeCodePoints",
        "results": [_result(finding, names.index(finding.rule)) for finding in report.findings],
    }
    return {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}


def _rule(name: str, description: str) -> _Object:
    first_line = description.partition("\n")[0]
    return {"id": name, "shortDescription": _message(first_line)}


def _notification(unchecked: Unchecked) -> _Object:
    return {"level": "note", "message": _message(unchecked.reason), "locations": [_location(unchecked.file)]}


def _result(finding: Diagnostic, rule_index: int) -> _Object:
    region = None
    origin = finding.origin
    if origin and origin.line:
        region = {"startLine": origin.line, "startColumn": origin.column, "endColumn": origin.column + origin.length}
    text = "; ".join(part for part in (finding.message, finding.help) if part)
    placed_notes = [note for note in finding.notes if note.file]
    return {
        "ruleId": finding.rule,
        "ruleIndex": rule_index,
        "level": finding.severity,
        "message": _message(text),
        "locations": [_location(finding.file or "", region)],
        "relatedLocations": [_related_location(note, number) for number, note in enumerate(placed_notes)],
        "occurrenceCount": finding.count,
        "properties": {"target": finding.target, "kernel": finding.kernel, "offset": finding.offset},
    }


def _related_location(note: Note, number: int) -> _Object:
    region = {"startLine": note.line} if note.line else None
    return {"id": number, "message": _message(note.message), **_location(note.file or "", region)}


def _location(file: str, region: Mapping[str, int] | None = None) -> _Object:
    """A file, or a part of one. A relative path stays relative."""
    uri = Path(file).as_uri() if os.path.isabs(file) else quote(os.fsencode(Path(file).as_posix()))
    physical: _Object = {"artifactLocation": {"uri": uri}}
    if region:
        physical["region"] = region
    return {"physicalLocation": physical}


def _message(text: str) -> _Object:
    """A plain text. SARIF would read `[...](...)` as a link, which users' text must not make."""
    if "](" in text:
        text = text.replace("[", "\\[").replace("]", "\\]")
    return {"text": text}
