"""The header and the stream of a compressed offload bundle. See clang's "Offload Bundler" guide."""

import io
import struct
import zlib
from typing import Any, NamedTuple

from gcnasm.codeobject.contents import Contents
from gcnasm.diagnostics import CodeObjectError

MAGIC = b"CCOB"

# The methods of compression.
_ZLIB = 0
_ZSTD = 1

# The header of each version: the magic, the version, the method, the whole size in the file (not in version 1), the
# size unpacked, and a hash.
HEADERS = {
    1: struct.Struct("<4sHHI8s"),
    2: struct.Struct("<4sHHII8s"),
    3: struct.Struct("<4sHHQQ8s"),
}
_VERSION_BYTES = slice(4, 6)
_HASH_SIZE = 8
_CHUNK_SIZE = 1 << 16  # bytes that are unpacked at a time


class Compressed(NamedTuple):
    """A compressed bundle, of which only the header has been read."""

    size: int  # in the file, with the header
    method: int
    body: Contents
    unpacked_size: int

    def open(self) -> io.BufferedReader:
        """A stream of the plain bundle."""
        if self.method == _ZLIB:
            return io.BufferedReader(_ZlibReader(self.body.open()))
        import zstandard

        reader: Any = zstandard.ZstdDecompressor().stream_reader(self.body.view())
        return io.BufferedReader(reader)


def read_compressed(contents: Contents, name: str) -> Compressed:
    """The compressed bundle with which some contents begin. Call this inside `reading`."""
    version = int.from_bytes(contents.view()[_VERSION_BYTES], "little")
    if version not in HEADERS:
        raise CodeObjectError(f"{name} is a compressed bundle of version {version}, and gcnasm reads 1 to 3")
    header = HEADERS[version]
    if version == 1:
        _magic, _version, method, unpacked_size, _hash = header.unpack_from(contents.view())
        size = len(contents)
    else:
        _magic, _version, method, size, unpacked_size, _hash = header.unpack_from(contents.view())
    body = contents.part(0, size).part(header.size)
    return Compressed(size, method, body, unpacked_size)


def compress(plain: bytes) -> bytes:
    """A plain bundle, compressed with zstd."""
    import hashlib

    import zstandard

    packed = zstandard.compress(plain)
    digest = hashlib.md5(plain, usedforsecurity=False).digest()[:_HASH_SIZE]
    return compressed_header(len(packed), len(plain), digest) + packed


def compressed_header(packed_size: int, unpacked_size: int, digest: bytes) -> bytes:
    """A header of version 2 if its 32-bit sizes will do, and otherwise of version 3.

    HIP runtimes of 2024 know no other than version 2 (clr's hip_code_object.cpp).
    """
    fits_32_bits = max(HEADERS[2].size + packed_size, unpacked_size) < (1 << 32)
    version = 2 if fits_32_bits else 3
    header = HEADERS[version]
    return header.pack(MAGIC, version, _ZSTD, header.size + packed_size, unpacked_size, digest)


def skip(stream: io.BufferedReader, size: int) -> int:
    """Reads past `size` bytes, or to the end, and says how many there were."""
    skipped = 0
    while skipped < size:
        data = stream.read(min(size - skipped, _CHUNK_SIZE))
        if not data:
            break
        skipped += len(data)
    return skipped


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
            packed = self._decompressor.unconsumed_tail or self._packed.read(_CHUNK_SIZE)
            data = self._decompressor.decompress(packed, min(len(buffer), _CHUNK_SIZE))
            if not packed:
                break
        buffer[: len(data)] = data
        return len(data)
