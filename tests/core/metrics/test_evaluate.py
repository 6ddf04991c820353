import math
import os
from itertools import islice

import av
import numpy as np
import pytest
import torch
from PIL import Image

from camvig_core import CameraPath, CamViGError
from camvig_core.camera.compose import ping_pong, together
from camvig_core.camera.formats import read_views
from camvig_core.metrics.evaluate import evaluate, grey_frames
from camvig_core.metrics.obedience import judge


def move(name, amount=None, frames=4, **options):
    return CameraPath.move(name, amount, frames, **options)


def judged(video, path):
    return judge(grey_frames(video), path, video.shape[2] / video.shape[1])


def assert_passes_only_as_filmed(video, path, degrees):
    result = judged(video, path)
    assert result.verdict == "obeyed", result.reason
    assert result.direction_agreement > 0.95 and result.rotation_error < degrees
    backwards, frozen = list(range(len(video)))[::-1], [0] * len(video)
    assert judged(video[backwards], path).verdict == "disobeyed"
    assert judged(video[frozen], path).verdict == "disobeyed"


@pytest.mark.parametrize(
    "name", ["right", "up", "forward", "pan_left", "roll_cw", "orbit_up", "zoom_in"]
)
def test_layered_scene_passes_but_not_reversed_or_frozen(film_layers, name):
    assert_passes_only_as_filmed(film_layers(move(name)), move(name), degrees=0.3)


@pytest.mark.parametrize("size", [(256, 160), (128, 128), (144, 256)])
def test_a_turn_does_not_pass_for_a_slide_nor_a_slide_for_a_turn(film_layers, size):
    slide, turn = move("right", 0.1), move("pan_right", 5.7)
    for asked, given, words in ((slide, turn, "panned right"), (turn, slide, "slid right")):
        result = judged(film_layers(given, size), asked)
        assert result.verdict == "disobeyed" and f"camera {words}" in result.reason
        assert result.rotation_error == pytest.approx(5.7, abs=0.4)


@pytest.mark.parametrize(
    ("name", "opposite"), [("right", "left"), ("pan_left", "pan_right"), ("orbit_up", "orbit_down")]
)
@pytest.mark.parametrize(("size", "crop"), [((144, 256), 3), ((256, 160), 1.3)])
def test_a_video_of_the_pictures_middle_obeys(film_layers, name, opposite, size, crop):
    video = film_layers(move(name).zoomed(crop), size)
    assert judged(video, move(name)).verdict == "obeyed"
    assert judged(video, move(opposite)).verdict == "disobeyed"


def test_a_crop_is_reported_and_excuses_only_what_it_could_cause(film_layers):
    narrow = film_layers(move("pan_left").zoomed(3), (144, 256))
    assert "enlarged 3.0 times" in evaluate(narrow, move("pan_left")).report
    assert judged(film_layers(move("right", 0.12)), move("right", 0.04)).verdict == "partly"
    wide_turn = film_layers(move("pan_right", 14), (144, 256))
    assert judged(wide_turn, move("pan_right", 5)).verdict == "partly"
    assert judged(wide_turn, move("right")).verdict == "disobeyed"


def test_zooms_and_dollies_are_told_apart(film_layers):
    assert judged(film_layers(move("forward", 0.2)), move("zoom_in")).verdict == "disobeyed"
    vertigo = film_layers(move("dolly_zoom"))
    assert judged(vertigo, move("dolly_zoom")).verdict == "obeyed"
    for wrong in (vertigo[[0, 0, 0, 0]], film_layers(move("zoom_in"))):
        assert judged(wrong, move("dolly_zoom")).verdict != "obeyed"


def test_a_dolly_zoom_passes_with_a_caveat_and_its_opposite_does_not(film_layers):
    path, push = move("dolly_zoom"), together(move("forward"), move("zoom_in"))
    video = film_layers(path)
    assert "a guess" in evaluate(video, path).report
    assert "opposite dolly zoom" in evaluate(video.flip(0), path).report
    assert "a guess" not in evaluate(film_layers(push), push).report
    assert judged(film_layers(push).flip(1), push).verdict == "obeyed"


@pytest.mark.parametrize(("travel", "zoom"), [("forward", "zoom_in"), ("backward", "zoom_out")])
def test_a_push_that_goes_with_a_zoom_is_not_taken_for_more_zoom(film_layers, travel, zoom):
    both = together(move(travel), move(zoom))
    assert_passes_only_as_filmed(film_layers(both), both, degrees=0.5)
    assert judged(film_layers(move(zoom)), both).verdict != "obeyed"


def test_grey_frames_are_judged_and_other_ranges_refused(film_layers):
    video = film_layers(move("right", frames=2))
    assert evaluate(video[..., :1].half(), move("right")).verdict == "obeyed"
    for scaled in (255 * video, (255 * video).numpy(), 2 * video - 1):
        with pytest.raises(CamViGError, match=r"reference's values must lie in 0\.\.1"):
            evaluate(video, reference=scaled)


def test_parallax_tells_a_scene_from_a_postcard(film_layers):
    path = move("right")
    card = evaluate(film_layers(path, flat=True), path)
    assert card.numbers["parallax"] < 0.05 and "flat" in card.report.splitlines()[-1]
    assert judged(film_layers(path), path).parallax > 0.4


def test_wrong_amounts_and_missing_parts_are_partly_obeyed(film_layers):
    slide = film_layers(move("right", 0.1))
    slow = judged(slide, move("right", 0.3))
    assert slow.verdict == "partly" and slow.speed == pytest.approx(1 / 3, rel=0.1)
    rolled = together(move("right", 0.1), move("roll_cw", 3))
    assert "not its turn" in judged(slide, rolled).reason


def test_travel_in_a_files_units_is_judged_by_shape(film_layers):
    huge = CameraPath.from_arrays(*move("right", 80).arrays(), file_units=True)
    assert judged(film_layers(move("right", 0.04)), huge).verdict == "obeyed"
    assert judged(film_layers(move("pan_right", 3)), huge).verdict == "disobeyed"


def test_a_path_that_ends_where_it_began_is_judged_on_the_way(film_layers):
    right, left = (ping_pong(move(name), 6) for name in ("right", "left"))
    assert judged(film_layers(right), right).verdict == "obeyed"
    assert judged(film_layers(left), right).verdict == "disobeyed"


def test_still(film_layers):
    assert judged(film_layers(move("still")), move("still")).verdict == "obeyed"
    assert judged(film_layers(move("tilt_up", 2)), move("still")).verdict == "disobeyed"


def test_blank_grainy_and_striped_videos_have_too_little_texture():
    grain = 0.5 + 0.01 * torch.randn(3, 96, 128, 3, generator=torch.Generator().manual_seed(0))
    stripes = (torch.arange(128) % 16 < 8).float()[:, None].expand(3, 96, 128, 3)
    for video in (torch.zeros(3, 96, 128, 3), grain, stripes):
        result = evaluate(video, move("right"))
        assert result.verdict == "unclear" and "too little texture" in result.report
        assert math.isnan(result.numbers["direction_agreement"])


def test_drifting_exposure_is_not_motion(film_layers):
    video = film_layers(move("right")) * torch.tensor([1, 0.85, 1.1, 0.9])[:, None, None, None]
    result = judged(video, move("right"))
    assert result.verdict == "obeyed" and result.rotation_error < 0.3


def test_a_cut_is_named(film_layers):
    video = film_layers(move("right"))
    video[2:] = video[2:].flip(1, 2)
    assert "into frame 2" in judged(video, move("right")).reason


def test_report_numbers_and_pictures(film_layers):
    video, seen = film_layers(move("right")), []
    result = evaluate(video, move("right", frames=49), video, lambda *step: seen.append(step))
    assert result.verdict == "obeyed" and "49 poses" in result.report
    assert result.numbers["total_flow_mse"] == 0 and seen == [(n + 1, 9) for n in range(9)]
    alone = evaluate(video, reference=video[[0, 0]])
    assert alone.verdict is None and alone.numbers["total_flow_mse"] > 30
    for picture in (result.plot, result.flow_picture, alone.plot):
        assert picture.shape[2] == 3 and picture.max() <= 1 and picture.std() > 0.02


@pytest.mark.parametrize(
    ("shape", "words"),
    [((1, 64, 64, 3), "2 to"), ((3, 8, 64, 3), "too small"), ((64, 64, 3), "T, H, W")],
)
def test_refusals(shape, words):
    with pytest.raises(CamViGError, match=words):
        evaluate(torch.zeros(shape), move("right"))


@pytest.mark.parametrize("index", range(0, 28, 1 if "CAMVIG_ALL_PHOTOS" in os.environ else 9))
def test_real_photos_with_measured_depth(shared_data, film_photo, index):
    file = sorted((shared_data / "depth").glob("*.jpg"))[index]
    names = [
        "right",
        "up",
        "forward",
        "orbit_left",
        "backward",
        "pan_left",
        "zoom_in",
        "orbit_down",
    ]
    path, turn = move(names[index % 8], frames=5), move("pan_right", 5.7)
    assert_passes_only_as_filmed(film_photo(file, path), path, degrees=1)
    assert judged(film_photo(file, turn), move("right")).verdict == "disobeyed"


def test_most_reversed_dolly_zooms_of_real_photos_are_caught(shared_data, film_photo):
    path = move("dolly_zoom", frames=5)
    files = sorted((shared_data / "depth").glob("*.jpg"))
    videos = [film_photo(file, path) for file in files]
    assert all(judged(video, path).verdict == "obeyed" for video in videos)
    passed = sum(judged(video[[4, 3, 2, 1, 0]], path).verdict == "obeyed" for video in videos)
    assert passed <= len(files) / 4


@pytest.mark.parametrize(("capture", "count"), [("fern", 5), ("fox", 8)])
def test_real_captures(shared_data, capture, count):
    folder = shared_data / "captures" / capture
    video = np.stack([Image.open(view.image) for view in read_views(folder)[:count]])
    whole = CameraPath.load(folder)
    path = CameraPath(whole.poses[:count], whole.fov[:count], file_units=True)
    assert_passes_only_as_filmed(video, path, degrees=0.5)


@pytest.mark.parametrize("name", ["bottle", "car", "one-by-one-person"])
def test_things_that_move_before_a_fixed_camera_are_not_a_camera_move(shared_data, name):
    with av.open(str(shared_data / "videos" / f"intel_{name}-detection.mp4")) as container:
        chosen = islice(container.decode(video=0), 60, 90, 3)
        video = np.stack([frame.to_ndarray(format="rgb24") for frame in chosen])
    assert np.abs(video[0].astype(int) - video[-1]).max() > 50
    assert judged(video, move("still", frames=10)).verdict == "obeyed"
    assert judged(video, move("right", frames=10)).verdict == "disobeyed"
