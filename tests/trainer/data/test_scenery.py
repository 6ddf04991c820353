import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn
from torch.nn import functional as F

from camvig_core.errors import CamViGError
from camvig_trainer.data.labels import SKY, STILL, WATER
from camvig_trainer.data.photo_folder import PhotoFolder
from camvig_trainer.data.scenery import fit_probe, kinds_of, scenery
from camvig_trainer.data.shards import ShardSet, fill
from camvig_trainer.data.stills import OF_A_STILL

SMALL = "dinov2-small"
BOXES = {"sky": [[0, 0, 1, 0.25]], "still": [[0, 0.25, 1, 0.5]], "water": [[0, 0.5, 1, 1]]}
COAST = torch.tensor([SKY] * 4 + [STILL] * 4 + [WATER] * 8)[:, None].repeat(1, 16)


def painted(kinds):
    """Red land, green sky and blue water."""
    return (255 * F.one_hot(kinds, 3)).byte().repeat_interleave(20, 0).repeat_interleave(20, 1)


class Colours(nn.Module):
    def __init__(self, name=None):
        super().__init__()

    def forward(self, pixels):
        return F.avg_pool2d(pixels, 14).permute(0, 2, 3, 1).repeat(1, 1, 1, 512)


@pytest.fixture
def photos(tmp_path, monkeypatch):
    monkeypatch.setattr("camvig_trainer.data.features._dino", Colours)
    for number in range(4):
        Image.fromarray(painted(COAST).numpy()).save(tmp_path / f"{number}.png")
    return PhotoFolder(tmp_path, 1, 1)


def test_boxes_on_one_photo_find_sky_and_water_in_another(photos, tmp_path):
    probe = fit_probe({photos.photos(False)[0].name: BOXES}, photos, SMALL, tmp_path)
    things = torch.zeros(320, 320, dtype=torch.int16)
    things[:45, :55] = 7
    fill(tmp_path / "stills", 1, lambda _: [{"photo": painted(COAST.T), "things": things}])
    stills = ShardSet(tmp_path / "stills", OF_A_STILL)
    found, expected = scenery(stills, probe, SMALL, 20), COAST.T.clone()
    expected[:2, :3] = STILL
    assert torch.equal(found.read(0, "kinds"), expected.byte())
    features = found.read(0, "features")
    assert features.shape == (256, 384)
    assert features[[1, 5, 15], :3].argmax(1).tolist() == [SKY, STILL, WATER]
    swapped = scenery(stills, probe[:, [STILL, WATER, SKY]], SMALL, 20)
    assert swapped.read(0, "kinds")[8, 0] == WATER


def test_only_training_photos_teach_the_probe(photos, tmp_path):
    labels = {file.name: BOXES for file in photos.photos(False)}
    others = {name: {"sky": [[0, 0, 1, 1]]} for name in [f"{n}.png" for n in range(5)]}
    first = fit_probe(labels, photos, SMALL, tmp_path / "a")
    assert torch.equal(first, fit_probe(others | labels, photos, SMALL, tmp_path / "b"))
    with pytest.raises(CamViGError, match=r"no sky or water.*they name 0"):
        fit_probe({name: BOXES for name in others.keys() - labels}, photos, SMALL, tmp_path)
    with pytest.raises(CamViGError, match="no still things"):
        fit_probe(others, photos, SMALL, tmp_path)


def test_a_probe_is_kept_until_what_it_came_from_changes(photos, tmp_path, monkeypatch):
    file, cache = photos.photos(False)[0], tmp_path / "cache"
    labels = {file.name: BOXES}
    first = fit_probe(labels, photos, SMALL, cache)
    with monkeypatch.context() as patch:
        patch.setattr("camvig_trainer.data.features._dino", None)
        assert torch.equal(first, fit_probe(labels, photos, SMALL, cache))
    (stored,) = cache.iterdir()
    stored.write_bytes(stored.read_bytes()[:-1])
    with pytest.raises(CamViGError, match="damaged"):
        fit_probe(labels, photos, SMALL, cache)
    fit_probe(labels, photos, "dinov2-base", cache)
    fit_probe({file.name: BOXES | {"water": []}}, photos, SMALL, cache)
    Image.fromarray(np.zeros((8, 8, 3), np.uint8)).save(file)
    fit_probe(labels, photos, SMALL, cache)
    assert len([*cache.iterdir()]) == 4


def test_stray_and_doubtful_cells_hold_still():
    chances = torch.tensor([1.0, 0, 0]).repeat(16, 16, 1)
    chances[:2, :8] = chances[5, 5:7] = torch.tensor([0.1, 0.4, 0.5])
    chances[12:] = torch.tensor([0.45, 0.55, 0])
    kinds = kinds_of((chances + 1e-6).log(), torch.eye(4, 3), torch.zeros(32, 32))
    assert (kinds[:2, :8] == WATER).all() and kinds.count_nonzero() == 16
