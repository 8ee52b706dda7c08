"""The examples on the rules' pages: the faulty one is reported by its rule alone, and its correction is clean."""

import re
import textwrap
from typing import NamedTuple

import pytest

import gcnasm
from gcnasm.rules.build_time import EXAMPLE_TARGET
from gcnasm.rules.registry import Stage, all_rules
from tests.support import kernel_source, write

EXAMPLE = re.compile(
    r"For example(?P<setting>.*):\n\n(?P<wrong>(    .*\n)+)\nWrite instead:\n\n(?P<right>(    .*\n?)+)\Z"
)
DECLARATION = re.compile(r"\.amdhsa_\w+|\.\w+:")


class Example(NamedTuple):
    target: str
    wrong: str
    right: str
    setting: str


def example_of(rule):
    match = EXAMPLE.search(rule.page)
    if match is None:
        return None
    target = re.search(r"on (gfx\S+)", match["setting"])
    default = f"{EXAMPLE_TARGET}:xnack-"
    wrong, right = (textwrap.dedent(match[part]) for part in ("wrong", "right"))
    return Example(target[1] if target else default, wrong, right, match["setting"])


def with_examples(*stages):
    names = [name for name, rule in all_rules().items() if rule.stage in stages and example_of(rule)]
    return pytest.mark.parametrize("name", names)


def kernel_around(example, *, arguments, is_ended=True, target="gfx906"):
    """A kernel with the example's code. A line of a descriptor or of metadata replaces the kernel's own, or is added."""
    if ".kernel " in example:  # it has a signature of its own
        return f"{example}\ns_endpgm\n"
    lines = example.splitlines()
    code = [line for line in lines if not DECLARATION.match(line)]
    source = kernel_source("\n".join([*code, "s_endpgm"] if is_ended else code), arguments, target=target, lds=1024)
    if any(line.startswith("k:") for line in code):
        source = source.replace("k:\n", "", 1)
    for line in filter(DECLARATION.match, lines):
        key = DECLARATION.match(line)[0]
        if f" {key} " in source:
            source = re.sub(rf"(?<= ){re.escape(key)} .*", line, source)
        elif key.startswith(".amdhsa_"):
            source = source.replace(".end_amdhsa_kernel", f"  {line}\n.end_amdhsa_kernel")
        else:
            source = source.replace("\n...\n", f"\n    {line}\n...\n")
    return source


def test_every_rule_that_lint_reports_has_an_example():
    assert [name for name, rule in all_rules().items() if rule.is_static and not example_of(rule)] == []


@with_examples(Stage.LINT, Stage.BUILD)
def test_lint_reports_the_example_and_not_its_correction(tmp_path, name):
    example = example_of(all_rules()[name])
    own_name = re.search(r"in `(\w+\.S)`", example.setting)
    for other_file in re.findall(r"beside `(.*?)`", example.setting):
        write(tmp_path, "", other_file)

    def lint(text):
        source = kernel_around(
            text, arguments=["int*", "int*"], is_ended=name != "missing-endpgm", target=example.target
        )
        return gcnasm.lint(write(tmp_path, source, own_name[1] if own_name else "k.s"), target=example.target)

    assert [finding.rule for finding in lint(example.wrong).findings] == [name]
    assert lint(example.right) == gcnasm.Report()
