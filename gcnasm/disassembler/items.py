"""What the sections of a disassembly are made of, and the directives that spell plain bytes."""

from typing import NamedTuple

WORD = 4  # bytes


class Item(NamedTuple):
    """The lines for what starts at one address: an instruction, a descriptor or some data. Labels go between items."""

    address: int
    lines: list[str]


def long_directive(data: bytes | memoryview) -> str:
    """The `.long` that gives some whole words."""
    words = [int.from_bytes(data[start : start + WORD], "little") for start in range(0, len(data), WORD)]
    return ".long " + ", ".join(f"{word:#010x}" for word in words)


def byte_directive(data: bytes | memoryview) -> str:
    return ".byte " + ", ".join(hex(byte) for byte in data)


def size_in_whole_words(data: bytes | memoryview) -> int:
    """How many of some bytes fill whole words."""
    return len(data) - (len(data) % WORD)
