"""Small pieces of English that messages share."""

from collections.abc import Iterable, Sequence

ERRORS_WITH_SUGGESTIONS = 50  # only so many errors in a source get a `did_you_mean`, which is slow

_MOST_COMPARED = 3000  # names
_SHARED_CHARACTERS = 4  # where there are more names, only those that begin or end as the word does are compared
_LONGEST_WORD = 100
_MOST_SUGGESTED = 3


class Offer(str):
    """A finding's help that an editor can apply, since it keeps what it offers apart from its wording."""

    words: Sequence[str] = ()  # any one of which may take the place of the marked word
    statements: Sequence[str] = ()  # all of which take the place of the statement


def plural(count: int, noun: str) -> str:
    """A count with its noun, as in "1 operand" or "2 operands"."""
    ending = "" if count == 1 else "s"
    return f"{count:,} {noun}{ending}"


def share(part: int, whole: int, noun: str) -> str:
    """As in "12 of 4,000 instructions (0.3%)"."""
    percent = 100 * part / whole
    rounded = f"{percent:.1f}%" if percent >= 0.1 else "under 0.1%"
    return f"{part:,} of {plural(whole, noun)} ({rounded})"


def join(words: Iterable[str], conjunction: str = "and") -> str:
    """A list in running text, as in "a, b and c"."""
    items = list(words)
    if len(items) <= 1:
        return "".join(items)
    *others, last = items
    return f"{', '.join(others)} {conjunction} {last}"


def did_you_mean(word: str, known: Iterable[str], *, closeness: float = 0.75) -> str | None:
    """A question that offers the known names nearest to a word, or None if none is near. `closeness` is up to 1."""
    from difflib import get_close_matches

    names = list(known)
    if len(names) > _MOST_COMPARED:
        start = word[:_SHARED_CHARACTERS]
        end = word[-_SHARED_CHARACTERS:]
        alike = [name for name in names if name[:_SHARED_CHARACTERS] == start or name[-_SHARED_CHARACTERS:] == end]
        names = alike[:_MOST_COMPARED]
    nearest = get_close_matches(word[:_LONGEST_WORD], sorted(names), n=_MOST_SUGGESTED, cutoff=closeness)
    return offer_of_words(nearest) if nearest else None


def offer_of_words(words: Sequence[str]) -> Offer:
    offer = Offer(f"did you mean {join(words, 'or')}?")
    offer.words = words
    return offer
