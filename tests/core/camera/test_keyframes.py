from contextlib import suppress
from itertools import pairwise

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

from camvig_core import CameraPath, CamViGError
from camvig_core.camera.keyframes import from_keyframes


def test_linear_keys():
    x = from_keyframes("0: x=0\n8: x=1", "linear").poses[:, 0, 3]
    assert x.tolist() == [frame / 8 for frame in range(9)]


@given(st.dictionaries(st.integers(1, 60), st.floats(-1, 1, width=16), min_size=1, max_size=6))
def test_smooth_keys_are_hit_and_never_overshot(keys):
    text = "\n".join(f"{frame}: z={value}" for frame, value in keys.items())
    z = from_keyframes(text).poses[:, 2, 3]
    frames = [0, *sorted(keys)]
    assert z[list(keys)].tolist() == pytest.approx(list(keys.values()), abs=1e-6)
    for start, end in pairwise(frames):
        assert z[start : end + 1].diff().abs().sum() <= abs(z[end] - z[start]) + 1e-5


def test_four_keys_that_close_make_a_circle():
    path = from_keyframes("12: x=1 y=1\n24: y=2\n36: x=-1 y=1\n48:")
    radius = (path.poses[:, :2, 3] - torch.tensor([0, 1])).norm(dim=1)
    assert (radius - 1).abs().max() < 0.04


@pytest.mark.parametrize(
    ("setting", "name", "amount"),
    [
        ("y=-0.1", "up", 0.1),
        ("pan=5", "pan_right", 5),
        ("tilt=5", "tilt_up", 5),
        ("roll_ccw=5", "roll_ccw", 5),
        ("orbit=-400", "orbit_left", 400),
        ("orbit_up=9", "orbit_up", 9),
        ("zoom=1.5", "zoom_in", 1.5),
    ],
)
def test_keys_mean_what_moves_mean(setting, name, amount):
    pivot = (0.3, 0.1, 2)
    keyed = from_keyframes(f"8: {setting}", "linear", pivot=pivot)
    named = CameraPath.move(name, amount, 9, pivot=pivot)
    assert_close((keyed.poses, keyed.fov), (named.poses, named.fov))


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff# my path\r\n\r\nFrame 8: X = 0.5, Pan = -4°, FOV 40\r\n",
        "0; 8\tx=0,5\tpan=\N{MINUS SIGN}4\tfov=40",
        "8: right .5 pan_left 4 fov: 4e1  # the end\n0:",
        "8,x=0.5,pan=-4,fov=40,",
    ],
)
def test_keys_as_people_type_them(text):
    clean, typed = from_keyframes("8: x=0.5 pan=-4 fov=40"), from_keyframes(text)
    assert_close((typed.poses, typed.fov), (clean.poses, clean.fov))
    assert typed.fov[-1] == pytest.approx(40)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("# nothing", "no keyframes"),
        ("0:\nx=1", "line 2: Start with a frame number"),
        ("1.5: x=1", "Start with a frame number"),
        ("4: x=1\n4: x=2", "line 2: Frame 4 already"),
        ("4: yaw=1", "Unknown setting 'yaw'"),
        ("4: x=nan", "Expected name=number"),
        ("4: x=1e999", "between"),
        ("999999999: x=1", "frame number must be"),
    ],
)
def test_refusals(text, words):
    with pytest.raises(CamViGError, match=words):
        from_keyframes(text)


@settings(max_examples=100)
@given(
    st.lists(st.sampled_from([*"0179:=,.-; \nxe", "fov", "zoom", "orbit", "\n3: "]), max_size=12)
)
def test_any_text_gives_a_path_or_a_refusal(pieces):
    with suppress(CamViGError):
        assert from_keyframes("".join(pieces)).poses.isfinite().all()
