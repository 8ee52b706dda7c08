"""Our reading of ELF's headers, against pyelftools'."""

import io

import pytest
from elftools.elf.elffile import ELFFile

from gcnasm.codeobject.elf import Elf
from tests.support import clang_object, kernel_source, write


@pytest.mark.parametrize("flags", [["-c", "-g"], []], ids=["relocatable", "linked"])
def test_headers_are_read_as_pyelftools_reads_them(flags, tmp_path):
    source = kernel_source("s_endpgm") + ".data\n.quad k\n.bss\n.zero 64\n"
    data = clang_object(write(tmp_path, source), "gfx906:xnack+", *flags)
    found, expected = Elf(data, "k"), ELFFile(io.BytesIO(data))
    assert (found.machine, found.is_linked) == ("AMDGPU", expected["e_type"] != "ET_REL")
    assert (found.flags, found.abi_version) == (expected["e_flags"], expected["e_ident"]["EI_ABIVERSION"])
    fields = ("sh_type", "sh_flags", "sh_addr", "sh_size", "sh_addralign", "sh_link", "sh_info", "sh_offset")
    for section, other in zip(found.sections, expected.iter_sections(), strict=True):
        numbers = (section.flags, section.address, section.size, section.alignment, section.link, section.info)
        assert (section.name, section.type, *numbers, section.file_offset) == (
            other.name,
            *(other[name] for name in fields),
        )
