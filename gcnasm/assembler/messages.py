"""What clang and lld print, as findings at the source's own lines.

They have no output but text, so this is the one place that reads it. Their phrases are all named at the top.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from gcnasm.assembler.listing import Listing
from gcnasm.assembler.processes import Outcome
from gcnasm.diagnostics import Diagnostic, Severity, did_you_mean
from gcnasm.frontend import FlatProgram, Kind, Statement, StatementFinding
from gcnasm.frontend.causes import Causes, undefined, unknown_parameter
from gcnasm.frontend.expressions import NAMES, expression_end
from gcnasm.frontend.macros.symbols import unset_hint
from gcnasm.frontend.names.brackets import symbols_in
from gcnasm.frontend.names.uses import split_assignment
from gcnasm.frontend.statements import whole_word

# A place in "YAML" is one in the metadata, which clang then refuses as a whole.
_LOCATED = re.compile(r"^(?!YAML:).*?:(\d+):(\d+): (error|warning): (.*)", re.M)
_UNLOCATED = re.compile(r"^(?:<unknown>:0: |[\w.-]+: |LLVM |fatal )?(?:error|ERROR): (.*)", re.M)
_ANY_ERROR = re.compile(r"error: (.*)")
_NAMED_SYMBOL = re.compile(r"""symbol:? ['"]?([\w.$]+)|['"]([\w.$]+)['"]|(\.L[\w.$]+)""")
# clang's phrases.
_MIXED_CHECKSUMS = "MD5"  # the source's .file directives have checksums, and the listing's do not
_NOT_CONSTANT = "absolute expression"
_BAD_METADATA = "HSA metadata"
_UNKNOWN_DIRECTIVE = "unknown directive"
# lld's phrases.
_UNNAMED_SYMBOL = "local symbol"
_ABSOLUTE_ADDRESS = "cannot be used against"
_ADVICE_FOR_C = "; recompile with -fPIC"

_FIRST_TOKEN = re.compile(r"[\w.$]+|.")
_DATA_DIRECTIVES = (".long", ".int", ".short", ".quad", ".4byte", ".8byte")
_QUOTED_ERROR_BYTES = 200


class InvalidMetadata(str):
    """The message by which clang refuses a source's metadata. It never says what is wrong there."""


class _ClangMessage(NamedTuple):
    """An error or a warning that has a place."""

    position: int | None  # of its statement, or None if the line is the listing's own
    column: int  # from 0
    severity: Severity
    text: str


class _Use(NamedTuple):
    """A statement that names a symbol."""

    position: int
    name: str


def clang_findings(messages: str, listing: Listing, program: FlatProgram) -> list[StatementFinding]:
    """A finding for each of clang's errors and warnings that a user can act on."""
    found: list[StatementFinding] = []
    causes = Causes(program)
    refused: set[str] = set()  # the symbols whose assignments have errors
    after_descriptor_error = False  # clang then takes each of the descriptor's other lines for an unknown directive
    for message in _located_messages(messages, listing):
        if message.position is None or _MIXED_CHECKSUMS in message.text:
            if message.severity == "error":
                found.append(_about_whole_file(program, "assembler", message.text))
                after_descriptor_error = False
            continue
        statement = program.statements[message.position]
        is_effect = after_descriptor_error and message.text == _UNKNOWN_DIRECTIVE
        if refused and not refused.isdisjoint(symbols_in(statement.text)):
            is_effect = True
        if not is_effect:
            finding = _finding_at(statement, message, causes, earlier_errors=len(found))
            found.append(StatementFinding(message.position, finding))
        if statement.kind is Kind.ASSIGNMENT and message.severity == "error":
            refused.add(split_assignment(statement.text)[0])
        after_descriptor_error = statement.head.startswith(".amdhsa_")
    return found + unlocated_findings(messages, "assembler", program)


def _located_messages(messages: str, listing: Listing) -> Iterator[_ClangMessage]:
    for line_number, column, severity, text in _LOCATED.findall(messages):
        if _BAD_METADATA in text:
            text = InvalidMetadata(text)
        yield _ClangMessage(listing.owner(int(line_number)), int(column) - 1, severity, text)


def _finding_at(statement: Statement, message: _ClangMessage, causes: Causes, earlier_errors: int) -> Diagnostic:
    """A message in clang's own words, unless its cause is a symbol or a parameter that is not defined."""
    marked_text = statement.text[message.column :]
    if message.severity == "error" and (finding := unknown_parameter(statement)):
        return finding
    expression = marked_text[: expression_end(marked_text, 0)]
    if _NOT_CONSTANT in message.text and (missing := causes.missing_symbol(statement, expression)):
        user, name = missing
        return undefined(user, name, unset_hint(name, causes.program.defined - {name}, earlier_errors))
    token = _FIRST_TOKEN.match(marked_text)
    origin = statement.origin(message.column, len(token[0])) if token else statement.origin()
    return Diagnostic("assembler", message.text, origin, severity=message.severity)


def _undefined_in_directives(program: FlatProgram) -> StatementFinding | None:
    """The first undefined symbol in a size or a descriptor's field. clang fails on those late, and does not say where."""
    causes = Causes(program)
    for position, statement in enumerate(program.statements):
        is_field = statement.text.startswith(".amdhsa_") and statement.head != ".amdhsa_kernel"
        if (is_field or statement.text.startswith(".size")) and (
            missing := causes.missing_symbol(statement, statement.rest)
        ):
            user, name = missing
            return StatementFinding(position, undefined(user, name, did_you_mean(name, program.defined)))
    return None


def unlocated_findings(messages: str, rule: str, program: FlatProgram) -> list[StatementFinding]:
    """The errors that come with no line, as all of lld's do. Each goes to the first use of the symbol that it names."""
    return [_unlocated_finding(message, rule, program) for message in _UNLOCATED.findall(messages)]


def _unlocated_finding(message: str, rule: str, program: FlatProgram) -> StatementFinding:
    name = _symbol_named_in(message)
    use = _first_use(name, program) if name else None
    if use is None and _UNNAMED_SYMBOL in message:
        use = _first_stored_address(program)
    if use is None:
        return _undefined_in_directives(program) or _about_whole_file(program, rule, message)
    finding = program.statements[use.position].finding(rule, message, at=use.name)
    if use.name not in program.defined:
        finding = undefined(program.statements[use.position], use.name, None)
    elif _ABSOLUTE_ADDRESS in message:
        hint = f"an address is not known until loading: use s_getpc_b64 with {use.name}@rel32@lo and @hi"
        finding = replace(finding, message=message.removesuffix(_ADVICE_FOR_C), help=hint)
    return StatementFinding(use.position, finding)


def _symbol_named_in(message: str) -> str | None:
    for match in _NAMED_SYMBOL.finditer(message):
        name = match[1] or match[2] or match[3]
        if NAMES.fullmatch(name):
            return name
    return None


def _first_use(name: str, program: FlatProgram) -> _Use | None:
    """The first instruction that names a symbol, or else the first statement of any kind."""
    pattern = whole_word(name)
    first_of_any_kind = None
    for position, statement in enumerate(program.statements):
        if name not in statement.text or not pattern.search(statement.text):
            continue
        if statement.kind is Kind.INSTRUCTION:
            return _Use(position, name)
        if first_of_any_kind is None:
            first_of_any_kind = _Use(position, name)
    return first_of_any_kind


def _first_stored_address(program: FlatProgram) -> _Use | None:
    """The first place where a label's bare address is stored as data, which is the likely cause if lld names none."""
    labels = {statement.label for statement in program.statements}
    for position, statement in enumerate(program.statements):
        if statement.kind is Kind.DIRECTIVE and statement.head in _DATA_DIRECTIVES:
            for item in statement.rest.split(","):
                name = item.partition("+")[0].strip()
                if name in labels:
                    return _Use(position, name)
    return None


def first_error(messages: str) -> str:
    """A tool's first error, without its place, which is in a file that the user never sees."""
    error = _ANY_ERROR.search(messages)
    first_line = messages.strip().partition("\n")[0]
    text = error[1] if error else first_line or "nothing"
    return text[:_QUOTED_ERROR_BYTES]


def crash_finding(tool: str, outcome: Outcome, program: FlatProgram) -> StatementFinding:
    """The finding for a tool that failed with no error that can be read."""
    if finding := _undefined_in_directives(program):
        return finding
    detail = first_error(outcome.messages) if outcome.messages.strip() else "it printed nothing"
    return _about_whole_file(program, "assembler", f"{tool} failed with status {outcome.status}: {detail}")


def _about_whole_file(program: FlatProgram, rule: str, message: str) -> StatementFinding:
    return StatementFinding(len(program.statements), Diagnostic(rule, message, path=program.source.name))
