"""The many ways to launch a kernel."""

import ctypes
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from gcnasm.hipserver.calls import Dim3, Pointer, Size, Unsigned, serves
from gcnasm.hipserver.launching import Shape, launch, refused
from gcnasm.hipserver.process import Process
from gcnasm.hipserver.properties import GRID
from gcnasm.hipserver.status import Status, invalid_value
from gcnasm.hipserver.structures import DriverLaunchConfiguration, LaunchAttribute, LaunchConfiguration
from gcnasm.runtime.launch import Size3, format_shape

_COOPERATIVE = 2  # hipLaunchAttributeCooperative
_MOST_ATTRIBUTES = 64


@contextmanager
def _recorded(process: Process, start_handle: int, stop_handle: int) -> Iterator[None]:
    """Records either event, unless it is null, around a launch."""
    start, stop = (process.events.get(handle) if handle else None for handle in (start_handle, stop_handle))
    start_time = time.perf_counter()
    yield
    if start:
        start.time = start_time
    if stop:
        stop.time = time.perf_counter()


# ---- By a kernel's stub ----


@serves("hipLaunchKernel")
def launch_stub(
    process: Process, stub: Pointer, grid: Dim3, block: Dim3, parameters: Pointer, lds: Size, stream: Pointer
) -> None:
    launch(process, process.loader.kernel(stub), Shape(grid, block, lds), stream, parameters)


@serves("hipExtLaunchKernel")
def launch_stub_with_events(
    process: Process,
    stub: Pointer,
    grid: Dim3,
    block: Dim3,
    parameters: Pointer,
    lds: Size,
    stream: Pointer,
    start: Pointer,
    stop: Pointer,
) -> None:
    with _recorded(process, start, stop):
        launch_stub(process, stub, grid, block, parameters, lds, stream)


@serves("hipLaunchCooperativeKernel")
def launch_stub_cooperatively(
    process: Process, stub: Pointer, grid: Dim3, block: Dim3, parameters: Pointer, lds: Unsigned, stream: Pointer
) -> None:
    launch(process, process.loader.kernel(stub), Shape(grid, block, lds, is_cooperative=True), stream, parameters)


def _configured(process: Process, configuration: Any) -> Shape:
    if configuration.attribute_count > _MOST_ATTRIBUTES:
        raise invalid_value(f"was given {configuration.attribute_count:,} attributes; the limit is {_MOST_ATTRIBUTES}")
    is_cooperative = False
    for index in range(configuration.attribute_count):
        address = configuration.attributes + index * ctypes.sizeof(LaunchAttribute)
        attribute = process.client.read_structure(address, LaunchAttribute)
        if attribute.id == _COOPERATIVE:
            is_cooperative = attribute.value[0] != 0
    return Shape(tuple(configuration.grid), tuple(configuration.block), configuration.dynamic_lds, None, is_cooperative)


@serves("hipLaunchKernelExC")
def launch_stub_as_configured(process: Process, address: Pointer, stub: Pointer, parameters: Pointer) -> None:
    configuration = process.client.read_structure(address, LaunchConfiguration)
    launch(process, process.loader.kernel(stub), _configured(process, configuration), configuration.stream, parameters)


@serves("hipLaunchByPtr")
def launch_stub_with_buffer(process: Process, stub: Pointer, address: Pointer, extra: Pointer) -> None:
    """The library has gathered the configuration and the arguments. Its structure begins as hipLaunchConfig_t does."""
    configuration = process.client.read_structure(address, LaunchConfiguration)
    shape = Shape(tuple(configuration.grid), tuple(configuration.block), configuration.dynamic_lds)
    launch(process, process.loader.kernel(stub), shape, configuration.stream, parameters=0, extra=extra)


# ---- By a module's function ----


def _launch_function(process: Process, function: int, shape: Shape, stream: int, parameters: int, extra: int) -> None:
    launch(process, process.loader.functions.get(function), shape, stream, parameters, extra)


@serves("hipModuleLaunchKernel")
def launch_function(
    process: Process,
    function: Pointer,
    grid_x: Unsigned,
    grid_y: Unsigned,
    grid_z: Unsigned,
    block_x: Unsigned,
    block_y: Unsigned,
    block_z: Unsigned,
    lds: Unsigned,
    stream: Pointer,
    parameters: Pointer,
    extra: Pointer,
) -> None:
    grid = (grid_x, grid_y, grid_z)
    if grid_x > GRID[0] or grid_y > GRID[1] or grid_z > GRID[2]:
        why = f"the grid is {format_shape(grid)} workgroups, and the limit is {format_shape(GRID)}"
        raise refused(process.loader.functions.get(function), Status.INVALID_VALUE, why)
    _launch_function(process, function, Shape(grid, (block_x, block_y, block_z), lds), stream, parameters, extra)


@serves("hipModuleLaunchCooperativeKernel")
def launch_function_cooperatively(
    process: Process,
    function: Pointer,
    grid_x: Unsigned,
    grid_y: Unsigned,
    grid_z: Unsigned,
    block_x: Unsigned,
    block_y: Unsigned,
    block_z: Unsigned,
    lds: Unsigned,
    stream: Pointer,
    parameters: Pointer,
) -> None:
    shape = Shape((grid_x, grid_y, grid_z), (block_x, block_y, block_z), lds, is_cooperative=True)
    _launch_function(process, function, shape, stream, parameters, extra=0)


@serves("hipDrvLaunchKernelEx")
def launch_function_as_configured(
    process: Process, address: Pointer, function: Pointer, parameters: Pointer, extra: Pointer
) -> None:
    configuration = process.client.read_structure(address, DriverLaunchConfiguration)
    _launch_function(process, function, _configured(process, configuration), configuration.stream, parameters, extra)


@serves("hipExtModuleLaunchKernel", "hipHccModuleLaunchKernel")
def launch_work_items(
    process: Process,
    function: Pointer,
    items_x: Unsigned,
    items_y: Unsigned,
    items_z: Unsigned,
    block_x: Unsigned,
    block_y: Unsigned,
    block_z: Unsigned,
    lds: Size,
    stream: Pointer,
    parameters: Pointer,
    extra: Pointer,
    start: Pointer,
    stop: Pointer,
) -> None:
    """Its grid counts work-items, and need not be a multiple of the block."""
    work_items = (items_x, items_y, items_z)
    block = (block_x, block_y, block_z)
    if 0 in block and 0 not in work_items:
        kernel = process.loader.functions.get(function)
        raise refused(kernel, Status.INVALID_CONFIGURATION, f"the block is {format_shape(block)}")
    with _recorded(process, start, stop):
        shape = Shape(_in_blocks(work_items, block), block, lds, work_items)
        _launch_function(process, function, shape, stream, parameters, extra)


def _in_blocks(work_items: Size3, block: Size3) -> Size3:
    x, y, z = (-(-items // max(size, 1)) for items, size in zip(work_items, block, strict=True))
    return x, y, z
