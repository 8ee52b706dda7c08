"""Kernel signatures: `.kernel` to `.end_kernel`, lowered to plain LLVM source. docs/sources.md gives the syntax."""

from gcnasm.frontend.signatures.signature import DECLARATIONS, Signature, end_label

__all__ = ["DECLARATIONS", "Signature", "end_label"]
