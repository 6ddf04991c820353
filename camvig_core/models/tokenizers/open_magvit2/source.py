"""Names the tokenizer's weights by Hugging Face repository or by file, and finds that very file."""

import hashlib
import re
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath

from ....errors import CamViGError
from ...hub import downloaded, is_repository

FILE_NAME = "video_128_262144.ckpt"


@dataclass(frozen=True)
class OpenMagvit2Config:
    source: str = "TencentARC/Open-MAGVIT2-Tokenizer-262144-Video"
    """A Hugging Face repository that holds video_128_262144.ckpt, or the path of such a file."""
    revision: str = ""
    """The repository's commit. It is empty for a file."""
    sha256: str = ""
    """The file's hash. `pinned` fills in both this and the revision."""

    def __post_init__(self) -> None:
        if not re.fullmatch("([0-9a-f]{64})?", self.sha256):
            raise CamViGError("The tokenizer's sha256 must be 64 lower-case hexadecimal digits.")
        # Windows logs in to a network path as soon as it is looked at, and checkpoints get shared.
        if re.match(r"[\\/][\\/?]", self.source):
            raise CamViGError("The tokenizer's source cannot be a network path: copy the file.")


def pinned(config: OpenMagvit2Config) -> OpenMagvit2Config:
    """Return a config that names exactly one file, downloading that file if need be."""
    if is_repository(config.source):
        file = _download(config)
        config = replace(config, revision=file.parent.name)  # the hub names the folder by commit
    elif (file := Path(config.source).expanduser().absolute()).is_file():
        config = replace(config, source=str(file), revision="")
    else:
        raise CamViGError(f"There is no tokenizer file at {file}.")
    if config.sha256 not in ("", sha256 := _sha256(file)):
        raise CamViGError(f"The SHA-256 of {file} is {sha256}, not {config.sha256}.")
    return replace(config, sha256=sha256)


def find_file(config: OpenMagvit2Config, folder: Path | None = None) -> Path:
    """Return the file that a pinned config names. A copy of it in `folder` is used first."""
    name = FILE_NAME if config.revision else PureWindowsPath(config.source).name
    copies = [folder / name] if folder else []
    for file in copies if config.revision else [*copies, Path(config.source)]:
        if file.is_file() and _sha256(file) == config.sha256:
            return file
    if config.revision:
        return _download(config)
    raise CamViGError(
        f"These weights need the tokenizer file with SHA-256 {config.sha256}, and {config.source} "
        f"is missing or has changed. Put that file beside the checkpoint, as {name}."
    )


def _download(config: OpenMagvit2Config) -> Path:
    file = downloaded(config.source, FILE_NAME, revision=config.revision or None) / FILE_NAME
    if not file.is_file():
        raise CamViGError(f"The repository {config.source} has no {FILE_NAME}.")
    return file


def _sha256(file: Path) -> str:
    digest = hashlib.sha256()
    with file.open("rb") as stream:
        while block := stream.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()
