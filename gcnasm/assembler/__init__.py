"""Finds and drives clang and lld, and maps what they say and make back to the source."""

from gcnasm.assembler.build import AssemblerOutput, build
from gcnasm.assembler.messages import InvalidMetadata
from gcnasm.assembler.preprocessor import preprocess
from gcnasm.assembler.statement_map import StatementMap
from gcnasm.assembler.toolchain import Toolchain, ToolchainError, find_toolchain, toolchains

__all__ = [
    "AssemblerOutput",
    "InvalidMetadata",
    "StatementMap",
    "Toolchain",
    "ToolchainError",
    "build",
    "find_toolchain",
    "preprocess",
    "toolchains",
]
