"""Other libraries' arrays on the emulator. hip_scenarios.py has them on HIP."""

import gc
import weakref

import numpy as np
import pytest

import gcnasm
from tests.runtime.producers import Interfaced, OldTensor, Tensor
from tests.support import load_kernel


@pytest.fixture(scope="module")
def store_seven():
    body = "s_load_dwordx2 s[0:1], s[0:1], 0\nv_mov_b32 v1, 7\ns_waitcnt 0\nglobal_store_dword v0, v1, s[0:1]\ns_endpgm"
    kernel = load_kernel(body, ["int*"])
    return lambda value: kernel(1, 1, (value,))


@pytest.mark.parametrize("kind", [Tensor, OldTensor])
def test_a_cpu_tensor_gets_its_results_and_is_released(kind, store_seven):
    data = np.zeros((2, 2), np.int32)
    store_seven(kind(data[1]))
    assert data.tolist() == [[0, 0], [7, 0]]
    alive = weakref.ref(data)
    del data
    gc.collect()
    assert alive() is None


def test_a_read_only_tensor_stays_so(store_seven):
    data = np.zeros(1, np.int32)
    frozen = data.view()
    frozen.flags.writeable = False
    immutable = OldTensor(data)
    immutable.__array_interface__ = frozen.__array_interface__
    for tensor in (Tensor(frozen), immutable):
        with pytest.raises(gcnasm.KernelFault, match="read-only"):
            store_seven(tensor)
    assert data[0] == 0


class Copying(Tensor):
    def __dlpack__(self, **how):
        return super().__dlpack__(**how | {"copy": True})


@pytest.mark.parametrize(
    ("value", "words"),
    [
        (OldTensor(np.zeros(4, np.int32)[::2]), "not contiguous"),
        (Copying(np.zeros(4, np.int32)), "gives a copy"),
        (Tensor(np.zeros(4, np.int32), device=(2, 3)), "CUDA GPU 3"),
        (Interfaced(4096), "another device"),
    ],
)
def test_what_cannot_be_shared_is_refused(value, words, store_seven):
    with pytest.raises(gcnasm.LaunchError, match=words):
        store_seven(value)
