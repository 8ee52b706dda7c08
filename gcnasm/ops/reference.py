"""What the operations should give, by NumPy in float64. Layernorm is along the last axis."""

import numpy as np

from gcnasm.runtime.arrays import Array

_ACROSS_CHANNEL = (0, 2, 3)


def _by_channel(*vectors: Array) -> list[Array]:
    return [vector.astype(float).reshape(1, -1, 1, 1) for vector in vectors]


def batchnorm_forward(x: Array, scale: Array, bias: Array, eps: float = 1e-5) -> tuple[Array, Array, Array]:
    x = x.astype(float)
    mean, inv_std = x.mean(_ACROSS_CHANNEL), 1 / np.sqrt(x.var(_ACROSS_CHANNEL) + eps)
    centre, factor, shift = _by_channel(mean, inv_std * scale, bias)
    return (x - centre) * factor + shift, mean, inv_std


def running_statistics(x: Array, mean: Array, variance: Array, momentum: float = 0.1) -> tuple[Array, Array]:
    x = x.astype(float)
    unbiased = x.var(_ACROSS_CHANNEL, ddof=int(x.size > x.shape[1]))
    return mean + momentum * (x.mean(_ACROSS_CHANNEL) - mean), variance + momentum * (unbiased - variance)


def batchnorm_backward(dy: Array, x: Array, scale: Array, mean: Array, inv_std: Array) -> tuple[Array, Array, Array]:
    scale, mean, inv_std = _by_channel(scale, mean, inv_std)
    dy, normalized = dy.astype(float), (x - mean) * inv_std
    dx = scale * inv_std * _projected(dy, normalized, _ACROSS_CHANNEL)
    return dx, (dy * normalized).sum(_ACROSS_CHANNEL), dy.sum(_ACROSS_CHANNEL)


def t5_layernorm(x: Array, weight: Array | float, eps: float = 1e-5) -> tuple[Array, Array]:
    rstd = 1 / np.sqrt(np.square(x.astype(float)).mean(-1) + eps)
    return x * rstd[..., None] * weight, rstd


def layernorm_statistics(x: Array, eps: float = 1e-5) -> tuple[Array, Array]:
    return x.mean(-1, float), 1 / np.sqrt(x.astype(float).var(-1) + eps)


def layernorm_backward(dy: Array, x: Array, weight: Array | float, eps: float = 1e-5) -> tuple[Array, Array, Array]:
    mean, rstd = (one[..., None] for one in layernorm_statistics(x, eps))
    dy, normalized, rows = dy.astype(float), (x - mean) * rstd, tuple(range(x.ndim - 1))
    return rstd * _projected(dy * weight, normalized, (-1,)), (dy * normalized).sum(rows), dy.sum(rows)


def _projected(gradient: Array, normalized: Array, axes: tuple[int, ...]) -> Array:
    """A gradient without the parts that normalizing removes: its mean, and its share along the normalized values."""
    along = (gradient * normalized).mean(axes, keepdims=True)
    result: Array = gradient - gradient.mean(axes, keepdims=True) - normalized * along
    return result
