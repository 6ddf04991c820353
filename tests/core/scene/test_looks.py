import math

import pytest
import torch

from camvig_core import CameraPath, CamViGError, Finish, Look
from camvig_core.render.looks import defocus
from camvig_core.render.looks.draw_plan import PARALLAX

SQUARE, WALL = (0.5, 0.5), (0.1, 0.1)


def film(scene, path, size=None, **look):
    return scene.render(path, Finish(size, look=Look(**look))).frames


def detail(picture):
    return float(picture.diff(dim=1).abs().mean())


@pytest.fixture(params=[1, 2], ids=["halved", "quartered"])
def halvings(request, monkeypatch):
    monkeypatch.setattr(defocus, "LARGE", 0 if request.param == 2 else math.inf)


@pytest.fixture
def striped(studio):
    """The red square before the blue wall, with stripes of yellow on one and black on the other."""
    photo, depth = studio.square(200)
    photo[:, ::2] = photo[:, ::2, :1] * (studio.RED + studio.GREEN)
    photo[170:] = photo[170:].roll(1, 1)  # or the outer stripes would be a plain border
    return studio.scene(photo, depth=depth)


def test_a_sharp_subject_has_no_halo_and_blur_mixes_light(studio, striped, halvings):
    (frame,) = film(striped, studio.move("still", frames=1), blur=10, focus=SQUARE)
    assert (frame - striped.photo / 255)[62:138, 62:138].abs().max() < 0.02
    wall = torch.ones(200, 200, dtype=torch.bool)
    wall[58:142, 58:142] = False
    assert frame[wall][:, 0].max() < 0.02
    wall[54:146, 54:146] = False  # a matte may take some stripes for hair
    assert (frame[wall][:, 2] - 188 / 255).abs().max() < 0.02  # half the light, not half the value


def test_a_blurred_foreground_spreads_over_a_sharp_background(studio, halvings):
    photo, depth = studio.square(200)
    photo[::2, :, 2] = 0
    scene = studio.scene(photo, depth=depth)
    (frame,) = film(scene, studio.move("still", frames=1), blur=10, focus=WALL)
    assert (frame - photo)[:, :35].abs().max() < 0.02
    red = frame[100, 40:80, 0] ** 2.2
    assert red[14] > 0.1 and red[25] < 0.9 and red[-1] > 0.95
    assert red.diff().min() > -0.01 and red.diff().max() < 0.1  # no step at the outline


def test_the_largest_blur_is_that_share_of_the_width(studio):
    photo, depth = studio.square(200)
    photo[:] = 0
    photo[:, 26:30] = 1
    scene = studio.scene(photo, depth=depth)
    (frame,) = film(scene, studio.move("still", frames=1), blur=10, focus=SQUARE)
    assert (frame[10, :, 0] > 0.25).sum() == pytest.approx(20 + 4, abs=3)


def test_the_focus_starts_on_the_subject_and_can_travel(studio, striped):
    frames = film(striped, studio.move("still", frames=3), blur=6, focus_to=WALL)
    square, wall = ([detail(f[at, at]) for f in frames] for at in (slice(80, 120), slice(30)))
    assert square[0] > 0.3 > 10 * square[2] and wall[2] > 0.3 > 10 * wall[0]
    assert max(square[1], wall[1]) < 0.1


def test_the_focus_follows_its_point_as_the_camera_nears_it(studio, texture):
    depth = studio.square(120)[1].clamp(min=2)
    scene, path = studio.scene(texture(120, 120), depth=depth), studio.move("forward", 0.15)
    plain, blurred = film(scene, path)[-1], film(scene, path, blur=6, focus=SQUARE)[-1]
    assert (plain - blurred)[40:80, 40:80].abs().max() < 0.02
    assert detail(blurred[:15]) < detail(plain[:15]) / 2


@pytest.mark.parametrize("shutter", [90, 360])
def test_a_streak_is_as_long_as_the_shutter_is_open_and_has_no_steps(studio, shutter):
    photo = torch.zeros(40, 200, 3)
    photo[:, 130:132] = 1
    path = studio.move("right", 0.3, frames=3)  # 30 pixels a frame
    frames = film(studio.scene(photo, path), path, shutter=shutter)
    for frame, middle in zip(frames, (131, 101, 71), strict=True):
        row, length = frame[20, :, 0], 30 * shutter / 360
        assert (row > 0.8 * row.max()).sum() == pytest.approx(length, abs=2)
        assert studio.centroid(frame[..., 0])[0] == pytest.approx(middle, abs=0.3)
        inner = row[middle - int(length / 2) + 2 : middle + int(length / 2) - 2]
        assert inner.min() > 0.8 * inner.max() and inner.diff().abs().max() < 0.015
        assert inner.mean() > 1.5 * 2 / length  # mixed as light, which is brighter than as values


def test_a_still_camera_has_no_motion_blur(studio, striped):
    shot = striped.shoot(studio.move("still", frames=3), Finish(look=Look(shutter=360)))
    assert len(shot.plan.times) == 3
    assert max((frame.pixels.int() - striped.photo).abs().max() for frame in shot) <= 2


def banner(studio, rows=slice(45, 55), columns=slice(10, 90)):
    picture = torch.zeros(100, 100, 4)
    picture[rows, columns] = torch.cat([studio.GREEN, torch.ones(1)])
    return picture


def test_an_overlay_goes_behind_the_subject_and_takes_over_its_matte(studio):
    photo, depth = studio.square()
    photo[30:70, 29] = (studio.RED + studio.BLUE) / 2
    scene = studio.scene(photo, depth=depth)
    (frame,) = film(scene, studio.move("still", frames=1), overlay=banner(studio))
    assert (frame - photo)[:44].abs().max() < 0.02
    assert (frame[50, 32:68] - studio.RED).abs().max() < 0.02
    assert (frame[50, 12:27] - studio.GREEN).abs().max() < 0.02
    red, green, blue = frame[50, 29]
    assert 0.3 < red < 0.7 and green > 0.3 and blue < 0.15


def test_an_overlay_that_nothing_is_behind_comes_in_front(studio):
    scene = studio.scene(studio.BLUE.repeat(100, 100, 1))
    with pytest.warns(UserWarning, match="in front of the subject"):
        (frame,) = film(scene, studio.move("still", frames=1), overlay=banner(studio))
    assert (frame[50, 12:88] - studio.GREEN).abs().max() < 0.02


def test_an_overlay_that_is_set_too_deep_does_not_vanish_in_silence(studio):
    photo, depth = studio.square()
    scene, path = studio.scene(photo, depth=depth), studio.move("still", frames=1)
    with pytest.raises(CamViGError, match=r"scene ends at a depth of 1\b"):
        film(scene, path, overlay=banner(studio), overlay_depth=3)
    with pytest.warns(UserWarning, match="hides 100% of the overlay"):
        film(scene, path, overlay=banner(studio, columns=slice(40, 60)), overlay_depth=0.9)


@pytest.mark.parametrize(
    ("name", "amount", "x", "area"), [("right", 0.05, 50, 1), ("forward", 0.1, 62.5, 1.25**2)]
)
def test_an_overlay_is_seen_in_perspective(studio, name, amount, x, area):
    scene, path = studio.scene(studio.BLUE.repeat(100, 100, 1)), studio.move(name, amount)
    overlay = banner(studio, columns=slice(55, 65))
    green = film(scene, path, overlay=overlay, overlay_depth=0.5)[-1, ..., 1]
    assert studio.centroid(green) == pytest.approx([x, 50], abs=0.2)
    assert green.sum() == pytest.approx(100 * area, rel=0.03)


def test_an_overlay_is_fitted_into_the_frame_and_can_be_flown_through(studio):
    path = studio.move("forward", 0.3)
    scene, overlay = studio.scene(torch.zeros(50, 100, 3), path), torch.ones(7, 7, 4)
    first, last = film(scene, path, overlay=overlay, overlay_depth=0.2)
    assert first[:, 26:74].min() > 0.98 and first[:, :24].max() < 0.02 and last.max() == 0


def test_stereo_converges_on_the_subject_and_invents_no_border(studio):
    photo, depth = studio.square(200)
    photo[:] = 0
    photo[..., 0] = studio.dot(200, 200, 100, 100)[..., 0]
    photo[..., 1] = studio.dot(200, 200, 100, 20)[..., 0]
    video = studio.scene(photo, depth=depth).render(
        studio.move("still"), Finish(look=Look(stereo=2))
    )
    assert video.frames.shape == (2, 200, 400, 3) and video.depth.shape == (200, 400)
    left, right = video.frames[0].chunk(2, 1)
    apart = [studio.centroid(right[..., c])[0] - studio.centroid(left[..., c])[0] for c in (0, 1)]
    assert apart == pytest.approx([0, 2 * PARALLAX * 200], abs=0.6)
    assert video.revealed[..., [0, 199, 200, 399]].max() < 0.1


def test_depth_frames_share_one_scale(studio):
    photo, depth = studio.square()
    scene, path = studio.scene(photo, depth=depth.clamp(min=2)), studio.move("forward", 0.1, 3)
    plain, video = scene.render(path), scene.render(path, Finish(depth_frames=True))
    assert plain.depth_frames is None and torch.equal(plain.frames, video.frames)
    square, wall = (torch.tensor([1 / (z - x) for x in (0, 0.05, 0.1)]) for z in (0.5, 1))
    for at, disparity in ((50, square), (5, wall)):
        assert (video.depth_frames[:, at, at] - (disparity - 1) / 1.5).abs().max() < 0.02


def test_looks_call_back_between_a_frames_drawings(studio, striped):
    shot, checks = striped.shoot(studio.move("right", 0.02), Finish(look=Look(shutter=360))), []
    next(shot.frames(lambda: checks.append(1)))
    assert len(checks) >= len(shot.plan.times) / 2 > 10


def test_looks_go_on_through_later_key_views(studio, texture):
    path = CameraPath.move("right", 0.6, 3)
    studio.motion[:6, :, 0] = 0.1
    scene = studio.scene(texture(48, 64), path)
    look = Look(2, shutter=20, overlay=banner(studio), stereo=1)
    video = scene.render(path, Finish(scene_motion=1, look=look, depth_frames=True))
    assert len(scene.key_views) > 1 and video.depth_frames.shape == (3, 48, 128)
    assert (video.frames[:2, 24] - studio.GREEN).abs().amax(2).amin(1).max() < 0.05


@pytest.mark.parametrize(
    "setting",
    [
        {"blur": -1},
        {"blur": math.nan},
        {"shutter": 361},
        {"stereo": 9},
        {"focus": (640, 360)},
        {"focus_to": (0.5,)},
        {"overlay": torch.zeros(4, 4, 4)},
        {"overlay_depth": 1},
        {"overlay_depth": 0},
    ],
)
def test_a_bad_value_is_refused_by_name(setting):
    with pytest.raises(CamViGError, match=f"`{next(iter(setting))}`"):
        Look(**setting)
