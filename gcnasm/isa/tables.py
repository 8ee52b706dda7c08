"""The instruction tables of isa_tables/, read on demand. isa_tables/README.md describes the columns."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from enum import Enum
from functools import cache, cached_property
from typing import NamedTuple

from gcnasm.files import ISA_TABLES
from gcnasm.isa.operations import Operation, Trait, operation_named
from gcnasm.isa.targets import Target, all_targets

# Modifiers that always come together have one name in the tables.
MODIFIER_GROUPS = {
    "dpp_row": ("quad_perm", "row_shl", "row_shr", "row_ror", "row_mirror", "row_half_mirror"),
    "dpp_wave": ("wave_shl", "wave_shr", "wave_rol", "wave_ror", "row_bcast"),
    "dpp_masks": ("row_mask", "bank_mask", "bound_ctrl"),
}
_SUFFIX = re.compile(r"(.*?)(?:_(e32|e64_dpp|e64|sdwa|dpp))?", re.S)
_PLAIN_BITS = re.compile(r"b(\d+)")  # a type such as b128
_EMPTY = "-"  # a cell
_WHOLE_FAMILY = "*"  # in the column of targets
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

    access: str = ""  # r, w or rw
    takes: str = ""  # a letter for each kind of operand, such as v for a VGPR
    type: str = ""  # such as f32, 2f16, b128 or label
    dwords: int = 0
    field: str = ""
    word: str = ""  # set where the operand is always the same word: vcc, or off
    role: Role | None = None

    @property
    def takes_half(self) -> bool:
        """Whether a VGPR here is one half of a register, as in v1.h."""
        return "h" in self.takes

    @property
    def keeps_part(self) -> bool:
        """Whether it is a result of which the instruction writes only some bits or lanes."""
        return self.role in (Role.LOW_HALF, Role.HIGH_HALF, Role.PARTIAL)


@dataclass(frozen=True, slots=True, eq=False)
class Form:
    """One row: a mnemonic in one encoding, with one list of operands."""

    mnemonic: str
    suffix: str  # such as e64, or empty
    operation: Operation
    encoding: str
    opcode: int
    when: tuple[tuple[str, int], ...]  # the values of fields that choose it among the forms of its opcode
    slots: tuple[Slot, ...]
    implicit: tuple[str, ...]  # the registers that it uses without naming them, such as r:exec
    modifiers: frozenset[str]
    wave_size: int
    has_free_operands: bool  # they depend on its modifiers, so `slots` cannot be relied on to check them

    @property
    def has_label(self) -> bool:
        return any(slot.type == "label" for slot in self.slots)

    @property
    def chooses_matrix_formats(self) -> bool:
        """Whether cbsz and blgp say which floats, of 8, 6 or 4 bits, its A and B hold."""
        matrix = self.operation.matrix
        return matrix is not None and matrix.a == "f8f6f4"

    @property
    def loads_to_lds(self) -> bool:
        """Whether it is a load from memory whose data goes to LDS, at the address in m0."""
        if self.operation.has(Trait.TO_LDS, Trait.FROM_LDS):
            return self.operation.has(Trait.TO_LDS)
        return "lds" in self.modifiers and "r:m0" in self.implicit

    @property
    def is_mask_logic(self) -> bool:
        """Whether it is a scalar move or logical operation that is as wide as a lane mask."""
        return self.operation.has(Trait.MASK_LOGIC) and self.slots[0].dwords == self.wave_size // 32

    @property
    def is_program_control(self) -> bool:
        """Whether it is a SOPP instruction, such as a branch, a barrier or most waits."""
        return self.encoding == "SOPP"

    @property
    def is_dual(self) -> bool:
        """Whether it is a VOPD instruction, or one of the two operations in that."""
        return self.encoding.startswith("VOPD")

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


class _Row(NamedTuple):
    """The cells of one line of isa_tables/instructions/."""

    mnemonic: str
    suffix: str
    operation: str
    encoding: str
    opcode: str
    when: str
    wave: str
    operands: str
    implicit: str
    modifiers: str
    flags: str
    targets: str


class Table:
    """The forms and aliases of one processor, for one wave size. A row is made into a form when it is first asked for."""

    def __init__(self, target: Target, wave_size: int) -> None:
        self._wave_size = wave_size
        self._rows: dict[str, list[_Row]] = defaultdict(list)
        for row in map(_Row._make, _lines_of("instructions", target)):
            if row.wave == _EMPTY or int(row.wave) == wave_size:
                self._rows[row.mnemonic].append(row)
        self.aliases = {
            alias: mnemonic for alias, mnemonic, _ in _lines_of("aliases", target) if mnemonic in self._rows
        }
        self._forms: dict[str, tuple[Form, ...]] = {}

    @cached_property
    def mnemonics(self) -> frozenset[str]:
        """Every name the assembler takes, aliases included, without suffixes."""
        return frozenset(self._rows) | frozenset(self.aliases)

    def forms(self, mnemonic: str) -> tuple[Form, ...]:
        """The forms of a mnemonic or an alias; none if the processor lacks it."""
        if mnemonic not in self._forms:
            rows = self._rows.get(self.aliases.get(mnemonic, mnemonic), ())
            self._forms[mnemonic] = tuple(_form(row, self._wave_size) for row in rows)
        return self._forms[mnemonic]

    def mnemonics_of(self, operations: Collection[str]) -> list[str]:
        """The target's own names for the operations of these names."""
        return [mnemonic for mnemonic, (row, *_) in self._rows.items() if {row.operation, mnemonic} & set(operations)]

    def forms_at(self, encoding: str, opcode: int) -> list[Form]:
        """The forms of one opcode, those with the most conditions first."""
        mnemonics = dict.fromkeys(self._mnemonics_by_opcode.get((encoding, str(opcode)), ()))
        forms = [form for mnemonic in mnemonics for form in self.forms(mnemonic)]
        matching = (form for form in forms if form.encoding == encoding and form.opcode == opcode)
        return sorted(matching, key=lambda form: -len(form.when))

    @cached_property
    def _mnemonics_by_opcode(self) -> dict[tuple[str, str], list[str]]:
        index = defaultdict(list)
        for mnemonic, rows in self._rows.items():
            for row in rows:
                index[row.encoding, row.opcode].append(mnemonic)
        return index


def table_of(target: Target, wave_size: int | None = None) -> Table:
    """By default, for the target's usual wave size."""
    return _table(target.name, wave_size or target.wave_size)


def split_suffix(name: str) -> tuple[str, str]:
    """Splits `v_add_f32_e64` into `v_add_f32` and `e64`."""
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
                found.update(members if owners == _WHOLE_FAMILY else owners.split())
    return frozenset(found)


@cache
def _table(name: str, wave_size: int) -> Table:
    return Table(all_targets()[name], wave_size)


@cache
def _text(kind: str, family: str) -> str:
    return (ISA_TABLES / kind / f"{family}.tsv").read_text(encoding="utf-8")


@cache
def _family_lines(kind: str, family: str) -> list[list[str]]:
    _header, *lines = _text(kind, family).splitlines()
    return [line.split("\t") for line in lines]


def _lines_of(kind: str, target: Target) -> list[list[str]]:
    """The cells of each line of `instructions` or `aliases` whose last cell takes a processor in."""
    lines = _family_lines(kind, target.family)
    return [cells for cells in lines if cells[-1] == _WHOLE_FAMILY or target.name in cells[-1].split()]


def _words(cell: str) -> list[str]:
    return [] if cell == _EMPTY else cell.split()


def _form(row: _Row, wave_size: int) -> Form:
    conditions = (condition.split("=") for condition in _words(row.when))
    modifiers = (member for name in _words(row.modifiers) for member in MODIFIER_GROUPS.get(name, (name,)))
    return Form(
        mnemonic=row.mnemonic,
        suffix="" if row.suffix == _EMPTY else row.suffix,
        operation=operation_named(row.mnemonic if row.operation == _EMPTY else row.operation),
        encoding=row.encoding,
        opcode=int(row.opcode),
        when=tuple((name, int(value)) for name, value in conditions),
        slots=tuple(_slot(text, wave_size) for text in _words(row.operands)),
        implicit=tuple(_words(row.implicit)),
        modifiers=frozenset(modifiers),
        wave_size=wave_size,
        has_free_operands="free" in _words(row.flags),
    )


@cache
def _slot(text: str, wave_size: int) -> Slot:
    """Reads `access:takes:type@field+role`, or a fixed word. A lane mask is as wide as the wave, whatever its row says."""
    text, _, role_name = text.partition("+")
    role = Role(role_name) if role_name else None
    described, _, field = text.partition("@")
    match described.split(":"):
        case [access, takes, _] if role is Role.LANE_MASK:
            return Slot(access, takes, f"b{wave_size}", wave_size // 32, field, role=role)
        case [access, takes, shape]:
            type_name, _, stated_dwords = shape.partition("*")
            dwords = int(stated_dwords) if stated_dwords else _dwords_of(type_name)
            return Slot(access, takes, type_name, dwords, field, role=role)
        case [access, "vcc"]:
            return Slot(access, type=f"b{wave_size}", dwords=wave_size // 32, word="vcc", role=role)
    return Slot(word=described)


def _dwords_of(type_name: str) -> int:
    if plain := _PLAIN_BITS.fullmatch(type_name):
        return max(int(plain[1]) // 32, 1)
    return 2 if type_name in _TWO_DWORDS else 1
