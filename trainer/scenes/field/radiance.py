"""Volume rendering of a sparse grid that covers all of space, and the file that holds it."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from camvig_core.errors import CamViGError
from camvig_core.io.tensor_file import DamagedFile, TensorFile, write_tensors

from .grid import SparseGrid

FORMAT, VERSION = "camvig-field", 1
CHANNELS = 13
"""Density, RGB, and RGB's linear dependence on the x, y and z of the view direction."""
DENSITY_GAIN, VIEW_GAIN = 4.0, 0.15
"""They scale the stored values, so that one learning rate suits all channels."""
SHELL = 0.25
"""All space outside the box is contracted into a shell this thick, relative to the box."""
STRIDE = 4
"""Ray marching tests the coarse occupancy mask once for this many steps."""
LEAST_TRANSMITTANCE = 2e-3
"""Samples that less light than this reaches are dropped."""
CPU_RAYS, GPU_RAYS = 4096, 65_536
"""Rays that are rendered at once. A CPU wants them in its cache, and a GPU wants few launches."""


@dataclass(frozen=True)
class Samples:
    """Points along a batch of rays: ray by ray, front to back. Each field is (samples,)."""

    ray: Tensor
    cell: Tensor
    depth: Tensor
    """In lengths of the ray's direction."""
    weight: Tensor
    """Its share of the ray's colour."""
    ahead: Tensor
    """The summed weight in front of it."""


class RadianceField(nn.Module):
    box_from_world: Tensor
    """(3, 4) map of the part of the world that gets full detail onto -1..1."""

    def __init__(self, box_from_world: Tensor, grid: SparseGrid) -> None:
        super().__init__()
        self.register_buffer("box_from_world", box_from_world)
        self.grid = grid

    def forward(
        self, origins: Tensor, directions: Tensor, phase: Tensor
    ) -> tuple[Tensor, Tensor, Samples]:
        """Return (rays, 3) premultiplied colour, (rays,) opacity, and the samples.

        `phase` shifts each ray's samples by a fraction of a step.
        """
        with torch.no_grad():
            ray, depth, points = self._march(origins, directions, phase)
            cell = self.grid.cell_of(points)
            ray, depth, points, cell = _where(cell >= 0, ray, depth, points, cell)
            rows, weights = self.grid.stencil(cell, points.frac())
        values = self.grid(rows, weights)
        with torch.no_grad():
            seen = sum_ahead(_thickness(values), ray) < -math.log(LEAST_TRANSMITTANCE)
        ray, depth, cell, rows, weights = _where(seen, ray, depth, cell, rows, weights)
        # Interpolating again is far cheaper than a backward pass through the hidden samples.
        values = self.grid(rows, weights)
        thickness = _thickness(values)
        transmittance = torch.exp(-sum_ahead(thickness, ray))
        weight = transmittance * -torch.expm1(-thickness)
        view = F.normalize(directions, dim=1).index_select(0, ray) * VIEW_GAIN
        _, base, *view_dependent = values.split([1, 3, 3, 3, 3], 1)
        colour = sum(
            (part * view[:, axis, None] for axis, part in enumerate(view_dependent)), base
        ).sigmoid()
        rgb = torch.zeros_like(origins).index_add(0, ray, colour * weight[:, None])
        opacity = torch.zeros_like(phase).index_add(0, ray, weight)
        return rgb, opacity, Samples(ray, cell, depth, weight, 1 - transmittance)

    @torch.no_grad()
    def look(self, origins: Tensor, directions: Tensor) -> tuple[Tensor, Tensor]:
        """Return (rays, 3) colour over white and (rays,) depth, on the CPU. A miss is infinite."""
        colours, depths = [], []
        count = GPU_RAYS if self.box_from_world.is_cuda else CPU_RAYS
        for start, along in zip(origins.split(count), directions.split(count), strict=True):
            start, along = start.to(self.box_from_world), along.to(self.box_from_world)
            rgb, opacity, samples = self(start, along, torch.full_like(start[:, 0], 0.5))
            # The mean over the middle half of the weight ignores haze in front and behind.
            behind = samples.ahead + samples.weight
            middle = behind.clamp(0.25, 0.75) - samples.ahead.clamp(0.25, 0.75)
            total = torch.zeros_like(opacity).index_add(0, samples.ray, middle)
            disparity = torch.zeros_like(opacity).index_add(0, samples.ray, middle / samples.depth)
            colours.append(rgb + 1 - opacity[:, None])
            depths.append(torch.where(opacity > 0.5, total / disparity, torch.inf))
        return torch.cat(colours).clamp(0, 1).cpu(), torch.cat(depths).cpu()

    def _march(
        self, origins: Tensor, directions: Tensor, phase: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return the ray index, depth and grid point of samples near surfaces, a cell apart.

        Steps are even until the ray leaves the box, and from there even in inverse depth.
        """
        shape = self.grid.cell_at.shape
        sides = torch.stack([origins.new_full((), side) for side in shape])  # with no transfer
        start = origins @ self.box_from_world[:, :3].T + self.box_from_world[:, 3]
        along = directions @ self.box_from_world[:, :3].T
        step = 1 / (along * sides / (2 + 2 * SHELL)).norm(dim=1)
        leave = ((1 - start * along.sign()) / along.abs()).amin(1)
        inner = (leave / step).clamp(0, 2 * max(shape))
        outer = SHELL * sum(shape) / 3
        rays = torch.cat([start.T, along.T, torch.stack([step, inner, 1 / along.norm(dim=1)])])

        def walk(rays: Tensor, steps: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            step, inner, half_box = rays[6:, :, None]
            out = (steps - inner).clamp(min=0) / outer
            depth = steps.minimum(inner) * step + half_box * out / (1 - out).clamp(min=1e-3)
            points = _contracted(rays[:3, :, None] + rays[3:6, :, None] * depth)
            points = (points * 0.49999 + 0.5) * sides[:, None, None]
            return depth, points.movedim(0, -1), out < 1

        strides = torch.arange(0, float(inner.max()) + outer, STRIDE, device=origins.device)
        _, points, finite = walk(rays, strides + STRIDE / 2)
        ray, stride = (self.grid.is_near_surface(points) & finite).nonzero().unbind(1)
        steps = (strides[stride] + phase[ray])[:, None] + torch.arange(STRIDE, device=ray.device)
        depth, points, _ = walk(rays[:, ray], steps)
        return ray.repeat_interleave(STRIDE), depth.flatten().clamp(min=1e-12), points.flatten(0, 1)

    def save(self, file: Path) -> None:
        live = self.grid.live.cpu().numpy()
        tensors = {
            "box_from_world": self.box_from_world,
            "sides": torch.tensor(live.shape),
            "live": torch.from_numpy(np.packbits(live)),
            "values": self.grid.values.half(),
        }
        write_tensors(file, tensors, format=FORMAT, version=str(VERSION))

    @classmethod
    def load(cls, file: Path) -> "RadianceField":
        try:
            stored = TensorFile(file)
            if stored.metadata.get("format") != FORMAT:
                raise ValueError("it holds something else")
            if (version := int(stored.metadata["version"])) > VERSION:
                raise ValueError(f"version {version} is newer: update CamViG")
            tensors = stored.read()
            bits = np.unpackbits(tensors["live"].numpy()).view(bool)
            grid = SparseGrid(torch.from_numpy(bits).reshape(tensors["sides"].tolist()), CHANNELS)
            box, values = tensors["box_from_world"], tensors["values"]
            for tensor, shape in ((box, (3, 4)), (values, grid.values.shape)):
                if tensor.shape != shape or not tensor.isfinite().all():
                    raise DamagedFile(file)
            if not box[:, :3].double().det():
                raise ValueError("its box is flat; delete it to fit it again")
            grid.values.data.copy_(values)
            return cls(box.float(), grid)
        except DamagedFile:
            raise CamViGError(
                f"Cannot read the radiance field {file}: it is damaged; delete it to fit it again."
            ) from None
        except (ValueError, LookupError, TypeError, RuntimeError) as error:
            raise CamViGError(f"Cannot read the radiance field {file}: {error}.") from None


def sum_ahead(values: Tensor, ray: Tensor) -> Tensor:
    """Return, for each sample, the sum of `values` over the samples in front of it on its ray."""
    running = values.cumsum(0, dtype=torch.float64) - values  # float32 would drift over a batch
    counts = torch.bincount(ray)
    first = (counts.cumsum(0) - counts).index_select(0, ray)
    return (running - running.index_select(0, first)).float()


def _contracted(points: Tensor) -> Tensor:
    """Contract all of space into -1..1. The (3, ...) points have the box at -1..1."""
    inverse = 1 / points.abs().amax(0).clamp(min=1)
    return points * (inverse * (1 + SHELL * (1 - inverse)) / (1 + SHELL))


def _thickness(values: Tensor) -> Tensor:
    """Return the optical thickness of one step."""
    return F.softplus(values[:, 0] * DENSITY_GAIN)


def _where(mask: Tensor, *tensors: Tensor) -> list[Tensor]:
    chosen = mask.nonzero()[:, 0]
    return [tensor.index_select(0, chosen) for tensor in tensors]
