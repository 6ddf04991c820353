"""Tokenises a set of clips once, and caches what the transformer stage reads of each clip."""

import hashlib
from dataclasses import replace
from functools import partial
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from camvig_core.clip import FRAME_TOKENS, FRAMES, GRID, LATENT_FRAMES, SIZE
from camvig_core.errors import CamViGError
from camvig_core.image.raster import pool
from camvig_core.models.model import CamViG
from camvig_core.models.tokenizers.anchored import AnchoredTokenizer
from camvig_core.models.tokenizers.base import Anchor
from camvig_core.models.tokenizers.conditioning import conditioned_on_token_grid, disparity_cells
from camvig_core.models.tokenizers.magvit import LookupFreeTokenizer
from camvig_core.models.transformer.surroundings import SIDE

from .features import dino_features
from .shards import KEY_SIZE, ClipSet, Layout, Record, Records

_TOKENS: Layout = {
    "tokens": (torch.int32, [(LATENT_FRAMES, GRID, GRID)]),
    "nearness": (torch.float32, [(GRID, GRID)]),
    "revealed": (torch.float32, [(LATENT_FRAMES - 1, GRID, GRID)]),
}
_VERSION = 2
"""The version of the anchored tokens' meaning. It is part of their folder's name."""


class TokenisedClips:
    def __init__(self, clips: ClipSet, model: CamViG) -> None:
        tokenizer = model.tokenizer
        self.clips, self._tokenizer, self._device = clips, tokenizer, model.transformer.device
        self._cells = None
        if isinstance(tokenizer, AnchoredTokenizer) and model.depth:
            name = (
                f"tokens-{_VERSION}-{tokenizer.config.mosaic}-{fingerprint(tokenizer.video_digits)}"
            )
            # This tokenizer is many small operations and no network, so it runs on every core.
            make = partial(self._from_keys, AnchoredTokenizer(tokenizer.config))
            self._tokens = clips.derived(name, _TOKENS, make, on_device=False)
            if tokenizer.config.cells == "summary" or not clips.has(0, "nearness"):
                self._depth, self._cell_kind = model.depth, tokenizer.config.cells
                self._features = dino_features(clips, model.depth.config.backbone)
                self._cells = self._read_cells(model.config.cell_width)
        else:
            name = f"tokens-{fingerprint(tokenizer)}"
            self._tokens = clips.derived_in_batches(name, _TOKENS, self._from_frames)

    def tokens(self, index: int) -> Tensor:
        """Return the clip's (5, 256) tokens."""
        return self._tokens.read(index, "tokens").long().flatten(1)

    def cells(self, index: int) -> Tensor | None:
        """Return the depth input for each token. Plain disparity is the true one, if known."""
        if self._cells is not None:
            return self._cells.read(index, "cells")
        disparity = self.true_disparity(index)
        return None if disparity is None else disparity_cells(disparity, 1.0)

    def revealed(self, index: int) -> Tensor:
        """Return the (4, 256) share of each anchored video token that lies outside the photo."""
        return self._tokens.read(index, "revealed").flatten(1)

    def true_disparity(self, index: int) -> Tensor | None:
        """Return the (16, 16) true disparity if there is one. It gives any other move's tokens."""
        return self._tokens.read(index, "nearness") if self._tokens.has(index, "nearness") else None

    def anchor(self, index: int) -> Anchor:
        anchor = self._tokenizer.anchor((self.clips.read(index, "photo") / 255).to(self._device))
        if self._cells is not None:
            return self._with_depth(anchor, index)
        if not self.clips.has(index, "nearness"):
            return anchor
        guide = pool(self.clips.read(index, "nearness"), (SIZE, SIZE))
        return replace(anchor, guide=guide.to(self._device))

    def _with_depth(self, anchor: Anchor, index: int) -> Anchor:
        features = self._features.read(index, "features").to(self._device)
        return conditioned_on_token_grid(anchor, features, self._depth, self._cell_kind)

    def _read_cells(self, width: int | None) -> Records:
        def cells(index: int) -> Record:
            photo = (self.clips.read(index, "photo") / 255).to(self._device)
            anchor = self._with_depth(self._tokenizer.anchor(photo), index)
            return {"cells": cast(Tensor, anchor.cells).half()}

        name = "levelled-cells" if self._cell_kind == "summary" else "disparity-cells"
        layout: Layout = {"cells": (torch.float32, [(FRAME_TOKENS, cast(int, width))])}
        return self.clips.derived(f"{name}-{fingerprint(self._depth.network)}", layout, cells)

    def _from_keys(self, tokenizer: AnchoredTokenizer, index: int) -> Record:
        clip, record, order = self.clips[index], {}, None
        keys = (
            clip.frames[:: (len(clip.frames) - 1) // (len(clip.flow) - 1)].permute(0, 3, 1, 2) / 255
        )
        keys = F.adaptive_avg_pool2d(keys, KEY_SIZE).permute(0, 2, 3, 1)
        if clip.nearness is not None:
            record["nearness"] = F.adaptive_avg_pool2d(clip.nearness[None], GRID)[0]
            order = F.adaptive_avg_pool2d(clip.nearness[None], KEY_SIZE)[0]
        video, revealed = tokenizer.video_tokens(keys, clip.flow, order)
        tokens = torch.cat([tokenizer.photo_tokens(clip.photo / 255)[None], video])
        return record | {"tokens": tokens.int(), "revealed": revealed.half()}

    def _from_frames(self, indices: range) -> Record:
        frames = torch.stack([self.clips.read(index, "frames") for index in indices])
        if frames.shape[1] != FRAMES:
            raise CamViGError(
                f"{self.clips.folder} holds key frames only; MAGVIT needs whole = true."
            )
        tokenizer = cast(LookupFreeTokenizer, self._tokenizer)
        return {"tokens": tokenizer.encode_batch(frames.to(self._device) / 255).int()}


def small_photo(photo: Tensor) -> Tensor:
    """Reduce a uint8 photo to the size and range of a prompt's `pixels`."""
    return pool(photo, (SIDE, SIDE)) / 255


def fingerprint(module: nn.Module) -> str:
    """Return a short hash of a module's weights, to name what is computed with them."""
    digest = hashlib.sha256()
    for weight in module.state_dict().values():
        digest.update(weight.cpu().flatten().contiguous().view(torch.uint8).numpy())
    return digest.hexdigest()[:12]
