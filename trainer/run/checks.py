"""Refuses at once a recipe that would otherwise fail, or give a useless model, hours later."""

from camvig_core.errors import CamViGError

from ..data.cache import check_sources
from ..data.labels import read_labels
from ..data.photos import PhotoSource
from ..data.scenery import labelled_photos
from ..recipe import Recipe, Stage
from ..stages.critics import Perceptual
from ..tables import flattened, inside
from .folder import MODEL, Run
from .parallel import World
from .snapshots import Progress

_PICTURE_KINDS = {"stills", "photos", "whole_photos"}


def check_recipe(recipe: Recipe, run: Run, world: World) -> None:
    if world.leads:
        check_sources(recipe.data)
    for stage in recipe.stages:
        with inside(f"stage {stage.name}"):
            stage.loop.passes(0, 0, world.size if stage.divisible else 1)
            _check_needs(stage, recipe, run)
    _check_ending(recipe, run, world)


def _check_ending(recipe: Recipe, run: Run, world: World) -> None:
    """A transformer fits only the codec and tokenizer that it was trained behind."""
    last = recipe.stages[-1]
    if last.kind in ("transformer", "inpainter"):
        return
    # A transformer that reads plain disparity fits any depth network.
    cells = flattened(recipe.model).get("tokenizer.cells")
    if cells == "disparity" and {stage.kind for stage in recipe.stages} == {"anchored"}:
        return
    fault = (
        f"Stage {last.name} changes what the transformer reads, and no transformer stage follows, "
        'so the parts of the model would not match. End the recipe with kind = "transformer".'
    )
    if not Progress.read(run.stage_folder(last.name)).step:
        raise CamViGError(fault)
    world.say(fault)  # 0.2.0 let such runs begin, and their work is not thrown away


def _check_needs(stage: Stage, recipe: Recipe, run: Run) -> None:
    """Check that the recipe has the data and the parts that a stage needs."""
    kinds = {kind for kind, _ in recipe.data}
    inputs = flattened(recipe.model).get("transformer.photo", [])
    posed = stage.kind == "anchored" or getattr(stage.settings, "camera_share", 0) > 0
    if posed and kinds <= {"video"}:
        raise CamViGError("it needs clips with depth and poses: add a source other than video")
    if stage.kind == "anchored" and kinds <= {"video", "pans", "whole_photos"}:
        raise CamViGError('it needs true depth: add a source such as kind = "stills"')
    if stage.kind in ("magvit", "transformer") and kinds <= _PICTURE_KINDS:
        raise CamViGError('it needs clips: add a source such as kind = "rendered"')
    if stage.kind == "inpainter" and "whole_photos" not in kinds:
        raise CamViGError('it needs a source of kind = "whole_photos"')
    if stage.kind == "surroundings" and not ("photos" in kinds and "surroundings" in inputs):
        raise CamViGError(
            'it needs a source of kind = "photos", and "surroundings" in the transformer\'s photo'
        )
    if getattr(stage.settings, "living_share", 0):
        if "photos" not in kinds or "features" not in inputs:
            raise CamViGError(
                'living clips need a source of kind = "photos", and "features" in the '
                "transformer's photo"
            )
        labels = read_labels(stage.settings.labels_file)
        for _, source in recipe.data:
            if isinstance(source, PhotoSource):
                labelled_photos(labels, source.photos)
    finished = (run.stage_folder(stage.name) / MODEL).exists()
    if getattr(stage.settings, "perceptual", 0) and not finished:
        Perceptual(stage.settings.perceptual_model)
