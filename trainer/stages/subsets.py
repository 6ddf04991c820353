"""Chooses the video and camera tokens of an example that a training step reads."""

import numpy as np
import torch
from torch import Tensor

from camvig_core.clip import FRAME_TOKENS
from camvig_core.models.codec.codec import TOKENS

from ..task import Batch

REVEALING_SHARE = 2 / 3
"""The largest share of a subset that goes to tokens which reveal new content. They are sampled
first because they are rare, and they are the only ones that teach the fill."""


def subset(revealed: Tensor, size: int, rng: np.random.Generator) -> Batch:
    """Return the fields of a transformer `Subset` with `size` positions, or none if all are kept.

    `revealed` is (4, 256): the share of each token that the photo does not show.
    """
    if size == FRAME_TOKENS:
        return {}
    revealing = (revealed.amax(0) > 0).numpy()
    count = max(min(revealing.sum(), int(REVEALING_SHARE * size)), size - (~revealing).sum())
    weights = np.zeros(FRAME_TOKENS)
    for group, wanted in ((revealing, count), (~revealing, size - count)):
        chosen = rng.choice(np.flatnonzero(group), wanted, replace=False)
        weights[chosen] = group.sum() / max(wanted, 1)
    positions = np.flatnonzero(weights)
    camera = np.sort(rng.choice(TOKENS, TOKENS * size // FRAME_TOKENS, replace=False))
    return {
        "positions": torch.tensor(positions),
        "camera_positions": torch.tensor(camera),
        "weights": torch.tensor(weights[positions]).float(),
    }
