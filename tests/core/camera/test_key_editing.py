import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from camvig_core import CamViGError
from camvig_core.camera.key_editing import with_key, with_key_moved, without_key
from camvig_core.camera.keyframes import entry_at, from_keyframes, parse_keys

TYPED = "# my shot\n0:\nFrame 10  x=0,1  # aside\n20: pan=4; 30: zoom=1.2 # both"
NAMES = ["x", "y", "z", "pan", "tilt", "roll", "orbit", "orbit_up"]


@pytest.mark.parametrize(
    ("edited", "old", "new"),
    [
        (with_key(TYPED, "10: up=1"), "Frame 10  x=0,1", "10: up=1"),
        (with_key(TYPED, "30: up=1"), "30: zoom=1.2", "30: up=1"),
        (with_key(TYPED, "5: up=1"), "0:\n", "0:\n5: up=1\n"),
        (without_key(TYPED, 10), "Frame 10  x=0,1  # aside\n", ""),
        (without_key(TYPED, 20), "20: pan=4; ", ""),
        (with_key_moved(TYPED, 10, 12), "Frame 10", "Frame 12"),
        (
            with_key_moved(TYPED, 20, 40),
            "20: pan=4; 30: zoom=1.2 # both",
            "30: zoom=1.2 # both\n40: pan=4",
        ),
    ],
)
def test_an_edit_leaves_the_rest_as_typed(edited, old, new):
    assert edited == TYPED.replace(old, new)


def test_deleting_the_only_key_leaves_a_path():
    assert len(from_keyframes(without_key("9: x=1", 9))) == 1


@pytest.mark.parametrize(
    ("edit", "given", "words"),
    [
        (with_key, ["0: x=1"], "Frame 0 is the photo"),
        (with_key_moved, [10, 0], "Frame 0 is the photo"),
        (with_key_moved, [10, 30], "already has a key"),
        (without_key, [11], "has no key"),
    ],
)
def test_refusals(edit, given, words):
    with pytest.raises(CamViGError, match=words):
        edit(TYPED, *given)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.dictionaries(st.sampled_from(NAMES), st.floats(-3, 3)),
    st.floats(0.5, 2),
    st.integers(1, 30),
    st.integers(31, 40),
)
def test_a_key_set_on_the_path_holds_its_pose_and_keeps_it_when_moved(amounts, zoom, frame, to):
    text = f"20: zoom={zoom} " + " ".join(f"{name}={amount}" for name, amount in amounts.items())
    keyed = with_key(text, entry_at(text, frame, "smooth", 55))
    moved = with_key_moved(keyed, frame, to)
    before, after, at = from_keyframes(text), from_keyframes(moved), min(frame, 20)
    assert set(parse_keys(moved, 55)) == {0, 20, to} - {frame}
    assert np.allclose(after.poses[to], before.poses[at], atol=2e-3)
    assert abs(after.fov[to] - before.fov[at]) < 0.06
