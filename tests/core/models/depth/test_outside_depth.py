"""A tiny model of Depth Anything's real architecture, and a mock of the hub."""

import json
import shutil
import sys
from importlib.util import find_spec
from unittest.mock import Mock

import huggingface_hub
import pytest
import torch
from safetensors.torch import load_file, save_file

from camvig_core import CamViGError, CamViGPipeline
from camvig_core.image.raster import resize
from camvig_core.models import checkpoint
from camvig_core.models.depth import outside
from camvig_core.models.depth.outside import OutsideDepth
from camvig_core.models.hub import checkpoint_file


@pytest.fixture
def hub(monkeypatch, tmp_path, depth_anything):
    """Has one repository, and keeps what it is asked for."""
    asked = []

    def download(repository, revision, allow_patterns):
        asked.append(allow_patterns)
        if repository != "someone/model-v0.3":
            raise ConnectionError
        folder = shutil.copytree(depth_anything, tmp_path / "cache")
        if allow_patterns == ["model.safetensors"]:
            shutil.copy(checkpoint.BUNDLED, folder / "model.safetensors")
        return str(folder)

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    monkeypatch.chdir(tmp_path)
    return asked


def test_a_repository_gives_its_checkpoint(hub):
    assert checkpoint_file("someone/model-v0.3").read_bytes() == checkpoint.BUNDLED.read_bytes()
    with pytest.raises(CamViGError, match=r"nothing at someone/other .* Hugging Face"):
        CamViGPipeline.from_pretrained("someone/other")


def test_a_repository_gives_its_depth_model_without_code_or_pickles(hub):
    assert not OutsideDepth("someone/model-v0.3").metric
    assert hub == [["*.json", "*.safetensors"]]


@pytest.mark.parametrize("name", ["run/model.safetensor", "runs/mine", "mine", "./a/b", "a/b/c"])
def test_a_mistyped_path_never_asks_the_hub(hub, tmp_path, name):
    (tmp_path / "runs").mkdir()
    with pytest.raises(CamViGError, match="There is no checkpoint at"):
        CamViGPipeline.from_pretrained(name)
    with pytest.raises(CamViGError, match="There is no depth model's folder at"):
        OutsideDepth(name)
    assert not hub


def edited(source, folder, **config):
    shutil.copytree(source, folder)
    file = folder / "config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | config))
    return folder


@pytest.mark.parametrize("kind, sign", [("relative", 1), ("metric", -1)])
def test_the_shape_is_the_models(pipeline, photo, depth_anything, tmp_path, kind, sign):
    model = OutsideDepth(edited(depth_anything, tmp_path / kind, depth_estimation_type=kind))
    assert model(photo, (20, 30)).std() > 0
    # Random weights give noise, so the left is given the larger values.
    model.network.head.register_forward_hook(
        lambda _, __, out: torch.linspace(3, 1, out.shape[-1]).expand_as(out)
    )
    small = resize(photo, (64, 96))
    own, found = pipeline.nearness(small), pipeline.with_depth_model(model).nearness(small)
    assert sign * (found[:, :40].mean() - found[:, -40:].mean()) > 0.3
    assert found.median() == pytest.approx(1) and torch.equal(pipeline.nearness(small), own)
    if kind == "metric":
        assert found[:, -5].mean() / found[:, 4].mean() == pytest.approx(2.85, rel=0.15)


def test_pickles_remote_code_and_missing_weights_are_refused(depth_anything, tmp_path):
    folder = edited(depth_anything, tmp_path / "pickled")
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(CamViGError, match=r"no \*\.safetensors"):
        OutsideDepth(folder)

    classes = {"AutoConfig": "own.Config", "AutoModelForDepthEstimation": "own.Model"}
    folder = edited(depth_anything, tmp_path / "code", model_type="own", auto_map=classes)
    (folder / "own.py").write_text(f"open({str(folder / 'ran')!r}, 'w')")
    with pytest.raises(CamViGError, match="custom code"):
        OutsideDepth(folder)
    assert not (folder / "ran").exists()

    file = edited(depth_anything, tmp_path / "headless") / "model.safetensors"
    weights = load_file(depth_anything / file.name)
    save_file({k: v for k, v in weights.items() if "head.conv3" not in k}, file)
    with pytest.raises(CamViGError, match=r"lacks its weight 'head\.conv3"):
        OutsideDepth(file.parent)


@pytest.fixture
def zoedepth(depth_anything, tmp_path):
    """The folder of a tiny ZoeDepth, whose processor pads a photo and needs torchvision."""
    from transformers import AutoConfig, ZoeDepthConfig, ZoeDepthForDepthEstimation

    config = ZoeDepthConfig(
        backbone_config=AutoConfig.from_pretrained(depth_anything).backbone_config,
        neck_hidden_sizes=[8] * 4,
        fusion_hidden_size=8,
        bottleneck_features=8,
        bin_embedding_dim=8,
    )
    ZoeDepthForDepthEstimation(config).save_pretrained(tmp_path)
    processor = {"image_processor_type": "ZoeDepthImageProcessor"}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(processor))
    return tmp_path


def test_zoedepth_without_torchvision_is_refused_by_cause(zoedepth, monkeypatch):
    monkeypatch.setattr(outside, "find_spec", lambda _: None)
    with pytest.raises(CamViGError, match="needs torchvision"):
        OutsideDepth(zoedepth)


def test_zoedepths_map_lies_on_the_photo(zoedepth, monkeypatch):
    monkeypatch.setattr(outside, "find_spec", lambda _: True)
    model = OutsideDepth(zoedepth)

    def resized(depth, size, **_):
        return torch.nn.functional.interpolate(depth[None], size, mode="bicubic")[0]

    if not find_spec("torchvision"):  # the processor's last step only resizes with it
        module = sys.modules[type(model.processor).__module__]
        monkeypatch.setattr(module, "tvF", Mock(resize=resized), raising=False)
    model.network.forward = lambda pixel_values: Mock(predicted_depth=pixel_values[:, 0])
    photo = torch.zeros(900, 1200, 3)
    photo[150:750, 120:1080] = 1
    found = model(photo, (90, 120))
    assert ((found > 0) != (photo[5::10, 5::10, 0] > 0)).float().mean() < 0.01
