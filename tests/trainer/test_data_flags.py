from pathlib import Path

import pytest

from camvig_core import CamViGError
from camvig_trainer.data_flags import completed, with_data
from camvig_trainer.recipe import read_tables


def test_each_capture_gets_the_recipes_settings_and_videos_are_optional(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shipped, scenes = read_tables("paper-base")[1], [Path("house"), Path("room.PLY")]
    named = with_data(shipped, scenes, Path("films"), None)
    house, room, video = completed(named)["data"]
    assert house == shipped["data"][0] | {"path": str(Path("house").resolve())}
    assert room == {"kind": "splat", "path": str(scenes[1].resolve()), "clips": house["clips"]}
    assert video["path"] == str(Path("films").resolve())
    assert with_data(named, scenes, Path("films"), None) == named
    assert completed(with_data(shipped, scenes, None, None))["data"] == [house, room]


@pytest.mark.parametrize(("name", "flag"), [("paper-base", "--captures"), ("gpu", "--photos")])
def test_a_shipped_recipe_names_the_flag_that_it_needs(name, flag):
    with pytest.raises(CamViGError, match=f"it needs {flag}"):
        completed(read_tables(name)[1])


def test_a_flag_that_no_table_would_use_is_refused():
    with pytest.raises(CamViGError, match=r"no .* takes --photos"):
        with_data(read_tables("paper-base")[1], None, None, Path("photos"))
