"""Training the transformer's first guess at what lies beyond a border, on crops of real photos."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from camvig_core.clip import GRID
from camvig_core.errors import CamViGError
from camvig_core.image.raster import push_pull_rows
from camvig_core.models.model import CamViG
from camvig_core.models.tokenizers.tint import OPPONENT_FROM_RGB
from camvig_core.models.transformer.surroundings import BEYOND, SIDE, UNIT

from ..data.shards import ShardSet, TrainingData
from ..task import Batch, Task

CELL = SIDE // GRID
MARGIN = BEYOND * CELL
CARE = (0.35, 0.35, 0.2, 0.1)
"""For each cell outwards. Most moves reveal only the first two."""
NOISE = 1e-4
"""A variance that counts as no error at all."""
VALIDATED = 512
_AT_ONCE = 32


@dataclass(frozen=True)
class Settings:
    smallest_crop: float = 0.4
    """In sides of the photo."""

    def __post_init__(self) -> None:
        if not 0.1 <= self.smallest_crop <= 1:
            raise CamViGError("smallest_crop must be from 0.1 to 1.")


class SurroundingsTask(Task):
    def __init__(self, model: CamViG, data: TrainingData, settings: Settings, seed: int) -> None:
        super().__init__()
        assert model.transformer.surroundings is not None
        self.surroundings = model.transformer.surroundings.requires_grad_()
        self.surroundings.linear.requires_grad_(False)
        self.settings, self.seed = settings, seed
        self.examples = [(each, n) for _, each, _ in data.photos for n in range(len(each))]
        self.held_out = [(each, n) for _, _, each in data.photos for n in range(len(each))]

    def batch(self, examples: range) -> Batch:
        return self._crops(self.examples, self.seed, examples)

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        """The loss is that of PSNR, which is a mean of logs: plain scenes count as much as busy."""
        guesses, care = self.surroundings.guesses(batch["pixels"]), batch["tints"].new_tensor(CARE)
        tints = UNIT * guesses[..., :-1].unflatten(-1, (BEYOND, 3))
        to_rgb = tints.new_tensor(np.linalg.inv(OPPONENT_FROM_RGB)).T
        missed = (tints @ to_rgb - batch["tints"]).square().mean(-1) @ care
        grain = batch["grain"] @ care + NOISE
        untried = batch["tints"].square().mean(-1) @ care
        ours, theirs = ((each + grain).mean(2).log() for each in (missed, untried))
        doubt = (guesses[..., -1] - ((missed.detach() + NOISE).sqrt() / UNIT).log()).abs().mean()
        return {
            "loss": ours.mean() + 0.02 * doubt,
            "error": 10 / np.log(10) * (ours - theirs).mean(),
        }

    def validate(self) -> dict[str, float]:
        """In dB, over that of the smooth continuation."""
        device, errors = self.surroundings.linear.weight.device, []
        for first in range(0, VALIDATED, _AT_ONCE):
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
    """From (B, 96, 96, 3): the middles' "pixels"; the (B, 4, 16, 4, 3) "tints" of the cells beyond
    each border; and their (B, 4, 16, 4) "grain", the variance that a cell's tint cannot hold."""
    inside = slice(MARGIN, -MARGIN)
    # As the channels of one picture, which is many times faster.
    whole, rims = crops.permute(1, 2, 0, 3).flatten(2), []
    for strip, continued in ((whole[inside], push_pull_rows), (whole[:, inside], push_pull)):
        known = torch.zeros(strip.shape[:2])
        across = len(strip) == SIDE
        (known.T if across else known)[inside] = 1
        rest = strip - continued(strip.contiguous(), known)
        rest = rest if across else rest.transpose(0, 1)
        rims += [rest[:, :MARGIN].flip(1), rest[:, -MARGIN:]]
    cells = torch.stack(rims).view(4, GRID, CELL, BEYOND, CELL, len(crops), 3)
    tints, squares = (x.sum(2).sum(3).movedim(3, 0) / CELL**2 for x in (cells, cells.square()))
    grain = (squares - tints.square()).mean(-1)
    return {"pixels": crops[:, inside, inside], "tints": tints, "grain": grain}
