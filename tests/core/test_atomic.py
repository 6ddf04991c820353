import os
import subprocess
import sys

import pytest

from camvig_core.io import atomic
from camvig_core.io.atomic import replacing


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


def test_the_draft_of_a_killed_writer_goes_and_that_of_a_live_one_stays(tmp_path):
    script = f"""
import os, runpy
with runpy.run_path({atomic.__file__!r})["replacing"]("a.mp4") as draft:
    draft.write_text("half")
    os._exit(9)
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 9
    assert len(list(tmp_path.glob(".partial-*/a.mp4"))) == 1
    with replacing(tmp_path / "a.mp4") as slow:
        slow.write_text("slow")
        with replacing(tmp_path / "a.mp4") as quick:
            quick.write_text("quick")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["slow"]


@pytest.mark.skipif(os.name != "posix", reason="permission bits")
def test_a_draft_is_made_with_the_usual_permissions_and_takes_the_old_ones(tmp_path):
    (tmp_path / "usual").mkdir()
    (tmp_path / "a").touch(0o640)
    with replacing(tmp_path / "a") as draft:
        draft.touch()
        assert draft.parent.stat().st_mode == (tmp_path / "usual").stat().st_mode
    assert (tmp_path / "a").stat().st_mode & 0o777 == 0o640
