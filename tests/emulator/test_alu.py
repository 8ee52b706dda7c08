import inspect
import random
import re

import numpy as np
import pytest

from tests.emulator.alu_models import MODELS, joined, parts, signed
from tests.emulator.harness import DWORDS, forms, mnemonics, run_pieces
from tests.support import TARGETS

# These take whole dwords, whatever their names say.
RAW = re.compile(r".*(sad_|lerp|sat_pk|_dot.c?_[iu]|s_pack|ubyte).*")
IMMEDIATE = 0x8005


def model_of(mnemonic):
    return next((model for pattern, model in MODELS.items() if re.fullmatch(pattern, mnemonic)), None)


class Case:
    """Sources are in v4, v8 and v12 onward, the result in v16 onward, and SCC or the lane's mask bit in v20."""

    def __init__(self, target, name):
        self.target, self.name, self.model = target, name, model_of(name)
        every = forms(target, name)
        self.form = next((one for one in every if one.suffix == "e64"), every[0])
        types = [(kind, int(width)) for kind, width in re.findall(r"_([biuf])(\d+)", name)]
        self.packed = name.startswith("v_pk_")
        slots = [one for one in self.form.slots if not self.is_mask(one)]
        has_result = not re.match("._(bit)?cmp", name)
        self.result, self.sources = (slots[0], slots[1:]) if has_result else (None, slots)
        self.width = types[-1][1]
        self.types = [self.source_type(index, slot, types) for index, slot in enumerate(self.sources)]
        whole = (RAW.fullmatch(name) and "ubyte" not in name) or "cvt_pk" in name or name.endswith("_b32_b16")
        self.result_type = ("b", 32 * self.result.dwords) if whole else types[0]

    def is_mask(self, slot):
        is_last = slot.field == "src2" and re.match("v_(cndmask|addc|subb)", self.name)
        return self.name[0] == "v" and (slot.field == "sdst" or is_last or ("cmp" in self.name and "w" in slot.access))

    def source_type(self, index, slot, types):
        kind, width = types[-1]
        if "dot2" in self.name and kind == "f":
            return ("f", 32) if index == 2 else ("h", 32)
        if "ldexp" in self.name and index:
            return ("e", 32)
        if RAW.fullmatch(self.name):
            return ("u", 32 * slot.dwords)
        if self.name.startswith("v_mad_") and index == 2:
            return types[0]
        return kind, width if self.packed else min(width, 32 * max(slot.dwords, 1))

    def text(self):
        file, operands = self.name[0], []
        for slot in self.form.slots:
            first = (
                16 if slot is self.result else next((4 + 4 * n for n, one in enumerate(self.sources) if one is slot), 0)
            )
            first += 20 * (file == "s")
            if slot.field in ("simm16", "literal"):
                operands.append(hex(IMMEDIATE) if file == "s" else "2.0")
            else:
                operands.append("vcc" if self.is_mask(slot) else f"{file}[{first}:{first + slot.dwords - 1}]")
        line = f"{self.name} {', '.join(operands)}"
        if file == "v":
            return f"v_cmp_ne_u32 vcc, 0, v20\n{line}\ns_mov_b64 exec, -1\nv_cndmask_b32_e64 v20, 0, 1, vcc"
        reads = "".join(f"v_readfirstlane_b32 s{n + 20}, v{n}\n" for n in (4, 5, 8, 9, 16, 17, 20))
        writes = "".join(f"v_mov_b32 v{n}, s{n + 20}\n" for n in (16, 17, 20))
        return f"{reads}s_cmp_lg_u32 s40, 0\n{line}\ns_cselect_b32 s40, 1, 0\n{writes}"

    def draw(self, rng, kind, width):
        """The numbers, one for each packed part, and the bits that hold them."""
        if kind == "h":
            bits = joined([self.draw(rng, "f", 16)[1] for _ in "ab"], 16)
            return [bits], bits
        count = 1 + self.packed
        if kind == "f":
            values = [rng.randrange(-40, 41) / 8 for _ in range(count)]
            values = [np.nan if "cmp" in self.name and rng.random() < 0.1 else one for one in values]
            return values, int.from_bytes(np.array(values, f"<f{width // 8}").tobytes(), "little")
        if kind == "e":
            return [value := rng.randrange(-5, 6)], value % (1 << 32)
        edges = [0, 1, -1, 1 << width - 1, (1 << width - 1) - 1, 0x0C090403, 0x00080004, 0x0D0A0807]
        values = [rng.choice([rng.choice(edges), rng.getrandbits(width), rng.getrandbits(6)]) for _ in range(count)]
        values = [signed(one, width) if kind == "i" else one % (1 << width) for one in values]
        return values, joined(values, width) | (rng.getrandbits(32) << width) % (1 << 32) * (not self.packed)

    def sample(self, rng, lane):
        """A row, and the model's answers for it."""
        drawn = [self.draw(rng, *one) for one in self.types]
        for index, slot in enumerate(self.sources):
            if slot.field in ("simm16", "literal"):
                constant = 2.0 if self.name[0] == "v" else signed(IMMEDIATE, 16) if "_i32" in self.name else IMMEDIATE
                drawn[index] = [constant], 0
        old, flag = self.draw(rng, *self.result_type), rng.getrandbits(1)
        row = [dword for _, bits in [*drawn, *[(0, 0)] * (3 - len(drawn)), old] for dword in parts(bits, 32, 4)]
        wanted, answers = inspect.signature(self.model).parameters, []
        for part in range(1 + self.packed):
            known = dict(zip("abc", (values[part] for values, _ in drawn), strict=False))
            known |= {"d": old[0][part], "k": flag, "w": self.width, "lane": lane, "target": self.target}
            with np.errstate(all="ignore"):
                answers.append(self.model(**{name: value for name, value in known.items() if name in wanted}))
        return [*row, flag, 0, 0, 0], answers

    def agrees(self, before, answers, after):
        kind, width = self.result_type
        flag = answers[0][1] if isinstance(answers[0], tuple) else before[16]
        writes_flag = self.name[0] == "s" or any(self.is_mask(one) and "w" in one.access for one in self.form.slots)
        if writes_flag and "mad" not in self.name and after[16] != flag:
            return False
        values = [one[0] if isinstance(one, tuple) else one for one in answers]
        if self.result is None:
            return True
        if kind != "f":
            return parts(int.from_bytes(after[12:16].tobytes(), "little"), width, len(values)) == [
                one % (1 << width) for one in values
            ]
        got = after[12:16].view(f"<f{width // 8}")[: len(values)]
        slack = 2 * np.finfo(got.dtype).eps * bool(re.match("v_(exp|log|r[cs]|sqrt|sin|cos)", self.name))
        with np.errstate(over="ignore"):
            return np.allclose(
                got, np.array(values, float).astype(got.dtype), rtol=slack, atol=slack / 2, equal_nan=True
            )


@pytest.mark.parametrize("unit", "sv")
@pytest.mark.parametrize("target", TARGETS)
def test_each_instruction_matches_its_model(target, unit):
    rng = random.Random(0)
    cases = [Case(target, name) for name in mnemonics(target) if name[:2] == f"{unit}_" and model_of(name)]
    samples = [[case.sample(rng, lane) for lane in range(64)] for case in cases]
    rows = np.array([[row for row, _ in some] for some in samples], np.uint32).reshape(-1, 64, DWORDS)
    results = run_pieces(target, [case.text() for case in cases], rows, one_lane=unit == "s")
    wrong = {
        case.name: f"{row[0:16:4]} should give {answers}, not {after[12:17]}"
        for case, some, afters in zip(cases, samples, results, strict=True)
        for (row, answers), after in zip(some, afters, strict=True)
        if not case.agrees(row, answers, after)
    }
    assert len(cases) > 100
    assert not wrong, "\n".join(f"{name}: {text}" for name, text in wrong.items())
