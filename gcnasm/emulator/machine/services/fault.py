"""The exception with which a service ends a launch."""


class ServiceFault(Exception):
    """A request that cannot be served. `what` says what was done, in words that follow the name of a wave or kernel."""

    def __init__(self, rule: str, what: str, help: str | None = None) -> None:
        super().__init__(what)
        self.rule = rule
        self.what = what
        self.help = help
