"""Fits a radiance field coarse to fine. Each level prunes empty cells and subdivides the rest."""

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

from .grid import SparseGrid, dilated
from .landmarks import Landmarks, find_landmarks
from .photos import PosedPhoto
from .radiance import CHANNELS, DENSITY_GAIN, RadianceField, Samples, sum_ahead

COARSEST = 24
"""The first level has at least this many cells along a side."""
PRUNE_WEIGHT = 0.02
"""A cell is pruned if it never gave a ray this share of its colour."""
LANDMARK_RAYS = 128
"""Rays in each step that are supervised with a landmark's depth."""
NEIGHBOURS = 16
"""A pixel's near limit is the least distance among this many landmarks around it."""
LEARNING_RATE = 0.15
DISTORTION_WEIGHT = 0.01
"""Of mip-NeRF 360's distortion loss, which draws each ray's weight into one thin surface."""
LANDMARK_WEIGHT = 0.01
"""Of the loss that puts a surface at each landmark."""
FLOATER_WEIGHT = 0.02
"""Of the penalty on density in front of a pixel's near limit."""
SMOOTHNESS_WEIGHT = 2e-3


@dataclass(frozen=True)
class FitSettings:
    steps: int = 1500
    rays: int = 2048
    """Rays in each step."""
    cells: int = 192
    """The finest grid's resolution: it has about as many cells as a cube of this side."""

    def __post_init__(self) -> None:
        if min(self.steps, self.rays) < 16 or not 16 <= self.cells <= 1024:
            raise CamViGError("A fit needs at least 16 steps and rays, and 16 to 1024 cells.")

    @property
    def levels(self) -> int:
        return 1 + max(0, int(math.log2(self.cells / COARSEST)))


class _Pixels:
    """Samples training rays from the photos' unmasked pixels and from the landmarks."""

    def __init__(self, photos: list[PosedPhoto], landmarks: Landmarks, seed: int) -> None:
        self.generator = torch.Generator().manual_seed(seed)
        self.rgba = torch.cat([torch.from_numpy(photo.rgba[photo.valid]) for photo in photos])
        self.directions = torch.cat(
            [torch.from_numpy(photo.in_world(photo.rays)[photo.valid]) for photo in photos]
        )
        self.ends = torch.tensor([photo.valid.sum() for photo in photos]).cumsum(0)
        self.origins = torch.tensor(np.array([photo.origin for photo in photos])).float()
        nearest = [_near_limit(photo, landmarks, n)[photo.valid] for n, photo in enumerate(photos)]
        self.nearest = torch.tensor(np.concatenate(nearest)).float()
        rays = np.c_[landmarks.origins, landmarks.directions, landmarks.distances]
        self.landmark_rays = torch.tensor(rays).float()

    def draw(self, count: int) -> tuple[Tensor, Tensor]:
        """Return `count` pixel rays followed by the landmark rays, and those pixels' RGBA.

        A ray is an origin, a direction and a depth: the pixel's near limit, or the landmark's own.
        """
        pixel = torch.randint(len(self.rgba), (count,), generator=self.generator)
        origins = self.origins[torch.bucketize(pixel, self.ends, right=True)]
        rays = torch.cat([origins, self.directions[pixel], self.nearest[pixel, None]], 1)
        chosen = torch.randint(len(self.landmark_rays), (LANDMARK_RAYS,), generator=self.generator)
        return torch.cat([rays, self.landmark_rays[chosen]]), self.rgba[pixel] / 255


def _near_limit(photo: PosedPhoto, landmarks: Landmarks, number: int) -> np.ndarray:
    """Return (H, W): the least distance among the landmarks that surround each pixel."""
    height, width = photo.rays.shape[:2]
    own = landmarks.photo == number
    if own.sum() < NEIGHBOURS:
        return np.full((height, width), landmarks.distances.min())
    _, around = KDTree(landmarks.directions[own]).query(
        photo.in_world(photo.rays[::8, ::8]), NEIGHBOURS
    )
    return cv2.resize(landmarks.distances[own][around].min(-1), (width, height))


def fit_field(
    photos: list[PosedPhoto],
    settings: FitSettings,
    seed: int = 0,
    device: torch.device | str = "cpu",
) -> RadianceField:
    landmarks = find_landmarks(photos)
    pixels = _Pixels(photos, landmarks, seed)
    field = _initial_field(photos, landmarks, settings.cells / 2 ** (settings.levels - 1)).to(
        device
    )
    # Each level has two phases, with a pruning after each.
    shares = np.ones(2 * settings.levels)
    ends = (shares.cumsum() / shares.sum() * settings.steps).round().astype(int)
    with tqdm(total=settings.steps, desc="Fitting a radiance field", disable=None) as progress:
        for phase, steps in enumerate(map(range, [0, *ends], ends)):
            keep = _train(field, pixels, settings, steps, progress)
            if phase % 2 and phase < len(ends) - 1:
                field.grid = field.grid.regridded(keep, 2)
                field.grid.values.data[:, 0] -= math.log(2) / DENSITY_GAIN  # twice the steps
            elif not phase % 2:
                field.grid = field.grid.regridded(keep, 1)
    return field.requires_grad_(False)


def _initial_field(photos: list[PosedPhoto], landmarks: Landmarks, cells: float) -> RadianceField:
    """Return thin grey fog in a box around the landmarks and cameras, along principal axes."""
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
    """Take the steps, and return an (X, Y, Z) mask of the cells that are still needed."""
    grid, device = field.grid, field.box_from_world.device
    optimiser = torch.optim.Adam(grid.parameters(), betas=(0.9, 0.99), eps=1e-9, fused=True)
    peak_weight = torch.zeros(len(grid.corners), device=device)
    for step in steps:
        done, warm = step / settings.steps, min(1, (step - steps.start + 1) / 20)
        optimiser.param_groups[0]["lr"] = LEARNING_RATE * warm * 0.15 ** (done**3)
        rays, rgba = (part.to(device) for part in pixels.draw(settings.rays))
        noise = torch.rand(len(rays), 4, generator=pixels.generator).to(device)
        rgb, opacity, samples = field(rays[:, :3], rays[:, 3:6], noise[:, 0])
        # Over a random background, only a surface as opaque as the photo's gives its colour.
        # The randomness ramps up, or near fog would turn solid before the views agree on depth.
        count, ramp = len(rgba), min(1, 0.15 + 2 * done**2)
        background, clear = 0.5 + (noise[:count, 1:] - 0.5) * ramp, 1 - rgba[:, 3:]
        error = F.mse_loss(
            rgb[:count] + (1 - opacity[:count, None]) * background,
            rgba[:, :3] + clear * (background - 1),
        )
        optimiser.zero_grad()
        (error + _shape_penalty(samples, rays[:, 6], count, ramp)).backward()
        _smooth(grid, settings.rays, pixels.generator)
        optimiser.step()
        if step >= steps.start + len(steps) // 4:
            peak_weight.scatter_reduce_(0, samples.cell.long(), samples.weight.detach(), "amax")
        progress.update()
    needed = grid.live
    needed[grid.live] = peak_weight > min(PRUNE_WEIGHT, float(peak_weight.max()) / 2)
    return dilated(needed)


def _shape_penalty(samples: Samples, known_depth: Tensor, count: int, ramp: float) -> Tensor:
    """Return the loss for one thin surface on each ray, at its landmark or past its near limit."""
    log_ratio = (samples.depth / known_depth.index_select(0, samples.ray)).log()
    bounded = 2 * (log_ratio / 2).tanh()
    # The sum, over pairs of samples, of both weights times their distance (mip-NeRF 360).
    distortion = 2 * (bounded * samples.ahead - sum_ahead(samples.weight * bounded, samples.ray))
    prior = torch.where(
        samples.ray < count,
        (log_ratio < math.log(0.8)) * (FLOATER_WEIGHT / count),
        (log_ratio.abs().clamp(max=0.2) * 5 - 1) * (LANDMARK_WEIGHT / LANDMARK_RAYS),
    )
    return (samples.weight * (distortion * (DISTORTION_WEIGHT * ramp / count) + prior)).sum()


@torch.no_grad()
def _smooth(grid: SparseGrid, count: int, generator: torch.Generator) -> None:
    """Add the gradient of a Huber penalty on the differences within some random cells."""
    assert grid.values.grad is not None
    cells = torch.randint(len(grid.corners), (2 * count,), generator=generator)
    rows = grid.corners[cells.to(grid.corners.device)]
    values = grid.values.index_select(0, rows.flatten()).unflatten(0, rows.shape)
    pull = (values - values.mean(1, keepdim=True)).clamp(-0.3, 0.3)
    grid.values.grad.index_add_(
        0, rows.flatten(), pull.flatten(0, 1), alpha=SMOOTHNESS_WEIGHT / count
    )
