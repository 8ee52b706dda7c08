"""Writes the pages of docs/ that are made from the code.

python -m tools.docs
"""

from pathlib import Path

from gcnasm.rules import rules
from gcnasm.rules.others import OTHER_RULES

DOCS = Path(__file__).parents[1] / "docs"
_NOTICE = "<!-- Written by `python -m tools.docs`. -->"


def rules_page() -> str:
    lines = [_NOTICE, "# Rules", "", "Flow rules follow loops, branches and calls, on gfx8, gfx9 and CDNA.", ""]
    for name, module in rules().items():
        lines += [f"## {name}", "", (module.__doc__ or "").strip(), ""]
    lines += ["## From the front end and the assembler", "", "| rule | finds |", "|---|---|"]
    return "\n".join([*lines, *(f"| `{name}` | {text} |" for name, text in OTHER_RULES.items()), ""])


PAGES = {"rules.md": rules_page}

if __name__ == "__main__":
    for name, page in PAGES.items():
        (DOCS / name).write_text(page())
