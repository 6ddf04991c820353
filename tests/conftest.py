import json
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest
import torch
from hypothesis import settings

from camvig_core import CamViGPipeline
from camvig_core.io.photo import read_photo
from camvig_core.models.tokenizers.open_magvit2.network import Autoencoder
from camvig_core.models.tokenizers.open_magvit2.weights import stored_names

settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public sample files are not beside this checkout")
    return folder


@pytest.fixture(scope="session")
def pipeline():
    return CamViGPipeline.from_pretrained(device="cpu")


@pytest.fixture(scope="session")
def photo():
    return read_photo(Path(__file__).parents[1] / "assets" / "coffee.jpg")


@pytest.fixture(scope="session")
def depth_anything(tmp_path_factory):
    """The folder of a tiny model of that architecture, with random weights."""
    from transformers import DepthAnythingConfig, DepthAnythingForDepthEstimation, Dinov2Config

    sizes = {"hidden_size": 16, "num_hidden_layers": 4, "num_attention_heads": 2, "image_size": 56}
    config = DepthAnythingConfig(
        backbone_config=Dinov2Config(
            **sizes, out_indices=[1, 2, 3, 4], reshape_hidden_states=False
        ),
        reassemble_hidden_size=16,
        neck_hidden_sizes=[8] * 4,
        fusion_hidden_size=8,
        head_hidden_size=8,
        initializer_range=0.1,
    )
    folder = tmp_path_factory.mktemp("depth-anything")
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        DepthAnythingForDepthEstimation(config).save_pretrained(folder)
    processor = {
        "image_processor_type": "DPTImageProcessor",
        "size": {"height": 56, "width": 56},
        "keep_aspect_ratio": True,
        "ensure_multiple_of": 14,
    }
    (folder / "preprocessor_config.json").write_text(json.dumps(processor))
    return folder


@pytest.fixture(scope="session")
def released_tokenizer_file(tmp_path_factory):
    """A tiny Open-MAGVIT2 with random weights, in the layout of the released file."""
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        network = Autoencoder(width=2, blocks=1)
    weights = {key: network.state_dict()[name] for name, key in stored_names(network).items()}
    file = tmp_path_factory.mktemp("released") / "video_128_262144.ckpt"
    torch.save({"state_dict": weights}, file)
    return file


@pytest.fixture(scope="session")
def published(tmp_path_factory):
    """A clean unpack of the archive that `comfy node publish` would upload."""
    root, folder = Path(__file__).parents[1], tmp_path_factory.mktemp("registry")

    def tracked(*options):
        listed = subprocess.check_output(["git", "ls-files", "-z", *options], cwd=root, text=True)
        return set(filter(None, listed.split("\0")))

    with zipfile.ZipFile(folder / "node.zip", "w") as archive:
        for name in tracked() - tracked("--cached", "--ignored", "--exclude-from=.comfyignore"):
            archive.write(root / name, name)
    shutil.unpack_archive(folder / "node.zip", folder / "ComfyUI-CamViG")
    return folder / "ComfyUI-CamViG"
