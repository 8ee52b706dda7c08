"""Every ALU instruction that has a model, on 64 sets of inputs for each target. Edge values are common among them."""

import inspect
import itertools
import random
import re
from functools import cache
from typing import NamedTuple

import numpy as np
import pytest

from gcnasm.isa import Role
from tests.emulator import register_values as values
from tests.emulator.alu_models import model_of
from tests.emulator.harness import FIRST_VGPR, LANES, forms, operations, register_range, run_pieces
from tests.emulator.register_values import joined, parts, signed, unsigned
from tests.support import EVERY_TARGET, waves_of
from tools.generate.coverage import refusals

# Where a case keeps its operands. A scalar instruction has them in the SGPRs that are numbered SGPR_OFFSET higher.
SOURCES = (4, 8, 12)
RESULT = 16
FLAG = 20  # SCC, or the lane's bit of a mask
SGPR_OFFSET = 20

SCALAR_IMMEDIATE = 0x8005
FLOAT_LITERAL = 2.0
FIRST_ORDINARY_LANE = (
    52  # from here all floats are of like size and inexact, so that a rounding too many or too few shows
)
PERMUTE_SELECTORS = [0x0C090403, 0x00080004, 0x0D0A0807]  # which also make good bit fields
TAKES_WHOLE_DWORDS = re.compile(r"sad_|lerp|sat_pk|_dot.c?_[iu]|s_pack|ubyte|cvt_hi")  # whatever types its name has
IS_SCALAR = re.compile(r"(v_)?s_")  # the second kind runs on the vector unit, with SGPRs for its operands
IS_APPROXIMATE = re.compile(r"v_(s_)?(exp|log|rcp|rsq|sqrt|sin|cos)_")  # the manuals allow most of these 1 ULP


class Type(NamedTuple):
    kind: str  # b, u, i or f as in mnemonics; or "f16 pair", or "exponent"
    width: int


class Drawn(NamedTuple):
    """One operand in one lane."""

    numbers: list  # as a model takes them: one, or one for each packed part
    bits: int


class Sample(NamedTuple):
    """One lane's registers before an instruction, and what the model expects."""

    row: np.ndarray
    results: list  # for each part of the register
    flag: int


edge_floats = cache(values.edge_floats)


@cache
def first_floats(width, sources):
    """What the first lanes get: every edge for a lone float source, or else every pair of special values."""
    if sources == 1:
        return [(bits,) for bits in edge_floats(width)]
    return list(itertools.product(values.special_floats(width), repeat=2))


def inexact_bits(rng, width):
    return values.to_bits(rng.uniform(-9, 9), width)


def float_bits(rng, width):
    roll = rng.random()
    if roll < 0.4:
        return rng.choice(edge_floats(width))
    if roll < 0.6:
        return values.to_bits(rng.randrange(-40, 41) / 8, width)  # among which are ties and equal pairs
    return inexact_bits(rng, width) if roll < 0.8 else rng.getrandbits(width)


@cache
def edge_integers(width):
    sign = 1 << (width - 1)
    return [unsigned(edge, width) for edge in (0, 1, -1, sign, sign - 1, *PERMUTE_SELECTORS)]


def integer_bits(rng, width):
    roll = rng.random()
    if roll < 1 / 3:
        return rng.choice(edge_integers(width))
    return rng.getrandbits(width if roll < 2 / 3 else min(width, 6))


def draw_bits(rng, of):
    if of.kind == "f":
        return float_bits(rng, of.width)
    if of.kind == "f16 pair":
        return joined([float_bits(rng, 16), float_bits(rng, 16)], 16)
    if of.kind == "exponent":
        reach = rng.choice([5, 40, 300, 2200, (1 << (of.width - 1)) - 1])
        return unsigned(rng.choice([rng.randint(-reach, reach), reach, -reach]), of.width)
    return integer_bits(rng, of.width)


def number_in(bits, of):
    if of.kind == "f":
        return values.from_bits(bits, of.width)
    return signed(bits, of.width) if of.kind in ("i", "exponent") else bits


class Case:
    """One instruction on one target. Its types are read from its oldest name, and not from the emulator's definition."""

    def __init__(self, target, wave_size, mnemonic):
        self.target = target
        self.wave_size = wave_size
        self.mnemonic = mnemonic
        self.name = name = operations(target)[mnemonic]
        self.model = model_of(name)
        self.parameters = inspect.signature(self.model).parameters
        self.is_scalar = bool(IS_SCALAR.match(name))
        self.packed_parts = 2 if name.startswith("v_pk_") else 1
        self.steps = 1 if IS_APPROXIMATE.match(name) else 0

        every_form = forms(target, mnemonic, wave_size)
        self.form = next((form for form in every_form if form.suffix == "e64"), every_form[0])
        self.sources = [slot for slot in self.form.slots if not self.is_mask(slot)]
        self.result = None if re.match("._(bit)?cmp", name) else self.sources.pop(0)
        self.writes_mask = any(self.is_mask(slot) and "w" in slot.access for slot in self.form.slots)
        self.writes_flag = self.is_scalar or self.writes_mask or "cmpx" in name

        self.named_types = [Type(kind, int(width)) for kind, width in re.findall(r"_([biuf])(\d+)", name)]
        self.source_types = [self.source_type(index, slot) for index, slot in enumerate(self.sources)]
        self.result_type = self.type_of_result()

    def is_mask(self, slot):
        return not self.is_scalar and slot.role is Role.LANE_MASK

    def source_type(self, index, slot):
        first, last = self.named_types[0], self.named_types[-1]
        if "dot2" in self.name and last.kind == "f":
            return first if index == 2 else Type("f16 pair", 32)
        if "ldexp" in self.name and index == 1:
            return Type("exponent", min(last.width, 32))
        if "class" in self.name and index == 1:
            return Type("u", 32)
        if TAKES_WHOLE_DWORDS.search(self.name):
            return Type("u", 32 * slot.dwords)
        if self.name.startswith("v_mad_") and index == 2:
            return first
        return Type(last.kind, min(last.width, 32 * max(slot.dwords, 1)))

    def type_of_result(self):
        if self.name == "v_pack_b32_f16":
            return Type("f", 16)
        if self.name == "v_sat_pk_u8_i16":
            return Type("u", 8)
        if TAKES_WHOLE_DWORDS.search(self.name) and not re.search("ubyte|cvt_hi", self.name):
            return Type("b", 32 * self.result.dwords)
        return self.named_types[0]

    def takes_high_half(self, slot):
        """Where an operand names half of a VGPR, every other one takes the high half: the rest do in the other wave size."""
        return slot.takes_half and self.form.slots.index(slot) % 2 == (self.wave_size == 32)

    def operand_text(self, slot):
        if slot.field in ("simm16", "literal"):
            return hex(SCALAR_IMMEDIATE) if slot.field == "simm16" else str(FLOAT_LITERAL)
        if self.is_mask(slot):
            return "vcc"
        first = RESULT if slot is self.result else SOURCES[self.sources.index(slot)]
        if self.is_scalar:
            return register_range("s", first + SGPR_OFFSET, slot.dwords)
        if slot.takes_half:
            return f"v{first}.{'h' if self.takes_high_half(slot) else 'l'}"
        return register_range("v", first, slot.dwords)

    def text(self):
        """The instruction, with what moves its operands from the row and back."""
        instruction = f"{self.mnemonic} {', '.join(map(self.operand_text, self.form.slots))}"
        if "_iu" in self.mnemonic:
            instruction += " neg_lo:[1,1,0]"  # both are signed
        if not self.is_scalar:
            lines = [f"v_cmp_ne_u32 vcc, 0, v{FLAG}", instruction]
            if self.writes_flag and not self.writes_mask:  # RDNA's v_cmpx writes EXEC alone
                lines += ["s_mov_b32 vcc_lo, exec_lo", "s_mov_b32 vcc_hi, exec_hi"]
            return "\n".join([*lines, "s_mov_b64 exec, -1", f"v_cndmask_b32_e64 v{FLAG}, 0, 1, vcc"])
        written = [RESULT, RESULT + 1, FLAG]
        read = [SOURCES[0], SOURCES[0] + 1, SOURCES[1], SOURCES[1] + 1, SOURCES[2], *written]
        return "\n".join(
            [
                *(f"v_readfirstlane_b32 s{vgpr + SGPR_OFFSET}, v{vgpr}" for vgpr in read),
                f"s_cmp_lg_u32 s{FLAG + SGPR_OFFSET}, 0",
                instruction,
                f"s_cselect_b32 s{FLAG + SGPR_OFFSET}, 1, 0",
                *(f"v_mov_b32 v{vgpr}, s{vgpr + SGPR_OFFSET}" for vgpr in written),
            ]
        )

    def draw(self, rng, slot, of, lowest_part=None):
        """An operand. The bits of its register that it does not fill are random, for the instruction to ignore."""
        fields = [draw_bits(rng, of) for _ in range(self.packed_parts)]
        if lowest_part is not None:
            fields[0] = lowest_part
        ignored = unsigned(rng.getrandbits(32) << (of.width * len(fields)), 32)
        register = joined(fields, of.width) | ignored
        return Drawn([number_in(bits, of) for bits in fields], self.with_half_in_place(slot, register))

    def with_half_in_place(self, slot, register):
        """Exchanges the halves for an operand that is the high one, and so also undoes that."""
        return joined(reversed(parts(register, 16, 2)), 16) if slot and self.takes_high_half(slot) else register

    def constant(self, slot):
        if slot.field == "literal":
            return FLOAT_LITERAL
        return signed(SCALAR_IMMEDIATE, 16) if self.named_types[-1].kind == "i" else SCALAR_IMMEDIATE

    def chosen_floats(self, rng, lane):
        """The bits of those float sources that are not left to chance in a lane, by their index."""
        floats = [index for index, of in enumerate(self.source_types) if of.kind == "f"]
        if not floats:
            return {}
        if lane >= FIRST_ORDINARY_LANE:
            return {index: inexact_bits(rng, self.source_types[index].width) for index in floats}
        first = first_floats(self.source_types[floats[0]].width, len(floats))
        # These go to the last sources, which for v_div_fixup are those that matter.
        return dict(zip(reversed(floats), first[lane], strict=False)) if lane < len(first) else {}

    def draw_sources(self, rng, lane):
        fixed = self.chosen_floats(rng, lane)
        sources = []
        for index, slot in enumerate(self.sources):
            if slot.field in ("simm16", "literal"):
                sources.append(Drawn([self.constant(slot)], 0))
            else:
                sources.append(self.draw(rng, slot, self.source_types[index], fixed.get(index)))
        return sources

    def sample(self, rng, lane):
        sources = self.draw_sources(rng, lane)
        old = self.draw(rng, self.result, self.result_type)
        flag = rng.getrandbits(1)
        unused = [0] * (len(SOURCES) - len(sources))
        quads = [*(source.bits for source in sources), *unused, old.bits, flag]
        row = np.frombuffer(b"".join(bits.to_bytes(16, "little") for bits in quads), np.uint32)

        known = {"k": flag, "w": self.named_types[-1].width, "lane": lane % self.wave_size, "target": self.target}
        results = []
        for part in range(self.packed_parts):
            known |= {name: source.numbers[part] for name, source in zip("abc", sources, strict=False)}
            known["d"] = old.numbers[part]
            answer = self.model(**{name: known[name] for name in self.parameters})
            if isinstance(answer, tuple):
                answer, flag = answer
            results += answer if isinstance(answer, list) else [answer]
        return Sample(row, results, flag)

    def agrees(self, sample, row):
        if self.writes_flag and row[FLAG - FIRST_VGPR] != sample.flag:
            return False
        register = joined(row[RESULT - FIRST_VGPR : FLAG - FIRST_VGPR], 32)
        register = self.with_half_in_place(self.result, register)
        if self.result and self.result.takes_half:
            old = self.with_half_in_place(self.result, int(sample.row[RESULT - FIRST_VGPR]))
            if parts(register, 16, 2)[1] != old >> 16:
                return False
        found = parts(register, self.result_type.width, len(sample.results))
        return all(map(self.is_right, found, sample.results))

    def is_right(self, bits, expected):
        kind, width = self.result_type
        if expected is None:
            return True
        if kind == "f":
            return values.is_same_float(bits, expected, width, self.steps)
        return bits == unsigned(expected, width)


def in_hex(row):
    return " ".join(f"v{vgpr}={joined(row[vgpr - FIRST_VGPR :][:2], 32):#x}" for vgpr in (*SOURCES, RESULT, FLAG))


@pytest.mark.parametrize(
    ("target", "wave_size", "is_scalar"),
    [
        *(
            pytest.param(target, lanes, False, marks=[pytest.mark.optimised_handlers] * (lanes == 64))
            for target, lanes in waves_of(EVERY_TARGET)
        ),
        *((target, 64, True) for target in EVERY_TARGET),
    ],
)
def test_each_instruction_matches_its_model(target, wave_size, is_scalar):
    modelled = [mnemonic for mnemonic, name in operations(target).items() if model_of(name)]
    cases = [Case(target, wave_size, mnemonic) for mnemonic in modelled if not refusals(target)[mnemonic]]
    cases = [case for case in cases if case.is_scalar == is_scalar]
    samples = []
    with np.errstate(all="ignore"):
        for case in cases:
            rng = random.Random(f"{target} {case.name}")  # so that a new instruction changes no other's inputs
            samples.append([case.sample(rng, lane) for lane in range(LANES)])

    rows = [[sample.row for sample in lanes] for lanes in samples]
    results = run_pieces(
        target, [case.text() for case in cases], rows, wave_size=wave_size, one_lane=is_scalar
    ).tolist()

    wrong = {}
    for case, lanes, rows_after in zip(cases, samples, results, strict=True):
        for sample, row in zip(lanes, rows_after, strict=True):
            if not case.agrees(sample, row):
                wrong[case.mnemonic] = (
                    f"{in_hex(sample.row.tolist())} should give {sample.results}, {sample.flag}; not {in_hex(row)}"
                )
    assert len(cases) > 100
    assert not wrong, "\n".join(f"{name}: {text}" for name, text in wrong.items())
