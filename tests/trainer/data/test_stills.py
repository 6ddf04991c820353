from unittest.mock import Mock

import numpy as np
import pytest
import torch
from PIL import Image

from camvig_core import CamViGError
from camvig_trainer.data.photo_folder import CROWD, PhotoFolder
from camvig_trainer.data.photos import PhotoSource
from camvig_trainer.data.sheet import write_sheet
from camvig_trainer.scenes.rendered.source import RenderedStillSource


def test_the_split_is_a_seeded_shuffle_of_the_names(photo_folder):
    order = [f"{n:02}.png" for n in np.random.default_rng(2026).permutation(12)]
    folder = PhotoFolder(photo_folder, set_aside=2, held_out=120)
    assert [file.name for file in folder.photos(held_out=True)] == order[2:4]
    assert [file.name for file in folder.photos(held_out=False)] == order[4:]


def test_a_cutout_stays_in_its_photos_split(tmp_path):
    (tmp_path / "cutouts").mkdir()
    for number in range(10):
        Image.new("RGB", (8, 8)).save(tmp_path / f"a_{number}.png")
        Image.new("RGBA", (4, 4), (number, 0, 0, 255)).save(tmp_path / f"cutouts/a_{number}_1.png")
    Image.new("RGBA", (4, 4), (99, 0, 0, 255)).save(tmp_path / "cutouts/loose.png")
    folder = PhotoFolder(tmp_path, set_aside=4, held_out=1)
    for held_out, loose in ((True, set()), (False, {99})):
        own = {int(file.stem[2:]) for file in folder.photos(held_out)}
        assert {each.pixels[0, 0, 0] for each in folder.cutouts(held_out)} == own | loose


@pytest.mark.parametrize("mode", ["1", "L", "P", "RGB", "RGBA", "I;16"])
def test_a_black_and_white_mask_is_one_thing(tmp_path, mode):
    (tmp_path / "masks").mkdir()
    Image.new("RGB", (6, 4)).save(tmp_path / "a.jpg")
    mask = np.zeros((4, 6), np.uint8)
    mask[:, 4:] = 255
    Image.fromarray(mask).convert(mode).save(tmp_path / "masks/a.png")
    things = PhotoFolder(tmp_path, 0, 1).read(tmp_path / "a.jpg")[1]
    assert np.array_equal(things > 0, mask > 0) and CROWD not in things


def test_bad_folders_are_refused_by_cause(tmp_path):
    source = PhotoSource(path=str(tmp_path))
    with pytest.raises(CamViGError, match="has 0 photos"):
        source.check()
    (tmp_path / "masks").mkdir()
    for name, size in (("a.png", 8), ("b.png", 8), ("masks/a.png", 9)):
        Image.new("L", (size, size)).save(tmp_path / name)
    with pytest.raises(CamViGError, match="not the size of its photo"):
        source.check()
    (tmp_path / "masks/a.png").write_text("no picture")
    with pytest.raises(CamViGError, match=r"Cannot read .*a\.png"):
        source.check()


def test_masks_and_pseudo_labels_lie_on_their_pixels(photo_folder, tmp_path, monkeypatch):
    teacher = Mock(metric=True, side_effect=lambda photo, _: 2 - photo[..., 0].round())
    monkeypatch.setattr(
        "camvig_trainer.data.photos.OutsideDepth", lambda _: Mock(to=lambda _: teacher)
    )
    source = PhotoSource(clips=12, held_out=1, path=str(photo_folder), depth_model="red", crops=2)
    stills = source.build(tmp_path, 0).stills[0][0]
    assert teacher.call_count == 6 + 1
    for index in range(12):
        red = stills.read(index, "photo")[..., 0] > 130
        for name in ("things", "pseudo_label"):
            assert (red == (stills.read(index, name) > 0.5)).float().mean() > 0.98
    write_sheet(tmp_path, tmp_path / "sheet.png", 2)
    assert Image.open(tmp_path / "sheet.png").size == (7 * 128, 2 * 128)


def test_rendered_stills_repeat_and_their_depth_jumps_where_things_end(photo_folder, tmp_path):
    source = RenderedStillSource(clips=4, held_out=1, path=str(photo_folder), furniture="")
    first, again = (source.build(tmp_path / name, 0).stills[0][0] for name in "ab")
    assert torch.equal(first.read(3, "photo"), again.read(3, "photo"))
    disparity, things = (
        torch.stack([first.read(index, name) for index in range(4)])
        for name in ("disparity", "things")
    )
    assert (disparity.flatten(1).median(1).values - 1).abs().max() < 0.01
    jumps, ends = disparity.diff(dim=2).abs(), things.diff(dim=2) != 0
    assert jumps[ends].mean() > 10 * jumps[~ends].mean()


def test_named_layouts_replace_the_mixture(tmp_path):
    flat = RenderedStillSource(clips=3, held_out=1, furniture="", layouts=("artwork",))
    stills = flat.build(tmp_path, 0).stills[0][0]
    assert max(stills.read(index, "disparity").std() for index in range(3)) < 0.08
    with pytest.raises(CamViGError, match=r"'kitchen' is no layout.*interior"):
        RenderedStillSource(furniture="", layouts=("display", "kitchen")).check()


def test_a_wider_lens_shows_the_same_subject_with_more_relief(tmp_path):
    def spreads(least_fov):
        source = RenderedStillSource(
            clips=1, held_out=1, furniture="", layouts=("artwork",), least_fov=least_fov
        )
        stills = source.build(tmp_path / str(least_fov), 0).stills[0][0]
        return stills.read(0, "disparity").std(), stills.read(0, "photo").float()

    (narrow, photo), (wide, closer) = spreads(0), spreads(75)
    # The artwork's own lens is 45 degrees, and its tilt is all the relief that it has.
    assert wide / narrow == pytest.approx(np.tan(np.radians(37.5)) / np.tan(np.radians(22.5)), 0.1)
    assert torch.corrcoef(torch.stack([photo.flatten(), closer.flatten()]))[0, 1] > 0.8
    with pytest.raises(CamViGError, match="least_fov"):
        RenderedStillSource(furniture="", least_fov=180).check()
