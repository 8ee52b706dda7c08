"""Every lane handler on Affine values against itself on plain ones: where the guards hold, the results are the same."""

import ctypes
import random
from contextlib import suppress

import numpy as np
import pytest

from gcnasm.emulator.backends.cpu import compiler
from gcnasm.emulator.backends.cpu.translator.affine import Affine, NotAffine
from gcnasm.emulator.ir import U32, U64, Bool, Function, Pointer, Value
from gcnasm.emulator.ir.ops import LaneContext, Place, Style
from gcnasm.emulator.lowering import lower  # noqa: F401  (it loads every definition)
from gcnasm.emulator.semantics.registry import DEFINITIONS, defined

LANES = 8
ADDRESS_ARITHMETIC = {"v_add_co_u32", "v_lshl_add_u32", "v_or_b32", "v_mad_u32_u24"}
PATTERNS = [(0,) * 8, range(8), range(0, 128, 16), range(0, -32, -4), (0, 4, 0, 4, 260, 264, 260, 264)]
EDGES = [0, 1, 2, 8, 64, 1000, 4096, 2**15, 2**16, 2**23, 2**24, 2**31, 2**32, 2**63]


def _inputs(fn, ports, rng):
    """Each input both ways. One varies across the lanes, and the others are constants or the same in all."""
    varying, pairs = rng.randrange(len(ports)), []
    for index, port in enumerate(ports):
        loaded = (fn.arguments[0] + 8 * index).load(U64)
        base = loaded & 1 != 0 if port.type is Bool else loaded.to(port.type)
        pattern = list(rng.choice(PATTERNS[1:]) if index == varying and port.place is Place.VECTOR else PATTERNS[0])
        if port.place is Place.NUMBER or (index != varying and port.place is Place.VECTOR and rng.random() < 0.6):
            base = base.like(rng.choice([1, 2, 4, 15] + [0x30, 0x400, -16] * (port.place is Place.VECTOR)))
        pairs.append((Affine.make(base, pattern), fn.constants(port.type, pattern) + base))
    return zip(*pairs, strict=True)


def _trial(step, name, rng):
    """A function that gives 0 if a guard fails, 1 if all is well, and 2 if a result is wrong."""
    fn = Function(name, (Pointer,))
    affine, plain = _inputs(fn, step.inputs, rng)
    found, expected = step.compute(None, *affine), step.compute(None, *plain)
    outcome = fn.constant(U32, 0)
    for ours, theirs in [(found, expected)] if isinstance(expected, Value) else zip(found, expected, strict=True):
        holds = fn.constant(Bool, 1)
        for guard in ours.guards.values():
            holds &= guard
        is_wrong = (fn.vector([ours.at(lane) for lane in range(LANES)]) != theirs).any()
        outcome = outcome.max(holds.select(1 + is_wrong.to(U32), 0))
    fn.leave(outcome)
    return fn


@pytest.mark.parametrize("seed", range(2))
def test_where_the_guards_hold_the_results_are_right(seed):
    trials = []
    for name, (style, body, _) in DEFINITIONS.items():
        step = defined(name)
        rng = random.Random(f"{seed} {name}")  # so that a new definition changes no other's trials
        if style is Style.LANE and step.floats is None and LaneContext not in body.__annotations__.values():
            for attempt in range(12 if name in ADDRESS_ARITHMETIC else 1 if "cmp" in name else 3):
                with suppress(NotAffine):
                    trials.append(_trial(step, f"{name.replace(':', '.')}.{attempt}", rng))
    library, passed = compiler.Library(compiler.compile_functions(trials)), set()
    bases = [
        [(rng.choice(EDGES) + rng.choice([0, 0, -1, -5, -100, 3, 56])) % 2**64 for _ in range(8)] for _ in range(200)
    ]
    for fn in trials:
        run = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)(library.address(fn.name))
        outcomes = [run(row.ctypes.data) for row in np.array(bases, np.uint64)]
        assert 2 not in outcomes, f"{fn.name} is wrong for {bases[outcomes.index(2)]}"
        passed |= {fn.name.partition(".")[0]} if 1 in outcomes else set()
    assert len(passed) > 100 and passed >= ADDRESS_ARITHMETIC
