"""NumPy-level operations that run the kernels in asm/. Each takes `device=`, by default `open_device()`."""

from gcnasm.ops.batchnorm import batchnorm_backward, batchnorm_forward
from gcnasm.ops.gemm import sgemm
from gcnasm.ops.half_gemm import hgemm
from gcnasm.ops.layernorm import layernorm_backward, layernorm_backward_workspace, t5_layernorm
from gcnasm.ops.permutation import transpose

__all__ = [
    "batchnorm_backward",
    "batchnorm_forward",
    "hgemm",
    "layernorm_backward",
    "layernorm_backward_workspace",
    "sgemm",
    "t5_layernorm",
    "transpose",
]
