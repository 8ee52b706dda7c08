"""Offload bundles: several code objects in one file, or inside a host program. See clang's "Offload Bundler" guide."""

import hashlib
import io
import re
import struct
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from gcnasm import limits
from gcnasm.codeobject.contents import Contents
from gcnasm.codeobject.elf import MAGIC, Elf
from gcnasm.diagnostics import CodeObjectError

PLAIN, COMPRESSED = b"__CLANG_OFFLOAD_BUNDLE__", b"CCOB"
_EITHER_MAGIC = re.compile(PLAIN + b"|" + COMPRESSED)
_HOST = "host-x86_64-unknown-linux-gnu-"
_ALIGNMENT = 4096
_COUNT = struct.Struct("<Q")
_ROW = struct.Struct("<QQQ")  # an entry's offset, its size, and the length of the id that follows
_LONGEST_ID = 1024
_ZLIB, _ZSTD = 0, 1
# The header of each version of a compressed bundle: the magic, its version, its method, its own size (not in version
# 1), the size unpacked, and a hash.
_HEADERS = {1: struct.Struct("<4sHHI8s"), 2: struct.Struct("<4sHHII8s"), 3: struct.Struct("<4sHHQQ8s")}
_AMDGPU_MACHINE = b"\xe0\0"
_STEP = 1 << 16  # bytes unpacked at a time


class Entry(NamedTuple):
    """A code object to be written to a bundle, and the id that says what it is for."""

    id: str
    data: bytes


class Place(NamedTuple):
    """Where an entry lies, as a bundle's table says. The offset counts from the start of the bundle, unpacked."""

    id: str
    offset: int
    size: int


@dataclass(frozen=True, eq=False)
class Bundle:
    """One bundle, of which only the table has been read. `method` is None unless `body` is compressed."""

    body: Contents
    entries: list[Place]
    method: int | None = None
    unpacked_size: int = 0

    def take(self, entries: Sequence[Place]) -> dict[Place, Contents]:
        """The bytes of some entries. Of a compressed bundle, only those are kept in memory."""
        if self.method is None:
            return {entry: self.body.part(entry.offset, entry.size) for entry in entries}
        stream = _unpacking(self.body, self.method)
        taken: dict[Place, Contents] = {}
        position = 0
        for run in _overlapping_runs(entries):
            start = run[0].offset
            end = max(entry.offset + entry.size for entry in run)
            position += _skip(stream, start - position)
            data = Contents.of(stream.read(end - start))
            position += len(data)
            taken |= {entry: data.part(entry.offset - start, entry.size) for entry in run}
        position += _skip(stream, self.unpacked_size + 1 - position)  # a checksum is tested only at the end
        if position != self.unpacked_size:
            raise ValueError("it does not unpack to the size that it gives")
        return taken


def is_container(contents: Contents) -> bool:
    """Whether a file is a bundle or a host's ELF file, and so not itself a code object."""
    is_elf = contents.startswith(MAGIC) and len(contents) > 20
    return contents.startswith(PLAIN, COMPRESSED) or (is_elf and contents.view()[18:20] != _AMDGPU_MACHINE)


def bundles_in(contents: Contents, name: str) -> list[Bundle]:
    """The bundles in a file, or in a host program's .hip_fatbin. Call this inside `reading`."""
    areas = [contents]
    if contents.startswith(MAGIC):
        elf = Elf(contents, name)
        areas = [section.contents for section in elf.sections if section.name == ".hip_fatbin" and section.data]
        if not areas:
            raise CodeObjectError(
                f"{name} is an ELF file for {elf.machine}, not for an AMD GPU, and has no .hip_fatbin"
            )
    bundles = []
    unpacked_size = 0
    for rest in areas:
        while magic := _EITHER_MAGIC.search(rest.view()):
            rest = rest.part(magic.start())
            if rest.startswith(PLAIN):
                entries = _read_table(rest.open(), len(rest))
                bundles.append(Bundle(rest, entries))
                size = max((entry.offset + entry.size for entry in entries), default=0)
            else:
                size, method, body, own_unpacked_size = _read_compressed_header(rest, name)
                unpacked_size += own_unpacked_size
                _check_unpacked_size(unpacked_size, name)
                entries = _read_table(_unpacking(body, method), own_unpacked_size)
                bundles.append(Bundle(body, entries, method, own_unpacked_size))
            rest = rest.part(max(size, len(COMPRESSED)))
    return bundles


def _check_unpacked_size(size: int, name: str) -> None:
    if size > limits.COMPRESSED_BUNDLE_BYTES:
        raise CodeObjectError(
            f"{name} unpacks to more than the limit of {limits.COMPRESSED_BUNDLE_BYTES >> 20:,} MB, "
            f"of which {limits.UNPACKED_BYTES >> 20:,} MB can be taken at once"
        )


def _read_table(stream: io.BufferedReader, bundle_size: int) -> list[Place]:
    if stream.read(len(PLAIN)) != PLAIN:
        raise ValueError("it holds no bundle")
    (count,) = _COUNT.unpack(stream.read(_COUNT.size))
    if count > limits.BUNDLE_ENTRIES:
        raise ValueError(f"a bundle has {count:,} entries, and the limit is {limits.BUNDLE_ENTRIES:,}")
    entries = []
    for _ in range(count):
        offset, size, length = _ROW.unpack(stream.read(_ROW.size))
        identifier = stream.read(min(length, _LONGEST_ID))
        if offset + size > bundle_size or not 0 < len(identifier) == length:
            raise ValueError("an entry lies past its end")
        entries.append(Place(identifier.decode(errors="replace"), offset, size))
    return entries


class _CompressedHeader(NamedTuple):
    size: int  # in the file, with the header
    method: int
    body: Contents
    unpacked_size: int


def _read_compressed_header(contents: Contents, name: str) -> _CompressedHeader:
    version = int.from_bytes(contents.view()[4:6], "little")
    if version not in _HEADERS:
        raise CodeObjectError(f"{name} is a compressed bundle of version {version}, and gcnasm reads 1 to 3")
    header = _HEADERS[version]
    _, _, method, *sizes, _ = header.unpack_from(contents.view())
    size = len(contents) if version == 1 else sizes[0]
    return _CompressedHeader(size, method, contents.part(0, size).part(header.size), sizes[-1])


def _unpacking(body: Contents, method: int) -> io.BufferedReader:
    """A stream of the bytes that a compressed body stands for."""
    if method == _ZLIB:
        return io.BufferedReader(_ZlibReader(body.open()))
    import zstandard

    reader: Any = zstandard.ZstdDecompressor().stream_reader(body.view())
    return io.BufferedReader(reader)


class _ZlibReader(io.RawIOBase):
    """Unpacks a zlib stream as it is read. The standard library has such a reader only for gzip's framing."""

    def __init__(self, packed: io.BufferedReader) -> None:
        self._packed = packed
        self._decompressor = zlib.decompressobj()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = b""
        while not data and not self._decompressor.eof:
            packed = self._decompressor.unconsumed_tail or self._packed.read(_STEP)
            data = self._decompressor.decompress(packed, min(len(buffer), _STEP))
            if not packed:
                break
        buffer[: len(data)] = data
        return len(data)


def _skip(stream: io.BufferedReader, size: int) -> int:
    """Reads past `size` bytes, or to the end, and says how many there were."""
    skipped = 0
    while skipped < size and (data := stream.read(min(size - skipped, _STEP))):
        skipped += len(data)
    return skipped


def _overlapping_runs(entries: Sequence[Place]) -> Iterator[list[Place]]:
    """The entries by their offsets, with those that share bytes together, since a stream cannot go back."""
    run: list[Place] = []
    end = 0
    for entry in sorted(entries, key=lambda entry: entry.offset):
        if run and entry.offset >= end:
            yield run
            run = []
        run.append(entry)
        end = max(end, entry.offset + entry.size)
    if run:
        yield run


def bundle(entries: Sequence[Entry], *, compress: bool = False) -> bytes:
    """A bundle of these entries. HIP expects an entry for the host too, which is empty."""
    entries = [Entry(_HOST, b""), *entries]
    table = bytearray(PLAIN + _COUNT.pack(len(entries)))
    table_size = len(table) + sum(_ROW.size + len(identifier) for identifier, _ in entries)
    body = bytearray()
    for identifier, data in entries:
        body += bytes(-(table_size + len(body)) % _ALIGNMENT)
        table += _ROW.pack(table_size + len(body), len(data), len(identifier)) + identifier.encode()
        body += data
    plain = bytes(table + body)
    if not compress:
        return plain
    import zstandard

    packed = zstandard.compress(plain)
    digest = hashlib.md5(plain, usedforsecurity=False).digest()[:8]
    return compressed_header(len(packed), len(plain), digest) + packed


def compressed_header(packed_size: int, unpacked_size: int, digest: bytes) -> bytes:
    """Version 2 where its 32-bit sizes will do: HIP runtimes of 2024 know no other (clr's hip_code_object.cpp)."""
    fits = max(_HEADERS[2].size + packed_size, unpacked_size) < (1 << 32)
    version = 2 if fits else 3
    header = _HEADERS[version]
    return header.pack(COMPRESSED, version, _ZSTD, header.size + packed_size, unpacked_size, digest)
