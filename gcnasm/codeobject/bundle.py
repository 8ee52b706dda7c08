"""Offload bundles: several code objects in one file, or inside a host program. See clang's "Offload Bundler" guide."""

import hashlib
import io
import struct
import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gcnasm import limits
from gcnasm.codeobject.elf import MAGIC, Elf, reading
from gcnasm.diagnostics import CodeObjectError

PLAIN, COMPRESSED = b"__CLANG_OFFLOAD_BUNDLE__", b"CCOB"
_HOST = "host-x86_64-unknown-linux-gnu-"
_ALIGNMENT = 4096
_ZLIB, _ZSTD = 0, 1
# The header of each version of a compressed bundle: its version, its method, maybe its own size, and the raw size.
_HEADERS = {1: struct.Struct("<4xHHI8x"), 2: struct.Struct("<4xHHII8x"), 3: struct.Struct("<4xHHQQ8x")}
_AMDGPU_MACHINE = b"\xe0\0"


class Entry(NamedTuple):
    id: str
    data: bytes


def is_container(data: bytes) -> bool:
    return data.startswith((PLAIN, COMPRESSED)) or (
        data.startswith(MAGIC) and len(data) > 20 and data[18:20] != _AMDGPU_MACHINE
    )


def unbundle(data: bytes, name: str) -> list[Entry]:
    """The device entries of a bundle, or of all those in a host program's .hip_fatbin."""
    with reading(name):
        if data.startswith(MAGIC):
            elf = Elf(data, name)
            data = b"".join(section.data for section in elf.sections if section.name == ".hip_fatbin")
            if not data:
                raise CodeObjectError(
                    f"{name} is an ELF file for {elf.machine}, not for an AMD GPU, and has no .hip_fatbin"
                )
        entries: list[Entry] = []
        start, room = 0, limits.UNPACKED_BYTES
        while (start := _next_bundle(data, start)) >= 0:
            rest = memoryview(data)[start:]
            plain, size = (rest, 0) if data.startswith(PLAIN, start) else _decompress(rest, room, name)
            for identifier, first, end in _table(plain):
                room, size = room - (end - first), size if plain is not rest else max(size, end)
                _check_room(room, name)
                if end > first and "amdgcn" in identifier:
                    entries.append(Entry(identifier, bytes(plain[first:end])))
            start += max(size, len(COMPRESSED))
        return entries


def _next_bundle(data: bytes, start: int) -> int:
    while start < len(data) and not data.startswith((PLAIN, COMPRESSED), start):
        piece = data[start : start + _ALIGNMENT + len(PLAIN)]
        start += min((at for magic in (PLAIN, COMPRESSED) if (at := piece.find(magic)) >= 0), default=_ALIGNMENT)
    return start if start < len(data) else -1


def _check_room(room: int, name: str) -> None:
    if room < 0:
        raise CodeObjectError(f"{name} unpacks to more than the limit of {limits.UNPACKED_BYTES >> 20:,} MB")


def _table(data: memoryview) -> Iterator[tuple[str, int, int]]:
    if data[: len(PLAIN)] != PLAIN:
        raise ValueError("it holds no bundle")
    at = len(PLAIN) + 8
    for _ in range(struct.unpack_from("<Q", data, len(PLAIN))[0]):
        offset, size, length = struct.unpack_from("<QQQ", data, at)
        if offset + size > len(data) or not 0 < length <= min(1024, len(data) - at - 24):
            raise ValueError("an entry lies past its end")
        yield bytes(data[at + 24 : at + 24 + length]).decode(errors="replace"), offset, offset + size
        at += 24 + length


def _decompress(data: memoryview, room: int, name: str) -> tuple[memoryview, int]:
    """The plain bundle, and how many bytes it took."""
    version = int.from_bytes(data[4:6], "little")
    if version not in _HEADERS:
        raise CodeObjectError(f"{name} is a compressed bundle of version {version}, and gcnasm reads 1 to 3")
    _, method, *sizes = _HEADERS[version].unpack_from(data)
    size, raw_size = len(data) if version == 1 else sizes[0], sizes[-1]
    _check_room(room - raw_size, name)
    packed = data[_HEADERS[version].size : size]
    if method == _ZLIB:
        raw = zlib.decompressobj().decompress(packed, raw_size + 1)
    else:
        import zstandard

        raw = zstandard.ZstdDecompressor().stream_reader(io.BytesIO(packed)).read(raw_size + 1)
    if len(raw) != raw_size:
        raise ValueError("it does not unpack to the size that it gives")
    return memoryview(raw), size


def bundle(entries: Sequence[Entry], *, compress: bool = False) -> bytes:
    """HIP expects an entry for the host too, which is empty."""
    every = [Entry(_HOST, b""), *entries]
    header, body = bytearray(PLAIN + struct.pack("<Q", len(every))), bytearray()
    first = len(header) + sum(24 + len(entry.id) for entry in every)
    for entry in every:
        body += bytes(-(first + len(body)) % _ALIGNMENT)
        header += struct.pack("<QQQ", first + len(body), len(entry.data), len(entry.id)) + entry.id.encode()
        body += entry.data
    plain = bytes(header + body)
    if not compress:
        return plain
    import zstandard

    packed = zstandard.compress(plain)
    digest = hashlib.md5(plain, usedforsecurity=False).digest()[:8]
    return struct.pack("<4sHHQQ8s", COMPRESSED, 3, _ZSTD, _HEADERS[3].size + len(packed), len(plain), digest) + packed
