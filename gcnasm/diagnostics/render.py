"""Findings as text for a terminal, in the manner of rustc:

error[rule]: the message
  --> file.s:3:5
   |
 3 |     the line
   |     ^^^
   = note: ...
   = help: ...
"""

import re
from typing import NamedTuple

from gcnasm.diagnostics.model import Diagnostic, Here, Note, Origin

# Control characters but for the tab and the line end, changes of writing direction, and lone surrogates.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# All are bold, and all but the last have a colour: red, yellow, green and blue.
_ANSI_STYLES = {"error": "1;31", "warning": "1;33", "note": "1;32", "frame": "1;34", "message": "1"}
_LEAST_MARGIN = 2  # columns for the line's number
_QUOTE_WIDTH = 160
_TAB_WIDTH = 4
# Of more notes than can be shown, the first and the last few are, with one line for the rest.
_FIRST_NOTES = 8
_LAST_NOTES = 3
_MOST_NOTES = _FIRST_NOTES + 1 + _LAST_NOTES


class _Quote(NamedTuple):
    """A source line, and the carets that go under it."""

    text: str
    carets: str


def printable(text: str) -> str:
    """Escapes the characters with which users' text could steer a terminal."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0]).strip("'"), text)


def one_line(text: str) -> str:
    """Like `printable`, and escapes line ends too, with which a name could pass for a message of gcnasm's own."""
    return printable(text).replace("\n", "\\n")


def render(found: Diagnostic, *, colour: bool = False) -> str:
    """One finding, with no line end after it."""

    def paint(style: str, text: str) -> str:
        return f"\x1b[{_ANSI_STYLES[style]}m{one_line(text)}\x1b[0m" if colour else one_line(text)

    lines = [paint(found.severity, f"{found.severity}[{found.rule}]") + paint("message", f": {_message(found)}")]

    line_number = str(found.line or "").rjust(_LEAST_MARGIN)
    margin = " " * len(line_number)
    if place := _place(found):
        lines.append(paint("frame", f"{margin}--> ") + one_line(place))
    if found.origin and found.origin.text:
        quote = _quote(found.origin)
        lines.append(paint("frame", f"{margin} |"))
        lines.append(paint("frame", f"{line_number} | ") + quote.text)
        lines.append(paint("frame", f"{margin} | ") + paint(found.severity, quote.carets))

    bullet = paint("frame", f"{margin} = ")
    for note in _shown_notes(found):
        lines.append(f"{bullet}note: {one_line(note)}")
    if found.help:
        indent = " " * len(f"{margin} = help: ")
        lines.append(f"{bullet}help: " + printable(found.help).replace("\n", f"\n{indent}"))
    return "\n".join(lines)


def render_concisely(found: Diagnostic) -> str:
    """One finding on one line, as compilers write it and editors read it."""
    return one_line(f"{_place(found)}: {found.severity}[{found.rule}]: {_message(found)}")


def _message(found: Diagnostic) -> str:
    return f"{found.message} ({found.count:,} times)" if found.count > 1 else found.message


def _place(found: Diagnostic) -> str:
    """Where a finding is: `file:line:column` in a source, and `file: kernel+offset` in a binary."""
    if found.origin:
        return f"{found.file}:{found.line}:{found.column}"
    inside = found.kernel if found.offset is None else f"{found.kernel}{found.offset:+#x}"
    return ": ".join(part for part in (found.file, inside) if part)


def _shown_notes(found: Diagnostic) -> list[str]:
    notes = [_note_text(note) for note in found.notes]
    if len(notes) <= _MOST_NOTES:
        return notes
    hidden = len(notes) - _FIRST_NOTES - _LAST_NOTES
    return [*notes[:_FIRST_NOTES], f"and {hidden} more", *notes[-_LAST_NOTES:]]


def _note_text(note: Note) -> str:
    if note.line is None:
        return note.message
    if isinstance(note.message, Here):
        return f"{note.message.removesuffix('here')}at {note.file}:{note.line}"
    return f"{note.message} ({note.file}:{note.line})"


def _quote(origin: Origin) -> _Quote:
    """The line of an origin. A long one is cut to a window around the marked span."""
    start = origin.column - 1
    window_start = 0
    if len(origin.text) > _QUOTE_WIDTH:
        window_start = max(0, start - _QUOTE_WIDTH // 2)
    window_end = window_start + _QUOTE_WIDTH

    def shown_up_to(end: int) -> str:
        """The window up to a place in the line. Tabs and escapes make it wider than it is written."""
        return printable(origin.text[window_start : min(end, window_end)].expandtabs(_TAB_WIDTH))

    caret_start = len(shown_up_to(start))
    caret_end = len(shown_up_to(start + origin.length))
    carets = " " * caret_start + "^" * max(1, caret_end - caret_start)
    return _Quote(shown_up_to(window_end).rstrip(), carets)
