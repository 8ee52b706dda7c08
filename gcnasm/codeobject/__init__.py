"""Code objects: ELF, descriptors, metadata and the source map."""

from gcnasm.codeobject.code_object import CodeObject, KernelInfo
from gcnasm.codeobject.descriptor import Descriptor
from gcnasm.codeobject.files import Binary, read, read_all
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
