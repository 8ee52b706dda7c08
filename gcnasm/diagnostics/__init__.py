"""What gcnasm tells its users: origins, diagnostics, errors, and their rendering."""

from gcnasm.diagnostics.errors import (
    ArgumentTypeWarning,
    AssemblyError,
    CodeObjectError,
    Error,
    KernelFault,
    LaunchError,
    PortError,
    UsageError,
)
from gcnasm.diagnostics.model import Diagnostic, Fix, Here, Note, Origin, Report, Severity, Unchecked, fold
from gcnasm.diagnostics.render import one_line, printable, render
from gcnasm.diagnostics.wording import did_you_mean, join, plural

__all__ = [
    "ArgumentTypeWarning",
    "AssemblyError",
    "CodeObjectError",
    "Diagnostic",
    "Error",
    "Fix",
    "Here",
    "KernelFault",
    "LaunchError",
    "Note",
    "Origin",
    "PortError",
    "Report",
    "Severity",
    "Unchecked",
    "UsageError",
    "did_you_mean",
    "fold",
    "join",
    "one_line",
    "plural",
    "printable",
    "render",
]
