"""Our tables of HIP's interface, against hip-python, which AMD generates from HIP's headers."""

import ctypes

import pytest

import gcnasm.hipserver.functions  # noqa: F401
from gcnasm.hipserver import library_folder, structures
from gcnasm.hipserver.calls import name_of, served
from gcnasm.hipserver.library import function_names
from gcnasm.hipserver.properties import attribute, properties
from gcnasm.hipserver.status import Status
from gcnasm.isa import parse_target
from gcnasm.runtime import Limits
from tests.hipserver.building import needs_x86_linux

pytestmark = needs_x86_linux

VALUES = properties(parse_target("gfx90a:xnack-"), Limits(104, 65536), 5 << 30)


@pytest.fixture
def hip():
    return pytest.importorskip("hip", reason="needs hip-python").hip


def test_every_served_function_is_exported():
    assert served().keys() <= set(map(name_of, function_names()))


def test_statuses_have_hips_numbers(hip):
    assert {status.c_name: status.code for status in Status} == {
        status.c_name: hip.hipError_t[status.c_name].value for status in Status
    }


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (structures.DeviceProperties, "hipDeviceProp_t"),
        (structures.PointerAttributes, "hipPointerAttribute_t"),
        (structures.FunctionAttributes, "hipFuncAttributes"),
        (structures.Copy3D, "hipMemcpy3DParms"),
        (structures.DriverCopy2D, "hip_Memcpy2D"),
        (structures.DriverCopy3D, "HIP_MEMCPY3D"),
        (structures.LaunchConfiguration, "hipLaunchConfig_st"),
        (structures.DriverLaunchConfiguration, "HIP_LAUNCH_CONFIG_st"),
        (structures.LaunchAttribute, "hipLaunchAttribute_st"),
    ],
)
def test_structures_have_hips_sizes(hip, ours, theirs):
    assert ctypes.sizeof(ours) == getattr(hip, theirs)().c_sizeof()


def test_hip_python_reads_the_properties_that_we_write(hip):
    ours = structures.DeviceProperties(
        name=b"x", warpSize=64, multiProcessorCount=7, gcnArchName=b"gfx90a", asicRevision=3
    )
    theirs = hip.hipDeviceProp_t.fromObj(ctypes.addressof(ours))
    assert (theirs.warpSize, theirs.multiProcessorCount, theirs.asicRevision) == (64, 7, 3)
    assert ctypes.sizeof(structures.OldDeviceProperties) == 792  # sizeof(hipDeviceProp_t) with ROCm 5.7's header


def test_attributes_have_hips_numbers(hip):
    expected = {
        "WarpSize": 64,
        "MultiprocessorCount": 104,
        "MaxSharedMemoryPerBlock": 65536,
        "MaxThreadsPerBlock": 1024,
        "MaxGridDimY": 65536,
        "ComputeCapabilityMajor": 9,
        "TotalGlobalMem": (1 << 31) - 1,
        "ManagedMemory": 1,
        "ImageSupport": 0,
        "AmdSpecificEnd": None,
    }
    numbers = hip.hipDeviceAttribute_t
    assert {name: attribute(numbers[f"hipDeviceAttribute{name}"].value, VALUES) for name in expected} == expected
    assert (VALUES["gcnArch"], VALUES["gcnArchName"]) == (910, b"gfx90a:xnack-")


def test_the_library_converts_halves():
    library = ctypes.CDLL(library_folder() / "libamdhip64.so.5")
    widen, narrow = library["__gnu_h2f_ieee"], library["__gnu_f2h_ieee"]
    widen.restype = ctypes.c_float
    narrow.restype = ctypes.c_uint16
    assert (widen(0xC100), narrow(ctypes.c_float(-2.5))) == (-2.5, 0xC100)
