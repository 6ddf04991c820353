import numpy as np
import pytest
import torch
from torch.nn import functional as F

from camvig_core.image.raster import blur, pixel_centres
from camvig_trainer.data.pans import PanSource, pan_clip
from camvig_trainer.data.photo_folder import Cutout


@pytest.mark.parametrize("seed", range(12))
def test_a_pans_pixels_go_where_its_flow_says(seed):
    rng = np.random.default_rng(seed)
    noise = blur(torch.from_numpy(rng.normal(size=(200, 300, 3))).float(), 12)
    photo = (128 + 50 * noise / noise.std()).clamp(0, 255).byte().numpy()
    clip = pan_clip(photo, [Cutout(np.full((40, 30, 4), 255, np.uint8))], rng)
    frames, places = clip.frames.permute(0, 3, 1, 2).float(), pixel_centres(64, 64) + clip.flow
    followed = F.grid_sample(frames, 2 * places - 1, align_corners=False)
    inside = (places - 0.5).abs().amax(-1) < 0.48
    assert (followed - frames[0]).abs().mean(1)[inside].median() < 2
    assert (frames[1:] - frames[0]).abs().mean() > 2
    assert abs(clip.nearness.median() - 1) < 1e-3


def test_held_out_pans_are_of_held_out_photos_alone(photo_folder, tmp_path, monkeypatch):
    source, opened = PanSource(clips=8, held_out=8, path=str(photo_folder)), []
    monkeypatch.setattr(type(source.photos), "cutouts", lambda *_: [])
    read = type(source.photos).read
    monkeypatch.setattr(type(source.photos), "read", lambda s, f: opened.append(f) or read(s, f))
    data = source.build(tmp_path, 0)
    assert len(data.train[0]) == len(data.held_out[0]) == 8
    assert [file in source.photos.photos(True) for file in opened] == [False, False, True, True]
