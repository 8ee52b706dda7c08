"""Fills in a row of isa_tables/suggestions.toml for an instruction. The head of that file explains the fields."""

import re
from collections.abc import Callable, Iterator, Sequence, Set
from itertools import groupby
from typing import NamedTuple

from gcnasm.frontend.expressions import try_evaluate
from gcnasm.frontend.operands import REGISTER_FILES, Arg
from gcnasm.frontend.rewriting import halves
from gcnasm.frontend.rewriting.draft import VCC, Draft, Job
from gcnasm.frontend.rewriting.room import Register
from gcnasm.frontend.rewriting.steps import Step, Term, Unfit, derived_head
from gcnasm.isa import syntax
from gcnasm.isa.suggestions import Replacement

_TOKEN = re.compile(r"(?:[^\s,\[(]|\[[^\]]*\]|\((?:[^()]|\([^()]*\))*\))+")
_FIELD = re.compile(r"\{([\w.?]+)\}")
_KIND_OF_LAST = {"off": "off", "base": "s"}
_TEMPORARIES = {
    "temp": ("v", 1),
    "temp2": ("v", 1),
    "temp3": ("v", 1),
    "pair": ("v", 2),
    "sgpr": ("s", 1),
    "sgpr2": ("s", 1),
}
_NEED_AN_ADDRESS = ("flat", "flat_at_pair", "flat_at_temp")
_TAKE_ALL_OPERANDS = ("operands", *_NEED_AN_ADDRESS)
_PARTS = {"low": 0, "high": 1}


class _Absent(Exception):
    """The instruction lacks something that a line names with a question mark, so that line is left out."""


class _Carry(NamedTuple):
    """One way to give a row the lane mask that it overwrites."""

    is_vcc: bool  # or else it is in spare SGPRs
    is_saved: bool = False  # vcc is kept in spare SGPRs meanwhile
    reason: str = ""  # why vcc must keep its value


def drafts_of(rows: Sequence[Replacement], step: Step, job: Job, busy: Set[Register]) -> Iterator[Draft]:
    """The ways to use a row, the best first. `rows` has it with the mnemonic of each expansion put in."""
    for carry in _carries(rows[0], step, job, busy):
        try:
            yield _Filler(rows, Draft.begin(job, step, busy)).fill(carry)
        except Unfit:
            continue


def _carries(row: Replacement, step: Step, job: Job, busy: Set[Register]) -> list[_Carry | None]:
    """Some encodings can write a carry only to vcc."""
    if "carry" not in row.fields:
        return [None]
    if len(row.write) > 1 and step.names("vcc"):  # a later line may need it as a source
        return [_Carry(is_vcc=False)]
    reason = job.room.use_of_vcc() or ("a later step needs vcc" if VCC in busy else None)
    if reason is None:
        return [_Carry(is_vcc=True)]
    saving = [] if step.names("vcc") and not row.write else [_Carry(is_vcc=True, is_saved=True, reason=reason)]
    return [_Carry(is_vcc=False, reason=reason), *saving]


def overlap(a: Arg, b: Arg) -> bool:
    """Whether two operands share a register."""
    is_same_file = a.kind in REGISTER_FILES and (a.kind, a.name) == (b.kind, b.name)
    return is_same_file and a.first < b.first + b.dwords and b.first < a.first + a.dwords


class _Filler:
    """Makes one draft of one row."""

    def __init__(self, rows: Sequence[Replacement], draft: Draft) -> None:
        self._rows = rows
        self._row = draft.row = rows[0]
        self._draft = draft
        self._old = draft.old
        self._own: dict[str, Term] = {}  # the registers that the row has been given, by their fields
        self._after_line: list[Step] = []

    def fill(self, carry: _Carry | None) -> Draft:
        row = self._row
        draft = self._draft
        if row.write:
            self._require_conditions()
        if self._old.names("vcc") and len(row.write) > 1:
            draft.busy.add(VCC)
        restoring = self._take_carry(carry) if carry else []
        restoring += self._keep_scc()
        self._take_temporaries()
        for lines in zip(*map(_repeated, self._rows), strict=True):
            self._add_line(lines)
        for step in restoring:
            draft.add(step)
        draft.remarks.insert(0, _FIELD.sub(self._text_in_note, row.note))
        return draft

    def _text_in_note(self, field: re.Match[str]) -> str:
        return ", ".join(term.written for term in self._field(field[1]))

    # Whether it applies

    def _require_conditions(self) -> None:
        row = self._row
        operands = self._old.operands
        numbered = {int(field) for field in row.fields if field.isdigit()}
        for first in re.findall(r"\{(\d)\.\.\}", " ".join(row.write)):
            numbered.discard(int(first))  # there need be none from there on
            numbered.update(range(int(first), len(operands)))
        if "half_result" in row.fields:
            numbered.add(0)
        takes_all = not row.fields.isdisjoint(_TAKE_ALL_OPERANDS)
        conditions = [
            takes_all or numbered.union(row.dropped) == set(range(len(operands))),
            all(index < len(operands) for index in (*row.apart, *row.registers, *numbered)),
            "modifiers" in row.fields or row.dropped_modifiers or not self._other_modifiers(),
            not row.modifier or self._old.modifier(row.modifier),
            operands or row.fields.isdisjoint(_NEED_AN_ADDRESS),
            not (row.changes_scc and self._draft.is_needed("scc")),
        ]
        if not all(conditions):
            raise Unfit
        if any(arg.kind not in REGISTER_FILES for index in row.registers for arg in operands[index].args):
            raise Unfit
        if row.last and any(arg.kind != _KIND_OF_LAST[row.last] for arg in operands[-1].args):
            raise Unfit
        self._require_selectors_read()

    def _require_selectors_read(self) -> None:
        """A row that picks the halves of some sources must not drop a bit that is set for another."""
        picked = self._picked_sources()
        for modifier in ("op_sel", "neg_lo", "neg_hi") if picked else ():
            bits = (halves.bits_of(self._old, modifier) or [])[: len(self._old.operands) - 1]
            if any(bit and source not in picked for source, bit in enumerate(bits, 1)):
                raise Unfit
        writes_half = "half_result" in self._row.fields
        if picked and not writes_half and halves.result_is_high(self._old):
            raise Unfit

    def _picked_sources(self) -> set[int]:
        accessors = "|".join(halves.ACCESSORS)
        return {int(index) for index in re.findall(rf"\{{(\d)\.(?:{accessors})\}}", " ".join(self._row.write))}

    def _other_modifiers(self) -> list[Term]:
        """Those that no field of the row has taken."""
        taken: list[str] = [name for name in ("offset", "bitop3") if name in self._row.fields]
        if self._picked_sources():
            taken += halves.SELECTORS
        if self._row.modifier:
            taken.append(self._row.modifier)
        return list(self._old.without(*taken).modifiers)

    # The registers that it needs

    def _take_carry(self, carry: _Carry) -> list[Step]:
        """It gives what must follow the row's lines."""
        draft = self._draft
        isa = draft.job.isa
        vcc = draft.term(syntax.vcc_name(isa))
        if carry.is_vcc:
            draft.busy.add(VCC)
            self._own["carry"] = vcc
        if carry.is_vcc and not carry.is_saved:
            draft.remarks.append("this overwrites vcc, which is safe: nothing reads it before it is next written")
            return []
        if not self._row.write and not draft.job.room.spare("s", isa.mask_dwords, draft.busy):
            self._own["carry"] = draft.term("a pair of SGPRs")
            draft.remarks.append(f"{carry.reason}, and no pair is known to be free")
            return []
        spare = draft.take("s", isa.mask_dwords)
        if not carry.is_saved:
            self._own["carry"] = spare
            draft.remarks.insert(-1, carry.reason and f"{carry.reason}, so the carry goes to {spare.written}")
            return []
        draft.remarks.insert(-1, f"{carry.reason}, so it is kept in {spare.written}")
        draft.write(f"s_mov_b{isa.wave_size}", spare, vcc)
        return [self._old.another(f"s_mov_b{isa.wave_size}", vcc, spare)]

    def _keep_scc(self) -> list[Step]:
        """It gives what must follow the row's lines."""
        if not (self._row.spoils_scc and self._draft.is_needed("scc")):
            return []
        kept = self._draft.take("s")
        self._draft.write("s_cselect_b32", kept, "1", "0")
        return [self._old.another("s_cmp_lg_u32", kept, "0")]

    def _take_temporaries(self) -> None:
        row = self._row
        draft = self._draft
        for name, (letter, dwords) in _TEMPORARIES.items():
            if name in row.fields or f"flat_at_{name}" in row.fields:
                self._own[name] = draft.take(letter, dwords)
        if "mask" in row.fields:
            self._own["mask"] = draft.take("s", draft.job.isa.mask_dwords)
        if not row.write:
            return
        result = self._old.operands[0].args if row.apart else []
        others = [self._old.operands[index].args for index in row.apart]
        is_apart = not any(overlap(*both) for args in others for both in zip(result, args, strict=True))
        if "step" in row.fields:
            self._own["step"] = self._old.operands[0] if is_apart else draft.take("v")
        elif not is_apart:
            raise Unfit

    # Its lines

    def _add_line(self, lines: Sequence[str]) -> None:
        """`lines` has one for each expansion. They may differ only in their mnemonics."""
        heads, rests = zip(*(line.partition(" ")[::2] for line in lines), strict=True)
        if len(set(rests)) > 1:
            raise Unfit
        draft = self._draft
        if heads[0] == "{wait}":
            draft.wait_for(draft.pending[-1].step)
            return
        with draft.for_one_step():
            try:
                terms = [term for token in _TOKEN.findall(rests[0]) for term in self._terms_of(token)]
            except _Absent:
                return
            draft.add(Step.of(self._head(heads), terms))
            while self._after_line:
                draft.add(self._after_line.pop())

    def _head(self, heads: Sequence[str]) -> Term:
        """A mnemonic has the old one's parameter if the row has made it from that."""
        is_made_from_old = heads[0] not in self._row.fixed_heads
        return derived_head(self._old.head, heads) if is_made_from_old else self._draft.term(heads[0])

    def _terms_of(self, token: str) -> list[Term]:
        pieces = _FIELD.split(token)  # plain text and the names of fields, in turn
        if len(pieces) == 3 and not pieces[0] and not pieces[2]:
            return self._field(pieces[1])
        parts = [self._field(piece)[0] if index % 2 else self._draft.term(piece) for index, piece in enumerate(pieces)]
        texts = tuple("".join(of_parts) for of_parts in zip(*(part.texts for part in parts), strict=True))
        term = Term("".join(part.written for part in parts), texts, self._old.scope)
        folded = try_evaluate(term.written, {}) if term.written.startswith(("(", "-(")) else None
        return [term if folded is None else self._draft.term(str(folded))]

    def _field(self, field: str) -> list[Term]:
        operands = self._old.operands
        if field.endswith(".."):
            return list(operands[int(field[0]) :])
        name, _, accessor = field.removesuffix("?").partition(".")
        if name in self._lists:
            return self._lists[name]()
        if name.isdigit() and int(name) >= len(operands):
            raise Unfit
        if accessor in halves.ACCESSORS:
            return [halves.ACCESSORS[accessor](self._draft, int(name))]
        term = operands[int(name)] if name.isdigit() else self._own.get(name) or self._named(name)
        if term is None or (name in ("address", "base") and term.args[0].kind == "off"):
            raise _Absent if field.endswith("?") else Unfit
        return [term.part(_PARTS[accessor]) if accessor else term]

    @property
    def _lists(self) -> dict[str, Callable[[], list[Term]]]:
        return {
            "operands": lambda: list(self._old.operands),
            "modifiers": self._other_modifiers,
            "flat": lambda: self._flat_operands(None),
            "flat_at_pair": lambda: self._flat_operands(self._own["pair"]),
            "flat_at_temp": lambda: self._flat_operands(self._own["temp"]),
        }

    def _named(self, name: str) -> Term | None:
        """None if the instruction has no such thing."""
        draft = self._draft
        match name:
            case "offset" | "bitop3":
                modifier = self._old.modifier(name)
                return modifier and modifier.value()
            case "offset_high":
                offset = self._named("offset")
                return offset and offset.sign()
            case "address":
                return self._old.operands[self._address_position()]
            case "base":
                return self._old.operands[-1]
            case "private_aperture" | "shared_aperture":
                register = draft.job.room.aperture(name.removesuffix("_aperture"))
                return draft.term(register) if register else None
            case "other_half":
                source = draft.job.source
                return draft.term(
                    "UNUSED_PAD" if source and source.features.d16_clears_other_half else "UNUSED_PRESERVE"
                )
            case "half_result":
                return self._half_result()
        raise AssertionError(f"suggestions.toml has no field {name}")

    def _half_result(self) -> Term:
        """Where a 16-bit result goes. If the rest of its register counts, that is a temporary, which is then merged."""
        result = self._old.operands[0]
        is_high = halves.result_is_high(self._old)
        if not is_high and not self._draft.is_needed("high half"):
            return result
        temp = self._draft.take("v")
        merge = self._old.another(
            "v_mov_b32_sdwa", result, temp, f"dst_sel:WORD_{int(is_high)}", "dst_unused:UNUSED_PRESERVE"
        )
        self._after_line.append(merge)
        return temp

    def _has_base(self) -> bool:
        """Whether it is a global or a scratch access, whose last operand is SGPRs or `off`, and not a flat one."""
        return self._old.operands[-1].args[0].kind in _KIND_OF_LAST.values()

    def _address_position(self) -> int:
        count = len(self._old.operands) + (not self._has_base())
        if count < 3:
            raise Unfit
        return syntax.global_address_position(self._old.mnemonics[0], count)

    def _flat_operands(self, address: Term | None) -> list[Term]:
        operands = list(self._old.operands[: -1 if self._has_base() else None])
        position = self._address_position()
        operands[position] = address or operands[position]
        return operands


def _repeated(row: Replacement) -> Iterator[str]:
    """A row's lines. Neighbours that begin with a star are repeated together, with each value of `each`."""
    for is_repeated, group in groupby(row.write, lambda line: line.startswith("*")):
        lines = [line.removeprefix("*") for line in group]
        for value in row.each if is_repeated else [""]:
            yield from (line.replace("{each}", str(value)) for line in lines)
