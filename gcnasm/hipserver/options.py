"""What the server is asked to do, and what it has to say at the end."""

from collections.abc import Callable
from dataclasses import dataclass, field

from gcnasm.diagnostics import Diagnostic
from gcnasm.isa import Target


@dataclass(frozen=True)
class Options:
    """The options of `gcnasm exec`, and how to print."""

    show: Callable[[Diagnostic], None]
    say: Callable[[str], None]  # prints a line that is not a finding
    target: Target | None = None  # None picks one that the program has code for
    cuda_gpu: int | None = None  # the number of the GPU to run on, in place of the CPU
    compute_units: int | None = None
    check: bool = False
    pedantic: bool = False
    shows_all: bool = False  # every finding, and not a few of each kind
    profile: bool = False
    timeout: float | None = None  # seconds, for each launch
    pad: int = 0  # bytes after each allocation that kernels may use unnoticed


@dataclass
class KernelTotals:
    """The profile of all the launches of one kernel that ran without a finding."""

    launches: int = 0
    instructions: int = 0
    bytes_read: int = 0
    bytes_written: int = 0
    bank_conflicts: int = 0


@dataclass
class Summary:
    """What happened in all the processes that were served."""

    processes: int = 0
    launches: int = 0
    faults: int = 0  # launches that did not run to their end
    failed_checks: int = 0  # launches that did, with findings
    findings: int = 0  # that were shown
    hidden_notes: int = 0
    has_timed_events: bool = False
    has_crashed: bool = False  # through a fault of gcnasm's own
    not_shown: dict[str, int] = field(default_factory=dict)  # how many different findings of each rule
    profile: dict[str, KernelTotals] = field(default_factory=dict)  # by the kernel's symbol

    @property
    def has_failed(self) -> bool:
        return bool(self.faults or self.failed_checks or self.has_crashed)
