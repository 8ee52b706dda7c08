"""Source files: their encodings, comments and lines."""

import codecs
import json
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from gcnasm import limits
from gcnasm.diagnostics import AssemblyError, Diagnostic, Error, Origin, UsageError
from gcnasm.files import StrPath, read_bytes

LINE_END = re.compile(r"\r\n|\r|\n")
STRING = r'"(?:[^"\\\n]|\\.)*+"'
CHARACTER = r"'(?:[^'\\\n]|\\.)'"
# Strings and characters are matched too, so that a comment's sign inside one is passed over.
_COMMENT = re.compile(
    rf"{STRING}|{CHARACTER}"
    r"|(?P<to_line_end>//.*|;.*)"
    r"|(?P<whole_line>\n[ \t]*#.*)"
    r"|(?P<block>/\*(?s:.*?)(?P<block_end>\*/|\Z))"
)
_HIDDEN_LINE_END = "\0"  # stands for a line end inside a block comment, which does not end the statement
_DOS_END_OF_FILE = "\x1a"
_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")  # as the error handler "surrogateescape" keeps one
_STRING_OR_NON_ASCII = re.compile(rf"{STRING}|(?P<stray>[^\x00-\x7f])")
# What word processors and web pages put in place of plain characters.
_LOOK_ALIKES = {
    "\N{LEFT SINGLE QUOTATION MARK}": "'",
    "\N{RIGHT SINGLE QUOTATION MARK}": "'",
    "\N{LEFT DOUBLE QUOTATION MARK}": '"',
    "\N{RIGHT DOUBLE QUOTATION MARK}": '"',
    "\N{EN DASH}": "-",
    "\N{EM DASH}": "-",
    "\N{MINUS SIGN}": "-",
    "\N{MULTIPLICATION SIGN}": "*",
}


@dataclass(eq=False)
class Source:
    """The text of one file, and what is needed to write it back as it was saved."""

    name: str
    text: str = field(repr=False)
    encoding: str = "utf-8"
    mark: bytes = b""  # a byte-order mark that the encoding does not write by itself
    path: str | None = None  # None if it is not from a file

    def __post_init__(self) -> None:
        self.rows = self.text.replace("\r\n", "\n").replace("\r", "\n").split("\n")  # every line, as it is written

    @classmethod
    def read(cls, path: StrPath) -> "Source":
        return cls.decode(os.fspath(path), read_bytes(path), os.fspath(path))

    @classmethod
    def decode(cls, name: str, data: bytes, path: str | None = None) -> "Source":
        """The source in some bytes. Those that are not UTF-8, as in a Latin-1 or GBK comment, are kept unchanged."""
        if len(data) > limits.SOURCE_BYTES:
            raise UsageError(f"{name} is larger than the limit of {limits.SOURCE_BYTES >> 20} MB for a source file")
        if max(data.count(b"\n"), data.count(b"\r")) > limits.SOURCE_LINES:
            raise UsageError(f"{name} is longer than the limit of {limits.SOURCE_LINES:,} lines for a source file")
        encoding: str = json.detect_encoding(data)  # UTF-8, 16 or 32, by its byte-order mark or its first character
        try:
            text = data.decode(encoding, "surrogateescape" if encoding.startswith("utf-8") else "strict")
        except UnicodeError:
            text = None
        if text is None or "\0" in text:
            raise UsageError(f"{name} is not assembly source: it holds binary data")
        mark = b""
        if data.startswith((codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)):
            encoding += "-be"  # or it would be written back in the host's byte order
            mark = "\N{BYTE ORDER MARK}".encode(encoding)
        return cls(name, text, encoding, mark, path)

    def encode(self, text: str) -> bytes:
        """Another text, saved as this one was."""
        return self.mark + text.encode(self.encoding, "surrogateescape")

    def origin(self, number: int, start: int | None = None, length: int | None = None) -> Origin:
        """A span of a line, whose `start` is counted from 0. By default it is the line's first word."""
        text = _UNDECODED_BYTE.sub("\N{REPLACEMENT CHARACTER}", self.rows[number - 1])
        if start is None:
            start = indentation(text)
        if length is None:
            length = word_length(text, start)
        return Origin(self.name, number, start + 1, length, text)

    def lines(self) -> list["Line"]:
        """The lines that hold anything, with comments blanked so that columns stay true."""
        # With a line end before it, the first line is like any other, and a line's index is its number.
        whole = "\n" + "\n".join(self.rows).rstrip(_DOS_END_OF_FILE)
        code = _COMMENT.sub(self._blanked, whole)
        lines = []
        hidden_lines = 0
        for index, text in enumerate(code.split("\n")):
            number = index + hidden_lines
            if _HIDDEN_LINE_END in text:
                hidden_lines += text.count(_HIDDEN_LINE_END)
                text, lines_before_code = _without_hidden_line_ends(text)
                number += lines_before_code
            text = text.rstrip(" \t\f")
            if text:
                lines.append(Line(text, self, number))
        return lines

    def _blanked(self, match: re.Match[str]) -> str:
        """What takes the place of a match of `_COMMENT`."""
        if match["to_line_end"]:
            return ""
        if match["whole_line"]:
            return "\n"
        if not match["block"]:
            return match[0]
        if not match["block_end"]:
            before = match.string[: match.start()]
            column = len(before.rpartition("\n")[2])
            origin = self.origin(before.count("\n"), column, len("/*"))
            raise AssemblyError([Diagnostic("syntax", "this comment never ends", origin, "close it with */")])
        return _HIDDEN_LINE_END.join(" " * len(part) for part in match["block"].split("\n"))


class Line(NamedTuple):
    """A line as it is written, before any macro argument is put in."""

    text: str
    source: Source
    number: int


# A line's text after preprocessing or with a macro's arguments put in, and the line that it was made from. It is a
# plain pair because the expander makes one for every line that it reads.
TextLine = tuple[str, Line]
Body = list[TextLine]


def body_of(lines: Iterable[Line]) -> Body:
    """Lines as the expander reads them, each with its own text."""
    return [(line.text, line) for line in lines]


class Reader:
    """Gives the expander its files and their lines, as they are saved. An editor has a subclass."""

    def exists(self, path: str) -> bool:
        return os.path.isfile(path)

    def read(self, path: str) -> Source:
        return Source.read(path)

    def lines_of(self, source: Source, preprocessed: Body | None = None) -> Body:
        return body_of(source.lines()) if preprocessed is None else preprocessed


SAVED_FILES = Reader()


def lines_of_file(file: str) -> dict[int, str]:
    """By their numbers. A code object may name a file that is gone, or that is no regular one, and that has none."""
    if not os.path.isfile(file):
        return {}
    try:
        return dict(enumerate(Source.read(file).rows, 1))
    except Error:
        return {}


def indentation(text: str) -> int:
    return len(text) - len(text.lstrip())


def blanks_for(text: str) -> str:
    """Blanks that reach as far as a text does."""
    return re.sub(r"[^\t]", " ", text)


def word_length(text: str, start: int) -> int:
    """The length of the first word from `start` on, or 0 if there is none."""
    words = text[start:].split(maxsplit=1)
    return len(words[0]) if words else 0


def _without_hidden_line_ends(text: str) -> tuple[str, int]:
    """A statement that a block comment spreads over several lines, and how many of those come before its code."""
    code_start = len(text) - len(text.lstrip(" \t" + _HIDDEN_LINE_END))
    before_code = text[:code_start]
    line_start = before_code.rfind(_HIDDEN_LINE_END) + 1
    return text[line_start:].replace(_HIDDEN_LINE_END, " "), before_code.count(_HIDDEN_LINE_END)


class StrayCharacter(NamedTuple):
    """A character that no assembler takes, with the words for its finding."""

    column: int  # from 0
    message: str
    help: str


def stray_character(text: str) -> StrayCharacter | None:
    """The first character outside a string that is not ASCII."""
    for match in _STRING_OR_NON_ASCII.finditer(text):
        if match["stray"]:
            return _describe_stray(match["stray"], match.start())
    return None


def _describe_stray(character: str, column: int) -> StrayCharacter:
    import unicodedata

    if _UNDECODED_BYTE.match(character):  # most likely, the file was saved in Windows' Western encoding
        character = character.encode(errors="surrogateescape").decode("cp1252", "replace")
    name = unicodedata.name(character, "character").lower().replace("quotation mark", "quotation mark (a curly quote)")
    plain = _LOOK_ALIKES.get(character) or unicodedata.normalize("NFKC", character)
    if not plain.isascii():
        hint = "delete it"
    elif plain == " ":
        hint = "write a plain space"
    else:
        hint = f"write {plain}"
    return StrayCharacter(column, f"there is a {name}, U+{ord(character):04X}, in the code here", hint)
