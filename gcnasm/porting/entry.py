"""What a wave starts with on the new target, and the prologue that makes of it what the kernel expects.

See "Initial Kernel Execution State" and "Kernel Prolog" in LLVM's AMDGPU user guide. The body then needs no change:
where gfx942 has no resource for scratch, the prologue makes one from flat_scratch (CDNA3 manual 3.1 and 9.1.8).
"""

from collections.abc import Iterator
from functools import cached_property

from gcnasm.analysis.definitions import ENTRY
from gcnasm.analysis.preload import Prologue, prologue_of
from gcnasm.codeobject.descriptor import FIELDS, Descriptor
from gcnasm.codeobject.entry_state import PACKED_ID_FIELDS, USER_SGPRS, EntrySgprs, EntryState, entry_state
from gcnasm.frontend import Kind
from gcnasm.frontend.signatures.signature import DECLARATIONS
from gcnasm.frontend.source import Line, indentation
from gcnasm.isa import Space, resource
from gcnasm.isa import registers as reg
from gcnasm.porting.descriptors import WrittenDescriptor
from gcnasm.porting.document import Edit
from gcnasm.porting.flat_scratch import sets_flat_scratch
from gcnasm.porting.free_registers import EVERY_REGISTER, FreeRegisters
from gcnasm.porting.instructions import Needs
from gcnasm.porting.plan import OFFER_OF_EXPANSION, Plan
from gcnasm.porting.subject import Subject
from gcnasm.porting.written import span_of
from gcnasm.rules.function import functions_of

_BUFFER = "private_segment_buffer"
_FLAT_INIT = "flat_scratch_init"
_WAVE_OFFSET = "private_segment_wavefront_offset"
_PRELOAD = ("user_sgpr_kernarg_preload_length", "user_sgpr_kernarg_preload_offset")
_APERTURE_IN_QUEUE = {"shared": 0x40, "private": 0x44}  # offsets in amd_queue_t
_SCRATCH_RESOURCE_LAST_DWORD = resource.ADD_TID.mask | resource.INDEX_STRIDE.mask  # swizzled over 64 lanes


class Entry:
    """The start of one kernel."""

    def __init__(self, descriptor: WrittenDescriptor, needs: Needs, subject: Subject, plan: Plan) -> None:
        self._descriptor = descriptor
        self._needs = needs
        self._subject = subject
        self._plan = plan
        self._kernel = descriptor.kernel
        self._old = entry_state(self._kernel.descriptor)
        self._target = subject.isa.target
        self._old_target = subject.source_isa.target
        self._function = subject.function_of(self._kernel)

    def port(self) -> None:
        prologue = self._lds_limit()
        descriptor = self._descriptor
        if descriptor.is_written:
            prologue = [*self._work_item_ids(), *prologue]
        if descriptor.is_written and not descriptor.has_branch_for_new_target:
            settings = self._settings(has_prologue=bool(prologue))
            new = self._state_with(settings)
            self._write(settings)
            prologue = [*self._from_new_sgprs(new), *self._moves(new), *self._missing_sgprs(new), *prologue]
            self._needs.reach("s", (new.defined & reg.SGPRS).bit_length())
        self._insert(prologue)

    # The descriptor

    @cached_property
    def _has_scratch(self) -> bool:
        old = self._kernel.descriptor
        return bool(self._kernel.scratch_bytes or old["uses_dynamic_stack"] or old[f"system_sgpr_{_WAVE_OFFSET}"])

    @cached_property
    def _sets_flat_scratch(self) -> bool:
        return self._has_scratch and sets_flat_scratch(self._kernel, self._subject)

    def _settings(self, *, has_prologue: bool) -> dict[str, int]:
        """The fields of the descriptor that say what the SGPRs start with, where they must change."""
        old = self._kernel.descriptor
        wanted = {}
        if self._target.architected_scratch and not self._old_target.architected_scratch:
            wanted = {f"user_sgpr_{_BUFFER}": 0, f"user_sgpr_{_FLAT_INIT}": 0}
        if self._sets_flat_scratch:
            wanted = {f"user_sgpr_{_FLAT_INIT}": 1, f"system_sgpr_{_WAVE_OFFSET}": 1}
        if self._needs.apertures:
            wanted["user_sgpr_queue_ptr"] = 1
        settings = {name: value for name, value in wanted.items() if old[name] != value}
        if old[_PRELOAD[0]] and (settings or has_prologue or not self._target.packed_ids):
            settings |= self._without_preloading()
        if any(name.startswith("user_sgpr") for name in settings):
            enabled = (
                dwords
                for name, dwords in USER_SGPRS.items()
                if settings.get(f"user_sgpr_{name}", old[f"user_sgpr_{name}"])
            )
            settings["user_sgpr_count"] = sum(enabled)
        return settings

    def _without_preloading(self) -> dict[str, int]:
        """The code at the entry then loads the arguments, as it does where the firmware cannot preload."""
        assert self._subject.original.code
        if prologue_of(self._subject.original.code, self._kernel) is not Prologue.JOINS:
            message = "its arguments cannot be preloaded here, and its first 256 bytes do not load them instead"
            self._plan.refuse(self._descriptor.opener, message)
        return dict.fromkeys(_PRELOAD, 0)

    def _state_with(self, settings: dict[str, int]) -> EntryState:
        old = self._kernel.descriptor
        bits = int.from_bytes(old.data, "little")
        for name, value in settings.items():
            bits = FIELDS[name].write(bits, value)
        return entry_state(Descriptor(bits.to_bytes(len(old.data), "little"), self._target))

    def _write(self, settings: dict[str, int]) -> None:
        """Where scratch is architected, one bit turns it on, under another name than where it asks for an SGPR."""
        descriptor = self._descriptor
        target = self._target
        reason = f"a wave starts with other SGPRs on {target.name}"
        offset = f"system_sgpr_{_WAVE_OFFSET}"
        unknown = [] if target.packed_ids else list(_PRELOAD)
        if target.architected_scratch:
            unknown += [f"user_sgpr_{_BUFFER}", f"user_sgpr_{_FLAT_INIT}"]
        if target.architected_scratch != self._old_target.architected_scratch and not descriptor.is_header:
            old_name, new_name = (offset, "enable_private_segment")[:: 1 if target.architected_scratch else -1]
            unknown.append(old_name)
            settings = settings | ({new_name: 1} if self._has_scratch else {})
        elif target.architected_scratch and descriptor.is_header and self._has_scratch:
            settings = settings | {offset: 1}
        for name in unknown:
            descriptor.remove(name, reason)
        for name, value in settings.items():
            is_implied = name == "user_sgpr_count" and not descriptor.line_of(name)
            if name not in unknown and not is_implied:
                descriptor.set(name, value, reason)

    # The prologue

    @cached_property
    def _live(self) -> int:
        """What the body reads before it writes."""
        if self._function is None:
            return EVERY_REGISTER
        return self._subject.functions[self._function].live_before(0)

    def _from_new_sgprs(self, new: EntryState) -> Iterator[str]:
        """This comes first, since the moves overwrite what only the new target gives."""
        for space, sgpr in self._needs.apertures.items():
            yield f"s_load_dword s{sgpr}, {_text(new.sgprs['queue_ptr'])}, {_APERTURE_IN_QUEUE[space]:#x}"
        if self._needs.apertures:
            yield "s_waitcnt lgkmcnt(0)"
        if not self._sets_flat_scratch:
            return
        first = new.sgprs[_FLAT_INIT].first
        offset = _text(new.sgprs[_WAVE_OFFSET])
        if self._subject.isa.features.flat_scratch_init_is_offset:  # the size, and the offset in units of 256 bytes
            yield f"s_mov_b32 flat_scratch_lo, s{first + 1}"
            yield f"s_add_u32 s{first}, s{first}, {offset}"
            yield f"s_lshr_b32 flat_scratch_hi, s{first}, 8"
        else:
            yield f"s_add_u32 flat_scratch_lo, s{first}, {offset}"
            yield f"s_addc_u32 flat_scratch_hi, s{first + 1}, 0"

    def _moves(self, new: EntryState) -> Iterator[str]:
        """Both layouts have the values in one order, so none is overwritten if those that go up are moved last first."""
        pairs = [
            (old, new.sgprs[name])
            for name, old in self._old.sgprs.items()
            if name in new.sgprs and old.mask & self._live
        ]
        going_up = [(old, now) for old, now in reversed(pairs) if old.first > now.first]
        going_down = [(old, now) for old, now in pairs if old.first < now.first]
        for old, now in (*going_up, *going_down):
            yield f"s_mov_b{32 * old.dwords} {_text(old)}, {_text(now)}"

    def _missing_sgprs(self, new: EntryState) -> Iterator[str]:
        """Those for scratch, which the new target does not give. flat_scratch has the wave's offset in it already."""
        for name, sgprs in self._old.sgprs.items():
            if name in new.sgprs or name == "kernarg_preload" or not sgprs.mask & self._live:
                continue
            if name == _BUFFER and self._has_scratch:
                values = ["flat_scratch_lo", "flat_scratch_hi", "-1", hex(_SCRATCH_RESOURCE_LAST_DWORD)]
            else:
                values = ["0"] * sgprs.dwords
            yield from (f"s_mov_b32 s{sgpr}, {value}" for sgpr, value in enumerate(values, sgprs.first))
            if values[0] != "0":
                yield f"s_bitset1_b32 s{sgprs.first + 1}, {resource.SWIZZLE_ENABLE.low}"
            # clang adds the wave's offset to the resource even where it has no scratch, and has not asked for the offset.
            unasked_offset = (self._old.defined & reg.SGPRS).bit_length()
            if name == _BUFFER and _WAVE_OFFSET not in self._old.sgprs and self._live & reg.span(unasked_offset):
                yield f"s_mov_b32 s{unasked_offset}, 0"

    def _work_item_ids(self) -> Iterator[str]:
        dimensions = self._old.id_dimensions
        if dimensions == 1 or self._target.packed_ids == self._old.ids_are_packed or self._has_own_code_for_ids():
            return
        fields = list(enumerate(PACKED_ID_FIELDS[:dimensions]))
        self._needs.reach("v", dimensions)
        if self._target.packed_ids:
            for vgpr, field in reversed(fields):
                if self._live & reg.span(reg.V0 + vgpr):
                    yield f"v_bfe_u32 v{vgpr}, v0, {field.low}, {field.width}"
        elif self._live & reg.span(reg.V0):
            for vgpr, field in fields[1:]:
                yield f"v_lshlrev_b32 v{vgpr}, {field.low}, v{vgpr}"
                yield f"v_or_b32 v0, v0, v{vgpr}"

    def _has_own_code_for_ids(self) -> bool:
        """Whether the source's branch for the new target reads other VGPRs at the start than that for the old one."""
        subject = self._subject
        if self._function is None or not subject.has_branches_for_new_target:
            return False
        original = next(function for function in functions_of(subject.original) if function.name == self._kernel.name)
        y_and_z = reg.span(reg.V0 + 1, 2)
        return FreeRegisters(original).live_before(0) & y_and_z != self._live & y_and_z

    def _lds_limit(self) -> list[str]:
        """gfx8 keeps an access to LDS below m0, and that of a flat instruction too."""
        subject = self._subject
        if subject.source_isa.features.m0_limits_lds or not subject.isa.features.m0_limits_lds:
            return []
        if self._function is None or self._function.graph.unfollowed:
            return ["s_mov_b32 m0, -1"]
        spaces = (Space.LDS, Space.FLAT) if self._kernel.lds_bytes else (Space.LDS,)
        accesses = self._function.graph.nodes_of(
            lambda form: form.operation.memory and form.operation.memory.space in spaces
        )
        definitions = self._function.definitions
        is_unset = any(ENTRY in definitions.reaching(reg.M0, node) for node in accesses)
        return ["s_mov_b32 m0, -1"] if is_unset else []

    def _insert(self, prologue: list[str]) -> None:
        """It goes after the kernel's label, header or declarations, and so before any label that a loop returns to."""
        subject = self._subject
        statements = subject.program.statements
        start = next(at for at, statement in enumerate(statements) if statement.label == self._kernel.name)
        label = statements[start]
        if self._plan.prologues.setdefault(label.line, prologue) != prologue:
            self._plan.refuse(label, "the kernels that this line begins need different prologues", OFFER_OF_EXPANSION)
        if not prologue:
            return
        first = next(statement for statement in statements[start:] if statement.kind is Kind.INSTRUCTION)
        indent = first.line.text[: indentation(first.line.text)] or "  "
        reason = f"a wave starts otherwise on {self._target.name}"
        span = span_of(label.line)
        if self._kernel.symbol in subject.program.signatures:
            anchor = _last_declaration(label.line)
        elif self._descriptor.is_header:
            anchor = self._descriptor.header[-1]
        elif span.start < span.end:  # an instruction stands on the label's line
            self._plan.add(Edit.before(label.line.source, label.line.number, span.start, prologue), reason)
            return
        else:
            anchor = label.line
        self._plan.add(Edit.following(anchor, [indent + text for text in prologue]), reason)


def _text(sgprs: EntrySgprs) -> str:
    return f"s{sgprs.first}" if sgprs.dwords == 1 else f"s[{sgprs.first}:{sgprs.first + sgprs.dwords - 1}]"


def _last_declaration(opener: Line) -> Line:
    """Of those that follow a `.kernel` at once."""
    last = opener
    for line in opener.source.lines():
        if line.number > opener.number:
            if not line.text.lstrip().startswith(DECLARATIONS):
                break
            last = line
    return last
