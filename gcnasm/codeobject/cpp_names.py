"""Finds kernels and variables by their C++ names, and reads the types of a kernel's parameters from its symbol."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import islice

from gcnasm.codeobject.demangling import demangle, split_parameters, without_template_arguments
from gcnasm.diagnostics import join

_ANONYMOUS = "(anonymous namespace)::"
_TOKEN = re.compile(r"\w+|\S")
_LAST_WORD_OF_NAME = re.compile(r"(\w+)\s*(?:[<(]|$)")
_LEADING_CONST = re.compile(r"\bconst\s+(\w[\w: ]*)")  # the demangler writes `float const*`
# What a person may write in another place than the demangler does, or leave out.
_OPTIONAL = re.compile(r"\b(const|volatile|restrict|__restrict|__restrict__)\b|(?<=\d)[ul]+\b|(?<=unsigned) int\b")
_NAMES_LISTED = 20  # in one message
_LONGEST_SYMBOL_SHOWN = 200  # beside its C++ name


def symbols_called(name: str, symbols: Collection[str]) -> list[str]:
    """The symbols that a name fits best. There are several only if it is ambiguous.

    It may be a symbol, or a C++ name with or without its parameters, its template arguments or its outer namespaces.
    """
    if name in symbols:
        return [name]
    word = _LAST_WORD_OF_NAME.search(name.replace(_ANONYMOUS, ""))
    if word is None:
        return []
    by_closeness = defaultdict(list)
    for symbol in symbols:
        if word[1] in symbol and demangle(symbol) != symbol:  # the first test spares a library most of its demangling
            closeness = _closeness(name, demangle(symbol))
            if closeness is not None:
                by_closeness[closeness].append(symbol)
    return by_closeness[max(by_closeness)] if by_closeness else []


def _closeness(name: str, demangled: str) -> int | None:
    """2 if a name is the whole signature, 1 if it has all the namespaces, 0 if it lacks some, and else None."""
    qualified, parameters = split_parameters(demangled)
    whole_forms = [demangled, qualified + parameters]
    if parameters and _tokens(_LEADING_CONST.sub(r"\1 const", name)) in map(_tokens, whole_forms):
        return 2
    wanted = _loose_tokens(name)
    if wanted[:1] == ["void"]:
        del wanted[0]
    forms = [
        _loose_tokens(start + end)
        for start in (qualified, without_template_arguments(qualified))
        for end in ("", parameters)
    ]
    if wanted in forms:
        return 1
    return 0 if any(wanted in _without_namespaces(form) for form in forms) else None


def _tokens(text: str) -> list[str]:
    return _TOKEN.findall(text)


def _loose_tokens(text: str) -> list[str]:
    plain = text.strip().removeprefix("::").replace(_ANONYMOUS, "").replace("(void)", "()")
    return _tokens(_OPTIONAL.sub(" ", plain))


def _without_namespaces(tokens: list[str]) -> Iterator[list[str]]:
    """A name with its first namespace left out, then with its first two, and so on."""
    while tokens[1:3] == [":", ":"]:
        tokens = tokens[3:]
        yield tokens


def listed(symbols: Collection[str], conjunction: str = "and") -> str:
    """The first of some symbols, in running text."""
    names = [_described(symbol) for symbol in islice(symbols, _NAMES_LISTED)]
    if len(symbols) > _NAMES_LISTED:
        names.append(f"{len(symbols) - _NAMES_LISTED:,} more")
    return join(names, conjunction)


def _described(symbol: str) -> str:
    """A symbol for a message: its C++ name if it has one, and then itself, unless it is very long."""
    demangled = demangle(symbol)
    if demangled == symbol or len(symbol) > _LONGEST_SYMBOL_SHOWN:
        return demangled
    return f"{demangled} [{symbol}]"


def parameter_types(symbol: str) -> list[str] | None:
    """The C++ type of each parameter of a function, or None if its symbol does not say."""
    demangled = demangle(symbol)
    _, parameters = split_parameters(demangled)
    if demangled == symbol or not parameters:
        return None
    types: list[str] = []
    for piece in parameters[1:-1].split(", "):
        if types and _is_unclosed(types[-1]):
            types[-1] += f", {piece}"
        elif piece:
            types.append(piece)
    return types


def _is_unclosed(text: str) -> bool:
    return text.count("<") > text.count(">") or text.count("(") > text.count(")")
