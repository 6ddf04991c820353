import json
import re
import struct
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy.spatial.transform import Rotation
from torch.testing import assert_close

from camvig_core import CameraPath, CamViGError
from camvig_core.camera.formats import SAVE_FORMATS, read_views
from camvig_core.camera.formats.chan import ROTATION_ORDERS
from camvig_core.camera.keyframes import from_keyframes
from camvig_core.camera.poses import assemble

EYE = np.eye(4).tolist()
ROW = "0 0.5 0.9 0.5 0.5 0 0 1 0 0 0 0 1 0 0 0 0 1 0"
CAMERAS_TXT = "# list\n7 SIMPLE_RADIAL 640 480 320 320 240 0.1\n"
IMAGES_TXT = (
    "2 1 0 0 0 -1 0 0 7 my 10.png\n\n1 1 0 0 0 0 0 0 7 my 9.png\n1.5 2.5 -1 3 4 5 6 7 8 9 1 2\n"
)


def wander(seed=0, frames=4):
    rng = np.random.default_rng(seed)
    turns = Rotation.from_rotvec(rng.normal(size=(frames, 3))).as_matrix()
    poses = assemble(turns, rng.normal(size=(frames, 3)))
    return CameraPath.from_arrays(poses, rng.uniform(20, 100, frames))


def assert_same(path, other):
    assert_close((path.poses, path.fov), (other.poses, other.fov), atol=1e-4, rtol=0)


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        if not isinstance(content, str | bytes):
            content = json.dumps(content)
        (file := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return file

    return write


def colmap_binary():
    cameras = struct.pack("<QIiQQ4d", 1, 7, 2, 640, 480, 320, 320, 240, 0.1)
    images = struct.pack("<Q", 2)
    for name, x in ((b"my 10.png", -1), (b"my 9.png", 0)):
        images += struct.pack("<I7dI", 1, 1, 0, 0, 0, x, 0, 0, 7) + name + b"\0"
        images += struct.pack("<QddQ", 1, 1.5, 2.5, 3)
    return cameras, images


@pytest.mark.filterwarnings("ignore:.*(fisheye|rig)")
def test_files_of_real_tools_read_as_expected(shared_data):
    folder = shared_data / "cameras"
    expected = json.loads((folder / "expected.json").read_text())
    cases = [(name, None, facts) for name, facts in expected.items() if "n_poses" in facts]
    several = "recammaster/recammaster.json"
    cases += [(several, camera, facts) for camera, facts in expected[several].items()]
    assert len(cases) == 20
    for name, camera, facts in cases:
        path = CameraPath.load(folder / name, camera=camera, fov=33)
        if "t265" in name:  # a stereo rig, of which a path follows one camera
            assert len(path) == facts["n_poses"] // 2
            poses = [view.world_from_camera for view in read_views(folder / name)]
            path = CameraPath.from_arrays(poses, 33, file_units=True)
        assert len(path) == facts["n_poses"] and path.file_units, name
        assert float(path.fov[0]) == pytest.approx(facts["hfov_deg"] or 33, abs=0.02), name
        for key, column in (("right", 0), ("forward", 2), ("position", 3)):
            assert np.allclose(path.poses[-1, :3, column], facts[f"last_{key}"], atol=1e-3), name
            if middle := facts.get("middle"):
                assert np.allclose(path.poses[middle["index"], :3, column], middle[key], atol=1e-3)


def test_llff_agrees_with_the_same_captures_transforms(shared_data):
    fern = shared_data / "captures" / "fern"
    assert_same(CameraPath.load(fern / "poses_bounds.npy"), CameraPath.load(fern))
    for one, other in zip(read_views(fern / "poses_bounds.npy"), read_views(fern), strict=True):
        assert one.image == other.image and one.depth_range == pytest.approx(other.depth_range)
        assert np.allclose(one.lens.matrix(504, 378), other.lens.matrix(504, 378))


@given(
    st.sampled_from(list(SAVE_FORMATS)),
    st.integers(0, 999),
    st.sampled_from([(1280, 720), (600, 900), (2100, 900)]),
    st.sampled_from(ROTATION_ORDERS),
)
def test_every_saved_format_round_trips(tmp_path_factory, format, seed, size, order):
    path, file = wander(seed), tmp_path_factory.getbasetemp() / f"path{SAVE_FORMATS[format]}"
    path.save(file, format, size=size, rotation_order=order)
    for back in CameraPath.load(file), CameraPath.load(file, aspect=1, rotation_order=order):
        assert_same(back.fitted(), path)
    replace(path, file_units=True).save(file, format)
    assert CameraPath.load(file).file_units


def test_cameractrl_text_suits_its_strict_loaders(tmp_path):
    wander().save(tmp_path / "a.txt")
    rows = (tmp_path / "a.txt").read_text().split("\n")[1:]
    assert np.array([row.split(" ") for row in rows], float).shape == (4, 19)


def test_a_chans_note_is_a_line_that_nuke_and_blender_skip(tmp_path):
    wander().save(file := tmp_path / "a.chan", rotation_order="Blender")
    words = file.read_text().splitlines()[0].split()
    assert words[0] == "#" and len(words) < 4
    with pytest.raises(CamViGError, match=r"saved with the order XYZ.*`rotation_order`"):
        CameraPath.load(file, rotation_order="Nuke")


def test_an_older_cameractrl_header_still_gives_its_aspect(write):
    path = CameraPath.load(write("a.txt", f"CamViG path for aspect 0.9\n{ROW}"))
    assert path.file_units and float(path.fov) == pytest.approx(53.13, abs=0.01)


def test_a_full_disk_spoils_nothing(write, monkeypatch):
    file = write("a.json", "old")

    def full(draft, data):
        draft.write_text("half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", full)
    with pytest.raises(CamViGError, match="No space"):
        wander().save(file)
    assert list(file.parent.iterdir()) == [file] and file.read_text() == "old"


RESAVED = {
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n") + "\r\n\r\n",
    "titles": lambda text: "Take 2\n\n# notes\n" + text.replace("\n", "\n\n"),
    "aligned": lambda text: re.sub("[ \t]", "   ", text),
    "commas": lambda text: re.sub("[ \t]", ",", text) + "\n,,,",
    "spaced commas": lambda text: re.sub("[ \t]", ", ", text),
    "european": lambda text: re.sub("[ \t]", ";", text).replace(".", ","),
    "quoted": lambda text: re.sub("[ \t]", ",", re.sub(r"(\S+)", r'"\1"', text)),
    "quoted decimal commas": lambda text: re.sub(
        "[ \t]", ",", re.sub(r"(\S+)\.(\S+)", r'"\1,\2"', text)
    ),
}


@pytest.mark.parametrize("suffix", [".txt", ".chan"])
@pytest.mark.parametrize("how", RESAVED)
def test_tables_as_people_resave_them(tmp_path, write, suffix, how):
    wander().save(clean := tmp_path / f"clean{suffix}")
    resaved = write(f"RESAVED{suffix.upper()}", RESAVED[how](clean.read_text()))
    assert_same(CameraPath.load(resaved).fitted(), wander())


def test_a_missing_header_loses_no_pose(write):
    assert len(CameraPath.load(write("cameras.txt", f"{ROW}\n{ROW}"))) == 2


def colmap_text(write, poses, digits=17, folder="."):
    seen = np.linalg.inv(poses)
    turns = Rotation.from_matrix(seen[:, :3, :3]).as_quat()[:, [3, 0, 1, 2]]
    rows = np.column_stack([turns, seen[:, :3, 3]]).round(digits).tolist()
    write(f"{folder}/cameras.txt", CAMERAS_TXT)
    lines = (f"{n} {' '.join(map(str, row))} 7 images/{n}.png\n\n" for n, row in enumerate(rows))
    return write(f"{folder}/images.txt", "".join(lines))


@pytest.mark.parametrize("digits", [4, 6, 17])
@pytest.mark.parametrize("seed", range(4))
def test_rounding_does_not_make_a_pan_travel_nor_hide_a_small_slide(write, digits, seed):
    world = wander(seed).arrays()[0][-1]
    for name, amount, travel in ("pan_left", 20, 0), ("right", 0.01, 0.15):
        poses = world @ CameraPath.move(name, amount, frames=9).arrays()[0]
        rows = np.linalg.inv(poses)[:, :3].reshape(-1, 12).round(digits)
        for file in write("a.json", rows.tolist()), colmap_text(write, poses, digits):
            reach = CameraPath.load(file).fitted().poses[:, :3, 3].norm(dim=1).max()
            assert reach == pytest.approx(travel)


@pytest.mark.parametrize(("origin", "step", "travel"), [(0, 1e-8, 0), (3, 3e-7, 0), (4e6, 1, 0.15)])
def test_rounding_in_camera_to_world_files(write, origin, step, travel):
    poses = assemble(np.eye(3), [[origin, 0, 0], [origin + step, 0, 0]]).tolist()
    file = write("a.json", {"frames": [{"transform_matrix": pose} for pose in poses]})
    assert CameraPath.load(file).fitted().poses[1, 0, 3] == pytest.approx(travel)


def test_the_largest_of_a_projects_models_is_read_and_named(write, tmp_path):
    for folder, frames in ("0", 2), ("1", 12), ("2", 3):
        colmap_text(write, wander(frames=frames).arrays()[0], folder=f"sparse/{folder}")
    for source in tmp_path, tmp_path / "sparse":
        with pytest.warns(UserWarning, match="3 COLMAP models. Using 1, .* 12 images"):
            assert len(CameraPath.load(source)) == 12
    assert len(CameraPath.load(tmp_path / "sparse" / "0")) == 2


def test_photos_may_be_named_from_the_project(write, tmp_path):
    colmap_text(write, wander(frames=2).arrays()[0])
    photos = [write(f"images/{number}.png", b"") for number in range(2)]
    assert [view.image for view in read_views(tmp_path)] == photos


def test_3dgs_cameras(write, tmp_path):
    path = CameraPath.move("orbit_left", 40, frames=3, fov=90)
    lens = {"width": 640, "height": 480, "fx": 320, "fy": 320}
    cameras = [
        {"img_name": f"v{n}", "position": pose[:3, 3].tolist(), "rotation": pose[:3, :3].tolist()}
        for n, pose in enumerate(wander().arrays()[0][-1] @ path.arrays()[0], 9)
    ]
    write("cameras.json", [camera | lens for camera in cameras[::-1]])
    assert_same(CameraPath.load(tmp_path), path)
    photo = write("images/v9.JPG", b"")
    assert read_views(tmp_path)[0].image == photo


def test_one_choice_sets_a_chans_order_and_lens(write):
    angles = [10, 60, 20]
    ahead = Rotation.from_euler("xyz", angles, degrees=True).apply([0, 0, -1])
    rows = [[frame, *(frame * ahead), *angles, 26.991467] for frame in (1, 2)]
    file = write("a.chan", "\n".join(" ".join(map(str, row)) for row in rows))
    with pytest.raises(CamViGError, match=r"a\.chan: .*Set `rotation_order` to Nuke"):
        CameraPath.load(file)
    for choice, aspect, fov in ("XYZ", None, 39.6), ("blender", 1, 39.6), ("Blender", 2 / 3, 27):
        path = CameraPath.load(file, rotation_order=choice, aspect=aspect)
        assert path.poses[-1, :3, 3].tolist() == pytest.approx([0, 0, 1], abs=1e-5)
        assert float(path.fov[0]) == pytest.approx(fov, abs=0.02)
    assert float(CameraPath.load(file, rotation_order="Nuke").fov[0]) == pytest.approx(
        46.2, abs=0.02
    )


def test_nerfstudio_fov_is_vertical(write):
    frames = [{"camera_to_world": EYE, "fov": 50, "aspect": 1}]
    file = write("a.json", {"render_width": 1920, "render_height": 1080, "camera_path": frames})
    assert float(CameraPath.load(file).fov) == pytest.approx(79.317, abs=1e-3)


def test_chan_axes_orders_and_gaps(write):
    last = CameraPath.load(write("a.chan", "1 0 0 0 0 0 0 40\n2 1 2 -3 0 90 0 40")).poses[-1]
    assert np.allclose(last[:3, 2:].T, [[-1, 0, 0], [1, -2, 3]], atol=1e-6)
    file = write("b.chan", "1001 0 0 0 0 0 0\n1005 0 0 0 30 40 50")
    for order, forward in (("ZXY", (-0.557, -0.5, 0.663)), ("xyz", (-0.741, 0.105, 0.663))):
        path = CameraPath.load(file, rotation_order=order)
        assert len(path) == 5 and np.allclose(path.poses[-1, :3, 2], forward, atol=1e-3)


def test_colmap_text_and_binary_give_posed_photos(write, tmp_path):
    cameras, images = colmap_binary()
    models = {
        "binary": {"cameras.bin": cameras, "images.bin": images},
        "text": {"cameras.txt": CAMERAS_TXT, "images.txt": IMAGES_TXT},
        "edited": {"Cameras.txt": CAMERAS_TXT, "images.TXT": IMAGES_TXT.replace("\n\n", "\r\n")},
    }
    for kind, files in models.items():
        picture = write(f"{kind}/images/my 9.png", b"")
        for name, content in files.items():
            write(f"{kind}/sparse/0/{name}", content)
        first, second = read_views(tmp_path / kind)
        assert first.image == picture and second.image is None
        assert second.world_from_camera[0, 3] == 1 and first.lens.distortion == (0.1, 0, 0, 0)
        assert CameraPath.load(tmp_path / kind).fov.tolist() == [90, 90]


def test_a_fisheye_gives_its_poses_with_a_warning(write):
    write("cameras.txt", CAMERAS_TXT.replace("RADIAL", "RADIAL_FISHEYE"))
    with pytest.warns(UserWarning, match="fisheye"):
        assert CameraPath.load(write("images.txt", IMAGES_TXT), fov=40).fov[0] == 40


@pytest.mark.parametrize(("column", "value"), [(0, 3), (3, np.nan), (14, 0)])
def test_a_bad_llff_pose_is_named_by_its_photo(write, tmp_path, column, value):
    rows = np.tile([*np.column_stack([np.eye(3, 4), [6, 8, 9]]).flat, 1, 9], (2, 1))
    rows[1, column] = value
    np.save(tmp_path / "poses_bounds.npy", rows)
    for name in "b.png", "a.png":
        write(f"images/{name}", b"")
    with pytest.raises(CamViGError, match=r"frame 1 .*Its photo is 'b\.png'"):
        read_views(tmp_path)


def test_transforms_dialects(write, tmp_path):
    def view(top, **frame):
        frames = [{"file_path": ".\\train\\r_0", "transform_matrix": EYE} | frame]
        return read_views(write("transforms.json", top | {"frames": frames}))[0]

    Image.new("RGB", (800, 800)).save(picture := write("train/r_0.png", b""))
    synthetic = view({"camera_angle_x": 0.6911112})
    assert synthetic.image == picture and synthetic.lens.fx == pytest.approx(1111.11, abs=0.01)
    assert view({"fl_x": 500}, fl_x=600).lens.fy == 600
    assert view({"fl_x": 500, "camera_model": "OPENCV"}, fl_x=600).lens.fx == 500
    listed = view({"fl_y": 500, "distortion_params": [1, 2, 3, 4, 5, 6]})
    assert listed.lens.distortion == (1, 2, 5, 6, 3)
    exported = write("b.json", [{"file_path": "a", "transform": EYE[:3]}])
    assert read_views(exported)[0].lens is None


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.txt", "", "no rows"),
        ("a.txt", f"{ROW}\n{ROW[:-2]}", "Line 2 has 18 numbers"),
        ("a.txt", f"{ROW[:-1]}O\n{ROW}", "Line 1 has 'O'"),
        ("a.txt", f"{ROW}\n0 .5 .5 .5 .5{' 0' * 14}", "frame 1 .*not a rigid pose"),
        ("a.txt", ROW.replace("0.5", "640"), "in pixels"),
        ("a.txt", ROW.encode("utf-16"), "UTF-8"),
        ("a.txt", "1 0 0 0 0 0 0 1", "8 numbers"),
        ("a.chan", "1 0.5\n2 0.6", "2 numbers"),
        ("a.chan", "1 0 0 0 0 0 0\n1e12 0 0 0 0 0 0", "1 to 100000"),
        ("a.chan", "2 0 0 0 0 0 0\n1 0 0 0 0 0 0", "frame numbers that rise"),
        ("a.json", '{"frames": [', "not valid JSON"),
        ("a.json", {"nodes": []}, "not a CamViG"),
        ("a.json", {"format": "camvig-camera-path", "version": 3}, "Update CamViG"),
        ("a.json", {"camera_path": [], "camera_type": "fisheye"}, "Only perspective"),
        ("a.json", {"camera_path": []}, "lacks the key 'render_width'"),
        ("a.json", {"frames": [{"transform_matrix": [1]}]}, "Frame 0"),
        pytest.param("a.json", "[" * 100_000, "laid out", id="deep"),
        ("a.npy", b"\x80\x04N.", "laid out"),
        ("images.bin", b"", "needs both"),
        ("images_2.bin", b"\1\0", "images.bin and cameras.bin"),
    ],
)
def test_refusals_name_the_file_and_the_cause(write, name, content, words):
    with pytest.raises(CamViGError, match=f"^Cannot read {name}: .*{words}"):
        CameraPath.load(write(name, content))


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    """A small good file of every format."""
    folder = tmp_path_factory.mktemp("samples")
    for format, suffix in SAVE_FORMATS.items():
        wander(frames=2).save(folder / f"{format}{suffix}", format)
    documents = {
        "transforms": {"fl_x": 9, "w": 8, "h": 6, "frames": [{"transform_matrix": EYE, "k1": 1}]},
        "motionctrl": [np.eye(3, 4).ravel().tolist()],
        "recammaster": {"frame0": {"cam01": "[1 0 0 0] [0 1 0 0] [0 0 1 0] [3 1 2 1] "}},
    }
    for name, document in documents.items():
        (folder / f"{name}.json").write_text(json.dumps(document))
    block = np.column_stack([np.eye(3, 4), [6, 8, 9]])
    np.save(folder / "poses_bounds.npy", [[*block.flat, 1, 9]])
    models = {"bin": colmap_binary(), "txt": (CAMERAS_TXT.encode(), IMAGES_TXT.encode())}
    for suffix, model in models.items():
        (folder / suffix).mkdir()
        for stem, content in zip(("cameras", "images"), model, strict=True):
            (folder / suffix / f"{stem}.{suffix}").write_bytes(content)
    files = sorted(folder.rglob("*.*"))
    assert all(len(CameraPath.load(file)) for file in files)
    return files


JUNK = [
    b"",
    b"\xff" * 8,
    b"\0",
    b"e999",
    b"NaN",
    b"-",
    b"9" * 20,
    b"null",
    b"[]",
    b"\n",
    b'"',
    b"0",
]
edits = st.tuples(st.floats(0, 1), st.sampled_from([0, 1, 8, 9999]), st.sampled_from(JUNK))


@settings(max_examples=300)
@given(st.integers(0, 11), st.lists(edits, min_size=1, max_size=3))
def test_a_damaged_file_gives_a_usable_path_or_one_line(samples, index, edits):
    file = samples[index]
    good = damaged = file.read_bytes()
    for place, removed, junk in edits:
        at = int(place * len(damaged))
        damaged = damaged[:at] + junk + damaged[at + removed :]
    file.write_bytes(damaged)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)
            assert CameraPath.load(file).fitted().resampled(17).poses.isfinite().all()
    except CamViGError as error:
        assert "\n" not in str(error) and file.name in str(error)
    finally:
        file.write_bytes(good)


def colmap_model(write, photos):
    """`photos` are a name, a camera's id and a position along x."""
    lenses = (f"{id} SIMPLE_PINHOLE 640 480 {300 + id} 320 240\n" for id in range(1, 9))
    write("cameras.txt", "".join(lenses))
    lines = (f"{n} 1 0 0 0 {-x} 0 0 {id} {name}\n\n" for n, (name, id, x) in enumerate(photos))
    return write("images.txt", "".join(lines))


@pytest.mark.parametrize(
    ("first", "second", "second_id", "names"),
    [
        ("cam0/00{}.jpg", "cam1/00{}.jpg", 2, ("cam0", "cam1")),
        ("00{}_left.png", "00{}_right.png", 1, ("left", "right")),
        ("rig/a/frame_1{}0.jpg", "rig/b/frame_1{}3.jpg", 2, ("a", "b")),
        ("IMG_{}0.jpg", "IMG_{}1.jpg", 2, ("1", "2")),
    ],
)
def test_a_rig_gives_one_cameras_path_and_says_which(write, first, second, second_id, names):
    photos = [(first.format(n), 1, n) for n in range(4)]
    file = colmap_model(write, photos + [(second.format(n), second_id, 9 - n) for n in range(4)])
    with pytest.warns(UserWarning, match=f"rig of 2 cameras .* Using {names[0]}"):
        assert CameraPath.load(file).poses[:, 0, 3].tolist() == [0, 1, 2, 3]
    assert CameraPath.load(file, camera=names[1]).poses[:, 0, 3].tolist() == [0, -1, -2, -3]
    assert len(read_views(file)) == 8
    with pytest.raises(CamViGError, match=", ".join(names)):
        CameraPath.load(file, camera="rear")


@pytest.mark.parametrize(
    "ids", [range(1, 9), [1, 1, 1, 1, 2, 2, 2, 2], [1, 1, 2, 1, 1, 2, 1, 1]], ids=str
)
def test_one_camera_that_changes_its_lens_is_no_rig(write, ids):
    file = colmap_model(write, [(f"IMG_{n}.jpg", id, n) for n, id in enumerate(ids)])
    assert CameraPath.load(file).poses[:, 0, 3].tolist() == list(range(8))


def test_files_that_were_pasted_or_edited_by_hand(write):
    assert len(CameraPath.load(write("a.txt", f"```text\n{ROW}\n{ROW}\n```\n"))) == 2
    assert len(from_keyframes("```\n8: x=0.1\n```")) == 9
    capture = {"w": 100, "h": 100, "fl_x": 50, "frames": [{"transform_matrix": EYE}]}
    for model in None, "", " opencv ":
        assert CameraPath.load(write("a.json", capture | {"camera_model": model})).fov[0] == 90
    with pytest.raises(CamViGError, match="Its fl_x is null, not a number"):
        CameraPath.load(write("a.json", capture | {"fl_x": None}))
    with pytest.raises(CamViGError, match=r"Line 1 has '1,250\.5' where a number belongs"):
        CameraPath.load(write("a.chan", "1\t1,250.5\t0\t0\t0\t0\t0"))
