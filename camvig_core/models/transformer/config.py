"""The transformer's size, and the routes by which it is given the photo and the camera."""

from dataclasses import dataclass
from typing import Literal, get_args, get_origin, get_type_hints

from ...clip import FRAME_TOKENS, GRID
from ...errors import CamViGError
from ..codec import codec

SPECIAL_TOKENS = 6
CAMERA_ROUTES = ("prefix", "steering")
PHOTO_ROUTES = ("prefix", "aligned", "surroundings", "features")


@dataclass(frozen=True)
class TransformerConfig:
    """The defaults describe the bundled transformer."""

    width: int = 128
    layers: int = 4
    heads: int = 2
    order: Literal["frame", "token"] = "frame"
    """Whether the model is autoregressive over whole latent frames or over single tokens."""
    nearby: int = 0
    """For lookup-free tokens: each token's input includes the previous latent frame's tokens within
    this radius. Attention can learn to fetch them, but only with a large training budget."""
    camera: tuple[str, ...] = ("steering",)
    """`prefix` puts the camera tokens in the prefix, as the paper does. `steering` is FiLM: the
    camera tokens of a latent frame's time span scale and shift that frame's inputs."""
    photo: tuple[str, ...] = ("aligned", "surroundings", "features")
    """`prefix` puts the photo's tokens in the prefix. `aligned` adds each one's embedding to the
    video tokens at the same position. `surroundings` adds a prediction of what lies beyond the
    border to that embedding, and `features` adds DINOv2's features in a living clip."""
    modes: int = 3
    """For anchored tokens: mixture components of horizontal motion. Wind blows to the left, to the
    right or not at all, which takes three."""
    gated_nearby: int = 0
    """Channels through which the `nearby` tokens, and the photo's, enter again after the first
    block, gated by the hidden state. 0 leaves that layer out."""
    head: Literal["codes", "bits"] = "codes"
    """For lookup-free tokens: one logit for each code of half a token, or one for each bit."""
    camera_places: Literal["added", "scaling"] = "added"
    """How camera tokens get their positional embedding. `scaling` also multiplies by one, so that a
    single attention layer can tell apart waveforms that hold the same values in another order."""

    @property
    def prefix(self) -> int:
        """The number of tokens in the prefix."""
        photo, camera = "prefix" in self.photo, "prefix" in self.camera
        return SPECIAL_TOKENS + FRAME_TOKENS * photo + codec.TOKENS * camera

    def __post_init__(self) -> None:
        if not self.camera or not set(self.camera) <= set(CAMERA_ROUTES):
            raise CamViGError("camera is prefix, steering or both.")
        if not set(self.photo) & set(PHOTO_ROUTES[:2]) or not set(self.photo) <= set(PHOTO_ROUTES):
            raise CamViGError(
                "photo is prefix, aligned or both, and any of surroundings and features."
            )
        if self.modes not in range(1, 9):
            raise CamViGError(f"modes must be from 1 to 8, not {self.modes}.")
        if self.nearby not in range(GRID):
            raise CamViGError(f"nearby must be from 0 to {GRID - 1} tokens, not {self.nearby}.")
        if self.gated_nearby != 0 and not (self.nearby and self.layers > 1):
            raise CamViGError("gated_nearby needs nearby above 0, and at least two layers.")
        for name, kind in get_type_hints(type(self)).items():
            if get_origin(kind) is Literal and (value := getattr(self, name)) not in get_args(kind):
                raise CamViGError(f"The {name} is {' or '.join(get_args(kind))}, not {value!r}.")
        if (
            not isinstance(self.heads, int)
            or self.heads < 1
            or self.width < 8
            or self.width % self.heads
        ):
            raise CamViGError(f"A width of {self.width} cannot be split among {self.heads} heads.")
