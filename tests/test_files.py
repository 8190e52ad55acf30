import pytest

from target_gym.files import replacing, write_text


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "new folder" / "page.md"
    write_text(path, "old ★")
    with pytest.raises(KeyboardInterrupt), replacing(path) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert [file.read_text(encoding="utf-8") for file in path.parent.iterdir()] == ["old ★"]


def test_a_private_file_stays_private(tmp_path):
    (path := tmp_path / "private").touch(0o600)
    with replacing(path) as file:
        file.write(b"new")
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"new", 0o600)
