"""Affine values against plain ones: where the guards hold, every definition gives the same results on both."""

import ctypes
import inspect
import random
from contextlib import suppress
from enum import IntEnum
from typing import get_type_hints

import numpy as np
import pytest

from gcnasm.emulator.backends.cpu import compiler
from gcnasm.emulator.backends.cpu.translator.addresses import AffineLaneContext
from gcnasm.emulator.backends.cpu.translator.affine import NOT_AFFINE, Affine, NotAffine
from gcnasm.emulator.ir import U32, U64, Bool, Function, Int, Pointer, Value
from gcnasm.emulator.ir.ops import LaneContext, Place, Style
from gcnasm.emulator.lowering import lower  # noqa: F401  (it loads every definition)
from gcnasm.emulator.semantics.registry import DEFINITIONS, defined

LANES = 8
ADDRESS_ARITHMETIC = {"v_add_co_u32", "v_lshl_add_u32", "v_or_b32", "v_mad_u32_u24"}
UNIFORM = (0,) * LANES
VARYING = [range(8), range(0, 128, 16), range(0, -32, -4), (0, 4, 0, 4, 260, 264, 260, 264)]
SMALL_CONSTANTS = [1, 2, 4, 15]
LARGER_CONSTANTS = [0x30, 0x400, -16]
EDGES = [0, 1, 2, 8, 64, 1000, 4096, 2**15, 2**16, 2**23, 2**24, 2**31, 2**32, 2**63]
NUDGES = [0, 0, -1, -5, -100, 3, 56]
MOST_INPUTS = 8


class Outcome(IntEnum):
    """What a trial returns. Of several results, the highest counts."""

    GUARD_FAILED = 0
    RIGHT = 1
    WRONG = 2


def _inputs(fn, ports, rng):
    """Each input as an Affine and as a plain value. One varies across the lanes, and the others are the same in all."""
    varying = rng.randrange(len(ports))
    affine = []
    plain = []
    for index, port in enumerate(ports):
        loaded = (fn.arguments[0] + 8 * index).load(U64)
        base = loaded.bit(0) if port.type is Bool else loaded.to(port.type)
        pattern = UNIFORM
        if port.place is Place.NUMBER:
            base = base.like(rng.choice(SMALL_CONSTANTS))
        elif port.place is Place.VECTOR and index == varying:
            pattern = rng.choice(VARYING)
        elif port.place is Place.VECTOR and rng.random() < 0.6:
            base = base.like(rng.choice(SMALL_CONSTANTS + LARGER_CONSTANTS))
        affine.append(Affine.make(base, pattern))
        plain.append(fn.constants(port.type, list(pattern)) + base)
    return affine, plain


def _trial(op_type, name, rng):
    """A function from an array of bases to an Outcome."""
    fn = Function(name, (Pointer,))
    affine_inputs, plain_inputs = _inputs(fn, op_type.inputs, rng)
    affine_results = op_type.compute(None, *affine_inputs)
    plain_results = op_type.compute(None, *plain_inputs)
    if isinstance(plain_results, Value):
        affine_results = [affine_results]
        plain_results = [plain_results]

    outcome = fn.constant(U32, Outcome.GUARD_FAILED)
    for affine, plain in zip(affine_results, plain_results, strict=True):
        guards_hold = fn.constant(Bool, 1)
        for guard in affine.guards.values():
            guards_hold &= guard
        is_wrong = (fn.vector([affine.at(lane) for lane in range(LANES)]) != plain).any()
        verdict = is_wrong.select(outcome.like(Outcome.WRONG), Outcome.RIGHT)
        outcome = outcome.max(guards_hold.select(verdict, Outcome.GUARD_FAILED))
    fn.leave(outcome)
    return fn


def _lane_op_types():
    return [defined(name) for name, definition in DEFINITIONS.items() if definition.style is Style.LANE]


def _attempts_at(op_type):
    if op_type.name in ADDRESS_ARITHMETIC:
        return 12
    is_comparison = [port.place for port in op_type.outputs] == [Place.MASK]
    return 1 if is_comparison else 3


def _trials(seed):
    """Pairs of a definition's name and a trial of it, for those on integers that need no context."""
    for op_type in _lane_op_types():
        if op_type.floats or LaneContext in get_type_hints(DEFINITIONS[op_type.name].body).values():
            continue
        rng = random.Random(f"{seed} {op_type.name}")  # so that a new definition changes no other's trials
        for attempt in range(_attempts_at(op_type)):
            with suppress(NotAffine):
                yield op_type.name, _trial(op_type, f"{op_type.name.replace(':', '.')}.{attempt}", rng)


@pytest.mark.parametrize("seed", range(2))
def test_where_the_guards_hold_the_results_are_right(seed):
    trials = list(_trials(seed))
    library = compiler.Library(compiler.compile_functions([fn for _, fn in trials]))
    rng = random.Random(seed)
    rows = [[(rng.choice(EDGES) + rng.choice(NUDGES)) % 2**64 for _ in range(MOST_INPUTS)] for _ in range(200)]
    bases = np.array(rows, np.uint64)

    shown_right = set()
    for name, fn in trials:
        run = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)(library.address(fn.name))
        outcomes = [run(row.ctypes.data) for row in bases]
        assert Outcome.WRONG not in outcomes, f"{fn.name} is wrong for {rows[outcomes.index(Outcome.WRONG)]}"
        if Outcome.RIGHT in outcomes:
            shown_right.add(name)
    assert len(shown_right) > 100 and shown_right >= ADDRESS_ARITHMETIC


def test_every_definition_gives_affine_values_or_says_that_it_cannot():
    """Any of them may lead to an address. Another exception would stop a launch."""
    rng = random.Random(0)
    for op_type in _lane_op_types():
        for _ in range(4):
            fn = Function("unused", (Pointer,))
            with suppress(NotAffine):
                inputs = _inputs(fn, op_type.inputs, rng)[0] if op_type.inputs else []
                results = op_type.compute(AffineLaneContext(fn, 64, LANES), *inputs)
                results = [results] if len(op_type.outputs) == 1 else results
                assert all(isinstance(result, Affine) for result in results), op_type


def _members(cls):
    """Its public names and its operators."""
    own = {name for base in cls.__mro__ if base is not object for name in [*vars(base), *inspect.get_annotations(base)]}
    operators = {name for name in own if name.startswith("__") and inspect.isfunction(getattr(cls, name, None))}
    return {name for name in own if not name.startswith("_")} | (operators - {"__init__", "__str__"})


def test_every_member_of_a_value_is_implemented_or_declared_not_affine():
    of_values = _members(Int) | _members(Bool)
    assert {"__add__", "select", "trailing_zeros", "width"} <= of_values
    assert of_values - _members(Affine) - set(NOT_AFFINE) == set()
    assert set(NOT_AFFINE) - of_values == set()


def test_the_affine_context_has_all_that_a_definition_may_ask_for():
    assert {name for name in vars(LaneContext) if not name.startswith("_")} == _members(AffineLaneContext)


def test_a_misspelt_name_is_not_taken_for_something_that_is_not_affine():
    fn = Function("unused", (U32,))
    value = Affine.make(fn.arguments[0], range(LANES))
    with pytest.raises(NotAffine):
        value.trailing_zeros()
    with pytest.raises(AttributeError):
        value.trailing_zeroes()
    with pytest.raises(AttributeError):
        AffineLaneContext(fn, 64, LANES).lane_id()
