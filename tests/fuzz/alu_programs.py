"""Short random programs of scalar, vector and matrix instructions, in kernels that run each on many inputs.

Any instruction that the emulator has can come up, with any modifiers, and with EXEC, VCC and m0 as operands.

Which of two NaNs an operation passes on is not fixed. So floats that were computed are kept in registers of their own
type, and only instructions that cannot tell one NaN from another read those.
"""

import random
import re
import struct
from functools import cache

import numpy as np
from numpy.typing import NDArray

from gcnasm.emulator.lowering import Unsupported, lower
from gcnasm.isa import Instruction, decoder_for, format_instruction, isa_of, parse_target
from gcnasm.isa import registers as reg
from gcnasm.isa.encodings import encodings
from gcnasm.isa.flow import transfers_control
from gcnasm.isa.tables import Form, Slot, table_of
from tests.support import TARGETS, kernel_source
from tools.generate.coverage import BareContext

PROGRAMS, ROUNDS = 25, 14  # in a kernel
# The VGPRs that programs use. "bits" are loaded before each program, and all are stored after it.
POOLS = {"bits": range(4, 12), "f16": range(12, 14), "f32": range(14, 20), "f64": range(20, 24)}
RESULTS = 32  # dwords for each lane: v4 to v23, the scalars, VCC and EXEC
_SCALARS = range(24, 32)

_ALU = ("SOP1", "SOP2", "SOPC", "SOPK", "VOP")
# These name registers in other ways, or give what differs from run to run. Some come up in `_SNIPPETS`.
_LEFT_OUT = re.compile(r"s_(getpc|setreg|getreg|set_gpr|setvskip)|.*(movrel|accvgpr|s?mfma)")
_SAME_FOR_EVERY_NAN = re.compile(r"v_cmpx?_(?!class)|v_cvt_[iu]\d+_")
_FLOATS = {
    "e": [0, 6e-8, 3e-5, 2.0**-14, 1, 1.001, 255.5, 65504, np.inf, np.nan],
    "f": [0, 1e-45, 1e-39, 2.0**-126, 1e-7, 1, 1.0000001, 2.5, 65520, 2.0**31, 3e38, np.inf, np.nan],
    "d": [0, 5e-324, 1e-310, 1e-40, 1, 1 + 2.0**-52, 2.0**31, 1e39, 1.7e308, np.inf, np.nan],
}
_INTEGERS = [0, 1, 2, 5, 31, 63, 0x7C01, 0xFFFF, 0x1000001, 0x7F800001, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF]
_MODE_FIELDS = ("0, 2", "2, 2", "4, 2", "6, 2", "0, 8", "8, 2", "23, 1")
_DESCRIPTOR_MODES = {
    "float_round_mode_32": 4,
    "float_round_mode_16_64": 4,
    "float_denorm_mode_32": 4,
    "float_denorm_mode_16_64": 4,
    "dx10_clamp": 2,
    "ieee_mode": 2,
}
# v1 is the lane's place in LDS, and v3 that of a lane in the next wave.
_SNIPPETS = (
    "s_mov_b64 exec, -1",
    "s_mov_b64 exec, -1\nv_mov_b32 {v}, {number}",
    "s_mov_b64 exec, {pair}",
    "s_mov_b32 exec_lo, {number}",
    "v_mov_b32 {v}, {number}",
    "v_mov_b32 {v}, {number}\nv_mov_b32 {w}, {number}",
    "v_writelane_b32 {v}, exec_lo, 0\ns_mov_b32 exec_lo, 1\nv_mov_b32 {w}, 7\nv_readlane_b32 exec_lo, {v}, 0",
    "v_readfirstlane_b32 exec_hi, {v}",
    "s_load_dwordx2 vcc, s[6:7], {offset}\ns_mov_b64 exec, vcc",
    "s_getreg_b32 {s}, hwreg(HW_REG_MODE)",
    "s_getreg_b32 exec_lo, hwreg(HW_REG_STATUS)",
    "s_and_b32 m0, {s}, 3\ns_movrels_b32 exec_hi, s24",
    "s_and_b32 m0, {s}, 3\ns_movreld_b32 s24, {s}",
    "s_and_b32 m0, {s}, 1\ns_movreld_b32 exec_lo, {s}",
    "s_and_b32 s32, {s}, 3\ns_set_gpr_idx_on s32, {indexing}\nv_xor_b32 v5, v4, v6\nv_writelane_b32 v7, 9, 3\n"
    "v_readlane_b32 {s}, v6, 5\ns_set_gpr_idx_off",
    "ds_bpermute_b32 {v}, {w}, {v}",
    "ds_swizzle_b32 {v}, {w} offset:0x41f",
    "s_mov_b32 m0, -1\nds_add_rtn_u32 {v}, v1, {w}",
)
_EXCHANGE = "s_mov_b32 m0, -1\nds_write_b32 v1, {v}\ns_barrier\nds_read_b32 {w}, v3\ns_barrier"
_MODE_CHANGES = (
    "s_setreg_b32 hwreg(HW_REG_MODE, {field}), {s}",
    "s_setreg_imm32_b32 hwreg(HW_REG_MODE, {field}), {number}",
)
_MATRIX_PRODUCTS = (
    "v_mfma_f32_4x4x1f32 v[16:19], {v}, {w}, v[14:17]",
    "v_mfma_f32_4x4x4f16 v[14:17], v[4:5], v[12:13], 1.0 cbsz:1 blgp:3",
    "v_mfma_i32_4x4x4i8 v[8:11], {v}, {w}, v[4:7]",
    "v_mfma_f64_4x4x4f64 v[20:21], v[6:7], v[22:23], v[20:21]",
    "v_accvgpr_write_b32 a1, {v}\nv_accvgpr_read_b32 {w}, a0\nv_accvgpr_mov_b32 a0, a1",
)
_AGPR_PRODUCTS = (
    "v_accvgpr_write_b32 a1, {v}\nv_mfma_i32_4x4x4i8 a[0:3], {v}, {w}, a[0:3]\nv_accvgpr_read_b32 {w}, a1",
)
_MATRIX_SNIPPETS = {"gfx908": _AGPR_PRODUCTS, "gfx90a": _MATRIX_PRODUCTS, "gfx942": _MATRIX_PRODUCTS}
_BRANCHES = ("scc0", "scc1", "vccz", "vccnz", "execz", "execnz")


def edge_dword(rng: random.Random) -> int:
    kind = rng.choice("efffdii?")
    if kind == "?":
        return rng.getrandbits(32)
    if kind == "i":
        return rng.choice(_INTEGERS)
    values = [rng.choice([1, -1]) * rng.choice([*_FLOATS[kind], rng.uniform(0, 9)]) for _ in range(2)]
    data = struct.pack(f"<2{kind}", *values)
    return int.from_bytes(data[-4:], "little")  # both halves, one single, or the upper dword of a double


@cache
def _forms(target: str) -> dict[str, list[Form]]:
    """The forms from which programs are made, in groups that are drawn from equally."""
    table = table_of(parse_target(target))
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


class _Writer:
    def __init__(self, rng: random.Random, target: str, changes_mode: bool) -> None:
        self.rng, self.target = rng, parse_target(target)
        self.snippets = _SNIPPETS + _MATRIX_SNIPPETS.get(target, ())
        if changes_mode:
            self.snippets += 3 * _MODE_CHANGES
        self.labels = 0

    def program(self) -> str:
        rng = self.rng
        steps = [self.step() for _ in range(rng.randint(3, 10))]
        first, last = sorted(rng.sample(range(len(steps) + 1), 2))
        shape = rng.choice(["straight", "straight", "branch", "loop", "exchange"])
        self.labels += 1
        label = f"inner{self.labels}"
        if shape == "branch":
            steps[first:last] = [f"s_cbranch_{rng.choice(_BRANCHES)} {label}", *steps[first:last], f"{label}:"]
        elif shape == "loop":
            count = f"s_mov_b32 s33, {rng.randint(2, 6)}\n{label}:"
            repeat = f"s_sub_u32 s33, s33, 1\ns_cmp_lg_u32 s33, 0\ns_cbranch_scc1 {label}"
            steps[first:last] = [count, *steps[first:last], repeat]
        elif shape == "exchange":
            steps.insert(first, self.filled(_EXCHANGE))
        return "\n".join(steps)

    def step(self) -> str:
        if self.rng.random() < 0.25:
            return self.filled(self.rng.choice(self.snippets))
        forms = self.rng.choice(list(_forms(self.target.name).values()))
        while (inst := self.instruction(self.rng.choice(forms))) is None:
            pass
        words = ", ".join(hex((inst.bits >> shift) & 0xFFFFFFFF) for shift in range(0, 8 * inst.size, 32))
        return f".long {words}  // {format_instruction(inst, self.target)}"

    def filled(self, snippet: str) -> str:
        rng = self.rng
        first = rng.choice(_SCALARS[::2])
        return snippet.format(
            v=f"v{rng.choice(POOLS['bits'])}",
            w=f"v{rng.choice(POOLS['bits'])}",
            s=f"s{rng.choice(_SCALARS)}",
            pair=f"s[{first}:{first + 1}]",
            number=hex(edge_dword(rng)),
            offset=8 * rng.randrange(8),
            indexing=rng.randrange(16),
            field=rng.choice(_MODE_FIELDS),
        )

    def instruction(self, form: Form) -> Instruction | None:
        """None if what was drawn is no instruction, or not one that the emulator runs."""
        encoding = encodings()[form.encoding]
        values = self.modifiers(form) | {"op": form.opcode, **dict(form.when)}
        bits = encoding.value
        for slot in form.slots:
            if slot.field and slot.field not in dict(form.when):
                code, field = self.operand(form, slot), encoding.fields[slot.field]
                values[slot.field] = (code // field.scale) % (1 << field.width)
                if field.scalar is not None and code < reg.V0:
                    bits |= 1 << field.scalar
        for name, value in values.items():
            bits |= value << encoding.fields[name].low
        if encoding.size == 4 and "literal" not in values:
            bits |= edge_dword(self.rng) << 32
        inst = decoder_for(self.target).decode(bits.to_bytes(16, "little"))
        if inst is None or inst.form is not form or transfers_control(inst):
            return None
        try:
            lower(BareContext(isa_of(self.target)), inst, 0)
        except Unsupported:
            return None
        return inst

    def modifiers(self, form: Form) -> dict[str, int]:
        rng, fields = self.rng, encodings()[form.encoding].fields
        rare = [
            "clamp",
            "omod",
            "neg",
            "neg_hi",
            "src0_neg",
            "src0_abs",
            "src1_neg",
            "src1_abs",
            "src0_sext",
            "src1_sext",
        ]
        if not any(slot.field == "sdst" for slot in form.slots):  # which shares their bits
            rare += ["abs", "op_sel"]
        values = {name: rng.getrandbits(fields[name].width) for name in rare if name in fields and rng.random() < 0.3}
        if form.encoding == "VOP3P":
            values |= {"op_sel_hi": rng.getrandbits(2), "op_sel_hi2": rng.getrandbits(1)}
        if form.encoding == "VOPC_SDWA":
            values = {name: value for name, value in values.items() if name not in ("clamp", "omod")}
            values["sd"] = int(self.target.family != "gfx8")
        if "DPP" in form.encoding:
            control = rng.choice([0x1B, 0xE4, 0x55, 0x101, 0x113, 0x128, 0x130, 0x13C, 0x140, 0x142, 0x143])
            masks = {name: rng.choice([15, rng.getrandbits(4)]) for name in ("row_mask", "bank_mask")}
            values |= {"dpp_ctrl": control, "bound_ctrl": rng.getrandbits(1), **masks}
        if "SDWA" in form.encoding:
            selects = {"bits": range(7), "f16": range(4, 7)}.get(_last_float(form), [6])
            values |= {name: rng.choice(selects) for name in ("src0_sel", "src1_sel") if name in fields}
            if "dst_sel" in fields:
                values["dst_sel"] = rng.choice({"bits": range(7), "f16": range(4, 7)}.get(_result_pool(form), [6]))
                values["dst_unused"] = rng.choice([0, 1, 2] if _result_pool(form) == "bits" else [0, 2])
        return values

    def operand(self, form: Form, slot: Slot) -> int:
        rng = self.rng
        if slot.takes == "i":
            return edge_dword(rng)
        is_written = "w" in slot.access
        kind = rng.choice([letter for letter in "vvvvsscl" if letter in slot.takes])
        if kind == "v":
            own = slot.type.lstrip("2")
            is_exponent = "ldexp" in form.mnemonic and slot.field != "src0"  # LLVM calls it a float
            may_be_computed = own in POOLS and _keeps_nans_apart(form) and not is_exponent
            pool = _result_pool(form) if is_written else own if may_be_computed and rng.random() < 0.6 else "bits"
            registers = POOLS[pool][: len(POOLS[pool]) - slot.dwords + 1]
            return reg.V0 + rng.choice(registers[:: min(slot.dwords, 2)])
        if kind == "s":
            special = [reg.VCC, reg.EXEC] + ([reg.EXEC + 1, reg.M0] if slot.dwords == 1 else [])
            return rng.choice(special) if rng.random() < 0.3 else rng.choice(_SCALARS[:: slot.dwords])
        if kind == "c":
            return rng.choice(
                [*rng.sample(sorted(reg.INLINE_INTEGERS), 4), 128, *reg.INLINE_FLOATS, reg.SCC, reg.EXECZ]
            )
        return reg.LITERAL


def _types(form: Form) -> list[str]:
    return re.findall(r"_([biuf]\d+|[fb][pf]8)", form.mnemonic)


def _result_pool(form: Form) -> str:
    first = next(iter(_types(form)), "bits")
    return first if first in POOLS and not form.mnemonic.startswith("v_cmp") else "bits"


def _last_float(form: Form) -> str:
    return next((name for name in reversed(_types(form)) if name in POOLS), "bits")


def _keeps_nans_apart(form: Form) -> bool:
    """Whether a NaN that goes in comes out as a NaN, or as something that is the same for every NaN."""
    if "_mix" in form.mnemonic:  # its modifiers say what types its sources have
        return False
    return _result_pool(form) != "bits" or bool(_SAME_FOR_EVERY_NAN.match(form.mnemonic))


def kernel(seed: int) -> tuple[str, str, int]:
    """Its source, target and number of waves. It takes the arrays of `arguments`, and has labels p0, p1 and so on."""
    rng = random.Random(seed)
    target, waves, changes_mode = TARGETS[seed % len(TARGETS)], rng.choice([1, 2, 3]), rng.random() < 0.5
    writer, lanes = _Writer(rng, target, changes_mode), 64 * waves
    modes = _DESCRIPTOR_MODES | ({} if target == "gfx803" else {"fp16_overflow": 2})
    descriptor = "\n".join(f".amdhsa_{name} {rng.randrange(count)}" for name, count in modes.items())
    add = "v_add_u32 v3, vcc," if target == "gfx803" else "v_add_u32 v3,"
    scalars = ["s24", "s25", "s26", "s27", "s28", "s29", "s30", "s31", "vcc_lo", "vcc_hi", "s34", "s35"]
    copies = "\n".join(f"s_mov_b64 s[{first}:{first + 1}], s[{first + 16}:{first + 17}]" for first in _SCALARS[::2])
    choices = "\n".join(f"s_cmp_eq_u32 s21, {number}\ns_cbranch_scc1 p{number}" for number in range(PROGRAMS))
    programs = "\n".join(f"p{number}:\n{writer.program()}\ns_branch store" for number in range(PROGRAMS))
    moves = "\n".join(f"v_mov_b32 v{24 + index}, {name}" for index, name in enumerate(scalars))
    stores = "\n".join(
        f"buffer_store_dwordx4 v[{4 + first}:{7 + first}], v2, s[16:19], s22 offen offset:{4 * first}"
        for first in range(0, RESULTS, 4)
    )
    body = f"""
        s_load_dwordx4 s[4:7], s[0:1], 0
        s_load_dwordx2 s[8:9], s[0:1], 16
        v_lshlrev_b32 v1, 2, v0
        {add} 256, v1
        v_cmp_gt_u32 vcc, {4 * lanes}, v3
        v_cndmask_b32 v3, 0, v3, vcc
        v_lshlrev_b32 v2, 7, v0
        s_mov_b64 s[12:13], s[4:5]
        s_mov_b64 s[16:17], s[8:9]
        s_mov_b32 s14, -1
        s_mov_b32 s15, 0x20000
        s_mov_b64 s[18:19], s[14:15]
        s_mov_b32 s20, 0  // the round
        s_mov_b32 s22, 0  // the place of this program's results
    round:
        s_mov_b32 s21, 0  // the program
    load:
        s_mul_i32 s23, s20, {128 * lanes}
        buffer_load_dwordx4 v[4:7], v2, s[12:15], s23 offen
        buffer_load_dwordx4 v[8:11], v2, s[12:15], s23 offen offset:16
        s_add_u32 s23, s20, s21
        s_lshl_b32 s23, s23, 6
        s_load_dwordx16 s[40:55], s[6:7], s23
        {copies}
        s_mov_b64 vcc, s[48:49]
        s_mov_b32 m0, s50
        s_mov_b64 exec, s[52:53]
        {choices}
        {programs}
    store:
        s_mov_b64 s[34:35], exec
        s_cselect_b32 s32, 1, 0
        s_mov_b64 exec, -1
        {moves}
        v_xor_b32 v35, s32, v35
        {stores}
        s_add_u32 s22, s22, {4 * RESULTS * lanes}
        s_add_u32 s21, s21, 1
        s_cmp_lt_u32 s21, {PROGRAMS}
        s_cbranch_scc1 load
        s_add_u32 s20, s20, 1
        s_cmp_lt_u32 s20, {ROUNDS}
        s_cbranch_scc1 round
        s_endpgm
    """
    return kernel_source(body, ["int*"] * 3, target=target, lds=1024, descriptor=descriptor), target, waves


def arguments(seed: int, waves: int) -> tuple[NDArray[np.uint32], ...]:
    """Each round's VGPRs, the scalars, and room for the results by round, program, lane and register."""
    rng, generator = random.Random(seed), np.random.default_rng(seed)
    edges = np.array([edge_dword(rng) for _ in range(400)], np.uint32)
    scalars = generator.choice(edges, (ROUNDS + PROGRAMS, 16))
    scalars[generator.random(len(scalars)) < 0.6, 12:14] = 0xFFFFFFFF  # EXEC
    vectors = generator.choice(edges, (ROUNDS, 64 * waves, RESULTS))
    return vectors, scalars, np.zeros((ROUNDS, PROGRAMS, 64 * waves, RESULTS), np.uint32)
