"""Single pictures of procedural scenes, with exact disparity and a number for each thing."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
import torch

from ...data.render import in_target_range
from ...data.stills import Still, subject_among
from . import layouts
from .displays import display
from .interiors import interior
from .library import Library
from .props import Props
from .scene import RenderedScene
from .wear import worn

VIEWS_A_SCENE = 2
STILL_SHARES: dict[Callable[[Props], layouts.Layout], float] = {
    interior: 0.32,
    layouts.room: 0.02,
    layouts.tabletop: 0.16,
    display: 0.14,
    layouts.showpiece: 0.1,
    layouts.portrait: 0.1,
    layouts.street: 0.05,
    layouts.monument: 0.04,
    layouts.landscape: 0.03,
    layouts.thicket: 0.03,
    layouts.artwork: 0.01,
}
LAYOUTS = {make.__name__: make for make in STILL_SHARES}


def rendered_stills(
    library: Library,
    rng: np.random.Generator,
    size: int,
    names: Sequence[str] = (),
    least_fov: float = 0.0,
) -> Iterator[Still]:
    """Yield stills without end, of the named layouts in equal shares or else the usual mixture."""
    makers = [LAYOUTS[name] for name in names] or list(STILL_SHARES)
    shares = None if names else list(STILL_SHARES.values())
    while True:
        props = Props(library, rng)
        make = makers[rng.choice(len(makers), p=shares)]
        layout = layouts.dressed(make(props), props)
        layout.aim = partial(_widened, layout.aim, least_fov)
        scene = RenderedScene(library, int(rng.integers(2**63)), layout=layout)
        starts = (scene.start(rng) for _ in range(4 * VIEWS_A_SCENE))
        allowed = (s for s in starts if scene.allows(np.stack([s.world_from_camera] * 2)))
        for _, start in zip(range(VIEWS_A_SCENE), allowed, strict=False):
            view = scene.render(start.world_from_camera, start.focal, size)
            things = scene.things(start, size)
            disparity = in_target_range(torch.from_numpy(1 / view.depth.clip(1e-6)))
            photo = (255 * view.rgb.clip(0, 1)).round().astype(np.uint8)
            # Floors, walls and sky are too large to lie whole in the picture.
            border = np.concatenate([things[0], things[:, 0], things[:, -1]])
            sizes = np.array([0, np.inf, *(thing.size.max() for thing in layout.things)])
            scenery = sizes > max(3.5, 1.5 * np.median(view.depth[np.isfinite(view.depth)]))
            scenery |= np.bincount(border, minlength=len(sizes)) > 0.3 * len(border)
            yield Still(
                torch.from_numpy(worn(photo, rng, borders=False)),
                torch.from_numpy(things.astype(np.int16)),
                torch.from_numpy(subject_among(things * ~scenery[things], disparity.numpy() ** 2)),
                disparity,
            )


def _widened(
    aim: Callable[[np.random.Generator], layouts.Aim], least_fov: float, rng: np.random.Generator
) -> layouts.Aim:
    """Aim a camera, and dolly it in until its lens is wide enough. Its target keeps its size."""
    eye, target, fov = aim(rng)
    if fov >= least_fov:
        return eye, target, fov
    closer = np.tan(np.radians(fov / 2)) / np.tan(np.radians(least_fov / 2))
    return target + closer * (eye - target), target, least_fov
