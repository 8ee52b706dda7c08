"""Spatial batchnorm, by asm/batchnorm_forward.s and batchnorm_backward.s."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gcnasm.diagnostics import LaunchError
from gcnasm.ops.inputs import FLOATS, array_like, array_of, check_updatable, number_of, source_of, vector_of
from gcnasm.ops.library import WAVE, choose_device, kernel, launch, resident
from gcnasm.ops.rows import Matrix, Walk, plan_walk
from gcnasm.runtime import Device, DeviceArray
from gcnasm.runtime.arrays import Array

_CHANNELS = "the channels of x"


def _images(x: ArrayLike) -> Array:
    values = array_of(x, "x", *FLOATS)
    if values.ndim != 4:
        raise LaunchError(f"x must have four axes, N, C, H and W, and has the shape {values.shape}: reshape it")
    return values


def _per_channel(value: ArrayLike, name: str, x: Array) -> Array:
    return source_of(vector_of(value, name, _CHANNELS, x.shape[1:2], FLOATS).astype(np.float32, copy=False))


def _plan(x: Array, device: Device) -> Walk:
    batch, channels, height, width = x.shape
    return plan_walk(Matrix(batch, height * width, x.itemsize, channels), device.limits())


def _partials(walk: Walk, device: Device, floats: int) -> DeviceArray:
    return device.empty((walk.matrix.layers, walk.tiles * walk.parts, floats))


def _finish(walk: Walk, device: Device, source: str, name: str, partials: DeviceArray, rest: Sequence[Any]) -> None:
    channels, count, _ = partials.shape
    launch(kernel(device, source, name, **walk.defines), (channels, 1, 1), WAVE, (count, partials, *rest))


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
    values, device = _images(x), choose_device(device)
    momentum, eps = number_of(momentum, "momentum"), number_of(eps, "eps")
    affine = _per_channel(scale, "scale", values), _per_channel(bias, "bias", values)
    running = {"running_mean": running_mean, "running_var": running_var}
    updated: dict[str, Array] = {}
    for name, given in running.items():
        if given is not None:
            check_updatable(given, name)
            updated[name] = vector_of(given, name, _CHANNELS, values.shape[1:2]).copy()
    y = np.empty(values.shape, values.dtype)
    mean, inv_std = (np.full(values.shape[1], np.nan, np.float32) for _ in range(2))
    if not values.size:
        return y, mean, inv_std

    source, walk, n = "batchnorm_forward", _plan(values, device), values.size // mean.size
    inputs, partials = resident(device, source_of(values)), _partials(walk, device, 3)
    walk.run(device, source, (inputs, partials), "batchnorm_statistics")
    factors = 1 / n, eps, 1 - momentum, momentum, momentum / max(n - 1, 1)
    _finish(walk, device, source, "batchnorm_finish", partials, (mean, inv_std, *map(updated.get, running), *factors))
    walk.run(device, source, (inputs, y, mean, inv_std, *affine), "batchnorm_apply")
    for name, given in running.items():
        if given is not None:
            given[...] = updated[name].reshape(given.shape)
    return y, mean, inv_std


def batchnorm_backward(
    dy: ArrayLike, x: ArrayLike, scale: ArrayLike, mean: ArrayLike, inv_std: ArrayLike, *, device: Device | None = None
) -> tuple[Array, Array, Array]:
    """The gradients dx, dscale and dbias, given dy and what `batchnorm_forward` saved. The last two are float32."""
    values, device = _images(x), choose_device(device)
    gradient, scales = array_like(dy, "dy", values), _per_channel(scale, "scale", values)
    saved = _per_channel(mean, "mean", values), _per_channel(inv_std, "inv_std", values)
    dx = np.empty(values.shape, values.dtype)
    dscale, dbias = (np.zeros(values.shape[1], np.float32) for _ in range(2))
    if values.size:
        source, walk = "batchnorm_backward", _plan(values, device)
        inputs, partials = [resident(device, source_of(one)) for one in (gradient, values)], _partials(walk, device, 2)
        walk.run(device, source, (*inputs, partials, *saved), "batchnorm_sums")
        _finish(walk, device, source, "batchnorm_totals", partials, (dscale, dbias))
        arguments = (*inputs, dx, *saved, scales, dscale, dbias, dbias.size / values.size)
        walk.run(device, source, arguments, "batchnorm_gradient")
    return dx, dscale, dbias
