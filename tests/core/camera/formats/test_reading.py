import json

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

from camvig_core import CameraPath, CamViGError
from camvig_core.camera.formats import read_views
from camvig_core.camera.poses import assemble

from .examples import CAMERAS_TXT, EYE, IMAGES_TXT, ROW, assert_same, colmap_binary, wander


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


def test_an_older_cameractrl_header_still_gives_its_aspect(write):
    path = CameraPath.load(write("a.txt", f"CamViG path for aspect 0.9\n{ROW}"))
    assert path.file_units and float(path.fov) == pytest.approx(53.13, abs=0.01)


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
