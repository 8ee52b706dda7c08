"""Files that hold one code object or several."""

import os
from collections.abc import Sequence

from gcnasm.codeobject.bundle import Entry, bundle, is_container, unbundle
from gcnasm.codeobject.code_object import CodeObject
from gcnasm.diagnostics import CodeObjectError, LaunchError, UsageError, join
from gcnasm.files import StrPath, read_bytes
from gcnasm.isa import TRIPLE, Target, parse_target


def code_objects(data: bytes, name: str) -> list[CodeObject]:
    """An entry that cannot be read, such as one for a newer processor, is passed over if others can."""
    if not is_container(data):
        return [CodeObject(data, name)]
    found, errors = [], []
    for entry in unbundle(data, name):
        try:
            found.append(CodeObject(entry.data, f"{name} ({entry.id.rpartition('--')[2]})"))
        except CodeObjectError as error:
            if "does not know" not in str(error):
                raise
            errors.append(error)
    if not found:
        raise errors[0] if errors else CodeObjectError(f"{name} holds no code for an AMD GPU")
    return found


def read_all(path: StrPath) -> list[CodeObject]:
    """Every code object in a file: a code object, an offload bundle, or a host library or program."""
    try:
        data = read_bytes(path)
    except UsageError as error:
        raise CodeObjectError(str(error)) from None
    return code_objects(data, os.fspath(path))


def read(path: StrPath, *, target: str | Target | None = None) -> CodeObject:
    """The code object in a file. Where there are several, `target` chooses."""
    found = read_all(path)
    return only(found if target is None else fitting(found, parse_target(target)))


def only(codes: Sequence[CodeObject]) -> CodeObject:
    if len(codes) > 1:
        targets = join(dict.fromkeys(str(code.target) for code in codes))
        raise CodeObjectError(
            f"there are {len(codes)} code objects here, for {targets}: choose a target, or extract them"
        )
    return codes[0]


def fitting(codes: Sequence[CodeObject], device: Target) -> list[CodeObject]:
    """Those that suit a device best: for its very processor before a generic one, and in its very modes before any."""

    def closeness(target: Target) -> tuple[bool, bool, bool]:
        return target.name == device.name, target.xnack == device.xnack, target.sramecc == device.sramecc

    targets = list(dict.fromkeys(code.target for code in codes))
    best = max(filter(device.runs, targets), key=closeness, default=None)
    if best is None:
        near = [str(target) for target in targets if target.name == device.name]
        why = f"{join(near)} needs other modes" if near else "the processor differs"
        name = codes[0].name.partition(" (gfx")[0]
        raise LaunchError(
            f"{name} is for {join(map(str, targets))}, and the device is {device} ({why}): build it with --target {device}"
        )
    return [code for code in codes if code.target == best]


def pack(codes: Sequence[CodeObject], *, compress: bool = False) -> bytes:
    """An offload bundle, as HIP and clang-offload-bundler take it."""
    for at, code in enumerate(codes):
        for other in codes[:at]:
            if code.target.name == other.target.name and code.target.runs(other.target):
                raise UsageError(
                    f"a bundle cannot hold both {other.name} ({other.target}) and {code.name} ({code.target}): "
                    "a device would fit both"
                )
    entries = [Entry(f"hip{'v4' * (code.version >= 4)}-{TRIPLE}--{code.target}", code.data) for code in codes]
    return bundle(entries, compress=compress)
