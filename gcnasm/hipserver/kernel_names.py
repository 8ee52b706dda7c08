"""What reports call a kernel."""

from gcnasm.codeobject import KernelInfo
from gcnasm.codeobject.demangling import demangle, without_parameters

_LONGEST = 120  # characters. A template of rocPRIM's can have thousands


def short_name(kernel: KernelInfo | str) -> str:
    """Its demangled name, or if that is too long, as much of that as identifies it."""
    name = demangle(kernel if isinstance(kernel, str) else kernel.name)
    if len(name) > _LONGEST:
        name = without_parameters(name)
    return name if len(name) <= _LONGEST else f"{name[:_LONGEST]}..."
