"""Open-MAGVIT2 as a CamViG tokenizer. A checkpoint says which weights it uses, and holds none."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ....clip import FRAMES
from ....errors import CamViGError
from .. import lfq
from ..magvit import LookupFreeTokenizer
from .network import Autoencoder
from .source import OpenMagvit2Config, find_file
from .weights import read_network


class OpenMagvit2Tokenizer(LookupFreeTokenizer):
    """Loads its weights when it is first used.

    The network normalises over a whole clip, so its tokens for frame 0 depend on the later frames,
    which generation does not have. Frame 0 therefore always takes the tokens of a still clip of it.
    """

    sha256: Tensor
    """The hash of the weights' file. It is the only state, and tells cached tokens apart."""

    def __init__(self, config: OpenMagvit2Config) -> None:
        super().__init__()
        if not config.sha256:
            raise CamViGError("The released tokenizer's config must go through `pinned` first.")
        self.config = config
        self.folder: Path | None = None
        """Where to look first for the weights' file. It is the folder of a loaded checkpoint."""
        self._network: Autoencoder | None = None
        self.register_buffer("sha256", torch.tensor([*bytes.fromhex(config.sha256)]).byte())
        self.register_state_dict_post_hook(_leave_out_network)

    def network(self) -> Autoencoder:
        if self._network is None:
            with torch.inference_mode(False):  # so that the weights can be moved outside it later
                file = find_file(self.config, self.folder)
                self._network = read_network(file).to(self.sha256.device)
        return self._network

    def encode_batch(self, clips: Tensor) -> Tensor:
        # Clip by clip, since kernels round differently at other batch sizes and could flip a bit.
        # One clip is already enough work to fill a GPU.
        return torch.stack([self._clip_tokens(clip) for clip in clips])

    def frames_of(self, tokens: Tensor) -> Tensor:
        with self._precision():
            return self.network().decoder(lfq.to_codes(tokens)[None])[0].float().clamp(0, 1)

    def _clip_tokens(self, frames: Tensor) -> Tensor:
        first = self._tokens(frames[:1].expand(FRAMES, -1, -1, -1))[:1]
        return first if len(frames) == 1 else torch.cat([first, self._tokens(frames)[1:]])

    def _tokens(self, frames: Tensor) -> Tensor:
        with self._precision():
            return lfq.to_tokens(self.network().encoder(frames[None].contiguous())[0])

    def _precision(self) -> torch.autocast:
        """Use float16 on CUDA, as the network's own training did, whatever the caller uses."""
        return torch.autocast("cuda", torch.float16, enabled=self.sha256.is_cuda)


def _leave_out_network(_: Any, state: dict[str, Tensor], prefix: str, __: Any) -> None:
    for name in [name for name in state if name.startswith(f"{prefix}_network.")]:
        del state[name]
