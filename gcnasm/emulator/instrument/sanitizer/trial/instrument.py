"""`TrialSanitizer`: chooses the ops of a trial, and summarises them for the translator."""

from collections.abc import Iterator, Sequence

from gcnasm.codeobject import KernelInfo
from gcnasm.emulator.backends.cpu.translator.summaries import Summariser, Summary
from gcnasm.emulator.instrument.accesses import ScalarAccess, VectorAccess
from gcnasm.emulator.instrument.interface import LaunchContext, Session, Site
from gcnasm.emulator.instrument.paths import Paths
from gcnasm.emulator.instrument.sanitizer.lds import LdsUse
from gcnasm.emulator.instrument.sanitizer.sanitizer import Sanitizer
from gcnasm.emulator.instrument.sanitizer.trial import marks
from gcnasm.emulator.instrument.sanitizer.trial.awaited_loads import possibly_unawaited
from gcnasm.emulator.instrument.sanitizer.trial.relevance import RegisterEffect, register_effects
from gcnasm.emulator.instrument.sanitizer.trial.session import TrialSession
from gcnasm.emulator.instrument.sanitizer.trial.summary import summarise
from gcnasm.emulator.ir.ops import Op
from gcnasm.emulator.lowering import LoweredKernel
from gcnasm.isa import Direction, Instruction
from gcnasm.runtime import Launch


def can_be_tried(kernel: KernelInfo, launch: Launch) -> bool:
    """What goes to a printf buffer is printed in the order in which it came."""
    return not kernel.has_printf_buffer and not launch.is_cooperative and launch.group_count <= marks.MOST_GROUPS


class TrialSanitizer(Sanitizer):
    """The instrument with which a checked launch begins."""

    def __init__(self, lowered: LoweredKernel) -> None:
        super().__init__(lowered)
        self._followed = 0  # the registers whose loads are
        self._updated_buffers: set[str] = set()  # the names of those that a launch has both read and written
        self._effects: dict[int, RegisterEffect] = {}  # by address, for the code that had been reached when last asked

    def begin(self, context: LaunchContext) -> Session:
        return TrialSession(context, self._updated_buffers)

    @property
    def summariser(self) -> Summariser:
        return self._summarise

    def _summarise(self, ops: Sequence[Op], body: range) -> Summary:
        if len(self._effects) < len(self._surveyed):
            self._effects = register_effects(Paths(self.lowered, sorted(self._surveyed)), self._uses_at)
        return summarise(ops, body, self._effects)

    def _survey(self, paths: Paths) -> None:
        super()._survey(paths)
        self._followed |= possibly_unawaited(self.lowered, paths, self._uses_at)

    def _follows_load(self, inst: Instruction) -> bool:
        """VSKIP may skip any instruction, and then the dataflow's counts are wrong."""
        return bool(inst.writes & self._followed) or self.lowered.survey.may_skip

    def _scalar_checks(self, site: Site, access: ScalarAccess) -> Iterator[Op]:
        kind = _kind_of(access.direction, returns=bool(site.inst.writes))
        yield site.op(marks.mark_scalar_access(kind), access.address, access.offset, access.size)

    def _vector_check(self, site: Site, access: VectorAccess, use: LdsUse, data: tuple[int, int]) -> Op:
        mark = marks.mark_vector_access(use, _kind_of(access.direction, returns=bool(site.inst.writes)))
        dword_stride = self.lowered.constant(4) if access.dword_stride is None else access.dword_stride
        return site.op(mark, access.address, access.moved, *data, dword_stride)


def _kind_of(direction: Direction, *, returns: bool) -> marks.Touch:
    if direction is Direction.LOAD:
        return marks.Touch.READ
    return marks.Touch.UPDATE if direction is Direction.ATOMIC and not returns else marks.Touch.WRITE
