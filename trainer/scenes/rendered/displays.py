"""Displays seen close and from the front, as on a stall: tiers and heaps fill the frame."""

import numpy as np

from . import textures
from .layouts import FLOORS, WALLS, Aim, Layout, ground_plane, heading
from .mesh import Mesh, box, sheet
from .props import Props, turned

FABRICS = "pattern pattern printed found grain"


def _drape(props: Props, width: float, height: float, depth: float) -> Mesh:
    """Make a cloth over something on the origin, in folds that deepen towards its hem."""
    rng, (u, v) = props.rng, np.meshgrid(*[np.linspace(-1, 1, 36)] * 2)
    square, down = rng.uniform(0.25, 1), np.pi / 2 * np.maximum(abs(u), abs(v))
    reach = np.sin(down) ** square / (u**4 + v**4) ** 0.25
    folds = textures.noise(rng, 36, 2.2)
    around = np.sin(np.arctan2(u, v)[..., None] * rng.integers(3, 16, 4) + rng.uniform(0, 7, 4))
    reach *= 1 + rng.uniform(0, 0.06) * around.sum(2) * down**2 / 2 + 0.03 * folds
    y = np.cos(down).clip(0) ** square * (1 + rng.uniform(0.02, 0.12) * folds.T)
    points = np.dstack([u * reach * width / 2, y * height, v * reach * depth / 2])
    return props.covered(sheet(points, np.dstack([u, v])), FABRICS, 1.5)


def _ware(props: Props, size: float, kind: int) -> Mesh:
    match kind:
        case 0:
            return props.covered(props.lump(), "grain ground found").placed((0, 0, 0), scale=size)
        case 1:
            return props.card(1.2 * size)
        case 2:
            return props.model("small kitchenware animal person plant", size)
        case _:
            return props.shape(size)


def _stand(props: Props, width: float, height: float, depth: float) -> Mesh:
    if props.rng.random() < 0.4:
        return _drape(props, 1.3 * width, height, 1.3 * depth)
    return props.covered(box(width, height, depth), "printed printed grain found", 2)


def display(props: Props) -> Layout:
    rng, back = props.rng, props.between(0.45, 1.1)
    wall = (
        props.cloth(4)
        if rng.random() < 0.35
        else props.covered(ground_plane(9), WALLS + " printed found", 1.5)
    )
    things = [
        props.cloth(3) if rng.random() < 0.3 else props.covered(ground_plane(8), FLOORS, 2),
        wall.placed((0, 0, -back - 0.1), turned(rng.normal(0, 12), rng.uniform(75, 90))),
    ]
    for x in rng.uniform(-0.7, 0.7, rng.integers(4)):
        width, height = rng.uniform((0.25, 0.4), (0.8, 1.1))
        board = props.covered(box(width, height, 0.008), "printed found grain pattern")
        at = x, 0, rng.uniform(0.1, 0.3) - back
        things.append(board.placed(at, turned(rng.normal(0, 25), -rng.uniform(0, 15))))

    rise, usual, crowd = rng.uniform(0.1, 0.75), props.between(0.11, 0.33), props.between(1, 6)
    kinds, tumbled = rng.integers(5, size=rng.choice([1, 2, 6])), rng.random() < 0.3
    for _ in range(rng.integers(6, 14)):
        x, along = rng.uniform((-0.45, 0), (0.45, 0.85))
        width, depth = rng.uniform((0.15, 0.1), (0.55, 0.3))
        height, turn = rise * along * rng.uniform(0.5, 1.2), turned(rng.normal(0, 25))
        group = [_stand(props, width, height, depth)] if height > 0.04 else []
        for across, ahead in rng.uniform(-0.45, 0.45, (rng.poisson(crowd), 2)):
            size, kind = usual * props.between(0.5, 1.6), rng.choice(kinds)
            lean = rng.normal(0, 30, 2) * (tumbled or rng.random() < 0.1)
            facing = turned(rng.normal(0, 15 if kind == 1 else 60), *lean)
            at = across * width, 0.95 * height * bool(group), ahead * depth
            group.append(_ware(props, size, kind).placed(at, facing))
        things += [thing.placed((x, 0, -along * back), turn) for thing in group]

    def aim(rng: np.random.Generator) -> Aim:
        fov, framed = rng.uniform(22, 45), rng.uniform(0.2, 0.38)
        target = rng.normal((0, framed * rng.uniform(0.6, 0.9), -0.03), 0.03)
        away = heading(rng.normal(0, 10), abs(rng.normal(0, 11)))
        return target + away * framed / np.tan(np.radians(fov / 2)), target, fov

    return Layout(aim, things, rng.uniform((-2, 0.8, 0.8), (2, 2.5, 3)), defocus=0.1)
