"""The large shipped recipes, run by the command at toy size: their own stages and kinds of data."""

import hashlib
import json

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn
from torch.nn import functional as F

from camvig_core.models import checkpoint, inpainter
from camvig_core.models.depth.dino import BACKBONES
from camvig_core.video_file import write_video
from camvig_trainer import commands, recipe
from camvig_trainer.cli import main
from camvig_trainer.recipe import read_recipe
from camvig_trainer.run.snapshots import Progress
from camvig_trainer.scenes.photograph import write_demo_capture
from camvig_trainer.stored import read_record

TOY_KEYS = {
    "stills": {"furniture": ""},
    "rendered": {"furniture": "", "moving_share": 0.0},
    "capture": {"height": 48, "fit": {"steps": 60, "rays": 512, "cells": 24}},
    "transformer": {"validation_clips": 1, "cells": 8},
}


class PooledColours(nn.Module):
    """A quick stand-in for DINOv2."""

    def __init__(self, name):
        super().__init__()
        self.copies = BACKBONES[name].features // 3

    def forward(self, pixels):
        return F.avg_pool2d(pixels, 14).permute(0, 2, 3, 1).repeat(1, 1, 1, self.copies)


@pytest.fixture
def run_as_toy(tmp_path, tmp_path_factory, monkeypatch):
    """Run a shipped recipe with one step a stage, and these keys for the tables of each kind."""

    def run_as_toy(name, *flags, model=None, **keys):
        def shrunk(tables, *rest):
            for table in tables["data"]:
                table |= {"clips": 2, "held_out": 1}
                table |= {"set_aside": 0} if "set_aside" in table else {}
            for table in tables["stage"]:
                table |= {"steps": 1, "batch": 2, "accumulate": 1, "warmup": 0}
            for table in tables["data"] + tables["stage"]:
                table |= TOY_KEYS.get(table["kind"], {}) | keys.get(table["kind"], {})
            return recipe.parse_recipe(tables | ({"model": model} if model else {}), *rest)

        monkeypatch.setattr(commands, "parse_recipe", shrunk)
        cache = tmp_path_factory.getbasetemp() / "toy-data"
        assert (
            main(["run", name, *map(str, flags), f"--out={tmp_path}/run", f"--cache={cache}"]) == 0
        )
        return tmp_path / "run"

    return run_as_toy


def test_bundled_toml_describes_the_bundled_model_and_gpu_toml_only_enlarges_it():
    bundled, gpu = read_recipe("bundled"), read_recipe("gpu")
    assert bundled.model == checkpoint.load().config and bundled.start_from is None
    ours, larger = (recipe.tables_under(each.resolved(), "stage") for each in (bundled, gpu))
    assert [stage["name"] for stage in ours] == [stage["name"] for stage in larger]
    for part, keys in gpu.resolved()["model"].items():
        changed = {k for k, v in bundled.resolved()["model"][part].items() if keys[k] != v}
        assert changed <= {"width", "layers", "heads", "channels", "upsampling"}


@pytest.mark.parametrize("name", ["bundled", "gpu"])
def test_a_recipe_goes_from_nothing_to_a_model_with_every_part_trained(
    name, run_as_toy, photo_folder, depth_anything, tmp_path, monkeypatch
):
    monkeypatch.setattr("camvig_trainer.data.features._dino", PooledColours)
    monkeypatch.setattr("camvig_trainer.stages.codec.HELD_OUT_PATHS", 8)
    monkeypatch.setattr("camvig_trainer.stages.surroundings.VALIDATION_CROPS", 32)
    monkeypatch.setattr(checkpoint, "BUNDLED", tmp_path / "none")
    boxes = {"sky": [[0, 0, 1, 0.1]], "still": [[0, 0.5, 1, 1]]}
    labels = {"version": 1, "photos": {f"{number:02}.png": boxes for number in range(4)}}
    (file := tmp_path / "boxes.json").write_text(json.dumps(labels))
    teacher = {"depth_model": str(depth_anything)}
    sizes = {"depth": {"width": 32, "layers": 1}, "transformer": {"width": 32, "layers": 1}}
    flags = "--photos", photo_folder, "--labels", file
    run = run_as_toy(name, *flags, model=sizes, photos=teacher)
    stages = [run / "stages" / stage.name for stage in read_recipe(name).stages]
    models = [checkpoint.load(stage / "model.safetensors") for stage in stages]
    assert models[-1].transformer.surroundings and models[-1].transformer.camera_trained
    # DINOv2's features of the pans are never worked out, and a stage with a zoom caches none.
    sources = tmp_path.parent.glob("toy-data/*/train/dinov2-*")
    cached = {it.parts[-3].split("-")[0] for it in sources}
    assert "photos" in cached and "pans" not in cached
    parts = ["depth", "depth", "depth", "transformer", "transformer"]
    for before, after, part in zip(models, models[1:], parts, strict=False):
        old, new = before.state_dict(), after.state_dict()
        assert {key.split(".")[0] for key in old if not old[key].equal(new[key])} == {part}


def test_photos_that_the_labels_do_not_name_are_refused_before_any_work(
    tmp_path, photo_folder, capsys
):
    text = 'version = 2\npreset = "small"\n[[data]]\nkind = "photos"\n[[data]]\nkind = "pans"\n'
    (file := tmp_path / "a.toml").write_text(
        f'{text}[[stage]]\nkind = "transformer"\nliving_share = 1'
    )
    assert main(["run", str(file), "--photos", str(photo_folder), f"--out={tmp_path}/run"]) == 1
    assert "--labels" in capsys.readouterr().err and not (tmp_path / "run").exists()


def test_paper_base_takes_a_capture_and_a_video_to_a_model_that_names_its_tokenizer(
    run_as_toy, released_tokenizer_file, tmp_path, monkeypatch
):
    monkeypatch.setattr("camvig_trainer.stages.codec.HELD_OUT_PATHS", 8)
    write_demo_capture(tmp_path / "house", 0)
    write_video(tmp_path / "film.mp4", [torch.zeros(32, 32, 3)] * 40, 12)
    sizes = {"width": 16, "layers": 1, "heads": 1}
    model = {"tokenizer": {"source": str(released_tokenizer_file)}, "transformer": sizes}
    flags = "--captures", tmp_path / "house", "--videos", tmp_path / "film.mp4"
    run = run_as_toy("paper-base", *flags, model=model)
    trained, kept = checkpoint.load(run / "model.safetensors"), read_record(run / "recipe.json")
    assert trained.transformer.camera_trained and trained.config.codec.signal == "path"
    digest = hashlib.sha256(released_tokenizer_file.read_bytes()).hexdigest()
    assert (
        trained.config.tokenizer.sha256 == kept["recipe"]["model"]["tokenizer"]["sha256"] == digest
    )
    assert [source["kind"] for source in kept["recipe"]["data"]] == ["capture", "video"]


@pytest.fixture
def feature_models(tmp_path):
    """The inpainter stage's keys for a tiny ResNet and a tiny DINOv2 with random weights."""
    from transformers import Dinov2Config, Dinov2Model, ResNetConfig, ResNetModel

    torch.manual_seed(0)
    resnet = ResNetConfig(
        embedding_size=8, hidden_sizes=[8] * 3, depths=[1] * 3, layer_type="basic"
    )
    ResNetModel(resnet).save_pretrained(tmp_path / "resnet")
    dino = Dinov2Config(hidden_size=8, num_hidden_layers=4, num_attention_heads=1, image_size=28)
    Dinov2Model(dino).save_pretrained(tmp_path / "dino")
    return {"resnet_model": str(tmp_path / "resnet"), "dino_model": str(tmp_path / "dino")}


def test_the_inpainter_recipe_learns_and_writes_an_inpainter(run_as_toy, feature_models, tmp_path):
    (photo_folder := tmp_path / "stripes").mkdir()
    for number in range(3):
        stripes = np.tile(255 * (np.arange(48) // (6 + number) % 2), (48, 1))
        Image.fromarray(stripes.astype(np.uint8)).save(photo_folder / f"{number}.png")
    keys = feature_models | {
        "crop": 32,
        "steps": 30,
        "validation_crops": 16,
        "validate_first": True,
    }
    keys |= {"adversarial_after": 8, "precision": "float32", "learning_rate": 0.002}
    model = {"widths": [8, 8, 8, 16], "layers": 1, "heads": 2}
    run = run_as_toy("inpainter", "--photos", photo_folder, model=model, inpainter=keys)
    history = Progress.read(run / "stages" / "inpainter").history
    assert history[30]["error"] < 0.98 * history[0]["error"]
    picture, mask = torch.rand(20, 30, 3), torch.zeros(20, 30).index_fill(1, torch.tensor(9), 1)
    painted = inpainter.load(run / "model.safetensors").inpaint(picture, mask)
    assert (painted != picture).any(2).equal(mask > 0)
