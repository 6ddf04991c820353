import shutil

import av
import cv2
import numpy as np
import pytest
import torch
from PIL import Image

from camvig_core.errors import CamViGError
from camvig_core.video_file import write_video
from camvig_trainer.data.sheet import write_sheet
from camvig_trainer.data.sources import SOURCES
from camvig_trainer.data.videos import VideoSource, cut_clip

WIDE = cv2.resize(np.random.default_rng(0).random((12, 40, 3), np.float32), (320, 96))


def film(file, frames, fps=12):
    write_video(file, map(torch.from_numpy, frames), fps)
    return file


def first_clip(file):
    return cut_clip(VideoSource(path=str(file)).footage()[0], np.random.default_rng(0), whole=True)


@pytest.fixture(scope="module")
def pan(tmp_path_factory):
    frames = [WIDE[:, x : x + 128] for x in range(80)]
    return film(tmp_path_factory.mktemp("videos") / "a: pan.MP4", frames, 24)


@pytest.fixture(scope="module")
def dataset(pan, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dataset")
    return folder, VideoSource(path=str(pan.parent), clips=2, held_out=1).build(folder, 0)


def test_a_pan_gives_uncontrolled_clips_with_even_leftward_flow(dataset):
    _, data = dataset
    clip = data.train[0][0]
    assert (len(data.train[0]), len(data.held_out[0])) == (2, 1)
    assert clip.poses is None and clip.frames.shape == (5, 64, 64, 3)
    x, y = clip.flow.flatten(1, 2).median(1).values.T
    assert -0.25 / 0.6 < x[-1] < -0.24 and y.abs().max() < 0.01  # 32 of 128 px, in a crop
    assert x.tolist() == pytest.approx(np.linspace(0, x[-1].item(), 5), abs=0.01)


def test_held_out_footage_is_never_trained_on(pan, tmp_path):
    (train,), (held_out,) = VideoSource(path=str(pan)).footage()
    assert train.timestamps.max() < held_out.timestamps.min()
    for number in range(10):
        shutil.copy(pan, tmp_path / f"{number}.mp4")
    train, held_out = VideoSource(path=str(tmp_path)).footage()
    assert len(train) == 9 and held_out[0].file not in [video.file for video in train]


def test_a_fixed_camera_moves_only_what_moves(tmp_path):
    frames = np.array([WIDE[:, :128]] * 40)
    for number, frame in enumerate(frames):
        frame[38:58, 40 + number : 60 + number] = WIDE[:20, 200:220] ** 3
    flow = first_clip(film(tmp_path / "fixed.mp4", frames)).flow[-1]
    assert (flow == 0).all(2).float().mean() > 0.6 and flow[..., 0].max() > 0.08


def test_no_clip_spans_a_cut(tmp_path):
    frames = [WIDE[:, x : x + 128] * 0.4 + 0.6 * (x // 10 % 2) for x in range(40)]
    with pytest.raises(CamViGError, match=r"without a cut in .*cuts\.mp4"):
        first_clip(film(tmp_path / "cuts.mp4", frames))


@pytest.mark.parametrize("kept", [0, 0.02, 0.6, 0.99])
def test_a_corrupt_video_is_named_up_front(pan, tmp_path, kept):
    shutil.copy(pan, tmp_path / "good.mp4")
    (tmp_path / "bad.mp4").write_bytes(pan.read_bytes()[: int(kept * pan.stat().st_size)])
    with pytest.raises(CamViGError, match=r"bad\.mp4"):
        VideoSource(path=str(tmp_path)).check()


def test_a_short_video_is_named_up_front(tmp_path):
    with pytest.raises(CamViGError, match=r"short\.mp4 has 5 frames"):
        VideoSource(path=str(film(tmp_path / "short.mp4", [WIDE] * 5))).check()


@pytest.mark.parametrize("kind", ["capture", "splat", "video"])
def test_a_source_names_a_path_that_is_not_there(kind, tmp_path):
    with pytest.raises(CamViGError, match="nowhere"):
        SOURCES[kind](path=str(tmp_path / "nowhere")).check()
    with pytest.raises(CamViGError, match="needs a path"):
        SOURCES[kind]().check()


def test_the_sheet_has_a_row_a_clip_and_skips_derived_shards(dataset, tmp_path):
    folder, data = dataset
    data.train[0].derived("other", {}, lambda index: {"tokens": torch.zeros(1)})
    (left_by_a_kill := folder / "train" / ".partial-x").mkdir()
    (left_by_a_kill / "clips-000001.safetensors").write_bytes(b"half")
    write_sheet(folder, tmp_path / "sheet.png")
    sheet = np.array(Image.open(tmp_path / "sheet.png"))
    assert sheet.shape == (3 * 128, 7 * 128, 3)
    photo = cv2.resize(data.train[0][1].photo.numpy(), (128, 128), interpolation=cv2.INTER_AREA)
    assert (sheet[256:, :128] == photo).all()
    with pytest.raises(CamViGError, match="no clips"):
        write_sheet(tmp_path, tmp_path / "none.png")


def test_every_moment_of_a_transport_stream_with_few_key_frames_is_read(tmp_path):
    with av.open(tmp_path / "a.mts", "w", "mpegts") as container:
        stream = container.add_stream("libx264", 12, {"g": "100", "sc_threshold": "0"})
        stream.codec_context.width = stream.codec_context.height = 16
        for grey in range(200):
            picture = av.VideoFrame.from_ndarray(np.full((16, 16, 3), grey, np.uint8), "rgb24")
            container.mux(stream.encode(picture))
        container.mux(stream.encode())
    (train,), (held_out,) = VideoSource(path=str(tmp_path)).footage()
    for video, first, grey in ((train, 70, 70), (train, 150, 150), (held_out, 0, 180)):
        greys = [frame.mean() for frame in video.window(first)]
        assert greys == pytest.approx(range(grey, grey + 17), abs=3)


def test_short_shots_do_not_stop_a_build(tmp_path):
    frames = [WIDE[:32, x % 19 : x % 19 + 32] * 0.4 + 0.6 * (x // 19 % 2) for x in range(120)]
    videos = VideoSource(path=str(film(tmp_path / "cuts.mp4", frames))).footage()[0]
    clip = cut_clip(videos, np.random.default_rng(17), whole=True)  # first meets a dozen cuts
    assert clip.frames.float().mean((1, 2, 3)).std() < 10


def test_damage_in_mid_video_is_named_and_left_out(tmp_path, capsys):
    with av.open(file := tmp_path / "torn.mp4", "w") as container:
        stream = container.add_stream("libx264", 12, {"g": "1"})
        stream.codec_context.width = stream.codec_context.height = 32
        for x in range(120):
            pixels = (WIDE[:32, x : x + 32] * 255).astype(np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode())
    whole = file.read_bytes()
    start, end = len(whole) // 3, len(whole) * 2 // 3
    file.write_bytes(whole[:start] + bytes(end - start) + whole[end:])
    videos = VideoSource(path=str(file)).footage()[0]
    assert len(cut_clip(videos, np.random.default_rng(2), whole=True).frames) == 17
    assert capsys.readouterr().out.count("torn.mp4") == 1
