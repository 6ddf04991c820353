"""Saves and loads a whole model as one safetensors file, with its config and format version."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ..errors import CamViGError
from ..io.tensor_file import DamagedFile, TensorFile, write_tensors
from .codec.codec import CodecConfig
from .depth.model import DepthModel
from .depth.network import DepthConfig
from .migration import upgraded_config, upgraded_name
from .model import TOKENIZERS, CamViG, ModelConfig
from .tokenizers.open_magvit2.tokenizer import OpenMagvit2Tokenizer
from .transformer.model import TransformerConfig

VERSION = 3
BUNDLED = Path(__file__).parents[1] / "weights" / "camvig-small.safetensors"
MOST_LAYERS = 256
"""A damaged config must not make loading build millions of layers."""
_CONFIG_ERRORS = ArithmeticError, AttributeError, LookupError, RuntimeError, TypeError, ValueError


def save(model: CamViG, file: str | Path) -> None:
    """Write the model, without DINOv2's weights, which are downloaded apart."""
    header = {
        "version": VERSION,
        "tokenizer": model.config.tokenizer_kind,
        "config": asdict(model.config),
    }
    weights = {k: v for k, v in model.state_dict().items() if not k.startswith("depth.dino.")}
    write_tensors(file, weights, camvig=json.dumps(header))


def load(file: str | Path = BUNDLED) -> CamViG:
    """Read a checkpoint of any format up to today's, onto the CPU, in float32 and eval mode."""
    if not Path(file).is_file():
        raise CamViGError(f"There is no checkpoint at {file}.")
    try:
        stored = TensorFile(file)
        model, names = _empty_model(file, stored)
        _check_shapes(file, model, {new: stored.shapes[old] for new, old in names.items()})
        tensors = stored.read()
    except DamagedFile as error:
        raise CamViGError(
            f"{file} is cut short or damaged, or is not a safetensors file."
        ) from error
    weights = {name: tensors[names[name]].to(x.dtype) for name, x in model.state_dict().items()}
    _check_finite(file, weights)
    model.load_state_dict(weights, assign=True)
    if isinstance(model.tokenizer, OpenMagvit2Tokenizer):
        model.tokenizer.folder = Path(file).absolute().parent
    return model.eval()


def bundled_depth() -> DepthModel:
    """Load the bundled depth network, frozen, for a checkpoint that has none of its own."""
    depth = load().depth
    assert depth
    return depth.requires_grad_(False)


def _empty_model(file: str | Path, stored: TensorFile) -> tuple[CamViG, dict[str, str]]:
    """Return the file's model on the meta device, and the stored name of each of its weights."""
    if "camvig" not in stored.metadata:
        raise CamViGError(f"{file} is not a CamViG checkpoint.")
    try:
        header = json.loads(stored.metadata["camvig"])
        version = int(header["version"])
        if version <= VERSION:
            kind, parts, names = (
                header["tokenizer"],
                header["config"],
                {x: x for x in stored.shapes},
            )
            if version < VERSION:
                parts = upgraded_config(parts, kind)
                names = {new: old for old in names if (new := upgraded_name(old))}
            config = ModelConfig(
                _part(TOKENIZERS[kind][0], parts["tokenizer"]),
                _part(CodecConfig, parts["codec"]),
                _part(TransformerConfig, parts["transformer"]),
                _part(DepthConfig, parts["depth"]) if kind == "anchored" else None,
            )
            with torch.device("meta"):
                return CamViG(config), names
    except _CONFIG_ERRORS as error:
        raise CamViGError(f"{file} has a damaged CamViG config.") from error
    raise CamViGError(f"{file} is from a newer CamViG (format {version}): update to load it.")


def _part(config: Any, values: dict[str, Any]) -> Any:
    if any(isinstance(value, bool | float) for value in values.values()):
        raise TypeError("sizes are whole numbers")
    if not 0 < values.get("layers", values.get("blocks", 1)) <= MOST_LAYERS:
        raise ValueError("too many layers")
    return config(**{k: tuple(v) if isinstance(v, list) else v for k, v in values.items()})


def _check_shapes(file: str | Path, model: CamViG, stored: dict[str, tuple[int, ...]]) -> None:
    expected = {name: tuple(weight.shape) for name, weight in model.state_dict().items()}
    for name in sorted(expected.keys() | stored.keys()):
        if expected.get(name) != stored.get(name):
            raise CamViGError(f"{file} does not match its own config, at weight {name!r}.")


def _check_finite(file: str | Path, weights: dict[str, Tensor]) -> None:
    for name, weight in weights.items():
        if not weight.isfinite().all():
            raise CamViGError(f"{file} is damaged: weight {name!r} is not finite.")
