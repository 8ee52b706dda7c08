"""Writes metadata as the YAML that clang reads back unchanged."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any

# LLVM guesses a scalar's type from its text, and takes no notice of quotes. Any other string needs its tag, !str.
_SURELY_TEXT = re.compile(r"(?!\.?(y|n|yes|no|on|off|true|false|null|inf|infinity|nan)$)\.?[A-Z_][\w.]*", re.A | re.I)
_UNLIMITED = (1 << 31) - 1  # columns; the front end reads a string only within one line


def metadata_block(document: Mapping[str, Any]) -> list[str]:
    """The lines of an `.amdgpu_metadata` block, with both its directives."""
    import yaml

    text = yaml.dump(
        dict(document), Dumper=_dumper(), sort_keys=False, width=_UNLIMITED, explicit_start=True, explicit_end=True
    )
    return [".amdgpu_metadata", *text.splitlines(), ".end_amdgpu_metadata"]


@cache
def _dumper() -> Any:
    """A PyYAML dumper that writes as LLVM reads. It is made on demand, since most sources have no use for PyYAML."""
    import yaml

    class Dumper(yaml.CSafeDumper):
        def ignore_aliases(self, data: object) -> bool:
            return True

    Dumper.add_representer(dict, _mapping)
    Dumper.add_representer(list, _sequence)
    Dumper.add_representer(str, _text)
    Dumper.add_representer(bytes, _text)
    Dumper.add_multi_representer(object, _text)  # such as MessagePack's extensions, which LLVM's YAML lacks
    return Dumper


def _mapping(dumper: Any, fields: dict[Any, Any]) -> Any:
    """A mapping takes a line for each field, but a kernel's argument takes one line in all."""
    return dumper.represent_mapping("tag:yaml.org,2002:map", fields, flow_style=".value_kind" in fields)


def _sequence(dumper: Any, items: list[Any]) -> Any:
    """A list takes one line, unless it holds mappings."""
    is_one_line = not any(isinstance(item, dict) for item in items)
    return dumper.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=is_one_line)


def _text(dumper: Any, value: object) -> Any:
    """A string, with the tag `!str` unless LLVM is sure to take it for one."""
    data = value if isinstance(value, bytes) else str(value).encode(errors="replace")
    text = data.decode(errors="replace")
    if _SURELY_TEXT.fullmatch(text):
        return dumper.represent_str(text)
    return dumper.represent_scalar("!str", text, style='"')
