"""Spatial batchnorm, by asm/batchnorm_forward.s and batchnorm_backward.s."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gcnasm.diagnostics import LaunchError
from gcnasm.ops.inputs import FLOATS, array_like, array_of, check_updatable, kernel_input, number_of, vector_of
from gcnasm.ops.library import choose_device, launch, resident, shipped_kernel
from gcnasm.ops.rows import Matrix, Walk, plan_walk
from gcnasm.runtime import Device, DeviceArray
from gcnasm.runtime.arrays import Array

_FORWARD = "batchnorm_forward"
_BACKWARD = "batchnorm_backward"
# How many floats each workgroup of the first kernel leaves for the second.
_FORWARD_PARTIAL = 3  # a count, a mean and a sum of squares
_BACKWARD_PARTIAL = 2  # its shares of dbias and dscale


def batchnorm_forward(
    x: ArrayLike,
    scale: ArrayLike,
    bias: ArrayLike,
    *,
    running_mean: Array | None = None,
    running_var: Array | None = None,
    momentum: float = 0.1,
    eps: float = 1e-5,
    device: Device | None = None,
) -> tuple[Array, Array, Array]:
    """The training pass on NCHW float32 or float16. It gives y, and each channel's mean and 1 / sqrt(variance + eps).

    The statistics are float32. The running ones are moved in place, by `momentum`, towards the mean and the unbiased
    variance. An empty batch leaves them as they are, and a single value counts as a variance of 0.
    """
    x = _images(x)
    device = choose_device(device)
    momentum = number_of(momentum, "momentum")
    eps = number_of(eps, "eps")
    scale = _channel_input(scale, "scale", x)
    bias = _channel_input(bias, "bias", x)
    new_running_mean = _running_copy(running_mean, "running_mean", x)
    new_running_var = _running_copy(running_var, "running_var", x)

    channels = x.shape[1]
    y = np.empty(x.shape, x.dtype)
    mean = np.full(channels, np.nan, np.float32)
    inv_std = np.full(channels, np.nan, np.float32)
    if not x.size:
        return y, mean, inv_std

    walk = _plan(x, device)
    device_x = resident(device, kernel_input(x))
    partials = _empty_partials(walk, device, _FORWARD_PARTIAL)
    walk.run(device, _FORWARD, (device_x, partials), "batchnorm_statistics")
    channel_size = x.size // channels
    finish_arguments = {
        "mean": mean,
        "inv_std": inv_std,
        "running_mean": new_running_mean,
        "running_var": new_running_var,
        "inverse_n": 1 / channel_size,
        "eps": eps,
        "keep": 1 - momentum,
        "momentum": momentum,
        "take_squares": momentum / max(channel_size - 1, 1),
    }
    _merge_partials(walk, device, _FORWARD, "batchnorm_finish", partials, list(finish_arguments.values()))
    walk.run(device, _FORWARD, (device_x, y, mean, inv_std, scale, bias), "batchnorm_apply")

    for running, new in ((running_mean, new_running_mean), (running_var, new_running_var)):
        if running is not None and new is not None:
            running[...] = new.reshape(running.shape)
    return y, mean, inv_std


def batchnorm_backward(
    dy: ArrayLike, x: ArrayLike, scale: ArrayLike, mean: ArrayLike, inv_std: ArrayLike, *, device: Device | None = None
) -> tuple[Array, Array, Array]:
    """The gradients dx, dscale and dbias, given dy and what `batchnorm_forward` saved. The last two are float32."""
    x = _images(x)
    device = choose_device(device)
    dy = array_like(dy, "dy", x)
    scale = _channel_input(scale, "scale", x)
    mean = _channel_input(mean, "mean", x)
    inv_std = _channel_input(inv_std, "inv_std", x)

    channels = x.shape[1]
    dx = np.empty(x.shape, x.dtype)
    dscale = np.zeros(channels, np.float32)
    dbias = np.zeros(channels, np.float32)
    if not x.size:
        return dx, dscale, dbias

    walk = _plan(x, device)
    device_dy = resident(device, kernel_input(dy))
    device_x = resident(device, kernel_input(x))
    partials = _empty_partials(walk, device, _BACKWARD_PARTIAL)
    walk.run(device, _BACKWARD, (device_dy, device_x, partials, mean, inv_std), "batchnorm_sums")
    _merge_partials(walk, device, _BACKWARD, "batchnorm_totals", partials, (dscale, dbias))
    inverse_n = channels / x.size
    arguments = (device_dy, device_x, dx, mean, inv_std, scale, dscale, dbias, inverse_n)
    walk.run(device, _BACKWARD, arguments, "batchnorm_gradient")
    return dx, dscale, dbias


def _images(x: ArrayLike) -> Array:
    images = array_of(x, "x", *FLOATS)
    if images.ndim != 4:
        raise LaunchError(f"x must have four axes, N, C, H and W, and has the shape {images.shape}: reshape it")
    return images


def _channel_vector(value: ArrayLike, name: str, x: Array, dtypes: tuple[type[Any], ...]) -> Array:
    channels = x.shape[1]
    return vector_of(value, name, "the channels of x", (channels,), dtypes)


def _channel_input(value: ArrayLike, name: str, x: Array) -> Array:
    """An input with a value for each channel, as the float32 that the kernels read."""
    return kernel_input(_channel_vector(value, name, x, FLOATS).astype(np.float32, copy=False))


def _running_copy(running: Array | None, name: str, x: Array) -> Array | None:
    """A contiguous copy of a running statistic, for the kernel to update."""
    if running is None:
        return None
    check_updatable(running, name)
    return _channel_vector(running, name, x, (np.float32,)).copy()


def _plan(x: Array, device: Device) -> Walk:
    """A walk in which each plane is a row, and each channel a layer."""
    batch, channels, height, width = x.shape
    return plan_walk(Matrix(batch, height * width, x.itemsize, layers=channels), device)


def _empty_partials(walk: Walk, device: Device, floats: int) -> DeviceArray:
    """Room for some floats from each workgroup of each channel."""
    return device.empty((walk.matrix.layers, walk.tiles * walk.parts, floats))


def _merge_partials(
    walk: Walk, device: Device, source: str, name: str, partials: DeviceArray, arguments: Sequence[Any]
) -> None:
    """Launches a kernel in which one wave for each channel merges that channel's partial results."""
    channels, partials_per_channel, _ = partials.shape
    kernel = shipped_kernel(device, source, name, **walk.defines)
    launch(kernel, (channels, 1, 1), walk.wave_size, (partials_per_channel, partials, *arguments))
