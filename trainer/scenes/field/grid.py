"""A sparse voxel grid. Only the live cells, which may hold a surface, store corner values."""

from itertools import product
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

CORNERS = torch.tensor(list(product((0, 1), repeat=3)))


class SparseGrid(nn.Module):
    """Coordinates are in units of cells: cell (i, j, k) spans i..i+1, j..j+1, k..k+1."""

    cell_at: Tensor
    """(X, Y, Z) each live cell's number, else -1."""
    corners: Tensor
    """(cells, 8) rows of `values`."""
    nearby: Tensor
    """(X/2, Y/2, Z/2) whether a live cell is within two cells."""

    def __init__(self, live: Tensor, channels: int) -> None:
        """`live` is an (X, Y, Z) mask with even sides."""
        super().__init__()
        cells = live.nonzero()
        cell_at = torch.full_like(live, -1, dtype=torch.int32)
        cell_at[live] = torch.arange(len(cells), dtype=torch.int32, device=live.device)
        lattice = torch.Size(side + 1 for side in live.shape)
        offsets = _flat(CORNERS.to(live.device), lattice)
        used, corners = (_flat(cells, lattice)[:, None] + offsets).unique(return_inverse=True)
        halved = live.new_zeros([side // 2 for side in live.shape])
        halved[(cells // 2).unbind(1)] = True
        self.register_buffer("cell_at", cell_at)
        self.register_buffer("corners", corners)
        self.register_buffer("nearby", dilated(halved))
        self.values = nn.Parameter(torch.zeros(len(used), channels, device=live.device))

    @property
    def live(self) -> Tensor:
        return self.cell_at >= 0

    def is_near_surface(self, points: Tensor) -> Tensor:
        return self.nearby.take(_flat((points * 0.5).long(), self.nearby.shape))

    def cell_of(self, points: Tensor) -> Tensor:
        return self.cell_at.take(_flat(points.long(), self.cell_at.shape))

    def stencil(self, cells: Tensor, within: Tensor) -> tuple[Tensor, Tensor]:
        """Return (N, 8) corner rows and trilinear weights for (N, 3) offsets within live cells."""
        # With the points along the last axis, every product is one long vector operation.
        x, y, z = torch.stack([1 - within.T, within.T], 1)
        weights = (x[:, None, None] * y[None, :, None] * z[None, None, :]).flatten(0, 2)
        return self.corners.index_select(0, cells), weights.T.contiguous()

    def forward(self, rows: Tensor, weights: Tensor) -> Tensor:
        """Return (N, channels) interpolated values."""
        return _Blend.apply(self.values, rows, weights)

    @torch.no_grad()
    def regridded(self, keep: Tensor, split: int) -> "SparseGrid":
        """Return the same function on the (X, Y, Z) cells to `keep`, each split along each side."""
        live = keep & self.live
        for axis in range(3):
            live = live.repeat_interleave(split, axis)
        finer = SparseGrid(live, self.values.shape[1])
        # The function is continuous, so any one cell that touches a corner can supply its value.
        owner = finer.corners.new_empty(len(finer.values))
        owner[finer.corners.flatten()] = torch.arange(finer.corners.numel(), device=live.device)
        cells = live.nonzero()[owner // 8]
        within = (cells % split + CORNERS.to(live.device)[owner % 8]) / split
        finer.values.copy_(self(*self.stencil(self.cell_of(cells // split), within)))
        return finer


def dilated(mask: Tensor) -> Tensor:
    """Dilate an (X, Y, Z) mask by one cell, diagonals included."""
    for axis, side in enumerate(mask.shape):
        before, mask = mask, mask.clone()
        mask.narrow(axis, 1, side - 1).logical_or_(before.narrow(axis, 0, side - 1))
        mask.narrow(axis, 0, side - 1).logical_or_(before.narrow(axis, 1, side - 1))
    return mask


def _flat(index: Tensor, shape: torch.Size) -> Tensor:
    return (index[..., 0] * shape[1] + index[..., 1]) * shape[2] + index[..., 2]


class _Blend(torch.autograd.Function):
    """`embedding_bag` with a faster backward pass. Its own sorts the rows first."""

    @staticmethod
    def forward(context: Any, values: Tensor, rows: Tensor, weights: Tensor) -> Tensor:
        context.save_for_backward(values, rows, weights)
        return F.embedding_bag(rows, values.detach(), per_sample_weights=weights, mode="sum")

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        values, rows, weights = context.saved_tensors
        total = torch.zeros_like(values)
        for row, share in zip(rows.T, weights.T, strict=True):
            total.index_add_(0, row, gradient * share[:, None])
        return total, None, None
