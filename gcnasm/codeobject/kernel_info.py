"""What a code object says of one kernel."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from gcnasm.codeobject.descriptor import Descriptor
from gcnasm.codeobject.metadata import Argument, get
from gcnasm.codeobject.notes import KernelEntry

PRELOAD_PROLOGUE = 256  # bytes at the start of a kernel that preloads its arguments, for firmware that cannot


@dataclass(frozen=True)
class KernelInfo:
    """One kernel. Its metadata is unpacked when first used."""

    name: str
    entry: int  # the address of its first instruction
    descriptor: Descriptor
    descriptor_address: int
    symbol: str  # the descriptor's, without .kd
    is_global: bool
    described_by: KernelEntry | None = field(repr=False, compare=False)

    @cached_property
    def metadata(self) -> Mapping[str, Any]:
        """Its entry in amdhsa.kernels, which is empty if it has none."""
        return self.described_by.fields if self.described_by else {}

    @cached_property
    def arguments(self) -> tuple[Argument, ...]:
        return self.described_by.arguments if self.described_by else ()

    @cached_property
    def hidden_arguments(self) -> tuple[Argument, ...]:
        return tuple(argument for argument in self.arguments if argument.is_hidden)

    @cached_property
    def end_of_arguments(self) -> int:
        """The offset at which the last ends, or the size that the kernel declares for them if that is larger."""
        return max([self.kernarg_size, *(argument.offset + argument.size for argument in self.arguments)])

    @property
    def has_printf_buffer(self) -> bool:
        return any(argument.kind == "hidden_printf_buffer" for argument in self.arguments)

    def name_of(self, address: int) -> str:
        """An address in the code object by its distance from the entry, as in `saxpy+0x64`."""
        return f"{self.name}{address - self.entry:+#x}"

    @property
    def first_address(self) -> int:
        """Where a wave starts. See "Preloaded Kernel Arguments" in LLVM's AMDGPU user guide."""
        return self.entry + (PRELOAD_PROLOGUE if self.descriptor["user_sgpr_kernarg_preload_length"] else 0)

    @property
    def is_compiled(self) -> bool:
        """Whether a compiler made it. That shows in the metadata, because only compilers count spills."""
        return ".vgpr_spill_count" in self.metadata

    @cached_property
    def lds_bytes(self) -> int:
        return self.descriptor["group_segment_fixed_size"]

    @property
    def sgprs(self) -> int:
        return get(self.metadata, ".sgpr_count", self.descriptor.sgprs)

    @cached_property
    def scratch_bytes(self) -> int:
        """For each lane."""
        return self.descriptor["private_segment_fixed_size"]

    @cached_property
    def kernarg_size(self) -> int:
        return get(self.metadata, ".kernarg_segment_size", self.descriptor["kernarg_size"])

    @cached_property
    def max_block(self) -> int | None:
        """The most work-items that a workgroup may have, if the metadata says."""
        return get(self.metadata, ".max_flat_workgroup_size", 0) or None

    @cached_property
    def required_block(self) -> tuple[int, ...] | None:
        """The three sizes that a workgroup must have, if the metadata says."""
        given: list[object] = get(self.metadata, ".reqd_workgroup_size", [])
        sizes = tuple(size for size in given if isinstance(size, int) and size > 0)
        return sizes if len(sizes) == 3 else None
