"""Offload bundles: several code objects in one file, or inside a host program. See clang's "Offload Bundler" guide."""

import io
import re
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from gcnasm import limits
from gcnasm.codeobject import compression, elf
from gcnasm.codeobject.compression import Compressed, read_compressed, skip
from gcnasm.codeobject.contents import Contents
from gcnasm.codeobject.padding import align_up
from gcnasm.diagnostics import CodeObjectError

MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"
_EITHER_MAGIC = re.compile(MAGIC + b"|" + compression.MAGIC)
_HOST_ID = "host-x86_64-unknown-linux-gnu-"
_ENTRY_ALIGNMENT = 4096
_ENTRY_COUNT = struct.Struct("<Q")
_TABLE_ROW = struct.Struct("<QQQ")  # an entry's offset, its size, and the length of the id that follows
_LONGEST_ID = 1024


class Entry(NamedTuple):
    """A code object to be written to a bundle, and the id that says what it is for."""

    id: str
    data: bytes


class TableRow(NamedTuple):
    """Where a bundle's table says that an entry lies."""

    id: str
    offset: int  # from the start of the bundle, unpacked
    size: int

    @property
    def end(self) -> int:
        return self.offset + self.size


@dataclass(frozen=True, eq=False)
class Bundle:
    """One bundle, of which only the table has been read."""

    stored: Contents | Compressed
    table: list[TableRow]

    @property
    def is_compressed(self) -> bool:
        return isinstance(self.stored, Compressed)

    def read_entries(self, rows: Sequence[TableRow]) -> dict[TableRow, Contents]:
        """The bytes of some entries. Of a compressed bundle, only those are kept in memory."""
        if isinstance(self.stored, Compressed):
            return _unpack_entries(self.stored, rows)
        return {row: self.stored.part(row.offset, row.size) for row in rows}


def is_container(contents: Contents) -> bool:
    """Whether a file is a bundle or a host's ELF file, and so not itself a code object."""
    return contents.startswith(MAGIC, compression.MAGIC) or elf.is_for_another_machine(contents)


def bundles_in(contents: Contents, name: str) -> list[Bundle]:
    """The bundles in a file, or in a host program's .hip_fatbin. Call this inside `reading`."""
    areas = _fat_binaries(contents, name) if contents.startswith(elf.MAGIC) else [contents]
    bundles = []
    total_unpacked = 0
    for area in areas:
        rest = area
        while magic := _EITHER_MAGIC.search(rest.view()):
            rest = rest.part(magic.start())
            if rest.startswith(MAGIC):
                table = read_table(rest.open(), len(rest))
                bundles.append(Bundle(rest, table))
                size = max((row.end for row in table), default=0)
            else:
                compressed = read_compressed(rest, name)
                total_unpacked += compressed.unpacked_size
                _check_unpacked_size(total_unpacked, name)
                bundles.append(Bundle(compressed, read_table(compressed.open(), compressed.unpacked_size)))
                size = compressed.size
            rest = rest.part(max(size, len(compression.MAGIC)))  # so that even a size of 0 leads on
    return bundles


def bundle(entries: Sequence[Entry], *, compress: bool = False) -> bytes:
    """A bundle of these entries. HIP expects an entry for the host too, so an empty one is put first."""
    entries = [Entry(_HOST_ID, b""), *entries]
    table = bytearray(MAGIC + _ENTRY_COUNT.pack(len(entries)))
    table_size = len(table) + sum(_TABLE_ROW.size + len(entry_id) for entry_id, _ in entries)
    body = bytearray()
    for entry_id, data in entries:
        end = table_size + len(body)
        offset = align_up(end, _ENTRY_ALIGNMENT)
        table += _TABLE_ROW.pack(offset, len(data), len(entry_id)) + entry_id.encode()
        body += bytes(offset - end)
        body += data
    plain = bytes(table + body)
    return compression.compress(plain) if compress else plain


def _fat_binaries(contents: Contents, name: str) -> list[Contents]:
    """The .hip_fatbin sections of a host's ELF file."""
    host = elf.Elf(contents, name)
    found = [section.contents for section in host.sections if section.name == ".hip_fatbin" and section.data]
    if not found:
        raise CodeObjectError(f"{name} is an ELF file for {host.machine}, not for an AMD GPU, and has no .hip_fatbin")
    return found


def _check_unpacked_size(size: int, name: str) -> None:
    if size > limits.COMPRESSED_BUNDLE_BYTES:
        raise CodeObjectError(
            f"{name} unpacks to more than the limit of {limits.COMPRESSED_BUNDLE_BYTES >> 20:,} MB, "
            f"of which {limits.UNPACKED_BYTES >> 20:,} MB can be taken at once"
        )


def read_table(stream: io.BufferedReader, bundle_size: int) -> list[TableRow]:
    """The table with which a plain bundle begins. Call this inside `reading`."""
    if stream.read(len(MAGIC)) != MAGIC:
        raise ValueError("it holds no bundle")
    (count,) = _ENTRY_COUNT.unpack(stream.read(_ENTRY_COUNT.size))
    if count > limits.BUNDLE_ENTRIES:
        raise ValueError(f"a bundle has {count:,} entries, and the limit is {limits.BUNDLE_ENTRIES:,}")
    table = []
    for _ in range(count):
        offset, size, id_length = _TABLE_ROW.unpack(stream.read(_TABLE_ROW.size))
        entry_id = stream.read(min(id_length, _LONGEST_ID))
        if offset + size > bundle_size or not entry_id or len(entry_id) != id_length:
            raise ValueError("an entry lies past its end")
        table.append(TableRow(entry_id.decode(errors="replace"), offset, size))
    return table


def _unpack_entries(compressed: Compressed, rows: Sequence[TableRow]) -> dict[TableRow, Contents]:
    stream = compressed.open()
    entries: dict[TableRow, Contents] = {}
    position = 0
    for group in _overlapping_groups(rows):
        start = group[0].offset
        end = max(row.end for row in group)
        position += skip(stream, start - position)
        data = Contents.of(stream.read(end - start))
        position += len(data)
        entries |= {row: data.part(row.offset - start, row.size) for row in group}

    # A stream's checksum is tested only at its end, so try to read one byte past that.
    position += skip(stream, compressed.unpacked_size + 1 - position)
    if position != compressed.unpacked_size:
        raise ValueError("it does not unpack to the size that it gives")
    return entries


def _overlapping_groups(rows: Sequence[TableRow]) -> Iterator[list[TableRow]]:
    """The rows by their offsets. Those that share bytes come together, since a stream cannot go back."""
    group: list[TableRow] = []
    end = 0
    for row in sorted(rows, key=lambda row: row.offset):
        if group and row.offset >= end:
            yield group
            group = []
        group.append(row)
        end = max(end, row.end)
    if group:
        yield group
