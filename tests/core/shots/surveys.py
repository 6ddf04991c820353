"""A made-up scene to plan shots in, and where its points appear in the frames."""

import torch

from camvig_core.camera.pivot import depth_at, pivot_at, seen_along


def field(near=2.0):
    """(60, 120) disparity: ground that comes nearer, and a post on it at x = 0.7."""
    disparity = torch.linspace(0.6, 1.4, 60)[:, None].repeat(1, 120)
    disparity[15:50, 78:90] = near
    return disparity


def seen(path, survey, *points):
    """(frames, points, 2) where these points of the photo lie in the frames."""
    pivots = [pivot_at(*at, survey.aspect, depth=depth_at(*at, survey.disparity)) for at in points]
    return seen_along(path, torch.tensor(pivots), survey.aspect).numpy()
