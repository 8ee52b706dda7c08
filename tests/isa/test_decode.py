"""The decoder and printer against LLVM's disassembler and assembler."""

import random
import re
import subprocess

import pytest

from gcnasm.isa import all_targets, decoder_for, features_of, isa_of, parse_target
from gcnasm.isa import registers as reg
from gcnasm.isa.encodings import encodings
from gcnasm.isa.symbols import symbols
from tests.support import llvm_features, program, rejected_by_clang

GCN = [name for name, target in all_targets().items() if not features_of(target).has_wave32]
DISTINCT = ["gfx803", "gfx810", "gfx900", "gfx906", "gfx908", "gfx90a", "gfx942", "gfx950"]
# One processor for each table of instructions that RDNA has.
RDNA = ["gfx1010", "gfx1011", "gfx1013", "gfx1030", "gfx1100", "gfx1151", "gfx1201"]
RDNA_WAVES = [(name, wave_size) for name in RDNA for wave_size in (32, 64)]
IMMEDIATE_BITS = {
    "gpr_idx": 15, "v_interp": 1, "sendmsg": 0, "s_waitcnt_depctr": 0xFF1F, "s_wait_alu": 0xFF1F, "s_waitcnt": 0xF77,
    "etreg": 0xFFC0, "s_delay_alu": 0x3B7, "s_barrier": 0x3F,
}  # fmt: skip


def llvm_disassemble(name, words, wave_size=64):
    """LLVM's text and bytes for the first instruction in each word, or None where it sees none."""
    lines = ["[" + " ".join(f"{byte:#x}" for byte in data) + "]\n[0xad 0xde 0x80 0xbf]" for data in words]
    command = [program("llvm-mc-22"), "-triple=amdgcn-amd-amdhsa", f"-mcpu={name}", "-disassemble", "-show-encoding"]
    command.append(f"-mattr={llvm_features(name, wave_size)}")
    result = subprocess.run(command, input="\n".join(lines), capture_output=True, text=True)
    chunks = re.split(r"s_nop 0xdead.*", result.stdout)[:-1]
    assert len(chunks) == len(words)
    found = [re.match(r"\s*(\w.*?)\s*; encoding: \[(.*)\]", chunk) for chunk in chunks]
    return [
        match and (" ".join(match[1].split()), bytes(int(byte, 16) for byte in match[2].split(","))) for match in found
    ]


def with_fields(encoding, op, **values):
    bits = encoding.with_opcode(op)
    for name, value in values.items():
        bits |= value << encoding.fields[name].low
    return bits


def random_bits(form, rng, table="gcn"):
    """An instance of a form, with random operands and modifiers."""
    encoding = encodings(table)[form.encoding]
    if "dpp8" in form.modifiers and rng.random() < 0.4:
        encoding = encodings(table)[f"{form.encoding}8"]
    fields, values = encoding.fields, dict(form.when, op=form.opcode)
    extra = 0
    for slot in form.slots:
        if not slot.field or slot.field in values:
            continue
        field = fields[slot.field]
        kind = rng.choice(slot.takes)
        if kind == "i":
            allowed = next((bits for part, bits in IMMEDIATE_BITS.items() if part in form.mnemonic), 0x7FFF)
            values[slot.field] = rng.getrandbits(field.width) & allowed | ("sendmsg" in form.mnemonic)
            values[slot.field] |= ("etreg" in form.mnemonic and slot.field == "simm16") or slot.field == "offset"
            continue
        number = rng.randrange(0, 64, 4)
        if kind in "vah":
            values[slot.field] = number // field.scale + 256 * (field.width == 9)
            extra |= (kind == "h") << (field.half or 0)
            extra |= (kind == "a" and "v" in slot.takes) << (field.acc or 0)
        else:
            values[slot.field] = {"s": number // field.scale, "c": rng.choice([128, 135, 200, 242]), "l": 255}[kind]
            extra |= (field.scalar is not None) << (field.scalar or 0) | (kind == "l") * 0x1234 << (8 * encoding.size)
    plain = {"clamp", "omod", "offset", "offset0", "offset1", "slc", "abid", "neg_hi", "op_sel", "bound_ctrl"}
    plain |= {"dlc", "scope", "format", "dpp8", "wait_exp"}
    if form.operation.memory and form.operation.memory.atomic:
        plain.remove("dlc")
    if table != "gcn" and form.encoding == "FLAT":
        values["saddr"] = 125 if table == "gfx10" else 124  # null
    if table != "gcn" and form.encoding.startswith("VOP3") and "w:exec" in form.implicit:
        values["vdst"] = reg.EXEC
    if any(slot.takes_half for slot in form.slots):  # the halves have set those bits
        plain.remove("op_sel")
    for name in sorted(form.modifiers & plain & fields.keys()):
        values.setdefault(name, rng.getrandbits(min(fields[name].width, 12)) if rng.random() < 0.5 else 0)
    if form.mnemonic == "ds_swizzle_b32":
        values["offset"] = rng.choice([0x801B, 0x041F, 0x1C1F, 0x0078, 0x0907])
    for name in sorted(form.modifiers & {"dst_sel", "src0_sel", "src1_sel"}):
        values[name] = rng.randrange(7)
    if "row_xmask" in form.modifiers and "dpp_ctrl" in fields:
        values |= {"dpp_ctrl": rng.choice([0x1B, 0x101, 0x141, 0x153, 0x16F]), "fi": rng.randrange(2)}
    elif "dpp_ctrl" in fields:
        values["dpp_ctrl"] = rng.choice([0x1B, 0x101, 0x11F, 0x138, 0x143]) if "row_shl" in form.modifiers else 0x151
    if "th" in form.modifiers:
        values["th"] = rng.getrandbits(fields["th"].width) & (
            2 if form.operation.memory and form.operation.memory.atomic else 7
        )
    if form.encoding == "VOPC_SDWA" and "sdst" in values:
        values["sd"] = 1
    if form.selects_halves and (form.operation.matrix is None or table != "gcn"):
        values.update(op_sel_hi=3, op_sel_hi2=1)
    has_float = any(slot.field == "src0" and slot.type[0] == "f" for slot in form.slots)
    if form.encoding == "VOP3" and has_float and not form.mnemonic.startswith("v_cvt_pk_f32"):
        values["neg"] = rng.randrange(2)
    return with_fields(encoding, **values) | extra


def seeds_of(target):
    """For each opcode of each encoding, bytes with the other fields set in all the ways that some instruction needs."""
    seeds = {}
    for encoding in encodings(target.encodings).values():
        fields = encoding.fields
        sources = [field for field in ("src0", "src1", "src2", "scale0", "scale1") if field in fields]
        registers = [{field: 256 for field in sources[:n] if fields[field].width == 9} for n in range(6)]
        variants = [*registers, {"saddr": 127}, {"gds": 1}, {"lds": 1}, {"dmask": 1}, {"dmask": 15}, {"glc": 1}]
        variants += [{"dst_sel": 6}, {"src0": 256, "src1": 256, "src2": 256, "scale0": 256, "scale1": 256}]
        variants += [{"op_sel_hi": 3, "op_sel_hi2": 1, "src0": 256}, {"dpp_ctrl": 0x151}, {"src0": 256, "src2": 256}]
        if features_of(target).has_wave32:
            variants += [{"saddr": 124}, {"saddr": 125}, {"returns": 1}, {"saddr": 124, "returns": 1}, {"ssrc0": 128}]
            variants += [{"vdst": 126}, {"vdst": 126, "src1": 256}, {"saddr": 124, "glc": 1}, {"saddr": 125, "glc": 1}]
            variants += [{"dmask": 15, "r128": 1}, {"dmask": 15, "r128": 1, "unorm": 1}, {"soffset": 124}]
            variants += [values | {"op_sel_hi": 3, "op_sel_hi2": 1} for values in registers]
        for opcode in range(encoding.opcode_count):
            for values in variants:
                if values.keys() <= fields.keys() and all(
                    value <= fields[name].largest for name, value in values.items()
                ):
                    bits = with_fields(encoding, op=opcode, **values)
                    seeds.setdefault(bits.to_bytes(max(encoding.size + 4, 8), "little"), (encoding.name, opcode))
    return seeds


def mnemonics_in(text):
    return " :: ".join(part.split()[0] for part in text.split(" :: "))


@pytest.mark.parametrize(("name", "wave_size"), [*((name, 64) for name in GCN), *RDNA_WAVES])
def test_every_opcode_is_what_llvm_says(name, wave_size):
    decoder = decoder_for(parse_target(name), wave_size)
    seeds = seeds_of(parse_target(name))
    ours, theirs = {}, {}
    for (data, key), seen in zip(seeds.items(), llvm_disassemble(name, list(seeds), wave_size), strict=True):
        if inst := decoder.decode(data):
            ours.setdefault(key, set()).add((inst.form.name, inst.size))
        has_lost_its_second_word = seen and key[0].endswith(("SDWA", "DPP", "DPP8")) and len(seen[1]) < len(data) - 4
        if seen and not has_lost_its_second_word:
            theirs.setdefault(key, set()).add((mnemonics_in(seen[0]), len(seen[1])))
    assert len(theirs) > 1500
    different = [(key, ours.get(key), theirs.get(key)) for key in ours | theirs if ours.get(key) != theirs.get(key)]
    assert not different, "\n".join(map(str, different))


def assert_printed_as_by_llvm(isa, instructions, least_share):
    """LLVM refuses some random bits, and ignores others. It must take at least this share of the instructions."""
    words = [inst.bits.to_bytes(inst.size, "little") for inst in instructions]
    theirs = llvm_disassemble(isa.target.name, words, isa.wave_size)
    pairs = [
        (isa.format(inst), seen[0])
        for inst, word, seen in zip(instructions, words, theirs, strict=True)
        if seen and seen[1] == word and "/*" not in seen[0]
    ]
    # For an image with more or fewer addresses than it needs, LLVM prints a text that it will not assemble.
    images = [text for _, text in pairs if text.startswith("image_")]
    refused = rejected_by_clang(isa.target.name, images)
    pairs = [pair for pair in pairs if pair[1] not in refused]
    assert len(pairs) > least_share * len(instructions)
    different = [pair for pair in pairs if pair[0] != pair[1]]
    assert not different, "\n".join(map(str, different))


def forms_of(isa):
    table = isa.table
    return [form for mnemonic in sorted(table.mnemonics - table.aliases.keys()) for form in table.forms(mnemonic)]


@pytest.mark.parametrize(("name", "wave_size"), [*((name, 64) for name in DISTINCT), *RDNA_WAVES])
def test_random_operands_print_as_llvm_prints_them(name, wave_size):
    isa, rng = isa_of(parse_target(name), wave_size), random.Random(name)
    forms = [form for form in forms_of(isa) if not (form.has_free_operands or form.is_dual)] * 2
    forms = [form for form in forms if form.mnemonic != "s_version"]  # LLVM has names for its operand
    if not isa.features.has_ieee_mode:  # gfx12 ignores this operand, which LLVM prints as it would on gfx11
        forms = [form for form in forms if form.mnemonic != "s_waitcnt"]
    decoded = [
        isa.decoder.decode(random_bits(form, rng, isa.target.encodings).to_bytes(16, "little")) for form in forms
    ]
    assert [form.name for form, inst in zip(forms, decoded, strict=True) if inst is None] == []
    assert_printed_as_by_llvm(isa, decoded, 0.9)


@pytest.mark.parametrize("name", ["gfx1100", "gfx1201"])
def test_every_dual_pair_prints_as_llvm_prints_it(name):
    isa, rng = isa_of(parse_target(name)), random.Random(name)
    first, second = ([form for form in forms_of(isa) if form.encoding == f"VOPD_{part}"] for part in "XY")
    assert (len(first), len(second)) == (14, 17)  # RDNA4 manual 7.8
    pairs = [
        random_bits(x, rng, "gfx11") | random_bits(y, rng, "gfx11") for x in first for y in second for _ in range(3)
    ]
    decoded = [isa.decoder.decode((bits ^ (rng.randrange(2) << 56)).to_bytes(12, "little")) for bits in pairs]
    assert_printed_as_by_llvm(isa, decoded, 0.95)


@pytest.mark.parametrize("name", ["gfx1010", "gfx1030", "gfx1100", "gfx1201"])
def test_images_print_as_llvm_prints_them(name):
    isa, rng = isa_of(parse_target(name)), random.Random(name)
    decoded = []
    for form in [form for form in forms_of(isa) if form.operation.memory and form.operation.memory.image] * 12:
        encoding = isa.encodings[form.encoding]
        fields = encoding.fields
        values = {name: rng.randrange(200) for name in fields if name.startswith("addr") or name == "data"}
        chosen = ("dim", "a16", "nsa", "glc", "dlc", "scope")
        values |= {name: rng.getrandbits(fields[name].width) for name in chosen if name in fields}
        if form.operation.memory.image.ray:
            values |= {"dmask": 15, "r128": 1, "dim": 0} | ({"unorm": 1} if "unorm" in fields else {})
        elif "atomic" in form.mnemonic:
            values["dmask"] = 3 if "cmpswap" in form.mnemonic else 1
        else:
            values["dmask"] = 4 if form.slots[0].dwords == 4 else rng.randrange(1, 16)
        inst = isa.decoder.decode(with_fields(encoding, form.opcode, **values).to_bytes(20, "little"))
        if inst is None:
            continue
        # The fields of addresses that it does not have must be 0, for LLVM to give the same bytes back.
        used = {operand.slot.field for operand in inst.operands}
        values = {name: value for name, value in values.items() if not name.startswith("addr") or name in used}
        decoded.append(isa.decoder.decode(with_fields(encoding, form.opcode, **values).to_bytes(20, "little")))
    assert_printed_as_by_llvm(isa, decoded, 0.4)


@pytest.mark.parametrize("name", ["gfx803", "gfx906", "gfx942", "gfx1010", "gfx1030", "gfx1100", "gfx1201"])
def test_the_names_of_numbers_are_llvm_s(name):
    isa = isa_of(parse_target(name))
    decoded = []
    for kind, mnemonic, field, more in [
        ("hwreg", "s_getreg_b32", "simm16", 0xF800),
        ("message", "s_sendmsg", "simm16", 0),
        ("format", "tbuffer_load_format_x", "format", 0),
    ]:
        form = isa.table.forms(mnemonic)[0]
        for number in symbols(kind, isa.target):
            bits = with_fields(isa.encodings[form.encoding], form.opcode, **{field: number | more})
            decoded.append(isa.decoder.decode(bits.to_bytes(12, "little")))
    assert_printed_as_by_llvm(isa, decoded, 0.99)


@pytest.mark.parametrize(
    ("name", "wave_size", "code", "text", "reads", "writes"),
    [
        ("gfx1030", 32, "0103047c", "v_cmp_eq_f32_e32 vcc_lo, v1, v1", "exec_lo, v1", "vcc_lo"),
        ("gfx1030", 64, "0103047c", "v_cmp_eq_f32_e32 vcc, v1, v1", "exec, v1", "vcc"),
        ("gfx1030", 32, "0103247c", "v_cmpx_eq_f32_e32 v1, v1", "exec_lo, v1", "exec_lo"),
        ("gfx1030", 32, "6803fcbe", "s_mov_b32 m0, s104", "s104", "m0"),
        ("gfx1100", 32, "6800fdbe", "s_mov_b32 m0, s104", "s104", "m0"),
        ("gfx1100", 64, "007c00d701050200", "v_add_co_u32 v0, null, v1, v2", "exec, v[1:2]", "v0"),
        ("gfx1100", 32, "6a2180be", "s_and_saveexec_b64 s[0:1], vcc", "vcc, exec", "s[0:1], exec, scc"),
        ("gfx1100", 32, "01050165", "v_add_f16_e32 v0.h, v1.l, v2.h", "exec_lo, v[1:2]", "v0"),
        (
            "gfx1100",
            32,
            "010110ca00010000",
            "v_dual_mov_b32 v0, v1 :: v_dual_mov_b32 v1, v0",
            "exec_lo, v[0:1]",
            "v[0:1]",
        ),
    ],
)
def test_registers_on_rdna(name, wave_size, code, text, reads, writes):
    isa = isa_of(parse_target(name), wave_size)
    inst = isa.decoder.decode(bytes.fromhex(code))
    assert isa.format(inst) == llvm_disassemble(name, [bytes.fromhex(code)], wave_size)[0][0] == text
    assert [reg.describe_registers(mask, isa.target) for mask in (inst.reads, inst.writes)] == [reads, writes]


def test_bytes_that_are_no_instruction():
    decoder = decoder_for(parse_target("gfx906"))
    assert decoder.decode(b"\xff\xff\xff\xff" * 2) is None
    assert decoder.decode(bytes.fromhex("ff02007e")) is None  # v_mov_b32 whose literal is cut off
    assert decoder.decode(b"") is None
