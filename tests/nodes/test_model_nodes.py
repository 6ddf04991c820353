import math
import shutil
from unittest.mock import Mock

import pytest
import torch
from safetensors.torch import save_file

from camvig_core.io.photo import read_photo
from camvig_core.models import checkpoint, inpainter
from camvig_core.models.checkpoint import BUNDLED
from camvig_core.models.model import CamViG, ModelConfig
from camvig_core.models.tokenizers.open_magvit2.source import OpenMagvit2Config, pinned
from camvig_core.models.transformer.config import TransformerConfig


def test_a_batch_gives_a_video_each_with_one_rising_bar(run, model, path, small, bar, comfy):
    photos = torch.cat([small, small.flip(2)])
    with torch.inference_mode():
        video = run("Generate", model=model, photo=photos, path=path, width=96)
    assert [frames.shape for frames in video.frames] == [(5, 64, 96, 3)] * 2
    assert video.revealed[1].shape == (5, 64, 96) and video.depth[1].shape == (1, 64, 96, 3)
    assert (video.frames[0][0] - video.frames[1][0].flip(1)).abs().mean() < 0.01
    done = [call.args[0] for call in bar.call_args_list]
    assert done == sorted(done) and done[-1] == bar.call_args.args[1]
    previews = [call.args[2] for call in bar.call_args_list if call.args[2]]
    assert previews[0][1].size == (96, 64)
    comfy.comfy.model_management.load_models_gpu.assert_called_once()


def test_cancel_stops_the_run_and_the_next_one_works(run, model, path, small, bar):
    inputs = {"model": model, "photo": small, "path": path, "width": 48, "seed": 5}
    bar.side_effect = InterruptedError
    with pytest.raises(InterruptedError):
        run("Generate", **inputs)
    assert bar.call_count == 1
    bar.side_effect = None
    assert len(run("Generate", **inputs).frames[0]) == 5


def test_own_depth_is_used(run, model, path, small):
    depth = torch.linspace(0, 1, 18).expand(1, 3, 12, 18).movedim(1, 3)
    inputs = {"model": model, "photo": small, "path": path, "width": 48}
    used = run("Generate", depth=depth, **inputs).depth[0]
    assert used[:, :, :4].max() < 0.2 and used[:, :, -4:].min() > 0.8
    with pytest.raises(ValueError, match="2 depth maps for 1 photos"):
        run("Generate", depth=depth.repeat(2, 1, 1, 1), **inputs)


def test_a_video_that_cannot_fit_is_refused_before_any_work(run, photo):
    long = run("CameraPath", frames=10_000).path
    with pytest.raises(ValueError, match="GB of memory"):
        run("Generate", model=None, photo=photo[None], path=long, width=7680)


def test_the_papers_parts_wire_up_to_generates_native_clip(run, model, path, small):
    inputs = {"model": model, "photo": small}
    video = run("Generate", path=path, width=48, **inputs)
    clip = run("NativeClip", path=path, **inputs)
    assert torch.equal(clip.tokens[0], video.tokens[0])
    assert torch.allclose(run("Decode", tokens=clip.tokens[0], **inputs).native[0], video.native[0])
    tokens = run("Encode", model=model, frames=clip.native[0]).tokens
    again = run("Decode", tokens=tokens, **inputs).native[0]
    assert (again - clip.native[0]).abs().mean() < (again - again[0]).abs().mean() / 2


def test_decode_gives_every_clip_its_own_photo(run, model, path, photo):
    photos = torch.stack([photo, photo.flip(1)])
    made = run("NativeClip", model=model, photo=photos, path=path)
    for given in photos, [photos, photos.flip(0)]:
        decoded = run("Decode", model=model, tokens=made.tokens, photo=given).native
        assert torch.allclose(torch.stack(decoded), torch.stack(made.native))
    assert len(run("Decode", model=model, tokens=made.tokens, photo=photos[:1]).native) == 2
    with pytest.raises(ValueError, match="3 photos for 2 clips"):
        run("Decode", model=model, tokens=made.tokens, photo=photos[[0, 1, 0]])


def test_flow_eval_tells_the_asked_move_from_its_opposite(run, model, path, photo):
    native = run("NativeClip", model=model, photo=photo[None], path=path).native[0][::4]
    found = run("FlowEval", frames=native, path=path, photo=photo[None])
    assert found.direction_agreement > 0.8 and math.isnan(found.total_flow_mse)
    assert found.ui["text"] == [found.report] and found.plot.ndim == found.flow.ndim == 4
    left = run("CameraPath", move="left").path
    found = run("FlowEval", frames=native, path=left, reference=native.flip(0))
    assert not found.obeyed and found.direction_agreement < -0.8 and found.total_flow_mse > 10


def test_flow_evals_photo_gives_a_shape_and_leaves_the_flow_alone(run, photo):
    video = torch.stack([photo[:64, :64], photo[:64, 3:67]])
    found = run("FlowEval", frames=video, reference=video, photo=photo[None, :, :100])
    alone = run("FlowEval", frames=video, reference=video)
    assert found.total_flow_mse == 0 and found.flow.equal(alone.flow)  # a crop, so not stretched
    native = torch.stack([photo[:128, :128], photo[:128, 3:131]])
    found = run("FlowEval", frames=native, reference=native, photo=photo[None, :, :100])
    assert found.total_flow_mse == 0 and found.flow.shape[1] > found.flow.shape[2]


def test_a_photo_without_its_batch_axis_is_one_photo(run, model, path, photo):
    small = photo[::100, ::100]
    assert len(run("Generate", model=model, photo=small, path=path).frames) == 1
    assert run("CameraPath", photo=small).ui["camvig_aspect"] == [1.5]
    depth = torch.tensor([[1, 2, 2]], dtype=torch.uint8)[..., None].expand(2, 3, 3)
    pivot = run("PickPoint", photo=small, x=0, depth=depth, metric_depth=True).pivot
    assert pivot.aspect == 1.5 and pivot.depth == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("node", ["Generate", "NativeClip", "PickPoint", "CameraPath"])
def test_an_empty_batch_is_refused(run, node):
    model = {} if node == "CameraPath" else {"model": None}
    with pytest.raises(ValueError, match="photo input must be one or more images"):
        run(node, photo=torch.zeros(0, 8, 8, 3), **model)


def test_masked_frames_report_their_own_size(run):
    masked = run("MaskedFrames", frames=torch.zeros(2, 30, 50, 3), revealed=torch.ones(2, 30, 50))
    assert masked.control_video.shape == (masked.length, masked.height, masked.width, 3)
    assert masked.control_masks.shape == (5, 32, 48)


def test_checkpoints_come_from_every_model_folder(pack, run, comfy):
    base, node = comfy.folder_paths.base, pack.NODE_CLASS_MAPPINGS["CamViGLoad"]
    shutil.copy(BUNDLED, base / "extra" / "mine.safetensors")
    (broken := base / "models" / "camvig" / "broken.safetensors").write_text("x")
    (dino := base / "models" / "camvig" / "dinov2-base").mkdir()
    (dino / "model.safetensors").touch()
    for name in "dinov2-small/model", "some-depth/model", "a_scene":
        (other := dino.parent / f"{name}.safetensors").parent.mkdir(exist_ok=True)
        save_file({"x": torch.ones(1)}, other, {"camvig_scene": "{}"} if "scene" in name else None)
    listed = node.INPUT_TYPES()["required"]["checkpoint"][0]
    assert listed[1:] == ["mine.safetensors", "broken.safetensors"]
    with pytest.raises(ValueError, match=r"dinov2-base has no config\.json"):
        run("Load", checkpoint="mine.safetensors")
    shutil.rmtree(dino)
    with pytest.raises(ValueError, match="not a CamViG checkpoint"):
        run("Load", checkpoint="a_scene.safetensors")
    before = [node.IS_CHANGED(name) for name in (*listed[1:], None)]
    broken.write_text("longer")
    after = [node.IS_CHANGED(name) for name in (*listed[1:], None)]
    assert [a == b for a, b in zip(before, after, strict=True)] == [True, False, False]


def test_the_offline_folder_is_that_of_the_checkpoints_backbone(pack, run, comfy, monkeypatch):
    models, dino = pack.camvig_core.models, Mock()
    config = models.depth.network.DepthConfig(32, 1, 4, 1, "dinov2-small")
    weights = models.model.CamViG(models.model.ModelConfig(depth=config))
    monkeypatch.setattr(pack.camvig_nodes.nodes.load, "load", lambda file: weights)
    monkeypatch.setattr(models.depth.model, "Dino", dino)
    (folder := comfy.folder_paths.base / "models" / "camvig" / "dinov2-small").mkdir(exist_ok=True)
    run("Load")
    dino.assert_called_once_with(folder, "dinov2-small")


def test_with_no_path_the_living_templates_clouds_drift_and_its_sand_holds_still(run, model):
    coast = read_photo(BUNDLED.resolve().parents[2] / "assets" / "coast.jpg")[None, ::2, ::2]
    (frames,) = run("Generate", model=model, photo=coast, width=96).frames
    change = (frames[0] - frames[24]).abs()
    assert len(frames) == 49 and change[:20].mean() > 0.02 and change[50:, 80:].mean() < 0.002


def test_your_own_inpainter_is_listed_loaded_and_offloaded(pack, run, comfy, model):
    painter = inpainter.load()
    next(painter.parameters()).zero_()
    inpainter.save(painter, file := comfy.folder_paths.base / "extra" / "painter.safetensors")
    declared = pack.NODE_CLASS_MAPPINGS["CamViGLoad"].INPUT_TYPES()
    assert file.name in declared["optional"]["inpainter"][0]
    assert file.name not in declared["required"]["checkpoint"][0]
    loaded = run("Load", inpainter=file.name).model.ready().inpainter
    file.unlink()
    assert not next(loaded.parameters()).any()
    assert comfy.comfy.model_patcher.ModelPatcher.call_args.args[0] is loaded


def test_comfyui_is_told_the_size_of_a_released_tokenizer(run, comfy, released_tokenizer_file):
    tokenizer = pinned(OpenMagvit2Config(str(released_tokenizer_file)))
    transformer = TransformerConfig(16, 1, 1, photo=("aligned",))
    model = CamViG(ModelConfig(tokenizer, transformer=transformer))
    checkpoint.save(model, file := comfy.folder_paths.base / "extra" / "released.safetensors")
    run("Load", checkpoint=file.name)
    file.unlink()
    stored = sum(x.nbytes for x in model.state_dict().values())
    left_out = sum(x.nbytes for x in model.tokenizer.network().parameters())
    assert comfy.comfy.model_patcher.ModelPatcher.call_args_list[-3].args[3] >= stored + left_out
