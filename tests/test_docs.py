"""The manual's examples, run in the order in which each page gives them."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from gcnasm.cli import main
from tests.support import ROOT
from tools.generate import docs

PAGES = [ROOT / "README.md", *sorted(docs.DOCS.glob("*.md"))]
_EXAMPLE = re.compile(r"```(asm|console|python)\n(.*?)```", re.S)


@pytest.mark.parametrize("name", docs.PAGES)
def test_generated_pages_are_current(name):
    assert (docs.DOCS / name).read_text() == docs.PAGES[name]()


def _run_console(example):
    """What follows a command must be in its output, with `...` for any text. Only an error may make it fail."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for command, expected in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", example, re.M):
        result = subprocess.run(
            command,
            shell=True,
            env=os.environ | {"PATH": path},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert result.returncode == ("error[" in expected), result.stdout
        pattern = ".*".join(re.escape(part.strip()) for part in expected.split("..."))
        assert re.search(pattern, result.stdout, re.S), result.stdout


@pytest.mark.parametrize(
    "page", [page for page in PAGES if _EXAMPLE.search(page.read_text())], ids=lambda page: page.name
)
def test_examples_run(page, tmp_path, monkeypatch):
    for folder in ("asm", "tests/cases/sources"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text(), {}
    for match in _EXAMPLE.finditer(text):
        if match[1] == "asm":  # it is saved under the last name that the page has given
            Path(re.findall(r"`(\w+\.s)`", text[: match.start()])[-1]).write_text(match[2])
        elif match[1] == "console":
            _run_console(match[2])
        else:
            exec(match[2], names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
        headings = re.findall(r"^#+ (.*)", (page.parent / target if target else page).read_text(), re.M)
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings]


def test_quoted_code_is_as_it_stands_in_its_file():
    quotes = re.findall(r"From\s`(\S+)`:\n\n```\w+\n(.*?)```", (docs.DOCS / "architecture.md").read_text(), re.S)
    assert len(quotes) == 6 and all(text in (ROOT / name).read_text() for name, text in quotes)


def test_the_readme_lists_every_page_and_the_manual_every_command():
    assert all(f"(docs/{page.name})" in PAGES[0].read_text() for page in PAGES[1:])
    assert all(f"`{name}" in (docs.DOCS / "commands.md").read_text() for name in main.list_commands(None))
