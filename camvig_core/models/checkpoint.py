"""One safetensors file holds a whole model: its weights, config and format version."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ..errors import CamViGError
from ..io.tensor_file import DamagedFile, TensorFile, write_tensors
from .codec.codec import CodecConfig
from .model import CamViG, ModelConfig
from .tokenizers.anchored import AnchoredConfig
from .tokenizers.magvit import MagvitConfig
from .transformer.migration import migrate_config, migrate_name
from .transformer.model import TransformerConfig

VERSION = 2
BUNDLED = Path(__file__).parents[1] / "weights" / "camvig-small.safetensors"

_TOKENIZERS: dict[str, Any] = {"anchored": AnchoredConfig, "magvit": MagvitConfig}
MOST_LAYERS = 256
_PRIOR = "tokenizer.dino."  # not ours to ship
_RENAMED = "tokenizer.reader.", "tokenizer.depth_network."  # since version 1


def save(model: CamViG, file: str | Path) -> None:
    kind = next(
        name for name, config in _TOKENIZERS.items() if isinstance(model.config.tokenizer, config)
    )
    header = {"version": VERSION, "tokenizer": kind, "config": asdict(model.config)}
    weights = {k: v for k, v in model.state_dict().items() if not k.startswith(_PRIOR)}
    write_tensors(file, weights, camvig=json.dumps(header))


def load(file: str | Path = BUNDLED) -> CamViG:
    """On the CPU, in float32 and eval mode."""
    if not Path(file).is_file():
        raise CamViGError(f"There is no checkpoint at {file}.")
    try:
        stored = TensorFile(file)
        model = _empty_model(file, stored.metadata)
        _check_shapes(file, model, {_renamed(k): v for k, v in stored.shapes.items()})
        weights = {_renamed(name): weight for name, weight in stored.read().items()}
    except DamagedFile as error:
        raise CamViGError(
            f"{file} is cut short or damaged, or is not a safetensors file."
        ) from error
    weights = {name: weights[name].to(empty.dtype) for name, empty in model.state_dict().items()}
    _check_finite(file, weights)
    model.load_state_dict(weights, assign=True)
    return model.eval()


def _renamed(name: str) -> str:
    return migrate_name(name.replace(*_RENAMED))


def _empty_model(file: str | Path, metadata: dict[str, str]) -> CamViG:
    if "camvig" not in metadata:
        raise CamViGError(f"{file} is not a CamViG checkpoint.")
    try:
        header = json.loads(metadata["camvig"])
        version = int(header["version"])
        if version <= VERSION:
            parts = header["config"]
            config = ModelConfig(
                _part(_TOKENIZERS[header["tokenizer"]], parts["tokenizer"]),
                _part(CodecConfig, parts["codec"]),
                _part(TransformerConfig, migrate_config(parts["transformer"])),
            )
            with torch.device("meta"):
                return CamViG(config)
    except (
        ArithmeticError,
        AttributeError,
        LookupError,
        RuntimeError,
        TypeError,
        ValueError,
    ) as error:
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
