"""Moving a trained depth network onto another backbone, without losing what it has learnt."""

import torch

from camvig_core.models.depth.network import DepthNetwork
from camvig_core.models.tokenizers.anchored import AnchoredTokenizer

from ..data.features import dino_features, features_of
from ..data.shards import ShardSet

PHOTOS = 192
RIDGE = 0.02


@torch.no_grad()
def refit_input(
    new: AnchoredTokenizer, old: AnchoredTokenizer, sets: list[ShardSet], grid: int
) -> None:
    """Sets the first layer, by least squares, to say of some photos what the old one says."""
    network = new.depth_network
    size, device = network.project.in_features, network.feature_mean.device
    gram = torch.zeros(size, size, device=device)
    moment, rows = torch.zeros(size, network.project.out_features, device=device), 0
    for photos in sets:
        features = dino_features(photos, new.config.backbone, grid)
        for index in range(0, len(photos), 1 + len(photos) * len(sets) // PHOTOS):
            seen = network.standardised(features.read(index, "features").to(device)).flatten(0, 1)
            earlier = features_of(photos.read(index, "photo"), old.config.backbone, grid)
            said = old.depth_network.project(old.depth_network.standardised(earlier))
            gram.addmm_(seen.T, seen)
            moment.addmm_(seen.T, said.flatten(0, 1) - network.project.bias)
            rows += len(seen)
    gram.diagonal().add_(RIDGE * rows)
    network.project.weight.copy_(torch.linalg.solve(gram, moment).T)


def shares_trunk(one: DepthNetwork, other: DepthNetwork) -> bool:
    return torch.equal(one.place.weight.cpu(), other.place.weight.cpu())
