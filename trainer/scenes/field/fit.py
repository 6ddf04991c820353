"""Coarse-to-fine fitting: each level keeps the cells that some ray stopped in, and halves them."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from scipy.spatial import KDTree
from torch import Tensor
from tqdm import tqdm

from camvig_core.errors import CamViGError

from .grid import SparseGrid, grown
from .landmarks import Landmarks, find_landmarks
from .photos import PosedPhoto
from .radiance import CHANNELS, DENSITY_GAIN, RadianceField, Samples, sum_ahead

COARSEST = 24  # the least cells along a side of the first level
FAINT = 0.02  # a cell that never gave a ray this share of its colour is dropped
LANDMARK_RAYS = 128
AROUND = 16
RATE = 0.15
SPREAD, ANCHOR, CLOSE, SMOOTH = 0.01, 0.01, 0.02, 2e-3


@dataclass(frozen=True)
class FitSettings:
    steps: int = 1500
    rays: int = 2048
    """For each step."""
    cells: int = 192
    """Along a side of the finest grid, were it a cube."""

    def __post_init__(self) -> None:
        if min(self.steps, self.rays) < 16 or not 16 <= self.cells <= 1024:
            raise CamViGError("A fit needs at least 16 steps and rays, and 16 to 1024 cells.")

    @property
    def levels(self) -> int:
        return 1 + max(0, int(math.log2(self.cells / COARSEST)))


class _Pixels:
    """Every pixel of every photo, and the landmarks among them, to draw rays from."""

    def __init__(self, photos: list[PosedPhoto], landmarks: Landmarks, seed: int) -> None:
        self.generator = torch.Generator().manual_seed(seed)
        self.rgba = torch.cat([torch.from_numpy(photo.rgba).flatten(0, 1) for photo in photos])
        self.directions = torch.cat(
            [torch.from_numpy(photo.in_world(photo.rays)).flatten(0, 1) for photo in photos]
        )
        self.ends = torch.tensor([photo.rgba.size // 4 for photo in photos]).cumsum(0)
        self.origins = torch.tensor(np.array([photo.origin for photo in photos])).float()
        nearest = [_nearest_around(photo, landmarks, n) for n, photo in enumerate(photos)]
        self.nearest = torch.tensor(np.concatenate(nearest)).float()
        marks = np.c_[landmarks.origins, landmarks.directions, landmarks.distances]
        self.marks = torch.tensor(marks).float()

    def draw(self, count: int) -> tuple[Tensor, Tensor]:
        """Rays, as origin, direction and a depth, and the first `count` rays' RGBA.

        For those the depth is that of the nearest landmark around them; the rest end on landmarks.
        """
        pixel = torch.randint(len(self.rgba), (count,), generator=self.generator)
        origins = self.origins[torch.bucketize(pixel, self.ends, right=True)]
        rays = torch.cat([origins, self.directions[pixel], self.nearest[pixel, None]], 1)
        marks = torch.randint(len(self.marks), (LANDMARK_RAYS,), generator=self.generator)
        return torch.cat([rays, self.marks[marks]]), self.rgba[pixel] / 255


def _nearest_around(photo: PosedPhoto, landmarks: Landmarks, number: int) -> np.ndarray:
    """(H * W,) the least distance among the landmarks that surround each pixel."""
    height, width = photo.rays.shape[:2]
    own = landmarks.photo == number
    if own.sum() < AROUND:
        return np.full(height * width, landmarks.distances.min())
    _, around = KDTree(landmarks.directions[own]).query(
        photo.in_world(photo.rays[::8, ::8]), AROUND
    )
    return cv2.resize(landmarks.distances[own][around].min(-1), (width, height)).flatten()


def fit_field(
    photos: list[PosedPhoto],
    settings: FitSettings,
    seed: int = 0,
    device: torch.device | str = "cpu",
) -> RadianceField:
    landmarks = find_landmarks(photos)
    pixels = _Pixels(photos, landmarks, seed)
    field = _fog(photos, landmarks, settings.cells / 2 ** (settings.levels - 1)).to(device)
    # Each level has two spells, with a pruning after each.
    shares = np.ones(2 * settings.levels)
    ends = (shares.cumsum() / shares.sum() * settings.steps).round().astype(int)
    with tqdm(total=settings.steps, desc="Fitting a radiance field", disable=None) as progress:
        for spell, steps in enumerate(map(range, [0, *ends], ends)):
            keep = _train(field, pixels, settings, steps, progress)
            if spell % 2 and spell < len(ends) - 1:
                field.grid = field.grid.regridded(keep, 2)
                field.grid.values.data[:, 0] -= math.log(2) / DENSITY_GAIN  # twice the steps
            elif not spell % 2:
                field.grid = field.grid.regridded(keep, 1)
    return field.requires_grad_(False)


def _fog(photos: list[PosedPhoto], landmarks: Landmarks, cells: float) -> RadianceField:
    """Thin grey fog, in a box along the landmarks' main axes that holds them and the cameras."""
    points = landmarks.points[landmarks.distances < np.quantile(landmarks.distances, 0.95)]
    axes = np.linalg.eigh(np.cov(points.T))[1].T
    corners = np.quantile(points @ axes.T, [0.02, 0.98], axis=0)
    held = np.r_[corners, np.array([photo.origin for photo in photos]) @ axes.T]
    low, high = held.min(0), held.max(0)
    half = (high - low) / 2 + 0.05 * (high - low).max()
    box_from_world = np.c_[axes, -(low + high) / 2] / half[:, None]
    sides = 2 * np.ceil(half / half.prod() ** (1 / 3) * cells / 2).astype(int)
    grid = SparseGrid(torch.ones(*sides, dtype=torch.bool), CHANNELS)
    grid.values.data[:, 0] = math.log(0.5 / cells) / DENSITY_GAIN
    return RadianceField(torch.tensor(box_from_world).float(), grid)


def _train(
    field: RadianceField, pixels: _Pixels, settings: FitSettings, steps: range, progress: tqdm
) -> Tensor:
    """Takes the steps, and returns an (X, Y, Z) mask of the cells that are still needed."""
    grid, device = field.grid, field.box_from_world.device
    optimiser = torch.optim.Adam(grid.parameters(), betas=(0.9, 0.99), eps=1e-9, fused=True)
    heaviest = torch.zeros(len(grid.corners), device=device)
    for step in steps:
        done, warm = step / settings.steps, min(1, (step - steps.start + 1) / 20)
        optimiser.param_groups[0]["lr"] = RATE * warm * 0.15 ** (done**3)
        rays, rgba = (part.to(device) for part in pixels.draw(settings.rays))
        chance = torch.rand(len(rays), 4, generator=pixels.generator).to(device)
        rgb, opacity, samples = field(rays[:, :3], rays[:, 3:6], chance[:, 0])
        # Over a random background, only a surface as opaque as the photo's gives its colour.
        # Asked for too early, that freezes the nearest fog before the photos have agreed on depth.
        count, firmness = len(rgba), min(1, 0.15 + 2 * done**2)
        background, clear = 0.5 + (chance[:count, 1:] - 0.5) * firmness, 1 - rgba[:, 3:]
        error = F.mse_loss(
            rgb[:count] + (1 - opacity[:count, None]) * background,
            rgba[:, :3] + clear * (background - 1),
        )
        optimiser.zero_grad()
        (error + _shape_penalty(samples, rays[:, 6], count, firmness)).backward()
        _smooth(grid, settings.rays, pixels.generator)
        optimiser.step()
        if step >= steps.start + len(steps) // 4:
            heaviest.scatter_reduce_(0, samples.cell.long(), samples.weight.detach(), "amax")
        progress.update()
    needed = grid.live
    needed[grid.live] = heaviest > min(FAINT, float(heaviest.max()) / 2)
    return grown(needed)


def _shape_penalty(samples: Samples, known_depth: Tensor, count: int, firmness: float) -> Tensor:
    """Asks for one thin surface on each ray: at its landmark, or not far before the nearest."""
    place = (samples.depth / known_depth.index_select(0, samples.ray)).log()
    squashed = 2 * (place / 2).tanh()
    # The sum, over pairs of samples, of both weights times their distance (mip-NeRF 360).
    spread = 2 * (squashed * samples.ahead - sum_ahead(samples.weight * squashed, samples.ray))
    prior = torch.where(
        samples.ray < count,
        (place < math.log(0.8)) * (CLOSE / count),
        (place.abs().clamp(max=0.2) * 5 - 1) * (ANCHOR / LANDMARK_RAYS),
    )
    return (samples.weight * (spread * (SPREAD * firmness / count) + prior)).sum()


@torch.no_grad()
def _smooth(grid: SparseGrid, count: int, generator: torch.Generator) -> None:
    """Adds the gradient of a penalty on how much the corners of some random cells differ."""
    assert grid.values.grad is not None
    cells = torch.randint(len(grid.corners), (2 * count,), generator=generator)
    rows = grid.corners[cells.to(grid.corners.device)]
    values = grid.values.index_select(0, rows.flatten()).unflatten(0, rows.shape)
    pull = (values - values.mean(1, keepdim=True)).clamp(-0.3, 0.3)
    grid.values.grad.index_add_(0, rows.flatten(), pull.flatten(0, 1), alpha=SMOOTH / count)
