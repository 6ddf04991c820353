import pytest
import torch


@pytest.fixture
def scene(small_scene):
    return small_scene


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


def test_a_preset_zooms_out_for_its_subject_though_crop_is_on(run, model, small):
    mask = torch.zeros(1, 80, 120)
    mask[:, 1:-1, 30:90] = 1
    given = {"model": model, "photo": small, "shape": run("Shape", subject_mask=mask).shape}
    (path,) = run("Framing", preset="push_in", crop=True, duration=0.125, **given).path
    assert path.fov[0] > 55.5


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


@pytest.mark.parametrize("node", ["Framing", "CameraPath"])
def test_a_narrow_size_keeps_the_aimed_point_in_view(run, model, scene, small, node):
    aim = run("PickPoint", photo=small, x=0.85).pivot
    if node == "Framing":
        (path,) = run(node, preset="forward", duration=0.1, scene=scene, aim=aim).path
    else:
        path = run(node, frames=2, pivot=aim).path
    for made in (
        run("Generate", model=model, photo=small, path=path, width=40, height=80),
        run("RenderScene", scene=scene, path=path, width=40, height=80),
    ):
        first = made.frames[0][0]
        misses = [(first - small[0, :, left : left + 40]).abs().mean() for left in range(81)]
        assert torch.tensor(misses).argmin() == pytest.approx(80, abs=2)


def test_the_path_output_draws_the_same_cropped_frames_again(run, scene, path):
    made = run("RenderScene", scene=scene, path=path, width=60, height=40, crop=True)
    (again,) = run("RenderScene", scene=scene, path=made.path[0], width=60).frames
    assert (again - made.frames[0]).abs().mean() < 0.005
    assert made.path[0].fov[0] < path.fov[0] - 2


def test_the_paths_frame_rate_reaches_the_video_even_through_a_chain(run, scene):
    (framed,) = run("Framing", scene=scene, preset="push_in", duration=0.1, fps=29.97).path
    chained = run("CameraPath", previous=framed, move="still", frames=2, fps=12).path
    for path, fps in (chained, 29.97), (run("CameraPath", frames=2, fps=12).path, 12):
        made = run("RenderScene", scene=scene, path=path, width=16)
        assert made.video[0].images is made.frames[0]
        assert float(made.video[0].frame_rate) == pytest.approx(fps)


def test_photo_to_video_is_framing_and_generate_for_each_photo(run, model, small):
    settings = {"preset": "push_in", "duration": 0.25, "fps": 12, "aspect": "1:2"}
    made = run(
        "PhotoToVideo", photo=small.repeat(2, 1, 1, 1), model=model, long_side=48, **settings
    )
    (path,) = run("Framing", model=model, photo=small, **settings).path
    (frames,) = run("Generate", model=model, photo=small, path=path, height=48).frames
    assert made.video[0].images.equal(frames) and made.video[1].frame_rate == 12
    first, _ = made.ui["camvig_report"]
    assert first.startswith("3 frames of 24x48 at 12 fps. The move is 0.")
