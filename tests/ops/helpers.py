"""Devices for the tests of the operations, and the comparison of results."""

import dataclasses

import numpy as np

from gcnasm.emulator import Emulator
from gcnasm.isa import parse_target
from gcnasm.rules import runner
from gcnasm.rules.context import LintContext
from tests import support

TARGETS = (*support.TARGETS, "gfx950", "gfx1030", "gfx1100", "gfx1201")
# Both types where the f16 instructions differ, and one on each of the other targets.
TARGETS_AND_TYPES = [(target, np.float32) for target in TARGETS if target not in ("gfx908", "gfx950")]
TARGETS_AND_TYPES += [(target, np.float16) for target in ("gfx803", "gfx900", "gfx908", "gfx950", "gfx1030", "gfx1201")]


class Strict(Emulator):
    """It lints all that it loads, runs with checks, and notes what it is asked for. `limits` changes its own."""

    def __init__(self, target="gfx906", compute_units=None, check=True, **limits):
        super().__init__(parse_target(target), compute_units, check=check)
        self.changes, self.allocations, self.grids = limits, [], []

    def limits(self, target=None):
        return dataclasses.replace(super().limits(target), **self.changes)

    def empty(self, *args, **kwargs):
        array = super().empty(*args, **kwargs)
        self.allocations.append(array.nbytes)
        return array

    def _load(self, code):
        report = runner.check(LintContext(code.name, code.target, code, None), lambda name: True)
        assert not report.findings and not report.unchecked
        return super()._load(code)

    def dispatch(self, kernel, grid, block, kernarg, **options):
        self.grids.append(grid)
        return super().dispatch(kernel, grid, block, kernarg, **options)


def normal(rng, *shape, dtype=np.float32):
    return rng.standard_normal(shape, np.float32).astype(dtype)


def assert_close(results, expected, tolerance=2e-5):
    for result, wanted in zip(results, expected, strict=True):
        allowed = max(tolerance, float(np.finfo(result.dtype).eps)) * max(np.nan_to_num(abs(wanted)).max(initial=0), 1)
        np.testing.assert_allclose(result, wanted, rtol=0, atol=allowed)
        assert result.shape == wanted.shape
