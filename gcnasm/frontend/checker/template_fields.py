"""The fields of a row of isa_tables/suggestions.toml, from an instruction as it is written."""

from collections.abc import Sequence

from gcnasm.frontend.names.brackets import IN_BRACKETS, read_bracketed
from gcnasm.frontend.operands import REGISTER_FILES, Arg, operands_of
from gcnasm.isa import syntax
from gcnasm.isa.registers import NAMED_REGISTERS
from gcnasm.isa.suggestions import Replacement

_KIND_OF_LAST = {"off": "off", "base": "s"}


class Unfit(Exception):
    """A row does not apply to these operands."""


class Written(str):
    """An operand's text. If it is a pair of registers it has halves, and otherwise asking for one raises Unfit."""

    @property
    def low(self) -> str:
        return self._halves()[0]

    @property
    def high(self) -> str:
        return self._halves()[1]

    def _halves(self) -> list[str]:
        if NAMED_REGISTERS.get(self) == 2:
            return [f"{self}_lo", f"{self}_hi"]
        if not IN_BRACKETS.fullmatch(self) or ":" not in self:
            raise Unfit
        pair = read_bracketed(str(self))
        return [one_register(pair.letter, pair.first), one_register(pair.letter, pair.last)]


def one_register(letter: str, expression: str) -> str:
    """As in `v3` or `v[v_a+1]`."""
    is_plain_number = expression.isdigit() and not (expression.startswith("0") and expression != "0")
    return f"{letter}{expression}" if is_plain_number else f"{letter}[{expression}]"


def overlap(a: Arg, b: Arg) -> bool:
    """Whether two operands share a register."""
    is_same_file = a.kind in REGISTER_FILES and (a.kind, a.name) == (b.kind, b.name)
    return is_same_file and a.first < b.first + b.dwords and b.first < a.first + a.dwords


def fields_of(row: Replacement, name: str, args: Sequence[Arg]) -> dict[str, str]:
    """Those that come from the instruction alone. `flat_at_pair` still has the field `{pair}` in it. Raises Unfit."""
    operands = operands_of(args)
    if row.write and not _has_operands_for(row, operands):
        raise Unfit
    fields = {"operands": ", ".join(arg.text for arg in operands)}
    modifiers = [arg for arg in args if arg.kind == "modifier"]
    if "offset" in row.fields:
        offset = next((arg for arg in modifiers if arg.name == "offset"), None)
        if offset is None or offset.value is None:
            raise Unfit
        modifiers.remove(offset)
        fields["offset"] = offset.text.partition(":")[2].strip()
        fields["offset_high"] = "-1" if offset.value < 0 else "0"
    if modifiers and row.write and "modifiers" not in row.fields:
        raise Unfit
    fields["modifiers"] = " ".join(arg.text for arg in modifiers)
    return fields | _fields_of_global_access(row, name, operands) if row.last else fields


def _has_operands_for(row: Replacement, operands: Sequence[Arg]) -> bool:
    """Whether all that a row refers to are there, none would be dropped, and those that must be registers are."""
    numbered = {int(field) for field in row.fields if field.isdigit()}
    takes_all = not row.fields.isdisjoint(("operands", "flat", "flat_at_pair"))
    if not takes_all and numbered.union(row.dropped) != set(range(len(operands))):
        return False
    if any(index >= len(operands) for index in (*row.apart, *row.registers)):
        return False
    return all(operands[index].kind in REGISTER_FILES for index in row.registers)


def _fields_of_global_access(row: Replacement, name: str, operands: Sequence[Arg]) -> dict[str, str]:
    *kept, last = operands
    position = syntax.global_address_position(name, len(operands))
    if len(kept) < 2 or last.kind != _KIND_OF_LAST[row.last or ""]:
        raise Unfit
    texts = [arg.text for arg in kept]
    return {
        "address": Written(texts[position]),
        "base": Written(last.text),
        "flat": ", ".join(texts),
        "flat_at_pair": ", ".join([*texts[:position], "{pair}", *texts[position + 1 :]]),
    }
