"""Renders clips of a reconstruction, with every direction of movement equally likely."""

from collections.abc import Callable
from dataclasses import astuple, dataclass
from functools import cache
from pathlib import Path

import numpy as np

from camvig_core.camera.formats import PosedView
from camvig_core.errors import CamViGError

from ..data.paths import Moves, random_move
from ..data.render import render_move
from ..data.shards import Clip, TrainingData
from ..data.splits import ClipSource
from .base import Start
from .survey import Renderer, Survey, SurveyedScene

HELD_OUT_EVERY = 8
STARTS_A_MOVE = 40
MOVES_A_CLIP = 12


@dataclass(frozen=True)
class Take:
    """The camera path of one clip."""

    start: Start
    poses: np.ndarray
    """(17, 4, 4) relative to the start, in units of its median depth."""
    zoom: np.ndarray


@dataclass(frozen=True)
class FilmedSource(ClipSource):
    moves: Moves = "any"
    on_device = True

    def film(
        self, folder: Path, seed: int, reconstruct: Callable[[], tuple[Renderer, Survey]]
    ) -> TrainingData:
        """Write the clips. Held-out ones start near every eighth camera, and the rest elsewhere."""
        reconstruct = cache(reconstruct)  # and never called if all shards exist

        def make(rng: np.random.Generator, count: int, held_out: bool) -> list[Clip]:
            renderer, survey = reconstruct()
            numbers = range(len(survey.cameras))
            anchors = [number for number in numbers if (number % HELD_OUT_EVERY == 0) == held_out]
            return self.shard(SurveyedScene(renderer, survey, anchors), rng, count)

        return self.write(folder, seed, make)

    def shard(self, scene: SurveyedScene, rng: np.random.Generator, count: int) -> list[Clip]:
        return [self.draw(scene, rng)[1] for _ in range(count)]

    def draw(self, scene: SurveyedScene, rng: np.random.Generator) -> tuple[Take, Clip]:
        """Draw a move, then search for a start that allows it, and render the clip.

        Drawing both at once would favour the moves that reveal least, such as forward ones.
        """
        for _ in range(MOVES_A_CLIP):
            poses, zoom = random_move(rng, self.moves)
            for _ in range(STARTS_A_MOVE):
                take = Take(scene.start(rng), poses, zoom)
                clip = self.shoot(scene, take) if _is_feasible(scene, take) else None
                if clip and clip.poses is not None:
                    return take, clip
        raise CamViGError(
            f"Found no camera in {self.path} that stays in open space and on what the capture saw, "
            "with the scene filling over half of its picture."
        )

    def shoot(self, scene: SurveyedScene, take: Take) -> Clip | None:
        return render_move(scene, take.start, take.poses, take.zoom, whole=self.whole)


def camera_bytes(views: list[PosedView]) -> bytes:
    """Return the views' poses and lenses for hashing, rounded so that machines agree."""
    numbers = [view.world_from_camera for view in views]
    numbers += [np.hstack(astuple(view.lens)[:-1]) for view in views if view.lens]
    models = "".join(view.lens.model for view in views if view.lens)
    return (np.concatenate(numbers, axis=None).round(8) + 0.0).tobytes() + models.encode()


def _is_feasible(scene: SurveyedScene, take: Take) -> bool:
    """Check a take with a few tiny renders through its own lens, before any full-size one."""
    unit = scene.median_depth(take.start)
    if not np.isfinite(unit):
        return False
    poses = take.poses.copy()
    poses[:, :3, 3] *= unit
    return scene.allows(take.start.world_from_camera @ poses, take.zoom[:, None] * take.start.focal)
