import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from camvig_core import CameraPath, CamViGError, Finish, Plan
from camvig_core.camera.moves import MOVES
from camvig_core.camera.pivot import depth_at, pivot_at, seen_along
from camvig_core.camera.segments import segments_of
from camvig_core.metrics.evaluate import evaluate
from camvig_core.scene.subject import subject_in
from camvig_core.scene.survey import Survey
from camvig_core.shots.presets import PRESETS

fractions = st.floats(0.05, 0.95)


def field(near=2.0):
    """(60, 120) disparity: ground that comes nearer, and a post on it at x = 0.7."""
    disparity = torch.linspace(0.6, 1.4, 60)[:, None].repeat(1, 120)
    disparity[15:50, 78:90] = near
    return disparity


def seen(path, survey, *points):
    """(frames, points, 2) where these points of the photo lie in the frames."""
    pivots = [pivot_at(*at, survey.aspect, depth=depth_at(*at, survey.disparity)) for at in points]
    return seen_along(path, torch.tensor(pivots), survey.aspect).numpy()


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


def test_an_automatic_amount_is_half_to_all_of_the_default():
    plan = Plan(move="right", amount="auto")
    far, near, nearest = (
        plan.path_for(Survey(2.0, field(d))).arrays()[0][-1, 0, 3] for d in (1, 2.2, 6)
    )
    assert (far, nearest) == pytest.approx((0.1, 0.05)) and nearest < near < far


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


def test_the_subject_is_the_top_of_what_is_marked_or_else_of_what_stands_out():
    assert subject_in(Survey(2.0, field())).point == pytest.approx((0.7, 0.35), abs=0.04)
    marked = torch.zeros(20, 20)
    marked[8:12, 2:6] = marked[0, 19] = 1
    assert subject_in(Survey(2.0, field(), marked)).point == pytest.approx((0.2, 0.5), abs=0.02)
    assert subject_in(Survey(2.0, field()[:, :60], marked * 0.3)) == ((0.5, 0.5), None)


def test_a_subject_reaches_to_its_top_however_far_from_the_middle():
    disparity = torch.ones(96, 96)
    disparity[4:, 38:58] = 2
    assert subject_in(Survey(1.0, disparity)).top == pytest.approx(4 / 96, abs=0.011)


@pytest.mark.parametrize("aspect", [None, 9 / 16, 2.2])
@pytest.mark.parametrize(
    "source", [{"preset": "push_in"}, {"preset": "pull_out"}, {"move": "zoom_in", "amount": 1.4}]
)
def test_coming_closer_keeps_the_top_of_the_subject(source, aspect):
    marked = torch.zeros(96, 96)
    marked[3:, 28:68] = 1
    survey = Survey(1.0, torch.ones(96, 96), marked)
    path = Plan(**source, aim="subject", aspect=aspect, frames=5).path_for(survey)
    top, face = seen(path, survey, (0.5, 3 / 96), subject_in(survey).point)[..., 1].T
    assert top.min() > 0.005 and face.max() < 0.7
    assert (face - top).max() > 1.2 * (face - top).min()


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


def test_a_slide_keeps_its_subject_near_the_middle_of_a_reel():
    survey = Survey.flat(1.5)
    track = seen(Plan("slide_left", aspect=9 / 16).path_for(survey), survey, (0.5, 0.5))
    assert 0.1 < np.ptp(track[:, 0, 0]) < 0.2
