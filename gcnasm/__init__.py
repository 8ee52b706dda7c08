"""Check, assemble and run AMD GPU assembly kernels.

Names are imported on first use, so that linting loads neither NumPy nor llvmlite.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from gcnasm.version import __version__

if TYPE_CHECKING:
    from gcnasm.api.building import assemble
    from gcnasm.api.devices import open_device
    from gcnasm.api.linting import lint
    from gcnasm.api.porting import port
    from gcnasm.codeobject import CodeObject, read, read_all
    from gcnasm.diagnostics import (
        ArgumentTypeWarning,
        AssemblyError,
        Diagnostic,
        Error,
        KernelFault,
        LaunchError,
        PortError,
        Report,
        UsageError,
    )

# The module that defines each public name.
_MODULES = {
    "gcnasm.api.building": ("assemble",),
    "gcnasm.api.devices": ("open_device",),
    "gcnasm.api.linting": ("lint",),
    "gcnasm.api.porting": ("port",),
    "gcnasm.codeobject": ("CodeObject", "read", "read_all"),
    "gcnasm.diagnostics": (
        "ArgumentTypeWarning",
        "AssemblyError",
        "Diagnostic",
        "Error",
        "KernelFault",
        "LaunchError",
        "PortError",
        "Report",
        "UsageError",
    ),
}

__all__ = [
    "ArgumentTypeWarning",
    "AssemblyError",
    "CodeObject",
    "Diagnostic",
    "Error",
    "KernelFault",
    "LaunchError",
    "PortError",
    "Report",
    "UsageError",
    "__version__",
    "assemble",
    "lint",
    "open_device",
    "port",
    "read",
    "read_all",
]


def __getattr__(name: str) -> object:
    if name == "ops":
        return import_module("gcnasm.ops")
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(module), name)
    raise AttributeError(f"module 'gcnasm' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
