"""Finds sky and water in photos, by a linear probe on DINOv2 that is fitted to labelled boxes."""

from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from tqdm import tqdm

from camvig_core.clip import FRAME_TOKENS, GRID
from camvig_core.errors import CamViGError
from camvig_core.image.raster import pool, resize
from camvig_core.io.tensor_file import DamagedFile, TensorFile, write_tensors
from camvig_core.models.depth.dino import BACKBONES
from camvig_core.models.tokenizers.conditioning import cell_features

from .cache import content_digest
from .features import dino_features, features_of
from .labels import KINDS, SKY, STILL, Labels, labelled_cells
from .photo_folder import PhotoFolder
from .shards import Layout, Record, Records, ShardSet

VERSION = 2
"""Part of the name of whatever is stored, so raise it with any change to the results."""
PROBE_GRID = 20
MOST_PATCHES = 48
"""Patches of one kind taken from one photo, so that a wide sky does not outvote a narrow river."""
WEIGHT_DECAY = 1e-2
"""The probe's L2 penalty. It is strong because a photo's patches are much alike."""
MOVING_THRESHOLD = 0.6
"""A patch moves above this probability. A sliding wall is worse than a still cloud."""
SMALLEST_REGION = 4
"""In tokens. A smaller moving region is mostly a mistake."""


def labelled_photos(labels: Labels, photos: PhotoFolder) -> dict[Path, Tensor]:
    """Return the map of KINDS for each labelled photo of the training split."""
    used = [file for file in photos.photos(False) if file.name in labels]
    cells = {file: labelled_cells(labels[file.name], PROBE_GRID) for file in used}
    for what, found in ("sky or water", torch.gt), ("still things", torch.eq):
        if not any(found(kinds, STILL).any() for kinds in cells.values()):
            raise CamViGError(
                f"The labels mark no {what} in the training photos of {photos.root}, of which "
                f"they name {len(used)}.",
                "label some of those photos by their file names",
                "pass such a file as {labels}",
                "set living_share = 0",
            )
    return cells


def fit_probe(labels: Labels, photos: PhotoFolder, backbone: str, cache: Path) -> Tensor:
    """Fit a linear map from DINOv2's features to the logits of KINDS, or read it from the cache.

    The result is (features + 1, 3), with the biases in its last row.
    """
    cells = labelled_photos(labels, photos)
    digest = content_digest(
        kinds.numpy().tobytes() + file.read_bytes() for file, kinds in cells.items()
    )
    stored = cache / f"probe-{VERSION}-{backbone}-{digest}.safetensors"
    if not stored.exists():
        write_tensors(stored, {"probe": _fitted(*_examples(cells, photos, backbone))})
    try:
        return TensorFile(stored).read("probe")["probe"]
    except DamagedFile as error:
        raise CamViGError(f"{stored} is damaged: delete it to remake it.") from error


def scenery(stills: ShardSet, probe: Tensor, backbone: str, grid: int) -> Records:
    """Return each still's "kinds" and "features" on the token grid, from DINOv2 at `grid`."""
    features = dino_features(stills, backbone, grid)

    def make(index: int) -> Record:
        seen = features.read(index, "features")
        return {
            "kinds": kinds_of(seen, probe, stills.read(index, "things")),
            "features": cell_features(seen).half(),
        }

    layout: Layout = {
        "kinds": (torch.uint8, [(GRID, GRID)]),
        "features": (torch.float32, [(FRAME_TOKENS, BACKBONES[backbone].width)]),
    }
    digest = content_digest([probe.numpy().tobytes()])
    return stills.derived(
        f"scenery-{VERSION}-{backbone}-{grid}-{digest}", layout, make, on_device=False
    )


def kinds_of(features: Tensor, probe: Tensor, things: Tensor) -> Tensor:
    """Return a (16, 16) uint8 map of KINDS for (h, w, c) features. Masked `things` are still."""
    probabilities = resize(_logits(features, probe).softmax(-1), (GRID, GRID))[..., SKY:]
    covered = pool((things > 0).float()[..., None], (GRID, GRID))[..., 0]
    moves = (probabilities.sum(-1) > MOVING_THRESHOLD) & (covered < 0.5)
    regions = cv2.connectedComponents(moves.byte().numpy(), connectivity=4)[1].astype(int)
    large = np.bincount(regions.ravel())[regions] >= SMALLEST_REGION
    return torch.where(
        moves & torch.from_numpy(large), SKY + probabilities.argmax(-1), STILL
    ).byte()


def _logits(features: Tensor, probe: Tensor) -> Tensor:
    return features @ probe[:-1] + probe[-1]


@torch.no_grad()
def _examples(
    cells: dict[Path, Tensor], photos: PhotoFolder, backbone: str
) -> tuple[Tensor, Tensor]:
    """Return the (n, c) features of some labelled patches, and their (n,) kinds."""
    rng = np.random.default_rng(0)
    features, kinds = [], []
    for file, labelled in tqdm(cells.items(), "sky and water", unit="photo"):
        seen = features_of(torch.from_numpy(photos.read(file)[0]), backbone, PROBE_GRID).cpu()
        for kind in range(len(KINDS)):
            chosen = rng.permutation(np.flatnonzero(labelled == kind))[:MOST_PATCHES]
            features.append(seen.flatten(0, 1)[chosen])
            kinds.append(labelled.flatten()[chosen])
    return torch.cat(features), torch.cat(kinds)


def _fitted(features: Tensor, kinds: Tensor) -> Tensor:
    """Fit a logistic regression by L-BFGS."""
    mean = features.mean(0)
    centred = features - mean  # centring makes it converge in far fewer steps
    probe = torch.zeros(len(mean) + 1, len(KINDS), requires_grad=True)
    optimizer = torch.optim.LBFGS([probe], max_iter=30, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        value = (
            F.cross_entropy(_logits(centred, probe), kinds)
            + WEIGHT_DECAY * probe[:-1].square().sum()
        )
        value.backward()
        return value.detach()

    optimizer.step(loss)
    weights, biases = probe.detach().split(len(mean))
    return torch.cat([weights, biases - mean @ weights])
