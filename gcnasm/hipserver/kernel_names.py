"""What reports call a kernel."""

from gcnasm.codeobject import KernelInfo
from gcnasm.codeobject.demangling import demangle, without_parameters

# In characters. A template of rocPRIM's can have thousands.
_SHORT = 120
_LONG = 1000


def short_name(kernel: KernelInfo | str) -> str:
    return _shortened(kernel if isinstance(kernel, str) else kernel.name, _SHORT)


def long_name(symbol: str) -> str:
    return _shortened(symbol, _LONG)


def _shortened(symbol: str, length: int) -> str:
    """The demangled name. If that is too long it loses its parameters, and then its end."""
    name = demangle(symbol)
    if len(name) > length:
        name = without_parameters(name)
    return name if len(name) <= length else f"{name[:length]}..."
