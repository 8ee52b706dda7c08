"""The bytes that HIP is given for a code object: the file itself, or a copy with metadata that HIP reads rightly.

HIP builds a kernel's arguments from its metadata (`KernelParameters::captureAndSet` in ROCm's clr), and two kinds would
not arrive. Bytes that no argument declares are not copied. A `__local` pointer is taken to need 4 bytes of LDS, and
HIP writes its own offset over ours (`VirtualGPU::processMemObjects`). In the copy both are declared as plain values.

The new notes go at the end of the file, and the headers are pointed there. The runtime finds the file's size from
its section headers (`Elf::getElfSize`), and the notes from its program headers (comgr's `getElfMetadataRoot`).
Nothing that is loaded onto the GPU changes.
"""

import io
import struct
from typing import Any

import msgpack

from gcnasm.codeobject import UNDECLARED, CodeObject, KernelInfo
from gcnasm.codeobject.elf import reading
from gcnasm.codeobject.notes import METADATA_NOTE, NoteKind
from gcnasm.codeobject.padding import align_up
from gcnasm.runtime.kernarg import LOCAL_POINTER

_NOTE_HEADER = struct.Struct("<III")  # the sizes of the owner's name and of the contents, and the type
_NOTE_ALIGNMENT = 4
_FIRST_MSGPACK_VERSION = 3  # version 2 has YAML, and no offsets


def needs_new_metadata(kernel: KernelInfo) -> bool:
    """Whether HIP would lose or change any of this kernel's arguments."""
    if not kernel.arguments:
        return bool(kernel.metadata) and kernel.kernarg_size > 0
    return any(argument.kind == LOCAL_POINTER for argument in kernel.arguments)


def can_take_new_metadata(code: CodeObject) -> bool:
    return code.version >= _FIRST_MSGPACK_VERSION


def image_for_hip(code: CodeObject) -> bytes:
    if not can_take_new_metadata(code) or not any(map(needs_new_metadata, code.kernels.values())):
        return code.data
    with reading(code.name):
        return _with_new_notes(code.data)


def _with_new_notes(data: bytes) -> bytes:
    from elftools.elf.elffile import ELFFile  # it is slow to import, and seldom needed

    elf = ELFFile(io.BytesIO(data))
    image = bytearray(_padded(data))
    new_offsets = _append_note_sections(elf, image)
    _repoint_note_segments(elf, image, new_offsets)
    return bytes(image)


def _append_note_sections(elf: Any, image: bytearray) -> dict[int, range]:
    """Adds new notes to the image for each section of notes. It gives their offsets, by the section's old offset."""
    new_offsets = {}
    for index, section in enumerate(elf.iter_sections()):
        header = section.header
        if header.sh_type != "SHT_NOTE":
            continue
        notes = _new_notes(section.data())
        start = len(image)
        image += notes
        new_offsets[header.sh_offset] = range(start, len(image))
        header.update(sh_offset=start, sh_size=len(notes), sh_addr=0, sh_flags=0)
        _overwrite(image, elf["e_shoff"] + index * elf["e_shentsize"], elf.structs.Elf_Shdr.build(header))
    return new_offsets


def _repoint_note_segments(elf: Any, image: bytearray, new_offsets: dict[int, range]) -> None:
    """Makes each segment of notes follow the sections that it held."""
    for index, segment in enumerate(elf.iter_segments()):
        header = segment.header
        old_offsets = range(header.p_offset, header.p_offset + header.p_filesz)
        sections = [new for old, new in new_offsets.items() if old in old_offsets]
        if header.p_type != "PT_NOTE" or not sections:
            continue
        start = sections[0].start
        header.update(p_offset=start, p_filesz=sections[-1].stop - start, p_vaddr=0, p_paddr=0, p_memsz=0)
        _overwrite(image, elf["e_phoff"] + index * elf["e_phentsize"], elf.structs.Elf_Phdr.build(header))


def _overwrite(image: bytearray, offset: int, data: bytes) -> None:
    image[offset : offset + len(data)] = data


def _padded(data: bytes) -> bytes:
    return data.ljust(align_up(len(data), _NOTE_ALIGNMENT), b"\0")


def _new_notes(section: bytes) -> bytes:
    """A section's notes, with new metadata in those that hold it."""
    notes = []
    stream = io.BytesIO(section)
    while header := stream.read(_NOTE_HEADER.size):
        owner_size, size, note_type = _NOTE_HEADER.unpack(header)
        owner = stream.read(align_up(owner_size, _NOTE_ALIGNMENT))
        contents = stream.read(align_up(size, _NOTE_ALIGNMENT))[:size]
        if NoteKind(owner.rstrip(b"\0"), note_type) == METADATA_NOTE:
            contents = _new_metadata(contents)
        notes.append(_NOTE_HEADER.pack(owner_size, len(contents), note_type) + owner + _padded(contents))
    return b"".join(notes)


def _new_metadata(contents: bytes) -> bytes:
    document = msgpack.unpackb(contents, strict_map_key=False)
    for kernel in document.get("amdhsa.kernels") or ():
        _declare_as_values(kernel)
    packed: bytes = msgpack.packb(document)
    return packed


def _declare_as_values(kernel: dict[str, Any]) -> None:
    """Changes a kernel's metadata so that its undeclared bytes and its __local pointers are plain values."""
    size = kernel.get(".kernarg_segment_size")
    if size and not kernel.get(".args"):
        kernel[".args"] = [{".name": UNDECLARED, ".offset": 0, ".size": size, ".value_kind": "by_value"}]
    for argument in kernel.get(".args") or ():
        if argument[".value_kind"] == LOCAL_POINTER:
            argument[".value_kind"] = "by_value"
            argument.pop(".address_space", None)
            argument.pop(".pointee_align", None)
