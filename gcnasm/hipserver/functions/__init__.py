"""The HIP functions that are served, a module for each part of the interface. calls.py says how one is written.

Statuses follow the same function in clr's hipamd/src of ROCm 6.2, and "HIP API 7.0 changes" in HIP's manual.
"""

from gcnasm.hipserver.functions import contexts, copies, devices, kernels, launches, memory, modules, pointers, streams

__all__ = ["contexts", "copies", "devices", "kernels", "launches", "memory", "modules", "pointers", "streams"]
