"""Loads, stores and atomics of every kind, against the manuals' pseudocode. Their types are read from their names."""

import random
import re
from functools import partial
from typing import NamedTuple

import numpy as np
import pytest

import gcnasm
from tests.emulator.harness import DWORDS, LANES, forms, operations, register_range, run_pieces
from tests.emulator.register_values import f32, joined, parts, signed, to_bits, unsigned
from tests.support import EVERY_TARGET, load_kernel, waves_of
from tools.generate.coverage import refusals
from tools.opencl import compile_kernel

TRANSFER = re.compile(
    r"(?P<space>flat|global|scratch|buffer|ds|s|s_buffer|s_scratch)_(?P<action>load|store|read|write)"
    r"_(?P<sign>[usbi]?)(?P<unit>byte|short|dword|\d+)(x(?P<count>\d+))?(?P<half>_d16|_d16_hi)?"
)
ATOMIC = re.compile(r"(?P<space>flat|global|buffer|s|s_buffer)_atomic_(?P<update>\w+?)(_(?P<type>b?f\d+|u32))?(_x2)?")
LDS_ATOMIC = re.compile(
    r"(?P<space>ds)_(?!read|write_b|b?permute|swizzle|condx)(?P<update>[a-z]+|pk_add|cond_sub|sub_clamp)(_rtn|_src2)?_(?P<type>bf16|[biuf]\d+)"
)
SCALAR_SPACES = ("s", "s_buffer", "s_scratch")
UNIT_BITS = {"byte": 8, "short": 16, "dword": 32}
D16_CLEARS_OTHER_HALF = ("gfx90a", "gfx942", "gfx950")  # they have ECC: see CDNA3 manual 9.1.6

# Each operand of a case has four VGPRs, from these. A scalar instruction has them in the SGPRs that are 32 higher.
MEMORY = 4
DATA = 8
RESULT = 16
OPERAND_BITS = 128
SGPR_OFFSET = 32

# What memory becomes, from what it was and the two data operands.
UPDATES = {
    **dict.fromkeys(("swap", "wrxchg", "write"), lambda old, a, b: a),
    **dict.fromkeys(("add", "pk_add"), lambda old, a, b: old + a),
    **dict.fromkeys(("min", "smin", "umin", "fmin"), lambda old, a, b: min(old, a)),
    **dict.fromkeys(("max", "smax", "umax", "fmax"), lambda old, a, b: max(old, a)),
    "sub": lambda old, a, b: old - a,
    "rsub": lambda old, a, b: a - old,
    "and": lambda old, a, b: old & a,
    "or": lambda old, a, b: old | a,
    "xor": lambda old, a, b: old ^ a,
    "inc": lambda old, a, b: 0 if old >= a else old + 1,
    "dec": lambda old, a, b: a if old == 0 or old > a else old - 1,
    **dict.fromkeys(("cmpswap", "fcmpswap", "cmpstore"), lambda old, a, b: a if old == b else old),
    **dict.fromkeys(("csub", "sub_clamp"), lambda old, a, b: max(old - a, 0)),
    "cond_sub": lambda old, a, b: old - a if old >= a else old,
    "cmpst": lambda old, a, b: b if old == a else old,
    "mskor": lambda old, a, b: (old & ~a) | b,
    "wrap": lambda old, a, b: old - a if old >= a else old + b,
}

# Every way to address the lane's own 64 bytes, or for a scalar instruction the wave's.
ADDRESSES = """
    v_lshlrev_b32 v30, 6, v0
    v_mov_b32 v31, 16
    v_mad_u64_u32 v[28:29], vcc, v30, 1, s[6:7]
    s_mov_b64 s[8:9], s[6:7]
    s_mov_b32 s10, 1 << 20
    s_mov_b32 s11, {last_of_resource}
    s_lshl_b32 s12, s2, 6
    v_mad_u64_u32 v[28:29], vcc, s12, 1, v[28:29]
"""
RAW_RESOURCES = {
    "gfx10": 0x31016000,
    "gfx11": 0x31004000,
    "gfx12": 0x31004000,
}  # RDNA's last dwords, as Composable Kernel has them


class Before(NamedTuple):
    """A lane's operands, in the order of their registers."""

    memory: int
    data: int
    second_data: int
    result: int


class After(NamedTuple):
    memory: int
    result: int


def access(target, name, space, data, result):
    """An instruction on the lane's own bytes. `data` and `result` are the numbers of their first VGPRs."""
    form = next(form for form in forms(target, name) if not any(dict(form.when).get(bit) for bit in ("tfe", "lds")))
    dwords = {slot.field: slot.dwords for slot in form.slots}
    is_load = re.search("load|read", name)

    if space in SCALAR_SPACES:
        value = register_range("s", (result if is_load else data) + SGPR_OFFSET, dwords["sdata"])
        base = "s[8:11]" if space == "s_buffer" else "s[8:9]"
        offset = "s2" if space == "s_scratch" else "s12"  # which that counts in units of 64 bytes
        return f"{name} {value}, {base}, {offset}"
    if space == "ds":
        operands = ["v30"]
        if "vdst" in dwords:
            operands.insert(0, register_range("v", result, dwords["vdst"]))
        for field, first in (("data0", data), ("data1", data + 4)):
            if field in dwords:
                operands.append(register_range("v", first, dwords[field]))
        second_address = " offset:4" if "src2" in name else ""  # in dwords
        return f"{name} {', '.join(operands)}{second_address}"

    if is_load:
        value = register_range("v", result, dwords.get("vdst") or dwords["data"])
    else:
        value = register_range("v", data, dwords["data"])
    if space == "buffer":
        return f"{name} {value}, v30, s[8:11], {'null' if target.startswith('gfx12') else 0} offen"
    address, *base = {"flat": ["v[28:29]"], "global": ["v30", "s[6:7]"], "scratch": ["v31", "off"]}[space]
    operands = [value, address] if is_load else [address, value]
    return f"{name} {', '.join(operands + base)}"


def piece(target, name, space):
    """Puts the first operand in memory, runs the instruction, and reads memory back."""
    lines = [access(target, name, space, DATA, RESULT)]
    if space in SCALAR_SPACES:
        results = range(RESULT, RESULT + 4)
        reads = [f"v_readfirstlane_b32 s{vgpr + SGPR_OFFSET}, v{vgpr}" for vgpr in (*range(DATA, DATA + 4), *results)]
        writes = [f"v_mov_b32 v{vgpr}, s{vgpr + SGPR_OFFSET}" for vgpr in results]
        lines = [*reads, *lines, "s_waitcnt 0", *writes]
    if "src2" in name:
        lines.insert(0, f"ds_write_b128 v30, {register_range('v', DATA, 4)} offset:16")

    helper = space if space in ("ds", "scratch") else "flat"
    store = "ds_write_b128" if helper == "ds" else f"{helper}_store_dwordx4"
    load = "ds_read_b128" if helper == "ds" else f"{helper}_load_dwordx4"
    put = access(target, store, helper, MEMORY, MEMORY)
    get = access(target, load, helper, MEMORY, MEMORY)
    return "\n".join([ADDRESSES.format(last_of_resource=RAW_RESOURCES.get(target[:5], 0x27000)), put, *lines, get])


def transfer(match, rng, target):
    """Random operands for a load or a store, and what it makes of them."""
    unit_bits = UNIT_BITS.get(match["unit"]) or int(match["unit"])
    bits = min(unit_bits * int(match["count"] or 1), OPERAND_BITS)
    memory, data, old = (rng.getrandbits(OPERAND_BITS) for _ in range(3))
    before = Before(memory, data, 0, old)
    shift = 16 if match["half"] == "_d16_hi" else 0
    if match["action"] in ("store", "write"):
        return before, After(memory - unsigned(memory, bits) + unsigned(data >> shift, bits), old)

    value = signed(memory, bits) if match["sign"] in ("s", "i") else unsigned(memory, bits)
    written_bits = 16 if match["half"] else max(bits, 32)
    written = ((1 << written_bits) - 1) << shift
    cleared = 0xFFFFFFFF if target in D16_CLEARS_OTHER_HALF else 0
    return before, After(memory, (old & ~(written | cleared)) | ((value << shift) & written))


def atomic(match, rng, target):
    """Random operands for an atomic, and what it makes of them."""
    name = match[0]
    update = match["update"]
    if match["type"]:
        kind, width = match["type"][:-2], int(match["type"][-2:])
    else:
        kind = {"smin": "i", "smax": "i", "fmin": "f", "fmax": "f", "fcmpswap": "f"}.get(update, "u")
        width = 64 if name.endswith("_x2") else 32

    def draw():
        if kind in ("f", "bf"):
            return rng.randrange(-3, 4)
        value = rng.choice([rng.randrange(3), rng.getrandbits(width)])
        return signed(value, width) if kind == "i" else value

    def bits_of(numbers):
        if kind == "bf":
            return joined([f32(number) >> 16 for number in numbers], width)
        return joined([to_bits(number, width) for number in numbers] if kind == "f" else numbers, width)

    count = 2 if width == 16 else 1
    memory, first, second = ([draw() for _ in range(count)] for _ in range(3))
    data = bits_of(first + second) if update.endswith("cmpswap") else bits_of(first)
    updated = bits_of(list(map(UPDATES[update], memory, first, second)))
    returned = bits_of(memory) if "_rtn" in name else 0
    return Before(bits_of(memory), data, bits_of(second), 0), After(updated, returned)


class Model(NamedTuple):
    space: str
    sample: partial  # from a random generator and a target to a Before and an After


def model_of_access(name):
    """None if it has none."""
    for pattern, sample in ((TRANSFER, transfer), (ATOMIC, atomic), (LDS_ATOMIC, atomic)):
        if match := pattern.fullmatch(name):
            return Model(match["space"], partial(sample, match))
    return None


@pytest.mark.parametrize(
    ("target", "wave_size", "is_scalar"),
    [
        *((target, lanes, False) for target, lanes in waves_of(EVERY_TARGET)),
        *((target, 64, True) for target in EVERY_TARGET),
    ],
)
@pytest.mark.optimised_handlers
def test_each_access_matches_its_model(target, wave_size, is_scalar):
    rng = random.Random(0)
    models = {
        mnemonic: model_of_access(name)
        for mnemonic, name in operations(target).items()
        if not refusals(target)[mnemonic]
    }
    names = [name for name, model in models.items() if model and name.startswith("s_") == is_scalar]
    pieces = []
    samples = []
    for name in names:
        model = models[name]
        pieces.append(piece(target, name, model.space))
        samples.append([model.sample(rng, target) for _ in range(LANES)])

    rows = [[parts(joined(before, OPERAND_BITS), 32, DWORDS) for before, _ in lanes] for lanes in samples]
    memory = np.zeros(2048, np.uint32)
    results = run_pieces(target, pieces, rows, wave_size=wave_size, one_lane=is_scalar, memory=memory).tolist()

    wrong = {}
    for name, lanes, rows_after in zip(names, samples, results, strict=True):
        for (before, expected), row in zip(lanes, rows_after, strict=True):
            operands = Before(*parts(joined(row, 32), OPERAND_BITS, 4))
            found = After(operands.memory, operands.result)
            if found != expected:
                wrong[name] = f"{before} should give {expected}, not {found}"
    assert len(names) >= 10
    assert not wrong, "\n".join(f"{name}: {text}" for name, text in wrong.items())


def test_atomics_are_right_across_threads():
    body = """
        s_load_dwordx2 s[4:5], s[0:1], 0
        v_mov_b32 v1, 0
        s_waitcnt 0
        global_atomic_add v1, v0, s[4:5]
        s_endpgm
    """
    total = np.zeros(1, np.uint32)
    load_kernel(body, ["int*"], device=gcnasm.open_device("emu", threads=4))(50_000, LANES, (total,))
    assert total[0] == 50_000 * sum(range(LANES))


@pytest.mark.parametrize("target", ["gfx906", "gfx942", "gfx1030", "gfx1201"])
@pytest.mark.parametrize("offset", [1, 2, 3, 4])
def test_an_unaligned_access_to_scratch_stays_in_its_own_lane(target, offset):
    source = """typedef struct __attribute__((packed)) { unsigned word; short half_word; } Loose;
    __kernel void k(__global unsigned char *out, int offset) {
        volatile unsigned char bytes[12];
        for (int i = 0; i < 12; i++) bytes[i] = 0;
        volatile Loose *loose = (volatile Loose *)(bytes + offset);
        loose->word = 0x04030201 * (LANE + 1);
        loose->half_word = loose->word >> 8;
        for (int i = 0; i < 12; i++) out[12 * LANE + i] = bytes[i];
    }"""
    out = np.zeros((64, 12), np.uint8)
    gcnasm.open_device("emu").load(compile_kernel(source, target))["k"](1, 64, (out, offset))
    expected = np.zeros_like(out)
    expected[:, offset : offset + 4] = (0x04030201 * np.arange(1, 65, dtype="<u4")).view(np.uint8).reshape(64, 4)
    expected[:, offset + 4 : offset + 6] = expected[:, offset + 1 : offset + 3]
    np.testing.assert_array_equal(out, expected)
