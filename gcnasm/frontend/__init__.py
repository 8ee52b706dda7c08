"""The front end: from source text to flat statements that know their origins, checked against their target.

pipeline.py runs the passes. The five larger jobs have a package each:

- macros/ expands LLVM's macro language
- signatures/ lowers `.kernel` and its declarations to plain source
- dialects/ translates code object v2, and other spellings that clang 22 does not take
- checker/ holds each instruction against the target's table
- names/ follows the names of registers, arguments and LDS arrays
"""

from gcnasm.frontend.checker import check
from gcnasm.frontend.declared_target import NoTarget
from gcnasm.frontend.options import Defines, Options
from gcnasm.frontend.pipeline import expand, named_target
from gcnasm.frontend.source import Source
from gcnasm.frontend.statements import FlatProgram, Kind, Statement, StatementFinding

__all__ = [
    "Defines",
    "FlatProgram",
    "Kind",
    "NoTarget",
    "Options",
    "Source",
    "Statement",
    "StatementFinding",
    "check",
    "expand",
    "named_target",
]
