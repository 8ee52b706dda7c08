"""Writes the pages of docs/ that are made from the code.

python -m tools.generate.docs
"""

import re
from pathlib import Path

from gcnasm import limits
from gcnasm.rules.build_time import EXAMPLE_TARGET
from gcnasm.rules.registry import Stage, all_rules
from tools.generate.coverage import coverage_tables
from tools.generate.targets import targets_page

DOCS = Path(__file__).parents[2] / "docs"
_NOTICE = "<!-- Written by `python -m tools.generate.docs`. -->"
# Most of the coverage page is written by hand. Its tables of instructions lie between these two lines.
_COVERAGE_START = "<!-- From here, written by `python -m tools.generate.docs`. -->"
_COVERAGE_END = "<!-- From here, written by hand. -->"
_LIMITS_BEFORE = """\
Input past one of these is refused, with a message that names the limit. The largest real sources known have 3.6 MB and
42,000 instructions. [Benchmarks](benchmarks.md#limits) shows how soon a refusal comes, and how cost grows below them.
[Python](python.md#launching) has the limits of a launch."""
_LIMITS_AFTER = """\
An expansion is refused only if it passes a limit, or is sure to. Loops with fixed counts and macro calls outside
any condition can be counted from their text, so most runaways are refused at once; the others run until they reach a
limit. A source's metadata may not use YAML aliases.

clang and lld get one more second of processor time for each 200 KB that they read and each 10 MB that they fill, and
never less wall-clock time than processor time. Processor time is limited on Linux only.

A full cache refuses nothing: the code that was used least recently is deleted. A kernel may run for as long as it
likes, unless it is given a time-out."""

_RULES_BEFORE = """\
Every finding has the name of a rule, and `gcnasm rules NAME` explains it. `--select` and `--ignore` take the names in the
first two sections. The rest are the emulator's.

Two faults have one name in lint and another in the emulator's checks, because the two tools prove different things. Lint
reads every path but knows no values, and the checks know every value but see one run. So each can find a fault that the
other misses.

| lint says | when | checks say | when |
|---|---|---|---|
| `uninitialised-register` | no path has written the register | `undefined-register` | this run has not, in some lane |
| `lds-range` | an address's constant part is too large | `lds-out-of-range` | the whole address is |"""
_RULE_SECTIONS = {
    Stage.LINT: (
        "From lint",
        "Rules that need the flow of control follow loops, branches and calls. The examples are\n"
        "parts of a kernel called `k` that has two pointers as arguments, and `s[0:1]` points at those.\n"
        "One that has a `.kernel` of its own lacks only its `s_endpgm`.",
    ),
    Stage.BUILD: (
        "From the front end and the assembler",
        f"`build` and `lint` both report these. The examples are for {EXAMPLE_TARGET}.",
    ),
    Stage.RUN: (
        "From the emulator",
        "Each of these stops a launch. So do `missing-endpgm` and `invalid-instruction`, if a wave gets that far. In the\n"
        "examples from here on, `s[4:5]` points at a buffer.",
    ),
    Stage.CHECK: (
        "From the emulator's checks",
        "[Checks](emulator.md#checks) look for these, and for `missing-wait` too.",
    ),
    Stage.HOST: (
        "From a HIP program's own calls",
        "[`gcnasm exec`](exec.md) reports these, and they leave its exit status as it is. In the examples, `buffer` is a\n"
        "device allocation of 1,024 bytes, and `host` is 4,096 bytes of the program's own. `kernel` takes a pointer and an\n"
        "int, and `launch` gives it an argument buffer through `extra`.",
    ),
    Stage.ESTIMATE: (
        "From estimates",
        "[`gcnasm estimate`](estimates.md) makes these notes, which are about speed. `s[4:5]` points at a buffer.",
    ),
}


def rules_page() -> str:
    sections = [f"{_NOTICE}\n# Rules", _RULES_BEFORE]
    for stage, (title, introduction) in _RULE_SECTIONS.items():
        sections += [f"## {title}", introduction]
        sections += [f"### {name}\n\n{rule.page}" for name, rule in all_rules().items() if rule.stage is stage]
    return "\n\n".join(sections) + "\n"


def coverage_page() -> str:
    before, rest = (DOCS / "coverage.md").read_text().split(_COVERAGE_START)
    _, after = rest.split(_COVERAGE_END)
    return f"{before}{_COVERAGE_START}\n\n{coverage_tables()}\n\n{_COVERAGE_END}{after}"


def limits_page() -> str:
    def amount(name: str) -> str:
        value = getattr(limits, name)
        units = ((unit, bits) for unit, bits in (("GB", 30), ("MB", 20), ("KB", 10)) if value >> bits)
        return next(f"{value >> bits} {unit}" for unit, bits in units) if name.endswith("BYTES") else f"{value:,}"

    rows = re.findall(r"^(\w+) = \(?\s*[^#]*# (.*)", Path(limits.__file__).read_text(), re.M)
    table = ["| what | limit |", "|---|--:|", *(f"| {what} | {amount(name)} |" for name, what in rows)]
    return "\n".join([_NOTICE, "# Limits", "", _LIMITS_BEFORE, "", *table, "", _LIMITS_AFTER, ""])


PAGES = {
    "targets.md": lambda: f"{_NOTICE}\n{targets_page()}",
    "rules.md": rules_page,
    "limits.md": limits_page,
    "coverage.md": coverage_page,
}

if __name__ == "__main__":
    for name, page in PAGES.items():
        (DOCS / name).write_text(page())
