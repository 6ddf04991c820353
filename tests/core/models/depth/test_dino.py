import re

import pytest
import torch
from torch.nn import functional as F

from camvig_core import CamViGError
from camvig_core.models.depth.dino import BACKBONES, BLOCKS, Dino, _downloaded


@pytest.mark.parametrize("name", BACKBONES)
def test_the_cache_and_the_hub_are_asked_for_one_commit(name, monkeypatch):
    asked = {}

    def cached(repository, file, revision=None):
        asked["cache"] = revision

    def download(repository, file, revision=None):
        asked["hub"] = revision
        raise OSError

    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", cached)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    with pytest.raises(CamViGError):
        Dino(name=name)
    assert asked["cache"] == asked["hub"] and re.fullmatch("[0-9a-f]{40}", asked["hub"])


@pytest.mark.parametrize(("bfloat16", "tolerance"), [(False, 1e-4), (True, 0.03)])
def test_the_features_are_those_of_transformers(bfloat16, tolerance, photo, monkeypatch):
    from transformers import Dinov2Model

    monkeypatch.setattr("camvig_core.devices.has_bfloat16", lambda: bfloat16)
    pixels = torch.stack([photo[:84, :126], photo[200:284, 200:326]]).permute(0, 3, 1, 2)
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    oracle = Dinov2Model.from_pretrained(_downloaded("dinov2-base")).requires_grad_(False)
    states = oracle((pixels - mean) / deviation, output_hidden_states=True).hidden_states
    expected = torch.cat([F.layer_norm(states[block][:, 1:], [768]) for block in BLOCKS], -1)
    found = Dino(name="dinov2-base")(pixels)
    assert found.shape == (2, 6, 9, 3072) and found.dtype == torch.float32
    assert (found.flatten(1, 2) - expected).square().mean().sqrt() < tolerance


def test_a_folder_with_damaged_or_other_weights_is_refused(tmp_path):
    (tmp_path / "config.json").write_text('{"hidden_size": 384}')
    (tmp_path / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(CamViGError, match="not hold a whole copy"):
        Dino(tmp_path)
    with pytest.raises(CamViGError, match="another size"):
        Dino(tmp_path, "dinov2-base")
