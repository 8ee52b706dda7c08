"""Files that hold one code object or several, and the choice among them."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from gcnasm import limits
from gcnasm.codeobject import compression, elf
from gcnasm.codeobject.bundle import MAGIC as BUNDLE_MAGIC
from gcnasm.codeobject.bundle import Bundle, Entry, TableRow, bundle, bundles_in, is_container
from gcnasm.codeobject.code_object import CodeObject
from gcnasm.codeobject.contents import Contents
from gcnasm.codeobject.elf import reading
from gcnasm.codeobject.elf_target import UnknownProcessor
from gcnasm.diagnostics import CodeObjectError, LaunchError, UsageError, join
from gcnasm.diagnostics.errors import UnreadableBinary
from gcnasm.files import StrPath
from gcnasm.isa import TRIPLE, Target, parse_target
from gcnasm.isa.targets import parse_target_quietly

# How a binary can begin. A source could begin with the letters of a compressed bundle, so its version counts too.
BINARY_MAGICS = (elf.MAGIC, BUNDLE_MAGIC, *(compression.MAGIC + bytes([version]) for version in compression.HEADERS))

PathOrBytes = StrPath | bytes | bytearray | memoryview  # a file, or what it would hold
_NAME_OF_BYTES = "<bytes>"

# An entry's id looks like hipv4-amdgcn-amd-amdhsa--gfx906:xnack-.
_AMD_GPU_IN_ID = re.compile(r"amdgcn|amdgpu")
_TARGET_IN_ID = re.compile(r"(?<=-)gfx.*")


class _UnreadEntry(NamedTuple):
    """An entry of a bundle, whose bytes have not been read."""

    bundle: Bundle
    row: TableRow
    target: Target | None  # None if its id names no target that gcnasm knows


class Binary:
    """A code object, an offload bundle, or a host library or program. Only the entries asked for are read.

    As in HIP, an entry is chosen by its id. One for a processor that gcnasm does not know is passed over.
    """

    def __init__(self, contents: Contents, name: str) -> None:
        self.name = name
        self._size = len(contents)
        self._unread: list[_UnreadEntry] = []  # the entries whose ids say what they are for
        self._opened: list[CodeObject] = []  # the code objects that had to be read to learn their targets
        if not is_container(contents):
            self._opened.append(CodeObject(contents, name))
            return

        entries = _gpu_entries(contents, name)
        self._unread = [entry for entry in entries if entry.target]
        without_target = [entry for entry in entries if not entry.target]
        if self._unread:  # then those for unknown processors need not be read, even to name them in an error
            without_target = [entry for entry in without_target if not _TARGET_IN_ID.search(entry.row.id)]
        self._opened = self._read(without_target)

    @classmethod
    def open(cls, path: PathOrBytes) -> "Binary":
        if isinstance(path, bytes | bytearray | memoryview):
            return cls(Contents.of(bytes(path)), _NAME_OF_BYTES)
        if not isinstance(path, str | os.PathLike):
            raise UnreadableBinary(f"a binary is given by its path or its bytes, and not as a {type(path).__name__}")
        try:
            contents = Contents.of_file(path)
        except UsageError as error:
            raise UnreadableBinary(str(error)) from None
        return cls(contents, os.fspath(path))

    @property
    def targets(self) -> list[Target]:
        """The target of each code object."""
        return [entry.target for entry in self._unread if entry.target] + [code.target for code in self._opened]

    def all(self) -> list[CodeObject]:
        return self._read(self._unread) + self._opened

    def fitting(self, device: Target) -> list[CodeObject]:
        """The code objects that suit a device best. Raises LaunchError if it can run none."""
        best = _best_target_id(self.targets, device, self.name)
        codes = self._read([entry for entry in self._unread if entry.target and entry.target.as_written == best])
        codes += [code for code in self._opened if code.target.as_written == best]
        return fitting(codes, device)  # again, since an entry's id may not tell the truth

    def runnable_on(self, devices: Iterable[Target]) -> list[CodeObject]:
        """All the code objects that any of these devices can run, which may be none."""
        wanted = {target for device in devices for target in self.targets if device.runs(target)}
        codes = self._read([entry for entry in self._unread if entry.target in wanted])
        return codes + [code for code in self._opened if code.target in wanted]

    def _read(self, entries: Sequence[_UnreadEntry]) -> list[CodeObject]:
        """The code objects in some entries. An unknown processor is an error only if nothing else is left."""
        self._check_size(entries)
        rows_by_bundle: dict[Bundle, list[TableRow]] = defaultdict(list)
        for entry in entries:
            rows_by_bundle[entry.bundle].append(entry.row)
        with reading(self.name):
            contents = {holder: holder.read_entries(rows) for holder, rows in rows_by_bundle.items()}

        codes = []
        errors = []
        for entry in entries:
            target_id = entry.row.id.rpartition("--")[2]
            try:
                codes.append(CodeObject(contents[entry.bundle][entry.row], f"{self.name} ({target_id})"))
            except UnknownProcessor as error:
                errors.append(error)
        if errors and not (codes or self._opened):
            raise errors[0]
        return codes

    def _check_size(self, entries: Sequence[_UnreadEntry]) -> None:
        """Refuses to read too much at once. Plain entries take no memory of their own, and count only if they overlap."""
        limit = f"the limit of {limits.UNPACKED_BYTES >> 20:,} MB"
        if sum(entry.row.size for entry in entries if entry.bundle.is_compressed) > limits.UNPACKED_BYTES:
            has_several_targets = len({entry.target for entry in entries}) > 1
            advice = ": choose a target" if has_several_targets else ""
            raise CodeObjectError(f"{self.name} unpacks to more than {limit}{advice}")
        if sum(entry.row.size for entry in entries) > self._size + limits.UNPACKED_BYTES:
            raise CodeObjectError(f"the entries of {self.name} overlap by more than {limit}")


def _gpu_entries(contents: Contents, name: str) -> list[_UnreadEntry]:
    """The entries for AMD GPUs in all the bundles of a file. Raises CodeObjectError if there is none."""
    with reading(name):
        entries = [
            _UnreadEntry(holder, row, target_named_by(row.id))
            for holder in bundles_in(contents, name)
            for row in holder.table
            if row.size and _AMD_GPU_IN_ID.search(row.id)
        ]
    if not entries:
        raise CodeObjectError(f"{name} holds no code for an AMD GPU")
    return entries


def target_named_by(entry_id: str) -> Target | None:
    """The target in the id of a bundle's entry, if gcnasm knows it."""
    match = _TARGET_IN_ID.search(entry_id)
    try:
        return parse_target_quietly(match[0]) if match else None
    except UsageError:
        return None


def code_objects(data: bytes, name: str) -> list[CodeObject]:
    """Every code object in the bytes of a file."""
    return Binary(Contents.of(data), name).all()


def read_all(path: PathOrBytes) -> list[CodeObject]:
    """Every code object in a file, or in its bytes: a code object, an offload bundle, or a host library or program."""
    return Binary.open(path).all()


def read(path: PathOrBytes, *, target: str | Target | None = None) -> CodeObject:
    """The code object in a file, or in its bytes. Where there are several, `target` chooses."""
    binary = Binary.open(path)
    codes = binary.all() if target is None else binary.fitting(parse_target(target))
    return only(codes)


def only(codes: Sequence[CodeObject]) -> CodeObject:
    """The one code object among these. Raises CodeObjectError if there are several."""
    if len(codes) > 1:
        targets = join(dict.fromkeys(code.target.as_written for code in codes))
        raise CodeObjectError(
            f"there are {len(codes)} code objects here, for {targets}: choose a target, or extract them"
        )
    return codes[0]


def fitting(codes: Sequence[CodeObject], device: Target) -> list[CodeObject]:
    """The code objects that suit a device best. Raises LaunchError if it can run none."""
    file_name = codes[0].name.partition(" (gfx")[0]  # an entry of a bundle is called "FILE (TARGET)"
    best = _best_target_id([code.target for code in codes], device, file_name)
    return [code for code in codes if code.target.as_written == best]


def _best_target_id(offered: Iterable[Target], device: Target, file_name: str) -> str:
    """The id of the offered target that is closest to a device. Raises LaunchError if the device can run none."""

    def closeness(target: Target) -> tuple[bool, ...]:
        """What counts, from most to least."""
        return (
            target.name == device.name,  # and not a generic processor
            target.written_as == device.written_as,
            not target.written_as,  # and not a withdrawn version of the processor
            target.xnack == device.xnack,
            target.sramecc == device.sramecc,
        )

    by_id = {target.as_written: target for target in offered}
    runnable = [target for target in by_id.values() if device.runs(target)]
    if not runnable:
        in_other_modes = [target_id for target_id, target in by_id.items() if target.name == device.name]
        why = f"{join(in_other_modes)} needs other modes" if in_other_modes else "the processor differs"
        raise LaunchError(
            f"{file_name} is for {join(by_id)}, and the device is {device} ({why}): build it with --target {device}"
        )
    return max(runnable, key=closeness).as_written


def pack(codes: Sequence[CodeObject], *, compress: bool = False) -> bytes:
    """An offload bundle, as HIP and clang-offload-bundler take it."""
    entries = []
    for index, code in enumerate(codes):
        for earlier in codes[:index]:
            if _could_be_confused(code.target, earlier.target):
                raise UsageError(
                    f"a bundle cannot hold both {earlier.name} ({earlier.target}) and {code.name} ({code.target}): "
                    "a device would fit both"
                )
        offload_kind = "hipv4" if code.version >= 4 else "hip"
        entries.append(Entry(f"{offload_kind}-{TRIPLE}--{code.target.as_written}", code.data))
    return bundle(entries, compress=compress)


def _could_be_confused(first: Target, second: Target) -> bool:
    """Whether two targets are the same processor, with modes that do not tell them apart."""
    return first.name == second.name and first.written_as == second.written_as and first.runs(second)
