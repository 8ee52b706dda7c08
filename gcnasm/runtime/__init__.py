"""What every device has in common: memory, modules, kernels, launch limits and argument packing.

A device works at two levels. Its `Memory` and its `dispatch` know only addresses and bytes. A `DeviceArray` and the call
of a `Kernel` are their clients, which take Python's values.
"""

from gcnasm.runtime.arrays import Allocation, DeviceArray
from gcnasm.runtime.device import Device, Kernel, Module
from gcnasm.runtime.launch import Launch, LaunchResult, Limits
from gcnasm.runtime.memory import Memory

__all__ = ["Allocation", "Device", "DeviceArray", "Kernel", "Launch", "LaunchResult", "Limits", "Memory", "Module"]
