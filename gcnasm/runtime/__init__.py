"""What every device has in common: modules, kernels, buffers, launch limits and argument packing."""

from gcnasm.runtime.arrays import Allocation, DeviceArray
from gcnasm.runtime.device import Device, Kernel, Module
from gcnasm.runtime.launch import Launch, LaunchResult, Limits

__all__ = ["Allocation", "Device", "DeviceArray", "Kernel", "Launch", "LaunchResult", "Limits", "Module"]
