"""Puts into a block the ops that switch the host's floating-point mode.

An op carries its mode, but the CPU keeps one mode in a register. Between blocks, that is the mode of f32 arithmetic.
"""

from collections.abc import Iterable, Sequence
from itertools import islice

from gcnasm.emulator.backends.cpu.bodies.control import enter_float_mode
from gcnasm.emulator.ir import float_modes, slots
from gcnasm.emulator.ir.float_modes import FloatMode
from gcnasm.emulator.ir.ops import Op, Place
from gcnasm.emulator.semantics import control


def with_float_switches(block: Sequence[Op], fixed_mode: int | None) -> list[Op]:
    """`fixed_mode` is the MODE register, if the kernel never changes its float fields."""
    *body, last = block
    switcher = _Switcher(fixed_mode)
    ops = switcher.through(body)
    if control.unsupported.made(last):
        return [*ops, last]
    ops += switcher.enter(float_modes.SINGLE, last.address)
    return [*ops, last.with_arg("cost", len(ops) + 1)]


class _Switcher:
    """Follows what the host's mode is, from op to op."""

    def __init__(self, fixed_mode: int | None) -> None:
        self._fixed_mode = fixed_mode
        self._current: object = self._setting(float_modes.SINGLE)  # None when it is not known

    def _setting(self, float_mode: FloatMode) -> object:
        """Equal for two modes if they are sure to set the host alike."""
        return float_mode if self._fixed_mode is None else float_mode.setting(self._fixed_mode)

    def enter(self, float_mode: FloatMode, address: int) -> list[Op]:
        if self._setting(float_mode) == self._current:
            return []
        self._current = self._setting(float_mode)
        return [Op(enter_float_mode(float_mode), (), address)]

    def through(self, ops: Iterable[Op]) -> list[Op]:
        result: list[Op] = []
        remaining = iter(ops)
        for op in remaining:
            if control.skip_if_vskip.made(op):  # the mode must be the same after it, whether it skips or not
                result += self.enter(float_modes.SINGLE, op.address)
                skipped = self.through(islice(remaining, op.arg("count")))
                skipped += self.enter(float_modes.SINGLE, op.address)
                result += [op.with_arg("count", len(skipped)), *skipped]
                continue
            if op.type.floats:
                result += self.enter(op.type.floats, op.address)
            result.append(op)
            if self._fixed_mode is None and _writes_mode(op):
                self._current = None
        return result


def _writes_mode(op: Op) -> bool:
    return any(port.place is Place.SCALAR and slot == slots.MODE for port, slot in op.outputs())
