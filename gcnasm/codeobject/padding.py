"""Padding up to an alignment."""


def align_up(value: int, alignment: int) -> int:
    """The lowest multiple of `alignment` that is not below `value`."""
    return value + (-value % alignment)
