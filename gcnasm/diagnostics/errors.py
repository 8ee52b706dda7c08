"""Every exception that gcnasm raises on purpose."""

from collections.abc import Iterable

from gcnasm.diagnostics.model import Diagnostic
from gcnasm.diagnostics.render import render


class Error(Exception):
    """The base of every gcnasm error."""


class UsageError(Error):
    """An option makes no sense, or a file cannot be read or written."""


class LaunchError(Error):
    """A load or launch was refused before anything ran."""


class CodeObjectError(LaunchError):
    """A file is not a code object that can be read."""


class UnreadableBinary(UsageError, CodeObjectError):
    """A binary's file is missing, or cannot be opened. That refuses a load too, so it is both kinds of error."""


class DiagnosedError(Error):
    """An error that points at source lines, through `.diagnostics`."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = list(diagnostics)
        super().__init__(self.diagnostics)

    def __str__(self) -> str:
        return "\n\n".join(map(render, self.diagnostics))


class AssemblyError(DiagnosedError):
    """A source does not build."""


class PortError(DiagnosedError):
    """A source cannot be rewritten for another target. There is a diagnostic for each reason."""


class KernelFault(DiagnosedError):
    """A running kernel made a bad access, failed a check or ran out of time."""


class ArgumentTypeWarning(UserWarning):
    """An argument has another type than the kernel declares. The launch goes ahead with its bytes as they are."""
