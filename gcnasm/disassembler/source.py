"""Puts a disassembly together: the target, each section, and the metadata."""

from collections import defaultdict
from copy import deepcopy
from typing import Any

from gcnasm.analysis import Graph
from gcnasm.analysis.liveness import live_registers
from gcnasm.codeobject import CodeObject
from gcnasm.codeobject.elf import Section
from gcnasm.codeobject.entry_state import entry_state
from gcnasm.disassembler.code import CodeSections
from gcnasm.disassembler.data import DataSections
from gcnasm.disassembler.descriptors import Directives, descriptor_directives
from gcnasm.disassembler.names import Names, section_directives
from gcnasm.frontend.dialects.code_object_v2 import kernel_entry
from gcnasm.frontend.kernel_text import descriptor_lines
from gcnasm.frontend.yaml_writer import metadata_block
from gcnasm.isa import TRIPLE
from gcnasm.isa import registers as reg

_MADE_BY_LINKER = (".got", ".relro_padding", ".eh_frame_hdr")
_METADATA_VERSION_OF_V5 = (1, 2)


def disassemble(code: CodeObject, *, live: bool = False) -> str:
    """The source of a code object. With `live`, a comment on each instruction counts the registers live before it."""
    # Code and data both add labels to `names`, so all of them is read before any line is written.
    sections = [section for section in code.sections if _is_from_source(section)]
    names = Names(code, sections)
    instructions = CodeSections(code, [section for section in sections if section.is_code], names)
    descriptors = {
        kernel.descriptor_address: descriptor_directives(kernel.descriptor, instructions.registers_of(kernel))
        for kernel in code.kernels.values()
    }
    data = DataSections(code, names, descriptors)
    comments = _live_counts(code) if live else {}

    version = code.version if code.version >= 4 else 5  # clang no longer builds the older ones
    lines = [f'.amdgcn_target "{TRIPLE}--{code.target}"', f".amdhsa_code_object_version {version}"]
    for section in sections:
        lines += ["", *section_directives(section)]
        items = instructions.items(section, comments) if section.is_code else data.items(section)
        for item in items:
            lines += names.definitions(item.address)
            lines += item.lines
        lines += names.function_ends(section.address + section.size)

    if code.version == 2:  # its kernels have headers in the code, which are left out, and no descriptors
        for kernel in code.kernels.values():
            lines += ["", *descriptor_lines(names.kernel(kernel), descriptors[kernel.descriptor_address])]
    lines.append("")
    if metadata := _metadata(code, names, descriptors):
        lines += metadata_block(metadata)
    return "\n".join(lines) + "\n"


def _is_from_source(section: Section) -> bool:
    """Whether a section holds code or data, and was not added by the linker."""
    is_code_or_data = section.is_loaded and section.type in ("SHT_PROGBITS", "SHT_NOBITS")
    return is_code_or_data and section.size > 0 and section.name not in _MADE_BY_LINKER


def _metadata(code: CodeObject, names: Names, descriptors: dict[int, Directives]) -> dict[str, Any]:
    """The metadata in today's form, with the kernels' symbols as the disassembly names them."""
    metadata: dict[str, Any]
    if code.version == 2:
        entries = [
            kernel_entry(names.kernel(kernel), descriptors[kernel.descriptor_address], kernel, code.target)
            for kernel in code.kernels.values()
        ]
        metadata = {"amdhsa.version": list(_METADATA_VERSION_OF_V5), "amdhsa.kernels": entries}
    else:
        metadata = deepcopy(code.metadata)
    new_symbols = {f"{kernel.symbol}.kd": f"{names.kernel(kernel)}.kd" for kernel in code.kernels.values()}
    for entry in metadata.get("amdhsa.kernels") or ():
        entry[".symbol"] = new_symbols.get(entry[".symbol"], entry[".symbol"])
    return metadata


def _live_counts(code: CodeObject) -> dict[int, str]:
    """For each address, a comment that counts the registers that are live there in any kernel."""
    live: dict[int, int] = defaultdict(int)
    for kernel in code.kernels.values():
        id_vgprs = entry_state(kernel.descriptor).id_vgprs
        for address, registers in live_registers(Graph(code, kernel.entry), id_vgprs).items():
            live[address] |= registers

    def comment(registers: int) -> str:
        vgprs = registers & (reg.VGPRS | reg.AGPRS)
        sgprs = registers & reg.sgprs_of(code.target)
        return f"live: {vgprs.bit_count()} VGPRs, {sgprs.bit_count()} SGPRs"

    return {address: comment(registers) for address, registers in live.items()}
