"""Loads, stores and atomics of every kind, against the manuals' pseudocode."""

import operator
import random
import re

import numpy as np
import pytest

import gcnasm
from tests.emulator.alu_models import joined, parts, signed
from tests.emulator.harness import DWORDS, forms, mnemonics, run_pieces
from tests.support import TARGETS, load_kernel

TRANSFER = re.compile(
    r"(flat|global|scratch|buffer|ds|s|s_buffer|s_scratch)_(load|store|read|write)_([usbi]?)(byte|short|dword|\d+)(?:x(\d+))?(_d16(?:_hi)?)?"
)
ATOMIC = re.compile(r"(flat|global|buffer|s|s_buffer)_atomic_(\w+?)(?:_(b?f\d+))?(_x2)?")
LDS_ATOMIC = re.compile(
    r"(ds)_(?!read|write_b|b?permute|swizzle|condx)([a-z]+|pk_add)(?:_rtn|_src2)?_(bf16|[biuf]\d+)()"
)
# What memory becomes, from what it was and the two data operands.
UPDATES = {
    **{name: lambda old, a, b, f=f: f(old, a) for name, f in {
        "add": operator.add, "pk_add": operator.add, "sub": operator.sub, "and": operator.and_, "or": operator.or_,
        "xor": operator.xor, "min": min, "smin": min, "umin": min, "max": max, "smax": max, "umax": max,
    }.items()},
    **dict.fromkeys(("swap", "wrxchg", "write"), lambda old, a, b: a),
    "rsub": lambda old, a, b: a - old,
    "inc": lambda old, a, b: 0 if old >= a else old + 1,
    "dec": lambda old, a, b: a if old == 0 or old > a else old - 1,
    "cmpswap": lambda old, a, b: a if old == b else old,
    "cmpst": lambda old, a, b: b if old == a else old,
    "mskor": lambda old, a, b: old & ~a | b,
    "wrap": lambda old, a, b: old - a if old >= a else old + b,
}  # fmt: skip


def access(target, name, space, data, result):
    """An instruction whose address is the lane's own 64 bytes. Data and results are register numbers."""
    form = next(one for one in forms(target, name) if not {"tfe", "lds"} & {key for key, value in one.when if value})
    file = "s" if space[:2] in ("s", "s_") else "v"
    sizes = {slot.field: slot.dwords for slot in form.slots}

    def registers(first, *fields):
        count, first = next(sizes[one] for one in fields if one in sizes), first + 32 * (file == "s")
        return f"{file}[{first}:{first + count - 1}]"

    is_atomic, loads = "atomic" in name, re.search("load|read", name)
    if space == "ds":
        operands = [registers(result, "vdst")] if "vdst" in sizes else []
        operands += ["v30", *(registers(data + 4 * n, f"data{n}") for n in (0, 1) if f"data{n}" in sizes)]
        return f"{name} {', '.join(operands)}" + " offset:4" * ("src2" in name)
    if file == "s":
        base, offset = "s[8:11]" if "buffer" in name else "s[8:9]", "s2" if "scratch" in name else "s12"
        return f"{name} {registers(result if loads else data, 'sdata')}, {base}, {offset}"
    value = registers(result, "vdst", "data") if loads else registers(data, "data")
    if space == "buffer":
        return f"{name} {value}, v30, s[8:11], 0 offen"
    address = {"flat": ["v[28:29]"], "global": ["v30", "s[6:7]"], "scratch": ["v31", "off"]}[space]
    operands = [value, *address] if loads and not is_atomic else [address[0], value, *address[1:]]
    return f"{name} {', '.join(operands)}"


def piece(target, name, space):
    """Puts v[4:7] in memory and runs the instruction, with data from v8 and v12 and its result in v16; then reads back."""
    setup = """
        v_lshlrev_b32 v30, 6, v0
        v_mov_b32 v31, 16
        v_mad_u64_u32 v[28:29], vcc, v30, 1, s[6:7]
        s_mov_b64 s[8:9], s[6:7]
        s_mov_b32 s10, 1 << 20
        s_mov_b32 s11, 0x27000
        s_lshl_b32 s12, s2, 6
    """
    line = access(target, name, space, 8, 16)
    if space[:2] in ("s", "s_"):
        setup += "v_mad_u64_u32 v[28:29], vcc, s12, 1, v[28:29]\n"
        copies = "".join(f"v_readfirstlane_b32 s{n + 32}, v{n}\n" for n in (8, 9, 10, 11, 16, 17, 18, 19))
        line = copies + line + "\ns_waitcnt 0\n" + "".join(f"v_mov_b32 v{n}, s{n + 32}\n" for n in range(16, 20))
    space = space if space in ("ds", "scratch") else "flat"
    put, get = (
        ("ds_write_b128", "ds_read_b128") if space == "ds" else (f"{space}_store_dwordx4", f"{space}_load_dwordx4")
    )
    second = "ds_write_b128 v30, v[8:11] offset:16\n" * ("src2" in name)
    return f"{setup}\n{access(target, put, space, 4, 4)}\n{second}{line}\n{access(target, get, space, 4, 4)}"


def transfer(match, rng, target):
    """Memory, data and the old result; then memory and the result afterwards."""
    _, action, sign, unit, count, half = match.groups()
    bits = min(({"byte": 8, "short": 16, "dword": 32}.get(unit) or int(unit)) * int(count or 1), 128)
    memory, data, old = (rng.getrandbits(128) for _ in range(3))
    shift = 16 * (half == "_d16_hi")
    if action in ("store", "write"):
        return (memory, data, 0, old), (memory >> bits << bits | (data >> shift) % (1 << bits), old)
    value = signed(memory, bits) if sign in ("s", "i") else memory % (1 << bits)
    mask = (1 << (16 if half else max(bits, 32))) - 1 << shift
    cleared = 0xFFFFFFFF if target in ("gfx90a", "gfx942") else 0  # they have ECC: see CDNA3 manual 9.1.6
    return (memory, data, 0, old), (memory, old & ~(mask | cleared) | value << shift & mask)


def atomic(match, rng, target):
    _, operation, kind, wide = match.groups()
    kind = kind or f"{'i' if operation in ('smin', 'smax') else 'u'}{64 if wide else 32}"
    width, count = int(kind[-2:]), 1 + kind.endswith("16")

    def bits(values):
        if kind == "bf16":
            return joined((np.array(values, "<f4").view("<u4") >> 16).tolist(), 16)
        return (
            int.from_bytes(np.array(values, f"<f{width // 8}").tobytes(), "little")
            if kind[0] == "f"
            else joined(values, width)
        )

    def draw():
        value = rng.randrange(-3, 4) if "f" in kind else rng.choice([rng.randrange(3), rng.getrandbits(width)])
        return signed(value, width) if kind[0] == "i" else value

    memory, first, second = ([draw() for _ in range(count)] for _ in range(3))
    after = bits(list(map(UPDATES[operation], memory, first, second)))
    data = bits(first) | bits(second) << width if operation == "cmpswap" else bits(first)
    return (bits(memory), data, bits(second), 0), (after, bits(memory) if "_rtn" in match[0] else 0)


def case_of(name):
    for pattern, model in ((TRANSFER, transfer), (ATOMIC, atomic), (LDS_ATOMIC, atomic)):
        if match := pattern.fullmatch(name):
            return match, model
    return None


@pytest.mark.parametrize("is_scalar", [False, True])
@pytest.mark.parametrize("target", TARGETS)
def test_each_access_matches_its_model(target, is_scalar):
    rng = random.Random(0)
    names = [name for name in mnemonics(target) if case_of(name) and name.startswith("s_") == is_scalar]
    cases = [case_of(name) for name in names]
    samples = [[model(match, rng, target) for _ in range(64)] for match, model in cases]
    rows = [[parts(joined(before, 128), 32, DWORDS) for before, _ in some] for some in samples]
    pieces = [piece(target, match[0], match[1]) for match, _ in cases]
    results = run_pieces(target, pieces, rows, one_lane=is_scalar, memory=np.zeros(2048, np.uint32))
    wrong = {
        name: f"{[hex(one) for one in (*before, *expected)]} but {got}"
        for name, some, afters in zip(names, samples, results.tolist(), strict=True)
        for (before, expected), after in zip(some, afters, strict=True)
        if (got := (joined(after[:4], 32), joined(after[12:16], 32))) != expected
    }
    assert len(names) > 10
    assert not wrong, "\n".join(f"{name}: {text}" for name, text in wrong.items())


def test_atomics_are_right_across_threads():

    body = "s_load_dwordx2 s[4:5], s[0:1], 0\nv_mov_b32 v1, 0\ns_waitcnt 0\nglobal_atomic_add v1, v0, s[4:5]\ns_endpgm"
    total = np.zeros(1, np.uint32)
    load_kernel(body, ["int*"], device=gcnasm.open_device("emu", threads=4))(50_000, 64, (total,))
    assert total[0] == 50_000 * sum(range(64))
