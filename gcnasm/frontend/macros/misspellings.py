"""Directives that are one slip of the finger away from those that the expander carries out.

Left to clang, such a line would define or close nothing, and the errors would be at every line that relies on it.
"""

from collections.abc import Collection
from functools import lru_cache

from gcnasm.diagnostics import Diagnostic
from gcnasm.diagnostics.wording import offer_of_words
from gcnasm.frontend.statements import Statement

# The only directives of LLVM's that are so near to one of the expander's. A test asks llvm-mc.
_LEFT_TO_CLANG = (".ds", ".file")
_FROM_OTHER_LANGUAGES = {".elif": ".elseif", ".endrep": ".endr", ".endrept": ".endr", ".endirp": ".endr"}


def meant_by(directive: str, known: Collection[str]) -> list[str]:
    """The known directives of which an unknown one may be a misspelling, the likeliest first."""
    if directive in _LEFT_TO_CLANG or directive in known:
        return []
    near = [name for name in known if _is_slip(directive, name)]
    return sorted(near, key=lambda name: (name == ".end", -_shared_start(name, directive), len(name)))


def misspelt(statement: Statement, meant: list[str]) -> Diagnostic:
    return statement.finding("syntax", f"there is no directive {statement.head}", offer_of_words(meant))


def _shared_start(a: str, b: str) -> int:
    """How many letters two words begin with in common."""
    differences = (index for index, (x, y) in enumerate(zip(a, b, strict=False)) if x != y)
    return next(differences, min(len(a), len(b)))


@lru_cache(1 << 12)
def _is_slip(written: str, meant: str) -> bool:
    """Whether one letter is added, dropped or changed, or two neighbours are exchanged."""
    if _FROM_OTHER_LANGUAGES.get(written) == meant:
        return True
    if abs(len(written) - len(meant)) > 1:
        return False
    same = _shared_start(written, meant)
    a = written[same:]
    b = meant[same:]
    is_exchange = a[:2] == b[1::-1] and a[2:] == b[2:]
    return a[1:] == b or a == b[1:] or a[1:] == b[1:] or is_exchange
