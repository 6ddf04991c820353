import json
import random
import re

import pytest

from camvig_core import CamViGError
from camvig_core.models import checkpoint
from camvig_core.models.depth.network import DepthConfig
from camvig_core.models.model import CamViG, ModelConfig
from camvig_core.models.transformer.model import TransformerConfig
from camvig_trainer.data.cache import source_folder
from camvig_trainer.recipe import SHIPPED, parse_recipe, read_recipe
from camvig_trainer.run.folder import Run
from camvig_trainer.run.runner import _starting_model
from camvig_trainer.stored import write_record

RECIPE = """\
version = 1
preset = "paper"
[model.transformer]
width = 64
[[data]]
kind = "capture"
path = "house"
fit.steps = 20
[[stage]]
kind = "transformer"
steps = 7
camera_share = 1
betas = [0.5, 0.9]
"""


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "recipe.toml").write_bytes(text.encode())
        return read_recipe(tmp_path / "recipe.toml")

    return read


@pytest.mark.parametrize("file", sorted(SHIPPED.glob("*.toml")), ids=lambda file: file.stem)
def test_shipped_recipes_read_by_name(file):
    assert read_recipe(file.stem) == (recipe := read_recipe(file))
    assert parse_recipe(json.loads(json.dumps(recipe.resolved())), file.parent) == recipe


def test_version_1_keeps_its_defaults_and_its_names_for_the_depth_networks_keys(read):
    text = 'preset = "small"\n[model.tokenizer]\nmosaic = "fixed"\n[[stage]]\nkind = "codec"\n'
    old, new = read(text.replace("mosaic", "width = 24\nmosaic")), read(f"version = 2\n{text}")
    assert (old.model.depth.width, old.model.depth.backbone) == (24, "dinov2-small")
    assert (old.model.transformer.camera, old.model.tokenizer.cells) == (
        ("prefix", "steering"),
        "summary",
    )
    assert (new.model.transformer.camera, new.model.tokenizer.cells) == (("steering",), "disparity")
    again = read('start_from = "bundled"\nafresh = ["tokenizer"]\n[[stage]]\nkind = "codec"')
    assert again.afresh == ("tokenizer", "depth")


def test_keys_reach_the_model_the_source_the_loop_and_the_stage(read, tmp_path):
    recipe = read(RECIPE)
    ((_, source),), (stage,) = recipe.data, recipe.stages
    assert (recipe.model.transformer.width, recipe.model.transformer.order) == (64, "token")
    assert (source.path, source.fit.steps) == (str(tmp_path.resolve() / "house"), 20)
    assert (source.whole, source.moves) == (True, "seven")
    assert (stage.loop.steps, stage.loop.betas, stage.settings.camera_share) == (7, (0.5, 0.9), 1)


def test_a_recipe_saved_by_notepad_reads_the_same(read):
    assert read("\ufeff" + RECIPE.replace("\n", "\r\n\r\n")) == read(RECIPE)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("version = 1", "version = 3\nnovel = 1", "version 3 is newer"),
        ("version = 1", "sede = 1", "'sede'; did you mean 'seed'"),
        ("version = 1", "version = ", "not UTF-8 TOML"),
        ("version = 1", 'start_from = "bundled"', "either preset"),
        ('preset = "paper"', 'start_from = "bundled"', 'add afresh = ["transformer"]'),
        ('preset = "paper"', 'start_from = "lost.safetensors"', "lost.safetensors"),
        ('"paper"\n[model.transformer]', '"small"\n[model.transformer]\nhead = "bits"', "MAGVIT"),
        ('"paper"', '"huge"', "unknown preset 'huge'"),
        ("width", "wdith", "[model]: transformer: unknown key 'wdith'"),
        ("fit.steps", "fit.stpes", "[[data]] 1: fit: unknown key 'stpes'"),
        ("fit.steps = 20", "whole = false", "whole = true"),
        ("fit.steps = 20", 'moves = "any"', 'moves = "seven"'),
        ('"capture"', '"nerf"', "unknown kind 'nerf'"),
        ("[[stage]]", "[stage]", "two brackets"),
        ('kind = "transformer"', 'kind = "anchored"', "no anchored tokenizer"),
        ("steps = 7", "crop = 32", "[[stage]] 1: unknown key 'crop'"),
        ("steps = 7", 'steps = "7"', "steps = '7'"),
        ("steps = 7", "steps = true", "steps = True"),
        ("steps = 7", "steps = 0", "steps must be above 0"),
        ("steps = 7", "learning_rate = nan", "learning_rate cannot be nan"),
        ("steps = 7", 'precision = "half"', "'bfloat16'"),
        ("steps = 7", f"seed = {2**64}", "seed must be below"),
        ("width = 64", "layers = 257", "transformer.layers must be from 1 to 256"),
        ("width = 64", "layers = 0", "transformer.layers must be from 1 to 256"),
        ("width = 64", "[model.codec]\nchannels = 0", "codec.channels must be from 1"),
        ("betas", '[[stage]]\nkind = "codec"\nlevel_dropout = 7\nbetas', "level_dropout must"),
        ("steps = 7", 'name = "../up"', "becomes a folder"),
        ("steps = 7", '[[stage]]\nkind = "transformer"', "'transformer' is taken"),
    ],
)
def test_mistakes_are_refused_by_name(read, old, new, message):
    with pytest.raises(CamViGError, match=re.escape(message)) as refusal:
        read(RECIPE.replace(old, new))
    assert "\n" not in str(refusal.value)


def test_a_cache_folder_follows_what_decides_the_clips(read, tmp_path):
    def folder(text=RECIPE, seed=0):
        return source_folder(tmp_path, *read(text).data[0], seed)

    (tmp_path / "house" / "run").mkdir(parents=True)
    first = folder()
    (tmp_path / "house" / "run" / "camvig.json").touch()
    assert folder(RECIPE.replace("fit.", "clips = 20_000\nfit.")) == first
    assert first not in (folder(seed=1), folder(RECIPE.replace("= 20", "= 30")))
    (tmp_path / "house" / "new.jpg").touch()
    assert folder() != first


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("[model.tokenizer]\ncells = 'summary'", 'add "transformer" to afresh'),
        ('[[stage]]\nkind = "anchored"\nfeature_dropout = 1', "feature_dropout must"),
    ],
)
def test_a_reader_that_cannot_train_is_refused(read, more, message):
    with pytest.raises(CamViGError, match=message):
        read(f'start_from = "bundled"\nafresh = ["tokenizer"]\n{more}')


def test_a_new_transformer_has_no_part_that_its_stages_leave_untrained(read):
    text = 'start_from = "bundled"\nafresh = ["transformer"]\n[[data]]\nkind = "rendered"\n'
    text += '[[stage]]\nkind = "transformer"\n'
    plain, living = (read(text + more).model.transformer for more in ("", "living_share = 0.2"))
    assert (plain.photo, plain.modes) == (("aligned",), 1)
    assert (living.photo, living.modes) == (("aligned", "features"), 3)


def test_any_value_of_any_key_reads_or_is_refused(read):
    odd = ["0", "-1", "1e308", "9" * 30, "nan", '""', '"\\u0000"', "[]", "[0]", "{}", "2020-01-01"]
    text, rng, refused = (SHIPPED / "smoke.toml").read_text(), random.Random(0), 0
    for key in re.finditer(r"(?m)^\w+ = (.*)$", text):
        try:
            read(text[: key.start(1)] + rng.choice(odd) + text[key.end(1) :])
        except CamViGError:
            refused += 1
    assert refused > 20


def test_a_run_in_the_captures_own_folder_is_not_part_of_the_capture(read, tmp_path):
    source = read(RECIPE).data[0]
    (tmp_path / "house").mkdir()
    first = source_folder(tmp_path, *source, 0)
    with Run(tmp_path / "house").claim():
        for name in ("stages/a/progress.json", "model.safetensors"):
            write_record(tmp_path / "house" / name, {})
        assert source_folder(tmp_path, *source, 0) == first


def test_outputs_can_be_added_to_trained_weights_and_a_new_backbone_needs_training(read, tmp_path):
    plain = TransformerConfig(photo=("aligned",))
    start = CamViG(
        ModelConfig(
            transformer=plain, depth=DepthConfig(32, 1, 4, 1, "dinov2-small", ("disparity",))
        )
    )
    checkpoint.save(start, tmp_path / "start.safetensors")
    text = 'start_from = "start.safetensors"\n[[stage]]\nkind = "codec"\n[model.tokenizer]\n'
    grown = _starting_model(read(text + 'outputs = ["disparity", "subject"]'), None).state_dict()
    assert all(weight.equal(grown[name]) for name, weight in start.state_dict().items())
    assert any("subject" in name for name in grown)
    with pytest.raises(CamViGError, match="anchored"):
        read(text + 'backbone = "dinov2-base"')
    text = text.replace("codec", "anchored") + 'backbone = "dinov2-base"\n'
    moved = _starting_model(read(text + '[[data]]\nkind = "rendered"'), None).depth
    assert moved.network.place.weight.equal(start.depth.network.place.weight)
