"""Clips as the transformer sees them, tokenised once."""

import hashlib
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from camvig_core.clip import CELLS, FRAMES, GRID, LATENT_FRAMES, SIZE
from camvig_core.errors import CamViGError
from camvig_core.models.tokenizers.anchored import AnchoredTokenizer
from camvig_core.models.tokenizers.base import Anchor, VideoTokenizer, squashed

from .features import dino_features
from .shards import KEY_SIZE, ClipSet, Layout, Record

_TOKENS: Layout = {
    "tokens": (torch.int32, [(LATENT_FRAMES, GRID, GRID)]),
    "nearness": (torch.float32, [(GRID, GRID)]),
}


class TokenisedClips:
    def __init__(self, clips: ClipSet, tokenizer: VideoTokenizer) -> None:
        self.clips, self._tokenizer = clips, tokenizer
        self._device = next(tokenizer.parameters()).device
        self._cells = None
        if isinstance(tokenizer, AnchoredTokenizer):
            network, features = (
                tokenizer.depth_network,
                dino_features(clips, tokenizer.config.backbone),
            )

            def cells(index: int) -> Record:
                seen = network.standardised(features.read(index, "features")[None].to(self._device))
                return {"cells": network.levelled(network.summary(seen)[0][0]).half()}

            layout: Layout = {"cells": (torch.float32, [(CELLS, network.read_out.in_features)])}
            self._cells = clips.derived(f"levelled-cells-{fingerprint(network)}", layout, cells)
            name = f"tokens-{fingerprint(tokenizer.video_digits)}"
            self._tokens = clips.derived(name, _TOKENS, partial(self._from_keys, tokenizer))
        else:
            name = f"tokens-{fingerprint(tokenizer)}"
            self._tokens = clips.derived(name, _TOKENS, partial(self._from_frames, tokenizer))

    def tokens(self, index: int) -> Tensor:
        """(5, 256)"""
        return self._tokens.read(index, "tokens").long().flatten(1)

    def cells(self, index: int) -> Tensor | None:
        return None if self._cells is None else self._cells.read(index, "cells")

    def nearness(self, index: int) -> Tensor | None:
        """(16, 16), where the tokens of any other move can be worked out from it."""
        return self._tokens.read(index, "nearness") if self._tokens.has(index, "nearness") else None

    def anchor(self, index: int) -> Anchor:
        pixels = squashed(self.clips.read(index, "photo") / 255, SIZE).to(self._device)
        if not isinstance(self._tokenizer, AnchoredTokenizer):
            return self._tokenizer.anchor(pixels)
        features = dino_features(self.clips, self._tokenizer.config.backbone).read(
            index, "features"
        )
        return self._tokenizer.anchor_from(pixels, features.to(self._device))

    def _from_keys(self, tokenizer: AnchoredTokenizer, index: int) -> Record:
        clip, record, order = self.clips[index], {}, None
        keys = (
            clip.frames[:: (len(clip.frames) - 1) // (len(clip.flow) - 1)].permute(0, 3, 1, 2) / 255
        )
        keys = F.adaptive_avg_pool2d(keys, KEY_SIZE).permute(0, 2, 3, 1)
        if clip.nearness is not None:
            record["nearness"] = F.adaptive_avg_pool2d(clip.nearness[None], GRID)[0]
            order = F.adaptive_avg_pool2d(clip.nearness[None], KEY_SIZE)[0].to(self._device)
        tokens = tokenizer.encode_keys(keys.to(self._device), clip.flow.to(self._device), order)
        tokens[0] = tokenizer.photo_tokens(clip.photo.to(self._device) / 255)
        return record | {"tokens": tokens.int()}

    def _from_frames(self, tokenizer: VideoTokenizer, index: int) -> Record:
        frames = self.clips.read(index, "frames")
        if len(frames) != FRAMES:
            raise CamViGError(
                f"{self.clips.folder} holds key frames only; MAGVIT needs whole = true."
            )
        return {"tokens": tokenizer.encode(frames.to(self._device) / 255).int()}


def fingerprint(module: nn.Module) -> str:
    digest = hashlib.sha256()
    for weight in module.state_dict().values():
        digest.update(weight.cpu().flatten().contiguous().view(torch.uint8).numpy())
    return digest.hexdigest()[:12]
