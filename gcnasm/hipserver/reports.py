"""Prints findings as they come, each once, and keeps the totals. A program may repeat one mistake a million times."""

import threading
from collections import Counter
from collections.abc import Hashable
from contextlib import suppress

from gcnasm.diagnostics import Diagnostic
from gcnasm.hipserver.options import KernelTotals, Options, Summary
from gcnasm.runtime import LaunchResult

_SHOWN_OF_A_KIND = 3  # in one kernel, or among the calls to one function
_SHOWN_OF_A_RULE = 20


class Reports:
    """What all the served processes share. Any thread may call the methods."""

    def __init__(self, options: Options) -> None:
        self.summary = Summary()
        self._options = options
        self._lock = threading.Lock()
        self._seen: set[Hashable] = set()
        self._shown: Counter[Hashable] = Counter()

    def is_new(self, identity: Hashable) -> bool:
        """Whether something has not been reported yet. From now on it has."""
        with self._lock:
            was_seen = identity in self._seen
            self._seen.add(identity)
        return not was_seen

    def show(self, finding: Diagnostic, subject: str) -> None:
        """Prints a finding, unless there have been enough of its kind. `subject` is its kernel or its HIP function."""
        kind = (finding.rule, finding.variety, subject)
        with self._lock:
            has_room = self._shown[kind] < _SHOWN_OF_A_KIND and self._shown[finding.rule] < _SHOWN_OF_A_RULE
            if has_room or self._options.shows_all:
                self.summary.findings += 1
                self._shown.update([kind, finding.rule])
                with suppress(OSError):  # a closed standard error must not change how the program runs
                    self._options.show(finding)
            else:
                self.summary.not_shown[finding.rule] = self.summary.not_shown.get(finding.rule, 0) + 1

    def say_once(self, line: str) -> None:
        if self.is_new(line):
            with self._lock, suppress(OSError):
                self._options.say(line)

    def count_process(self) -> None:
        with self._lock:
            self.summary.processes += 1

    def count_failed_launch(self, *, has_faulted: bool) -> None:
        with self._lock:
            self.summary.launches += 1
            if has_faulted:
                self.summary.faults += 1
            else:
                self.summary.failed_checks += 1

    def count_launch(self, kernel_name: str, result: LaunchResult) -> None:
        with self._lock:
            self.summary.launches += 1
            self.summary.hidden_notes += result.hidden_notes
            if profile := result.profile:
                totals = self.summary.profile.setdefault(kernel_name, KernelTotals())
                totals.launches += 1
                totals.instructions += profile.instructions
                totals.bytes_read += profile.bytes_read
                totals.bytes_written += profile.bytes_written
                totals.bank_conflicts += profile.bank_conflicts
