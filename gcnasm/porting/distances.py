"""What would break if code moved, or if its bytes were read for another target."""

from gcnasm.frontend import Kind
from gcnasm.frontend.checker.matching import mismatch
from gcnasm.frontend.operands import arguments
from gcnasm.isa.suggestions import differences
from gcnasm.porting.plan import Plan
from gcnasm.porting.subject import Subject
from gcnasm.rules.insertion import numeric_distances

_BY_DISASSEMBLY = "build it, and port the code object: its disassembly has labels, and every instruction as text"


def refuse_instructions_as_data(subject: Subject, plan: Plan) -> None:
    """An instruction that is written with `.long` may stay only if its bytes mean the same on the new target."""
    old, new = subject.source_isa, subject.isa
    for position, sites in subject.sites.items():
        statement = subject.program.statements[position]
        if statement.kind is Kind.INSTRUCTION or subject.is_for_new_target(statement.line):
            continue
        for function, node, _ in sites:
            inst = function[node]
            text = old.format(inst)
            now = new.decoder.decode(inst.bits.to_bytes(inst.size, "little"))
            as_text = statement._replace(text=new.format(now) if now else text)
            is_same = now and (now.operation, now.reads & inst.reads, now.writes) == (
                inst.operation,
                inst.reads,
                inst.writes,
            )
            if (
                not is_same
                or mismatch(as_text.head, arguments(as_text), new)
                or differences(inst.mnemonic, old.target, new.target)
            ):
                plan.refuse(statement, f"this is `{text}` written as data, and it must change", _BY_DISASSEMBLY)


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
