"""The macro language and the target check: from source text to flat statements that know their origins."""

from gcnasm.frontend.program import Defines, NoTarget, Options, expand, named_target
from gcnasm.frontend.source import Source
from gcnasm.frontend.statements import FlatProgram, Kind, Statement
from gcnasm.frontend.target_check import Objection, check, wants_wave64

__all__ = [
    "Defines",
    "FlatProgram",
    "Kind",
    "NoTarget",
    "Objection",
    "Options",
    "Source",
    "Statement",
    "check",
    "expand",
    "named_target",
    "wants_wave64",
]
