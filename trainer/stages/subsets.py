"""The few cells and camera tokens of an example that a training step reads."""

import numpy as np
import torch
from torch import Tensor

from camvig_core.clip import CELLS
from camvig_core.models.codec.codec import TOKENS

from ..task import Batch

REVEALING_SHARE = 2 / 3
"""At most. Cells that reveal something are few, and all that a fill is learnt from."""


def subset(revealed: Tensor, cells: int, rng: np.random.Generator) -> Batch:
    """ "kept", "heard" and "stands_for", as the transformer takes them; nothing if all are kept.

    `revealed` is (4, 256).
    """
    if cells == CELLS:
        return {}
    revealing = (revealed.amax(0) > 0).numpy()
    count = max(min(revealing.sum(), int(REVEALING_SHARE * cells)), cells - (~revealing).sum())
    stands_for = np.zeros(CELLS)
    for group, wanted in ((revealing, count), (~revealing, cells - count)):
        chosen = rng.choice(np.flatnonzero(group), wanted, replace=False)
        stands_for[chosen] = group.sum() / max(wanted, 1)
    kept = np.flatnonzero(stands_for)
    heard = np.sort(rng.choice(TOKENS, TOKENS * cells // CELLS, replace=False))
    return {
        "kept": torch.tensor(kept),
        "heard": torch.tensor(heard),
        "stands_for": torch.tensor(stands_for[kept]).float(),
    }
