"""The main loop of the macro expander.

A stack of frames supplies lines: one frame for each open file, macro call and loop. A line is either carried out or
kept as a flat statement. A fault in one line is recorded and the next is read, so that all come out in one pass; only a
limit or .abort stops the run.
"""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import lru_cache

from gcnasm.diagnostics import AssemblyError
from gcnasm.frontend.causes import unknown_parameter
from gcnasm.frontend.errors import AlreadyReported, LineError
from gcnasm.frontend.macros.calls import call_macro
from gcnasm.frontend.macros.directives import HANDLERS, assign, close_kernel
from gcnasm.frontend.macros.expansion import Expansion, Frame, StopExpanding
from gcnasm.frontend.macros.include_files import IncludeFiles
from gcnasm.frontend.macros.line_heads import CONDITIONALS, split_line
from gcnasm.frontend.macros.macro import TooLong
from gcnasm.frontend.macros.misspellings import meant_by, misspelt
from gcnasm.frontend.macros.symbols import VERSION_SYMBOLS
from gcnasm.frontend.source import SAVED_FILES, Body, Reader, body_of
from gcnasm.frontend.statements import Kind, Statement, quick_statement
from gcnasm.isa import Target

_PREDEFINED_SYMBOLS = len(VERSION_SYMBOLS)
_QUOTED_BYTES = 200  # of a line at which a limit is passed, and which may be huge
# See quick_statement.
_INSTRUCTION = Kind.INSTRUCTION
_DIRECTIVE = Kind.DIRECTIVE
_LABEL = Kind.LABEL


def expand_lines(
    lines: Body,
    target: Target | None,
    include_dirs: Sequence[str],
    wave_size: int | None = None,
    as_if_for: Target | None = None,
    reader: Reader = SAVED_FILES,
) -> Expansion:
    """Expands a source. With no target, it reads only as far as a directive that names one."""
    expansion = Expansion(target, IncludeFiles(include_dirs, reader), wave_size, handled=HANDLERS)
    if as_if_for:
        expansion.symbols.set_version(as_if_for)
    expansion.frames.append(Frame(iter(lines), call=None, outer_conditions=0, is_file=True))
    with _without_garbage_collection():
        try:
            while expansion.frames:
                _read_frame(expansion, expansion.frames[-1])
            _finish(expansion)
        except StopExpanding:
            pass
        except AssemblyError as error:  # an included file cannot be split into lines
            expansion.findings += error.diagnostics
    _count_warnings(expansion)
    return expansion


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Pauses the collector. Statements hold no cycles, and going through them again and again takes a fifth of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _read_frame(expansion: Expansion, frame: Frame) -> None:
    """Reads a frame until it ends, or until a line opens or closes one.

    A runaway spends its time here, so the commonest lines are dealt with in place, with no further call.
    """
    statements = expansion.statements
    symbols = expansion.symbols
    frames = expansion.frames
    call = frame.call
    for text, line in frame.lines:
        expansion.bytes_supplied += len(text) + 1
        if expansion.bytes_supplied > expansion.check_at_bytes:
            expansion.check_limits(Statement(Kind.DIRECTIVE, text[:_QUOTED_BYTES], line, call))

        if expansion.is_skipping and "." not in text:  # then it is no .else or .endif
            continue
        if ".option." in text or ".kernel." in text:
            text = symbols.without_v2_symbols(text)
        whole, name, directive, sign, rest = split_line(text)
        if expansion.is_skipping and directive not in CONDITIONALS:
            continue
        if not text.isascii() and expansion.report_stray_character(Statement(Kind.RAW, text, line, call)):
            continue

        while sign == ":" and name:
            symbols.labels.add(name.strip('"'))
            statements.append(quick_statement((_LABEL, f"{name}:", line, call, None)))
            whole, name, directive, sign, rest = split_line(rest)
        if not whole:
            continue

        macro = expansion.macros.get(name) if expansion.macros_on else None
        if not sign and not macro and not directive:
            values = symbols.values_in(rest) if len(symbols) > _PREDEFINED_SYMBOLS else None
            statements.append(quick_statement((_INSTRUCTION, whole, line, call, values)))
            continue

        here = quick_statement((_DIRECTIVE, whole, line, call, None))
        try:
            if sign == "=":
                assign(expansion, here, name, rest)
            elif macro:
                call_macro(expansion, here, macro, rest)
            elif directive in HANDLERS:
                HANDLERS[directive](expansion, here, directive, rest)
            elif meant := _directives_near(directive):
                _carry_out_misspelt(expansion, here, meant, rest)
            else:
                statements.append(quick_statement((_DIRECTIVE, whole, line, call, symbols.values_in(rest))))
        except LineError as error:
            _report(expansion, here, error)
        except AlreadyReported:
            pass
        except TooLong as error:
            expansion.stop_at_limit(here, str(error))
        if not frames or frames[-1] is not frame:
            return

    frames.pop()
    if len(expansion.conditions) > frame.outer_conditions and expansion.left_open is None:
        expansion.left_open = expansion.conditions[-1].opener
    if frame.is_file:
        expansion.open_files -= 1


@lru_cache(1 << 10)
def _directives_near(directive: str) -> list[str]:
    return meant_by(directive, HANDLERS)


def _carry_out_misspelt(expansion: Expansion, here: Statement, meant: list[str], text: str) -> None:
    """Reports a misspelt directive, and does what the likeliest one would, so that later lines have what they need."""
    expansion.add_error(here, misspelt(here, meant))
    expansion.has_lost_text = True  # if the guess is wrong
    with suppress(LineError):
        HANDLERS[meant[0]](expansion, here, meant[0], text)


def _report(expansion: Expansion, here: Statement, error: LineError) -> None:
    finding = here.finding(error.rule, error.message, error.help, at=error.at)
    if error.rule == "undefined-symbol":
        finding = replace(finding, variety=error.at)
    elif error.rule == "missing-include":
        expansion.has_lost_text = True
    elif error.rule == "syntax":
        finding = unknown_parameter(here) or finding
    expansion.add_error(here, finding)


def _finish(expansion: Expansion) -> None:
    """Deals with what is still open at the end of the source. The last .end_kernel may be left out."""
    if expansion.statements:
        expansion.check_limits(expansion.statements[-1])
    if expansion.kernel:
        close_kernel(expansion, expansion.kernel)
    if expansion.conditions:
        opener = expansion.left_open or expansion.conditions[-1].opener
        later_lines = [line for line in opener.line.source.lines() if line.number > opener.line.number]
        expansion.report_unclosed(opener, "this condition has no .endif", [".endif"], body_of(later_lines))


def _count_warnings(expansion: Expansion) -> None:
    """Gives the finding of each .warning the number of times that it ran. Both are in the order of first running."""
    counts = iter(expansion.times_warned.values())
    for index, finding in enumerate(expansion.findings):
        if finding.rule == "warning-directive":
            expansion.findings[index] = replace(finding, count=next(counts))
