"""A disassembly names its instructions, and still builds back to the same bytes."""

import random
import re

import pytest

import gcnasm
from gcnasm.disassembler import disassemble
from gcnasm.disassembler.spelling import assemble_each, spell
from gcnasm.isa import decoder_for, parse_target, table_of
from gcnasm.isa.encodings import encodings
from tests.isa.test_decode import llvm_disassemble, random_bits
from tests.support import CASES, assemble_text, clang_object, kernel_source, link_objects, section, write


def round_trip(code):
    """The lines of the disassembly, without comments, once it is known to give the same code."""
    text = disassemble(code)
    assert section(assemble_text(text, None).data) == section(code.data) != b""
    assert ".long" not in text
    return [line.partition("//")[0].strip() for line in text.splitlines()]


def test_a_negated_select():
    assert "v_cndmask_b32_e64 v3, v2, -v2, vcc" in round_trip(gcnasm.assemble(CASES / "other/negated_select.s"))


def test_live_counts_are_of_the_registers_that_are_still_to_be_read():
    expected = {
        "s_load_dwordx2 s[4:5], s[0:1], 0x0": (1, 2),  # v0, and s[0:1]
        "v_lshlrev_b32_e32 v1, 2, v0": (1, 2),  # v0, and s[4:5]
        "v_mov_b32_e32 v2, 7": (1, 2),  # v1
        "v_mov_b32_e32 v3, 8": (2, 2),  # v1 and v2
        "s_waitcnt lgkmcnt(0)": (2, 2),  # and not v3, which nothing reads
        "global_store_dword v1, v2, s[4:5]": (2, 2),
        "s_endpgm": (0, 0),
    }
    text = disassemble(assemble_text(kernel_source("\n".join(expected), ["int*"])), live=True)
    counted = re.findall(r"^ +(.*?) +// live: (\d+) VGPRs, (\d+) SGPRs$", text, re.MULTILINE)
    assert {line: (int(vgprs), int(sgprs)) for line, vgprs, sgprs in counted} == expected


def test_ignored_bits():
    lines = round_trip(gcnasm.assemble(CASES / "other/ignored_bits.s"))
    mfma, load = lines[lines.index("k:") + 1 :][:2]
    assert mfma.startswith("v_mfma_scale_f32_16x16x128_f8f6f4 a[0:3], ") and " flip_bits:" in mfma
    assert load == f"buffer_load_dword v1, s[8:11], 0 offen lds flip_bits:{3 << 40:#x}"


def test_an_instruction_with_flipped_bits_can_be_edited():
    edited = assemble_text("s_nop 0\nbuffer_load_dword v7, s[8:11], 0 offen lds flip_bits:0x30000000000")
    assert section(edited.data)[4:] == bytes.fromhex("001051e0 07030280")


@pytest.mark.parametrize(
    ("line", "target", "words"),
    [
        ("v_mov_b32 v0, v1 flip_bits:0x1", "gfx906", "would change what this instruction says"),
        ("v_mov_b32 v0, v1 flip_bits:0x100000000", "gfx906", "would change what this instruction says"),
        ("v_mov_b32 v0, v1 flip_bits:0x1", "gfx1030", "would change what this instruction says"),
        ("v_mov_b32 v0, v1 flip_bits:many", "gfx906", "takes a hexadecimal number"),
    ],
)
def test_flipping_other_bits_is_refused(line, target, words):
    with pytest.raises(gcnasm.AssemblyError) as caught:
        assemble_text(f"s_nop 0\n{line}\n", target)
    (finding,) = caught.value.diagnostics
    assert finding.line == 2 and words in finding.message


@pytest.mark.parametrize(
    ("target", "line"),
    [
        ("gfx90a", "image_load a[4:7], v[0:3], s[8:15] dmask:0xf unorm"),
        ("gfx90a", "image_sample a[4:5], v0, s[8:15], s[16:19] dmask:0x7 d16"),
        ("gfx90a", "image_store a3, v0, s[8:15] dmask:0x1"),
        ("gfx906", "image_load v[4:6], v0, s[8:15] dmask:0x3 tfe"),
        ("gfx803", "image_load v[4:6], v0, s[8:15] dmask:0x7 r128 d16"),
        ("gfx810", "image_load v[4:5], v0, s[8:15] dmask:0x7 d16"),
        ("gfx90a", "ds_gws_init v2 offset:4 gds"),
        ("gfx950", "v_permlane16_swap_b32_e64 v0, v1 bound_ctrl:1 fi:1"),
    ],
)
def test_modifiers_that_change_an_operand_or_share_a_field(tmp_path, target, line):
    lines = round_trip(gcnasm.CodeObject(clang_object(write(tmp_path, line), target)))
    assert line.replace("v[0:3]", "v0") in lines  # an image's address has no width in the encoding


@pytest.mark.parametrize("name", ["gfx803", "gfx950"])
def test_every_source_modifier_that_llvm_takes_is_named(name):
    target, rng = parse_target(name), random.Random(name)
    table = table_of(target)
    instructions = set()
    for form in (form for mnemonic in sorted(table.mnemonics - table.aliases.keys()) for form in table.forms(mnemonic)):
        if form.encoding == "VOP3" and not any(slot.field == "attr" for slot in form.slots):
            fields = encodings()["VOP3"].fields
            bits = random_bits(form, rng)
            for flip in (1 << fields["neg"].low, 2 << fields["neg"].low, 1 << fields["abs"].low):
                instructions.add(decoder_for(target).decode((bits ^ flip).to_bytes(8, "little")))
    decoded = list(instructions - {None})
    seen = llvm_disassemble(name, [inst.bits.to_bytes(8, "little") for inst in decoded])
    theirs = {inst: found[0] for inst, found in zip(decoded, seen, strict=True) if found}
    taken = [inst for inst, result in assemble_each(theirs, target).items() if result and result.bits == inst.bits]
    assert len(taken) > 400
    assert spell(taken, target) == {inst: theirs[inst] for inst in taken}


def test_zeros_take_one_line_and_keep_their_labels():
    body = "s_branch middle\n.zero 400\nmiddle:\n.zero 800\ns_endpgm"
    lines = round_trip(assemble_text(kernel_source(body)))
    assert lines[lines.index("k:") + 1 :][:5] == ["s_branch middle", ".zero 400", "middle:", ".zero 800", "s_endpgm"]


def test_linked_objects_build_back(tmp_path):
    body = "s_branch done\ns_nop 3\ndone:\ns_endpgm"
    code = gcnasm.read(link_objects(tmp_path, {"f": kernel_source(body, ["int"]), "g": kernel_source(body, ["char*"])}))
    round_trip(code)
    again = assemble_text(disassemble(code), None)
    assert again.metadata == code.metadata
    assert [kernel.arguments[0].size for kernel in again.kernels.values()] == [4, 8]
