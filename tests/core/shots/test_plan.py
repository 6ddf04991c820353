from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from camvig_core import CameraPath, CamViGError, Finish, Plan
from camvig_core.camera.moves import MOVES
from camvig_core.camera.segments import segments_of
from camvig_core.metrics.evaluate import evaluate
from camvig_core.scene.survey import Survey
from camvig_core.shots.presets import PRESETS

from .surveys import field, seen

fractions = st.floats(0.05, 0.95)


@pytest.mark.parametrize("move", MOVES)
def test_a_move_that_is_asked_for_nothing_more_is_the_named_move(move):
    path, named = Plan(move=move).path_for(Survey(2.0, field())), CameraPath.move(move)
    assert path.reframing is None
    assert path.poses.allclose(named.poses, atol=1e-6) and path.fov.allclose(named.fov)


@given(
    st.sampled_from(["forward", "zoom_in", "dolly_zoom", "orbit_left", "orbit_up"]),
    st.tuples(fractions, fractions),
    st.sampled_from([None, 9 / 16, 4.0]),
    st.booleans(),
)
def test_the_aim_holds_still_and_in_view(move, aim, aspect, centred):
    survey = Survey(2.0, field())
    plan = Plan(move=move, aim=aim, aspect=aspect, centred=centred, frames=5)
    track = seen(plan.path_for(survey), survey, aim)[:, 0]
    assert np.ptp(track, axis=0).max() < 1e-4 and (abs(track - 0.5) < 0.5).all()
    assert aspect or track[0] == pytest.approx(aim, abs=1e-4)


def test_the_aims_depth_is_in_the_scenes_unit_though_most_of_the_photo_is_sky():
    disparity = field()
    disparity[:, :70] = 0
    assert Plan("orbit", aim=(0.7, 0.5)).pivot_in(Survey(2.0, disparity))[2] == pytest.approx(0.5)


def test_a_crop_is_the_photos_own_pixels_round_the_aim(studio, texture):
    photo = texture(40, 80)
    path = Plan(move="right", aim=(0.75, 0.5), aspect=0.5, amount=0, frames=2)
    frames, _ = studio.film(photo, path.path_for(Survey.flat(2.0)))
    assert (frames[0] - photo[:, 50:70]).abs().max() < 0.01


def test_a_slide_uses_real_pixels_before_invented_ones(studio, texture):
    path = Plan(move="right", aim=(0.85, 0.5), aspect=1.0, frames=3).path_for(Survey.flat(2.0))
    assert studio.film(texture(40, 80), path)[1].mean() < 0.001


@pytest.mark.parametrize("aspect", [None, 9 / 16])
def test_a_scene_with_no_path_serves_every_preset_with_no_invented_border(studio, texture, aspect):
    scene = studio.scene(texture(60, 120), depth=1 / field(1.7))
    for name in PRESETS:
        video = scene.render(Plan(name, aspect=aspect, frames=4).path_for(scene.survey))
        assert video.frames.shape[1:3] == (60, 34 if aspect else 120)
        # In a reel the post's own gap comes up to the sides, so there the corners alone tell.
        sides = video.revealed[:, :10, [0, -1]] if aspect else video.revealed[..., [0, -1]]
        assert max(sides.max(), video.revealed[:, [0, -1]].max()) < 0.3, name
        assert (video.frames - video.frames[0]).abs().mean() > 0.02, name


@pytest.mark.parametrize(
    ("bars", "aspect", "plan"),
    [
        ((0, 20), None, {"preset": "orbit"}),
        ((0, 20), None, {"preset": "orbit", "aim": (0.7, 0.3)}),
        ((0, 20), None, {"preset": "push_in", "aim": (0.3, 0.75)}),
        ((0, 20), None, {"ken_burns": ((0.1, 0, 0.6, 0.5), (0, 0, 1, 1))}),
        ((0, 20), None, {"move": "up", "amount": 0.05, "crop": True}),
        ((30, 0), 0.5, {"preset": "orbit", "aim": (0.2, 0.5)}),
    ],
)
def test_bars_keep_their_place_and_a_crop_stays_between_them(studio, bars, aspect, plan):
    # Red and green say where a pixel is in the picture, so they turn back where it is mirrored.
    (across, down), photo = bars, torch.zeros(120, 160, 3)
    picture = photo[down : 120 - down, across : 160 - across].fill_(0.7)
    picture[..., 0] = torch.linspace(0, 1, picture.shape[1])
    picture[..., 1] = torch.linspace(0, 1, len(picture))[:, None]
    scene = studio.scene(photo, depth=torch.linspace(1.1, 0.9, 120)[:, None].repeat(1, 160))
    survey = replace(scene.survey, subject=torch.zeros(120, 160))
    survey.subject[20:100, 60:100] = 1  # it reaches from bar to bar
    frames = scene.render(Plan(**plan, aspect=aspect, frames=3).path_for(survey)).frames
    is_bar = frames[..., 2] < 0.3
    assert is_bar[:, :down].all() and is_bar[:, 120 - down :].all()
    assert not is_bar[:, down + 1 : 119 - down].any()
    shown = frames[:, down + 1 : 119 - down]
    assert shown[..., 0].mean(1).diff().min() > -1e-3 and shown[..., 1].mean(2).diff().min() > -1e-3


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_eases_or_loops(name):
    poses = Plan(name, fps=30).path_for(Survey(2.0, field())).poses
    steps = (poses - poses.roll(1, 0)).norm(dim=(1, 2)).numpy()
    assert len(poses) == 30 * PRESETS[name].seconds
    if PRESETS[name].loops:
        assert steps[0] == pytest.approx(steps[1], rel=0.05)
    else:
        assert max(steps[1], steps[-1]) < 0.1 * steps[1:].max()


@pytest.mark.parametrize("source", [{"move": "right"}, {"keyframes": "8: x=0.1"}])
def test_centred_shows_the_photo_in_the_middle_and_invents_half(studio, texture, source):
    photo, survey = texture(40, 60), Survey.flat(1.5)
    paths = [Plan(**source, centred=c, frames=5).path_for(survey) for c in (True, False)]
    (frames, revealed), (_, whole) = (studio.film(photo, path) for path in paths)
    assert paths[0].photo_frame == 2 and torch.equal(frames[2], photo)
    assert revealed.mean((1, 2)).max() == pytest.approx(float(whole[-1].mean()) / 2, rel=0.15)


def test_a_centred_long_move_goes_both_ways(studio, texture):
    path = Plan(move="pan_right", amount=70, centred=True, frames=3).path_for(Survey.flat(1.5))
    scene = studio.scene(photo := texture(24, 36), path)
    pans = [np.degrees(np.arcsin(float(view.pose[0, 2]))) for view in scene.key_views]
    assert sorted(pans) == pytest.approx([-20, 0, 20], abs=0.5)
    assert (scene.render(path).frames[1] - photo).abs().max() < 0.01


@given(
    st.sampled_from([{"preset": x} for x in PRESETS] + [{"move": x, "crop": True} for x in MOVES]),
    st.sampled_from([(1, 1), (2, 40), (40, 2), (24, 36)]),
    st.sampled_from([None, 0.25, 1.0, 20.0]),
    st.sampled_from(["subject", (0, 0), (1, 0.5)]),
    st.sampled_from(["off", "ping_pong", "circuit"]),
    st.integers(1, 6),
)
def test_any_plan_for_any_photo_gives_a_path_that_the_model_can_take(
    source, shape, aspect, aim, loop, frames
):
    disparity = 2 * torch.rand(shape, generator=torch.Generator().manual_seed(frames))
    survey = Survey(shape[1] / shape[0], disparity)
    plan = Plan(**source, aspect=aspect, aim=aim, loop=loop, frames=frames, amount="auto")
    try:
        path = plan.path_for(survey)
    except CamViGError as error:
        assert "Cropping" in str(error) and survey.aspect != 1.5
    else:
        assert len(path) == frames and segments_of(path, survey.aspect)[0].path.reframing is None


def test_a_preset_says_how_far_it_zooms_in():
    survey = Survey.flat(1.5)
    fit = Plan("slide_left").fit(survey)
    width = np.ptp(seen(fit.path, survey, (0, 0.5), (1, 0.5))[0, :, 0])
    assert width > 1.1 and f"zoomed in {width:.2f} times" in fit.summary
    assert Plan("push_in").fit(survey).summary.endswith("not zoomed in")


def test_a_preset_takes_an_easing():
    travel = Plan("push_in", easing="linear", frames=5).path_for(Survey.flat(1.5)).poses[:, 2, 3]
    assert travel.diff().numpy() == pytest.approx(0.22 / 4)


@given(st.tuples(*[st.floats(0.1, 0.5)] * 4), st.floats(0.1, 0.4), st.floats(0.1, 0.4))
def test_ken_burns_starts_and_ends_on_its_rectangles(corners, first, last):
    starts = np.reshape(corners, (2, 2))
    boxes = np.hstack([starts, starts + np.array([[first], [last]])])
    survey = Survey.flat(1.5)
    path = Plan(ken_burns=boxes.tolist(), frames=5).path_for(survey)
    for frame, box in zip((0, -1), boxes, strict=True):
        assert seen(path, survey, box[:2], box[2:])[frame].ravel() == pytest.approx(
            [0, 0, 1, 1], abs=2e-3
        )


def test_ken_burns_has_parallax_unless_its_amount_is_0():
    boxes, survey = ((0.1, 0.2, 0.7, 0.8), (0.35, 0.2, 0.95, 0.8)), Survey(2.0, field())
    for amount, apart in (None, True), (0, False):
        track = seen(
            Plan(ken_burns=boxes, amount=amount).path_for(survey), survey, (0.7, 0.4), (0.6, 0.4)
        )
        near, far = track[0, :, 0] - track[-1, :, 0]
        assert (near > 1.1 * far) if apart else near == pytest.approx(far, abs=1e-4)


@pytest.mark.parametrize(
    "plan",
    [
        Plan("circle", aspect=3 / 4, frames=8),
        Plan("pull_out", aspect=9 / 16, frames=5),
        Plan(move="zoom_in", aim=(0.9, 0.2), frames=3),
        Plan(ken_burns=((0, 0.1, 0.6, 0.7), (0.2, 0.2, 0.7, 0.7)), frames=9),
    ],
)
def test_floweval_finds_a_framed_video_to_obey_its_path(studio, texture, plan):
    scene = studio.scene(texture(180, 360, 2.0), depth=1 / field())
    path = plan.path_for(scene.survey)
    frames = scene.render(path, Finish()).frames
    assert evaluate(frames, path).verdict == "obeyed"
    if plan.move:
        assert evaluate(frames.flip(0), path).verdict == "disobeyed"


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({}, "one of"),
        ({"preset": "spin"}, "preset"),
        ({"preset": "dolly_zoom"}, "Give it as `move`"),
        ({"move": "push_in"}, "Give it as `preset`"),
        ({"preset": "sway", "centred": True}, "centred"),
        ({"preset": "sway", "aim": (1.5, 0.5)}, "aim"),
        ({"preset": "sway", "aim": "face"}, "aim"),
        ({"preset": "sway", "amount": float("nan")}, "amount"),
        ({"preset": "sway", "duration": 0}, "duration"),
        ({"preset": "sway", "duration": 1, "frames": 9}, "duration"),
        ({"move": "left", "aspect": 0}, "width over"),
        ({"ken_burns": ((0, 0, 1, 1), (0.5, 0.5, 0.4, 0.9))}, "rectangle"),
    ],
)
def test_a_bad_plan_is_refused_with_no_photo(settings, named):
    with pytest.raises(CamViGError, match=named):
        Plan(**settings)
