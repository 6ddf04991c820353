"""The bundled weights, end to end."""

import random
import weakref
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from skimage import data

from camvig_core import (
    CameraPath,
    CamViGError,
    CamViGPipeline,
    DepthMap,
    Finish,
    Sampling,
    memory,
)
from camvig_core.camera.moves import MOVES
from camvig_core.image.flow import track
from camvig_core.image.raster import resize, squashed
from camvig_core.io.photo import read_photo, to_bytes, to_tensor
from camvig_core.models import checkpoint
from camvig_core.models.depth.dino import Dino
from camvig_core.models.model import CamViG, ModelConfig
from camvig_core.models.tokenizers.magvit import MagvitConfig
from camvig_core.models.transformer.model import TransformerConfig
from camvig_core.video_file import write_video

SMALL = Finish(size=(96, 64))


def move(name, amount=0.1, frames=5):
    return CameraPath.move(name, amount, frames, fov=53.13)


def travel(frames):
    return track(frames[:: max(1, len(frames) // 4)])[-1]


def correlation(a, b):
    return float(torch.corrcoef(torch.stack([a.flatten(), b.flatten()]))[0, 1])


@pytest.mark.parametrize("frames", [1, 2, 17])
def test_a_video_has_the_paths_length_and_starts_on_the_photo(pipeline, photo, frames):
    photo = photo[:75, :101]
    video = pipeline(photo, move("right", frames=frames))
    assert video.frames.shape == (frames, 75, 101, 3)
    assert video.revealed.shape == (frames, 75, 101)
    assert video.native.shape == (17, 128, 128, 3)
    assert torch.equal(video.frames[0], photo)


@pytest.mark.parametrize(("one", "opposite", "axis"), [("right", "left", 0), ("down", "up", 1)])
def test_swapping_the_camera_tokens_reverses_the_native_flow(pipeline, photo, one, opposite, axis):
    model, speeds = pipeline.model, []
    anchor = model.anchor(photo)
    for name in (one, opposite):
        tokens = model.generate(anchor, model.camera_tokens(move(name), 1), Sampling(), seed=0)
        speeds.append(travel(model.tokenizer.decode(tokens, anchor).frames)[..., axis].median())
    assert speeds == pytest.approx([-0.1, 0.1], abs=0.025)


def test_another_photos_tokens_lose_the_parallax(pipeline, photo):
    other = to_tensor(torch.from_numpy(data.astronaut())).flip(0)
    own, borrowed = (
        -pipeline.decode(pipeline.generate_tokens(source, move("right")), photo).flow[-1, ..., 0]
        for source in (photo, other)
    )
    disparity = torch.nn.functional.adaptive_avg_pool2d(pipeline.nearness(photo)[None], 128)
    assert correlation(own, disparity) > 0.9
    assert correlation(borrowed, disparity) < 0.3


def test_the_table_comes_nearer_towards_the_bottom(pipeline, photo):
    disparity = pipeline.nearness(photo)
    assert disparity[-16:].mean() > 1.2 * disparity[:16].mean()


def test_a_seed_changes_the_native_clip_and_not_an_ordinary_moves_frames(pipeline, photo):
    fresh, path, photo = CamViGPipeline(pipeline.model), move("pan_right", 10), photo[::4, ::4]
    first, again, other = (
        x(photo, path, seed) for x, seed in ((pipeline, 1), (fresh, 1), (fresh, 2))
    )
    assert torch.equal(first.native, again.native) and not torch.equal(first.native, other.native)
    assert torch.equal(first.frames, again.frames) and torch.equal(first.frames, other.frames)


def test_a_plan_and_its_scene_work_out_the_shape_once(pipeline, photo, monkeypatch):
    survey = pipeline.survey(photo := photo[::4, ::4])
    assert not torch.equal(
        pipeline.survey(photo, Finish(depth_strength=0.5)).disparity, survey.disparity
    )
    monkeypatch.setattr("camvig_core.pipeline.survey_of", None)
    assert pipeline.scene(photo, move("left"), motion=False).subject is survey.subject


def test_with_no_path_the_camera_holds_still(pipeline, photo):
    frames = pipeline(photo, seed=1, finish=SMALL).frames
    assert travel(frames).norm(dim=2).median() < 0.001


@pytest.fixture(scope="module")
def river():
    return resize(read_photo(Path(__file__).parents[2] / "assets" / "river.jpg"), (144, 256))


def test_with_no_path_water_flows_the_camera_holds_still_and_seeds_turn_the_wind(pipeline, river):
    scene = pipeline.scene(river)
    change = scene.render(move("still", frames=25), Finish(scene_motion=2)).frames.std(0).mean(2)
    assert change.max() > 0.02 and (change < 1e-3).float().mean() > 0.15
    again = pipeline.scene(river, sampling=Sampling(top_k=1, guidance=8))
    assert torch.equal(again.motion, scene.motion)
    assert pipeline.scene(river, seed=4).motion[..., 0].sum() * scene.motion[..., 0].sum() < 0


def test_the_tokens_of_a_moving_camera_are_no_scene_motion(pipeline, photo):
    tokens = pipeline.generate_tokens(photo, move("right"))
    assert not pipeline.scene(photo, tokens=tokens).motion.any()


@pytest.mark.parametrize("way", [(3, 0), (0, 2), (0, 0)])
def test_motion_is_read_from_the_living_clips_tokens(pipeline, texture, way):
    cloth, still = texture(256, 256), move("still", frames=3)
    clip = cloth.repeat(17, 1, 1, 1)
    for time, frame in enumerate(clip):
        frame[:, :128] = cloth.roll((time * way[1] // 2, time * way[0] // 2), (0, 1))[:, :128]
    photo, tokens = cloth[::4, ::4], pipeline.encode(clip)
    scene = pipeline.scene(photo, still, tokens=tokens)
    assert scene.motion[2:-2, 2:5].mean((0, 1)) == pytest.approx(torch.tensor(way) / 32, abs=0.01)
    assert not scene.motion[:, 10:].any() and scene.motion.any() == any(way)
    video = pipeline(photo, still, finish=Finish(scene_motion=4), tokens=tokens)
    assert torch.equal(video.tokens, tokens)
    assert torch.equal(video.frames[1], video.frames[0]) != any(way)


def test_the_living_clip_is_generated_once_and_only_for_use(pipeline, photo, monkeypatch):
    fresh, photo, generate = (
        CamViGPipeline(pipeline.model),
        photo[::8, ::8],
        pipeline.model.generate,
    )
    fresh._clips.anchor, clips = pipeline._clips.anchor, []

    def stand_in(*given, living=False):
        tokens = generate(*given)
        if living:
            values = torch.zeros(4, 16, 16, 3)
            values[:, :5, :, 0] = torch.arange(1, 5)[:, None, None] * 0.02
            tokens[1:] = pipeline.model.tokenizer.video_digits.tokens(values)
            clips.append(tokens)
        return tokens

    monkeypatch.setattr(pipeline.model, "generate", stand_in)
    frozen = fresh(photo, move("still"))
    assert not clips and not frozen.frames.diff(dim=0).any()
    kept, alive = (
        fresh.scene(photo, move("left")),
        fresh(photo, move("still"), finish=Finish(None, 1)),
    )
    assert len(clips) == 1 and torch.equal(alive.tokens, clips[0])
    assert not torch.equal(kept.tokens, clips[0]) and kept.motion[:5, :, 0].min() > 0.07
    assert torch.equal(fresh.scene(photo, seed=5, tokens=alive.tokens).motion, kept.motion)
    fresh.scene(photo, seed=5)
    assert len(clips) == 2


def test_size_and_length_do_not_rerun_the_transformer(pipeline, photo, monkeypatch):
    pipeline(photo, CameraPath.move("orbit_left", frames=49, easing="ease_in_out"), finish=SMALL)
    monkeypatch.setattr(pipeline.model, "generate", None)
    path = CameraPath.move("orbit_left", frames=81, easing="ease_in_out")
    assert pipeline(photo, path, finish=Finish(size=(48, 32))).frames.shape == (81, 32, 48, 3)


@pytest.mark.parametrize("name", MOVES)
def test_a_move_has_the_same_camera_tokens_at_any_usual_length(pipeline, name):
    first, *others = (
        pipeline.model.camera_tokens(CameraPath.move(name, frames=frames), 1.5)
        for frames in (17, 24, 49, 100)
    )
    assert all(first.equal(other) for other in others)


def test_an_imported_path_gives_the_same_video_at_any_scale(pipeline, photo):
    poses, fov = move("forward").arrays()
    larger = poses.copy()
    larger[:, :3, 3] *= 100
    a, b = (
        pipeline(photo, CameraPath.from_arrays(p, fov, True), finish=SMALL) for p in (poses, larger)
    )
    assert (a.frames - b.frames).abs().max() < 0.01


def test_the_hosts_random_state_and_settings_are_untouched(photo):
    def state():
        generators = (
            torch.get_rng_state().tolist(),
            np.random.get_state()[1].tolist(),
            random.getstate(),
        )
        return generators, torch.is_grad_enabled(), torch.get_num_threads()

    before = state()
    CamViGPipeline.from_pretrained(device="cpu")(photo, move("left"), finish=SMALL)
    assert state() == before


def test_cancelling_leaves_the_pipeline_usable(pipeline, photo):
    def cancel(done, total):
        raise KeyboardInterrupt

    photo = squashed(photo, 50)
    with pytest.raises(KeyboardInterrupt):
        pipeline(photo, move("up"), progress=cancel)
    seen = []
    pipeline(photo, move("up", 0.4), progress=lambda done, total: seen.append(done / total))
    assert seen == sorted(seen)
    assert seen[-1] == 1


def test_a_large_frame_can_be_cancelled_while_it_is_drawn(pipeline, photo):
    scene, chances = pipeline.scene(photo), []
    scene.render(move("left", frames=1), Finish((3000, 2000)), lambda *at: chances.append(at))
    assert chances.count((0, 1)) > 6


def test_a_call_is_a_scene_and_its_render(pipeline, photo):
    path = move("up", 0.05)
    whole = pipeline(photo, path, seed=3, finish=SMALL)
    scene = pipeline.scene(photo, path, seed=3, finish=SMALL)
    assert torch.equal(scene.render(path, SMALL).frames, whole.frames)
    other = scene.render(CameraPath.move("orbit_left", frames=2), SMALL)
    assert torch.equal(other.tokens, whole.tokens) and torch.equal(other.native, whole.native)


def test_given_tokens_set_the_colours_of_what_is_revealed(pipeline, texture):
    wide, path = 0.2 + 0.3 * texture(128, 160), move("right", 0.25)
    wide[:, 128:] += 0.4
    clip = torch.stack([wide[:, time : time + 128] for time in range(0, 33, 2)])
    photo, tokens, flat = clip[0], pipeline.encode(clip), Finish(depth_strength=0)
    one, given = (pipeline(photo, path, finish=flat, tokens=each) for each in (None, tokens))
    change = (given.frames - one.frames)[-1]
    assert torch.equal(given.tokens, tokens)
    assert change[:, 106:].mean() > 0.2 and change[:, :90].abs().max() < 0.01
    with pytest.raises(CamViGError, match="integers"):
        pipeline(photo, path, tokens=one.tokens[1:])


@pytest.mark.parametrize("path", [move("right", 0.25), None])
def test_a_magvit_checkpoints_own_frames_make_its_plates(texture, monkeypatch, path):
    config = ModelConfig(MagvitConfig((4, 4), 1, 2), transformer=TransformerConfig(16, 1, 1))
    pipeline, wide = CamViGPipeline(CamViG(config)), texture(128, 160)
    pipeline.model.transformer.camera_trained.fill_(True)
    wide[:, 128:, 0], wide[:, 128:, 1:] = 1, 0.3 * wide[:, 128:, 1:]
    frames = torch.stack([wide[:, time : time + 128] for time in range(0, 33, 2)])
    monkeypatch.setattr(pipeline.model.tokenizer, "frames_of", lambda _: frames)
    scene = pipeline.scene(frames[0], path, finish=Finish(depth_strength=0))
    left, top = scene.key_views[0].margins[:2]
    red, green, _ = scene.plates[0].image[top : top + 128, left + 136 : left + 152].mean((0, 1))
    assert red > green + 0.5


def test_a_depth_map_turns_with_the_photos_exif(pipeline, photo):
    upright, depth = (
        Image.fromarray(to_bytes(photo[::8, ::8])),
        torch.linspace(0, 1, 50).expand(75, 50).T,
    )
    stored = upright.transpose(Image.Transpose.ROTATE_90)
    stored.getexif()[0x0112] = 6
    videos = (
        pipeline(image, move("left", frames=1), finish=Finish(depth=DepthMap(values)))
        for image, values in ((upright, depth), (stored, depth.rot90()))
    )
    assert torch.allclose(*(video.depth for video in videos), atol=0.01)


@pytest.mark.parametrize("shape", [(1, 1), (3, 900), (40, 30)])
def test_blank_and_odd_photos_stay_what_they_are(pipeline, shape):
    video = pipeline(torch.full((*shape, 3), 0.4), move("forward"))
    assert video.frames.shape == (5, *shape, 3)
    assert (video.frames - 0.4).abs().max() < 0.01


def test_weights_with_no_camera_training_refuse_a_path(photo):
    model = checkpoint.load()
    model.transformer.camera_trained.fill_(False)
    with pytest.raises(CamViGError, match="no camera training"):
        CamViGPipeline(model)(photo, move("left"))


def test_a_video_too_large_for_memory_is_refused_first(pipeline, photo):
    with pytest.raises(CamViGError, match="GB of memory"):
        pipeline(photo, move("left", frames=5000), finish=Finish(size=(7680, 4320)))


def test_a_containers_limit_refuses_even_a_streamed_video(pipeline, photo, monkeypatch):
    monkeypatch.setattr(memory, "free_bytes", lambda: 5e8)
    assert len(pipeline.shoot(photo, move("left"), finish=SMALL)) == 5
    monkeypatch.setattr(pipeline._clips, "anchor", None)
    with pytest.raises(CamViGError, match=r"7680x4320 needs about 0\.8 GB"):
        pipeline.shoot(photo, move("up"), finish=Finish(size=(7680, 4320)))


def test_memory_is_counted_for_the_textures_and_the_kept_frames(pipeline, photo, monkeypatch):
    scene, path = pipeline.scene(photo), move("left", frames=10)
    monkeypatch.setattr(memory, "free_bytes", lambda: 60e6)
    assert len(scene.shoot(path)) == 10
    with pytest.raises(CamViGError, match="fewer frames or a smaller `size`"):
        scene.render(path)


@pytest.mark.parametrize(
    ("path", "why"),
    [(move("right", 50), "generated clips"), (move("orbit_left", 360, 49), "round")],
)
def test_what_a_path_rules_out_is_refused_before_the_model_runs(pipeline, photo, path, why):
    fresh = CamViGPipeline(pipeline.model)
    fresh._clips.anchor = None
    with pytest.raises(CamViGError, match=why):
        fresh(photo, path)


def test_a_missing_dino_says_what_to_download_and_where(tmp_path, monkeypatch):
    def offline(*_, **__):
        raise OSError

    with pytest.raises(CamViGError, match=r"has no config\.json"):
        Dino(tmp_path)
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    with pytest.raises(CamViGError, match=r"model\.safetensors from .*dinov2-small"):
        Dino()


def test_a_long_video_reaches_its_file_without_frames_piling_up(pipeline, photo, tmp_path):
    alive, counts = weakref.WeakSet(), []

    def frames():
        for frame in pipeline.shoot(photo, move("right", frames=640), finish=Finish(size=(24, 16))):
            alive.add(frame.pixels.untyped_storage())
            counts.append(len(alive))
            yield frame.pixels

    write_video(tmp_path / "long.mp4", frames())
    assert len(counts) == 640
    assert 1 <= max(counts) <= 8
