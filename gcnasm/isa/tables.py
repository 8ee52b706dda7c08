"""The instruction tables of isa_tables/, read on demand. isa_tables/README.md describes the columns."""

import re
from collections import defaultdict
from dataclasses import dataclass
from enum import Enum
from functools import cache, cached_property

from gcnasm.files import ISA_TABLES
from gcnasm.isa.operations import Operation, operation_named
from gcnasm.isa.targets import Target, all_targets

# Modifiers that always come together have one name in the tables.
MODIFIER_GROUPS = {
    "dpp_row": ("quad_perm", "row_shl", "row_shr", "row_ror", "row_mirror", "row_half_mirror"),
    "dpp_wave": ("wave_shl", "wave_shr", "wave_rol", "wave_ror", "row_bcast"),
    "dpp_masks": ("row_mask", "bank_mask", "bound_ctrl"),
}
_SUFFIX = re.compile(r"(.*?)(?:_(e32|e64_dpp|e64|sdwa|dpp))?", re.S)
_TWO_DWORDS = ("i64", "f64", "2f32", "2i32")


class Role(Enum):
    """What an operand is to its instruction, where its access and its type do not tell."""

    LANE_MASK = "mask"  # a bit for each lane, in as many SGPRs as the wave size needs
    ACCUMULATOR = "accumulator"  # the sum that the instruction adds to
    LOW_HALF = "low"  # a result that fills only this half of its register
    HIGH_HALF = "high"
    PARTIAL = "partial"  # a result that is read only to keep what the instruction does not write


@dataclass(frozen=True, slots=True)
class Slot:
    """One operand of a form: what it takes, and the field that holds it."""

    access: str = ""
    takes: str = ""
    type: str = ""
    dwords: int = 0
    field: str = ""
    word: str = ""  # set where the operand is always the same word: vcc, or off
    role: Role | None = None

    @property
    def keeps_part(self) -> bool:
        """Whether it is a result of which the instruction writes only some bits or lanes."""
        return self.role in (Role.LOW_HALF, Role.HIGH_HALF, Role.PARTIAL)


@dataclass(frozen=True, slots=True, eq=False)
class Form:
    """One row: a mnemonic in one encoding, with one list of operands."""

    mnemonic: str
    suffix: str
    operation: Operation
    encoding: str
    opcode: int
    when: tuple[tuple[str, int], ...]
    slots: tuple[Slot, ...]
    implicit: tuple[str, ...]
    modifiers: frozenset[str]
    traits: frozenset[str]

    @property
    def has_free_operands(self) -> bool:
        """Whether its operands depend on its modifiers, so that `slots` cannot be relied on to check them."""
        return "free" in self.traits

    @property
    def is_dpp(self) -> bool:
        return self.encoding.endswith("_DPP")

    @property
    def is_sdwa(self) -> bool:
        return self.encoding.endswith("_SDWA")

    @property
    def selects_halves(self) -> bool:
        """Whether op_sel and op_sel_hi say which half of each source goes into which half of the result."""
        return self.encoding.startswith("VOP3P")

    @property
    def has_own_format(self) -> bool:
        """Whether it is a typed buffer instruction, which gives the data format in place of the resource."""
        return self.encoding == "MTBUF"

    @property
    def name(self) -> str:
        return f"{self.mnemonic}_{self.suffix}" if self.suffix else self.mnemonic


class Table:
    """The forms and aliases of one processor."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._rows: dict[str, list[list[str]]] = defaultdict(list)
        for row in _rows("instructions", target):
            self._rows[row[0]].append(row)
        self.aliases = {alias: mnemonic for alias, mnemonic, _ in _rows("aliases", target)}
        self._forms: dict[str, tuple[Form, ...]] = {}

    @cached_property
    def mnemonics(self) -> frozenset[str]:
        """Every name the assembler takes, aliases included, without suffixes."""
        return frozenset(self._rows) | frozenset(self.aliases)

    def forms(self, mnemonic: str) -> tuple[Form, ...]:
        if mnemonic not in self._forms:
            rows = self._rows.get(self.aliases.get(mnemonic, mnemonic), ())
            self._forms[mnemonic] = tuple(map(_form, rows))
        return self._forms[mnemonic]

    def forms_at(self, encoding: str, opcode: int) -> list[Form]:
        """The forms of one opcode, those with the most conditions first."""
        names = self._opcodes.get((encoding, str(opcode)), ())
        forms = [form for name in names for form in self.forms(name)]
        matching = (form for form in forms if form.encoding == encoding and form.opcode == opcode)
        return sorted(matching, key=lambda form: -len(form.when))

    @cached_property
    def _opcodes(self) -> dict[tuple[str, str], dict[str, None]]:
        index: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
        for mnemonic, rows in self._rows.items():
            for row in rows:
                index[row[3], row[4]][mnemonic] = None
        return index


def table_of(target: Target) -> Table:
    return _table(target.name)


def split_suffix(name: str) -> tuple[str, str]:
    """Parts `v_add_f32_e64` into `v_add_f32` and `e64`."""
    match = _SUFFIX.fullmatch(name)
    assert match
    return match[1], match[2] or ""


@cache
def targets_with(mnemonic: str) -> frozenset[str]:
    """The processors that have a mnemonic or alias. This searches the text, and so loads no table."""
    found: set[str] = set()
    for family in {target.family for target in all_targets().values()}:
        members = [name for name, target in all_targets().items() if target.family == family]
        for kind in ("instructions", "aliases"):
            for owners in re.findall(rf"\n{re.escape(mnemonic)}\t.*\t(.*)", _text(kind, family)):
                found.update(members if owners == "*" else owners.split())
    return frozenset(found)


@cache
def _table(name: str) -> Table:
    return Table(all_targets()[name])


@cache
def _text(kind: str, family: str) -> str:
    return (ISA_TABLES / kind / f"{family}.tsv").read_text(encoding="utf-8")


@cache
def _family_rows(kind: str, family: str) -> list[list[str]]:
    return [line.split("\t") for line in _text(kind, family).splitlines()[1:]]


def _rows(kind: str, target: Target) -> list[list[str]]:
    return [row for row in _family_rows(kind, target.family) if row[-1] == "*" or target.name in row[-1].split()]


def _form(row: list[str]) -> Form:
    mnemonic, suffix, operation, encoding, opcode, *lists, _ = row
    when, slots, implicit, modifiers, traits = ([] if text == "-" else text.split() for text in lists)
    return Form(
        mnemonic,
        suffix.strip("-"),
        operation_named(mnemonic if operation == "-" else operation),
        encoding,
        int(opcode),
        tuple((name, int(value)) for name, value in (condition.split("=") for condition in when)),
        tuple(map(_slot, slots)),
        tuple(implicit),
        frozenset(member for name in modifiers for member in MODIFIER_GROUPS.get(name, (name,))),
        frozenset(traits),
    )


@cache
def _slot(text: str) -> Slot:
    text, _, role_name = text.partition("+")
    role = Role(role_name) if role_name else None
    described, _, field = text.partition("@")
    match described.split(":"):
        case [access, takes, shape]:
            kind, _, repeat = shape.partition("*")
            is_bits = kind[0] == "b" and kind[1:].isdigit()
            dwords = int(repeat) if repeat else int(kind[1:]) // 32 if is_bits else 1 + (kind in _TWO_DWORDS)
            return Slot(access, takes, kind, dwords, field, role=role)
        case [access, "vcc"]:
            return Slot(access, type="b64", dwords=2, word="vcc", role=role)
    return Slot(word=described)
