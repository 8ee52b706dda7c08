"""The keys that metadata may have. See "Code Object V3 and Above Metadata" in LLVM's AMDGPU user guide."""

from typing import NamedTuple

from gcnasm.codeobject.metadata import POINTER_KINDS

# The size in bytes of each kind of hidden argument.
HIDDEN_SIZES = {
    "hidden_global_offset_x": 8,
    "hidden_global_offset_y": 8,
    "hidden_global_offset_z": 8,
    "hidden_printf_buffer": 8,
    "hidden_hostcall_buffer": 8,
    "hidden_heap_v1": 8,
    "hidden_default_queue": 8,
    "hidden_completion_action": 8,
    "hidden_multigrid_sync_arg": 8,
    "hidden_queue_ptr": 8,
    "hidden_block_count_x": 4,
    "hidden_block_count_y": 4,
    "hidden_block_count_z": 4,
    "hidden_dynamic_lds_size": 4,
    "hidden_private_base": 4,
    "hidden_shared_base": 4,
    "hidden_group_size_x": 2,
    "hidden_group_size_y": 2,
    "hidden_group_size_z": 2,
    "hidden_remainder_x": 2,
    "hidden_remainder_y": 2,
    "hidden_remainder_z": 2,
    "hidden_grid_dims": 2,
}

_Type = type  # because the record below has a field of that name


class KeySchema(NamedTuple):
    """What the value of one key must be."""

    type: _Type
    required: bool = False
    length: int = 0  # of a list, if only one length will do
    choices: tuple[str, ...] = ()  # of a string, if not every string will do


_VALUE_KINDS = ("by_value", *POINTER_KINDS, "dynamic_shared_pointer", "hidden_none", *HIDDEN_SIZES)
_ACCESSES = ("read_only", "write_only", "read_write")

TOP_FIELDS = {
    "amdhsa.version": KeySchema(list, required=True, length=2),
    "amdhsa.kernels": KeySchema(list, required=True),
    "amdhsa.target": KeySchema(str),
    "amdhsa.printf": KeySchema(list),
}
KERNEL_FIELDS = {
    ".name": KeySchema(str, required=True),
    ".symbol": KeySchema(str, required=True),
    ".kernarg_segment_size": KeySchema(int, required=True),
    ".kernarg_segment_align": KeySchema(int, required=True),
    ".wavefront_size": KeySchema(int, required=True),
    ".group_segment_fixed_size": KeySchema(int, required=True),
    ".private_segment_fixed_size": KeySchema(int, required=True),
    ".sgpr_count": KeySchema(int, required=True),
    ".vgpr_count": KeySchema(int, required=True),
    ".max_flat_workgroup_size": KeySchema(int, required=True),
    ".agpr_count": KeySchema(int),
    ".sgpr_spill_count": KeySchema(int),
    ".vgpr_spill_count": KeySchema(int),
    ".uniform_work_group_size": KeySchema(int),
    ".reqd_workgroup_size": KeySchema(list, length=3),
    ".workgroup_size_hint": KeySchema(list, length=3),
    ".vec_type_hint": KeySchema(str),
    ".device_enqueue_symbol": KeySchema(str),
    ".language": KeySchema(str, choices=("OpenCL C", "OpenCL C++", "HCC", "HIP", "OpenMP", "Assembler")),
    ".language_version": KeySchema(list, length=2),
    ".uses_dynamic_stack": KeySchema(bool),
    ".args": KeySchema(list),
}
ARGUMENT_FIELDS = {
    ".offset": KeySchema(int, required=True),
    ".size": KeySchema(int, required=True),
    ".name": KeySchema(str),
    ".type_name": KeySchema(str),
    ".value_type": KeySchema(str),
    ".is_const": KeySchema(bool),
    ".is_restrict": KeySchema(bool),
    ".is_volatile": KeySchema(bool),
    ".is_pipe": KeySchema(bool),
    ".value_kind": KeySchema(str, required=True, choices=_VALUE_KINDS),
    ".address_space": KeySchema(str, choices=("global", "constant", "local", "private", "generic", "region")),
    ".pointee_align": KeySchema(int),
    ".access": KeySchema(str, choices=_ACCESSES),
    ".actual_access": KeySchema(str, choices=_ACCESSES),
}
