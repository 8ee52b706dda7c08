"""Source files: their encodings, comments and lines."""

import json
import os
import re
from dataclasses import dataclass, field
from typing import NamedTuple

from gcnasm import limits
from gcnasm.diagnostics import AssemblyError, Diagnostic, Origin, UsageError
from gcnasm.files import StrPath, read_bytes

STRING = r'"(?:[^"\\\n]|\\.)*+"'
CHARACTER = r"'(?:[^'\\\n]|\\.)'"
_COMMENT = re.compile(rf"{STRING}|{CHARACTER}|(//.*|;.*|\n[ \t]*#.*)|(/\*(?s:.*?)(\*/|\Z))")
_LOOK_ALIKES = dict(zip("\u2018\u2019\u201c\u201d\u2013\u2014\u2212\u00d7", "''\"\"---*", strict=True))
_JOINED = "\0"  # stands for a line end inside a block comment, which does not end the statement


@dataclass(eq=False)
class Source:
    """The text of one file, and what is needed to write it back as it was saved."""

    name: str
    text: str = field(repr=False)
    encoding: str = "utf-8"
    mark: bytes = b""
    path: str | None = None

    def __post_init__(self) -> None:
        self.rows = self.text.replace("\r\n", "\n").replace("\r", "\n").split("\n")

    @classmethod
    def read(cls, path: StrPath) -> "Source":
        return cls.decode(os.fspath(path), read_bytes(path), os.fspath(path))

    @classmethod
    def decode(cls, name: str, data: bytes, path: str | None = None) -> "Source":
        """Bytes that are not UTF-8, such as a Latin-1 or GBK comment, are carried along unchanged."""
        if len(data) > limits.SOURCE_BYTES:
            raise UsageError(f"{name} is larger than the limit of {limits.SOURCE_BYTES >> 20} MB for a source file")
        if max(data.count(b"\n"), data.count(b"\r")) > limits.SOURCE_LINES:
            raise UsageError(f"{name} is longer than the limit of {limits.SOURCE_LINES:,} lines for a source file")
        encoding = json.detect_encoding(data)  # UTF-8, 16 or 32, by its byte-order mark or its first character
        try:
            text = data.decode(encoding, "surrogateescape" if encoding.startswith("utf-8") else "strict")
        except UnicodeError:
            text = "\0"
        if "\0" in text:
            raise UsageError(f"{name} is not assembly source: it holds binary data")
        if data.startswith((b"\xfe\xff", b"\0\0\xfe\xff")):  # "utf-16" would write it back in the host's byte order
            return cls(name, text, f"{encoding}-be", "\ufeff".encode(f"{encoding}-be"), path)
        return cls(name, text, encoding, b"", path)

    def encode(self, text: str) -> bytes:
        return self.mark + text.encode(self.encoding, "surrogateescape")

    def origin(self, number: int, start: int | None = None, length: int | None = None) -> Origin:
        """A place in a line, counted from 0; by default its first word."""
        text = re.sub("[\udc80-\udcff]", "\ufffd", self.rows[number - 1])
        start = len(text) - len(text.lstrip()) if start is None else start
        length = len("".join(text[start:].split()[:1])) if length is None else length
        return Origin(self.name, number, start + 1, length, text)

    def lines(self) -> list["Line"]:
        """The lines that hold anything, with comments blanked so that columns stay true."""

        def blank(match: re.Match[str]) -> str:
            if match[1]:
                return "\n" * (match[1][0] == "\n")
            if not match[2]:
                return match[0]
            if not match[3]:
                before = match.string[: match.start()]
                origin = self.origin(before.count("\n"), len(before.rpartition("\n")[2]), 2)
                raise AssemblyError([Diagnostic("syntax", "this comment never ends", origin, "close it with */")])
            return _JOINED.join(" " * len(part) for part in match[2].split("\n"))

        code = _COMMENT.sub(blank, "\n" + "\n".join(self.rows).rstrip("\x1a"))
        lines, hidden = [], 0
        for index, text in enumerate(code.split("\n")):
            number = index + hidden
            if _JOINED in text:
                hidden += text.count(_JOINED)
                indent = text[: len(text) - len(text.lstrip(" \t" + _JOINED))]
                number += indent.count(_JOINED)
                text = text[indent.rfind(_JOINED) + 1 :].replace(_JOINED, " ")
            if text := text.rstrip(" \t\f"):
                lines.append(Line(text, self, number))
        return lines


class Line(NamedTuple):
    """A line as it is written, before any macro argument is put in."""

    text: str
    source: Source
    number: int


def stray_character(text: str) -> tuple[int, str, str] | None:
    """The first character outside a string that no assembler takes: its place, a message, and the remedy."""
    match = next((one for one in re.finditer(rf"{STRING}|([^\x00-\x7f])", text) if one[1]), None)
    if match is None:
        return None
    import unicodedata

    character = (
        match[1]
        if match[1] < "\udc80" or match[1] > "\udcff"
        else bytes([ord(match[1]) & 255]).decode("cp1252", "replace")
    )
    name = unicodedata.name(character, "character").lower().replace("quotation mark", "quotation mark (a curly quote)")
    plain = _LOOK_ALIKES.get(character) or unicodedata.normalize("NFKC", character)
    hint = "delete it" if not plain.isascii() else "write a plain space" if plain == " " else f"write {plain}"
    return match.start(), f"there is a {name}, U+{ord(character):04X}, in the code here", hint
