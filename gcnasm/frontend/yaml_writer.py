"""Metadata as the YAML that clang reads back unchanged."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

_PLAIN = re.compile(r"(?!(y|n|yes|no|on|off|true|false|null|inf|infinity|nan)$)[A-Za-z_][\w.]*", re.A | re.I)


def metadata_block(document: Mapping[str, Any]) -> list[str]:
    return [".amdgpu_metadata", "---", *_fields(document), "...", ".end_amdgpu_metadata"]


def _fields(fields: Mapping[Any, Any]) -> Iterator[str]:
    for key, value in fields.items():
        name = key if isinstance(key, str) and re.fullmatch(r"\.?[A-Za-z_][\w.]*", key, re.A) else _inline(key)
        if not (isinstance(value, list) and value and all(isinstance(item, Mapping) and item for item in value)):
            yield f"{name}: {_inline(value)}"
            continue
        yield f"{name}:"
        for item in value:
            lines = [_inline(item)] if key == ".args" else _fields(item)
            yield from (f"  {' ' if number else '-'} {line}" for number, line in enumerate(lines))


def _inline(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"{{{', '.join(line for key in value for line in _fields({key: _Inline(value[key])}))}}}"
    if isinstance(value, _Inline):
        return _inline(value.value)
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    if isinstance(value, bool | int | float):
        return str(value).lower()
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    if _PLAIN.fullmatch(text):
        return text
    escaped = "".join(one if " " <= one <= "~" and one not in '"\\' else f"\\U{ord(one):08x}" for one in text)
    return f'!str "{escaped}"'  # LLVM takes no notice of quotes when it guesses a type


class _Inline:
    """Keeps a value on one line."""

    def __init__(self, value: Any) -> None:
        self.value = value
