import re

import pytest

from tests.support import ROOT
from tools import docs


@pytest.mark.parametrize("name", docs.PAGES)
def test_generated_pages_are_current(name):
    assert (docs.DOCS / name).read_text() == docs.PAGES[name]()


@pytest.mark.parametrize("page", [page.name for page in docs.DOCS.glob("*.md") if "```python" in page.read_text()])
def test_python_examples_run(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    names = {}
    for example in re.findall(r"```python\n(.*?)```", (docs.DOCS / page).read_text(), re.S):
        exec(example, names)
    assert "gcnasm" in names
