"""Diagnostics as text for a terminal."""

import re

from gcnasm.diagnostics.model import Diagnostic, Here, Note, Origin

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_COLOURS = {"error": "1;31", "warning": "1;33", "frame": "1;34", "message": "1"}
_QUOTE_WIDTH = 160
_NOTES_SHOWN = 12


def printable(text: str) -> str:
    """Escapes the characters with which users' text could steer a terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def one_line(text: str) -> str:
    """A name with a line end in it could pass for a message of gcnasm's own."""
    return printable(text).replace("\n", "\\n")


def render(found: Diagnostic, *, colour: bool = False) -> str:
    def paint(style: str, text: str) -> str:
        return f"\x1b[{_COLOURS[style]}m{one_line(text)}\x1b[0m" if colour else one_line(text)

    margin = " " * max(2, len(str(found.line or "")))
    times = f" ({found.count:,} times)" if found.count > 1 else ""
    lines = [paint(found.severity, f"{found.severity}[{found.rule}]") + paint("message", f": {found.message}{times}")]
    if place := _place(found):
        lines.append(paint("frame", f"{margin}--> ") + one_line(place))
    if found.origin and found.origin.text:
        quote, carets = _quote(found.origin)
        lines += [
            paint("frame", f"{margin} |"),
            paint("frame", f"{found.line:>{len(margin)}} | ") + quote,
            paint("frame", f"{margin} | ") + paint(found.severity, carets),
        ]
    remarks = [("note", one_line(_note(note))) for note in found.notes]
    if len(remarks) > _NOTES_SHOWN:
        remarks[_NOTES_SHOWN - 4 : -3] = [("note", f"and {len(remarks) - _NOTES_SHOWN + 1} more")]
    if found.help:
        remarks.append(("help", found.help))
    for label, text in remarks:
        lines.append(paint("frame", f"{margin} = ") + f"{label}: " + printable(text).replace("\n", f"\n{margin}{'':9}"))
    return "\n".join(lines)


def _place(found: Diagnostic) -> str:
    if found.origin:
        return f"{found.file}:{found.line}:{found.column}"
    inside = found.kernel if found.offset is None else f"{found.kernel}{found.offset:+#x}"
    return ": ".join(part for part in (found.file, inside) if part)


def _note(note: Note) -> str:
    if note.line is None:
        return note.message
    if isinstance(note.message, Here):
        return f"{note.message.removesuffix('here')}at {note.file}:{note.line}"
    return f"{note.message} ({note.file}:{note.line})"


def _quote(origin: Origin) -> tuple[str, str]:
    """The source line, cut to a window around the column, and the carets that go under it."""
    start = origin.column - 1
    left = max(0, start - _QUOTE_WIDTH // 2) if len(origin.text) > _QUOTE_WIDTH else 0

    def shown(end: int) -> str:
        return printable(origin.text[left : min(end, left + _QUOTE_WIDTH)].expandtabs(4))

    before = len(shown(start))
    return shown(len(origin.text)).rstrip(), " " * before + "^" * max(1, len(shown(start + origin.length)) - before)
