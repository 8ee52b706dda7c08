"""An LDS access in pieces that are each aligned, for a target that drops the low bits of an address."""

from collections.abc import Set

from gcnasm.frontend.expressions import try_evaluate
from gcnasm.frontend.rewriting.draft import Draft, Job
from gcnasm.frontend.rewriting.room import Register
from gcnasm.frontend.rewriting.steps import Step, Term, Unfit
from gcnasm.frontend.rewriting.templates import overlap
from gcnasm.isa import Direction, MemoryAccess, Space

_DWORD = 4  # bytes
_READS = {1: "ds_read_u8", 2: "ds_read_u16", 4: "ds_read_b32"}
_WRITES = {1: "ds_write_b8", 2: "ds_write_b16", 4: "ds_write_b32"}


def may_be_unaligned(step: Step, job: Job) -> bool:
    """Whether it reads or writes LDS in a way that only the source's target can."""
    if job.source is None or job.source.features.lds_aligns_addresses or not job.isa.features.lds_aligns_addresses:
        return False
    accesses = (form.operation.memory for mnemonic in step.mnemonics for form in job.isa.table.forms(mnemonic))
    return any(
        access.space is Space.LDS
        and access.direction in (Direction.LOAD, Direction.STORE)
        and job.room.lds_alignment() < access.lds_alignment
        for access in filter(None, accesses)
    )


def in_pieces(step: Step, job: Job, busy: Set[Register]) -> Draft:
    """Raises Unfit."""
    if len(set(step.mnemonics)) > 1 or step.without("offset", "offset0", "offset1").modifiers:
        raise Unfit
    access = job.isa.table.forms(step.mnemonics[0])[0].operation.memory
    assert access
    splitter = _Splitter(Draft.begin(job, step, busy), access)
    return splitter.read() if access.direction is Direction.LOAD else splitter.write()


class _Splitter:
    def __init__(self, draft: Draft, access: MemoryAccess) -> None:
        self._draft = draft
        self._step = draft.old
        self._access = access
        self._piece = min(draft.job.room.lds_alignment(), _DWORD)
        self._in_register = range(0, min(access.size, _DWORD), self._piece)  # where each piece of one begins
        self._dwords = range(max(access.size // _DWORD, 1))
        self._halves = ("offset0", "offset1") if access.pair_stride else ("offset",)

    def read(self) -> Draft:
        draft = self._draft
        result, address = self._step.operands
        if any(overlap(*both) for both in zip(result.args, address.args, strict=True)):
            copy = draft.take("v")
            draft.write("v_mov_b32", copy, address)
            address = copy
        places = [(modifier, _DWORD * dword) for modifier in self._halves for dword in self._dwords]
        for index, (modifier, start) in enumerate(places):
            register = result.part(index) if len(places) > 1 else result
            draft.write(_READS[self._piece], register, address, *self._offset(modifier, start))
            for byte in self._in_register[1:]:
                with draft.for_one_step():
                    self._merge(register, address, self._offset(modifier, start + byte), byte)
        if self._access.is_signed:
            draft.write("v_bfe_i32", result, result, "0", str(8 * self._access.size))
        return draft

    def _merge(self, register: Term, address: Term, offset: list[Term], byte: int) -> None:
        draft = self._draft
        piece = draft.take("v")
        draft.write(_READS[self._piece], piece, address, *offset)
        draft.wait_for(draft.pending[-1].step)
        draft.write("v_lshlrev_b32", piece, str(8 * byte), piece)
        draft.write("v_or_b32", register, register, piece)

    def write(self) -> Draft:
        draft = self._draft
        address, *sources = self._step.operands
        for modifier, source in zip(self._halves, sources, strict=True):
            for dword in self._dwords:
                register = source.part(dword) if len(self._dwords) > 1 else source
                draft.write(_WRITES[self._piece], address, register, *self._offset(modifier, _DWORD * dword))
                for byte in self._in_register[1:]:
                    with draft.for_one_step():
                        piece = draft.take("v")
                        draft.write("v_lshrrev_b32", piece, str(8 * byte), register)
                        draft.write(
                            _WRITES[self._piece], address, piece, *self._offset(modifier, _DWORD * dword + byte)
                        )
        return draft

    def _offset(self, modifier: str, more: int) -> list[Term]:
        """A piece's. The two offsets of an instruction that makes two accesses count elements, and not bytes."""
        given = self._step.modifier(modifier)
        if given is None:
            return [self._draft.term(f"offset:{more}")] if more else []
        scale = self._access.pair_stride * self._access.size

        def moved(text: str) -> str:
            total = f"({text})*{scale}+{more}" if scale else f"({text})+{more}"
            number = try_evaluate(total, {})
            return f"offset:{total if number is None else number}"

        return [given.value().mapped(moved)]
