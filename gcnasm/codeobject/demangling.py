"""The C++ names behind a compiler's symbols."""

from functools import lru_cache

from gcnasm import limits

_MANGLED_PREFIX = "_Z"  # without it the demangler would read a name as a type, and make "float" of a kernel named f
_RETURN_TYPE = "void "  # every kernel has it, and only a template's mangled name says so
_NAMES_CACHED = 4096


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
    start = _start_of_last_parentheses(name)
    return name[:start].removeprefix(_RETURN_TYPE), name[start:]


def _start_of_last_parentheses(text: str) -> int:
    """Where the parentheses open that close at the end of a text, or its length if none do."""
    if text.endswith(")"):
        depth = 0
        for index in reversed(range(len(text))):
            if text[index] == ")":
                depth += 1
            elif text[index] == "(":
                depth -= 1
            if depth == 0:
                return index
    return len(text)
