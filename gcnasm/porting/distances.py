"""What would break if code moved, or if its bytes were read for another target."""

from gcnasm.frontend import Kind, Statement
from gcnasm.frontend.checker.matching import mismatch
from gcnasm.frontend.operands import arguments
from gcnasm.isa import Instruction, Isa
from gcnasm.porting.differences import caution_of, differences_at, is_warning
from gcnasm.porting.plan import Plan
from gcnasm.porting.room import Apertures, LiveRoom
from gcnasm.porting.subject import Subject
from gcnasm.rules.insertion import numeric_distances

_BY_DISASSEMBLY = "build it, and port the code object: its disassembly has labels, and every instruction as text"


def refuse_instructions_as_data(subject: Subject, plan: Plan) -> None:
    """An instruction that is written with `.long` may stay only if its bytes mean the same on the new target."""
    old, new = subject.source_isa, subject.isa
    no_apertures = Apertures(subject, may_be_needed=False)
    for position, sites in subject.sites.items():
        statement = subject.program.statements[position]
        if statement.kind is Kind.INSTRUCTION or subject.is_for_new_target(statement.line):
            continue
        room = LiveRoom(subject, [position], no_apertures)
        for site in sites:
            inst = site.function[site.node]
            as_text = statement._replace(text=old.format(inst))
            rows = differences_at(as_text, room, subject)
            if not _means_the_same(inst, statement, new) or not all(map(is_warning, rows)):
                plan.refuse(statement, f"this is `{as_text.text}` written as data, and it must change", _BY_DISASSEMBLY)
            elif caution := caution_of(rows, subject.kernels_at([position])):
                plan.warn(statement.line, caution)


def _means_the_same(inst: Instruction, statement: Statement, new: Isa) -> bool:
    now = new.decoder.decode(inst.bits.to_bytes(inst.size, "little"))
    if now is None or (now.operation, now.writes) != (inst.operation, inst.writes) or inst.reads & ~now.reads:
        return False
    as_text = statement._replace(text=new.format(now))
    return not mismatch(as_text.head, arguments(as_text), new)


def refuse_numeric_distances(subject: Subject, plan: Plan) -> None:
    """Call it when all else is planned. Even a new mnemonic can have another size."""
    if subject.code is None or not plan.moves_code:
        return
    message = "this distance in the code is a number, and the code between may change its size"
    for statement in numeric_distances(subject.program, subject.code, subject.source_isa):
        plan.refuse(statement, message, f"write a label; or {_BY_DISASSEMBLY}")
    for position, sites in subject.sites.items():
        statement = subject.program.statements[position]
        if statement.kind is not Kind.INSTRUCTION and any(site.function[site.node].form.has_label for site in sites):
            plan.refuse(statement, message, _BY_DISASSEMBLY)
