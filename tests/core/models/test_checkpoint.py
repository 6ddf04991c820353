import json
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from camvig_core import CamViGError
from camvig_core.models import checkpoint
from camvig_core.models.depth.network import DepthConfig
from camvig_core.models.model import CamViG, ModelConfig, paper
from camvig_core.models.tokenizers.magvit import MagvitConfig
from camvig_core.models.transformer.model import TransformerConfig

TINY = ModelConfig(
    transformer=TransformerConfig(16, 1, 1), depth=DepthConfig(32, 1, 4, 1, "dinov2-small")
)
PLACES = [["version"], ["tokenizer"], ["config"], ["config", "codec"]] + [
    ["config", part, key]
    for part in ("tokenizer", "codec", "transformer", "depth")
    for key in vars(getattr(TINY, part))
]
ODD = st.one_of(
    st.integers(), st.floats(), st.text(max_size=4), st.none(), st.lists(st.integers(), max_size=2)
)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    file = tmp_path_factory.mktemp("checkpoint") / "tiny.safetensors"
    checkpoint.save(CamViG(TINY), file)
    return file


def rewritten(file, place, value, change=None):
    with safe_open(file, "pt") as opened:
        header = inner = json.loads(opened.metadata()["camvig"])
    for key in place[:-1]:
        inner = inner[key]
    inner[place[-1]] = value
    copy = file.with_name("rewritten.safetensors")
    save_file(load_file(file) | (change or {}), copy, {"camvig": json.dumps(header)})
    return copy


def test_a_model_round_trips_without_dinov2(pipeline, tmp_path):
    checkpoint.save(pipeline.model, tmp_path / "again.safetensors")
    loaded, original = checkpoint.load(tmp_path / "again.safetensors"), pipeline.model.state_dict()
    assert loaded.config == pipeline.model.config
    assert all(torch.equal(weight, original[name]) for name, weight in loaded.state_dict().items())
    assert (tmp_path / "again.safetensors").stat().st_size < 25e6


@pytest.mark.parametrize("groups", [2.0, True])
def test_a_size_that_is_no_whole_number_is_refused_at_loading(tmp_path, groups):
    file = tmp_path / "magvit.safetensors"
    checkpoint.save(CamViG(replace(TINY, tokenizer=MagvitConfig((4, 4), 1, 2), depth=None)), file)
    with pytest.raises(CamViGError, match="damaged"):
        checkpoint.load(rewritten(file, ["config", "tokenizer", "groups"], groups))


def test_the_paper_preset_has_about_a_billion_parameters():
    with torch.device("meta"):
        transformer = CamViG(paper()).transformer
    assert 0.95e9 < sum(weight.numel() for weight in transformer.parameters()) < 1.1e9


def test_wrong_files_are_refused_by_cause(saved, tmp_path):
    (tmp_path / "cut").write_bytes(saved.read_bytes()[:-100])
    save_file({"weight": torch.ones(1)}, tmp_path / "foreign")
    for name, cause in [
        ("absent", "no checkpoint"),
        ("cut", "cut short"),
        ("foreign", "not a CamViG"),
    ]:
        with pytest.raises(CamViGError, match=cause):
            checkpoint.load(tmp_path / name)
    with pytest.raises(CamViGError, match="newer CamViG"):
        checkpoint.load(rewritten(saved, ["version"], checkpoint.VERSION + 1))
    with pytest.raises(CamViGError, match="does not match its own config"):
        checkpoint.load(rewritten(saved, ["config", "transformer", "width"], 1 << 20))
    with pytest.raises(CamViGError, match="not finite"):
        checkpoint.load(
            rewritten(
                saved,
                ["tokenizer"],
                "anchored",
                {"transformer.norm.bias": torch.full((16,), torch.nan)},
            )
        )


@pytest.mark.filterwarnings("ignore:Initializing zero-element")
@pytest.mark.parametrize("place", PLACES, ids="-".join)
@given(value=ODD)
def test_any_metadata_loads_as_written_or_is_refused(saved, place, value):
    try:
        config = checkpoint.load(rewritten(saved, place, value)).config
    except CamViGError as error:
        assert "\n" not in str(error)
    else:
        assert config == TINY or (
            place[-1] in ("heads", "depth_grid", "widening") and isinstance(value, int)
        )


def test_a_flipped_bit_is_refused(saved, tmp_path):
    flipped = bytearray(saved.read_bytes())
    flipped[len(flipped) // 2] ^= 1
    (tmp_path / "flipped").write_bytes(flipped)
    with pytest.raises(CamViGError, match="damaged"):
        checkpoint.load(tmp_path / "flipped")
