"""Transformers of earlier releases sample the tokens that they did in 0.3.0.

Release 0.3.0 wrote both files in `released`; never write them again with later code. tokens.npz
holds its results for `sampled`. every-route.safetensors is a toy MAGVIT checkpoint of version 2,
with random weights and every optional layer that lookup-free tokens can have.
"""

import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch

from camvig_core.models import checkpoint
from camvig_core.models.transformer.model import Prompt
from camvig_core.models.transformer.sampling import Sampling, sample

RELEASED = Path(__file__).with_name("released")
VERSION_1 = Path(__file__).parents[3] / "released" / "0.2.0" / "stored.zip"


def sampled(file):
    model, rng = checkpoint.load(file).transformer, np.random.default_rng(0)

    def normal(*shape):
        return torch.tensor(rng.normal(0, 0.1, (1, *shape))).float()

    photo = torch.tensor(rng.integers(2**18, size=(1, 256)))
    cells, features = (
        layer and normal(256, layer.in_features)
        for layer in (model.cell_embedding, model.feature_embedding)
    )
    prompt = Prompt(
        photo, cells, normal(424, 4), torch.tensor([True]), 0.5 + normal(64, 64, 3), features
    )
    return sample(model, prompt, Sampling(0.5, guidance=2, motion_temperature=0.5), 1).numpy()


@pytest.mark.parametrize("name", ["anchored", "magvit", "every-route", "bundled"])
def test_a_stored_transformer_samples_the_tokens_that_it_did(name, tmp_path):
    file = {"every-route": RELEASED / "every-route.safetensors", "bundled": checkpoint.BUNDLED}
    with zipfile.ZipFile(VERSION_1) as archive:
        tokens = sampled(file.get(name) or archive.extract(f"{name}.safetensors", tmp_path))
    expected = np.load(RELEASED / "tokens.npz")[name]
    assert len(np.unique(expected)) > 10
    # Another processor's rounding may tip a value that lies on the edge of a bin.
    assert (tokens != expected).mean() < 0.01
