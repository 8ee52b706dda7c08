"""A code object as a complete source that builds back to the same kernels, and can be edited first."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from gcnasm.analysis import Graph
from gcnasm.analysis.liveness import live_registers
from gcnasm.api.disassembly.code import Code
from gcnasm.api.disassembly.descriptors import descriptor_directives
from gcnasm.api.disassembly.names import Names
from gcnasm.codeobject import CodeObject
from gcnasm.codeobject.descriptor import SIZE
from gcnasm.codeobject.elf import Section
from gcnasm.diagnostics import UsageError
from gcnasm.frontend.old_kernels import kernel_entry
from gcnasm.frontend.signatures import descriptor_lines
from gcnasm.frontend.yaml_writer import metadata_block
from gcnasm.isa import TRIPLE, isa_of
from gcnasm.isa import registers as reg

_LINKER_MADE = (".got", ".relro_padding", ".eh_frame_hdr")


def disassemble(code: CodeObject, *, live: bool = False) -> str:
    """With `live`, each instruction is followed by how many VGPRs and SGPRs are live before it."""
    if not isa_of(code.target).can_decode:
        raise UsageError(f"gcnasm disassembles gfx8, gfx9 and CDNA, and {code.name} is for {code.target.name}")
    sections = [
        one
        for one in code.sections
        if one.is_loaded and one.type in ("SHT_PROGBITS", "SHT_NOBITS") and one.size and one.name not in _LINKER_MADE
    ]
    names = Names(code, sections)
    text = Code(code, [one for one in sections if one.is_code], names)
    pointers = {
        one.offset: names.pointer(one) for one in code.relocations if one.type in (3, 13) and names.holds(one.offset)
    }
    descriptors = {
        kernel.descriptor_address: descriptor_directives(kernel, text.registers_of(kernel))
        for kernel in code.kernels.values()
    }
    remarks = _live_counts(code) if live else {}
    lines = [
        f'.amdgcn_target "{TRIPLE}--{code.target}"',
        f".amdhsa_code_object_version {code.version if code.version >= 4 else 5}",
    ]
    for section in sections:
        lines += ["", *names.open_section(section)]
        pieces = (
            text.pieces(section, remarks) if section.is_code else _data(code, section, names, pointers, descriptors)
        )
        for address, piece in pieces:
            lines += [*names.definitions(address), *piece]
        lines += names.close_section(section)
    metadata: dict[str, Any] = (
        deepcopy(code.metadata) if code.version > 2 else {"amdhsa.version": [1, 2], "amdhsa.kernels": []}
    )
    for kernel in code.kernels.values() if code.version == 2 else ():
        fields, name = descriptors[kernel.descriptor_address], names.kernel(kernel)
        lines += ["", *descriptor_lines(name, fields)]
        metadata["amdhsa.kernels"].append(kernel_entry(name, fields, kernel, code.target))
    renamed = {f"{kernel.symbol}.kd": f"{names.kernel(kernel)}.kd" for kernel in code.kernels.values()}
    for entry in metadata.get("amdhsa.kernels") or ():
        entry[".symbol"] = renamed.get(entry[".symbol"], entry[".symbol"])
    return "\n".join([*lines, "", *(metadata_block(metadata) if metadata else ()), ""])


def _live_counts(code: CodeObject) -> dict[int, str]:
    live: dict[int, int] = {}
    for kernel in code.kernels.values():
        ids = 1 if code.target.packed_ids else kernel.descriptor["system_vgpr_workitem_id"] + 1
        for address, mask in live_registers(Graph(code, kernel.entry), reg.span(reg.V0, ids)).items():
            live[address] = live.get(address, 0) | mask
    return {
        address: f"live: {(mask & (reg.VGPRS | reg.AGPRS)).bit_count()} VGPRs, {(mask & reg.SGPRS).bit_count()} SGPRs"
        for address, mask in live.items()
    }


def _data(
    code: CodeObject, section: Section, names: Names, pointers: dict[int, str], descriptors: dict[int, dict[str, int]]
) -> Iterator[tuple[int, list[str]]]:
    kernels = {kernel.descriptor_address: kernel for kernel in code.kernels.values()}
    address, end = section.address, section.address + section.size
    for stop in sorted({end, *(one for one in (*names.addresses(), *pointers, *kernels) if address < one < end)}):
        if address >= stop:
            continue
        start, lines = address, []
        if address in kernels:
            lines = descriptor_lines(names.kernel(kernels[address]), descriptors[address])[2:-1]
            address += SIZE
        elif address in pointers:
            lines, address = [f"  .quad {pointers[address]}"], address + 8
        data = section.data[address - section.address : stop - section.address]
        if any(data):
            whole = len(data) - len(data) % 4
            words = [f"{int.from_bytes(data[at : at + 4], 'little'):#010x}" for at in range(0, whole, 4)]
            lines += [f"  .long {', '.join(words[at : at + 8])}" for at in range(0, len(words), 8)]
            lines += [f"  .byte {', '.join(map(hex, data[whole:]))}"] * (whole < len(data))
        elif stop > address:
            lines.append(f"  .zero {stop - address}")
        address = max(address, stop)
        yield start, lines
