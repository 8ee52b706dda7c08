"""The decoder and printer against LLVM's disassembler and assembler."""

import random
import re
import subprocess

import pytest

from gcnasm.isa import all_targets, decoder_for, format_instruction, isa_of, parse_target, table_of
from gcnasm.isa.encodings import encodings
from tests.support import program

GCN = [name for name, target in all_targets().items() if isa_of(target).can_decode]
DISTINCT = ["gfx803", "gfx810", "gfx900", "gfx906", "gfx908", "gfx90a", "gfx942", "gfx950"]
IMMEDIATE_BITS = {"gpr_idx": 15, "v_interp": 1, "sendmsg": 0, "s_waitcnt": 0xF7F, "etreg": 0xFFC7}


def llvm_disassemble(name, words):
    """LLVM's text and bytes for the first instruction in each 16-byte word, or None where it sees none."""
    lines = ["[" + " ".join(f"{byte:#x}" for byte in data) + "]\n[0xad 0xde 0x80 0xbf]" for data in words]
    command = [program("llvm-mc-22"), "-triple=amdgcn-amd-amdhsa", f"-mcpu={name}", "-disassemble", "-show-encoding"]
    result = subprocess.run(command, input="\n".join(lines), capture_output=True, text=True)
    chunks = re.split(r"s_nop 0xdead.*", result.stdout)[:-1]
    assert len(chunks) == len(words)
    found = [re.match(r"\s*(\w.*?)\s*; encoding: \[(.*)\]", chunk) for chunk in chunks]
    return [match and (match[1], bytes(int(byte, 16) for byte in match[2].split(","))) for match in found]


def with_fields(encoding, **values):
    bits = encoding.value
    for name, value in values.items():
        bits |= value << encoding.fields[name].low
    return bits


def random_bits(form, rng):
    """An instance of a form, with random operands and modifiers."""
    encoding = encodings()[form.encoding]
    fields, values = encoding.fields, dict(form.when, op=form.opcode)
    extra = 0
    for slot in form.slots:
        if not slot.field:
            continue
        field = fields[slot.field]
        kind = rng.choice(slot.takes)
        if kind == "i":
            allowed = next((bits for part, bits in IMMEDIATE_BITS.items() if part in form.mnemonic), 0x7FFF)
            values[slot.field] = rng.getrandbits(field.width) & allowed | ("sendmsg" in form.mnemonic)
            continue
        number = rng.randrange(0, 64, 4)
        if kind in "va":
            values[slot.field] = number + 256 * (field.width == 9)
            extra |= (kind == "a" and "v" in slot.takes) << (field.acc or 0)
        else:
            values[slot.field] = {"s": number // field.scale, "c": rng.choice([128, 135, 200, 242]), "l": 255}[kind]
            extra |= (field.scalar is not None) << (field.scalar or 0) | (kind == "l") * 0x1234 << 32
    plain = {"clamp", "omod", "offset", "offset0", "offset1", "slc", "abid", "neg_hi", "op_sel", "bound_ctrl"}
    for name in sorted(form.modifiers & plain & fields.keys()):
        values.setdefault(name, rng.getrandbits(min(fields[name].width, 12)) if rng.random() < 0.5 else 0)
    if form.mnemonic == "ds_swizzle_b32":
        values["offset"] = rng.choice([0x801B, 0x041F, 0x1C1F, 0x0078, 0x0907])
    for name in sorted(form.modifiers & {"dst_sel", "src0_sel", "src1_sel"}):
        values[name] = rng.randrange(7)
    if "DPP" in form.encoding:
        values["dpp_ctrl"] = rng.choice([0x1B, 0x101, 0x11F, 0x138, 0x143]) if "row_shl" in form.modifiers else 0x151
    if form.encoding == "VOPC_SDWA" and "sdst" in values:
        values["sd"] = 1
    if form.encoding == "VOP3P" and form.operation.matrix is None:
        values.update(op_sel_hi=3, op_sel_hi2=1)
    if form.encoding == "VOP3" and any(slot.field == "src0" and slot.type[0] == "f" for slot in form.slots):
        values["neg"] = rng.randrange(2)
    return with_fields(encoding, **values) | extra


@pytest.mark.parametrize("name", GCN)
def test_every_opcode_is_what_llvm_says(name):
    decoder = decoder_for(parse_target(name))
    seeds = {}
    for encoding in encodings().values():
        fields = encoding.fields
        sources = [field for field in ("src0", "src1", "src2", "scale0", "scale1") if field in fields]
        registers = [{field: 256 for field in sources[:n] if fields[field].width == 9} for n in range(6)]
        variants = [*registers, {"saddr": 127}, {"gds": 1}, {"lds": 1}, {"dmask": 1}, {"dmask": 15}, {"glc": 1}]
        variants += [{"dst_sel": 6}, {"src0": 256, "src1": 256, "src2": 256, "scale0": 256, "scale1": 256}]
        variants += [{"op_sel_hi": 3, "op_sel_hi2": 1, "src0": 256}, {"dpp_ctrl": 0x151}, {"src0": 256, "src2": 256}]
        for opcode in range(1 << fields["op"].width):
            for values in variants:
                if values.keys() <= fields.keys():
                    bits = with_fields(encoding, op=opcode, **values)
                    seeds.setdefault(bits.to_bytes(max(encoding.size, 8), "little"), (encoding.name, opcode))
    ours, theirs = {}, {}
    for (data, key), seen in zip(seeds.items(), llvm_disassemble(name, list(seeds)), strict=True):
        if inst := decoder.decode(data):
            ours.setdefault(key, set()).add((inst.form.name, inst.size))
        if seen and not (key[0].endswith(("SDWA", "DPP")) and len(seen[1]) == 4):
            theirs.setdefault(key, set()).add((seen[0].split()[0], len(seen[1])))
    assert len(theirs) > 1500
    different = [(key, ours.get(key), theirs.get(key)) for key in ours | theirs if ours.get(key) != theirs.get(key)]
    assert not different, "\n".join(map(str, different))


@pytest.mark.parametrize("name", DISTINCT)
def test_random_operands_print_as_llvm_prints_them(name):
    target, rng = parse_target(name), random.Random(name)
    table = table_of(target)
    forms = [form for mnemonic in sorted(table.mnemonics - table.aliases.keys()) for form in table.forms(mnemonic)]
    forms = [form for form in forms if not form.has_free_operands] * 2
    decoded = [decoder_for(target).decode(random_bits(form, rng).to_bytes(16, "little")) for form in forms]
    assert [form.name for form, inst in zip(forms, decoded, strict=True) if inst is None] == []
    words = [inst.bits.to_bytes(inst.size, "little") for inst in decoded]
    pairs = [
        (format_instruction(inst, target), seen[0])
        for inst, word, seen in zip(decoded, words, llvm_disassemble(name, words), strict=True)
        if seen and seen[1] == word and "/*" not in seen[0]
    ]
    assert len(pairs) > 0.9 * len(forms)
    different = [pair for pair in pairs if pair[0] != pair[1]]
    assert not different, "\n".join(map(str, different))


def test_bytes_that_are_no_instruction():
    decoder = decoder_for(parse_target("gfx906"))
    assert decoder.decode(b"\xff\xff\xff\xff" * 2) is None
    assert decoder.decode(bytes.fromhex("ff02007e")) is None  # v_mov_b32 whose literal is cut off
    assert decoder.decode(b"") is None
