"""A photo as a scene is built from it: its colours, its transparency and its plain border."""

from dataclasses import dataclass

from PIL import Image
from torch import Tensor

from ..image.border import Border, border_of
from ..image.raster import Shape, shape_of
from ..io.photo import to_tensor
from .transparency import split_alpha


@dataclass(frozen=True, eq=False)
class SourcePhoto:
    colours: Tensor
    """(H, W, 3) uint8."""
    alpha: Tensor | None
    """(H, W) uint8, if the photo's transparency is kept and it has any."""
    border: Border
    given: Tensor
    """The photo as it came, in uint8 where that is exact."""

    @classmethod
    def of(cls, photo: Image.Image | Tensor, keep_alpha: bool = False) -> "SourcePhoto":
        given = to_tensor(photo, keep_alpha, compact=True).detach().cpu()
        colours, alpha = split_alpha(given)
        border = border_of(colours) if alpha is None else Border()
        return cls(colours, alpha, border, given)

    @property
    def on_white(self) -> Tensor:
        """(H, W, 3) in 0..1, as the networks see it: over white, and with no border.

        It is made anew each time, since it is too large to keep while the scene is painted.
        """
        return self.border.mirrored_over(to_tensor(self.given))

    @property
    def shape(self) -> Shape:
        return shape_of(self.colours)

    @property
    def aspect(self) -> float:
        return self.shape[1] / self.shape[0]
