"""Random things to put in a scene, each standing on the origin."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from . import textures
from .library import Library
from .mesh import UNTEXTURED, Mesh, box, height_field, joined, lathe, panel, sheet, unit

WHITE = (1.0, 1.0, 1.0)


def turned(yaw: float, pitch: float = 0.0, roll: float = 0.0) -> np.ndarray:
    return Rotation.from_euler("YXZ", [yaw, pitch, roll], degrees=True).as_matrix()


@dataclass(frozen=True)
class Props:
    library: Library
    rng: np.random.Generator

    def between(self, low: float, high: float) -> float:
        """Draw a number from the log-uniform distribution."""
        return float(np.exp(self.rng.uniform(np.log(low), np.log(high))))

    def swatch(self, kinds: str) -> int:
        """Draw a texture from one of the space-separated kinds. Repeat a kind to favour it."""
        swatches = self.library.swatches
        present = [kind for kind in kinds.split() if kind in swatches] or ["grain"]
        return int(self.rng.choice(swatches[self.rng.choice(present)]))

    def covered(self, mesh: Mesh, kinds: str, repeats: float = 1.0) -> Mesh:
        if self.rng.random() < 0.2:
            return mesh.painted(UNTEXTURED, textures.colour(self.rng, 0.35))
        return mesh.painted(self.swatch(kinds), WHITE, repeats * self.between(0.5, 2))

    def model(self, kinds: str, longest: float | None = None) -> Mesh:
        """Draw a library model, partly repainted, at its real size or with that `longest` side."""
        rng, kind = self.rng, self.rng.choice(kinds.split())
        models = self.library.models.get(kind)
        if not models:
            return self.shape(longest or self.between(0.3, 1.5))
        mesh = models[rng.integers(len(models))]
        if kind not in ("plant", "tree", "card"):
            colour, texture = mesh.colour.copy(), mesh.texture.copy()
            for part in np.flatnonzero((texture == UNTEXTURED) & (rng.random(len(texture)) < 0.5))[
                :8
            ]:
                colour[part] = textures.colour(rng)
                if rng.random() < 0.5:
                    colour[part], texture[part] = (
                        1,
                        self.swatch("grain grain found pattern printed"),
                    )
            mesh = replace(mesh, colour=colour, texture=texture)
        return mesh if longest is None else mesh.placed((0, 0, 0), scale=longest / mesh.size.max())

    def shape(self, longest: float) -> Mesh:
        """Make a carton, a vessel, a cone, a lump, some sticks or a pile of books."""
        rng, steps = self.rng, np.linspace(0, 1, 12)
        match rng.integers(8):
            case 0 | 1:
                mesh = box(*rng.uniform(0.15, 1, 3))
            case 2:
                profile = np.interp(steps, np.linspace(0, 1, 4), rng.uniform(0.1, 0.45, 4))
                mesh = lathe(np.append(profile, profile[-1] * 0.9), np.append(steps, 0.9))
            case 3:
                foot, top = rng.uniform(0.15, 0.5), rng.choice([0.01, 1, 1.4])
                mesh = lathe(foot * np.array([1, top, top, 0]), np.array([0, 0.99, 1, 1]))
            case 4 | 5:
                mesh = self.lump()
            case 6:
                stick = lathe(np.full(2, rng.uniform(0.01, 0.04)), np.array([0, 1.0]), 6)
                leans = rng.uniform(-1, 1, (rng.integers(1, 6), 3)) * (180, 30, 30)
                mesh, longest = (
                    joined([stick.placed((0, 0, 0), turned(*a)) for a in leans]),
                    1.5 * longest,
                )
            case _:
                books = [
                    self.covered(box(rng.uniform(0.7, 1), 0.14, 0.7), "printed") for _ in range(6)
                ]
                pile = [
                    b.placed((0, 0.14 * i, 0), turned(rng.normal(0, 12)))
                    for i, b in enumerate(books)
                ]
                return joined(pile[: rng.integers(2, 7)]).placed((0, 0, 0), scale=longest)
        mesh = self.covered(mesh, "printed printed grain pattern found")
        return mesh.placed((0, 0, 0), scale=longest / mesh.size.max())

    def lump(self) -> Mesh:
        """Make a rounded shape about a metre across, like a fruit, a stone or a cushion."""
        u, v = np.meshgrid(np.linspace(0, 1, 21), np.linspace(0.001, 0.999, 14))
        ring = np.sin(np.pi * v)
        ball = np.dstack(
            [ring * np.cos(2 * np.pi * u), -np.cos(np.pi * v), ring * np.sin(2 * np.pi * u)]
        )
        bumps = np.sin(ball @ self.rng.normal(0, 2.5, (3, 6))).sum(2, keepdims=True)
        points = ball * (1 + self.rng.uniform(0, 0.12) * bumps) * self.rng.uniform(0.3, 0.5, 3)
        points[..., 1] -= points[..., 1].min()
        return sheet(points, np.dstack([2 * u, v]))

    def foliage(self, leaves: int, leaf: float) -> Mesh:
        """Make clumps of leaves or petals on stems, about a metre tall."""
        rng, clumps = self.rng, int(self.rng.integers(3, 12))
        centres = rng.normal(0, 0.17, (clumps, 3)) + np.array([0, 0.62, 0])
        at = centres[rng.integers(clumps, size=leaves)] + rng.normal(0, 0.075, (leaves, 3))
        along = unit(rng.normal(size=(leaves, 3))) * leaf
        side = unit(np.cross(along, rng.normal(size=(leaves, 3)))) * leaf * rng.uniform(0.2, 0.6)
        corners = np.stack(
            [at - along, at + side, at + along, at - along, at - side, at + along], 1
        )
        normals = np.repeat(unit(np.cross(along, side)), 6, 0)
        green = np.array([0.3, 0.48, 0.16]) * rng.uniform(0.7, 1.4, 3)
        colours = green * rng.uniform(0.6, 1.3, (5, 1))
        colours[: rng.choice([0, 0, 1, 4])] = textures.colour(rng, 0.8)
        crown = Mesh(
            corners.reshape(-1, 3, 3).astype(np.float32),
            normals.reshape(-1, 3, 3).astype(np.float32),
            np.zeros((2 * leaves, 3, 2), np.float32),
            np.repeat(rng.integers(5, size=leaves), 2),
            colours.astype(np.float32),
            np.full(5, UNTEXTURED),
        )
        trunk = lathe(np.array([0.025, 0.015]), np.array([0, 0.5]), 6)
        boughs = [panel((0, 0.35, 0), (0.012, 0, 0.012), c - (0, 0.35, 0)) for c in centres]
        return joined([crown, joined([trunk, *boughs]).painted(UNTEXTURED, (0.3, 0.24, 0.17))])

    def tree(self, height: float) -> Mesh:
        if self.rng.random() < 0.4:
            return self.model("tree", height)
        return self.foliage(1500, self.rng.uniform(0.02, 0.04)).placed((0, 0, 0), scale=height)

    def card(self, longest: float) -> Mesh:
        """Draw a cut-out of a real thing, facing +z."""
        return self.model("card", longest)

    def rod(self, start: ArrayLike, end: ArrayLike, radius: float) -> Mesh:
        along = np.subtract(end, start, dtype=float)
        turn = Rotation.align_vectors([along], [(0, 1, 0)])[0].as_matrix()
        length = np.linalg.norm(along)
        return lathe(np.full(2, radius), np.array([0, length]), 5).placed(start, turn)

    def thin(self, height: float) -> Mesh:
        """Make a railing, a post with wires, or bare branches."""
        rng, radius = self.rng, height * self.between(0.005, 0.02)
        match rng.integers(3):
            case 0:
                top, posts = 0.55 * height, np.arange(-12, 13) * height * self.between(0.08, 0.5)
                rods = [self.rod((x, 0, 0), (x, top, 0), radius) for x in posts]
                for y in np.linspace(top, 0.1 * top, rng.integers(1, 5)):
                    rods.append(self.rod((posts[0], y, 0), (posts[-1], y, 0), radius))
            case 1:
                top = height * rng.uniform(1, 3)
                rods = [self.rod((0, 0, 0), (0, top, 0), 2 * radius)]
                for end in rng.normal(0, (5 * top, 0.1 * top, top), (rng.integers(4), 3)):
                    rods.append(self.rod((0, top, 0), np.add(end, (0, top, 0)), radius / 3))
            case _:
                rods, tips = [], [(np.zeros(3), np.array([0, 0.5 * height, 0]), 1.5 * radius)]
                while len(rods) < 31:
                    start, along, radius = tips.pop(0)
                    rods.append(self.rod(start, start + along, radius))
                    turns = rng.normal(0, 0.3 * np.linalg.norm(along), (2, 3))
                    tips += [(start + along, 0.72 * along + turn, 0.7 * radius) for turn in turns]
        return joined(rods).painted(UNTEXTURED, textures.colour(rng, 0.2) * rng.uniform(0.3, 1))

    def building(self, height: float) -> Mesh:
        """Make a building of wings, towers, domes and spires, as one mesh."""
        rng, parts, wall = self.rng, [], self.swatch("facade facade facade found tiling")
        roofing, arc = self.swatch("grain tiling found"), np.linspace(0, np.pi / 2, 7)
        for x, z in rng.normal(0, (0.4 * height, 0.12 * height), (rng.integers(1, 6), 2)):
            width, top, depth = height * rng.uniform((0.15, 0.3, 0.15), (0.9, 1, 0.5))
            parts.append(box(width, top, depth).painted(wall, WHITE, 2 / height).placed((x, 0, z)))
            radii, heights = [(np.cos(arc), np.sin(arc)), (1 - arc / arc[-1], arc)][rng.integers(2)]
            cap = lathe(radii, heights * rng.uniform(0.3, 1.5), rng.choice([4, 14]))
            parts.append(
                cap.painted(roofing, WHITE).placed((x, top, z), scale=min(width, depth) / 2)
            )
        return joined(parts)

    def picture(self, width: float, height: float) -> Mesh:
        """Make a flat picture that faces +z."""
        face = panel((-width / 2, 0, 0.012), (width, 0, 0), (0, height, 0), whole=True)
        border = self.rng.uniform(0, 0.08) * width
        frame = self.covered(box(width + border, height + border, 0.02), "grain")
        art = face.painted(self.swatch("printed printed found pattern"), WHITE)
        return joined([art, frame.placed((0, -border / 2, 0))])

    def cloth(self, extent: float) -> Mesh:
        """Make a cloth that lies flat, with folds."""
        folds = textures.noise(self.rng, 48, 2.6, self.rng.choice([1, 5])) * self.rng.uniform(
            0.003, 0.02
        )
        return self.covered(
            height_field(folds * extent, extent), "pattern grain printed found", 2 / extent
        )

    def shelves(self) -> Mesh:
        rng, width, rows = self.rng, self.rng.uniform(0.7, 1.8), self.rng.integers(2, 7)
        boards = [box(width, 0.025, 0.3).placed((0, 0.34 * row, 0)) for row in range(rows + 1)]
        boards += [
            box(0.025, 0.34 * rows, 0.3).placed((side * width / 2, 0, 0)) for side in (-1, 1)
        ]
        books = [
            box(*rng.uniform((0.03, 0.15, 0.15), (0.12, 0.3, 0.25))).placed((x, 0.34 * row, 0))
            for row in range(rows)
            for x in rng.uniform(-0.45, 0.45, rng.integers(2, 9)) * width
        ]
        books = [book.painted(UNTEXTURED, textures.colour(rng)) for book in books]
        return joined([self.covered(joined(boards), "grain found"), *books])
