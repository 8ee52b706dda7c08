"""What clang and lld say, as findings at the source's own lines."""

import re
from dataclasses import replace

from gcnasm.assembler.listing import Listing
from gcnasm.diagnostics import Diagnostic, Severity
from gcnasm.frontend import FlatProgram, Kind, Objection
from gcnasm.frontend.expressions import NAMES, expression_end
from gcnasm.frontend.symbols import unset_hint

_LOCATED = re.compile(r"^.*?:(\d+):(\d+): (error|warning): (.*)", re.M)
_UNLOCATED = re.compile(r"^(?:<unknown>:0: |[\w.-]+: |LLVM |fatal )?(?:error|ERROR): (.*)", re.M)
_SYMBOL = re.compile(r"""symbol:? ['"]?([\w.$]+)|['"]([\w.$]+)['"]|(\.L[\w.$]+)""")


class InvalidMetadata(str):
    """The message by which clang refuses a source's metadata. It never says what is wrong there."""


def clang_findings(messages: str, listing: Listing, program: FlatProgram) -> list[Objection]:
    found: list[Objection] = []
    for number, column, level, message in _LOCATED.findall(messages):
        if "HSA metadata" in message:
            message = InvalidMetadata(message)
        index = listing.owners[min(int(number), len(listing.owners)) - 1]
        severity: Severity = "error" if level == "error" else "warning"
        if index >= 0 and "MD5" not in message:
            statement = program.statements[index]
            start = int(column) - 1
            word = re.match(r"[\w.$]+|.", statement.text[start:])
            origin = statement.origin(start, len(word[0])) if word else statement.origin()
            finding = Diagnostic("assembler", message, origin, severity=severity)
            if "absolute expression" in message and (name := _undefined_in(statement.text[start:], program)):
                hint = unset_hint(name, program.defined, len(found))
                finding = statement.finding("undefined-symbol", f"{name} is not defined", hint, at=name)
            found.append(Objection(index, finding))
        elif severity == "error":
            found.append(_somewhere(program, "assembler", message))
    return _without_cascades(found, program) + unlocated_findings(messages, "assembler", program)


def _undefined_in(text: str, program: FlatProgram) -> str | None:
    """In the expression with which a text begins."""
    names = NAMES.findall(text[: expression_end(text, 0)])
    return next(
        (name for name in names if name not in program.defined and name != "." and f"{name}(" not in text), None
    )


def _without_cascades(found: list[Objection], program: FlatProgram) -> list[Objection]:
    """After an error in a descriptor, clang takes each of its other lines for an unknown directive."""
    kept: list[Objection] = []
    in_descriptor = False
    for one in found:
        head = program.statements[one.position].head if one.position < len(program.statements) else ""
        if not (in_descriptor and one.finding.message == "unknown directive"):
            kept.append(one)
        in_descriptor = head.startswith(".amdhsa_")
    return kept


def unlocated_findings(messages: str, rule: str, program: FlatProgram) -> list[Objection]:
    """Errors that come with no line, as all of lld's do. They go to the first use of the symbol that they name."""
    found = []
    for message in _UNLOCATED.findall(messages):
        names = [name for groups in _SYMBOL.findall(message) for name in groups if NAMES.fullmatch(name)]
        use = _first_use(names[0], program) if names else None
        if use is None and (label := _first_address_use(program) if "local symbol" in message else None):
            use, names = label[0], [label[1]]
        if use is None:
            found.append(_somewhere(program, rule, message))
            continue
        finding = program.statements[use].finding(rule, message, at=names[0])
        if names[0] not in program.defined:
            finding = replace(finding, rule="undefined-symbol", message=f"{names[0]} is not defined")
        elif "cannot be used against" in message:
            hint = f"an address is not known until loading: use s_getpc_b64 with {names[0]}@rel32@lo and @hi"
            finding = replace(finding, message=message.removesuffix("; recompile with -fPIC"), help=hint)
        found.append(Objection(use, finding))
    return found


def first_error(messages: str) -> str:
    """Without its place, which is in a file that the user never sees."""
    error = re.search(r"error: (.*)", messages)
    return (error[1] if error else messages.strip().partition("\n")[0] or "nothing")[:200]


def crash_finding(tool: str, status: int, messages: str, program: FlatProgram) -> Objection:
    detail = next((line for line in messages.splitlines() if line.strip()), "it printed nothing")
    return _somewhere(program, "assembler", f"{tool} failed with status {status}: {detail[:300]}")


def _somewhere(program: FlatProgram, rule: str, message: str) -> Objection:
    return Objection(len(program.statements), Diagnostic(rule, message, path=program.source.name))


def _first_address_use(program: FlatProgram) -> tuple[int, str] | None:
    """lld does not name a local symbol. This finds the first label whose bare address is stored as data."""
    labels = {one.text[:-1] for one in program.statements if one.kind is Kind.LABEL}
    for index, one in enumerate(program.statements):
        if one.kind is Kind.DIRECTIVE and one.head in (".long", ".int", ".short", ".quad", ".4byte", ".8byte"):
            for item in one.rest.split(","):
                if (name := item.partition("+")[0].strip()) in labels:
                    return index, name
    return None


def _first_use(name: str, program: FlatProgram) -> int | None:
    pattern = re.compile(rf"(?<![\w.$]){re.escape(name)}(?![\w.$])")
    uses = [index for index, one in enumerate(program.statements) if name in one.text and pattern.search(one.text)]
    return min(uses, key=lambda index: program.statements[index].kind is not Kind.INSTRUCTION, default=None)
