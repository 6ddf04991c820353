"""Chooses how deep in the scene an overlay stands, and tells the user if it will not show."""

import torch
from torch import Tensor

from ...errors import CamViGError, warn
from ..layers import LEAST_JUMP
from ..look import FARTHEST_OVERLAY

IN_FRONT_COST = 0.7
"""An overlay comes in front of the subject once more than this share would be hidden or cut."""
DISTANCE_COST = 0.1
"""Per unit of disparity from the subject. It decides between depths that show equally well."""


def overlay_disparity(depth: float | None, subject: float, scene: Tensor, alpha: Tensor) -> float:
    """Return the disparity for an overlay at `depth`, or by default close behind the subject.

    `subject` is the subject's disparity. `scene` is the scene's disparity and `alpha` the overlay's
    opacity, both (h, w) over the part of the frame that the overlay is fitted into.
    """
    weights, scene = (alpha / alpha.sum().clamp(min=1e-9)).flatten(), scene.flatten()
    if depth is None:
        return _behind_subject(subject, scene, weights)
    hidden = float((scene > 1 / depth).float() @ weights)
    cause = f"At a depth of {depth:g}, the scene hides {hidden:.0%} of the overlay."
    if scene.min() > 1 / depth:  # behind everything, so no move can reveal it
        raise CamViGError(
            f"{cause} The scene ends at a depth of {1 / scene.min():.2g}.",
            "lower {overlay_depth}",
            setting="overlay_depth",
        )
    if hidden > IN_FRONT_COST:
        warn(cause)
    return 1 / depth


def _behind_subject(subject: float, scene: Tensor, weights: Tensor) -> float:
    """Try depths from far to near, and take the one at which least is hidden or cut through."""
    nearest = max(float(scene.max()) + 2 * LEAST_JUMP, subject)
    levels = torch.linspace(1 / FARTHEST_OVERLAY, nearest, 128)
    ahead = scene - levels[:, None]
    hidden, cut = (each.float() @ weights for each in (ahead > 0, ahead.abs() < LEAST_JUMP))
    in_front = levels > subject - LEAST_JUMP
    costs = hidden + cut + IN_FRONT_COST * in_front + DISTANCE_COST * (levels - subject).abs()
    best = costs.argmin()
    if in_front[best]:
        warn(
            "The overlay stands in front of the subject, because it would be mostly hidden behind "
            "it. To keep it behind, move it on its canvas or give it a depth."
        )
    return float(levels[best])
