import numpy as np
import pytest
import torch

from camvig_core.camera.projection import camera_flow
from camvig_core.models.codec.signal import sinusoid_signal
from camvig_core.models.tokenizers.lfq import to_codes
from camvig_trainer.data.augment import lagging, with_flips
from camvig_trainer.data.paths import straight_move
from camvig_trainer.data.shards import Clip, write_shards

FOCAL = torch.ones(17, 2)


def dot_clip(direction):
    """One lit pixel, off both axes, as a camera that moves that way sees it."""
    poses = torch.tensor(straight_move(direction)[0]).float()
    flow = 128 * camera_flow(torch.ones(128, 128), poses, FOCAL)[:, 30, 96]
    x, y = (flow + torch.tensor([96, 30])).round().long().T
    frames = torch.zeros(17, 128, 128, 3).byte()
    frames[range(17), y, x] = 255
    photo = torch.zeros(224, 224, 3).byte()
    return Clip(photo, frames, torch.zeros(5, 64, 64, 2), poses=poses, focal=FOCAL)


@pytest.mark.parametrize("direction", ["left", "down", "forward"])
def test_a_flipped_clip_shows_the_move_that_its_camera_makes(direction, tmp_path):
    forms = with_flips([write_shards(tmp_path, 1, lambda _: [dot_clip(direction)])], 8)
    signals, starts = set(), set()
    for clips in forms:
        poses = clips.read(0, "poses")
        first, last = clips.read(0, "frames")[[0, -1], ..., 0].nonzero()[:, [2, 1]]
        flow = 128 * camera_flow(torch.ones(128, 128), poses, FOCAL)[-1, first[1], first[0]]
        assert (flow - (last - first)).abs().max() < 1.5
        signals.add(float(sinusoid_signal(poses, FOCAL)[10]))
        layout = {"start": (torch.int64, [(2,)])}
        kept = clips.derived("start", layout, lambda _, first=first: {"start": first})
        starts.add(tuple(kept.read(0, "start").tolist()))
    assert (len(signals), len(starts)) == (2, 8)


@pytest.mark.parametrize("share", [0, 0.3, 1])
def test_that_share_of_the_changes_lags_at_each_frame(share):
    photo = torch.randint(2**18, (256,))
    video = (photo ^ 2**18 - 1).repeat(4, 1)
    late = to_codes(lagging(photo, video, share, np.random.default_rng(0))) != to_codes(video)
    assert late.float().mean((1, 2)).tolist() == pytest.approx(share ** np.arange(1, 5), abs=0.02)
