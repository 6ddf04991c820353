"""The share of a frame that a move makes up, and the warning that rests on it."""

import re

import pytest
import torch

from camvig_core import CameraPath, Finish, Plan
from camvig_core.camera.moves import MOVES
from camvig_core.camera.pinhole import Cameras
from camvig_core.errors import collecting_warnings
from camvig_core.scene.invented import Invented, warn_if_too_large
from camvig_core.scene.survey import Survey


def last_frame(path, survey):
    found = Invented.in_frames(Cameras.along(path, survey.aspect), path.photo_fov, survey)
    return found.inside[-1], found.outside[-1]


def warned(path, survey):
    with collecting_warnings() as messages:
        frames = Cameras.along(path, survey.aspect)
        warn_if_too_large(frames, path.photo_frame, path.photo_fov, survey)
    return "".join(messages)


def block(near, far=1.0, bordered=True):
    disparity = torch.full((128, 128), far)
    disparity[32:96, 48:80] = near
    return Survey(1.0, disparity, bordered=bordered)


def test_a_slide_opens_its_parallax_along_an_outline_and_its_travel_at_the_border(studio):
    inside, outside = last_frame(studio.move("right", 0.125), block(2.0))
    assert inside == pytest.approx(0.125 * 0.5, rel=0.1) and outside == pytest.approx(0.125)


def test_coming_closer_and_sloping_ground_cost_nothing(studio):
    ground = Survey(1.0, torch.linspace(0.5, 1.5, 64)[:, None].repeat(1, 64))
    assert last_frame(studio.move("forward", 0.5), Survey(1.0, torch.ones(64, 64))) == (0, 0)
    assert last_frame(studio.move("up", 0.1), ground)[0] == 0
    assert last_frame(studio.move("up", 0.5), ground)[0] > 0.05


def test_nothing_is_made_up_round_a_cut_out(studio):
    assert last_frame(studio.move("right", 0.3), block(1.0, 0.0, bordered=False)) == (0, 0)


@pytest.mark.parametrize("fov", [17, 55, 84])
def test_no_default_move_is_too_much_for_a_shallow_photo(fov):
    survey = Survey(1.5, block(1.3).disparity)
    assert not any(warned(CameraPath.move(name, fov=fov), survey) for name in MOVES)


@pytest.mark.parametrize("centred", [False, True])
@pytest.mark.parametrize("frames", [3, 49])
@pytest.mark.parametrize(
    ("move", "amount", "unit"),
    [
        ("orbit_left", 40, r"(\S+) degrees"),
        ("pan_right", 60, r"(\S+) degrees"),
        ("right", 0.6, r"(\S+) median depths"),
        ("zoom_out", 2, r"a ratio of (\S+)"),
    ],
)
def test_the_warning_names_an_amount_that_holds(move, amount, unit, frames, centred):
    def warning(amount):
        plan = Plan(move=move, amount=amount, frames=frames, centred=centred)
        return warned(plan.path_for(block(2.0)), block(2.0))

    named = float(re.search(rf"would hold: {unit}\.$", warning(amount))[1])
    assert not warning(named) and warning(named**2 if move == "zoom_out" else 2 * named)


def test_a_scene_draws_a_large_move_as_given_and_warns_of_the_frames_that_it_draws(studio):
    (photo, depth), path = studio.square(40), studio.move("pan_right", 18)
    scene = studio.scene(photo, path, depth)
    with pytest.warns(UserWarning, match="would hold"):
        assert scene.shoot(path).cameras.poses == pytest.approx(path.arrays()[0])
    with collecting_warnings() as messages:
        scene.shoot(path, Finish(crop=True))
    assert not messages
