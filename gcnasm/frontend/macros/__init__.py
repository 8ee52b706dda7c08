"""LLVM's macro language: includes, macros, loops, conditions and symbols.

expander.py has the main loop, and expansion.py the state that it works on. The directives are carried out in calls.py,
loops.py, conditions.py and directives.py.
"""

from gcnasm.frontend.macros.expander import expand_lines
from gcnasm.frontend.macros.expansion import Expansion

__all__ = ["Expansion", "expand_lines"]
