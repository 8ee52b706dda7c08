"""Findings as an editor shows them, with their quick fixes."""

import operator
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

from lsprotocol import types

from gcnasm.diagnostics import Diagnostic, Note, Origin
from gcnasm.diagnostics.model import with_further_fixes
from gcnasm.diagnostics.wording import Offer
from gcnasm.editor.checking import Analysis
from gcnasm.editor.positions import Positions, Span
from gcnasm.frontend.expressions import NAME
from gcnasm.frontend.macros.line_heads import split_line
from gcnasm.frontend.source import LINE_END, blanks_for, indentation
from gcnasm.rules.registry import Stage, all_rules

_SEVERITIES = {
    "error": types.DiagnosticSeverity.Error,
    "warning": types.DiagnosticSeverity.Warning,
    "note": types.DiagnosticSeverity.Information,
}
_COMMENT = re.compile(r"\s*(?://|;|/\*|$)")


class Shown(NamedTuple):
    """A finding at one place. One in a macro or an include is shown where it is written, and at the line that led there."""

    path: str  # the file's real one
    span: Span
    row: str  # the text of that line
    message: str
    finding: Diagnostic


class Edit(NamedTuple):
    origin: Origin  # of the text that goes
    lines: Sequence[str]  # each after the first begins a new line, in the column of the origin


class QuickFix(NamedTuple):
    title: str
    edits: list[Edit]
    is_preferred: bool = False


def shown_in(analysis: Analysis, path: str, text: str) -> list[Shown]:
    """Those of the file at a path. If it has several targets, a finding says which of them it is for, unless it is for all."""
    rows = LINE_END.split(text)
    targets: dict[Diagnostic, list[str]] = defaultdict(list)
    for finding in analysis.findings:
        targets[replace(finding, target=None)].append(finding.target or "")

    def on_line(number: int, message: str, finding: Diagnostic) -> Shown:
        row = rows[number - 1] if number <= len(rows) else ""
        start = indentation(row)
        comment = _COMMENT.search(row, start + 1)
        return Shown(path, Span(number - 1, start, comment.start() if comment else len(row)), row, message, finding)

    shown = []
    for finding, names in targets.items():
        message = finding.message + (f"\nhelp: {finding.help}" if finding.help else "")
        if len(names) < len(analysis.expanded):
            message = f"on {', '.join(names)}: {message}"
        origin = finding.origin
        if origin is None or origin.file.startswith("<"):
            shown.append(on_line(1, message, finding))
            continue
        span = Span(origin.line - 1, origin.column - 1, origin.column - 1 + origin.length)
        shown.append(Shown(os.path.realpath(origin.file), span, origin.text, message, finding))
        if origin.calls and (outermost := origin.calls[-1]).line:
            place = f"{os.path.basename(origin.file)}:{origin.line}"
            shown.append(on_line(outermost.line, f"at {place}: {message}", finding))
    remarks = (Diagnostic("unchecked", remark, severity="note") for remark in analysis.remarks)
    return shown + [on_line(1, remark.message, remark) for remark in remarks]


def carried_over(shown: Sequence[Shown], path: str, old_text: str, new_text: str) -> list[Shown]:
    """Those findings that lie outside an edit, at their new lines. They stand in while their rules run again."""
    old = LINE_END.split(old_text)
    new = LINE_END.split(new_text)
    same_at_start = _rows_in_common(old, new)
    same_at_end = _rows_in_common(old[same_at_start:][::-1], new[same_at_start:][::-1])
    kept = []
    for each in shown:
        stale = each._replace(finding=replace(each.finding, fix=None, help=None, related=(), origin=None))
        if each.path != path or each.span.line < same_at_start:
            kept.append(stale)
        elif each.span.line >= len(old) - same_at_end:
            kept.append(stale._replace(span=each.span._replace(line=each.span.line + len(new) - len(old))))
    return kept


def _rows_in_common(old: Sequence[str], new: Sequence[str]) -> int:
    """How many two texts begin with."""
    return sum(takewhile(bool, map(operator.eq, old, new)))


def diagnostic_of(shown: Shown, positions: Positions, uri_of: Callable[[str], str]) -> types.Diagnostic:
    finding = shown.finding
    notes = list(finding.notes)
    if finding.origin and not _is_at_origin(shown):
        notes = [
            finding.origin.note("it is written here"),
            *(note for note in notes if note.line != shown.span.line + 1),
        ]
    return types.Diagnostic(
        range=positions.range_of(shown.span, shown.row),
        message=shown.message,
        severity=_SEVERITIES[finding.severity],
        code=finding.rule,
        source="gcnasm",
        related_information=[_related(note, uri_of) for note in notes if note.file and note.line] or None,
    )


def _is_at_origin(shown: Shown) -> bool:
    origin = shown.finding.origin
    return origin is not None and (os.path.realpath(origin.file), origin.line - 1) == (shown.path, shown.span.line)


def _related(note: Note, uri_of: Callable[[str], str]) -> types.DiagnosticRelatedInformation:
    assert note.file and note.line
    start = types.Position(note.line - 1, 0)
    location = types.Location(uri_of(os.path.realpath(note.file)), types.Range(start, start))
    return types.DiagnosticRelatedInformation(location, str(note.message))


def quick_fixes(shown: Shown) -> Iterator[QuickFix]:
    finding = shown.finding
    origin = finding.origin
    if origin is None:
        return
    if edits := list(_edits_of(finding)):
        yield QuickFix(_title_of(edits[0], finding), edits, is_preferred=True)
    elif isinstance(finding.help, Offer):
        yield from _offered(finding.help, origin)
    rule = all_rules().get(finding.rule)
    if rule and rule.stage is Stage.LINT and "gcnasm:" not in shown.row:  # a build error would still stop the build
        end = Origin(shown.path, shown.span.line + 1, len(shown.row) + 1, 0, shown.row)
        yield QuickFix(f"Ignore {finding.rule} on this line", [Edit(end, [f" // gcnasm: ignore[{finding.rule}]"])])


def _edits_of(finding: Diagnostic) -> Iterator[Edit]:
    """Those that `gcnasm lint --fix` makes."""
    for each in with_further_fixes([finding]):
        if each.origin and each.fix:
            yield Edit(each.origin, each.fix.statements_for(each.origin.marked_text))


def _title_of(edit: Edit, finding: Diagnostic) -> str:
    *before, last = edit.lines
    title = f"Insert `{'; '.join(before)}`" if last == edit.origin.marked_text else f"Write `{'; '.join(edit.lines)}`"
    if edit.origin.calls or edit.origin.line != finding.line:
        title += f" at {os.path.basename(edit.origin.file)}:{edit.origin.line}"
    return title


def _offered(offer: Offer, origin: Origin) -> Iterator[QuickFix]:
    """Only text that stands in the file as the assembler sees it can be replaced, and not a macro's argument."""
    if re.fullmatch(NAME, origin.marked_text):
        for word in offer.words:
            yield QuickFix(f"Write `{word}`", [Edit(origin, [word])])
    comment = _COMMENT.search(origin.text)
    assert comment
    code = origin.text[: comment.start()]
    head = split_line(code)
    while head.sign == ":":
        head = split_line(head.rest)
    if (
        offer.statements
        and "\\" not in code
        and "::" not in code
        and not origin.text[comment.start() :].lstrip().startswith("/*")
    ):
        whole = replace(origin, column=len(code) - len(head.whole) + 1, length=len(head.whole))
        yield QuickFix(f"Write `{'; '.join(offer.statements)}`", [Edit(whole, offer.statements)])


def text_edit_of(edit: Edit, positions: Positions, line_end: str) -> types.TextEdit:
    origin = edit.origin
    start = origin.column - 1
    blanks = blanks_for(origin.text[:start])
    span = Span(origin.line - 1, start, start + origin.length)
    return types.TextEdit(positions.range_of(span, origin.text), (line_end + blanks).join(edit.lines))
