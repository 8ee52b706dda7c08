"""What the operations should give, by NumPy in float64. Layernorm is along the last axis."""

import numpy as np

from gcnasm.runtime.arrays import Array

_WITHIN_CHANNEL = (0, 2, 3)  # the axes N, H and W


def batchnorm_forward(x: Array, scale: Array, bias: Array, eps: float = 1e-5) -> tuple[Array, Array, Array]:
    """y, mean and inv_std."""
    x = x.astype(float)
    mean = x.mean(_WITHIN_CHANNEL)
    inv_std = 1 / np.sqrt(x.var(_WITHIN_CHANNEL) + eps)
    y = (x - _by_channel(mean)) * _by_channel(inv_std * scale) + _by_channel(bias)
    return y, mean, inv_std


def running_statistics(x: Array, mean: Array, variance: Array, momentum: float = 0.1) -> tuple[Array, Array]:
    """The running mean and variance after one more batch."""
    x = x.astype(float)
    channels = x.shape[1]
    has_several_values = x.size > channels
    unbiased_variance = x.var(_WITHIN_CHANNEL, ddof=1 if has_several_values else 0)
    new_mean = mean + momentum * (x.mean(_WITHIN_CHANNEL) - mean)
    new_variance = variance + momentum * (unbiased_variance - variance)
    return new_mean, new_variance


def batchnorm_backward(dy: Array, x: Array, scale: Array, mean: Array, inv_std: Array) -> tuple[Array, Array, Array]:
    """dx, dscale and dbias."""
    dy = dy.astype(float)
    normalized = (x - _by_channel(mean)) * _by_channel(inv_std)
    dx = _by_channel(scale) * _by_channel(inv_std) * _projected(dy, normalized, _WITHIN_CHANNEL)
    return dx, (dy * normalized).sum(_WITHIN_CHANNEL), dy.sum(_WITHIN_CHANNEL)


def t5_layernorm(x: Array, weight: Array | float, eps: float = 1e-5) -> tuple[Array, Array]:
    """y and rstd."""
    rstd = 1 / np.sqrt(np.square(x.astype(float)).mean(-1) + eps)
    return x * rstd[..., np.newaxis] * weight, rstd


def layernorm_statistics(x: Array, eps: float = 1e-5) -> tuple[Array, Array]:
    """mean and rstd, as the forward pass would save them."""
    return x.mean(-1, float), 1 / np.sqrt(x.astype(float).var(-1) + eps)


def layernorm_backward(dy: Array, x: Array, weight: Array | float, eps: float = 1e-5) -> tuple[Array, Array, Array]:
    """dx, dweight and dbias."""
    dy = dy.astype(float)
    mean, rstd = (statistic[..., np.newaxis] for statistic in layernorm_statistics(x, eps))
    normalized = (x - mean) * rstd
    dx = rstd * _projected(dy * weight, normalized, axes=(-1,))
    leading_axes = tuple(range(x.ndim - 1))
    return dx, (dy * normalized).sum(leading_axes), dy.sum(leading_axes)


def _by_channel(vector: Array) -> Array:
    """A value for each channel, shaped so that it broadcasts over NCHW."""
    return vector.astype(float).reshape(1, -1, 1, 1)


def _projected(gradient: Array, normalized: Array, axes: tuple[int, ...]) -> Array:
    """A gradient without the parts that normalizing removes: its mean, and its share along the normalized values."""
    along = (gradient * normalized).mean(axes, keepdims=True)
    result: Array = gradient - gradient.mean(axes, keepdims=True) - normalized * along
    return result
