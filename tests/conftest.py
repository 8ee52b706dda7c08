import os
import signal

import pytest

from gcnasm.emulator.backends.cpu.interpreter import OPS_ON_DRAFTS, interpreter


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """One emulator cache for the whole run, shared by parallel workers, and apart from the user's."""
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or every command that a test runs compiles the package anew
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # or every command that imports NumPy starts threads that spin
    base = tmp_path_factory.getbasetemp()
    os.environ.setdefault(
        "GCNASM_CACHE_DIR", str((base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cache")
    )


@pytest.fixture(scope="session", autouse=True)
def heeding_ctrl_c():
    """A shell starts a background job with SIGINT ignored, which every command that a test runs would inherit."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def handlers(request):
    """A test begins with drafts of the interpreter's handlers, as a new process does, since they compile much sooner.

    One that is marked `optimised_handlers` has the others from the start.
    """
    for lanes in (32, 64):
        is_optimised = request.node.get_closest_marker("optimised_handlers")
        interpreter(lanes).ops_left_for_drafts = 0 if is_optimised else OPS_ON_DRAFTS
