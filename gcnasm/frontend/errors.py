"""The errors with which the macro expander and the signature language give up on one line."""


class LineError(Exception):
    """A line cannot be carried out. The expander makes a finding of this, and goes on with the next line."""

    def __init__(self, message: str, help: str | None = None, *, rule: str = "syntax", at: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.help = help
        self.rule = rule
        self.at = at  # the part of the line to point at; by default, its first word


class AlreadyReported(Exception):
    """The same, for a line whose finding has been made."""
