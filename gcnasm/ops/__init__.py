"""NumPy-level operations that run the kernels in asm/. Each takes `device=`, by default `open_device()`."""

from gcnasm.ops.gemm import sgemm

__all__ = ["sgemm"]
