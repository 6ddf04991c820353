import argparse
import hashlib
import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from camvig_core import CameraPath, CamViGError, CamViGPipeline
from camvig_core.io.tensor_file import TensorFile
from camvig_core.models import checkpoint
from camvig_core.models.model import CamViG, paper_base
from camvig_core.models.tokenizers.open_magvit2.network import Autoencoder
from camvig_core.models.tokenizers.open_magvit2.source import OpenMagvit2Config, pinned
from camvig_core.models.tokenizers.open_magvit2.tokenizer import OpenMagvit2Tokenizer
from camvig_core.models.tokenizers.open_magvit2.weights import read_network, stored_names
from camvig_core.models.transformer.model import VideoTransformer

COMMIT = "ab" * 20


def toy_model(source):
    small = replace(paper_base().transformer, width=16, layers=1, heads=1)
    tokenizer = pinned(OpenMagvit2Config(str(source)))
    model = CamViG(replace(paper_base(), tokenizer=tokenizer, transformer=small))
    model.transformer.camera_trained.fill_(True)
    return model


def millions(module):
    return round(sum(weight.numel() for weight in module.parameters()) / 1e6)


def test_the_full_sizes_are_those_of_the_release_and_of_one_gpu():
    with torch.device("meta"):
        network, transformer = Autoencoder(), VideoTransformer(paper_base().transformer, None)
    assert (millions(network.encoder), millions(network.decoder)) == (145, 226)
    assert 100 < millions(transformer) < 200
    keys = set(stored_names(network).values())
    assert len(keys) == 283
    assert keys > {
        "model_ema.encoderdown1block0nin_shortcutconv_1weight",
        "model_ema.decoderup3upsampleconv1conv_1bias",
        "model_ema.decoderadaptive0gammaweight",
    }


def test_the_network_computes_what_its_authors_code_does():
    """The authors' code gave these numbers, for these weights and frames."""
    network = Autoencoder(32, 1).requires_grad_(False)
    for name, key in stored_names(network).items():
        weight = network.get_parameter(name)
        wave = (torch.arange(weight.numel()).double().square() * 0.37 + len(key)).sin()
        weight.copy_(wave.view_as(weight) / weight[0].numel() ** 0.5)
    frames = (torch.arange(5 * 16 * 16 * 3.0).double().square() * 0.11).sin().float() / 2 + 0.5
    latents = network.encoder(frames.view(1, 5, 16, 16, 3))
    pixels = network.decoder(latents.sign())
    assert (latents.shape, pixels.shape) == ((1, 2, 2, 2, 18), (1, 5, 16, 16, 3))
    assert latents[0, :, 1, 0, 7].tolist() == pytest.approx([-0.0962, -0.5023], abs=1e-3)
    assert pixels[0, :, 5, 10, 1].tolist() == pytest.approx(
        [0.0641, 0.1216, 0.1234, 0.2333, 0.1013], abs=1e-3
    )


def test_frame_0_gets_the_photos_tokens_though_the_network_is_not_causal(released_tokenizer_file):
    tokenizer = OpenMagvit2Tokenizer(pinned(OpenMagvit2Config(str(released_tokenizer_file))))
    clips = torch.rand(2, 17, 32, 32, 3, generator=torch.Generator().manual_seed(0))
    clips[1, 0], clips[1, 1:] = clips[0, 0], clips[1, 1:] / 4
    raw = tokenizer.network().encoder(clips).sign()
    assert not torch.equal(raw[0, 0], raw[1, 0])
    tokens, photo = tokenizer.encode_batch(clips), tokenizer.encode(clips[0, :1])[0]
    assert torch.equal(tokens[0, 0], photo) and torch.equal(tokens[1, 0], photo)
    assert not torch.equal(tokens[0, 1:], tokens[1, 1:])


def test_a_checkpoint_names_the_file_and_generates_without_holding_it(
    released_tokenizer_file, tmp_path, photo
):
    model = toy_model(released_tokenizer_file)
    model.tokenizer.network()
    checkpoint.save(model, tmp_path / "model.safetensors")
    stored = TensorFile(tmp_path / "model.safetensors")
    assert [name for name in stored.shapes if "tokenizer" in name] == ["tokenizer.sha256"]
    sha256 = hashlib.sha256(released_tokenizer_file.read_bytes()).hexdigest()
    assert json.loads(stored.metadata["camvig"])["config"]["tokenizer"]["sha256"] == sha256

    pipeline = CamViGPipeline(checkpoint.load(tmp_path / "model.safetensors"))
    tokens = pipeline.generate_tokens(photo, CameraPath.move("right", 0.1, 17))
    assert tokens.shape == (5, 16, 16)
    assert pipeline.decode(tokens, photo).frames.shape == (17, 128, 128, 3)


def test_a_changed_file_is_refused_and_a_copy_beside_the_checkpoint_is_found(
    released_tokenizer_file, tmp_path
):
    source = Path(shutil.copy(released_tokenizer_file, tmp_path))
    (folder := tmp_path / "models").mkdir()
    checkpoint.save(toy_model(source), folder / "model.safetensors")
    source.write_bytes(source.read_bytes() + b" ")
    tokenizer = checkpoint.load(folder / "model.safetensors").tokenizer
    with pytest.raises(CamViGError, match="missing or has changed"):
        tokenizer.network()
    with pytest.raises(CamViGError, match="SHA-256"):
        pinned(tokenizer.config)
    shutil.copy(released_tokenizer_file, folder)
    assert tokenizer.network().encoder.conv_in.out_channels == 2


def test_a_repository_is_pinned_to_the_commit_that_was_downloaded(
    released_tokenizer_file, tmp_path, monkeypatch
):
    snapshot, asked = shutil.copytree(released_tokenizer_file.parent, tmp_path / COMMIT), []

    def download(repository, revision, allow_patterns):
        asked.append((repository, revision, *allow_patterns))
        return snapshot

    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    checkpoint.save(toy_model("someone/tokenizer"), tmp_path / "model.safetensors")
    checkpoint.load(tmp_path / "model.safetensors").tokenizer.network()
    name = released_tokenizer_file.name
    assert asked == [("someone/tokenizer", None, name), ("someone/tokenizer", COMMIT, name)]


class Calls:
    def __init__(self, function, *arguments):
        self.call = function, arguments

    def __reduce__(self):
        return self.call


def test_objects_in_the_pickle_are_skipped_and_never_run(released_tokenizer_file, tmp_path):
    stored = torch.load(released_tokenizer_file)
    hook = Calls(shutil.copy, __file__, str(tmp_path / "ran"))
    extras = {"hyper_parameters": argparse.Namespace(folder=tmp_path), "hook": hook}
    torch.save(stored | extras, tmp_path / "a.ckpt")
    weight = read_network(tmp_path / "a.ckpt").decoder.conv_out.bias
    assert torch.equal(weight, stored["state_dict"]["model_ema.decoderconv_outconv_1bias"])
    torch.save(stored | {"hook": Calls(os.mkdir, str(tmp_path / "ran"))}, tmp_path / "a.ckpt")
    with pytest.raises(CamViGError, match="not a Lightning checkpoint"):
        read_network(tmp_path / "a.ckpt")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("fault", ["cut", "text", "missing", "shape", "nan", "list"])
def test_a_bad_file_is_named(released_tokenizer_file, tmp_path, fault):
    weights, file = torch.load(released_tokenizer_file)["state_dict"], tmp_path / "bad.ckpt"
    last = weights.pop(key := "model_ema.decoderconv_outconv_1bias")
    changed = {"shape": {key: last[:1]}, "nan": {key: last * torch.nan}, "list": {key: [1]}}
    torch.save({"state_dict": weights | changed.get(fault, {})}, file)
    if fault in ("cut", "text"):
        file.write_bytes(file.read_bytes()[:999] if fault == "cut" else b"version https")
    with pytest.raises(CamViGError, match=r"bad\.ckpt"):
        read_network(file)


@pytest.mark.parametrize("source", ["absent.ckpt", "//host/share/a.ckpt", r"\\host\share\a.ckpt"])
def test_a_source_that_is_no_local_file_is_refused(source):
    with pytest.raises(CamViGError, match=r"no tokenizer file|network path"):
        pinned(OpenMagvit2Config(source))
