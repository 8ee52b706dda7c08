import pytest

from tools.lsp_client import Editor


@pytest.fixture(scope="session")
def server():
    with Editor() as editor:
        yield editor


@pytest.fixture
def editor(server):
    """One server does for all tests, as it does for a day's work."""
    yield server
    for path in list(server.texts):
        server.close(path)
    server.published.clear()
    assert server.messages == []
