"""The directives that are not macros, loops or conditions, and the table of all that the expander carries out."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from gcnasm import limits
from gcnasm.diagnostics import Here
from gcnasm.frontend.errors import LineError
from gcnasm.frontend.expressions import TooComplex
from gcnasm.frontend.macros import calls, conditions, loops
from gcnasm.frontend.macros.expansion import Expansion, Frame, OpenKernel, StopExpanding
from gcnasm.frontend.macros.line_heads import ASSIGNMENTS, CONDITION_OPENERS, COUNTED_LOOPS, NAME_THEN_REST
from gcnasm.frontend.signatures import DECLARATIONS, Signature
from gcnasm.frontend.source import Body, Line
from gcnasm.frontend.statements import Call, Kind, Statement, generated, quick_statement

# It is given the statement, the directive in lower case, and the text after the directive.
Handler = Callable[[Expansion, Statement, str, str], None]

# Each opens a block with a syntax of its own, which runs to the same name with `end_` after the dot.
_RAW_BLOCKS = (
    ".amdgpu_metadata",
    ".amdgpu_pal_metadata",
    ".amd_amdgpu_hsa_metadata",
    ".amdgpu_code_object_metadata",
    ".amdgpu_runtime_metadata",
    ".amd_kernel_code_t",
)
_V2_DIRECTIVES = (".hsa_code_object_version", ".hsa_code_object_isa", ".amdgpu_hsa_kernel")
_NON_ASCII_PUNCTUATION = re.compile(r"[^\w\x00-\x7f]")
_ASSIGNMENT = Kind.ASSIGNMENT  # see quick_statement


def assign(expansion: Expansion, here: Statement, name: str, text: str) -> None:
    """Sets a symbol. The assignment stays as a statement too, so that clang sees the same symbols."""
    if name == ".":  # this moves the location counter, which is clang's business
        expansion.statements.append(here)
        return
    expansion.statements.append(quick_statement((_ASSIGNMENT, here.text, here.line, here.call, None)))
    try:
        expansion.symbols.assign(name.strip('"'), text)
    except TooComplex as error:
        expansion.stop_at_limit(here, f"this expression has no value: {error}")


def _set(expansion: Expansion, here: Statement, directive: str, text: str) -> None:
    match = NAME_THEN_REST.fullmatch(text)
    if not match or not match["comma"]:
        raise LineError(f"{directive} takes a name, a comma and a value")
    assign(expansion, here, match["name"], match["rest"])


def _include(expansion: Expansion, here: Statement, directive: str, text: str) -> None:
    path = expansion.files.find(here, text).path
    if expansion.open_files > limits.INCLUDE_DEPTH:
        message = f"includes are nested more deeply than the limit of {limits.INCLUDE_DEPTH}"
        expansion.stop_at_limit(here, message, "a file that includes itself needs an .ifndef guard")
    lines = expansion.files.read(path, here.line)
    call = Call(directive, here.line, here.call)
    expansion.open_files += 1
    expansion.push(here, Frame(iter(lines), call, len(expansion.conditions), is_file=True), len(lines))


def _incbin(expansion: Expansion, here: Statement, directive: str, text: str) -> None:
    """Gives the file's whole path, since clang reads its input in another folder."""
    found = expansion.files.find(here, text)
    escaped = re.sub(r'[\\"]', r"\\\g<0>", os.path.abspath(found.path))
    expansion.statements.append(here._replace(text=f'.incbin "{escaped}"{found.rest}'))


def _raw_block(expansion: Expansion, here: Statement, directive: str, text: str) -> None:
    """Passes on a block of metadata or settings, whose lines are not read as statements."""
    closer = ".end_" + directive.removeprefix(".")
    block: Body = []
    bytes_before = expansion.bytes_supplied
    for line_text, line in expansion.frames[-1].lines:
        if closer in line_text and line_text.split()[0] == closer:
            contents = [_raw_statement(expansion, here, *text_line) for text_line in block]
            expansion.statements += [here, *contents, Statement(Kind.DIRECTIVE, closer, line, here.call)]
            return
        expansion.bytes_supplied += len(line_text) + 1
        if expansion.bytes_supplied - bytes_before > limits.YAML_BYTES:
            expansion.stop_at_limit(here, f"the metadata is larger than the limit of {limits.YAML_BYTES >> 20} MB")
        block.append((line_text, line))
    expansion.report_unclosed(here, f"this {directive} has no {closer}", [closer], block)


def _end_raw_block(expansion: Expansion, here: Statement, directive: str, text: str) -> None:
    """Refuses the end of a raw block. One that closes a block is taken along with it, and never comes here."""
    expansion.report_unopened(here, f"{directive} has no .{directive.removeprefix('.end_')} before it")


def _raw_statement(expansion: Expansion, opener: Statement, text: str, line: Line) -> Statement:
    """One line of a raw block. YAML may have any letters, and any characters in a comment."""
    text = expansion.symbols.without_v2_symbols(text)
    statement = Statement(Kind.RAW, text, line, opener.call, expansion.symbols.values_in(text))
    if not text.isascii():
        before_comment = text.partition("#")[0]
        if _NON_ASCII_PUNCTUATION.search(before_comment):
            expansion.report_stray_character(statement)
    return statement


def _v2_directive(expansion: Expansion, here: Statement, directive: str, text: str) -> None:
    expansion.symbols.start_v2_kernel()
    expansion.statements.append(here)


def _amdgcn_target(expansion: Expansion, here: Statement, directive: str, text: str) -> None:
    """Ends a run that only looks for the target's name."""
    expansion.statements.append(here)
    if expansion.target is None and "gfx" in text:
        raise StopExpanding


def _kernel(expansion: Expansion, here: Statement, directive: str, text: str) -> None:
    if unclosed := expansion.kernel:
        finding = here.finding("syntax", f"the kernel {unclosed.signature.name} has no .end_kernel before this")
        expansion.add_error(here, replace(finding, related=(unclosed.opener.origin().note(Here("it begins here")),)))
        close_kernel(expansion, unclosed)
    if expansion.target is None:  # this run only looks for the target's name
        return
    with _losing_names_on_error(expansion):
        expansion.is_in_faulty_kernel = True
        signature = Signature(text, expansion.target, expansion.wave_size, expansion.evaluate)
        _insert_lines(expansion, here, signature.begin())
    expansion.is_in_faulty_kernel = False
    expansion.signatures[signature.name] = signature.names
    if not signature.limits_block:
        expansion.kernels_of_any_block.add(signature.name)
    expansion.kernel = OpenKernel(here, signature, len(expansion.statements))


def _declare(expansion: Expansion, here: Statement, directive: str, text: str) -> None:
    """Carries out .args, .lds and the declarations of registers."""
    with _losing_names_on_error(expansion):
        if expansion.kernel:
            _insert_lines(expansion, here, expansion.kernel.signature.declare(directive, text))
        elif not expansion.is_in_faulty_kernel:
            expansion.is_in_faulty_kernel = True
            raise LineError(f"{directive} must stand between a .kernel and its .end_kernel")


@contextmanager
def _losing_names_on_error(expansion: Expansion) -> Iterator[None]:
    """A faulty line of a signature sets none of its names."""
    try:
        yield
    except LineError:
        expansion.has_lost_text = True
        raise


def _end_kernel(expansion: Expansion, here: Statement, directive: str, text: str) -> None:
    if expansion.kernel:
        close_kernel(expansion, expansion.kernel)
    elif not expansion.is_in_faulty_kernel:
        expansion.report_unopened(here, ".end_kernel has no .kernel before it")
    expansion.is_in_faulty_kernel = False


def close_kernel(expansion: Expansion, kernel: OpenKernel) -> None:
    """Writes the descriptor of the open kernel, and keeps its metadata."""
    ending = kernel.signature.end(expansion.statements[kernel.first_statement :])
    expansion.statements += generated(ending.lines, kernel.opener)
    expansion.kernels.append(ending.metadata)
    expansion.kernel = None


def _insert_lines(expansion: Expansion, here: Statement, texts: list[str]) -> None:
    """Has these lines read next, as if a macro at this statement had made them."""
    call = Call(here.head, here.line, here.call)
    lines = ((text, here.line) for text in texts)
    expansion.push(here, Frame(lines, call, len(expansion.conditions)), len(texts))


def _message_of(directive: str, text: str) -> str:
    return text.strip('"') or f"the source stops with {directive}"


def _error(expansion: Expansion, here: Statement, directive: str, text: str) -> None:
    """Most check a definition, so after one may have been lost they say nothing."""
    if not expansion.has_lost_text:
        expansion.add_error(here, here.finding("error-directive", _message_of(directive, text)))


def _abort(expansion: Expansion, here: Statement, directive: str, text: str) -> None:
    _error(expansion, here, directive, text)
    raise StopExpanding


def _warning(expansion: Expansion, here: Statement, directive: str, text: str) -> None:
    """Makes one finding for a line, however often it runs. The finding is given its count at the end."""
    expansion.times_warned[here.line] += 1
    if expansion.times_warned[here.line] == 1:
        expansion.findings.append(here.finding("warning-directive", _message_of(directive, text), severity="warning"))


def _print(expansion: Expansion, here: Statement, directive: str, text: str) -> None:
    """Does nothing: .print is for a reader of clang's output, and here there is none."""


def _switch_altmacro(expansion: Expansion, here: Statement, directive: str, text: str) -> None:
    expansion.altmacro = directive == ".altmacro"


def _switch_macros(expansion: Expansion, here: Statement, directive: str, text: str) -> None:
    expansion.macros_on = directive == ".macros_on"


def _end(expansion: Expansion, here: Statement, directive: str, text: str) -> None:
    expansion.frames.clear()
    expansion.conditions.clear()


HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(CONDITION_OPENERS, conditions.open_condition),
    ".elseif": conditions.next_branch,
    ".else": conditions.next_branch,
    ".endif": conditions.close_condition,
    **dict.fromkeys(COUNTED_LOOPS, loops.counted_loop),
    ".irp": loops.list_loop,
    ".irpc": loops.list_loop,
    ".endr": loops.end_loop,
    ".macro": calls.define_macro,
    ".purgem": calls.purge_macro,
    ".exitm": calls.exit_macro,
    **dict.fromkeys(calls.MACRO_CLOSERS, calls.end_macro),
    **dict.fromkeys(ASSIGNMENTS, _set),
    ".include": _include,
    ".incbin": _incbin,
    **dict.fromkeys(_RAW_BLOCKS, _raw_block),
    **dict.fromkeys((f".end_{opener[1:]}" for opener in _RAW_BLOCKS), _end_raw_block),
    **dict.fromkeys(_V2_DIRECTIVES, _v2_directive),
    ".amdgcn_target": _amdgcn_target,
    ".kernel": _kernel,
    **dict.fromkeys(DECLARATIONS, _declare),
    ".end_kernel": _end_kernel,
    ".error": _error,
    ".err": _error,
    ".abort": _abort,
    ".warning": _warning,
    ".print": _print,
    ".altmacro": _switch_altmacro,
    ".noaltmacro": _switch_altmacro,
    ".macros_on": _switch_macros,
    ".macros_off": _switch_macros,
    ".end": _end,
}
