"""Seeded random C programs with no undefined behaviour, which compile alike for an AMD GPU and for the CPU.

    python -m tests.fuzz.random_kernels COUNT [FIRST_SEED [TARGET...]]

runs each on the emulator, for targets, wave sizes and optimisation levels in turn, and compares every bit with the CPU's result.
"""

import ctypes
import random
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

import gcnasm
from gcnasm.assembler import find_toolchain
from gcnasm.isa import TRIPLE, parse_target
from tests.support import TARGETS, waves_of

INTEGERS = tuple(f"{kind}{bits}" for kind in "iu" for bits in (8, 16, 32, 64))
FLOATS = ("f16", "f32", "f64")
WORKGROUPS = 2
WORKGROUP_SIZE = 96  # a full wave and a half one
LANES = WORKGROUPS * WORKGROUP_SIZE
INPUTS = 8  # 64-bit values for each lane
OUTPUTS = 12
_OPTIMISATION_LEVELS = (1, 2, 3)
_FLAGS = ("-x", "c", "-w", "-ffp-contract=off", "-fwrapv", "-fno-math-errno", "-fno-strict-aliasing")

# DIVIDE and WHOLE (a float as an integer) step round the undefined cases, and BITS gives every NaN the same result.
_PRELUDE = """\
typedef signed char i8;
typedef signed short i16;
typedef signed int i32;
typedef signed long i64;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long u64;

typedef _Float16 f16; typedef float f32; typedef double f64;
#define AS(to, from, x) __builtin_bit_cast(to, (from)(x))
#define DIVIDE(type, a, op, b) ({ type n = (a), d = (b); d == 0 || d == (type)-1 ? n : (type)(n op d); })
#define WHOLE(type, x, top) ({ f64 w = (x); w > -1 + ((type)-1 < 0 ? 2 - top : 0) && w < top ? (type)w : (type)7; })
#define BITS(type, whole, x) ({ type v = (x); v != v ? 1 : (u64)AS(whole, type, v); })
static const u32 table[8] = {3, 1, 4, 0x80000001, 5, 0xffff9, 2, 65};
"""
_ENTRIES = f"""
#ifdef __AMDGCN__
__attribute__((amdgpu_kernel)) void k(const u64 *in, u64 *out) {{
  u32 i = __builtin_amdgcn_workgroup_id_x() * {WORKGROUP_SIZE} + __builtin_amdgcn_workitem_id_x();
  lane(in + i * {INPUTS}, out + i * {OUTPUTS}, in[0]);
}}
#else
void k(const u64 *in, u64 *out) {{ for (u32 i = 0; i < {LANES}; i++) lane(in + i * {INPUTS}, out + i * {OUTPUTS}, in[0]); }}
#endif
"""


class _Function(NamedTuple):
    name: str
    result: str
    parameters: list[str]


def _width(kind: str) -> int:
    return int(kind[1:])


def _float_expressions(kind: str) -> list[str]:
    """Templates for an expression of up to three values."""
    suffix = "" if kind == "f64" else "f"
    operators = ["{0} + {1}", "{0} - {1}", "{0} * {1}", "{0} / {1}", "-{0}"]
    calls = [f"__builtin_{name}{suffix}({{0}})" for name in ("sqrt", "fabs", "floor", "ceil", "trunc", "rint")]
    if kind != "f16":
        calls.append(f"__builtin_fma{suffix}({{0}}, {{1}}, {{2}})")
    return [*operators, *operators, *calls]  # operators are twice as likely


def _integer_expressions(kind: str) -> list[str]:
    """Templates for an expression of up to three values."""
    width = _width(kind)
    builtins = ("min", "max", "add_sat", "sub_sat")
    return [
        *(f"{{0}} {sign} {{1}}" for sign in "+-*&|^"),
        *(f"DIVIDE({kind}, {{0}}, {sign}, {{1}})" for sign in "/%"),
        *(f"__builtin_elementwise_{name}(({kind})({{0}}), ({kind})({{1}}))" for name in builtins),
        f"(u64){{0}} << ({{1}} & {width - 1})",
        f"{{0}} >> ({{1}} & {width - 1})",
        f"__builtin_rotateleft{width}({{0}}, {{1}})",
        f"__builtin_bitreverse{width}({{0}})",
        "{0} * {1} + {2}",
        "({0} & {1}) | (~{2} & 0xff00)",
        "__builtin_popcountl({0}) + __builtin_clzl({1} | 1) + __builtin_ctzl({2} | 0x100)",
        "__builtin_bswap32({0})",
        "table[{0} & 7]",
        "{0} / 7",
    ]


def _converted(expression: str, old: str, new: str) -> str:
    if old in FLOATS and new in INTEGERS:
        magnitude_bits = _width(new) - 1 if new.startswith("i") else _width(new)
        return f"WHOLE({new}, {expression}, 0x1p{min(magnitude_bits, np.finfo(np.float64).nmant)})"
    if new == "f16":
        return f"({new})(f32)({expression})"
    return f"({new})({expression})"


class _Writer:
    """Writes one program. A kind is the name of a C type, and `depth` is how much further things may nest."""

    def __init__(self, seed: int) -> None:
        self.rng = random.Random(seed)
        self.variables: dict[str, str] = {}  # the kind of each that is in scope
        self.functions: list[_Function] = []

    def any_kind(self) -> str:
        return self.rng.choice(INTEGERS + FLOATS)

    def constant_or_variable(self, kind: str) -> str:
        rng = self.rng
        if rng.random() < 0.2:
            numbers = [0.5, -2, 3.25, 1e-3, 1000] if kind in FLOATS else [0, 1, -1, 5, 24, 255, rng.getrandbits(40)]
            return f"({kind}){rng.choice(numbers)}"
        name = rng.choice(list(self.variables))
        return _converted(name, self.variables[name], kind)

    def value(self, kind: str, depth: int = 3) -> str:
        roll = self.rng.random()
        if depth == 0 or roll < 0.1:
            return self.constant_or_variable(kind)
        if roll < 0.2:
            return f"({self.condition(depth - 1)} ? {self.value(kind, depth - 1)} : {self.value(kind, depth - 1)})"
        if roll < 0.33:
            other = self.any_kind()
            return _converted(self.value(other, depth - 1), other, kind)
        if roll < 0.38 and self.functions:
            called = self.rng.choice(self.functions)
            arguments = ", ".join(self.value(parameter, 1) for parameter in called.parameters)
            return _converted(f"{called.name}({arguments})", called.result, kind)
        template = self.rng.choice(_float_expressions(kind) if kind in FLOATS else _integer_expressions(kind))
        operands = [self.value(kind, depth - 1) for _ in range(3)]
        return f"({kind})({template.format(*operands)})"

    def condition(self, depth: int) -> str:
        kind = self.any_kind()
        return f"({self.value(kind, depth)} {self.rng.choice(['<', '<=', '==', '!=', '>'])} {self.value(kind, depth)})"

    def statement(self, depth: int) -> str:
        name = self.rng.choice(list(self.variables))
        kind = self.variables[name]
        roll = self.rng.random()
        if depth and roll < 0.2:
            condition = self.condition(1)
            return f"if {condition} {{ {self.statements(2, depth - 1)} }} else {{ {self.statements(1, depth - 1)} }}"
        if depth and roll < 0.35:
            body = self.statements(2, depth - 1)
            leave = f"if {self.condition(1)} {self.rng.choice(['break', 'continue'])};"
            return f"for (u32 i = 0, n = {self.value('u32', 1)} % 6; i < n; i++) {{ {body} {leave} }}"
        if roll < 0.45:
            written, read = (f"own[{self.value('u32', 1)} % 12]" for _ in range(2))
            return f"{written} += {self.value('u32', 1)}; {name} = {_converted(read, 'u32', kind)};"
        return f"{name} = {self.value(kind)};"

    def statements(self, count: int, depth: int) -> str:
        return "\n".join(self.statement(depth) for _ in range(count))

    def private_array(self) -> str:
        return f"{self.rng.choice(['u8', 'i16', 'u32', 'u64'])} own[12] = {{1, 2, 3}};\n"

    def function(self, name: str) -> str:
        result = self.any_kind()
        parameters = [self.any_kind() for _ in range(3)]
        self.variables = {f"p{index}": kind for index, kind in enumerate(parameters)}
        listed = ", ".join(f"{kind} {parameter}" for parameter, kind in self.variables.items())
        body = f"{self.private_array()} {self.statements(2, 1)} return {self.value(result, 2)};"
        self.functions.append(_Function(name, result, parameters))
        return f"static __attribute__((noinline)) {result} {name}({listed}) {{\n{body}\n}}\n"

    def program(self) -> str:
        text = _PRELUDE + "".join(self.function(f"helper{index}") for index in range(self.rng.randrange(3)))
        self.variables = {f"x{index}": self.any_kind() for index in range(OUTPUTS)}
        text += "static inline void lane(const u64 *in, u64 *out, u64 uniform) {\n" + self.private_array()
        for index, (name, kind) in enumerate(self.variables.items()):
            source = f"in[{index}]" if index < INPUTS else f"(uniform >> {index})"
            if kind in FLOATS and index % 2 == 0:  # random bits are seldom a float of ordinary size
                text += f"{kind} {name} = ({kind})(i16){source} / 16;\n"
            else:
                text += f"{kind} {name} = AS({kind}, u{_width(kind)}, {source});\n"
        text += self.statements(10, 2) + "\n"
        for index, (name, kind) in enumerate(self.variables.items()):
            bits = f"BITS({kind}, u{_width(kind)}, {name})" if kind in FLOATS else name
            text += f"out[{index}] = {bits};\n"
        return text + "}\n" + _ENTRIES


def program(seed: int) -> str:
    """The C source of a kernel called k."""
    return _Writer(seed).program()


def inputs(seed: int) -> np.ndarray:
    """Random values for each lane, of which half are made smaller."""
    rng = np.random.default_rng(seed)
    values = rng.integers(0, 1 << 64, (LANES, INPUTS), np.uint64, endpoint=False)
    return values >> rng.choice(np.array([0, 0, 0, 33, 50, 62], np.uint64), values.shape)


def to_assembly(source: str, target: str, level: int, *extra_flags: str) -> str:
    clang = find_toolchain(parse_target(target)).clang
    flags = ["-target", TRIPLE, f"-mcpu={target}", "-mcode-object-version=5", "-nogpulib", "-nostdinc", f"-O{level}"]
    flags += ["-Xclang", "-fdenormal-fp-math-f32=ieee"]  # for gfx803 clang would flush them
    command = [*clang, *_FLAGS, *flags, *extra_flags, "-S", "-o", "-", "-"]
    return subprocess.run(command, input=source, stdout=subprocess.PIPE, text=True, check=True).stdout


def on_the_cpu(source: str, data: np.ndarray, folder: Path, clang: str = "clang-22") -> np.ndarray:
    library = Path(tempfile.mkdtemp(dir=folder)) / "k.so"
    flags = ["-O1", "-fexcess-precision=16", "-shared", "-fPIC"]
    subprocess.run([clang, *_FLAGS, *flags, "-", "-lm", "-o", library], input=source, text=True, check=True)
    result = np.zeros((LANES, OUTPUTS), np.uint64)
    ctypes.CDLL(str(library)).k(ctypes.c_void_p(data.ctypes.data), ctypes.c_void_p(result.ctypes.data))
    return result


def build(seed: int, folder: Path, targets: Sequence[str] = TARGETS) -> gcnasm.CodeObject:
    """A seed's program, compiled for a GPU. Seeds go through the targets and their wave sizes, and then the levels."""
    choices = waves_of(targets)
    turn, choice = divmod(seed, len(choices))
    target, wave_size = choices[choice]
    flags = ["-mwavefrontsize64"] if wave_size == 64 else []
    path = folder / f"random{seed}.s"
    path.write_text(to_assembly(program(seed), target, _OPTIMISATION_LEVELS[turn % len(_OPTIMISATION_LEVELS)], *flags))
    return gcnasm.assemble(path)


def on_the_emulator(code: gcnasm.CodeObject, data: np.ndarray, **options: bool) -> np.ndarray:
    result = np.zeros((LANES, OUTPUTS), np.uint64)
    gcnasm.open_device("emu", **options).load(code)["k"](WORKGROUPS, WORKGROUP_SIZE, (data, result), timeout=60)
    return result


def _problem(seed: int, folder: Path, targets: Sequence[str]) -> str | None:
    """What goes wrong with a seed's program, if anything does."""
    data = inputs(seed)
    try:
        found = on_the_emulator(build(seed, folder, targets), data, check=True)
        expected = on_the_cpu(program(seed), data, folder)
    except (gcnasm.Error, subprocess.CalledProcessError) as error:
        return str(error)
    wrong = np.argwhere(found != expected)
    return f"{len(wrong)} results differ, first at {wrong[0]}" if len(wrong) else None


def main() -> None:
    count = int(sys.argv[1])
    first = int(sys.argv[2]) if len(sys.argv) > 2 else 0
    targets = sys.argv[3:] or TARGETS
    failures = 0
    for seed in range(first, first + count):
        with tempfile.TemporaryDirectory() as folder:
            problem = _problem(seed, Path(folder), targets)
        if problem:
            failures += 1
            print(f"seed {seed}: {problem}", flush=True)
    print(f"{count - failures} of {count} agree")
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
