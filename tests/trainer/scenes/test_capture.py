import json
import shutil

import cv2
import numpy as np
import pytest
import torch
from PIL import Image, ImageOps
from scipy.spatial.transform import Rotation

from camvig_core.camera.formats import Lens, PosedView
from camvig_core.errors import CamViGError
from camvig_trainer.scenes.capture import CaptureSource
from camvig_trainer.scenes.field.fit import _Pixels
from camvig_trainer.scenes.field.landmarks import find_landmarks
from camvig_trainer.scenes.field.photos import load_photo, pixel_rays, read_capture
from camvig_trainer.scenes.survey import Survey, SurveyedScene


@pytest.fixture
def copy(capture, tmp_path):
    return shutil.copytree(capture, tmp_path / "copy")


def edit(folder, change):
    document = json.loads((folder / "transforms.json").read_text())
    change(document)
    (folder / "transforms.json").write_text(json.dumps(document))


def as_colmap(folder, truth):
    (folder / "transforms.json").unlink()
    (model := folder / "sparse/0").mkdir(parents=True)
    (model / "cameras.txt").write_text("1 SIMPLE_PINHOLE 960 960 768 480 480\n")
    with (model / "images.txt").open("w") as file:
        for number, pose in enumerate(np.linalg.inv(truth.cameras)):
            turn = Rotation.from_matrix(pose[:3, :3]).as_quat()[[3, 0, 1, 2]]
            print(number + 1, *turn, *pose[:3, 3], 1, f"{number:04}.png\n", file=file)


def tagged(picture, file, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    picture.save(file, exif=exif)
    return file


@pytest.mark.parametrize(
    ("model", "distortion"),
    [("pinhole", (0.06, -0.08, -0.001, 0.002)), ("fisheye", (0.03, -0.01, 0.0, 0.0))],
)
def test_rays_go_back_through_the_lens_to_their_pixels(model, distortion):
    lens = Lens(540, 960, 688, 680, 277, 483, distortion, model)
    rays = pixel_rays(lens, 27, 48).reshape(-1, 1, 3).astype(float)
    project = cv2.fisheye.projectPoints if model == "fisheye" else cv2.projectPoints
    pixels = project(rays, np.zeros(3), np.zeros(3), lens.matrix(27, 48), np.array(distortion))[0]
    assert pixels.reshape(48, 27, 2) == pytest.approx(np.indices((27, 48)).T + 0.5, abs=0.01)


def test_the_synthetic_dialect_with_transparency(tmp_path):
    (tmp_path / "train").mkdir()
    frames = []
    for number in range(4):
        Image.new("RGBA", (800, 800), (9, 9, 9, 0)).save(tmp_path / f"train/r_{number}.png")
        pose = np.eye(4) + number * np.eye(4, k=3)
        frames.append({"file_path": f"./train/r_{number}", "transform_matrix": pose.tolist()})
    document = {"camera_angle_x": 0.6911112, "frames": frames}
    (tmp_path / "transforms_train.json").write_text(json.dumps(document))
    photo = load_photo(read_capture(tmp_path)[0], 100)
    assert -396 * photo.rays[0, 0, 2] / photo.rays[0, 0, 0] == pytest.approx(1111.11, abs=0.01)
    assert (photo.rgba == (255, 255, 255, 0)).all()


@pytest.mark.parametrize(("lens_size", "shape"), [((40, 20), (20, 40)), ((20, 40), (40, 20))])
def test_a_phone_photo_is_turned_only_if_its_lens_was(tmp_path, lens_size, shape):
    tagged(Image.new("RGB", (40, 20)), tmp_path / "a.jpg", 6)
    view = PosedView("a", np.eye(4), Lens(*lens_size, 30, 30, 10, 10), tmp_path / "a.jpg")
    assert load_photo(view, 64).rgba.shape[:2] == shape


@pytest.mark.parametrize(
    "spoil",
    [
        lambda file: file.unlink(),
        lambda file: file.write_bytes(file.read_bytes()[:900]),
        lambda file: file.write_text("not a picture"),
        lambda file: Image.new("RGB", (96, 50)).save(file),
    ],
)
def test_a_bad_photo_is_named_before_any_fitting(copy, spoil):
    spoil(copy / "images/0005.png")
    with pytest.raises(CamViGError, match=r"0005\.png"):
        CaptureSource(path=str(copy)).check()


@pytest.mark.parametrize(
    "factors", [(1, 1, 1, 1e5), (-1, 1, 1, 1), (0, 0, 0, 0), (np.nan, 1, 1, 1), (3, 1, 1, 1)]
)
def test_a_bad_pose_is_named_before_any_fitting(copy, factors):
    def spoil(document):
        frame = document["frames"][5]
        frame["transform_matrix"] = (np.array(frame["transform_matrix"]) * factors).tolist()

    edit(copy, spoil)
    with pytest.raises(CamViGError, match=r"0005\.png"):
        CaptureSource(path=str(copy)).check()


def test_a_capture_with_no_lens_is_refused(copy):
    edit(copy, lambda document: [document.pop(key) for key in ("fl_x", "fl_y")])
    with pytest.raises(CamViGError, match=r"No focal length for images/0000\.png.* 7 more"):
        CaptureSource(path=str(copy)).check()


def test_a_colmap_model_gives_the_same_rays(copy, truth):
    expected = load_photo(read_capture(copy)[3], 24)
    as_colmap(copy, truth)
    photo = load_photo(read_capture(copy)[3], 24)
    assert (photo.rgba == expected.rgba).all() and photo.origin == pytest.approx(expected.origin)
    assert photo.in_world(photo.rays) == pytest.approx(expected.in_world(expected.rays), abs=1e-5)


def test_ferns_two_pose_files_give_the_same_rays(shared_data):
    first, second = (
        load_photo(read_capture(shared_data / "captures/fern" / name)[7], 24)
        for name in ("transforms.json", "poses_bounds.npy")
    )
    assert (first.rgba == second.rgba).all()
    assert first.in_world(first.rays) == pytest.approx(second.in_world(second.rays), abs=1e-4)


def test_a_resumed_build_remakes_the_same_clip_without_fitting_again(fitted):
    source, folder = fitted
    fitted_at = (folder / "field.safetensors").stat().st_mtime_ns
    data = source.build(folder, 0)
    clip, held_out = data.train[0][0], data.held_out[0][0]
    assert clip.poses.shape == (17, 4, 4) and not torch.equal(clip.photo, held_out.photo)
    data.train[0].files[0].unlink()
    assert torch.equal(source.build(folder, 0).train[0][0].frames, clip.frames)
    assert (folder / "field.safetensors").stat().st_mtime_ns == fitted_at


def test_a_16_bit_grey_photo_keeps_its_greys(tmp_path):
    Image.fromarray(np.full((20, 40), 100 * 257, np.uint16)).save(tmp_path / "a.png")
    view = PosedView("a", np.eye(4), Lens(40, 20, 30, 30, 10, 10), tmp_path / "a.png")
    assert (load_photo(view, 64).rgba == (100, 100, 100, 255)).all()


def test_a_turned_photo_with_damaged_exif_is_named(tmp_path):
    Image.new("RGB", (40, 20)).save(tmp_path / "a.png", exif=b"Exif\0\0not a TIFF header")
    view = PosedView("a", np.eye(4), Lens(20, 40, 30, 30, 10, 10), tmp_path / "a.png")
    with pytest.raises(CamViGError, match=r"a\.png"):
        load_photo(view, 64)


@pytest.mark.parametrize("orientation", [1, 3, 6, 8])
def test_clips_start_the_way_up_that_a_viewer_shows_the_photo(truth, tmp_path, orientation):
    lens, focal = Lens(48, 24, 36, 36, 24, 12), np.array([0.75, 1.5])
    stored = (255 * truth.render(truth.cameras[0], focal, 48).rgb).astype(np.uint8)
    file = tagged(Image.fromarray(stored).resize((48, 24)), tmp_path / "a.png", orientation)
    survey = Survey.of(truth.render_all, [PosedView("", c, lens, file) for c in truth.cameras])
    with Image.open(file) as photo:
        shown = np.array(ImageOps.exif_transpose(photo).resize((48, 48))) / 255
    upright = survey.upright(0)
    assert np.abs(truth.render(*vars(upright).values(), 48).rgb - shown).mean() < 0.1
    start = SurveyedScene(truth.render_all, survey, [0]).start(np.random.default_rng(0))
    assert start.world_from_camera[:3, 1] @ upright.world_from_camera[:3, 1] > 0.9


def test_a_photo_that_was_posed_upright_is_not_turned_again(truth, tmp_path):
    file = tagged(Image.new("RGB", (48, 24)), tmp_path / "a.jpg", 6)
    views = [PosedView("", c, Lens(24, 48, 36, 36, 12, 24), file) for c in truth.cameras]
    assert not Survey.of(truth.render_all, views).turns.any()


def test_a_masked_passer_by_reaches_neither_the_fit_nor_the_clips(copy, truth):
    kept = np.ones((96, 96), bool)
    kept[21:75, 33:63] = False
    Image.fromarray(kept).save(copy / "mask.png")
    edit(copy, lambda document: [each.update(mask_path="mask.png") for each in document["frames"]])
    for file in (copy / "images").iterdir():
        pixels = np.array(Image.open(file))
        Image.fromarray(np.where(kept[..., None], pixels, np.uint8([255, 0, 255]))).save(file)
    views = read_capture(copy)
    photos = [load_photo(view, 96) for view in views]
    colours = _Pixels(photos, find_landmarks(photos), 0).rgba
    assert (
        len(colours) == 12 * kept.sum()
        and (colours[:, :3] != torch.tensor([255, 0, 255])).any(1).all()
    )
    # What every photo masks was never observed, so no clip may show it.
    still, lens = np.stack([np.eye(4)] * 2), np.full((2, 2), 1.1)
    for capture, allowed in ((views, False), (truth.views(), True)):
        scene = SurveyedScene(truth.render_all, Survey.of(truth.render_all, capture), [0])
        assert scene.allows(still, lens) == allowed


@pytest.mark.parametrize(
    ("name", "kept", "ignored"),
    [
        ("masks/0003.png.png", np.uint8(255), np.uint8(0)),
        ("masks/0003.png", np.uint8(1), np.uint8(0)),
        ("masks/0003.png", np.uint16(65535), np.uint16(0)),
        ("masks/0003.png", np.uint8([255] * 4), np.uint8([255, 255, 255, 0])),
        ("masks/0003.jpg", np.uint8(255), np.uint8(0)),
        ("images/dynamic_mask_0003.png", np.uint8(0), np.uint8(255)),
    ],
)
def test_masks_are_found_and_read_as_each_tool_saves_them(copy, truth, name, kept, ignored):
    if name.startswith("masks"):
        as_colmap(copy, truth)
        (copy / "masks").mkdir()
    Image.fromarray(np.array([[ignored] * 49 + [kept] * 143] * 192)).save(copy / name)
    masked, other = (load_photo(view, 24) for view in read_capture(copy)[3:5])
    assert (masked.valid == (np.arange(24) >= 7)).all() and other.valid.all()


@pytest.mark.parametrize(("lens_size", "mask_size"), [((40, 20), (20, 40)), ((20, 40), (40, 20))])
def test_a_mask_in_the_photos_other_orientation_is_turned(tmp_path, lens_size, mask_size):
    stored = Image.new("L", (40, 20), 255)
    stored.paste(0, (0, 0, 10, 10))
    mask = stored if mask_size == stored.size else stored.rotate(-90, expand=True)
    mask.save(tmp_path / "mask.png")
    file, lens = tagged(stored, tmp_path / "a.png", 6), Lens(*lens_size, 30, 30, 10, 10)
    photo = load_photo(PosedView("a", np.eye(4), lens, file, mask_file=tmp_path / "mask.png"), 64)
    assert (photo.valid == (photo.rgba[..., 0] > 0)).all()


@pytest.mark.parametrize("size", [None, (96, 50)])
def test_a_missing_or_misshapen_mask_is_named_before_any_fitting(copy, size):
    edit(copy, lambda document: document["frames"][5].update(mask_path="five.png"))
    if size:
        Image.new("L", size).save(copy / "five.png")
    with pytest.raises(CamViGError, match=r"mask .*five\.png"):
        CaptureSource(path=str(copy)).check()
