"""Finds models that are named by a local path or by a Hugging Face repository."""

import re
from pathlib import Path

from ..errors import CamViGError

CHECKPOINT = "model.safetensors"
"""The trainer's name for its result, so that a run's folder can be uploaded as it is."""


def checkpoint_file(name: str | Path) -> Path:
    """Return a checkpoint's file, downloading it first if `name` is a repository."""
    return downloaded(str(name), CHECKPOINT) / CHECKPOINT if is_repository(name) else Path(name)


def model_folder(name: str | Path) -> Path:
    """Return a model's folder. Of a repository, only configs and safetensors are downloaded."""
    return downloaded(str(name), "*.json", "*.safetensors") if is_repository(name) else Path(name)


def is_repository(name: str | Path) -> bool:
    """Tell "owner/name" from a path, which has a file extension or starts at a local folder."""
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name):
        return False
    return not Path(name).suffix[1:2].isalpha() and not Path(name).parent.is_dir()


def downloaded(repository: str, *files: str, revision: str | None = None) -> Path:
    """Return the local folder of a repository, with the files that match these patterns."""
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(repository, revision=revision, allow_patterns=list(files)))
    except Exception as error:  # the kind depends on the hub's version and its HTTP client
        raise CamViGError(
            f"There is nothing at {repository} on this computer, and it could not be downloaded "
            f"from Hugging Face ({type(error).__name__})."
        ) from error
