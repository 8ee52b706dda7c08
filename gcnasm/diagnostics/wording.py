"""Small pieces of English that messages share."""

from collections.abc import Iterable

HINTED = 50  # errors in a source for which names are searched, which is slow
_MOST_COMPARED = 3000


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def join(words: Iterable[str], conjunction: str = "and") -> str:
    items = list(words)
    return f"{', '.join(items[:-1])} {conjunction} {items[-1]}" if len(items) > 1 else "".join(items)


def did_you_mean(word: str, known: Iterable[str], *, closeness: float = 0.75) -> str | None:
    from difflib import get_close_matches

    names = list(known)
    if len(names) > _MOST_COMPARED:
        names = [name for name in names if name[:4] == word[:4] or name[-4:] == word[-4:]][:_MOST_COMPARED]
    close = get_close_matches(word[:100], sorted(names), n=3, cutoff=closeness)
    return f"did you mean {join(close, 'or')}?" if close else None
