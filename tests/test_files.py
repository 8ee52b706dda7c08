"""An edit of a file that has hard links is made in place, and still loses nothing."""

import pytest

from gcnasm import UsageError, files
from tests.support import write


@pytest.fixture
def linked(tmp_path):
    path = write(tmp_path, b"old text")
    (tmp_path / "other.s").hardlink_to(path)
    return path


@pytest.mark.parametrize(
    ("fault", "raised"), [(OSError(28, "No space"), UsageError), (KeyboardInterrupt(), KeyboardInterrupt)]
)
def test_an_edit_that_is_cut_short_is_undone(linked, fault, raised, monkeypatch):
    overwrite = files._overwrite

    def cut_short(path, data):
        if data == b"old text":
            return overwrite(path, data)
        (backup,) = linked.parent.glob("k.s.*.orig")
        assert backup.read_bytes() == b"old text"  # which is what a killed process would leave
        overwrite(path, data[:3])
        raise fault

    monkeypatch.setattr(files, "_overwrite", cut_short)
    with pytest.raises(raised):
        files.edit(linked, b"old text", b"new and longer text")
    assert [path.read_bytes() for path in linked.parent.iterdir()] == [b"old text"] * 2


def test_a_file_that_has_changed_meanwhile_is_left(linked):
    with pytest.raises(UsageError, match="has changed"):
        files.edit(linked, b"older text", b"new text")
    assert linked.read_bytes() == b"old text"
