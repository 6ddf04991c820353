from pathlib import Path

import pytest

from camvig_core.atomic import replacing


@pytest.mark.parametrize("error", [OSError, KeyboardInterrupt])
def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, error):
    target = tmp_path / "a.txt"
    target.write_text("old")
    with pytest.raises(error), replacing(target) as draft:
        draft.write_text("half")
        raise error
    assert list(tmp_path.iterdir()) == [target] and target.read_text() == "old"


def test_a_file_appears_only_at_the_end(tmp_path):
    target = tmp_path / "new" / "a.mp4"
    with replacing(target) as draft:
        draft.write_text("new")
        assert draft.suffix == ".mp4" and not target.exists()
    assert list(target.parent.iterdir()) == [target] and target.read_text() == "new"


def write_folder(target, name):
    with replacing(target) as draft:
        draft.mkdir()
        (draft / name).touch()


def test_a_folder_is_replaced_whole(tmp_path):
    write_folder(tmp_path / "old", "a")
    write_folder(tmp_path / "old", "b")
    assert sorted(file.name for file in tmp_path.rglob("*")) == ["b", "old"]


def test_a_folder_comes_back_if_its_successor_cannot_move_in(tmp_path, monkeypatch):
    write_folder(tmp_path / "frames", "a")
    rename = Path.rename

    def failing(source, target):
        if (source / "b").exists():
            raise KeyboardInterrupt
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", failing)
    with pytest.raises(KeyboardInterrupt):
        write_folder(tmp_path / "frames", "b")
    assert sorted(file.name for file in tmp_path.rglob("*")) == ["a", "frames"]
