import json
import re
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from camvig_core import CameraPath, CamViGError
from camvig_core.camera.formats import SAVE_FORMATS, read_views
from camvig_core.camera.keyframes import from_keyframes

from .examples import CAMERAS_TXT, EYE, IMAGES_TXT, ROW, assert_same, colmap_binary, wander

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


@pytest.mark.parametrize(("column", "value"), [(0, 3), (3, np.nan), (14, 0)])
def test_a_bad_llff_pose_is_named_by_its_photo(write, tmp_path, column, value):
    rows = np.tile([*np.column_stack([np.eye(3, 4), [6, 8, 9]]).flat, 1, 9], (2, 1))
    rows[1, column] = value
    np.save(tmp_path / "poses_bounds.npy", rows)
    for name in "b.png", "a.png":
        write(f"images/{name}", b"")
    with pytest.raises(CamViGError, match=r"frame 1 .*Its photo is 'b\.png'"):
        read_views(tmp_path)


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
