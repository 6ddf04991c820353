"""Our depth model: frozen DINOv2, followed by the trained depth network."""

from pathlib import Path

from torch import Tensor, nn

from ...depth_estimate import DepthEstimate, with_unit_median
from ...image.raster import squashed
from .dino import PATCH, Dino
from .network import DepthConfig, DepthNetwork, Prediction


class DepthModel(nn.Module):
    def __init__(self, config: DepthConfig) -> None:
        super().__init__()
        self.config = config
        self.network = DepthNetwork(config)
        self.dino: Dino | None = None
        self.dino_folder: str | Path | None = None
        """Where DINOv2's files are. By default they come from Hugging Face."""

    def load_backbone(self) -> Dino:
        """Load DINOv2 onto the network's device, unless it is loaded already."""
        if self.dino is None:
            device = self.network.feature_mean.device
            self.dino = Dino(self.dino_folder, self.config.backbone).to(device)
        return self.dino

    def features(self, photo: Tensor, grid: int) -> Tensor:
        """Return the (grid, grid, c) DINOv2 features of an (H, W, 3) photo."""
        return self.load_backbone()(self._batched(photo, PATCH * grid))[0]

    def predict(self, photo: Tensor, features: Tensor) -> Prediction:
        """Run the network on one (H, W, 3) photo and its features, as a batch of one."""
        pixels = self._batched(photo, self.config.upsampling * len(features))
        return self.network(self.network.standardised(features[None]), pixels)

    def forward(self, photo: Tensor) -> DepthEstimate:
        """Estimate the disparity and subject of an (H, W, 3) photo in 0..1."""
        return self.estimate(self.predict(photo, self.features(photo, self.config.depth_grid)))

    def estimate(self, prediction: Prediction) -> DepthEstimate:
        """Turn one photo's prediction into an estimate on the CPU. Its range is not limited."""
        disparity = with_unit_median(self.widened(prediction)[0, 0]).clamp(min=0).cpu()
        subject = None if prediction.subject is None else prediction.subject[0, 0].sigmoid().cpu()
        return DepthEstimate(disparity, subject=subject)

    def widened(self, prediction: Prediction) -> Tensor:
        """Return the (B, 1, h, w) disparity, stretched about each map's median by `widening`."""
        disparity = prediction.disparity
        if not self.config.widening:
            return disparity
        median = disparity.flatten(2).median(2).values[..., None, None]
        return disparity + (disparity - median) * self.config.widening / 100

    def _batched(self, photo: Tensor, size: int) -> Tensor:
        pixels = squashed(photo, size).permute(2, 0, 1)[None]
        return pixels.to(self.network.feature_mean.device)
