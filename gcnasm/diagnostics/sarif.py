"""A report as SARIF 2.1.0, which code hosts show beside the lines of a change."""

import os
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote

from gcnasm.diagnostics.model import Diagnostic, Report
from gcnasm.version import __version__


def to_sarif(report: Report, descriptions: Mapping[str, str]) -> dict[str, object]:
    names = sorted({found.rule for found in report.findings})
    rules = [{"id": name, "shortDescription": _text(descriptions.get(name, name).split("\n")[0])} for name in names]
    notices = [
        {"level": "note", "message": _text(one.reason), "locations": [_place(one.file)]} for one in report.unchecked
    ]
    run = {
        "tool": {"driver": {"name": "gcnasm", "version": __version__, "rules": rules}},
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notices}],
        "columnKind": "unicodeCodePoints",
        "results": [_result(found, names.index(found.rule)) for found in report.findings],
    }
    return {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}


def _text(text: str) -> dict[str, str]:
    return {"text": text.replace("[", "\\[").replace("]", "\\]") if "](" in text else text}  # no link from users' text


def _place(file: str, **region: int | None) -> dict[str, object]:
    uri = Path(file).as_uri() if os.path.isabs(file) else quote(os.fsencode(Path(file).as_posix()))
    physical: dict[str, object] = {"artifactLocation": {"uri": uri}}
    return {"physicalLocation": physical | ({"region": region} if region.get("startLine") else {})}


def _result(found: Diagnostic, index: int) -> dict[str, object]:
    origin = found.origin
    region = (
        {"startLine": origin.line, "startColumn": origin.column, "endColumn": origin.column + origin.length}
        if origin
        else {}
    )
    related = [(note, note.file) for note in found.notes if note.file]
    return {
        "ruleId": found.rule,
        "ruleIndex": index,
        "level": found.severity,
        "message": _text("; ".join(filter(None, (found.message, found.help)))),
        "locations": [_place(found.file or "", **region)],
        "relatedLocations": [
            {"id": number, "message": _text(note.message)} | _place(file, startLine=note.line)
            for number, (note, file) in enumerate(related)
        ],
        "occurrenceCount": found.count,
        "properties": {"target": found.target, "kernel": found.kernel, "offset": found.offset},
    }
