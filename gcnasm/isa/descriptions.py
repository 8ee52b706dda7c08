"""What each operation does, in a line. The head of isa_tables/descriptions.toml explains its patterns."""

import re
import tomllib
from functools import cache
from typing import Any

from gcnasm.files import ISA_TABLES
from gcnasm.isa.operations import Operation

_PLACEHOLDER = re.compile(r"(?<!\?P)<(\w+)>")
_TYPE = r"(?:bf|fp|[biuf])\d+"


def describe(operation: Operation) -> str:
    """Raises LookupError for an operation that has no line."""
    for pattern, line in _patterns():
        if match := pattern.fullmatch(operation.name):
            return line.format_map({name: _words(name).get(text, text) for name, text in match.groupdict().items()})
    raise LookupError(f"isa_tables/descriptions.toml has no line for {operation.name}")


@cache
def _table() -> dict[str, Any]:
    return tomllib.loads((ISA_TABLES / "descriptions.toml").read_text(encoding="utf-8"))


def _words(name: str) -> dict[str, str]:
    words: dict[str, str] = _table()["words"].get(name.removesuffix("2"), {})
    return words


def _group(placeholder: re.Match[str]) -> str:
    name = placeholder[1]
    choices = _TYPE if name.removesuffix("2") == "type" else "|".join(_words(name))
    return f"(?P<{name}>{choices})"


@cache
def _patterns() -> list[tuple[re.Pattern[str], str]]:
    return [(re.compile(_PLACEHOLDER.sub(_group, pattern)), line) for pattern, line in _table()["lines"].items()]
