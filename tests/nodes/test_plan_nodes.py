import pytest
import torch


@pytest.fixture(scope="module")
def small(photo):
    return photo[None, ::5, ::5]


@pytest.fixture(scope="module")
def scene(run, model, small):
    return run("BuildScene", model=model, photo=small).scene[0]


def test_a_reel_takes_its_shape_from_the_path_and_its_place_from_the_mask(run, model, small):
    mask = torch.zeros(1, 80, 120)
    mask[:, 30:50, 80:100] = 1
    shape = run("Shape", subject_mask=mask).shape
    given = {"model": model, "photo": small, "shape": shape}
    (path,) = run("Framing", preset="push_in", aspect="1:2", duration=0.125, **given).path
    (frames,) = run("Generate", path=path, **given).frames
    assert frames.shape == (3, 80, 40, 3)
    misses = [(frames[0] - small[0, :, left : left + 40]).abs().mean() for left in range(81)]
    assert torch.tensor(misses).argmin() == pytest.approx(70, abs=2)


def test_a_move_a_wired_path_and_a_picked_point_are_framed(run, scene, small, path):
    aim = run("PickPoint", photo=small, x=0.2).pivot
    (move,) = run("Framing", preset="forward", scene=scene, aim=aim).path
    assert 0.075 <= move.poses[-1, 2, 3] <= 0.151 and move.poses[-1, 0, 3] < -0.02
    (centred,) = run("Framing", path=path, centred=True, scene=scene).path
    assert centred.poses[:, 0, 3].tolist() == pytest.approx([-0.05, -0.025, 0, 0.025, 0.05])
    assert centred.fov[0] < 52


def test_ken_burns_travels_only_for_parallax(run, scene):
    deep, flat = (run("KenBurns", scene=scene, parallax=on).path[0] for on in (True, False))
    assert deep.poses[-1, 2, 3] > 0.05 and not flat.poses[:, :3, 3].any() and len(flat) == 96
    assert flat.fov[-1] < deep.fov[-1] < 55


def test_what_cannot_be_framed_is_refused_before_the_model_runs(run, small, scene):
    for given, words in (
        ({"photo": small, "aspect": "tall"}, "9:16"),
        ({"photo": small, "centred": True}, "Drop centred"),
        ({"photo": small, "scene": scene}, "or else a scene"),
    ):
        with pytest.raises(ValueError, match=words):
            run("Framing", model=object(), **given)


def test_wan_starts_from_the_first_frame_of_a_path_that_leaves_the_photo(run, scene, small):
    wan, plan = {"width": 32, "height": 32, "length": 1, "photo": small}, {"duration": 0.1}
    for settings in {"preset": "orbit"}, {"preset": "still", "aspect": "1:2"}:
        (path,) = run("Framing", scene=scene, **plan, **settings).path
        with pytest.raises(ValueError, match="does not start at the photo"):
            run("WanCamera", path=path, **wan)
    (frames,) = run("RenderScene", scene=scene, path=path).frames
    assert torch.equal(run("WanCamera", path=path, frames=frames, **wan).start_image, frames[:1])
    (path,) = run("Framing", scene=scene, **plan, preset="forward", crop=False).path
    assert torch.equal(run("WanCamera", path=path, **wan).start_image, small)


def test_each_photo_of_a_batch_gets_its_own_path_even_through_another_node(run, model, small):
    photos, masks = torch.cat([small, 1 - small])[:, ::2, ::2], torch.zeros(2, 40, 60)
    masks[0, 15:25, 5:15] = masks[1, 15:25, 45:55] = 1
    given = {"model": model, "photo": photos, "shape": run("Shape", subject_mask=masks).shape}
    left, right = run("Framing", preset="push_in", duration=0.1, **given).path
    assert left.poses[-1, 0, 3] < 0 < right.poses[-1, 0, 3]
    longer = run("CameraPath", previous=right, frames=2).path
    (frames,) = run("Generate", path=longer, **given).frames
    assert (frames[0] - photos[1]).abs().mean() < 0.03
    with pytest.raises(ValueError, match="framed for 2 photos"):
        run("Generate", path=left, model=model, photo=photos[[0, 1, 1]])
