"""Small pieces of English that messages share."""

from collections.abc import Iterable


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def join(words: Iterable[str], conjunction: str = "and") -> str:
    items = list(words)
    return f"{', '.join(items[:-1])} {conjunction} {items[-1]}" if len(items) > 1 else "".join(items)


def did_you_mean(word: str, known: Iterable[str], *, closeness: float = 0.75) -> str | None:
    from difflib import get_close_matches

    close = get_close_matches(word[:100], sorted(known), n=3, cutoff=closeness)
    return f"did you mean {join(close, 'or')}?" if close else None
