import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from camvig_core import CameraPath
from camvig_core.camera.poses import assemble, turn_degrees
from camvig_core.finish.rays import cameras_of
from camvig_core.finish.route import plan, strain


@pytest.mark.parametrize(("name", "amount"), [("right", 0.35), ("pan_left", 20), ("zoom_in", 5)])
def test_one_clip_covers_its_trained_range(name, amount):
    path = CameraPath.move(name, amount)
    assert [leg.path for leg in plan(path, 1.5)] == [path]


def test_later_clips_start_from_the_view_so_far_and_stay_in_range(film, model, texture):
    photo = texture(32, 48)
    frames, _ = film(photo, CameraPath.move("right", 0.7, frames=3))
    (first, _), (second, _) = model.calls
    assert torch.equal(first, photo)
    assert (second - frames[1])[:, :24].abs().mean() < 0.01
    assert all(
        path.poses[:, 0, 3].max() == pytest.approx(0.35, abs=0.01) for _, path in model.calls
    )


@pytest.mark.parametrize("easing", ["linear", "ease_in_out"])
def test_size_and_length_do_not_change_what_is_generated(finisher, model, texture, easing):
    for frames, size in ((24, None), (40, (100, 30))):
        finisher(
            texture(32, 48), CameraPath.move("pan_right", 50, frames, easing=easing), size=size
        )
    assert len(model.calls) == 6
    for (picture, path), (again, same) in zip(model.calls[:3], model.calls[3:], strict=True):
        assert torch.equal(picture, again) and torch.equal(path.poses, same.poses)
        assert turn_degrees(path.arrays()[0]).max() < 20.2


@given(st.integers(0, 2**16), st.integers(3, 6))
def test_every_frame_of_a_jerky_path_is_within_some_clips_range(seed, frames):
    rng = np.random.default_rng(seed)
    turns = Rotation.from_rotvec(0.3 * rng.normal(size=(frames, 3))).as_matrix()
    poses = assemble(turns, 0.1 * rng.normal(size=(frames, 3)))
    path = CameraPath.from_arrays(poses, rng.choice([120, 170], frames))
    focal = torch.tensor([camera.focal[0] for camera in cameras_of(path, 1)])
    strains = torch.stack([strain(leg.camera, path.poses, focal) for leg in plan(path, 1)])
    assert strains.amin(0).max() < 1.5


def test_a_long_slide_has_no_seam(film, texture):
    # Each frame moves the plane by exactly 2 of its 48 pixels.
    frames, revealed = film(texture(32, 48), CameraPath.move("right", 1.25, 31, fov=53.1301))
    change = (frames[1:, :, :-2] - frames[:-1, :, 2:]).abs().mean((1, 2, 3))
    assert change.max() < 0.01
    assert revealed[-1].min() > 0.9 and frames[-1].diff(dim=0).abs().mean() > 0.01


def test_a_full_turn_closes(film, texture):
    photo = texture(24, 32)
    frames, _ = film(photo, CameraPath.move("pan_right", 360, frames=5), size=(64, 48))
    assert (frames[-1] - frames[0]).abs().max() < 0.01
    assert frames[2].mean(-1).min() > 0.1 and not torch.allclose(frames[2], frames[0], atol=0.05)
