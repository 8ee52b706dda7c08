"""The state of an expansion: what it has made, what is open, and how near it is to the limits."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NoReturn

from gcnasm import limits
from gcnasm.cancellation import stop_if_cancelled
from gcnasm.diagnostics import Diagnostic
from gcnasm.frontend.errors import AlreadyReported, LineError
from gcnasm.frontend.expressions import NotConstant, TooComplex
from gcnasm.frontend.macros.include_files import IncludeFiles
from gcnasm.frontend.macros.least_size import Running, Size, least_size
from gcnasm.frontend.macros.line_heads import split_line
from gcnasm.frontend.macros.macro import Macro
from gcnasm.frontend.macros.misspellings import meant_by, misspelt
from gcnasm.frontend.macros.symbols import Symbols, unset_hint
from gcnasm.frontend.signatures import Signature
from gcnasm.frontend.source import Body, Line, TextLine, stray_character
from gcnasm.frontend.statements import Call, DeclaredName, Kind, Statement, Unclosed
from gcnasm.isa import Target

_CHECK_INTERVAL = 64 << 10  # bytes or lines of expanded text, from one check of the limits to the next
_KEPT_AT_A_LIMIT = 50_000  # statements, in which later passes look for other faults; more would delay the refusal
_FIRST_PROOF = 0.01  # of a limit; a smaller expansion is not worth a look at what it has yet to do


class StopExpanding(Exception):
    """Nothing after this line is read."""


@dataclass(slots=True)
class Frame:
    """An open file, macro call or loop."""

    lines: Iterator[TextLine]  # those that it has yet to supply
    call: Call | None
    outer_conditions: int  # how many were open when it began
    macro: Macro | None = None  # that which is called, or the loop's body
    arguments: str = ""  # as they were written
    rounds: int = 1
    is_file: bool = False


@dataclass(slots=True)
class OpenCondition:
    """An .if whose .endif has not come yet."""

    opener: Statement
    is_settled: bool  # no later branch of it can be taken
    is_active: bool = False  # its present branch is taken
    had_else: bool = False


@dataclass(slots=True)
class OpenKernel:
    """A .kernel whose .end_kernel has not come yet."""

    opener: Statement
    signature: Signature
    first_statement: int  # the position at which its body begins


class Expansion:
    """One run of the expander over one source. `handled` holds the directives that the expander carries out."""

    def __init__(
        self, target: Target | None, files: IncludeFiles, wave_size: int | None, handled: Collection[str]
    ) -> None:
        self.target = target
        self.wave_size = wave_size  # of a signature that gives none, if one was asked for
        self.files = files
        self._handled = handled

        # What it has made.
        self.statements: list[Statement] = []
        self.findings: list[Diagnostic] = []
        self.kernels: list[dict[str, object]] = []  # the metadata of each kernel that has a signature
        self.signatures: dict[str, dict[str, DeclaredName]] = {}  # the names that each of those declares
        self.kernels_of_any_block: set[str] = set()  # those that say nothing of a workgroup's size
        self.times_warned: Counter[Line] = Counter()  # by each .warning
        self.branches_taken: set[Line] = set()  # each .if, .elseif and .else whose lines were read

        # What the source has defined and chosen.
        self.symbols = Symbols(target, self.statements)
        self.macros: dict[str, Macro] = {}
        self.macros_on = True
        self.altmacro = False
        self.macro_calls = 0  # which is the value of \@

        # What is open, with the innermost last.
        self.frames: list[Frame] = []
        self.open_files = 1
        self.conditions: list[OpenCondition] = []
        self.is_skipping = False  # it is in a branch that is not taken
        self.kernel: OpenKernel | None = None

        # What its errors have cost, so that their effects are not reported too.
        self.has_lost_text = False  # which may have defined, opened or closed anything
        self.unclosed: Unclosed | None = None
        self.is_in_faulty_kernel = False  # whose declarations are passed over
        self.left_open: Statement | None = None  # the first condition to outlive its macro or file, which is legal
        self.reached_out: Statement | None = None  # likewise the first .else or .endif whose .if is outside those

        # How much the frames have supplied, and at what amounts `check_limits` is due.
        self.lines_supplied = 0
        self.bytes_supplied = 0
        self.check_at_lines = int(_FIRST_PROOF * limits.EXPANDED_LINES)
        self.check_at_bytes = _CHECK_INTERVAL
        self._prove_at_share = _FIRST_PROOF

    def push(self, here: Statement, frame: Frame, line_count: int) -> None:
        """Opens a frame, and counts the lines that it is known to supply."""
        if len(self.frames) > limits.MACRO_DEPTH:
            message = f"macros and loops are nested more deeply than the limit of {limits.MACRO_DEPTH}"
            self.stop_at_limit(here, message, "a macro that calls itself needs a condition that ends the calls")
        self.frames.append(frame)
        self.lines_supplied += line_count + 1  # an empty frame must count too, or a runaway of those would never end
        if self.lines_supplied > self.check_at_lines:
            self.check_limits(here)

    def take_body(self, here: Statement, openers: Sequence[str], closers: Sequence[str]) -> Body:
        """Takes the lines up to the matching closer from the current frame."""
        body: Body = []
        depth = 0
        for text, line in self.frames[-1].lines:
            directive = split_line(text).directive
            if directive in openers:
                depth += 1
            elif directive in closers:
                if depth == 0:
                    return body
                depth -= 1
            body.append((text, line))
        self.report_unclosed(here, f"this {here.head} has no {closers[0]}", closers, body)
        raise AlreadyReported

    def report_unclosed(self, opener: Statement, message: str, closers: Sequence[str], lines: Body) -> None:
        """Adds the error for a block with no end: at a misspelt end among its lines, or else at its start."""
        finding = opener.finding("syntax", message)
        for text, line in lines:
            directive = split_line(text).directive
            if directive and directive not in self._handled and (meant := meant_by(directive, closers)):
                finding = misspelt(Statement(Kind.DIRECTIVE, text.strip(), line, opener.call), meant)
                break
        if not self.has_lost_text:
            self.add_error(opener, finding)
            self.unclosed = Unclosed(opener.line, closers[0], finding)
        self.has_lost_text = True

    def report_unopened(self, here: Statement, message: str) -> None:
        """Adds the error for the end of a block with no start. The block's lines were read as if it were not there."""
        if not self.has_lost_text:
            self.findings[:] = [finding for finding in self.findings if not finding.variety.startswith("\\")]
            self.add_error(here, here.finding("syntax", message))
        self.has_lost_text = True

    def evaluate(self, text: str) -> int:
        """The value of an expression that must have one now. Raises LineError."""
        try:
            return self.symbols.evaluate(text)
        except KeyError as error:
            name = error.args[0]
        except NotConstant as error:
            rule = "limit" if isinstance(error, TooComplex) else "syntax"
            raise LineError(f"this expression has no value: {error}", rule=rule, at=text.strip()) from None
        if self.symbols.depends_on_layout(name):
            message = f"this depends on the address `{name}`, and sizes are not known until the code is encoded"
            raise LineError(message, "conditions and counts can use constants only", rule="size-dependent", at=name)
        hint = unset_hint(name, self.symbols, len(self.findings))
        raise LineError(f"{name} has no value here", hint, rule="undefined-symbol", at=name)

    def add_error(self, here: Statement, finding: Diagnostic) -> None:
        self.findings.append(finding)
        if len(self.findings) >= limits.ERRORS:
            self.stop_at_limit(here, f"there are more than the limit of {limits.ERRORS:,} errors")

    def report_stray_character(self, here: Statement) -> bool:
        """Adds an error if a statement has a character that no assembler takes, and says whether it has."""
        stray = stray_character(here.text)
        if stray is None:
            return False
        self.add_error(here, Diagnostic("stray-character", stray.message, here.origin(stray.column, 1), stray.help))
        return True

    def stop_at_limit(self, here: Statement, message: str, help: str | None = None) -> NoReturn:
        self.findings.append(here.finding("limit", message, help))
        del self.statements[_KEPT_AT_A_LIMIT:]
        raise StopExpanding

    def check_limits(self, here: Statement) -> None:
        """Stops if the expansion has passed a limit, or if an open call or loop is proved to pass one by itself.

        The proof is tried each time that the expansion has doubled.
        """
        stop_if_cancelled()
        self.check_at_bytes = self.bytes_supplied + _CHECK_INTERVAL
        self.check_at_lines = min(self.lines_supplied + _CHECK_INTERVAL, limits.EXPANDED_LINES)
        size = Size(self.lines_supplied, len(self.statements), self.bytes_supplied)
        if size.share_of_limits() > self._prove_at_share and not size.limit_passed() and self.macros_on:
            self._prove_at_share = 2 * size.share_of_limits()
            size = self._least_size_of_frames()
        if limit := size.limit_passed():
            self.stop_at_limit(here, f"the source expands past the limit of {limit}")

    def _least_size_of_frames(self) -> Size:
        """A lower bound on what the calls and loops that are open in the current file expand to."""
        running = []
        for frame in reversed(self.frames):
            if frame.macro is None:
                break
            running.append(Running(frame.macro, frame.arguments, frame.rounds))
        return least_size(running, self.macros, self.symbols, self._handled)
