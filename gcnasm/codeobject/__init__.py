"""Code objects: ELF, bundles, descriptors, metadata and the source map."""

from gcnasm.codeobject.code_object import CodeObject
from gcnasm.codeobject.descriptor import Descriptor
from gcnasm.codeobject.files import Binary, read, read_all
from gcnasm.codeobject.kernel_info import KernelInfo
from gcnasm.codeobject.metadata import NUMBER_TYPES, UNDECLARED, Argument

__all__ = [
    "NUMBER_TYPES",
    "UNDECLARED",
    "Argument",
    "Binary",
    "CodeObject",
    "Descriptor",
    "KernelInfo",
    "read",
    "read_all",
]
