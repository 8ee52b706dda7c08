"""Files that hold one code object or several, and the choice among them."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from gcnasm import limits
from gcnasm.codeobject.bundle import Bundle, Entry, Place, bundle, bundles_in, is_container
from gcnasm.codeobject.code_object import CodeObject, UnknownProcessor
from gcnasm.codeobject.contents import Contents
from gcnasm.codeobject.elf import reading
from gcnasm.diagnostics import CodeObjectError, LaunchError, UsageError, join
from gcnasm.diagnostics.errors import UnreadableBinary
from gcnasm.files import StrPath
from gcnasm.isa import TRIPLE, Target, parse_target
from gcnasm.isa.targets import parse_target_quietly

_AMD_GPU = re.compile(r"amdgcn|amdgpu")
_TARGET_IN_ID = re.compile(r"(?<=-)gfx.*")


class _Member(NamedTuple):
    """An entry of a bundle, not yet read. `target` is None if its id names none that gcnasm knows."""

    bundle: Bundle
    entry: Place
    target: Target | None


class Binary:
    """A code object, an offload bundle, or a host library or program. Only the entries asked for are read.

    As in HIP, an entry is chosen by its id. One for a processor that gcnasm does not know is passed over.
    """

    def __init__(self, contents: Contents, name: str) -> None:
        self.name = name
        self._size = len(contents)
        self._members: list[_Member] = []
        self._opened: list[CodeObject] = []  # those that had to be read to learn their targets
        if not is_container(contents):
            self._opened.append(CodeObject(contents, name))
            return
        with reading(name):
            members = [
                _Member(holder, entry, _target_named_by(entry.id))
                for holder in bundles_in(contents, name)
                for entry in holder.entries
                if entry.size and _AMD_GPU.search(entry.id)
            ]
        if not members:
            raise CodeObjectError(f"{name} holds no code for an AMD GPU")
        self._members = [member for member in members if member.target]
        others = [member for member in members if not member.target]
        if self._members:
            others = [member for member in others if not _TARGET_IN_ID.search(member.entry.id)]
        self._opened = self._read(others)

    @classmethod
    def open(cls, path: StrPath) -> "Binary":
        try:
            contents = Contents.of_file(path)
        except UsageError as error:
            raise UnreadableBinary(str(error)) from None
        return cls(contents, os.fspath(path))

    @property
    def targets(self) -> list[Target]:
        """The target of each code object."""
        return [member.target for member in self._members if member.target] + [code.target for code in self._opened]

    def all(self) -> list[CodeObject]:
        return self._read(self._members) + self._opened

    def fitting(self, device: Target) -> list[CodeObject]:
        """Those that suit a device best. Raises LaunchError if it can run none."""
        best = _best_target(self.targets, device, self.name)
        chosen = [member for member in self._members if member.target and member.target.as_written == best]
        return fitting(self._read(chosen) + [code for code in self._opened if code.target.as_written == best], device)

    def runnable_on(self, devices: Iterable[Target]) -> list[CodeObject]:
        """All that any of these devices can run, which may be none."""
        wanted = {target for device in devices for target in self.targets if device.runs(target)}
        chosen = [member for member in self._members if member.target in wanted]
        return self._read(chosen) + [code for code in self._opened if code.target in wanted]

    def _read(self, members: Sequence[_Member]) -> list[CodeObject]:
        self._check_size(members)
        wanted: dict[Bundle, list[Place]] = defaultdict(list)
        for member in members:
            wanted[member.bundle].append(member.entry)
        with reading(self.name):
            taken = {holder: holder.take(entries) for holder, entries in wanted.items()}
        codes = []
        unknown = []
        for holder, entry, _ in members:
            try:
                codes.append(CodeObject(taken[holder][entry], f"{self.name} ({entry.id.rpartition('--')[2]})"))
            except UnknownProcessor as error:
                unknown.append(error)
        if unknown and not (codes or self._opened):
            raise unknown[0]
        return codes

    def _check_size(self, members: Sequence[_Member]) -> None:
        """Plain entries take no memory of their own, so the limit is on those that must be unpacked."""
        unpacked = sum(member.entry.size for member in members if member.bundle.method is not None)
        if unpacked > limits.UNPACKED_BYTES:
            is_for_several = len({member.target for member in members}) > 1
            remedy = ": choose a target" if is_for_several else ""
            raise CodeObjectError(
                f"{self.name} unpacks to more than the limit of {limits.UNPACKED_BYTES >> 20:,} MB{remedy}"
            )
        if sum(member.entry.size for member in members) > self._size + limits.UNPACKED_BYTES:
            raise CodeObjectError(
                f"the entries of {self.name} overlap by more than the limit of {limits.UNPACKED_BYTES >> 20:,} MB"
            )


def _target_named_by(identifier: str) -> Target | None:
    """The target in an entry's id, such as hipv4-amdgcn-amd-amdhsa--gfx906:xnack-."""
    match = _TARGET_IN_ID.search(identifier)
    try:
        return parse_target_quietly(match[0]) if match else None
    except UsageError:
        return None


def code_objects(data: bytes, name: str) -> list[CodeObject]:
    """Every code object in the bytes of a file."""
    return Binary(Contents.of(data), name).all()


def read_all(path: StrPath) -> list[CodeObject]:
    """Every code object in a file: a code object, an offload bundle, or a host library or program."""
    return Binary.open(path).all()


def read(path: StrPath, *, target: str | Target | None = None) -> CodeObject:
    """The code object in a file. Where there are several, `target` chooses."""
    binary = Binary.open(path)
    return only(binary.all() if target is None else binary.fitting(parse_target(target)))


def only(codes: Sequence[CodeObject]) -> CodeObject:
    if len(codes) > 1:
        targets = join(dict.fromkeys(code.target.as_written for code in codes))
        raise CodeObjectError(
            f"there are {len(codes)} code objects here, for {targets}: choose a target, or extract them"
        )
    return codes[0]


def fitting(codes: Sequence[CodeObject], device: Target) -> list[CodeObject]:
    """Those that suit a device best. Raises LaunchError if it can run none."""
    best = _best_target([code.target for code in codes], device, codes[0].name.partition(" (gfx")[0])
    return [code for code in codes if code.target.as_written == best]


def _best_target(offered: Iterable[Target], device: Target, name: str) -> str:
    """Its id. The device's very processor comes before an earlier version or a generic one, and its modes before any."""

    def closeness(target: Target) -> tuple[bool, ...]:
        return (
            target.name == device.name,
            target.written_as == device.written_as,
            not target.written_as,
            target.xnack == device.xnack,
            target.sramecc == device.sramecc,
        )

    targets = list({target.as_written: target for target in offered}.values())
    best = max(filter(device.runs, targets), key=closeness, default=None)
    if best is None:
        near = [target.as_written for target in targets if target.name == device.name]
        why = f"{join(near)} needs other modes" if near else "the processor differs"
        offered_ids = join(target.as_written for target in targets)
        raise LaunchError(
            f"{name} is for {offered_ids}, and the device is {device} ({why}): build it with --target {device}"
        )
    return best.as_written


def pack(codes: Sequence[CodeObject], *, compress: bool = False) -> bytes:
    """An offload bundle, as HIP and clang-offload-bundler take it."""
    entries = []
    for at, code in enumerate(codes):
        for other in codes[:at]:
            is_same_processor = (
                code.target.name == other.target.name and code.target.written_as == other.target.written_as
            )
            if is_same_processor and code.target.runs(other.target):
                raise UsageError(
                    f"a bundle cannot hold both {other.name} ({other.target}) and {code.name} ({code.target}): "
                    "a device would fit both"
                )
        kind = "hipv4" if code.version >= 4 else "hip"
        entries.append(Entry(f"{kind}-{TRIPLE}--{code.target.as_written}", code.data))
    return bundle(entries, compress=compress)
