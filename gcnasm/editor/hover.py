"""What is said of the word under the cursor, in Markdown. All text from a file goes into code blocks, where it is inert."""

import re
from collections.abc import Iterable, Iterator, Sequence

from gcnasm.diagnostics import join, plural, printable
from gcnasm.editor.index import Definition, Meaning
from gcnasm.editor.navigation import Context
from gcnasm.editor.tokens import Role, Token
from gcnasm.frontend import FlatProgram, Kind, Statement
from gcnasm.frontend.expressions import try_evaluate
from gcnasm.frontend.names.brackets import letter_in_name, symbols_in
from gcnasm.frontend.names.uses import split_assignment
from gcnasm.frontend.statements import Call, DeclaredName
from gcnasm.isa import Isa, describe_targets, split_suffix, targets_with
from gcnasm.isa.reference import form_row, meaning_of

_MOST_LINES = 60  # of an expansion or a body
_MOST_VALUES = 8
# The directives that gcnasm adds to the assembler's.
SIGNATURE_DIRECTIVES = {
    ".kernel": "`.kernel NAME, OPTION...` begins a kernel, and sets `s_kernarg`, `s_group_x` and `v_local_x`. "
    "The options are `block=`, `max_block=`, `dims=`, `wave=`, `dispatch` and `flush`.",
    ".args": "`.args TYPE NAME, ...` declares the kernel's arguments, and sets `arg_NAME` to the offset of each.",
    ".lds": "`.lds TYPE NAME[N], ...` declares LDS arrays, and sets `lds_NAME` to the address of each.",
    ".sgprs": "`.sgprs NAME[:COUNT[:ALIGNMENT]], ...` declares SGPRs, and sets `s_NAME` to the number of each.",
    ".vgprs": "`.vgprs NAME[:COUNT[:ALIGNMENT]], ...` declares VGPRs, and sets `v_NAME` to the number of each.",
    ".agprs": "`.agprs NAME[:COUNT[:ALIGNMENT]], ...` declares AGPRs, and sets `a_NAME` to the number of each.",
    ".end_kernel": "`.end_kernel` ends a kernel. gcnasm writes its descriptor and its metadata.",
}


def hover_text(context: Context, token: Token) -> str | None:
    if token.role in (Role.COMMENT, Role.STRING, Role.NUMBER):
        return None
    line = token.span.line
    name = context.index.name_of(token)
    definitions = context.definitions(name, line)
    macros = [(path, definition) for path, definition in definitions if definition.meaning is Meaning.MACRO]
    parts: Iterable[str]
    if macros:
        parts = _of_macro(context, line, *macros[0])
    elif token.role is Role.HEAD:
        return SIGNATURE_DIRECTIVES.get(name.lower()) or describe_instruction(name, context.isa_at(line))
    else:
        parts = _of_symbol(context, name, line, definitions)
    return "\n\n".join(parts) or None


def describe_instruction(written: str, isa: Isa | None) -> str | None:
    name, _ = split_suffix(written.lower())
    processors = set(targets_with(name))
    if not processors:
        return None
    forms = isa.table.forms(name) if isa else ()
    if isa is None or not forms:
        lack = f", and not on {isa.target.name} in waves of {isa.wave_size}" if isa else ""
        return f"`{name}` is on {describe_targets(processors)}{lack}."
    meanings = dict.fromkeys(meaning_of(form, isa) for form in forms)
    lines = []
    for row in dict.fromkeys(map(form_row, forms)):
        remarks = "; ".join(filter(None, (row.encoding, row.implicit, row.modifiers)))
        lines.append(f"{row.form} {row.operands}  // {remarks}")
    descriptions = [
        f"{meaning.description} Class: {meaning.unit}. Counter: {meaning.counters}." for meaning in meanings
    ]
    return "\n\n".join([f"`{name}` on {isa.target.name}", *descriptions, _code(lines)])


def _code(lines: Sequence[str]) -> str:
    shown = [*lines[:_MOST_LINES]]
    if len(lines) > _MOST_LINES:
        shown.append(f"// and {plural(len(lines) - _MOST_LINES, 'more line')}")
    text = printable("\n".join(shown))
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}asm\n{text}\n{fence}"


def _as_written(context: Context, path: str, definition: Definition, last_line: int) -> str:
    """Some lines from a definition on, after the comment above it."""
    index = context.indexes[path]
    remark = [f"// {line}" for line in index.remark_on(definition).splitlines()]
    first, *others = range(definition.span.line, last_line + 1)
    return _code([*remark, index.code_of(first).strip(), *(index.rows[line] for line in others)])


def _of_macro(context: Context, line: int, path: str, macro: Definition) -> Iterator[str]:
    """At a call, what that expands to. Anywhere else, its body."""
    expansions: dict[int, list[Statement]] = {}  # by the call's id, since a line in a loop or a macro makes several
    for statement in context.program.statements if context.program else ():
        for call in statement.macro_calls:
            if call.name == macro.name and context.is_at(call.line, line):
                expansions.setdefault(id(call), []).append(statement)
    if not expansions:
        yield _as_written(context, path, macro, macro.last_line)
        return
    yield _as_written(context, path, macro, macro.span.line)
    yield "expands to" if len(expansions) == 1 else f"is called {len(expansions):,} times here, and first expands to"
    statements = next(iter(expansions.values()))
    code = [statement for statement in statements if statement.kind is not Kind.ASSIGNMENT] or statements
    yield _code([_with_values(statement) for statement in code])


def _with_values(statement: Statement) -> str:
    values = ", ".join(f"{name} = {value}" for name, value in (statement.values or {}).items())
    return f"{statement.text}  // {values}" if values else statement.text


def _calls_of(statement: Statement) -> Iterable[Call]:
    return statement.call.chain() if statement.call else ()


def _of_symbol(context: Context, name: str, line: int, definitions: Sequence[tuple[str, Definition]]) -> Iterator[str]:
    program = context.program
    if program and (values := _values_at(context, program, name, line)):
        kernel = context.index.kernel_at(line)
        declared = program.signatures.get(kernel.name, {}).get(name) if kernel else None
        yield _code([f"{name} = {_describe_values(name, values, declared)}"])
    if definitions:
        earlier = [each for each in definitions if each[0] != context.path or each[1].span.line <= line]
        own = [each for each in earlier if each[0] == context.path]
        path, definition = (own or earlier or definitions)[-1]
        yield _as_written(context, path, definition, definition.span.line)


def _describe_values(name: str, values: list[int], declared: DeclaredName | None) -> str:
    if len(values) > 1:
        more = [plural(len(values) - _MOST_VALUES, "other")] if len(values) > _MOST_VALUES else []
        return f"{join([*map(str, values[:_MOST_VALUES]), *more])}, in turn"
    (value,) = values
    if declared and declared.space in ("arg", "lds"):
        size = "the rest" if declared.size is None else plural(declared.size, "byte")
        return f"{value}  // {size} of {'LDS' if declared.space == 'lds' else 'the arguments'}, from this offset"
    letter = declared.space if declared else letter_in_name(name)
    if letter and value >= 0:
        last = value + (declared.size or 1) - 1 if declared else value
        return f"{value}  // {letter}[{value}:{last}]" if last > value else f"{value}  // {letter}{value}"
    return f"{value}  // {value:#x}" if value > 9 else str(value)


def _values_at(context: Context, program: FlatProgram, name: str, line: int) -> list[int]:
    """Those that a symbol has each time that a line is read. A symbol can be set again, so assignments are gone through."""
    known = {symbol: value for symbol, value in program.constants.items() if symbol.startswith(".amdgcn.")}
    on_the_line: dict[int, None] = {}
    before_the_line = None
    last_call = None
    for statement in program.statements:
        if statement.kind is Kind.ASSIGNMENT:
            symbol, expression = split_assignment(statement.text)
            later = {each: program.constants[each] for each in symbols_in(expression) if each in program.constants}
            value = try_evaluate(expression, later | {each: known[each] for each in later if each in known})
            known.pop(symbol, None)
            if value is not None:
                known[symbol] = value
        value = (statement.values or {}).get(name, known.get(name))
        if value is None:
            continue
        call = next((call for call in _calls_of(statement) if context.is_at(call.line, line)), None)
        if context.is_at(statement.line, line) or (call and call is not last_call):
            on_the_line[value] = None
        elif context.is_before(statement.line, line):
            before_the_line = value
        last_call = call
    fallback = program.constants.get(name) if before_the_line is None else before_the_line
    return list(on_the_line) or ([] if fallback is None else [fallback])
