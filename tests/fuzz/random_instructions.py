"""Random ALU instructions, with any modifiers, and with EXEC, VCC and m0 among their operands.

Which of two NaNs an operation passes on is not fixed. So floats that were computed are kept in registers of their own
type, and only instructions that cannot tell one NaN from another read those.
"""

import math
import random
import re
import struct
from functools import cache

from gcnasm.emulator.lowering import Unsupported, lower
from gcnasm.isa import Instruction, Target, decoder_for, isa_of
from gcnasm.isa import registers as reg
from gcnasm.isa.encodings import encodings
from gcnasm.isa.flow import transfers_control
from gcnasm.isa.tables import Form, Slot, table_of
from tools.generate.coverage import BareContext

# The VGPRs that programs use. "bits" are loaded before each program, and all are stored after it.
POOLS = {"bits": range(4, 12), "f16": range(12, 14), "f32": range(14, 20), "f64": range(20, 24)}
SCALARS = range(24, 32)

_ALU = ("SOP1", "SOP2", "SOPC", "SOPK", "VOP")
# These name registers in other ways, or give what differs from run to run. Some come up in alu_programs.py's snippets.
_LEFT_OUT = re.compile(r"s_(getpc|setreg|getreg|set_gpr|setvskip)|.*(movrel|accvgpr|s?mfma)")
_SAME_FOR_EVERY_NAN = re.compile(r"v_cmpx?_(?!class)|v_cvt_[iu]\d+_")
# Edge values of f16, f32 and f64, by their letters in `struct`.
_FLOATS = {
    "e": [0, 6e-8, 3e-5, 2.0**-14, 1, 1.001, 255.5, 65504, math.inf, math.nan],
    "f": [0, 1e-45, 1e-39, 2.0**-126, 1e-7, 1, 1.0000001, 2.5, 65520, 2.0**31, 3e38, math.inf, math.nan],
    "d": [0, 5e-324, 1e-310, 1e-40, 1, 1 + 2.0**-52, 2.0**31, 1e39, 1.7e308, math.inf, math.nan],
}
_INTEGERS = [0, 1, 2, 5, 31, 63, 0x7C01, 0xFFFF, 0x1000001, 0x7F800001, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF]

_RARE_MODIFIERS = "clamp omod neg neg_hi src0_neg src0_abs src1_neg src1_abs src0_sext src1_sext".split()
# Three quad_perms, row_shl:1, row_shr:3, row_ror:8, wave_shl, wave_ror, row_mirror and both row_bcasts.
_DPP_CONTROLS = [0x1B, 0xE4, 0x55, 0x101, 0x113, 0x128, 0x130, 0x13C, 0x140, 0x142, 0x143]
# The SDWA selects that cut no float of a pool in two. They are four bytes, two words, and the dword.
_SDWA_SELECTS = {"bits": range(7), "f16": range(4, 7), "f32": [6], "f64": [6]}
_PAD, _SIGN_EXTEND, _PRESERVE = range(3)  # the values of dst_unused
_INLINE_ZERO = 128


def edge_dword(rng: random.Random) -> int:
    """Mostly an edge value of some type: two f16, an f32, the upper dword of an f64, or an integer."""
    kind = rng.choice("efffdii?")
    if kind == "?":
        return rng.getrandbits(32)
    if kind == "i":
        return rng.choice(_INTEGERS)
    values = [rng.choice([1, -1]) * rng.choice([*_FLOATS[kind], rng.uniform(0, 9)]) for _ in range(2)]
    return int.from_bytes(struct.pack(f"<2{kind}", *values)[-4:], "little")


@cache
def _groups_of_forms(target: Target) -> dict[str, list[Form]]:
    """The forms from which programs are made, in groups that are drawn from equally."""
    table = table_of(target)
    names = sorted(name for name in table.mnemonics - table.aliases.keys() if not _LEFT_OUT.match(name))
    forms = [form for name in names for form in table.forms(name) if form.encoding.startswith(_ALU)]
    compares = [form for form in forms if form.mnemonic.startswith("v_cmp")]
    vector = [form for form in forms if form.mnemonic[0] == "v" and form not in compares]
    floats = [form for form in vector if re.search("_f(16|32|64)", form.mnemonic)]
    return {
        "compares": compares,
        "scalar": [form for form in forms if form.mnemonic[0] == "s"],
        "writers of EXEC": [form for form in forms if "w:exec" in form.implicit and form not in compares],
        "integers": [form for form in vector if form not in floats],
        "floats": floats,
        "plain floats": [form for form in floats if "_" not in form.encoding],
        "singles": [form for form in floats if "_" not in form.encoding and "f32" in form.mnemonic],
    }


def random_instruction(rng: random.Random, target: Target) -> Instruction:
    """An instruction that the emulator runs, and that does not jump."""
    forms = rng.choice(list(_groups_of_forms(target).values()))
    while True:
        form = rng.choice(forms)
        inst = decoder_for(target).decode(_encoded(rng, form, target).to_bytes(16, "little"))
        if inst is not None and inst.form is form and not transfers_control(inst) and _runs(inst, target):
            return inst


def _runs(inst: Instruction, target: Target) -> bool:
    try:
        lower(BareContext(isa_of(target)), inst, 0)
    except Unsupported:
        return False
    return True


def _encoded(rng: random.Random, form: Form, target: Target) -> int:
    """The bits of a form with random operands and modifiers. They need not be a valid instruction."""
    encoding = encodings()[form.encoding]
    fixed = dict(form.when)
    values = _modifiers(rng, form, target) | {"op": form.opcode, **fixed}
    bits = encoding.value
    for slot in form.slots:
        if slot.field and slot.field not in fixed:
            code = _operand(rng, form, slot)
            field = encoding.fields[slot.field]
            values[slot.field] = (code // field.scale) % (1 << field.width)
            if field.scalar is not None and code < reg.V0:
                bits |= 1 << field.scalar
    for name, value in values.items():
        bits |= value << encoding.fields[name].low
    if encoding.size == 4 and "literal" not in values:  # an operand may ask for one
        bits |= edge_dword(rng) << 32
    return bits


def _modifiers(rng: random.Random, form: Form, target: Target) -> dict[str, int]:
    """Values for the fields of a form's modifiers."""
    fields = encodings()[form.encoding].fields
    rare = list(_RARE_MODIFIERS)
    if not any(slot.field == "sdst" for slot in form.slots):  # which shares their bits
        rare += ["abs", "op_sel"]
    values = {name: rng.getrandbits(fields[name].width) for name in rare if name in fields and rng.random() < 0.3}
    if form.encoding == "VOP3P":
        values |= {"op_sel_hi": rng.getrandbits(2), "op_sel_hi2": rng.getrandbits(1)}
    if form.encoding == "VOPC_SDWA":
        values = {name: value for name, value in values.items() if name not in ("clamp", "omod")}
        values["sd"] = int(target.family != "gfx8")
    if form.is_dpp:
        values["dpp_ctrl"] = rng.choice(_DPP_CONTROLS)
        for name in ("row_mask", "bank_mask"):
            values[name] = rng.choice([0b1111, rng.getrandbits(4)])
        values["bound_ctrl"] = rng.getrandbits(1)
    if form.is_sdwa:
        for name in ("src0_sel", "src1_sel"):
            if name in fields:
                values[name] = rng.choice(_SDWA_SELECTS[_source_pool(form)])
        if "dst_sel" in fields:
            pool = _result_pool(form)
            values["dst_sel"] = rng.choice(_SDWA_SELECTS[pool])
            values["dst_unused"] = rng.choice([_PAD, _SIGN_EXTEND, _PRESERVE] if pool == "bits" else [_PAD, _PRESERVE])
    return values


def _operand(rng: random.Random, form: Form, slot: Slot) -> int:
    """The code of a register or a constant, or the value of an immediate field."""
    if slot.takes == "i":
        return edge_dword(rng)
    kind = rng.choice([letter for letter in "vvvvsscl" if letter in slot.takes])
    if kind == "v":
        pool = POOLS[_pool_of(rng, form, slot)]
        firsts = range(pool.start, pool.stop - slot.dwords + 1, min(slot.dwords, 2))
        return reg.V0 + rng.choice(firsts)
    if kind == "s":
        special = [reg.VCC, reg.EXEC]
        if slot.dwords == 1:
            special += [reg.EXEC + 1, reg.M0]
        return rng.choice(special) if rng.random() < 0.3 else rng.choice(SCALARS[:: slot.dwords])
    if kind == "c":
        integers = rng.sample(sorted(reg.INLINE_INTEGERS), 4)
        return rng.choice([*integers, _INLINE_ZERO, *reg.INLINE_FLOATS, reg.SCC, reg.EXECZ])
    return reg.LITERAL


def _pool_of(rng: random.Random, form: Form, slot: Slot) -> str:
    """The pool from which a VGPR operand is drawn."""
    if "w" in slot.access:
        return _result_pool(form)
    element = slot.type.removeprefix("2")
    is_exponent = "ldexp" in form.mnemonic and slot.field != "src0"  # LLVM calls it a float
    may_be_computed = element in POOLS and _keeps_nans_apart(form) and not is_exponent
    return element if may_be_computed and rng.random() < 0.6 else "bits"


def _types(form: Form) -> list[str]:
    """The number types in its mnemonic. The first is the result's."""
    return re.findall(r"_([biuf]\d+|[fb][pf]8)", form.mnemonic)


def _result_pool(form: Form) -> str:
    first = next(iter(_types(form)), "bits")
    return first if first in POOLS and not form.mnemonic.startswith("v_cmp") else "bits"


def _source_pool(form: Form) -> str:
    return next((name for name in reversed(_types(form)) if name in POOLS), "bits")


def _keeps_nans_apart(form: Form) -> bool:
    """Whether a NaN that goes in comes out as a NaN, or as something that is the same for every NaN."""
    if "_mix" in form.mnemonic:  # its modifiers say what types its sources have
        return False
    return _result_pool(form) != "bits" or bool(_SAME_FOR_EVERY_NAN.match(form.mnemonic))
