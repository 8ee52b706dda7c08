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

_LOCAL_POINTER = "dynamic_shared_pointer"
_METADATA_NOTE = ("AMDGPU", 32)  # NT_AMDGPU_METADATA
_NOTE_HEADER = struct.Struct("<III")  # the sizes of the owner's name and of the contents, and the type
_NOTE_ALIGNMENT = 4


def needs_new_metadata(kernel: KernelInfo) -> bool:
    """Whether HIP would lose or change any of this kernel's arguments."""
    if not kernel.arguments:
        return bool(kernel.metadata) and kernel.kernarg_size > 0
    return any(argument.kind == _LOCAL_POINTER for argument in kernel.arguments)


def can_take_new_metadata(code: CodeObject) -> bool:
    """Version 2 has YAML in place of MessagePack, and no offsets."""
    return code.version > 2


def image_for_hip(code: CodeObject) -> bytes:
    if not can_take_new_metadata(code) or not any(map(needs_new_metadata, code.kernels.values())):
        return code.data
    with reading(code.name):
        return _with_new_notes(code.data)


def _with_new_notes(data: bytes) -> bytes:
    from elftools.elf.elffile import ELFFile

    elf: Any = ELFFile(io.BytesIO(data))
    image = bytearray(data)
    image += bytes(-len(image) % _NOTE_ALIGNMENT)
    moved: dict[int, range] = {}  # each section's new place, by its old offset
    for index, section in enumerate(elf.iter_sections()):
        if section["sh_type"] == "SHT_NOTE":
            notes = _new_notes(section.data())
            header = section.header
            moved[header.sh_offset] = range(len(image), len(image) + len(notes))
            header.update(sh_offset=len(image), sh_size=len(notes), sh_addr=0, sh_flags=0)
            image += notes
            _put(image, elf["e_shoff"] + index * elf["e_shentsize"], elf.structs.Elf_Shdr.build(header))
    for index, segment in enumerate(elf.iter_segments()):
        header = segment.header
        held = [place for old, place in moved.items() if 0 <= old - header.p_offset < header.p_filesz]
        if header.p_type == "PT_NOTE" and held:
            start, end = held[0].start, held[-1].stop
            header.update(p_offset=start, p_filesz=end - start, p_vaddr=0, p_paddr=0, p_memsz=0)
            _put(image, elf["e_phoff"] + index * elf["e_phentsize"], elf.structs.Elf_Phdr.build(header))
    return bytes(image)


def _put(image: bytearray, offset: int, data: bytes) -> None:
    image[offset : offset + len(data)] = data


def _padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % _NOTE_ALIGNMENT)


def _new_notes(section: bytes) -> bytes:
    """A section's notes, with new metadata in those that hold it."""
    notes = []
    stream = io.BytesIO(section)
    while header := stream.read(_NOTE_HEADER.size):
        owner_size, size, kind = _NOTE_HEADER.unpack(header)
        owner = stream.read(owner_size + -owner_size % _NOTE_ALIGNMENT)
        contents = stream.read(size + -size % _NOTE_ALIGNMENT)[:size]
        if (owner.rstrip(b"\0").decode(errors="replace"), kind) == _METADATA_NOTE:
            document = msgpack.unpackb(contents, strict_map_key=False)
            for kernel in document.get("amdhsa.kernels") or ():
                _declare_as_values(kernel)
            contents = msgpack.packb(document)
        notes.append(_NOTE_HEADER.pack(owner_size, len(contents), kind) + owner + _padded(contents))
    return b"".join(notes)


def _declare_as_values(kernel: dict[str, Any]) -> None:
    size = kernel.get(".kernarg_segment_size")
    if size and not kernel.get(".args"):
        kernel[".args"] = [{".name": UNDECLARED, ".offset": 0, ".size": size, ".value_kind": "by_value"}]
    for argument in kernel.get(".args") or ():
        if argument[".value_kind"] == _LOCAL_POINTER:
            argument[".value_kind"] = "by_value"
            argument.pop(".address_space", None)
            argument.pop(".pointee_align", None)
