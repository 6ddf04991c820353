"""Fits a depth network's input to a backbone that it has not been trained on."""

import torch

from camvig_core.models.depth.model import DepthModel
from camvig_core.models.depth.network import DepthNetwork

from ..data.features import features_of
from ..data.shards import ShardSet

STATISTICS_PHOTOS = 128
LEAST_DEVIATION = 0.05
"""Added to each channel's standard deviation, so that a constant channel is not amplified."""
REFIT_PHOTOS = 192
RIDGE = 0.02


def fit_feature_statistics(depth: DepthModel, photos: ShardSet, grid: int) -> None:
    """Set the mean and scale by which the network standardises its backbone's features."""
    some = range(0, len(photos), 1 + len(photos) // STATISTICS_PHOTOS)
    found = [features_of(photos.read(n, "photo"), depth.config.backbone, grid) for n in some]
    features = torch.stack(found).flatten(0, 2)
    depth.network.feature_mean.copy_(features.mean(0))
    depth.network.feature_scale.copy_(1 / (features.std(0) + LEAST_DEVIATION))


@torch.no_grad()
def refit_input(new: DepthModel, old: DepthModel, sets: list[ShardSet], grid: int) -> None:
    """Fit the new network's first layer, by ridge regression, to give the old one's outputs.

    The later layers, which the two share, then keep what they learnt on the old backbone.
    """
    network = new.network
    size, device = network.project.in_features, network.feature_mean.device
    gram = torch.zeros(size, size, device=device)
    moment, rows = torch.zeros(size, network.project.out_features, device=device), 0
    for photos in sets:
        for index in range(0, len(photos), 1 + len(photos) * len(sets) // REFIT_PHOTOS):
            photo = photos.read(index, "photo")
            later, earlier = (features_of(photo, x.config.backbone, grid) for x in (new, old))
            inputs = network.standardised(later).flatten(0, 1)
            targets = old.network.project(old.network.standardised(earlier))
            gram.addmm_(inputs.T, inputs)
            moment.addmm_(inputs.T, targets.flatten(0, 1) - network.project.bias)
            rows += len(inputs)
    gram.diagonal().add_(RIDGE * rows)
    network.project.weight.copy_(torch.linalg.solve(gram, moment).T)


def shares_trunk(one: DepthNetwork, other: DepthNetwork) -> bool:
    """Tell whether one network's later layers were copied from the other's."""
    return torch.equal(one.place.weight.cpu(), other.place.weight.cpu())
