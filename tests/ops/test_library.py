"""The modules of the shipped kernels belong to their device."""

import gc
import weakref

import numpy as np

import gcnasm
from gcnasm import ops


def test_a_device_loads_each_kernel_once_and_its_modules_end_with_it():
    device = gcnasm.open_device("emu")
    x = np.ones((2, 2), np.float32)
    ops.sgemm(x, x, device=device)
    (module,) = device.module_cache.values()
    ops.sgemm(x, x, device=device)
    assert list(device.module_cache.values()) == [module]

    references = [weakref.ref(device), weakref.ref(module)]
    del device, module
    gc.collect()
    assert [reference() for reference in references] == [None, None]
