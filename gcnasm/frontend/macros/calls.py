"""The directives that define macros and leave them, and calls of macros."""

import re

from gcnasm import limits
from gcnasm.diagnostics import Diagnostic
from gcnasm.frontend.errors import LineError
from gcnasm.frontend.macros.arguments import bind_arguments, parse_parameters
from gcnasm.frontend.macros.expansion import Expansion, Frame
from gcnasm.frontend.macros.line_heads import NAME_THEN_REST
from gcnasm.frontend.macros.macro import Macro
from gcnasm.frontend.statements import Call, Kind, Statement, quick_call

MACRO_CLOSERS = (".endm", ".endmacro")


def define_macro(expansion: Expansion, here: Statement, directive: str, text: str) -> None:
    """Carries out .macro. The body is taken first, so that a faulty definition does not run as code."""
    body = expansion.take_body(here, (".macro",), MACRO_CLOSERS)
    match = NAME_THEN_REST.fullmatch(text)
    if not match:
        raise LineError(".macro needs a name")
    name = match["name"]
    if name in expansion.macros:
        raise LineError(f"macro {name} is already defined", f"to replace it, write .purgem {name} first")
    expansion.macros[name] = Macro(name, parse_parameters(match["rest"]), body)


def purge_macro(expansion: Expansion, here: Statement, directive: str, text: str) -> None:
    """Carries out .purgem."""
    if expansion.macros.pop(text, None) is None and not expansion.has_lost_text:
        raise LineError(f"there is no macro {text} to purge")


def call_macro(expansion: Expansion, here: Statement, macro: Macro, text: str) -> None:
    """Opens a frame that supplies the macro's body, with the arguments in `text`."""
    if len(text) > limits.ARGUMENT_BYTES:
        message = f"the arguments of this call are longer than the limit of {limits.ARGUMENT_BYTES:,} bytes"
        expansion.stop_at_limit(here, message)
    altmacro = expansion.altmacro
    values = bind_arguments(macro, text, expansion.evaluate if altmacro else None)
    call = quick_call((macro.name, here.line, here.call, True))
    if altmacro and not macro.calls:
        _warn_of_bare_names(expansion, macro, values, call)
    lines = macro.expand(values, altmacro, expansion.macro_calls)
    expansion.push(here, Frame(lines, call, len(expansion.conditions), macro, text), len(macro.body))
    expansion.macro_calls += 1


def _warn_of_bare_names(expansion: Expansion, macro: Macro, values: list[str], call: Call) -> None:
    """Warns wherever clang 22 would read the macro's body otherwise than gcnasm does. See macro.py."""
    given = {parameter.name: value for parameter, value in zip(macro.parameters, values, strict=True)}
    for name, text, line in macro.bare_names():
        if given[name] == name:
            continue
        word = re.search(rf"(?<![\w.$\\]){re.escape(name)}(?![\w.$])", text)
        origin = Statement(Kind.RAW, text, line, call).origin(word.start() if word else None, len(name))
        message = f"clang 22 replaces the bare word {name} with the argument {given[name]!r}; gcnasm keeps it"
        hint = f"rename the parameter {name}, so that every assembler reads this alike"
        expansion.findings.append(Diagnostic("altmacro-bare-name", message, origin, hint, severity="warning"))


def exit_macro(expansion: Expansion, here: Statement, directive: str, text: str) -> None:
    """Carries out .exitm: closes the innermost call or loop, with the files and conditions that are open in it."""
    frames = expansion.frames
    innermost = len(frames) - 1
    while innermost >= 0 and frames[innermost].is_file:
        innermost -= 1
    if innermost < 0:
        raise LineError(".exitm is outside any macro")
    files_inside = len(frames) - 1 - innermost
    expansion.open_files -= files_inside
    del expansion.conditions[frames[innermost].outer_conditions :]
    del frames[innermost:]


def end_macro(expansion: Expansion, here: Statement, directive: str, text: str) -> None:
    """Carries out an .endm that closes no definition. In a call, it does what .exitm does."""
    if expansion.frames[-1].is_file:
        expansion.report_unopened(here, f"{directive} has no .macro before it")
    else:
        exit_macro(expansion, here, directive, text)
