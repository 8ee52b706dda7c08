"""Where in the program a call to HIP was made, from the return addresses that came with it."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from gcnasm.codeobject.contents import Contents
from gcnasm.codeobject.source_map import DwarfMap
from gcnasm.diagnostics import Error, Here, Note, Origin
from gcnasm.hipserver.client import FRAMES

# A line of /proc/PID/maps that maps a file. See proc_pid_maps(5).
_MAPPING = re.compile(r"(?P<start>[0-9a-f]+)-(?P<end>[0-9a-f]+) \S+ (?P<offset>[0-9a-f]+) \S+ \d+ +(?P<path>/.*)")
_OWN_LIBRARY = "libamdhip64.so"
_HIP_HEADER = re.compile(r"(^|/)hip/(amd_detail/)?\w+\.h$")  # whose templates wrap many calls
_ELF_TYPE = slice(16, 18)
_FIXED_ADDRESS = b"\2\0"  # ET_EXEC


class Call(NamedTuple):
    """A call to HIP. Its place is worked out only if a report needs it."""

    function: str
    request: bytes


class Site(NamedTuple):
    """A call's source line if the program has debug information, and its binary and address anyway."""

    origin: Origin | None = None
    address: str | None = None  # as in a.out+0x11c9, which addr2line takes

    def note(self, message: str) -> Note:
        """A note that says that something happened here."""
        if self.origin:
            return self.origin.note(Here(f"{message} here"))
        return Note(f"{message} at {self.address}" if self.address else message)


class _Mapping(NamedTuple):
    addresses: range
    path: str
    base: int  # where the file's first byte is


class _HostFile(NamedTuple):
    lines: DwarfMap
    has_fixed_address: bool


class CallSites:
    """Finds the sites of one process's calls."""

    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._sites: dict[tuple[int, ...], Site] = {}  # by the return addresses
        self._files: dict[str, _HostFile] = {}
        self._last_mappings: list[_Mapping] = []

    def of(self, call: Call) -> Site:
        frames = FRAMES.unpack_from(call.request)
        if frames not in self._sites:
            self._sites[frames] = self._find(frames)
        return self._sites[frames]

    def file_at(self, address: int) -> str | None:
        """The name of the program or the library to which an address belongs."""
        for is_fresh in (False, True):
            if is_fresh:
                self._last_mappings = self._mappings()
            for mapping in self._last_mappings:
                if address in mapping.addresses:
                    return os.path.basename(mapping.path)
        return None

    def _find(self, frames: tuple[int, ...]) -> Site:
        """The innermost frame that has a line of the program's own, or else the innermost outside gcnasm's library."""
        mappings = self._mappings()
        first_address = None
        for frame in frames:
            mapping = next((mapping for mapping in mappings if frame in mapping.addresses), None)
            if mapping is None or os.path.basename(mapping.path).startswith(_OWN_LIBRARY):
                continue
            file = self._file(mapping.path)
            return_address = frame if file.has_fixed_address else frame - mapping.base
            address = f"{os.path.basename(mapping.path)}+{return_address - 1:#x}"
            first_address = first_address or address
            # Where a header's template was inlined, the instruction after the call is its caller's.
            for origin in map(file.lines.origin, (return_address - 1, return_address)):
                if origin and not _HIP_HEADER.search(origin.file):
                    return Site(origin, address)
        return Site(None, first_address)

    def _mappings(self) -> list[_Mapping]:
        try:
            lines = os.fsdecode(Path(f"/proc/{self._pid}/maps").read_bytes()).splitlines()
        except OSError:
            return []
        bases: dict[str, int] = {}
        mappings: list[_Mapping] = []
        for line in filter(None, map(_MAPPING.fullmatch, lines)):
            start = int(line["start"], 16)
            if not mappings or mappings[-1].path != line["path"]:
                bases[line["path"]] = start - int(line["offset"], 16)
            mappings.append(_Mapping(range(start, int(line["end"], 16)), line["path"], bases[line["path"]]))
        return mappings

    def _file(self, path: str) -> _HostFile:
        if path not in self._files:
            try:
                contents = Contents.of_file(path) if os.path.isfile(path) else Contents.of(b"")
            except Error:
                contents = Contents.of(b"")
            self._files[path] = _HostFile(DwarfMap(contents), contents.view()[_ELF_TYPE] == _FIXED_ADDRESS)
        return self._files[path]
