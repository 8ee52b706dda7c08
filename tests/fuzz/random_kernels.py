"""Seeded random C programs with no undefined behaviour, which compile alike for an AMD GPU and for the CPU.

    python -m tests.fuzz.random_kernels COUNT [FIRST_SEED]

runs each on the emulator, for targets and optimisation levels in turn, and compares every bit with the CPU's result.
"""

import ctypes
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import gcnasm
from gcnasm.assembler import find_toolchain
from gcnasm.isa import TRIPLE, parse_target
from tests.support import TARGETS

INTEGERS = tuple(f"{kind}{bits}" for kind in "iu" for bits in (8, 16, 32, 64))
FLOATS = ("f16", "f32", "f64")
LANES, INPUTS, OUTPUTS = 192, 8, 12
_FLAGS = ("-x", "c", "-w", "-ffp-contract=off", "-fwrapv", "-fno-math-errno", "-fno-strict-aliasing")

_PRELUDE = "".join(
    f"typedef {'signed' if kind == 'i' else 'unsigned'} {name} {kind}{bits};\n"
    for kind in "iu"
    for bits, name in ((8, "char"), (16, "short"), (32, "int"), (64, "long"))
) + """
typedef _Float16 f16; typedef float f32; typedef double f64;
#define AS(to, from, x) __builtin_bit_cast(to, (from)(x))
#define DIVIDE(type, a, op, b) ({ type n = (a), d = (b); d == 0 || d == (type)-1 ? n : (type)(n op d); })
#define WHOLE(type, x, top) ({ f64 w = (x); w > -1 + ((type)-1 < 0 ? 2 - top : 0) && w < top ? (type)w : (type)7; })
#define BITS(type, whole, x) ({ type v = (x); v != v ? 1 : (u64)AS(whole, type, v); })
static const u32 table[8] = {3, 1, 4, 0x80000001, 5, 0xffff9, 2, 65};
"""  # fmt: skip
_ENTRIES = f"""
#ifdef __AMDGCN__
__attribute__((amdgpu_kernel)) void k(const u64 *in, u64 *out) {{
  u32 i = __builtin_amdgcn_workgroup_id_x() * 96 + __builtin_amdgcn_workitem_id_x();
  lane(in + i * {INPUTS}, out + i * {OUTPUTS}, in[0]);
}}
#else
void k(const u64 *in, u64 *out) {{ for (u32 i = 0; i < {LANES}; i++) lane(in + i * {INPUTS}, out + i * {OUTPUTS}, in[0]); }}
#endif
"""


class _Writer:
    def __init__(self, seed: int) -> None:
        self.rng = random.Random(seed)
        self.variables: dict[str, str] = {}
        self.functions: list[tuple[str, str, list[str]]] = []

    def value(self, kind: str, depth: int = 3) -> str:
        rng, roll = self.rng, self.rng.random()
        if depth == 0 or roll < 0.1:
            if rng.random() < 0.2:
                numbers = [0.5, -2, 3.25, 1e-3, 1000] if kind in FLOATS else [0, 1, -1, 5, 24, 255, rng.getrandbits(40)]
                return f"({kind}){rng.choice(numbers)}"
            name = rng.choice(list(self.variables))
            return self.convert(name, self.variables[name], kind)
        if roll < 0.2:
            return f"({self.condition(depth - 1)} ? {self.value(kind, depth - 1)} : {self.value(kind, depth - 1)})"
        if roll < 0.33:
            other = rng.choice(INTEGERS + FLOATS)
            return self.convert(self.value(other, depth - 1), other, kind)
        if roll < 0.38 and self.functions:
            name, result, parameters = rng.choice(self.functions)
            return self.convert(f"{name}({', '.join(self.value(one, 1) for one in parameters)})", result, kind)
        template = rng.choice(self.float_forms(kind) if kind in FLOATS else self.integer_forms(kind))
        return f"({kind})({template.format(*(self.value(kind, depth - 1) for _ in range(3)))})"

    @staticmethod
    def float_forms(kind: str) -> list[str]:
        suffix = "" if kind == "f64" else "f"
        calls = [f"__builtin_{name}{suffix}({{0}})" for name in ("sqrt", "fabs", "floor", "ceil", "trunc", "rint")]
        fused = [f"__builtin_fma{suffix}({{0}}, {{1}}, {{2}})"] * (kind != "f16")
        return ["{0} + {1}", "{0} - {1}", "{0} * {1}", "{0} / {1}", "-{0}"] * 2 + calls + fused

    @staticmethod
    def integer_forms(kind: str) -> list[str]:
        top = int(kind[1:]) - 1
        return [
            *(f"{{0}} {sign} {{1}}" for sign in "+-*&|^"),
            *(f"DIVIDE({kind}, {{0}}, {sign}, {{1}})" for sign in "/%"),
            *(
                f"__builtin_elementwise_{name}(({kind})({{0}}), ({kind})({{1}}))"
                for name in ("min", "max", "add_sat", "sub_sat")
            ),
            f"(u64){{0}} << ({{1}} & {top})",
            f"{{0}} >> ({{1}} & {top})",
            f"__builtin_rotateleft{top + 1}({{0}}, {{1}})",
            f"__builtin_bitreverse{top + 1}({{0}})",
            "{0} * {1} + {2}",
            "({0} & {1}) | (~{2} & 0xff00)",
            "__builtin_popcountl({0}) + __builtin_clzl({1} | 1) + __builtin_ctzl({2} | 0x100)",
            "__builtin_bswap32({0})",
            "table[{0} & 7]",
            "{0} / 7",
        ]

    @staticmethod
    def convert(text: str, old: str, new: str) -> str:
        if old in FLOATS and new in INTEGERS:
            return f"WHOLE({new}, {text}, 0x1p{min(int(new[1:]) - (new[0] == 'i'), 52)})"
        return f"({new})(f32)({text})" if new == "f16" else f"({new})({text})"

    def condition(self, depth: int) -> str:
        kind = self.rng.choice(INTEGERS + FLOATS)
        return f"({self.value(kind, depth)} {self.rng.choice(['<', '<=', '==', '!=', '>'])} {self.value(kind, depth)})"

    def statements(self, count: int, depth: int) -> str:
        lines = []
        for _ in range(count):
            name, roll = self.rng.choice(list(self.variables)), self.rng.random()
            kind = self.variables[name]
            if depth and roll < 0.2:
                lines.append(
                    f"if {self.condition(1)} {{ {self.statements(2, depth - 1)} }} else {{ {self.statements(1, depth - 1)} }}"
                )
            elif depth and roll < 0.35:
                body = (
                    f"{self.statements(2, depth - 1)} if {self.condition(1)} {self.rng.choice(['break', 'continue'])};"
                )
                lines.append(f"for (u32 i = 0, n = {self.value('u32', 1)} % 6; i < n; i++) {{ {body} }}")
            elif roll < 0.45:
                place, other = (f"own[{self.value('u32', 1)} % 12]" for _ in range(2))
                lines.append(f"{place} += {self.value('u32', 1)}; {name} = {self.convert(other, 'u32', kind)};")
            else:
                lines.append(f"{name} = {self.value(kind)};")
        return "\n".join(lines)

    def function(self, name: str) -> str:
        result, *parameters = (self.rng.choice(INTEGERS + FLOATS) for _ in range(4))
        self.variables = {f"p{index}": kind for index, kind in enumerate(parameters)}
        listed = ", ".join(f"{kind} {one}" for one, kind in self.variables.items())
        body = f"{self.array()} {self.statements(2, 1)} return {self.value(result, 2)};"
        self.functions.append((name, result, parameters))
        return f"static __attribute__((noinline)) {result} {name}({listed}) {{\n{body}\n}}\n"

    def array(self) -> str:
        return f"{self.rng.choice(['u8', 'i16', 'u32', 'u64'])} own[12] = {{1, 2, 3}};\n"

    def program(self) -> str:
        text = _PRELUDE + "".join(self.function(f"helper{index}") for index in range(self.rng.randrange(3)))
        self.variables = {f"x{index}": self.rng.choice(INTEGERS + FLOATS) for index in range(OUTPUTS)}
        text += "static inline void lane(const u64 *in, u64 *out, u64 uniform) {\n" + self.array()
        for index, (name, kind) in enumerate(self.variables.items()):
            source = f"in[{index}]" if index < INPUTS else f"(uniform >> {index})"
            first = (
                f"AS({kind}, u{kind[1:]}, {source})" if index % 2 or kind in INTEGERS else f"({kind})(i16){source} / 16"
            )
            text += f"{kind} {name} = {first};\n"
        text += self.statements(10, 2) + "\n"
        for index, (name, kind) in enumerate(self.variables.items()):
            text += f"out[{index}] = {f'BITS({kind}, u{kind[1:]}, {name})' if kind in FLOATS else name};\n"
        return text + "}\n" + _ENTRIES


def program(seed: int) -> str:
    return _Writer(seed).program()


def inputs(seed: int) -> np.ndarray:
    rng = np.random.default_rng(seed)
    values = rng.integers(0, 1 << 64, (LANES, INPUTS), np.uint64, endpoint=False)
    return values >> rng.choice(np.array([0, 0, 0, 33, 50, 62], np.uint64), values.shape)


def to_assembly(source: str, target: str, level: int) -> str:
    clang = find_toolchain(parse_target(target)).clang
    flags = ["-target", TRIPLE, f"-mcpu={target}", "-mcode-object-version=5", "-nogpulib", "-nostdinc", f"-O{level}"]
    flags += ["-Xclang", "-fdenormal-fp-math-f32=ieee"]  # for gfx803 clang would flush them
    command = [*clang, *_FLAGS, *flags, "-S", "-o", "-", "-"]
    return subprocess.run(command, input=source, stdout=subprocess.PIPE, text=True, check=True).stdout


def on_the_cpu(source: str, data: np.ndarray, folder: Path, clang: str = "clang-22") -> np.ndarray:
    library = Path(tempfile.mkdtemp(dir=folder)) / "k.so"
    flags = ["-O1", "-fexcess-precision=16", "-shared", "-fPIC"]
    subprocess.run([clang, *_FLAGS, *flags, "-", "-lm", "-o", library], input=source, text=True, check=True)
    result = np.zeros((LANES, OUTPUTS), np.uint64)
    ctypes.CDLL(str(library)).k(ctypes.c_void_p(data.ctypes.data), ctypes.c_void_p(result.ctypes.data))
    return result


def build(seed: int, folder: Path) -> gcnasm.CodeObject:
    path = folder / f"random{seed}.s"
    path.write_text(to_assembly(program(seed), TARGETS[seed % 6], 1 + seed // 6 % 3))
    return gcnasm.assemble(path)


def on_the_emulator(code: gcnasm.CodeObject, data: np.ndarray, **options: bool) -> np.ndarray:
    result = np.zeros((LANES, OUTPUTS), np.uint64)
    gcnasm.open_device("emu", **options).load(code)["k"](2, 96, (data, result), timeout=60)
    return result


def main() -> None:
    count, first = int(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 0
    failures = 0
    for seed in range(first, first + count):
        with tempfile.TemporaryDirectory() as name:
            data = inputs(seed)
            try:
                wrong = np.argwhere(
                    on_the_emulator(build(seed, Path(name)), data, check=True)
                    != on_the_cpu(program(seed), data, Path(name))
                )
                problem = f"{len(wrong)} results differ, first at {wrong[0]}" if len(wrong) else None
            except (gcnasm.Error, subprocess.CalledProcessError) as error:
                problem = str(error)
        if problem:
            failures += 1
            print(f"seed {seed} ({TARGETS[seed % 6]}): {problem}", flush=True)
    print(f"{count - failures} of {count} agree")
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
