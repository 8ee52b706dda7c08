"""A pytest plugin that repeats each plain launch of the CPU emulator on a CUDA GPU, at the same addresses.

    pytest -p tests.support.beside_cuda tests/emulator

The GPU's results take the place of the CPU's, so the tests judge those. The summary lists each launch whose memory or
whose fault differs, apart from the bits of NaNs.
"""

import re
from collections import Counter
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest

import gcnasm
from gcnasm.emulator.machine.device import _EmulatedCode
from tests.emulator import harness, test_worked_examples

_MOST_BYTES = 64 << 20  # a launch with more memory is passed over
_MOST_PIECES = 40  # in one kernel. NVIDIA's compiler would take minutes for a thousand
_TIMEOUT = 10  # seconds
_REFUSED = re.compile("_fork|_isfirst|s_get_barrier_state")  # one such example would spoil its neighbours' kernel
_ON_THE_CPU = _EmulatedCode.run


def differing_dwords(a, b):
    """Their indices. Two NaNs are alike, as f16, bf16, f32 or f64."""
    a, b = (np.frombuffer(bytes(each).ljust(-(-each.size // 8) * 8, b"\0"), np.uint8) for each in (a, b))
    is_alike = a.view(np.uint16) == b.view(np.uint16)
    for bits, infinity in ((np.uint16, 0x7C00), (np.uint32, 0x7F800000), (np.uint64, 0x7FF << 52)):
        magnitude = bits(np.iinfo(bits).max >> 1)
        both_nan = ((a.view(bits) & magnitude) > infinity) & ((b.view(bits) & magnitude) > infinity)
        is_alike |= np.repeat(both_nan, np.dtype(bits).itemsize // 2)
    return np.flatnonzero(~is_alike.reshape(-1, 2).all(axis=1))


def _outcome(run):
    try:
        return run()
    except gcnasm.Error as error:
        return error


def _on_the_gpu(loaded, kernel, launch, before):
    """The launch's result or its error, and each region's bytes afterwards."""
    device = gcnasm.open_device("cuda", target=loaded._device.target)
    with mock.patch.object(device.space, "_take_room", return_value=loaded._image.address):
        twin = device._load(loaded.code)
    for region, data in before:
        if region.address == loaded._image.address:
            if part := region.writable:
                device.memory.write(region.address + part.start, data[part.start : part.stop])
            continue
        skew = region.address % 256
        copy = device.space.new_memory(skew + data.size).part(skew, data.size)
        copy.write(0, data)
        with mock.patch.object(device.space, "_take_room", return_value=region.address):
            device.space.map(region.name, copy, writable=region.writable)
    result = _outcome(lambda: twin.run(kernel, replace(launch, timeout=launch.timeout or _TIMEOUT)))
    after = [device.space.owner_of_slot(region.address).data[:] for region, _ in before]
    device.space._finish_unmapping = lambda: None  # the addresses were not this space's to give back
    return result, after


def _compared(loaded, kernel, launch, note):
    regions = loaded._device.space.regions()
    is_plain = not (loaded._device.check or launch.trace or launch.profile or launch.is_cooperative)
    if not is_plain or sum(region.data.size for region in regions) > _MOST_BYTES:
        return _ON_THE_CPU(loaded, kernel, launch)
    before = [(region, region.data.copy()) for region in regions]
    same_launch = replace(launch, kernarg=launch.kernarg.copy())
    on_cpu = _outcome(lambda: _ON_THE_CPU(loaded, kernel, launch))
    on_gpu, after = _on_the_gpu(loaded, kernel, same_launch, before)

    cpu_says, gpu_says = (
        str(each).partition("\n")[0] if isinstance(each, Exception) else "" for each in (on_cpu, on_gpu)
    )
    if "CUDA GPU" in gpu_says:
        note("refused", gpu_says)
    elif cpu_says != gpu_says:
        note("another fault", f"CPU: {cpu_says}; GPU: {gpu_says}")
    elif cpu_says:
        note("the same fault")
    else:
        _take_results(regions, after, note)
    if cpu_says:
        raise on_cpu
    return on_cpu


def _take_results(regions, after, note):
    differences = []
    for region, data in zip(regions, after, strict=True):
        part = slice(region.writable.start, region.writable.stop)
        if (dwords := differing_dwords(region.data[part], data[part])).size:
            cpu, gpu = (each[part][4 * dwords[0] :][:4][::-1].tobytes().hex() for each in (region.data, data))
            differences.append(f"{dwords.size} dwords of {region.name}, from {dwords[0]}: CPU {cpu}, GPU {gpu}")
        if region.writable:
            region.data[part] = data[part]
    note("other results" if differences else "the same results", "; ".join(differences))


@pytest.fixture(autouse=True)
def beside_cuda(request, monkeypatch):
    def note(kind, detail=""):
        request.node.user_properties.append((kind, detail))

    if request.function is test_worked_examples.test_worked_examples:
        runnable = [example for example in test_worked_examples.EXAMPLES if not _REFUSED.search(example.code)]
        monkeypatch.setattr(test_worked_examples, "EXAMPLES", runnable)
    monkeypatch.setattr(harness, "MOST_PIECES", _MOST_PIECES)
    with mock.patch.object(_EmulatedCode, "run", lambda *launch: _compared(*launch, note)):
        yield


def pytest_terminal_summary(terminalreporter):
    counts = Counter()
    for report in (*terminalreporter.stats.get("passed", ()), *terminalreporter.stats.get("failed", ())):
        counts.update(kind for kind, _ in report.user_properties)
        for kind, detail in {kind: detail for kind, detail in report.user_properties if detail}.items():
            terminalreporter.write_line(f"{kind}: {report.nodeid}: {detail}")
    terminalreporter.write_line(
        "launches beside CUDA: " + ", ".join(f"{count} {kind}" for kind, count in counts.items())
    )
