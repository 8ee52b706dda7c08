"""The C++ names behind a compiler's symbols."""

import re
from collections.abc import Iterator
from functools import lru_cache

from gcnasm import limits

_MANGLED_PREFIX = "_Z"  # without it the demangler would read a name as a type, and make "float" of a kernel named f
_NAMES_CACHED = 4096
_BRACKET_OR_SPACE = re.compile(r"[()<> ]")


@lru_cache(maxsize=_NAMES_CACHED)
def demangle(name: str) -> str:
    """A symbol as C++ writes it, such as `void ns::scale<float>(float*, int)`. Any other name is given back."""
    if not name.startswith(_MANGLED_PREFIX) or len(name) > limits.MANGLED_BYTES:
        return name
    import pycxxfilt  # LLVM's demangler, which most commands never need

    try:
        return pycxxfilt.itanium_demangle(name) or name
    except ValueError:
        return name


def without_parameters(demangled: str) -> str:
    """A kernel's demangled name with no return type or parameters, such as `ns::scale<float>`."""
    name, _ = split_parameters(demangled)
    return name


def split_parameters(demangled: str) -> tuple[str, str]:
    """What `without_parameters` gives, and the parameters with their parentheses, if there are any."""
    name = demangled
    # A compiler may add a suffix to a symbol, such as .intern.1f, and the demangler shows it as " (.intern.1f)".
    if name.endswith(")") and " (." in name:
        name, _, _ = name.rpartition(" (.")
    start = _start_of_last_group(name, ")")
    name, parameters = name[:start], name[start:]
    # Only a template's mangled name has the return type. It is void, or something like enable_if<...>::type.
    spaces = (index for index in _outermost_marks(name) if name[index] == " ")
    return name[next(spaces, -1) + 1 :], parameters


def without_template_arguments(name: str) -> str:
    """`ns::scale` for `ns::scale<float>`."""
    return name[: _start_of_last_group(name, ">")]


def _start_of_last_group(text: str, closing: str) -> int:
    """Where the bracket opens that is closed at the end of a text, or its length if it does not end in `closing`."""
    return next(_outermost_marks(text), len(text)) if text.endswith(closing) else len(text)


def _outermost_marks(text: str) -> Iterator[int]:
    """The places of the spaces and opening brackets that are in no other brackets, from the last to the first."""
    parentheses = 0
    angles = 0  # those in parentheses are not counted, as they may be comparisons
    for match in _BRACKET_OR_SPACE.finditer(text[::-1]):
        mark = match[0]
        if mark in "()":
            parentheses += 1 if mark == ")" else -1
        elif mark in "<>" and parentheses == 0:
            angles += 1 if mark == ">" else -1
        if parentheses == 0 and angles == 0:
            yield len(text) - 1 - match.start()
