"""Runs LLVM's macro language: includes, macros, loops, conditions and symbols.

A stack of frames supplies lines: one for each open file, macro call and loop. A line is either carried out here or
kept as a flat statement. Assignments are both, so that clang sees the same symbols. A fault in one line is recorded
and the next is read, so that all come out in one pass; only a limit or .abort stops the run.
"""

import gc
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NoReturn

from gcnasm import limits
from gcnasm.diagnostics import AssemblyError, Diagnostic, UsageError, join
from gcnasm.frontend.conditions import CONDITIONALS, OPENERS, Condition, holds
from gcnasm.frontend.expressions import NAME, NotConstant, TooComplex
from gcnasm.frontend.least_size import Running, Size, least_size
from gcnasm.frontend.line_heads import LOOPS, split_line
from gcnasm.frontend.macros import (
    Body,
    Macro,
    MacroError,
    Parameter,
    TooLong,
    bind_arguments,
    parse_list,
    parse_parameters,
)
from gcnasm.frontend.signatures import DECLARATIONS, Signature
from gcnasm.frontend.source import STRING, Line, Source, stray_character
from gcnasm.frontend.statements import Call, Kind, Statement, generated
from gcnasm.frontend.symbols import Symbols, unset_hint
from gcnasm.isa import Target

_NAMED = re.compile(rf"({NAME}|{STRING})\s*(,?)\s*(.*)", re.A)
_RAW_BLOCKS = (
    ".amdgpu_metadata",
    ".amdgpu_pal_metadata",
    ".amd_amdgpu_hsa_metadata",
    ".amdgpu_code_object_metadata",
    ".amdgpu_runtime_metadata",
    ".amd_kernel_code_t",
)
_BETWEEN_LOOKS = 64 << 10  # bytes of expanded text, from one look at the limits to the next
_KEPT_AT_A_LIMIT = 50_000  # statements, in which later passes look for other faults; more would delay the refusal
_FIRST_PROOF = 0.01  # of a limit; a smaller expansion is not worth a look at what it has yet to do
# A named tuple's own constructor and an enum's attributes run Python code, which would double the cost of a line.
_statement: Callable[[tuple[Kind, str, Line, Call | None, dict[str, int] | None]], Statement] = partial(
    tuple.__new__, Statement
)
_INSTRUCTION, _DIRECTIVE, _LABEL, _ASSIGNMENT = Kind.INSTRUCTION, Kind.DIRECTIVE, Kind.LABEL, Kind.ASSIGNMENT
_STRAY = {".endm": ".macro", ".endmacro": ".macro", ".endr": ".rept or .irp"}


class _Stop(Exception):
    """Nothing after this line is read."""


class _Fault(Exception):
    """This line cannot be carried out. Its arguments are the rule, message, help, and the text at fault."""


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Statements hold no cycles, and going through a million of them again and again takes a fifth of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@dataclass(slots=True)
class _Frame:
    """An open file, macro call or loop."""

    lines: Iterator[tuple[str, Line]]
    call: Call | None
    conditions: int  # how many were open when it began
    is_file: bool = False
    macro: Macro | None = None
    arguments: str = ""
    rounds: int = 1


class Expander:
    """Expands one source. With no target, it reads only as far as a directive that names one."""

    def __init__(self, target: Target | None, include_dirs: Sequence[str]) -> None:
        self.statements: list[Statement] = []
        self.findings: list[Diagnostic] = []
        self.included: list[Source] = []
        self.symbols = Symbols(target, self.statements)
        self.kernels: list[tuple[dict[str, Any], Statement]] = []  # the metadata that signatures give
        self._signature: tuple[Signature, Statement] | None = None
        self._target = target
        self._include_dirs = include_dirs
        self._files: dict[str, Body] = {}
        self._paths: dict[tuple[Source, str], tuple[str, str]] = {}
        self._macros: dict[str, Macro] = {}
        self._frames: list[_Frame] = []
        self._open_files = 1
        self._conditions: list[Condition] = []
        self._skipping = False
        self._alternate = False
        self._macros_on = True
        self._serial = 0
        self._lines = self._bytes = 0
        self._next_look = _BETWEEN_LOOKS
        self._next_look_at_lines = int(_FIRST_PROOF * limits.EXPANDED_LINES)
        self._next_proof = _FIRST_PROOF
        self._warned: Counter[Line] = Counter()
        self._handlers: dict[str, Callable[[Statement, str, str], None]] = {
            **dict.fromkeys(CONDITIONALS, self._conditional),
            **dict.fromkeys(LOOPS, self._loop),
            **dict.fromkeys(_RAW_BLOCKS, self._raw_block),
            **dict.fromkeys(_STRAY, self._stray),
            **dict.fromkeys((".set", ".equ", ".equiv"), self._set),
            **dict.fromkeys((".error", ".err", ".warning", ".abort", ".print"), self._message),
            **dict.fromkeys((".altmacro", ".noaltmacro", ".macros_on", ".macros_off"), self._mode),
            **dict.fromkeys(
                (".hsa_code_object_version", ".hsa_code_object_isa", ".amdgpu_hsa_kernel"), self._old_directive
            ),
            **dict.fromkeys(DECLARATIONS, self._declare),
            ".kernel": self._kernel,
            ".end_kernel": self._end_kernel,
            ".macro": self._define,
            ".purgem": self._purge,
            ".exitm": self._exit,
            ".include": self._include,
            ".incbin": self._incbin,
            ".end": self._end,
            ".amdgcn_target": self._target_directive,
        }

    @_without_garbage_collection()
    def run(self, lines: Body) -> None:
        self._frames.append(_Frame(iter(lines), None, 0, is_file=True))
        try:
            while self._frames:
                self._read(self._frames[-1])
            if self.statements:
                self._look_at_limits(self.statements[-1])
            if self._signature:
                self._end_kernel(self._signature[1], ".end_kernel", "")
            for condition in self._conditions:
                self.findings.append(condition.opener.finding("syntax", "this condition has no .endif"))
        except _Stop:
            pass
        except AssemblyError as error:
            self.findings += error.diagnostics
        warnings = iter(self._warned.values())
        for index, found in enumerate(self.findings):
            if found.rule == "warning-directive":
                self.findings[index] = replace(found, count=next(warnings))

    def _read(self, frame: _Frame) -> None:
        """Reads a frame until it ends, or until a line puts another on top. A runaway spends its time here."""
        statements, symbols, frames, call = self.statements, self.symbols, self._frames, frame.call
        for text, line in frame.lines:
            self._bytes += len(text) + 1
            if self._bytes > self._next_look:
                self._look_at_limits(Statement(Kind.DIRECTIVE, text[:200], line, call))
            if self._skipping and "." not in text:  # then it is no .else or .endif
                continue
            if ".option." in text or ".kernel." in text:
                text = symbols.without_old_symbols(text)
            whole, name, directive, sign, rest = split_line(text)
            if self._skipping and directive not in CONDITIONALS:
                continue
            if not text.isascii() and self._has_stray_character(Statement(Kind.RAW, text, line, call)):
                continue
            while sign == ":" and name:
                symbols.labels.add(name.strip('"'))
                statements.append(_statement((_LABEL, f"{name}:", line, call, None)))
                whole, name, directive, sign, rest = split_line(rest)
            if not whole:
                continue
            macro = self._macros.get(name) if self._macros_on else None
            if not sign and not macro and not directive:
                values = symbols.values_in(rest) if len(symbols) > 3 else None
                statements.append(_statement((_INSTRUCTION, whole, line, call, values)))
                continue
            here = _statement((_DIRECTIVE, whole, line, call, None))
            try:
                if sign == "=":
                    self._assign(here, name, rest)
                elif macro:
                    self._call(here, macro, rest)
                elif directive in self._handlers:
                    self._handlers[directive](here, directive, rest)
                else:
                    statements.append(_statement((_DIRECTIVE, whole, line, call, symbols.values_in(rest))))
            except MacroError as error:
                self._record(here, "syntax", *error.args)
            except _Fault as error:
                self._record(here, *error.args)
            except TooLong as error:
                self._limit(here, str(error))
            if not frames or frames[-1] is not frame:
                return
        if frames.pop().is_file:
            self._open_files -= 1

    def _record(self, here: Statement, rule: str, message: str, help: str | None = None, at: str = "") -> None:
        self._add_error(here, here.finding(rule, message, help, at=at))

    def _add_error(self, here: Statement, finding: Diagnostic) -> None:
        self.findings.append(finding)
        if len(self.findings) >= limits.ERRORS:
            self._limit(here, f"there are more than the limit of {limits.ERRORS:,} errors")

    def _limit(self, here: Statement, message: str, help: str | None = None) -> NoReturn:
        self.findings.append(here.finding("limit", message, help))
        del self.statements[_KEPT_AT_A_LIMIT:]
        raise _Stop

    def _look_at_limits(self, here: Statement) -> None:
        """Stops if the expansion has passed a limit, or if an open call or loop is proved to pass one by itself."""
        self._next_look = self._bytes + _BETWEEN_LOOKS
        self._next_look_at_lines = min(self._lines + _BETWEEN_LOOKS, limits.EXPANDED_LINES)
        size = Size(self._lines, len(self.statements), self._bytes)
        if size.share_of_limits() > self._next_proof and not size.limit_passed() and self._macros_on:
            self._next_proof = 2 * size.share_of_limits()
            size = self._least_size_of_frames()
        if limit := size.limit_passed():
            self._limit(here, f"the source expands past the limit of {limit}")

    def _least_size_of_frames(self) -> Size:
        running = []
        for frame in reversed(self._frames):
            if frame.macro is None:
                break
            running.append(Running(frame.macro, frame.arguments, frame.rounds))
        return least_size(running, self._macros, self.symbols, self._handlers)

    def _push(self, here: Statement, frame: _Frame, count: int) -> None:
        """Opens a frame that supplies so many lines at once."""
        if len(self._frames) > limits.MACRO_DEPTH:
            hint = "a macro that calls itself needs a condition that ends the calls"
            self._limit(here, f"macros and loops are nested more deeply than the limit of {limits.MACRO_DEPTH}", hint)
        self._frames.append(frame)
        self._lines += count + 1
        if self._lines > self._next_look_at_lines:
            self._look_at_limits(here)

    def _evaluate(self, text: str) -> int:
        try:
            return self.symbols.evaluate(text)
        except KeyError as error:
            name = error.args[0]
        except NotConstant as error:
            rule = "limit" if isinstance(error, TooComplex) else "syntax"
            raise _Fault(rule, f"this expression has no value: {error}", None, text.strip()) from None
        if self.symbols.depends_on_layout(name):
            message = f"this depends on the address `{name}`, and sizes are not known until the code is encoded"
            raise _Fault("size-dependent", message, "conditions and counts can use constants only", name)
        hint = unset_hint(name, self.symbols, len(self.findings))
        raise _Fault("undefined-symbol", f"{name} has no value here", hint, name)

    def _assign(self, here: Statement, name: str, text: str) -> None:
        if name == ".":
            self.statements.append(here)
            return
        self.statements.append(_statement((_ASSIGNMENT, here.text, here.line, here.call, None)))
        try:
            self.symbols.assign(name.strip('"'), text)
        except TooComplex as error:
            self._limit(here, f"this expression has no value: {error}")

    def _set(self, here: Statement, directive: str, text: str) -> None:
        match = _NAMED.fullmatch(text)
        if not match or not match[2]:
            raise MacroError(f"{directive} takes a name, a comma and a value")
        self._assign(here, match[1], match[3])

    def _conditional(self, here: Statement, directive: str, text: str) -> None:
        conditions = self._conditions
        if directive in OPENERS:
            conditions.append(Condition(here, False, self._skipping))
        elif not conditions:
            raise MacroError(f"{directive} has no .if before it")
        elif directive == ".endif":
            conditions.pop()
            self._skipping = bool(conditions) and not conditions[-1].active
            return
        elif conditions[-1].had_else:
            raise MacroError(f"{directive} cannot follow .else")
        condition = conditions[-1]
        condition.active, condition.had_else, self._skipping = False, directive == ".else", True
        if not condition.settled:
            condition.settled = True  # stays so if the test is faulty, so that neither branch adds errors
            taken = directive == ".else" or holds(directive, text, self._evaluate, self.symbols.is_defined)
            condition.active, condition.settled, self._skipping = taken, taken, not taken

    def _body(self, here: Statement, openers: Sequence[str], closers: Sequence[str]) -> Body:
        """Takes the lines up to the matching closer from the current frame."""
        body: Body = []
        depth = 0
        for text, line in self._frames[-1].lines:
            directive = split_line(text).directive
            if directive in openers:
                depth += 1
            elif directive in closers:
                if depth == 0:
                    return body
                depth -= 1
            body.append((text, line))
        raise MacroError(f"this {here.head} has no {closers[0]}")

    def _define(self, here: Statement, directive: str, text: str) -> None:
        body = self._body(here, (".macro",), (".endm", ".endmacro"))
        match = _NAMED.fullmatch(text)
        if not match:
            raise MacroError(".macro needs a name")
        if match[1] in self._macros:
            raise MacroError(f"macro {match[1]} is already defined", f"to replace it, write .purgem {match[1]} first")
        self._macros[match[1]] = Macro(match[1], parse_parameters(match[3]), body)

    def _purge(self, here: Statement, directive: str, text: str) -> None:
        if self._macros.pop(text, None) is None:
            raise MacroError(f"there is no macro {text} to purge")

    def _call(self, here: Statement, macro: Macro, text: str) -> None:
        if len(text) > limits.ARGUMENT_BYTES:
            self._limit(
                here, f"the arguments of this call are longer than the limit of {limits.ARGUMENT_BYTES:,} bytes"
            )
        values = bind_arguments(macro, text, self._evaluate if self._alternate else None)
        call = tuple.__new__(Call, (macro.name, here.line, here.call, True))
        if self._alternate and not macro.calls:
            self._warn_of_bare_names(macro, values, call)
        lines = macro.expand(values, self._alternate, self._serial)
        self._push(here, _Frame(lines, call, len(self._conditions), False, macro, text), len(macro.body))
        self._serial += 1

    def _warn_of_bare_names(self, macro: Macro, values: list[str], call: Call) -> None:
        given = {parameter.name: value for parameter, value in zip(macro.parameters, values, strict=True)}
        for name, text, line in macro.bare_names():
            if given[name] != name:
                start = re.search(rf"(?<![\w.$\\]){re.escape(name)}(?![\w.$])", text)
                origin = Statement(Kind.RAW, text, line, call).origin(start.start() if start else None, len(name))
                message = f"clang 22 replaces the bare word {name} with the argument {given[name]!r}; gcnasm keeps it"
                hint = f"rename the parameter {name}, so that every assembler reads this alike"
                self.findings.append(Diagnostic("altmacro-bare-name", message, origin, hint, severity="warning"))

    def _exit(self, here: Statement, directive: str, text: str) -> None:
        innermost = len(self._frames) - 1
        while innermost >= 0 and self._frames[innermost].is_file:
            innermost -= 1
        if innermost < 0:
            raise MacroError(".exitm is outside any macro")
        del self._conditions[self._frames[innermost].conditions :]
        self._open_files -= len(self._frames) - 1 - innermost
        del self._frames[innermost:]

    def _loop(self, here: Statement, directive: str, text: str) -> None:
        body = self._body(here, LOOPS, (".endr",))
        rounds: Iterable[Sequence[str]]
        if directive in (".rept", ".rep"):
            count = self._evaluate(text)
            if count < 0:
                raise MacroError(f"the count of this {directive} is negative ({count})")
            macro = Macro(directive, [], body)
            rounds = (() for _ in range(count))
            serial = None
            arguments = ""
        else:
            match = _NAMED.fullmatch(text)
            if not match or not match[2]:
                raise MacroError(f"{directive} takes a name, a comma and values")
            arguments = match[3]
            values = parse_list(arguments, self._evaluate if self._alternate else None)
            values = list("".join(values)) if directive == ".irpc" else values
            macro = Macro(directive, [Parameter(match[1])], body)
            rounds = zip(values)
            serial = self._serial
            count = len(values)
        if count > limits.LOOP_ITERATIONS:
            self._limit(here, f"this loop runs {count:,} times; the limit is {limits.LOOP_ITERATIONS:,}")
        if not body or not count:
            self._push(here, _Frame(iter(()), here.call, len(self._conditions)), count)
            return
        lines = self._rounds(here, macro, rounds, self._alternate, serial)
        call = Call(directive, here.line, here.call)
        self._push(here, _Frame(lines, call, len(self._conditions), False, macro, arguments, count), 0)

    def _rounds(
        self, here: Statement, macro: Macro, rounds: Iterable[Sequence[str]], alternate: bool, serial: int | None
    ) -> Iterator[tuple[str, Line]]:
        """A loop's lines. Each round is counted when it begins, since an .exitm may end the loop early."""
        body = macro.body
        is_fixed = not macro.parameters and not any("\\" in text for text, _ in body)
        for values in rounds:
            self._lines += len(body)
            if self._lines > self._next_look_at_lines:
                self._look_at_limits(here)
            try:
                yield from body if is_fixed else macro.expand(values, alternate, serial)
            except TooLong as error:
                self._limit(here, str(error))

    def _raw_block(self, here: Statement, directive: str, text: str) -> None:
        closer = f".end_{directive[1:]}"
        lines: Body = []
        start = self._bytes
        for raw, line in self._frames[-1].lines:
            if closer in raw and raw.split()[0] == closer:
                self.statements += [here, *(self._raw(here, *one) for one in lines)]
                self.statements.append(Statement(Kind.DIRECTIVE, closer, line, here.call))
                return
            self._bytes += len(raw) + 1
            if self._bytes - start > limits.YAML_BYTES:
                self._limit(here, f"the metadata is larger than the limit of {limits.YAML_BYTES >> 20} MB")
            lines.append((raw, line))
        raise MacroError(f"this {directive} has no {closer}")

    def _raw(self, opener: Statement, text: str, line: Line) -> Statement:
        if ".option." in text or ".kernel." in text:
            text = self.symbols.without_old_symbols(text)
        statement = Statement(Kind.RAW, text, line, opener.call, self.symbols.values_in(text))
        if not text.isascii() and re.search(r"[^\w\x00-\x7f]", text.partition("#")[0]):
            self._has_stray_character(statement)
        return statement

    def _has_stray_character(self, here: Statement) -> bool:
        if found := stray_character(here.text):
            at, message, hint = found
            self._add_error(here, Diagnostic("stray-character", message, here.origin(at, 1), hint))
        return bool(found)

    def _old_directive(self, here: Statement, directive: str, text: str) -> None:
        self.symbols.start_old_kernel()
        self.statements.append(here)

    def _target_directive(self, here: Statement, directive: str, text: str) -> None:
        self.statements.append(here)
        if self._target is None and "gfx" in text:
            raise _Stop

    def _insert(self, here: Statement, lines: list[str]) -> None:
        call = Call(here.head, here.line, here.call)
        self._push(here, _Frame(((text, here.line) for text in lines), call, len(self._conditions)), len(lines))

    def _kernel(self, here: Statement, directive: str, text: str) -> None:
        if self._signature:
            raise MacroError(f"the kernel {self._signature[0].name} has no .end_kernel before this")
        if self._target:  # without one, this run only looks for the target's name
            signature = Signature(text, self._target, self._evaluate, len(self.statements))
            self._insert(here, list(signature.begin()))
            self._signature = signature, here

    def _declare(self, here: Statement, directive: str, text: str) -> None:
        if self._signature is None:
            raise MacroError(f"{directive} must stand between a valid .kernel and its .end_kernel")
        self._insert(here, list(self._signature[0].declare(directive, text)))

    def _end_kernel(self, here: Statement, directive: str, text: str) -> None:
        if self._signature is None:
            raise MacroError(".end_kernel has no valid .kernel before it")
        (signature, opener), self._signature = self._signature, None
        lines, metadata = signature.end(self.statements[signature.start :])
        self.statements += generated(lines, opener)
        self.kernels.append((metadata, opener))

    def _stray(self, here: Statement, directive: str, text: str) -> None:
        if _STRAY[directive] != ".macro" or self._frames[-1].is_file:
            raise MacroError(f"{directive} has no {_STRAY[directive]} before it")
        self._exit(here, directive, text)

    def _message(self, here: Statement, directive: str, text: str) -> None:
        message = text.strip('"') or f"the source stops with {directive}"
        if directive == ".warning":
            self._warned[here.line] += 1
            if self._warned[here.line] == 1:  # `run` gives it the count
                self.findings.append(here.finding("warning-directive", message, severity="warning"))
        elif directive != ".print":  # which is for a reader of clang's output, and here there is none
            self._record(here, "error-directive", message)
        if directive == ".abort":
            raise _Stop

    def _mode(self, here: Statement, directive: str, text: str) -> None:
        if "altmacro" in directive:
            self._alternate = directive == ".altmacro"
        else:
            self._macros_on = directive == ".macros_on"

    def _end(self, here: Statement, directive: str, text: str) -> None:
        self._frames.clear()
        self._conditions.clear()

    def _find(self, here: Statement, text: str) -> tuple[str, str]:
        """The path of the file that a directive names, and the text after the name."""
        key = here.line.source, text
        if key not in self._paths:
            self._paths[key] = self._search(here, text)
        return self._paths[key]

    def _search(self, here: Statement, text: str) -> tuple[str, str]:
        match = re.match(rf"({STRING})(.*)", text)
        if not match:
            raise MacroError(f"{here.head} takes a file name in double quotes")
        name = re.sub(r'\\([\\"])', r"\1", match[1][1:-1])
        beside = [os.path.dirname(here.line.source.path)] if here.line.source.path else []
        folders = list(dict.fromkeys([*beside, "", *self._include_dirs]))
        for folder in folders:
            if os.path.isfile(path := os.path.join(folder, name)):
                return path, match[2]
        searched = join(folder or "the current folder" for folder in folders)
        raise _Fault("missing-include", f"cannot find {name} in {searched}", "add its folder with -I", match[1])

    def _include(self, here: Statement, directive: str, text: str) -> None:
        path, _ = self._find(here, text)
        if self._open_files > limits.INCLUDE_DEPTH:
            hint = "a file that includes itself needs an .ifndef guard"
            self._limit(here, f"includes are nested more deeply than the limit of {limits.INCLUDE_DEPTH}", hint)
        if path not in self._files:
            try:
                self.included.append(Source.read(path))
                self._files[path] = [(line.text, line) for line in self.included[-1].lines()]
            except UsageError as error:
                raise _Fault("missing-include", str(error)) from None
        lines = self._files[path]
        call = Call(directive, here.line, here.call)
        self._open_files += 1
        self._push(here, _Frame(iter(lines), call, len(self._conditions), True), len(lines))

    def _incbin(self, here: Statement, directive: str, text: str) -> None:
        path, rest = self._find(here, text)
        quoted = re.sub(r'[\\"]', r"\\\g<0>", os.path.abspath(path))
        self.statements.append(here._replace(text=f'.incbin "{quoted}"{rest}'))
