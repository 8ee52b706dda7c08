"""Rewrites an instruction for a target that lacks it as it is written. Lint's suggestions and `gcnasm port` share this.

steps.py holds an instruction in a form that can be rewritten for all the expansions of a line at once. templates.py
fills in the rows of isa_tables/suggestions.toml, repairs.py has the changes of operands that suit any instruction, and
unaligned.py splits an access to LDS. search.py tries those, and then rewrites what they wrote, until the target takes
every line. What may be overwritten on the way comes from a `Room`.
"""

from gcnasm.frontend.rewriting.room import Room, Spare
from gcnasm.frontend.rewriting.search import Rewrite, Rewriter
from gcnasm.frontend.rewriting.steps import Step, Term, Unfit

__all__ = ["Rewrite", "Rewriter", "Room", "Spare", "Step", "Term", "Unfit"]
