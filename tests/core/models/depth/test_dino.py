import re

import pytest

from camvig_core import CamViGError
from camvig_core.models.depth.dino import BACKBONES, Dino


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
