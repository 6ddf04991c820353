"""Paint into a hole: the clip sets colour and layout, the picture's lines run on, and its patches
give the texture."""

from dataclasses import replace

import cv2
import torch
from torch import Tensor

from ..image.raster import (
    blur,
    dilate,
    erode,
    mean_about,
    pool,
    push_pull,
    push_pull_rows,
    quantise,
    resize,
    shape_of,
)
from .lines import Lines
from .matching import match
from .quilt import Hole
from .settling import settled
from .sketch import Wish

COARSE = ((1, 3, 12),) * 3
FINE = ((1, 2), (1,))
"""The distances at which patches try other sources, for each round of settling: on the cells, and
on cells of half the size."""
TEXTURE = 2.5
"""Detail finer than this many of those half cells is the patches' own, at full size."""
RULED = 0.5
"""The share of a sure line that is drawn even where no patch shows it."""
PULL = 0.05
"""How far the patches' broad colour is drawn to the smooth continuation, at the least."""


def filled(picture: Tensor, hole: Hole, wish: Wish) -> Tensor:
    """The (H, W, 3) uint8 picture as it would continue over the wanted cells and a little beyond.

    The hole's maps and the wish have cells that are a whole number of pixels wide.
    """
    size, cells, known = shape_of(picture), shape_of(hole.known), hole.known
    if not (known.any() and hole.wanted.any()):
        return picture
    # A cell further, to where the seam is measured.
    hole, scale = replace(hole, wanted=dilate(hole.wanted, 1)), min(2, size[0] // cells[0])
    finer = hole.finer(scale)
    fine = shape_of(finer.known)
    details = pool(picture, fine) / 255
    features = torch.dstack([pool(details, cells), _grain(picture, known)])
    guess = push_pull_rows(features, known)
    broad, say = wish.over(guess[..., :3], known)

    lines = Lines.of(details, finer.known)
    ruled = details.flatten(0, 1)[lines.sources(finer.known)]
    sure = lines.sure[..., None] * resize(1 - wish.boldness(say), fine)
    lined = pool(sure, cells)
    lack = (pool(ruled, cells) - broad) * (lined > 0)
    guess[..., :3] = broad = broad + push_pull(lack, (lined[..., 0] + known).clamp(0.01, 1))
    say = say * (1 - lined)
    if (first := match(features, guess, hole, lined[..., 0] > 0.5)) is None:
        return resize(quantise(broad), size)

    agreed, grain = first.estimate.split(3, 2)
    guide = torch.dstack([agreed.lerp(broad, say + lined), grain])
    quilt = settled(features, hole, replace(first, estimate=guide), lined, COARSE).finer(scale)
    guide = quilt.estimate[..., :3].lerp(ruled, sure)
    quilt = settled(details, finer, replace(quilt, estimate=guide), sure, FINE, scale)

    sewn, reached = quilt.sewn(picture, finer.wanted), hole.wanted
    colours = pool(sewn, fine) / 255
    aim = quilt.estimate.lerp(ruled, RULED * sure)
    shift = mean_about(aim - colours, finer.wanted.float()[..., None], TEXTURE)
    error = push_pull(broad - pool(colours + shift, cells), reached)
    drift = blur(say.clamp(min=PULL) * error, wish.finest)
    # What the patches get wrong where they overlap real cells fades out from the seam.
    overlap = known & reached
    seam = push_pull((error - drift) * overlap[..., None], torch.where(overlap, 1.0, 0.01))
    shift = resize((255 * (shift + resize(drift + seam, fine))).round().short(), size)
    return torch.from_numpy(cv2.add(sewn.numpy(), shift.numpy(), dtype=cv2.CV_8U))


def _grain(picture: Tensor, known: Tensor) -> Tensor:
    """(h, w) strength of the texture that cells average away. Without it, the smoothest patch
    would always match best."""
    grey, side = cv2.extractChannel(picture.numpy(), 1), 2 * (len(picture) // len(known)) + 1
    fine = torch.from_numpy(cv2.absdiff(grey, cv2.blur(grey, (side, side))))
    grain = 2.5 / 255 * pool(fine, shape_of(known))
    # Clear of the hole's own edge, which is no texture.
    return blur(push_pull(grain, erode(known, 1)), 1.0)
