from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from camvig_core.camera.poses import assemble
from camvig_core.errors import CamViGError
from camvig_trainer.data.paths import random_move
from camvig_trainer.scenes.base import Start, View
from camvig_trainer.scenes.filming import FilmedSource, Take
from camvig_trainer.scenes.survey import Survey, SurveyedScene


@pytest.fixture(scope="module")
def scene(truth):
    return SurveyedScene(truth.render_all, Survey.of(truth.render_all, truth.views()), range(12))


def path(position, pan=0, origin=(0, 0, 0)):
    turn = Rotation.from_euler("y", pan, degrees=True).as_matrix()
    return np.stack([assemble(np.eye(3), origin), assemble(turn, position)])


def test_small_moves_are_allowed_in_every_direction(scene):
    for step in np.r_[np.eye(3), -np.eye(3)] * 0.2:
        assert scene.allows(path(step), np.full((2, 2), 1.1))


@pytest.mark.parametrize(
    "cameras",
    [
        pytest.param(path((0, 0, 0), pan=55), id="turned to unobserved wall"),
        pytest.param(path((0, 0, 1.9)), id="against the card"),
        pytest.param(path((0, 0, 3), origin=(0, 0, 3)), id="facing the card's shadow"),
        pytest.param(path((0, 0, 7), pan=180, origin=(0, 0, 7)), id="behind the wall"),
    ],
)
def test_bad_cameras_are_rejected(scene, cameras):
    assert not scene.allows(cameras)


def test_passing_through_the_card_is_rejected_though_both_ends_are_fine(scene):
    beyond, long_lens = (1.4, 0, 2.8), np.full((2, 2), 4)
    assert scene.allows(path(beyond, origin=(1.4, 0, 0)), long_lens)
    assert scene.allows(path((-0.3, 0, 1), origin=(-0.3, 0, 1)), long_lens)
    assert not scene.allows(path(beyond, origin=(-0.3, 0, 1)), long_lens)


def test_a_lens_wider_than_the_capture_is_rejected(scene):
    assert not scene.allows(path((0, 0, 0)), np.full((2, 2), 0.4))


def test_cameras_that_miss_the_scene_are_refused(truth):
    def sky(cameras, focal, size):
        return [View(np.ones((size, size, 3)), np.full((size, size), np.inf))] * len(cameras)

    with pytest.raises(CamViGError, match="see nothing"):
        Survey.of(sky, truth.views())


def test_rejection_does_not_choose_the_direction(scene, monkeypatch):
    """Backing away shows unobserved wall from most starts, yet is filmed as often as drawn."""
    shot = type("Shot", (), {"poses": 1})
    monkeypatch.setattr(FilmedSource, "shoot", lambda *_: shot)
    drawn, filmed = Counter(), Counter()
    for seed in range(30):
        take, _ = FilmedSource(moves="seven").draw(scene, np.random.default_rng(seed))
        filmed[tuple(take.poses[-1, :3, 3])] += 1
        drawn[tuple(random_move(np.random.default_rng(seed), "seven")[0][-1, :3, 3])] += 1
    assert filmed == drawn and len(drawn) == 7


def test_a_whole_clip_asks_the_renderer_for_a_few_batches(scene):
    asked = []

    def renderer(cameras, focal, size):
        asked.append((len(cameras), size))
        return scene.renderer(cameras, focal, size)

    start, poses = Start(np.eye(4), np.full(2, 1.1)), np.tile(np.eye(4), (17, 1, 1))
    poses[:, 0, 3] = np.linspace(0, 0.05, 17)
    take = Take(start, poses, np.ones(17))
    clip = FilmedSource(whole=True).shoot(replace(scene, renderer=renderer), take)
    assert len(clip.frames.flatten(1).unique(dim=0)) == 17
    assert (17, 128) in asked and len(asked) <= 6
