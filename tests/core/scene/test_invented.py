"""The share of a frame that a move makes up, and the warning that rests on it."""

import re

import pytest
import torch

from camvig_core import CameraPath, Finish, Plan
from camvig_core.camera.moves import MOVES
from camvig_core.camera.pinhole import Cameras
from camvig_core.errors import collecting_warnings
from camvig_core.scene.invented import SAFE_LOAD, Invented, warn_if_too_large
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


@pytest.mark.parametrize(
    ("source", "amount", "unit"),
    [
        ({"move": "left", "shake": 1}, 0.6, r"(\S+) median depths"),
        ({"preset": "circle"}, 30, r"(\S+) degrees"),
        ({"move": "dolly_zoom"}, 0.4, r"a ratio of (\S+)"),
        ({"move": "dolly_zoom"}, 4, r"a ratio of (\S+)"),
    ],
)
def test_the_warning_names_a_compound_move_in_its_own_unit_and_direction(source, amount, unit):
    stripes = torch.arange(128) % 64 > 39
    lattice = Survey(1.0, 0.7 + 0.6 * (stripes | stripes[:, None]))

    warning = warned(Plan(**source, amount=amount).path_for(lattice), lattice)
    named = float(re.search(rf"would hold: {unit}\.$", warning)[1])
    still = 1 if "ratio" in unit else 0
    assert 0 < (named - still) / (amount - still) < 1
    frames = Cameras.along(Plan(**source, amount=named).path_for(lattice), 1.0)
    assert Invented.in_frames(frames, 55, lattice).load.max() == pytest.approx(SAFE_LOAD, abs=0.15)


@pytest.mark.parametrize(
    "keyframes",
    [
        "48: left={0}, pan_right={1}",
        "24: left={0}; 48: tilt_up={2}",
        "48: left={0}, forward={3}, roll_cw={2}",
    ],
)
def test_the_warning_gives_only_a_share_of_a_mixed_move(keyframes):
    def warning(share):
        text = keyframes.format(*(share * each for each in (0.5, 3, 20, 0.1)))
        return warned(Plan(keyframes=text).path_for(block(2.0)), block(2.0))

    share = int(re.search(r"About (\d+)% of the move would hold\.$", warning(1))[1]) / 100
    assert not warning(share) and warning(2 * share)


def test_a_scene_draws_a_large_move_as_given_and_warns_of_the_frames_that_it_draws(studio):
    (photo, depth), path = studio.square(40), studio.move("pan_right", 18)
    scene = studio.scene(photo, path, depth)
    with pytest.warns(UserWarning, match="would hold"):
        assert scene.shoot(path).cameras.poses == pytest.approx(path.arrays()[0])
    with collecting_warnings() as messages:
        scene.shoot(path, Finish(crop=True))
    assert not messages
