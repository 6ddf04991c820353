"""The settings that shape a scene when it is built."""

from dataclasses import dataclass, field

from torch import Tensor

from ..camera.limits import check_range
from ..errors import CamViGError
from ..image.masks import check_mask
from ..recent import digest
from .depth_map import DepthMap

MAX_DEPTH_STRENGTH = 2.0


@dataclass(frozen=True)
class BuildSettings:
    """Each field is the field of `Finish` that has its name."""

    depth: DepthMap | None = None
    subject_mask: Tensor | None = field(default=None, compare=False)
    depth_strength: float = 1.0
    alpha: bool = False

    def __post_init__(self) -> None:
        strength = self.depth_strength
        check_range("The depth strength", strength, 0, MAX_DEPTH_STRENGTH, "depth_strength")
        if (mask := self.subject_mask) is not None:
            check_mask("subject", mask)
            if not 0 < (mask > 0.5).float().mean() < 1:
                raise CamViGError(
                    "The subject mask is one shade: paint the subject white and the rest black."
                )

    def digests(self) -> dict[str, str]:
        """Return a digest of each setting that is not at its default, for a scene to keep."""
        digests = {} if self.depth_strength == 1 else {"depth_strength": f"{self.depth_strength:g}"}
        if self.depth is not None:
            kind = "metric" if self.depth.metric else self.depth.near or "bright"
            digests["depth"] = f"{kind} {_digest(self.depth.values)}"
        if self.subject_mask is not None:
            digests["subject_mask"] = _digest(self.subject_mask)
        return digests | ({"alpha": "kept"} if self.alpha else {})


def _digest(values: Tensor) -> str:
    return digest(values.float())[:16]
