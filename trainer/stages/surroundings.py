"""Trains the network that predicts the colours beyond a photo's border, on crops of real photos."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from camvig_core.clip import GRID
from camvig_core.errors import CamViGError
from camvig_core.image.raster import push_pull, push_pull_rows
from camvig_core.models.model import CamViG
from camvig_core.models.tokenizers.tint import OPPONENT_FROM_RGB
from camvig_core.models.transformer.surroundings import BEYOND, SIDE, UNIT

from ..data.shards import ShardSet, TrainingData
from ..task import Batch, Task

TOKEN_SIDE = SIDE // GRID
MARGIN = BEYOND * TOKEN_SIDE
DISTANCE_WEIGHTS = (0.35, 0.35, 0.2, 0.1)
"""The loss weight of each token outwards from the border. Most moves reveal only the first two."""
ERROR_FLOOR = 1e-4
"""A squared error below this counts as none."""
UNCERTAINTY_WEIGHT = 0.02
"""The weight of the loss on the network's estimate of its own error."""
VALIDATION_CROPS = 512
_AT_ONCE = 32


@dataclass(frozen=True)
class Settings:
    smallest_crop: float = 0.4
    """As a share of the photo's side."""

    def __post_init__(self) -> None:
        if not 0.1 <= self.smallest_crop <= 1:
            raise CamViGError("smallest_crop must be from 0.1 to 1.")


class SurroundingsTask(Task):
    unit = "photos"
    distance_weights: Tensor
    to_rgb: Tensor

    def __init__(self, model: CamViG, data: TrainingData, settings: Settings, seed: int) -> None:
        super().__init__()
        assert model.transformer.surroundings is not None
        self.surroundings = model.transformer.surroundings.requires_grad_()
        self.surroundings.linear.requires_grad_(False)
        self.settings, self.seed = settings, seed
        to_rgb = torch.tensor(np.linalg.inv(OPPONENT_FROM_RGB).T, dtype=torch.float32)
        self.register_buffer("to_rgb", to_rgb, persistent=False)
        self.register_buffer("distance_weights", torch.tensor(DISTANCE_WEIGHTS), persistent=False)
        self.examples = [(each, n) for _, each, _ in data.photos for n in range(len(each))]
        self.held_out = [(each, n) for _, _, each in data.photos for n in range(len(each))]

    def batch(self, examples: range) -> Batch:
        return self._crops(self.examples, self.seed, examples)

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        """Minimise the mean log error, as PSNR does, so plain scenes count as much as busy ones."""
        outputs, weights = self.surroundings.predict(batch["pixels"]), self.distance_weights
        tints = UNIT * outputs[..., :-1].unflatten(-1, (BEYOND, 3))
        error = (tints @ self.to_rgb - batch["tints"]).square().mean(-1) @ weights
        baseline = batch["tints"].square().mean(-1) @ weights
        detail = batch["detail"] @ weights + ERROR_FLOOR
        log_error, log_baseline = ((each + detail).mean(2).log() for each in (error, baseline))
        uncertainty = outputs[..., -1] - ((error.detach() + ERROR_FLOOR).sqrt() / UNIT).log()
        return {
            "loss": log_error.mean() + UNCERTAINTY_WEIGHT * uncertainty.abs().mean(),
            "error": 10 / np.log(10) * (log_error - log_baseline).mean(),
        }

    def validate(self) -> dict[str, float]:
        """Return the error in dB, relative to that of a push-pull fill."""
        device, errors = self.surroundings.linear.weight.device, []
        for first in range(0, VALIDATION_CROPS, _AT_ONCE):
            batch = self._crops(self.held_out, 0, range(first, first + _AT_ONCE))
            errors.append(float(self({name: x.to(device) for name, x in batch.items()})["error"]))
        return {"error": float(np.mean(errors))}

    def _crops(self, stills: list[tuple[ShardSet, int]], seed: int, numbers: range) -> Batch:
        crops = []
        for number in numbers:
            rng = np.random.default_rng([seed, number])
            photos, index = stills[rng.integers(len(stills))]
            photo = photos.read(index, "photo").numpy()
            sides = len(photo) * rng.uniform(self.settings.smallest_crop, 1.1, 2).clip(max=1)
            (top, left), (height, width) = rng.integers(len(photo) - sides + 1), sides.astype(int)
            crop = photo[top : top + height, left : left + width]
            crop = cv2.resize(crop, (SIDE + 2 * MARGIN,) * 2, interpolation=cv2.INTER_AREA)
            crop = crop[:, :: rng.choice([1, -1]), rng.permutation(3)]
            crops.append(torch.from_numpy(crop.copy()) / 255)
        parts = [margins_of(some) for some in torch.stack(crops).split(_AT_ONCE)]
        return {name: torch.cat([part[name] for part in parts]) for name in parts[0]}


def margins_of(crops: Tensor) -> Batch:
    """Split (B, 96, 96, 3) crops into the network's input and its targets.

    "pixels" is the middle of each crop. "tints" is (B, 4, 16, 4, 3): how the mean colour of each
    token beyond each border differs from a push-pull fill. "detail" is the variance within a token.
    """
    inside = slice(MARGIN, -MARGIN)
    # The crops are filled as the channels of one picture, which is many times faster.
    whole, rims = crops.permute(1, 2, 0, 3).flatten(2), []
    for strip, continued in ((whole[inside], push_pull_rows), (whole[:, inside], push_pull)):
        known = torch.zeros(strip.shape[:2])
        across = len(strip) == SIDE
        (known.T if across else known)[inside] = 1
        rest = strip - continued(strip.contiguous(), known)
        rest = rest if across else rest.transpose(0, 1)
        rims += [rest[:, :MARGIN].flip(1), rest[:, -MARGIN:]]
    cells = torch.stack(rims).view(4, GRID, TOKEN_SIDE, BEYOND, TOKEN_SIDE, len(crops), 3)
    tints, squares = (
        x.sum(2).sum(3).movedim(3, 0) / TOKEN_SIDE**2 for x in (cells, cells.square())
    )
    detail = (squares - tints.square()).mean(-1)
    return {"pixels": crops[:, inside, inside], "tints": tints, "detail": detail}
