"""The kinds of scene that people photograph: where things stand, and where cameras may."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from . import textures
from .mesh import Mesh, box, height_field, joined, lathe, panel
from .props import Props, turned

Aim = tuple[np.ndarray, np.ndarray, float]
"""A camera's position, the point that it looks at, and the field of view along its long side."""

WALLS = "grain grain grain grain found tiling pattern"
FLOORS = "grain tiling tiling found pattern"


@dataclass
class Layout:
    aim: Callable[[np.random.Generator], Aim]
    things: list[Mesh] = field(default_factory=list)
    lamp: np.ndarray | None = None
    """Where the light hangs; None for daylight."""
    haze_distance: float = 1e4
    defocus: float = 0.0
    """How often the background is out of focus."""
    extras: int = 0
    """How many cut-outs and thin things a still adds."""
    life_size: float = 1.7
    """The usual height of those extras, in metres."""


def heading(yaw: float, elevation: float) -> np.ndarray:
    return turned(yaw, -elevation)[:, 2]


def ground_plane(extent: float) -> Mesh:
    return panel((-extent / 2, 0, -extent / 2), (extent, 0, 0), (0, 0, extent))


def room(props: Props) -> Layout:
    rng = props.rng
    half = np.array([rng.uniform(1.6, 3.5), props.between(1.8, 6)])
    height = rng.uniform(2.4, 3.4)

    def aim(rng: np.random.Generator) -> Aim:
        x, z = rng.uniform(-0.75, 0.75, 2) * half
        eye = np.array([x, rng.uniform(0.8, 1.8), z])
        inwards = np.degrees(np.arctan2(-x, -z)) + rng.normal(0, 30)
        return eye, eye + heading(inwards, rng.normal(-11, 9)), rng.uniform(45, 85)

    things = [
        props.covered(ground_plane(14), FLOORS),
        props.covered(ground_plane(14), "grain").placed((0, height, 0)),
    ]
    wall = props.covered(panel((-7, 0, 0), (14, 0, 0), (0, height, 0)), WALLS)
    for side in range(4):
        length, away = half if side % 2 == 0 else half[::-1]
        along = [wall, props.covered(box(14, 0.1, 0.03), "grain")]
        x = -length
        while x < length:
            thing = (
                props.shelves() if rng.random() < 0.15 else props.model("furniture " * 6 + "plant")
            )
            width, top, depth = thing.size
            along.append(thing.placed((x + width / 2, 0, depth / 2)))
            if top < 1.2:
                along += _clutter(props, (x + width / 2, top, depth / 2), (width, depth))
            x += width + rng.exponential(0.4)
        for x in rng.uniform(-length, length, rng.integers(1, 5)):
            match rng.integers(5):
                case 0:
                    along.append(props.model("opening").placed((x, rng.choice([0, 0.8]), 0)))
                case 1:
                    cupboard = props.covered(box(rng.uniform(0.5, 2), 0.7, 0.7), "grain found")
                    along.append(cupboard.placed((x, 1.45, 0)))
                case _:
                    along.append(
                        props.picture(*rng.uniform(0.3, 1.1, 2)).placed((x, rng.uniform(1, 1.6), 0))
                    )
        turn = turned(90 * side)
        things += [thing.placed(turn @ (0, 0, -away), turn) for thing in along]
    for x, z in rng.uniform(-0.7, 0.7, (rng.integers(2, 4 + int(half.prod())), 2)) * half:
        thing = props.model("furniture " * 8 + "person person plant small")
        thing = thing.placed((0, 0, 0), turned(90 * rng.integers(4) + rng.normal(0, 15)))
        width, top, depth = thing.size
        things += [
            thing.placed((x, 0, z)),
            *(_clutter(props, (x, top, z), (width, depth)) if top < 0.8 else []),
        ]
    x, z = rng.uniform(-0.7, 0.7, 2) * half
    return Layout(aim, things, np.array([x, height - rng.uniform(0.2, 0.9), z]), extras=2)


def _clutter(
    props: Props, centre: tuple[float, float, float], area: tuple[float, float]
) -> list[Mesh]:
    rng = props.rng
    return [
        (props.model("small") if rng.random() < 0.4 else props.shape(rng.uniform(0.1, 0.4))).placed(
            np.add(centre, (x, 0, z)), turned(rng.uniform(0, 360))
        )
        for x, z in rng.uniform(-0.4, 0.4, (rng.integers(4), 2)) * area
    ]


def tabletop(props: Props) -> Layout:
    """Lay out a still life: things of one size, heaped before a backdrop."""
    rng = props.rng

    def aim(rng: np.random.Generator) -> Aim:
        fov = rng.uniform(25, 60)
        target = rng.uniform((-0.3, 0.08, -0.2), (0.3, 0.3, 0.2))
        distance = rng.uniform(0.25, 0.6) / np.tan(np.radians(fov / 2)) + 0.25
        return target + distance * heading(rng.normal(0, 25), props.between(4, 60)), target, fov

    table = (
        props.cloth(4)
        if rng.random() < 0.25
        else props.covered(ground_plane(8), FLOORS + " printed", 2)
    )
    back = -rng.uniform(0.5, 1.1)
    backdrop = (
        props.cloth(5)
        if rng.random() < 0.25
        else props.covered(ground_plane(9), WALLS + " printed" * 4, 1.5)
    )
    things = [table, backdrop.placed((0, 0, back), turned(rng.normal(0, 12), 90))]
    for x in rng.uniform(-1.2, 1.2, rng.integers(5)):
        board = props.shelves() if rng.random() < 0.3 else props.picture(*rng.uniform(0.3, 1, 2))
        things.append(
            board.placed((x, 0, back + rng.uniform(0.15, 0.3)), turned(rng.normal(0, 20)))
        )
    for x, z in rng.uniform((-0.9, back + 0.15), (0.9, 0.5), (int(props.between(8, 45)), 2)):
        size = props.between(0.13, 0.5) * (1 - 0.5 * z)
        kinds = "small small small furniture plant animal person vehicle"
        thing = props.shape(size) if rng.random() < 0.45 else props.model(kinds, size)
        lift = 0.0
        if rng.random() < 0.25:
            lift = rng.uniform(0.05, 0.3)
            stand = props.covered(box(size, lift, size), "printed grain", 3)
            things.append(stand.placed((x, 0, z), turned(rng.uniform(0, 90))))
        lean = rng.normal(0, 25, 2) * (rng.random() < 0.2)
        things.append(thing.placed((x, lift, z), turned(rng.normal(0, 70), *lean)))
    return Layout(
        aim, things, rng.uniform((-2, 1, 0.3), (2, 2.5, 3)), defocus=0.25, extras=4, life_size=0.4
    )


def street(props: Props) -> Layout:
    rng, road = props.rng, props.rng.uniform(4, 12)
    tallest = props.between(8, 70)

    def aim(rng: np.random.Generator) -> Aim:
        eye = np.array([rng.uniform(-0.8, 0.8) * road, rng.uniform(1, 2), rng.uniform(-20, 20)])
        pitch = rng.normal(3, 9)
        if rng.random() < 0.25:
            eye[1], pitch = rng.uniform(0.7, 1.6) * tallest, rng.normal(-14, 9)
        yaw = 180 * rng.integers(2) + rng.normal(0, 35)
        return eye, eye + heading(yaw, pitch), rng.uniform(35, 85)

    things = [props.covered(ground_plane(3000), "ground ground tiling grain", 0.25)]
    for side in (-1, 1):
        kerb = props.covered(box(3, 0.15, 300), "tiling grain ground", 0.5)
        things.append(kerb.placed((side * road, 0, 0)))
    for x in (-3.5, -2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 3.5):
        for z in np.arange(-7, 8) * 18:
            if rng.random() < 0.8:
                width, height, depth = rng.uniform((9, 0.25 * tallest, 11), (17, tallest, 18))
                house = box(width, height, depth).painted(props.swatch("facade"), (1, 1, 1), 0.08)
                roof = props.covered(box(width + 0.8, 0.6, depth + 0.8), "grain tiling", 0.2)
                at = np.array([np.sign(x) * (road + 1) + 20 * x, 0, z])
                things += [house.placed(at), roof.placed(at + np.array([0, height, 0]))]
    for x, z in rng.uniform((-road, -35), (road, 35), (rng.integers(10, 34), 2)):
        if rng.random() < 0.25:
            things.append(props.tree(rng.uniform(4, 10)).placed((np.sign(x) * road, 0, z)))
        else:
            thing = props.model("vehicle vehicle person person outdoor")
            things.append(
                thing.placed((x, 0, z), turned(180 * rng.integers(2) + rng.normal(0, 15)))
            )
    return Layout(aim, things, haze_distance=props.between(200, 3000), extras=22)


def landscape(props: Props) -> Layout:
    """Lay out hills, water and woods, with something in the foreground."""
    rng, extent, cells = props.rng, 400.0, 128
    side = np.linspace(-1, 1, cells)
    rise = (np.hypot(*np.meshgrid(side, side)) - 0.08).clip(0, 0.7)
    heights = (
        (textures.noise(rng, cells, rng.uniform(1.8, 2.4)) + 0.6) * rise * props.between(4, 60)
    )

    def on_ground(x: float, z: float) -> np.ndarray:
        column, row = np.rint((np.array([x, z]) / extent + 0.5) * (cells - 1)).astype(int)
        return np.array([x, heights[row, column], z])

    def aim(rng: np.random.Generator) -> Aim:
        x, z = rng.uniform(-7, 7, 2)
        eye = on_ground(x, z) + np.array([0, props.between(1.2, 9), 0])
        return eye, eye + heading(rng.uniform(0, 360), rng.normal(-3, 7)), rng.uniform(35, 85)

    things = [
        height_field(heights, extent).painted(
            props.swatch("ground"), (1, 1, 1), props.between(0.15, 0.9)
        )
    ]
    water = np.array([0.35, 0.55, 0.7]) * rng.uniform(0.6, 1.3, 3)
    sea = ground_plane(1e4).painted(props.swatch("grain"), water, 0.05)
    things.append(sea.placed((0, rng.choice([-3, -0.3, -0.1, 0.2]), 0)))
    trees = [props.tree(1) for _ in range(3)]
    for _ in range(int(props.between(3, 60))):
        x, _, z = heading(rng.uniform(0, 360), 0) * props.between(7, 90)
        tree = trees[rng.integers(3)]
        things.append(tree.placed(on_ground(x, z), turned(rng.uniform(0, 360)), rng.uniform(3, 13)))
    for x, z in rng.normal(0, 10, (rng.integers(4, 30), 2)):
        match rng.integers(4):
            case 0:
                thing = props.covered(props.lump(), "ground").placed(
                    (0, -0.3, 0), scale=props.between(0.7, 4)
                )
            case 1:
                thing = props.foliage(700, 0.05).placed((0, -0.5, 0), scale=rng.uniform(1, 2.5))
            case _:
                thing = props.model("outdoor outdoor person animal vehicle")
        things.append(thing.placed(on_ground(x, z), turned(rng.uniform(0, 360))))
    return Layout(aim, things, haze_distance=props.between(150, 2000), extras=14)


def portrait(props: Props) -> Layout:
    """Lay out people, animals or plants close up, in any of the other places."""
    rng = props.rng
    layout = (room, landscape, street)[rng.integers(3)](props)
    subjects = []
    for x, z in rng.uniform(-1.1, 1.1, (4, 2)):
        kind = rng.choice(["person", "person", "person", "animal", "plant"])
        subject = props.model(kind, None if kind == "person" else rng.uniform(0.9, 1.5))
        yaw, height = rng.uniform(0, 360), subject.size[1]
        layout.things.append(subject.placed((x, 0, z), turned(yaw)))
        tops = subject.corners[subject.corners[..., 1] > 0.85 * height]
        subjects.append((turned(yaw) @ tops.mean(0) + (x, 0, z), yaw))

    def aim(rng: np.random.Generator) -> Aim:
        head, yaw = subjects[rng.integers(len(subjects))]
        fov, framed = rng.uniform(25, 60), props.between(0.18, 0.9)
        target = head + framed * rng.normal((0, -0.3, 0), 0.17)
        away = heading(yaw + rng.normal(0, 40), rng.normal(6, 10))
        return target + away * framed / np.tan(np.radians(fov / 2)), target, fov

    layout.aim, layout.defocus = aim, 0.6
    return layout


def thicket(props: Props) -> Layout:
    """Lay out leaves, flowers and stems that fill the frame."""
    rng = props.rng

    def aim(rng: np.random.Generator) -> Aim:
        target = rng.uniform((-1, 0.4, -1), (1, 0.9, 1))
        away = heading(rng.uniform(0, 360), rng.uniform(0, 50)) * rng.uniform(0.8, 2.5)
        return target + away, target, rng.uniform(30, 65)

    things = [props.covered(ground_plane(3000), "ground")]
    for x, z in rng.normal(0, 1.6, (rng.integers(12, 35), 2)):
        size = rng.uniform(0.7, 1.5)
        plant = (
            props.model("plant", 1)
            if rng.random() < 0.4
            else props.foliage(500, props.between(0.03, 0.1))
        )
        things.append(plant.placed((x, 0, z), turned(rng.uniform(0, 360)), size))
    return Layout(aim, things, defocus=0.6)


def artwork(props: Props) -> Layout:
    """Lay out a flat picture, seen nearly head on."""

    def aim(rng: np.random.Generator) -> Aim:
        target = rng.uniform((-0.3, 0.7, 0), (0.3, 1.3, 0))
        return target + heading(*rng.normal(0, 5, 2)) * rng.uniform(1.2, 2.2), target, 45

    wall = props.covered(ground_plane(20), WALLS).placed((0, 0, -0.02), turned(0, 90))
    return Layout(aim, [wall, props.picture(2, 2)], np.array([1.0, 3.0, 5.0]))


def showpiece(props: Props) -> Layout:
    """Lay out one product, dish or creature that fills the frame."""
    rng = props.rng
    yaw, elevation = rng.normal(0, 30), props.between(3, 65)
    if elevation < 30 and rng.random() < 0.3:
        thing = props.card(1).placed((0, 0, 0), turned(yaw))
    elif elevation > 25 and rng.random() < 0.5:
        dish = lathe(
            np.array([0, 0.3, 0.5, 0.52]),
            np.array([0.02, 0.02, 0.1, 0.1]) * rng.uniform(0.5, 3),
            32,
        )
        food = [
            props.covered(props.lump(), "found").placed(
                (x, 0.02, z), scale=props.between(0.15, 0.4)
            )
            for x, z in rng.normal(0, 0.12, (rng.integers(2, 14), 2))
        ]
        thing = joined([props.covered(dish, "grain"), *food])
    else:
        thing = props.model("small small small furniture animal plant vehicle", 1)
        thing = thing.placed((0, 0, 0), turned(rng.normal(0, 50)))

    def aim(rng: np.random.Generator) -> Aim:
        fov, target = rng.uniform(25, 60), rng.normal((0, thing.size[1] / 2, 0), 0.08)
        away = heading(yaw + rng.normal(0, 18), elevation * rng.uniform(0.7, 1.3))
        return target + away * rng.uniform(0.45, 1.1) / np.tan(np.radians(fov / 2)), target, fov

    floor = props.covered(ground_plane(400), FLOORS + " ground ground found")
    wall = props.covered(ground_plane(400), WALLS + " found found", 0.4)
    things = [floor, wall.placed((0, 0, -props.between(0.8, 14)), turned(0, 90)), thing]
    for x, z in rng.uniform((-3, -4), (3, -0.6), (rng.integers(6), 2)):
        other = props.model("small plant furniture card", props.between(0.4, 1.5))
        things.append(other.placed((x, 0, z), turned(rng.normal(yaw, 25))))
    return Layout(aim, things, defocus=0.6)


def monument(props: Props) -> Layout:
    """Lay out buildings that are seen whole, across a square or water."""
    rng, height = props.rng, props.between(8, 40)

    def aim(rng: np.random.Generator) -> Aim:
        eye = heading(rng.normal(0, 35), 0) * height * rng.uniform(1.2, 3.5)
        eye[1] = 1.7 if rng.random() < 0.7 else rng.uniform(0.1, 1) * height
        return eye, rng.normal((0, 0.4 * height, 0), 0.15 * height), rng.uniform(40, 75)

    things = [
        props.covered(ground_plane(9000), "ground ground tiling", 0.3),
        props.building(height),
    ]
    for x, z in rng.uniform((-6, -8), (6, -1), (rng.integers(12), 2)) * height:
        other = props.building(height * rng.uniform(0.3, 1))
        things.append(other.placed((x, 0, z), turned(rng.uniform(0, 360))))
    tree = props.tree(1)
    for x, z in rng.uniform((-3, -2), (3, 1.5), (rng.integers(14), 2)) * height:
        things.append(tree.placed((x, 0, z), turned(rng.uniform(0, 360)), rng.uniform(3, 11)))
    return Layout(aim, things, haze_distance=props.between(400, 4000), extras=3)


def dressed(layout: Layout, props: Props) -> Layout:
    """Add cut-outs of real things, and thin things, on the floor where cameras tend to look."""
    rng = props.rng
    for _ in range(layout.extras):
        eye, target, _ = layout.aim(rng)
        ahead = (target - eye) * (1, 0, 1)
        reach = np.linalg.norm(ahead) if layout.life_size < 1 else props.between(1.5, 9)
        yaw = np.degrees(np.arctan2(ahead[0], ahead[2]))
        at = eye * (1, 0, 1) + heading(yaw + rng.normal(0, 14), 0) * reach
        if rng.random() < 0.3:
            thing = props.thin(layout.life_size * rng.uniform(0.7, 1.5))
        else:
            thing = props.card(layout.life_size * rng.uniform(0.6, 1.1))
        layout.things.append(thing.placed(at, turned(yaw + 180 + rng.normal(0, 20))))
    return layout


SHARES: dict[Callable[[Props], Layout], float] = {
    room: 0.27,
    tabletop: 0.28,
    portrait: 0.17,
    street: 0.1,
    landscape: 0.11,
    thicket: 0.05,
    artwork: 0.02,
}
