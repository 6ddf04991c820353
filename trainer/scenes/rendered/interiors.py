"""Rooms that people live in: furniture in its usual groups, clutter, and doorways to more rooms.

A group faces +z, and one that stands against a wall has its back at z = 0.
"""

from collections.abc import Callable

import numpy as np

from . import textures
from .layouts import FLOORS, Aim, Layout, ground_plane, heading
from .mesh import UNTEXTURED, Mesh, box, height_field, joined
from .props import Props, turned

Group = list[Mesh]
WALL = 0.12
"""A wall's thickness, in metres."""


def _moved(group: Group, at: tuple[float, float, float] | np.ndarray, yaw: float = 0.0) -> Group:
    turn = turned(yaw)
    return [thing.placed(at, turn) for thing in group]


def _strewn(props: Props, height: float, width: float, depth: float, kinds: str) -> Group:
    """Scatter things on a surface that is centred above the origin."""
    rng, things = props.rng, []
    for x, z in rng.uniform(-0.42, 0.42, (rng.poisson(props.between(1, 7) * width), 2)):
        thing = props.model(kinds) if rng.random() < 0.6 else props.shape(props.between(0.1, 0.45))
        things.append(thing.placed((x * width, height, z * depth), turned(rng.normal(0, 40))))
    return things


def _backed(props: Props, thing: Mesh, kinds: str = "small") -> Group:
    width, top, depth = thing.size
    above = _strewn(props, top, width, depth, kinds) if top < 1.9 else []
    return _moved([thing, *above], (0, 0, depth / 2))


def _soft(
    props: Props, count: int | np.integer, height: float, width: float, depth: float
) -> Group:
    """Scatter cushions, bags and clothes."""
    rng = props.rng
    return [
        props.covered(props.lump(), "grain pattern found").placed(
            (x * width, height, z * depth), turned(rng.uniform(0, 360)), props.between(0.25, 0.6)
        )
        for x, z in rng.uniform(-0.4, 0.4, (count, 2))
    ]


def _draped(props: Props, width: float, depth: float, folds: float, stretch: float = 1.0) -> Mesh:
    """Make a cloth that lies flat, with folds of that height."""
    mesh = height_field(textures.noise(props.rng, 32, 2.2, stretch) * folds, 1.0)
    return props.covered(mesh.placed((0, 0, 0), np.diag([width, 1, depth])), "grain pattern found")


def _bed(props: Props) -> Group:
    rng = props.rng
    width, top, length = rng.uniform((1, 0.45, 1.9), (1.9, 0.7, 2.1))
    if rng.random() < 0.4:
        return _moved([model := props.model("bed")], (0, 0, model.size[2] / 2))
    frame = props.covered(box(width, top, length), "grain pattern found")
    head = props.covered(box(width, top + rng.uniform(0.2, 0.8), 0.07), "grain found")
    cover = _draped(props, width + 0.08, length, 0.02).placed((0, top + 0.05, 0))
    bed = [joined([frame, cover]), *_soft(props, rng.integers(4), top - 0.05, width, length)]
    pillows = _moved(_soft(props, rng.integers(1, 5), top - 0.1, width, 0.2), (0, 0, 0.3))
    return [head, *pillows, *_moved(bed, (0, 0, length / 2))]


def _sofa(props: Props) -> Group:
    sofa = props.model("sofa")
    width, _, depth = sofa.size
    group = _moved(
        [sofa, *_soft(props, props.rng.integers(4), 0.35, width, 0.2)], (0, 0, depth / 2)
    )
    if props.rng.random() < 0.6:
        low = props.model("table", props.rng.uniform(0.6, 1))
        group += _moved(_backed(props, low), (0, 0, depth + 0.4))
    return group


def _desk(props: Props) -> Group:
    rng, desk = props.rng, props.model("desk desk table")
    chair = props.model("chair").placed(
        (rng.normal(0, 0.2), 0, desk.size[2] + rng.uniform(0, 0.4)), turned(rng.normal(180, 40))
    )
    return [*_backed(props, desk, "screen small small"), chair]


def _counter(props: Props) -> Group:
    """Make a kitchen's run of cupboards, above and below a worktop."""
    rng, count = props.rng, int(props.rng.integers(2, 7))
    width, door = 0.5 * count, props.covered(box(0.485, 0.7, 0.02), "grain grain found")
    doors = [door.placed((0.5 * n + 0.25 - width / 2, 0, 0)) for n in range(count)]

    def cupboards(depth: float) -> Mesh:
        carcass = box(width, 0.72, depth).painted(UNTEXTURED, door.colour[0] * 0.5)
        return joined([carcass.placed((0, 0, depth / 2)), *_moved(doors, (0, 0, depth + 0.01))])

    worktop = props.covered(box(width, 0.05, 0.64), "grain found").placed((0, 0.85, 0.32))
    group = [joined([cupboards(0.58).placed((0, 0.12, 0)), worktop])]
    group += _moved(_strewn(props, 0.9, width, 0.55, "kitchenware"), (0, 0, 0.3))
    if rng.random() < 0.8:
        group.append(cupboards(0.33).placed((0, 1.42, 0)))
    return group


def _table(props: Props) -> Group:
    """Make a table on the origin, with chairs round it."""
    rng, table, chair = props.rng, props.model("table"), props.model("chair")
    width, top, depth = table.size
    group = [table, *_strewn(props, top, width, depth, "kitchenware small")]
    for side in (-1, 1):
        for x in (np.arange(count := max(1, int(width / 0.6))) - (count - 1) / 2) * 0.6:
            at = x, 0, side * (depth / 2 + rng.uniform(0, 0.3))
            group.append(chair.placed(at, turned(90 + 90 * side + rng.normal(0, 12))))
    return group


def _one(kinds: str) -> Callable[[Props], Group]:
    return lambda props: _backed(props, props.model(kinds))


def _shelves(props: Props) -> Group:
    return _backed(props, props.shelves())


def _heap(props: Props) -> Group:
    things = _soft(props, props.rng.integers(3), -0.05, 0.8, 0.6)
    things += [props.shape(props.between(0.25, 0.7)), *_strewn(props, 0, 1, 0.8, "small")]
    return _moved(things, (0, 0, 0.4))


_CUPBOARD, _ANY = _one("cupboard"), _one("furniture furniture chair plant")
PURPOSES: list[tuple[list[Callable[[Props], Group]], list[Callable[[Props], Group]]]] = [
    ([_bed, _bed, _CUPBOARD, _CUPBOARD, _desk, _heap, _ANY], [_heap]),
    ([_sofa, _sofa, _CUPBOARD, _shelves, _one("screen plant"), _ANY], [_sofa, _table, _ANY]),
    ([_counter, _counter, _counter, _one("appliance")], [_table, _one("appliance")]),
    ([_desk, _desk, _shelves, _CUPBOARD, _heap], [_desk, _table, _one("chair person")]),
    ([_CUPBOARD, _shelves, _ANY], [_table, _table, _shelves, _one("person")]),
    ([_one("basin"), _one("basin"), _counter, _heap], [_one("small")]),
]
"""What stands along the walls and in the middle of a bedroom, a living room, a kitchen, an office,
a hall and a bathroom."""


def _hanging(props: Props) -> Group:
    """Make something for a wall: a picture, a window, a door or a shelf."""
    rng = props.rng
    match rng.integers(6):
        case 0:
            width, tall = rng.uniform((0.7, 0.9), (2, 1.5))
            light = props.picture(width, tall).painted(props.swatch("tiling grain"), (2, 2, 2.1))
            curtain = _draped(props, rng.uniform(0.3, 0.6) * width, 2.1, 0.02, 12)
            sides = [(side * width / 2, 1.2, 0.1) for side in (-1, 1) if rng.random() < 0.6]
            return [
                light.placed((0, 0.85, 0)),
                *(curtain.placed(at, turned(0, 90)) for at in sides),
            ]
        case 1:
            return [props.model("opening").placed((0, rng.choice([0, 0, 0.8]), 0))]
        case 2:
            board = props.covered(box(rng.uniform(0.5, 1.6), 0.03, 0.25), "grain")
            return _moved(_backed(props, board), (0, rng.uniform(1.2, 1.9), 0))
        case _:
            return [props.picture(*rng.uniform(0.2, 1.1, 2)).placed((0, rng.uniform(1, 1.6), 0))]


def _side(
    props: Props, length: float, height: float, paint: Mesh, groups: list[Callable[[Props], Group]]
) -> Group:
    """Make a wall from -`length` to `length` with its furniture, and perhaps a doorway."""
    rng = props.rng

    def masonry(left: float, right: float, depth: float = 0.0, above: float = 0.0) -> Mesh:
        block = box(right - left, height - above, depth + WALL)
        painted = block.painted(int(paint.texture[0]), paint.colour[0])
        return painted.placed(((left + right) / 2, above, (depth - WALL) / 2))

    gap = props.between(0.8, 2.2) * (rng.random() < 0.4)
    left = rng.uniform(-length, length - gap) if gap else length
    spans = [(-length - WALL, left), (left + gap, length + WALL)]
    walls = [masonry(*span) for span in spans]
    things = [joined([*walls, masonry(left, left + gap + 1e-3, above=2.05)])]
    if gap:
        beyond = rng.uniform(1.2, 4)
        next_room = [masonry(-9, 9), *_moved(_ANY(props), (left, 0, 0)), *_hanging(props)]
        things += _moved(next_room, (0, 0, -beyond))
    if rng.random() < 0.25:
        x = rng.uniform(-length, length)
        things.append(masonry(x, x + props.between(0.15, 1.2), props.between(0.3, 1.3)))
    for x, end in spans:
        for at in rng.uniform(x, end, rng.poisson(0.55 * (end - x))):
            things += _moved(_hanging(props), (at, 0, 0))
        while (x := x + rng.exponential(0.3)) < end - 0.4:
            group = groups[rng.integers(len(groups))](props)
            width = group[0].size[0]
            if x + 0.7 * width < end:
                things += _moved(group, (x + width / 2, 0, 0))
            x += width
    return things


def interior(props: Props) -> Layout:
    rng = props.rng
    half, height = np.array([props.between(1.5, 3.2), props.between(1.8, 4.5)]), rng.uniform(2.4, 3)
    along, amid = PURPOSES[rng.choice(len(PURPOSES), p=[0.26, 0.22, 0.18, 0.16, 0.1, 0.08])]
    paint = props.covered(box(1, 1, 1), "grain grain grain found tiling")
    if rng.random() < 0.6:
        paint = paint.painted(UNTEXTURED, 0.4 + 0.45 * textures.colour(rng, 0.3))
    things = [
        props.covered(ground_plane(20), FLOORS + " grain"),
        ground_plane(20).painted(UNTEXTURED, (0.8, 0.8, 0.78)).placed((0, height, 0)),
        _draped(props, rng.uniform(1, 3), rng.uniform(1, 3), 1e-3).placed((0, 0.01, 0)),
    ]
    for side in range(4):
        length, away = half if side % 2 == 0 else half[::-1]
        wall = _side(props, length, height, paint, along)
        things += _moved(wall, turned(90 * side) @ (0, 0, -away), 90 * side)
    for x, z in rng.uniform(-0.45, 0.45, (rng.poisson(0.3 * half.prod()), 2)) * half:
        group = amid[rng.integers(len(amid))](props)
        things += _moved(group, (x, 0, z), 90 * rng.integers(4) + rng.normal(0, 6))

    def aim(rng: np.random.Generator) -> Aim:
        x, z = rng.uniform(-0.75, 0.75, 2) * half
        eye = np.array([x, rng.uniform(1.1, 1.7), z])
        inwards = np.degrees(np.arctan2(-x, -z)) + rng.normal(0, 35)
        return eye, eye + heading(inwards, rng.normal(-12, 7)), rng.uniform(48, 75)

    x, z = rng.uniform(-0.6, 0.6, 2) * half
    return Layout(aim, things, np.array([x, height - rng.uniform(0.2, 0.7), z]), extras=1)
