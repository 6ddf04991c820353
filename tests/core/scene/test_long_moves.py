import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from camvig_core import CameraPath, CamViGError
from camvig_core.camera.pinhole import Cameras
from camvig_core.camera.poses import assemble, turn_degrees
from camvig_core.camera.segments import range_used, segments_of


@pytest.mark.parametrize(("name", "amount"), [("right", 0.35), ("pan_left", 20), ("zoom_in", 5)])
def test_one_clip_covers_its_trained_range(name, amount):
    path = CameraPath.move(name, amount)
    assert [segment.path for segment in segments_of(path, 1.5)] == [path]


def test_later_clips_start_from_the_view_so_far_and_stay_in_range(studio, texture):
    frames, _ = studio.film(texture(32, 48), CameraPath.move("right", 0.7, frames=3))
    ((picture, path),) = studio.prompts
    assert (picture - frames[1])[:, :24].abs().mean() < 0.01
    assert path.poses[:, 0, 3].max() == pytest.approx(0.35, abs=0.01)


@pytest.mark.parametrize("easing", ["linear", "ease_in_out"])
def test_size_and_length_do_not_change_what_is_generated(studio, texture, easing):
    for frames, size in ((24, None), (40, (100, 30))):
        path = CameraPath.move("pan_right", 50, frames, easing=easing)
        studio.scene(texture(32, 48), path, size=size)
    assert len(studio.prompts) == 4
    for (picture, path), (again, same) in zip(studio.prompts[:2], studio.prompts[2:], strict=True):
        assert torch.equal(picture, again) and torch.equal(path.poses, same.poses)
        assert turn_degrees(path.arrays()[0]).max() < 20.2


@given(st.integers(0, 2**16), st.integers(3, 6))
def test_every_frame_of_a_jerky_path_is_within_some_clips_range(seed, frames):
    rng = np.random.default_rng(seed)
    turns = Rotation.from_rotvec(0.3 * rng.normal(size=(frames, 3))).as_matrix()
    poses = assemble(turns, 0.1 * rng.normal(size=(frames, 3)))
    path = CameraPath.from_arrays(poses, rng.choice([120, 170], frames))
    cameras = Cameras.along(path, 1)
    ranges = [range_used(each.cameras(1)[:1], cameras) for each in segments_of(path, 1)]
    assert np.min(ranges, 0).max() < 1.5


def test_a_long_slide_has_no_seam(studio, texture):
    # Each frame moves the plane by exactly 2 of its 48 pixels.
    frames, revealed = studio.film(texture(32, 48), studio.move("right", 1.25, 31))
    change = (frames[1:, :, :-2] - frames[:-1, :, 2:]).abs().mean((1, 2, 3))
    assert change.max() < 0.01
    assert revealed[-1].min() > 0.9 and frames[-1].diff(dim=0).abs().mean() > 0.01


def test_a_full_turn_closes(studio, texture):
    path = CameraPath.move("pan_right", 360, frames=5)
    frames, _ = studio.film(texture(24, 32), path, size=(64, 48))
    assert (frames[-1] - frames[0]).abs().max() < 0.01
    assert frames[2].mean(-1).min() > 0.1 and not torch.allclose(frames[2], frames[0], atol=0.05)


def test_later_key_views_serve_only_the_lens_that_they_were_made_through(studio, texture):
    scene = studio.scene(texture(24, 32), CameraPath.move("pan_right", 40))
    assert len(scene.shoot(CameraPath.move("pan_right", 35, 9))) == 9
    with pytest.raises(CamViGError, match="reach"):
        scene.shoot(CameraPath.move("pan_right", 35, fov=45))


def test_cancel_is_heard_between_the_key_views_of_a_long_path(studio, monkeypatch):
    path, heard = studio.move("pan_right", 90), []
    scene = studio.scene(torch.zeros(16, 16, 3), path)

    def rays_in(cameras, source, rays_in=Cameras.rays_in):
        heard.append("all" if len(cameras) == 50 else "some")
        return rays_in(cameras, source)

    monkeypatch.setattr(Cameras, "rays_in", rays_in)
    scene.render(path.resampled(51).cut(49), progress=lambda *_: heard.append("check_cancelled"))
    longest = max(part.count("all") for part in " ".join(heard).split("check_cancelled"))
    assert longest <= 2 < len(scene.key_views)
