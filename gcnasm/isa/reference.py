"""An instruction's entry in the reference, as `gcnasm isa` and an editor show it."""

from typing import NamedTuple

from gcnasm.isa import Event, Form, Isa, Operation, Role, Slot, Space
from gcnasm.isa.descriptions import describe

# What each letter of an operand's `takes` stands for. isa_tables/README.md explains them.
_OPERAND_KINDS = {"v": "v", "h": "v.l|v.h", "a": "a", "s": "s", "c": "const", "l": "literal", "i": "imm"}


class Meaning(NamedTuple):
    """What an instruction does on some targets."""

    description: str
    unit: str
    counters: str


class FormRow(NamedTuple):
    """One form of an instruction, as it is printed."""

    form: str
    encoding: str
    opcode: str
    operands: str
    implicit: str
    modifiers: str


def meaning_of(form: Form, isa: Isa) -> Meaning:
    description = describe(form.operation)
    if form.is_dual:
        description += " It is half of a VOPD instruction, which is two operations with `::` between them."
    return Meaning(description, form.operation.unit.value, _counters(form.operation, isa))


def _counters(operation: Operation, isa: Isa) -> str:
    """The counters that a wait for it must name."""
    if operation.event is None:
        return "none"
    text = isa.counter_of(operation.event).name
    of_stores = isa.counter_of(Event.VMEM_STORE).name
    if operation.event is Event.VMEM_ATOMIC and of_stores != text:
        text += f", or {of_stores} if it returns nothing"
    if operation.memory and operation.memory.space is Space.FLAT:
        text = f"{isa.counter_of(Event.LDS).name} and {text}"
    return text


def form_row(form: Form) -> FormRow:
    operands = ", ".join(_operand_text(slot) for slot in form.slots)
    return FormRow(
        form=form.name,
        encoding=form.encoding,
        opcode=str(form.opcode),
        operands="depend on its modifiers" if form.has_free_operands else operands,
        implicit=", ".join(entry.replace("r:", "reads ").replace("w:", "writes ") for entry in form.implicit),
        modifiers=" ".join(sorted(form.modifiers)),
    )


def _operand_text(slot: Slot) -> str:
    """An operand's fixed word, or the kinds that it takes and its type, as in v|s|const:f32."""
    if slot.word:
        return slot.word
    letters = slot.takes.replace("v", "") if slot.takes_half else slot.takes
    kinds = "|".join(_OPERAND_KINDS[letter] for letter in letters)
    is_whole_matrix = slot.role is Role.ACCUMULATOR and slot.dwords > 2  # its type is only that of a constant there
    return f"{kinds}:b{32 * slot.dwords}" if is_whole_matrix else f"{kinds}:{slot.type}"
