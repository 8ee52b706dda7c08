"""Helpers that tests share."""

import os
import shutil
from pathlib import Path

import pytest

CASES = Path(__file__).parent / "cases"


def program(name):
    """The path of an outside program. Without it the test skips for users, and fails in CI."""
    path = shutil.which(name)
    if path is None:
        if os.environ.get("CI"):
            pytest.fail(f"{name} is not installed")
        pytest.skip(f"needs {name}, which is not installed")
    return path
