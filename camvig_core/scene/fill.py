"""Paint into a hole: the clip sets colour and layout, and the picture's patches the texture."""

import cv2
import numpy as np
import torch
from torch import Tensor

from ..raster import (
    Shape,
    blur,
    erode,
    pool,
    quantise,
    resize,
    shape_of,
    spread,
    spread_sideways,
)
from .matching import PATCH, STRIDE, Hole, Matches, match
from .sketch import Wish

PULL = 0.05
"""How far the patches' broad colour is drawn to the smooth continuation, at the least."""
TEXTURE = 1.5
"""Detail finer than this many cells is the best match's. Coarser shapes are those on which many
matches agree: one match alone would copy an eye or a lamp."""
OVERLAP = 2
"""Cells over which one patch fades into the next. More would average their textures away."""


def filled(picture: Tensor, hole: Hole, wish: Wish) -> Tensor:
    """The (H, W, 3) uint8 picture as it would continue over the wanted cells and a little beyond.

    The hole's maps and the wish have cells that are a whole number of pixels wide.
    """
    size, cells, known = shape_of(picture), shape_of(hole.known), hole.known
    if not (known.any() and hole.wanted.any()):
        return picture
    features = torch.dstack([pool(picture, cells) / 255, _grain(picture, known)])
    guess = spread_sideways(features, known)
    broad, say = wish.over(guess[..., :3], known)
    guess[..., :3] = broad
    plain = resize(quantise(broad), size)
    matches = match(features, guess, hole)
    if matches is None:
        return plain

    pasted, reached = _paste(plain, picture, matches, cells)
    colours = pool(pasted, cells) / 255
    error = spread(broad - colours, reached)
    doubt = (matches.consensus[..., :3] - colours) * reached[..., None]
    drift = blur(doubt, TEXTURE)
    drift += blur(say.clamp(min=PULL) * (error - drift), wish.finest)
    # What the patches get wrong where they overlap real cells fades out from the seam.
    overlap = known & reached
    seam = spread((error - drift) * overlap[..., None], torch.where(overlap, 1.0, 0.01))
    shift = resize((255 * (drift + seam)).round().short(), size)
    return torch.from_numpy(cv2.add(pasted.numpy(), shift.numpy(), dtype=cv2.CV_8U))


def _grain(picture: Tensor, known: Tensor) -> Tensor:
    """(h, w) strength of the texture that cells average away. Without it, the smoothest patch
    would always match best."""
    grey, side = cv2.extractChannel(picture.numpy(), 1), 2 * (len(picture) // len(known)) + 1
    fine = torch.from_numpy(cv2.absdiff(grey, cv2.blur(grey, (side, side))))
    grain = 2.5 / 255 * pool(fine, shape_of(known))
    # Clear of the hole's own edge, which is no texture.
    return blur(spread(grain, erode(known, 1)), 1.0)


def _paste(plain: Tensor, picture: Tensor, matches: Matches, cells: Shape) -> tuple[Tensor, Tensor]:
    """The middle of each patch at full size, and the (h, w) cells that they cover."""
    cell, inset = len(picture) // cells[0], (PATCH - STRIDE - OVERLAP) // 2
    pad, side = PATCH * cell, (STRIDE + OVERLAP) * cell
    rising = ((np.arange(side, dtype=np.float32) + 0.5) / (OVERLAP * cell)).clip(0, 1)
    rising = rising * rising * (3 - 2 * rising)
    new = np.outer(rising, rising)
    old, source = 1 - new, picture.numpy()
    padded = cv2.copyMakeBorder(plain.numpy(), pad, pad, pad, pad, cv2.BORDER_REPLICATE)
    reached = np.zeros(np.add(cells, 2 * PATCH), bool)
    # In reading order, so that each patch's hard lower and right edges are covered by later ones.
    targets, sources = (matches.targets + PATCH + inset).tolist(), matches.sources + inset
    shifts = np.tile((255 * matches.shifts[:, None, None, :3]).round().short().numpy(), (side, 1))
    for (y, x), (v, u), shift in zip(targets, (sources * cell).tolist(), shifts, strict=True):
        patch = cv2.add(source[v : v + side, u : u + side], shift.repeat(side, 0), dtype=cv2.CV_8U)
        place = padded[y * cell : y * cell + side, x * cell : x * cell + side]
        place[:] = cv2.blendLinear(patch, place, new, old)
        reached[y + OVERLAP : y + OVERLAP + STRIDE, x + OVERLAP : x + OVERLAP + STRIDE] = True
    pasted = np.ascontiguousarray(padded[pad:-pad, pad:-pad])
    return torch.from_numpy(pasted), torch.from_numpy(reached[PATCH:-PATCH, PATCH:-PATCH].copy())
