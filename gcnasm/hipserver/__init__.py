"""A drop-in HIP library, and the server behind it, with which `gcnasm exec` runs a HIP program on the emulator.

    supervisor ─ starts ─► the program ─ libamdhip64.so (native/) ─ socket ─► server ─► functions/ ─► Emulator
        └──────── forks ───────────────────────────────────────────────────────┘

Each process that calls HIP has a `Client`, which is its connection and its memory, and a `Process`, which is all that
HIP knows of it. Only the server imports NumPy and LLVM, so the program starts without waiting for them.
"""

from gcnasm.hipserver.library import library_folder
from gcnasm.hipserver.options import KernelTotals, Options, Summary
from gcnasm.hipserver.supervisor import Outcome, run_program

__all__ = ["KernelTotals", "Options", "Outcome", "Summary", "library_folder", "run_program"]
