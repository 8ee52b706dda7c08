"""Changes of operands that suit any instruction, where the target has its mnemonic and not that use of it.

Each function gives the drafts that it can make, and raises Unfit if it has no more.
"""

import struct
from collections.abc import Callable, Iterator, Set
from contextlib import suppress
from dataclasses import replace

from gcnasm.frontend.operands import Arg
from gcnasm.frontend.rewriting.draft import Draft, Job
from gcnasm.frontend.rewriting.room import Register
from gcnasm.frontend.rewriting.steps import Step, Term, Unfit
from gcnasm.isa import Role, Unit, syntax
from gcnasm.isa.suggestions import is_commutative

_SDWA_SOURCE_SELECTS = ("src0_sel", "src1_sel")
_SDWA_RESULT_MODIFIERS = ("dst_sel", "dst_unused")
_WHOLE_REGISTER = "DWORD"
_Begin = Callable[[], Draft]


def repairs_of(step: Step, job: Job, busy: Set[Register]) -> Iterator[Draft]:
    """The cheapest first."""

    def begin() -> Draft:
        return Draft.begin(job, step, busy)

    for repair in (_with_sources_exchanged, _aligned, _with_a_source_in_vgprs, _without_sdwa):
        with suppress(Unfit):
            yield from repair(step, begin)


def without_zero_offset(step: Step) -> Step | None:
    """If it has one that is written as a number."""
    with suppress(Unfit):
        offset = step.modifier("offset")
        if offset and offset.value().written in ("0", "0x0"):
            return step.without("offset")
    return None


def _with_sources_exchanged(step: Step, begin: _Begin) -> Iterator[Draft]:
    """Only the first source of a short encoding can be an SGPR or a constant."""
    if step.modifiers or len(step.operands) < 3 or not all(map(is_commutative, step.mnemonics)):
        return
    *results, first, second = step.operands
    if all(arg.kind == "v" for arg in first.args) and all(arg.kind != "v" for arg in second.args):
        draft = begin()
        draft.add(replace(step, operands=(*results, second, first)))
        yield draft


def _sources(draft: Draft) -> list[int]:
    """The places of a vector instruction's sources, without its lane masks."""
    forms = draft.forms()
    if not forms or forms[0].operation.unit is not Unit.VALU:
        raise Unfit
    return [
        index for index, slot in enumerate(forms[0].slots) if slot.access == "r" and slot.role is not Role.LANE_MASK
    ]


def _with_a_source_in_vgprs(step: Step, begin: _Begin) -> Iterator[Draft]:
    """For an SGPR or a constant that the encoding or the constant bus has no place for."""
    for index in _sources(begin()):
        source = step.operands[index]
        if all(arg.kind == "v" for arg in source.args):
            continue
        draft = begin()
        with suppress(Unfit):
            draft.add(step.with_operand(index, source.around(_copied_to_vgprs(draft, index))))
            yield draft


def _copied_to_vgprs(draft: Draft, index: int) -> Term:
    bare = draft.old.operands[index].bare()
    slots = [form.slots[index] for form in draft.forms()]
    dwords = max(slot.dwords for slot in slots)
    if dwords > 1 and bare.is_constant:
        raise Unfit
    if any(isinstance(arg.value, float) for arg in bare.args):
        bare = _bits_of_float(bare, {slot.type for slot in slots})
    copy = draft.take("v", max(dwords, 1))
    _copy(draft, copy, bare)
    return copy


def _bits_of_float(constant: Term, types: set[str]) -> Term:
    """A float as a 32-bit move must be given it, for an operand of these types."""
    if not any(name.endswith("16") for name in types):
        return constant
    value = constant.args[0].value
    if "f16" not in types or constant.has_parameter:
        raise Unfit
    return Term.fixed(hex(int.from_bytes(struct.pack("<e", value), "little")), constant.scope)


def _copy(draft: Draft, destination: Term, source: Term) -> None:
    if destination.dwords == 1:
        draft.write("v_mov_b32", destination, source)
        return
    for index in range(destination.dwords):
        draft.write("v_mov_b32", destination.part(index), source.part(index))


def _aligned(step: Step, begin: _Begin) -> Iterator[Draft]:
    """Each run of VGPRs that starts at an odd number goes through one that does not, where the target needs that."""
    draft = begin()
    forms = draft.forms()
    odd = [index for index, term in enumerate(step.operands) if any(map(_is_odd_run, term.args))]
    if not (odd and forms and draft.job.isa.target.aligned_vgprs) or forms[0].operation.unit is Unit.MATRIX:
        return
    stand_ins: dict[str, Term] = {}  # by the run's text
    copied_in = set()
    results = []
    aligned = step
    for index in odd:
        run = step.operands[index].bare()
        if run.written not in stand_ins:
            stand_ins[run.written] = draft.take("v", run.dwords)
        stand_in = stand_ins[run.written]
        access = "".join(form.slots[index].access for form in forms)
        if "r" in access and run.written not in copied_in:
            copied_in.add(run.written)
            _copy(draft, stand_in, run)
        if "w" in access:
            results.append((run, stand_in))
        aligned = aligned.with_operand(index, step.operands[index].around(stand_in))
    draft.add(aligned)
    if results and forms[0].operation.memory:
        draft.wait_for(aligned)
    for run, stand_in in results:
        _copy(draft, run, stand_in)
    draft.remarks.append("a run of VGPRs that starts at an even number would need no copies")
    yield draft


def _is_odd_run(arg: Arg) -> bool:
    return arg.kind == "v" and bool(arg.first % syntax.register_alignment("v", arg.dwords, aligned_vgprs=True))


def _without_sdwa(step: Step, begin: _Begin) -> Iterator[Draft]:
    """Moves take the parts of the sources, and put the result in its place. See Vega manual 6.6.1."""
    draft = begin()
    selects = [step.modifier(name) for name in _SDWA_SOURCE_SELECTS]
    placing = [term for name in _SDWA_RESULT_MODIFIERS if (term := step.modifier(name))]
    forms = draft.forms()
    if not (any(selects) or placing) or set(step.mnemonics) == {"v_mov_b32"}:
        return
    plain = step.without(*_SDWA_SOURCE_SELECTS, *_SDWA_RESULT_MODIFIERS).renamed(step.mnemonics)
    for index, select in zip(_sources(draft), selects, strict=False):
        plain = plain.with_operand(index, _selected_part(draft, index, select))

    result_select = step.modifier("dst_sel")
    if result_select is None or result_select.value().written == _WHOLE_REGISTER:
        draft.add(plain)
    elif "r" in forms[0].slots[0].access:
        raise Unfit
    else:
        whole = draft.take("v")
        draft.add(plain.with_operand(0, whole))
        draft.write("v_mov_b32_sdwa", step.operands[0], whole, *placing)
    yield draft


def _selected_part(draft: Draft, index: int, select: Term | None) -> Term:
    source = draft.old.operands[index]
    extends_sign = source.written.startswith("sext(")
    if select is None or select.value().written == _WHOLE_REGISTER:
        return source.bare() if extends_sign else source
    bare = source.bare()
    if any(isinstance(arg.value, float) for arg in bare.args):
        raise Unfit
    part = draft.take("v")
    draft.write("v_mov_b32_sdwa", part, source if extends_sign else bare, select.value().mapped("src0_sel:{}".format))
    return part if extends_sign else source.around(part)
