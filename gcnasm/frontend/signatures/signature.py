"""Lays out a kernel's registers, arguments and LDS as its signature declares them, and writes its descriptor."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from gcnasm.codeobject.entry_state import PACKED_ID_FIELDS, USER_SGPRS, WORKGROUP_ID_COPIES
from gcnasm.frontend.errors import LineError
from gcnasm.frontend.kernel_text import ALIGN_ENTRY, RESERVED_WITH, descriptor_lines, kernel_metadata
from gcnasm.frontend.operands import REGISTER_FILES, registers_reached
from gcnasm.frontend.signatures.parsing import (
    AXES,
    Evaluate,
    parse_kernel,
    parse_registers,
    parse_variable,
    split_items,
)
from gcnasm.frontend.statements import DeclaredName, Statement
from gcnasm.isa import Target, features_of, syntax

_REGISTER_LETTERS = {".sgprs": "s", ".vgprs": "v", ".agprs": "a"}
DECLARATIONS = (".args", ".lds", *_REGISTER_LETTERS)

_USER_SGPR_NAMES = {"dispatch_ptr": "dispatch", "kernarg_segment_ptr": "kernarg"}
_WAVE_SIZE_SYMBOL = ".kernel.wave_size"
_LDS_ALIGNMENT = 16  # bytes, which the widest LDS access needs
_ACCUM_OFFSET_GRANULE = 4  # VGPRs
_HIDDEN_ARGUMENT_ALIGNMENT = 8  # bytes
_DYNAMIC_LDS_SIZE_BYTES = 4
# Values of .amdhsa_float_denorm_mode_32.
_FLUSH_DENORMALS = 0
_KEEP_DENORMALS = 3


class KernelEnding(NamedTuple):
    """What comes of `.end_kernel`."""

    lines: list[str]  # the kernel's size and its descriptor
    metadata: dict[str, Any]  # its entry in `amdhsa.kernels`


@dataclass
class _Allocator:
    """Hands out registers or bytes, in order."""

    end: int = 0  # of all that is handed out

    def take(self, size: int, alignment: int = 1) -> int:
        """Gives the start of a new run."""
        start = _round_up(self.end, alignment)
        self.end = start + size
        return start


def _round_up(value: int, step: int) -> int:
    return (value + step - 1) // step * step


def end_label(kernel: str) -> str:
    """The label that follows a kernel's last instruction."""
    return f".L{kernel}.end"


class Signature:
    """One kernel, from its `.kernel` on. Each public method gives the lines that take a directive's place."""

    def __init__(self, text: str, target: Target, wave_size: int | None, evaluate: Evaluate) -> None:
        """`wave_size` is the one that was asked for, if any was."""
        self._options = parse_kernel(text, evaluate)
        self.name = self._options.name
        self.limits_block = self._options.limits_block
        self._target = target
        self._wave_size = target.wave_size
        if features_of(target).has_wave32:
            self._wave_size = self._options.wave_size or wave_size or target.wave_size
        elif self._options.wave_size not in (None, target.wave_size):
            raise LineError(f"{target.name} has only waves of {target.wave_size} lanes", "leave `wave=` out", at="wave")
        self._evaluate = evaluate
        self._registers = {letter: _Allocator() for letter in REGISTER_FILES}
        self._lds = _Allocator()
        self._kernarg = _Allocator()
        self._arguments: list[dict[str, Any]] = []  # as the metadata has them
        self.names: dict[str, DeclaredName] = {}  # by symbol
        self._has_dynamic_lds = False

    def begin(self) -> list[str]:
        """The kernel's symbol, and names for the registers that are filled when a wave starts."""
        lines = [".text", f".globl {self.name}", ALIGN_ENTRY, f".type {self.name},@function", f"{self.name}:"]
        lines.append(f".set {_WAVE_SIZE_SYMBOL}, {self._wave_size}")
        sgprs = self._registers["s"]
        wanted = self._user_sgprs()
        for name, dwords in USER_SGPRS.items():
            if wanted.get(name):
                lines.append(self._set("s", _USER_SGPR_NAMES[name], sgprs.take(dwords), dwords))
        lines += self._declare_ids("s", "group", self._options.grid_dimensions)
        lines += self._declare_ids("v", "local", self._options.block_dimensions)
        return lines + self._copy_workgroup_ids() + self._unpack_ids()

    def _declare_ids(self, letter: str, name: str, dimensions: int) -> list[str]:
        """A register for each axis. Each name reaches to the last, so that a loop can count from that of x."""
        return [
            self._set(letter, f"{name}_{axis}", self._registers[letter].take(1), dimensions - dimension)
            for dimension, axis in enumerate(AXES[:dimensions])
        ]

    def _user_sgprs(self) -> dict[str, bool]:
        """Whether the kernel asks for each of the user SGPRs that a signature can have."""
        return {"dispatch_ptr": self._options.has_dispatch_pointer, "kernarg_segment_ptr": True}

    def _copy_workgroup_ids(self) -> list[str]:
        """Instructions that give the workgroup's ids the SGPRs that they have on every other target."""
        if not features_of(self._target).workgroup_ids_in_ttmps:
            return []
        first = self.names["s_group_x"].first
        copies = WORKGROUP_ID_COPIES[: self._options.grid_dimensions]
        return [copy.format(f"s{sgpr}") for sgpr, copy in enumerate(copies, first)]

    def _unpack_ids(self) -> list[str]:
        """Instructions that move a work-item's ids from v0 into a VGPR each. That of x comes last, as it overwrites v0."""
        dimensions = self._options.block_dimensions
        if not self._target.packed_ids or dimensions == 1:
            return []
        fields = enumerate(PACKED_ID_FIELDS[:dimensions])
        return [f"v_bfe_u32 v{vgpr}, v0, {field.low}, {field.width}" for vgpr, field in reversed(list(fields))]

    def declare(self, directive: str, text: str) -> list[str]:
        """A symbol for each item of one of `DECLARATIONS`."""
        items = split_items(text)
        if directive == ".args":
            return [self._declare_argument(item) for item in items]
        if directive == ".lds":
            return [self._declare_lds(item) for item in items]
        return [self._declare_registers(_REGISTER_LETTERS[directive], item) for item in items]

    def _declare_argument(self, item: str) -> str:
        variable = parse_variable(item, self._evaluate, example="f32* x, const u8* bytes, u32 n", least_length=1)
        offset = self._kernarg.take(variable.size, variable.element_bytes)
        entry: dict[str, Any] = {".name": variable.name, ".offset": offset, ".size": variable.size}
        if variable.is_pointer and not variable.is_array:
            entry[".value_kind"] = "global_buffer"
            entry[".address_space"] = "global"
        else:
            entry[".value_kind"] = "by_value"
        if not variable.is_array:
            entry[".type_name"] = variable.type_name
        if variable.is_const:
            entry[".is_const"] = True
        self._arguments.append(entry)
        return self._set("arg", variable.name, offset, variable.size)

    def _declare_lds(self, item: str) -> str:
        variable = parse_variable(item, self._evaluate, example="f32 tile[16*17]", least_length=0)
        if self._has_dynamic_lds:
            raise LineError("the LDS array with no length must be the last")
        self._has_dynamic_lds = variable.is_unsized
        address = self._lds.take(variable.size, _LDS_ALIGNMENT)
        size = None if variable.is_unsized else variable.size
        return self._set("lds", variable.name, address, size, variable.type_name)

    def _declare_registers(self, letter: str, item: str) -> str:
        run = parse_registers(item, self._evaluate)
        # Runs of VGPRs are aligned on every target, so that a source has the same numbers on all.
        alignment = run.alignment or syntax.register_alignment(letter, run.dwords, aligned_vgprs=True)
        earlier_end = self._registers[letter].end
        first = self._registers[letter].take(run.dwords, alignment)
        last = first + run.dwords - 1
        count = syntax.register_count(letter, self._target)
        if earlier_end <= count <= last:  # only the first run that does not fit is at fault
            available = f"{self._target.name} has {count} {REGISTER_FILES[letter]}s"
            raise LineError(f"{run.name} ends at {letter}{last}, and {available}")
        return self._set(letter, run.name, first, run.dwords)

    def _set(self, space: str, name: str, first: int, size: int | None, type_name: str | None = None) -> str:
        symbol = f"{space}_{name}"
        if symbol in self.names:
            raise LineError(f"{symbol} is declared twice in {self.name}", at=name)
        self.names[symbol] = DeclaredName(symbol, space, first, size, type_name)
        return f".set {symbol}, {first}"

    def end(self, body: Sequence[Statement]) -> KernelEnding:
        """The descriptor and the metadata, given the statements since `.kernel`."""
        if self._has_dynamic_lds:
            offset = self._kernarg.take(_DYNAMIC_LDS_SIZE_BYTES, _HIDDEN_ARGUMENT_ALIGNMENT)
            hidden = {".offset": offset, ".size": _DYNAMIC_LDS_SIZE_BYTES, ".value_kind": "hidden_dynamic_lds_size"}
            self._arguments.append(hidden)
        used = self._registers_used(body)
        fields = self._descriptor_fields(used, body)

        block = self._options.block
        required_block = block + [1] * (len(AXES) - len(block)) if block else []
        metadata = kernel_metadata(
            self.name,
            fields,
            self._target,
            self._arguments,
            largest_block=self._options.largest_block,
            required_block=required_block,
        )
        if self._target.agprs:
            metadata[".agpr_count"] = used["a"]
        end = end_label(self.name)
        size_lines = [f"{end}:", f".size {self.name}, {end} - {self.name}"]
        return KernelEnding(size_lines + descriptor_lines(self.name, fields), metadata)

    def _registers_used(self, body: Sequence[Statement]) -> dict[str, int]:
        """How many registers of each file are declared, or numbered by the body itself.

        A number past the end of its file gets its own finding, and must not spoil the descriptor too.
        """
        used = {letter: allocator.end for letter, allocator in self._registers.items()}
        for letter, reached in registers_reached(body).items():
            most = self._target.sgprs if letter == "s" else self._target.vgprs
            used[letter] = max(used[letter], min(reached, most))
        return used

    def _descriptor_fields(self, used: dict[str, int], body: Sequence[Statement]) -> dict[str, int]:
        """The values of the `.amdhsa_` directives."""
        target = self._target
        options = self._options
        accum_offset = _round_up(used["v"], _ACCUM_OFFSET_GRANULE)
        agprs_follow_vgprs = target.unified_vgprs and used["a"] > 0

        fields = {"group_segment_fixed_size": self._lds.end, "kernarg_size": self._kernarg.end}
        for name, is_wanted in self._user_sgprs().items():
            fields[f"user_sgpr_{name}"] = int(is_wanted)
        for dimension, axis in enumerate(AXES):
            fields[f"system_sgpr_workgroup_id_{axis}"] = int(dimension < options.grid_dimensions)
        fields["system_vgpr_workitem_id"] = options.block_dimensions - 1
        fields["next_free_vgpr"] = accum_offset + used["a"] if agprs_follow_vgprs else max(used["v"], used["a"])
        fields["next_free_sgpr"] = used["s"]
        for name in _dispensable_registers(used["s"], body, target):
            fields[f"reserve_{name}"] = 0
        fields["float_denorm_mode_32"] = _FLUSH_DENORMALS if options.flushes_denormals else _KEEP_DENORMALS
        if target.unified_vgprs:
            fields["accum_offset"] = accum_offset
        if features_of(target).has_wave32:
            fields["wavefront_size32"] = int(self._wave_size == 32)
        return fields


def _dispensable_registers(sgprs: int, body: Sequence[Statement], target: Target) -> list[str]:
    """Which of flat_scratch and vcc a kernel goes without, since it needs their SGPRs and never names them."""
    if not target.fixed_sgprs:  # then they do not come out of the count
        return []
    in_the_way = [name for name, reserved in RESERVED_WITH.items() if sgprs + reserved > target.sgprs]
    return [name for name in in_the_way if not any(name in statement.text for statement in body)]
