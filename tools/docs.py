"""Writes the pages of docs/ that are made from the code.

python -m tools.docs
"""

from pathlib import Path

from gcnasm.rules import rules
from gcnasm.rules.others import OTHER_RULES
from tools.emulator_coverage import DIFFERENCES, refusals
from tools.random_kernels import TARGETS

DOCS = Path(__file__).parents[1] / "docs"
_NOTICE = "<!-- Written by `python -m tools.docs`. -->"


def rules_page() -> str:
    lines = [_NOTICE, "# Rules", "", "Flow rules follow loops, branches and calls, on gfx8, gfx9 and CDNA.", ""]
    for name, module in rules().items():
        lines += [f"## {name}", "", (module.__doc__ or "").strip(), ""]
    lines += ["## From the front end and the assembler", "", "| rule | finds |", "|---|---|"]
    return "\n".join([*lines, *(f"| `{name}` | {text} |" for name, text in OTHER_RULES.items()), ""])


def coverage_page() -> str:
    found = {target: refusals(target) for target in TARGETS}
    reasons = sorted({reason for some in found.values() for reason in some.values() if reason})
    lines = [
        _NOTICE,
        "# Emulator coverage",
        "",
        "Counts of mnemonics. Reaching one that is left out is an error that names it.",
        "",
    ]
    lines += [f"| | {' | '.join(TARGETS)} |", "|---" * (len(TARGETS) + 1) + "|"]
    for reason in (None, *reasons):
        counts = (str(list(some.values()).count(reason)) for some in found.values())
        lines.append(f"| {f'left out: {reason}' if reason else 'emulated'} | {' | '.join(counts)} |")
    lines += ["", "## Where results can differ from hardware", "", "| what | the emulator |", "|---|---|"]
    return "\n".join([*lines, *(f"| {what} | {how} |" for what, how in DIFFERENCES.items()), ""])


PAGES = {"rules.md": rules_page, "coverage.md": coverage_page}

if __name__ == "__main__":
    for name, page in PAGES.items():
        (DOCS / name).write_text(page())
